"""Writing files whole or not at all, and naming them by their content."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from svmbench.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` only once the block has finished and the bytes are on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its ending because NumPy and pandas choose a format by it.
    scratch = path.with_name(f".partial-{uuid4().hex[:12]}-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_unchanged(hashes: Mapping[str, str]) -> None:
    """Otherwise what an edited file gives would be recorded under the hash of the old one."""
    for path, planned in hashes.items():
        if file_hash(Path(path)) != planned:
            raise InputError(f"{path} has changed since this run began. Start the run again.")


def digest(*values: object) -> str:
    """A short hash of JSON-like values, the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def array_digest(arrays: Iterable[Any]) -> str:
    return digest([hashlib.sha256(array.tobytes()).hexdigest() for array in arrays])


def slug(text: str) -> str:
    """Any name as part of a file name. Different names can share a slug."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_-")[:40] or "unnamed"
