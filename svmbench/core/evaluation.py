"""A function f on the training rows, with bounds on the rounding in its values and in ‖f‖²."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmbench.core import extended
from svmbench.core.arrays import Array, longest_row
from svmbench.core.losses import EPS, HINGE
from svmbench.core.neighbourhoods import near_product
from svmbench.core.problem import Problem
from svmbench.core.rows import Rows
from svmbench.core.space import TILE_WIDTH, Space

# In extended precision, this many operations take about a second.
_EXTENDED_WORK = 3e8
_OPERATIONS_PER_EXP = 30
# Screening in float32 pays from this many kernel values on, and while its errors are a modest part of the margin.
_SCREENED_FROM, _SCREENED_UP_TO = 2e6, 0.6
_SAMPLE, _CLEAR_SHARE = 64, 0.65  # float32 costs half as much, so it must settle well over half of the rows
_LEEWAY = 0.01  # for the intercept and the model, which may still change a little


@dataclass(frozen=True)
class Evaluation:
    """f = w·(x − centre) for the linear kernel, and Σ coefⱼ·K(xⱼ, x) for the others."""

    w: Array | None
    coef: Array | None
    values: Array
    errors: Array  # bounds on the rounding in `values`
    magnitudes: Array  # bounds on the sum of the absolute terms in each value
    squared_norm: float
    squared_norm_bound: float


class Evaluator:
    """Evaluates in float64. A `careful` one spends more time for tighter bounds."""

    def __init__(self, problem: Problem, careful: bool = False, terms: int = 0) -> None:
        self._problem, self.is_linear = problem, problem.kernel.is_linear
        self._row_length = longest_row(problem.X)
        work = problem.n * (1 if self.is_linear else terms) * (self._row_length + _OPERATIONS_PER_EXP)
        self._careful, self._is_extended = careful, careful and work <= _EXTENDED_WORK
        self.space, self.rows = Space.of(problem.X, problem.kernel)

    def of_weights(self, w: Array, coef: Array | None = None) -> Evaluation:
        magnitudes, centre = self._absolute_rows @ np.abs(w), self.space.centre
        if self._is_extended:
            values, offset = extended.product(self._problem.X, w, centre), 0 if centre is None else abs(centre) @ abs(w)
            errors = (len(w) + 2) * extended.SUM_EPS * (magnitudes + 2 * offset) + _carried(values)
        else:
            values, errors = self.rows.values @ w, (self._row_length + 2) * EPS * magnitudes
        squared_norm = float(np.sum(w * w))
        bound = squared_norm * (1 + 32 * EPS)
        return Evaluation(w, coef, values, errors, magnitudes, squared_norm, bound)

    def of_coef(self, coef: Array) -> Evaluation:
        """`coef` as a primal point. Its sum need not be 0, so for the linear kernel the centre counts."""
        if not self.is_linear:
            return self.of_dual(coef)
        if self._is_extended:
            return self.of_weights(extended.product(self._problem.X.T, coef).astype(float), coef)
        shift = 0.0 if self.space.centre is None else self.space.centre * coef.sum()
        return self.of_weights(self.rows.values.T @ coef + shift, coef)

    def of_dual(self, coef: Array, near: Evaluation | None = None) -> Evaluation:
        """The function of coef = αy. One that differs from `near` in few places is evaluated as a change."""
        if self.is_linear:
            return self._of_linear_dual(coef)
        if self._is_extended:
            values, magnitudes = extended.expansion(self._problem.X, self.space.kernel, coef), self.rounding(coef)[1]
            errors = extended.VALUE_EPS * magnitudes + _carried(values)
        elif near is not None and np.count_nonzero(coef - near.coef) < np.count_nonzero(coef) / 2:
            values, errors, magnitudes = self._expand(coef - near.coef)
            values, errors, magnitudes = (
                near.values + values,
                near.errors + errors,
                near.magnitudes + magnitudes,
            )
        else:
            values, errors, magnitudes = self._screened(coef) or self._expand(coef)
        squared_norm = float(np.sum(coef * values))
        eps = extended.CARRIED_EPS if self._is_extended else EPS
        bound = squared_norm + float(np.abs(coef) @ (errors + 16 * eps * np.abs(values)))
        return Evaluation(None, coef, values, errors, magnitudes, max(squared_norm, 0.0), max(bound, 0.0))

    def norm_of_terms(self, coef: Array) -> float:
        """Σ |coefⱼ|·‖φ(xⱼ)‖, which bounds how far f moves when every coefficient changes by its own size."""
        return float(np.abs(coef) @ self.lengths)

    def _of_linear_dual(self, coef: Array) -> Evaluation:
        terms, centre = np.count_nonzero(coef) + 2, self.space.centre
        if self._is_extended:
            total = float(extended.product(coef[None, :], np.ones(len(coef)))[0])
            length = 0.0 if centre is None else float(np.linalg.norm(centre))
            w = (extended.product(self._problem.X.T, coef) - (0.0 if centre is None else centre * total)).astype(float)
            error = terms * extended.SUM_EPS * float(np.abs(coef) @ (self.lengths + length)) + 4 * EPS * length * abs(
                total
            )
        else:
            w, error = self.rows.values.T @ coef, terms * EPS * self.norm_of_terms(coef)
        f = self.of_weights(w, coef)
        bound = (math.sqrt(f.squared_norm_bound) + error) ** 2 if error < 1e150 else math.inf
        return Evaluation(f.w, coef, f.values, f.errors, f.magnitudes, f.squared_norm, bound)

    def rounding(self, coef: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """Bounds on the errors and the magnitudes of Σ coefⱼ·K(xⱼ, xᵢ), over and at these training rows.

        Both arguments may have a line for each of several functions.
        """
        sizes, lengths = np.abs(coef).astype(float), self.lengths[rows]
        magnitudes = lengths * np.sum(sizes * lengths, axis=-1, keepdims=True)
        return self._roundings(sizes, rows) * EPS * magnitudes, magnitudes

    def _roundings(self, sizes: Array, rows: Array | slice) -> Array:
        """They add up like a random walk: k of them stay within √k·eps, which is 2√k unit roundoffs."""
        kernel, terms = self.space.kernel, np.count_nonzero(sizes, axis=-1, keepdims=True)
        in_sums = np.sqrt(np.minimum(terms, TILE_WIDTH)) + np.sqrt(terms / TILE_WIDTH) + 1
        per_dot = math.sqrt(self._row_length) + 2
        if self.space.direct_distances:
            return in_sums + per_dot
        if not kernel.is_radial:
            return in_sums + (kernel.formula[0] * per_dot if kernel.has_formula else 0)
        halves, total = self.rows.halves[rows], sizes.sum(axis=-1, keepdims=True)
        typical_half = np.sum(sizes * halves, axis=-1, keepdims=True) / np.where(total > 0, total, 1)
        return in_sums + per_dot * (1 + 4 * float(kernel.gamma) * (halves + typical_half))

    def _expand(self, coef: Array) -> tuple[Array, Array, Array]:
        used, sizes = np.flatnonzero(coef), np.abs(coef).astype(float)
        if self._careful and self.space.kernel.is_radial and not self.space.direct_distances:
            values, magnitudes = self.space.product(self.rows, self.rows[used], np.column_stack([coef, sizes])[used]).T
            return values, self._roundings(sizes, slice(None)) * EPS * magnitudes, magnitudes
        errors, magnitudes = self.rounding(coef)
        if self._careful:
            return self.space.product(self.rows, self.rows[used], coef[used]), errors, magnitudes
        values, largest_skipped = near_product(self.space, self.rows, self.rows[used], coef[used])
        return values, errors + largest_skipped * sizes.sum(), magnitudes

    def _screened(self, coef: Array) -> tuple[Array, Array, Array] | None:
        """As `_expand`, but a row that is surely outside the margin has no loss, so float32 will do for it."""
        problem, used, others = self._problem, np.flatnonzero(coef), np.flatnonzero(coef == 0)
        is_hinge = problem.loss == "hinge" and not problem.is_hard_margin and problem.kernel.has_formula
        if self._careful or not is_hinge or len(others) < len(used) or len(others) * len(used) < _SCREENED_FROM:
            return None
        errors, magnitudes = self.rounding(coef)
        rough_errors = errors * (np.finfo(np.float32).eps / EPS)
        values, found_errors = np.empty((2, problem.n))

        def evaluate(space: Space, rows: Rows, which: Array, bounds: Array) -> None:
            values[which], largest_skipped = near_product(space, rows[which], rows[used], coef[used])
            found_errors[which] = bounds[which] + largest_skipped * np.abs(coef).sum()

        def is_clear(which: Array, bounds: Array, known: Array | slice) -> Array:
            b = HINGE.intercept(values[known], problem.y[known], problem.upper[known])
            return problem.y[which] * (values[which] + b) - bounds[which] > 1 + _LEEWAY

        if not np.mean(rough_errors) < _SCREENED_UP_TO or np.ptp(problem.y[used]) == 0:
            return None
        is_sampled = np.arange(len(others)) % (len(others) // _SAMPLE + 1) == 0
        sample, others = others[is_sampled], others[~is_sampled]
        evaluate(self.space, self.rows, np.concatenate([used, sample]), errors)
        pays = is_clear(sample, rough_errors, used).mean() > _CLEAR_SHARE
        if pays and (single := Space.single(problem.X, problem.kernel)):
            evaluate(*single, others, rough_errors)
            others = others[~is_clear(others, found_errors, slice(None))]
        evaluate(self.space, self.rows, others, errors)
        return values, found_errors, magnitudes

    @cached_property
    def _absolute_rows(self) -> Array:
        return abs(self.rows.values)

    @cached_property
    def lengths(self) -> Array:
        """‖φ(x)‖, or more where the terms of a polynomial kernel can cancel."""
        kernel = self.space.kernel
        if kernel.has_formula and not kernel.is_radial:
            degree, factor, offset = kernel.formula
            return np.sqrt(2 * factor * self.rows.halves.astype(float) + abs(offset)) ** degree
        return np.sqrt(np.abs(self.space.diagonal(self.rows)))


def _carried(values: Array) -> Array:
    """The rounding of extended values as NumPy holds them, and as it adds an intercept to them."""
    return 2 * extended.CARRIED_EPS * np.abs(values).astype(float)
