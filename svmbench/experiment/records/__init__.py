"""A results folder, as `Results` opens it. This package imports no solver, and pandas only once a table is read."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from svmbench.errors import InputError
from svmbench.experiment.records.arrays import Boundary, read_boundaries
from svmbench.experiment.records.manifest import Manifest
from svmbench.experiment.records.migration import added_columns
from svmbench.experiment.records.rows import TABLES
from svmbench.files import atomic
from svmbench.text import as_cell

if TYPE_CHECKING:
    import pandas as pd

# The columns that identify one optimisation problem.
PROBLEM = ["dataset", "kernel", "loss", "split"]

# Counts that may be missing are read as floats, so that NaN is the only kind of missing number.
_DTYPES: dict[object, str] = {
    int: "int64",
    bool: "bool",
    float: "float64",
    float | None: "float64",
    int | None: "float64",
}


@dataclass(frozen=True)
class Results:
    """A results folder. Each table is read on first use; an optional one that is absent is empty."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path | str) -> Results:
        folder = Path(folder)
        manifest = Manifest.read(folder)
        if not (folder / "runs.csv").is_file():
            raise InputError(f"{folder} is not a finished results folder: it has no runs.csv.")
        return cls(folder, manifest)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self._table("runs")

    @cached_property
    def cv(self) -> pd.DataFrame:
        return self._table("cv")

    @cached_property
    def attempts(self) -> pd.DataFrame:
        return self._table("attempts")

    @cached_property
    def trace(self) -> pd.DataFrame:
        return self._table("trace")

    @cached_property
    def counters(self) -> pd.DataFrame:
        return self._table("counters")

    @cached_property
    def scaling(self) -> pd.DataFrame:
        return self._table("scaling")

    @cached_property
    def path(self) -> pd.DataFrame:
        return self._table("path")

    @cached_property
    def boundaries(self) -> list[Boundary]:
        path = self.folder / "boundaries.npz"
        return read_boundaries(path) if path.exists() else []

    def _table(self, name: str) -> pd.DataFrame:
        added = added_columns(name, self.manifest.format_version, self.manifest.config)
        return read_table(self.folder / f"{name}.csv", TABLES[name], added)


def to_frame(rows: Iterable[Any], row_type: type) -> pd.DataFrame:
    """The columns of `row_type`, taken from rows that have at least those."""
    import pandas as pd

    dtypes = _dtypes(row_type)
    cells = [[getattr(row, name) for name in dtypes] for row in rows]
    return pd.DataFrame(cells, columns=list(dtypes)).astype(dtypes)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write any table so that its text stays text in a spreadsheet and its numbers keep every digit."""
    safe = frame.rename(columns=as_cell)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map(as_cell)
    with atomic(path) as scratch:
        safe.to_csv(scratch, index=False, float_format=lambda x: repr(float(x)).removesuffix(".0"))


def read_table(path: Path, row_type: type, added: dict[str, Any] | None = None) -> pd.DataFrame:
    """Undo `write_csv`. Empty text is "", and a dataset called "NA" or "007" keeps its name.

    `added` are the values of the columns that the file is too old to have.
    """
    import pandas as pd

    if not path.exists():
        return to_frame([], row_type)
    later = added or {}
    dtypes = {name: dtype for name, dtype in _dtypes(row_type).items() if name not in later}
    text, floats = ([name for name in dtypes if dtypes[name] == kind] for kind in ("str", "float64"))
    try:
        frame = pd.read_csv(
            path,
            usecols=list(dtypes),
            dtype={name: dtype for name, dtype in dtypes.items() if name not in floats},
            keep_default_na=False,
            # Python's own parser gets every digit right, whatever the version of pandas.
            converters=dict.fromkeys(floats, lambda cell: float(cell or "nan")),
        ).astype(dtypes)
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None
    frame = frame.assign(**{name: frame[name].str.removeprefix("'") for name in text}, **later)
    return frame[list(_dtypes(row_type))].astype(_dtypes(row_type))


def _dtypes(row_type: type) -> dict[str, str]:
    return {field.name: _DTYPES.get(field.type, "str") for field in fields(row_type)}
