"""CSV, TSV and whitespace tables. CleverCSV detects the dialect, and pandas parses."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress, count, islice
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from clevercsv import Detector
from clevercsv.dialect import SimpleDialect
from pandas.errors import DtypeWarning, ParserError

from svmbench.data.dataset import Schema
from svmbench.data.limits import MAX_LINE_CHARACTERS, require_at_most
from svmbench.data.readers.files import TextFile
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables import spelled_columns
from svmbench.data.tables.cells import Notation, matches
from svmbench.data.tables.raw import (
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Layout,
    RawTable,
    Row,
    column_names,
    find_layout,
    known_columns,
    new_row_tables,
)
from svmbench.errors import InputError
from svmbench.text import counted, quoted

DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
SAMPLE_CHARACTERS = 2_500
SAMPLE_LINES = 8  # of a table so wide that fewer fit in the sample
LONG_LINE = 20_000
TEXT = pd.ArrowDtype(pa.large_string())  # unlike str, it makes no Python object of each cell


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    quote: str
    escape: str
    padded: bool = False  # spaces follow the delimiter

    @property
    def separators(self) -> str:
        return DELIMITER_NAMES.get(self.delimiter, repr(self.delimiter))

    def options(self) -> dict[str, Any]:
        """As both pandas and the csv module take them."""
        return {
            "quotechar": self.quote or None,
            "escapechar": self.escape or None,
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "skipinitialspace": self.padded,
        }

    def rows(self, lines: Iterable[str], strict: bool = False) -> Any:
        """A csv reader of these lines."""
        if self.delimiter == " ":
            lines = (re.sub("[ \t]+", " ", line.strip(" \t\n")) for line in lines)
        csv.field_size_limit(2**31 - 1)  # a quote left open makes one cell of the rest of the file
        return csv.reader(lines, delimiter=self.delimiter, strict=strict, **self.options())


def find_dialect(lines: list[str], spec: DatasetSpec) -> Dialect:
    """From the first lines of the file. `delimiter` and `quote` in the spec overrule the detection."""
    delimiters = [spec.delimiter] if spec.delimiter else [*DELIMITER_NAMES]
    sample = _sample(lines[spec.skip_rows :])
    marks = [mark for mark in (*delimiters, " ", "'", "\\") if mark in sample]
    if len(marks) == 1 and marks[0] in delimiters:  # there is nothing to detect
        found = SimpleDialect(marks[0], "", "")
    else:
        found = Detector().detect(sample, delimiters) or SimpleDialect("", "", "")
    quote = "'" if found.quotechar == "'" else '"'  # the first quoted cell may come after the sample
    dialect = Dialect(
        delimiter=spec.delimiter or found.delimiter or ",",
        quote=quote if spec.quote is None else spec.quote,
        escape="\\" if found.escapechar == "\\" else "",
    )
    return replace(dialect, padded=any(cell.startswith(" ") for row in dialect.rows(lines) for cell in row))


def _sample(lines: list[str]) -> str:
    """Detection is slow, so it gets only the first few lines and the last few, which lie below any titles."""
    typical = len(lines[len(lines) // 2]) if lines else 1
    few = 1 if typical > LONG_LINE else max(SAMPLE_CHARACTERS // typical, SAMPLE_LINES) // 2
    return "".join(lines[:few] + lines[few:][-few:]).replace("\0", "")


DECIMAL_POINT = re.compile(r"\.(?![0-9]{3}\b)")  # one that cannot mark thousands


def read_delimited(text: TextFile, spec: DatasetSpec) -> RawTable:
    lines = list(islice(_first_lines(text), SAMPLE_ROWS + (spec.skip_rows or 0)))
    dialect = find_dialect(lines, spec)
    sample = list(dialect.rows(lines))
    layout = find_layout(sample, spec)
    text.require_table_size(layout.width)
    parser = _Parser(text, dialect, layout, Notation.of(spec.missing).missing)
    # pandas would take a first row that is too long for one with an index.
    for row in sample[layout.first_data_row :][:1]:
        parser.require_width(row, layout.first_data_row + 1)

    semicolons = dialect.delimiter == ";"
    rows = sample[layout.first_data_row :]
    header = layout.header or [""] * layout.width
    filled = [at for at in range(layout.width) if header[at] or any(any(row[at : at + 1]) for row in rows)]
    spelled = spelled_columns(column_names(layout.header, layout.width), spec, last=max(filled, default=0))
    measured = [numeric and position not in spelled for position, numeric in enumerate(layout.numeric)]
    numbers = " ".join(cell for row in rows for cell in compress(row, measured))
    decimal = spec.decimal or ("," if semicolons and not DECIMAL_POINT.search(numbers) else ".")
    columns = parser.typed_columns(decimal, spelled)
    commas = columns and decimal == "," and "," in numbers
    columns = columns or parser.text_columns()
    parser.require_whole_rows(columns)
    return RawTable(
        layout.header,
        columns,
        row_numbers=np.arange(len(columns[0])) + layout.first_data_row + 1,
        decimal="," if commas else None,
        semicolons=semicolons,
        notes=(f"Read as a table separated by {dialect.separators}.", *layout.notes),
    )


def delimited_chunks(text: TextFile, spec: DatasetSpec, schema: Schema) -> Iterator[RawTable]:
    """New rows, with every cell as text, so that their types are the training data's and not guessed again."""
    lines = list(islice(_first_lines(text), SAMPLE_ROWS + (spec.skip_rows or 0)))
    found = find_dialect(lines, spec)

    def known_names(dialect: Dialect) -> int:
        rows = islice(dialect.rows(lines), (spec.skip_rows or 0) + MAX_TITLE_ROWS)
        return max((len(known_columns(row, schema)) for row in rows), default=0)

    # A few rows, or one column, are little to detect a dialect from, but the header is known.
    others = [] if spec.delimiter or not schema.has_header else [replace(found, delimiter=mark) for mark in ",;\t"]
    dialect = max([found, *others], key=known_names)

    def rows() -> Iterator[Row]:
        with text.open() as file:
            reader, checked = dialect.rows(file), False
            for number, row in enumerate(reader, start=1):
                if reader.line_num > number and not checked:
                    checked = all(_checked_rows(text, dialect, 0))
                yield row

    for table in new_row_tables(rows(), spec, schema):
        yield replace(table, semicolons=dialect.delimiter == ";")


def _checked_rows(text: TextFile, dialect: Dialect, skipped: int) -> Iterator[tuple[Row, int]]:
    """The rows with their numbers. A stray quote would swallow lines unnoticed, so it is refused."""
    with text.open() as file:
        list(islice(dialect.rows(file), skipped))
        reader = dialect.rows(file, strict=True)
        for number in count(skipped + 1):
            lines_before = reader.line_num
            try:
                yield next(reader), number
            except StopIteration:
                return
            except csv.Error:
                if reader.line_num > lines_before + 1:  # within one line, it is only padding
                    raise InputError(
                        f"A quote in row {number} is never closed. Correct it, or set `quote` to ''."
                    ) from None


def _first_lines(text: TextFile) -> Iterator[str]:
    """Whole lines, until they add up to the longest that one may be."""
    total = 0
    with text.open() as file:
        while total <= MAX_LINE_CHARACTERS and (line := file.readline(MAX_LINE_CHARACTERS + 1)):
            require_at_most(len(line), MAX_LINE_CHARACTERS, "characters in a line")
            total += len(line)
            yield line


@dataclass(frozen=True)
class _Parser:
    text: TextFile
    dialect: Dialect
    layout: Layout
    missing: tuple[str, ...]

    def typed_columns(self, decimal: str, spelled: set[int]) -> tuple[pa.ChunkedArray, ...] | None:
        """The quick way. None unless every column that starts with numbers holds plain ones throughout."""
        text_types = {
            position: "category" if self.layout.repeats[position] and not numeric else TEXT  # pandas parses categories
            for position, numeric in enumerate(self.layout.numeric)
            if not numeric or position in spelled
        }
        columns = self._parse(set(text_types), dtype=text_types, decimal=decimal)
        if any(column.dtype.kind not in "if" and column.name not in text_types for column in columns):
            return None
        arrays = enumerate(map(_to_arrow, columns))
        return tuple(array.dictionary_encode() if at in spelled else array for at, array in arrays)

    def text_columns(self) -> tuple[pa.ChunkedArray, ...]:
        return tuple(map(_to_arrow, self._parse(set(range(self.layout.width)), dtype=TEXT)))

    def require_whole_rows(self, columns: tuple[pa.ChunkedArray, ...]) -> None:
        """pandas fills up short rows, and lets a stray quote swallow lines. Look where it may have."""
        if any(map(_has_line_break, columns)):
            self._check_every_row()
        elif len(unfinished := np.flatnonzero(columns[-1].is_null(nan_is_null=True))):
            self._check_rows(set((unfinished + self.layout.first_data_row + 1).tolist()))

    def require_width(self, row: Row, number: int) -> None:
        width = self.layout.width
        if len(row) > width or (len(row) < width and any(cell.strip() for cell in row)):
            raise InputError(
                f"Row {number} ({quoted(self.dialect.delimiter.join(row))}) has {counted(len(row), 'cell')}, "
                f"but the table has {width} columns separated by {self.dialect.separators}. Correct or "
                "remove the row, or set `skip_rows`, `quote` or `delimiter` (' ' for any run of blanks)."
            )

    def _parse(self, texts: set[int], **types: Any) -> list[pd.Series]:
        """The marks of missing cells stay in the `texts`, where NA may be a class."""
        try:
            with self._data() as file, warnings.catch_warnings(action="ignore", category=DtypeWarning):
                # pandas reads a path in parallel, but miscounts when it skips lines that end in a bare CR.
                by_path = self.layout.first_data_row <= 1 and file.newlines in ("\n", "\r\n", None)
                frame = pd.read_csv(
                    self.text.path if by_path else file,
                    encoding=self.text.encoding,
                    compression=None,
                    sep=r"\s+" if self.dialect.delimiter == " " else self.dialect.delimiter,
                    skiprows=self.layout.first_data_row if by_path else 0,
                    skip_blank_lines=False,  # they count in the numbers of the rows
                    header=None,
                    names=range(self.layout.width),
                    na_values={at: [""] if at in texts else self.missing for at in range(self.layout.width)},
                    keep_default_na=False,
                    **self.dialect.options(),
                    **types,
                )
        except ParserError as error:
            self._check_every_row()
            raise InputError(f"It is not a table that can be read ({str(error).strip()}).") from None
        return [column for _, column in frame.items()]

    def _check_rows(self, numbers: set[int]) -> None:
        with self._data() as file:
            for number, line in enumerate(file, start=self.layout.first_data_row + 1):
                if number in numbers:
                    self.require_width(next(self.dialect.rows([line])), number)

    def _check_every_row(self) -> None:
        for row, number in _checked_rows(self.text, self.dialect, self.layout.first_data_row):
            self.require_width(row, number)

    @contextmanager
    def _data(self) -> Iterator[TextIO]:
        """The file from its first row of data on."""
        with self.text.open() as file:
            list(islice(self.dialect.rows(file), self.layout.first_data_row))
            yield file


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Numbers are not copied, and so keep NaN for missing."""
    array = pa.array(column.to_numpy() if column.dtype.kind in "if" else column)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def _has_line_break(column: pa.ChunkedArray) -> bool:
    cells = column.chunks[-1].dictionary if pa.types.is_dictionary(column.type) and len(column) else column
    return cells.type in (pa.string(), pa.large_string()) and bool(matches(cells.drop_null(), "[\r\n]").any())
