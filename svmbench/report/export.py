"""A table, and how it is written for a terminal and as CSV, Markdown and LaTeX."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from svmbench.experiment.records import write_csv
from svmbench.report.findings import hardware_warning
from svmbench.report.formatting import MARKS, MISSING
from svmbench.report.study import Study
from svmbench.text import aligned, printable

Row = tuple[str, ...]

LINE_WIDTH = 100


class Best(str):
    """A cell to set in bold."""


@dataclass(frozen=True)
class Table:
    """`rows` are for reading; `numbers` has the same content with every digit, for the CSV.

    The first `labels` columns name a row. The last `prose` columns are running text, and the others
    hold numbers.
    """

    name: str
    description: str
    header: Row
    rows: list[Row]
    numbers: pd.DataFrame
    labels: int
    prose: int = 0
    filters: Sequence[dict[str, str]] = ()  # for each row, what picks its runs out of the page's table of all runs

    @property
    def kinds(self) -> list[str]:
        numbers = len(self.header) - self.labels - self.prose
        return ["label"] * self.labels + ["number"] * numbers + ["prose"] * self.prose

    @property
    def marks(self) -> str:
        """What the marks in its cells mean."""
        cells = "".join(cell for row in self.rows for cell in row[self.labels : len(row) - self.prose])
        return " ".join(f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in cells)

    @property
    def caption(self) -> str:
        return " ".join(f"{self.description} {self.marks}".split())

    def part(self, first_label: str) -> "Table":
        """The rows with this first label, which is then left out."""
        return replace(self, rows=[row for row in self.rows if row[0] == first_label]).without([0])

    def without(self, columns: Iterable[int]) -> "Table":
        dropped = set(columns)
        kinds, header, *rows = (
            tuple(cell for column, cell in enumerate(row) if column not in dropped)
            for row in [self.kinds, self.header, *self.rows]
        )
        return replace(self, header=header, rows=rows, labels=kinds.count("label"), prose=kinds.count("prose"))

    def without_empty_columns(self) -> "Table":
        columns = range(self.labels, len(self.header))
        return self.without(i for i in columns if all(row[i] in ("", MISSING) for row in self.rows))

    def grouped_rows(self) -> list[Row]:
        """The rows, with leading labels blank where they repeat the row above."""
        grouped, above = [], ("",) * self.labels
        for row in self.rows:
            repeated = next((i for i in range(self.labels) if row[i] != above[i]), self.labels - 1)
            grouped.append(("",) * repeated + row[repeated:])
            above = row
        return grouped


def write_tables(study: Study, tables: Iterable[Table], folder: Path) -> None:
    """Every file carries the experiment's ID, and a warning if times come from several machines."""
    write_numbers(study, study.runs, folder / "runs.csv")
    inches = study.settings.paper.column_width if study.settings.paper else TEXT_INCHES
    for table in tables:
        table = replace(table, description=f"{table.description} {hardware_warning(study)}")
        write_numbers(study, table.numbers, folder / f"{table.name}.csv")
        texts = {
            "md": f"{markdown_table(table)}\n\n<!-- Experiment {study.id} -->\n",
            "tex": f"% Experiment {study.id}\n{latex_table(table, inches)}",
        }
        for ending, text in texts.items():
            (folder / f"{table.name}.{ending}").write_text(text, encoding="utf-8")


def write_numbers(study: Study, numbers: pd.DataFrame, path: Path) -> None:
    if len(study.machines) > 1:
        numbers = numbers.assign(mixed_machines=" ".join(study.machines))
    write_csv(numbers.drop(columns="setting", errors="ignore").assign(experiment_id=study.id), path)


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, break_on_hyphens=False, break_long_words=False)


def text_table(table: Table) -> str:
    numbers = [place for place, kind in enumerate(table.kinds) if kind == "number"]
    lines = [aligned([table.header, *table.grouped_rows()], numbers), paragraph(table.marks)]
    return textwrap.indent("\n".join(filter(None, lines)), "  ")


# An underscore inside a word means nothing to Markdown, and names are easier to read without the escape.
_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_NUMBERED = re.compile(r"^(\d+)([.)] )")


def markdown_text(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def markdown_table(table: Table) -> str:
    def cell(text: str) -> str:
        return f"**{markdown_text(text)}**" if isinstance(text, Best) else markdown_text(text)

    rule = ["--:" if kind == "number" else "---" for kind in table.kinds]
    header, *body = (list(map(cell, row)) for row in [table.header, *table.grouped_rows()])
    lines = [f"| {' | '.join(cells)} |" for cells in [header, rule, *body]]
    return "\n".join([*lines, "", markdown_text(table.caption)])


TEXT_INCHES = 6.5  # where no paper style says otherwise
TWO_COLUMNS_BELOW_INCHES = 4
# A little less than TeX's 72.27, as a column that is called 3.25 inches is 3.18 in the `article` class.
_POINTS_PER_INCH = 70
# Font sizes in points, each with the width of a digit in Computer Modern, the widest of the usual fonts.
_DIGIT_POINTS = {8: 4.26, 7: 3.99}
_PADDING = 1.6  # between columns, in digits
_PAGE_LINES = 36  # leaves room for the caption in a text block 7.5 inches high
# In digits. Longer cells are wrapped.
_WIDEST = {"label": 20, "number": 22, "prose": 30}
_CHARACTER_WIDTHS = {
    **dict.fromkeys("il.,:;!'[] fj-", 0.68),
    **dict.fromkeys("rst()_I", 0.8),
    **dict.fromkeys("0123456789acegoz/*–†‡", 1.0),
    **dict.fromkeys("bdhknpquvxy", 1.12),
    **dict.fromkeys("MW…", 2.7),
}
_OTHER_WIDTH, _CODE_POINT_WIDTH, _BOLD = 1.7, 10, 1.16

_REPLACEMENTS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    # After a row's \\ these would be read as its options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "≈": r"$\approx$",
    "−": r"$-$",
    "‖": r"$\|$",
    "²": r"$^2$",
    "·": r"$\cdot$",
    "†": r"\dag{}",
    "‡": r"\ddag{}",
    "…": r"\dots{}",
    "–": r"\textendash{}",
    "λ": r"$\lambda$",
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"},
}
# The letters that pdfLaTeX can set without a font package.
_PORTABLE = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěŁłŃńŒœŘřŚśŠšŹ-ž]")


def latex_text(text: str, width: float = math.inf) -> str:
    """A word that is wider than `width` digits may be broken anywhere."""
    words = (
        (r"\allowbreak{}" if max(map(_width, _pieces(word))) > width else "").join(map(_latex_character, word))
        for word in text.split()
    )
    # TeX would join two hyphens into a dash.
    return " ".join(words).replace("--", "-{}-")


def _pieces(text: str) -> list[str]:
    """Between which TeX can break a line."""
    return re.split(r" |(?<=-)(?!-)", text)


def _latex_character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if _PORTABLE.match(character):
        return character
    # XeLaTeX and LuaLaTeX set any character; pdfLaTeX would stop at it, so it gets the code point.
    unicode = character if character.isprintable() else ""
    return rf"\ifdefined\Umathcode{{{unicode}}}\else{{U+{ord(character):04X}}}\fi{{}}"


@lru_cache(maxsize=4096, typed=True)
def _width(text: str) -> float:
    """No less than the text takes, in digits."""
    width = sum(
        _CHARACTER_WIDTHS.get(c) or (_OTHER_WIDTH if c in _REPLACEMENTS or _PORTABLE.match(c) else _CODE_POINT_WIDTH)
        for c in text
    )
    return width * (_BOLD if isinstance(text, Best) else 1)


def latex_table(table: Table, inches: float) -> str:
    """Floats that need only booktabs. What is too wide for a narrow column spans both; what is too large is cut."""
    widths = [_column_width(table, column) for column in range(len(table.header))]
    spans = {"table": inches} | ({"table*": 2 * inches} if inches < TWO_COLUMNS_BELOW_INCHES else {})
    for environment, size in ((environment, size) for environment in spans for size in _DIGIT_POINTS):
        room = spans[environment] * _POINTS_PER_INCH / _DIGIT_POINTS[size]
        if sum(widths) + _PADDING * len(widths) <= room:
            break
    # In the last resort, the labels and any one column must fit side by side.
    squeeze = min(1, (room - _PADDING * (table.labels + 1)) / (sum(widths[: table.labels]) + max(widths)))
    widths = [width * squeeze for width in widths]
    parts = [
        _tabular(part, [widths[column] for column in columns], size)
        for columns in _column_parts(table, widths, room)
        for part in _row_parts(table.without(set(range(len(widths))) - set(columns)), [widths[c] for c in columns])
    ]
    captions = [rf"\caption{{{latex_text(table.caption, room / 3)}}}\label{{tab:{table.name}}}"]
    captions += [rf"\caption{{Table~\ref{{tab:{table.name}}}, continued.}}"] * (len(parts) - 1)
    floats = (
        f"\\begin{{{environment}}}[tp]\n\\centering\\sloppy\n{caption}\n{part}\n\\end{{{environment}}}\n"
        for caption, part in zip(captions, parts, strict=True)
    )
    # LaTeX stops if more than some dozens of floats wait for a page, unless it is told to expect them.
    allowance = rf"\extrafloats{{{len(parts)}}}\global\advance\maxdeadcycles by {3 * len(parts)}\relax"
    return "\n".join([r"% Needs \usepackage{booktabs}", allowance, *floats])


def _column_width(table: Table, column: int) -> float:
    """A heading is wrapped at spaces and hyphens rather than widen its column."""
    cells = [*(row[column] for row in table.rows), *_pieces(table.header[column])]
    return min(max(map(_width, cells)), _WIDEST[table.kinds[column]])


def _column_parts(table: Table, widths: list[float], room: float) -> list[list[int]]:
    """The columns of each part. Every part repeats the labels."""
    labels = list(range(table.labels))
    parts = [labels.copy()]
    for column in range(table.labels, len(widths)):
        if parts[-1] != labels and sum(widths[i] + _PADDING for i in [*parts[-1], column]) > room:
            parts.append(labels.copy())
        parts[-1].append(column)
    return parts


def _row_parts(table: Table, widths: list[float]) -> Iterator[Table]:
    start, lines = 0, 0.0
    for index, row in enumerate(table.grouped_rows()):
        # Wrapped lines are not full, and a new group has some space above it.
        fills = [_width(cell) / width for cell, width in zip(row, widths, strict=True)]
        height = (math.ceil(1.2 * max(fills)) if max(fills) > 1 else 1) + 0.4 * bool(row[0])
        if lines and lines + height > _PAGE_LINES:
            yield replace(table, rows=table.rows[start:index])
            start, lines = index, 0
        lines += height
    yield replace(table, rows=table.rows[start:])


def _tabular(table: Table, widths: list[float], size: int) -> str:
    digit = _DIGIT_POINTS[size]

    def cell(text: str, width: float, kind: str, anchor: str) -> str:
        content = latex_text(text, width / (_BOLD if isinstance(text, Best) else 1) + 1e-9)
        content = rf"\textbf{{{content}}}" if isinstance(text, Best) else content
        if _width(text) <= width:
            return content
        ragged = r"\raggedleft" if kind == "number" else r"\raggedright"
        return rf"\parbox[{anchor}]{{{width * digit:.1f}pt}}{{{ragged}\strut {content}\strut}}"

    def line(row: Row, anchor: str) -> str:
        return " & ".join(cell(*each, anchor) for each in zip(row, widths, table.kinds, strict=True)) + r" \\"

    rows = table.grouped_rows()
    is_grouped = any(not row[0] for row in rows)
    body = ["\\addlinespace\n" * bool(i and is_grouped and row[0]) + line(row, "t") for i, row in enumerate(rows)]
    alignment = "".join("r" if kind == "number" else "l" for kind in table.kinds)
    return "\n".join(
        [
            rf"\smallskip\fontsize{{{size}}}{{{size + 1.5}}}\selectfont",
            rf"\setlength{{\tabcolsep}}{{{_PADDING * digit / 2:.1f}pt}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", line(table.header, "b"), r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}",
        ]
    )
