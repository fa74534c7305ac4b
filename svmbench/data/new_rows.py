"""Rows to predict: matched to the training data's columns, read with its types, and preprocessed as it was."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from svmbench.data import limits
from svmbench.data.catalogue import BUILT_IN
from svmbench.data.dataset import MISSING, UNSEEN, Matrix, Schema
from svmbench.data.loading import built_in_samples
from svmbench.data.preprocessing import Preprocessor
from svmbench.data.readers import read_chunks
from svmbench.data.readers.arff import Arff
from svmbench.data.readers.matrices import Arrays
from svmbench.data.readers.parquet import frame_chunks
from svmbench.data.sources import locate
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables import read_numbers, read_targets, side_by_side
from svmbench.data.tables.cells import Notation, as_text, find_decimal_mark, match_levels
from svmbench.data.tables.identifiers import IDENTIFIER_NAME
from svmbench.data.tables.raw import RawTable, find_column, match_columns
from svmbench.errors import InputError
from svmbench.text import counted, listed, quoted


@dataclass(frozen=True)
class NewRows:
    X: Matrix
    identifiers: dict[str, list[str]]  # as they were written
    # None without a label column. Indices into the schema's classes, MISSING or UNSEEN; or targets, NaN if missing.
    labels: np.ndarray | None


def read_new_rows(source: Any, preprocessor: Preprocessor) -> Iterator[NewRows]:
    """Every row of a file (a path or a DatasetSpec), a DataFrame or an array, in order and in chunks."""
    schema = preprocessor.schema
    if isinstance(source, str | os.PathLike):
        source = DatasetSpec.model_validate({"path": source})
    spec = source if isinstance(source, DatasetSpec) else DatasetSpec(name="new rows", path="new rows")
    reader = _Reader(
        preprocessor, spec, Notation.of(schema.missing if spec.missing is None else spec.missing, schema.decimal)
    )
    for chunk in _chunks(source, schema):
        if isinstance(chunk, Arff):
            chunk = _sparse_rows(chunk, schema) or chunk.table()
        if isinstance(chunk, RawTable):
            yield reader.table(chunk)
        else:
            yield from reader.arrays(chunk)


def _chunks(source: Any, schema: Schema) -> Iterator[RawTable | Arrays | Arff]:
    if isinstance(source, DatasetSpec):
        if source.source in BUILT_IN:
            samples = built_in_samples(source, seed=0)
            y = samples.labels
            yield Arrays(samples.numbers, y if isinstance(y, np.ndarray) else np.array(y.names)[y.codes])
        else:
            yield from read_chunks(locate(source).files[0], source, schema)
    elif isinstance(source, pd.DataFrame):
        # An index with a name was a column once.
        named = [name for name in source.index.names if name is not None and name not in source.columns]
        yield from frame_chunks(source.reset_index(named) if named else source, schema.columns)
    elif sparse.issparse(source):
        yield Arrays(sparse.csr_matrix(source), None)
    else:
        X = source if isinstance(source, np.ndarray) else np.array(source, dtype=object)
        if X.ndim < 2:
            raise InputError(f"New rows must be a table with a row for each prediction, not of shape {X.shape}.")
        X = np.asarray(X).reshape(len(X), np.prod(X.shape[1:]))  # images become rows
        if X.dtype.kind in "biuf":
            yield Arrays(X, None)
        else:
            yield from frame_chunks(pd.DataFrame(X), ())


def _sparse_rows(arff: Arff, schema: Schema) -> Arrays | None:
    """For a model that was trained on sparse ARFF, where a binary attribute is the number 0 or 1."""
    if schema.categories or schema.numbers is None or not sparse.issparse(arff.values):
        return None
    positions = _named_positions(arff.names, schema)
    X, at = arff.values[:, [positions[name] for name in schema.numbers]], positions.get(schema.label)
    return Arrays(
        X,
        None
        if at is None
        else arff.attributes[at].column(sparse.csr_matrix(arff.values)[:, at].toarray().ravel()).to_numpy(),
    )


def _features(schema: Schema) -> list[str]:
    """In the order of the training file."""
    if schema.numbers is None:
        return [f"column {position}" for position in range(1, schema.width + 1)]
    used = {*schema.numbers, *schema.categories}
    return [name for name in schema.columns if name in used]


def _named_positions(names: list[str], schema: Schema) -> dict[str, int]:
    positions, features = match_columns(names, schema.columns), _features(schema)
    if absent := [name for name in features if name not in positions]:
        hint = " If the file has no header, set `header: false`." if len(absent) == len(features) else ""
        raise InputError(
            f"The new rows lack the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model needs. "
            f"They have {listed(names, 10)}.{hint}"
        )
    for name in set(features) & {name.removesuffix(" (2)") for name in names if name.endswith(" (2)")}:
        if f"{name} (2)" not in schema.columns:
            raise InputError(f"The new rows have several columns named {quoted(name)}.")
    return positions


def _positions(table: RawTable, schema: Schema) -> dict[str, int]:
    """By name if both tables have names; or else by position, with or without the label and the columns left out."""
    names, features = table.names, _features(schema)
    if table.header is not None and schema.has_header and schema.columns:
        return _named_positions(names, schema)
    columns = list(schema.columns)
    if not columns:
        at = match_columns(names, [schema.label]).get(schema.label, len(features))
        columns = [*features[:at], schema.label, *features[at:]]
    unlabelled = [name for name in columns if name != schema.label]
    for order in (features, unlabelled, columns):
        if len(order) == len(names):
            return {name: position for position, name in enumerate(order)}
    raise InputError(
        f"The new rows have {counted(len(names), 'column')}. Without names to match they need the model's "
        f"{counted(len(features), 'feature')} in order, or the {len(columns):,} columns of the training data, "
        "with or without the label."
    )


@dataclass
class _Reader:
    preprocessor: Preprocessor
    spec: DatasetSpec
    notation: Notation

    def table(self, table: RawTable) -> NewRows:
        schema, rows, names = self.preprocessor.schema, len(table.row_numbers), table.names
        positions = _positions(table, schema)
        numeric = _features(schema) if schema.numbers is None else schema.numbers
        # The file's own cells settle its decimal mark. Where they leave it open, it is as it was before.
        cells = [table.columns[positions[name]] for name in numeric]
        decimal = self.spec.decimal or find_decimal_mark(
            cells or table.columns, table.semicolons, self.notation.decimal
        )
        self.notation = notation = replace(self.notation, decimal=decimal)
        numbers = side_by_side([read_numbers(table, positions[name], name, notation) for name in numeric], rows)
        codes = [
            match_levels(table.columns[positions[name]], known, notation) for name, known in schema.categories.items()
        ]
        label = positions.get(schema.label) if self.spec.label is None else find_column(names, self.spec.label)
        used = {label, *(positions[name] for name in (*numeric, *schema.categories))}
        known = {positions[name] for name in schema.identifiers if name in positions}
        identifiers = {
            name: as_text(table.columns[at], ".").fill_null("").to_pylist()
            for at, name in enumerate(names)
            if at not in used and (at in known or IDENTIFIER_NAME.fullmatch(name))
        }
        X = self._transform(numbers, np.array(codes, dtype=int).reshape(len(codes), rows).T)
        return NewRows(X, identifiers, None if label is None else self._labels(table, label))

    def arrays(self, arrays: Arrays) -> Iterator[NewRows]:
        schema, (rows, width) = self.preprocessor.schema, arrays.X.shape
        plain = width == schema.width and not schema.categories
        if not plain and not schema.columns:
            raise InputError(f"The new rows have {counted(width, 'feature')}, but the model needs {schema.width:,}.")
        step = limits.CHUNK_ROWS if schema.is_sparse and sparse.issparse(arrays.X) else limits.chunk_rows(width)
        for start in range(0, max(1, rows), step):
            X, labels = arrays.X[start : start + step].astype(float), None
            numbers = np.arange(X.shape[0]) + start + 1
            if arrays.y is not None:
                labels = self._labels(RawTable(None, (pa.chunked_array([arrays.y[start : start + step]]),), numbers), 0)
            if plain and schema.missing is None:
                yield NewRows(self._transform(X, np.empty((X.shape[0], 0), dtype=int)), {}, labels)
            else:
                columns = (X if isinstance(X, np.ndarray) else X.toarray()).T
                found = self.table(RawTable(None, tuple(pa.chunked_array([column]) for column in columns), numbers))
                yield found if labels is None else replace(found, labels=labels)

    def _transform(self, numbers: Any, categories: np.ndarray) -> Matrix:
        schema = self.preprocessor.schema
        if schema.is_sparse:
            numbers = sparse.csr_matrix(numbers)
            numbers.sum_duplicates()
            numbers.data[np.isnan(numbers.data)] = 0  # the median of a column that is mostly zeros
        elif sparse.issparse(numbers):
            numbers = numbers.toarray()
        limits.require_moderate(numbers.data if schema.is_sparse else numbers)
        if schema.kernel_columns is not None and np.isnan(numbers := numbers[:, schema.kernel_columns]).any():
            raise InputError("A kernel value of the new rows is missing.")
        return self.preprocessor.transform(numbers if schema.is_sparse else np.ascontiguousarray(numbers), categories)

    def _labels(self, table: RawTable, position: int) -> np.ndarray:
        schema = self.preprocessor.schema
        if not schema.classes:
            return read_targets(table, position, self.notation)
        places = match_levels(table.columns[position], list(schema.class_codes), self.notation)
        return np.array([*schema.class_codes.values(), UNSEEN, MISSING])[places]
