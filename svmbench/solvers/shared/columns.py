"""Kernel values for solvers: in float32 where that will do, recomputed where that is cheap, and else cached."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.compiled import compiled
from svmbench.core.kernels import Kernel
from svmbench.core.memory import MEGABYTE, available_bytes
from svmbench.core.neighbourhoods import Leaves, is_mostly_negligible, near_product, reach_in
from svmbench.core.rows import Rows
from svmbench.core.space import Space
from svmbench.core.threads import share, split

STORED_UP_TO = 1536  # variables whose whole matrix is computed at once
_LARGEST_CACHE = 2000 * MEGABYTE
_COSTLY_FROM = 300  # features
_NEARBY_UP_TO = 0.6  # the share of kernel values in leaves within reach; a quarter of it, against a cache
_ROWS_PER_SUM = 64  # rows added up in the table's precision before their sum joins the float64 total


@dataclass(frozen=True)
class View:
    """A problem's kernel in float32 or float64, and how far its values can be trusted."""

    space: Space
    rows: Rows
    diagonal: Array

    @classmethod
    def of(cls, X: Matrix, kernel: Kernel, dtype: type) -> "View":
        space, rows = Space.of(X, kernel, dtype)
        return cls(space, rows, space.diagonal(rows))

    @classmethod
    def single(cls, X: Matrix, kernel: Kernel) -> "View | None":
        """The float32 view, unless the values are out of its reach."""
        found = Space.single(X, kernel)
        return found and cls(*found, found[0].diagonal(found[1]))

    @property
    def is_single(self) -> bool:
        return self.space.dtype == np.float32

    @property
    def eps(self) -> float:
        """The typical error of a kernel value, relative to the diagonal."""
        return float(np.finfo(self.space.dtype).eps)


class Columns(ABC):
    is_costly = False  # whether new kernel values are most of the work

    @abstractmethod
    def block(self, working: Array) -> Array:
        """K[working, working]."""

    @abstractmethod
    def product(self, changed: Array, change: Array, targets: Array | None = None) -> Array:
        """K[targets, changed] @ change, for all variables by default."""

    @abstractmethod
    def restrict(self, kept: Array) -> "Columns":
        """The same for a subset of the variables."""

    @cached_property
    def nearby(self) -> "Nearby | None":
        """The same values, where the kernel is so local that most of those computed here could be skipped."""
        return None

    def add_product(self, total: Array, changed: Array, change: Array) -> None:
        total += self.product(changed, change)


@compiled("void(real[:, ::1], i8[::1], i8[::1], real[:, ::1])")
def gather(table: Array, lines: Array, columns: Array, out: Array) -> None:
    for i in range(len(lines)):
        line = table[lines[i]]
        for j in range(len(columns)):
            out[i, j] = line[np.uint64(columns[j])]


@compiled("void(real[:, ::1], i8[::1], real[::1], i8, f8[::1])")
def add_lines(table: Array, lines: Array, weights: Array, first: int, total: Array) -> None:
    """total += weights @ table[lines, first : first + len(total)]. The lines come in fours."""
    last = first + len(total)
    partial = np.zeros(len(total), table.dtype)
    for k in range(0, len(lines), 4):
        a, b = table[lines[k], first:last], table[lines[k + 1], first:last]
        c, d = table[lines[k + 2], first:last], table[lines[k + 3], first:last]
        wa, wb, wc, wd = weights[k], weights[k + 1], weights[k + 2], weights[k + 3]
        for j in range(len(total)):
            partial[j] += wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j]
        if (k + 4) % _ROWS_PER_SUM == 0 or k + 4 == len(lines):
            for j in range(len(total)):
                total[j] += partial[j]
                partial[j] = 0


@compiled("void(real[:, ::1], i8[::1], i8[::1], real[:, ::1], real[:, ::1])")
def assemble(table: Array, lines: Array, columns: Array, rest: Array, out: Array) -> None:
    """A symmetric block from the stored lines, and from `rest` among the variables whose line is −1."""
    known, unknown = np.flatnonzero(lines >= 0), np.flatnonzero(lines < 0)
    for i in known:
        gather(table, lines[i : i + 1], columns, out[i : i + 1])
    # A strip of the other lines at a time, which stays in the cache while its columns are filled in.
    for first in range(0, len(unknown), 32):
        strip = unknown[first : first + 32]
        for j in known:
            for i in strip:
                out[np.uint64(i), np.uint64(j)] = out[np.uint64(j), np.uint64(i)]
        for place, i in enumerate(strip):
            for other, j in enumerate(unknown):
                out[np.uint64(i), np.uint64(j)] = rest[first + place, other]


def _combine(table: Array, lines: Array, change: Array) -> Array:
    padded = -(-len(lines) // 4) * 4
    all_lines, weights = np.full(padded, lines[0] if len(lines) else 0), np.zeros(padded, table.dtype)
    all_lines[: len(lines)], weights[: len(lines)] = lines, change
    total = np.zeros(table.shape[1])
    share(
        lambda part: add_lines(table, all_lines, weights, part.start, total[part]),
        split(len(total), padded // 4),
    )
    return total


def _submatrix(table: Array, lines: Array, columns: Array) -> Array:
    out = np.empty((len(lines), len(columns)), table.dtype)
    gather(table, lines, columns, out)
    return out


class Stored(Columns):
    """A whole kernel matrix, or with `members` a part of one."""

    def __init__(self, matrix: Array, members: Array | None = None) -> None:
        self._matrix, self._members = matrix, members

    def block(self, working: Array) -> Array:
        if len(working) == len(self._matrix):
            return self._matrix
        places = self._places(working)
        return _submatrix(self._matrix, places, places)

    def product(self, changed: Array, change: Array, targets: Array | None = None) -> Array:
        total = _combine(self._matrix, self._places(changed), change)
        wanted = self._members if targets is None else self._places(targets)
        return total if wanted is None else total[wanted]

    def restrict(self, kept: Array) -> Columns:
        if len(kept) <= STORED_UP_TO:
            return Stored(self.block(kept))
        return Stored(self._matrix, self._places(kept))

    def _places(self, variables: Array) -> Array:
        return variables if self._members is None else self._members[variables]


class Recomputed(Columns):
    def __init__(self, space: Space, rows: Rows, cache_bytes: float) -> None:
        self._space, self._rows, self._cache_bytes = space, rows, cache_bytes

    def block(self, working: Array) -> Array:
        rows = self._rows[working]
        return self._space.block(rows, rows)

    def product(self, changed: Array, change: Array, targets: Array | None = None) -> Array:
        rows = self._rows if targets is None else self._rows[targets]
        return near_product(self._space, rows, self._rows[changed], change)[0]

    @cached_property
    def nearby(self) -> "Nearby | None":
        space, rows = self._space, self._rows
        if not is_mostly_negligible(space, rows, rows):
            return None
        leaves = Leaves.of(rows)
        near, distances = leaves.near(leaves, reach_in(space)), leaves.distances(leaves)
        np.fill_diagonal(distances, -1)  # a leaf is its own nearest, whatever the rounding
        near_share = leaves.sizes @ near @ leaves.sizes / len(rows) ** 2
        if near_share > _NEARBY_UP_TO / (4 if space.has_costly_dots(rows) else 1):
            return None
        return Nearby(space, leaves, near, distances, _error_scale(space, rows))

    def restrict(self, kept: Array) -> Columns:
        return columns_for(self._space, self._rows[kept], self._cache_bytes)


class Cached(Recomputed):
    """Keeps the kernel row of each variable that moves, until its share of the cache is full."""

    def __init__(self, space: Space, rows: Rows, cache_bytes: float) -> None:
        # Half is left for subsets, which bounds the total.
        super().__init__(space, rows, cache_bytes / 2)
        capacity = int(min(len(rows), cache_bytes / 2 / (len(rows) * np.dtype(space.dtype).itemsize)))
        self._table = np.empty((capacity, len(rows)), space.dtype)
        self._line_of = np.full(len(rows), -1)
        self._filled, self.is_costly = 0, space.terms(rows) > _COSTLY_FROM

    def block(self, working: Array) -> Array:
        lines = self._line_of[working]
        K = np.empty((len(working), len(working)), self._table.dtype)
        assemble(self._table, lines, working, super().block(working[lines < 0]), K)
        return K

    def product(self, changed: Array, change: Array, targets: Array | None = None) -> Array:
        if targets is None:
            self._store(changed[self._line_of[changed] < 0][: len(self._table) - self._filled])
        lines = self._line_of[changed]
        known = lines >= 0
        total = _combine(self._table, lines[known], change[known])
        total = total if targets is None else total[targets]
        if not known.all():
            total += super().product(changed[~known], change[~known], targets)
        return total

    def _store(self, variables: Array) -> None:
        if len(variables):
            lines = slice(self._filled, self._filled + len(variables))
            self._space.block(self._rows[variables], self._rows, self._table[lines])
            self._line_of[variables], self._filled = np.arange(lines.start, lines.stop), lines.stop


@dataclass
class Nearby(Columns):
    """Recomputed, and only between leaves that are within the kernel's reach."""

    space: Space
    leaves: Leaves
    near: Array  # for each pair of leaves
    distances: Array  # between their centres
    error_scale: float  # the typical error of a kernel value, in units of eps

    def nearest(self, leaf: int) -> Array:
        """The leaves within reach of one, by their distance."""
        near = np.flatnonzero(self.near[leaf])
        return near[np.argsort(self.distances[leaf, near])]

    def block(self, working: Array) -> Array:
        rows = self.leaves.rows[self.leaves.places[working]]
        return self.space.block(rows, rows)

    def product(self, changed: Array, change: Array, targets: Array | None = None) -> Array:
        leaves = self.leaves if targets is None else self.leaves.subset(targets)
        total = np.zeros(len(leaves.rows))
        self._add(total, leaves, changed, change)
        return total

    def add_product(self, total: Array, changed: Array, change: Array) -> None:
        self._add(total, self.leaves, changed, change)

    def restrict(self, kept: Array) -> Columns:
        return Stored(self.block(kept)) if len(kept) <= STORED_UP_TO else replace(self, leaves=self.leaves.subset(kept))

    def _add(self, total: Array, targets: Leaves, changed: Array, change: Array) -> None:
        order = np.argsort(places := self.leaves.places[changed], kind="stable")
        sources, leaf = self.leaves.rows[places[order]], self.leaves.leaf[places[order]]
        targets.add_product(total, self.space, sources, leaf, change[order], self.near)


def _error_scale(space: Space, rows: Rows) -> float:
    """From a sample. Under a narrow kernel most values are 0, and the rest lose digits in x·z − ½‖x‖² − ½‖z‖²."""
    some, others = rows[:: len(rows) // 64], rows[::64]
    errors = space.block(some, others) - space.kernel.matrix(some.values.astype(float), others.values.astype(float))
    return float(np.sqrt(np.mean(errors**2)) / np.finfo(space.dtype).eps)


def cache_bytes() -> float:
    return min(_LARGEST_CACHE, available_bytes() / 2)


def columns_for(space: Space, rows: Rows, budget: float | None = None) -> Columns:
    if len(rows) <= STORED_UP_TO:
        return Stored(space.block(rows, rows))
    cached = not space.kernel.is_linear and space.has_costly_dots(rows)
    return Cached(space, rows, budget or cache_bytes()) if cached else Recomputed(space, rows, 0)
