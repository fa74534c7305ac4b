"""Figures of the rankings: relative times, ablations, performance profiles and critical differences."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svmbench.plotting import FAINT, INK
from svmbench.report.figures.axes import (
    draw_curves,
    log_axis,
    name_axis,
    percent_axis,
    ratio_tick,
    right_of,
    segments,
    set_ticks,
)
from svmbench.report.figures.canvas import SMALL, Canvas, Chart, Style, panels, samples, sentences
from svmbench.report.figures.layout import text_width
from svmbench.report.formatting import MARKS, file_name, listed, number, scientific, shortened
from svmbench.report.ranking import Ranking, Standing, ranking_numbers
from svmbench.report.statistics import LEVEL, RankTest, performance_ratios
from svmbench.text import printable

PROFILE_MARKERS = 4


def relative_times(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    rankings = [ranking for ranking in rankings if ranking.leader and len(ranking.standings) > 1]
    if not rankings:
        return
    axes = panels([f"to {ranking.title}" for ranking in rankings], "time relative to the first")
    rows = [[(standing.solver, standing) for standing in ranking.standings] for ranking in rankings]
    right = _draw_standings(canvas, axes, rows)
    standings = [standing for ranking in rankings for standing in ranking.standings]
    yield Chart(
        "ranking",
        "Time relative to the first-ranked solver",
        sentences(
            "Solvers are ordered by the share of problems that they solved, then by time.",
            _how_compared(standings, "the first"),
            not all(standing.eligible for standing in standings) and "Solvers with a hollow marker are not ranked.",
        ),
        axes,
        ranking_numbers(rankings),
        width=13,
        height=_height(canvas, rows),
        right=right,
        panel_targets=[ranking.target for ranking in rankings],
    )


def ablations(canvas: Canvas, entry: str, rankings: list[Ranking]) -> Iterator[Chart]:
    """A panel for each swept parameter, in which variants that differ in that parameter alone stand together."""
    study = canvas.study
    swept = {label: study.manifest.solvers[label].swept for label in study.sweeps[entry]}
    parameters = list(dict.fromkeys(name for values in swept.values() for name in values))
    varied = [name for name in parameters if len({_setting(values, [name]) for values in swept.values()}) > 1]
    rankings = [ranking for ranking in rankings if ranking.leader and varied]
    for target in study.targets:
        drawn = [(ranking, name) for ranking in rankings if ranking.target == target for name in varied]
        if not drawn:
            continue
        is_alone = len(drawn) == len(varied)
        titles = [f"by {name}" + ("" if is_alone else f", {ranking.title}") for ranking, name in drawn]
        axes = panels(titles, "time relative to the best variant")
        rows = [_by_parameter(ranking, name, varied, swept) for ranking, name in drawn]
        right = _draw_standings(canvas, axes, rows)
        shown = [ranking for ranking in rankings if ranking.target == target]
        numbers = ranking_numbers(shown)
        values = {f"parameter_{name}": [swept[label].get(name) for label in numbers["solver"]] for name in varied}
        yield Chart(
            canvas.name_at(f"sweep-{file_name(entry)}", target),
            f"Variants of {entry}, by time to {shown[0].criterion} {scientific(target)}",
            sentences(
                len(varied) > 1 and "Each panel groups the variants that differ in one parameter alone.",
                "The best variant is the fastest of those that solved the most problems.",
                _how_compared([standing for ranking in shown for standing in ranking.standings], "the best"),
            ),
            axes,
            numbers.assign(**values),
            width=13,
            height=_height(canvas, rows),
            right=right,
            target=target,
        )


Row = tuple[str, Standing | None]  # a label, and no standing if it is the heading of a group


def _setting(values: dict, names: Sequence[str]) -> str:
    """As a config writes it."""
    shown = [str(value).lower() if isinstance(value := values.get(name), bool) else value for name in names]
    return ", ".join(f"{name} = {value}" for name, value in zip(names, shown, strict=True))


def _by_parameter(ranking: Ranking, name: str, varied: list[str], swept: dict[str, dict]) -> list[Row]:
    standings = {standing.solver: standing for standing in ranking.standings}
    others = {label: _setting(swept[label], [n for n in varied if n != name]) for label in swept if label in standings}
    rows: list[Row] = []
    for heading, labels in groupby(
        sorted(others, key=lambda label: [*others.values()].index(others[label])), others.get
    ):
        rows += [(f"with {heading}", None)] if heading else []
        rows += [(_setting(swept[label], [name]), standings[label]) for label in labels]
    return rows


def _how_compared(standings: list[Standing], leader: str) -> str:
    return sentences(
        f"A relative time is a geometric mean over the problems that both it and {leader} solved, "
        "and stands beside the number of problems solved.",
        any(not np.isnan(standing.low) for standing in standings) and "Bars are 95% bootstrap intervals over datasets.",
        *(f"{mark} {meaning}" for mark, meaning in MARKS.items() if any(mark in s.relative_text for s in standings)),
    )


def _height(canvas: Canvas, rows: Sequence[Sequence[Row]]) -> float:
    return max(canvas.rows_height([label if standing else "" for label, standing in own]) for own in rows)


def _draw_standings(canvas: Canvas, axes: list[Axes], rows: Sequence[Sequence[Row]]) -> float:
    """Returns the width of the numbers that stand to the right of each panel."""
    extent = [[s.relative, s.low, s.high] for own in rows for _, s in own if s]
    notes = ["time, solved"]
    for panel, own in zip(axes, rows, strict=True):
        log_axis(panel, "x", extent, ratio_tick)
        name_axis(panel, canvas.wrapped([label if standing else "" for label, standing in own]))
        places = np.flatnonzero([standing is not None for _, standing in own])
        panel.plot(np.ones(3 * len(places)), segments(places - 0.5, places + 0.5), color=FAINT, linewidth=0.8)
        beside: Style = {
            "transform": right_of(panel, panel.transData),
            "va": "center",
            "size": SMALL * canvas.font_size,
        }
        panel.text(0.5, len(own) - 0.05, notes[0], color=FAINT, **beside)
        for row, (label, standing) in enumerate(own):
            if standing is None:
                heading = panel.text(0.02, row, shortened(printable(label), 40), **beside)
                heading.set_transform(panel.get_yaxis_transform())
                continue
            symbol = canvas.symbols[standing.solver]
            face = None if standing.eligible else "white"
            span = [standing.low, standing.relative, standing.high]
            panel.plot(span, [row] * 3, **symbol, markevery=[1], markerfacecolor=face)
            notes.append(f"{standing.relative_text}, {standing.solved_text}")
            panel.text(0.5, row, notes[-1], **beside)
    return 1.3 + max(map(text_width, notes))


def profiles(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    rankings = [ranking for ranking in rankings if ranking.leader and len(ranking.contenders) > 1]
    if not rankings:
        return
    steps = [_profile(ranking) for ranking in rankings]
    numbers = pd.concat(steps)
    symbols, end = canvas.symbols_of(numbers["solver"]), max(2.0, 1.5 * numbers["ratio"].max())
    axes = panels([f"to {ranking.title}" for ranking in rankings], "time relative to the fastest", "problems solved")
    # The solvers take turns along the axis, so that no marker lies on another.
    turns = np.geomspace(1, end, PROFILE_MARKERS * len(symbols) + 2)[1:-1].reshape(PROFILE_MARKERS, -1).T
    for panel, profile in zip(axes, steps, strict=True):
        log_axis(panel, "x", [1, end], ratio_tick)
        panel.set_xlim(end**-0.03, end)
        percent_axis(panel, "y", [0, 1])
        curves = []
        for (solver, symbol), marked in zip(symbols.items(), turns, strict=True):
            if len(own := profile[profile["solver"] == solver]):
                x = np.union1d(own["ratio"], [*marked, end])
                y = own["share"].to_numpy()[np.searchsorted(own["ratio"], x, side="right") - 1]
                places = (2 * np.searchsorted(x, marked)).tolist()
                curves.append((x.repeat(2)[1:], y.repeat(2)[:-1], symbol | {"markevery": places}))
        draw_curves(panel, curves)
    criterion = rankings[0].criterion
    yield Chart(
        f"profiles-{criterion}",
        f"Performance profiles, by time to a target {criterion}",
        sentences(
            "The share of problems that each solver solved within a factor of the fastest solver's time (Dolan and "
            "Moré). The left end shows how often it was the fastest, and the right end how often it succeeded at all.",
            *(_doubt(numbers, column) for column in _DOUBTS),
        ),
        axes,
        numbers,
        samples(symbols),
        width=24,
        height=14,
        panel_targets=[ranking.target for ranking in rankings],
    )


_DOUBTS = {"bound": "some times are only upper bounds", "disturbed": "other load lengthened some times"}


def _doubt(numbers: pd.DataFrame, column: str) -> str:
    solvers = numbers.loc[numbers[column], "solver"].unique().tolist()
    whom = listed(solvers) if len(solvers) <= 3 else f"{len(solvers)} of the solvers"
    return f"For {whom}, {_DOUBTS[column]}." if solvers else ""


def _key(ranking: Ranking) -> dict[str, object]:
    return {"task": ranking.task, "loss": ranking.loss, "target": ranking.target}


def _profile(ranking: Ranking) -> pd.DataFrame:
    ratios = performance_ratios(ranking.seconds[[standing.solver for standing in ranking.contenders]].to_numpy())
    curves = []
    for standing, own in zip(ranking.contenders, np.sort(ratios, axis=0).T, strict=True):
        corners = np.unique(np.append(own[np.isfinite(own)], 1))
        shares = np.searchsorted(own, corners, side="right") / len(own)
        curve = {"solver": standing.solver, "ratio": corners, "share": shares}
        curves.append(pd.DataFrame(_key(ranking) | curve | {name: getattr(standing, name) for name in _DOUBTS}))
    return pd.concat(curves)


def critical_differences(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    tested = [(ranking, ranking.test) for ranking in rankings if ranking.test]
    if not tested:
        return
    axes = panels([f"to {ranking.title}" for ranking, _ in tested])
    rows = [_draw_differences(canvas, panel, *pair) for panel, pair in zip(axes, tested, strict=True)]
    numbers = pd.DataFrame(
        _key(ranking)
        | {"solver": standing.solver, "mean_rank": test.mean_ranks[column], "friedman_p": test.friedman_p}
        | {"groups": " ".join(str(i + 1) for i, clique in enumerate(test.cliques()) if column in clique)}
        | {name: getattr(standing, name) for name in _DOUBTS}
        for ranking, test in tested
        for column, standing in enumerate(ranking.contenders)
    )
    solvers = numbers["solver"].unique().tolist()
    failed = any(standing.solved < standing.taken for ranking, _ in tested for standing in ranking.contenders)
    yield Chart(
        "critical-difference",
        "Critical differences",
        sentences(
            "Mean rank by time over the datasets, with the best on the left.",
            failed and "A failure counts as a loss.",
            "A black bar joins solvers that the tests can't tell apart"
            if numbers["groups"].any()
            else "The tests tell every two solvers apart",
        )
        + f" at the {LEVEL:.0%} level (Friedman, then Wilcoxon with Holm's correction)."
        + "".join(f" {doubt}" for column in _DOUBTS if (doubt := _doubt(numbers, column))),
        axes,
        numbers,
        height=max(rows) * canvas.rows_height(solvers) / len(solvers),
        panel_targets=[ranking.target for ranking, _ in tested],
    )


def _draw_differences(canvas: Canvas, panel: Axes, ranking: Ranking, test: RankTest) -> float:
    """Demšar's diagram, with all names on one side so that it fits a column. Returns its height in rows."""
    count, cliques, ranks = len(ranking.contenders), test.cliques(), test.mean_ranks
    order, left, foot = np.argsort(ranks, kind="stable"), 1 - 0.06 * count, count + 0.5 * len(cliques)
    solvers = [ranking.contenders[column].solver for column in order]
    # The best is lowest, so that no line crosses another.
    rows = np.arange(count)[::-1]
    for solver, rank, row in zip(solvers, ranks[order], rows, strict=True):
        panel.plot([left, rank, rank], [row, row, foot], **canvas.symbols[solver], markevery=[1])
    for level, clique in enumerate(cliques):
        ends = ranks[[clique[0], clique[-1]]] + np.array([-0.012, 0.012]) * count
        panel.plot(ends, [count - 0.2 + 0.5 * level] * 2, color=INK, linewidth=2.6)
    labels = [f"{name} ({rank:.1f})" for name, rank in zip(canvas.wrapped(solvers), ranks[order], strict=True)]
    friedman = "" if np.isnan(test.friedman_p) else f", Friedman p = {number(test.friedman_p)}"
    panel.set(xlim=(left, 1.03 * count), ylim=(foot, -0.5), xlabel=f"mean rank{friedman}")
    set_ticks(panel, "x", range(1, count + 1), map(str, range(1, count + 1)))
    set_ticks(panel, "y", rows, labels)
    return foot + 0.5
