"""Giving each column of a table its part: label, groups, number, category, or left out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from svmbench.data.dataset import FEW_VALUES, MISSING, Levels, Samples
from svmbench.data.spec import DatasetSpec
from svmbench.data.summary import DroppedColumn
from svmbench.data.tables.cells import (
    ANY_NUMBER,
    Cells,
    Notation,
    find_decimal_mark,
    matches,
    missing_marks,
    read_cells,
    read_codes,
    to_levels,
)
from svmbench.data.tables.identifiers import why_identifier
from svmbench.data.tables.raw import RawTable, find_column, name_key
from svmbench.errors import InputError
from svmbench.text import counted, listed, quoted

USUAL_LABEL_NAMES = ("label", "class", "target")
# Columns are turned into rows in blocks that fit the processor's cache.
BLOCK_ROWS = 8_192
COPYING_THREADS = 2


@dataclass(frozen=True)
class Roles:
    """The columns that the spec names, by position."""

    label: int
    groups: int | None
    drop: frozenset[int]
    keep: frozenset[int]
    categorical: frozenset[int]
    notes: tuple[str, ...]


def table_samples(table: RawTable, spec: DatasetSpec) -> Samples:
    if table.train_rows == 0:
        raise InputError("It has a header but no rows.")
    names = table.names
    roles = find_roles(names, spec, last=_last_filled_column(table, spec))
    wanted = [column for position, column in enumerate(table.columns) if position not in roles.drop]
    decimal = spec.decimal or table.decimal or find_decimal_mark(wanted, table.semicolons)
    notation = Notation(decimal, missing_marks(spec))
    label_cells = read_codes(table.columns[roles.label], notation)
    if (unlabelled := label_cells.is_missing()).any():
        table = _without_unlabelled(table, unlabelled, names[roles.label], notation)
        label_cells = read_codes(table.columns[roles.label], notation)
    reading = _Reading(table, roles, notation)
    labels = reading.levels(names[roles.label], label_cells)
    for position, name in enumerate(names):
        if position != roles.label:
            reading.add(position, name)
    return Samples(
        numbers=_side_by_side(list(reading.numbers.values()), len(labels.codes)),
        labels=labels,
        label_name=names[roles.label],
        number_names=tuple(reading.numbers),
        categories=tuple(reading.categories.items()),
        groups=reading.groups,
        test_rows=table.test_rows,
        label_may_be_measured=roles.label not in roles.categorical | table.declared_categories,
        dropped=tuple(reading.dropped),
        notes=tuple(reading.notes),
    )


def find_roles(names: list[str], spec: DatasetSpec, last: int) -> Roles:
    notes = []
    if spec.label is None:
        usual = [position for position, name in enumerate(names) if name_key(name) in USUAL_LABEL_NAMES]
        label = usual[-1] if usual else last
        reason = "by its name" if usual else "as the last column"
        notes.append(f"No label was named, so {quoted(names[label])} was taken {reason}.")
    else:
        label = last if spec.label == "last" and "last" not in names else find_column(names, spec.label)
    groups = None if spec.groups is None else find_column(names, spec.groups)
    drop, keep, categorical = (
        frozenset(find_column(names, name) for name in given) for given in (spec.drop, spec.keep, spec.categorical)
    )
    if label in drop or label == groups:
        raise InputError(f"{quoted(names[label])} is the label, so it cannot be under `drop` or `groups` too.")
    return Roles(label, groups, drop, keep, categorical, tuple(notes))


class _Reading:
    """The columns read so far."""

    def __init__(self, table: RawTable, roles: Roles, notation: Notation) -> None:
        self.table, self.roles, self.notation = table, roles, notation
        self.numbers: dict[str, np.ndarray] = {}
        self.categories: dict[str, Levels] = {}
        self.groups: Levels | None = None
        self.dropped: list[DroppedColumn] = []
        self.notes = [*table.notes, *roles.notes]
        if notation.decimal == ",":
            self.notes.append("Numbers are read with a decimal comma.")

    def add(self, position: int, name: str) -> None:
        if position in self.roles.drop and position != self.roles.groups:
            self.dropped.append(DroppedColumn(name, "named under `drop`"))
            return
        coded = position == self.roles.groups or position in self.roles.categorical
        cells = (read_codes if coded else read_cells)(self.table.columns[position], self.notation)
        missing = cells.is_missing()
        if position == self.roles.groups:
            self._add_groups(name, cells, missing)
        elif missing[: self.table.train_rows].all():
            self.dropped.append(DroppedColumn(name, "empty"))
        elif position in self.roles.categorical:
            self.categories[name] = self.levels(name, cells)
        else:
            self._add_feature(position, name, cells)

    def levels(self, name: str, cells: Cells) -> Levels:
        levels, merged = to_levels(cells)
        if merged:
            pairs = ", ".join(f"{quoted(variant)} as {quoted(usual)}" for variant, usual in merged[:5])
            self.notes.append(f"In {quoted(name)}, spellings of one word are read alike: {pairs}.")
        return levels

    def _add_feature(self, position: int, name: str, cells: Cells) -> None:
        declared, indexes = position in self.table.declared_categories, position in self.table.saved_index
        if not declared:
            _refuse_spoilt_numbers(self.table, name, cells)
        # Only the training rows count: a test file starts counting anew.
        reason = "a saved index" if indexes else why_identifier(name, cells.head(self.table.train_rows))
        if reason is not None and position not in self.roles.keep:
            self.dropped.append(DroppedColumn(name, f"{reason}; name it under `keep` to use it"))
        elif declared or cells.words is not None:
            self.categories[name] = self.levels(name, cells)
        else:
            self.numbers[name] = cells.numbers

    def _add_groups(self, name: str, cells: Cells, missing: np.ndarray) -> None:
        if missing.any():
            place = self.table.place(int(missing.argmax()))
            raise InputError(f"Every row needs a group, but {quoted(name)} is empty in {place}.")
        self.groups = self.levels(name, cells)
        self.dropped.append(DroppedColumn(name, f"defines the {len(self.groups.names):,} groups"))


def _last_filled_column(table: RawTable, spec: DatasetSpec) -> int:
    """A separator at the end of each line makes a last column that is no label."""
    notation = Notation(".", missing_marks(spec))
    for position in range(len(table.columns) - 1, 0, -1):
        named = table.header is not None and table.header[position]
        if named or not read_cells(table.columns[position], notation).is_missing().all():
            return position
    return 0


def _side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    matrix = np.empty((rows, len(columns)))

    def fill(start: int) -> None:
        block = slice(start, start + BLOCK_ROWS)
        np.stack([column[block] for column in columns], axis=1, out=matrix[block])

    with ThreadPoolExecutor(COPYING_THREADS) as pool:
        list(pool.map(fill, range(0, rows if columns else 0, BLOCK_ROWS)))
    return matrix


def _without_unlabelled(table: RawTable, unlabelled: np.ndarray, label: str, notation: Notation) -> RawTable:
    """The table without rows that have no label, and with a note on those that were not just blank."""
    for part, file in (
        (unlabelled[: table.train_rows], ""),
        (unlabelled[table.train_rows :], " of the test file"),
    ):
        if len(part) and part.all():
            raise InputError(f"The label {quoted(label)} is empty in every row{file}.")
    left_out = table.filter(unlabelled)
    blank = np.all([read_cells(column, notation).is_missing() for column in left_out.columns], axis=0)
    numbers = left_out.row_numbers[~blank].tolist()
    notes = [f"Left out {counted(len(numbers), 'row')} with no label: {listed(numbers)}."] if numbers else []
    return replace(table.filter(~unlabelled), notes=(*table.notes, *notes))


DECORATED_NUMBER = r"^\s*[-+(<>~\p{Sc} ]*[0-9]+([ ,][0-9]{3})*([.,][0-9]+)?\s*[-)]?\s*[\pL\p{Sc}%°/²³]{0,8}\s*$"


def _refuse_spoilt_numbers(table: RawTable, name: str, cells: Cells) -> None:
    if cells.words is None or cells.word_codes is None:
        return
    is_word = cells.word_codes != MISSING
    advice = _advice(cells, int(np.count_nonzero(is_word)))
    if advice is None:
        return
    rows = np.flatnonzero(is_word)
    word = quoted(cells.words[cells.word_codes[rows[0]]].as_py())
    others = f" ({counted(len(rows), 'such cell')} in all)" if len(rows) > 1 else ""
    if rows[0] == 0 and len(rows) == 1:
        advice = f"If that row is a header or a title, set `header` or `skip_rows`. {advice}"
    raise InputError(
        f"Column {quoted(name)} holds numbers, but {word} in {table.place(rows[0])} is not one{others}. "
        f"{advice}, or name the column under `categorical` or `drop`."
    )


def _advice(cells: Cells, word_cells: int) -> str | None:
    """What to do about the words, or None if they make this a column of categories."""
    assert cells.words is not None
    numbers = cells.numbers_only()
    distinct_numbers, distinct_words = len(np.unique(numbers)), len(cells.words)
    if matches(cells.words, ANY_NUMBER).all():
        return "Write all numbers with one decimal mark, set `decimal`"
    fractions = np.count_nonzero(numbers != np.rint(numbers))
    if distinct_words > FEW_VALUES / 2 or fractions:
        decorations = pc.count_distinct(pc.replace_substring_regex(cells.words, r"[-0-9., ]", "")).as_py()
        if decorations <= 5 and matches(cells.words, DECORATED_NUMBER).mean() > 0.5:
            return "Write plain numbers, without units, brackets or other signs"
    if fractions > word_cells:
        spoilt = True
    elif distinct_numbers > FEW_VALUES:
        # Codes such as ticket numbers mix digits and letters freely; a spoilt column has few different words.
        spoilt = distinct_words <= FEW_VALUES or 10 * word_cells <= len(numbers)
    else:
        # In "1, 2, 3+" or "2, 4, more" the word is a category as common as the others.
        spoilt = word_cells < len(numbers) and (word_cells == 1 or 50 * word_cells <= len(numbers))
    return "Correct the cell, list it under `missing`" if spoilt else None
