"""The time that an entrant needs for a certified gap, at its best tolerance and settings."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pipe, get_context
from typing import Any

from svmbench import Solution
from svmbench.core.task import Task, certify_task
from svmbench.experiment.measure.tolerance import Attempt, Goal, ToleranceSearch

GAP = 1e-4
TIME_RATIO = 1.1  # between the tolerance that is charged and one that misses the gap
_TIME_LIMIT = 150
_REPEATS, _REPEAT_SECONDS = 25, 1.5
_NEAR_THE_BEST = 1.3  # a variant that is slower than this on a sample is not tried at full size


@dataclass(frozen=True)
class Entrant:
    """`fit(tol)` is timed, and `solutions` then reads what it returned."""

    fit: Callable[[float], Any]
    solutions: Callable[[Any], Sequence[Solution]]
    first_tol: float = GAP


@dataclass(frozen=True)
class Finish:
    seconds: float
    tol: float
    variant: int
    model: Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    value = work()
    return time.perf_counter() - began, value


def least_seconds(work: Callable[[], Any], *known: float) -> float:
    """The fastest of as many runs as fit in a moment, since noise only adds time."""
    times = [*known]
    while len(times) < _REPEATS and sum(times) < _REPEAT_SECONDS:
        times.append(timed(work)[0])
    return min(times)


def race(task: Task, variants: Sequence[Entrant], gap: float = GAP, on_sample: Sequence[Entrant] = ()) -> Finish:
    """The fastest of the variants. `on_sample` holds the same ones on fewer rows, to rule out the slow ones."""
    probes = [least_seconds(partial(each.fit, each.first_tol)) for each in on_sample] or [1.0] * len(variants)
    best, pace = Finish(math.nan, gap, 0, None), math.inf
    for place in sorted(range(len(variants)), key=probes.__getitem__):
        if probes[place] > _NEAR_THE_BEST * pace:
            break
        attempts = _Attempts(variants[place], task, gap)
        if best.model is None:
            found = ToleranceSearch(attempts.make, _TIME_LIMIT, TIME_RATIO).fastest(Goal(gap))
        else:
            found = attempts.make(best.tol / attempts.scale, 1.5 * best.seconds + 1)
        if found and Goal(gap).error(found) <= gap:
            tol = found.tol * attempts.scale
            seconds = least_seconds(partial(variants[place].fit, tol), found.seconds)
            if not seconds > best.seconds:
                best, pace = Finish(seconds, tol, place, found.detail), min(pace, probes[place])
    return best


@dataclass
class _Attempts:
    """Each runs in a fork, since intelex may never return from a tolerance that float32 can't meet."""

    entrant: Entrant
    task: Task
    gap: float
    _slowest: float = 0.0

    @property
    def scale(self) -> float:
        """From the search's tolerance, which starts at the gap, to the entrant's."""
        return self.entrant.first_tol / GAP

    def make(self, tol: float, limit: float) -> Attempt[Any]:
        limit = min(limit, 3 * self._slowest + 2) if self._slowest else limit
        receiver, sender = Pipe(duplex=False)
        fork = get_context("fork").Process(
            target=lambda: sender.send(timed(partial(self.entrant.fit, tol * self.scale))), daemon=True
        )
        fork.start()
        sender.close()
        try:
            if not receiver.poll(limit):
                return Attempt(tol, "timeout", "", limit, limit, None, None, None)
            seconds, model = receiver.recv()
        finally:
            fork.kill()
            fork.join()
        self._slowest = max(self._slowest, seconds)
        reached = certify_task(self.task, self.entrant.solutions(model), self.gap).gap
        return Attempt(tol, "finished", "", seconds, seconds, reached, None, model)
