"""The `measure` job: one solver on every problem of one dataset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from svmbench.core.problem import Solution
from svmbench.core.task import total_counters
from svmbench.core.threads import blas_threads
from svmbench.experiment.assessment import Reference, assess
from svmbench.experiment.jobs import MeasureJob, Measurements, ProblemRecord, Selected
from svmbench.experiment.measure.diagnosis import diagnose
from svmbench.experiment.measure.fits import CertifiedFits, Repeated
from svmbench.experiment.measure.tolerance import TIME_RATIO, Goal, ToleranceSearch, Verdict
from svmbench.experiment.problems import Instance
from svmbench.experiment.provenance import Surroundings, machine_id, this_machine, without_folders
from svmbench.experiment.records.arrays import SolutionWriter, write_solutions
from svmbench.experiment.records.rows import AttemptRow, CounterRow, CvRow, RunRow, TraceRow
from svmbench.experiment.select import Validation
from svmbench.experiment.splitting import SplitData
from svmbench.isolation import Worker
from svmbench.text import with_progress

FAR_OFF = 0.1  # a solver that stops at a larger gap has probably got a convention wrong
# Of the time limit, for the trace towards a target that was missed. On a logarithmic axis the rest would add little.
TRACE_SHARE = 0.25


def measure(job: MeasureJob, record: Path, solutions: Path, log: Path, data: Path, *selected: Path) -> None:
    split_data, memory_mb = job.open(data), job.memory_mb(data)
    problems = [problem for path in selected for problem in Selected.read(path).cases]
    log.write_bytes(b"")
    with (
        blas_threads(1),  # for the certificates, whose last digits would otherwise follow --cores
        write_solutions(solutions) as store,
        Worker(job.solver.name, job.solver.params, job.plugins, job.timing.threads, memory_mb, log) as worker,
    ):
        measurer = _Measurer(job, split_data, worker, store, memory_mb, machine_id(this_machine()))
        shown = with_progress(problems, lambda problem: f"{split_data.dataset.name}: {job.solver.label} on {problem}")
        rows = [(problem.table, row) for problem in shown for row in measurer.measure(problem)]
        job.require_unchanged_files()
    tables = {name: getattr(measurer, name) for name in ("attempts", "trace", "counters", "cv")}
    Measurements(rows=rows, **tables, surroundings=Surroundings.here()).write(record)


@dataclass
class _Measurer:
    job: MeasureJob
    data: SplitData
    worker: Worker
    store: SolutionWriter
    memory_mb: int
    machine: str
    attempts: list[AttemptRow] = field(default_factory=list)
    trace: list[TraceRow] = field(default_factory=list)
    counters: list[CounterRow] = field(default_factory=list)
    cv: list[CvRow] = field(default_factory=list)

    def measure(self, problem: ProblemRecord) -> list[RunRow]:
        """One row for each target."""
        # A study's sizes share one limit, or the smaller would be cut off sooner.
        time_limit = self.job.limits.seconds_for(len(self.data.splits[problem.split].train))
        if problem.failure or problem.choice is None:
            return [self._blank_row(problem, target, time_limit) for target in self.job.gaps]
        instance = Instance.of(self.data, problem.choice)
        certified = CertifiedFits(
            self.worker,
            instance.task,
            _reference(problem),
            time_limit,
            self.job.timing,
            self.job.sampling.seed,
            min(self.job.gaps),
        )
        search = ToleranceSearch(certified.attempt, time_limit)
        verdicts = search.run(self.job.gaps)
        if problem.table == "runs":
            self._keep_attempts(problem, search)
            self._keep_counters(problem, verdicts)
            self._keep_trace(problem, certified, verdicts)
        rows = [self._row(problem, instance, certified, verdict) for verdict in verdicts]
        if self.job.own_grids and any(row.solution for row in rows):
            seconds = self._cross_validate(problem, instance, time_limit)
            rows = [replace(row, selection_seconds=seconds) for row in rows]
        return rows

    def _identity(self, problem: ProblemRecord) -> dict[str, Any]:
        names = {"dataset": self.data.dataset.name, "solver": self.job.solver.label}
        return names | problem.model_dump(include={"kernel", "loss", "split"})

    def _blank_row(self, problem: ProblemRecord, target: float, time_limit: float) -> RunRow:
        """All that is known before the solver runs."""
        status, message = problem.failure or ("error", "")
        return RunRow(
            **self._identity(problem) | problem.columns(),
            target_gap=target,
            status=status,
            cause="memory" if status == "memory" else "",
            message=without_folders(message),
            trivial=_reference(problem).is_trivial(target),
            time_limit=time_limit,
            memory_limit_mb=self.memory_mb,
            threads=self.job.timing.threads,
            machine=self.machine,
        )

    def _row(
        self, problem: ProblemRecord, instance: Instance, certified: CertifiedFits, verdict: Verdict[Repeated]
    ) -> RunRow:
        target, model = verdict.target, verdict.model
        row = replace(
            self._blank_row(problem, target, certified.time_limit),
            status=verdict.status,
            cause=verdict.cause,
            message=without_folders(verdict.message),
            cut_off=problem.cut_off or verdict.cut_off,
        )
        if verdict.status == "unsupported":
            return row
        row = replace(row, **_costs(verdict))
        solutions = model.detail.solutions if verdict.status == "solved" else model.detail.worst
        if solutions is None or model.status == "error":
            return row
        if verdict.status == "inaccurate" and Goal(target).error(model) > FAR_OFF:
            slips = diagnose(instance.task.pair(0).problem, solutions[0], FAR_OFF)
            row = replace(row, message=" ".join([row.message, *slips]))
        numbers = assess(instance, solutions, target, certified.reference)
        return replace(
            row, **asdict(numbers) if numbers else {}, model_tol=model.tol, solution=self.store.add(solutions)
        )

    def _keep_attempts(self, problem: ProblemRecord, search: ToleranceSearch[Repeated]) -> None:
        self.attempts += [
            AttemptRow(
                **self._identity(problem),
                attempt=number,
                tol=attempt.tol,
                status=attempt.status,
                seconds=None if attempt.status == "unsupported" else attempt.seconds,
                gap=attempt.gap,
                suboptimality=attempt.suboptimality,
            )
            for number, attempt in enumerate(search.attempts)
        ]

    def _keep_counters(self, problem: ProblemRecord, verdicts: list[Verdict[Repeated]]) -> None:
        self.counters += [
            CounterRow(**self._identity(problem), target_gap=verdict.target, counter=name, value=value)
            for verdict in verdicts
            for name, value in total_counters(verdict.fastest.detail.solutions or []).items()
        ]

    def _keep_trace(self, problem: ProblemRecord, certified: CertifiedFits, verdicts: list[Verdict[Repeated]]) -> None:
        """One more fit, after all that are timed, towards the tightest target."""
        tightest, limit = verdicts[-1], certified.time_limit
        if math.isinf(Goal(tightest.target).error(tightest.model)):
            return
        tol = tightest.model.tol
        if tightest.status != "solved":
            tol = min(tol, tightest.target)
            longest = max((verdict.timed.seconds for verdict in verdicts if verdict.status == "solved"), default=0.0)
            limit = min(max(TRACE_SHARE * limit, TIME_RATIO * longest), limit)
        self.trace += [
            TraceRow(
                **self._identity(problem),
                target_gap=tightest.target,
                point=number,
                seconds=point.seconds,
                primal=bounds.primal,
                dual=bounds.dual,
                gap=bounds.gap,
                suboptimality=bounds.suboptimality,
                counter=name,
                value=value,
            )
            for number, (point, bounds) in enumerate(certified.trace(tol, limit))
            for name, value in _counters_or_none(point.solutions).items()
        ]

    def _cross_validate(self, problem: ProblemRecord, instance: Instance, time_limit: float) -> float | None:
        """The seconds that the solver's own cross-validation takes, if it finishes and can't have been cached."""
        grid = next(grid for grid in self.job.own_grids if grid.kernel.label == problem.kernel)
        validation = Validation(self.data, grid, problem.split, problem.loss)
        if validation.candidates == 1:
            return None
        search = validation.search(self.job.solver.name, self.job.solver.params, time_limit)
        outcome = self.worker.call(search, (), grid.selection.seconds, like=instance.task)
        if outcome.status != "finished":
            return None
        if self.job.solver.label != grid.selection.solver:  # whose table `select` has already given
            self.cv += validation.table(outcome.value, self.job.solver.label)
        return None if self.worker.may_cache else outcome.seconds


def _counters_or_none(solutions: Sequence[Solution]) -> Mapping[str, float | None]:
    return total_counters(solutions) or {"": None}


def _costs(verdict: Verdict[Repeated]) -> dict[str, Any]:
    timed, fastest = verdict.timed.detail, verdict.fastest.detail
    return {
        "seconds": timed.seconds,
        "seconds_is_bound": verdict.is_bound,
        "disturbed": timed.disturbed,
        "seconds_low": min(timed.seconds_low, fastest.seconds_low),
        "seconds_high": timed.seconds_high,
        "repeats": timed.repeats,
        "cpu_seconds": timed.cpu_seconds,
        "peak_mb": fastest.peak_mb,
        "seconds_suboptimal": verdict.seconds_suboptimal,
        "tol": verdict.fastest.tol,
    }


def _reference(problem: ProblemRecord) -> Reference:
    return Reference(problem.reference_dual, problem.constant_primal)
