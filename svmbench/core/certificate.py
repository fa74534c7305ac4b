"""The certificate: it turns any proposal into a model, and proves how far that is from the optimum.

By weak duality, D(α) ≤ optimum ≤ P(f, b) for every feasible α and every (f, b). So α is made feasible, the
best b is found, and both sides are widened by their rounding. Nothing that the solver says is trusted.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.evaluation import Evaluation, Evaluator
from svmbench.core.losses import EPS, LOSSES, imbalance
from svmbench.core.model import KernelModel, LinearModel
from svmbench.core.problem import InvalidSolution as InvalidSolution
from svmbench.core.problem import Problem, Solution, checked
from svmbench.core.space import Space
from svmbench.core.witness import witness_in

# Rounding bounds are tightened only when they are this much of the gap, and above this much of P.
_WIDENING_SHARE, _WIDENING_FLOOR = 0.2, 1e-10
_REPAIRED_AFTER_DROPPING = 16  # α that absorb what was dropped; few, so that f is cheap to update


@dataclass(frozen=True)
class Certificate:
    """A model and what is proven about it. Without α there is no `dual` and no `gap`."""

    primal: float
    dual: float | None
    gap: float | None
    alpha: Array | None  # feasible; the witness, if the problem is not
    model: LinearModel | KernelModel
    coef: Array | None  # f = Σ coefᵢ·K(xᵢ, ·), unless the model came from a solver's w
    margin: float  # the width 2/‖f‖
    slacks: Array  # max(0, 1 − y(f + b))
    support: Array  # row numbers, as are `bounded` and `free`
    bounded: Array
    n_nonzero: int
    complementarity: float | None  # of the α that was returned, relative to the largest
    feasibility: float | None  # likewise
    infeasible: bool

    @property
    def intercept(self) -> float:
        return float(self.model.intercept)

    @property
    def w(self) -> Array | None:
        return self.model.w if isinstance(self.model, LinearModel) else None

    @property
    def free(self) -> Array:
        return np.setdiff1d(self.support, self.bounded, assume_unique=True)

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        return len(self.bounded)

    @property
    def n_free(self) -> int:
        return self.n_support - self.n_bounded

    def decision_function(self, X: Any) -> Array:
        return self.model.decision_function(X)


@dataclass(frozen=True)
class _Primal:
    """The model scale·f + b, with its objective."""

    f: Evaluation
    scale: float
    intercept: float  # in the caller's coordinates
    margins: Array
    value: float
    widening: float


@dataclass(frozen=True)
class _Dual:
    alpha: Array
    f: Evaluation
    value: float
    widening: float


@dataclass(frozen=True)
class _Bracket:
    primal: _Primal
    dual: _Dual | None

    @property
    def gap(self) -> float | None:
        return None if self.dual is None else relative_gap(self.primal.value, self.dual.value)

    def is_blurred(self, target: float | None) -> bool:
        """Whether tighter rounding bounds would tell noticeably more."""
        if math.isinf(self.primal.value):
            return True
        widening = (self.primal.widening + (self.dual.widening if self.dual else 0)) / self.primal.value
        if self.gap is None:
            return widening > _WIDENING_FLOOR
        if target is not None:
            return self.gap > target and widening > _WIDENING_SHARE * self.gap
        return widening > max(_WIDENING_SHARE * self.gap, _WIDENING_FLOOR)


def relative_gap(primal: float, dual: float) -> float:
    """(P − D) / P. No objective is below 0, so P = 0 leaves no gap; an infinite P proves nothing."""
    if primal == 0:
        return 0.0
    return 1.0 if math.isinf(primal) else (primal - dual) / primal


def certify(problem: Problem, solution: Solution, target: float | None = None) -> Certificate:
    """Certify a proposal. With a `target` gap, α outside the support are dropped if the target still holds."""
    solution = checked(solution, problem)
    with np.errstate(all="ignore"):  # a wild proposal may overflow; it then gets an infinite bound
        alpha = (
            None if solution.alpha is None else LOSSES[problem.loss].repair(solution.alpha, problem.y, problem.upper)
        )
        evaluator = Evaluator(problem)
        space, rows = evaluator.space, evaluator.rows
        bracket = _bracket(problem, evaluator, alpha, solution)
        if bracket.is_blurred(target):
            terms = sum(np.count_nonzero(part) for part in (alpha, solution.coef) if part is not None)
            evaluator = Evaluator(problem, careful=True, terms=int(terms))
            bracket = _bracket(problem, evaluator, alpha, solution)
        if target is not None:
            bracket = _pruned(problem, evaluator, bracket, target)
        return _describe(problem, solution, bracket, space, rows)


def _bracket(problem: Problem, evaluator: Evaluator, alpha: Array | None, solution: Solution) -> _Bracket:
    dual = None if alpha is None else _dual(problem, evaluator, alpha)
    functions = [] if dual is None else [dual.f]
    if solution.w is not None:
        functions.append(evaluator.of_weights(solution.w))
    if solution.coef is not None:
        functions.append(evaluator.of_coef(solution.coef))
    primals = [_primal(problem, evaluator, f) for f in functions]
    return _Bracket(min(primals, key=lambda primal: primal.value), dual)


def _dual(problem: Problem, evaluator: Evaluator, alpha: Array, near: Evaluation | None = None) -> _Dual:
    f = evaluator.of_dual(alpha * problem.y, near)
    terms = LOSSES[problem.loss].dual_terms(alpha, problem.upper)
    # Σαy is 0 only to rounding. Shrinking half of α by this share makes it exact, and moves f a little.
    total = np.abs(alpha).sum()
    share = 4 * abs(imbalance(alpha, problem.y)) / total if total else 0.0
    norm = np.sqrt(f.squared_norm_bound) + share * evaluator.norm_of_terms(alpha)
    value = float(terms.sum() - (share + 32 * EPS) * np.abs(terms).sum() - norm**2 / 2)
    if not math.isfinite(value):
        return _Dual(alpha, f, -math.inf, 0.0)
    return _Dual(alpha, f, value, float(terms.sum()) - f.squared_norm / 2 - value)


def _primal(problem: Problem, evaluator: Evaluator, f: Evaluation) -> _Primal:
    y, upper, loss = problem.y, problem.upper, LOSSES[problem.loss]
    if not np.isfinite(f.values.astype(float)).all() or not math.isfinite(f.squared_norm_bound):
        return _Primal(f, 1.0, 0.0, np.zeros(problem.n), math.inf, 0.0)
    offset: Any = 0.0
    offset_magnitude = 0.0
    if f.w is not None and evaluator.space.centre is not None:
        terms = evaluator.space.centre.astype(np.longdouble) * f.w
        offset, offset_magnitude = terms.sum(), float(np.abs(terms).sum())
    errors = f.errors + EPS * abs(offset)  # the intercept is reported as one float64
    if problem.is_hard_margin:
        # Rescaling rounds every coefficient, which moves each term of f and of the offset.
        return _separating_primal(problem, f, errors + EPS * (f.magnitudes + offset_magnitude), offset)
    b = loss.intercept(f.values.astype(float), y, upper)
    margins = y * (f.values + b)
    worst = loss.worst_value(margins, errors + EPS * abs(b))
    value = float(f.squared_norm_bound / 2 + np.sum(upper * worst)) * (1 + 32 * EPS)
    widening = value - f.squared_norm / 2 - float(upper @ loss.value(margins))
    return _Primal(f, 1.0, float(b - offset), margins.astype(float), math.inf if math.isnan(value) else value, widening)


def _separating_primal(problem: Problem, f: Evaluation, errors: Array, offset: float) -> _Primal:
    """For the hard margin: b midway between the classes, and (f, b) rescaled until every margin is 1."""
    y, counted = problem.y, problem.upper > 0
    low, high = (f.values - errors)[counted & (y > 0)].min(), (f.values + errors)[counted & (y < 0)].max()
    scale, b = (float(2 / (low - high)) if low > high else 1.0), -(low + high) / 2
    margins = (scale * y * (f.values + b)).astype(float)
    value = scale * scale * f.squared_norm_bound / 2 * (1 + 32 * EPS) if low > high else math.inf
    widening = value - scale * scale * f.squared_norm / 2 / margins[counted].min() ** 2
    return _Primal(f, scale, float(scale * (b - offset)), margins, value, float(widening))


def _in_support(problem: Problem, bracket: _Bracket) -> Array:
    """By complementarity, as interior-point and ADMM solutions have no exact zeros."""
    margins = bracket.primal.margins
    if not LOSSES[problem.loss].is_sparse:
        return problem.upper > 0
    if bracket.dual is None:
        return (problem.upper > 0) & (margins <= 1 + math.sqrt(EPS))
    alpha = bracket.dual.alpha
    return (alpha > 0) & (alpha >= alpha.max() * (margins - 1))


def _pruned(problem: Problem, evaluator: Evaluator, bracket: _Bracket, target: float) -> _Bracket:
    if bracket.dual is None or bracket.gap is None or bracket.gap > target:
        return bracket
    kept = bracket.dual.alpha * _in_support(problem, bracket)
    if np.array_equal(kept, bracket.dual.alpha):
        return bracket
    alpha = LOSSES[problem.loss].repair(kept, problem.y, problem.upper, _REPAIRED_AFTER_DROPPING)
    dual = _dual(problem, evaluator, alpha, near=bracket.dual.f)
    primal = _primal(problem, evaluator, dual.f)
    if bracket.primal.f is not bracket.dual.f and bracket.primal.value < primal.value:
        primal = bracket.primal
    pruned = _Bracket(primal, dual)
    return pruned if pruned.gap is not None and pruned.gap <= target else bracket


def _describe(problem: Problem, solution: Solution, bracket: _Bracket, space: Space, rows: Any) -> Certificate:
    primal, dual, loss = bracket.primal, bracket.dual, LOSSES[problem.loss]
    in_support, slacks = _in_support(problem, bracket), np.maximum(1 - primal.margins, 0.0)
    coef = None if primal.f.coef is None else primal.scale * primal.f.coef
    model: LinearModel | KernelModel
    if primal.f.w is not None:
        model = LinearModel(primal.scale * primal.f.w, primal.intercept, problem.n_features, problem.monomial_degree)
    else:
        assert coef is not None
        used = np.flatnonzero(coef)
        model = KernelModel(space, space.kept(rows[used]), coef[used], primal.intercept, problem.X.shape[1])
    norm = primal.scale * math.sqrt(primal.f.squared_norm)
    certificate = Certificate(
        primal=primal.value,
        dual=None,
        gap=None,
        alpha=None,
        model=model,
        coef=coef,
        margin=2 / norm if norm else math.inf,
        slacks=slacks,
        support=np.flatnonzero(in_support),
        bounded=np.flatnonzero(in_support & (slacks > math.sqrt(EPS)) & loss.is_sparse),
        n_nonzero=int(np.count_nonzero(in_support if coef is None else coef)),
        complementarity=None,
        feasibility=None,
        infeasible=False,
    )
    if dual is None or solution.alpha is None:
        return certificate
    returned, size = solution.alpha, np.abs(solution.alpha).max() or 1.0
    at_bound = problem.upper - dual.alpha <= dual.alpha.max() * np.maximum(slacks, 1e-12)
    outside = np.abs(returned - loss.clip(returned, problem.upper)).max()
    witness = witness_in(problem, dual.alpha) if problem.is_hard_margin and math.isinf(primal.value) else None
    return replace(
        certificate,
        dual=dual.value,
        gap=bracket.gap,
        alpha=dual.alpha if witness is None else witness,
        bounded=np.flatnonzero(in_support & at_bound & loss.is_sparse),
        n_nonzero=int(np.count_nonzero(dual.alpha)),
        complementarity=float(np.abs(loss.optimality_residuals(returned, primal.margins, problem.upper)).max() / size),
        feasibility=float(max(outside, abs(imbalance(returned, problem.y))) / size),
        infeasible=witness is not None,
    )
