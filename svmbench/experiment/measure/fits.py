"""One solver on one problem: fits in the worker, certificates out here, and the timings that go in a row."""

import statistics
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from svmbench.config.sections import Timing
from svmbench.core.problem import InvalidSolution, Solution
from svmbench.core.task import StackedSolutions, Task, certify_task
from svmbench.experiment.assessment import Reference
from svmbench.experiment.measure.tolerance import Attempt, Goal
from svmbench.experiment.records.arrays import solution_key
from svmbench.files import array_digest
from svmbench.isolation import Fit, Worker
from svmbench.isolation.tracing import Point

# How many more fits an attempt gets in place of disturbed ones, if they are short and if they are long.
SHORT_RETRIES, LONG_RETRIES = 2, 1
# Certifying a trace may take as long as the fit did, but it gets at least so much time and so many points.
LEAST_TRACE_SECONDS, LEAST_TRACE_POINTS = 0.5, 6

_error = Goal(0.0).error


@dataclass(frozen=True, kw_only=True)
class Repeated(Fit):
    """An attempt's fits as one, with their median times. `solutions` are the first fit's, which a rerun repeats."""

    worst: Sequence[Solution] | None
    seconds_low: float
    seconds_high: float
    repeats: int


@dataclass(frozen=True)
class Certified:
    primal: float
    dual: float | None
    gap: float | None
    suboptimality: float | None
    infeasible: bool
    seconds: float  # that the certificate took


@dataclass
class CertifiedFits:
    worker: Worker
    task: Task
    reference: Reference
    time_limit: float
    timing: Timing
    seed: int
    tightest: float | None = None  # the certificate takes as much care over rounding as this target needs
    _seen: dict[str, Certified] = field(default_factory=dict)

    def attempt(self, tol: float, time_limit: float) -> Attempt[Repeated]:
        """The solver at one tolerance. Its gap is that of its worst fit, so every fit timed meets what it meets."""
        first = self._fit(tol, time_limit, shuffled=False)
        is_suspect = self.worker.may_cache and first.detail.solutions is not None
        fits = [self._fit(tol, time_limit, shuffled=True) if is_suspect else first]
        while self._needs_another(fits):
            if (again := self._fit(tol, time_limit, self.worker.may_cache)).status != "finished":
                break
            fits.append(again)
        timed = [each.detail for each in fits if not each.detail.disturbed] or [each.detail for each in fits]
        seconds, worst = [fit.seconds for fit in timed], max([first, *fits], key=_error)
        repeated = Repeated(
            status=timed[0].status,
            message=timed[0].message,
            solutions=first.detail.solutions,
            seconds=statistics.median(seconds),
            cpu_seconds=statistics.median(fit.cpu_seconds for fit in timed),
            peak_mb=max(fit.peak_mb for fit in timed),
            disturbed=timed[0].disturbed,
            worst=worst.detail.solutions,
            seconds_low=min(seconds),
            seconds_high=max(seconds),
            repeats=len(timed),
        )
        cost = repeated.seconds + fits[0].cost - fits[0].seconds
        outcome = tol, fits[0].status, fits[0].message, repeated.seconds, cost
        return Attempt(*outcome, worst.gap, worst.suboptimality, repeated, worst.cap)

    def trace(self, tol: float, time_limit: float) -> list[tuple[Point, Certified]]:
        """One traced fit, with as many of its points certified as there is time for."""
        if not (points := self.worker.trace(self.task, tol, time_limit, self.seed)):
            return []
        affordable = max(points[-1].seconds, LEAST_TRACE_SECONDS) / self._certify(points[-1].solutions).seconds
        count = min(len(points), max(int(affordable), LEAST_TRACE_POINTS))
        chosen = [points[place] for place in np.linspace(0, len(points) - 1, count).round().astype(int)]
        return [(point, self._certify(point.solutions)) for point in chosen]

    def _needs_another(self, fits: list[Attempt[Fit]]) -> bool:
        """A short fit is too noisy to time once. One that meets no target whatever is not worth timing."""
        if fits[0].status != "finished" or _error(fits[0]) >= 1:
            return False
        is_short = min(each.seconds for each in fits) < self.timing.repeat_below
        wanted, retries = (self.timing.repeats, SHORT_RETRIES) if is_short else (1, LONG_RETRIES)
        return sum(not each.detail.disturbed for each in fits) < wanted and len(fits) < wanted + retries

    def _fit(self, tol: float, time_limit: float, shuffled: bool) -> Attempt[Fit]:
        fit = self.worker.fit(self.task, tol, time_limit, self.seed, shuffled)
        bare = Attempt(tol, fit.status, fit.message, fit.seconds, fit.seconds, None, None, fit)
        if fit.solutions is None:
            return bare
        try:
            bounds = self._certify(fit.solutions)
        except InvalidSolution as error:
            self.worker.log(traceback.format_exc())
            return replace(bare, status="error", message=str(error))
        if bounds.infeasible:
            return replace(bare, status="infeasible", message="The classes can't be separated.")
        caps = [fit.solutions.cap] if isinstance(fit.solutions, StackedSolutions) else [s.cap for s in fit.solutions]
        cap = next(filter(None, caps), "")
        return replace(
            bare, cost=fit.seconds + bounds.seconds, gap=bounds.gap, suboptimality=bounds.suboptimality, cap=cap
        )

    def _certify(self, solutions: Sequence[Solution]) -> Certified:
        """Most repeats and many attempts return a solution that has been seen before."""
        key = array_digest([solutions.alpha]) if isinstance(solutions, StackedSolutions) else solution_key(solutions)
        if key not in self._seen:
            began = time.perf_counter()
            found = certify_task(self.task, solutions, self.tightest)
            numbers = found.primal, found.dual, found.gap, self.reference.suboptimality(found.primal)
            self._seen[key] = Certified(*numbers, found.infeasible, time.perf_counter() - began)
        return self._seen[key]
