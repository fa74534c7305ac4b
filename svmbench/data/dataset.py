"""A dataset in memory: `Samples` as a source delivers them, and the `Dataset` that goes from job to job."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from svmbench.data.limits import MAX_CELLS, require_at_most
from svmbench.data.summary import DatasetSummary, DroppedColumn
from svmbench.errors import InputError
from svmbench.files import atomic
from svmbench.text import listed

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Matrix: TypeAlias = "np.ndarray | csr_matrix"

MISSING = -1
UNSEEN = -2  # in new rows, a category or class that the training data does not have
# A column with no more different values than this may well be one of classes or categories.
FEW_VALUES = 20
SPARSE_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Levels:
    """A column of classes or categories: `codes` index `names`, or are MISSING."""

    codes: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """The distinct values in ascending order, where NaN is missing."""
        present = values == values
        distinct = np.unique(values[present])
        codes = np.full(len(values), MISSING)
        codes[present] = np.searchsorted(distinct, values[present])
        return cls(codes, tuple(map(level_name, distinct.tolist())))

    def __len__(self) -> int:
        return len(self.codes)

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


def level_name(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


@dataclass(frozen=True)
class Schema:
    """How the training data was written and read: all that is needed to read new rows in the same way."""

    label: str
    numbers: tuple[str, ...] | None = None  # the names of the numeric features, if they have any
    columns: tuple[str, ...] = ()  # of a table, in its order, with the label and those left out
    has_header: bool = True
    identifiers: tuple[str, ...] = ()
    missing: tuple[str, ...] | None = None  # the `missing` setting
    decimal: str = "."
    first_index: int | None = None  # of a LIBSVM file
    kernel_columns: tuple[int, ...] | None = None  # of a kernel matrix: where each training row's values stand
    width: int = 0  # how many numbers a row has
    is_sparse: bool = False
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    classes: tuple[str, ...] = ()  # none for regression
    class_codes: dict[str, int] = field(default_factory=dict)  # with `positive`, several labels make one class

    @classmethod
    def from_json(cls, fields: Any) -> Self:
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(fields)


@dataclass(frozen=True)
class Samples:
    """Features and labels, before classes and rows are chosen."""

    numbers: Matrix  # NaN where missing
    labels: Levels | np.ndarray  # classes, or the targets of a regression
    schema: Schema
    categories: tuple[tuple[str, Levels], ...] = ()
    groups: np.ndarray | None = None
    test_rows: int = 0  # this many rows at the end came from a test file
    label_may_be_measured: bool = False  # nothing says that its numbers stand for classes
    dropped: tuple[DroppedColumn, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def train_rows(self) -> int:
        return len(self.labels) - self.test_rows

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which must ascend so that the test rows stay last. A kernel matrix loses columns too."""
        numbers, schema = self.numbers[rows], self.schema
        if schema.kernel_columns is not None:
            train = rows[rows < self.train_rows]
            numbers = numbers[:, train]
            schema = replace(schema, kernel_columns=tuple(schema.kernel_columns[row] for row in train))
        return replace(
            self,
            numbers=numbers,
            labels=self.labels.take(rows),
            schema=schema,
            categories=tuple((name, levels.take(rows)) for name, levels in self.categories),
            groups=None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1],
            test_rows=int(np.count_nonzero(rows >= self.train_rows)),
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def with_schema(self, **fields: Any) -> Self:
        return replace(self, schema=replace(self.schema, **fields))

    def as_kernel_matrix(self) -> Self:
        """The same samples, dense, where cell (i, j) holds K(row i, training row j)."""
        if self.categories:
            names = listed([name for name, _ in self.categories])
            raise InputError(f"A kernel matrix holds numbers only, so name {names} under `drop`.")
        rows, columns = self.numbers.shape
        if columns not in (self.train_rows, rows):
            raise InputError(
                f"A precomputed kernel needs one column for each of its {self.train_rows:,} labelled "
                f"training rows, but there are {columns:,} beside the label."
            )
        require_at_most(rows * columns, MAX_CELLS, "cells")
        K = self.numbers[:, : self.train_rows]
        K = K if isinstance(K, np.ndarray) else K.toarray()
        if np.isnan(K).any():
            row, column = np.argwhere(np.isnan(K))[0] + 1
            raise InputError(f"The kernel matrix has no value in its row {row}, column {column}.")
        places = self.schema.kernel_columns or tuple(range(self.train_rows))
        return replace(self, numbers=K).with_schema(kernel_columns=places)


@dataclass(frozen=True, eq=False)
class Dataset:
    """A loaded dataset, not yet imputed, encoded or scaled."""

    name: str
    numbers: Matrix  # float64, with NaN where missing
    categories: np.ndarray  # one column of codes for each categorical feature
    labels: np.ndarray  # indices into `classes`, or the targets of a regression
    groups: np.ndarray | None  # rows with the same code stay on one side of every split and fold
    scale: str  # standard, minmax, maxabs or none
    summary: DatasetSummary
    schema: Schema

    @property
    def classes(self) -> tuple[str, ...]:
        return self.schema.classes

    @property
    def is_regression(self) -> bool:
        return self.summary.is_regression

    @property
    def precomputed(self) -> bool:
        """Whether `numbers` is a kernel matrix, with a column for each training row."""
        return self.schema.kernel_columns is not None

    @property
    def strata(self) -> np.ndarray:
        """What splits and samples keep in proportion: the classes, or nothing for a regression."""
        return np.zeros(len(self.labels), dtype=np.int64) if self.is_regression else self.labels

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
            "scale": self.scale,
            "shape": self.numbers.shape,
            "summary": self.summary.to_json(),
            "schema": asdict(self.schema),
        }
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, details=json.dumps(details).encode(), **self._arrays())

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
                groups=archive.get("groups"),
                scale=details["scale"],
                summary=DatasetSummary.from_json(details["summary"]),
                schema=Schema.from_json(details["schema"]),
            )

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"labels": self.labels, "categories": self.categories}
        if self.groups is not None:
            arrays["groups"] = self.groups
        if isinstance(self.numbers, np.ndarray):
            return arrays | {"numbers": self.numbers}
        return arrays | {part: getattr(self.numbers, part) for part in SPARSE_PARTS}
