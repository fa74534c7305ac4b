"""Builds a whole report from a results folder."""

from pathlib import Path

from svmbench.config.sections import ReportSettings
from svmbench.report import folder
from svmbench.report.export import write_tables
from svmbench.report.figures.drawing import drawing
from svmbench.report.page import Pages
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.summary import markdown_summary
from svmbench.report.tables import Tables


def build_report(
    results: Path | str,
    output: Path | str,
    settings: ReportSettings | None = None,
    workers: int | None = None,
) -> Path:
    """Writes the page, figures, tables and summary into `output`, and returns the page's path.

    `settings` default to those that the experiment ran with, and `workers` to a process for each core.
    """
    study, output = Study.open(results, settings), Path(output)
    rankings = Rankings.of(study)
    with folder.staging(output) as stage:
        with drawing(study, rankings, stage, workers) as drawn:
            tables = Tables.of(study, rankings)
            write_tables(study, tables.files, stage / "tables")
            pages = Pages(study, rankings, tables)
            pictures = list(drawn)
        summary = markdown_summary(study, rankings, tables, [path for picture in pictures for path in picture.files])
        (stage / folder.SUMMARY).write_text(summary, encoding="utf-8")
        pages.write(pictures, stage)
        return folder.publish(stage, output)
