"""The default solver, which hands each problem to the one of svmbench's own that suits its shape.

First-order methods win where they converge quickly. Newton steps are sure, but each costs a factorisation.
So a first-order method gets as much work as the factorisations would cost, and Newton steps take over if it
falls short. Budgets are counted in work, not in time, so that results repeat.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from scipy import sparse

from svmbench.core.arrays import Matrix, squared_norms
from svmbench.core.certificate import certify
from svmbench.core.losses import SmoothLoss
from svmbench.core.memory import fits
from svmbench.core.problem import Problem, Solution
from svmbench.core.task import Task
from svmbench.solvers.builtin import augmented_lagrangian, coordinate_descent, newton
from svmbench.solvers.builtin.smo import method as smo
from svmbench.solvers.builtin.smo import shared_matrices
from svmbench.solvers.builtin.smo.pairs import solve_pairs
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.path import Path
from svmbench.solvers.shared.stopping import LEAST_PASSES, Deadline

_LARGEST_FACTOR = 6000  # the side of a matrix that is worth factoring at every step
_FEWEST_PASSES = 25  # coordinate descent seldom finishes in fewer
_SMO_ROUNDS = 150  # several times what it needs unless C is extreme


def solve(problem: Problem, options: Options) -> Solution:
    if isinstance(problem.loss_function, SmoothLoss):
        return newton.solve(problem, options)
    deadline, (n, d) = Deadline(options.time_limit), problem.X.shape
    side = min(n, d) if problem.kernel.is_linear else n
    can_factor = side <= _LARGEST_FACTOR and fits(48.0 * side**2)
    # Dense rows with more features than rows are cheapest to handle through their inner products, like a kernel.
    is_linear = problem.kernel.is_linear and not (d > n and can_factor and not sparse.issparse(problem.X))
    if is_linear and not problem.is_hard_margin:
        passes = _passes_worth_trying(problem) if can_factor else LEAST_PASSES
        if passes < _FEWEST_PASSES:
            return augmented_lagrangian.solve(problem, options)
        first, is_met = coordinate_descent.descend(problem, options, passes)
    elif is_linear and can_factor:
        return augmented_lagrangian.solve(problem, options)
    else:
        first, is_met = smo.solve_dual(problem, options, _SMO_ROUNDS + side if can_factor else math.inf)
    if is_met or deadline.passed or not (can_factor or is_linear):
        return first
    options = replace(options, time_limit=deadline.left, start=first, trace=_continued(options, first))
    second = augmented_lagrangian.solve(problem, options) if can_factor else smo.solve_dual(problem, options)[0]
    best = min(second, first, key=lambda solution: _shortfall(problem, solution, options.tol))
    return replace(best, counters=_counted_on(first, second).counters, cap=second.cap)


def whole_task(task: Task, options: Options) -> Sequence[Solution] | None:
    return solve_pairs(task, options, solve)


def path(X: Matrix) -> Path:
    return shared_matrices(X, kinds=("poly", "rbf"))


def _passes_worth_trying(problem: Problem) -> float:
    """As many as the factorisations would cost, and a few more at a C so small that most α go to a bound."""
    n, side = problem.n, min(problem.X.shape)
    sample = problem.X[:: n // 50 + 1]
    is_easy = n > 2000 and problem.C * float(squared_norms(sample).mean()) < 0.5
    return min(0.35 * side**3 / (problem.X.size + n) + _FEWEST_PASSES * is_easy, LEAST_PASSES)


def _continued(options: Options, first: Solution) -> Callable[[Solution], None]:
    return (lambda solution: options.trace(_counted_on(first, solution))) if options.is_traced else options.trace


def _counted_on(first: Solution, second: Solution) -> Solution:
    """The second method's solution, with the work of both."""
    names = {**first.counters, **second.counters}
    return replace(
        second, counters={name: first.counters.get(name, 0) + second.counters.get(name, 0) for name in names}
    )


def _shortfall(problem: Problem, solution: Solution, target: float) -> float:
    certificate = certify(problem, solution, target)
    return -1.0 if certificate.infeasible else certificate.gap or 0.0
