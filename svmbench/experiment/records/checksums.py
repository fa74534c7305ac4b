"""checksums.json: a short hash of each row, so that an edit shows even in a time, which can't be recomputed.

The hashes are of values, not bytes, so they survive other line endings and another order of the rows.
"""

import csv
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from svmbench.experiment.records.manifest import Record
from svmbench.experiment.records.rows import TABLES
from svmbench.files import digest, file_hash, write_text

CHECKSUMS = "checksums.json"
MANIFEST = "manifest.json"
TABLE_FILES = tuple(f"{name}.csv" for name in TABLES)
ARRAYS = ("solutions.npz", "boundaries.npz")
# All that a run writes beside work/. The manifest comes last, so that a folder with one is complete.
FILES = (*TABLE_FILES, *ARRAYS, CHECKSUMS, MANIFEST)


class Checksums(Record):
    manifest: dict[str, str]  # by key
    tables: dict[str, list[str]]  # by row
    files: dict[str, str]


def write_checksums(folder: Path, manifest_text: str) -> None:
    """Call it once the tables and arrays are written, with the text that manifest.json is about to get."""
    checksums = Checksums(
        manifest=manifest_checksums(manifest_text),
        tables={name: [*map(row_checksum, read_cells(folder / name))] for name in TABLE_FILES},
        files={name: file_hash(folder / name) for name in ARRAYS},
    )
    write_text(folder / CHECKSUMS, checksums.model_dump_json() + "\n")


def files_of(version: int) -> list[str]:
    later = [f"{name}.csv" for name, row_type in TABLES.items() if getattr(row_type, "SINCE", 1) > version]
    return [name for name in FILES if name not in later]


def written_files(folder: Path) -> list[str]:
    """The files of a results folder that svmbench wrote. An older format has fewer, and a stranger's folder none."""
    try:
        recorded = Checksums.model_validate_json((folder / CHECKSUMS).read_bytes())
    except (OSError, ValueError):
        return []
    return [name for name in FILES if name in (*recorded.tables, *recorded.files, CHECKSUMS, MANIFEST)]


def manifest_checksums(text: str) -> dict[str, str]:
    return {key: digest(value) for key, value in json.loads(text).items()}


def read_cells(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return list(csv.DictReader(file, restkey="", restval=""))


def row_checksum(row: Mapping[str, Any]) -> str:
    return digest({column: _rounded(cell) for column, cell in row.items()})[:8]


def _rounded(cell: Any) -> Any:
    """A program that opens and saves a table seldom keeps the last digits."""
    try:
        return f"{float(cell):.9g}"
    except (ValueError, TypeError):
        return cell
