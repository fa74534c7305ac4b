"""A table as a reader delivers it: where it starts, its column names and its cells, not yet interpreted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from svmbench.data.dataset import Schema
from svmbench.data.limits import MAX_MAGNITUDE, chunk_rows, require_table_size
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables.cells import ANY_NUMBER, Notation, as_text, is_numeric, single_spaced
from svmbench.errors import InputError, unknown
from svmbench.text import counted, listed, quoted


@dataclass(frozen=True)
class RawTable:
    header: tuple[str, ...] | None
    columns: tuple[pa.ChunkedArray, ...]
    row_numbers: np.ndarray  # as in the file, from 1
    declared_text: frozenset[int] = frozenset()  # positions of columns that the file calls text or categories
    saved_index: frozenset[int] = frozenset()  # and of those that it calls an index
    declared_labels: tuple[str, ...] = ()
    declared_features: tuple[str, ...] = ()
    decimal: str | None = None  # the mark with which the reader has already made numbers
    semicolons: bool = False  # between the cells
    notes: tuple[str, ...] = ()
    test_rows: int = 0

    @property
    def names(self) -> list[str]:
        return column_names(self.header, len(self.columns))

    @property
    def text_columns(self) -> list[str]:
        return [name for name, column in zip(self.names, self.columns, strict=True) if not is_numeric(column)]

    @property
    def train_rows(self) -> int:
        return len(self.row_numbers) - self.test_rows

    def place(self, row: int) -> str:
        return f"row {self.row_numbers[row]}" + (" of the test file" if row >= self.train_rows else "")

    def filter(self, kept: np.ndarray) -> "RawTable":
        return replace(
            self,
            columns=tuple(column.filter(pa.array(kept)) for column in self.columns),
            row_numbers=self.row_numbers[kept],
            test_rows=int(np.count_nonzero(kept[self.train_rows :])),
        )

    def with_test_rows(self, test: "RawTable") -> "RawTable":
        """Both tables in one, with the test file's columns matched by name, or else by position."""
        if self.header is not None and test.header is not None:
            positions = match_columns(test.names, self.names)
            if absent := [name for name in self.names if name not in positions]:
                raise InputError(f"The test file lacks the column {listed(absent)}.")
            partners = [test.columns[positions[name]] for name in self.names]
        elif len(test.columns) == len(self.columns):
            partners = list(test.columns)
        else:
            raise InputError(f"The test file has {len(test.columns)} columns, not {len(self.columns)}.")
        decimal = self.decimal or test.decimal
        return replace(
            self,
            columns=tuple(map(_concatenate, self.columns, partners, repeat(decimal or "."))),
            decimal=decimal,
            row_numbers=np.concatenate([self.row_numbers, test.row_numbers]),
            notes=self.notes + tuple(f"Test file: {note}" for note in test.notes if note not in self.notes),
            test_rows=len(test.row_numbers),
        )


def column_names(header: Sequence[str] | None, width: int) -> list[str]:
    if header is None:
        return [f"column {position}" for position in range(1, width + 1)]
    seen: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, start=1):
        name = single_spaced(cell) or f"unnamed {position}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def name_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces, underscores and a comment sign."""
    return re.sub(r"^#|[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())


def match_columns(names: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Where each wanted column stands, if it is there. One named exactly so is nobody else's."""
    exact, taken = {name: position for position, name in enumerate(names)}, set(wanted)
    alike = {name_key(name): position for name, position in exact.items() if name not in taken}
    found = {name: exact.get(name, alike.get(name_key(name))) for name in wanted}
    return {name: position for name, position in found.items() if position is not None}


def find_column(names: list[str], wanted: str) -> int:
    """The position of a column given by name, by number (from 1), or as `first` or `last`."""
    if f"{wanted} (2)" in names:
        raise InputError(f"Several columns are named {quoted(wanted)}. Give the position of the one meant.")
    if wanted in names:
        return names.index(wanted)
    alike = [position for position, name in enumerate(names) if name_key(name) == name_key(wanted)]
    if len(alike) > 1:
        raise InputError(f"{quoted(wanted)} could be any of {listed([names[position] for position in alike])}.")
    if alike:
        return alike[0]
    number = {"first": "1", "last": "-1"}.get(wanted.lower(), wanted)
    if re.fullmatch(r"-?[1-9][0-9]{0,8}", number) and abs(int(number)) <= len(names):
        return int(number) - 1 if int(number) > 0 else len(names) + int(number)
    if names == column_names(None, len(names)):
        raise InputError(
            f"There is no column {quoted(wanted)}: no header was found, so give a position from 1 to "
            f"{len(names)}, or set `header: true`."
        )
    raise unknown("column", wanted, names if len(names) <= 100 else names[:50] + names[-50:])


def _concatenate(first: pa.ChunkedArray, second: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    if first.type != second.type or not is_numeric(first):
        first, second = as_text(first, decimal), as_text(second, decimal)
    return pa.chunked_array(first.chunks + second.chunks, first.type)


SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 50
JUDGED_CELLS = 25
LONG_COUNT = 6  # a row of data hardly counts this far by chance
NUMBER = re.compile(ANY_NUMBER.replace("[-+]", "[-+−]"))

Row = Sequence[str]


@dataclass(frozen=True)
class Layout:
    width: int
    header: tuple[str, ...] | None
    first_data_row: int  # from 0
    numeric: list[bool]  # for each column, whether it starts with numbers
    repeats: list[bool]  # and whether with a few values over and over
    notes: tuple[str, ...]


def find_layout(sample: Sequence[Row], spec: DatasetSpec) -> Layout:
    """Judge by the first rows. `skip_rows` and `header` in the spec overrule the judgement."""
    stripped = ([cell.strip() for cell in row] for row in sample)
    rows = {index: row for index, row in enumerate(stripped) if any(row) and index >= (spec.skip_rows or 0)}
    if not rows:
        raise InputError("It has no rows.")
    width = _usual_width(list(rows.values()))
    require_table_size(1, width)
    rows = {index: _uncommented(row, width) for index, row in rows.items()}
    body = _Body([row for row in rows.values() if len(row) == width], Notation.of(spec.missing).missing)
    candidates = list(rows)[: MAX_TITLE_ROWS if spec.skip_rows is None else 1]
    first_data = next((index for index in candidates if body.resembles(rows[index])), None)
    above = [index for index in candidates if first_data is None or index < first_data]
    headings = [index for index in above if body.could_be_headed_by(rows[index])]
    if headings:
        start = max(headings, key=lambda index: _merit_as_header(rows, index, spec.label))
    else:
        start = candidates[0] if first_data is None else first_data
    start = next((index for index in candidates if index < start and body.is_damaged(rows[index])), start)
    titles = [rows[index] for index in candidates if index < start]
    notes = [f"Skipped {counted(len(titles), 'row')} above the table, from {_start_of(titles[0])}."] if titles else []
    if (start in headings or spec.header_rows) if spec.header is None else spec.header:
        if spec.header_rows is None and body.is_all_odd(rows.get(start + 1, ())):
            below = next((index for index in rows if index > start and body.resembles(rows[index])), start + 2)
            raise InputError(
                f"Row {start + 2}, from {_start_of(rows[start + 1])}, is unlike the data below it. If the header goes "
                f"on with units or types, set `header_rows: {below - start}`. If the column names are in this row, "
                f"set `skip_rows: {start + 1}`. If it is data, set `header_rows: 1`."
            )
        first_row = start + (spec.header_rows or 1)
        return Layout(width, body.fitted(rows[start]), first_row, body.numeric, body.repeats, tuple(notes))
    if spec.header is None and body.may_be_names(rows[start]):
        raise InputError(
            f"Row {start + 1}, from {_start_of(rows[start])}, is unlike the rows below it, and could hold column "
            "names or data. Set `header` to true or false."
        )
    notes.append("There is no header, so columns are known by position.")
    return Layout(width, None, start, body.numeric, body.repeats, tuple(notes))


def new_row_tables(rows: Iterable[Sequence[Any]], spec: DatasetSpec, schema: Schema) -> Iterator[RawTable]:
    """The rows of a page or sheet in chunks. They may be too few to judge by, so the training data shows the header."""
    numbered = islice(enumerate(rows, start=1), spec.skip_rows, None)
    alone = schema.width + len(schema.categories) == 1  # where a row may be one empty cell
    filled = ((number, row) for number, row in numbered if len(row) > 1 or (row and (alone or str(row[0]).strip())))
    top = list(islice(filled, MAX_TITLE_ROWS))
    if not top:
        raise InputError("It has no rows.")
    texts = [[str(cell).strip() for cell in row] for _, row in top]
    header, start, width = None, 0, len(texts[0])
    if schema.has_header and schema.columns and spec.header is not False:
        start = max(range(len(top)), key=lambda index: len(known_columns(texts[index], schema)))
    if _starts_with_names(texts[0], schema) if spec.header is None else spec.header:
        below = len(texts[start + 1]) if start + 1 < len(top) else len(texts[start])
        header = _uncommented(texts[start], below)
        if below == len(header) + 1 and schema.columns[:1] == ("unnamed 1",) and texts[start + 1][-1]:
            header = ["", *header]  # R leaves out the name of the row names
        start, width = start + (spec.header_rows or 1), len(header)
    require_table_size(1, width)
    body, names = chain(top[start:], filled), None if header is None else tuple(header)
    yield _next_chunk(body, names, width)  # even without rows, so that its columns are checked
    while (chunk := _next_chunk(body, names, width)).train_rows:
        yield chunk


def _next_chunk(rows: Iterator[tuple[int, Sequence[Any]]], header: tuple[str, ...] | None, width: int) -> RawTable:
    cells: list[Any] = []  # in one list, since thousands of them would keep the garbage collector busy
    numbers = []
    for number, row in islice(rows, chunk_rows(width)):
        if len(row) != width:
            if len(row) < width or any(str(cell).strip() for cell in row[width:]):
                raise InputError(
                    f"Row {number} has {counted(len(row), 'cell')}, but the table has {counted(width, 'column')}. "
                    "Correct or remove the row, or set `skip_rows`, `quote` or `delimiter`."
                )
            row = row[:width]
        cells += row
        numbers.append(number)
    return RawTable(header, tuple(to_column(cells[at::width]) for at in range(width)), np.array(numbers, dtype=int))


def known_columns(row: Row, schema: Schema) -> dict[str, int]:
    return match_columns(
        column_names(row, len(row)), [name for name in schema.columns if not name.startswith("unnamed ")]
    )


def _starts_with_names(row: Row, schema: Schema) -> bool:
    if (schema.has_header and schema.columns) or (len(row) > 3 and counts_from_zero(row)):
        return True
    values = {*schema.class_codes, *chain(*schema.categories.values()), *Notation.of(schema.missing).missing} - {""}
    return any(row) and not any(is_number(cell) or cell in values for cell in row)


def to_column(cells: Sequence[Any]) -> pa.ChunkedArray:
    """Cells that a sheet stores as numbers stay numbers, whatever decimal mark the text cells use."""
    with suppress(pa.ArrowTypeError):
        return pa.chunked_array([pa.array(cells, pa.large_string())])
    if all(type(cell) in (int, float) or cell == "" for cell in cells):
        return pa.chunked_array([[None if cell == "" else float(cell) for cell in cells]], pa.float64())
    return pa.chunked_array([list(map(str, cells))], pa.large_string())


class _Body:
    """What the columns usually hold: numbers, or a few values that repeat."""

    def __init__(self, rows: list[Row], missing: tuple[str, ...]) -> None:
        self.width = len(rows[0])
        self.missing = set(missing)
        self.counts = [Counter(column) for column in zip(*rows, strict=True)]
        below_the_top = rows[max(1, min(len(rows) // 4, MAX_TITLE_ROWS)) :] or rows
        columns = [[cell for cell in column if cell not in self.missing] for column in zip(*below_the_top, strict=True)]
        self.used = [bool(cells) for cells in columns]
        self.numeric = [_mostly_numbers(cells) for cells in columns]
        self.repeats = [
            bool(cells) and 20 * sum(counts[cell] == 1 for cell in cells) <= len(cells)
            for cells, counts in zip(columns, self.counts, strict=True)
        ]

    def resembles(self, row: Row) -> bool:
        """Whether more of the row's cells fit their columns than stand out."""
        if len(row) != self.width or self._counts_the_columns(row):
            return False
        numbers, familiar, odd = self._tally(row)
        # Years and wavelengths make headers of numbers, which then ascend or descend.
        names = odd and _in_order(numbers) and (len(numbers) > 2 or self._stand_out(numbers, margin=1))
        return familiar + (0 if names else len(numbers)) > odd

    def may_be_names(self, row: Row) -> bool:
        """Whether a row that resembles the data has no word that the others have, or numbers unlike theirs."""
        if len(row) != self.width:
            return False
        numbers, familiar, odd = self._tally(row)
        features = dict(list(numbers.items())[: max(2, len(numbers) - 1)])  # the last may be the label
        return not familiar and (odd > 0 or (_in_order(features) and self._stand_out(features, margin=1)))

    def is_all_odd(self, row: Row) -> bool:
        if len(row) != self.width or any(
            counts[cell] > 1 for cell, counts in zip(row, self.counts, strict=True) if cell
        ):
            return False
        numbers, _, odd = self._tally(row)
        return not numbers and odd >= (1 if any(self.numeric) else 2)

    def _tally(self, row: Row) -> tuple[dict[int, str], int, int]:
        """The numbers in columns of numbers; how many words are usual in their columns; how many cells are odd."""
        cells = {position: cell for position, cell in enumerate(row) if cell not in self.missing}
        judged = [position for position in cells if self.numeric[position] or self.repeats[position]]
        numbers = {at: cells[at] for at in judged if self.numeric[at] and is_number(cells[at])}
        familiar = sum(self.counts[at][cells[at]] > 1 for at in judged if not self.numeric[at])
        return numbers, familiar, len(judged) - len(numbers) - familiar

    def _stand_out(self, numbers: Mapping[int, str], margin: float) -> bool:
        """Whether most are whole above fractions, or lie outside their column's range by `margin` times its width."""
        found = 0
        for position, cell in numbers.items():
            column = self.counts[position] - Counter([cell])
            value, others = _value(cell), np.array([_value(other) for other in column if is_number(other)])
            if len(others) > 3 and cell not in column:
                outside = max(others.min() - value, value - others.max()) > margin * np.ptp(others)
                found += bool(outside or (cell.isdigit() and np.mean(others % 1 > 0) > 0.7))
        return 2 * found > len(numbers)

    def is_damaged(self, row: Row) -> bool:
        """Whether it is data with the wrong number of cells, which must not be skipped as a title."""
        parts = [part for cell in row for part in cell.split()]
        numbers, expected = sum(map(is_number, parts)), sum(self.numeric)
        like_data = numbers >= max(2, expected - 1) and len(parts) - numbers <= self.width - expected
        return like_data and len(row) != self.width

    def could_be_headed_by(self, row: Row) -> bool:
        return len(row) >= self.width - 1 and not any(row[self.width :]) and 2 * _filled(row) > sum(self.used)

    def fitted(self, header: Row) -> tuple[str, ...]:
        """The header at the table's width. R leaves out the name of the first column, the row names."""
        blanks = [""] * (self.width - len(header))
        return tuple([*blanks, *header] if self.used[-1] else [*header, *blanks])[: self.width]

    def _counts_the_columns(self, row: Row) -> bool:
        """pandas heads unnamed columns 0, 1, 2, …, after a blank if it saves the index, and anew in a joined frame."""
        cells = list(row[1:] if row[0] == "" else row)
        if counts_from_zero(cells):
            return self.width > 3 or self.counts[0][row[0]] == 1
        starts = [position for position, cell in enumerate(cells) if cell == "0" or position == 0]
        runs = [cells[start:end] for start, end in pairwise([*starts, len(cells)])]
        longest = max(map(len, runs))
        if longest < 2 or not all(map(counts_from_zero, runs)):
            return False
        return longest >= LONG_COUNT or self._stand_out(self._tally(row)[0], margin=0)


def _usual_width(rows: list[Row]) -> int:
    counts = Counter(len(row) for row in rows)
    width = max(counts, key=lambda width: (width > 1, width * counts[width]))
    if width == 1:
        raise InputError(
            f"It has only one column, starting with {_start_of(rows[0])}, but a label and features are "
            "needed. If there are more, set `delimiter`."
        )
    return width


def _uncommented(row: list[str], width: int) -> list[str]:
    """NumPy writes a header as a comment."""
    return row[1:] if row[0] == "#" and len(row) == width + 1 else row


def _merit_as_header(rows: Mapping[int, Row], index: int, label: str | None) -> tuple[bool, int, bool]:
    """It names the label, names the most columns, and is not set off from the table by an empty row."""
    names_label = label is not None and name_key(label) in map(name_key, rows[index])
    return names_label, _filled(rows[index]), index + 1 in rows


def counts_from_zero(cells: Row) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells))


def _in_order(numbers: Mapping[int, str]) -> bool:
    steps = np.diff([_value(cell) for cell in numbers.values()])
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def _value(cell: str) -> float:
    """Good enough to compare cells before the decimal mark is known."""
    try:
        return max(-MAX_MAGNITUDE, min(float(cell.replace(",", ".")), MAX_MAGNITUDE))
    except ValueError:
        return np.nan


def _mostly_numbers(cells: list[str]) -> bool:
    some = cells[:: len(cells) // JUDGED_CELLS + 1]
    return 2 * sum(map(is_number, some)) > len(some)


def is_number(cell: str) -> bool:
    return NUMBER.match(cell) is not None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _start_of(row: Row) -> str:
    return quoted(next(cell for cell in row if cell))
