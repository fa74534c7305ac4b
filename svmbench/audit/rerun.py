"""`svmbench verify --rerun`: selects and solves again as the run did, and compares."""

import math
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path

from svmbench.audit.certificates import OF_OBJECTIVE
from svmbench.audit.design import PARAMETERS, problem_of
from svmbench.audit.findings import Finding, Row, grouped, number, place_of, place_of_all, shown
from svmbench.audit.replay import Replay
from svmbench.config.sections import SolverSpec
from svmbench.errors import InputError
from svmbench.experiment.assessment import Assessment, Reference, assess
from svmbench.experiment.fingerprints import describe_solver
from svmbench.experiment.jobs import Grid
from svmbench.experiment.measure.fits import CertifiedFits
from svmbench.experiment.measure.tolerance import ToleranceSearch, Verdict
from svmbench.experiment.problems import Instance
from svmbench.experiment.select import Validation
from svmbench.isolation import Fit, Worker, core_slot
from svmbench.selection.choice import Candidate
from svmbench.solvers.discovery import find_solver
from svmbench.text import with_progress

SCORE_TOLERANCE = 0.01
TEST_ROWS_TOLERANCE = 2
# These depend on the machine as much as on the solver.
LIMITED = ("timeout", "memory")


def solve_again(
    replay: Replay, plugins: list[str], rows: list[Row], choices: Mapping[tuple[object, ...], Row]
) -> Iterator[Finding]:
    """`rows` are of one dataset."""
    rows = [row for row in rows if not math.isnan(row["C"])]
    if not rows:
        return
    timing = replay.config.timing
    with tempfile.TemporaryDirectory() as folder, core_slot(timing.exclusive, timing.threads):
        rerun = _Rerun(replay, plugins, Path(folder, "log"), rows[0]["memory_limit_mb"])
        chosen = [choices[key] for key in grouped(rows, problem_of) if key in choices]
        steps = [(rerun.select, chosen, "cv.csv")] if chosen else []
        steps += [(rerun.solve, own, "runs.csv") for own in grouped(rows, itemgetter("solver")).values()]
        for step, own, table in steps:
            try:
                yield from step(own)
            except InputError as error:
                yield Finding("unchecked", place_of_all(own, table), f"could not be run again: {error}")


class _Rerun:
    def __init__(self, replay: Replay, plugins: list[str], log: Path, memory_mb: int) -> None:
        self._replay, self._config = replay, replay.config
        self._plugins, self._log, self._memory_mb = plugins, log, memory_mb

    def select(self, rows: list[Row]) -> Iterator[Finding]:
        selector = self._spec(self._config.selection.shared.solver)
        settings = self._config.selection.model_copy(update={"solver": selector.name})
        kernels = {kernel.label: kernel for kernel in self._config.kernels}
        with self._worker(selector, threads=1) as worker:
            for row in with_progress(rows, lambda row: f"Selecting again for {row['dataset']}"):
                grid = Grid(kernel=kernels[row["kernel"]], C=self._config.C, selection=settings)
                validation = Validation(self._replay.data(row["dataset"]), grid, row["split"], row["loss"])
                search = validation.search(selector.name, selector.params, settings.seconds)
                outcome = worker.call(search, (), settings.seconds * validation.candidates * settings.folds)
                if outcome.status != "finished":
                    raise InputError(outcome.message)
                yield from _compare_choice(row, outcome.value.best, outcome.value.candidates)

    def solve(self, rows: list[Row]) -> Iterator[Finding]:
        label, timing, ratios = rows[0]["solver"], self._config.timing, []
        spec = self._spec(label)
        if all(row["status"] == "error" for row in rows) and find_solver(spec.name, self._plugins).unavailable():
            return  # as it was in the run
        with self._worker(spec, timing.threads) as worker:
            yield from self._compare_code(spec)
            problems = [*grouped(rows, problem_of).values()]
            for own in with_progress(problems, lambda own: f"Solving {own[0]['dataset']} again with {label}"):
                instance, limit = self._replay.instance(own[0]), own[0]["time_limit"]
                dual = own[0]["reference_dual"]  # which has been confirmed from its stored solution
                reference = Reference(None if math.isnan(dual) else dual)
                by_target = {row["target_gap"]: row for row in own}
                seed, tightest = self._config.seed, min(by_target)
                certified = CertifiedFits(worker, instance.task, reference, limit, timing, seed, tightest)
                for verdict in ToleranceSearch(certified.attempt, limit).run([*by_target]):
                    row = by_target[verdict.target]
                    yield from _compare_row(row, verdict, instance, reference)
                    if verdict.status == row["status"] == "solved":
                        ratios.append(verdict.timed.seconds / row["seconds"])
        if ratios:
            text = f"takes {statistics.median(ratios):.2f} times the recorded time here (median)"
            yield Finding("note", f"{label} on {rows[0]['dataset']}", text)

    def _spec(self, label: str) -> SolverSpec:
        labelled = (solver for solver in self._config.solvers if solver.label == label)
        return next(labelled, None) or SolverSpec.model_validate(label)

    def _worker(self, spec: SolverSpec, threads: int) -> Worker:
        if reason := find_solver(spec.name, self._plugins).unavailable():
            raise InputError(f"{spec.name} is not available: {reason}")
        return Worker(spec.name, spec.params, self._plugins, threads, self._memory_mb, self._log)

    def _compare_code(self, spec: SolverSpec) -> Iterator[Finding]:
        then = self._replay.results.manifest.solvers.get(spec.label)
        now = describe_solver(find_solver(spec.name), spec.params)
        if then and (then.source_hash, then.versions) != (now.source_hash, now.versions):
            yield Finding("note", spec.label, "its code or its libraries here are not those of the run")


def _compare_choice(row: Row, best: Candidate, candidates: tuple[Candidate, ...]) -> Iterator[Finding]:
    place = place_of(row, "cv.csv")
    same = next((candidate for candidate in candidates if _is_row(candidate, row)), None)
    if same is None:
        yield Finding("wrong", place, "the chosen parameters are not in the config's grid")
    elif abs(same.mean - row["score"]) > SCORE_TOLERANCE:
        yield Finding("wrong", place, f"score is {shown(row['score'])}, but {shown(same.mean)} in the rerun")
    elif same != best:
        is_tie = abs(same.mean - best.mean) <= SCORE_TOLERANCE
        text = f"the rerun chooses {best.parameters}, with a score of {best.mean:.4f} against {same.mean:.4f}"
        yield Finding("note" if is_tie else "wrong", place, text)


def _is_row(candidate: Candidate, row: Row) -> bool:
    given = [name for name in PARAMETERS if not math.isnan(row[name])]
    return all(math.isclose(number(candidate.parameters.get(name)), row[name]) for name in given)


def _compare_row(row: Row, verdict: Verdict[Fit], instance: Instance, reference: Reference) -> Iterator[Finding]:
    if verdict.status != row["status"]:
        limited = row["cut_off"] or verdict.cut_off or {verdict.status, row["status"]} & set(LIMITED)
        text = f"status is {row['status']}, but {verdict.status} in the rerun. {verdict.message}".strip()
        yield Finding("note" if limited else "wrong", place_of(row), text)
    elif verdict.status == "solved":
        numbers = assess(instance, verdict.model.detail.solutions or [], verdict.target, reference)
        assert numbers
        for column, tolerance in _tolerances(row, numbers).items():
            if not abs((found := getattr(numbers, column)) - row[column]) <= tolerance:
                text = f"{column} is {shown(row[column])}, but {shown(found)} in the rerun"
                yield Finding("wrong", place_of(row), text)


def _tolerances(row: Row, numbers: Assessment) -> dict[str, float]:
    """Both objectives are within the target of the optimum, so the two f are within about its square root."""
    target = row["target_gap"]
    return {
        "primal": (target + OF_OBJECTIVE) * max(row["primal"], numbers.primal),
        "accuracy": max((TEST_ROWS_TOLERANCE + 0.5) / row["n_test"], math.sqrt(target) / 2),
    }
