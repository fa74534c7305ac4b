"""The report in brief: as text at the end of a run, and as Markdown for a repository."""

from collections.abc import Collection
from pathlib import Path

from svmbench.config.sections import ReportSettings
from svmbench.report import findings
from svmbench.report.export import Table, markdown_table, markdown_text, paragraph, text_table
from svmbench.report.formatting import CAUSE_WORDS, shortened, status_words
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.tables import Tables, failure_causes, model_table, ranking_table
from svmbench.text import counted, printable

CAUSES_PRINTED = 12
FIGURES_SHOWN = {"ranking": "Time relative to the first", "profiles-gap": "Performance profiles"}


def run_summary(results: Path | str, page: Path | str, settings: ReportSettings | None = None) -> str:
    """The ranking at the tightest target, the models, the failures, and where the report is."""
    study = Study.open(results, settings)
    rankings, choices = Rankings.of(study), findings.choices(study)
    ranking = ranking_table("ranking", [r for r in rankings.brief if r.target == study.targets[-1]])
    models = [model_table(study, task, choices) for task in study.losses_of]
    left_out = [findings.left_out(r) for r in rankings.main if r.target == study.targets[-1] and r.problems]
    sections = [
        paragraph(f"{study.manifest.name} (experiment {study.id}): {findings.scope(study)}"),
        text_table(ranking) if ranking.rows else "",
        *map(paragraph, [findings.hardware_warning(study), *findings.verdicts(study, rankings), *left_out]),
        *(f"{text_table(table)}\n{paragraph(table.description)}" for table in models if table.rows),
        "\n".join(map(paragraph, [*findings.caveats(study), *_data_notes(study)])),
        "\n".join([paragraph(findings.failures(study)), *_causes(study)]),
        f"Report: {page}",
    ]
    return "\n\n".join(filter(None, sections))


def _data_notes(study: Study) -> list[str]:
    return [f"{name}: {' '.join(notes)}" for name in study.datasets if (notes := findings.data_notes(study, name))]


def _causes(study: Study) -> list[str]:
    causes = failure_causes(study, study.failures)
    # Every solver's first cause comes before any solver's second.
    firsts = {cause.solver: cause for cause in reversed(causes)}
    chosen = sorted(causes, key=lambda cause: firsts[cause.solver] is not cause)[: max(CAUSES_PRINTED, len(firsts))]
    lines = [
        printable(
            f"  {c.solver}: {c.runs:,} × {status_words(c.status)}"
            + (f" ({CAUSE_WORDS[c.cause]})" if c.cause in CAUSE_WORDS else "")
            + f". {'For example: ' * (c.messages > 1)}{shortened(' '.join(c.message.split()), 140)}"
        )
        for c in sorted(chosen, key=causes.index)
    ]
    others = len(causes) - len(chosen)
    return lines + ([f"  and {counted(others, 'other cause')}, listed in the report"] if others else [])


def markdown_summary(study: Study, rankings: Rankings, tables: Tables, files: Collection[str]) -> str:
    """`files` are the paths of the figures that were written."""

    def section(title: str, *names: str) -> list[str]:
        found: list[Table] = [tables.overall[name] for name in names if name in tables.overall]
        return [f"## {title}", *map(markdown_table, found)] if found else []

    machines = "; ".join(f"{m.cpu}, {counted(m.cores, 'core')}" for m in study.machines.values())
    notes = [
        findings.hardware_warning(study),
        *findings.verdicts(study, rankings),
        findings.agreement(study, study.targets[-1]),
        findings.failures(study),
        *findings.caveats(study),
        *_data_notes(study),
    ]
    images = [
        f"![{title}]({paths[0]})"
        for name, title in FIGURES_SHOWN.items()
        if (paths := [path for path in (f"figures/{name}.png", f"figures/{name}.svg") if path in files])
    ]
    sections = [
        f"# {markdown_text(study.manifest.name)}",
        markdown_text(
            f"Experiment {study.id}. {findings.scope(study)}. Measured on {machines}, with "
            f"{findings.allowance(study)} for each fit. {findings.own_solvers(study)}"
        ),
        "\n".join(f"- {markdown_text(note)}" for note in notes if note),
        *section("Ranking", "ranking", *["ranking-suboptimality"] * bool(study.solvers_without_dual)),
        *images,
        *section("Models", "models", "models-regression"),
        *section("Failures", "failures"),
        *section("By dataset", "summary", "summary-regression"),
    ]
    return "\n\n".join(sections) + "\n"
