"""What goes on a panel: axes with few, plain ticks, curves that don't hide each other, and marks of doubt."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator
from matplotlib.transforms import Affine2D, BboxTransformTo, ScaledTranslation, Transform, blended_transform_factory
from numpy.typing import ArrayLike

from svmbench.plotting import INK, Legend
from svmbench.report.figures.canvas import Style
from svmbench.report.formatting import AT_MOST, DISTURBED, NOT_UNIQUE, Format, number

Side = Literal["x", "y"]

# What is smaller is rounding error, or below what the memory meter resolves.
SMALLEST_GAP, SMALLEST_MEGABYTES = 1e-14, 0.1


def time_tick(seconds: float) -> str:
    return f"{number(seconds * 1000)} ms" if seconds < 1 else f"{number(seconds)} s"


def ratio_tick(value: float) -> str:
    return f"{number(value)}×"


def set_ticks(panel: Axes, side: Side, places: Iterable[float], labels: Iterable[str]) -> None:
    """As `Axis.set_ticks`, without making the tick objects, which are never drawn."""
    axis = panel.xaxis if side == "x" else panel.yaxis
    axis.set_major_locator(FixedLocator(list(places)))
    axis.set_major_formatter(FixedFormatter(list(labels)))


def log_axis(panel: Axes, side: Side, values: ArrayLike, label: Format = number) -> None:
    """A logarithmic axis that covers the values."""
    numbers = np.asarray(values, dtype=float)
    logs = np.log10(numbers[np.isfinite(numbers) & (numbers > 0)])
    low, high = (logs.min(), logs.max()) if len(logs) else (0.0, 0.0)
    margin = max(0.06 * (high - low), (0.7 - (high - low)) / 2)
    low, high = low - margin, high + margin
    ticks = _log_ticks(low, high, most=5 if side == "x" else 6)
    panel.set(**{f"{side}scale": "log", f"{side}lim": (10**low, 10**high)})
    set_ticks(panel, side, ticks, map(label, ticks))


def _log_ticks(low: float, high: float, most: int) -> list[float]:
    """The finest round ticks, between 10**low and 10**high, of which there are at most `most`."""
    decades = range(math.floor(low), math.ceil(high) + 1)
    choices = [[(m, e) for e in decades for m in mantissas] for mantissas in [(1, 2, 5), (1, 3)]]
    choices += [[(1, e) for e in decades if e % stride == 0] for stride in range(1, len(decades) + 1)]
    inside = ([float(f"{m}e{e}") for m, e in ticks if low <= math.log10(m) + e <= high] for ticks in choices)
    return next(ticks for ticks in inside if len(ticks) <= most)


def linear_axis(panel: Axes, side: Side, values: ArrayLike, percent: bool = False) -> None:
    """A linear axis that covers the values. Percentages get no tick beyond their data's own side of 0 and 100%."""
    numbers = np.asarray(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    least, most = (numbers.min(), numbers.max()) if len(numbers) else (0.0, 1.0)
    margin = max(0.07 * (most - least), 0.011 if percent else 0.011 * abs(most)) or 1
    low, high = least - margin, most + margin
    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    scale, unit = (100, "%") if percent else (1, "")
    decimals = max(0, -math.floor(math.log10(scale * (ticks[1] - ticks[0])) + 1e-9))
    last = min(high, 1 + 1e-9) if percent and most <= 1 else high
    ticks = [tick for tick in ticks if (max(low, -1e-9) if least >= 0 else low) <= tick <= last]
    is_plain = decimals <= 4 and abs(most) < 1e6
    labels = [f"{scale * tick:z,.{decimals}f}{unit}" if is_plain else f"{tick:z.4g}" for tick in ticks]
    set_ticks(panel, side, ticks, labels)
    panel.set(**{f"{side}lim": (low, high)})


def percent_axis(panel: Axes, side: Side, fractions: ArrayLike) -> None:
    linear_axis(panel, side, fractions, percent=True)


def name_axis(panel: Axes, names: Sequence[str]) -> None:
    """A row for each name, from the top down, on alternating bands."""
    set_ticks(panel, "y", range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
    bands = [[(0, row - 0.5), (1, row - 0.5), (1, row + 0.5), (0, row + 0.5)] for row in range(1, len(names), 2)]
    panel.add_artist(PolyCollection(bands, facecolors="#f3f4f6", zorder=0, transform=panel.get_yaxis_transform()))


def grid_axis(panel: Axes, side: Side, values: Sequence[float], most: int = 4) -> None:
    """The values of a parameter grid at 0, 1, 2…, which also gives C = inf a place."""
    step = math.ceil(len(values) / most)
    places = range((len(values) - 1) % step, len(values), step)  # the last, which may be inf, is labelled
    set_ticks(panel, side, places, [number(float(f"{values[place]:.2g}")) for place in places])
    panel.set(**{f"{side}lim": (-0.5, len(values) - 0.5)})


def right_of(panel: Axes, y: Transform) -> Transform:
    """Places things beside the panel: x is in ems from its right edge, however wide it turns out."""
    ems = Affine2D().scale(rcParams["font.size"] / 72) + panel.figure.dpi_scale_trans
    return blended_transform_factory(ems + ScaledTranslation(1, 0, BboxTransformTo(panel.bbox)), y)


def segments(starts: ArrayLike, ends: ArrayLike) -> np.ndarray:
    """One line broken by NaN draws much faster than a line for each segment."""
    return np.column_stack([starts, ends, np.full(np.shape(starts), np.nan)]).ravel()


def draw_curves(panel: Axes, curves: Iterable[tuple[ArrayLike, ArrayLike, Style]]) -> None:
    """Curves through ascending x, on axes that are already scaled. Where one runs under others, it is wider."""
    curves, to_panel, across = list(curves), panel.transScale + panel.transLimits, np.linspace(0, 1, 300)
    placed = [to_panel.transform(np.column_stack([x, y])) for x, y, _ in curves]
    heights = np.array([np.interp(across, own[:, 0], own[:, 1], left=np.nan, right=np.nan) for own in placed])
    # How many later curves lie within a line's width of each curve, at each place.
    covers = np.array([(abs(own - heights[i + 1 :]) < 0.007).sum(axis=0) for i, own in enumerate(heights)])
    step = rcParams["lines.linewidth"] * min(1.3, 4 / max(1, covers.max(initial=0)))
    for (x, y, style), own, above in zip(curves, heights, covers, strict=True):
        for depth in range(1, above.max() + 1):
            # A short stretch is only a crossing.
            stretches = [
                run for run in np.ma.clump_masked(np.ma.masked_greater_equal(above, depth)) if run.stop - run.start > 15
            ]
            if stretches:
                lines = [np.column_stack([across[run], own[run]]) for run in stretches]
                width = rcParams["lines.linewidth"] + step * depth
                panel.add_artist(
                    LineCollection(lines, colors=style["color"], linewidths=width, transform=panel.transAxes, zorder=2)
                )
        size = 0.9 * rcParams["lines.markersize"] + step * (
            np.quantile(above[np.isfinite(own)], 0.2) if above.any() else 0
        )
        panel.plot(x, y, markersize=size, **style)


# For each column that casts doubt on a value: its sign, the side of the marker on which that stands, and its meaning.
_BOUND = (AT_MOST, -1, "the time is only an upper bound")
FLAGS = {
    "bound": _BOUND,
    "seconds_is_bound": _BOUND,
    "disturbed": (DISTURBED, 1, "other load lengthened the time"),
    "alpha_not_unique": (NOT_UNIQUE, 1, "α is not unique, so neither is this share"),
}


def draw_flags(panel: Axes, rows: pd.DataFrame, x: ArrayLike, y: ArrayLike) -> Legend:
    """Puts a sign beside each point whose row is flagged, and returns the legend's entries for those used."""
    legend = {}
    for column, (sign, side, meaning) in FLAGS.items():
        if column in rows and (flagged := rows[column].to_numpy(bool) & np.isfinite(x)).any():
            style: Style = {"color": INK, "linestyle": "", "markeredgewidth": 0}
            size = rcParams["font.size"]
            points = np.asarray(x)[flagged], np.asarray(y)[flagged]
            panel.plot(*points, marker=_sign(sign, side), markersize=1.9 * size, zorder=4, clip_on=False, **style)
            legend[meaning] = Line2D([], [], marker=_sign(sign, 0), markersize=0.65 * size, **style)
    return legend


@cache
def _sign(character: str, side: int) -> Path:
    """A marker in the shape of a character, set off to one side of its point."""
    glyph = TextPath((0, 0), character, size=10, prop=FontProperties(family="DejaVu Sans"))
    box, drawn = glyph.get_extents(), np.not_equal(glyph.codes, Path.CLOSEPOLY)[:, None]
    centred = (glyph.vertices - box.get_points().mean(axis=0)) / max(box.size)
    return Path(centred * drawn + (1.15 * side, 0), glyph.codes)
