"""The two quadratic programs that a general QP solver can be given.

    primal   minimise ½‖w‖² + Σ uᵢξᵢ   with  yᵢ(w·xᵢ + b) + ξᵢ ≥ 1  and  ξ ≥ 0
    dual     minimise ½ αᵀQα − Σα      with  0 ≤ α ≤ u  and  Σαy = 0,  where Qᵢⱼ = yᵢyⱼK(xᵢ, xⱼ)

The hard margin has no ξ and no u. For a kernel other than the linear one, xᵢ is row i of a factor of K.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from svmbench.core.arrays import Array, Matrix, dense
from svmbench.core.memory import fits, require_memory
from svmbench.core.problem import Problem, Solution
from svmbench.core.witness import proves_infeasible
from svmbench.solvers.shared.features import centred_features, kernel_matrix, narrow_features
from svmbench.solvers.shared.stopping import stretched


def alpha_unit(problem: Problem, typical_diagonal: float) -> float:
    """A size for α, so that a solver's variables are near 1 whatever C and the scale of the features."""
    return min(problem.C, 1e4 / typical_diagonal) if not problem.is_hard_margin else 1 / typical_diagonal


_COPIES = 8  # OSQP keeps each entry with its index in P or A, in the KKT matrix and in its factor


@dataclass(frozen=True)
class Program:
    P: Matrix  # its upper triangle
    q: Array
    A: Matrix
    low: Array
    high: Array
    solution: Callable[[Array, Array], Solution]  # from x and the multipliers


def dual_program(problem: Problem, unit: float | None) -> Program:
    """x = α / unit."""
    y, n = problem.y, problem.n
    Q = kernel_matrix(problem, _COPIES)
    unit = unit or alpha_unit(problem, float(Q.diagonal().mean()) or 1.0)
    Q *= unit * y
    Q *= y[:, None]
    # Column j of the upper triangle is the start of row j.
    triangle = np.tri(n, dtype=bool)
    rows = np.broadcast_to(np.arange(n, dtype=np.int32), (n, n))[triangle]
    return Program(
        P=sparse.csc_matrix((Q[triangle], rows, np.cumsum(np.arange(n + 1))), shape=(n, n)),
        q=-np.ones(n),
        A=sparse.csc_matrix(sparse.vstack([sparse.eye(n), y[None, :]])),
        low=np.zeros(n + 1),
        high=np.append(problem.upper / unit, 0.0),
        solution=lambda x, _: Solution(unit * x),
    )


def primal_program(problem: Problem, unit: float | None, tol: float) -> Program:
    """x = (w·radius, b, ξ), with the objective divided by a size for α."""
    features = (centred_features if problem.kernel.kind == "linear" else narrow_features)(problem)
    X, y, (n, d) = features.X, problem.y, features.X.shape
    require_memory(_COPIES * 12.0 * X.size, "The primal QP", "The auto solver needs far less.")
    radius = math.sqrt(features.typical_squared_norm)
    unit = unit or alpha_unit(problem, radius**2)
    slacks = 0 if problem.is_hard_margin else n
    margins = sparse.diags(y) @ sparse.hstack([sparse.csr_array(X) / radius, np.ones((n, 1))])

    def solution(x: Array, multipliers: Array) -> Solution:
        w = x[:d] / radius
        return features.solution(-unit * multipliers[:n], stretched(problem, w, X @ w, tol)[0])

    return Program(
        P=sparse.csc_matrix(sparse.diags(np.append(np.full(d, 1 / (unit * radius**2)), np.zeros(1 + slacks)))),
        q=np.append(np.zeros(d + 1), problem.upper[:slacks] / unit),
        A=sparse.csc_matrix(sparse.bmat([[margins, sparse.eye(n)], [None, sparse.eye(n)]]) if slacks else margins),
        low=np.append(np.ones(n), np.zeros(slacks)),
        high=np.full(n + slacks, np.inf),
        solution=solution,
    )


def touching_point(problem: Problem) -> Solution | None:
    """α ≥ 0 with Σαyx = 0 and Σα = 1 in each class, by non-negative least squares, if there is one."""
    features = narrow_features(problem)
    if not fits(32.0 * problem.n * features.X.shape[1]):
        return None
    signed = dense(features.X).T * problem.y
    signed /= np.maximum(np.linalg.norm(signed, axis=0).max(), 1e-300)
    system = np.vstack([signed, problem.y > 0, problem.y < 0])
    try:
        alpha = nnls(system, np.concatenate([np.zeros(len(signed)), [1.0, 1.0]]))[0]
    except RuntimeError:  # out of iterations
        return None
    return Solution(alpha) if proves_infeasible(problem, alpha) else None
