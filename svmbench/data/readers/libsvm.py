"""LIBSVM's format: a line is `label index:value index:value …`, with zeros left out."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from svmbench.data.limits import MAX_SPARSE_FEATURES
from svmbench.data.readers.text import TextFile
from svmbench.data.samples import Levels, Samples
from svmbench.errors import InputError
from svmbench.text import quoted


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
