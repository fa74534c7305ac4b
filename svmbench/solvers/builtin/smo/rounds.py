"""Rounds of SMO on working sets, with shrinking.

Variables that are unlikely to move are set aside, and the rest are solved as a level of their own, which
may shrink again. Those set aside then catch up in one product with the net change.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.threads import share, team_size
from svmbench.solvers.builtin.smo.state import (
    ANCHOR,
    BETA,
    DIAGONAL,
    GRADIENT,
    HIGH,
    LOW,
    PLACE,
    SIGN,
    TARGET,
    Level,
    Survey,
    working_set,
)
from svmbench.solvers.builtin.smo.subproblem import newton_steps, steps_as_costly, take_steps
from svmbench.solvers.builtin.smo.sweeps import local_working_set, plan_sweep
from svmbench.solvers.shared.columns import Nearby, Stored
from svmbench.solvers.shared.stopping import Deadline

OVERSHOOT = 0.2  # times the tolerance; it raises P by at most twice as much
_SHRINK_TO, _SHRINK_FROM = 0.6, 200  # a new level needs this share of contenders, and this many variables
_VIOLATION_LEFT = 0.05  # the share of it that one round leaves in its working set
_PARTIAL_VIOLATION_LEFT = 0.25  # in one that can't hold all the free variables, as the others will disturb it anyway
_LOCAL_FROM = 1500  # support vectors; a fit with fewer is over before leaves would pay for themselves
_SWEPT_FROM, _SWEPT_FREE = 3072, 1200  # variables, and free ones; fewer fit in one working set
_NEWTON_TURNS = 4  # in one round
_PATIENCE = 4  # rounds in a row that gain nothing
_RUN_OFF = 1e-3  # the error in the gradient at which float32 is used up
_LOCAL_RUN_OFF = 3e-2  # a local kernel is far from singular, so its errors grow only with the number of rows
_SINGLE_EPS = float(np.finfo(np.float32).eps)


@dataclass
class Rounds:
    """Raises the dual until the gap is within `tol`, time is up, or rounding hides the way."""

    tol: float
    deadline: Deadline
    eps: float  # the relative error of a kernel value
    is_hard_margin: bool = False
    allowed: float = math.inf  # rounds
    ceiling: float = math.inf  # a dual at which to stop, as the problem looks unbounded
    overshoot: float = 0.0  # margins aim at 1 + overshoot
    on_round: Callable[[Array], None] | None = None  # gets the β of the outermost level
    dual: float = 0.0
    steps: int = 0
    _travelled: float = 0.0  # Σ K(x, x)·(β − anchor)², from which the error in the gradient follows
    _typical_diagonal: float = 1.0
    _error_scale: float = 1.0
    _is_local: bool = False
    # For `on_round`, as an inner level hands its variables back only at the end.
    _all_beta: Array = field(default_factory=lambda: np.empty(0))

    def resume(self, level: Level) -> float:
        """Take over the variables as they stand, and return their dual."""
        beta, diagonal = level.beta, level.table[DIAGONAL]
        self.dual = float(beta @ (level.gradient + level.aims(self.overshoot))) / 2
        self._all_beta = beta.copy()
        self._travelled = float(diagonal @ (beta - level.table[ANCHOR]) ** 2)
        self._typical_diagonal = float(diagonal.sum()) / len(level)
        return self.dual

    def run(self, level: Level) -> Survey:
        columns, idle, working = level.columns, 0, np.empty(0, int)
        while not self._is_over(level, survey := level.survey(self.overshoot)) and idle < _PATIENCE:
            if len(level) > _SWEPT_FROM and np.count_nonzero(level.beta) > _LOCAL_FROM and columns.nearby:
                return self._run_nearby(level, columns.nearby)
            before, contenders = self.dual, level.contenders(survey.bottom, survey.top)
            if not idle and len(level) > _SHRINK_FROM and len(contenders) < _SHRINK_TO * len(level):
                self._solve_part(level, contenders)
            elif isinstance(columns, Nearby) and len(level) > _SWEPT_FROM and survey.n_free > _SWEPT_FREE:
                self._sweep(level, columns, survey)
            else:
                # The gap falls roughly with the violation, so the last round goes only as far as it must.
                left = min(max(0.6 * self.tol / self.shortfall(survey), _VIOLATION_LEFT), 0.7)
                working = working_set(level, survey, working, may_spread=not idle and left == _VIOLATION_LEFT)
                if len(working) == len(level):  # so are the next ones, which then find the matrix ready
                    level = replace(level, columns=Stored(level.columns.block(working)))
                is_partial = survey.n_free > len(working)
                self._solve_subproblem(level, working, survey, max(left, _PARTIAL_VIOLATION_LEFT * is_partial))
            if self.on_round:
                self._all_beta[level.table[PLACE].astype(int)] = level.beta
                self.on_round(self._all_beta)
            idle = 0 if self.dual > before + 1e-16 * abs(before) else idle + 1
        return survey

    def shortfall(self, survey: Survey, noise: float = 0.0) -> float:
        """The relative gap, if each g is off by about `noise`."""
        if self.is_hard_margin:
            return survey.violation + 6 * noise
        gap = survey.gap + 0.4 * noise * survey.free_room
        return gap / (self.dual + gap) if self.dual > 0 else float(gap != 0)

    def is_sure(self, survey: Survey) -> bool:
        return self.shortfall(survey, self.noise) <= 0.95 * self.tol

    def aim_beyond_margin(self, level: Level, survey: Survey) -> None:
        """At a large C, a margin that falls short costs far more than one that is too wide."""
        if self.is_hard_margin or survey.free_room <= 20 * self.dual:
            return
        if level.epsilon is None:
            self.overshoot = OVERSHOOT * self.tol
        elif self.dual > 0:  # P rises by overshoot × Σ|β|, which only for classes is at most 2P
            self.overshoot = min(2 * OVERSHOOT * self.tol * self.dual / float(np.abs(level.beta).sum()), level.epsilon)

    @property
    def noise(self) -> float:
        """The typical error that rounded kernel values have left in the gradient since it was exact."""
        return self.eps * self._error_scale * math.sqrt(max(self._travelled, 0.0) * self._typical_diagonal)

    def _is_over(self, level: Level, survey: Survey) -> bool:
        # If the gap outlasts this violation, aiming beyond the margin closes it sooner.
        least = max(0.0 if self.overshoot or level.epsilon is not None else self.tol / 10, self.noise / 4, 1e-15)
        return (
            self.is_sure(survey)
            or self.shortfall(survey) <= 0.3 * self.tol
            or not survey.violation > least
            or (self.eps >= _SINGLE_EPS and self.noise > (_LOCAL_RUN_OFF if self._is_local else _RUN_OFF))
            or (self._is_local and self._is_in_vain(survey))
            or self.dual > self.ceiling
            or self.allowed <= 0
            or self.deadline.passed
        )

    def _is_in_vain(self, survey: Survey) -> bool:
        """Whether the gradient must be made exact in any case, and most of the gap that is left could be its error."""
        blurred = self.shortfall(survey, self.noise)
        return blurred - self.shortfall(survey) > max(0.7 * self.tol, blurred / 3)

    def _solve_part(self, level: Level, kept: Array) -> None:
        part = level.restrict(kept)
        self.run(part)
        change = part.beta - level.beta[kept]
        for line in (BETA, GRADIENT) if level.epsilon is None else (BETA, GRADIENT, LOW, HIGH, SIGN, TARGET):
            level.table[line, kept] = part.table[line]
        del part  # frees its cache
        if len(kept) < len(level) and not self.deadline.passed:
            moved, others = change.nonzero()[0], np.delete(np.arange(len(level)), kept)
            level.gradient[others] -= level.columns.product(kept[moved], change[moved], others)

    def _run_nearby(self, level: Level, columns: Nearby) -> Survey:
        """Go on with the variables in the order of their leaves, which the sweeps count on."""
        self._is_local, self._error_scale = True, columns.error_scale
        self._solve_part(replace(level, columns=columns), columns.leaves.order)
        return level.survey(self.overshoot)

    def _sweep(self, level: Level, columns: Nearby, survey: Survey) -> None:
        plans = plan_sweep(level, columns, survey.intercept, team_size(), self.steps)
        if len(plans) == 1:
            self._visit(level, columns, plans[0])
        else:
            self._visit_together(level, columns, plans)
        survey = level.survey(self.overshoot)
        if survey.violation > 0 and not self.deadline.passed:
            working = working_set(level, survey, np.empty(0, int), may_spread=False)
            self._solve_subproblem(level, working, survey, _VIOLATION_LEFT)

    def _visit(self, level: Level, columns: Nearby, neighbourhoods: list[Array]) -> None:
        for leaves in neighbourhoods:
            working, survey = local_working_set(level, columns.leaves.members(leaves))
            if len(working) and not self.deadline.passed:
                self._solve_subproblem(level, working, survey, _PARTIAL_VIOLATION_LEFT)

    def _visit_together(self, level: Level, columns: Nearby, plans: list[list[Array]]) -> None:
        """Each thread works on a copy, and sees the others' changes only at the end."""

        def alone(plan: list[Array]) -> tuple[Level, int]:
            rounds, copy = replace(self, steps=0), replace(level, table=level.table.copy())
            rounds._visit(copy, columns, plan)
            return copy, rounds.steps

        beta, fall = level.beta.copy(), np.zeros(len(level))
        for copy, steps in share(alone, plans):
            np.copyto(beta, copy.beta, where=copy.beta != level.beta)
            fall += level.gradient - copy.gradient
            self.steps += steps
        change = beta - level.beta
        slope, curvature = float(change @ level.gradient), float(change @ fall)
        # Neighbours that make up for the same error overshoot together. Then only part of the way is taken.
        length = max(slope, 0.0) / curvature if curvature > max(1.5 * slope, 0.0) else 1.0
        level.table[BETA] = beta if length == 1 else level.beta + length * change
        level.table[GRADIENT] -= length * fall
        self.dual += length * slope - length**2 * curvature / 2
        self._travelled += length * float(
            (level.table[DIAGONAL] * change) @ (2 * (level.beta - level.table[ANCHOR]) - length * change)
        )

    def _solve_subproblem(self, level: Level, working: Array, survey: Survey, violation_left: float) -> None:
        K, before = level.columns.block(working), level.table.take(working, axis=1)
        beta, gradient, low, high = before[BETA].copy(), before[GRADIENT].copy(), before[LOW], before[HIGH]
        flat = self.eps * float(before[DIAGONAL].max()) or 1e-30
        n_free = min(survey.n_free, len(working))
        for _ in range(_NEWTON_TURNS):
            budget = steps_as_costly(n_free, len(working))
            steps = take_steps(K, beta, gradient, low, high, violation_left * survey.violation, flat, budget)
            self.steps += steps
            if steps < budget or self.deadline.passed:
                break
            n_free = newton_steps(K, beta, gradient, low, high, flat)
        change = beta - before[BETA]
        moved = change.nonzero()[0]
        level.columns.add_product(level.gradient, working[moved], -change[moved])
        level.beta[working] = beta
        self.allowed -= 1
        self.dual += float(change @ (before[GRADIENT] + level.gradient[working])) / 2
        self._travelled += float((before[DIAGONAL] * change) @ (beta + before[BETA] - 2 * before[ANCHOR]))
