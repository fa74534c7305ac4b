"""The problem that every solver faces, and the solution that it proposes."""

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmbench.core.arrays import Array, Matrix, as_numbers, as_rows, as_weights, dense, read_only
from svmbench.core.kernels import Kernel
from svmbench.core.losses import EPS, LOSSES
from svmbench.core.memory import require_memory
from svmbench.core.monomials import monomial_features
from svmbench.errors import InputError, unknown

LINEAR = Kernel("linear")


@dataclass(frozen=True)
class Solution:
    """A solver's proposal: the dual `alpha`, the primal, or both.

    The primal is `w` (linear kernel) or `coef`, with f = Σ coefᵢ·K(xᵢ, ·). The certificate finds the intercept.
    """

    alpha: Array | None = None
    w: Array | None = None
    coef: Array | None = None
    counters: Mapping[str, float] = field(default_factory=dict)  # iterations, or anything else that it counts
    cap: str = ""  # a limit of its own that stopped the solver, such as "1,000 epochs"


class Problem:
    """Minimise ½‖f‖² + Σ uᵢ·loss(yᵢ(f(xᵢ) + b)) over f and b, where u = `upper` = C·weights.

    `nu` may be given in place of C = 1/(2·nu), and C = inf is the hard margin. With the `monomials` kernel,
    `X` holds the mapped rows and `kernel` is linear, so that any linear solver takes it.
    """

    def __init__(
        self,
        X: Any,
        y: ArrayLike,
        C: float | None = None,
        kernel: Kernel | str = LINEAR,
        weights: ArrayLike | None = None,
        loss: str = "hinge",
        nu: float | None = None,
    ) -> None:
        X = as_rows(X)
        self.y = read_only(_signs(y, X.shape[0]))
        self.weights = read_only(as_weights(weights, self.n))
        self.loss = loss
        self._set_penalty(penalty(C, nu))
        kernel = (Kernel(kernel) if isinstance(kernel, str) else kernel).resolved(X, self.weights)
        if kernel.kind == "precomputed" and X.shape != (self.n, self.n):
            raise InputError(f"A precomputed kernel must be square, but X is {X.shape[0]} × {X.shape[1]}.")
        self.n_features: int = X.shape[1]
        self.monomial_degree = kernel.degree if kernel.kind == "monomials" else None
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

    def gram(self) -> Array:
        """The n × n kernel matrix, computed afresh."""
        from svmbench.core.space import Space

        require_memory(8.0 * self.n**2, f"The {self.n:,} × {self.n:,} kernel matrix")
        if self.kernel.kind == "linear":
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
        """Some of the rows with new signs. What was checked for all the rows isn't checked again."""
        other = copy.copy(self)
        other.X = read_only(self.X[rows][:, rows] if self.kernel.kind == "precomputed" else self.X[rows])
        other.y, other.weights = read_only(y), read_only(self.weights[rows])
        other._set_penalty(self.C)
        return other

    def _set_penalty(self, C: float) -> None:
        if self.loss not in LOSSES:
            raise unknown("loss", self.loss, LOSSES)
        if math.isinf(C) and self.loss != "hinge":
            raise InputError(f"C = inf is the hard margin, which needs the hinge loss, not {self.loss!r}.")
        signs = self.y[self.weights > 0]
        if not len(signs) or signs.min() == signs.max():
            raise InputError("The rows with a positive weight hold only one class; two are needed.")
        self.C = C
        self.upper: Array = read_only(np.where(self.weights > 0, C, 0.0) * self.weights)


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


def _signs(y: ArrayLike, n: int) -> Array:
    signs = as_numbers(y, "y")
    if signs.shape != (n,):
        raise InputError(f"y has shape {signs.shape}, but X has {n} rows.")
    if not (np.abs(signs) == 1).all():
        found = ", ".join(f"{value:g}" for value in np.unique(signs)[:5])
        raise InputError(f"y must hold only −1 and +1, but it holds {found}. SVMClassifier takes any labels.")
    return signs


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
    if solution.w is not None and problem.kernel.kind != "linear":
        raise InvalidSolution(f"w is for the linear kernel; with {problem.kernel.kind!r}, give coef or alpha.")
    return Solution(
        alpha=_vector(solution.alpha, "alpha", problem.n, "row"),
        w=_vector(solution.w, "w", problem.X.shape[1], "feature"),
        coef=_vector(solution.coef, "coef", problem.n, "row"),
        counters={str(name): float(value) for name, value in solution.counters.items()},
        cap=str(solution.cap),
    )


def _vector(values: Any, name: str, length: int, unit: str) -> Array | None:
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
