"""A cross-validation grid on shared kernel matrices.

One matrix of inner products serves every kernel, and one kernel matrix every fold, pair of classes and C.
Held-out rows take part with the bound 0, so that their predictions fall out of the gradient.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, takewhile

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.losses import HINGE, EpsilonInsensitive
from svmbench.core.pairs import Pairing
from svmbench.solvers.builtin.smo.pairs import SMALL_PAIR, AllPairs, Matrices
from svmbench.solvers.builtin.smo.rounds import OVERSHOOT, Rounds
from svmbench.solvers.builtin.smo.state import ANCHOR, BETA, GRADIENT, SIGN, TARGET, Level
from svmbench.solvers.shared.columns import STORED_UP_TO, Columns, Recomputed, Stored, View, cache_bytes, columns_for
from svmbench.solvers.shared.path import FoldRows, Prediction, rescaling
from svmbench.solvers.shared.stopping import Deadline

_STORED_FROM = 40  # features; with fewer, computing a kernel value is quicker than fetching it
_NEARBY_FROM = 16384  # rows; a warm fit on fewer is over before skipping far rows has paid for sorting them
_REFRESHES = 2  # of one fit's gradient in float64, before the fit is left to the solver's own passes


class SharedMatrices:
    def __init__(self, X: Matrix, kinds: Sequence[str]) -> None:
        self._X, self._kinds = X, kinds
        self._kernel: Kernel | None = None
        self._grid: _Grid | None = None
        self._dots: Array | None = None
        self._matrix: Array | None = None
        self._starts: dict[Hashable, Array] = {}

    def follow(
        self, kernel: Kernel, fold: FoldRows, Cs: Sequence[float], epsilon: float | None, gap: float, time_limit: float
    ) -> Iterator[Prediction]:
        if kernel != self._kernel:
            self._switch_to(kernel)
        if self._grid is None or np.bincount(np.concatenate([fold.train, fold.held_out])).max() > 1:
            return iter(())  # a row has only one variable here
        grid, finite = self._grid, list(takewhile(math.isfinite, Cs))
        path = _Path([(C, C / last) for last, C in pairwise(finite[:1] + finite)], gap, time_limit)
        if epsilon is not None:
            return grid.of_targets(path, fold, epsilon)
        codes, weights = np.full(self._X.shape[0], -1), np.zeros(self._X.shape[0])
        codes[fold.train], weights[fold.train] = fold.targets, fold.weights
        pairing = Pairing(codes)
        are_small = len(pairing) > 1 and pairing.pair_sizes.max() <= SMALL_PAIR
        return (grid.of_small_pairs if are_small else grid.of_pairs)(path, pairing, weights, fold.held_out)

    def _switch_to(self, kernel: Kernel) -> None:
        if self._kernel is not None and kernel.kind != self._kernel.kind:
            self._dots = None  # the rows are centred for some kinds only
        self._kernel, self._grid = kernel, None
        takes = kernel.kind in self._kinds and not kernel.may_be_indefinite
        if takes and (view := View.single(self._X, kernel)):
            self._grid = _Grid(self._X, view, self._columns(view), self._starts)

    def _columns(self, view: View) -> Columns:
        space, rows = view.space, view.rows
        size = 4.0 * len(rows) ** 2
        if STORED_UP_TO < len(rows) < _NEARBY_FROM and space.terms(rows) < _STORED_FROM:
            return Recomputed(space, rows, 0)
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


@dataclass(frozen=True)
class _Path:
    steps: list[tuple[float, float]]  # each C, and its ratio to the last
    gap: float
    time_limit: float  # for one fit


class _Grid:
    """One kernel's fits along the rising values of C. Each method stops at the first that it is not sure of."""

    def __init__(self, X: Matrix, view: View, columns: Columns, starts: dict[Hashable, Array]) -> None:
        """`starts` holds the first β of each path, from which the same path under the next kernel begins."""
        self._X, self._view, self._columns, self._starts = X, view, columns, starts

    def of_targets(self, path: _Path, fold: FoldRows, epsilon: float) -> Iterator[Prediction]:
        centre = np.median(fold.targets)
        unit = float(np.abs(fold.targets - centre).mean()) or 1.0
        targets, weights = (fold.targets - centre) / unit, fold.weights / unit
        for decisions, is_used in self._of_rows(path, fold.train, targets, weights, fold.held_out, epsilon / unit):
            yield Prediction(centre + unit * decisions[:, None], is_used.mean())

    def of_pairs(self, path: _Path, pairing: Pairing, weights: Array, held_out: Array) -> Iterator[Prediction]:
        """One pair after another, each along all values of C, so that it keeps its gradient."""
        reached = len(path.steps)
        decisions = np.empty((reached, len(pairing), len(held_out)))
        is_used = np.zeros((reached, len(weights)), bool)
        for place in range(len(pairing)):
            rows, y = pairing.rows(place)
            fits = list(islice(self._of_rows(path, rows, y, weights[rows], held_out), reached))
            for step, (values, used) in enumerate(fits):
                decisions[step, place], is_used[step, rows[used]] = values, True
            reached = len(fits)
        for step in range(reached):
            yield Prediction(decisions[step].T, is_used[step].sum() / len(pairing.order))

    def of_small_pairs(self, path: _Path, pairing: Pairing, weights: Array, held_out: Array) -> Iterator[Prediction]:
        """All pairs together, one value of C after another."""
        view, pairs, places = self._view, AllPairs(pairing), np.arange(len(pairing))
        matrices = Matrices(view, self._columns if isinstance(self._columns, Stored) else None)
        to_held_out = view.space.block(view.rows[pairing.order], view.rows[held_out])
        for C, ratio in path.steps:
            pairs.alpha *= pairing.spread(rescaling(ratio, pairs.gains, 2 * (pairs.gains - pairs.duals)))
            if len(pairs.solve_small(places, matrices, C * weights, path.gap, Deadline(path.time_limit))):
                return
            yield Prediction(pairs.decisions(to_held_out).T, pairs.alpha.any(axis=0).sum() / len(pairing.order))

    def _of_rows(
        self, path: _Path, rows: Array, targets: Array, weights: Array, held_out: Array, epsilon: float | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Two classes, or a regression: f + b on the held-out rows, and which of `rows` have a coefficient."""
        view, members = self._view, np.sort(np.concatenate([rows, held_out]))
        trained, held_out = np.searchsorted(members, rows), np.searchsorted(members, held_out)
        y, shares = np.ones(len(members)), np.zeros(len(members))
        y[trained], shares[trained] = targets, weights
        columns = self._columns if len(members) == len(view.rows) else self._columns.restrict(members)
        level = Level.at_zero(columns, y, shares, view.diagonal[members], epsilon)
        # A large C needs margins aimed beyond 1, and with a small one it does no harm.
        overshoot = OVERSHOOT * path.gap if epsilon is None else 0.0
        rounds = Rounds(path.gap, Deadline(path.time_limit), view.eps, overshoot=overshoot)
        level.table[GRADIENT] = level.aims(overshoot)
        key = *path.steps[:1], epsilon, y.tobytes(), shares.tobytes()
        if (beta := self._starts.get(key)) is not None:
            level.move_to(beta, columns.product(np.flatnonzero(beta), beta[beta != 0]), overshoot)
            level.table[ANCHOR] = 0  # as this gradient is no more exact than one that was reached from there
        for step, (C, ratio) in enumerate(path.steps):
            _rescale(level, ratio, C * shares, overshoot)
            rounds.deadline = Deadline(path.time_limit)
            if not self._reaches_gap(level, rounds, members):
                return
            if step == 0:
                self._starts[key] = level.beta.copy()
            f = level.aims(overshoot) - level.gradient
            if epsilon is None:
                b = HINGE.intercept(f[trained], targets, weights)
            else:
                b = EpsilonInsensitive(epsilon).intercept(f[trained], np.ones(len(rows)), weights, targets)
            yield f[held_out] + b, level.beta[trained] != 0

    def _reaches_gap(self, level: Level, rounds: Rounds, members: Array) -> bool:
        for refreshes in range(_REFRESHES + 1):
            if refreshes:
                exact, used = self._exact, np.flatnonzero(level.beta)
                f = exact.space.product(exact.rows[members], exact.rows[members[used]], level.beta[used])
                level.move_to(level.beta, f, rounds.overshoot)
            rounds.resume(level)
            if (is_sure := rounds.is_sure(rounds.run(level))) or rounds.deadline.passed:
                break
        return is_sure

    @cached_property
    def _exact(self) -> View:
        return View.of(self._X, self._view.space.kernel, np.float64)


def _rescale(level: Level, ratio: float, upper: Array, overshoot: float) -> None:
    """Widen the bounds by `ratio`, and let β follow. The gradient follows without any kernel value."""
    beta, f = level.beta, level.aims(overshoot) - level.gradient
    factor = rescaling(ratio, beta @ level.table[TARGET], beta @ f)
    level.set_bounds(upper)
    scaled = factor * beta
    # What was at its bound must land exactly on the new one.
    level.table[BETA] = np.where(np.abs(scaled) > upper * (1 - 1e-12), level.table[SIGN] * upper, scaled)
    level.table[GRADIENT] -= (factor - 1) * f
    level.table[ANCHOR] *= factor
