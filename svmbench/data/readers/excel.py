"""Excel workbooks, by the values that were last shown in them."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.formula import ArrayFormula

from svmbench.data.dataset import Schema
from svmbench.data.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, require_at_most
from svmbench.data.readers.files import ARCHIVE_FAULTS, zip_sizes
from svmbench.data.spec import DatasetSpec
from svmbench.data.tables.raw import SAMPLE_ROWS, RawTable, find_layout, new_row_tables, to_column
from svmbench.errors import InputError, unknown
from svmbench.text import listed, quoted

Rows = list[list[Any]]


def read_excel(path: Path, spec: DatasetSpec) -> RawTable:
    rows, note = _read_values(path, spec.sheet)
    layout = find_layout([list(map(str, row)) for row in rows[: SAMPLE_ROWS + (spec.skip_rows or 0)]], spec)
    body = rows[layout.first_data_row :]
    columns = tuple(to_column([row[position] for row in body]) for position in range(layout.width))
    row_numbers = np.arange(layout.first_data_row, len(rows)) + 1
    return RawTable(layout.header, columns, row_numbers, notes=(note, *layout.notes))


def excel_chunks(path: Path, spec: DatasetSpec, schema: Schema) -> Iterator[RawTable]:
    rows, _ = _read_values(path, spec.sheet)
    return new_row_tables((row if any(cell != "" for cell in row) else [] for row in rows), spec, schema)


def _read_values(path: Path, wanted: str | None) -> tuple[Rows, str]:
    """The sheet as rows of equal length, and a note that says which sheet it is."""
    require_at_most(sum(zip_sizes(path).values()), MAX_WORKBOOK_BYTES, "bytes in a workbook, unpacked")
    title, others, rows = _read_sheet(path, wanted, saved_values=False)
    formulas = [(i, j) for i, row in enumerate(rows) for j, cell in enumerate(row) if _is_formula(cell)]
    if formulas:
        rows = _read_sheet(path, title, saved_values=True)[2]
    width = max([*map(len, rows), *(j + 1 for _, j in formulas)], default=0)
    require_at_most(len(rows) * width, MAX_SHEET_CELLS, "cells in a worksheet")
    for row in rows:
        row.extend([""] * (width - len(row)))
    # Libraries that write workbooks calculate nothing, and save no value or 0. A row of totals does no harm.
    if len({i for i, _ in formulas}) > 1 and all(rows[i][j] == "" or rows[i][j] == 0 for i, j in formulas):
        i, j = formulas[0]
        raise InputError(
            f"Its formulas, such as the one in {get_column_letter(j + 1)}{i + 1}, have no saved values: all "
            "are empty or 0. Open the workbook in a spreadsheet program and save it again, or save it as CSV."
        )
    choice = f"; `sheet` can name {listed(others)}" if others else ""
    return rows, f"Read from the worksheet {quoted(title)}{choice}."


def _is_formula(cell: Any) -> bool:
    return cell.startswith("=") if isinstance(cell, str) else isinstance(cell, ArrayFormula)


def _read_sheet(path: Path, wanted: str | None, saved_values: bool) -> tuple[str, list[str], Rows]:
    """The title of the sheet that is wanted, or else of the fullest visible one; the other titles; and its rows."""
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # they concern styles
        try:
            workbook = openpyxl.load_workbook(stream, read_only=True, data_only=saved_values)
            sheets = {sheet.title: sheet for sheet in workbook.worksheets}
            if wanted is not None and wanted not in sheets:
                raise unknown("sheet", wanted, sheets)
            titles = [wanted] if wanted else [title for title in sheets if sheets[title].sheet_state == "visible"]
            read = ((title, list(_rows_of(sheets[title]))) for title in titles)
            title, rows = max(read, key=lambda sheet: sum(map(len, sheet[1])))
        except InputError:
            raise
        except (*ARCHIVE_FAULTS, LookupError, SyntaxError, TypeError, ValueError) as error:
            raise InputError(f"It is not an xlsx workbook that can be read ({error}).") from None
    return title, [other for other in sheets if other != title], rows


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
