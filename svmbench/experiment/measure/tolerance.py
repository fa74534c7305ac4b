"""The search for the cheapest tolerance at which a solver meets a target.

A solver's `tol` is only a hint, on a scale of its own. So each target takes a path through one tree of tolerances,
which starts at 0.01 and turns looser after an attempt that meets the target and tighter after one that misses it:

1. reach      tighten `tol` until the target is met, or nothing more can be had;
2. bracket    close in to a factor of 100 in `tol`. What meets the target there gives the model;
3. refine     close in further, until missing and meeting are within 1.5× in time. This gives the time.

Only the last step compares times, so the model is the same in every run that no time limit cuts off. A path has
its own budget and sees only its own attempts, so it doesn't depend on the other targets; they merely share fits.

The paths of two targets part at an attempt that meets the looser and misses the tighter. Neither time may cross
that attempt's, so the looser target is never the slower, however erratic the solver or the clock.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from svmbench.config.sections import SEARCH_LIMITS
from svmbench.experiment.records.rows import Cause, Status

FIRST_TOL, LOOSEST, TIGHTEST = 1e-2, 1e6, 1e-20
STEP = 100.0
TIME_RATIO = 1.5
FINEST_RATIO = 1.2  # enough for TIME_RATIO even when time grows as 1/tol²
# How near to a tolerance that fails the search goes. Each step nearer may cost a whole time limit.
FAILURE_RATIO = 4.0
# How far `tol` may fall without progress. A solver that has never responded may be on a far looser scale.
PATIENCE, FIRST_PATIENCE = 1e4, 1e8
PROGRESS = 0.9  # an error that falls by less is as good as unchanged
# A solver that watches the clock returns a little after its limit, or before it if another step wouldn't fit.
OVERRUN, NEARLY_OUT = 1.1, 0.8
# A solver that timed out at once may simply hang. Until it gets halfway, its other chances are short, and
# end once they have taken this share of the limit together.
SHORT_SHARE, HALFWAY = 0.25, 0.5
# In time limits. Reaching gets enough for a solver that needs nearly its whole limit at every tolerance to 1e-12.
REACH_LIMITS = 2 * SEARCH_LIMITS

Detail = TypeVar("Detail", covariant=True)


@dataclass(frozen=True)
class Attempt(Generic[Detail]):
    """The solver at one tolerance, from cold. `cost` is what it takes from a budget, its certificate included."""

    tol: float
    status: str
    message: str
    seconds: float
    cost: float
    gap: float | None
    suboptimality: float | None
    detail: Detail
    cap: str = ""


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
    """How one target went. Where it was missed, all three attempts are the closest one."""

    target: float
    status: Status
    model: Attempt[Detail]
    fastest: Attempt[Detail]  # of those that met the target
    timed: Attempt[Detail]  # `fastest`, unless a looser attempt took longer and still missed
    cut_off: bool
    is_bound: bool = False
    cause: Cause = ""
    message: str = ""
    seconds_suboptimal: float | None = None


class ToleranceSearch(Generic[Detail]):
    """Drives `fit(tol, time_limit)` for one problem and solver, and makes no attempt twice."""

    def __init__(
        self, fit: Callable[[float, float], Attempt[Detail]], time_limit: float, time_ratio: float = TIME_RATIO
    ) -> None:
        self._fit, self._limit, self._time_ratio = fit, time_limit, time_ratio
        self._made: dict[tuple[float, float], Attempt[Detail]] = {}

    @property
    def attempts(self) -> list[Attempt[Detail]]:
        return list(self._made.values())

    def run(self, targets: Sequence[float]) -> list[Verdict[Detail]]:
        """One verdict for each target, loosest first."""
        verdicts = []
        for target in sorted(targets, reverse=True):
            both = [self.pursue(Goal(target, by_suboptimality)) for by_suboptimality in (False, True)]
            # A gap bounds the suboptimality, so the time to it serves for both.
            seconds = min((each.timed.seconds for each in both if each.status == "solved"), default=None)
            verdicts.append(replace(both[0], seconds_suboptimal=seconds))
        return verdicts

    def fastest(self, goal: Goal) -> Attempt[Detail] | None:
        """The fastest attempt that meets one goal. None if it is never met."""
        verdict = self.pursue(goal)
        return verdict.fastest if verdict.status == "solved" else None

    def pursue(self, goal: Goal) -> Verdict[Detail]:
        path: _Path[Detail] = _Path(goal, self._limit)
        in_budget = self._follow(path, path.to_reach, REACH_LIMITS)
        if path.met is None:
            return path.failure(in_budget)
        self._follow(path, lambda: path.to_bracket(STEP), math.inf)
        model, cut_off = path.met, path.is_cut_off
        in_budget = self._follow(path, lambda: path.to_refine(self._time_ratio), SEARCH_LIMITS)
        assert path.ceiling
        fastest = min(filter(path.meets, path.attempts), key=lambda attempt: attempt.seconds)
        is_bound = not in_budget or path.ceiling.seconds > self._time_ratio * fastest.seconds
        return Verdict(goal.target, "solved", model, fastest, path.ceiling, cut_off, is_bound)

    def _follow(self, path: "_Path[Detail]", next_tol: Callable[[], float | None], limits: float) -> bool:
        """Extend the path until `next_tol` is content. False if it has cost so many time limits before that."""
        while (tol := next_tol()) is not None:
            if sum(attempt.cost for attempt in path.attempts) >= limits * self._limit:
                return False
            key = float(f"{tol:.3g}"), self._limit * (SHORT_SHARE if path.may_hang else 1)
            if key not in self._made:
                self._made[key] = self._fit(*key)
            path.add(self._made[key])
        return True


@dataclass
class _Path(Generic[Detail]):
    """One goal's attempts. What is left to try lies between `missed` and `met`, or else `missed` and `failed`."""

    goal: Goal
    limit: float
    attempts: list[Attempt[Detail]] = field(default_factory=list)
    met: Attempt[Detail] | None = None
    missed: Attempt[Detail] | None = None
    failed: Attempt[Detail] | None = None
    # The goal's time lies between those of these two.
    floor: Attempt[Detail] | None = None
    ceiling: Attempt[Detail] | None = None
    _closest_miss: float = math.inf
    _long_timeouts: int = 0

    def add(self, attempt: Attempt[Detail]) -> None:
        self._long_timeouts += attempt.status == "timeout" and not self.may_hang
        self.attempts.append(attempt)
        if self.meets(attempt):
            self.met, self.ceiling = attempt, self._within_bounds(attempt)
        elif self.met is None and attempt.status != "finished":
            self.failed = attempt
        else:
            self.missed = attempt
            if self._kept_its_limits(attempt) and (error := self.goal.error(attempt)) < self._closest_miss:
                self._closest_miss = error
                if error < 1:  # the path of a looser target parts from this one here
                    self.floor = self._within_bounds(attempt)

    def meets(self, attempt: Attempt[Detail]) -> bool:
        return self.goal.error(attempt) <= self.goal.target and self._kept_its_limits(attempt)

    @property
    def may_hang(self) -> bool:
        timed_out_at_once = bool(self.attempts) and self.attempts[0].status == "timeout"
        return timed_out_at_once and not self.met and all(self.goal.error(each) > HALFWAY for each in self.attempts)

    @property
    def is_cut_off(self) -> bool:
        return any(map(self._is_out_of_time, self.attempts))

    def to_reach(self) -> float | None:
        if not self.attempts:
            return FIRST_TOL
        if self.met:
            return None
        if self.failed is None:
            return self._tighter()
        # What a solver has not reached by its limit, it would not have reached by stopping sooner. But one that is
        # further off than it was before has probably left some pairs of classes without time.
        gave_its_best = self.failed is self.attempts[-1] and (
            self.goal.target < self.goal.error(self.failed) < self._closest_miss
        )
        if gave_its_best or self.failed.status == "infeasible" or self._long_timeouts >= 2:
            return None
        if self.may_hang and sum(each.cost for each in self.attempts[1:]) >= SHORT_SHARE * self.limit:
            return None
        if self.missed is None:
            return LOOSEST if self.failed.status == "timeout" and self.failed.tol < LOOSEST else None
        return _between(self.missed, self.failed, FAILURE_RATIO)

    def to_bracket(self, ratio: float) -> float | None:
        assert self.met
        if self.missed:
            return _between(self.missed, self.met, ratio)
        if self.met.tol >= LOOSEST:
            return None
        return self.met.tol * STEP if self.met.tol < STEP else LOOSEST

    def to_refine(self, time_ratio: float) -> float | None:
        assert self.ceiling
        # The time of a crash says nothing about the time to the goal.
        slowest_miss = max(
            (each.seconds for each in (self.missed, self.floor) if each and each.status in ("finished", "timeout")),
            default=0.0,
        )
        return None if self.ceiling.seconds <= time_ratio * slowest_miss else self.to_bracket(FINEST_RATIO)

    def failure(self, in_budget: bool) -> Verdict[Detail]:
        last, closest = self.attempts[-1], min(self.attempts, key=self.goal.error)
        reached = f"{'suboptimality' if closest.gap is None else 'gap'} {self.goal.error(closest):.1e}"
        status: Status
        cause: Cause
        if self.failed:
            # The first failure had the full time limit. Later ones only looked for a way round it, perhaps at a
            # tolerance that the solver refuses.
            first = next(each for each in self.attempts if each.status != "finished")
            first = self.failed if self.failed.status == "infeasible" else first
            status, cause, message = first.status, _CAUSES.get(first.status, ""), first.message  # type: ignore[assignment]
            closest = first if status == "infeasible" or math.isinf(self.goal.error(closest)) else closest
        elif last.cap:
            status, cause, message = "inaccurate", "cap", f"Stopped by its own cap of {last.cap}, at {reached}."
        elif not in_budget:
            status, cause = "timeout", "search"
            message = f"The search for a tolerance used its {REACH_LIMITS * self.limit:g} s, and got to {reached}."
        elif self._is_out_of_time(last):
            status, cause = "timeout", "time"
            message = f"Returned just before its limit of {self.limit:g} s, at {reached}."
        else:
            status, cause = "inaccurate", "no progress"
            message = f"Returned with time to spare at {reached}, and got no further with tol down to {last.tol:g}."
        cut_off = self.is_cut_off or not in_budget
        return Verdict(self.goal.target, status, closest, closest, closest, cut_off, cause=cause, message=message)

    def _tighter(self) -> float | None:
        """The next tolerance, while every attempt has finished and missed. None if the solver gets no further."""
        progress, last = self.attempts[0], self.attempts[-1]
        for attempt in self.attempts:
            if self.goal.error(attempt) < PROGRESS * self.goal.error(progress):
                progress = attempt
        if self._is_out_of_time(last) and last.seconds > TIME_RATIO * self.attempts[0].seconds:
            return None  # its time grows with its accuracy, and it has no more
        if last is progress:
            tol = last.tol / STEP
        elif last.cap or self._is_out_of_time(last):
            return None
        else:  # each attempt on a plateau costs a whole fit, so it is crossed in one
            tol = progress.tol / (FIRST_PATIENCE if progress is self.attempts[0] else PATIENCE)
        return tol if _exceeds(last.tol / tol, 1) and _exceeds(last.tol / TIGHTEST, 1) else None

    def _within_bounds(self, attempt: Attempt[Detail]) -> Attempt[Detail]:
        if self.floor and attempt.seconds < self.floor.seconds:
            return self.floor
        return self.ceiling if self.ceiling and attempt.seconds > self.ceiling.seconds else attempt

    def _kept_its_limits(self, attempt: Attempt[Detail]) -> bool:
        return attempt.status in ("finished", "timeout") and attempt.seconds <= OVERRUN * self.limit

    def _is_out_of_time(self, attempt: Attempt[Detail]) -> bool:
        return attempt.status == "timeout" or attempt.seconds >= NEARLY_OUT * self.limit


_CAUSES: dict[str, Cause] = {"timeout": "time", "memory": "memory"}


def _between(looser: Attempt, tighter: Attempt, ratio: float) -> float | None:
    """The tolerance midway between two, unless they are within `ratio` already."""
    return math.sqrt(looser.tol * tighter.tol) if _exceeds(looser.tol / tighter.tol, ratio) else None


def _exceeds(ratio: float, bound: float) -> bool:
    """ratio > bound, by more than the rounding of the tolerances that gave it."""
    return ratio > bound * 1.01
