"""Dual coordinate descent for the linear kernel (Hsieh et al., 2008), with the exact unpenalised intercept.

One α can't move alone under Σαy = 0, so that constraint is left to the method of multipliers: the sweeps minimise

    ½‖w‖² − Σα + b·Σαy + ½ρ·(Σαy)²    over 0 ≤ α ≤ u,  with w = Σ αᵢyᵢxᵢ,

and after each one b grows by ρ·Σαy. At the fixed point Σαy = 0, and b is the intercept.
"""

import math
from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.losses import HINGE
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.features import add_row, centred_features, combination, parts, row_dot, shuffle
from svmbench.solvers.shared.stopping import STRETCH, Deadline, dual_value, relative_gap, stretched

_PENALTY = 0.1  # ρ, in units of ‖x‖²
_REACH = 0.1  # a row at its bound stays active while its slack is within this share of the largest violation
_GAP_LEFT = 0.03  # the share of the gap that the sweeps between two looks aim to leave
_VISITS_PER_CALL = 10**6  # beyond one sweep; the clock and Ctrl-C are heeded between calls
_ALPHA, _SIGN, _UPPER, _STEP = range(4)
MOST_PASSES = 20_000  # over all rows, or the same work on fewer


@compiled("Tuple((f8, f8, i8))(rows, f8[:, ::1], f8[::1], i8[::1], f8, f8, f8, f8, f8, f8, i8, i8)")
def sweep(
    X: Any,
    table: Array,
    w: Array,
    active: Array,
    b: float,
    balance: float,
    rho: float,
    reach: float,
    enough: float,
    stretch: float,
    budget: int,
    seed: int,
) -> tuple[float, float, int]:
    """Sweep until the active rows' part of the gap is `enough`, or `budget` rows have been visited.

    A row at a bound is dropped once its slack points away by more than `reach`. Returns b, Σαy and the visits.
    """
    size, visits = len(active), 0
    while visits < budget and size:
        shuffle(active[:size], seed + visits)
        kept, gap, stretched_gap, largest = 0, 0.0, 0.0, 0.0
        for place in range(size):
            i = active[place]
            alpha, y, upper = table[i, _ALPHA], table[i, _SIGN], table[i, _UPPER]
            slack = 1 - y * (row_dot(X, i, w) + b + rho * balance)
            moved = min(max(alpha + slack * table[i, _STEP], 0.0), upper)
            active[kept] = i
            kept += (moved != alpha) | (abs(slack) < reach)
            if moved != alpha:
                table[i, _ALPHA] = moved
                add_row(X, i, (moved - alpha) * y, w)
                balance += (moved - alpha) * y
                gap += max(slack * (upper - alpha), -slack * alpha)
                stretched_gap += max((slack - stretch) * (upper - alpha), (stretch - slack) * alpha)
                largest = max(largest, abs(slack))
        b += rho * balance
        visits, size, reach = visits + size, kept, min(reach, largest)
        if min(gap, stretched_gap) <= enough:
            break
    return b, balance, visits


def solve(problem: Problem, options: Options) -> Solution:
    return descend(problem, options)[0]


def descend(problem: Problem, options: Options, passes: float = MOST_PASSES) -> tuple[Solution, bool]:
    """The solution after at most the work of so many `passes`, and whether it meets the tolerance."""
    deadline, features, y = Deadline(options.time_limit), centred_features(problem), problem.y
    X, upper, rho = features.X, problem.upper, _PENALTY * features.typical_squared_norm
    table = np.column_stack([np.zeros(problem.n), y, upper, 1 / (features.squared_norms + rho)])
    alpha, w, f, b = table[:, _ALPHA], np.zeros(X.shape[1]), np.zeros(problem.n), 0.0
    if options.start is not None and options.start.alpha is not None:
        alpha[:] = HINGE.repair(options.start.alpha, y, upper)
        w = combination(X, alpha * y)
        f = X @ w
        b = HINGE.intercept(f, y, upper)
    balance, enough, visits = 0.0, 0.0, 0
    while True:
        slacks = 1 - y * (f + b)
        can_move = np.where(slacks > 0, alpha < upper, alpha > 0)
        reach = _REACH * float(np.abs(slacks * can_move).max())
        active = np.flatnonzero(can_move | (np.abs(slacks) < reach))
        budget = min(3 * problem.n + visits // 4, problem.n + _VISITS_PER_CALL)
        limits = reach, enough, STRETCH * options.tol, budget
        b, balance, count = sweep(parts(X), table, w, active, b, balance, rho, *limits, options.seed + visits)
        visits += count + problem.n
        f = X @ w
        best_w, primal = stretched(problem, w, f, options.tol)
        feasible = HINGE.repair(alpha, y, upper)
        w_of_alpha = w + combination(X, (feasible - alpha) * y)
        gap = relative_gap(primal, dual_value(problem, feasible, float(w_of_alpha @ w_of_alpha)))
        is_met = gap <= 0.95 * options.tol
        if is_met or visits >= passes * problem.n or deadline.passed or not math.isfinite(primal):
            return Solution(feasible, best_w), is_met
        enough = max(_GAP_LEFT * min(gap, 1.0), 0.5 * options.tol) * primal
