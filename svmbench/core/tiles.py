"""Compiled loops that compute kernel values, and either store them or add them up against coefficients.

A few source rows at a time are laid out as a panel, with a line of SIMD lanes for each feature. Every target row
then passes over the panel, and its inner products become kernel values without leaving the first-level cache.
"""

from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.lanes import FORMULA, REGISTER_BYTES, Formula, kernel_values, load, store, total

# The registers that one row's inner products take. Dense rows go four at a time, to share the panel's loads.
_DENSE_REGISTERS = REGISTER_BYTES // 16
_EXP_REGISTERS = 2 * _DENSE_REGISTERS  # enough that the steps of one exponential fill the waits of the others
_SUMMED_ROWS, _STORED_ROWS = 64, 4  # in a tile; stores are spread out, so that their cache misses overlap with work
_SPARSE_REGISTERS = 8
_COPIED_FEATURES = 64  # into a panel at a time, so that the lines being written stay in the cache
DISTANCES = -1  # in place of a degree: the formula is 2^(factor·‖x − z‖²), from the differences themselves
_ZEROS, _OFFSETS, _COEF, _FEATURES = 0, 1, 2, 3  # the lines of a panel
# The rows of a table to use, and what to add to each one's inner products; for targets, then for sources.
_REST = f"i8[::1], real[::1], i8[::1], real[::1], {FORMULA}, real[::1], f8[::1], real[:, ::1]"
_CSR = "Tuple((i4[::1], i4[::1], real[::1], i8))"  # with the number of columns


@compiled()
def _new_panel(lines: int, registers: int, like: Array) -> Array:
    """Zeros, aligned so that no load straddles two cache lines."""
    width, spare = registers * REGISTER_BYTES // like.itemsize, 64 // like.itemsize
    memory = np.zeros((_FEATURES + lines) * width + spare, like.dtype)
    skipped = spare - np.int64(memory.ctypes.data % np.uint64(64)) // like.itemsize
    return memory[skipped : skipped + (_FEATURES + lines) * width].reshape((_FEATURES + lines, width))


@compiled()
def _begin_panel(panel: Array, offsets: Array, coef: Array, first: int) -> int:
    """Returns how many sources from `first` on it holds. Lanes beyond them get the coefficient 0."""
    count = min(panel.shape[1], len(offsets) - first)
    for j in range(panel.shape[1]):
        panel[_OFFSETS, j] = offsets[first + j] if j < count else 0
        panel[_COEF, j] = coef[first + j] if first + j < len(coef) else 0
    return count


@compiled()
def _add_square(sums: Any, values: Any) -> Any:
    return sums + values * values


@compiled()
def _inner_products(
    X: Array, rows: Array, offsets: Array, top: int, height: int, panel: Array, tile: Array, distances: bool
) -> None:
    """Fill a line of `tile` for each of so many rows from `top` on, with inner products or squared `distances`."""
    last, width = top + height - 1, panel.shape[1]
    for i in range(top, last + 1, 4):
        p, q, r, s = np.uint64(i), np.uint64(min(i + 1, last)), np.uint64(min(i + 2, last)), np.uint64(min(i + 3, last))
        start = load(panel, _OFFSETS * width, _DENSE_REGISTERS)
        a, b, c, e = start + offsets[p], start + offsets[q], start + offsets[r], start + offsets[s]
        p, q, r, s = np.uint64(rows[p]), np.uint64(rows[q]), np.uint64(rows[r]), np.uint64(rows[s])
        for k in range(X.shape[1] if distances else 0):
            line = load(panel, (_FEATURES + k) * width, _DENSE_REGISTERS)
            a, b = _add_square(a, line - X[p, k]), _add_square(b, line - X[q, k])
            c, e = _add_square(c, line - X[r, k]), _add_square(e, line - X[s, k])
        for k in range(0 if distances else X.shape[1]):
            line = load(panel, (_FEATURES + k) * width, _DENSE_REGISTERS)
            a, b, c, e = a + line * X[p, k], b + line * X[q, k], c + line * X[r, k], e + line * X[s, k]
        store(tile, (i - top) * width, a, width)
        store(tile, (i - top + 1) * width, b, width)
        store(tile, (i - top + 2) * width, c, width)
        store(tile, (i - top + 3) * width, e, width)


@compiled(f"void(real[:, ::1], real[:, ::1], {_REST})")
def dense_tiles(
    X: Array,
    Z: Array,
    targets: Array,
    target_offsets: Array,
    sources: Array,
    source_offsets: Array,
    formula: Formula,
    coef: Array,
    sums: Array,
    out: Array,
) -> None:
    """With K between X[targets] and Z[sources]: sums += K @ coef, or out = K if `coef` is empty."""
    if len(coef):  # with the targets in the lanes, each lane keeps its own sum
        X, targets, target_offsets, Z, sources, source_offsets = Z, sources, source_offsets, X, targets, target_offsets
    tile_rows = _SUMMED_ROWS if len(coef) else _STORED_ROWS
    panel, tile = _new_panel(X.shape[1], _DENSE_REGISTERS, X), _new_panel(tile_rows, _DENSE_REGISTERS, X)
    width = _DENSE_REGISTERS * REGISTER_BYTES // X.itemsize
    lanes_at_once = _EXP_REGISTERS * REGISTER_BYTES // X.itemsize
    for first in range(0, len(sources), width):
        count = _begin_panel(panel, source_offsets, coef[:0], first)
        for left in range(0, X.shape[1], _COPIED_FEATURES):
            for j in range(count):
                source = np.uint64(sources[first + j])
                for k in range(np.uint64(left), np.uint64(min(left + _COPIED_FEATURES, X.shape[1]))):
                    panel[np.uint64(_FEATURES) + k, np.uint64(j)] = Z[source, k]
        for top in range(0, len(targets), tile_rows):
            height = min(tile_rows, len(targets) - top)
            _inner_products(X, targets, target_offsets, top, height, panel, tile, formula[0] == DISTANCES)
            for at in range(0, height * width, lanes_at_once):
                store(tile, at, kernel_values(load(tile, at, _EXP_REGISTERS), formula), lanes_at_once)
            if len(coef):
                partial = load(panel, _ZEROS, _DENSE_REGISTERS)
                for row in range(height):
                    partial = partial + load(tile, row * width, _DENSE_REGISTERS) * coef[np.uint64(top + row)]
                store(tile, 0, partial, width)
                for j in range(count):
                    sums[np.uint64(first + j)] += tile[0, j]
            else:
                for row in range(height):
                    store(out, (top + row) * out.shape[1] + first, load(tile, row * width, _DENSE_REGISTERS), count)


@compiled(f"void({_CSR}, {_CSR}, {_REST})")
def sparse_tiles(
    X: Any,
    Z: Any,
    targets: Array,
    target_offsets: Array,
    sources: Array,
    source_offsets: Array,
    formula: Formula,
    coef: Array,
    sums: Array,
    out: Array,
) -> None:
    """As `dense_tiles`, for CSR rows. A panel has lines only for the features that its sources use."""
    (starts, features, data, d), (source_starts, source_features, source_data, _) = X, Z
    width = _SPARSE_REGISTERS * REGISTER_BYTES // data.itemsize
    line_of = np.zeros(d, np.uint32)
    for first in range(0, len(sources), width):
        members, lines = sources[first : first + width], 0
        for source in members:
            for k in range(source_starts[source], source_starts[source + 1]):
                is_new = line_of[np.uint32(source_features[k])] == _ZEROS
                line_of[np.uint32(source_features[k])] += is_new * (_FEATURES + lines)
                lines += is_new
        panel = _new_panel(lines, _SPARSE_REGISTERS, data)
        count = _begin_panel(panel, source_offsets, coef, first)
        for j, source in enumerate(members):
            for k in range(source_starts[source], source_starts[source + 1]):
                panel[line_of[np.uint32(source_features[k])], j] = source_data[k]
        for row in range(len(targets)):
            dots = load(panel, _OFFSETS * width, _SPARSE_REGISTERS) + target_offsets[row]
            target = np.uint64(targets[row])
            for at in range(np.uint64(starts[target]), np.uint64(starts[target + np.uint64(1)])):
                dots = dots + load(panel, line_of[np.uint32(features[at])] * width, _SPARSE_REGISTERS) * data[at]
            values = kernel_values(dots, formula)
            if len(coef):
                sums[row] += total(values * load(panel, _COEF * width, _SPARSE_REGISTERS))
            else:
                store(out, row * out.shape[1] + first, values, count)
        for source in members:
            for k in range(source_starts[source], source_starts[source + 1]):
                line_of[np.uint32(source_features[k])] = _ZEROS


@compiled(f"void(real[:, ::1], real[::1], real[::1], {FORMULA}, real[:, ::1])")
def from_dots(dots: Array, row_offsets: Array, column_offsets: Array, formula: Formula, out: Array) -> None:
    """Kernel values from inner products that are already there. `out` may be `dots`."""
    width, columns = _DENSE_REGISTERS * REGISTER_BYTES // dots.itemsize, dots.shape[1]
    line = np.zeros(columns + width, dots.dtype)  # so that the last load stays in bounds
    for i in range(len(dots)):
        for j in range(columns):
            line[j] = dots[i, j] + column_offsets[j] + row_offsets[i]
        for first in range(0, columns, width):
            values = kernel_values(load(line, first, _DENSE_REGISTERS), formula)
            store(out, i * columns + first, values, columns - first)


@compiled("void(real[:, ::1], real[:, ::1], i8, i8)")
def transpose(tile: Array, out: Array, top: int, left: int) -> None:
    """Write tileᵀ into `out` from (top, left) on, a cache line of it at a time."""
    for first in range(0, len(tile), 16):
        for j in range(tile.shape[1]):
            for i in range(first, min(first + 16, len(tile))):
                out[np.uint64(top + j), np.uint64(left + i)] = tile[np.uint64(i), j]
