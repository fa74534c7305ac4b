"""A cross-validation grid on shared kernel matrices.

One matrix of inner products serves every kernel, and one kernel matrix every fold, pair of classes and C.
Held-out rows take part with the bound 0, so that their predictions fall out of the gradient.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise, takewhile

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.losses import HINGE, EpsilonInsensitive
from svmbench.core.pairs import Pairing
from svmbench.solvers.builtin.smo.pairs import SMALL_PAIR, Matrices, SmallPairs
from svmbench.solvers.builtin.smo.rounds import OVERSHOOT, Rounds
from svmbench.solvers.builtin.smo.state import BETA, GRADIENT, SIGN, TARGET, Level
from svmbench.solvers.shared.columns import Columns, Stored, View, cache_bytes, columns_for
from svmbench.solvers.shared.path import FoldRows, Prediction, rescaling
from svmbench.solvers.shared.stopping import Deadline

_STORED_FROM = 40  # features; with fewer, computing a kernel value is quicker than fetching it


class SharedMatrices:
    def __init__(self, X: Matrix, kinds: Sequence[str]) -> None:
        self._X, self._kinds = X, kinds
        self._kernel: Kernel | None = None
        self._current: tuple[View, Columns] | None = None
        self._dots: Array | None = None
        self._matrix: Array | None = None

    def follow(
        self, kernel: Kernel, fold: FoldRows, Cs: Sequence[float], epsilon: float | None, gap: float, time_limit: float
    ) -> Iterator[Prediction]:
        if kernel != self._kernel:
            self._switch_to(kernel)
        if self._current is None or np.isin(fold.held_out, fold.train).any() or np.bincount(fold.train).max() > 1:
            return iter(())  # a row has only one variable here
        grid = _Grid(*self._current, list(takewhile(math.isfinite, Cs)), gap, time_limit)
        if epsilon is not None:
            return grid.of_targets(fold, epsilon)
        codes, weights = np.full(self._X.shape[0], -1), np.zeros(self._X.shape[0])
        codes[fold.train], weights[fold.train] = fold.targets, fold.weights
        pairing = Pairing(codes)
        are_small = len(pairing) > 1 and pairing.pair_sizes.max() <= SMALL_PAIR
        return (grid.of_small_pairs if are_small else grid.of_pairs)(pairing, weights, fold.held_out)

    def _switch_to(self, kernel: Kernel) -> None:
        if self._kernel is not None and kernel.kind != self._kernel.kind:
            self._dots = None  # the rows are centred for some kinds only
        self._kernel, self._current = kernel, None
        takes = kernel.kind in self._kinds and not kernel.may_be_indefinite
        if takes and (view := View.single(self._X, kernel)):
            self._current = view, self._columns(view)

    def _columns(self, view: View) -> Columns:
        space, rows = view.space, view.rows
        size = 4.0 * len(rows) ** 2
        if size > cache_bytes() or space.kernel.is_linear or space.terms(rows) < _STORED_FROM:
            return columns_for(space, rows)
        if self._matrix is None:
            self._matrix = np.empty((len(rows), len(rows)), np.float32)
        if 2 * size > cache_bytes() or not space.has_costly_dots(rows):
            return Stored(space.block(rows, rows, self._matrix))
        if self._dots is None:
            self._dots = space.dots(rows, rows)
        space.from_dots(self._dots, rows, rows, self._matrix)
        return Stored(self._matrix)


class _Grid:
    """One kernel's fits along the rising values of C. Each method stops at the first that it is not sure of."""

    def __init__(self, view: View, columns: Columns, Cs: list[float], gap: float, time_limit: float) -> None:
        self._view, self._columns, self._gap, self._time_limit = view, columns, gap, time_limit
        self._steps = [(C, C / last) for last, C in pairwise(Cs[:1] + Cs)]

    def of_targets(self, fold: FoldRows, epsilon: float) -> Iterator[Prediction]:
        centre = np.median(fold.targets)
        unit = float(np.abs(fold.targets - centre).mean()) or 1.0
        targets, weights = (fold.targets - centre) / unit, fold.weights / unit
        for decisions, is_used in self._of_rows(fold.train, targets, weights, fold.held_out, epsilon / unit):
            yield Prediction(centre + unit * decisions[:, None], is_used.mean())

    def of_pairs(self, pairing: Pairing, weights: Array, held_out: Array) -> Iterator[Prediction]:
        """One pair after another, each along all values of C, so that it keeps its gradient."""
        reached = len(self._steps)
        decisions = np.empty((reached, len(pairing), len(held_out)))
        is_used = np.zeros((reached, len(weights)), bool)
        for place in range(len(pairing)):
            rows, y = pairing.rows(place)
            fits = list(islice(self._of_rows(rows, y, weights[rows], held_out), reached))
            for step, (values, used) in enumerate(fits):
                decisions[step, place], is_used[step, rows[used]] = values, True
            reached = len(fits)
        for step in range(reached):
            yield Prediction(decisions[step].T, is_used[step].sum() / len(pairing.order))

    def of_small_pairs(self, pairing: Pairing, weights: Array, held_out: Array) -> Iterator[Prediction]:
        """All pairs together, one value of C after another."""
        view, pairs, places = self._view, SmallPairs(pairing), np.arange(len(pairing))
        matrices = Matrices(view, self._columns if isinstance(self._columns, Stored) else None)
        to_held_out = view.space.block(view.rows[pairing.order], view.rows[held_out])
        for C, ratio in self._steps:
            pairs.alpha *= pairing.spread(rescaling(ratio, pairs.gains, 2 * (pairs.gains - pairs.duals)))
            if len(pairs.solve(places, matrices, C * weights, self._gap, Deadline(self._time_limit))):
                return
            yield Prediction(pairs.decisions(to_held_out).T, pairs.alpha.any(axis=0).sum() / len(pairing.order))

    def _of_rows(
        self, rows: Array, targets: Array, weights: Array, held_out: Array, epsilon: float | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Two classes, or a regression: f + b on the held-out rows, and which of `rows` have a coefficient."""
        view, members = self._view, np.sort(np.concatenate([rows, held_out]))
        trained, held_out = np.searchsorted(members, rows), np.searchsorted(members, held_out)
        y, shares = np.ones(len(members)), np.zeros(len(members))
        y[trained], shares[trained] = targets, weights
        columns = self._columns if len(members) == len(view.rows) else self._columns.restrict(members)
        level = Level.at_zero(columns, y, shares, view.diagonal[members], epsilon)
        # A large C needs margins aimed beyond 1, and with a small one it does no harm.
        overshoot = OVERSHOOT * self._gap if epsilon is None else 0.0
        rounds = Rounds(self._gap, Deadline(self._time_limit), view.eps, overshoot=overshoot)
        level.table[GRADIENT] = level.aims(overshoot)
        for C, ratio in self._steps:
            _rescale(level, ratio, C * shares, overshoot)
            rounds.deadline = Deadline(self._time_limit)
            rounds.resume(level)
            if not rounds.is_sure(rounds.run(level)):
                return
            f = level.aims(overshoot) - level.gradient
            if epsilon is None:
                b = HINGE.intercept(f[trained], targets, weights)
            else:
                b = EpsilonInsensitive(epsilon).intercept(f[trained], np.ones(len(rows)), weights, targets)
            yield f[held_out] + b, level.beta[trained] != 0


def _rescale(level: Level, ratio: float, upper: Array, overshoot: float) -> None:
    """Widen the bounds by `ratio`, and let β follow. The gradient follows without any kernel value."""
    beta, f = level.beta, level.aims(overshoot) - level.gradient
    factor = rescaling(ratio, beta @ level.table[TARGET], beta @ f)
    level.set_bounds(upper)
    scaled = factor * beta
    # What was at its bound must land exactly on the new one.
    level.table[BETA] = np.where(np.abs(scaled) > upper * (1 - 1e-12), level.table[SIGN] * upper, scaled)
    level.table[GRADIENT] -= (factor - 1) * f
