"""A comparison of two runs, for the terminal."""

from itertools import groupby
from typing import get_args

import pandas as pd

from svmbench.report.comparison import Change, Comparison, Kind
from svmbench.report.formatting import interval, listed, ratio, scientific, shortened
from svmbench.report.study import Study
from svmbench.report.tables.table import Table
from svmbench.report.tables.text import paragraph, printable, text_table
from svmbench.text import counted

LINES_PER_KIND = 25


def describe(comparison: Comparison) -> str:
    by_kind = {kind: [change for change in comparison.changes if change.kind == kind] for kind in get_args(Kind)}
    counts = [f"{len(changes):,} {kind}" for kind, changes in by_kind.items() if changes]
    sections = [
        f"Before: {_name(comparison.before)}\nAfter:  {_name(comparison.after)}",
        *map(paragraph, _warnings(comparison.before, comparison.after)),
        _trends(comparison),
        *(_section(kind, changes) for kind, changes in by_kind.items() if changes),
        f"Changes: {listed(counts)}." if counts else f"No change beyond noise ({comparison.threshold:g}×).",
    ]
    return "\n\n".join(filter(None, sections))


def _name(study: Study) -> str:
    return printable(f"{study.results.folder} (experiment {study.id}, {counted(len(study.runs), 'run')})")


def _warnings(before: Study, after: Study) -> list[str]:
    differences = []
    if before.machines.keys() != after.machines.keys() or len(after.machines) > 1:
        old, new = (listed(f"{m.cpu} ({key})" for key, m in study.machines.items()) for study in (before, after))
        differences.append(f"The times come from different machines: {old}, then {new}.")
    if (threads := [int(study.runs["threads"].max()) for study in (before, after)])[0] != threads[1]:
        differences.append(f"Fits had {counted(threads[0], 'thread')}, then {threads[1]}.")
    return [f"{difference} A change in time may not be the solver's." for difference in differences]


def _trends(comparison: Comparison) -> str:
    rows = [(t.solver, f"{t.runs:,}", ratio(t.ratio), interval(t.low, t.high)) for t in comparison.trends]
    header = ("Solver", "Solved in both", "Time after / before", "95% interval")
    return text_table(Table("trends", "", header, list(rows), pd.DataFrame(), labels=1)) if rows else ""


def _section(kind: str, changes: list[Change]) -> str:
    # A solver or dataset that came or went is one line, not hundreds.
    together = groupby(
        sorted(changes, key=lambda c: (bool(c.dataset), c.solver, c.detail)), lambda c: (c.solver, c.detail)
    )
    lines = [
        printable(f"  {solver}{_where(list(group))}: {shortened(detail, 160)}") for (solver, detail), group in together
    ]
    if len(lines) > LINES_PER_KIND:
        lines[LINES_PER_KIND:] = [f"  and {len(lines) - LINES_PER_KIND:,} more; --csv writes them all"]
    return "\n".join([kind.capitalize(), *lines])


def _where(changes: list[Change]) -> str:
    first = changes[0]
    if first.target_gap is None:
        return ""
    runs = counted(sum(change.runs for change in changes), "run")
    if len(changes) > 1:
        return f" on {listed(dict.fromkeys(change.dataset for change in changes))} ({runs})"
    return f" on {first.dataset}, {first.kernel}, {first.loss}, gap {scientific(first.target_gap)} ({runs})"
