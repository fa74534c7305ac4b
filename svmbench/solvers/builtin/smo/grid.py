"""A cross-validation grid on shared kernel matrices.

One matrix of inner products serves every kernel, and one kernel matrix every fold, pair of classes and C.
Held-out rows take part with the bound 0, so that their predictions fall out of the gradient.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.losses import HINGE
from svmbench.solvers.builtin.smo.rounds import OVERSHOOT, Rounds
from svmbench.solvers.builtin.smo.state import BETA, GRADIENT, SIGN, Level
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
        if epsilon is not None or fold.targets.max() > 1:
            return
        signs = 2.0 * fold.targets - 1
        if kernel != self._kernel:
            self._switch_to(kernel)
        if self._current is None:
            return
        view, columns = self._current
        y, weights = np.zeros((2, len(view.rows)))
        y[fold.train], weights[fold.train], y[fold.held_out] = signs, fold.weights, 1.0
        members = np.flatnonzero(y)
        trained, held_out = np.searchsorted(members, fold.train), np.searchsorted(members, fold.held_out)
        weights = weights[members]
        columns = columns if len(members) == len(y) else columns.restrict(members)
        level = Level.at_zero(columns, y[members], weights, view.diagonal[members])
        # A large C needs margins aimed beyond 1, and with a small one it does no harm.
        rounds = Rounds(gap, Deadline(time_limit), view.eps, overshoot=OVERSHOOT * gap)
        level.table[GRADIENT] *= 1 + rounds.overshoot
        for last_C, C in zip([Cs[0], *Cs], Cs, strict=False):
            if math.isinf(C):
                return
            _rescale(level, C / last_C, C * weights, rounds.overshoot)
            rounds.deadline = Deadline(time_limit)
            rounds.resume(level)
            if not rounds.is_sure(rounds.run(level)):
                return
            f = _values(level, rounds.overshoot)
            decisions = f[held_out] + HINGE.intercept(f[trained], signs, fold.weights)
            yield Prediction(decisions[:, None], np.count_nonzero(level.beta) / len(trained))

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
        if size > cache_bytes() or space.kernel.kind == "linear" or space.terms(rows) < _STORED_FROM:
            return columns_for(space, rows)
        if self._matrix is None:
            self._matrix = np.empty((len(rows), len(rows)), np.float32)
        if 2 * size > cache_bytes() or not space.has_costly_dots(rows):
            return Stored(space.block(rows, rows, self._matrix))
        if self._dots is None:
            self._dots = space.dots(rows, rows)
        space.from_dots(self._dots, rows, rows, self._matrix)
        return Stored(self._matrix)


def _values(level: Level, overshoot: float) -> Array:
    return (1 + overshoot) * level.table[SIGN] - level.gradient


def _rescale(level: Level, ratio: float, upper: Array, overshoot: float) -> None:
    """Widen the bounds by `ratio`, and let β follow. The gradient follows without any kernel value."""
    beta, y, f = level.beta, level.table[SIGN], _values(level, overshoot)
    factor = rescaling(ratio, float(beta @ y), float(beta @ f))
    level.set_bounds(upper)
    scaled = factor * beta
    # What was at its bound must land exactly on the new one.
    level.table[BETA] = np.where(np.abs(scaled) > upper * (1 - 1e-12), y * upper, scaled)
    level.table[GRADIENT] -= (factor - 1) * f
