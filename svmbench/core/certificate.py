"""The certificate: it turns any proposal into a model, and proves how far that is from the optimum.

By weak duality, D(α) ≤ optimum ≤ P(f, b) for every feasible α and every (f, b). So α is made feasible, the
best b is found, and both sides are widened by their rounding. Nothing that the solver says is trusted.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.evaluation import Evaluation, Evaluator
from svmbench.core.extended import CARRIED_EPS
from svmbench.core.losses import EPS, Loss, PerProblem, imbalance, largest, on_rows
from svmbench.core.model import KernelModel, LinearModel
from svmbench.core.problem import Problem, Solution, checked
from svmbench.core.witness import witness_in

# Rounding bounds are tightened only when they are this much of the gap, and above this much of P.
_WIDENING_SHARE, _WIDENING_FLOOR = 0.2, 1e-10
# A stack's bounds are a little wider than a single problem's, so they may be only this much of the worst gap.
_STACKED_WIDENING_SHARE = 1e-3
_REPAIRED_AFTER_DROPPING = 16  # α that absorb what was dropped; few, so that f is cheap to update
_NOTICEABLE = math.sqrt(EPS)  # a distance from the margin that rounding doesn't explain


class Terms(Protocol):
    """What the bounds need to know of a `Problem`, or of a stack of them."""

    signs: Array
    goals: Array
    upper: Array
    centre: float
    unit: float
    epsilon: float
    is_regression: bool

    @property
    def loss_function(self) -> Loss: ...


class Functions(Protocol):
    """What the bounds need of an `Evaluator`."""

    def of_dual(self, coef: Array, near: Evaluation | None = None) -> Evaluation: ...

    def norm_of_terms(self, coef: Array) -> PerProblem: ...


class Stack(Terms, Functions, Protocol):
    """Many problems with the hinge loss and a finite C, one in each line of the arrays."""

    def __getitem__(self, which: Array) -> "Stack": ...


@dataclass(frozen=True)
class Bounds:
    """What is proven about a model, or about each model of a stack. Without α there is no `dual` and no `gap`."""

    primal: PerProblem
    dual: PerProblem
    gap: PerProblem
    alpha: Array | None  # feasible; the witness, if the problem is not
    coef: Array | None  # f = Σ coefᵢ·K(xᵢ, ·), unless the model came from a solver's w
    intercept: PerProblem
    margin: PerProblem  # the width 2/‖f‖
    decisions: Array  # f + b on the training rows
    slacks: Array  # how far each row is inside the margin, or outside the tube
    is_support: Array
    is_bounded: Array
    reaches_margin: Array  # is on the margin or inside it; in regression, on the tube or outside it
    is_on_margin: Array
    complementarity: PerProblem  # of the α that was returned, relative to the largest
    feasibility: PerProblem  # likewise

    @property
    def is_nonzero(self) -> Array:
        kept = self.coef if self.alpha is None else self.alpha
        return self.is_support if kept is None else kept != 0


@dataclass(frozen=True)
class Certificate(Bounds):
    """One problem's model, and what is proven about it."""

    model: LinearModel | KernelModel
    infeasible: bool
    loss: str
    is_regression: bool
    epsilon: float

    @property
    def w(self) -> Array | None:
        return self.model.w if isinstance(self.model, LinearModel) else None

    @property
    def support(self) -> Array:
        """Row numbers, as are `bounded` and `free`."""
        return np.flatnonzero(self.is_support)

    @property
    def bounded(self) -> Array:
        return np.flatnonzero(self.is_bounded)

    @property
    def free(self) -> Array:
        return np.flatnonzero(self.is_support & ~self.is_bounded)

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        return len(self.bounded)

    @property
    def n_free(self) -> int:
        return len(self.free)

    @property
    def n_nonzero(self) -> int:
        return int(np.count_nonzero(self.is_nonzero))

    @property
    def n_margin(self) -> int:
        return int(np.count_nonzero(self.reaches_margin))

    @property
    def on_margin(self) -> Array:
        return np.flatnonzero(self.is_on_margin)

    def decision_function(self, X: Any) -> Array:
        return self.model.decision_function(X)


@dataclass(frozen=True)
class _Primal:
    """The model scale·f + b, with its objective."""

    f: Evaluation
    scale: float
    intercept: PerProblem  # in the caller's coordinates
    margins: Array
    value: PerProblem
    widening: PerProblem


@dataclass(frozen=True)
class _Dual:
    alpha: Array
    f: Evaluation
    value: PerProblem
    widening: PerProblem


@dataclass(frozen=True)
class _Bracket:
    primal: _Primal
    dual: _Dual | None

    @property
    def gap(self) -> PerProblem:
        if self.dual is None:
            return None
        if np.ndim(self.dual.value) == 0:
            return relative_gap(self.primal.value, self.dual.value)
        return np.array(list(map(relative_gap, self.primal.value.tolist(), self.dual.value.tolist())))

    @property
    def widening(self) -> PerProblem:
        """The part of the relative gap that is allowance for rounding."""
        return np.divide(self.primal.widening + (self.dual.widening if self.dual else 0), self.primal.value)

    def is_blurred(self, target: float | None) -> bool:
        """Whether tighter rounding bounds would tell noticeably more."""
        if math.isinf(self.primal.value):
            return True
        if self.gap is None:
            return self.widening > _WIDENING_FLOOR
        if target is not None:
            return self.gap > target and self.widening > _WIDENING_SHARE * self.gap
        return self.widening > max(_WIDENING_SHARE * self.gap, _WIDENING_FLOOR)


def relative_gap(primal: float, dual: float) -> float:
    """(P − D) / P. No objective is below 0, so P = 0 leaves no gap; an infinite P proves nothing."""
    if primal == 0:
        return 0.0
    return 1.0 if math.isinf(primal) else (primal - dual) / primal


def certify(problem: Problem, solution: Solution, target: float | None = None) -> Certificate:
    """Certify a proposal. With a `target` gap, α outside the support are dropped if the target still holds."""
    solution = checked(solution, problem)
    with np.errstate(all="ignore"):  # a wild proposal may overflow; it then gets an infinite bound
        if problem.is_flat:
            # No proposal but f = 0 itself is within any relative gap of the optimum 0.
            solution = Solution(np.zeros(problem.n))
            bracket = _bracket(problem, Evaluator(problem), solution.alpha, solution)
            return _certificate(problem, solution, replace(bracket, primal=replace(bracket.primal, value=0.0)))
        alpha = solution.alpha
        alpha = None if alpha is None else problem.loss_function.repair(alpha, problem.signs, problem.upper)
        evaluator = Evaluator(problem)
        bracket = _bracket(problem, evaluator, alpha, solution)
        if bracket.is_blurred(target):
            terms = sum(np.count_nonzero(part) for part in (alpha, solution.coef) if part is not None)
            evaluator = Evaluator(problem, careful=True, terms=int(terms))
            bracket = _bracket(problem, evaluator, alpha, solution)
        if target is not None and _may_be_pruned(problem, bracket, target):
            bracket = _pruned(problem, evaluator, bracket, target)
        return _certificate(problem, solution, bracket)


def certify_stack(stack: Stack, alpha: Array, target: float | None) -> Iterator[tuple[Array, Bounds | None]]:
    """The steps of `certify` on many problems at once. Yields some of their places, and the bounds of those.

    Later bounds replace earlier ones. None stands for problems that must be certified alone, as rounding blurs them.
    """
    with np.errstate(all="ignore"):
        dual = _dual(stack, stack, stack.loss_function.repair(alpha, stack.signs, stack.upper))
        bracket = _Bracket(_primal(stack, dual.f), dual)
        is_clear = bracket.widening <= max(_STACKED_WIDENING_SHARE * min(bracket.gap.max(), 1), _WIDENING_FLOOR)
        is_clear &= np.isfinite(bracket.primal.value + dual.value)
        found: list[tuple[Array, Bounds | None]] = [(np.arange(len(alpha)), _bounds(stack, alpha, bracket))]
        if target is not None and len(places := np.flatnonzero(_may_be_pruned(stack, bracket, target) & is_clear)):
            some = stack[places]
            dual = _without_non_support(some, some, _part(bracket, places))
            pruned = _Bracket(_primal(some, dual.f), dual)
            holds = pruned.gap <= target
            found.append((places[holds], _part(_bounds(some, alpha[places], pruned), holds)))
    yield from (*found, (np.flatnonzero(~is_clear), None))


def _part(record: Any, which: Array) -> Any:
    """The same record for some of a stack's problems."""
    if isinstance(record, Bounds | Evaluation | _Bracket | _Primal | _Dual):
        return replace(record, **{name: _part(value, which) for name, value in vars(record).items()})
    return record[which] if isinstance(record, np.ndarray) else record


def _bracket(problem: Problem, evaluator: Evaluator, alpha: Array | None, solution: Solution) -> _Bracket:
    dual = None if alpha is None else _dual(problem, evaluator, alpha)
    functions = [] if dual is None else [dual.f]
    if solution.w is not None:
        functions.append(evaluator.of_weights(solution.w))
    if solution.coef is not None:
        functions.append(evaluator.of_coef(solution.coef))
    primals = [_single_primal(problem, evaluator, f) for f in functions]
    return _Bracket(min(primals, key=lambda primal: primal.value), dual)


def _dual(problem: Terms, functions: Functions, alpha: Array, near: Evaluation | None = None) -> _Dual:
    f = functions.of_dual(alpha * problem.signs, near)
    terms = problem.loss_function.dual_terms(alpha, problem.upper, problem.goals)
    # Σαy is 0 only to rounding. Shrinking half of α by this share makes it exact, and moves f a little.
    total, gain = np.abs(alpha).sum(axis=-1), terms.sum(axis=-1)
    share = 4 * abs(imbalance(alpha, problem.signs)) / (total + (total == 0))
    norm = np.sqrt(f.squared_norm_bound) + share * functions.norm_of_terms(alpha)
    doubt = (share + 32 * EPS) * np.abs(terms).sum(axis=-1)
    if problem.is_regression:  # a term may be far smaller than its parts, and centring rounded the goals
        doubt += 2 * (share + EPS) * (np.abs(alpha) @ np.abs(problem.goals))
    value = gain - doubt - norm**2 / 2
    is_finite = np.isfinite(value)
    widening = np.where(is_finite, gain - f.squared_norm / 2 - value, 0.0)
    return _Dual(alpha, f, np.where(is_finite, value, -np.inf)[()], widening)


def _single_primal(problem: Problem, evaluator: Evaluator, f: Evaluation) -> _Primal:
    if not np.isfinite(f.values.astype(float)).all() or not math.isfinite(f.squared_norm_bound):
        return _Primal(f, 1.0, 0.0, np.zeros(problem.n), math.inf, 0.0)
    offset: Any = 0.0
    offset_magnitude = 0.0
    if f.w is not None and evaluator.space.centre is not None:
        terms = evaluator.space.centre.astype(np.longdouble) * f.w
        offset, offset_magnitude = terms.sum(), float(np.abs(terms).sum())
    # The intercept is reported as one float64, and long double may be no wider than that.
    errors = f.errors + EPS * abs(offset) + 16 * CARRIED_EPS * offset_magnitude
    if problem.is_hard_margin:
        # Rescaling rounds every coefficient, which moves each term of f and of the offset.
        return _separating_primal(problem, f, errors + EPS * (f.magnitudes + offset_magnitude), offset)
    return _primal(problem, f, errors, offset)


def _primal(problem: Terms, f: Evaluation, errors: Array | None = None, offset: Any = 0.0) -> _Primal:
    """`offset` is w·centre, by which f on the caller's rows exceeds f on the centred ones."""
    signs, goals, upper, loss = problem.signs, problem.goals, problem.upper, problem.loss_function
    b = loss.intercept(f.values.astype(float, copy=False), signs, upper, goals)
    intercept = _rounded(b - offset)
    errors = (f.errors if errors is None else errors) + EPS * on_rows(abs(b))
    if problem.is_regression:
        # A large centre rounds the intercept coarsely, so the bound is for the b that this leaves.
        b, intercept = b + ((intercept + problem.centre) - problem.centre - intercept), intercept + problem.centre
        errors = errors + 2 * EPS * (np.abs(goals) + problem.epsilon)
    margins = signs * (f.values + on_rows(b))
    worst = (upper * loss.worst_value(margins, errors, goals)).sum(axis=-1)
    value = _rounded(f.squared_norm_bound / 2 + worst) * (1 + 32 * EPS)
    widening = value - f.squared_norm / 2 - _rounded(np.vecdot(upper, loss.value(margins, goals)))
    return _Primal(f, 1.0, intercept, margins.astype(float, copy=False), np.fmin(value, np.inf), widening)


def _rounded(values: PerProblem) -> PerProblem:
    """To float64, in the same shape. Before NumPy 2.4, np.float64 would turn a stack of one problem into a number."""
    return np.asarray(values, float)[()]


def _separating_primal(problem: Problem, f: Evaluation, errors: Array, offset: float) -> _Primal:
    """For the hard margin: b midway between the classes, and (f, b) rescaled until every margin is 1."""
    y, counted = problem.y, problem.upper > 0
    low, high = (f.values - errors)[counted & (y > 0)].min(), (f.values + errors)[counted & (y < 0)].max()
    scale, b = (float(2 / (low - high)) if low > high else 1.0), -(low + high) / 2
    margins = (scale * y * (f.values + b)).astype(float)
    value = scale * scale * f.squared_norm_bound / 2 * (1 + 32 * EPS) if low > high else math.inf
    widening = value - scale * scale * f.squared_norm / 2 / margins[counted].min() ** 2
    return _Primal(f, scale, float(scale * (b - offset)), margins, value, float(widening))


def _depths(problem: Terms, bracket: _Bracket) -> Array:
    """How far each row is inside the margin, or outside the tube, in units; negative on the side with no loss."""
    shortfalls = problem.goals - bracket.primal.margins
    return (np.abs(shortfalls) - problem.epsilon) / problem.unit if problem.is_regression else shortfalls


def _is_support(problem: Terms, bracket: _Bracket) -> Array:
    """By complementarity, as interior-point and ADMM solutions have no exact zeros."""
    if not problem.loss_function.is_sparse:
        return problem.upper > 0
    if bracket.dual is None:
        return (problem.upper > 0) & (_depths(problem, bracket) >= -_NOTICEABLE)
    sizes = np.abs(bracket.dual.alpha)
    return (sizes > 0) & (sizes >= -sizes.max(axis=-1, keepdims=True) * _depths(problem, bracket))


def _may_be_pruned(problem: Terms, bracket: _Bracket, target: float) -> PerProblem:
    if bracket.dual is None:
        return False
    return (bracket.gap <= target) & ((bracket.dual.alpha != 0) & ~_is_support(problem, bracket)).any(axis=-1)


def _without_non_support(problem: Terms, functions: Functions, bracket: _Bracket) -> _Dual:
    assert bracket.dual is not None
    kept = bracket.dual.alpha * _is_support(problem, bracket)
    alpha = problem.loss_function.repair(kept, problem.signs, problem.upper, _REPAIRED_AFTER_DROPPING)
    return _dual(problem, functions, alpha, near=bracket.dual.f)


def _pruned(problem: Problem, evaluator: Evaluator, bracket: _Bracket, target: float) -> _Bracket:
    assert bracket.dual is not None
    dual = _without_non_support(problem, evaluator, bracket)
    primal = _single_primal(problem, evaluator, dual.f)
    if bracket.primal.f is not bracket.dual.f and bracket.primal.value < primal.value:
        primal = bracket.primal
    pruned = _Bracket(primal, dual)
    return pruned if pruned.gap <= target else bracket


def _bounds(problem: Terms, returned: Array | None, bracket: _Bracket) -> Bounds:
    """`returned` is the solver's α, before its repair."""
    primal, dual, loss, upper = bracket.primal, bracket.dual, problem.loss_function, problem.upper
    depths, is_support = _depths(problem, bracket), _is_support(problem, bracket)
    at_bound, complementarity, feasibility = depths > _NOTICEABLE, None, None
    if dual is not None and returned is not None:
        sizes, size = np.abs(dual.alpha), largest(returned)
        at_bound = upper - sizes <= sizes.max(axis=-1, keepdims=True) * np.maximum(depths, 1e-12)
        residuals = loss.optimality_residuals(returned, primal.margins, upper, problem.goals, problem.unit)
        outside = np.abs(returned - loss.clip(returned, upper)).max(axis=-1)
        complementarity = np.abs(residuals).max(axis=-1) / size
        feasibility = np.maximum(outside, abs(imbalance(returned, problem.signs))) / size
    # The support vectors that stray beyond the margin show how exactly the solution places it.
    stray = -(depths * (is_support & loss.is_sparse)).min(axis=-1, keepdims=True)
    tolerance = np.maximum(2 * stray, _NOTICEABLE)
    reaches_margin = (upper > 0) & (depths >= -tolerance)
    return Bounds(
        primal=primal.value,
        dual=None if dual is None else dual.value,
        gap=bracket.gap,
        alpha=None if dual is None else dual.alpha,
        coef=None if primal.f.coef is None else primal.scale * primal.f.coef,
        intercept=primal.intercept,
        margin=2 / (primal.scale * np.sqrt(primal.f.squared_norm)),
        decisions=problem.signs * primal.margins + problem.centre,
        slacks=np.maximum(depths, 0.0) * problem.unit,
        is_support=is_support,
        is_bounded=is_support & at_bound & loss.is_sparse,
        reaches_margin=reaches_margin,
        is_on_margin=reaches_margin & ((depths <= tolerance) | (is_support & ~at_bound & loss.is_sparse)),
        complementarity=complementarity,
        feasibility=feasibility,
    )


def _certificate(problem: Problem, solution: Solution, bracket: _Bracket) -> Certificate:
    primal, bounds = bracket.primal, _bounds(problem, solution.alpha, bracket)
    model: LinearModel | KernelModel
    if primal.f.w is not None:
        w = primal.scale * primal.f.w
        model = LinearModel(w, float(primal.intercept), problem.n_features, problem.monomial_degree)
    else:
        assert bounds.coef is not None
        used = np.flatnonzero(bounds.coef)
        model = KernelModel.of(problem, used, bounds.coef[used], float(primal.intercept))
    is_unseparated = problem.is_hard_margin and math.isinf(primal.value)
    witness = witness_in(problem, bounds.alpha) if is_unseparated and bounds.alpha is not None else None
    plain: dict[str, Any] = {name: float(v) if isinstance(v, np.floating) else v for name, v in vars(bounds).items()}
    return Certificate(
        **plain | ({} if witness is None else {"alpha": witness}),
        model=model,
        infeasible=witness is not None,
        loss=problem.loss,
        is_regression=problem.is_regression,
        epsilon=problem.epsilon,
    )
