"""The rows that kernel values are computed from: their fastest form, their centre, and selections of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.arrays import MAX_INDEX, Array, Matrix, dense, squared_norms, writable
from svmbench.core.compiled import compiled

# From this share of non-zeros on, dense rows are faster and take about as much memory.
_DENSE_FROM = 0.3
_COMPRESSED_FROM = 40  # columns


@dataclass(frozen=True)
class Rows:
    """A selection of rows. It copies nothing until its values are asked for."""

    table: Matrix
    table_halves: Array
    index: Array  # the places in `table`; for a precomputed kernel they also name its columns
    is_whole: bool = False

    @classmethod
    def all_of(cls, table: Matrix) -> "Rows":
        return cls(table, squared_norms(table) / 2, np.arange(table.shape[0]), is_whole=True)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, which: Array | slice) -> "Rows":
        return Rows(self.table, self.table_halves, self.index[which])

    def copied(self) -> "Rows":
        """In a table of their own."""
        return Rows(self.values, self.halves, np.arange(len(self)), is_whole=True)

    @cached_property
    def values(self) -> Matrix:
        if self.is_whole:
            return self.table
        index = self.index  # a run of wide rows is worth a view
        is_run = len(index) and (np.diff(index) == 1).all()
        return self.table[index[0] : index[-1] + 1] if is_run else self.table[index]

    @cached_property
    def halves(self) -> Array:
        """½‖x‖²."""
        return self.table_halves if self.is_whole else self.table_halves[self.index]

    @property
    def compiled_table(self) -> Any:
        table = self.table
        if isinstance(table, np.ndarray):
            return writable(table)
        return writable(table.indptr), writable(table.indices), writable(table.data), table.shape[1]


def fastest_form(X: Matrix, compress: bool = True) -> Matrix:
    """`X`, made dense if it is sparse in name only, and if allowed the other way round."""
    if sparse.issparse(X):
        return dense(X) if X.nnz >= _DENSE_FROM * X.shape[0] * X.shape[1] else X
    if compress and X.shape[1] >= _COMPRESSED_FROM and X.size <= MAX_INDEX:
        sample = X[:: len(X) // 100 + 1]
        return compressed(X) if np.count_nonzero(sample) < _DENSE_FROM * sample.size else X
    return X


def compressed(X: Matrix) -> Matrix:
    """`X` in CSR form. SciPy's own conversion takes several times as long."""
    return X if sparse.issparse(X) else sparse.csr_array(_compress(X), shape=X.shape)


def centre_of(X: Matrix, gamma: float = 0.0) -> Array | None:
    """The mean row. Sparse rows stay sparse: only a column that is mostly full can have an offset beyond its spread.

    A narrow RBF kernel magnifies rounding by `gamma`, so that a smaller offset already costs digits.
    """
    if not sparse.issparse(X):
        return np.ones(len(X)) @ X / len(X)
    means, mean_squares = _column_moments(X.indices, X.data, X.shape[1]).T / X.shape[0]
    is_offset = means**2 > np.where(gamma * means**2 > 1, 0.5, 0.99) * mean_squares
    return np.where(is_offset, means, 0.0) if is_offset.any() else None


@compiled("Tuple((f8[::1], i4[::1], i4[::1]))(Array(f8, 2, 'C', readonly=True))")
def _compress(X: Array) -> Any:
    size = 1  # every cell is written, and kept only if it isn't 0, which saves a branch
    for i in range(len(X)):
        for j in range(X.shape[1]):
            size += X[i, j] != 0
    data, columns, starts = np.empty(size), np.empty(size, np.int32), np.zeros(len(X) + 1, np.int32)
    at = np.uint64(0)
    for i in range(len(X)):
        for j in range(X.shape[1]):
            data[at], columns[at] = X[i, j], j
            at += np.uint64(X[i, j] != 0)
        starts[i + 1] = at
    return data[:-1], columns[:-1], starts


@compiled("f8[:, ::1](Array(i4, 1, 'C', readonly=True), Array(f8, 1, 'C', readonly=True), i8)")
def _column_moments(columns: Array, data: Array, d: int) -> Array:
    moments = np.zeros((d, 2))
    for k in range(len(data)):
        moments[np.uint32(columns[k]), 0] += data[k]
        moments[np.uint32(columns[k]), 1] += data[k] ** 2
    return moments
