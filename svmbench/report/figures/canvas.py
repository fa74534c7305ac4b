"""The look that all figures share: their size, fonts and panels, and each solver's colour and marker."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from fontTools import subset
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.lines import Line2D

from svmbench.files import atomic, digest
from svmbench.report.formatting import short_names
from svmbench.report.study import Study

# From the colour-blind-safe schemes of Okabe and Ito and of Paul Tol. No twelve colours are distinct to
# every eye, so the marker always differs too.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#332288"),
    *("#56B4E9", "#882255", "#999933", "#000000", "#888888", "#AA4499"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "d")
INK, FAINT = "#22262b", "#8a9099"
# Matplotlib ships the first of each; a browser without it takes the next.
FONTS = {"sans-serif": ["DejaVu Sans", "Verdana", "Arial"], "serif": ["DejaVu Serif"]}

SCREEN_WIDTH, SCREEN_FONT_SIZE = 8.4, 9.0
# Lengths are in ems, so that a figure keeps its proportions at any font size.
NARROWEST_PANEL, WIDEST_PANEL, PANEL_HEIGHT, PAGE_HEIGHT = 15.5, 34, 18, 66


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    figure: Figure
    numbers: pd.DataFrame


@dataclass(frozen=True)
class Canvas:
    study: Study

    @cached_property
    def colours(self) -> dict[str, str]:
        """By place among all solvers measured, so that hiding one changes no other."""
        return {solver: COLOURS[i % len(COLOURS)] for i, solver in enumerate(self.study.measured_solvers)}

    @cached_property
    def markers(self) -> dict[str, str]:
        """Past twelve solvers, the markers shift against the colours."""
        places = enumerate(self.study.measured_solvers)
        return {solver: MARKERS[(i + i // len(COLOURS)) % len(MARKERS)] for i, solver in places}

    @cached_property
    def names(self) -> dict[str, str]:
        return dict(zip(self.study.solvers, short_names(self.study.solvers), strict=True))

    @property
    def font_size(self) -> float:
        return paper.font_size if (paper := self.study.settings.paper) else SCREEN_FONT_SIZE

    @property
    def width(self) -> float:
        """In ems."""
        inches = paper.column_width if (paper := self.study.settings.paper) else SCREEN_WIDTH
        return inches * 72 / self.font_size

    def style(self) -> dict[Any, Any]:
        """Matplotlib's settings. The fonts are those that it ships, so every machine draws alike."""
        paper, size = self.study.settings.paper, self.font_size
        kind = paper.font if paper else "sans-serif"
        return {
            "axes.grid": True,
            "axes.axisbelow": True,
            "font.family": [small_font(FONTS[kind][0]), kind],
            f"font.{kind}": FONTS[kind],
            **dict.fromkeys(["font.size", "axes.titlesize", "axes.labelsize", "figure.labelsize"], size),
            **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], 0.9 * size),
            **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
            **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
            **dict.fromkeys(["grid.linewidth", "axes.linewidth"], 0.6),
            "grid.color": "#e4e6ea",
            "axes.edgecolor": "#b9bec6",
            "axes.titleweight": "bold",
            "axes.titlelocation": "left",
            "axes.titley": 1.0,  # or Matplotlib measures every tick to place the title
            "figure.constrained_layout.wspace": 0.03,
            **dict.fromkeys(["figure.constrained_layout.w_pad", "figure.constrained_layout.h_pad"], size / 150),
            "legend.markerscale": 1.2,
            "legend.frameon": False,
            "legend.handletextpad": 0.3,
            "legend.columnspacing": 1.2,
            "lines.linewidth": 0.14 * size,
            "lines.markersize": 0.5 * size,
            "savefig.dpi": 300 if paper else 150,
            # A name with two dollar signs is not a formula.
            "text.parse_math": False,
            # TrueType, since publishers refuse the default Type 3 fonts.
            "pdf.fonttype": 42,
            "svg.fonttype": "path" if paper else "none",
            "svg.hashsalt": "svmbench",
        }

    def grid(self, count: int) -> tuple[int, int]:
        """The rows and columns for this many panels."""
        rows = math.ceil(count / max(1, min(3, int(self.width / NARROWEST_PANEL))))
        return rows, math.ceil(count / rows)

    def fitting_height(self, count: int) -> float:
        """The tallest that each of this many panels can be on one printed page, if they stay readable."""
        return max(PAGE_HEIGHT / self.grid(count)[0], 14)

    def figure(self, width: float, height: float) -> Figure:
        """A paper's figures all have the column's width."""
        width = self.width if self.study.settings.paper else min(width, self.width)
        return Figure(figsize=(width * self.font_size / 72, height * self.font_size / 72), layout="constrained")

    @staticmethod
    def settle(figure: Figure) -> None:
        """Lays the figure out for good. Otherwise that is done again for every format."""
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)

    def panels(
        self, titles: Sequence[str], height: float = PANEL_HEIGHT, share_y: bool = False
    ) -> tuple[Figure, list[Axes]]:
        """A panel for each title. With `share_y`, only the first of each row labels its ticks."""
        rows, columns = self.grid(len(titles))
        figure = self.figure(columns * WIDEST_PANEL + 6, rows * height + 1)
        axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
        titles = short_names(titles, int(1.45 * self.width / columns))
        for index, (panel, title) in enumerate(zip(axes, titles, strict=True)):
            panel.set_title(title)
            panel.tick_params(labelleft=not share_y or index % columns == 0)
        return figure, axes

    def label(self, axes: list[Axes], x: str, y: str = "") -> None:
        """Labels the outer panels of a grid."""
        _, columns = self.grid(len(axes))
        for index, panel in enumerate(axes):
            panel.set_xlabel(x if index >= len(axes) - columns else "")
            panel.set_ylabel(y if index % columns == 0 else "")

    def symbol(self, solver: str) -> dict[str, Any]:
        """Keywords for `Axes.plot` that draw a solver's marker."""
        return {"color": self.colours[solver], "marker": self.markers[solver], "linestyle": ""}

    def lines(self, panel: Axes, frame: pd.DataFrame, x: str, y: str, **style: Any) -> None:
        """A line for each solver, through its rows in their order."""
        for solver, own in frame.groupby("solver", sort=False):
            panel.plot(own[x], own[y], **self.symbol(solver) | {"linestyle": "-"} | style)

    def solver_legend(self, figure: Figure, solvers: Iterable[str]) -> None:
        present = set(solvers)
        names = [solver for solver in self.study.solvers if solver in present]
        self.legend(figure, [(self.names[name], Line2D([], [], **self.symbol(name))) for name in names])

    def legend(self, figure: Figure, entries: list[tuple[str, Line2D]]) -> None:
        """Above the panels, in as few rows as fit; the figure grows to make room."""
        labels, handles = zip(*entries, strict=True)
        em = self.font_size / 72
        widths = [3.2 + 0.53 * len(label) for label in labels]
        rows = next(
            rows
            for rows in range(1, len(labels) + 1)
            if rows == len(labels)
            or sum(max(widths[i : i + rows]) for i in range(0, len(widths), rows)) < figure.get_figwidth() / em
        )
        columns = math.ceil(len(labels) / rows)
        figure.legend(handles, labels, loc="outside upper left", ncols=columns, handlelength=1.4)
        figure.set_figheight(figure.get_figheight() + (1 + 1.4 * rows) * em)


_CHARACTERS = "".join(map(chr, range(32, 127))) + "·×–−…α"


@cache
def small_font(family: str) -> str:
    """Registers a copy of the font that holds the characters of most labels, and returns its name.

    Cutting a 6,000-glyph font down for each PDF takes a third of the time to draw and save a figure.
    """
    name = f"{family} Small"
    for weight, ending in [(400, ""), (700, "-Bold")]:
        file = f"{family.replace(' ', '')}{ending}.ttf"
        copy = Path(matplotlib.get_cachedir(), f"svmbench-{digest(matplotlib.__version__, _CHARACTERS)}-{file}")
        if not copy.exists():
            _cut(Path(matplotlib.get_data_path(), "fonts", "ttf", file), copy)
        fontManager.ttflist.append(FontEntry(fname=str(copy), name=name, weight=weight, size="scalable"))
    return name


def _cut(source: Path, copy: Path) -> None:
    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    cutter = subset.Subsetter(options)
    cutter.populate(text=_CHARACTERS)
    with subset.load_font(str(source), options, dontLoadGlyphNames=False) as font, atomic(copy) as scratch:
        cutter.subset(font)
        font.save(scratch)
