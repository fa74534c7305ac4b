"""Figures of each measure by dataset and kernel."""

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from svmbench.report.figures import axes as scales
from svmbench.report.figures.axes import percent_axis
from svmbench.report.figures.canvas import FAINT, Canvas, Chart
from svmbench.report.findings import ONE_SPLIT
from svmbench.report.formatting import scientific, short_names


@dataclass(frozen=True)
class Measure:
    name: str
    column: str
    title: str
    label: str
    scale: Callable[[Axes, scales.Side, pd.DataFrame], None]
    floor: float = 0
    note: str = ""


MEASURES = (
    Measure("runtime", "seconds", "Runtime", "time", partial(scales.log_axis, label=scales.time_tick)),
    Measure("accuracy", "accuracy", "Test accuracy", "test accuracy", scales.percent_axis),
    Measure("sparsity", "support_fraction", "Sparsity", "support vectors / rows", scales.percent_axis),
    Measure(
        *("gap", "gap", "Gap reached", "relative gap"),
        scale=partial(scales.log_axis, label=scientific),
        floor=scales.SMALLEST_GAP,
        note="The dashed line is the target. A solver with no dual point shows its suboptimality.",
    ),
    Measure(
        *("memory", "peak_mb", "Peak memory", "peak memory (MB)"),
        scale=scales.log_axis,
        floor=scales.SMALLEST_MEGABYTES,
        note=f"Memory leaves out the data and libraries, and is drawn no lower than {scales.SMALLEST_MEGABYTES} MB.",
    ),
)


def by_dataset(canvas: Canvas, measure: Measure) -> Iterator[Chart]:
    study = canvas.study
    spread = study.tightest_of(measure.column).dropna(subset=f"{measure.column}_mean")
    if spread.empty:
        return
    solvers = [solver for solver in study.solvers if (spread["solver"] == solver).any()]
    settings = [setting for setting in study.panel_order if (spread["setting"] == setting).any()]
    row_height = 1.1 + 0.46 * len(solvers)
    fitting = int(canvas.fitting_height(len(settings)) / row_height)
    # Every part of the figure has the same scale.
    extent = spread[[f"{measure.column}_min", f"{measure.column}_max"]].clip(lower=measure.floor)
    for suffix, part, rows in in_parts(spread, max(fitting, 3)):
        datasets = rows["dataset"].unique().tolist()
        figure, axes = canvas.panels(settings, height=5 + max(row_height * len(datasets), 6), share_y=True)
        for panel, setting in zip(axes, settings, strict=True):
            _draw_dots(canvas, panel, rows[rows["setting"] == setting], measure, datasets, solvers)
            if measure.column == "gap":
                panel.axvline(study.targets[-1], color=FAINT, linestyle="--", linewidth=0.8)
                extent = extent.assign(target=study.targets[-1])
            measure.scale(panel, "x", extent)
            scales.name_axis(panel, datasets)
        canvas.label(axes, measure.label)
        canvas.solver_legend(figure, solvers)
        markers = "Markers are means over the splits, and lines their range." if study.several_splits else ONE_SPLIT
        caption = " ".join(filter(None, [markers, hollow_note(rows), measure.note]))
        title = f"{measure.title} at target gap {scientific(study.targets[-1])}{part}"
        yield Chart(measure.name + suffix, title, caption, figure, rows)


def hollow_note(rows: pd.DataFrame) -> str:
    missed = (rows["solved"] < rows["splits"]).any()
    return "A hollow marker means that the solver missed the target on at least one split." if missed else ""


def in_parts(spread: pd.DataFrame, most: int) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The rows in even parts of at most `most` datasets, each with an ending for its name and title."""
    datasets = np.array(spread["dataset"].unique().tolist(), dtype=object)
    count = math.ceil(len(datasets) / most)
    for index, names in enumerate(np.array_split(datasets, count), start=1):
        endings = (f"-{index}", f", part {index} of {count}") if count > 1 else ("", "")
        yield *endings, spread[spread["dataset"].isin(names)]


def _draw_dots(
    canvas: Canvas, panel: Axes, rows: pd.DataFrame, measure: Measure, datasets: list[str], solvers: list[str]
) -> None:
    for solver, own in rows.groupby("solver", sort=False):
        offset = (solvers.index(solver) - (len(solvers) - 1) / 2) / (len(solvers) + 1.6)
        y = np.array([datasets.index(name) + offset for name in own["dataset"]])
        mean, low, high = (
            np.maximum(own[f"{measure.column}_{how}"].to_numpy(), measure.floor) for how in ("mean", "min", "max")
        )
        panel.plot(segments(low, high), segments(y, y), color=canvas.colours[solver], linewidth=0.8)
        draw_markers(canvas, panel, own, mean, y)


def segments(starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
    """One line broken by NaN draws much faster than a line for each segment."""
    return np.column_stack([starts, ends, np.full(np.shape(starts), np.nan)]).ravel()


def draw_markers(canvas: Canvas, panel: Axes, own: pd.DataFrame, x: np.ndarray, y: np.ndarray) -> None:
    """One solver's markers, hollow where it missed the target."""
    solved = own["solved"].to_numpy() == own["splits"].to_numpy()
    style: dict[str, Any] = canvas.symbol(own["solver"].iloc[0]) | {"markersize": 0.44 * canvas.font_size}
    for chosen, face in [(solved, None), (~solved, "white")]:
        if chosen.any():
            panel.plot(x[chosen], y[chosen], **style, markerfacecolor=face, markeredgewidth=0.7, zorder=3)


X, Y = "support_fraction_mean", "accuracy_mean"
DATASETS_PER_FIGURE = 15
# Where a number may go, in ems from its point: the nearest places first.
_TURNS = np.exp(2j * np.pi * np.array([0, 4, 2, 6, 1, 3, 7, 5]) / 8)
_PLACES = np.outer([1.0, 1.9, 2.8], _TURNS).ravel()


def accuracy_against_sparsity(canvas: Canvas) -> Iterator[Chart]:
    study = canvas.study
    spread = study.tightest_of("accuracy", "support_fraction").dropna(subset=[X, Y])
    if spread.empty:
        return
    for suffix, part, rows in in_parts(spread, DATASETS_PER_FIGURE):
        codes, datasets = pd.factorize(rows["dataset"])
        groups = dict(iter(rows.assign(number=codes + 1).groupby("setting", sort=False)))
        figure, axes = canvas.panels(list(groups), height=min(24, canvas.fitting_height(len(groups))), share_y=True)
        for panel, points in zip(axes, groups.values(), strict=True):
            centres = points.groupby("number")[[X, Y]].transform("median")
            panel.plot(segments(centres[X], points[X]), segments(centres[Y], points[Y]), color=FAINT, linewidth=0.4)
            for _, own in points.groupby("solver", sort=False):
                draw_markers(canvas, panel, own, own[X].to_numpy(), own[Y].to_numpy())
            percent_axis(panel, "x", [0, 1])
            percent_axis(panel, "y", rows[Y])
        canvas.label(axes, "support vectors / rows", "test accuracy")
        canvas.solver_legend(figure, rows["solver"])
        key = ", ".join(f"{i}:\N{NO-BREAK SPACE}{name}" for i, name in enumerate(short_names(datasets), start=1))
        width = int(2 * figure.get_figwidth() * 72 / canvas.font_size)
        figure.supxlabel(textwrap.fill(key, width, break_on_hyphens=False), size="small")
        canvas.settle(figure)
        for panel, points in zip(axes, groups.values(), strict=True):
            _number_points(panel, points, canvas.font_size)
        yield Chart(
            f"accuracy-sparsity{suffix}",
            f"Accuracy against sparsity at target gap {scientific(study.targets[-1])}{part}",
            "Numbers are datasets. Solvers that reach the optimum find the same model, so their markers "
            f"coincide; a thin line ties any other marker to its dataset. {hollow_note(rows)}".strip(),
            figure,
            rows,
        )


def _number_points(panel: Axes, points: pd.DataFrame, font_size: float) -> None:
    """Puts each number at the nearest place inside the panel that is clear of markers and other numbers."""
    em = panel.figure.dpi / 72 * font_size

    def on_paper(rows: pd.DataFrame) -> np.ndarray:
        return panel.transData.transform(rows[[X, Y]]) @ [1, 1j] / em

    centres = points.groupby("number")[[X, Y]].median()
    taken, inside = on_paper(points), panel.bbox.padded(-0.5 * em)
    for (number, point), centre in zip(centres.iterrows(), on_paper(centres), strict=True):
        spots = centre + _PLACES
        room = np.abs(spots[:, None] - taken).min(axis=1).clip(max=0.95)
        best = np.argmax(room * [inside.contains(spot.real * em, spot.imag * em) for spot in spots])
        taken, offset = np.append(taken, spots[best]), _PLACES[best]
        leader = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.5, "shrinkA": 0}
        panel.annotate(
            str(number),
            (point[X], point[Y]),
            (offset.real * font_size, offset.imag * font_size),
            textcoords="offset points",
            ha="center",
            va="center",
            size="small",
            bbox={"pad": 0, "alpha": 0},
            arrowprops=leader if best >= len(_TURNS) else None,
        )
