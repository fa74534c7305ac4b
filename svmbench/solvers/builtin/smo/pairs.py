"""SMO on many small pairs of classes, in one compiled loop over a kernel matrix that they share.

A pair of a few dozen rows is solved in microseconds, far less than a round of `Rounds` spends in Python.
"""

import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.core.pairs import Pairing
from svmbench.core.problem import Solution
from svmbench.core.task import StackedSolutions, Task
from svmbench.core.threads import own_threads, share, split
from svmbench.solvers.builtin.smo.rounds import Rounds
from svmbench.solvers.builtin.smo.state import BETA, GRADIENT, HIGH, LOW, PLACE, SIGN, Level, survey
from svmbench.solvers.builtin.smo.subproblem import take_steps
from svmbench.solvers.registry import Options, SolverFunction
from svmbench.solvers.shared.columns import STORED_UP_TO, Columns, Recomputed, View, cache_bytes, columns_for
from svmbench.solvers.shared.stopping import Deadline

# Rows of a pair. Beyond this, shrinking and Newton steps pay, unless the kernel values are what costs.
SMALL_PAIR = 600
_CHEAP_MATRIX = 2048  # rows; values that are cheap to compute aren't worth keeping beyond the last-level cache
_LARGE_PAIR_ROUNDS = 150  # several times what a pair needs unless C is extreme
_CERTIFIED_EPS = 1e-13  # about what the certificate allows for the rounding of a float64 kernel value
_LARGE_PAIR_AIM = 0.7  # times the tolerance; its last steps cost far less than a second certificate after a near miss
_LANES = 16  # a pair is padded to a multiple of this, which spares the vectorised loops their scalar ends
_CELLS_PER_CALL = 2**22  # of pairs' matrices; the time limit and Ctrl-C are noticed between calls


def solve_pairs(task: Task, options: Options, solve_one: SolverFunction) -> StackedSolutions | None:
    """All pairs of a task, on one copy of its rows. Those that stay in doubt go to `solve_one`."""
    whole, pairing, deadline = task.whole, task.pairing, Deadline(options.time_limit)
    are_all_large = pairing.pair_sizes.min() > STORED_UP_TO
    if whole.loss != "hinge" or whole.is_hard_margin or (are_all_large and whole.kernel.is_linear):
        return None
    with own_threads(options.threads) if options.threads > 1 else nullcontext():
        view = View.single(whole.X, whole.kernel) or View.of(whole.X, whole.kernel, np.float64)
        is_small = pairing.pair_sizes <= (STORED_UP_TO if view.space.has_costly_dots(view.rows) else SMALL_PAIR)
        if not np.isfinite(view.diagonal).all():
            return None
        pairs = AllPairs(pairing)
        if options.starts is not None:
            pairs.alpha[:] = StackedSolutions.of(task, options.starts).alpha
        left = pairs.solve_small(np.flatnonzero(is_small), Matrices(view), whole.upper, options.tol, deadline)
        if len(blurred := left[pairs.is_blurred[left]]) and view.is_single:
            exact = Matrices(View.of(whole.X, whole.kernel, np.float64))
            pairs.solve_small(blurred, exact, whole.upper, options.tol, deadline)
        if not whole.kernel.is_linear and view.space.has_costly_dots(view.rows):
            for place in np.flatnonzero(~is_small).tolist():
                pairs.solve_large(place, view, whole.upper, options.tol, deadline)
        apart = {}
        for place in np.flatnonzero(~pairs.is_sure).tolist():
            if deadline.passed:
                break
            cells = pairing.cells(place)
            # Where SMO has stalled on a small pair, its α leads other methods astray, and starting afresh costs little.
            alpha = pairs.alpha.ravel()[cells]
            start = Solution(alpha) if alpha.any() and not is_small[place] else None
            own_options = replace(options, time_limit=deadline.left, start=start, starts=None)
            solution = solve_one(task.pair(place).problem, own_options)
            pairs.alpha.ravel()[cells] = solution.alpha
            pairs.steps[place] += solution.counters.get("iterations", 0)
            if solution.w is not None or solution.coef is not None:
                apart[place] = solution
    return StackedSolutions(task.codes, pairs.alpha, {"iterations": pairs.steps}, apart=apart)


class Matrices:
    """Kernel matrices of a view's rows. The last one is kept, as the next value of C asks for it again."""

    def __init__(self, view: View, columns: Columns | None = None) -> None:
        self.eps = max(view.eps, _CERTIFIED_EPS)
        self._columns = columns or Recomputed(view.space, view.rows, 0)
        is_costly = columns is None and len(view.rows) > _CHEAP_MATRIX and view.space.has_costly_dots(view.rows)
        self.most_rows = math.sqrt(cache_bytes() / 2 / view.space.dtype().itemsize) if is_costly else _CHEAP_MATRIX
        self._rows, self._matrix = np.empty(0, int), np.empty((0, 0))

    def of(self, rows: Array) -> Array:
        if not np.array_equal(rows, self._rows):
            self._matrix = np.empty((0, 0))  # frees the last one first
            self._rows, self._matrix = rows, self._columns.block(rows)
        return self._matrix


class AllPairs:
    """The variables of all pairs. `alpha` is a table in the layout of `Pairing`; the others have a value a pair."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing, self.alpha = pairing, pairing.new_table()
        self._found = np.zeros((5, len(pairing)))
        self.steps, self.intercepts, self.duals, self.gains, self._doubts = self._found
        self.is_sure, self.is_blurred = np.zeros((2, len(pairing)), bool)

    def solve_small(self, places: Array, matrices: Matrices, upper: Array, tol: float, deadline: Deadline) -> Array:
        """Go on from `alpha` with these pairs. Returns those that are not sure to be within `tol`."""
        pairing = self._pairing
        self._doubts[places] = _TOO_SLOW
        for classes, some in self._groups(places, matrices.most_rows):
            if deadline.passed:
                break
            K = matrices.of(pairing.order[np.repeat(classes, pairing.sizes)])
            in_matrix = np.cumsum(pairing.sizes * classes) - pairing.sizes
            shared = K, in_matrix, pairing.order, pairing.starts, pairing.first, pairing.second, upper.copy()
            cells = int(pairing.pair_sizes[some].max()) ** 2
            for batch in np.array_split(some, len(some) * cells // _CELLS_PER_CALL + 1):
                if not deadline.passed:
                    calls = [(*shared, batch[part], tol, matrices.eps) for part in split(len(batch), 10 * cells)]
                    share(lambda arguments: _solve(*arguments, self.alpha, self._found), calls)
        self.is_sure[places], self.is_blurred[places] = self._doubts[places] == _NONE, self._doubts[places] == _ROUNDING
        return places[~self.is_sure[places]]

    def solve_large(self, place: int, view: View, upper: Array, tol: float, deadline: Deadline) -> None:
        """By rounds on the shared view, which spares each pair a copy of its wide rows. It takes no warm start."""
        (rows, y), cells = self._pairing.rows(place), self._pairing.cells(place)
        if deadline.passed or self.alpha.ravel()[cells].any():
            return
        level = Level.at_zero(columns_for(view.space, view.rows[rows]), y, upper[rows], view.diagonal[rows])
        rounds = Rounds(_LARGE_PAIR_AIM * tol, deadline, view.eps, allowed=_LARGE_PAIR_ROUNDS)
        rounds.resume(level)
        self.is_sure[place] = rounds.is_sure(rounds.run(level))
        self.alpha.ravel()[cells], self.steps[place] = np.abs(level.beta), rounds.steps

    def decisions(self, to_targets: Array) -> Array:
        """f + b, as pairs × targets, given the kernel values between the rows, by class, and the targets."""
        pairing = self._pairing
        coef = self.alpha[:, pairing.order].astype(to_targets.dtype)
        parts = np.empty((len(pairing.sizes), len(coef), to_targets.shape[1]), to_targets.dtype)
        for own, (start, end) in enumerate(pairwise(pairing.starts.tolist())):
            np.dot(coef[:, start:end], to_targets[start:end], out=parts[own])
        return (
            parts[pairing.second, pairing.first] - parts[pairing.first, pairing.second - 1] + self.intercepts[:, None]
        )

    def _groups(self, places: Array, most_rows: float) -> Iterator[tuple[Array, Array]]:
        """Sets of classes whose matrix is not too large, each with the pairs that it serves."""
        pairing = self._pairing

        def classes_of(some: Array) -> Array:
            is_in = np.zeros(len(pairing.sizes), bool)
            is_in[pairing.first[some]] = is_in[pairing.second[some]] = True
            return is_in

        ends = np.cumsum(pairing.sizes * classes_of(places))
        groups = ends // (most_rows / 2) * (ends[-1] > most_rows)
        keys = groups[pairing.first[places]] * (groups[-1] + 1) + groups[pairing.second[places]]
        for key in np.unique(keys):
            yield classes_of(places[keys == key]), places[keys == key]


_NONE, _ROUNDING, _TOO_SLOW = range(3)  # why a pair is in doubt


@compiled()
def _balance(table: Array) -> None:
    """Restore Σβ = 0 of a warm start by shrinking its heavier side."""
    beta, total, size = table[BETA], 0.0, 0.0
    for t in range(len(beta)):
        total, size = total + beta[t], size + abs(beta[t])
    if abs(total) > 1e-13 * size:
        for t in range(len(beta)):
            beta[t] *= (size - abs(total)) / (size + abs(total)) if beta[t] * total > 0 else 1.0


@compiled()
def _ascend(K: Array, table: Array, tol: float, eps: float, found: Array) -> None:
    """SMO steps until the gap is within `tol`, by the tests of `Rounds`. Fills in one pair's column of findings."""
    beta, gradient, sign, size = table[BETA], table[GRADIENT], table[SIGN], len(K)
    trace, largest = 0.0, 0.0
    for t in range(size):
        trace, largest = trace + K[t, t], max(largest, K[t, t])
        if beta[t]:
            for s in range(size):
                gradient[s] -= beta[t] * K[t, s]
    budget = 10 * size + 2_000_000 // (size + 100)  # about what `Rounds` would spend before its Newton steps pay
    while True:
        top, bottom, intercept, gap, _, free_room = survey(table, 0.0, np.inf)
        gain, dual, travelled = 0.0, 0.0, 0.0
        for t in range(size):
            gain, dual = gain + beta[t] * sign[t], dual + beta[t] * (gradient[t] + sign[t]) / 2
            travelled += K[t, t] * beta[t] ** 2
        noise = eps * np.sqrt(travelled * trace / size)
        room, doubt = 0.95 * tol * (dual + gap), 0.4 * noise * free_room
        verdict = _NONE if gap + doubt <= room else _ROUNDING if budget > 0 else _TOO_SLOW
        if verdict == _NONE or budget <= 0 or max(gap, room) < doubt or not top - bottom > max(noise / 4, 1e-15):
            break
        enough = min(max(0.6 * room / gap, 0.02), 0.7) * (top - bottom)
        steps = take_steps(K, beta, gradient, table[LOW], table[HIGH], enough, max(eps * largest, 1e-30), budget)
        if not steps:
            break
        budget, found[0] = budget - steps, found[0] + steps
    found[1], found[2], found[3], found[4] = intercept, dual, gain, verdict


@compiled(f"void(real[:, ::1], {'i8[::1], ' * 5}f8[::1], i8[::1], f8, f8, f8[:, ::1], f8[:, ::1])", reorder=True)
def _solve(
    matrix: Array,
    in_matrix: Array,
    order: Array,
    starts: Array,
    first: Array,
    second: Array,
    upper: Array,
    places: Array,
    tol: float,
    eps: float,
    alpha: Array,
    found: Array,
) -> None:
    """`matrix` has the rows of a class together, from `in_matrix` on. The rest is as in `Pairing` and `AllPairs`."""
    K, table = np.empty((0, 0), matrix.dtype), np.empty((PLACE + 1, 0))
    for place in places:
        a, b = first[place], second[place]
        negatives, positives = starts[a + 1] - starts[a], starts[b + 1] - starts[b]
        size = negatives + positives
        padded = (size + _LANES - 1) // _LANES * _LANES
        if len(K) != padded:
            K, table = np.empty((padded, padded), matrix.dtype), np.empty((PLACE + 1, padded))
        for t in range(size):
            own, rank, line, sign = (a, t, b - 1, -1.0) if t < negatives else (b, t - negatives, a, 1.0)
            row, values = order[starts[own] + rank], matrix[in_matrix[own] + rank]
            for s in range(np.uint64(negatives)):
                K[t, s] = values[np.uint64(in_matrix[a]) + s]
            for s in range(np.uint64(positives)):
                K[t, np.uint64(negatives) + s] = values[np.uint64(in_matrix[b]) + s]
            for s in range(np.uint64(size), np.uint64(padded)):
                K[t, s] = 0
            table[SIGN, t] = table[GRADIENT, t] = sign
            table[LOW, t], table[HIGH, t] = min(sign * upper[row], 0.0), max(sign * upper[row], 0.0)
            # What was at a bound that has been rescaled must land exactly on the new one.
            is_inside = alpha[line, row] < upper[row] * (1 - 1e-12)
            table[BETA, t] = sign * (max(alpha[line, row], 0.0) if is_inside else upper[row])
        for t in range(size, padded):
            for line in range(len(table)):
                table[line, t] = 0
            for s in range(padded):
                K[t, s] = 0
        _balance(table)
        _ascend(K, table, tol, eps, found[:, place])
        for t in range(negatives):
            alpha[b - 1, order[starts[a] + t]] = abs(table[BETA, t])
        for t in range(positives):
            alpha[a, order[starts[b] + t]] = table[BETA, negatives + t]
