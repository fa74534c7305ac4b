"""The report in brief: as text at the end of a run, and as Markdown for a repository."""

from collections.abc import Collection
from pathlib import Path

from svmbench.config.sections import ReportSettings
from svmbench.report import findings
from svmbench.report.export import Table, captioned_table, markdown_text, paragraph, printable, text_table
from svmbench.report.formatting import shortened
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.tables import failure_table, ranking_table, summary_table
from svmbench.text import counted

CAUSES_PRINTED = 12
FIGURES_SHOWN = {"ranking": "Time relative to the first", "profiles-gap": "Performance profiles"}


def run_summary(results: Path | str, page: Path | str, settings: ReportSettings | None = None) -> str:
    """The ranking at the tightest target, the failures, and where the report is."""
    study = Study.open(results, settings)
    rankings = Rankings.of(study)
    tightest = [r for r in rankings.brief if r.target == study.targets[-1] and r.standings]
    sections = [
        paragraph(f"{study.manifest.name} (experiment {study.id}): {findings.scope(study)}"),
        text_table(ranking_table("ranking", tightest)) if tightest else "",
        *map(paragraph, [findings.hardware_warning(study), *findings.verdicts(rankings)]),
        "\n".join([paragraph(findings.failures(study)), *_causes(failure_table(study))]),
        f"Report: {page}",
    ]
    return "\n\n".join(filter(None, sections))


def _causes(failures: Table) -> list[str]:
    # Every solver's first cause comes before any solver's second.
    firsts = {row[0]: row for row in reversed(failures.rows)}
    chosen = sorted(failures.rows, key=lambda row: firsts[row[0]] is not row)[: max(CAUSES_PRINTED, len(firsts))]
    lines = [
        printable(f"  {solver}: {runs} × {status}. {shortened(cause, 140)}")
        for solver, status, runs, cause, _ in sorted(chosen, key=failures.rows.index)
    ]
    others = len(failures.rows) - len(chosen)
    return lines + ([f"  and {counted(others, 'other cause')}, listed in the report"] if others else [])


def markdown_summary(study: Study, rankings: Rankings, files: Collection[str]) -> str:
    """`files` are the paths of the figures that were written."""
    machines = "; ".join(f"{m.cpu}, {counted(m.cores, 'core')}" for m in study.machines.values())
    notes = [findings.hardware_warning(study), *findings.headlines(study, rankings), *findings.caveats(study)]
    images = [
        f"![{title}]({paths[0]})"
        for name, title in FIGURES_SHOWN.items()
        if (paths := [path for path in (f"figures/{name}.png", f"figures/{name}.svg") if path in files])
    ]
    sections = [
        f"# {markdown_text(study.manifest.name)}",
        markdown_text(f"Experiment {study.id}. {findings.scope(study)}. Measured on {machines}."),
        "\n".join(f"- {markdown_text(note)}" for note in notes if note),
        *_section("Ranking", ranking_table("ranking", rankings.brief)),
        *images,
        *_section("Failures", failure_table(study)),
        *_section("By dataset", summary_table(study)),
    ]
    return "\n\n".join(sections) + "\n"


def _section(title: str, table: Table) -> list[str]:
    return [f"## {title}", captioned_table(table, table.caption)] if table.rows else []
