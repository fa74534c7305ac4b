"""The linear system behind every Newton step here: ridge regression with row weights h and a free intercept.

in w      (I + XᵀHX)·w + Xᵀh·b = r        hᵀX·w + Σh·b = s
in coef   (K + H⁻¹)·coef + b = r          Σ coef = s
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from svmbench.core.arrays import Array, Matrix
from svmbench.core.compiled import compiled
from svmbench.core.memory import require_memory
from svmbench.solvers.shared.features import combination, parts
from svmbench.solvers.shared.stopping import Deadline

_BATCH_CELLS = 2**16
_RIDGE_GROWTH = 8


def cholesky(A: Array, shift: Array | float, ridge: Array | float, out: Array | None = None) -> Array:
    """U in the upper triangle, with UᵀU = A + shift·I, and as many times `ridge` more as rounding demands."""
    out = np.empty(A.shape) if out is None else out
    for growth in (0, *(_RIDGE_GROWTH**power for power in range(1, 18))):
        out[:] = A
        out.flat[:: len(A) + 1] += shift + growth * ridge
        if not lapack.get_lapack_funcs("potrf", [out])(out.T, lower=True, overwrite_a=True, clean=False)[1]:
            return out
    raise ArithmeticError("A matrix that should be positive definite is not.")


def _solve_with(U: Array, right: Array) -> Array:
    # For one right side, two of these are several times faster than dpotrs.
    trsv = blas.dtrsv if U.dtype == np.float64 else blas.strsv
    return np.asarray(trsv(U.T, trsv(U.T, right, lower=True), lower=True, trans=1), float)


class InWeights:
    """Rows with h = 0 cost nothing."""

    def __init__(self, X: Matrix, h: Array) -> None:
        d = X.shape[1]
        require_memory(24.0 * d * d, f"The {d:,} × {d:,} Newton system", "coordinate-descent needs none.")
        self._total = float(h.sum())
        self._mean = combination(X, h) / self._total
        if sparse.issparse(X):
            scatter = np.zeros((d, d))
            _add_outer_products(parts(X), h, scatter)
            ridge = 1e-16 * (1 + scatter.diagonal())
            scatter = blas.dsyr(-self._total, self._mean, lower=True, a=scatter.T, overwrite_a=True).T
        else:
            scatter = _scatter(X, h, self._mean)
            ridge = 1e-16 * (1 + scatter.diagonal())
        self._factor = cholesky(scatter, 1.0, ridge)

    def solve(self, r: Array, s: float) -> tuple[Array, float]:
        w = _solve_with(self._factor, r - s * self._mean)
        return w, s / self._total - float(self._mean @ w)


def _scatter(X: Array, h: Array, mean: Array) -> Array:
    """Σ hᵢ(xᵢ − mean)(xᵢ − mean)ᵀ, from batches that stay in the cache."""
    used, d = np.flatnonzero(h), X.shape[1]
    size = max(_BATCH_CELLS // d, 256)
    total, batch = np.zeros((d, d)), np.empty((min(size, len(used)), d))
    for first in range(0, len(used), size):
        rows = used[first : first + size]
        _weigh(X, h, mean, rows, batch)
        total += batch[: len(rows)].T @ batch[: len(rows)]
    return total


@compiled("void(f8[:, ::1], f8[::1], f8[::1], i8[::1], f8[:, ::1])")
def _weigh(X: Array, h: Array, mean: Array, rows: Array, out: Array) -> None:
    for place, i in enumerate(rows):
        root = np.sqrt(h[i])
        for j in range(len(mean)):
            out[place, j] = root * (X[i, j] - mean[j])


@compiled("void(csr, f8[::1], f8[:, ::1])")
def _add_outer_products(X: Any, h: Array, upper: Array) -> None:
    indptr, indices, data = X
    for i in range(len(h)):
        if h[i] != 0:
            end = np.uint64(indptr[i + 1])
            for first in range(np.uint64(indptr[i]), end):
                line, value = np.uint32(indices[first]), h[i] * data[first]
                for second in range(first, end):
                    upper[line, np.uint32(indices[second])] += value * data[second]


class InCoefficients:
    """By one Cholesky factorisation, written into `space` and in its precision."""

    def __init__(self, K: Array, h: Array, space: Array) -> None:
        self._factor = cholesky(K, 1 / h, float(np.finfo(space.dtype).eps * K.diagonal().max()) / 2, space)
        self._ones = _solve_with(self._factor, np.ones(len(K)))

    def solve(self, r: Array, s: float) -> tuple[Array, float]:
        coef = _solve_with(self._factor, r)
        b = (float(coef.sum()) - s) / float(self._ones.sum())
        return coef - b * self._ones, b


class LowRank:
    """The system in coef for K = XXᵀ, by the Woodbury identity."""

    def __init__(self, X: Matrix, h: Array) -> None:
        self._X, self._h, self._in_weights = X, h, InWeights(X, h)

    def solve(self, r: Array, s: float) -> tuple[Array, float]:
        w, b = self._in_weights.solve(combination(self._X, self._h * r), float(self._h @ r) - s)
        return self._h * (r - self._X @ w - b), b


class ByProducts:
    """The system in coef by conjugate gradients, which need only products with K."""

    def __init__(self, product: Callable[[Array], Array], h: Array, deadline: Deadline) -> None:
        self._product, self._h, self._deadline = product, h, deadline

    def solve(self, r: Array, s: float) -> tuple[Array, float]:
        from scipy.sparse.linalg import LinearOperator, cg

        h, roots = self._h, np.sqrt(self._h)
        unit, start = roots / np.linalg.norm(roots), s * h / h.sum()

        def balanced(t: Array) -> Array:
            return t - unit * (unit @ t)

        def apply(t: Array) -> Array:
            # Out of time, the identity ends the iteration within two steps.
            return t if self._deadline.passed else t + balanced(roots * self._product(roots * balanced(t)))

        right = balanced(roots * (r - self._product(start)))
        found = cg(LinearOperator((len(h), len(h)), apply, dtype=float), right, rtol=1e-3, maxiter=500)[0]
        coef = start + roots * balanced(found)
        return coef, (float(h @ (r - self._product(coef))) - s) / float(h.sum())
