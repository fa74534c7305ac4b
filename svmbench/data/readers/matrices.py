"""Formats that hold a matrix and its labels: LIBSVM's and NumPy's."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from svmbench.data import limits
from svmbench.data.dataset import MISSING, Levels, Matrix, Samples
from svmbench.data.limits import MAX_SPARSE_FEATURES
from svmbench.data.readers.files import ARCHIVE_FAULTS, TextFile, zip_sizes
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError
from svmbench.text import counted, listed, quoted


@dataclass(frozen=True)
class LibsvmRows:
    """One file, with every index as it was written."""

    X: sparse.csr_matrix
    y: np.ndarray


def read_libsvm(text: TextFile) -> LibsvmRows:
    with text.open() as file:
        lines = [line.encode() for line in file]
    try:
        rows = _parse(lines)
    except ValueError:
        raise _error_at_first_bad_line(lines) from None
    if len(rows.y) == 0:
        raise InputError("It has no rows.")
    return rows


def libsvm_samples(parts: Sequence[LibsvmRows], precomputed: bool) -> Samples:
    """Join a training and a test file, with one index base and one width for both."""
    width = max(part.X.shape[1] for part in parts)
    for part in parts:
        part.X.resize(len(part.y), width)
    X = sparse.vstack([part.X for part in parts], format="csr")
    y = np.concatenate([part.y for part in parts])
    train_rows = len(parts[0].y)
    base = int(X.nnz == 0 or X.indices.min() > 0)
    if precomputed and base == 0:
        X, form = _columns_by_serial_number(X, train_rows), "a kernel matrix with serial numbers"
    else:
        X, form = X[:, base:], f"indices from {base}"
    samples = Samples(X, Levels.of(y), "label", test_rows=len(y) - train_rows)
    return samples.noting(f"Read as LIBSVM, with {form}.")


def _columns_by_serial_number(X: sparse.csr_matrix, train_rows: int) -> sparse.csr_matrix:
    """In LIBSVM's precomputed form, `0:j` says that a training row's kernel values are at index j."""
    serials = X[:train_rows, 0].toarray().ravel()
    if not np.isin(serials, np.arange(1, X.shape[1])).all() or len(np.unique(serials)) < train_rows:
        raise InputError(
            "In a precomputed kernel each training row must read `label 0:serial 1:K(x, x₁) …`, with a "
            f"serial number of its own from 1 to {X.shape[1] - 1}."
        )
    return X[:, serials.astype(int)]


def _parse(lines: list[bytes]) -> LibsvmRows:
    from sklearn.datasets import load_svmlight_file

    too_large = f"an index is above the limit of {MAX_SPARSE_FEATURES:,}"
    try:
        X, y = load_svmlight_file(io.BytesIO(b"".join(lines)), zero_based=True)
    except OverflowError:
        raise ValueError(too_large) from None
    except ValueError as error:
        if "sorted and unique" in str(error):
            raise ValueError("indices must ascend, and none may be repeated") from None
        raise ValueError("it must read `label index:value …`, with numbers only") from None
    if X.shape[1] > MAX_SPARSE_FEATURES + 1:
        raise ValueError(too_large)
    if not (np.isfinite(X.data).all() and np.isfinite(y).all()):
        raise ValueError("a value is NaN or infinite")
    return LibsvmRows(X, y)


def _error_at_first_bad_line(lines: list[bytes]) -> InputError:
    """scikit-learn names no line, so halve the file until one is left: about one more reading in all."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _fault_in(lines[low:middle]) else (middle, high)
    line = lines[low]
    return InputError(f"Line {low + 1} ({quoted(line.decode().strip())}) is not valid LIBSVM: {_fault_in([line])}.")


def _fault_in(lines: list[bytes]) -> str | None:
    try:
        _parse(lines)
    except ValueError as error:
        return str(error)
    return None


FEATURE_NAMES = ("x", "x_train", "data", "features", "k", "k_train", "kernel", "gram", "arr_0")
TEST_NAMES = ("x_test", "k_test")
LABEL_NAMES = ("y", "y_train", "target", "labels", "label", "arr_1")


@dataclass(frozen=True)
class Arrays:
    X: Matrix
    y: np.ndarray
    groups: np.ndarray | None


def read_npz(path: Path, spec: DatasetSpec) -> list[Arrays]:
    """The training part, and the test part if there is one."""
    zip_sizes(path)
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as loaded:
        archive = _Archive(loaded)
        X = archive.sparse_matrix() if "indptr" in archive.keys else archive.array(*FEATURE_NAMES)
        y = archive.array(spec.label) if spec.label else archive.array(*LABEL_NAMES)
        parts = [_checked(X, y, archive.array(spec.groups) if spec.groups else None)]
        if archive.keys.keys() & TEST_NAMES:
            groups = archive.array(f"{spec.groups}_test") if spec.groups else None
            parts.append(_checked(archive.array(*TEST_NAMES), archive.array("y_test"), groups))
    return parts


def npz_samples(parts: Sequence[Arrays], spec: DatasetSpec) -> Samples:
    if len(parts) > 2:
        raise InputError("The archive has a test part, X_test, so there can be no `test_path`.")
    train, last = parts[0], parts[-1]
    if last.X.shape[1] != train.X.shape[1]:
        raise InputError(f"The test rows have {last.X.shape[1]} features, not {train.X.shape[1]}.")
    matrices = [part.X for part in parts]
    groups = [part.groups for part in parts if part.groups is not None]
    y = np.concatenate([part.y for part in parts])
    any_sparse = any(map(sparse.issparse, matrices))
    samples = Samples(
        numbers=sparse.vstack(matrices, format="csr") if any_sparse else np.vstack(matrices),
        labels=Levels.of(y),
        label_name=spec.label or "y",
        groups=Levels.of(np.concatenate(groups)) if groups else None,
        test_rows=len(y) - len(train.y),
    )
    labelled = np.flatnonzero(samples.labels.codes != MISSING)
    if len(labelled) == len(y):
        return samples
    return samples.take(labelled).noting(f"Left out {counted(len(y) - len(labelled), 'row')} with no label.")


class _Archive:
    """Arrays by name, in any letter case."""

    def __init__(self, loaded: np.lib.npyio.NpzFile) -> None:
        self.loaded = loaded
        self.keys = {key.lower(): key for key in loaded.files}

    def array(self, *names: str) -> np.ndarray:
        key = next((self.keys[name.lower()] for name in names if name.lower() in self.keys), None)
        if key is None:
            raise InputError(f"It has no array named {names[0]!r}, only {listed(self.loaded.files, 10)}.")
        try:
            return np.asarray(self.loaded[key])
        except (*ARCHIVE_FAULTS, ValueError) as error:
            raise InputError(
                f"The array {key!r} must hold plain numbers or strings, as `.astype(str)` makes ({error})."
            ) from None

    def sparse_matrix(self) -> sparse.csr_matrix:
        data, indices, indptr, shape = map(self.array, ("data", "indices", "indptr", "shape"))
        try:
            by_columns = "format" in self.keys and self.array("format").item() in (b"csc", "csc")
            X = (sparse.csc_matrix if by_columns else sparse.csr_matrix)((data, indices, indptr), tuple(shape))
            X.check_format()
        except (ValueError, TypeError) as error:
            raise InputError(f"Its data, indices, indptr and shape are not a sparse matrix ({error}).") from None
        limits.require_at_most(X.shape[1], limits.MAX_SPARSE_FEATURES, "features")
        limits.require_at_most(X.shape[0], limits.MAX_CELLS, "rows")
        return X.tocsr()


def _checked(X: Matrix, y: np.ndarray, groups: np.ndarray | None) -> Arrays:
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
    if groups is not None and (groups != groups).any():
        raise InputError("Every row needs a group, but one is NaN.")
    rows = X.shape[0]
    return Arrays(X, _one_per_row(y, rows, "label"), None if groups is None else _one_per_row(groups, rows, "group"))


def _one_per_row(values: np.ndarray, rows: int, what: str) -> np.ndarray:
    if values.shape not in ((rows,), (rows, 1), (1, rows)):
        raise InputError(f"X has {rows:,} rows and needs one {what} for each, not an array of shape {values.shape}.")
    return values.ravel()
