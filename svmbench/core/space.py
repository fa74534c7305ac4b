"""Rows seen through a kernel. All kernel values, for solvers, certificates and models, come from here."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core import tiles
from svmbench.core.arrays import Array, Matrix, dense, writable
from svmbench.core.kernels import Kernel
from svmbench.core.rows import Rows, centre_of, compressed, fastest_form
from svmbench.core.threads import share, split

TILE_WIDTH = 256  # the most terms that are added up in the kernel's own precision
_TILE_BYTES = 2**19  # a tile stays in the second-level cache until it is used
_BLAS_FROM = 1024  # features; beyond this a panel of dense rows outgrows that cache
_COSTLY_TERMS = 100
_BAND = 4096  # targets that pass over a panel in one go
_VALUES_PER_CALL = 2**28  # Ctrl-C is noticed only between calls of compiled code
# Beyond this gamma·‖x‖², x·z − ½‖x‖² − ½‖z‖² cancels too many digits, and distances are taken directly.
_DIRECT_DISTANCES_FROM = 1e5
_SINGLE_RANGE = 1e10  # K(x, x) beyond this, or its inverse, could overflow float32 in SMO's choice of a pair


@dataclass(frozen=True)
class Space:
    """A kernel, evaluated in `dtype` on rows from which `centre` has been taken."""

    kernel: Kernel
    dtype: Any
    centre: Array | None
    is_sparse: bool
    direct_distances: bool = False

    @classmethod
    def of(cls, X: Matrix, kernel: Kernel, dtype: Any = np.float64) -> tuple["Space", Rows]:
        """The space that suits the training rows `X`, and those rows in it."""
        given, X = X, fastest_form(X, not kernel.is_linear) if kernel.has_formula else X
        centre = centre_of(X, float(kernel.gamma) if kernel.is_radial else 0.0) if kernel.allows_centring else None
        space = cls(kernel, dtype, centre, sparse.issparse(X))
        rows = space.rows(X)
        if kernel.is_radial and not 2 * float(kernel.gamma) * rows.halves.max() < _DIRECT_DISTANCES_FROM:
            space = cls(kernel, dtype, None, space.is_sparse and sparse.issparse(given), direct_distances=True)
            rows = space.rows(given)
        return space, rows

    @classmethod
    def single(cls, X: Matrix, kernel: Kernel) -> tuple["Space", Rows] | None:
        """The same in float32, unless the values are out of its reach."""
        with np.errstate(over="ignore", invalid="ignore"):
            space, rows = cls.of(X, kernel, np.float32)
            in_range = 1 / _SINGLE_RANGE < space.diagonal(rows).max() < _SINGLE_RANGE
        if kernel.has_formula and not kernel.is_linear:
            in_range = in_range and 1 / _SINGLE_RANGE**2 < rows.halves.max() < _SINGLE_RANGE**2
        return (space, rows) if in_range and not space.direct_distances else None

    def rows(self, X: Matrix) -> Rows:
        X = compressed(X) if self.is_sparse else dense(X)
        if not self.kernel.has_formula:
            return Rows.all_of(X)
        dtype = np.float64 if self.direct_distances else self.dtype
        with np.errstate(over="ignore"):
            if self.is_sparse:
                return Rows.all_of(_sparse_rows(X, self.centre, dtype))
            centre = 0.0 if self.centre is None else self.centre
            return Rows.all_of(np.subtract(X, centre, dtype=np.float64, out=np.empty(X.shape, dtype)))

    def diagonal(self, rows: Rows) -> Array:
        """K(x, x) for training rows, in float64."""
        kernel = self.kernel
        if kernel.is_radial:
            return np.ones(len(rows))
        if kernel.has_formula:
            degree, factor, offset = kernel.formula
            return (2 * factor * rows.halves.astype(float) + offset) ** degree
        parts = (rows[part] for part in _slices(0, len(rows), TILE_WIDTH))
        return np.concatenate([self.block(part, part).diagonal() for part in parts]).astype(float)

    def block(self, targets: Rows, sources: Rows, out: Array | None = None) -> Array:
        """The matrix of K(target, source)."""
        matrix = np.empty((len(targets), len(sources)), self.dtype) if out is None else out
        if not matrix.size:
            return matrix
        terms = self.terms(targets)
        if terms > _COSTLY_TERMS and (targets is sources or len(targets) < len(sources)) and self._has_dots:
            return self._mirrored_block(targets, sources, matrix)

        def work(part: slice) -> None:
            for band in _slices(part.start, part.stop, _BAND if self._is_fused(targets) else TILE_WIDTH):
                self._fill(targets[band], sources, matrix[band])

        share(work, split(len(targets), len(sources) * (1 + terms // 8)))
        return matrix

    def product(self, targets: Rows, sources: Rows, coef: Array) -> Array:
        """Σⱼ coefⱼ·K(target, sourceⱼ), without storing the matrix. `coef` may have several columns."""
        total = np.zeros((len(targets), *coef.shape[1:]))
        coef = writable(coef.astype(self.dtype, copy=False))
        if self.kernel.is_linear:
            return total + targets.values @ (sources.values.T @ coef)

        def fused(part: slice) -> None:
            for band in _slices(part.start, part.stop, _VALUES_PER_CALL // len(sources) // (1 + terms // 8) + 1):
                self._run_tiles(targets[band], sources, coef, total[band], np.empty((0, 0), self.dtype))

        def by_tiles(part: slice) -> None:
            height = _TILE_BYTES // (min(TILE_WIDTH, len(sources)) * coef.itemsize)
            for columns in _slices(0, len(sources), TILE_WIDTH):
                some = sources[columns]
                for band in _slices(part.start, part.stop, height):
                    tile = np.empty((band.stop - band.start, len(some)), self.dtype)
                    self._fill(targets[band], some, tile)
                    total[band] += np.dot(tile, coef[columns])

        if len(sources) and len(targets):
            terms = self.terms(targets)
            work = fused if coef.ndim == 1 and self._is_fused(targets) else by_tiles
            share(work, split(len(targets), len(sources) * (1 + terms // 8)))
        return total

    def terms(self, rows: Rows) -> int:
        """What an inner product costs, in dense features."""
        return 1 + 3 * len(rows.table.data) // rows.table.shape[0] if self.is_sparse else rows.table.shape[1]

    def has_costly_dots(self, rows: Rows) -> bool:
        """Whether a kernel value costs much more to compute than to read from memory."""
        return not self._is_fused(rows) or self.terms(rows) > _COSTLY_TERMS

    def dots(self, targets: Rows, sources: Rows) -> Array:
        """Inner products, from which `from_dots` gives the kernel for any gamma, degree or coef0."""
        return replace(self, kernel=Kernel("linear")).block(targets, sources)

    def from_dots(self, dots: Array, targets: Rows, sources: Rows, out: Array) -> None:
        tiles.from_dots(dots, self._offsets(targets), self._offsets(sources), self.kernel.formula, out)

    @cached_property
    def _has_dots(self) -> bool:
        return self.kernel.has_formula and not self.direct_distances

    def _is_fused(self, rows: Rows) -> bool:
        if self.direct_distances:
            return not self.is_sparse and self.dtype == np.float64
        is_narrow = self.is_sparse or rows.table.shape[1] < _BLAS_FROM
        return self._has_dots and is_narrow

    def _offsets(self, rows: Rows) -> Array:
        return -rows.halves if self.kernel.is_radial and self._has_dots else np.zeros(len(rows), self.dtype)

    def _mirrored_block(self, targets: Rows, sources: Rows, matrix: Array) -> Array:
        """By way of the transpose, as the smaller side makes fewer panels. A symmetric matrix takes half."""
        is_symmetric = targets is sources
        strips = _slices(0, len(targets), TILE_WIDTH // 2 if self._is_fused(targets) else 2 * TILE_WIDTH)
        tasks = [
            (strip, band)
            for strip in strips
            for band in _slices(strip.start if is_symmetric else 0, len(sources), _BAND)
        ]

        def work(part: slice) -> None:
            for strip, band in tasks[part]:
                tile = np.empty((band.stop - band.start, strip.stop - strip.start), self.dtype)
                self._fill(sources[band], targets[strip], tile)
                tiles.transpose(tile, matrix, strip.start, band.start)
                if is_symmetric:
                    matrix[band, strip] = tile

        share(work, split(len(tasks), _BAND * TILE_WIDTH))
        return matrix

    def _fill(self, targets: Rows, sources: Rows, out: Array) -> None:
        if self._is_fused(targets):
            self._run_tiles(targets, sources, np.empty(0, self.dtype), np.empty(0), out)
        elif self._has_dots:
            out[:] = dense(targets.values @ sources.values.T)
            self.from_dots(out, targets, sources, out)
        elif self.kernel.is_precomputed:
            out[:] = dense(targets.table[np.ix_(targets.index, sources.index)])
        else:
            out[:] = self.kernel.matrix(targets.values, sources.values)

    def _run_tiles(self, targets: Rows, sources: Rows, coef: Array, sums: Array, out: Array) -> None:
        formula = self.kernel.formula
        formula = (tiles.DISTANCES, -formula[1] / 2, 0.0) if self.direct_distances else formula
        (tiles.sparse_tiles if self.is_sparse else tiles.dense_tiles)(
            *(targets.compiled_table, sources.compiled_table),
            *(writable(targets.index), self._offsets(targets), writable(sources.index), self._offsets(sources)),
            *(formula, coef, sums, out),
        )


def _sparse_rows(X: Matrix, centre: Array | None, dtype: Any) -> Matrix:
    if centre is not None:
        X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(centre[None, :])
    parts = X.data.astype(dtype), X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sparse.csr_array(parts, shape=X.shape)


def _slices(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
