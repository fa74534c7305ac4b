"""`svmbench verify` and `cite`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

MOST_SHOWN = 50

Folder = Annotated[Path, typer.Argument(help="A results folder, such as results/demo.")]


class Part(StrEnum):
    methods = "methods"
    bibtex = "bibtex"


@commands.command()
def verify(
    folder: Folder,
    data: Annotated[
        list[Path] | None,
        typer.Option(exists=True, file_okay=False, help="A folder with the data files; may be repeated."),
    ] = None,
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Also select and solve again, and compare. Runs the plugins.")
    ] = False,
    with_plugins: Annotated[
        bool, typer.Option("--with-plugins", help="Run the plugins, which a custom kernel needs.")
    ] = False,
) -> None:
    """Recompute every certificate and accuracy from the stored solutions and the data.

    Exits with 1 if something is wrong, and with 2 if something could not be checked.
    """
    from svmbench.audit import verify
    from svmbench.experiment.records import Results

    results = Results.open(folder)
    counts: Counter[str] = Counter()
    for finding in verify.verify(results, data or (), with_plugins, rerun):
        counts[finding.kind] += 1
        if counts[finding.kind] <= MOST_SHOWN:
            print(finding, flush=True)
    for kind, count in counts.items():
        if count > MOST_SHOWN:
            print(f"{kind}: {count - MOST_SHOWN:,} more are not shown")
    experiment = f"Experiment {results.manifest.experiment_id}"
    if counts["wrong"]:
        print(f"{experiment} does NOT verify.")
        raise typer.Exit(1)
    if counts["unchecked"]:
        print(f"{experiment} is NOT verified: nothing was found wrong, but not all could be checked.")
        raise typer.Exit(2)
    solutions = (results.runs["solution"] != "").sum()
    again = " A rerun agrees." if rerun else ""
    print(f"{experiment} verifies: {len(results.runs):,} rows, {solutions:,} of them with a solution.{again}")


@commands.command()
def cite(folder: Folder, only: Annotated[Part | None, typer.Option(help="Print just this part.")] = None) -> None:
    """Print a methods paragraph for a run, and BibTeX for svmbench and the solvers and datasets used."""
    from svmbench.audit.methods import bibliography, methods_paragraph
    from svmbench.experiment.records import Results

    results = Results.open(folder)
    parts = {Part.methods: methods_paragraph(results), Part.bibtex: bibliography(results.manifest)}
    print(parts[only] if only else "\n\n".join(parts.values()))
