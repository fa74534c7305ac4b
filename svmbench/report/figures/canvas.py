"""The look that all figures share, and their layout: a legend above a grid of panels that each stand alone.

The page crops the panels and the legend's entries out of the one drawing, so that they can wrap on a phone.
Labels and grids are placed here, as Matplotlib's own layout and tick objects would double the time to draw.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import matplotlib
import numpy as np
import pandas as pd
from fontTools import subset
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from svmbench.files import atomic, digest
from svmbench.plotting import FAINT, INK, Legend
from svmbench.report.formatting import short_names, target_name
from svmbench.report.study import Study
from svmbench.text import printable

Style = dict[str, Any]  # keywords for `Axes.plot`

# From the colour-blind-safe schemes of Okabe and Ito and of Paul Tol.
BUILT_IN_SYMBOLS = {
    "interior-point": ("#0072B2", "o"),
    "osqp": ("#D55E00", "s"),
    "smo": ("#009E73", "^"),
    "subgradient": ("#CC79A7", "D"),
    "libsvm": ("#E69F00", "v"),
    "auto": ("#000000", "P"),
    "newton": ("#56B4E9", "X"),
    "intelex": ("#882255", "<"),
    "coordinate-descent": ("#999933", ">"),
    "augmented-lagrangian": ("#332288", "p"),
    "liblinear": ("#888888", "d"),
    "rehline": ("#AA4499", "h"),
    "piqp": ("#44AA99", "*"),
    "clarabel": ("#661100", "X"),
    "highs": ("#6699CC", "D"),
    "scs": ("#117733", "s"),
    "thundersvm": ("#BBAA44", "o"),
}
# Brighter, so that a plugin stands out from its opponents.
OTHER_COLOURS = (
    *("#E6194B", "#7B2FF7", "#00B8D4", "#8B4513", "#7CB518", "#F032E6", "#1F3BFF"),
    *("#455A64", "#FF7F6E", "#005F56", "#B39DDB", "#9E0142", "#C9B400"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "d")
# Dark, so that a kernel or a loss is not taken for a solver.
SERIES_COLOURS = ("#22262b", "#b2182b", "#3f7fa6", "#8c6d1f", "#6a3d9a", "#4d7c4a", "#8a9099")
# Matplotlib ships the first of each; a browser without it takes the next.
FONTS = {"sans-serif": ["DejaVu Sans", "Verdana", "Arial"], "serif": ["DejaVu Serif"]}

SCREEN_FONT_SIZE = 9.0
# Lengths are in ems, so that a figure keeps its proportions at any font size.
TITLE, SMALL, HALF_DIGIT = 1.1, 0.9, 0.33
PLOT_WIDTH, PLOT_HEIGHT, PAGE_HEIGHT = 18.0, 12.0, 66.0
ABOVE, BELOW, LEGEND_ROW, LEGEND_SAMPLE = 2.2, 3.4, 1.6, 2.4


@dataclass(frozen=True)
class Chart:
    """A figure before its layout. `width` and `height` are those of each plot, without its labels."""

    name: str
    title: str
    caption: str
    axes: list[Axes]
    numbers: pd.DataFrame
    legend: Mapping[str, Line2D] = field(default_factory=dict)
    width: float = PLOT_WIDTH
    height: float = PLOT_HEIGHT
    right: float = 1.4  # the room beside each plot
    target: float | None = None  # the target gap that the whole figure is about
    panel_targets: Sequence[float] = ()  # or that each panel is about
    is_detail: bool = False
    text: Sequence[str] = ()  # paragraphs that the lesson puts before it

    @property
    def figure(self) -> Figure:
        return cast(Figure, self.axes[0].figure)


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


def panels(titles: Sequence[str], x: str = "", y: str = "") -> list[Axes]:
    """A new figure's panels, with these labels on their axes."""
    figure = Figure()
    return [figure.add_axes((0, 0, 1, 1), label=title, xlabel=x, ylabel=y) for title in titles]


def sentences(*parts: object) -> str:
    """A caption from those of its parts that apply."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def series_styles(names: Iterable[str]) -> dict[str, Style]:
    """For whatever is compared that is not a solver."""
    return {
        name: {"color": SERIES_COLOURS[i % len(SERIES_COLOURS)], "marker": MARKERS[i % len(MARKERS)]}
        for i, name in enumerate(names)
    }


def samples(styles: Mapping[str, Style], **common: Any) -> Legend:
    """Entries for a legend."""
    return {label: Line2D([], [], **common | style) for label, style in styles.items()}


@dataclass(frozen=True)
class Canvas:
    study: Study

    @cached_property
    def symbols(self) -> dict[str, Style]:
        """Each solver's colour and marker follow from its label, so they are the same in every experiment.

        A sweep's variants take successive ones. Only a solver that would look just like another is moved on.
        """
        found: dict[str, tuple[str, str]] = {}
        variants: dict[str, int] = {}
        for label in self.study.measured_solvers:
            entry = self.study.manifest.solvers[label].sweep_of or label
            step = variants[entry] = variants.get(entry, -1) + 1
            marker, colour = divmod(crc32(entry.encode()), len(OTHER_COLOURS))
            choices = [
                (OTHER_COLOURS[(colour + step + lap) % len(OTHER_COLOURS)], MARKERS[(marker + step + i) % len(MARKERS)])
                for i in range(len(MARKERS))
                for lap in range(len(OTHER_COLOURS))
            ]
            unused = (choice for choice in choices if choice not in found.values())
            found[label] = BUILT_IN_SYMBOLS.get(label) or next(unused, choices[0])
        return {label: {"color": colour, "marker": marker} for label, (colour, marker) in found.items()}

    @property
    def colours(self) -> dict[str, str]:
        return {solver: symbol["color"] for solver, symbol in self.symbols.items()}

    @property
    def markers(self) -> dict[str, str]:
        return {solver: symbol["marker"] for solver, symbol in self.symbols.items()}

    def symbols_of(self, solvers: Iterable[str]) -> dict[str, Style]:
        """In the order in which solvers are shown."""
        present = set(solvers)
        return {solver: self.symbols[solver] for solver in self.study.solvers if solver in present}

    @property
    def font_size(self) -> float:
        return paper.font_size if (paper := self.study.settings.paper) else SCREEN_FONT_SIZE

    @property
    def column_width(self) -> float | None:
        return paper.column_width * 72 / paper.font_size if (paper := self.study.settings.paper) else None

    @property
    def _name_length(self) -> int:
        """Names on an axis leave most of a narrow column to the plot."""
        return int(min(24, 0.7 * (self.column_width or math.inf)))

    def short(self, names: Sequence[str]) -> list[str]:
        return short_names(names, self._name_length)

    def wrapped(self, names: Sequence[str]) -> list[str]:
        """On two lines if that shows a name whole, since the labels of a sweep differ in their middles."""
        broken = [textwrap.wrap(printable(name), self._name_length, break_long_words=False) for name in names]
        return [
            "\n".join(lines) if len(lines) == 2 and max(map(len, lines)) <= self._name_length else short
            for lines, short in zip(broken, self.short(names), strict=True)
        ]

    def rows_height(self, names: Sequence[str]) -> float:
        """Of a plot with a row for each name."""
        return max(4, len(names) * (2.4 if "\n" in "".join(self.wrapped(names)) else 1.7))

    def tallest_plot(self, count: int) -> float:
        """If this many panels are to fit on a page, with their legend and caption."""
        columns = 3 if self.column_width is None else max(1, min(3, self.column_width // 24))
        return (PAGE_HEIGHT - 10) / math.ceil(count / columns) - ABOVE - BELOW

    def name_at(self, name: str, target: float) -> str:
        """The name of a figure that is drawn for each target. The tightest has the plain one."""
        return name if target == self.study.targets[-1] else f"{name}-{target_name(target)}"

    def style(self) -> dict[Any, Any]:
        """Matplotlib's settings. The fonts are those that it ships, so every machine draws alike."""
        paper, size = self.study.settings.paper, self.font_size
        kind = paper.font if paper else "sans-serif"
        return {
            "font.family": [small_font(FONTS[kind][0]), kind],
            f"font.{kind}": FONTS[kind],
            "font.size": size,
            "text.color": INK,
            # Every tick shows its whole value, as no offset or factor is written beside an axis.
            "axes.formatter.useoffset": False,
            "axes.formatter.limits": (-300, 300),
            "axes.titley": 1.0,  # or Matplotlib measures every tick to place a title
            "lines.linewidth": 0.13 * size,
            "lines.markersize": 0.5 * size,
            "lines.markeredgewidth": 0.07 * size,
            "savefig.dpi": 300 if paper else 130,
            # A name with two dollar signs is not a formula.
            "text.parse_math": False,
            # TrueType, since publishers refuse the default Type 3 fonts.
            "pdf.fonttype": 42,
            "svg.fonttype": "path" if paper else "none",
            "svg.hashsalt": "svmbench",
        }

    def lay_out(self, chart: Chart) -> Layout:
        """Sizes the figure, places its panels, and adds their labels and the legend."""
        axes, figure, em = chart.axes, chart.figure, self.font_size / 72
        ticks = max((text_width(label) for panel in axes for label in _ticks(panel, 1)[1]), default=0)
        left = ticks + (2.3 if any(panel.get_ylabel() for panel in axes) else 1)
        columns, plot_width, plot_height = self._grid(chart, left + chart.right)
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
                figure.add_artist(Text(x, y, text, fontsize=size * self.font_size, transform=in_ems, **style))

        for box, sample in zip(legend, chart.legend.values(), strict=True):
            line = Line2D(box.left + np.array([0.5, 1.25, 2]), [box.top + LEGEND_ROW / 2] * 3, markevery=[1])
            line.update_from(sample)
            figure.add_artist(line).set(transform=in_ems, clip_on=False)
            write(box.left + LEGEND_SAMPLE, box.top + LEGEND_ROW / 2 + HALF_DIGIT, box.label)
        titles, cells = short_names([str(panel.get_label()) for panel in axes], int(2.2 * cell_width)), []
        for index, (panel, title) in enumerate(zip(axes, titles, strict=True)):
            target = chart.panel_targets[index] if chart.panel_targets else None
            row, column = divmod(index, columns)
            cells.append(
                cell := Box(title, column * cell_width, top + row * cell_height, cell_width, cell_height, target)
            )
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

    def _grid(self, chart: Chart, margins: float) -> tuple[int, float, float]:
        """The number of columns, and the width and height of each plot."""
        total = len(chart.axes)

        def evened(most: float) -> int:
            return math.ceil(total / math.ceil(total / max(1, min(3, int(most)))))

        if self.column_width is None:
            return evened(3), chart.width, chart.height
        # Rows of names keep their height, and squares their shape. Narrower plots are
        # taken only if the figure would not fit on a page otherwise.
        for narrowest in (12, 8):
            columns = evened(self.column_width / (margins + narrowest))
            width = max(self.column_width / columns - margins, 1)
            height = chart.height if chart.axes[0].yaxis_inverted() else min(chart.height, max(8, 0.5 * width))
            height = width if chart.width == chart.height else height
            if math.ceil(total / columns) * (ABOVE + height + BELOW) <= PAGE_HEIGHT:
                break
        return columns, width, height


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


_CHARACTERS = "".join(map(chr, range(32, 127))) + "·×–−…αεξ≤≥≈‡‖±²"


@cache
def small_font(family: str) -> str:
    """Registers a copy of the font that holds the characters of most labels, and returns its name.

    Cutting a 6,000-glyph font down for each PDF takes a third of the time to draw and save a figure.
    """
    name, file = f"{family} Small", f"{family.replace(' ', '')}.ttf"
    copy = Path(matplotlib.get_cachedir(), f"svmbench-{digest(matplotlib.__version__, _CHARACTERS)}-{file}")
    if not copy.exists():
        _cut(Path(matplotlib.get_data_path(), "fonts", "ttf", file), copy)
    fontManager.ttflist.append(FontEntry(fname=str(copy), name=name, size="scalable"))
    return name


def _cut(source: Path, copy: Path) -> None:
    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=_CHARACTERS)
    with subset.load_font(str(source), options, dontLoadGlyphNames=False) as font, atomic(copy) as scratch:
        cutter.subset(font)
        font.save(scratch)
