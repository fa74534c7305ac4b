"""The two forms that rows take, dense and CSR, and the checks that bring input into them."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from svmbench.errors import InputError

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # an Array or a scipy.sparse.csr_array

MAX_INDEX = np.iinfo(np.int32).max
_LARGEST_CELL = 1e150  # sums of squares of such numbers still fit in a float


def as_rows(X: Any, name: str = "X") -> Matrix:
    """`X` as finite float64 rows, C-ordered or canonical CSR. The caller's arrays are never changed."""
    rows = X if sparse.issparse(X) else as_numbers(X, name)
    if rows.ndim == 1:
        rows = rows.reshape(-1, 1)
    if rows.ndim != 2:
        raise InputError(f"{name} must be a table of rows, but it has {rows.ndim} dimensions.")
    if 0 in rows.shape:
        raise InputError(f"{name} has no {'rows' if rows.shape[0] == 0 else 'columns'}.")
    rows = _canonical_csr(rows, name) if sparse.issparse(rows) else np.ascontiguousarray(rows)
    _require_moderate(rows, name)
    return rows


def _require_moderate(rows: Matrix, name: str) -> None:
    values = rows.data if sparse.issparse(rows) else rows.ravel()
    with np.errstate(all="ignore"):
        if values @ values <= _LARGEST_CELL**2:  # one quick pass, which NaN fails too
            return
    cells = sparse.coo_array(rows)
    for at in np.flatnonzero(~(np.abs(cells.data) <= _LARGEST_CELL))[:1]:
        value, place = cells.data[at], f"in row {cells.row[at]}, column {cells.col[at]} (from 0)"
        advice = " The squares of such numbers overflow; scale the features." if np.isfinite(value) else ""
        raise InputError(f"{name} holds {'NaN' if np.isnan(value) else f'{value:.3g}'} {place}.{advice}")


def as_numbers(values: ArrayLike, name: str) -> Array:
    try:
        values = np.asarray(values)
        if np.iscomplexobj(values):
            raise TypeError("complex values are not supported")
        return np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold real numbers: {error}.") from None


def as_weights(weights: ArrayLike | None, n: int) -> Array:
    if weights is None:
        return np.ones(n)
    values = as_numbers(weights, "weights")
    if values.shape != (n,):
        raise InputError(f"weights has shape {values.shape}, but X has {n} rows.")
    if not np.isfinite(values).all() or values.min() < 0:
        raise InputError("weights must be finite and not negative.")
    if not values.any():
        raise InputError("All weights are zero; at least one row of each class needs a positive weight.")
    return values


def _canonical_csr(X: Any, name: str) -> Matrix:
    if max(*X.shape, X.nnz) > MAX_INDEX:
        raise InputError(f"{name} has more than {MAX_INDEX:,} rows, columns or non-zeros.")
    X = X.tocsr()
    parts = np.array(as_numbers(X.data, name)), X.indices.astype(np.int32), X.indptr.astype(np.int32)
    rows = sparse.csr_array(parts, shape=X.shape)
    rows.sum_duplicates()
    return rows


def read_only(values: Matrix) -> Matrix:
    """A view that can't be written through, so that a solver can't change its problem by accident."""
    if sparse.issparse(values):
        parts = tuple(read_only(part) for part in (values.data, values.indices, values.indptr))
        return sparse.csr_array(parts, shape=values.shape)
    view = values.view()
    view.flags.writeable = False
    return view


def writable(values: Array) -> Array:
    """Compiled loops take no read-only arrays, such as those of a memory-mapped model."""
    return np.ascontiguousarray(values) if values.flags.writeable else values.copy()


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def squared_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        squares = sparse.csr_array((X.data**2, X.indices, X.indptr), shape=X.shape)
        return squares @ np.ones(X.shape[1], X.dtype)
    return np.einsum("ij,ij->i", X, X)


def longest_row(X: Matrix) -> int:
    """The most terms in an inner product with one row."""
    return int(np.diff(X.indptr).max(initial=0)) if sparse.issparse(X) else X.shape[1]
