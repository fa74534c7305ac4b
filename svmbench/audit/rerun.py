"""`svmbench verify --rerun`: selects and solves again as the run did, and compares.

A difference is a note, and no fault, wherever the machine's speed or memory may have caused it, or a newer svmbench.
"""

import math
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Literal

import numpy as np

from svmbench.audit.certificates import OF_OBJECTIVE
from svmbench.audit.findings import Finding, Row, grouped, number, place_of, place_of_all, problem_of, rows_of, shown
from svmbench.audit.replay import Replay
from svmbench.config.sections import SolverSpec
from svmbench.errors import InputError
from svmbench.experiment.assessment import Reference, assess
from svmbench.experiment.fingerprints import describe_solver
from svmbench.experiment.measure.fits import CertifiedFits, Repeated
from svmbench.experiment.measure.tolerance import Goal, ToleranceSearch, Verdict
from svmbench.experiment.problems import Instance
from svmbench.experiment.records.rows import PARAMETERS
from svmbench.experiment.select import Validation
from svmbench.isolation import Worker, core_slot
from svmbench.selection.search import Candidate, Selection
from svmbench.solvers.discovery import find_solver
from svmbench.text import with_progress

SCORE_TOLERANCE = 0.01
TEST_ROWS_TOLERANCE = 2
# These depend on the machine as much as on the solver.
LIMITED = ("timeout", "memory")
# Of its time limit. A solver that returns sooner has not been stopped by the clock, however cautious it is.
UNHURRIED = 0.25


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
        settings, design = self._config.selection, self._replay.design(rows[0]["dataset"])
        with self._worker(selector, threads=1) as worker:
            for row in with_progress(rows, lambda row: f"Selecting again for {row['dataset']}"):
                grid = design.grid(row["kernel"])
                validation = Validation(self._replay.data(row["dataset"]), grid, row["split"], row["loss"])
                search = validation.search(selector.name, selector.params, settings.seconds)
                outcome = worker.call(search, (), settings.seconds * validation.candidates * settings.folds)
                if outcome.status in LIMITED:
                    yield Finding("note", place_of(row, "cv.csv"), f"selecting again {outcome.message}")
                elif outcome.status != "finished":
                    raise InputError(outcome.message)
                else:
                    yield from _compare_choice(row, outcome.value, self._was_hurried(row))

    def solve(self, rows: list[Row]) -> Iterator[Finding]:
        label, timing, ratios = rows[0]["solver"], self._config.timing, []
        spec = self._spec(label)
        if all(row["status"] == "error" for row in rows) and find_solver(spec.name, self._plugins).unavailable():
            return  # as it was in the run
        with self._worker(spec, timing.threads) as worker:
            if is_changed := self._is_changed(spec):
                yield Finding("note", spec.label, "its code or its libraries here are not those of the run")
            # A plugin comes with the results and must do what they claim. A built-in solver comes with svmbench.
            is_upgraded = is_changed and find_solver(spec.name).origin != "plugin"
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
                    found = _at_recorded_tol(row, verdict, certified)
                    yield from _compare_row(row, found, instance, reference, is_upgraded)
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

    def _is_changed(self, spec: SolverSpec) -> bool:
        then = self._replay.results.manifest.solvers.get(spec.label)
        now = describe_solver(find_solver(spec.name), spec.params)
        return then is not None and (then.source_hash, then.versions) != (now.source_hash, now.versions)

    def _was_hurried(self, chosen: Row) -> bool:
        """Whether a limit stopped any candidate of that problem in the run."""
        stopped = rows_of(self._replay.results.cv[self._replay.results.cv["status"].isin(LIMITED)])
        return problem_of(chosen) in map(problem_of, stopped)


def _compare_choice(row: Row, selection: Selection, was_hurried: bool) -> Iterator[Finding]:
    place, best = place_of(row, "cv.csv"), selection.best
    same = next((candidate for candidate in selection.candidates if _is_row(candidate, row)), None)
    is_excused = was_hurried or any(candidate.status in LIMITED for candidate in selection.candidates)
    tolerance = SCORE_TOLERANCE * max(1, abs(row["score"]))
    if same is None:
        yield Finding("wrong", place, "the chosen parameters are not in the config's grid")
    elif not abs(same.mean - row["score"]) <= tolerance:
        text = f"score is {shown(row['score'])}, but {shown(same.mean)} in the rerun"
        yield Finding("note" if is_excused else "wrong", place, text)
    elif same != best:
        text = f"the rerun chooses {best.parameters}, with a score of {best.mean:.4f} against {same.mean:.4f}"
        yield Finding("note" if is_excused or abs(same.mean - best.mean) <= tolerance else "wrong", place, text)


def _is_row(candidate: Candidate, row: Row) -> bool:
    given = [name for name in PARAMETERS if not math.isnan(row[name])]
    return all(math.isclose(number(candidate.parameters.get(name)), row[name]) for name in given)


def _at_recorded_tol(row: Row, verdict: Verdict[Repeated], certified: CertifiedFits) -> Verdict[Repeated]:
    """On another machine, or in another version, the search may not come upon the tolerance that the run found."""
    if row["status"] == "solved" and verdict.status == "inaccurate":
        attempt = certified.attempt(row["model_tol"], certified.time_limit)
        if Goal(verdict.target).error(attempt) <= verdict.target:
            return Verdict(verdict.target, "solved", attempt, attempt, attempt, cut_off=True)
    return verdict


def _compare_row(
    row: Row, verdict: Verdict[Repeated], instance: Instance, reference: Reference, is_upgraded: bool
) -> Iterator[Finding]:
    longest = np.nanmax([row["seconds_high"], verdict.model.detail.seconds_high, verdict.timed.seconds])
    is_hurried = row["cut_off"] or verdict.cut_off or longest > UNHURRIED * row["time_limit"]
    # A solver's own cap may be one of time.
    is_stopped = {verdict.status, row["status"]} & set(LIMITED) or "cap" in (verdict.cause, row["cause"])
    kind: Literal["note", "wrong"] = "note" if is_hurried or is_stopped or is_upgraded else "wrong"
    if verdict.status != row["status"]:
        text = f"status is {row['status']}, but {verdict.status} in the rerun. {verdict.message}"
        yield Finding(kind, place_of(row), text.strip())
    elif verdict.status == "solved":
        numbers = assess(instance, verdict.model.detail.solutions or [], verdict.target, reference)
        assert numbers
        for column, tolerance in _tolerances(row, numbers.primal).items():
            if not abs((found := getattr(numbers, column)) - row[column]) <= tolerance:
                text = f"{column} is {shown(row[column])}, but {shown(found)} in the rerun"
                # Any two models that meet the target agree on the objective, but only about on their scores.
                of_scores = kind if math.isclose(verdict.model.tol, row["model_tol"]) else "note"
                yield Finding("wrong" if column == "primal" else of_scores, place_of(row), text)


def _tolerances(row: Row, primal: float) -> dict[str, float]:
    """Both objectives are within the target of the optimum, so the two f are within about its square root."""
    target = row["target_gap"]
    tolerances = {"primal": (target + OF_OBJECTIVE) * max(row["primal"], primal)}
    if not math.isnan(row["accuracy"]):
        tolerances["accuracy"] = max((TEST_ROWS_TOLERANCE + 0.5) / row["n_test"], math.sqrt(target) / 2)
    if not math.isnan(row["rmse"]):
        tolerances["rmse"] = max(SCORE_TOLERANCE, math.sqrt(target)) * row["baseline_rmse"]
    return tolerances
