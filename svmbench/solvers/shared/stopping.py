"""When a solver stops: its time limit, and P and D from values that it already has. The certificate trusts neither."""

import math
import time

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.losses import LOSSES
from svmbench.core.problem import Problem

STRETCH = 0.2  # times the tolerance; it raises P by at most twice as much


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.perf_counter() + seconds

    @property
    def left(self) -> float:
        return max(self._end - time.perf_counter(), 0.0)

    @property
    def passed(self) -> bool:
        return time.perf_counter() >= self._end


def primal_value(problem: Problem, f: Array, squared_norm: float) -> float:
    """P at the best intercept; for the hard margin, after rescaling to feasibility."""
    y, upper = problem.y, problem.upper
    if problem.is_hard_margin:
        width = float(f[y > 0].min() - f[y < 0].max())
        return 2 * squared_norm / width / width if width > 0 else math.inf
    loss = LOSSES[problem.loss]
    return squared_norm / 2 + float(upper @ loss.value(y * (f + loss.intercept(f, y, upper))))


def dual_value(problem: Problem, alpha: Array, squared_norm: float) -> float:
    return float(np.sum(LOSSES[problem.loss].dual_terms(alpha, problem.upper))) - squared_norm / 2


def relative_gap(primal: float, dual: float) -> float:
    return 1 - dual / primal if 0 < primal < math.inf and math.isfinite(dual) else math.inf


def stretched(problem: Problem, w: Array, f: Array, tol: float) -> tuple[Array, float]:
    """`w`, or `w` a little longer, with its P. At a large C, margins just short of 1 cost more than that."""
    squared_norm = float(w @ w)
    value = primal_value(problem, f, squared_norm)
    if problem.is_hard_margin or problem.C * len(w) < 0.01 * value:
        return w, value
    factor = 1 + STRETCH * tol
    # Margins that are 1 only to rounding are charged for it.
    rounding = 1e-13 * problem.C * min(len(w), problem.n)
    longer = primal_value(problem, factor * f, factor**2 * squared_norm)
    return (factor * w, longer) if longer < value + rounding else (w, value)
