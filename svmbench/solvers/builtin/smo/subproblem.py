"""SMO on one working set, with the second-order choice of pairs of Fan, Chen and Lin (2005), and Newton steps.

A search for the best index doesn't vectorise, but a maximum of integers does. Positive floats order like
their bits, so each score is packed with its index in the lowest bits. Scores are differences from a current
gradient, so the bits that are lost don't matter.

SMO needs about as many steps as the kernel's condition number, which is huge at a large C. With the bounded
variables fixed, the optimum solves K·Δ + b = g, ΣΔ = 0. Newton steps walk towards it, fix each variable that meets a
bound on the way, and update the Cholesky factor UᵀU = K by plane rotations.
"""

import numpy as np
from scipy.linalg import lapack

from svmbench.core.arrays import Array
from svmbench.core.compiled import compiled
from svmbench.solvers.shared.equations import cholesky

_INDEX_BITS = 13
_INDEX = 2**_INDEX_BITS - 1  # no working set is larger
_BARRED = 1e30  # added to a gradient to keep its variable from being chosen


@compiled()
def _pack(score: float, index: int) -> np.int32:
    return np.int32((np.float32(score).view(np.int32) & ~_INDEX) | index)


@compiled()
def update_gradient(g: Array, K: Array, i: int, j: int, step: float, floor: float, cannot_rise: Array) -> int:
    """Apply a step from j to i, and return the variable that can rise with the largest g above `floor`."""
    best = np.int32(-1)
    for t in range(len(g)):
        value = g[t] - step * (K[i, t] - K[j, t])
        g[t] = value
        best = max(best, _pack(value - floor - cannot_rise[t], t))
    return j if best < 0 else best & _INDEX


@compiled()
def select_partner(
    g: Array, K: Array, half_diagonal: Array, i: int, cannot_fall: Array, numbers: Array
) -> tuple[int, float]:
    """The variable that gains most by falling as i rises, and the largest violation."""
    top, half, unit, flat = g[i], half_diagonal[i], numbers[0], numbers[1]
    best, widest = np.int32(0), np.int32(0)
    for t in range(len(g)):
        difference = (top - g[t] - cannot_fall[t]) * unit
        curvature = half + half_diagonal[t] - K[i, t]
        curvature = curvature if curvature > flat else flat
        best = max(best, _pack(difference * abs(difference) / curvature, t))
        widest = max(widest, np.float32(difference).view(np.int32))
    return best & _INDEX, np.int32(widest).view(np.float32) / unit


@compiled("i8(real[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, i8)")
def take_steps(
    K: Array,
    beta: Array,
    gradient: Array,
    low: Array,
    high: Array,
    tolerance: float,
    flat: float,
    budget: int,
) -> int:
    """Improve `beta` and `gradient` in place until the violation is within `tolerance` or the budget is spent.

    `flat` is the least curvature that rounding lets one believe. Returns the number of steps.
    """
    size = len(beta)
    work = np.empty((5, size + 3), K.dtype)
    g, half_diagonal, cannot_rise, cannot_fall = (
        work[0, :size],
        work[1, :size],
        work[2, :size],
        work[3, :size],
    )
    numbers = work[4]  # scalars pass through here to take K's precision
    i, scale = 0, 0.0
    for t in range(size):
        cannot_rise[t] = 0 if beta[t] < high[t] else _BARRED
        cannot_fall[t] = 0 if beta[t] > low[t] else _BARRED
        half_diagonal[t] = K[t, t] / 2
        scale = max(scale, K[t, t])
        if gradient[t] - cannot_rise[t] > gradient[i] - cannot_rise[i]:
            i = t
    centre = gradient[i]
    for t in range(size):
        g[t] = gradient[t] - centre
    # Differences are measured in a unit that keeps the scores within float32's range.
    numbers[0], numbers[1] = min(np.sqrt(max(scale, flat)) / tolerance, 1e30), flat
    steps, budget = 0, 0 if cannot_rise[i] else budget
    while steps < budget:
        j, violation = select_partner(g, K, half_diagonal, i, cannot_fall, numbers)
        if violation <= tolerance or cannot_fall[j] != 0 or g[j] >= g[i]:
            break
        curvature = 2 * max(np.float64(half_diagonal[i] + half_diagonal[j] - K[i, j]), flat)
        rise, fall = high[i] - beta[i], beta[j] - low[j]
        step = min((g[i] - g[j]) / curvature, rise, fall)
        beta[i] = high[i] if step == rise else beta[i] + step
        beta[j] = low[j] if step == fall else beta[j] - step
        cannot_rise[i], cannot_fall[i] = 0 if beta[i] < high[i] else _BARRED, 0
        cannot_rise[j], cannot_fall[j] = 0, 0 if beta[j] > low[j] else _BARRED
        numbers[2] = step
        i = update_gradient(g, K, i, j, numbers[2], g[j] - numbers[2] * (K[i, j] - K[j, j]), cannot_rise)
        steps += 1
    for t in range(size):
        gradient[t] = g[t] + centre
    return steps


def steps_as_costly(n_free: int, size: int) -> int:
    """How many SMO steps on `size` variables take as long as the Newton steps. SMO always gets that many."""
    return int(2 * size + (2e5 + 40 * n_free**2 + n_free**3 / 10) / (size + 100))


def newton_steps(K: Array, beta: Array, gradient: Array, low: Array, high: Array, flat: float) -> int:
    """Improve `beta` and `gradient` in place. Returns the number of free variables that it began with."""
    free = np.flatnonzero((beta > low) & (beta < high))
    # The variables nearest a bound go last, where they are cheapest to take out of the factor.
    free = free[np.argsort(-np.minimum(beta - low, high - beta)[free])]
    if len(free) < 2:
        return len(free)
    lines = K[free]
    factor = cholesky(lines.take(free, axis=1), 8 * flat, 8 * flat)
    sides = np.column_stack([gradient[free] - gradient[free].mean(), np.ones(len(free))])
    pull, ones = np.ascontiguousarray(lapack.dtrtrs(factor.T, sides, lower=True)[0].T)
    moved = beta[free]
    walk(factor, pull, ones, moved, low[free], high[free])
    gradient -= (moved - beta[free]).astype(K.dtype) @ lines
    beta[free] = moved
    return len(free)


@compiled(reorder=True)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@compiled()
def _remove(U: Array, pull: Array, ones: Array, column: int, size: int) -> None:
    """Delete a column of U, and rotate the rows below it back into a triangle."""
    for i in range(size):
        row = U[i, max(column, i - 1) : size]
        for t in range(len(row) - 1):
            row[t] = row[t + 1]
    for i in range(column, size - 1):
        length = np.sqrt(U[i, i] ** 2 + U[i + 1, i] ** 2)
        cos, sin = U[i, i] / length, U[i + 1, i] / length
        upper, lower = U[i, i : size - 1], U[i + 1, i : size - 1]
        for t in range(len(upper)):
            upper[t], lower[t] = cos * upper[t] + sin * lower[t], cos * lower[t] - sin * upper[t]
        pull[i], pull[i + 1] = cos * pull[i] + sin * pull[i + 1], cos * pull[i + 1] - sin * pull[i]
        ones[i], ones[i + 1] = cos * ones[i] + sin * ones[i + 1], cos * ones[i + 1] - sin * ones[i]


@compiled("void(f8[:, ::1], f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])", reorder=True)
def walk(U: Array, pull: Array, ones: Array, beta: Array, low: Array, high: Array) -> None:
    """`pull` is U⁻ᵀg and `ones` is U⁻ᵀ1."""
    size = len(beta)
    variables, direction = np.empty(size, np.int64), np.empty(size)
    for t in range(size):
        variables[t] = t
    while size > 1:
        intercept = _dot(pull[:size], ones[:size]) / _dot(ones[:size], ones[:size])
        drift = 0.0
        for t in range(size - 1, -1, -1):
            pull[t] -= intercept * ones[t]
            direction[t] = (pull[t] - _dot(U[t, t + 1 : size], direction[t + 1 : size])) / U[t, t]
            drift += direction[t]
        step, blocking = 1.0, -1
        for t in range(size):
            direction[t] -= drift / size
            v = variables[t]
            room = high[v] - beta[v] if direction[t] > 0 else beta[v] - low[v]
            if room < step * abs(direction[t]):
                step, blocking = room / abs(direction[t]), t
        for t in range(size):
            v = variables[t]
            beta[v] = min(max(beta[v] + step * direction[t], low[v]), high[v])
            pull[t] *= 1 - step
        if blocking < 0:
            return
        v = variables[blocking]
        beta[v] = high[v] if direction[blocking] > 0 else low[v]
        _remove(U, pull, ones, blocking, size)
        size -= 1
        for t in range(blocking, size):
            variables[t] = variables[t + 1]
