"""The jobs after the last fit. Their outputs have fixed names, so each also leaves a stamp.

Imports are inside the functions because planning imports this module, and the report's take seconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from svmbench.config.sections import Archive, ReportSettings
from svmbench.errors import InputError
from svmbench.experiment.jobs import AggregateJob
from svmbench.experiment.records.manifest import Manifest, Record
from svmbench.experiment.records.rows import FAILURES


class FinishingJob(Record):
    report: ReportSettings
    archive: Archive
    fail_on_failure: bool
    cores: int = 1


def aggregate(job: AggregateJob, stamp: Path, manifest: Path) -> None:
    from svmbench.experiment.aggregate import write_results

    with _stamping(stamp):
        write_results(job, manifest.parent)


def draw(job: FinishingJob, stamp: Path, page: Path, manifest: Path) -> None:
    Manifest.read(manifest.parent)  # a missing folder is refused before the slow imports
    from svmbench.report.build import build_report

    with _stamping(stamp):
        build_report(manifest.parent, page.parent, job.report, job.cores)


def summarise(job: FinishingJob, stamp: Path, manifest: Path, page: Path) -> None:
    from svmbench.experiment.records import Results
    from svmbench.report.summary import run_summary

    with _stamping(stamp):
        print(f"\n{run_summary(manifest.parent, page, job.report)}\n", flush=True)
        if job.fail_on_failure and (failed := Results.open(manifest.parent).runs["status"].isin(FAILURES)).any():
            raise InputError(f"{failed.sum():,} of {len(failed):,} runs failed, and `fail_on_failure` is set.")


def archive(job: FinishingJob, stamp: Path, target: Path, manifest: Path, page: Path) -> None:
    from svmbench.audit.archive import write_archive

    with _stamping(stamp):
        write_archive(manifest.parent, page.parent, target, job.archive.data)


@contextmanager
def _stamping(stamp: Path) -> Iterator[None]:
    """Earlier stamps go first, or a return to earlier settings would find its job finished."""
    for earlier in stamp.parent.glob("*"):
        earlier.unlink()
    yield
    stamp.parent.mkdir(parents=True, exist_ok=True)
    stamp.touch()
