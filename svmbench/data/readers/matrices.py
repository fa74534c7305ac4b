"""Formats that hold a matrix and its labels.

In LIBSVM's, a line is `label index:value index:value …`, with zeros left out. NumPy's and MATLAB's hold X and y, with
X_test and y_test if there is a test part. Pickles are never loaded.
"""

import io
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.data import limits
from svmbench.data.dataset import MISSING, Levels, Matrix, Samples, Schema
from svmbench.data.readers.files import ARCHIVE_FAULTS, TextFile, zip_sizes
from svmbench.data.spec import DatasetSpec, Format
from svmbench.errors import InputError
from svmbench.text import counted, listed, quoted

FEATURE_NAMES = ("x", "x_train", "data", "features", "fea", "k", "k_train", "kernel", "gram", "arr_0")
TEST_NAMES = ("x_test", "k_test")
LABEL_NAMES = ("y", "y_train", "target", "labels", "label", "gnd", "arr_1")
BLANKS_AFTER_COLON = re.compile(rb":[ \t]+")  # which C's strtod skips, and so LIBSVM does
SEVERAL_LABELS = re.compile(rb"^\s*[0-9]+,[0-9]")
UNLABELLED_LINE = re.compile(r"\s*[0-9]+:")
LIBSVM_CHUNK_BYTES = 1 << 22


@dataclass(frozen=True)
class Arrays:
    X: Any  # a Matrix; from a LIBSVM file, with every index as it was written
    y: np.ndarray | None
    groups: np.ndarray | None = None


def labelled_samples(
    X: Matrix,
    y: Levels | np.ndarray,
    schema: Schema,
    train_rows: int,
    spec: DatasetSpec,
    groups: np.ndarray | None = None,
) -> Samples:
    """The rows that have a label, or a finite target."""
    if isinstance(y, np.ndarray) and not spec.is_regression:
        y = Levels.of(y)
    if isinstance(y, np.ndarray) and y.dtype.kind not in "biuf":
        raise InputError(f"A regression needs numbers to predict, but {quoted(schema.label)} holds text.")
    labelled = np.flatnonzero(y.codes != MISSING if isinstance(y, Levels) else np.isfinite(y))
    samples = Samples(
        X, y if isinstance(y, Levels) else y.astype(float), schema, groups=groups, test_rows=len(y) - train_rows
    )
    if len(labelled) == len(y):
        return samples
    return samples.take(labelled).noting(f"Left out {counted(len(y) - len(labelled), 'row')} with no label.")


def read_libsvm(text: TextFile) -> Arrays:
    with text.open() as file:
        rows = _parse_lines([line.encode() for line in file], 0)
    if rows.X.shape[0] == 0:
        raise InputError("It has no rows.")
    return rows


def libsvm_chunks(text: TextFile, schema: Schema) -> Iterator[Arrays]:
    """New rows, with or without labels, at the training data's index base and width."""
    base, lines_before = 1 if schema.first_index is None else schema.first_index, 0
    with text.open() as file:
        lines, unlabelled = file.readlines(LIBSVM_CHUNK_BYTES), None
        while lines:
            unlabelled = any(map(UNLABELLED_LINE.match, lines[:100])) if unlabelled is None else unlabelled
            for start in range(0, len(lines), limits.CHUNK_ROWS):
                part = lines[start : start + limits.CHUNK_ROWS]
                marked = [("0 " * (unlabelled and not line.startswith("#")) + line).encode() for line in part]
                rows, lines_before = _parse_lines(marked, lines_before), lines_before + len(part)
                if base and schema.kernel_columns is None and (rows.X.indices == 0).any():
                    raise InputError("Its indices start from 0, but those of the training data start from 1.")
                rows.X.resize(rows.X.shape[0], base + schema.width)  # training knows nothing of later features
                yield Arrays(rows.X[:, base:], None if unlabelled else rows.y)
            lines = file.readlines(LIBSVM_CHUNK_BYTES)


def libsvm_samples(parts: Sequence[Arrays], spec: DatasetSpec) -> Samples:
    """Join a training and a test file, with one index base and one width for both."""
    matrices = [part.X for part in parts]
    width = max(X.shape[1] for X in matrices)
    for X in matrices:
        X.resize(X.shape[0], width)
    X, train_rows = sparse.vstack(matrices, format="csr"), matrices[0].shape[0]
    base = int(X.nnz == 0 or X.indices.min() > 0)
    if spec.precomputed and base == 0:
        serials, form = _serial_numbers(X, train_rows), "a kernel matrix with serial numbers"
        X, schema = (
            X[:, serials],
            Schema("label", first_index=1, kernel_columns=tuple((serials - 1).tolist()), width=width - 1),
        )
    else:
        X, schema, form = X[:, base:], Schema("label", first_index=base), f"indices from {base}"
    return labelled_samples(X, _labels(parts), schema, train_rows, spec).noting(f"Read as LIBSVM, with {form}.")


def _labels(parts: Sequence[Arrays]) -> np.ndarray:
    return np.concatenate([part.y for part in parts if part.y is not None])


def _serial_numbers(X: sparse.csr_matrix, train_rows: int) -> np.ndarray:
    """In LIBSVM's precomputed form, `0:j` says that a training row's kernel values are at index j."""
    serials = X[:train_rows, 0].toarray().ravel()
    if not np.isin(serials, np.arange(1, X.shape[1])).all() or len(np.unique(serials)) < train_rows:
        raise InputError(
            "In a precomputed kernel each training row must read `label 0:serial 1:K(x, x₁) …`, with a "
            f"serial number of its own from 1 to {X.shape[1] - 1}."
        )
    return serials.astype(int)


def _parse_lines(lines: list[bytes], lines_before: int) -> Arrays:
    """scikit-learn names no line, so after a fault the lines are halved until one is left: one more reading in all."""
    try:
        return _parse(lines)
    except ValueError:
        lines = [BLANKS_AFTER_COLON.sub(b":", line) for line in lines]
    with suppress(ValueError):
        return _parse(lines)
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _fault_in(lines[low:middle]) else (middle, high)
    line = f"Line {lines_before + low + 1} ({quoted(lines[low].decode().strip())})"
    if SEVERAL_LABELS.match(lines[low]):
        raise InputError(
            f"{line} has several labels. svmbench does not read multi-label data: keep one label in a row."
        )
    raise InputError(f"{line} is not valid LIBSVM: {_fault_in(lines[low : low + 1])}.")


def _parse(lines: list[bytes]) -> Arrays:
    from sklearn.datasets import load_svmlight_file

    too_large = f"an index is above the limit of {limits.MAX_SPARSE_FEATURES:,}"
    try:
        X, y = load_svmlight_file(io.BytesIO(b"".join(lines)), zero_based=True)
    except OverflowError:
        raise ValueError(too_large) from None
    except ValueError as error:
        if "sorted and unique" in str(error):
            raise ValueError("indices must ascend, and none may be repeated") from None
        raise ValueError("it must read `label index:value …`, with numbers only") from None
    if X.shape[1] > limits.MAX_SPARSE_FEATURES + 1:
        raise ValueError(too_large)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    return Arrays(X, y)


def _fault_in(lines: list[bytes]) -> str | None:
    try:
        _parse(lines)
    except ValueError as error:
        return str(error)
    return None


def read_arrays(format: Format, path: Path, spec: DatasetSpec, needs_labels: bool = True) -> list[Arrays]:
    """The training part of an npz or MATLAB file, and the test part if there is one."""
    with _npz(path) if format == "npz" else _mat(path) as loaded:
        archive = _Archive(loaded)
        X = archive.sparse_matrix() if "indptr" in archive.keys else archive.array(*FEATURE_NAMES)
        names = (spec.label,) if spec.label else LABEL_NAMES
        y = archive.array(*names) if needs_labels or archive.has(*names) else None
        parts = [_checked(X, y, archive.array(spec.groups) if spec.groups else None)]
        if needs_labels and archive.has(*TEST_NAMES):
            groups = archive.array(f"{spec.groups}_test") if spec.groups else None
            parts.append(_checked(archive.array(*TEST_NAMES), archive.array("y_test"), groups))
    return parts


def array_samples(parts: Sequence[Arrays], spec: DatasetSpec) -> Samples:
    if len(parts) > 2:
        raise InputError("The archive has a test part, X_test, so there can be no `test_path`.")
    train, last = parts[0].X, parts[-1].X
    if last.shape[1] != train.shape[1]:
        raise InputError(f"The test rows have {last.shape[1]} features, not {train.shape[1]}.")
    matrices = [part.X for part in parts]
    X = sparse.vstack(matrices, format="csr") if any(map(sparse.issparse, matrices)) else np.vstack(matrices)
    named = [part.groups for part in parts if part.groups is not None]
    groups = np.unique(np.concatenate(named), return_inverse=True)[1] if named else None
    return labelled_samples(X, _labels(parts), Schema(spec.label or "y"), train.shape[0], spec, groups)


@contextmanager
def _npz(path: Path) -> Iterator[Mapping[str, Any]]:
    zip_sizes(path)
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as loaded:
        yield loaded


@contextmanager
def _mat(path: Path) -> Iterator[Mapping[str, Any]]:
    from scipy.io import matlab

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            shapes = [shape for _, shape, kind in matlab.whosmat(file) if kind != "sparse"]
            limits.require_at_most(sum(map(math.prod, shapes)), limits.MAX_CELLS, "cells")
            loaded = {name: _from_matlab(value) for name, value in matlab.loadmat(file).items() if name[:2] != "__"}
    except InputError:
        raise
    except (*ARCHIVE_FAULTS, matlab.MatReadError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"It is not a MATLAB file that can be read ({error}).") from None
    yield loaded


def _from_matlab(value: Any) -> Any:
    """MATLAB keeps words in cell arrays, or in rows of characters padded with spaces."""
    if sparse.issparse(value):
        value.check_format()
        return _as_csr(value)
    if value.dtype == object and all(isinstance(cell, np.ndarray) and cell.size == 1 for cell in value.flat):
        return np.array([cell.item() for cell in value.flat]).reshape(value.shape)
    return np.char.rstrip(value) if value.dtype.kind == "U" else value


class _Archive:
    """Arrays by name, in any letter case and with or without underscores."""

    def __init__(self, loaded: Mapping[str, Any]) -> None:
        self.loaded = loaded
        self.keys = {_key(name): name for name in loaded}

    def has(self, *names: str) -> bool:
        return any(_key(name) in self.keys for name in names)

    def array(self, *names: str) -> Any:
        key = next((self.keys[_key(name)] for name in names if self.has(name)), None)
        if key is None:
            raise InputError(f"It has no array named {names[0]!r}, only {listed(list(self.loaded), 10)}.")
        try:
            value = self.loaded[key]
            if not sparse.issparse(value) and (value := np.asarray(value)).dtype.kind in "OV":
                raise ValueError("it holds objects")
            return value
        except (*ARCHIVE_FAULTS, ValueError) as error:
            raise InputError(
                f"The array {key!r} must hold plain numbers or strings, as `.astype(str)` makes ({error})."
            ) from None

    def sparse_matrix(self) -> sparse.csr_matrix:
        data, indices, indptr, shape = map(self.array, ("data", "indices", "indptr", "shape"))
        try:
            by_columns = self.has("format") and self.array("format").item() in (b"csc", "csc")
            X = (sparse.csc_matrix if by_columns else sparse.csr_matrix)((data, indices, indptr), tuple(shape))
            X.check_format()
        except (ValueError, TypeError) as error:
            raise InputError(f"Its data, indices, indptr and shape are not a sparse matrix ({error}).") from None
        return _as_csr(X)


def _key(name: str) -> str:
    return name.lower().replace("_", "")


def _as_csr(X: Any) -> sparse.csr_matrix:
    limits.require_at_most(X.shape[1], limits.MAX_SPARSE_FEATURES, "features")
    limits.require_at_most(X.shape[0], limits.MAX_CELLS, "rows")
    return sparse.csr_matrix(X)


def _checked(X: Matrix, y: Any, groups: Any) -> Arrays:
    if X.dtype.kind not in "biuf" or X.ndim == 0 or X.shape[0] == 0:
        raise InputError(f"X must hold rows of real numbers, but has type {X.dtype} and shape {X.shape}.")
    if isinstance(X, np.ndarray):
        limits.require_at_most(X.size, limits.MAX_CELLS, "cells")
        X = X.reshape(len(X), -1)  # images become rows
        bad_rows = np.flatnonzero(np.isinf(X).any(axis=1))
    else:
        bad_rows = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), side="right") - 1
    if len(bad_rows):
        raise InputError(f"X[{bad_rows[0]}] holds a value that is not finite.")
    y, groups = _one_per_row(y, X.shape[0], "label"), _one_per_row(groups, X.shape[0], "group")
    if groups is not None and (groups != groups).any():
        raise InputError("Every row needs a group, but one is NaN.")
    return Arrays(X, y, groups)


def _one_per_row(values: Any, rows: int, what: str) -> np.ndarray | None:
    if values is None:
        return None
    if values.shape not in ((rows,), (rows, 1), (1, rows)):
        raise InputError(f"X has {rows:,} rows and needs one {what} for each, not an array of shape {values.shape}.")
    return (values.toarray() if sparse.issparse(values) else values).ravel()
