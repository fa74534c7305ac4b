"""solutions.npz and boundaries.npz: compressed NumPy archives without pickles."""

import zlib
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.boundary import Boundary as Boundary
from svmbench.core.problem import Solution
from svmbench.errors import InputError
from svmbench.files import array_digest, atomic

PARTS = ("alpha", "w", "coef")
_ABSENT = -1


def solution_key(solutions: Sequence[Solution]) -> str:
    return array_digest(_pack(solutions).values())


class SolutionWriter:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members: set[str] = set()

    def add(self, solutions: Sequence[Solution]) -> str:
        """Store one solution for each pair of classes, and return their key."""
        arrays = _pack(solutions)
        key = array_digest(arrays.values())
        for part, array in arrays.items():
            if self._is_new(member := f"{key}.{part}.npy"):
                with self._archive.open(member, "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)
        return key

    def add_archive(self, path: Path, skip: Container[str] = ()) -> None:
        """Copy the solutions of another archive, but for those whose keys are in `skip`."""
        with ZipFile(path) as other:
            for member in other.infolist():
                if member.filename.partition(".")[0] not in skip and self._is_new(member.filename):
                    self._archive.writestr(member, other.read(member))

    def _is_new(self, member: str) -> bool:
        new = member not in self._members
        self._members.add(member)
        return new


@contextmanager
def write_solutions(path: Path) -> Iterator[SolutionWriter]:
    with atomic(path) as scratch, ZipFile(scratch, "w", ZIP_DEFLATED) as archive:
        yield SolutionWriter(archive)


class SolutionReader:
    """`reader[key]` is the list of solutions, one for each pair of classes."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive

    def __getitem__(self, key: str) -> list[Solution]:
        try:
            sizes = self._array(key, "sizes")
            parts = [self._split(key, part, lengths) for part, lengths in zip(PARTS, sizes.T, strict=True)]
        except KeyError:
            raise InputError(f"The solution {key!r} is missing from solutions.npz.") from None
        except (BadZipFile, zlib.error, ValueError, EOFError) as error:
            raise InputError(f"The solution {key!r} is damaged in solutions.npz: {error}") from None
        return [Solution(*pair) for pair in zip(*parts, strict=True)]

    def _split(self, key: str, part: str, lengths: Array) -> list[Array | None]:
        if (lengths == _ABSENT).all():
            return [None] * len(lengths)
        pieces = np.split(self._array(key, part), np.cumsum(np.maximum(lengths, 0))[:-1])
        return [None if length == _ABSENT else piece for length, piece in zip(lengths, pieces, strict=True)]

    def _array(self, key: str, part: str) -> Array:
        with self._archive.open(f"{key}.{part}.npy") as file:
            return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def read_solutions(path: Path) -> Iterator[SolutionReader]:
    try:
        archive = ZipFile(path)
    except BadZipFile as error:
        raise InputError(f"{path} is damaged: {error}") from None
    with archive:
        yield SolutionReader(archive)


def _pack(solutions: Sequence[Solution]) -> dict[str, Array]:
    """The pairs end to end, since an archive member for each would outweigh a small solution."""
    table = [[getattr(solution, part) for part in PARTS] for solution in solutions]
    sizes = [[_ABSENT if vector is None else np.size(vector) for vector in row] for row in table]
    arrays = {"sizes": np.array(sizes, dtype=np.int64)}
    for part, column in zip(PARTS, zip(*table, strict=True), strict=True):
        if vectors := [np.ravel(vector) for vector in column if vector is not None]:
            arrays[part] = np.concatenate(vectors, dtype=np.float64)
    return arrays


def write_boundaries(path: Path, boundaries: Iterable[Boundary]) -> None:
    arrays = {
        f"{index}.{field.name}": getattr(boundary, field.name)
        for index, boundary in enumerate(boundaries)
        for field in fields(Boundary)
    }
    with atomic(path) as scratch:
        np.savez_compressed(scratch, **arrays)


def read_boundaries(path: Path) -> list[Boundary]:
    """A field that an older folder lacks keeps its default."""
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    with np.load(path) as stored:
        for key, array in stored.items():
            index, name = key.split(".")
            groups[index][name] = array if array.ndim else array.item()
    return [Boundary(**group) for group in groups.values()]
