"""The variables of one level, what a pass over them tells, and which of them the next subproblem gets."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.solvers.shared.columns import Columns

BETA, GRADIENT, LOW, HIGH, SIGN, ANCHOR, DIAGONAL, TARGET, PLACE = range(9)
_SMALLEST, _LARGEST = 1024, 2048  # between these, a working set has room for twice the free variables
_SMALLEST_COSTLY = 256  # where kernel values cost far more than rounds, fewer are then computed in vain
_WHOLE_UP_TO = 1.5  # times that size; taking all of such a level costs less than a new matrix every round
_KEPT = 0.6  # the most of it that goes to the last one's free variables
_RANKS = 1024  # violators are ranked only this finely, which takes one counting pass in place of a sort


class Survey(NamedTuple):
    top: float  # the largest g of a variable that can rise
    bottom: float  # the smallest g of one that can fall
    intercept: float
    gap: float  # these variables' part of P − D
    n_free: int
    free_room: float  # Σu over the free variables

    @property
    def violation(self) -> float:
        return self.top - self.bottom


@dataclass(frozen=True)
class Level:
    """`table` has a line for each name above, so that a subset of the variables is one `take`.

    ANCHOR is β where the gradient was last exact, and PLACE a variable's number in the outermost level.
    """

    columns: Columns
    table: Array
    epsilon: float | None = None  # for regression

    @classmethod
    def at_zero(
        cls, columns: Columns, y: Array, upper: Array, diagonal: Array, epsilon: float | None = None
    ) -> "Level":
        """`y` holds the classes' signs or, with an `epsilon`, the real targets."""
        level = cls(columns, np.zeros((9, len(y))), epsilon)
        level.table[SIGN] = y if epsilon is None else 1.0
        level.table[GRADIENT] = level.table[TARGET] = y - (epsilon or 0.0)
        level.table[DIAGONAL], level.table[PLACE] = diagonal, np.arange(len(y))
        level.set_bounds(upper)
        return level

    def __len__(self) -> int:
        return self.table.shape[1]

    @property
    def beta(self) -> Array:
        return self.table[BETA]

    @property
    def gradient(self) -> Array:
        return self.table[GRADIENT]

    def set_bounds(self, upper: Array) -> None:
        signed = self.table[SIGN] * upper
        self.table[LOW], self.table[HIGH] = np.minimum(signed, 0), np.maximum(signed, 0)

    def aims(self, overshoot: float) -> Array:
        """The dual's linear term, so that the gradient is this less f."""
        return self.table[TARGET] + overshoot * self.table[SIGN]

    def move_to(self, beta: Array, f: Array, overshoot: float) -> None:
        """Take `beta` as the new anchor, given f = K·beta."""
        table = self.table
        if self.epsilon is not None:
            _change_sides(table, np.flatnonzero(beta * table[SIGN] < 0), self.epsilon, overshoot)
        table[GRADIENT] = self.aims(overshoot) - f
        table[ANCHOR] = table[BETA] = beta

    def undecided(self, intercept: float, doubt: float) -> Array:
        """The support vectors, and the variables that might become so if their gradient is off by `doubt`."""
        return np.flatnonzero((self.beta != 0) | (self.table[SIGN] * (self.gradient - intercept) > -doubt))

    def restrict(self, kept: Array) -> "Level":
        return replace(self, columns=self.columns.restrict(kept), table=self.table.take(kept, axis=1))

    def survey(self, overshoot: float) -> Survey:
        """In regression it also turns each row with β = 0 to the side of the tube that is nearer."""
        return Survey(*survey(self.table, overshoot, math.inf if self.epsilon is None else self.epsilon))

    def contenders(self, above: float, below: float) -> Array:
        """The variables that can rise and have g above one value, or can fall and have g below the other."""
        return _contenders(self.table, above, below)


@compiled()
def _change_side(table: Array, t: int, epsilon: float, overshoot: float) -> None:
    table[TARGET, t] += 2 * epsilon * table[SIGN, t]
    table[GRADIENT, t] += 2 * (epsilon - overshoot) * table[SIGN, t]
    table[SIGN, t], table[LOW, t], table[HIGH, t] = -table[SIGN, t], -table[HIGH, t], -table[LOW, t]


@compiled("void(f8[:, ::1], i8[::1], f8, f8)")
def _change_sides(table: Array, variables: Array, epsilon: float, overshoot: float) -> None:
    for t in variables:
        _change_side(table, t, epsilon, overshoot)


@compiled("Tuple((f8, f8, f8, f8, i8, f8))(f8[:, ::1], f8, f8)", reorder=True)
def survey(table: Array, overshoot: float, epsilon: float) -> tuple[float, float, float, float, int, float]:
    """The fields of a `Survey`. For classes, whose variables never change sides, `epsilon` is infinite."""
    beta, g, low, high, sign = table[BETA], table[GRADIENT], table[LOW], table[HIGH], table[SIGN]
    top, bottom, n_free, free_sum, free_room, half_width = -np.inf, np.inf, 0, 0.0, 0.0, epsilon - overshoot
    for t in range(len(beta)):
        rises, falls = beta[t] < high[t], beta[t] > low[t]
        across = 2 * half_width if (beta[t] == 0) & (low[t] < high[t]) else np.inf  # to the other side's g
        top, bottom = max(top, g[t] if rises else g[t] - across), min(bottom, g[t] if falls else g[t] + across)
        n_free += rises & falls
        free_sum += g[t] if rises & falls else 0.0
        free_room += high[t] - low[t] if rises & falls else 0.0
    middle = (top + bottom) / 2 if abs(top - bottom) < np.inf else min(abs(top), abs(bottom), 0.0)
    intercept = free_sum / n_free if n_free and top > bottom else middle
    for t in range(len(beta) if epsilon < np.inf else 0):
        if (beta[t] == 0) & (sign[t] * (g[t] - intercept) < -half_width):
            _change_side(table, t, epsilon, overshoot)
    gap = 0.0
    for t in range(len(beta)):
        excess = g[t] - intercept - overshoot * sign[t]
        gap += excess * (high[t] - beta[t] if excess > 0 else low[t] - beta[t])
    return top, bottom, intercept, gap, n_free, free_room


@compiled("i8[::1](f8[:, ::1], f8, f8)")
def _contenders(table: Array, above: float, below: float) -> Array:
    beta, g, low, high = table[BETA], table[GRADIENT], table[LOW], table[HIGH]
    found, count = np.empty(len(beta), np.int64), 0
    for t in range(len(beta)):
        found[count] = t
        count += ((beta[t] < high[t]) & (g[t] >= above)) | ((beta[t] > low[t]) & (g[t] <= below))
    return found[:count]


def working_set(level: Level, survey: Survey, previous: Array, may_spread: bool, largest: int = _LARGEST) -> Array:
    """The free variables of the last one, and the worst violators each way.

    Where the classes overlap, most violators end at their bound. The worst of them lie together, so that a few moves
    satisfy them all, and an even spread of violators gets there in a third of the rounds.
    """
    size = min(max(2 * survey.n_free, _SMALLEST_COSTLY if level.columns.is_costly else _SMALLEST), largest)
    if len(level) <= _WHOLE_UP_TO * size:
        return np.arange(len(level))
    spreads = may_spread and _has_overlap(level.table, survey.intercept, survey.n_free, size)
    return _select(level.table, previous, size, survey.top, survey.bottom, survey.intercept if spreads else math.nan)


@compiled("b1(f8[:, ::1], f8, i8, i8)")
def _has_overlap(table: Array, intercept: float, n_free: int, size: int) -> bool:
    """Whether most support vectors are at their bound, and there are violators to fill two working sets."""
    beta, g, low, high = table[BETA], table[GRADIENT], table[LOW], table[HIGH]
    n_support = violators = 0
    for t in range(len(beta)):
        n_support += beta[t] != 0
        violators += ((beta[t] < high[t]) & (g[t] > intercept)) | ((beta[t] > low[t]) & (g[t] < intercept))
    return n_support > 2.5 * n_free and violators > 2 * size


@compiled()
def _take_worst(ranks: Array, wanted: int, chosen: Array) -> int:
    """Choose up to so many variables by falling rank, leaving out rank 0. Returns how many."""
    counts = np.zeros(_RANKS + 1, np.int64)
    for t in range(len(ranks)):
        if ranks[t]:
            counts[ranks[t]] += 1
    lowest, above = _RANKS, 0
    while lowest > 1 and above + counts[lowest] < wanted:
        above += counts[lowest]
        lowest -= 1
    # Ties, as at the start, are spread evenly over the rows, which may be sorted.
    tied, credit = min(wanted - above, counts[lowest]), 0
    for t in range(len(ranks)):
        if ranks[t] >= lowest:
            credit += tied if ranks[t] == lowest else counts[lowest]
            if credit >= counts[lowest]:
                chosen[t], credit = True, credit - counts[lowest]
    return above + tied


@compiled("i8[::1](f8[:, ::1], i8[::1], i8, f8, f8, f8)")
def _select(table: Array, previous: Array, size: int, top: float, bottom: float, level_at: float) -> Array:
    """Violators beyond a gradient of `level_at` all rank alike; NaN leaves them in order."""
    beta, g, low, high = table[BETA], table[GRADIENT], table[LOW], table[HIGH]
    chosen, ranks = np.zeros(len(beta), np.bool_), np.empty(len(beta), np.uint16)
    n_free = 0
    for t in previous:
        n_free += low[t] < beta[t] < high[t]
    kept, credit = min(n_free, int(size * _KEPT)), 0
    for t in previous:
        if low[t] < beta[t] < high[t]:
            credit += kept
            if credit >= n_free:
                chosen[t], credit = True, credit - n_free
    scale = (_RANKS - 1) / (top - bottom)
    for t in range(len(beta)):
        is_candidate = (beta[t] < high[t]) & (g[t] > bottom) & ~chosen[t]
        ranks[t] = np.int32(((level_at if g[t] > level_at else g[t]) - bottom) * scale + 1 if is_candidate else 0)
    count = kept + _take_worst(ranks, (size - kept) // 2, chosen)
    for t in range(len(beta)):
        is_candidate = (beta[t] > low[t]) & (g[t] < top) & ~chosen[t]
        ranks[t] = np.int32((top - (level_at if g[t] < level_at else g[t])) * scale + 1 if is_candidate else 0)
    count += _take_worst(ranks, (size - kept) // 2, chosen)
    working, place = np.empty(count + 1, np.int64), 0
    for t in range(len(beta)):
        working[place] = t
        place += chosen[t]
    return working[:count]
