"""The pairs of classes: which rows each has, and the functions of many pairs evaluated together.

Whatever has a value for each row in each of its pairs is kept as LIBSVM keeps its coefficients, in a table of
(classes − 1) × rows, with a line for each of the row's other classes in their order.
"""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.certificate import Bounds
from svmbench.core.evaluation import Evaluation, Evaluator
from svmbench.core.losses import EPS, HINGE, Loss, on_rows
from svmbench.core.model import Expansion
from svmbench.core.problem import Problem

_STACK_CELLS = 2**21  # the certificate holds about twenty arrays of this size
# Work is counted in multiplications of the kernel loops.
_WORK_PER_VALUE = 30  # beside those of the inner product
_WORK_PER_PRODUCT = 3e6  # a call of `Space.product` takes as long
_WORK_PER_CERTIFICATE, _WORK_PER_FEATURE = 2e7, 1000  # and so does a linear pair's own certificate


class Pairing:
    """The pairs of classes, in the order (0, 1), (0, 2), …, (1, 2), …. Regression has one class and one pair."""

    def __init__(self, codes: Array) -> None:
        self.codes = codes  # each row's class; −1 for a row that takes no part
        self.sizes = np.bincount(codes + 1)[1:]
        self.order = np.argsort(codes, kind="stable")[len(codes) - self.sizes.sum() :]  # the rows, by class
        self.starts = np.concatenate([[0], np.cumsum(self.sizes)])
        k = len(self.sizes)
        self.first, self.second = np.array(np.nonzero(np.arange(k)[:, None] < np.arange(max(k, 2))))
        self.pair_sizes = self.sizes[self.first] + np.append(self.sizes, 0)[self.second]
        self.shape = max(k - 1, 1), len(codes)

    @classmethod
    def of(cls, members: Sequence[Array], n: int) -> "Pairing":
        codes = np.full(n, -1)
        for code, rows in enumerate(members):
            codes[rows] = code
        return cls(codes)

    def __len__(self) -> int:
        return len(self.first)

    @property
    def members(self) -> list[Array]:
        return np.split(self.order, self.starts[1:-1])

    def rows_of(self, code: int) -> Array:
        return self.order[self.starts[code] : self.starts[min(code + 1, len(self.sizes))]]

    def rows(self, place: int) -> tuple[Array, Array]:
        """A pair's rows in their first order, and their signs: +1 for the later class."""
        rows = np.concatenate([self.rows_of(self.first[place]), self.rows_of(self.second[place])])
        rows.sort()
        return rows, np.where(self.codes[rows] == self.first[place], -1.0, 1.0)

    def cells(self, place: int) -> Array:
        """Where those rows' values for the pair lie in the flattened table."""
        rows, y = self.rows(place)
        return rows + self.shape[1] * np.where(y > 0, self.first[place], self.second[place] - 1)

    def spread(self, by_pair: Array) -> Array:
        """The table that has each pair's number in all its cells."""
        places = np.zeros((len(self.sizes) + 1, self.shape[0]), int)  # the last line is for the code −1
        places[self.first, self.second - 1] = places[self.second, self.first] = np.arange(len(self))
        return by_pair[places.T][:, self.codes]

    def new_table(self) -> Array:
        return np.zeros(self.shape)

    def expansion(self, coef: Array) -> Expansion:
        rows = self.order[np.count_nonzero(coef, axis=0)[self.order] > 0]
        return Expansion(rows, np.bincount(self.codes[rows], minlength=len(self.sizes)), coef.take(rows, axis=1))


class PairStack:
    """Pairs under the hinge loss, one in each line of its arrays, padded with rows that have no weight."""

    centre, unit, epsilon, is_regression = 0.0, 1.0, 0.0, False
    loss_function: Loss = HINGE

    def __init__(self, whole: Problem, pairing: Pairing, places: Array, evaluator: Evaluator) -> None:
        self._pairing, self._evaluator, self.places = pairing, evaluator, places
        first, second = pairing.first[places, None], pairing.second[places, None]
        negatives, total = pairing.sizes[first], pairing.sizes[first] + pairing.sizes[second]
        along = np.arange(total.max())
        is_positive, is_row = along >= negatives, along < total
        ranks = along + np.where(is_positive, pairing.starts[second] - negatives, pairing.starts[first])
        self.rows = pairing.order[ranks * is_row]
        self.cells = np.where(is_row, self.rows + whole.n * np.where(is_positive, first, second - 1), -1)
        self.signs, self.goals, self.upper = 2.0 * is_positive - 1, np.ones(1), whole.upper[self.rows] * is_row

    def __getitem__(self, which: Array) -> "PairStack":
        other = copy.copy(self)
        for name in ("places", "rows", "cells", "signs", "upper"):
            setattr(other, name, getattr(self, name)[which])
        return other

    def of_dual(self, coef: Array, near: Evaluation | None = None) -> Evaluation:
        """As `Evaluator.of_dual`, for each pair."""
        change = coef if near is None else coef - near.coef
        values, (errors, magnitudes) = self._values(change), self._evaluator.rounding(change, self.rows)
        space = self._evaluator.space
        if space.kernel.is_linear and space.centre is not None:  # for the rounding in w·centre; see `offsets`
            reach = (np.count_nonzero(space.centre) + coef.shape[-1]) * np.linalg.norm(space.centre)
            errors = errors + EPS * reach * on_rows(self.norm_of_terms(change))
        if near is not None:
            values, errors, magnitudes = values + near.values, errors + near.errors, magnitudes + near.magnitudes
        squared_norms = (coef * values).sum(axis=-1)
        bounds = squared_norms + np.vecdot(np.abs(coef), errors + 16 * EPS * np.abs(values))
        return Evaluation(None, coef, values, errors, magnitudes, np.maximum(squared_norms, 0), np.maximum(bounds, 0))

    def norm_of_terms(self, coef: Array) -> Array:
        return np.vecdot(np.abs(coef), self._evaluator.lengths[self.rows])

    def offsets(self, which: Array, bounds: Bounds) -> Array:
        """w·centre for some pairs, by which a linear f on the caller's rows exceeds that on the centred ones."""
        along_centre = self._evaluator.rows.values @ self._evaluator.space.centre
        return np.vecdot(np.asarray(bounds.coef), along_centre[self.rows[which]])

    def _values(self, coef: Array) -> Array:
        """Each pair's f on its rows. A kernel value within a class is computed once for all of the class's pairs."""
        pairing, k = self._pairing, len(self._pairing.sizes)
        cells = np.zeros((2, np.prod(pairing.shape) + 1))
        cells[0, self.cells] = coef
        table, values = (line[:-1].reshape(pairing.shape) for line in cells)
        is_paired = np.zeros((k, k), bool)
        is_paired[pairing.first[self.places], pairing.second[self.places]] = True
        for own, partners in enumerate(is_paired | is_paired.T):
            if partners.any():
                self._add_terms(own, np.flatnonzero(partners), table, values)
        return cells[1, self.cells]

    def _add_terms(self, own: int, others: Array, table: Array, values: Array) -> None:
        """Add the terms of one class's vectors to the f of its pairs with some other classes."""
        pairing, space, rows = self._pairing, self._evaluator.space, self._evaluator.rows
        members, lines = pairing.rows_of(own), (others - (others > own))[:, None]
        coef = table[lines, members]
        is_used = coef.any(axis=0)
        if not is_used.any():
            return
        vectors, coef, sizes = rows[members[is_used]], coef[:, is_used], pairing.sizes[others]
        work = (sizes.mean() + len(members) / len(others)) * len(vectors) * (space.terms(rows) + _WORK_PER_VALUE)
        if work > _WORK_PER_PRODUCT and not space.kernel.is_linear:
            values[lines, members] += space.product(rows[members], vectors, coef.T).T
            for other, line in zip(others, coef, strict=True):
                targets, used = pairing.rows_of(other), np.flatnonzero(line)
                values[own - (own > other), targets] += space.product(rows[targets], vectors[used], line[used])
            return
        partner = np.repeat(np.arange(len(others)), sizes)
        targets = pairing.order[np.arange(len(partner)) + (pairing.starts[others] - np.cumsum(sizes) + sizes)[partner]]
        block = space.block(rows[np.concatenate([members, targets])], vectors)
        values[lines, members] += coef @ block[: len(members)].T
        values[own - (own > others)[partner], targets] += np.vecdot(block[len(members) :], coef[partner])


def is_worth_stacking(whole: Problem, pairing: Pairing) -> bool:
    """A linear pair on its own needs no kernel values, which is quicker unless it is small or has many features."""
    if len(pairing) == 1 or whole.loss != "hinge" or whole.is_hard_margin:
        return False
    work = 2 * pairing.sizes.max() ** 2 * (whole.X.size / whole.n + _WORK_PER_VALUE)
    return not whole.kernel.is_linear or work < _WORK_PER_CERTIFICATE + _WORK_PER_FEATURE * whole.X.shape[1]


def stacks_of(whole: Problem, pairing: Pairing, places: Array, evaluator: Evaluator) -> Iterator[PairStack]:
    """These pairs, in stacks within which the sizes differ at most twofold."""
    halvings = np.log2(pairing.pair_sizes.max() / pairing.pair_sizes[places]).astype(int)
    for count in np.unique(halvings):
        alike = places[halvings == count]
        cells = len(alike) * pairing.pair_sizes[alike].max()
        for some in np.array_split(alike, min(cells // _STACK_CELLS + 1, len(alike))):
            yield PairStack(whole, pairing, some, evaluator)
