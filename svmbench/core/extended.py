"""Sums of products and of kernel values with more digits than float64 has, on any processor.

A number is the unevaluated sum of two floats (Dekker 1971). NumPy's long double can't do this work: it is only
float64 on some machines, and slow software on others. It just carries the results, with what digits it has.
"""

import math
from decimal import Context, Decimal, localcontext
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from svmbench.core.arrays import Array, Matrix, writable
from svmbench.core.compiled import compiled
from svmbench.core.kernels import Kernel
from svmbench.core.rows import compressed

Pair = tuple[Any, Any]  # a float, and what it leaves out

SUM_EPS = 2.0**-100  # the error of a sum for each of its terms, relative to their absolute sum
VALUE_EPS = 2.0**-60  # of a kernel value; the exponential decides it
CARRIED_EPS = float(np.finfo(np.longdouble).eps)
_STEPS = 256  # of the table of 2^(j/256), which leaves the exponential a remainder that float64 can take
_LOWEST = -600.0  # an exponent whose value is far below any rounding, and not yet subnormal


def _pair(value: Decimal) -> Pair:
    return float(value), float(value - Decimal(float(value)))


with localcontext(Context(prec=40)):
    _STEP = _pair(Decimal(2).ln() / _STEPS)
    _POWERS = np.array([_pair((Decimal(2).ln() * j / _STEPS).exp()) for j in range(_STEPS)])


def product(X: Matrix, vector: Array, less: Array | None = None) -> Array:
    """(X − less) @ vector, where `less` is one row."""
    high, low = _product(_parts(X), writable(vector))
    if less is not None:
        less_high, less_low = _product(_parts(less[None, :]), writable(vector))
        return (high.astype(np.longdouble) - less_high) + (low - less_low)
    return high.astype(np.longdouble) + low


def expansion(X: Matrix, kernel: Kernel, coef: Array) -> Array:
    """Σⱼ coefⱼ·K(xᵢ, xⱼ) for all training rows."""
    used = np.flatnonzero(coef)
    if kernel.is_precomputed or not len(used):
        return product(X[:, used], coef[used])
    if not kernel.has_formula:
        return product(kernel.matrix(X, X[used]), coef[used])
    degree, factor, offset = kernel.formula
    high, low = _expansion(_parts(X), used, coef[used], degree, factor if degree else -float(kernel.gamma), offset)
    return high.astype(np.longdouble) + low


def _parts(X: Matrix) -> tuple[Array, Array, Array]:
    X = compressed(np.ascontiguousarray(X)) if isinstance(X, np.ndarray) else X.tocsr().sorted_indices()
    return X.indptr.astype(np.int32), X.indices.astype(np.int32), writable(X.data)


@intrinsic
def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, rounded once."""
    return types.f8(types.f8, types.f8, types.f8), lambda context, builder, _, values: builder.fma(*values)


@compiled(exact=True)
def _add(a: Pair, b: Pair) -> Pair:
    high = a[0] + b[0]
    taken = high - a[0]
    low = (a[0] - (high - taken)) + (b[0] - taken) + (a[1] + b[1])
    total = high + low
    return total, low - (total - high)


@compiled(exact=True)
def _times(a: Pair, b: Pair) -> Pair:
    high = a[0] * b[0]
    return high, _fused(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


@compiled(exact=True)
def _exp(x: Pair) -> Pair:
    if not x[0] > _LOWEST:
        return 0.0, 0.0
    steps = round(x[0] / _STEP[0])
    r, tail = _add(x, _times(_STEP, (-float(steps), 0.0)))
    tail += r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r / 720))))
    power, scale = _POWERS[steps % _STEPS], math.ldexp(1.0, steps // _STEPS)
    return _times((power[0] * scale, power[1] * scale), _add((1.0, 0.0), (r, tail)))


@compiled("f8[:, ::1](csr, f8[::1])", exact=True)
def _product(X: Any, vector: Array) -> Array:
    starts, features, data = X
    sums = np.empty((2, len(starts) - 1))
    for i in range(len(starts) - 1):
        total = 0.0, 0.0
        for at in range(starts[i], starts[i + 1]):
            total = _add(total, _times((data[at], 0.0), (vector[features[at]], 0.0)))
        sums[0, i], sums[1, i] = total
    return sums


@compiled("f8[:, ::1](csr, i8[::1], f8[::1], i8, f8, f8)", exact=True)
def _expansion(X: Any, sources: Array, coef: Array, degree: int, factor: float, offset: float) -> Array:
    """Degree 0 stands for exp(factor·‖x − z‖²)."""
    starts, features, data = X
    sums = np.empty((2, len(starts) - 1))
    for i in range(len(starts) - 1):
        total = 0.0, 0.0
        for place, j in enumerate(sources):
            p, q, inner = np.int64(starts[i]), np.int64(starts[j]), (0.0, 0.0)
            while p < starts[i + 1] or q < starts[j + 1]:  # over the features that either row has
                in_x = q == starts[j + 1] or (p < starts[i + 1] and features[p] <= features[q])
                in_z = p == starts[i + 1] or (q < starts[j + 1] and features[q] <= features[p])
                x, z = (data[p] if in_x else 0.0, 0.0), (data[q] if in_z else 0.0, 0.0)
                if degree == 0:
                    x = z = _add(x, (-z[0], 0.0))
                p, q, inner = p + in_x, q + in_z, _add(inner, _times(x, z))
            base = _add(_times(inner, (factor, 0.0)), (offset, 0.0))
            value = base if degree else _exp(base)
            for _ in range(1, degree):
                value = _times(value, base)
            total = _add(total, _times(value, (coef[place], 0.0)))
        sums[0, i], sums[1, i] = total
    return sums
