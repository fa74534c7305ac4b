"""Checks that the tables agree with the config and with each other: no row left out, and no solver favoured."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import itemgetter

from svmbench.audit.findings import Finding, Row, grouped, identity, place_of, place_of_all, shown
from svmbench.experiment.design import Design
from svmbench.experiment.measure.tolerance import OVERRUN
from svmbench.experiment.records import PROBLEM
from svmbench.experiment.records.rows import PARAMETERS
from svmbench.experiment.select import Validation

_KEY = (*PROBLEM, "solver", "target_gap")
_ROUNDING = 1e-8  # of a table that was opened and saved again


def check_rows(design: Design, splits: int, rows: list[Row]) -> Iterator[Finding]:
    """The dataset has the rows of its design, each once."""
    unseen = dict.fromkeys(design.rows(splits), True)
    for row in rows:
        if not unseen.pop(itemgetter(*_KEY)(row), False):
            yield Finding("wrong", place_of(row), "is a repeat, or is not in the config")
    for key in unseen:
        yield Finding("wrong", "runs.csv", f"has no row for {identity(dict(zip(_KEY, key, strict=True)))}")


def check_limits(design: Design, rows: list[Row], n_train: int) -> Iterator[Finding]:
    """One problem's fits had the config's limits, and no row claims what its limits rule out."""
    config = design.config
    given = {"time_limit": config.limits.seconds_for(n_train), "threads": config.timing.threads}
    for column, value in given.items():
        yield from _differing(rows, column, value, "the config gives")
    for own in grouped(rows, itemgetter("machine")).values():  # the default follows the machine's memory
        source = "the config gives" if config.limits.memory_mb else "the problem's other rows have"
        yield from _differing(own, "memory_limit_mb", config.limits.memory_mb or _usual(own, "memory_limit_mb"), source)
    for row in rows:
        seconds, low, high = row["seconds"], row["seconds_low"], row["seconds_high"]
        if row["status"] == "solved" and not 0 < seconds <= OVERRUN * row["time_limit"] * (1 + _ROUNDING):
            text = f"status is solved, but seconds is {shown(seconds)} for a limit of {row['time_limit']:g}"
            yield Finding("wrong", place_of(row), text)
        elif seconds < low * (1 - _ROUNDING) or seconds > high * (1 + _ROUNDING):
            text = f"seconds is {shown(seconds)}, but its fits took from {shown(low)} to {shown(high)}"
            yield Finding("wrong", place_of(row), text)


def check_order_of_times(rows: list[Row]) -> Iterator[Finding]:
    """A fit that meets a target meets every looser one."""
    for own in grouped(rows, itemgetter("solver")).values():
        for looser, tighter in pairwise(sorted(own, key=itemgetter("target_gap"), reverse=True)):
            if tighter["status"] != "solved":
                continue
            if looser["status"] != "solved":
                yield Finding("wrong", place_of(looser), f"status is {looser['status']}, but a tighter gap is solved")
            elif looser["seconds"] > tighter["seconds"] * (1 + _ROUNDING):
                yield Finding("wrong", place_of(looser), "seconds is above that of a tighter gap")


def check_choice(validation: Validation, rows: list[Row], cv: list[Row]) -> Iterator[Finding]:
    """cv.csv holds the problem's whole grid, its rule picks the chosen row, and every solver was given that."""
    if all(math.isnan(row["C"]) for row in rows) and not cv:
        return  # the problem could not be set, which its rows say
    if validation.candidates == 1:
        chosen, source = validation.only_choice().model_dump(), "the config gives"
    else:
        faults = list(_faults_of_grid(validation, cv))
        yield from (Finding("wrong", place_of_all(cv, "cv.csv") if cv else "cv.csv", fault) for fault in faults)
        if sum(row["chosen"] for row in cv) != 1:
            return
        chosen, source = dict(next(row for row in cv if row["chosen"])), "cv.csv chose"
    for column in (*PARAMETERS, "balanced"):
        yield from _differing(rows, column, chosen[column], source)


def _faults_of_grid(validation: Validation, cv: list[Row]) -> Iterator[str]:
    choices = (
        validation.choice(kernel, C, epsilon, False).model_dump()
        for kernel in validation.kernels
        for C in validation.Cs
        for epsilon in validation.epsilons or [None]
    )
    expected = Counter(map(_parameters, choices))
    if len(cv) != expected.total():
        problem = f"{validation.data.dataset.name}, {validation.grid.kernel.label}, split {validation.split}"
        yield f"has {len(cv)} candidates for {problem}, but the config gives {expected.total()}"
        return
    if Counter(map(_parameters, cv)) != expected:
        yield "the candidates are not those of the config"
    if len(chosen := [row for row in cv if row["chosen"]]) != 1:
        yield f"{len(chosen)} candidates are chosen"
    elif scored := [row for row in cv if not math.isnan(row["score"])]:
        best = max(scored, key=itemgetter("score"))
        # A standard error is at most this, whatever the number of folds.
        allowance = best["score_std"] if validation.grid.selection.rule == "one-se" else 0
        if not chosen[0]["score"] >= best["score"] - allowance - _ROUNDING * abs(best["score"]):
            yield f"the chosen score is {shown(chosen[0]['score'])}, but line {best['line']} has {shown(best['score'])}"


def _parameters(row: Row) -> tuple[str, ...]:
    """To six digits, as `gamma: scale` is a sum that another processor rounds differently."""
    return tuple(f"{math.nan if row[name] is None else row[name]:.6g}" for name in PARAMETERS)


def _usual(rows: list[Row], column: str) -> float:
    return Counter(row[column] for row in rows).most_common(1)[0][0]


def _differing(rows: list[Row], column: str, value: float | None, source: str) -> Iterator[Finding]:
    for row in rows:
        if not (math.isclose(row[column], value or 0, rel_tol=_ROUNDING) or shown(row[column]) == shown(value)):
            yield Finding("wrong", place_of(row), f"{column} is {shown(row[column])}, but {source} {shown(value)}")
