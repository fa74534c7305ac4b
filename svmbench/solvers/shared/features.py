"""The rows as explicit vectors with the kernel as their inner product, and loops over them, for solvers of w."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload
from scipy import linalg, sparse

from svmbench.core.arrays import Array, Matrix
from svmbench.core.compiled import compiled
from svmbench.core.losses import EPS
from svmbench.core.memory import require_memory
from svmbench.core.problem import Problem, Solution
from svmbench.core.rows import Rows, fastest_form
from svmbench.core.space import Space


@dataclass(frozen=True)
class Features:
    rows: Rows
    solution: Callable[[Array, Array], Solution]  # from α and a w in these coordinates

    @property
    def X(self) -> Matrix:
        return self.rows.values

    @property
    def squared_norms(self) -> Array:
        return 2 * self.rows.halves

    @property
    def typical_squared_norm(self) -> float:
        return float(self.squared_norms.mean()) or 1.0


def centred_features(problem: Problem) -> Features:
    """For the linear kernel. Centring changes only the intercept."""
    return Features(Space.of(fastest_form(problem.X), problem.kernel)[1], lambda alpha, w: Solution(alpha, w))


def narrow_features(problem: Problem) -> Features:
    """For any kernel, with no more columns than rows."""
    n, d = problem.X.shape
    if problem.kernel.is_linear:
        features = centred_features(problem)
        if d <= n:
            return features
        if not sparse.issparse(features.X):
            basis, triangle = linalg.qr(features.X.T, mode="economic", check_finite=False)
            return Features(Rows.all_of(np.ascontiguousarray(triangle.T)), lambda alpha, w: Solution(alpha, basis @ w))
    return _kernel_factor(problem)


def kernel_matrix(problem: Problem, copies: float) -> Array:
    """K on centred rows, after checking that there is room for that many matrices of its size."""
    instead = "coordinate-descent" if problem.kernel.is_linear else "smo"
    require_memory(
        copies * 8.0 * problem.n**2,
        f"Working on the {problem.n:,} × {problem.n:,} kernel matrix",
        f"The {instead} solver needs no such matrix.",
    )
    space, rows = Space.of(problem.X, problem.kernel)
    K = space.block(rows, rows)
    if not np.isfinite(K.diagonal()).all():
        raise OverflowError("The kernel's values overflow; scale the features.")
    return K


def _kernel_factor(problem: Problem) -> Features:
    """K = LLᵀ by a pivoted Cholesky, cut off at rounding. Then f = Lw is an expansion in the pivot rows."""
    K = kernel_matrix(problem, copies=5)
    factor, pivots, rank, _ = linalg.lapack.dpstrf(K.T, tol=16 * EPS * K.max(), lower=True, overwrite_a=True)
    pivots, factor = pivots - 1, np.tril(factor[:, :rank])
    X = factor[np.argsort(pivots)] if rank else np.zeros((problem.n, 1))

    def solution(alpha: Array, w: Array) -> Solution:
        coef = np.zeros(problem.n)
        if rank:
            coef[pivots[:rank]] = linalg.solve_triangular(factor[:rank], w, lower=True, trans="T")
        if problem.kernel.is_linear:
            return Solution(alpha, centred_features(problem).X.T @ coef)
        return Solution(alpha, coef=coef)

    return Features(Rows.all_of(np.ascontiguousarray(X - X.mean(axis=0))), solution)


_INLINED = {"fastmath": {"contract", "reassoc", "nsz"}, "forceinline": True}


def parts(X: Matrix) -> Any:
    """`X` as a compiled loop takes it, where its signature says `rows`."""
    return (X.indptr, X.indices, X.data) if sparse.issparse(X) else X


def row_dot(X: Any, i: int, vector: Array) -> float:
    raise TypeError("row_dot works only in compiled code")


def add_row(X: Any, i: int, factor: float, vector: Array) -> None:
    raise TypeError("add_row works only in compiled code")


# Unsigned indices spare the check for negative ones.
@overload(row_dot, jit_options=_INLINED)
def _row_dot(X: Any, i: Any, vector: Any) -> Callable[..., Any]:
    def of_dense(X: Any, i: Any, vector: Any) -> Any:
        total = 0.0
        for j in range(len(vector)):
            total += X[i, j] * vector[j]
        return total

    def of_sparse(X: Any, i: Any, vector: Any) -> Any:
        total = 0.0
        for k in range(np.uint64(X[0][i]), np.uint64(X[0][i + 1])):
            total += X[2][k] * vector[np.uint32(X[1][k])]
        return total

    return of_dense if isinstance(X, types.Array) else of_sparse


@overload(add_row, jit_options=_INLINED)
def _add_row(X: Any, i: Any, factor: Any, vector: Any) -> Callable[..., Any]:
    def of_dense(X: Any, i: Any, factor: Any, vector: Any) -> Any:
        for j in range(len(vector)):
            vector[j] += factor * X[i, j]

    def of_sparse(X: Any, i: Any, factor: Any, vector: Any) -> Any:
        for k in range(np.uint64(X[0][i]), np.uint64(X[0][i + 1])):
            vector[np.uint32(X[1][k])] += factor * X[2][k]

    return of_dense if isinstance(X, types.Array) else of_sparse


@compiled("void(rows, f8[::1], f8[::1])")
def add_rows(X: Any, factors: Array, vector: Array) -> None:
    """vector += Xᵀ·factors, without reading the rows whose factor is 0."""
    for i in range(len(factors)):
        if factors[i] != 0:
            add_row(X, i, factors[i], vector)


def combination(X: Matrix, factors: Array) -> Array:
    """Xᵀ·factors."""
    vector = np.zeros(X.shape[1])
    add_rows(parts(X), factors, vector)
    return vector


@compiled("void(i8[::1], i8)")
def shuffle(order: Array, seed: int) -> None:
    """Fisher–Yates on a linear congruential generator, as NumPy's would cost as much as a pass over the rows."""
    state = np.uint64(seed)
    for last in range(len(order) - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32)
        order[last], order[other] = order[other], order[last]
