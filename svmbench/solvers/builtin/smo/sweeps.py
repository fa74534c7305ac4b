"""Where the kernel is local, a round becomes a sweep over working sets that each come from one neighbourhood.

Such a set holds most of the variables that its own act on, so solving it gains far more than solving the worst
violators from everywhere, and few other gradients change. The neighbourhoods differ from sweep to sweep, so no two
close rows stay apart. Each keeps its own Σβ; an ordinary round after the sweep moves β between them.
"""

import math
from dataclasses import replace

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.solvers.builtin.smo.state import BETA, GRADIENT, HIGH, LOW, Level, Survey, survey, working_set
from svmbench.solvers.shared.columns import Nearby

_ACTIVE = 1024  # variables in a neighbourhood that are free, or could well become so
_VIOLATOR = 0.4  # what a violator at its bound counts for, as most of them never need to move
_GAP_LEFT = 0.2  # the share of the gap in leaves that a sweep passes over
_MATRIX_COST = 3000  # of a working set, in kernel values for each of its variables


def plan_sweep(level: Level, columns: Nearby, intercept: float, threads: int, seed: int) -> list[list[Array]]:
    """For each thread, its neighbourhoods as masks of leaves. No leaf goes to two threads."""
    sizes = columns.leaves.sizes
    gaps, active = np.zeros((2, len(sizes)))
    _add_by_leaf(level.table, columns.leaves.leaf, intercept, gaps, active)
    urgency = gaps / np.maximum(active, 1) * np.random.default_rng(seed).uniform(0.5, 1, len(sizes))

    left, enough = gaps.sum(), _GAP_LEFT * gaps.sum()
    claimed_by, around = np.full(len(sizes), -1), {}
    for centre in np.argsort(-urgency):
        if left <= enough:
            break
        if claimed_by[centre] < 0:
            nearest = columns.nearest(centre)
            around[centre] = nearest = nearest[: np.searchsorted(np.cumsum(active[nearest]), _ACTIVE) + 1]
            new = nearest[claimed_by[nearest] < 0]
            claimed_by[new], left = centre, left - gaps[new].sum()

    # Leaves with close numbers are close, so each thread takes a run of centres and seldom meets another.
    centres = sorted(around)
    costs = np.array(
        [active[around[centre]].sum() * (columns.near[centre] @ sizes + _MATRIX_COST) for centre in centres]
    )
    thread_of = np.zeros(len(sizes), int)
    thread_of[centres] = (np.cumsum(costs) - costs / 2) * threads / (costs.sum() + 1)
    plans: list[list[Array]] = [[] for _ in range(threads)]
    for centre, nearest in around.items():
        mask = np.zeros(len(sizes), bool)
        mask[nearest] = thread_of[claimed_by[nearest]] == thread_of[centre]
        plans[thread_of[centre]].append(mask)
    return plans


@compiled("void(f8[:, ::1], i8[::1], f8, f8[::1], f8[::1])")
def _add_by_leaf(table: Array, leaf: Array, intercept: float, gaps: Array, active: Array) -> None:
    beta, g, low, high = table[BETA], table[GRADIENT], table[LOW], table[HIGH]
    for t in range(len(beta)):
        gap = (g[t] - intercept) * ((high[t] if g[t] > intercept else low[t]) - beta[t])
        gaps[leaf[t]] += gap
        active[leaf[t]] += 1.0 if low[t] < beta[t] < high[t] else _VIOLATOR * (gap > 0)


def local_working_set(level: Level, members: Array) -> tuple[Array, Survey]:
    """The free variables and the worst violators among `members`, and their survey."""
    part = replace(level, table=level.table.take(members, axis=1))
    found = Survey(*survey(part.table, 0.0, math.inf))
    if not 0 < found.violation < math.inf:
        return members[:0], found
    return members[working_set(part, found, np.arange(len(members)), False, _ACTIVE)], found
