"""Stochastic subgradient descent on the primal, with averaging.

Each step takes one row. It shrinks f, for the penalty ½‖f‖², and if the row's margin is below 1 it adds
step·yᵢ·K(xᵢ, ·) to f and moves the unpenalised intercept the same way. So f = Σ αᵢyᵢK(xᵢ, ·) throughout, where
αᵢ/uᵢ is in effect the share of its visits in which row i fell short. The averaged α is therefore a dual point.
In regression a row falls short when f + b lies outside its tube, and the step is towards the tube.
"""

import itertools
import math
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.problem import Problem, Solution
from svmbench.errors import InputError
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.columns import View, columns_for
from svmbench.solvers.shared.features import add_row, centred_features, combination, parts, row_dot, shuffle
from svmbench.solvers.shared.stopping import (
    Deadline,
    Patience,
    dual_value,
    estimated_gap,
    feasible,
    primal_value,
)
from svmbench.text import counted

_FIRST_STEP = 0.15  # what it adds to a typical row's own margin
_AVERAGING = 5  # an epoch's weight in the average grows as this power, less one, of its number
_CHECK_GROWTH = 1.4  # a check costs as much as two epochs, so they grow rarer
_SEED_STRIDE = 20_000  # keeps the shuffles of nearby seeds apart
_BATCH = 512
# The entries of `state`. f is held as SCALE × its stored form, so that shrinking it costs nothing.
SCALE, INTERCEPT, SHRINK, STEP, INTERCEPT_STEP = range(5)
_REST = "f8[::1], i8[::1], f8[:, ::1], f8[::1], f8[::1], f8[::1])"


@compiled(f"void(rows, rows, {_REST}", f"void(csr, f8[:, ::1], {_REST}")
def take_steps(
    read: Any,
    write: Any,
    stored: Array,
    order: Array,
    aims: Array,
    state: Array,
    added: Array,
    when: Array,
) -> None:
    """f(xᵢ) is row i of `read` times `stored`, and K(xᵢ, ·) is stored as row i of `write`.

    A row of `aims` holds its signed weight, and the range of that times f + b in which it has no loss.
    `added` receives what each row adds to its stored coefficient, and `when` the scale at that step.
    """
    scale, b, shrink = state[SCALE], state[INTERCEPT], state[SHRINK]
    for i in order:
        pull = aims[i, 0]
        margin = pull * (scale * row_dot(read, i, stored) + b)
        scale *= shrink
        if margin > aims[i, 2]:
            pull = -pull
        elif margin >= aims[i, 1]:
            continue
        added[i], when[i] = state[STEP] * pull / scale, scale
        add_row(write, i, added[i], stored)
        b += state[INTERCEPT_STEP] * pull
    state[SCALE], state[INTERCEPT] = scale, b


def _aims(problem: Problem) -> Array:
    highest = problem.goals + problem.epsilon if problem.is_regression else np.full(problem.n, np.inf)
    return np.column_stack([problem.signs, problem.goals - problem.epsilon, highest]) * problem.weights[:, None]


class Function(Protocol):
    typical_diagonal: float
    stored: Array

    def run_epoch(self, seed: int, state: Array, added: Array, when: Array) -> None: ...

    def squared_norm(self, coef: Array) -> float: ...

    def evaluate(self, coef: Array) -> tuple[Array, float]:
        """The values and the squared norm of Σ coefᵢ·K(xᵢ, ·)."""

    def solution(self, alpha: Array, coef: Array) -> Solution: ...


class Linear:
    def __init__(self, problem: Problem) -> None:
        features = centred_features(problem)
        self._X, self.typical_diagonal = features.X, features.typical_squared_norm
        self._aims, self._order = _aims(problem), np.arange(problem.n)
        self.stored = np.zeros(self._X.shape[1])

    def run_epoch(self, seed: int, state: Array, added: Array, when: Array) -> None:
        shuffle(self._order, seed)
        take_steps(parts(self._X), parts(self._X), self.stored, self._order, self._aims, state, added, when)

    def squared_norm(self, coef: Array) -> float:
        return float(np.sum(combination(self._X, coef) ** 2))

    def evaluate(self, coef: Array) -> tuple[Array, float]:
        w = combination(self._X, coef)
        return self._X @ w, float(w @ w)

    def solution(self, alpha: Array, coef: Array) -> Solution:
        return Solution(alpha, w=combination(self._X, coef))


class Kernelised:
    """The rows come in batches, so that the other rows' values catch up in one product."""

    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        view = View.of(problem.X, problem.kernel, np.float64)
        self._columns, self.typical_diagonal = columns_for(view.space, view.rows), float(view.diagonal.mean()) or 1.0
        self._aims, self._order, self._deadline = _aims(problem), np.arange(problem.n), deadline
        self._identity = (
            np.arange(problem.n + 1, dtype=np.int32),
            np.arange(problem.n, dtype=np.int32),
            np.ones(problem.n),
        )
        self._whole = self._columns.block(self._order) if problem.n <= 6 * _BATCH else None
        self.stored = np.zeros(problem.n)

    def run_epoch(self, seed: int, state: Array, added: Array, when: Array) -> None:
        shuffle(self._order, seed)
        if self._whole is not None:
            take_steps(self._identity, self._whole, self.stored, self._order, self._aims, state, added, when)
            return
        for first in range(0, len(self._order), _BATCH):
            if self._deadline.passed:
                return
            batch = self._order[first : first + _BATCH]
            own_added, own_when = np.zeros((2, len(batch)))
            K, order = self._columns.block(batch), np.arange(len(batch))
            take_steps(self._identity, K, self.stored[batch], order, self._aims[batch], state, own_added, own_when)
            added[batch], when[batch] = own_added, own_when
            self.stored += self._columns.product(batch[own_added != 0], own_added[own_added != 0])

    def squared_norm(self, coef: Array) -> float:
        return self.evaluate(coef)[1]

    def evaluate(self, coef: Array) -> tuple[Array, float]:
        used = np.flatnonzero(coef)
        values = self._columns.product(used, coef[used]) if self._whole is None else self._whole @ coef
        return values, float(coef @ values)

    def solution(self, alpha: Array, coef: Array) -> Solution:
        return Solution(alpha, coef=coef)


def solve(problem: Problem, options: Options) -> Solution:
    most_epochs = options.params["epochs"]
    if most_epochs != "unlimited" and not (isinstance(most_epochs, int) and most_epochs >= 1):
        raise InputError(f"epochs must be a whole number from 1 up, or 'unlimited', not {most_epochs!r}.")
    deadline, patience, n = Deadline(options.time_limit), Patience(options), problem.n
    f: Function = Linear(problem) if problem.kernel.is_linear else Kernelised(problem, deadline)
    coef, average, added, when = np.zeros((4, n))
    total_weight = float(problem.weights.sum())
    state, next_check = np.zeros(5), 1.0
    # The share of f that an epoch replaces falls as 2/epoch, from the largest that doesn't overshoot.
    first_share = min(_FIRST_STEP / (problem.C * float(problem.weights.mean()) * f.typical_diagonal), 1.0)
    for epoch in itertools.count(1):
        share = 1 / (1 / first_share + (epoch - 1) / 2)
        step = share * problem.C
        # However small C is, the intercept must be able to cross the margin in a few epochs.
        intercept_step = max(0.05 * step * f.typical_diagonal, 4 * share / total_weight)
        state[SCALE], state[SHRINK:] = 1.0, (1 - share / n, step, intercept_step)
        f.run_epoch(options.seed * _SEED_STRIDE + epoch, state, added, when)
        f.stored *= state[SCALE]
        _close_epoch(coef, average, added, when, state[SCALE], share, _AVERAGING / (epoch - 1 + _AVERAGING))
        is_last = epoch == most_epochs or deadline.passed
        if epoch >= next_check or is_last:
            alpha = feasible(problem, average * problem.signs)
            dual = dual_value(problem, alpha, f.squared_norm(alpha * problem.signs))
            gap = estimated_gap(primal_value(problem, *f.evaluate(average)), dual)
            if options.is_traced:
                options.trace(replace(f.solution(alpha, average), counters={"iterations": epoch}))
            is_met = gap <= 0.95 * options.tol
            if is_met or is_last or patience.is_over(epoch, gap, dual):
                break
            next_check = math.ceil(epoch * _CHECK_GROWTH)
    cap = counted(epoch, "epoch") if epoch == most_epochs and not is_met else patience.cap
    return replace(f.solution(alpha, average), counters={"iterations": epoch}, cap=cap)


@compiled("void(f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8)")
def _close_epoch(
    coef: Array, average: Array, added: Array, when: Array, scale: float, share: float, weight: float
) -> None:
    """Bring `coef` up to date, and move `average` by `weight` towards its mean over the epoch's steps.

    The scales are a geometric series, so their sum from any step on follows from its ends. When they are too
    close to 1 for that, the epoch's last point stands in for its mean.
    """
    for i in range(len(coef)):
        last = scale * (coef[i] + added[i])
        mean = (coef[i] * (1 - scale) + added[i] * (when[i] - scale)) / share if share > 1e-6 else last
        average[i] += weight * (mean - average[i])
        coef[i], added[i] = last, 0.0
