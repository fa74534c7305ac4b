"""The look that all figures share: their fonts, their names, and each solver's colour and marker."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import matplotlib
import pandas as pd
from fontTools import subset
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.lines import Line2D

from svmbench.files import atomic, digest
from svmbench.plotting import INK, Legend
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
    "sgd": ("#EE8866", "^"),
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
SMALL = 0.9
PLOT_WIDTH, PLOT_HEIGHT = 18.0, 12.0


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
