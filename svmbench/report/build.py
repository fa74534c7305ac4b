"""Builds a whole report from a results folder."""

from pathlib import Path

from svmbench.config.sections import ReportSettings
from svmbench.report import folder
from svmbench.report.export import write_tables
from svmbench.report.figures.drawing import drawing
from svmbench.report.page import render_page
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.summary import markdown_summary
from svmbench.report.tables import all_tables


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
    with folder.staging() as stage:
        with drawing(study, rankings, stage, workers) as drawn:
            tables = all_tables(study, rankings)
            write_tables(study, tables, stage / "tables")
            pictures = list(drawn)
        summary = markdown_summary(study, rankings, [path for picture in pictures for path in picture.files])
        (stage / "summary.md").write_text(summary, encoding="utf-8")
        return folder.publish(stage, output, render_page(study, rankings, tables, pictures))
