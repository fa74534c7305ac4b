"""One solver on one problem: fits in the worker, certificates out here, and the timings that go in a row."""

import statistics
import time
import traceback
from dataclasses import dataclass, field

from svmbench.config.sections import Timing
from svmbench.core.certificate import InvalidSolution
from svmbench.core.multiclass import Task, certify_task
from svmbench.core.problem import Solution
from svmbench.core.proposal import checked
from svmbench.experiment.assessment import Reference
from svmbench.experiment.measure.tolerance import Attempt, Goal
from svmbench.experiment.records.arrays import solution_key
from svmbench.isolation import Fit, Worker


@dataclass(frozen=True)
class Times:
    """The columns of runs.csv that describe the cost."""

    seconds: float
    seconds_low: float
    seconds_high: float
    repeats: int
    cpu_seconds: float
    peak_mb: float

    @classmethod
    def of(cls, fits: list[Fit]) -> "Times":
        seconds = [fit.seconds for fit in fits]
        cpu_seconds = statistics.median(fit.cpu_seconds for fit in fits)
        peak_mb = max(fit.peak_mb for fit in fits)
        return cls(statistics.median(seconds), min(seconds), max(seconds), len(fits), cpu_seconds, peak_mb)


@dataclass(frozen=True)
class _Bounds:
    gap: float | None
    suboptimality: float | None
    infeasible: bool


@dataclass
class CertifiedFits:
    worker: Worker
    task: Task
    reference: Reference
    time_limit: float
    timing: Timing
    seed: int
    tightest: float | None = None  # the certificate takes as much care over rounding as this target needs
    _bounds: dict[str, _Bounds] = field(default_factory=dict)
    _repeats: dict[float, list[Attempt[Fit]]] = field(default_factory=dict)

    def attempt(self, tol: float, time_limit: float) -> Attempt[Fit]:
        fit = self.worker.fit(self.task, tol, time_limit, self.seed)
        if fit.solutions is None:
            return Attempt(tol, fit.status, fit.message, fit.seconds, fit.seconds, None, None, fit)
        began = time.perf_counter()
        try:
            bounds = self._certify(fit.solutions)
        except InvalidSolution as error:
            self.worker.log(traceback.format_exc())
            return Attempt(tol, "error", str(error), fit.seconds, fit.seconds, None, None, fit)
        cost = fit.seconds + time.perf_counter() - began
        if bounds.infeasible:
            return Attempt(tol, "infeasible", "The classes can't be separated.", fit.seconds, cost, None, None, fit)
        return Attempt(tol, fit.status, fit.message, fit.seconds, cost, bounds.gap, bounds.suboptimality, fit)

    def times(self, attempt: Attempt[Fit], goal: Goal) -> Times:
        """A short fit is too noisy to time once. Only the repeats that meet the goal as well are counted."""
        if attempt.tol not in self._repeats:
            count = self.timing.repeats - 1 if attempt.seconds < self.timing.repeat_below else 0
            self._repeats[attempt.tol] = [self.attempt(attempt.tol, self.time_limit) for _ in range(count)]
        counted = [repeat for repeat in self._repeats[attempt.tol] if goal.error(repeat) <= goal.target]
        return Times.of([each.detail for each in (attempt, *counted)])

    def _certify(self, solutions: list[Solution]) -> _Bounds:
        """Most repeats and many attempts return a solution that has been seen before."""
        key = solution_key([checked(each, pair.problem) for each, pair in zip(solutions, self.task.pairs, strict=True)])
        if key not in self._bounds:
            certificate = certify_task(self.task, solutions, self.tightest)
            suboptimality = self.reference.suboptimality(certificate.primal)
            self._bounds[key] = _Bounds(certificate.gap, suboptimality, certificate.infeasible)
        return self._bounds[key]
