"""What stands behind `options.trace` in a traced fit: it keeps a few of the iterates, with their times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

from svmbench.core.problem import Problem, Solution, checked

MOST_POINTS = 40
FIRST_GROWTH = 1.2  # keeps each of the first six iterates, and ten of an interior-point method's twenty


class OutOfTime(BaseException):
    """Stops a traced solver that doesn't watch the clock, so that its points are not lost when it is killed."""


@dataclass(frozen=True)
class Point:
    """An iterate for each pair of classes, and the solver's own time until then."""

    seconds: float
    solutions: Sequence[Solution]


class Recorder:
    """For one pair of classes. Counting calls, not seconds, keeps the same iterates in every run."""

    def __init__(self, problem: Problem, time_limit: float) -> None:
        self.calls = 0
        self.has_traced = False
        self.kept: list[tuple[int, float, Solution]] = []  # the call, the seconds and the iterate
        self._problem = problem
        self._next, self._growth = 1, FIRST_GROWTH
        self._start = perf_counter()
        self._deadline = self._start + time_limit

    def __call__(self, solution: Solution) -> None:
        self.calls += 1
        is_late = perf_counter() > self._deadline
        if self.calls >= self._next or is_late:
            self.has_traced = True
            self._keep(solution)
        if is_late:
            raise OutOfTime

    def finish(self, solution: Solution) -> None:
        """Add what the solver returned."""
        self.calls += 1
        self._keep(solution)

    def _keep(self, solution: Solution) -> None:
        now = perf_counter()
        # Checking copies the arrays, which a solver may go on to change in place.
        point = self.calls, now - self._start, checked(solution, self._problem)
        if len(self.kept) >= MOST_POINTS:
            self.kept, self._growth = self.kept[::2], self._growth**2
        self.kept.append(point)
        self._next = math.ceil(self.calls * self._growth)
        self._start += perf_counter() - now


def in_step(recorders: Sequence[Recorder]) -> list[Point]:
    """The pairs' traces as one, as if the solver had taken a step on each pair in turn."""
    points = []
    for call, _, _ in max(recorders, key=lambda recorder: recorder.calls).kept:
        latest = [max((kept for kept in each.kept if kept[0] <= call), key=lambda kept: kept[0]) for each in recorders]
        points.append(Point(sum(seconds for _, seconds, _ in latest), [solution for *_, solution in latest]))
    return points
