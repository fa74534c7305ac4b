"""Passes of SMO in float32, each from a gradient computed in float64, and in float64 where that fails.

Rounded kernel values spoil the gradient in proportion to how far β has moved since it was last exact, so
each pass gains several digits, as in iterative refinement.
"""

import math
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.neighbourhoods import near_product
from svmbench.core.problem import Problem, Solution
from svmbench.core.threads import own_threads
from svmbench.core.witness import proves_infeasible
from svmbench.solvers.builtin.smo.rounds import Rounds
from svmbench.solvers.builtin.smo.state import ANCHOR, DIAGONAL, Level, Survey
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.columns import View, columns_for
from svmbench.solvers.shared.stopping import Deadline

# In units of 1 / K(x, x): the stand-in for an infinite bound, and the dual at which a witness is first tried.
_UNBOUNDED, _FIRST_CEILING = 1e18, 1e8
_DOUBT = 10  # the most that a gradient is taken to be off, in units of its typical error
_CLEARANCE = 10  # times that and the violation; the margin is unlikely to move so far


def solve_dual(problem: Problem, options: Options, rounds_allowed: float = math.inf) -> tuple[Solution, bool]:
    """The solution, and whether it meets the tolerance or shows the problem infeasible."""
    with own_threads(options.threads) if options.threads > 1 else nullcontext():
        passes = _Passes(problem, options, rounds_allowed)
        is_met = passes.run()
    return passes.solution(passes.level.beta), is_met


class _Passes:
    def __init__(self, problem: Problem, options: Options, rounds_allowed: float) -> None:
        deadline = Deadline(options.time_limit)
        self._problem = problem
        # The variables whose gradient was left rounded at the last refresh, and how far off it may be.
        self._is_rounded, self._doubt = np.zeros(problem.n, bool), 0.0
        self._view = view = View.single(problem.X, problem.kernel) or View.of(problem.X, problem.kernel, np.float64)
        unit = 1 / (float(view.diagonal.max()) or 1.0)
        if not 0 < unit < math.inf:
            raise OverflowError("The kernel's values overflow; scale the features.")
        upper = np.full(problem.n, _UNBOUNDED * unit) if problem.is_hard_margin else problem.upper
        epsilon = problem.epsilon if problem.is_regression else None
        self.level = Level.at_zero(columns_for(view.space, view.rows), problem.y, upper, view.diagonal, epsilon)
        self.rounds = Rounds(options.tol, deadline, view.eps, problem.is_hard_margin, rounds_allowed)
        self.rounds.ceiling = _FIRST_CEILING * unit if problem.is_hard_margin else math.inf
        if options.start is not None and options.start.alpha is not None:
            self._move_to(problem.signs * problem.loss_function.repair(options.start.alpha, problem.signs, upper))
        if options.is_traced:
            self.rounds.on_round = lambda beta: options.trace(self.solution(beta))
            self.rounds.on_round(self.level.beta)

    def solution(self, beta: Array) -> Solution:
        alpha = beta.copy() if self._problem.is_regression else np.abs(beta)
        return Solution(alpha, counters={"iterations": self.rounds.steps})

    def run(self) -> bool:
        rounds, shortfall = self.rounds, math.inf
        while True:
            anchor_dual = rounds.resume(self.level)
            survey = rounds.run(self.level)
            is_sure = rounds.is_sure(survey) and not self._rests_on_rounded(survey)
            if is_sure or rounds.deadline.passed or rounds.allowed <= 0:
                return is_sure
            if rounds.is_sure(survey):
                self._move_to(self.level.beta)
                shortfall = math.inf
                continue
            if self._finds_witness():
                return True
            last, shortfall = shortfall, self._refresh_gradient(survey, anchor_dual)
            if self._view.is_single and not shortfall <= 0.1 * min(last, 1.0):
                self._switch_to_float64()
            elif not (shortfall < 0.9 * last or rounds.dual > 2 * anchor_dual > 0):
                return False

    def _rests_on_rounded(self, survey: Survey) -> bool:
        """Whether the margin has come near a row that seemed too far from it to need an exact gradient."""
        return self._doubt > 0 and bool(self._is_rounded[self.level.undecided(survey.intercept, self._doubt)].any())

    def _finds_witness(self) -> bool:
        """A dual that keeps growing suggests that no hard margin exists."""
        if self.rounds.dual <= self.rounds.ceiling:
            return False
        self.rounds.ceiling = 10 * self.rounds.dual
        return proves_infeasible(self._problem, np.abs(self.level.beta))

    def _refresh_gradient(self, survey: Survey, anchor_dual: float) -> float:
        """Make it exact where that could matter, and return the gap. A pass that rounding led downhill is undone."""
        level, rounds, anchor = self.level, self.rounds, self.level.table[ANCHOR].copy()
        self._doubt += _DOUBT * rounds.noise
        undecided = level.undecided(survey.intercept, _CLEARANCE * (self._doubt + survey.violation))
        self._is_rounded[:], self._is_rounded[undecided] = True, False
        f = level.aims(rounds.overshoot) - level.gradient
        f[undecided] = self._values(level.beta, undecided)
        rounds.aim_beyond_margin(level, survey)
        level.move_to(level.beta, f, rounds.overshoot)
        if rounds.resume(level) < anchor_dual * (1 - rounds.tol) and self._view.is_single:
            self._move_to(anchor)
            rounds.resume(level)
        return rounds.shortfall(level.survey(rounds.overshoot))

    def _move_to(self, beta: Array) -> None:
        self.level.move_to(beta, self._values(beta, slice(None)), self.rounds.overshoot)
        self._is_rounded[:], self._doubt = False, 0.0

    def _values(self, beta: Array, rows: Array | slice) -> Array:
        """f, right to float64."""
        exact, used = self._exact, np.flatnonzero(beta)
        return near_product(exact.space, exact.rows[rows], exact.rows[used], beta[used])[0]

    def _switch_to_float64(self) -> None:
        self._view = view = self._exact
        self.rounds.eps = view.eps
        self.level = replace(self.level, columns=columns_for(view.space, view.rows))
        self.level.table[DIAGONAL] = view.diagonal

    @cached_property
    def _exact(self) -> View:
        return View.of(self._problem.X, self._problem.kernel, np.float64) if self._view.is_single else self._view
