"""A figure's layout: a legend above a grid of panels that each stand alone.

The page crops the panels and the legend's entries out of the one drawing, so that they can wrap on a phone.
Labels and grids are placed here, as Matplotlib's own layout and tick objects would double the time to draw.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from svmbench.plotting import FAINT
from svmbench.report.figures.canvas import PLOT_HEIGHT, PLOT_WIDTH, SMALL, Canvas, Chart, Style
from svmbench.report.formatting import short_names

# All in ems.
TITLE, HALF_DIGIT = 1.1, 0.33
ABOVE, BELOW, LEGEND_ROW, LEGEND_SAMPLE, PAGE_HEIGHT = 2.2, 3.4, 1.6, 2.4, 66


@dataclass(frozen=True)
class Box:
    """A panel or an entry of the legend, in ems from the figure's upper left corner."""

    label: str
    left: float
    top: float
    width: float
    height: float
    target: float | None = None


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    legend: list[Box]
    panels: list[Box]


def lay_out(canvas: Canvas, chart: Chart) -> Layout:
    """Sizes the figure, places its panels, and adds their labels and the legend."""
    axes, figure, em = chart.axes, chart.figure, canvas.font_size / 72
    ticks = max((text_width(label) for panel in axes for label in _ticks(panel, 1)[1]), default=0)
    left = ticks + (2.3 if any(panel.get_ylabel() for panel in axes) else 1)
    columns, plot_width, plot_height = _grid(canvas, chart, left + chart.right)
    cell_width, cell_height = left + plot_width + chart.right, ABOVE + plot_height + BELOW
    width = columns * cell_width
    legend = _flowed(short_names(list(chart.legend), int(1.9 * (min(width, 32) - LEGEND_SAMPLE))), width)
    top = legend[-1].top + LEGEND_ROW if legend else 0
    height = top + math.ceil(len(axes) / columns) * cell_height
    figure.set_size_inches(width * em, height * em)
    in_ems = (Affine2D().scale(1 / width, -1 / height).translate(0, 1)) + figure.transFigure

    def write(x: float, y: float, text: str, size: float = SMALL, room: float = 0, **style: Any) -> None:
        """A text that is given its `room` shrinks to fit it."""
        if text:
            size = min(size, room / text_width(text, 1)) if room else size
            figure.add_artist(Text(x, y, text, fontsize=size * canvas.font_size, transform=in_ems, **style))

    for box, sample in zip(legend, chart.legend.values(), strict=True):
        line = Line2D(box.left + np.array([0.5, 1.25, 2]), [box.top + LEGEND_ROW / 2] * 3, markevery=[1])
        line.update_from(sample)
        figure.add_artist(line).set(transform=in_ems, clip_on=False)
        write(box.left + LEGEND_SAMPLE, box.top + LEGEND_ROW / 2 + HALF_DIGIT, box.label)
    titles, cells = short_names([str(panel.get_label()) for panel in axes], int(2.2 * cell_width)), []
    for index, (panel, title) in enumerate(zip(axes, titles, strict=True)):
        target = chart.panel_targets[index] if chart.panel_targets else None
        row, column = divmod(index, columns)
        cells.append(cell := Box(title, column * cell_width, top + row * cell_height, cell_width, cell_height, target))
        x, y = cell.left + left, cell.top + ABOVE + plot_height
        panel.set_position((x / width, 1 - y / height, plot_width / width, plot_height / height))
        indent = max(0.3, min(left, cell_width - text_width(title, TITLE) - 0.5))
        write(cell.left + indent, cell.top + ABOVE - 0.8, title, TITLE, cell_width - 0.8)
        across, up = _thinned(*_ticks(panel, 0), plot_width), _ticks(panel, 1)
        _draw_frame(panel, across[0], [] if panel.yaxis_inverted() else up[0])
        for place, label in zip(*across, strict=True):
            write(
                min(x + place * plot_width, x + plot_width + chart.right - text_width(label) / 2),
                y + 1.2,
                label,
                ha="center",
            )
        for place, label in zip(*up, strict=True):
            write(x - 0.4, y - place * plot_height + HALF_DIGIT + 0.5 * label.count("\n"), label, ha="right")
        room = plot_width + 2 * min(left, chart.right) - 0.5
        write(x + plot_width / 2, y + 2.6, panel.get_xlabel(), 1, room, ha="center")
        upright: Style = {"rotation": 90, "rotation_mode": "anchor", "ha": "center"}
        write(x - ticks - 1, y - plot_height / 2, panel.get_ylabel(), 1, plot_height + 2 * ABOVE - 0.5, **upright)
    return Layout(width, height, legend, cells)


def _grid(canvas: Canvas, chart: Chart, margins: float) -> tuple[int, float, float]:
    """The number of columns, and the width and height of each plot."""
    total = len(chart.axes)

    def evened(most: float) -> int:
        return math.ceil(total / math.ceil(total / max(1, min(3, int(most)))))

    if canvas.column_width is None:
        # One or two plots of the usual size have room to grow.
        zoom = 1.35 if total < 3 and (chart.width, chart.height) == (PLOT_WIDTH, PLOT_HEIGHT) else 1
        return evened(3), zoom * chart.width, zoom * chart.height
    # Rows of names keep their height, and squares their shape. Narrower plots are
    # taken only if the figure would not fit on a page otherwise.
    for narrowest in (12, 8):
        columns = evened(canvas.column_width / (margins + narrowest))
        width = max(canvas.column_width / columns - margins, 1)
        height = chart.height if chart.axes[0].yaxis_inverted() else min(chart.height, max(8, 0.5 * width))
        height = width if chart.width == chart.height else height
        if math.ceil(total / columns) * (ABOVE + height + BELOW) <= PAGE_HEIGHT:
            break
    return columns, width, height


def tallest_plot(canvas: Canvas, count: int) -> float:
    """If this many panels are to fit on a page, with their legend and caption."""
    columns = 3 if canvas.column_width is None else max(1, min(3, canvas.column_width // 24))
    return (PAGE_HEIGHT - 10) / math.ceil(count / columns) - ABOVE - BELOW


def text_width(text: str, size: float = SMALL) -> float:
    return size * max(_measured(line, tuple(matplotlib.rcParams["font.family"])) for line in text.split("\n"))


@cache
def _measured(text: str, families: tuple[str, ...]) -> float:
    font = FontProperties(family=list(families), size=100)
    return text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] / 100


def _ticks(panel: Axes, side: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels of the x axis (0) or the y axis (1), after their places as shares of its length."""
    axis = (panel.xaxis, panel.yaxis)[side]
    values = axis.get_majorticklocs()
    places = (panel.transScale + panel.transLimits).transform(np.column_stack([values, values]))[:, side]
    inside = abs(places - 0.5) < 0.5001
    return places[inside], np.array(axis.get_major_formatter().format_ticks(list(values)))[inside]


def _thinned(places: np.ndarray, labels: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
    """Every second or third label, counted from the last, where they would touch."""
    halves = np.array([text_width(label) / 2 + 0.25 for label in labels])
    choices = (slice((len(places) - 1) % step, None, step) for step in count(1))
    kept = next(
        kept for kept in choices if (width * np.diff(places[kept]) >= halves[kept][1:] + halves[kept][:-1]).all()
    )
    return places[kept], labels[kept]


def _draw_frame(panel: Axes, across: Iterable[float], up: Iterable[float]) -> None:
    """The grid and the two axis lines, in place of Matplotlib's own."""
    panel.set_axis_off()
    grid = [point for x in across for point in [(x, 0), (x, 1), (np.nan, np.nan)]]
    grid += [point for y in up for point in [(0, y), (1, y), (np.nan, np.nan)]]
    for points, colour, layer in [(grid, "#e4e6ea", 0.5), ([(0, 1), (0, 0), (1, 0)], FAINT, 1.5)]:
        line = Line2D(*np.array(points).reshape(-1, 2).T, color=colour, linewidth=0.6, zorder=layer, clip_on=False)
        line.set_transform(panel.transAxes)
        panel.add_artist(line)


def _flowed(labels: Sequence[str], width: float) -> list[Box]:
    """The entries of a legend, in as few rows as fit."""
    boxes, left, top = [], 0.0, 0.0
    for label in labels:
        own = LEGEND_SAMPLE + text_width(label) + 0.8
        if left and left + own > width:
            left, top = 0, top + LEGEND_ROW
        boxes.append(Box(label, left, top, own, LEGEND_ROW))
        left += own
    return boxes
