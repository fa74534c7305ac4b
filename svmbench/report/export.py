"""A table, and how it is written for a terminal and as CSV, Markdown and LaTeX."""

import re
import textwrap
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from svmbench.experiment.records import write_csv
from svmbench.report.findings import hardware_warning
from svmbench.report.study import Study
from svmbench.text import aligned, printable

Row = tuple[str, ...]


class Best(str):
    """A cell to set in bold."""


@dataclass(frozen=True)
class Table:
    """`rows` are for reading; `numbers` has the same content with every digit, for the CSV.

    The first `labels` columns name a row. The last `prose` columns are running text, and the others
    hold numbers.
    """

    name: str
    caption: str
    header: Row
    rows: list[Row]
    numbers: pd.DataFrame
    labels: int
    prose: int = 0

    @property
    def kinds(self) -> list[str]:
        numbers = len(self.header) - self.labels - self.prose
        return ["label"] * self.labels + ["number"] * numbers + ["prose"] * self.prose

    def part(self, first_label: str) -> "Table":
        """The rows with this first label, which is then left out."""
        rows = [row[1:] for row in self.rows if row[0] == first_label]
        return replace(self, header=self.header[1:], rows=rows, labels=self.labels - 1)

    def grouped_rows(self) -> list[Row]:
        """The rows, with leading labels blank where they repeat the row above."""
        grouped, above = [], ("",) * self.labels
        for row in self.rows:
            repeated = next((i for i in range(self.labels) if row[i] != above[i]), self.labels - 1)
            grouped.append(("",) * repeated + row[repeated:])
            above = row
        return grouped


LINE_WIDTH = 100


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), LINE_WIDTH, break_on_hyphens=False, break_long_words=False)


def text_table(table: Table) -> str:
    numbers = [place for place, kind in enumerate(table.kinds) if kind == "number"]
    return textwrap.indent(aligned([table.header, *table.grouped_rows()], numbers), "  ")


# An underscore inside a word means nothing to Markdown, and names are easier to read without the escape.
_MARKUP = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )")
_NUMBERED = re.compile(r"^(\d+)([.)] )")


def markdown_text(text: str) -> str:
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", " ".join(text.split())))


def captioned_table(table: Table, caption: str) -> str:
    rule = ["--:" if kind == "number" else "---" for kind in table.kinds]
    header, *body = ([_cell(text) for text in row] for row in [table.header, *table.grouped_rows()])
    lines = [f"| {' | '.join(cells)} |" for cells in [header, rule, *body]]
    return "\n".join([*lines, "", markdown_text(caption)])


def _cell(text: str) -> str:
    return f"**{markdown_text(text)}**" if isinstance(text, Best) else markdown_text(text)


# What a text block 6.5 inches wide holds at \footnotesize and at \scriptsize, and the rows that a page does.
LINE_CHARACTERS, SMALL_LINE_CHARACTERS = 112, 130
PROSE_CHARACTERS = 32
PAGE_ROWS = 40

_ALIGNMENTS = {"label": "l", "number": "r", "prose": r"p{0.29\linewidth}"}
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
    "−": r"$-$",
    "‖": r"$\|$",
    "†": r"\dag{}",
    "…": r"\dots{}",
    "–": r"\textendash{}",
    "λ": r"$\lambda$",
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$" for letter in "αβγδεζηθικμνξπρστυφχψω"},
}
# The letters that pdfLaTeX can set without a font package.
_PORTABLE = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĚěŁłŃńŒœŘřŚśŠšŹ-ž]")


def latex_text(text: str) -> str:
    # TeX would join two hyphens into a dash.
    return "".join(map(_character, " ".join(text.split()))).replace("--", "-{}-")


def _character(character: str) -> str:
    if character in _REPLACEMENTS:
        return _REPLACEMENTS[character]
    if _PORTABLE.match(character):
        return character
    # XeLaTeX and LuaLaTeX set any character; pdfLaTeX would stop at it, so it gets the code point.
    unicode = character if character.isprintable() else ""
    return rf"\ifdefined\Umathcode{{{unicode}}}\else{{U+{ord(character):04X}}}\fi{{}}"


def latex_table(table: Table, caption: str) -> str:
    long = len(table.rows) * (3 if table.prose else 1) > PAGE_ROWS
    packages = "booktabs,longtable" if long else "booktabs"
    first, *others = _column_parts(table)
    captions = [rf"\caption{{{latex_text(caption)}}}\label{{tab:{table.name}}}"]
    captions += [rf"\caption{{Table~\ref{{tab:{table.name}}}, further columns.}}"] * len(others)
    environment = _long_table if long else _floating_table
    parts = [environment(table, *part) for part in zip([first, *others], captions, strict=True)]
    return "\n".join([rf"% Needs \usepackage{{{packages}}}", *parts])


def _width(cell: str) -> int:
    """In digits. Capitals and signs take about one and a half, and bold is a seventh wider."""
    wide = sum(character.isupper() or character in "mw±×%<>=&#" for character in cell)
    spelt_out = sum(not (character in _REPLACEMENTS or _PORTABLE.match(character)) for character in cell)
    return round((len(cell) + wide / 2 + 7 * spelt_out) * (1.15 if isinstance(cell, Best) else 1))


def _widths(table: Table) -> list[int]:
    widths = [2 + max(map(_width, column)) for column in zip(table.header, *table.rows, strict=True)]
    return [PROSE_CHARACTERS if kind == "prose" else w for kind, w in zip(table.kinds, widths, strict=True)]


def _size(table: Table) -> str:
    if sum(_widths(table)) <= LINE_CHARACTERS:
        return r"\footnotesize\setlength{\tabcolsep}{4pt}"
    return r"\scriptsize\setlength{\tabcolsep}{3pt}"


def _column_parts(table: Table) -> list[list[int]]:
    """The columns of each part. Every part repeats the labels."""
    widths = _widths(table)
    labels = list(range(table.labels))
    parts = [labels.copy()]
    for column in range(table.labels, len(widths)):
        if parts[-1] != labels and sum(widths[i] for i in [*parts[-1], column]) > SMALL_LINE_CHARACTERS:
            parts.append(labels.copy())
        parts[-1].append(column)
    return parts


def _floating_table(table: Table, columns: list[int], caption: str) -> str:
    return rf"""\begin{{table}}[htbp]
\centering
{caption}
\smallskip{_size(table)}
\begin{{tabular}}{{{_alignment(table, columns)}}}
{_head(table, columns)}
{_body(table, columns)}
\bottomrule
\end{{tabular}}
\end{{table}}
"""


def _long_table(table: Table, columns: list[int], caption: str) -> str:
    return rf"""\begingroup{_size(table)}\setlength{{\LTcapwidth}}{{\linewidth}}
\begin{{longtable}}{{{_alignment(table, columns)}}}
{caption} \\
{_head(table, columns)}
\endfirsthead
{_head(table, columns)}
\endhead
\bottomrule
\endfoot
{_body(table, columns)}
\end{{longtable}}
\endgroup
"""


def _alignment(table: Table, columns: list[int]) -> str:
    return "".join(_ALIGNMENTS[table.kinds[column]] for column in columns)


def _head(table: Table, columns: list[int]) -> str:
    return f"\\toprule\n{_line(table.header, columns)}\n\\midrule"


def _body(table: Table, columns: list[int]) -> str:
    rows = table.grouped_rows()
    grouped = any(not row[0] for row in rows)
    lines: list[str] = []
    for row in rows:
        if lines and grouped and row[0]:
            lines.append(r"\addlinespace")
        elif table.labels > 2 and not any(row[:2]):
            lines[-1] += "*"  # no page break, which would part this row from its labels
        lines.append(_line(row, columns))
    return "\n".join(lines)


def _line(row: Row, columns: list[int]) -> str:
    cells = (rf"\textbf{{{latex_text(row[i])}}}" if isinstance(row[i], Best) else latex_text(row[i]) for i in columns)
    return " & ".join(cells) + r" \\"


def write_tables(study: Study, tables: dict[str, Table], folder: Path) -> None:
    write_numbers(study, study.runs, folder / "runs.csv")
    for name, table in tables.items():
        caption = " ".join(filter(None, [table.caption, hardware_warning(study), f"Experiment {study.id}."]))
        write_numbers(study, table.numbers, folder / f"{name}.csv")
        (folder / f"{name}.md").write_text(captioned_table(table, caption) + "\n", encoding="utf-8")
        (folder / f"{name}.tex").write_text(latex_table(table, caption), encoding="utf-8")


def write_numbers(study: Study, numbers: pd.DataFrame, path: Path) -> None:
    if len(study.machines) > 1:
        numbers = numbers.assign(mixed_machines=" ".join(study.machines))
    write_csv(numbers.drop(columns="setting", errors="ignore").assign(experiment_id=study.id), path)
