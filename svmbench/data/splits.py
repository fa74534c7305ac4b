"""Train/test splits that keep the classes in proportion, and the rows that must stay together in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from svmbench.data.dataset import FEW_VALUES, Dataset, Matrix
from svmbench.errors import InputError

HASHED_CELLS = 32_768  # at a time, so that they stay in the processor's cache
TELLING_COLUMNS = 4  # so few are often enough to tell most rows apart
# The fullest columns of sparse data settle whether it has few possible rows.
JUDGED_SPARSE_COLUMNS = 500


@dataclass(frozen=True, eq=False)
class Split:
    train: np.ndarray
    test: np.ndarray


def make_splits(dataset: Dataset, count: int, test_fraction: float, seed: int) -> list[Split]:
    """`count` random splits; or one, if a test file gives it or nothing is held out.

    Split k does not depend on `count`. Every class has training rows, so one with a single row has no test rows.
    """
    rows = np.arange(len(dataset.labels))
    if dataset.summary.test_rows or test_fraction == 0:
        return [Split(rows[: dataset.train_rows], rows[dataset.train_rows :])]
    labels, groups = dataset.strata, rows if dataset.groups is None else dataset.groups
    strata = _rarest_class_of_each_group(labels, groups)
    sizes = np.bincount(groups)
    splits = []
    for number in range(count):
        chosen = _choose_test_groups(strata, sizes, test_fraction, np.random.default_rng([seed, number]))
        # A class that only shares groups with rarer ones may have been carried off with them.
        for label in np.flatnonzero(np.bincount(labels, weights=~chosen[groups]) == 0):
            chosen[groups[np.argmax(labels == label)]] = False
        in_test = chosen[groups]
        if not in_test.any() or np.count_nonzero(~in_test) < 2:
            together = "" if dataset.groups is None else f", in {len(sizes)} groups that must stay whole,"
            raise InputError(
                f"The {len(rows):,} rows of {dataset.name!r}{together} are too few to train on some and test on "
                "others. Add rows, or train on all of them with `test_fraction: 0`."
            )
        splits.append(Split(rows[~in_test], rows[in_test]))
    return splits


def sample_rows(
    dataset: Dataset, rows: np.ndarray, most: int | None, seed: int | Sequence[int], least_per_class: int = 1
) -> np.ndarray:
    """These rows, or a stratified sample of `most` of them. A smaller sample lies within a larger."""
    if most is None or len(rows) <= most:
        return rows
    shuffled = np.random.default_rng(seed).permutation(rows)
    # Each row's place in its class as a fraction, so that any prefix holds the classes in proportion.
    strata, turn = dataset.strata[shuffled], np.empty(len(rows))
    for stratum, count in enumerate(np.bincount(strata)):
        places = np.arange(count)
        turn[strata == stratum] = np.where(places < least_per_class, -1, (places + 0.5) / max(count, 1))
    size = max(most, np.count_nonzero(turn < 0))
    return np.sort(shuffled[np.argsort(turn, kind="stable")[:size]])


def _rarest_class_of_each_group(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    strata = np.zeros(groups.max() + 1, dtype=int)
    for label in np.argsort(-np.bincount(labels), kind="stable"):
        strata[groups[labels == label]] = label
    return strata


def _choose_test_groups(strata: np.ndarray, sizes: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """From each stratum, shuffled groups up to the fraction of its rows, with at least one on each side."""
    chosen = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        if len(members) > 1:
            filled = np.cumsum(sizes[members])
            last = np.argmin(np.abs(filled[:-1] - fraction * filled[-1]))
            chosen[members[: last + 1]] = True
    return chosen


def joined(first: np.ndarray | None, second: np.ndarray) -> np.ndarray:
    """The smallest groups that keep together whatever either grouping does."""
    if first is None:
        return second
    from scipy.sparse import coo_matrix, csgraph

    size = first.max() + second.max() + 2
    links = coo_matrix((np.ones(len(first)), (first, second + first.max() + 1)), shape=(size, size))
    return np.unique(csgraph.connected_components(links, directed=False)[1][first], return_inverse=True)[1]


def copy_groups(X: Matrix, groups: np.ndarray | None = None) -> np.ndarray | None:
    """The groups, joined so that copies of a row stay together too, unless repeats are to be expected."""
    copies = find_copies(X)
    if copies is None or repeats_are_expected(copies, X):
        return groups
    return joined(None if groups is None else np.unique(groups, return_inverse=True)[1], copies)


def find_copies(numbers: Matrix, categories: np.ndarray | None = None) -> np.ndarray | None:
    """A code for each row, the same for rows with the same features; None if all rows differ."""
    if isinstance(numbers, np.ndarray) and (step := numbers.shape[1] // TELLING_COLUMNS) > 1:
        alike = _may_repeat(_row_hashes(numbers[:, ::step]))
        if 2 * np.count_nonzero(alike) < len(alike) and not _repeated(_row_hashes(numbers[alike])).size:
            return None
    hashes = _row_hashes(numbers) if categories is None else _row_hashes(numbers) + _row_hashes(categories, seed=1)
    if not _repeated(hashes).size:
        return None
    codes = np.unique(hashes, return_inverse=True)[1]
    first_rows = np.full(codes.max() + 1, len(codes))
    np.minimum.at(first_rows, codes, np.arange(len(codes)))
    return np.argsort(np.argsort(first_rows))[codes]  # numbered in the order of the file, not of the hashes


def repeats_are_expected(copies: np.ndarray, numbers: Matrix, categories: np.ndarray | None = None) -> bool:
    """Whether the data holds half or more of the rows that are possible, so that new rows would repeat them too."""
    distinct, possible = copies.max() + 1, 1.0
    for column in chain(_columns(numbers), () if categories is None else categories.T):
        values, counts = np.unique(column[column == column], return_counts=True)
        if len(values) > FEW_VALUES or 2 * len(values) > distinct > FEW_VALUES / 2:
            possible *= 1 + float(np.ptp(values)) / float(np.diff(values).min())  # every step of its resolution
        elif len(values):
            possible /= np.sum((counts / counts.sum()) ** 2)  # a rare value adds little
        if possible > 2 * distinct:
            return False
    return True


def _columns(X: Matrix) -> Iterator[np.ndarray]:
    if isinstance(X, np.ndarray):
        return iter(X.T)
    used, counts = np.unique(X.indices, return_counts=True)
    fullest = X[:, used[np.argsort(-counts, kind="stable")[:JUDGED_SPARSE_COLUMNS]]].tocsc()
    return (fullest[:, [column]].toarray().ravel() for column in range(fullest.shape[1]))


def _repeated(hashes: np.ndarray) -> np.ndarray:
    ordered = np.sort(hashes)
    return ordered[1:][ordered[1:] == ordered[:-1]]


def _may_repeat(hashes: np.ndarray) -> np.ndarray:
    """True for every hash that repeats, and for a few that only start like one."""
    flagged, shift = np.zeros(1 << 20, dtype=bool), np.uint64(44)
    flagged[_repeated(hashes) >> shift] = True
    return flagged[(hashes >> shift).view(np.int64)]


def _row_hashes(X: Matrix, seed: int = 0) -> np.ndarray:
    """Σⱼ rⱼ·bits(xⱼ) modulo 2⁶⁴ for random odd r. Unlike a sum of floats, it does not depend on the order of adding."""
    factors = np.asarray(np.random.PCG64(seed).random_raw(X.shape[1])) | np.uint64(1)
    if not isinstance(X, np.ndarray):
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_bits(X.data) * factors[X.indices])])
        return np.diff(running[X.indptr])
    step = 1 + HASHED_CELLS // max(1, X.shape[1])
    return np.concatenate(
        [np.einsum("ij,j", _bits(X[start : start + step]), factors) for start in range(0, max(1, len(X)), step)]
    )


def _bits(values: np.ndarray) -> np.ndarray:
    """Round numbers differ only in their high bits, which a product would lose, so those are copied down."""
    if values.shape[-1] <= 2 * TELLING_COLUMNS:
        values = np.asfortranarray(values)  # short rows make slow loops
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding makes −0 into 0
    bits ^= bits >> np.uint64(37)
    return bits
