"""Parquet files, whose columns come with their types."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from svmbench.data.limits import require_table_size
from svmbench.data.tables.cells import is_numeric
from svmbench.data.tables.raw import RawTable
from svmbench.errors import InputError
from svmbench.text import listed


def read_parquet(path: Path) -> RawTable:
    table, saved_index, categorical = _read_file(path)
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
        row_numbers=np.arange(table.num_rows) + 1,
        declared_categories=frozenset(position for position, name in enumerate(names) if name in categorical),
        saved_index=frozenset(position for position, name in enumerate(names) if name in saved_index),
        notes=(f"Left out {listed(unusable)}: the cells are neither numbers nor text.",) if unusable else (),
    )


def _read_file(path: Path) -> tuple[pa.Table, set[str], set[str]]:
    """The table, and which columns pandas saved as its index and as categories."""
    try:
        with path.open("rb") as stream:
            parquet = pyarrow.parquet.ParquetFile(stream)
            require_table_size(parquet.metadata.num_rows, parquet.metadata.num_columns)
            table = parquet.read(use_threads=False)
        table.validate(full=True)
        frame = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
        saved_index = {name for name in frame["index_columns"] if isinstance(name, str)}
        categorical = {each["field_name"] for each in frame["columns"] if each["pandas_type"] == "categorical"}
    except InputError:
        raise
    except (KeyError, NotImplementedError, OSError, ValueError) as error:
        raise InputError(f"It is not a Parquet file that can be read ({str(error).strip()}).") from None
    return table, saved_index, categorical


def _numbers_or_text(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return column if is_numeric(column) else column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
