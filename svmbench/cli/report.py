"""`svmbench report` and `svmbench compare`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


class Failing(StrEnum):
    ANY = "any"
    SLOWER = "slower"
    WRONG = "wrong"
    MISSING = "missing"


@commands.command()
def report(
    results: Annotated[Path, typer.Argument(help="A results folder, such as results/demo.")],
    output: Annotated[Path | None, typer.Option(help="The report's folder. [default: reports/<name>]")] = None,
    config: Annotated[
        Path | None, typer.Option(help="A config whose `report:` section replaces the one of the run.")
    ] = None,
    formats: Annotated[list[str] | None, typer.Option("--format", help="svg, pdf or png; may be repeated.")] = None,
    solvers: Annotated[list[str] | None, typer.Option("--solver", help="A solver to show; may be repeated.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Draw the figures in the paper style.")] = False,
) -> None:
    """Build the page, figures and tables from a results folder alone. Nothing is solved."""
    from svmbench.report.study import chosen_settings

    settings = chosen_settings(results, config, formats, solvers, paper)

    from svmbench.report.build import build_report
    from svmbench.report.folder import beside

    print(f"Report: {build_report(results, output or beside(results), settings)}")


@commands.command()
def compare(
    before: Annotated[
        Path, typer.Argument(help="The older results folder. Alone, it is compared with its previous run.")
    ],
    after: Annotated[Path | None, typer.Argument(help="The newer results folder.")] = None,
    fail_on: Annotated[
        list[Failing] | None, typer.Option(help="Exit with status 1 on such a change; may be repeated.")
    ] = None,
    threshold: Annotated[float, typer.Option(help="The ratio of times up to which a change is noise.")] = 1.5,
    csv: Annotated[Path | None, typer.Option(help="Also write every change to this file.")] = None,
) -> None:
    """Show what became faster, slower, wrong or missing between two runs, beyond noise."""
    from svmbench.report.comparison import Comparison, describe

    comparison = Comparison.of(before, after, threshold)
    print(describe(comparison))
    if csv:
        comparison.write(csv)
    failing = set(Failing) if Failing.ANY in (fail_on or ()) else set(fail_on or ())
    if any(change.kind in failing for change in comparison.changes):
        raise typer.Exit(1)
