"""`svmbench verify`: confirms a results folder from its stored solutions and the data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from pydantic import ValidationError

from svmbench.audit import consistency
from svmbench.audit.certificates import Recomputation, faults_without_solution
from svmbench.audit.findings import (
    FIRST_LINE,
    Finding,
    Row,
    grouped,
    place_of,
    place_of_all,
    problem_of,
    rows_of,
    shown,
)
from svmbench.audit.replay import Replay
from svmbench.audit.rerun import solve_again
from svmbench.core.kernels import kernel_kinds
from svmbench.data.generators import GENERATORS
from svmbench.errors import InputError
from svmbench.experiment.records import Results
from svmbench.experiment.records.arrays import SolutionReader, read_solutions
from svmbench.experiment.records.checksums import (
    ARRAYS,
    CHECKSUMS,
    TABLE_FILES,
    Checksums,
    files_of,
    manifest_checksums,
    read_cells,
    row_checksum,
)
from svmbench.experiment.records.migration import added_columns
from svmbench.experiment.records.rows import PARAMETERS
from svmbench.experiment.select import Validation
from svmbench.files import file_hash
from svmbench.solvers.discovery import load_plugins
from svmbench.text import with_progress


def verify(
    results: Results, data_folders: Sequence[Path] = (), with_plugins: bool = False, rerun: bool = False
) -> Iterator[Finding]:
    """No code from the folder's author is run, unless `with_plugins` or `rerun` asks for it."""
    yield from find_edits(results.folder, results.manifest.format_version)
    try:
        yield from _Verification(Replay(results, data_folders), with_plugins, rerun).findings()
    except (InputError, FileNotFoundError) as error:
        yield Finding("unchecked", str(results.folder), str(error))


class _Verification:
    def __init__(self, replay: Replay, with_plugins: bool, rerun: bool) -> None:
        self._replay, self._results, self._config = replay, replay.results, replay.config
        cv = self._results.cv
        self._cv = grouped(rows_of(cv[cv["solver"] == self._config.selection.shared.solver]), problem_of)
        self._version = self._results.manifest.format_version
        self._plugins = _plugins_at_hand(replay) if with_plugins or rerun else []
        if with_plugins or rerun:
            load_plugins(self._plugins)
        self._rerun = rerun

    def findings(self) -> Iterator[Finding]:
        by_dataset = grouped(rows_of(self._results.runs), itemgetter("dataset"))
        with read_solutions(self._results.folder / "solutions.npz") as store:
            for spec in self._config.datasets:
                if rows := by_dataset.pop(spec.name, None):
                    yield from self._check_dataset(spec.name, rows, store)
                else:
                    yield Finding("wrong", "runs.csv", f"has no rows for the dataset {spec.name}")
        for rows in by_dataset.values():
            yield Finding("wrong", place_of_all(rows), "the dataset is not in the config")

    def _check_dataset(self, name: str, rows: list[Row], store: SolutionReader) -> Iterator[Finding]:
        try:
            if name not in self._results.manifest.datasets:
                raise InputError("The manifest has no record of it.")
            changed = list(check_files(self._replay, name, rows))
            yield from changed
            splits = self._replay.data(name).splits
        except (InputError, OSError) as error:
            advice = "If the data is elsewhere, give its folder with --data."
            yield Finding("unchecked", place_of_all(rows), f"{error} {advice}")
            return
        if not changed:
            yield from check_content(self._replay, name, rows)
        design = self._replay.design(name)
        yield from consistency.check_rows(design, len(splits), rows)
        expected = {(name, *problem) for problem in design.problems(len(splits))}
        problems = [own for key, own in grouped(rows, problem_of).items() if key in expected]
        examined = []
        for own in with_progress(problems, lambda _: f"Verifying {name}"):
            yield from consistency.check_limits(design, own, len(splits[own[0]["split"]].train))
            if self._version > 1:  # format 1 searched for all targets at once, and could give them any order
                yield from consistency.check_order_of_times(own)
            grid = design.grid(own[0]["kernel"])
            if grid.kernel.kind not in kernel_kinds():
                text = "Its kernel is a plugin's. Read that code, then add --with-plugins to run it."
                yield Finding("unchecked", place_of_all(own), text)
                continue
            validation = Validation(self._replay.data(name), grid, own[0]["split"], own[0]["loss"])
            yield from consistency.check_choice(validation, own, self._cv.get(problem_of(own[0]), []))
            # A row whose parameters were edited must not have its neighbours judged by them.
            for alike in grouped(own, _parameters).values():
                try:
                    yield from self._check_problem(alike, store)
                    examined += alike
                except (ValueError, MemoryError) as error:  # an edited parameter may make no problem at all
                    yield Finding("unchecked", place_of_all(alike), str(error))
        if self._rerun:
            choices = {key: row for key, own in self._cv.items() for row in own if row["chosen"]}
            yield from solve_again(self._replay, self._plugins, examined, choices)

    def _check_problem(self, rows: list[Row], store: SolutionReader) -> Iterator[Finding]:
        if not any(row["solution"] or row["reference_solution"] for row in rows):
            for row in rows:
                yield from (Finding("wrong", place_of(row), fault) for fault in faults_without_solution(row))
            return
        manifest = self._results.manifest
        left_out = [row for row in rows if {row["solution"], row["reference_solution"]} & set(manifest.left_out)]
        if left_out:
            yield Finding("unchecked", place_of_all(left_out), "their solutions were left out for size")
        if kept := [row for row in rows if row not in left_out]:
            absent = added_columns("runs", self._version, manifest.config)
            yield from Recomputation(self._replay.instance(rows[0]), store, set(absent)).check(kept)


def _plugins_at_hand(replay: Replay) -> list[str]:
    """One that is missing matters only if a solver or a kernel is then unknown."""
    found = []
    for path in replay.config.plugins:
        with suppress(InputError):
            found.append(replay.locate(path))
    return found


def _parameters(row: Row) -> tuple[str, ...]:
    return tuple(shown(row[column]) for column in (*PARAMETERS, "balanced"))


CHANGED = "was changed after the run"


def find_edits(folder: Path, version: int) -> Iterator[Finding]:
    """What has been edited since the run, by the folder's checksums."""
    expected = files_of(version)
    if missing := [name for name in expected if not (folder / name).is_file()]:
        yield from (Finding("wrong", name, "is missing") for name in missing)
        return
    try:
        recorded = Checksums.model_validate_json((folder / CHECKSUMS).read_bytes())
    except ValidationError:
        yield Finding("wrong", CHECKSUMS, "is damaged")
        return
    found = manifest_checksums((folder / "manifest.json").read_text("utf-8-sig"))
    for key in sorted(found.keys() | recorded.manifest.keys()):
        if found.get(key) != recorded.manifest.get(key):
            yield Finding("wrong", "manifest.json", f"`{key}` {CHANGED}")
    for name in (name for name in TABLE_FILES if name in expected):
        yield from _edited_rows(folder / name, Counter(recorded.tables.get(name, ())))
    for name in ARRAYS:
        if file_hash(folder / name) != recorded.files.get(name):
            yield Finding("wrong", name, CHANGED)


def _edited_rows(path: Path, unseen: Counter[str]) -> Iterator[Finding]:
    recorded, rows = unseen.total(), read_cells(path)
    for line, row in enumerate(rows, FIRST_LINE):
        checksum = row_checksum(row)
        unseen[checksum] -= 1
        if unseen[checksum] < 0:
            yield Finding("wrong", place_of({**row, "line": line}, path.name), CHANGED)
    if len(rows) != recorded:
        yield Finding("wrong", path.name, f"has {len(rows)} rows, but the run wrote {recorded}")


def check_files(replay: Replay, dataset: str, rows: list[Row]) -> Iterator[Finding]:
    for name, recorded in replay.results.manifest.datasets[dataset].files.items():
        if (found := file_hash(Path(replay.locate(name)))) != recorded:
            text = f"the data file {name} was changed: its SHA-256 is {found}, and was {recorded}"
            yield Finding("wrong", place_of_all(rows), text)


def check_content(replay: Replay, dataset: str, rows: list[Row]) -> Iterator[Finding]:
    record, data = replay.results.manifest.datasets[dataset], replay.data(dataset)
    if data.dataset.content_hash != record.hash:
        if replay.spec(dataset).source in GENERATORS:
            text = "is generated with other last digits here, as another processor or NumPy may do"
            yield Finding("note", dataset, text)
        else:
            yield Finding("wrong", place_of_all(rows), "the data reads differently from how it did in the run")
    if data.splits_hash != record.splits_hash:
        yield Finding("wrong", place_of_all(rows), "the train/test splits differ from those of the run")
