"""The models that certificates describe, and the vote among the pairs of classes."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from svmbench.core.arrays import Array, Matrix, as_rows
from svmbench.core.monomials import monomial_features
from svmbench.core.rows import Rows
from svmbench.core.space import Space
from svmbench.errors import InputError

_BATCH_CELLS = 2**21


@dataclass(frozen=True)
class LinearModel:
    """w·x + intercept, after the map to monomials if there is one. `w` may have a column for each pair."""

    w: Array
    intercept: float | Array
    n_features: int
    monomial_degree: int | None = None

    def decision_function(self, X: Any) -> Array:
        X, degree = new_rows(X, self.n_features), self.monomial_degree
        if degree is None:
            return X @ self.w + self.intercept
        return in_batches(lambda rows: monomial_features(rows, degree) @ self.w, X, len(self.w)) + self.intercept


@dataclass(frozen=True)
class KernelModel:
    """Σ coefⱼ·K(vectorⱼ, x) + intercept."""

    space: Space
    vectors: Rows
    coef: Array
    intercept: float
    n_features: int

    def decision_function(self, X: Any) -> Array:
        def f(rows: Matrix) -> Array:
            return self.space.product(self.space.rows(rows), self.vectors, self.coef)

        return in_batches(f, new_rows(X, self.n_features)) + self.intercept


def in_batches(evaluate: Callable[[Matrix], Array], X: Matrix, cells_per_row: int | None = None) -> Array:
    """So that the copies that are made of new rows stay small, and in the cache."""
    step = max(1, _BATCH_CELLS // (cells_per_row or X.size // X.shape[0] + 1))
    if step >= X.shape[0]:
        return evaluate(X)
    return np.concatenate([evaluate(X[first : first + step]) for first in range(0, X.shape[0], step)])


def new_rows(X: Any, n_features: int) -> Matrix:
    """Rows to predict. A flat list is one row, unless there is only one feature."""
    X = as_rows(np.reshape(X, (1, -1)) if n_features > 1 and np.ndim(X) == 1 else X)
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} columns, but the model was trained on {n_features}.")
    return X


@dataclass(frozen=True)
class ClassVectors:
    """The support vectors of one class, with a column of coefficients for each pair that the class is in."""

    vectors: Rows
    coef: Array
    pairs: Array


@dataclass(frozen=True)
class SharedKernelModel:
    """All pairs' kernel models at once, so that a vector's kernel value is computed once for them all."""

    space: Space
    groups: tuple[ClassVectors, ...]
    intercepts: Array
    n_features: int

    def decision_function(self, X: Any) -> Array:
        return in_batches(self._decisions, new_rows(X, self.n_features))

    def _decisions(self, X: Matrix) -> Array:
        targets = self.space.rows(X)
        decisions = np.repeat(self.intercepts[:, None], len(targets), axis=1)
        for group in self.groups:
            decisions[group.pairs] += self.space.product(targets, group.vectors, group.coef).T
        return decisions.T


@dataclass(frozen=True)
class Classifier:
    classes: Array
    model: LinearModel | KernelModel | SharedKernelModel

    def decision_function(self, X: Any) -> Array:
        """f + b for two classes; for more, the score of each class."""
        return class_scores(self.model.decision_function(X), len(self.classes))

    def predict(self, X: Any) -> Array:
        return self.classes[winners(self.decision_function(X))]


def class_scores(decisions: Array, n_classes: int) -> Array:
    """Each class's votes, plus a fraction that gives a tie to the first class, as LIBSVM does.

    Within its class's step the fraction grows with the summed decisions, so that it also ranks the rows.
    """
    if n_classes == 2:
        return decisions.ravel()
    votes, confidence = np.zeros((2, n_classes, len(decisions)))
    for values, (negative, positive) in zip(decisions.T, combinations(range(n_classes), 2), strict=True):
        votes[positive] += values > 0
        votes[negative] += values <= 0
        confidence[positive] += values
        confidence[negative] -= values
    precedence = np.arange(n_classes)[::-1, None]
    return (votes + (precedence + 0.5 + confidence / (np.abs(confidence) + 1) / 3) / n_classes).T


def winners(scores: Array) -> Array:
    """The place of each row's predicted class."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
