"""The models that certificates describe, and the vote among the pairs of classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix, as_rows
from svmbench.core.kernels import Kernel, monomial_features
from svmbench.core.neighbourhoods import near_product
from svmbench.core.problem import Problem
from svmbench.core.rows import Rows
from svmbench.core.space import Space
from svmbench.errors import InputError

_BATCH_CELLS = 2**21
_REREAD = 8  # kernel values and pairs' decisions are read again and again, so they count this many times
_LEAST_BATCH = 64  # rows; fewer would leave SIMD lanes empty
# With this many vectors, `near_product` may sort them anew for every batch, so the batches are this much larger.
_SORTED_FROM, _SORTED_BATCH = 4096, 8
_CSR_PARTS = ("data", "indices", "indptr", "shape")


class Expansion(NamedTuple):
    """Every pair's f = Σ coef·K(row, ·), in LIBSVM's layout, but with the later class of a pair positive."""

    rows: Array  # the training rows with a coefficient, by class
    class_sizes: Array
    coef: Array  # (classes − 1) × rows: a line for each of the row's other classes, in their order

    def by_pair(self) -> Matrix:
        """The coefficients as a sparse matrix, pairs × rows."""
        k, own = len(self.coef) + 1, np.repeat(np.arange(len(self.class_sizes)), self.class_sizes)
        vectors, lines = np.nonzero(self.coef.T)
        classes = own[vectors]
        others = lines + (lines >= classes)
        first, second = np.minimum(classes, others), np.maximum(classes, others)
        places = first * (2 * k - first - 3) // 2 + second - 1
        starts = np.concatenate([[0], np.cumsum(np.count_nonzero(self.coef, axis=0))])
        shape = k * (k - 1) // 2, len(self.rows)
        return sparse.csc_array((self.coef[lines, vectors], places, starts), shape=shape).tocsr()


@dataclass(frozen=True)
class LinearModel:
    """w·x + intercept, after the map to monomials if there is one. `w` may have a column for each pair."""

    w: Array
    intercept: float | Array
    n_features: int
    monomial_degree: int | None = None

    def decision_function(self, X: Any) -> Array:
        return self.decisions(new_rows(X, self.n_features))

    def decisions(self, X: Matrix) -> Array:
        """For rows that have been checked."""
        if (degree := self.monomial_degree) is None:
            return X @ self.w + self.intercept
        return in_batches(lambda rows: monomial_features(rows, degree) @ self.w, X, len(self.w)) + self.intercept


@dataclass(frozen=True)
class KernelModel:
    """Σ coefⱼ·K(vectorⱼ, x) + intercept.

    With `class_sizes` it is the `Expansion` of all pairs, and a vector's kernel value is computed once for them all.
    """

    kernel: Kernel
    rows: Array  # the vectors' places among the training rows, which are the columns of a precomputed kernel
    vectors: Matrix
    coef: Array
    intercept: float | Array
    n_features: int
    class_sizes: Array | None = None

    @classmethod
    def of(
        cls, problem: Problem, rows: Array, coef: Array, intercept: float | Array, class_sizes: Array | None = None
    ) -> "KernelModel":
        vectors = np.empty((0, 0)) if problem.kernel.is_precomputed else problem.X[rows]
        return cls(problem.kernel, rows, vectors, coef, intercept, problem.X.shape[1], class_sizes)

    def decision_function(self, X: Any) -> Array:
        return self.decisions(new_rows(X, self.n_features))

    def decisions(self, X: Matrix) -> Array:
        """For rows that have been checked."""
        if not len(self.rows):
            return np.zeros((X.shape[0], *np.shape(self.intercept))) + self.intercept
        cells = None if self.class_sizes is None else _REREAD * len(self.rows)
        if cells is None and self.kernel.is_radial and len(self.rows) >= _SORTED_FROM:
            cells = X.size // X.shape[0] // _SORTED_BATCH + 1
        return in_batches(self._values, X, cells) + self._centred_intercept

    @cached_property
    def by_pair(self) -> Matrix:
        assert self.class_sizes is not None
        return Expansion(self.rows, self.class_sizes, self.coef).by_pair()

    def _values(self, X: Matrix) -> Array:
        space, vectors = self._space
        targets = space.rows(X)
        if self.class_sizes is None:
            return near_product(space, targets, vectors, self.coef)[0]
        values = space.block(targets, vectors).T if self.kernel.is_precomputed else space.block(vectors, targets)
        return (self.by_pair @ values).T

    @cached_property
    def _space(self) -> tuple[Space, Rows]:
        if self.kernel.is_precomputed:
            return Space.of(np.ones((1, 1)), self.kernel)[0], Rows(self.vectors, np.empty(0), self.rows)
        return Space.of(self.vectors, self.kernel)

    @cached_property
    def _centred_intercept(self) -> float | Array:
        """Centring the rows takes w·centre off a linear f, which shows at the origin."""
        if not self.kernel.is_linear or self._space[0].centre is None:
            return self.intercept
        return self.intercept - self._values(np.zeros((1, self.n_features)))[0]


@dataclass(frozen=True)
class Predictor:
    """A task's model. `classes` is None in regression."""

    classes: Array | None
    model: LinearModel | KernelModel

    @property
    def w(self) -> Matrix | None:
        """Features × pairs for a linear kernel; sparse if the model keeps sparse vectors in its place."""
        model = self.model
        if isinstance(model, LinearModel):
            return model.w.reshape(len(model.w), -1)
        return (model.by_pair @ model.vectors).T if model.kernel.is_linear else None

    def pair_decisions(self, X: Any) -> Array:
        """f + b, as rows × pairs."""
        decisions = self.model.decision_function(X)
        return decisions.reshape(len(decisions), -1)

    def decision_function(self, X: Any) -> Array:
        """f + b for regression and for two classes; for more, the score of each class."""
        return self._from_scores(X, lambda scores: scores)

    def predict(self, X: Any) -> Array:
        return self.decision_function(X) if self.classes is None else self.classes[self._from_scores(X, winners)]

    def arrays(self) -> dict[str, Array]:
        """All but the kernel, as plain arrays. The classes keep the type of the labels."""
        values = {field.name: getattr(self.model, field.name) for field in fields(self.model) if field.name != "kernel"}
        if sparse.issparse(values.get("vectors")):
            vectors = values.pop("vectors")
            values |= {f"vectors_{part}": getattr(vectors, part) for part in _CSR_PARTS}
        values["classes"] = self.classes
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, kernel: Kernel, arrays: Mapping[str, Array]) -> "Predictor":
        values: dict[str, Any] = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        classes = values.pop("classes", None)
        if "vectors_data" in values:
            *parts, shape = (values.pop(f"vectors_{part}") for part in _CSR_PARTS)
            values["vectors"] = sparse.csr_array(tuple(parts), shape=tuple(shape))
            values["vectors"].check_format()  # compiled loops trust the indices
        return cls(classes, LinearModel(**values) if "w" in values else KernelModel(kernel, **values))

    def _from_scores(self, X: Any, finish: Callable[[Array], Array]) -> Array:
        """In batches, so that the decisions of all rows in all pairs are never held at once."""
        X, k = new_rows(X, self.model.n_features), 2 if self.classes is None else len(self.classes)
        if k == 2:
            return finish(self.model.decisions(X).ravel())
        cells = _REREAD * np.size(self.model.intercept)
        return in_batches(lambda rows: finish(class_scores(self.model.decisions(rows), k)), X, cells)


def in_batches(evaluate: Callable[[Matrix], Array], X: Matrix, cells_per_row: int | None = None) -> Array:
    """So that the copies that are made of new rows stay small, and in the cache."""
    size = max(_BATCH_CELLS // (cells_per_row or X.size // X.shape[0] + 1), _LEAST_BATCH)
    if size >= X.shape[0]:
        return evaluate(X)
    return np.concatenate([evaluate(X[first : first + size]) for first in range(0, X.shape[0], size)])


def new_rows(X: Any, n_features: int) -> Matrix:
    """Rows to predict. A flat list is one row, unless there is only one feature."""
    X = as_rows(np.reshape(X, (1, -1)) if n_features > 1 and np.ndim(X) == 1 else X)
    if X.shape[1] != n_features:
        raise InputError(f"X has {X.shape[1]} columns, but the model was trained on {n_features}.")
    return X


def class_scores(decisions: Array, n_classes: int) -> Array:
    """Each class's votes, plus a fraction that gives a tie to the first class, as LIBSVM does.

    Within its class's step the fraction grows with the summed decisions, so that it also ranks the rows.
    """
    if n_classes == 2:
        return decisions.ravel()
    sides, precedence = _sides(n_classes), np.arange(n_classes)[::-1, None]
    # A class starts with the votes of the pairs in which it is negative, and loses each that turns out positive.
    votes, confidence = precedence + sides @ (decisions.T > 0), sides @ decisions.T
    return (votes + (precedence + 0.5 + confidence / (np.abs(confidence) + 1) / 3) / n_classes).T


@lru_cache(maxsize=4)
def _sides(n_classes: int) -> Matrix:
    """Classes × pairs: −1 for the earlier class of each pair, and +1 for the later one."""
    ends = np.column_stack(np.triu_indices(n_classes, 1))
    parts = np.tile([-1.0, 1.0], len(ends)), ends.ravel(), np.arange(0, ends.size + 1, 2)
    return sparse.csc_array(parts, shape=(n_classes, len(ends))).tocsr()


def winners(scores: Array) -> Array:
    """The place of each row's predicted class."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
