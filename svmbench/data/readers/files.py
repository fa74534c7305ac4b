"""Files on disk: unpacking them within the limits, and opening them as text."""

import bz2
import codecs
import gzip
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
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
ZIP = b"PK\x03\x04"
NO_CONTENT = re.compile(r"/$|^__MACOSX/|(^|/)\.DS_Store$")  # folders, and what macOS adds to an archive
MAX_PACKINGS = 2  # as in a zip archive of a gz file
CHUNK_BYTES = 1 << 20
# What the standard library raises for a damaged archive.
ARCHIVE_FAULTS = (EOFError, OSError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class DataFile:
    path: Path
    name: str  # for messages and notes, which must not hold a path of this machine


def signature(path: Path) -> bytes:
    """Enough of the file's start to tell its format; a tar archive names itself at byte 257."""
    with path.open("rb") as file:
        return file.read(300)


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """The file itself or, if it is compressed or a zip archive of one file, a temporary file with its content."""
    size = path.stat().st_size
    limits.require_at_most(size, limits.MAX_FILE_BYTES, "bytes")
    with ExitStack() as stack:
        for _ in range(MAX_PACKINGS):
            if (unpack := _unpacker(path)) is None:
                break
            content = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="svmbench-")), "content")
            with content.open("wb") as target:
                for chunk in _chunks(unpack, path):
                    target.write(chunk)
                    limits.require_unpacked_size(target.tell(), size)
            path = content
        yield path


def _unpacker(path: Path) -> Callable[[Path], Any] | None:
    start = signature(path)
    if start.startswith(ZIP) and len(members := list(zip_sizes(path))) == 1 and not members[0].endswith(".npy"):
        return lambda path: _zip_member(path, members[0])
    return next((unpack for starts, unpack in UNPACKERS.items() if start.startswith(starts)), None)


def zip_sizes(path: Path) -> dict[str, int]:
    """The files that a zip archive holds, provided that it does not unpack to too much."""
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = {member.filename: member.file_size for member in archive.infolist()}
    except (*ARCHIVE_FAULTS, ValueError):
        raise InputError("It is not a whole zip, xlsx or npz file: it may be damaged or cut short.") from None
    limits.require_unpacked_size(sum(sizes.values()), path.stat().st_size)
    return {name: size for name, size in sizes.items() if not NO_CONTENT.search(name)}


@contextmanager
def _zip_member(path: Path, name: str) -> Iterator[Any]:
    with zipfile.ZipFile(path) as archive, archive.open(name) as member:
        yield member


def _chunks(unpack: Callable[[Path], Any], path: Path) -> Iterator[bytes]:
    try:
        with unpack(path) as packed:
            yield from iter(lambda: packed.read(CHUNK_BYTES), b"")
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
            raise InputError("It is neither text nor a Parquet, xlsx, npz or MATLAB file.")
        name = codecs.lookup(encoding).name
        return cls(path, UTF_8 if name in ("ascii", "utf-8") else name)

    def require_table_size(self, columns: int, header_lines: int = 0) -> None:
        """Before anything is loaded. A file with fewer bytes than rows are allowed needs no counting."""
        rows = self.path.stat().st_size
        if rows * columns > limits.MAX_CELLS:
            with self.path.open("rb") as file:
                blocks = iter(lambda: file.read(BLOCK_BYTES), b"")
                rows = sum(int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) for block in blocks)
        limits.require_table_size(rows - header_lines, columns)

    def open(self) -> TextIO:
        return self.path.open(encoding=self.encoding)

    def head(self, characters: int) -> str:
        with self.open() as file:
            return file.read(characters)
