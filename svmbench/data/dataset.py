"""A dataset in memory: `Samples` as a source delivers them, and the `Dataset` that goes from job to job."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from svmbench.data.limits import MAX_CELLS, require_at_most
from svmbench.data.summary import DatasetSummary, DroppedColumn
from svmbench.errors import InputError
from svmbench.text import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Matrix: TypeAlias = "np.ndarray | csr_matrix"

MISSING = -1
# A column with no more different values than this may well be one of classes or categories.
FEW_VALUES = 20


@dataclass(frozen=True)
class Levels:
    """A column of labels, categories or groups: `codes` index `names`, or are MISSING."""

    codes: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The distinct values in ascending order, where NaN is missing."""
        present = values == values
        distinct = np.unique(values[present])
        codes = np.full(len(values), MISSING)
        codes[present] = np.searchsorted(distinct, values[present])
        return cls(codes, tuple(map(_name_of, distinct.tolist())))

    def counts(self) -> np.ndarray:
        return count_codes(self.codes, len(self.names))

    def take(self, rows: np.ndarray) -> Levels:
        """These rows, without the names that no longer occur."""
        occurring = Levels(self.codes[rows], self.names)
        used = np.flatnonzero(occurring.counts())
        renumbered = np.full(len(self.names) + 1, MISSING)  # the extra, last entry keeps MISSING missing
        renumbered[used] = np.arange(len(used))
        return Levels(renumbered[occurring.codes], tuple(self.names[code] for code in used))


def count_codes(codes: np.ndarray, size: int) -> np.ndarray:
    """How often each code from 0 to `size` − 1 occurs."""
    known = codes if codes.min(initial=0) > MISSING else codes[codes != MISSING]
    return np.bincount(known, minlength=size)


def _name_of(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True)
class Samples:
    numbers: Matrix  # NaN where missing
    labels: Levels
    label_name: str
    number_names: tuple[str, ...] | None = None  # None where the features have no names
    categories: tuple[tuple[str, Levels], ...] = ()
    groups: Levels | None = None
    test_rows: int = 0  # this many rows at the end came from a test file
    label_may_be_measured: bool = False  # nothing says that its numbers stand for classes
    precomputed: bool = False  # `numbers` is a kernel matrix, with a column for each training row
    dropped: tuple[DroppedColumn, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def train_rows(self) -> int:
        return len(self.labels.codes) - self.test_rows

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which must ascend so that the test rows stay last."""
        numbers = self.numbers[rows]
        return replace(
            self,
            numbers=numbers[:, rows[rows < self.train_rows]] if self.precomputed else numbers,
            labels=self.labels.take(rows),
            categories=tuple((name, levels.take(rows)) for name, levels in self.categories),
            groups=self.groups and self.groups.take(rows),
            test_rows=int(np.count_nonzero(rows >= self.train_rows)),
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))


def as_kernel_matrix(samples: Samples) -> Samples:
    """The same samples, dense, and marked so that leaving out a row leaves out its column."""
    if samples.categories:
        names = listed([name for name, _ in samples.categories])
        raise InputError(f"A kernel matrix holds numbers only, so name {names} under `drop`.")
    rows, columns = samples.numbers.shape
    if columns not in (samples.train_rows, rows):
        raise InputError(
            f"A precomputed kernel needs one column for each of its {samples.train_rows:,} labelled "
            f"training rows, but there are {columns:,} beside the label."
        )
    require_at_most(rows * columns, MAX_CELLS, "cells")
    K = samples.numbers[:, : samples.train_rows]
    K = K if isinstance(K, np.ndarray) else K.toarray()
    if np.isnan(K).any():
        row, column = np.argwhere(np.isnan(K))[0] + 1
        raise InputError(f"The kernel matrix has no value in its row {row}, column {column}.")
    return replace(samples, numbers=K, precomputed=True)


SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    numbers: Matrix  # float64, with NaN where missing
    categories: np.ndarray  # one column of codes for each categorical feature
    labels: np.ndarray  # indices into `classes`
    classes: tuple[str, ...]
    groups: np.ndarray | None
    scale: str  # standard, minmax, maxabs or none
    summary: DatasetSummary
    precomputed: bool = False  # `numbers` is a kernel matrix, with a column for each training row

    @property
    def train_rows(self) -> int:
        """How many rows come before those of the test file: all of them, if there is none."""
        return len(self.labels) - self.summary.test_rows

    @cached_property
    def content_hash(self) -> str:
        """SHA-256 of all that a fit depends on, and so the same however the file was saved."""
        details = [self.numbers.shape, self.scale, self.train_rows, self.precomputed]
        digest = hashlib.sha256(json.dumps(details).encode())
        for name, array in self._arrays().items():
            digest.update(f"{name}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def save(self, path: Path | str) -> None:
        """Write a NumPy archive without pickles, whole or not at all."""
        details = {
            "name": self.name,
            "classes": self.classes,
            "scale": self.scale,
            "precomputed": self.precomputed,
            "shape": self.numbers.shape,
            "summary": self.summary.to_json(),
        }
        partial = Path(f"{path}.partial")
        try:
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, details=json.dumps(details).encode(), **self._arrays())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    @classmethod
    def open(cls, path: Path | str) -> Self:
        with np.load(path, allow_pickle=False) as archive:
            details = json.loads(archive["details"].item())
            numbers = archive.get("numbers")
            if numbers is None:
                from scipy.sparse import csr_matrix

                numbers = csr_matrix(tuple(archive[part] for part in SPARSE_PARTS), shape=details["shape"])
            return cls(
                name=details["name"],
                numbers=numbers,
                categories=archive["categories"],
                labels=archive["labels"],
                classes=tuple(details["classes"]),
                groups=archive.get("groups"),
                scale=details["scale"],
                summary=DatasetSummary.from_json(details["summary"]),
                precomputed=details["precomputed"],
            )

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"labels": self.labels, "categories": self.categories}
        if self.groups is not None:
            arrays["groups"] = self.groups
        if isinstance(self.numbers, np.ndarray):
            return arrays | {"numbers": self.numbers}
        return arrays | {part: getattr(self.numbers, part) for part in SPARSE_PARTS}
