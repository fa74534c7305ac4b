"""When a solver stops: its time limit, and P and D from values that it already has. The certificate trusts neither."""

import math

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.certificate import relative_gap
from svmbench.core.compiled import clock
from svmbench.core.problem import Problem
from svmbench.solvers.registry import Options

STRETCH = 0.2  # times the tolerance; it raises P by at most twice as much
LEAST_PASSES = 20_000  # over the rows, before a first-order method gives up; nearly every fit ends sooner
_OUT_OF_REACH = 100  # times the tolerance; at a rate of 1/t, closing such a gap takes as many times the work so far


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = clock() + seconds

    @property
    def left(self) -> float:
        return max(self._end - clock(), 0.0)

    @property
    def passed(self) -> bool:
        return clock() >= self._end


class Patience:
    """When a first-order method gives up before its time is over.

    That is once it has stopped making progress. With no time limit at all it could creep on for days, so it then
    also gives up on a gap that is out of reach, and `cap` says so.
    """

    def __init__(self, options: Options) -> None:
        self._hopeless_gap = _OUT_OF_REACH * options.tol if math.isinf(options.time_limit) else math.inf
        self._gap, self._dual, self._last_progress = math.inf, -math.inf, 0.0
        self.cap = ""

    def is_over(self, passes: float, gap: float, dual: float) -> bool:
        if gap < 0.9 * self._gap or dual - self._dual > 1e-12 * abs(dual):
            self._gap, self._dual, self._last_progress = min(gap, self._gap), max(dual, self._dual), passes
        if passes < LEAST_PASSES:
            return False
        if passes > 8 * self._last_progress:
            return True
        if gap > self._hopeless_gap:
            self.cap = f"{LEAST_PASSES:,} passes over the rows, which a time limit would lift"
        return bool(self.cap)


def primal_value(problem: Problem, f: Array, squared_norm: float) -> float:
    """P at the best intercept; for the hard margin, after rescaling to feasibility."""
    signs, upper, goals, loss = problem.signs, problem.upper, _goals(problem), problem.loss_function
    if problem.is_hard_margin:
        width = float(f[signs > 0].min() - f[signs < 0].max())
        return 2 * squared_norm / width / width if width > 0 else math.inf
    return squared_norm / 2 + float(upper @ loss.value(signs * (f + loss.intercept(f, signs, upper, goals)), goals))


def dual_value(problem: Problem, alpha: Array, squared_norm: float) -> float:
    return float(np.sum(problem.loss_function.dual_terms(alpha, problem.upper, _goals(problem)))) - squared_norm / 2


def feasible(problem: Problem, alpha: Array) -> Array:
    return problem.loss_function.repair(alpha, problem.signs, problem.upper)


def estimated_gap(primal: float, dual: float) -> float:
    """Infinite while a bound is, so that any finite gap counts as progress."""
    return relative_gap(primal, dual) if math.isfinite(primal - dual) else math.inf


def stretch_for(problem: Problem, tol: float) -> float:
    """The share by which `stretched` may lengthen w. A longer w widens margins, but brings no row into a tube."""
    return 0.0 if problem.is_regression else STRETCH * tol


def stretched(problem: Problem, w: Array, f: Array, tol: float) -> tuple[Array, float]:
    """`w`, or `w` a little longer, with its P. At a large C, margins just short of 1 cost more than that."""
    squared_norm = float(w @ w)
    value, factor = primal_value(problem, f, squared_norm), 1 + stretch_for(problem, tol)
    if factor == 1 or problem.is_hard_margin or problem.C * len(w) < 0.01 * value:
        return w, value
    # Margins that are 1 only to rounding are charged for it.
    rounding = 1e-13 * problem.C * min(len(w), problem.n)
    longer = primal_value(problem, factor * f, factor**2 * squared_norm)
    return (factor * w, longer) if longer < value + rounding else (w, value)


def _goals(problem: Problem) -> Array | float:
    return problem.goals if problem.is_regression else 1.0
