"""Imputation, scaling and one-hot encoding, each fitted on the training rows alone.

This runs in every job and for every fold, so it is plain NumPy and loads SciPy only for sparse data.
"""

from dataclasses import dataclass

import numpy as np

from svmbench.data.dataset import MISSING, Dataset, Matrix

# With more columns than this, data that is mostly zeros is never made dense.
HIGH_DIMENSIONAL = 500


def preprocess(dataset: Dataset, train_rows: np.ndarray, other_rows: np.ndarray) -> tuple[Matrix, Matrix]:
    """The features of both sets of rows: the numeric columns, then one column for each category.

    A kernel matrix gives each row's kernel values with the training rows.
    """
    if dataset.precomputed:
        K = dataset.numbers
        return K[np.ix_(train_rows, train_rows)], K[np.ix_(other_rows, train_rows)]
    train, other = dataset.numbers[train_rows], dataset.numbers[other_rows]
    if isinstance(train, np.ndarray):
        _impute_medians(train, other)
    if dataset.scale != "none":
        scaling = _Scaling.fit(train, dataset.scale)
        scaling.apply(train)
        scaling.apply(other)
    if dataset.categories.shape[1] == 0:
        return train, other
    encoding = _OneHot.fit(dataset.categories[train_rows])
    return (
        encoding.append_to(train, dataset.categories[train_rows]),
        encoding.append_to(other, dataset.categories[other_rows]),
    )


def _impute_medians(train: np.ndarray, other: np.ndarray) -> None:
    for column in np.flatnonzero(np.isnan(train).any(axis=0) | np.isnan(other).any(axis=0)):
        known = train[~np.isnan(train[:, column]), column]
        median = np.median(known) if len(known) else 0.0
        for part in (train, other):
            part[np.isnan(part[:, column]), column] = median


@dataclass(frozen=True)
class _Scaling:
    """x → (x − centre) / spread. Sparse data is not centred, which changes no linear or RBF model."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, X: Matrix, scale: str) -> "_Scaling":
        low, high = _column_range(X)
        if scale == "standard":
            centre, spread = _column_moments(X)
        elif scale == "minmax":
            centre, spread = (high + low) / 2, (high - low) / 2
        else:
            centre, spread = np.zeros_like(low), np.maximum(-low, high)
        # A column that is constant in training says nothing, and so becomes 0 in every row.
        return cls(centre, np.where((low == high) | (spread == 0), np.inf, spread))

    def apply(self, X: Matrix) -> None:
        if isinstance(X, np.ndarray):
            X -= self.centre
            X /= self.spread
        else:
            X.data /= self.spread[X.indices]
            X.eliminate_zeros()


def _column_range(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(X, np.ndarray):
        return X.min(axis=0), X.max(axis=0)
    columns = X.tocsc()
    return columns.min(axis=0).toarray().ravel(), columns.max(axis=0).toarray().ravel()


def _column_moments(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Mean and standard deviation, in two passes so that a large offset costs no digits."""
    if isinstance(X, np.ndarray):
        return X.mean(axis=0), X.std(axis=0)
    rows, columns = X.shape
    mean = np.bincount(X.indices, X.data, columns) / rows
    stored = np.bincount(X.indices, (X.data - mean[X.indices]) ** 2, columns)
    zeros = rows - np.bincount(X.indices, minlength=columns)
    return mean, np.sqrt((stored + zeros * mean**2) / rows)


@dataclass(frozen=True)
class _OneHot:
    """A 0/1 column for each category seen in training. "Missing" is one; an unseen one is all zeros."""

    seen: list[np.ndarray]

    @classmethod
    def fit(cls, codes: np.ndarray) -> "_OneHot":
        return cls([np.flatnonzero(np.bincount(column - MISSING)) + MISSING for column in codes.T])

    def append_to(self, numbers: np.ndarray, codes: np.ndarray) -> Matrix:
        rows, columns, width = [], [], 0
        for column, seen in zip(codes.T, self.seen, strict=True):
            known = np.flatnonzero(np.isin(column, seen))
            rows.append(known)
            columns.append(width + np.searchsorted(seen, column[known]))
            width += len(seen)
        ones = np.concatenate(rows), np.concatenate(columns)
        if width <= max(HIGH_DIMENSIONAL, numbers.shape[1]):
            indicators = np.zeros((len(codes), width))
            indicators[ones] = 1
            return np.hstack([numbers, indicators])
        from scipy import sparse

        stored = sparse.csr_matrix((np.ones(len(ones[0])), ones), shape=(len(codes), width))
        return sparse.hstack([sparse.csr_matrix(numbers), stored], format="csr")
