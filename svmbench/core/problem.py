"""The problem that every solver faces, and the solution that it proposes."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmbench.core.arrays import Array, Matrix, as_numbers, as_rows, as_weights, dense, read_only
from svmbench.core.kernels import Kernel, KernelFunction, monomial_features
from svmbench.core.losses import EPS, EPSILON_INSENSITIVE, LOSSES, REGRESSION_LOSSES, EpsilonInsensitive, Loss
from svmbench.core.memory import require_memory
from svmbench.errors import InputError, unknown

LINEAR = Kernel("linear")
DEFAULT_EPSILON = 0.1  # as in LIBSVM
_WIDEST_SPREAD = 1e100  # of the targets; beyond it, or its inverse, the objective can leave float64's range


@dataclass(frozen=True)
class Solution:
    """A solver's proposal: the dual `alpha`, the primal, or both.

    The primal is `w` (linear kernel) or `coef`, with f = Σ coefᵢ·K(xᵢ, ·). The certificate finds the intercept.
    In regression `alpha` is the signed β.
    """

    alpha: Array | None = None
    w: Array | None = None
    coef: Array | None = None
    counters: Mapping[str, float] = field(default_factory=dict)  # iterations, or anything else that it counts
    cap: str = ""  # a limit of its own that stopped the solver, such as "1,000 epochs"


class Problem:
    """Minimise ½‖f‖² + Σ uᵢ·loss(yᵢ, f(xᵢ) + b) over f and b, where u = `upper` = C·weights.

    `y` holds −1 and +1, or for regression any real targets. The "epsilon-insensitive" loss is always regression,
    and the "squared" loss is unless `y` holds just −1 and +1; `regression=True` overrides that.

    `nu` may be given in place of C = 1/(2·nu), and C = inf is the hard margin. With the `monomials` kernel,
    `X` holds the mapped rows and `kernel` is linear, so that any linear solver takes it.

    Both kinds ask that each margin, `signs`·(f + b − `centre`), meet its entry in `goals`.

                        signs   goals        centre        unit
        classification  y       1            0             1
        regression      1       y − centre   y's median    the power of two nearest the mean |goal|
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        C: float | None = None,
        kernel: Kernel | str | KernelFunction = LINEAR,
        weights: ArrayLike | None = None,
        loss: str = "hinge",
        nu: float | None = None,
        epsilon: float | None = None,
        regression: bool = False,
    ) -> None:
        X, y = as_rows(X), as_numbers(y, "y")
        if y.shape != (X.shape[0],):
            raise InputError(f"y has shape {y.shape}, but X has {X.shape[0]} rows.")
        self.loss, self.is_regression = loss, _is_regression(y, loss, regression)
        self.epsilon = _half_width(epsilon, loss)
        self._set_labels(y, as_weights(weights, len(y)))
        self._set_penalty(penalty(C, nu))
        kernel = Kernel.of(kernel).resolved(X, self.weights)
        if kernel.is_precomputed and X.shape != (self.n, self.n):
            raise InputError(f"A precomputed kernel must be square, but X is {X.shape[0]} × {X.shape[1]}.")
        self.n_features: int = X.shape[1]
        self.monomial_degree = kernel.monomial_degree
        self.kernel = LINEAR if self.monomial_degree else kernel
        self.X: Matrix = read_only(monomial_features(X, kernel.degree) if self.monomial_degree else X)
        if kernel.may_be_indefinite:
            _require_semidefinite(self.gram())

    @property
    def n(self) -> int:
        return len(self.y)

    @property
    def is_hard_margin(self) -> bool:
        return math.isinf(self.C)

    @property
    def is_flat(self) -> bool:
        """Whether one constant is within epsilon of every target, to rounding, so that the optimum is 0."""
        return self.is_regression and bool(np.ptp(self.y[self.weights > 0]) <= 2 * self.epsilon * (1 + 4 * EPS))

    @property
    def loss_function(self) -> Loss:
        return EpsilonInsensitive(self.epsilon) if self.loss == EPSILON_INSENSITIVE else LOSSES[self.loss]

    @property
    def dual(self) -> "BoxDual":
        """The dual under the hinge or the epsilon-insensitive loss."""
        rows = np.arange(self.n)
        if not self.is_regression:
            return BoxDual(self, rows, self.y, self.y, self.upper)
        signs = np.repeat([1.0, -1.0], self.n)
        targets = np.tile(self.goals, 2) - signs * self.epsilon
        return BoxDual(self, np.tile(rows, 2), signs, targets, np.tile(self.upper, 2))

    def gram(self) -> Array:
        """The n × n kernel matrix, computed afresh."""
        from svmbench.core.space import Space

        require_memory(8.0 * self.n**2, f"The {self.n:,} × {self.n:,} kernel matrix")
        if self.kernel.is_linear:
            return dense(self.X @ self.X.T)
        space, rows = Space.of(self.X, self.kernel)
        return space.block(rows, rows)

    def with_C(self, C: float) -> "Problem":
        other = copy.copy(self)
        other._set_penalty(penalty(C))
        return other

    def subset(self, rows: Array) -> "Problem":
        """The same problem on some of its rows."""
        return self.relabelled(rows, self.y[rows])

    def relabelled(self, rows: Array, y: Array) -> "Problem":
        """Some of the rows with new labels. What was checked for all the rows isn't checked again."""
        other = copy.copy(self)
        other.X = read_only(self.X[rows][:, rows] if self.kernel.is_precomputed else self.X[rows])
        other._set_labels(y, self.weights[rows])
        other._set_penalty(self.C)
        return other

    def in_units(self) -> "Problem":
        """The same regression on goals / unit. A power of two rounds nothing, so α, w and coef scale exactly."""
        other = copy.copy(self)
        other.y = other.goals = read_only(self.goals / self.unit)
        other.centre, other.unit, other.epsilon = 0.0, 1.0, self.epsilon / self.unit
        other._set_penalty(self.C / self.unit if self.loss == EPSILON_INSENSITIVE else self.C)
        return other

    def _set_labels(self, y: Array, weights: Array) -> None:
        self.y, self.weights, ones = read_only(y), read_only(weights), read_only(np.ones(len(y)))
        self.signs, self.goals, self.centre, self.unit = self.y, ones, 0.0, 1.0
        counted = y[weights > 0]
        if not self.is_regression:
            if not len(counted) or counted.min() == counted.max():
                raise InputError("The rows with a positive weight hold only one class; two are needed.")
            return
        self.centre = float(np.partition(counted, len(counted) // 2)[len(counted) // 2])
        with np.errstate(over="ignore"):
            self.signs, self.goals = ones, read_only(y - self.centre)
            spread = float(np.abs(counted - self.centre).mean()) or 1.0
        if not 1 / _WIDEST_SPREAD < spread < _WIDEST_SPREAD:
            raise InputError(f"The targets vary by about {spread:.1g}, too extreme a scale for float64; rescale them.")
        self.unit = 2.0 ** round(math.log2(spread))

    def _set_penalty(self, C: float) -> None:
        if math.isinf(C) and self.loss != "hinge":
            raise InputError(f"C = inf is the hard margin, which needs the hinge loss, not {self.loss!r}.")
        self.C = C
        self.upper: Array = read_only(np.where(self.weights > 0, C, 0.0) * self.weights)


@dataclass(frozen=True)
class BoxDual:
    """Maximise targets·β − ½ βᵀK[rows, rows]β, with Σβ = 0 and 0 ≤ signs·β ≤ upper.

    Its primal is ½‖f‖² + Σ upper·max(0, signs·(targets − f − b)). Classification has one variable for each row.
    Regression has two, as in LIBSVM: the first n push f up to y − ε, and the last n push it down to y + ε.
    """

    problem: Problem
    rows: Array
    signs: Array
    targets: Array
    upper: Array

    def coef(self, beta: Array) -> Array:
        """Each row's coefficient in f."""
        return beta.reshape(-1, self.problem.n).sum(axis=0)

    def alpha(self, beta: Array) -> Array:
        """What `Solution.alpha` takes."""
        return self.coef(beta) if self.problem.is_regression else np.abs(beta)

    def beta(self, alpha: Array) -> Array:
        """Feasible variables near a solution's α, for a warm start."""
        problem = self.problem
        coef = problem.signs * problem.loss_function.repair(alpha, problem.signs, problem.upper)
        return self.signs * np.maximum(self.signs * coef[self.rows], 0.0)


class Posed:
    """A problem as every solver gets it: only the rows that have weight, and targets centred and of unit size."""

    def __init__(self, problem: Problem) -> None:
        self._n = problem.n
        self._rows = None if problem.weights.all() else np.flatnonzero(problem.weights)
        problem = problem if self._rows is None else problem.subset(self._rows)
        self._unit = problem.unit
        self.problem = problem.in_units() if problem.is_regression else problem

    def inward(self, start: Solution | None) -> Solution | None:
        """A solution of the given problem as one of the posed problem."""
        if start is None or self._rows is None:
            return start and _scaled(start, 1 / self._unit)
        return None if start.alpha is None else Solution(start.alpha[self._rows] / self._unit)

    def outward(self, solution: Solution) -> Solution:
        """A checked solution of the posed problem as one of the given problem."""
        if self._rows is not None:
            parts = (solution.alpha, solution.coef)
            alpha, coef = (None if part is None else np.bincount(self._rows, part, self._n) for part in parts)
            solution = replace(solution, alpha=alpha, coef=coef)
        return _scaled(solution, self._unit)


def _scaled(solution: Solution, factor: float) -> Solution:
    if factor == 1:
        return solution
    alpha, w, coef = (None if part is None else part * factor for part in (solution.alpha, solution.w, solution.coef))
    return replace(solution, alpha=alpha, w=w, coef=coef)


def penalty(C: float | None, nu: float | None = None) -> float:
    """The slack penalty, given as C or as ν = 1/(2C)."""
    if nu is not None:
        if C is not None:
            raise InputError("Give C or nu, not both: nu = 1/(2C).")
        if not (isinstance(nu, Real) and 0 <= nu < math.inf):
            raise InputError(f"nu must be a finite number from 0 up, not {nu!r}.")
        return 0.5 / nu if nu else math.inf
    if C is not None and not (isinstance(C, Real) and C > 0):
        raise InputError(f"C must be a positive number (inf for the hard margin), not {C!r}.")
    return 1.0 if C is None else float(C)


def _is_regression(y: Array, loss: str, regression: bool) -> bool:
    """Which kind of problem the loss and the labels make, if they fit together."""
    if loss not in LOSSES and loss not in REGRESSION_LOSSES:
        raise unknown("loss", loss, {*LOSSES, *REGRESSION_LOSSES})
    if regression and loss not in REGRESSION_LOSSES:
        raise InputError(f"The {loss} loss is for classification; regression takes {' or '.join(REGRESSION_LOSSES)}.")
    are_signs = bool((np.abs(y) == 1).all())
    if loss not in REGRESSION_LOSSES and not are_signs:
        found = ", ".join(f"{value:g}" for value in np.unique(y)[:5])
        raise InputError(
            f"y must hold only −1 and +1, but it holds {found}. SVMClassifier takes any labels, "
            f"and loss={EPSILON_INSENSITIVE!r} takes real targets."
        )
    if not are_signs and not np.isfinite(y).all():
        row = np.flatnonzero(~np.isfinite(y))[0]
        raise InputError(f"y holds {'NaN' if np.isnan(y[row]) else 'inf'} in row {row} (from 0).")
    if loss == "squared" and not regression:
        return not (are_signs and y.min() < y.max())
    return loss in REGRESSION_LOSSES


def _half_width(epsilon: float | None, loss: str) -> float:
    if epsilon is None:
        return DEFAULT_EPSILON if loss == EPSILON_INSENSITIVE else 0.0
    if not (isinstance(epsilon, Real) and 0 <= epsilon < math.inf):
        raise InputError(f"epsilon must be a finite number from 0 up, not {epsilon!r}.")
    if epsilon and loss != EPSILON_INSENSITIVE:
        raise InputError(f"epsilon belongs to the {EPSILON_INSENSITIVE} loss; the {loss} loss has none.")
    return float(epsilon)


def _require_semidefinite(gram: Array) -> None:
    """Weak duality, and so the gap, holds only for a positive semi-definite kernel."""
    from scipy.linalg import issymmetric, lapack

    jitter = 10 * max(len(gram), 100) * EPS * max(gram.max(), -gram.min(), 1e-280)
    if not issymmetric(gram, atol=jitter):
        raise InputError("The kernel matrix is not symmetric.")
    gram[np.diag_indices_from(gram)] += jitter
    failed_at = lapack.dpotrf(gram.T, overwrite_a=True, clean=False)[1]
    if failed_at:
        raise InputError(
            f"The kernel is indefinite (on its first {failed_at} rows already), so no gap could be certified. "
            "If rounding is the cause, compute it in float64 or add a little to its diagonal."
        )


class InvalidSolution(ValueError):
    """A solver returned nonsense; the message says what."""


def checked(solution: Any, problem: Problem) -> Solution:
    """The solution with flat, finite float64 arrays of the right lengths."""
    if not isinstance(solution, Solution):
        found = "None" if solution is None else f"a {type(solution).__name__}"
        raise InvalidSolution(f"The solver returned {found}; it must return svmbench.Solution(alpha=...).")
    if solution.alpha is None and solution.w is None and solution.coef is None:
        raise InvalidSolution("The solver returned an empty Solution; give alpha, w or coef.")
    if solution.w is not None and not problem.kernel.is_linear:
        raise InvalidSolution(f"w is for the linear kernel; with {problem.kernel.kind!r}, give coef or alpha.")
    return Solution(
        alpha=checked_vector(solution.alpha, "alpha", problem.n, "row"),
        w=checked_vector(solution.w, "w", problem.X.shape[1], "feature"),
        coef=checked_vector(solution.coef, "coef", problem.n, "row"),
        counters={str(name): float(value) for name, value in solution.counters.items()},
        cap=str(solution.cap),
    )


def checked_vector(values: Any, name: str, length: int, unit: str) -> Array | None:
    if values is None:
        return None
    try:
        vector = as_numbers(values, name)
    except InputError as error:
        raise InvalidSolution(str(error)) from None
    if vector.shape not in ((length,), (length, 1), (1, length)):
        raise InvalidSolution(f"{name} has shape {vector.shape}; it must have {length} values, one for each {unit}.")
    if not np.isfinite(vector).all():
        raise InvalidSolution(f"{name} holds {'NaN' if np.isnan(vector).any() else 'inf'}.")
    return vector.flatten()
