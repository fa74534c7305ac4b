"""The `draw`, `summarise` and `archive` jobs, which need only the results folder.

Imports are inside the functions because planning imports this module, and the report's take seconds.
"""

from pathlib import Path

from svmbench.config.sections import Archive, ReportSettings
from svmbench.errors import InputError
from svmbench.experiment.jobs import Orders
from svmbench.experiment.records import Results
from svmbench.experiment.records.manifest import Manifest
from svmbench.experiment.records.rows import FAILURES


class FinishingJob(Orders):
    report: ReportSettings
    archive: Archive
    fail_on_failure: bool
    cores: int = 1


def draw(job: FinishingJob, page: Path, manifest: Path) -> None:
    Manifest.read(manifest.parent)  # a missing folder is refused before the slow imports
    from svmbench.report.build import build_report

    build_report(manifest.parent, page.parent, job.report, job.cores)


def summarise(job: FinishingJob, manifest: Path, page: Path) -> None:
    from svmbench.report.summary import run_summary

    print(f"\n{run_summary(manifest.parent, page, job.report)}\n", flush=True)
    if job.fail_on_failure and (failed := Results.open(manifest.parent).runs["status"].isin(FAILURES)).any():
        raise InputError(f"{failed.sum():,} of {len(failed):,} runs failed, and `fail_on_failure` is set.")


def archive(job: FinishingJob, target: Path, manifest: Path, page: Path) -> None:
    from svmbench.audit.archive import write_archive

    write_archive(manifest.parent, page.parent, target, job.archive.data)
