"""Figures of the rankings: relative times, performance profiles and critical differences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svmbench.report.figures.axes import log_axis, name_axis, percent_axis, ratio_tick
from svmbench.report.figures.canvas import FAINT, INK, Canvas, Chart
from svmbench.report.formatting import number
from svmbench.report.ranking import HOW_RANKED, Ranking, ranking_numbers
from svmbench.report.statistics import LEVEL, RankTest, performance_ratios


def relative_times(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    rankings = [ranking for ranking in rankings if ranking.leader and len(ranking.standings) > 1]
    if not rankings:
        return
    numbers = ranking_numbers(rankings)
    solvers = ranking_numbers(rankings[::-1]).sort_values("eligible", ascending=False, kind="stable")
    order = solvers["solver"].unique().tolist()
    figure, axes = canvas.panels([r.title for r in rankings], height=5 + 1.7 * len(order), share_y=True)
    for panel, ranking in zip(axes, rankings, strict=True):
        panel.axvline(1, color=FAINT, linewidth=0.8)
        for standing in ranking.standings:
            row, symbol = order.index(standing.solver), canvas.symbol(standing.solver)
            panel.plot([standing.low, standing.high], [row, row], color=symbol["color"])
            panel.plot(standing.relative, row, **symbol, markerfacecolor=None if standing.rank else "white")
            if not standing.solved:
                place = panel.get_yaxis_transform()
                panel.text(
                    0.97,
                    row,
                    "none solved",
                    transform=place,
                    ha="right",
                    va="center",
                    size="small",
                    backgroundcolor="white",
                )
        log_axis(panel, "x", numbers[["relative", "low", "high"]], ratio_tick)
        name_axis(panel, order)
    canvas.label(axes, "time relative to the first")
    bars = " Bars are 95% bootstrap intervals over datasets." if numbers["low"].notna().any() else ""
    hollow = "" if numbers["eligible"].all() else " Hollow markers are solvers that are not ranked."
    yield Chart("ranking", "Time relative to the first-ranked solver", HOW_RANKED + bars + hollow, figure, numbers)


def profiles(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    rankings = [ranking for ranking in rankings if ranking.leader and len(ranking.contenders) > 1]
    if not rankings:
        return
    steps = [_profile(ranking) for ranking in rankings]
    numbers = pd.concat(steps)
    end = max(2.0, 1.5 * numbers["ratio"].max())
    figure, axes = canvas.panels([ranking.title for ranking in rankings], share_y=True)
    for panel, profile in zip(axes, steps, strict=True):
        curves = pd.concat([profile, profile.groupby("solver").tail(1).assign(ratio=end)])
        canvas.lines(panel, curves, "ratio", "share", drawstyle="steps-post", markevery=0.18)
        log_axis(panel, "x", [1, end], ratio_tick)
        panel.set_xlim(0.93, end)
        percent_axis(panel, "y", [0, 1])
    canvas.label(axes, "time over the fastest", "problems solved")
    canvas.solver_legend(figure, numbers["solver"])
    criterion = rankings[0].criterion
    yield Chart(
        f"profiles-{criterion}",
        f"Performance profiles, by time to each {criterion}",
        "The share of problems that each ranked solver solves within a factor of the fastest solver's time "
        "(Dolan and Moré). The left end shows how often it is the fastest, and the right end how often it "
        "succeeds at all.",
        figure,
        numbers,
    )


def _profile(ranking: Ranking) -> pd.DataFrame:
    solvers = [standing.solver for standing in ranking.contenders]
    ratios = performance_ratios(ranking.seconds[solvers].to_numpy())
    curves = []
    for solver, own in zip(solvers, np.sort(ratios, axis=0).T, strict=True):
        corners = np.unique(np.append(own[np.isfinite(own)], 1))
        shares = np.searchsorted(own, corners, side="right") / len(own)
        place = {"loss": ranking.loss, "target": ranking.target, "solver": solver}
        curves.append(pd.DataFrame(place | {"ratio": corners, "share": shares}))
    return pd.concat(curves)


def critical_differences(canvas: Canvas, rankings: list[Ranking]) -> Iterator[Chart]:
    tested = [(ranking, ranking.test) for ranking in rankings if ranking.test]
    if not tested:
        return
    heights = [7 + 0.75 * len(ranking.contenders) + 0.55 * len(test.cliques()) for ranking, test in tested]
    figure = canvas.figure(canvas.width, sum(heights))
    axes = figure.subplots(len(tested), squeeze=False, height_ratios=heights)[:, 0]
    for panel, (ranking, test) in zip(axes, tested, strict=True):
        _draw_differences(canvas, panel, ranking, test)
    numbers = pd.DataFrame(
        {"loss": ranking.loss, "target": ranking.target, "solver": standing.solver}
        | {"mean_rank": test.mean_ranks[column], "friedman_p": test.friedman_p}
        | {"groups": " ".join(str(i + 1) for i, clique in enumerate(test.cliques()) if column in clique)}
        for ranking, test in tested
        for column, standing in enumerate(ranking.contenders)
    )
    yield Chart(
        "critical-difference",
        "Critical differences",
        "Mean rank by time over the datasets; lower is faster. A bar joins solvers that the tests can't tell "
        f"apart at the {LEVEL:.0%} level (Friedman, then Wilcoxon with Holm's correction).",
        figure,
        numbers,
    )


def _draw_differences(canvas: Canvas, panel: Axes, ranking: Ranking, test: RankTest) -> None:
    count, cliques, ranks = len(ranking.contenders), test.cliques(), test.mean_ranks
    first_label, half = 1.0 + 0.4 * len(cliques), (count + 1) // 2
    left, right = 1 - 0.03 * count, 1.03 * count
    for place, column in enumerate(np.argsort(ranks, kind="stable")):
        solver, on_left = ranking.contenders[column].solver, place < half
        edge, depth = (left, first_label + place) if on_left else (right, first_label + count - 1 - place)
        panel.plot([ranks[column], ranks[column], edge], [0, depth, depth], color=canvas.colours[solver])
        panel.plot(ranks[column], 0, **canvas.symbol(solver), clip_on=False, zorder=4)
        label = f"{canvas.names[solver]} ({ranks[column]:.1f})"
        align, offset = ("right", -3) if on_left else ("left", 3)
        panel.annotate(label, (edge, depth), (offset, 0), textcoords="offset points", ha=align, va="center")
    for level, clique in enumerate(cliques):
        panel.plot(ranks[[clique[0], clique[-1]]], [0.55 + 0.4 * level] * 2, color=INK, linewidth=2.6)
    friedman = "" if np.isnan(test.friedman_p) else f", Friedman p = {number(test.friedman_p)}"
    panel.set_title(f"{ranking.title}: {ranking.datasets} datasets{friedman}", loc="center", pad=2.2 * canvas.font_size)
    panel.set(xlim=(left, right), ylim=(first_label + half - 0.2, 0), xticks=range(1, count + 1), yticks=[])
    panel.tick_params(top=True, labeltop=True, labelbottom=False, bottom=False, length=3)
    panel.spines[["left", "right", "bottom"]].set_visible(False)
    panel.grid(visible=False)
