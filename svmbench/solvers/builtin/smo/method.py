"""Passes of SMO in float32, each from a gradient computed in float64, and in float64 where that fails.

Rounded kernel values spoil the gradient in proportion to how far β has moved since it was last exact, so
each pass gains several digits, as in iterative refinement.
"""

import math
from dataclasses import replace

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.losses import HINGE
from svmbench.core.problem import Problem, Solution
from svmbench.core.witness import proves_infeasible
from svmbench.solvers.builtin.smo.rounds import Rounds
from svmbench.solvers.builtin.smo.state import ANCHOR, BETA, DIAGONAL, GRADIENT, SIGN, Level
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.clock import Deadline
from svmbench.solvers.shared.columns import View, columns_for

_MOST_PASSES = 30
# In units of 1 / K(x, x): the stand-in for an infinite bound, and the dual at which a witness is first tried.
_UNBOUNDED, _FIRST_CEILING = 1e18, 1e8


def solve_dual(problem: Problem, options: Options, rounds_allowed: float = math.inf) -> tuple[Solution, bool]:
    """The solution, and whether it meets the tolerance or shows the problem infeasible."""
    deadline = Deadline(options.time_limit)
    view = View.single(problem.X, problem.kernel) or View.of(problem.X, problem.kernel, np.float64)
    unit = 1 / (float(view.diagonal.max()) or 1.0)
    if not 0 < unit < math.inf:
        raise OverflowError("The kernel's values overflow; scale the features.")
    upper = np.full(problem.n, _UNBOUNDED * unit) if problem.is_hard_margin else problem.upper
    level = Level.at_zero(columns_for(view.space, view.rows), problem.y, upper, view.diagonal)
    rounds = Rounds(options.tol, deadline, view.eps, problem.is_hard_margin, rounds_allowed)
    rounds.ceiling = _FIRST_CEILING * unit if problem.is_hard_margin else math.inf
    exact = None if view.is_single else view
    if options.start is not None and options.start.alpha is not None:
        exact = exact or View.of(problem.X, problem.kernel, np.float64)
        _restart(level, exact, problem.y * HINGE.repair(options.start.alpha, problem.y, upper), 0.0)

    shortfall = math.inf
    for _ in range(_MOST_PASSES):
        anchor_dual = rounds.resume(level)
        survey = rounds.run(level)
        if rounds.is_sure(survey) or deadline.passed or rounds.allowed <= 0:
            return Solution(np.abs(level.beta)), rounds.is_sure(survey)
        if rounds.dual > rounds.ceiling:
            if proves_infeasible(problem, np.abs(level.beta)):
                return Solution(np.abs(level.beta)), True
            rounds.ceiling = 10 * rounds.dual
        anchor = level.table[ANCHOR].copy()
        exact = exact or View.of(problem.X, problem.kernel, np.float64)
        rounds.aim_beyond_margin(survey)
        _restart(level, exact, level.beta, rounds.overshoot)
        if rounds.resume(level) < anchor_dual * (1 - options.tol) and view.is_single:
            _restart(level, exact, anchor, rounds.overshoot)
            rounds.resume(level)
        last, shortfall = shortfall, rounds.shortfall(level.survey(rounds.overshoot))
        if view.is_single and shortfall > 0.1 * min(last, 1.0):
            view, rounds.eps = exact, exact.eps
            level = replace(level, columns=columns_for(view.space, view.rows))
            level.table[DIAGONAL] = view.diagonal
        elif shortfall > 0.9 * last and rounds.dual < 2 * anchor_dual:
            break
    return Solution(np.abs(level.beta)), False


def _restart(level: Level, exact: View, beta: Array, overshoot: float) -> None:
    """Move to `beta`, with a gradient that is right to float64."""
    used = np.flatnonzero(beta)
    f = exact.space.product(exact.rows, exact.rows[used], beta[used])
    level.table[GRADIENT] = (1 + overshoot) * level.table[SIGN] - f
    level.table[ANCHOR] = level.table[BETA] = beta
