"""A table as a reader delivers it: where it starts, its column names and its cells, not yet interpreted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, repeat

import numpy as np
import pyarrow as pa

from svmbench.data.limits import require_table_size
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables.cells import ANY_NUMBER, as_text, is_numeric, missing_marks, single_spaced
from svmbench.errors import InputError, unknown
from svmbench.text import counted, listed, quoted


@dataclass(frozen=True)
class RawTable:
    header: tuple[str, ...] | None
    columns: tuple[pa.ChunkedArray, ...]
    row_numbers: np.ndarray  # as in the file, from 1
    declared_categories: frozenset[int] = frozenset()  # positions of columns that the file calls categorical
    saved_index: frozenset[int] = frozenset()  # and of those that it calls an index
    decimal: str | None = None  # the mark with which the reader has already made numbers
    semicolons: bool = False  # between the cells
    notes: tuple[str, ...] = ()
    test_rows: int = 0

    @property
    def names(self) -> list[str]:
        return column_names(self.header, len(self.columns))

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
            positions = {name_key(name): position for position, name in enumerate(test.names)}
            exact = {name: position for position, name in enumerate(test.names)}
            absent = [name for name in self.names if name_key(name) not in positions]
            if absent:
                raise InputError(f"The test file lacks the column {listed(absent)}.")
            partners = [test.columns[exact.get(name, positions[name_key(name)])] for name in self.names]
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
    body = _Body([row for row in rows.values() if len(row) == width], missing_marks(spec))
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
    if (start in headings) if spec.header is None else spec.header:
        return Layout(width, body.fitted(rows[start]), start + 1, body.numeric, body.repeats, tuple(notes))
    notes.append("There is no header, so columns are known by position.")
    return Layout(width, None, start, body.numeric, body.repeats, tuple(notes))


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
        cells = [(position, cell) for position, cell in enumerate(row) if cell not in self.missing]
        numbers = [cell for position, cell in cells if self.numeric[position] and _is_number(cell)]
        familiar = [
            self.counts[position][cell] > 1
            for position, cell in cells
            if self.repeats[position] and not self.numeric[position]
        ]
        odd = sum(self.numeric[position] for position, _ in cells) - len(numbers) + familiar.count(False)
        # Years and wavelengths make headers of numbers, which then ascend.
        fitting = familiar.count(True) + (0 if odd and _ascend(numbers) else len(numbers))
        return fitting > odd

    def is_damaged(self, row: Row) -> bool:
        """Whether it is data with the wrong number of cells, which must not be skipped as a title."""
        parts = [part for cell in row for part in cell.split()]
        numbers, expected = sum(map(_is_number, parts)), sum(self.numeric)
        like_data = numbers >= max(2, expected - 1) and len(parts) - numbers <= self.width - expected
        return like_data and len(row) != self.width

    def could_be_headed_by(self, row: Row) -> bool:
        return len(row) >= self.width - 1 and not any(row[self.width :]) and 2 * _filled(row) > sum(self.used)

    def fitted(self, header: Row) -> tuple[str, ...]:
        """The header at the table's width. R leaves out the name of the first column, the row names."""
        blanks = [""] * (self.width - len(header))
        return tuple([*blanks, *header] if self.used[-1] else [*header, *blanks])[: self.width]

    def _counts_the_columns(self, row: Row) -> bool:
        """pandas heads unnamed columns 0, 1, 2, …, after a blank if it saves the index."""
        cells = list(row[1:] if row[0] == "" else row)
        could_be_chance = self.width <= 3 and self.counts[0][row[0]] > 1
        return not could_be_chance and cells == [str(number) for number in range(len(cells))]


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


def _ascend(numbers: list[str]) -> bool:
    try:
        return len(numbers) > 1 and all(float(a) < float(b) for a, b in pairwise(numbers))
    except ValueError:
        return False


def _mostly_numbers(cells: list[str]) -> bool:
    some = cells[:: len(cells) // JUDGED_CELLS + 1]
    return 2 * sum(map(_is_number, some)) > len(some)


def _is_number(cell: str) -> bool:
    return NUMBER.match(cell) is not None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _start_of(row: Row) -> str:
    return quoted(next(cell for cell in row if cell))
