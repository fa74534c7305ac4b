"""The `aggregate` job: gather every job's output into a results folder that stands on its own."""

import json
from collections.abc import Iterable
from pathlib import Path

from svmbench.experiment.jobs import AggregateJob, Measurements, Prepared, Selected
from svmbench.experiment.provenance import Surroundings, machine_id, without_folders
from svmbench.experiment.records import to_frame, write_csv
from svmbench.experiment.records.arrays import read_boundaries, write_boundaries, write_solutions
from svmbench.experiment.records.checksums import write_checksums
from svmbench.experiment.records.manifest import DatasetRecord, Manifest
from svmbench.experiment.records.rows import TABLES, CvRow, PathRow, RunRow, ScalingRow
from svmbench.files import digest, write_text

ORIGINALS = Path("work/originals.json")


def write_results(job: AggregateJob, folder: Path) -> None:
    selected = {name: [Selected.read(folder / path) for path in parts.cases] for name, parts in job.datasets.items()}
    measured = [Measurements.read(folder / path) for parts in job.datasets.values() for path in parts.measured]
    _write_tables(folder, [cases for group in selected.values() for cases in group], measured)
    with write_solutions(folder / "solutions.npz") as store:
        for path in job.solutions:
            store.add_archive(folder / path)
    boundaries = [boundary for path in job.boundaries for boundary in read_boundaries(folder / path)]
    write_boundaries(folder / "boundaries.npz", boundaries)
    write_text(folder / ORIGINALS, json.dumps(job.originals))
    datasets = {
        name: DatasetRecord(
            **Prepared.read(folder / parts.prepared).model_dump(),
            files=parts.files,
            notes=tuple(dict.fromkeys(without_folders(note) for cases in selected[name] for note in cases.notes)),
        )
        for name, parts in job.datasets.items()
    }
    # Written last, so that a folder with a manifest is complete.
    manifest = _manifest(job, datasets, [part.surroundings for part in measured]).model_dump_json(indent=2)
    write_checksums(folder, manifest)
    write_text(folder / "manifest.json", manifest + "\n")


def _write_tables(folder: Path, selected: list[Selected], measured: list[Measurements]) -> None:
    for table, row_type in {"runs": RunRow, "scaling": ScalingRow, "path": PathRow}.items():
        rows = (row for part in measured for kind, row in part.rows if kind == table)
        write_csv(to_frame(rows, row_type), folder / f"{table}.csv")
    cv = [row for part in selected for row in part.cv] + [row for part in measured for row in part.cv]
    write_csv(to_frame(cv, CvRow), folder / "cv.csv")
    for table in ("attempts", "trace", "counters"):
        rows = (row for part in measured for row in getattr(part, table))
        write_csv(to_frame(rows, TABLES[table]), folder / f"{table}.csv")


def _manifest(job: AggregateJob, datasets: dict[str, DatasetRecord], seen: list[Surroundings]) -> Manifest:
    seen = sorted(seen, key=lambda surroundings: surroundings.time)
    latest = seen[-1]
    return Manifest(
        name=job.config["name"],
        experiment_id=digest(job.inputs_hash, {name: record.hash for name, record in datasets.items()})[:8],
        measured=latest.time,
        config=job.config,
        datasets=datasets,
        solvers=job.solvers,
        plugins=job.plugins,
        versions=_merge([*(each.versions for each in seen), *(each.versions for each in job.solvers.values())]),
        git=latest.git,
        earlier_git=tuple(dict.fromkeys(each.git for each in seen if each.git and each.git != latest.git)),
        machines={machine_id(each.machine): each.machine for each in seen},
    )


def _merge(versions: Iterable[dict[str, str]]) -> dict[str, str]:
    """Every version of each library, as one that was upgraded between jobs has several."""
    found: dict[str, dict[str, None]] = {}
    for libraries in versions:
        for name, version in libraries.items():
            found.setdefault(name, {})[version] = None
    return {name: ", ".join(found[name]) for name in sorted(found, key=str.lower)}
