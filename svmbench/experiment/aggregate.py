"""The `aggregate` job: gather every job's output into a results folder that stands on its own."""

import filecmp
import json
import shutil
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from svmbench.core.memory import MEGABYTE
from svmbench.experiment.jobs import AggregateJob, Measurements, Output, Prepared, Selected
from svmbench.experiment.ownership import ORIGINALS, PREVIOUS, UNFINISHED
from svmbench.experiment.provenance import Surroundings, machine_id, without_folders
from svmbench.experiment.records import to_frame, write_csv
from svmbench.experiment.records.arrays import read_boundaries, write_boundaries, write_solutions
from svmbench.experiment.records.checksums import FILES, MANIFEST, write_checksums, written_files
from svmbench.experiment.records.manifest import DatasetRecord, Manifest
from svmbench.experiment.records.rows import TABLES
from svmbench.files import digest, write_text

ZIP_ENTRY_BYTES = 150  # a member's two headers


def aggregate(job: AggregateJob, manifest: Path) -> None:
    """The new folder is put together on the side, so that the last results stay until it is whole."""
    folder = manifest.parent
    stage = folder / "work" / "staged"
    _write_results(job, folder, stage)
    if not (folder / UNFINISHED).exists():
        _keep_previous(folder, stage)
    (folder / UNFINISHED).touch()
    write_text(folder / ORIGINALS, json.dumps(job.originals))
    for name in FILES:
        (stage / name).replace(folder / name)
    (folder / UNFINISHED).unlink()


def _keep_previous(folder: Path, stage: Path) -> None:
    """A change that leaves every row as it was, as to the report's settings, is not a new run."""
    earlier = [name for name in written_files(folder) if (folder / name).exists()]
    if "runs.csv" in earlier and not filecmp.cmp(folder / "runs.csv", stage / "runs.csv", shallow=False):
        shutil.rmtree(folder / PREVIOUS, ignore_errors=True)
        (folder / PREVIOUS).mkdir()
        for name in earlier:
            shutil.copy(folder / name, folder / PREVIOUS)


def _write_results(job: AggregateJob, folder: Path, stage: Path) -> None:
    selected = {name: [Selected.read(folder / path) for path in parts.cases] for name, parts in job.datasets.items()}
    measured = [Measurements.read(folder / path) for parts in job.datasets.values() for path in parts.measured]
    for table, row_type in TABLES.items():
        parts = [*(part for group in selected.values() for part in group), *measured]
        write_csv(to_frame(_rows_of(table, parts), row_type), stage / f"{table}.csv")
    left_out = _without_room([folder / path for path in job.solutions], job.solutions_mb)
    with write_solutions(stage / "solutions.npz") as store:
        for path in job.solutions:
            store.add_archive(folder / path, skip=left_out)
    boundaries = [boundary for path in job.boundaries for boundary in read_boundaries(folder / path)]
    write_boundaries(stage / "boundaries.npz", boundaries)
    datasets = {
        name: DatasetRecord(
            **Prepared.read(folder / parts.prepared).model_dump(),
            files=parts.files,
            notes=tuple(dict.fromkeys(without_folders(note) for part in selected[name] for note in part.notes)),
        )
        for name, parts in job.datasets.items()
    }
    manifest = _manifest(job, datasets, [part.surroundings for part in measured], left_out).model_dump_json(indent=2)
    write_checksums(stage, manifest)
    write_text(stage / MANIFEST, manifest + "\n")


def _without_room(archives: list[Path], megabytes: float | None) -> set[str]:
    """The keys of the largest solutions, as many as must go for the others to fit."""
    members: dict[str, int] = {}
    for path in archives if megabytes else ():
        with ZipFile(path) as archive:
            members |= {member.filename: member.compress_size + ZIP_ENTRY_BYTES for member in archive.infolist()}
    sizes: Counter[str] = Counter()
    for name, size in members.items():
        sizes[name.partition(".")[0]] += size
    keys = sorted(sizes, key=lambda key: (sizes[key], key))
    totals = accumulate(sizes[key] for key in keys)
    return {key for key, total in zip(keys, totals, strict=True) if total > (megabytes or 0) * MEGABYTE}


def _rows_of(table: str, parts: list[Output]) -> list[Any]:
    measured = [row for part in parts for name, row in getattr(part, "rows", ()) if name == table]
    return measured + [row for part in parts for row in getattr(part, table, ())]


def _manifest(
    job: AggregateJob, datasets: dict[str, DatasetRecord], seen: list[Surroundings], left_out: set[str]
) -> Manifest:
    seen = sorted(seen, key=lambda surroundings: surroundings.time)
    latest = seen[-1]
    return Manifest(
        name=job.config["name"],
        experiment_id=digest(job.inputs_hash, {name: record.hash for name, record in datasets.items()})[:8],
        measured=latest.time,
        config_file=job.config_file,
        config=job.config,
        datasets=datasets,
        solvers=job.solvers,
        plugins=job.plugins,
        versions=job.versions,
        left_out=tuple(sorted(left_out)),
        git=latest.git,
        earlier_git=tuple(dict.fromkeys(each.git for each in seen if each.git and each.git != latest.git)),
        machines={machine_id(each.machine): each.machine for each in seen},
    )
