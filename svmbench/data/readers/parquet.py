"""Parquet files and pandas frames, whose columns come with their types."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from svmbench.data.limits import chunk_rows, require_table_size
from svmbench.data.tables.cells import is_numeric
from svmbench.data.tables.raw import RawTable, counts_from_zero
from svmbench.errors import InputError
from svmbench.text import listed


def read_parquet(path: Path) -> RawTable:
    with _opened(path) as parquet:
        require_table_size(parquet.metadata.num_rows, parquet.metadata.num_columns)
        return _raw_table(parquet.read(use_threads=False), 0)


def parquet_chunks(path: Path) -> Iterator[RawTable]:
    with _opened(path) as parquet:
        if parquet.metadata.num_rows == 0:
            yield _raw_table(parquet.read(), 0)
        start = 0
        for batch in parquet.iter_batches(chunk_rows(parquet.metadata.num_columns), use_threads=False):
            yield _raw_table(pa.Table.from_batches([batch], parquet.schema_arrow), start)
            start += len(batch)


def frame_chunks(frame: Any, names: tuple[str, ...]) -> Iterator[RawTable]:
    """A frame with pandas' own 0, 1, 2, … for column names has no header, unless those are among the `names`."""
    header = tuple(map(str, frame.columns))
    unnamed = counts_from_zero(header) and "0" not in names
    step = chunk_rows(len(header))
    for start in range(0, max(1, len(frame)), step):
        part = frame.iloc[start : start + step]
        columns = tuple(_frame_column(column) for _, column in part.items())
        yield RawTable(None if unnamed else header, columns, np.arange(len(part)) + start + 1)


def _frame_column(column: Any) -> pa.ChunkedArray:
    try:
        converted = _numbers_or_text(pa.table({"": pa.array(column, from_pandas=True)}).column(0))
    except (pa.ArrowException, OverflowError):  # numbers and words in one column
        converted = None
    if converted is None:
        return pa.chunked_array(
            [[None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)]], pa.large_string()
        )
    return converted


@contextmanager
def _opened(path: Path) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with path.open("rb") as stream:
            yield pyarrow.parquet.ParquetFile(stream)
    except InputError:
        raise
    except (KeyError, NotImplementedError, OSError, ValueError) as error:
        raise InputError(f"It is not a Parquet file that can be read ({str(error).strip()}).") from None


def _raw_table(table: pa.Table, rows_before: int) -> RawTable:
    table.validate(full=True)
    frame = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
    saved_index = {name for name in frame["index_columns"] if isinstance(name, str)}
    text = {each["field_name"] for each in frame["columns"] if each["pandas_type"] == "categorical"}
    text |= {field.name for field in table.schema if "string" in str(field.type)}
    # pandas saves its index last, where it would be taken for the label.
    named = sorted(zip(table.column_names, table.columns, strict=True), key=lambda c: c[0] not in saved_index)
    converted = [(name, _numbers_or_text(column)) for name, column in named]
    unusable = [name for name, column in converted if column is None]
    usable = [(name, column) for name, column in converted if column is not None]
    if not usable:
        raise InputError("It has no column of numbers or text.")
    names, columns = zip(*usable, strict=True)
    return RawTable(
        names,
        columns,
        row_numbers=np.arange(table.num_rows) + rows_before + 1,
        declared_text=frozenset(position for position, name in enumerate(names) if name in text),
        saved_index=frozenset(position for position, name in enumerate(names) if name in saved_index),
        notes=(f"Left out {listed(unusable)}: the cells are neither numbers nor text.",) if unusable else (),
    )


def _numbers_or_text(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        if pa.types.is_float16(column.type):
            return column.cast(pa.float32())
        return column if is_numeric(column) else column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
