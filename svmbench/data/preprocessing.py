"""Imputation, scaling and one-hot encoding, each fitted on the training rows alone.

This runs in every job and for every fold, so it is plain NumPy and loads SciPy only for sparse data.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from svmbench.data.dataset import MISSING, Dataset, Matrix, Schema
from svmbench.errors import InputError

# With more columns than this, data that is mostly zeros is never made dense.
HIGH_DIMENSIONAL = 500


def preprocess(dataset: Dataset, train_rows: np.ndarray, other_rows: np.ndarray) -> tuple[Matrix, Matrix]:
    """The features of both sets of rows, as a `Preprocessor` fitted on the first gives them."""
    if dataset.precomputed:
        K = dataset.numbers
        return K[np.ix_(train_rows, train_rows)], K[np.ix_(other_rows, train_rows)]
    train, other = dataset.numbers[train_rows], dataset.numbers[other_rows]
    # A median is slow to find, so only those are found that will be used.
    gaps = np.isnan(train).any(axis=0) | np.isnan(other).any(axis=0) if isinstance(train, np.ndarray) else False
    fitted = Preprocessor.learn(dataset, train_rows, train, gaps)
    return fitted.transform(train, dataset.categories[train_rows]), fitted.transform(
        other, dataset.categories[other_rows]
    )


@dataclass(frozen=True, eq=False)
class Preprocessor:
    """Gives the numeric columns, then a 0/1 column for each category; or a row's kernel values with the training rows.

    x → (x − centre) / spread. Sparse data is not centred, which changes no linear or RBF model.
    """

    schema: Schema
    medians: np.ndarray  # NaN where none is needed
    centre: np.ndarray
    spread: np.ndarray
    seen: tuple[np.ndarray, ...]  # each categorical feature's codes in training. MISSING is one of them
    kernel_rows: np.ndarray  # the training rows of a kernel matrix

    @classmethod
    def fit(cls, dataset: Dataset, rows: np.ndarray | None = None) -> Self:
        """On these rows, or on all."""
        rows = np.arange(dataset.train_rows if dataset.precomputed else len(dataset.labels)) if rows is None else rows
        if dataset.precomputed:
            return cls(dataset.schema, np.empty(0), np.empty(0), np.empty(0), (), rows)
        return cls.learn(dataset, rows, dataset.numbers[rows], isinstance(dataset.numbers, np.ndarray))

    @classmethod
    def learn(cls, dataset: Dataset, rows: np.ndarray, numbers: Matrix, needs_median: np.ndarray | bool) -> Self:
        """`numbers` is a copy of these rows, whose gaps are filled here."""
        medians = np.full(numbers.shape[1] if isinstance(numbers, np.ndarray) else 0, np.nan)
        for column in np.flatnonzero(np.broadcast_to(needs_median, len(medians))):
            known = numbers[~np.isnan(numbers[:, column]), column]
            medians[column] = np.median(known) if len(known) else 0.0
        _fill_gaps(numbers, medians)
        seen = tuple(np.flatnonzero(np.bincount(codes - MISSING)) + MISSING for codes in dataset.categories[rows].T)
        return cls(dataset.schema, medians, *_centre_and_spread(numbers, dataset.scale), seen, rows[:0])

    @property
    def n_features(self) -> int:
        return len(self.kernel_rows) + len(self.spread) + sum(map(len, self.seen))

    def apply(self, dataset: Dataset, rows: np.ndarray | None = None) -> Matrix:
        rows = np.arange(len(dataset.labels)) if rows is None else rows
        return self.transform(dataset.numbers[rows], dataset.categories[rows])

    def transform(self, numbers: Matrix, categories: np.ndarray) -> Matrix:
        """It overwrites `numbers`. A category that training never saw is all zeros."""
        if self.schema.kernel_columns is not None:
            return np.ascontiguousarray(numbers[:, self.kernel_rows])
        if isinstance(numbers, np.ndarray):
            _fill_gaps(numbers, self.medians)
            numbers -= self.centre
            numbers /= self.spread
        else:
            numbers.data /= self.spread[numbers.indices]
            numbers.eliminate_zeros()
        return _with_indicators(numbers, categories, self.seen) if self.seen else numbers

    def to_parts(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON and plain arrays, from which `from_parts` builds it again."""
        details = {"schema": asdict(self.schema), "seen": [codes.tolist() for codes in self.seen]}
        return details, {name: getattr(self, name) for name in ("medians", "centre", "spread", "kernel_rows")}

    @classmethod
    def from_parts(cls, details: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        try:
            schema = Schema.from_json(details["schema"])
            medians, centre, spread = (arrays[name].astype(float) for name in ("medians", "centre", "spread"))
            seen = tuple(np.array(codes, dtype=int) for codes in details["seen"])
            fitted = cls(schema, medians, centre, spread, seen, arrays["kernel_rows"].astype(int))
            if fitted._is_consistent():
                return fitted
        except (KeyError, OverflowError, TypeError, ValueError):
            pass
        raise InputError("The stored preprocessing is damaged.")

    def _is_consistent(self) -> bool:
        schema = self.schema
        if schema.kernel_columns is not None:
            in_range = set(schema.kernel_columns) <= set(range(schema.width))
            return in_range and bool(np.isin(self.kernel_rows, np.arange(len(schema.kernel_columns))).all())
        return (
            self.centre.shape == self.spread.shape == (schema.width,)
            and self.medians.shape == (0 if schema.is_sparse else schema.width,)
            and (schema.numbers is None or len(schema.numbers) == schema.width)
            and len(self.seen) == len(schema.categories)
            and bool(np.isfinite(self.medians).all() and np.isfinite(self.centre).all() and (self.spread > 0).all())
        )


def _fill_gaps(numbers: Matrix, medians: np.ndarray) -> None:
    if not np.isnan(medians).all():
        np.copyto(numbers, medians, where=np.isnan(numbers))


def _centre_and_spread(X: Matrix, scale: str) -> tuple[np.ndarray, np.ndarray]:
    if scale == "none":
        return np.zeros(X.shape[1]), np.ones(X.shape[1])
    low, high = _column_range(X)
    if scale == "standard":
        centre, spread = _column_moments(X)
    elif scale == "minmax":
        centre, spread = (high + low) / 2, (high - low) / 2
    else:
        centre, spread = np.zeros_like(low), np.maximum(-low, high)
    # A column that is constant in training says nothing, and so becomes 0 in every row.
    return centre, np.where((low == high) | (spread == 0), np.inf, spread)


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


def _with_indicators(numbers: Matrix, codes: np.ndarray, seen_codes: tuple[np.ndarray, ...]) -> Matrix:
    rows, columns, width = [], [], 0
    for column, seen in zip(codes.T, seen_codes, strict=True):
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
