"""Dual coordinate descent for the linear kernel (Hsieh et al., 2008), with the exact unpenalised intercept.

One α can't move alone under Σαy = 0, so that constraint is left to the method of multipliers: the sweeps minimise

    ½‖w‖² − Σα + b·Σαy + ½ρ·(Σαy)²    over 0 ≤ α ≤ u,  with w = Σ αᵢyᵢxᵢ,

and after each one b grows by ρ·Σαy. At the fixed point Σαy = 0, and b is the intercept. Regression has a variable
for each edge of a row's tube. The sweeps cover only the variables that still move, with a look at all of them
whenever those have settled.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.features import add_row, centred_features, combination, parts, row_dot, shuffle
from svmbench.solvers.shared.hinges import Hinges
from svmbench.solvers.shared.stopping import (
    Deadline,
    Patience,
    dual_value,
    estimated_gap,
    feasible,
    primal_value,
    stretch_for,
    stretched,
)

_PENALTY = 0.1  # ρ, in units of ‖x‖²
_REACH = 0.1  # a row at its bound stays active while its slack is within this share of the largest violation
_GAP_LEFT = 0.03  # the share of the gap that the sweeps between two looks aim to leave
_VISITS_PER_CALL = 10**6  # beyond one sweep; the clock and Ctrl-C are heeded between calls
_ALPHA, _TARGET, _BOUND, _STEP = range(4)  # the bound carries the sign, so that a variable fills half a cache line


@compiled("Tuple((f8, f8, i8))(rows, f8[:, ::1], f8[::1], i8[::1], i8, f8, f8, f8, f8, f8, f8, i8, i8)")
def sweep(
    X: Any,
    table: Array,
    w: Array,
    active: Array,
    n: int,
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
            row = i if i < n else i - n
            alpha, y, upper = table[i, _ALPHA], math.copysign(1.0, table[i, _BOUND]), abs(table[i, _BOUND])
            slack = y * (table[i, _TARGET] - (row_dot(X, row, w) + b + rho * balance))
            moved = min(max(alpha + slack * table[i, _STEP], 0.0), upper)
            active[kept] = i
            kept += (moved != alpha) | (abs(slack) < reach)
            if moved != alpha:
                table[i, _ALPHA] = moved
                add_row(X, row, (moved - alpha) * y, w)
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


def descend(problem: Problem, options: Options, most_passes: float = math.inf) -> tuple[Solution, bool]:
    """The solution after at most the work of so many passes over the rows, and whether it meets the tolerance."""
    deadline, patience = Deadline(options.time_limit), Patience(options)
    features, hinges = centred_features(problem), Hinges(problem)
    X, y, upper, n = features.X, hinges.signs, hinges.upper, problem.n
    rho = _PENALTY * features.typical_squared_norm
    steps = hinges.spread(1 / (features.squared_norms + rho))
    table = np.column_stack([np.zeros(hinges.count), y * hinges.goals, y * upper, steps])
    a, w, f, b = table[:, _ALPHA], np.zeros(X.shape[1]), np.zeros(n), 0.0
    if options.start is not None and options.start.alpha is not None:
        a[:] = hinges.start(options.start.alpha)
        w = combination(X, hinges.summed(a * y))
        f = X @ w
        b = problem.loss_function.intercept(f, problem.signs, problem.upper, problem.goals)
    balance, enough, visits = 0.0, 0.0, 0
    while True:
        slacks = hinges.goals - y * hinges.spread(f + b)
        can_move = np.where(slacks > 0, a < upper, a > 0)
        reach = _REACH * float(np.abs(slacks * can_move).max())
        active = np.flatnonzero(can_move | (np.abs(slacks) < reach))
        budget = min(3 * n + visits // 4, n + _VISITS_PER_CALL)
        limits = reach, enough, stretch_for(problem, options.tol), budget
        b, balance, count = sweep(parts(X), table, w, active, n, b, balance, rho, *limits, options.seed + visits)
        visits += count + n
        f = X @ w
        best_w, primal = stretched(problem, w, f, options.tol)
        alpha = feasible(problem, unbalanced := hinges.alpha(a))
        w_of_alpha = w + combination(X, (alpha - unbalanced) * problem.signs)
        dual = dual_value(problem, alpha, float(w_of_alpha @ w_of_alpha))
        gap, passes = estimated_gap(primal, dual), visits / n
        solution = Solution(alpha, best_w, counters={"iterations": math.ceil(passes)})
        options.trace(solution)
        is_met = gap <= 0.95 * options.tol
        if is_met and len(w) > X.size:  # w would be larger than the data, so it is left out if α is enough
            alone = primal_value(problem, X @ w_of_alpha, float(w_of_alpha @ w_of_alpha))
            solution = replace(solution, w=None) if estimated_gap(alone, dual) <= 0.95 * options.tol else solution
        if is_met or passes >= most_passes or deadline.passed or not math.isfinite(primal):
            return solution, is_met
        if patience.is_over(passes, gap, dual):
            return replace(solution, cap=patience.cap), False
        enough = max(_GAP_LEFT * min(gap, 1.0), 0.5 * options.tol) * primal
