"""A table as any reader delivers it: named columns of text or numbers, not yet interpreted."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np
import pyarrow as pa

from svmbench.data.tables.cells import as_text, is_numeric
from svmbench.data.tables.spelling import single_spaced
from svmbench.errors import InputError, unknown
from svmbench.text import listed, quoted


@dataclass(frozen=True)
class Table:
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

    def filter(self, kept: np.ndarray) -> "Table":
        return replace(
            self,
            columns=tuple(column.filter(pa.array(kept)) for column in self.columns),
            row_numbers=self.row_numbers[kept],
            test_rows=int(np.count_nonzero(kept[self.train_rows :])),
        )

    def with_test_rows(self, test: "Table") -> "Table":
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
