"""Curves of what each solver pays for a smaller gap, for more rows and for a larger C."""

import math
from collections.abc import Iterator

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from svmbench.report.figures.axes import SMALLEST_GAP, SMALLEST_MEGABYTES, grid_axis, log_axis, percent_axis, time_tick
from svmbench.report.figures.canvas import Canvas, Chart
from svmbench.report.findings import SLACK_PENALTY
from svmbench.report.formatting import exponent, file_name, number, scientific
from svmbench.report.statistics import HOW_FITTED, growth_exponents
from svmbench.text import counted


def convergence(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    study = canvas.study
    attempts = study.attempts[(study.attempts["dataset"] == dataset) & (study.attempts["split"] == 0)]
    reached = attempts["gap"].fillna(attempts["suboptimality"]).clip(lower=SMALLEST_GAP)
    attempts = attempts.assign(reached=reached).dropna(subset=["reached", "seconds"]).sort_values("seconds")
    # Fits start from cold, so the curve is made of those that no faster fit beats.
    best = attempts[attempts["reached"] == attempts.groupby(["setting", "solver"])["reached"].cummin()]
    best = best.drop_duplicates(["setting", "solver", "reached"])
    if best.empty:
        return
    settings = [setting for setting in study.panel_order if (best["setting"] == setting).any()]
    figure, axes = canvas.panels(settings, share_y=True)
    for panel, setting in zip(axes, settings, strict=True):
        rows = best[best["setting"] == setting]
        canvas.lines(panel, rows[rows["gap"].notna()], "seconds", "reached")
        canvas.lines(panel, rows[rows["gap"].isna()], "seconds", "reached", linestyle=":")
        log_axis(panel, "x", best["seconds"], time_tick)
        log_axis(panel, "y", [*best["reached"], *study.targets], scientific)
    canvas.label(axes, "time", "relative gap")
    canvas.solver_legend(figure, best["solver"])
    without_dual = " Dotted lines are suboptimality." if best["gap"].isna().any() else ""
    yield Chart(
        f"convergence-{file_name(dataset)}",
        f"Gap against time on {dataset}",
        "Each marker is a separate fit of the first split, from cold, at another tolerance. A fit is left "
        f"out if a faster one reached as small a gap.{without_dual}",
        figure,
        best.drop(columns="reached").sort_values(["setting", "solver", "seconds"]),
    )


def _not_drawn(rows: pd.DataFrame) -> str:
    """The fits that missed the target. Those with no solution to find are no solver's fault."""
    missed = rows[~rows["status"].isin(["solved", "infeasible"])].groupby(["solver", "status"], sort=False).size()
    causes = [f"{counted(count, 'fit')} of {solver} ({status})" for (solver, status), count in missed.items()]
    note = "Only fits that reached the target are drawn"
    note += f", which leaves out {', '.join(causes)}." if causes else "."
    if (rows["status"] == "infeasible").any():
        note += " The hard margin (C = inf) has no solution where the classes can't be separated."
    return note


def _solved(canvas: Canvas, frame: pd.DataFrame, dataset: str) -> Iterator[tuple[str, str, pd.DataFrame, pd.DataFrame]]:
    """For each kernel with a solved fit: a file name, a description, those fits, and all."""
    target = scientific(canvas.study.manifest.config["studies"]["gap"])
    losses = canvas.study.losses
    loss = f", {losses[0]} loss" if len(losses) > 1 else ""  # the studies take the first
    for kernel, rows in canvas.study.shown(frame[frame["dataset"] == dataset]).groupby("kernel", sort=False):
        solved = rows[rows["status"] == "solved"]
        if not solved.empty:
            name = f"{file_name(dataset)}+{file_name(kernel)}"
            yield name, f"{dataset}, {kernel} kernel{loss}, to gap {target}", solved, rows


def scaling(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    for name, where, solved, rows in _solved(canvas, canvas.study.results.scaling, dataset):
        exponents = growth_exponents(rows)
        solved = solved.merge(exponents).sort_values("n_train", kind="stable")
        solved = solved.assign(peak_mb=solved["peak_mb"].clip(lower=SMALLEST_MEGABYTES))
        figure, axes = canvas.panels(["time", "peak memory (MB)"], height=21)
        for panel, cost, tick in zip(axes, ["seconds", "peak_mb"], [time_tick, number], strict=True):
            canvas.lines(panel, solved, "n_train", cost)
            log_axis(panel, "x", rows["n_train"])
            sizes = sorted(rows["n_train"].unique())
            labelled = sizes[:: -math.ceil(len(sizes) / 5)]
            panel.set_xticks(labelled, list(map(number, labelled)))
            log_axis(panel, "y", solved[cost], tick)
            _list_exponents(canvas, panel, solved.groupby("solver", sort=False)[f"{cost}_exponent"].first())
        canvas.label(axes, "training rows n")
        canvas.solver_legend(figure, solved["solver"])
        caption = f"{_not_drawn(rows)} {HOW_FITTED} Memory is drawn no lower than {SMALLEST_MEGABYTES} MB."
        yield Chart(f"scaling-{name}", f"Cost against size: {where}", caption, figure, rows.merge(exponents, "left"))


def _list_exponents(canvas: Canvas, panel: Axes, exponents: pd.Series) -> None:
    fitted = exponents.dropna().sort_values(ascending=False)
    if not fitted.empty:
        handles = [Line2D([], [], **canvas.symbol(solver)) for solver in fitted.index]
        labels = list(map(exponent, fitted))
        panel.legend(
            handles,
            labels,
            title="slope",
            loc="upper left",
            bbox_to_anchor=(1, 1),
            borderaxespad=0,
            handlelength=1,
        )


def path(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    for name, where, solved, rows in _solved(canvas, canvas.study.results.path, dataset):
        Cs = sorted(rows["C"].unique())
        solved = solved.assign(place=solved["C"].map(Cs.index)).sort_values("place", kind="stable")
        figure, axes = canvas.panels(["time", "margin", "support vectors / rows"])
        for panel, column in zip(axes, ["seconds", "margin", "support_fraction"], strict=True):
            canvas.lines(panel, solved, "place", column)
            grid_axis(panel, "x", Cs, most=4)
            panel.set_xlim(-0.4, len(Cs) - 0.6)
        log_axis(axes[0], "y", solved["seconds"], time_tick)
        log_axis(axes[1], "y", solved["margin"])
        percent_axis(axes[2], "y", solved["support_fraction"])
        canvas.label(axes, "C")
        canvas.solver_legend(figure, solved["solver"])
        caption = (
            f"Each fit starts from cold. {_not_drawn(rows)} The margin is 2/‖f‖; solvers that agree lie on one "
            f"curve. {SLACK_PENALTY}"
        )
        yield Chart(f"path-{name}", f"Along C: {where}", caption, figure, rows)
