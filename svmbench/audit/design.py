"""Checks that runs.csv is the experiment that the config describes: no row left out, no solver favoured."""

from collections import Counter
from collections.abc import Iterator
from itertools import product

from svmbench.audit.findings import Finding, Row, identity, place_of, rows_of, shown
from svmbench.config.schema import Config
from svmbench.experiment.records import PROBLEM, Results
from svmbench.experiment.records.rows import KERNEL_PARAMETERS

PARAMETERS = ("C", *KERNEL_PARAMETERS)
_KEY = (*PROBLEM, "solver", "target_gap")
_SHARED = (*PARAMETERS, "time_limit", "threads")


def check_rows(config: Config, dataset: str, splits: int, rows: list[Row]) -> Iterator[Finding]:
    """The dataset has one row for each kernel, loss, split, solver and target."""
    kernels, solvers = ([entry.label for entry in entries] for entries in (config.kernels, config.solvers))
    unseen = dict.fromkeys(product([dataset], kernels, config.loss, range(splits), solvers, config.gaps), True)
    for row in rows:
        if not unseen.pop(tuple(row[column] for column in _KEY), False):
            yield Finding("wrong", place_of(row), "is a repeat, or is not in the config")
    for key in unseen:
        yield Finding("wrong", "runs.csv", f"has no row for {identity(dict(zip(_KEY, key, strict=True)))}")


def check_parameters(rows: list[Row], chosen: Row | None) -> Iterator[Finding]:
    """Every solver faced the problem that cross-validation chose, under the same limits."""
    for column in _SHARED:
        usual = Counter(shown(row[column]) for row in rows).most_common(1)[0][0]
        source = "the problem's other rows have"
        if chosen and column in chosen and usual != "empty":
            usual, source = shown(chosen[column]), "cv.csv chose"
        for row in rows:
            if shown(row[column]) != usual:
                yield Finding("wrong", place_of(row), f"{column} is {shown(row[column])}, but {source} {usual}")


def choices(results: Results, config: Config) -> dict[tuple[object, ...], Row]:
    """For each problem, the row of cv.csv that all solvers were given."""
    cv = results.cv
    chosen = rows_of(cv[cv["chosen"] & (cv["solver"] == config.selection.shared.solver)])
    return {problem_of(row): row for row in chosen}


def problem_of(row: Row) -> tuple[object, ...]:
    return tuple(row[column] for column in PROBLEM)
