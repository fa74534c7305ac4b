"""Finds what has been edited since the run, by the folder's checksums."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from svmbench.audit.findings import FIRST_LINE, Finding, place_of
from svmbench.experiment.records.checksums import (
    ARRAYS,
    CHECKSUMS,
    TABLES,
    Checksums,
    manifest_checksums,
    read_cells,
    row_checksum,
)
from svmbench.files import file_hash

CHANGED = "was changed after the run"


def find_edits(folder: Path) -> Iterator[Finding]:
    if missing := [name for name in (CHECKSUMS, *TABLES, *ARRAYS) if not (folder / name).is_file()]:
        yield from (Finding("wrong", name, "is missing") for name in missing)
        return
    try:
        recorded = Checksums.model_validate_json((folder / CHECKSUMS).read_bytes())
    except ValidationError:
        yield Finding("wrong", CHECKSUMS, "is damaged")
        return
    found = manifest_checksums((folder / "manifest.json").read_text("utf-8-sig"))
    for key in sorted(found.keys() | recorded.manifest.keys()):
        if found.get(key) != recorded.manifest.get(key):
            yield Finding("wrong", "manifest.json", f"`{key}` {CHANGED}")
    for name in TABLES:
        yield from _edited_rows(folder / name, Counter(recorded.tables.get(name, ())))
    for name in ARRAYS:
        if file_hash(folder / name) != recorded.files.get(name):
            yield Finding("wrong", name, CHANGED)


def _edited_rows(path: Path, unseen: Counter[str]) -> Iterator[Finding]:
    recorded, rows = unseen.total(), read_cells(path)
    for line, row in enumerate(rows, FIRST_LINE):
        checksum = row_checksum(row)
        unseen[checksum] -= 1
        if unseen[checksum] < 0:
            yield Finding("wrong", place_of({**row, "line": line}, path.name), CHANGED)
    if len(rows) != recorded:
        yield Finding("wrong", path.name, f"has {len(rows)} rows, but the run wrote {recorded}")
