"""The augmented Lagrangian method on the primal, with semismooth Newton steps.

For multipliers α and a penalty σ, each hinge is replaced by a smooth loss. At the slack ξᵢ = 1 − yᵢ(w·xᵢ + b), or
in regression the distance beyond one edge of the tube, its slope is

    aᵢ = clip(αᵢ + σ·ξᵢ, 0, uᵢ).

Only the rows with 0 < aᵢ < uᵢ, a band around the margin, enter its Hessian. Once Newton steps have nearly
minimised it, α becomes a and σ grows. The number of steps hardly depends on C or on the scale of the features.
Any kernel but the linear one is first factored, which takes n × n memory.
"""

import math
from dataclasses import replace

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.problem import Problem, Solution
from svmbench.core.witness import TOUCHING, proves_infeasible
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.equations import InWeights
from svmbench.solvers.shared.features import Features, add_rows, combination, narrow_features, parts
from svmbench.solvers.shared.hinges import Hinges
from svmbench.solvers.shared.stopping import (
    STRETCH,
    Deadline,
    dual_value,
    estimated_gap,
    feasible,
    stretch_for,
    stretched,
)

_FIRST_PENALTY = 10.0  # at most, in units of 1/‖x‖²
_GROWTH = 3.0
_ROUGHLY = 0.2  # Newton steps go on while they gain more than this share of what the multipliers will
_STEPS_PER_ROUND = 200  # at most; new multipliers then free an iteration that rounding has stalled
_USELESS_GROWTH = 1e70  # of σ; the band is by then far narrower than rounding, and no round can gain anything
_PATIENCE = 5  # checks of the gap that show no progress
# The lines of the table, which has a column for each hinge.
# SLOPE is a, CURVATURE its derivative, and CHANGE the last change in a·y.
SIGN, UPPER, WEIGHT, GOAL, ALPHA, SLACK, SLOPE, CURVATURE, CHANGE = range(9)


class _Iterate:
    def __init__(self, problem: Problem, features: Features, tol: float) -> None:
        self.X, self._stretch = features.X, stretch_for(problem, tol)
        self.hinges = hinges = Hinges(problem)
        self.radius = math.sqrt(features.typical_squared_norm)
        self.sigma = min(problem.C / 2, _FIRST_PENALTY / self.radius**2)
        self.w, self.w_of_slopes = np.zeros((2, self.X.shape[1]))
        self.table = np.zeros((CHANGE + 1, hinges.count))
        self.table[:ALPHA] = hinges.signs, hinges.upper, hinges.weights, hinges.goals
        self.table[SLACK] = hinges.goals
        self.steps, self._narrowing = 0, STRETCH * tol if problem.is_regression else 0.0
        self._update()

    def newton_step(self) -> float:
        """Returns twice the decrease that the step promised."""
        descent, curvature = self.w_of_slopes - self.w, self.hinges.summed(self.table[CURVATURE])
        self.steps += 1
        if curvature.any():
            step, b_step = InWeights(self.X, curvature).solve(descent, self.balance)
        else:
            # However small the rows are, b moves as far as if one of them were in the band.
            step, b_step = descent, self.balance * max(self.radius**2, 1 / self.sigma)
        decrement = float(descent @ step) + self.balance * b_step
        if not 0 < decrement < math.inf:
            return 0.0
        gains = self.hinges.spread(self.X @ step)
        length = _line_search(self.table, self.sigma, gains, b_step, decrement, float(step @ step))
        self.w += length * step
        self._update()
        return decrement

    def next_round(self, growth: float) -> None:
        self.table[ALPHA] = self.table[SLOPE]
        self.sigma *= growth
        if self._narrowing:
            self._narrow_tube()
        self._update()

    def _narrow_tube(self) -> None:
        """While every row fits in the tube, aim a little inside it. At a large C, rounding at its edge costs more."""
        total, all_fit = float(self.table[ALPHA].sum()), (self.table[ALPHA] < self.table[UPPER]).all()
        depth = self._narrowing * max(self.size, 0.0) / total if total and all_fit else 0.0
        self.table[SLACK] += depth - self._stretch
        self._stretch = depth

    def refresh(self) -> None:
        """Shed the rounding that the updates have gathered."""
        self.w_of_slopes = combination(self.X, self.hinges.summed(self.table[SLOPE] * self.table[SIGN]))

    @property
    def alpha(self) -> Array:
        return self.hinges.alpha(self.table[SLOPE])

    @property
    def size(self) -> float:
        """About P."""
        return max(self.total - float(self.w @ self.w) / 2, self.total / 2)

    @property
    def residual_gap(self) -> float:
        """The part of the gap that more Newton steps would remove."""
        return (float(np.linalg.norm(self.w_of_slopes - self.w)) + abs(self.balance) * self.radius) ** 2 / 2

    def _update(self) -> None:
        self.balance, self.total, self.moved, *gaps = _update_slopes(self.table, self.sigma, self._stretch)
        self.row_gap = min(gaps)
        add_rows(parts(self.X), self.hinges.summed(self.table[CHANGE]), self.w_of_slopes)


def solve(problem: Problem, options: Options) -> Solution:
    deadline, tol = Deadline(options.time_limit), options.tol
    features = narrow_features(problem)
    iterate = _Iterate(problem, features, tol)

    def solution(alpha: Array, w: Array) -> Solution:
        return replace(features.solution(alpha, w), counters={"iterations": iterate.steps})

    best_gap, best, idle, last_sigma = math.inf, None, 0, _USELESS_GROWTH * iterate.sigma
    while iterate.sigma < last_sigma:
        for _ in range(_STEPS_PER_ROUND):
            decrement = iterate.newton_step()
            if options.is_traced:
                options.trace(solution(iterate.alpha, iterate.w))
            if _is_minimised(iterate, decrement, tol) or deadline.passed:
                break
        if deadline.passed or idle >= _PATIENCE:
            break
        is_close = iterate.row_gap <= 0.7 * tol * iterate.size
        if is_close:
            gap, alpha, w = _judge(problem, iterate, tol)
            idle = 0 if gap < 0.5 * best_gap else idle + 1
            if gap < best_gap:
                best_gap, best = gap, (alpha, w)
            if gap <= 0.95 * tol:
                break
        elif problem.is_hard_margin and _hulls_touch(problem, iterate):
            return Solution(iterate.alpha, counters={"iterations": iterate.steps})
        iterate.next_round(1.0 if is_close else _GROWTH)
    return solution(*(best or _judge(problem, iterate, tol)[1:]))


def _is_minimised(iterate: _Iterate, decrement: float, tol: float) -> bool:
    """Roughly while the multipliers still move far, and fully once the rows' part of the gap is small."""
    allowed = tol * iterate.size
    if iterate.row_gap <= 0.7 * allowed:
        return iterate.residual_gap <= 0.2 * allowed or decrement <= 1e-28 * iterate.size
    return decrement <= _ROUGHLY * iterate.moved


def _judge(problem: Problem, iterate: _Iterate, tol: float) -> tuple[float, Array, Array]:
    alpha = feasible(problem, iterate.alpha)
    w_of_alpha = combination(iterate.X, alpha * problem.signs)
    w, primal = stretched(problem, iterate.w.copy(), iterate.X @ iterate.w, tol)
    gap = estimated_gap(primal, dual_value(problem, alpha, float(w_of_alpha @ w_of_alpha)))
    if gap > 0.95 * tol:
        iterate.refresh()
    return gap, alpha, w


def _hulls_touch(problem: Problem, iterate: _Iterate) -> bool:
    """On data that can't be separated the multipliers grow without bound, while w doesn't."""
    is_likely = np.linalg.norm(iterate.w) <= TOUCHING * iterate.radius * iterate.total
    return bool(is_likely) and proves_infeasible(problem, feasible(problem, iterate.alpha))


@compiled("UniTuple(f8, 5)(f8[:, ::1], f8, f8)", reorder=True)
def _update_slopes(table: Array, sigma: float, stretch: float) -> tuple[float, float, float, float, float]:
    """Bring the slopes up to date with the slacks.

    Returns Σay, Σa·goal, Σ(a − α)²/σ, and the rows' part of the gap as they are and with margins longer by `stretch`.
    """
    y, upper, weight, alpha, slack = table[SIGN], table[UPPER], table[WEIGHT], table[ALPHA], table[SLACK]
    goal, slope, curvature, change = table[GOAL], table[SLOPE], table[CURVATURE], table[CHANGE]
    for i in range(len(y)):
        a = min(max(alpha[i] + sigma * weight[i] * slack[i], 0.0), upper[i])
        change[i] = (a - slope[i]) * y[i]
        slope[i] = a
    for i in range(len(y)):
        curvature[i] = sigma * weight[i] if (slope[i] > 0) & (slope[i] < upper[i]) else 0.0
    balance = total = moved = gap = stretched_gap = 0.0
    for i in range(len(y)):
        a, s = slope[i], slack[i]
        balance += a * y[i]
        total += a * goal[i]
        moved += (a - alpha[i]) ** 2 / weight[i]
        gap += s * (upper[i] - a if s > 0 else -a)
        stretched_gap += (s - stretch) * (upper[i] - a if s > stretch else -a)
    return balance, total, moved / sigma, gap, stretched_gap


@compiled(reorder=True)
def _derivatives(table: Array, sigma: float, gains: Array, length: float) -> tuple[float, float]:
    """What the rows add to the first derivative, beyond its value at length 0, and to the second."""
    upper, weight, alpha, slack, slope = table[UPPER], table[WEIGHT], table[ALPHA], table[SLACK], table[SLOPE]
    first = second = 0.0
    for i in range(len(gains)):
        a = alpha[i] + sigma * weight[i] * (slack[i] - length * gains[i])
        second += sigma * weight[i] * gains[i] ** 2 if (a > 0) & (a < upper[i]) else 0.0
        a = a if a > 0 else 0.0
        first += (slope[i] - (a if a < upper[i] else upper[i])) * gains[i]
    return first, second


@compiled("f8(f8[:, ::1], f8, f8[::1], f8, f8, f8)")
def _line_search(table: Array, sigma: float, gains: Array, b_step: float, decrement: float, norm: float) -> float:
    """Move the slacks to the minimum along a step, and return its length.

    `gains` holds X·step on entry, `decrement` is minus the derivative at 0, and `norm` is ‖step‖².
    """
    y, slack = table[SIGN], table[SLACK]
    for i in range(len(gains)):
        gains[i] = y[i] * (gains[i] + b_step)
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(100):
        first, second = _derivatives(table, sigma, gains, length)
        first, second = first + length * norm - decrement, second + norm
        if abs(first) <= 1e-2 * decrement or high - low <= 1e-9 * low:
            break
        low, high = (length, high) if first < 0 else (low, length)
        length -= first / second
        if not low < length < high:
            length = 4 * low if high == np.inf else max(np.sqrt(low * high), high / 16)
    for i in range(len(gains)):
        slack[i] -= length * gains[i]
    return length
