"""Giving each column of a table its part: label, groups, number, category, or left out."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from svmbench.data.dataset import FEW_VALUES, MISSING, Levels, Samples, Schema
from svmbench.data.spec import DatasetSpec
from svmbench.data.summary import DroppedColumn
from svmbench.data.tables.cells import (
    ANY_NUMBER,
    LARGEST_EXACT,
    Cells,
    Notation,
    as_text,
    find_decimal_mark,
    matches,
    read_cells,
    read_levels,
)
from svmbench.data.tables.identifiers import find_identifiers
from svmbench.data.tables.raw import RawTable, find_column, name_key
from svmbench.errors import InputError
from svmbench.text import counted, listed, quoted

USUAL_LABEL_NAMES = ("label", "class", "target")
# Columns are turned into rows in blocks that fit the processor's cache.
BLOCK_ROWS = 8_192
COPYING_THREADS = 2

INFINITY = r"(?i)^\s*[-+−]?(inf(inity)?|∞)\s*$"
ABBREVIATION = re.compile(r"(?!YES$|NO$)[A-Z]{2,4}|LATAM")
# As in $12.50, (1,200), 3.5-, 45%, 18.7 mm and Fortran's 1.5D+03.
DECORATED_NUMBER = (
    r"^\s*[-+(<>~\p{Sc} ]*[0-9]+([ ,][0-9]{3})*([.,][0-9]+([dDeE][-+]?[0-9]+)?)?\s*[-)]?\s*[\pL\p{Sc}%°/²³]{0,8}\s*$"
)
# As in ".", "--", "#DIV/0!" and "unknown": what people and programs write where a number is lacking.
PLACEHOLDER = r"(?i)^\s*([^\pL\pN]+|#.*|missing|unknown|none|nil|null|nan|[-+]?inf|n[./]?[ad]\.?)\s*$"
# A scale such as "1, 2, 3, more" has no more numbers than this.
FEW_STEPS = 5


@dataclass(frozen=True)
class Roles:
    """The columns that the spec or the file names, by position."""

    label: int
    groups: int | None
    drop: frozenset[int]
    keep: frozenset[int]
    categorical: frozenset[int]
    notes: tuple[str, ...]


def table_samples(table: RawTable, spec: DatasetSpec) -> Samples:
    if table.train_rows == 0:
        raise InputError("It has a header but no rows.")
    roles = find_roles(table.names, spec, _last_filled_column(table, spec), table.declared_labels)
    wanted = [column for position, column in enumerate(table.columns) if position not in roles.drop]
    decimal = spec.decimal or table.decimal or find_decimal_mark(wanted, table.semicolons)
    return _Reading(table, roles, spec, decimal).samples()


def find_roles(names: list[str], spec: DatasetSpec, last: int, declared: Sequence[str] = ()) -> Roles:
    notes = []
    if spec.label is not None:
        label = last if spec.label == "last" and "last" not in names else find_column(names, spec.label)
    elif len(declared) > 1:
        raise InputError(f"It declares several outputs, {listed(declared)}. Name one of them as the `label`.")
    elif declared:
        label = find_column(names, declared[0])
    else:
        usual = [position for position, name in enumerate(names) if name_key(name) in USUAL_LABEL_NAMES]
        label = usual[-1] if usual else last
        reason = "by its name" if usual else "as the last column"
        notes.append(f"No label was named, so {quoted(names[label])} was taken {reason}.")
    groups = None if spec.groups is None else find_column(names, spec.groups)
    drop, keep, categorical = (
        frozenset(find_column(names, name) for name in given) for given in (spec.drop, spec.keep, spec.categorical)
    )
    if label in drop or label == groups:
        raise InputError(f"{quoted(names[label])} is the label, so it cannot be under `drop` or `groups` too.")
    return Roles(label, groups, drop, keep, categorical, tuple(notes))


def spelled_columns(names: list[str], spec: DatasetSpec, last: int) -> set[int]:
    """The columns that a reader must not turn into numbers, because 1.10 is not 1.1 there."""
    usual = [position for position, name in enumerate(names) if name_key(name) in USUAL_LABEL_NAMES]
    found = set() if spec.is_regression or spec.label not in (None, "last") else {*usual[-1:]} or {last}
    for name in (None if spec.is_regression else spec.label, spec.groups, *spec.categorical):
        with suppress(InputError):  # `find_roles` says what is wrong
            found.update([find_column(names, name)] if name else [])
    return found


class _Reading:
    """One table on its way to samples."""

    def __init__(self, table: RawTable, roles: Roles, spec: DatasetSpec, decimal: str) -> None:
        self.table, self.roles, self.spec, self.decimal = table, roles, spec, decimal
        self.names = table.names
        self.left_out: dict[int, str] = {}
        self.identifiers: list[int] = []
        self.notes = [*table.notes, *roles.notes]
        if decimal == ",":
            self.notes.append("Numbers are read with a decimal comma.")

    def samples(self) -> Samples:
        labels, roles, names = self._labels(), self.roles, self.names
        groups = None if roles.groups is None else self._given_groups(roles.groups)
        features = self._features()
        if self.spec.detect_ids:
            groups = self._leave_out_identifiers(features, labels, groups)
        numbers, categories = {}, {}
        for position, cells in features.items():
            if position in self.left_out:
                continue
            if position in roles.categorical or position in self.table.declared_text or cells.words is not None:
                categories[names[position]] = self._levels(position)
            else:
                numbers[names[position]] = cells.numbers
        schema = Schema(
            label=names[roles.label],
            numbers=tuple(numbers),
            columns=tuple(names),
            has_header=self.table.header is not None,
            identifiers=tuple(names[position] for position in sorted(self.identifiers)),
            missing=self.spec.missing,
            decimal=self.decimal,
        )
        return Samples(
            numbers=side_by_side(list(numbers.values()), len(labels)),
            labels=labels,
            schema=schema,
            categories=tuple(categories.items()),
            groups=groups,
            test_rows=self.table.test_rows,
            label_may_be_measured=roles.label not in roles.categorical | self.table.declared_text,
            dropped=tuple(DroppedColumn(names[position], why) for position, why in sorted(self.left_out.items())),
            notes=tuple(self.notes),
        )

    def _notation(self, position: int) -> Notation:
        return Notation.of(self.spec.missing, self.decimal, position in self.table.declared_text)

    def _levels(self, position: int) -> Levels:
        levels, merged = read_levels(self.table.columns[position], self._notation(position))
        if merged:
            pairs = ", ".join(f"{quoted(variant)} as {quoted(usual)}" for variant, usual in merged[:5])
            self.notes.append(f"In {quoted(self.names[position])}, spellings of one word are read alike: {pairs}.")
        return levels

    def _labels(self) -> Levels | np.ndarray:
        """It leaves out the rows that have none."""
        position = self.roles.label
        labels: Levels | np.ndarray
        if self.spec.is_regression:
            labels = read_targets(self.table, position, Notation.of(self.spec.missing, self.decimal))
            unlabelled = np.isnan(labels)
            _refuse_totals(self.table, labels[: self.table.train_rows])
        else:
            labels = self._levels(position)
            unlabelled = labels.codes == MISSING
        if not unlabelled.any():
            return labels
        train = self.table.train_rows
        for part, file in ((unlabelled[:train], ""), (unlabelled[train:], " of the test file")):
            if len(part) and part.all():
                raise InputError(f"The label {quoted(self.names[position])} is empty in every row{file}.")
        left_out, notation = self.table.filter(unlabelled), Notation.of(self.spec.missing, self.decimal)
        if isinstance(labels, Levels) and self.spec.missing is None and all(map(ABBREVIATION.fullmatch, labels.names)):
            _refuse_doubtful_na(left_out, position, labels)
        blank = np.all([read_cells(column, notation).is_missing() for column in left_out.columns], axis=0)
        if numbers := left_out.row_numbers[~blank].tolist():
            self.notes.append(f"Left out {counted(len(numbers), 'row')} with no label: {listed(numbers)}.")
        self.table = self.table.filter(~unlabelled)
        return labels.take(np.flatnonzero(~unlabelled))

    def _given_groups(self, position: int) -> np.ndarray:
        groups = self._levels(position)
        if (missing := groups.codes == MISSING).any():
            place = self.table.place(int(missing.argmax()))
            raise InputError(f"Every row needs a group, but {quoted(self.names[position])} is empty in {place}.")
        self.left_out[position] = f"defines the {len(groups.names):,} groups"
        self.identifiers.append(position)
        return groups.codes

    def _features(self) -> dict[int, Cells]:
        """The columns that are not left out by the spec, by the file or for being empty."""
        table, roles, features = self.table, self.roles, {}
        inputs, outputs = set(table.declared_features), set(table.declared_labels)
        for position, name in enumerate(self.names):
            kept = position in roles.keep
            if position in (roles.label, roles.groups):
                continue
            if position in roles.drop:
                self.left_out[position] = "named under `drop`"
            elif not kept and (name in outputs or (inputs and name not in inputs)):
                self.left_out[position] = "not declared as an input; name it under `keep` to use it"
            elif not kept and position in table.saved_index:
                self.left_out[position] = "a saved index; name it under `keep` to use it"
                self.identifiers.append(position)
            elif (cells := self._cells(position)).is_missing()[: table.train_rows].all():
                self.left_out[position] = "empty"
            else:
                if position not in roles.categorical:
                    _refuse_spoilt_numbers(table, position, name, cells)
                features[position] = cells
        return features

    def _cells(self, position: int) -> Cells:
        return read_cells(self.table.columns[position], self._notation(position))

    def _leave_out_identifiers(
        self, features: dict[int, Cells], labels: Levels | np.ndarray, groups: np.ndarray | None
    ) -> np.ndarray | None:
        """Returns the groups. Dropping an identifier does not make its rows independent, so it still gives them."""
        names, roles, train = self.names, self.roles, self.table.train_rows
        dropped = roles.drop - {roles.groups}
        columns = features | {position: self._cells(position) for position in dropped}
        chosen, inputs = roles.keep | roles.categorical, set(self.table.declared_features)
        judged = [names[position] for position in columns if position not in chosen and names[position] not in inputs]
        positions = {names[position]: position for position in columns}

        def exactly(name: str) -> Cells:
            return read_cells(self.table.columns[positions[name]], self._notation(positions[name]), LARGEST_EXACT)

        cells = {name: columns[position] for name, position in positions.items()}
        found = find_identifiers(cells, judged, {names[at] for at in dropped}, exactly, labels, train, groups)
        for name, reason in found.reasons.items():
            position = positions[name]
            together = ", whose rows stay on one side of every split and fold" if name in found.repeating else ""
            if position in dropped:
                self.left_out[position] += f"; {reason}{together}" if together else ""
            else:
                self.left_out[position] = f"{reason}{together}; name it under `keep` to use it"
            self.identifiers.append(position)
        if (
            found.groups is not None
            and found.repeating
            and (shared := np.isin(found.groups[train:], found.groups[:train]).sum())
        ):
            self.notes.append(
                f"The training file shares a {listed(found.repeating)} with {shared:,} of the "
                f"{counted(self.table.test_rows, 'test row')}. The test file is used as it is."
            )
        return found.groups


def read_numbers(table: RawTable, position: int, name: str, notation: Notation) -> np.ndarray:
    """A column that must hold numbers."""
    cells = read_cells(table.columns[position], notation)
    if cells.words is not None:
        raise _not_a_number(
            table, name, cells, "Correct the cell, list it under `missing`, or set `decimal`.", "must hold"
        )
    return cells.numbers


def read_targets(table: RawTable, position: int, notation: Notation) -> np.ndarray:
    """NaN where the target is missing or infinite."""
    words = read_cells(table.columns[position], notation).words
    infinite = () if words is None else words.filter(matches(words, INFINITY)).to_pylist()
    notation = replace(notation, missing=(*notation.missing, *(word.strip().replace("−", "-") for word in infinite)))
    return read_numbers(table, position, table.names[position], notation).astype(float)


def side_by_side(columns: list[np.ndarray], rows: int) -> np.ndarray:
    matrix = np.empty((rows, len(columns)))

    def fill(start: int) -> None:
        block = slice(start, start + BLOCK_ROWS)
        np.stack([column[block] for column in columns], axis=1, out=matrix[block])

    with ThreadPoolExecutor(COPYING_THREADS) as pool:
        list(pool.map(fill, range(0, rows if columns else 0, BLOCK_ROWS)))
    return matrix


def _last_filled_column(table: RawTable, spec: DatasetSpec) -> int:
    """A separator at the end of each line makes a last column that is no label."""
    for position in range(len(table.columns) - 1, 0, -1):
        named = table.header is not None and table.header[position]
        if named or read_levels(table.columns[position], Notation.of(spec.missing))[0].names:
            return position
    return 0


def _refuse_totals(table: RawTable, targets: np.ndarray) -> None:
    rows = np.flatnonzero(~np.isnan(targets))
    if len(rows) > FEW_VALUES:
        last, others = targets[rows[-1]], targets[rows[:-1]]
        if abs(last) > np.abs(others).max() and np.isclose(last, others.sum(), rtol=1e-4, atol=0):
            raise InputError(
                f"The target in {table.place(rows[-1])} is the sum of all others. Remove that row of totals."
            )


def _refuse_doubtful_na(unlabelled: RawTable, position: int, labels: Levels) -> None:
    if pc.any(pc.equal(pc.utf8_trim_whitespace(as_text(unlabelled.columns[position], ".")), "NA")).as_py():
        raise InputError(
            f"Beside the classes {listed(labels.names)}, the label 'NA' could be one more or could mark a missing "
            "label. Set `missing: ''` to make it a class, or `missing: NA` to leave its rows out."
        )


def _refuse_spoilt_numbers(table: RawTable, position: int, name: str, cells: Cells) -> None:
    """Tell a column of categories from a column of numbers with something else in it."""
    if position in table.declared_text:
        if (
            cells.words is None
            and (cells.numbers % 1 > 0).any()
            and cells.distinct > max(FEW_VALUES, cells.present / 2)
        ):
            raise InputError(
                f"The file declares {quoted(name)} to be text, but it holds {cells.distinct:,} different numbers. "
                "Save it as numbers, or name it under `categorical` or `drop`."
            )
    elif cells.words is not None and (advice := _advice(cells)):
        raise _not_a_number(table, name, cells, f"{advice}, or name the column under `categorical` or `drop`.")


def _not_a_number(table: RawTable, name: str, cells: Cells, advice: str, verb: str = "holds") -> InputError:
    assert cells.words is not None and cells.word_codes is not None
    rows = np.flatnonzero(cells.word_codes != MISSING)
    word = quoted(cells.words[cells.word_codes[rows[0]]].as_py())
    others = f" ({counted(len(rows), 'such cell')} in all)" if len(rows) > 1 else ""
    if rows[0] == 0 and len(rows) == 1:
        advice = f"If that row is a header or a title, set `header`, `header_rows` or `skip_rows`. {advice}"
    return InputError(
        f"Column {quoted(name)} {verb} numbers, but {word} in {table.place(rows[0])} is not one{others}. {advice}"
    )


def _advice(cells: Cells) -> str | None:
    """What to do about the words, or None if they make this a column of categories."""
    assert cells.words is not None
    numbers = cells.numbers_only()
    if len(numbers) == 0 and not matches(cells.words, "[0-9]").any():
        return None
    word_cells, distinct_numbers, distinct_words = (
        cells.present - len(numbers),
        len(np.unique(numbers)),
        len(cells.words),
    )
    if matches(cells.words, ANY_NUMBER).all():
        return "Write all numbers with one decimal mark, set `decimal`"
    fractions = np.count_nonzero(numbers != np.rint(numbers))
    if (decorated := matches(cells.words, DECORATED_NUMBER).mean()) > 0.5:
        decorations = pc.count_distinct(pc.replace_substring_regex(cells.words, r"[-0-9., ]", "")).as_py()
        one_unit = decorations == 1 and decorated == 1 and distinct_words > 2
        if one_unit or (decorations <= 5 and (distinct_words > FEW_VALUES / 2 or fractions)):
            return "Write plain numbers, without units, brackets or other signs"
    if fractions > word_cells or (distinct_numbers > 1 and matches(cells.words, PLACEHOLDER).all()):
        spoilt = True
    elif distinct_numbers > FEW_VALUES:
        # Codes such as ticket numbers mix digits and letters freely; a spoilt column has few different words.
        spoilt = distinct_words <= FEW_VALUES or 10 * word_cells <= len(numbers)
    else:
        # In "1, 2, 3+" or "2, 4, more" the word is a category as common as the others.
        rare = word_cells < len(numbers) and (word_cells == 1 or 50 * word_cells <= len(numbers))
        spoilt = rare or (distinct_numbers > FEW_STEPS and distinct_words <= 2)
    return "Correct the cell, list it under `missing`" if spoilt else None
