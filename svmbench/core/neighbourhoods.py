"""Skipping the RBF kernel's values between rows that are far apart.

The rows are cut into compact leaves. Along the line between two leaves' centres, each leaf reaches only so far, and
what is left between them is a lower bound on every distance across. Unlike a box, it doesn't depend on the axes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from svmbench.core.arrays import Array, dense, squared_norms
from svmbench.core.compiled import compiled
from svmbench.core.memory import fits
from svmbench.core.rows import Rows
from svmbench.core.space import Space
from svmbench.core.threads import share, team_size

# The kernel values that may be skipped, by the bytes of a float. They are about as small as the rounding in the others.
NEGLIGIBLE = {4: 2.0**-22, 8: 2.0**-44}
_FEWEST_ROWS = 4096  # on either side; with fewer, finding the leaves costs more than it saves
_MOST_FEATURES = 256  # the leaves are found on a dense copy, and in many dimensions they seldom separate
_NEAR_SHARE = 0.4  # of the pairs of rows; with more than this within reach, too little can be skipped
_LEAF_ROWS, _MOST_LEAVES = 128, 2048
_SAMPLE = 128  # rows on each side, which show how many are within reach
_CUT_BY = 1024  # the most rows of a leaf that decide where it is cut
_PANEL = 128  # sources that the kernel loops take at once
_MOST_SOURCES = 1024  # in a batch, so that threads have several to share
_BATCHES_AT_ONCE = 16  # for each thread
_SETTING_OUT = 48  # a target costs as much to fetch as this many of its kernel values


@dataclass(frozen=True)
class Leaves:
    """Rows, copied leaf by leaf so that those of one leaf lie together in memory."""

    rows: Rows
    order: Array  # the number that each had in the rows that were given
    leaf: Array  # of each; it never falls
    centres: Array
    radii: Array
    points: Array  # the rows, dense and in float32, for `near`; a subset has none

    @classmethod
    def of(cls, rows: Rows) -> "Leaves":
        points = dense(rows.values.astype(np.float32))
        order, most = np.arange(len(rows)), min(len(rows) // _LEAF_ROWS + 1, _MOST_LEAVES)
        spans, centres, radii = np.empty((most, 2), int), np.empty((most, points.shape[1]), np.float32), np.empty(most)
        count = _bisect(points, order, spans, centres, radii)
        ranked = np.argsort(spans[:count, 0])
        leaf = np.repeat(np.arange(count), np.diff(spans[ranked]).ravel())
        return cls(rows[order].copied(), order, leaf, centres[ranked], radii[ranked], points)

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.leaf, minlength=len(self.radii))

    @cached_property
    def places(self) -> Array:
        """Where each of the rows that were given now lies."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places

    def subset(self, kept: Array) -> "Leaves":
        order = np.argsort(self.places[kept], kind="stable")
        places = self.places[kept[order]]
        return replace(
            self, rows=self.rows[places].copied(), order=order, leaf=self.leaf[places], points=self.points[:0]
        )

    def distances(self, other: "Leaves") -> Array:
        """Between the centres."""
        ours, theirs = self.centres.astype(float), other.centres.astype(float)
        return np.sqrt(np.maximum(squared_norms(ours)[:, None] + squared_norms(theirs) - 2 * ours @ theirs.T, 0))

    def near(self, other: "Leaves", reach: float) -> Array:
        """For each of these leaves and each of the other's, whether they may hold rows within `reach`."""
        longest = math.sqrt(2 * max(self.rows.halves.max(), other.rows.halves.max()))
        reach += 4 * (self.centres.shape[1] + 8) * float(np.finfo(np.float32).eps) * longest  # for rounding
        distances = self.distances(other)
        near = distances - self.radii[:, None] - other.radii < reach
        doubtful = near & (distances > reach)
        ours = self._extents(other, doubtful)
        theirs = ours if other is self else other._extents(self, doubtful.T)
        return near & ~(doubtful & (distances * (distances - reach) > ours + theirs.T))

    def _extents(self, other: "Leaves", wanted: Array) -> Array:
        """How far each leaf reaches towards the other's centres, times the distance to them."""
        extents, ends = np.full(wanted.shape, np.inf, np.float32), np.cumsum(self.sizes)

        def work(leaves: Array) -> None:
            for leaf in leaves:
                centre, others = self.centres[leaf], np.flatnonzero(wanted[leaf])
                members = self.points[ends[leaf] - self.sizes[leaf] : ends[leaf]]
                extents[leaf, others] = ((members - centre) @ (other.centres[others] - centre).T).max(axis=0)

        leaves = np.flatnonzero(wanted.any(axis=1))
        share(work, [leaves[start :: team_size()] for start in range(team_size())])
        return extents

    def members(self, chosen: Array) -> Array:
        """The places in `rows` of the leaves in a mask."""
        return np.flatnonzero(np.repeat(chosen, self.sizes))

    def add_product(self, total: Array, space: Space, sources: Rows, leaf: Array, coef: Array, near: Array) -> None:
        """total += K(the rows as given, sources) @ coef. `near[leaf[j]]` tells which leaves source j reaches."""

        def product(batch: tuple[slice, Array]) -> tuple[Array, Array]:
            targets = self.members(batch[1])
            return self.order[targets], space.product(self.rows[targets], sources[batch[0]], coef[batch[0]])

        # A few batches at a time, so that their sums take little memory and Ctrl-C is noticed.
        batches, threads = self._batches(leaf, near), team_size()
        for first in range(0, len(batches), _BATCHES_AT_ONCE * threads):
            some = batches[first : first + _BATCHES_AT_ONCE * threads]
            parts = [some[start::threads] for start in range(min(threads, len(some)))]
            for part in share(lambda part: [product(batch) for batch in part], parts):
                for targets, sums in part:
                    total[targets] += sums

    def _batches(self, leaf: Array, near: Array) -> list[tuple[slice, Array]]:
        """Runs of sources, each with the leaves that it reaches. A run goes on while that costs less than a new one."""
        batches: list[tuple[slice, Array]] = []
        is_first, sizes = np.ones(len(leaf), bool), self.sizes.astype(float)
        is_first[1:] = leaf[1:] != leaf[:-1]
        is_first[::_PANEL] = True
        for first in range(0, len(leaf), _PANEL):
            panel = slice(first, first + _PANEL)
            reached = np.logical_or.reduce(near[leaf[panel][is_first[panel]]])
            if batches and (length := first - batches[-1][0].start) < _MOST_SOURCES:
                run, before = batches[-1]
                apart = (sizes @ before) * (length + _SETTING_OUT) + (sizes @ reached) * (_PANEL + _SETTING_OUT)
                if (sizes @ (before | reached)) * (length + _PANEL + _SETTING_OUT) <= apart:
                    batches[-1] = slice(run.start, panel.stop), before | reached
                    continue
            batches.append((panel, reached))
        return batches


def reach_in(space: Space) -> float:
    """The distance beyond which the kernel is negligible."""
    return math.sqrt(-math.log(NEGLIGIBLE[np.dtype(space.dtype).itemsize]) / float(space.kernel.gamma))


def is_mostly_negligible(space: Space, targets: Rows, sources: Rows) -> bool:
    """Whether a sample suggests that leaves are worth finding."""
    negligible = NEGLIGIBLE.get(np.dtype(space.dtype).itemsize)
    if not (space.kernel.is_radial and negligible and min(len(targets), len(sources)) >= _FEWEST_ROWS):
        return False
    features, longest = targets.table.shape[1], max(targets.halves.max(), sources.halves.max())
    if features > _MOST_FEATURES or not 1e-30 < longest < 1e30:  # the leaves are found in float32
        return False
    sample = space.block(targets[:: len(targets) // _SAMPLE], sources[1 :: len(sources) // _SAMPLE])
    return float(np.mean(sample > negligible)) < _NEAR_SHARE and fits(24.0 * features * (len(targets) + len(sources)))


def near_product(space: Space, targets: Rows, sources: Rows, coef: Array) -> tuple[Array, float]:
    """As `space.product`, with a bound on each kernel value that it skipped. That is 0 if it skipped none."""
    if not is_mostly_negligible(space, targets, sources):
        return space.product(targets, sources, coef), 0.0
    ours, theirs = share(Leaves.of, [targets, sources])
    total = np.zeros((len(targets), *coef.shape[1:]))
    ours.add_product(total, space, theirs.rows, theirs.leaf, coef[theirs.order], theirs.near(ours, reach_in(space)))
    return total, NEGLIGIBLE[np.dtype(space.dtype).itemsize]


@compiled(reorder=True)
def _squared_distance(a: Array, b: Array) -> float:
    total = np.float32(0)
    for k in range(len(a)):
        total += (a[k] - b[k]) * (a[k] - b[k])
    return total  # type: ignore[return-value]


@compiled()
def _measure(points: Array, stride: int, centre: Array, farthest: Array) -> float:
    """Set the centre and the farthest of every so many points, and return its squared distance."""
    count, largest = 0, 0.0
    for k in range(len(centre)):
        centre[k] = 0
    for i in range(0, len(points), stride):
        count += 1
        for k in range(len(centre)):
            centre[k] += points[i, k]
    for k in range(len(centre)):
        centre[k] /= count
    for i in range(0, len(points), stride):
        square = _squared_distance(points[i], centre)
        if square >= largest:
            largest = square
            for k in range(len(centre)):
                farthest[k] = points[i, k]
    return largest


@compiled()
def _cut(points: Array, order: Array, centre: Array, farthest: Array) -> int:
    """Move the points that are nearer to the first of two means to the front, and return their number."""
    stride, means, sums = len(points) // _CUT_BY + 1, np.empty((2, len(centre)), np.float32), np.empty((2, len(centre)))
    for k in range(len(centre)):  # A large leaf starts from a cut through its centre, which keeps the tree shallow.
        means[0, k], means[1, k] = centre[k] if stride == 1 else 2 * centre[k] - farthest[k], farthest[k]
    for _ in range(2):
        in_second, count = 0, 0
        for k in range(len(centre)):
            sums[0, k] = sums[1, k] = 0
        for i in range(0, len(points), stride):
            side = int(_squared_distance(points[i], means[1]) < _squared_distance(points[i], means[0]))
            in_second, count = in_second + side, count + 1
            for k in range(len(centre)):
                sums[side, k] += points[i, k]
        for k in range(len(centre) if 0 < in_second < count else 0):
            means[0, k], means[1, k] = sums[0, k] / (count - in_second), sums[1, k] / in_second
    front = 0
    for i in range(len(points)):
        if _squared_distance(points[i], means[0]) <= _squared_distance(points[i], means[1]):
            order[i], order[front] = order[front], order[i]
            for k in range(len(centre) if front < i else 0):
                points[i, k], points[front, k] = points[front, k], points[i, k]
            front += 1
    return front


@compiled("i8(f4[:, ::1], i8[::1], i8[:, ::1], f4[:, ::1], f8[::1])")
def _bisect(points: Array, order: Array, spans: Array, centres: Array, radii: Array) -> int:
    """Sort `points` and `order` into leaves, set each one's span, centre and radius, and return how many there are.

    The leaf with the largest rows × radius² is cut next, so a stray row from another cluster soon gets its own.
    """
    farthest, priority = np.empty_like(centres), np.zeros(len(spans))
    spans[0, 0], spans[0, 1], count, leaf = 0, len(points), 1, 0
    while count < len(spans):
        for fresh in (leaf, count - 1):
            members = points[spans[fresh, 0] : spans[fresh, 1]]
            priority[fresh] = len(members) * _measure(
                members, len(members) // _CUT_BY + 1, centres[fresh], farthest[fresh]
            )
        start = middle = stop = 0
        while not start < middle < stop and priority.max() > 0:
            leaf = int(priority.argmax())
            start, stop, priority[leaf] = spans[leaf, 0], spans[leaf, 1], 0
            middle = start + _cut(points[start:stop], order[start:stop], centres[leaf], farthest[leaf])
        if not start < middle < stop:
            break
        spans[leaf, 1], spans[count, 0], spans[count, 1], count = middle, middle, stop, count + 1
    for leaf in range(count):
        radii[leaf] = np.sqrt(_measure(points[spans[leaf, 0] : spans[leaf, 1]], 1, centres[leaf], farthest[leaf]))
    return count
