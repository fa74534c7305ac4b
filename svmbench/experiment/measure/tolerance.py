"""The search for the cheapest tolerance at which a solver meets each target.

A solver's `tol` is only a hint, on a scale of its own, so it is moved both ways:

1. reach      tighten it until every target is met, or nothing more can be had;
2. bracket    for each target, close in to a factor of 100 in `tol`. What meets it gives the model;
3. refine     close in further, until missing and meeting are within 1.5× in time. This gives the time.

Only the last step compares times, so the model is the same in every run that no time limit cuts off.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from svmbench.config.sections import SEARCH_LIMITS
from svmbench.experiment.records.rows import Status

OVERRUN = 1.1  # a solver that looks at the clock between steps returns a little after its limit
LOOSEST = 1e6
MODEL_RATIO = 100.0
TIME_RATIO = 1.5
FINEST_RATIO = 1.2  # enough for TIME_RATIO even when time grows as 1/tol²
LARGEST_STEP = 1e4
# How far `tol` may fall without progress. A solver that has never responded may be on a far looser scale.
PATIENCE, FIRST_PATIENCE = 1e4, 1e8

Detail = TypeVar("Detail")


@dataclass(frozen=True)
class Attempt(Generic[Detail]):
    """One fit from cold. `cost` is what it takes from the search's budget, its certificate included."""

    tol: float
    status: str
    message: str
    seconds: float
    cost: float
    gap: float | None
    suboptimality: float | None
    detail: Detail


@dataclass(frozen=True)
class Goal:
    target: float
    by_suboptimality: bool = False

    def error(self, attempt: Attempt) -> float:
        """The gap, or the suboptimality where that is asked for or is all there is."""
        error = attempt.suboptimality if self.by_suboptimality or attempt.gap is None else attempt.gap
        return math.inf if error is None or math.isnan(error) else error


@dataclass(frozen=True)
class Verdict(Generic[Detail]):
    """How one target went. Where it was missed, `model` and `timed` are both the closest attempt."""

    target: float
    status: Status
    message: str
    model: Attempt[Detail]
    timed: Attempt[Detail]
    timed_suboptimal: Attempt[Detail] | None
    cut_off: bool


class ToleranceSearch(Generic[Detail]):
    """Drives `fit(tol, time_limit)` for one problem and solver, and keeps every attempt."""

    def __init__(
        self, fit: Callable[[float, float], Attempt[Detail]], time_limit: float, time_ratio: float = TIME_RATIO
    ) -> None:
        self._fit = fit
        self._time_ratio = time_ratio
        self._limit = time_limit
        self._has_met_a_target = False
        self.attempts: list[Attempt[Detail]] = []

    def run(self, targets: Sequence[float]) -> list[Verdict[Detail]]:
        """One verdict for each target, loosest first."""
        goals = [Goal(target) for target in sorted(targets, reverse=True)]
        reached = [self._pursue(goal, self._to_reach) for goal in goals]
        models = [self._settle_model(goal) for goal in goals]
        for goal in [*goals, *(Goal(goal.target, by_suboptimality=True) for goal in goals)]:
            self._pursue(goal, self._to_refine)
        return [
            self._solved(goal, *model) if model else self._missed(goal, in_time)
            for goal, model, in_time in zip(goals, models, reached, strict=True)
        ]

    def fastest(self, goal: Goal) -> Attempt[Detail] | None:
        """Search for one goal's time alone. None if it is never met."""
        self._pursue(goal, self._to_reach)
        self._pursue(goal, self._to_refine)
        return self._fastest(goal)

    def _meets(self, goal: Goal, attempt: Attempt[Detail]) -> bool:
        return goal.error(attempt) <= goal.target and attempt.seconds <= OVERRUN * self._limit

    def _pursue(self, goal: Goal, next_tol: Callable[[Goal], float | None]) -> bool:
        """Make attempts until `next_tol` is content. False if the budget ran out first."""
        while (tol := next_tol(goal)) is not None:
            if sum(attempt.cost for attempt in self.attempts) >= SEARCH_LIMITS * self._limit:
                return False
            # A solver that has yet to return anything may simply hang, so its second chance is short.
            silent = self.attempts and all(math.isinf(goal.error(a)) for a in self.attempts)
            self.attempts.append(self._fit(tol, self._limit / 4 if silent and tol == LOOSEST else self._limit))
        return True

    def _to_reach(self, goal: Goal) -> float | None:
        if not self.attempts:
            return goal.target
        if self._met(goal):
            self._has_met_a_target = True
            return None
        finished = sorted((a for a in self.attempts if a.status == "finished"), key=lambda a: -a.tol)
        failure = self._failure()
        if failure is None:
            return _tighten(goal, finished)
        # What a solver has not reached by its limit, it would not have reached by stopping sooner.
        gave_its_best = goal.target < goal.error(failure) < math.inf
        if (failure.status != "timeout" and not finished) or failure.status == "infeasible" or gave_its_best:
            return None
        if not finished:
            return LOOSEST if failure.tol < LOOSEST else None
        # After two timeouts, what is left of the budget is for timing the targets that were met.
        if self._has_met_a_target and sum(a.status == "timeout" for a in self.attempts) >= 2:
            return None
        return _between(finished[-1], failure) if finished[-1].tol > 3 * failure.tol else None

    def _failure(self) -> Attempt[Detail] | None:
        """The loosest attempt that failed beyond all those that finished."""
        floor = min((a.tol for a in self.attempts if a.status == "finished"), default=math.inf)
        return max((a for a in self.attempts if a.tol < floor), key=lambda a: a.tol, default=None)

    def _to_bracket(self, goal: Goal, ratio: float = MODEL_RATIO) -> float | None:
        met, missed = self._bracket(goal)
        if met is None:
            return None
        if missed is None:
            step = goal.target / max(goal.error(met), goal.target / LARGEST_STEP)
            return min(met.tol * max(step, MODEL_RATIO), LOOSEST) if met.tol < LOOSEST else None
        return _between(met, missed) if _exceeds(missed.tol / met.tol, ratio) else None

    def _to_refine(self, goal: Goal) -> float | None:
        met, missed = self._bracket(goal)
        if met and missed and missed.status == "finished" and met.seconds <= self._time_ratio * missed.seconds:
            return None
        return self._to_bracket(goal, FINEST_RATIO)

    def _bracket(self, goal: Goal) -> tuple[Attempt[Detail] | None, Attempt[Detail] | None]:
        """The loosest attempt that meets the goal, and the next looser one."""
        met = max(self._met(goal), key=lambda a: a.tol, default=None)
        looser = [a for a in self.attempts if met and a.tol > met.tol]
        return met, min(looser, key=lambda a: a.tol, default=None)

    def _met(self, goal: Goal) -> list[Attempt[Detail]]:
        return [attempt for attempt in self.attempts if self._meets(goal, attempt)]

    def _fastest(self, goal: Goal) -> Attempt[Detail] | None:
        return min(self._met(goal), key=lambda a: a.seconds, default=None)

    def _settle_model(self, goal: Goal) -> tuple[Attempt[Detail], bool] | None:
        """The attempt whose model stands for the goal, and whether a time limit had a say in that."""
        in_time = self._pursue(goal, self._to_bracket)
        model, _ = self._bracket(goal)
        if model is None:
            return None
        first_met = next(i for i, attempt in enumerate(self.attempts) if self._meets(goal, attempt))
        relevant = [a for i, a in enumerate(self.attempts) if i < first_met or a.tol >= model.tol]
        return model, not in_time or any(attempt.status == "timeout" for attempt in relevant)

    def _solved(self, goal: Goal, model: Attempt[Detail], cut_off: bool) -> Verdict[Detail]:
        suboptimal = self._fastest(Goal(goal.target, by_suboptimality=True))
        return Verdict(goal.target, "solved", "", model, self._fastest(goal) or model, suboptimal, cut_off)

    def _missed(self, goal: Goal, in_time: bool) -> Verdict[Detail]:
        failure = self._failure()
        closest = min(self.attempts, key=goal.error)
        status: Status
        if failure is not None:
            # The first failure had the full time limit, and later ones only looked for a way round it.
            first = next(a for a in self.attempts if a.status == failure.status)
            status, message = first.status, first.message  # type: ignore[assignment]
            closest = first if status == "infeasible" or math.isinf(goal.error(closest)) else closest
        elif not in_time:
            status, message = "timeout", f"The search used its {SEARCH_LIMITS * self._limit:g} s."
        else:
            measure = "suboptimality" if closest.gap is None else "gap"
            status, message = "inaccurate", f"Stopped improving at {measure} {goal.error(closest):.1e}."
        cut_off = not in_time or any(attempt.status == "timeout" for attempt in self.attempts)
        suboptimal = self._fastest(Goal(goal.target, by_suboptimality=True))
        return Verdict(goal.target, status, message, closest, closest, suboptimal, cut_off)


def _tighten(goal: Goal, finished: Sequence[Attempt]) -> float | None:
    """The next tolerance after `finished` (loosest first), or None if the solver has stopped improving."""
    progress = finished[0]
    for attempt in finished:
        if goal.error(attempt) < 0.9 * goal.error(progress):
            progress = attempt
    last = finished[-1]
    plateau = progress.tol / last.tol
    patience = FIRST_PATIENCE if progress is finished[0] else PATIENCE
    if not _exceeds(patience, plateau):
        return None
    # Each attempt on a plateau costs a whole fit, so it is crossed in as few as can be.
    step = 2 * goal.error(last) / goal.target if last is progress else patience / plateau
    return last.tol / min(max(step, 10), LARGEST_STEP)


def _between(one: Attempt, other: Attempt) -> float:
    return math.sqrt(one.tol * other.tol)


def _exceeds(ratio: float, bound: float) -> bool:
    """ratio > bound, by more than the rounding of the products that gave it."""
    return ratio > bound * (1 + 1e-9)
