"""Excel workbooks, by the values that were last shown in them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow as pa

from svmbench.data.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, require_at_most
from svmbench.data.readers.files import ARCHIVE_FAULTS, zip_sizes
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables.raw import SAMPLE_ROWS, RawTable, find_layout
from svmbench.errors import InputError, unknown
from svmbench.text import listed, quoted

Rows = list[list[Any]]


def read_excel(path: Path, spec: DatasetSpec) -> RawTable:
    require_at_most(sum(zip_sizes(path).values()), MAX_WORKBOOK_BYTES, "bytes in a workbook, unpacked")
    rows, note = _read_workbook(path, spec.sheet)
    width = max(map(len, rows), default=0)
    require_at_most(len(rows) * width, MAX_SHEET_CELLS, "cells in a worksheet")
    for row in rows:
        row.extend([""] * (width - len(row)))
    layout = find_layout([list(map(str, row)) for row in rows[: SAMPLE_ROWS + (spec.skip_rows or 0)]], spec)
    body = rows[layout.first_data_row :]
    columns = tuple(_column([row[position] for row in body]) for position in range(width))
    row_numbers = np.arange(layout.first_data_row, len(rows)) + 1
    return RawTable(layout.header, columns, row_numbers, notes=(note, *layout.notes))


def _read_workbook(path: Path, wanted: str | None) -> tuple[Rows, str]:
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # they concern styles
        try:
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            return _read_sheet({sheet.title: sheet for sheet in workbook.worksheets}, wanted)
        except InputError:
            raise
        except (*ARCHIVE_FAULTS, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"It is not an xlsx workbook that can be read ({error}).") from None


def _read_sheet(sheets: dict[str, Any], wanted: str | None) -> tuple[Rows, str]:
    """The sheet that is wanted, or else the fullest visible one; and a note that says which."""
    if wanted is not None and wanted not in sheets:
        raise unknown("sheet", wanted, sheets)
    titles = [wanted] if wanted else [title for title in sheets if sheets[title].sheet_state == "visible"]
    read = ((title, list(_rows_of(sheets[title]))) for title in titles)
    title, rows = max(read, key=lambda sheet: sum(map(len, sheet[1])))
    others = [other for other in sheets if other != title]
    choice = f"; `sheet` can name {listed(others)}" if others else ""
    return rows, f"Read from the worksheet {quoted(title)}{choice}."


def _rows_of(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs state the sheet's size wrongly
    cells = 0
    for values in sheet.iter_rows(values_only=True):
        cells += len(values) or 1
        require_at_most(cells, MAX_SHEET_CELLS, "cells in a worksheet")
        row = ["" if value is None else value for value in values]
        while row and row[-1] == "":
            row.pop()
        yield row


def _column(values: list[Any]) -> pa.ChunkedArray:
    """Cells stored as numbers stay numbers, whatever decimal mark the text cells use."""
    if all(type(value) in (int, float) or value == "" for value in values):
        return pa.chunked_array([[None if value == "" else float(value) for value in values]], pa.float64())
    return pa.chunked_array([list(map(str, values))], pa.large_string())
