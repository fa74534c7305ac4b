"""Shuffled folds that keep each class's share, and each group whole."""

import math

import numpy as np
from numpy.typing import ArrayLike

from svmbench.core.arrays import Array
from svmbench.errors import InputError

Fold = tuple[Array, Array]  # the rows to train on, and the rows held out

_MOST_PLACED = 5000  # groups; placing each takes 30 µs, and so many even out when they are simply dealt


def stratified_folds(labels: ArrayLike, count: int, seed: int, groups: ArrayLike | None = None) -> list[Fold]:
    """Rows with the same value in `groups` stay in one fold. With few rows or groups there are fewer folds."""
    if count < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {count}.")
    classes = np.unique(labels, return_inverse=True)[1]
    if groups is not None and np.shape(groups) != classes.shape:
        raise InputError(f"groups has shape {np.shape(groups)}, but there are {len(classes)} rows.")
    members = np.arange(len(classes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if members.max() == 0:
        cause = "there is only 1 sample" if groups is None else "all the rows are in one group"
        raise InputError(f"No rows can be held out for cross-validation, as {cause}.")
    assign = _dealt if groups is None or members.max() >= _MOST_PLACED else _placed
    places = assign(classes, members, min(count, members.max() + 1), seed)[members]
    return [(np.flatnonzero(places != fold), np.flatnonzero(places == fold)) for fold in np.unique(places)]


def shuffled_folds(n: int, count: int, seed: int, groups: ArrayLike | None = None) -> list[Fold]:
    """Folds for rows that have no classes."""
    return stratified_folds(np.zeros(n, int), count, seed, groups)


def _dealt(classes: Array, members: Array, count: int, seed: int) -> Array:
    """Each group's fold, dealt out in turn: class by class, and the largest groups first."""
    sizes = np.bincount(members)
    strata = np.empty(len(sizes), int)
    strata[members] = classes
    order = np.lexsort([np.random.default_rng(seed).random(len(sizes)), -sizes, strata])
    return np.argsort(order) % count


def _placed(classes: Array, members: Array, count: int, seed: int) -> Array:
    """Each group's fold: the one in which it leaves the classes spread most evenly.

    These are the folds of scikit-learn's StratifiedGroupKFold, which is much slower and refuses small classes.
    """
    sizes = np.zeros((members.max() + 1, classes.max() + 1))
    np.add.at(sizes, (members, classes), 1)
    totals, filled = sizes.sum(axis=0), np.zeros((count, sizes.shape[1]))
    in_each_fold, places = np.eye(count)[:, :, None], np.empty(len(sizes), int)
    shuffled = np.random.RandomState(seed).permutation(len(sizes))
    for group in shuffled[np.argsort(-sizes[shuffled].std(axis=1), kind="stable")]:
        spreads = ((filled + in_each_fold * sizes[group]) / totals).std(axis=1).mean(axis=1).tolist()
        rows, best = filled.sum(axis=1).tolist(), 0
        for fold in range(1, count):
            is_tied = math.isclose(spreads[fold], spreads[best], rel_tol=1e-5, abs_tol=1e-8)
            if spreads[fold] < spreads[best] or (is_tied and rows[fold] < rows[best]):
                best = fold
        filled[best] += sizes[group]
        places[group] = best
    return places
