"""Newton's method for the smooth losses.

By the representer theorem the minimiser of ½‖f‖² + Σ uᵢ·ℓ(yᵢ(f(xᵢ) + b)) is f = Σ coefᵢ·K(xᵢ, ·), and each
step is a ridge regression with the weights hᵢ = uᵢ·ℓ″. The squared loss takes one step, to
coef = (K + νI)⁻¹(y − b). On real targets y that is kernel ridge regression. The dual point is αᵢ = −uᵢ·ℓ′.
"""

import itertools
from dataclasses import replace
from typing import Protocol

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.losses import SmoothLoss
from svmbench.core.memory import fits
from svmbench.core.problem import Problem, Solution
from svmbench.core.space import Space
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.equations import ByProducts, InCoefficients, InWeights
from svmbench.solvers.shared.features import centred_features, combination, kernel_matrix
from svmbench.solvers.shared.stopping import (
    Deadline,
    dual_value,
    estimated_gap,
    feasible,
)

_PATIENCE = 3  # steps that lower neither P nor the gap
_SUFFICIENT_DECREASE = 1e-4
_LARGEST_FACTORISATION = 4000  # beyond this size, conjugate gradients are faster


class Functions(Protocol):
    def first(self, start: Solution | None) -> Array: ...

    def expansion(self, coef: Array) -> Array:
        """Σ coefᵢ·K(xᵢ, ·)."""

    def values(self, f: Array) -> Array: ...

    def inner(self, f: Array, g: Array, g_values: Array) -> float: ...

    def step(self, f: Array, pulls: Array, h: Array) -> tuple[Array, float]:
        """The Newton step in f and b, where `pulls` is αy."""

    def solution(self, alpha: Array, f: Array) -> Solution: ...


class Weights:
    def __init__(self, problem: Problem) -> None:
        self._X = centred_features(problem).X

    def first(self, start: Solution | None) -> Array:
        return np.zeros(self._X.shape[1]) if start is None or start.w is None else start.w

    def expansion(self, coef: Array) -> Array:
        return combination(self._X, coef)

    def values(self, f: Array) -> Array:
        return self._X @ f

    def inner(self, f: Array, g: Array, g_values: Array) -> float:
        return float(f @ g)

    def step(self, f: Array, pulls: Array, h: Array) -> tuple[Array, float]:
        return InWeights(self._X, h).solve(self.expansion(pulls) - f, float(pulls.sum()))

    def solution(self, alpha: Array, f: Array) -> Solution:
        return Solution(alpha, w=f)


class Coefficients:
    def __init__(self, problem: Problem, deadline: Deadline) -> None:
        self._n, self._deadline = problem.n, deadline
        self._space, self._rows = Space.of(problem.X, problem.kernel)
        is_small = problem.n <= _LARGEST_FACTORISATION
        is_stored = (is_small or not problem.kernel.is_linear) and fits(24.0 * problem.n**2)
        self._K = kernel_matrix(problem, copies=2) if is_stored else None
        self._factor = np.empty((self._n, self._n)) if is_stored and is_small else None

    def first(self, start: Solution | None) -> Array:
        return np.zeros(self._n) if start is None or start.coef is None else start.coef

    def expansion(self, coef: Array) -> Array:
        return coef

    def values(self, f: Array) -> Array:
        return self._space.product(self._rows, self._rows, f) if self._K is None else self._K @ f

    def inner(self, f: Array, g: Array, g_values: Array) -> float:
        return float(f @ g_values)

    def step(self, f: Array, pulls: Array, h: Array) -> tuple[Array, float]:
        right = (pulls - f) / h, -float(f.sum())
        if self._K is None or self._factor is None:
            return ByProducts(self.values, h, self._deadline).solve(*right)
        return InCoefficients(self._K, h, self._factor).solve(*right)

    def solution(self, alpha: Array, f: Array) -> Solution:
        return Solution(alpha, coef=f)


def functions_for(problem: Problem, deadline: Deadline) -> Functions:
    n, d = problem.X.shape
    is_narrow = problem.kernel.is_linear and d <= min(max(n, 500), _LARGEST_FACTORISATION // 2)
    return Weights(problem) if is_narrow else Coefficients(problem, deadline)


def solve(problem: Problem, options: Options) -> Solution:
    deadline = Deadline(options.time_limit)
    y, upper, goals, loss = problem.signs, problem.upper, problem.goals, problem.loss_function
    assert isinstance(loss, SmoothLoss)
    functions = functions_for(problem, deadline)
    f = functions.first(options.start)
    values = functions.values(f)
    b = loss.intercept(values, y, upper, goals)
    best_gap, lowest, idle = np.inf, np.inf, 0
    for steps in itertools.count():
        margins = y * (values + b)
        alpha = upper * loss.pull(margins, goals)
        solution = replace(functions.solution(alpha, f), counters={"iterations": steps})
        options.trace(solution)
        primal = functions.inner(f, f, values) / 2 + float(upper @ loss.value(margins, goals))
        gap = estimated_gap(primal, _dual(problem, functions, alpha))
        idle = 0 if gap < 0.9 * best_gap or primal < lowest * (1 - 1e-12) else idle + 1
        best_gap, lowest = min(gap, best_gap), min(primal, lowest)
        if gap <= 0.9 * options.tol or idle >= _PATIENCE or deadline.passed:
            break
        # A row far from the boundary has no curvature; a little keeps the system finite.
        curvatures = upper * loss.curvature(margins)
        step, b_step = functions.step(f, alpha * y, curvatures + 1e-14 * curvatures.max() + 1e-200)
        step_values = functions.values(step)
        norm_terms = functions.inner(f, step, step_values), functions.inner(step, step, step_values)
        length = _step_length(problem, loss, margins, y * (step_values + b_step), *norm_terms)
        f, b, values = f + length * step, b + length * b_step, values + length * step_values
    return solution


def _dual(problem: Problem, functions: Functions, alpha: Array) -> float:
    alpha = feasible(problem, alpha)
    f = functions.expansion(alpha * problem.signs)
    return dual_value(problem, alpha, functions.inner(f, f, functions.values(f)))


def _step_length(
    problem: Problem, loss: SmoothLoss, margins: Array, change: Array, overlap: float, squared_norm: float
) -> float:
    """`overlap` is ⟨f, step⟩ and `squared_norm` is ‖step‖²."""
    before = float(problem.upper @ loss.value(margins, problem.goals))
    slope = overlap - float((problem.upper * loss.pull(margins, problem.goals)) @ change)
    for length in 0.5 ** np.arange(40):
        after = float(problem.upper @ loss.value(margins + length * change, problem.goals))
        rise = length * overlap + length**2 * squared_norm / 2 + after - before
        # Near the optimum the decrease is lost in rounding, though the step still improves α.
        if rise <= _SUFFICIENT_DECREASE * length * slope + 1e-14 * before:
            return float(length)
    return 0.0
