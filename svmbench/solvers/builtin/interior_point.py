"""cvxopt's primal-dual interior-point method, with Newton systems that use the problem's structure.

cvxopt's `coneqp` solves   minimise ½xᵀPx + qᵀx   with  Gx ≤ h  and  Ax = 0,   and each of its steps solves

    (P + GᵀDG)·x + Aᵀ·y = r,    A·x = s,    for a positive diagonal D.

For the dual QP that matrix is K plus a diagonal. For the primal QP the slacks ξ can be eliminated, which leaves
a weighted ridge regression in (w, b). Either way a step costs one Cholesky factorisation, of size d for the
linear kernel and else n.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from cvxopt import matrix, solvers
from scipy.linalg import blas

from svmbench.core.arrays import Array
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.equations import InCoefficients, InWeights, LowRank
from svmbench.solvers.shared.features import centred_features, combination, kernel_matrix, narrow_features
from svmbench.solvers.shared.hinges import Hinges
from svmbench.solvers.shared.programs import alpha_unit, touching_point
from svmbench.solvers.shared.stopping import (
    Deadline,
    dual_value,
    estimated_gap,
    feasible,
    primal_value,
)

_SETTINGS = {"show_progress": False, "abstol": 1e-300, "reltol": 1e-300, "feastol": 1e-300, "refinement": 0}
_NO_CAP = 10**9  # the watcher ends every run
_SINGLE_DOWN_TO = 1e-5  # the least diagonal term, relative to K, that float32 still resolves
_PATIENCE = 25  # iterations without a better gap

# Solves (P + GᵀDG)·x + Aᵀ·y = r and A·x = s for x and y.
ReducedSystem = Callable[[Array, float], tuple[Array, float]]


@dataclass(frozen=True)
class Program:
    P: Callable[[Array], Array]
    q: Array
    G: Callable[[Array], Array]
    G_transposed: Callable[[Array], Array]
    h: Array
    A: Array | None  # one row
    factorise: Callable[[Array], ReducedSystem]  # from the diagonal of D
    start: tuple[Array, Array, Array]  # x, and the positive slacks and multipliers
    judge: Callable[[Array, Array, Array], tuple[float, Callable[[], Solution]]]  # x, Px, multipliers → gap


class _Stop(Exception):
    pass


def solve(problem: Problem, options: Options) -> Solution:
    formulation = options.params["formulation"]
    if formulation == "auto":
        formulation = "primal" if problem.kernel.is_linear and problem.X.shape[1] < problem.n else "dual"
    return (solve_primal if formulation == "primal" else solve_dual)(problem, options)


def run(program: Program, problem: Problem, options: Options, deadline: Deadline) -> Solution:
    watcher = _Watcher(program, options, deadline)
    x, slacks, multipliers = program.start
    equality = () if program.A is None else (matrix(program.A[None, :]), matrix(0.0))
    # Rounding can end the iteration in any of these ways; the best iterate still stands.
    with suppress(_Stop, ArithmeticError, ValueError), np.errstate(all="ignore"):
        solvers.coneqp(
            watcher.P,
            matrix(program.q),
            watcher.G,
            matrix(program.h),
            None,
            *equality,
            initvals={"x": matrix(x), "s": matrix(slacks), "z": matrix(multipliers)},
            kktsolver=lambda scaling: _kkt_solver(program, _view(scaling["di"]).copy()),
            options={**_SETTINGS, "maxiters": _NO_CAP},
        )
    if watcher.best is None:
        raise ArithmeticError("cvxopt could not start; scale the features.")
    is_unseparated = problem.is_hard_margin and math.isinf(watcher.gap) and not deadline.passed
    solution = (touching_point(problem) if is_unseparated else None) or watcher.best()
    return replace(solution, counters={"iterations": watcher.iterations})


class _Watcher:
    """P and G in cvxopt's form, v := alpha·M·u + beta·v.

    cvxopt has no time limit, and its stopping test is not our gap. But it calls P once at every iterate, and G
    with the multipliers just after, so that is where we watch it and stop it.
    """

    def __init__(self, program: Program, options: Options, deadline: Deadline) -> None:
        self._program, self._options, self._deadline = program, options, deadline
        self._iterate: tuple[Array, Array] | None = None
        self._idle, self.iterations = 0, -1  # the first call shows the starting point
        self.gap = math.inf
        self.best: Callable[[], Solution] | None = None

    def P(self, u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        x = _view(u).copy()
        self._iterate = x, self._program.P(x)
        _accumulate(self._iterate[1], v, alpha, beta)

    def G(self, u: Any, v: Any, trans: str = "N", alpha: float = 1.0, beta: float = 0.0) -> None:
        if trans == "T" and self._iterate is not None:
            self._watch(*self._iterate, _view(u).copy())
        _accumulate((self._program.G if trans == "N" else self._program.G_transposed)(_view(u)), v, alpha, beta)

    def _watch(self, x: Array, Px: Array, multipliers: Array) -> None:
        if not np.isfinite(x.sum() + multipliers.sum()):
            raise _Stop
        gap, solution = self._program.judge(x, Px, multipliers)
        self.iterations += 1
        if self._options.is_traced:
            self._options.trace(replace(solution(), counters={"iterations": self.iterations}))
        self._idle = 0 if gap < self.gap else self._idle + 1
        if gap <= self.gap:
            self.gap, self.best = gap, solution
        # A hard margin has no gap until the classes are separated, which may take long if they nearly touch.
        patience = _PATIENCE if self.gap < 1 else 2 * _PATIENCE
        if gap <= 0.9 * self._options.tol or self._idle >= patience or self._deadline.passed:
            raise _Stop


def _kkt_solver(program: Program, inverse_scaling: Array) -> Callable[[Any, Any, Any], None]:
    weights = inverse_scaling**2
    solve_reduced = program.factorise(weights)

    def solve(x: Any, y: Any, z: Any) -> None:
        x, y, z = _view(x), _view(y), _view(z)
        x[:], y[:] = solve_reduced(x + program.G_transposed(weights * z), float(y.sum()))
        z[:] = inverse_scaling * (program.G(x) - z)

    return solve


def _view(vector: Any) -> Array:
    return np.asarray(vector).reshape(-1)


def _accumulate(product: Array, target: Any, alpha: float, beta: float) -> None:
    values = _view(target)
    values[:] = alpha * product + (beta * values if beta else 0.0)


class _Kernel:
    """Products with K and solves with K + H⁻¹, through the features where there are fewer than rows."""

    def __init__(self, problem: Problem) -> None:
        self._K: Array | None = None
        self._singles: Array | None = None  # K and its factor in float32, in the memory of the float64 factor
        if problem.kernel.is_linear and problem.X.shape[1] < problem.n:
            features = centred_features(problem)
            self._X, self.typical_diagonal = features.X, features.typical_squared_norm
        else:
            self._K = kernel_matrix(problem, copies=2)
            self._factor = np.empty_like(self._K)
            self.typical_diagonal = float(self._K.diagonal().mean()) or 1.0
            self._largest = float(self._K.diagonal().max())
            if all(1e-6 < size < 1e6 for size in (self._largest, problem.C)):
                self._singles = self._factor.reshape(-1).view(np.float32).reshape(2, *self._K.shape)
                # The constant is below float32's rounding, and keeps slow subnormal numbers out of the factor.
                np.add(self._K, 1e-9 * self._largest, out=self._singles[0])

    def times(self, coef: Array) -> Array:
        return self._X @ (self._X.T @ coef) if self._K is None else blas.dsymv(1.0, self._K.T, coef)

    def equations(self, h: Array) -> InCoefficients | LowRank:
        if self._K is None:
            return LowRank(self._X, h)
        # cvxopt's residuals are in float64, so the next step mends what a float32 factor gets wrong.
        if self._singles is not None and _SINGLE_DOWN_TO * self._largest * h.max() < 1:
            return InCoefficients(self._singles[0], h, self._singles[1])
        self._singles = None
        return InCoefficients(self._K, h, self._factor)


def solve_dual(problem: Problem, options: Options) -> Solution:
    """The dual QP in the variables x = a / unit."""
    deadline, hinges, K = Deadline(options.time_limit), Hinges(problem), _Kernel(problem)
    y, count = hinges.signs, hinges.count
    unit = alpha_unit(problem, K.typical_diagonal)
    signs = np.array([[-1.0]] if problem.is_hard_margin else [[-1.0], [1.0]])  # of x in the rows of G

    def P(x: Array) -> Array:
        return unit * y * hinges.spread(K.times(hinges.summed(y * x)))

    def factorise(weights: Array) -> ReducedSystem:
        # The two variables of a row act on f only through their sum, so the system keeps the size of K.
        h = (unit / weights.reshape(-1, count).sum(axis=0)).reshape(-1, problem.n)
        total = h.sum(axis=0)
        equations, shares = K.equations(total), h / total

        def solve(r: Array, s: float) -> tuple[Array, float]:
            right = (y * r).reshape(h.shape)
            coef, b = equations.solve((shares * right).sum(axis=0), unit * s)
            return y * (shares * (coef + h[::-1] * (right - right[::-1]))).ravel() / unit, b

        return solve

    def judge(x: Array, Px: Array, _: Array) -> tuple[float, Callable[[], Solution]]:
        alpha, squared_norm = hinges.alpha(unit * x), unit * float(x @ Px)
        primal = primal_value(problem, (y * Px)[: problem.n], squared_norm)
        return estimated_gap(primal, dual_value(problem, alpha, squared_norm)), lambda: Solution(alpha)

    h = np.concatenate([np.zeros(count), hinges.upper / unit][: len(signs)])
    x = _balanced_start(hinges)
    gradient = P(x) - hinges.goals
    multipliers = (np.maximum(-signs * gradient, 0) + np.abs(gradient).mean() + 0.1).ravel()
    slacks = h - (signs * x).ravel()
    # A bound that is far away starts with a small multiplier, to keep the products near one another.
    multipliers *= np.minimum(1, 10 * np.tile(hinges.weights, len(signs)) / slacks)
    program = Program(
        P=P,
        q=-hinges.goals,
        G=lambda x: (signs * x).ravel(),
        G_transposed=lambda z: (signs * z.reshape(-1, count)).sum(axis=0),
        h=h,
        A=y.copy(),
        factorise=factorise,
        start=(x, slacks, multipliers),
        judge=judge,
    )
    return run(program, problem, options, deadline)


def _balanced_start(hinges: Hinges) -> Array:
    """Inside the bounds and with Σαy = 0, which every later iterate then keeps."""
    weights, positive = hinges.weights, hinges.signs > 0
    totals = np.where(positive, weights[positive].sum(), weights[~positive].sum())
    return 0.1 * weights * totals.min() / totals


def solve_primal(problem: Problem, options: Options) -> Solution:
    """The primal QP in x = (v, b, ξ), with v = w·radius and the objective divided by a size for α."""
    deadline, hinges, features = Deadline(options.time_limit), Hinges(problem), narrow_features(problem)
    X, y, n, d = features.X, hinges.signs, hinges.count, features.X.shape[1]
    radius = math.sqrt(features.typical_squared_norm)
    unit = alpha_unit(problem, radius**2)
    slack_rows = 0 if problem.is_hard_margin else n

    def padded(values: Array) -> Array | float:
        return values if slack_rows else 0.0

    def G(x: Array) -> Array:
        slacks = x[d + 1 :]
        return -np.concatenate([y * hinges.spread(X @ (x[:d] / radius) + x[d]) + padded(slacks), slacks])

    def G_transposed(z: Array) -> Array:
        coef = hinges.summed(y * z[:n])
        return -np.concatenate([combination(X, coef) / radius, [coef.sum()], z[:slack_rows] + z[n:]])

    def factorise(weights: Array) -> ReducedSystem:
        on_margins, totals = weights[:n], weights[:slack_rows] + weights[n:]
        h = on_margins * weights[n:] / totals if slack_rows else on_margins
        equations = InWeights(X, unit * hinges.summed(h))

        def solve(r: Array, _: float) -> tuple[Array, float]:
            carried = hinges.summed(y * on_margins * r[d + 1 :] / totals if slack_rows else np.zeros(n))
            w, b = equations.solve(
                unit * (radius * r[:d] - combination(X, carried)), unit * (r[d] - float(carried.sum()))
            )
            slacks = (r[d + 1 :] - (on_margins * y * hinges.spread(X @ w + b))[:slack_rows]) / totals
            return np.concatenate([radius * w, [b], slacks]), 0.0

        return solve

    def judge(x: Array, _: Array, multipliers: Array) -> tuple[float, Callable[[], Solution]]:
        w, alpha = x[:d] / radius, feasible(problem, hinges.alpha(unit * multipliers[:n]))
        w_of_alpha = combination(X, alpha * problem.signs)
        primal = primal_value(problem, X @ w, float(w @ w))
        gap = estimated_gap(primal, dual_value(problem, alpha, float(w_of_alpha @ w_of_alpha)))
        return gap, lambda: features.solution(alpha, w)

    costs, alpha = hinges.upper[:slack_rows] / unit, 0.5 * hinges.weights
    first_slacks = np.maximum(hinges.goals[:slack_rows], 0) + 1
    program = Program(
        P=lambda x: np.concatenate([x[:d] / (unit * radius**2), np.zeros(1 + slack_rows)]),
        q=np.concatenate([np.zeros(d + 1), costs]),
        G=G,
        G_transposed=G_transposed,
        h=np.concatenate([-hinges.goals, np.zeros(slack_rows)]),
        A=None,
        factorise=factorise,
        start=(
            np.concatenate([np.zeros(d + 1), first_slacks]),
            np.concatenate([first_slacks - hinges.goals if slack_rows else np.ones(n), first_slacks]),
            np.concatenate([alpha, costs - alpha[:slack_rows]]),
        ),
        judge=judge,
    )
    return run(program, problem, options, deadline)
