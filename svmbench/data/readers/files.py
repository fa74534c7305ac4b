"""Files on disk: unpacking them within the limits, and opening them as text."""

import bz2
import codecs
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TextIO

import numpy as np

from svmbench.data import limits
from svmbench.errors import InputError

UNPACKERS: dict[tuple[bytes, ...], Callable[[Path], Any]] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
}
CHUNK_BYTES = 1 << 20
# What the standard library raises for a damaged archive.
ARCHIVE_FAULTS = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class DataFile:
    path: Path
    name: str  # for messages and notes, which must not hold a path of this machine


def signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself or, if it is compressed, a temporary file with its content."""
    size = path.stat().st_size
    limits.require_at_most(size, limits.MAX_FILE_BYTES, "bytes")
    unpack = next((unpack for starts, unpack in UNPACKERS.items() if signature(path).startswith(starts)), None)
    if unpack is None:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="svmbench-") as folder:
        content = Path(folder, "content")
        with unpack(path) as source, content.open("wb") as target:
            while chunk := _next_chunk(source):
                target.write(chunk)
                limits.require_unpacked_size(target.tell(), size)
        yield content


def zip_sizes(path: Path) -> dict[str, int]:
    """What an xlsx or npz archive holds, provided that it does not unpack to too much."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except (*ARCHIVE_FAULTS, ValueError):
        raise InputError("It is not a whole xlsx or npz file: it may be damaged or cut short.") from None
    limits.require_unpacked_size(sum(sizes.values()), path.stat().st_size)
    return sizes


def _next_chunk(packed: Any) -> bytes:
    try:
        return packed.read(CHUNK_BYTES)
    except ARCHIVE_FAULTS as error:
        raise InputError(f"It cannot be unpacked, and may be damaged or cut short ({error}).") from None


# A few accents among many digits are too little to tell more encodings apart than these.
DETECTED_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
UTF_8 = "utf-8-sig"  # with or without a byte-order mark
BLOCK_BYTES = 1 << 18
DETECTED_BYTES = 4_000_000  # chardet needs 2 ms for a megabyte, which is as long as parsing takes


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    lines: int  # counted before anything is loaded, for the size limits

    @classmethod
    def at(cls, path: Path, encoding: str | None) -> Self:
        import chardet

        if encoding is None:
            with path.open("rb") as file:
                found = chardet.detect(
                    file.read(DETECTED_BYTES + 1), max_bytes=DETECTED_BYTES, include_encodings=DETECTED_ENCODINGS
                )
            encoding = found["encoding"]
        if encoding is None:
            raise InputError("It is neither text nor a Parquet, xlsx or npz file.")
        name = codecs.lookup(encoding).name
        return cls(path, UTF_8 if name in ("ascii", "utf-8") else name, _count_lines(path))

    def open(self) -> TextIO:
        return self.path.open(encoding=self.encoding)

    def head(self, characters: int) -> str:
        with self.open() as file:
            return file.read(characters)


def _count_lines(path: Path) -> int:
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
        return sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) for block in blocks)
