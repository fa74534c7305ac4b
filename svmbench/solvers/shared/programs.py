"""The two quadratic programs that a general QP solver can be given, for the hinges with signs s and goals g.

    primal   minimise ½‖w‖² + Σ uⱼξⱼ   with  sⱼ(w·xⱼ + b) + ξⱼ ≥ gⱼ  and  ξ ≥ 0
    dual     minimise ½ aᵀQa − Σ gⱼaⱼ   with  0 ≤ a ≤ u  and  Σ aⱼsⱼ = 0,  where Qᵢⱼ = sᵢsⱼK(xᵢ, xⱼ)

The hard margin has no ξ and no u. For a kernel other than the linear one, xᵢ is row i of a factor of K.
Both are scaled so that their variables are near 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.optimize import nnls

from svmbench.core.arrays import Array, Matrix, dense
from svmbench.core.memory import fits, require_memory
from svmbench.core.problem import Problem, Solution
from svmbench.core.witness import proves_infeasible
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.features import centred_features, kernel_matrix, narrow_features
from svmbench.solvers.shared.hinges import Hinges
from svmbench.solvers.shared.stopping import stretched

_COPIES = 8  # a sparse solver keeps each entry with its index in P or A, in the KKT matrix and in its factor


@dataclass(frozen=True)
class Program:
    """Minimise ½xᵀPx + qᵀx with lower ≤ x ≤ upper, and Ax = b for the dual or Ax ≥ b for the primal."""

    P: Matrix  # a whole dense matrix, or the upper triangle of a sparse one
    q: Array
    A: Matrix
    b: Array
    lower: Array
    upper: Array
    is_dual: bool
    read: Callable[[Array, Array], Solution]  # from x and the multipliers

    @property
    def highest(self) -> Array:
        """For a solver that takes b ≤ Ax ≤ highest."""
        return self.b if self.is_dual else np.full(len(self.b), np.inf)

    def solution(
        self, x: ArrayLike, multipliers: ArrayLike, iterations: int, status: str, cap: float = math.inf
    ) -> Solution:
        """From what a library returned. The multipliers begin with those of Ax ≥ b, which are not negative."""
        x, multipliers = np.asarray(x), np.asarray(multipliers)[: 0 if self.is_dual else len(self.b)]
        if len(x) != len(self.q) or not np.isfinite(x.sum() + multipliers.sum()):
            raise ArithmeticError(f"The solver stopped with the status {status!r}, and gave no solution.")
        reached = f"{iterations:,} iterations" if iterations >= cap else ""
        return replace(self.read(x, multipliers), counters={"iterations": iterations}, cap=reached)

    def conic_form(self) -> tuple[Matrix, Array, int]:
        """G and h with Gx ≤ h, bounds included, and how many of the first rows are equalities."""
        identity, below, above = sparse.eye(len(self.q), format="csr"), self.lower > -np.inf, self.upper < np.inf
        G = sparse.csc_matrix(sparse.vstack([-self.A, -identity[below], identity[above]]))
        return G, np.concatenate([-self.b, -self.lower[below], self.upper[above]]), len(self.b) * self.is_dual


def alpha_unit(problem: Problem, typical_diagonal: float) -> float:
    """A size for α, so that a solver's variables are near 1 whatever C and the scale of the features."""
    return min(problem.C, 1e4 / typical_diagonal) if not problem.is_hard_margin else 1 / typical_diagonal


def program_for(problem: Problem, options: Options, unit: float | None = None, is_dense: bool = False) -> Program:
    """In the parameter `formulation`. Unless told otherwise, the linear kernel's is the primal, which is sparse."""
    formulation = options.params["formulation"]
    is_primal = problem.kernel.is_linear if formulation == "auto" else formulation == "primal"
    return _primal_program(problem, options.tol, unit) if is_primal else _dual_program(problem, unit, is_dense)


def _dual_program(problem: Problem, unit: float | None, is_dense: bool) -> Program:
    """x = a / unit.

    Regression's Q holds K four times. A sparse solver does better with it once, on the rows' coefficients, which
    then come first in x and are tied to a by equalities.
    """
    hinges, n = Hinges(problem), problem.n
    s, count = hinges.signs, hinges.count
    K = kernel_matrix(problem, _COPIES * (count / n if is_dense else 1) ** 2)
    unit = unit or alpha_unit(problem, float(K.diagonal().mean()) or 1.0)
    K *= unit
    extra = 0 if is_dense or count == n else n
    if extra:
        sums = sparse.hstack([-sparse.eye(n), sparse.eye(n), -sparse.eye(n)])
        A = sparse.vstack([sums, np.append(np.ones(n), np.zeros(count))[None, :]])
    else:
        A = s[None, :]
        K = K if count == n else np.tile(K, (2, 2))
        K *= s
        K *= s[:, None]
    return Program(
        P=K if is_dense else _upper_triangle(K, extra + count),
        q=np.append(np.zeros(extra), -hinges.goals),
        A=sparse.csc_matrix(A),
        b=np.zeros(extra + 1),
        lower=np.append(np.full(extra, -np.inf), np.zeros(count)),
        upper=np.append(np.full(extra, np.inf), hinges.upper / unit),
        is_dual=True,
        read=lambda x, _: Solution(hinges.alpha(unit * x[extra:])),
    )


def _primal_program(problem: Problem, tol: float, unit: float | None) -> Program:
    """x = (w·radius, b, ξ), with the objective divided by a size for α."""
    hinges, features = Hinges(problem), (centred_features if problem.kernel.is_linear else narrow_features)(problem)
    X, (n, d) = features.X, features.X.shape
    require_memory(_COPIES * 12.0 * X.size * hinges.count / n, "The primal QP", "The auto solver needs far less.")
    radius = math.sqrt(features.typical_squared_norm)
    unit = unit or alpha_unit(problem, radius**2)
    slacks = 0 if problem.is_hard_margin else hinges.count
    rows = sparse.csr_array(sparse.hstack([sparse.csr_array(X) / radius, np.ones((n, 1))]))
    margins = sparse.diags(hinges.signs) @ hinges.spread(rows)

    def read(x: Array, multipliers: Array) -> Solution:
        w = x[:d] / radius
        return features.solution(hinges.alpha(unit * multipliers), stretched(problem, w, X @ w, tol)[0])

    return Program(
        P=sparse.csc_matrix(sparse.diags(np.append(np.full(d, 1 / (unit * radius**2)), np.zeros(1 + slacks)))),
        q=np.append(np.zeros(d + 1), hinges.upper[:slacks] / unit),
        A=sparse.csc_matrix(sparse.hstack([margins, sparse.eye(slacks)]) if slacks else margins),
        b=hinges.goals,
        lower=np.append(np.full(d + 1, -np.inf), np.zeros(slacks)),
        upper=np.full(d + 1 + slacks, np.inf),
        is_dual=False,
        read=read,
    )


def _upper_triangle(matrix: Array, size: int) -> Matrix:
    """Of a symmetric matrix, in the corner of one of this size. Its column j is the start of row j."""
    n = len(matrix)
    triangle = np.tri(n, dtype=bool)
    rows = np.broadcast_to(np.arange(n, dtype=np.int32), (n, n))[triangle]
    starts = np.pad(np.cumsum(np.arange(n + 1)), (0, size - n), mode="edge")
    return sparse.csc_matrix((matrix[triangle], rows, starts), shape=(size, size))


def touching_point(problem: Problem) -> Solution | None:
    """A witness that the hard margin is infeasible, as a QP solver's own is too coarse for the certificate.

    It is α ≥ 0 with Σαyx = 0 and Σα = 1 in each class, found by non-negative least squares, if there is one.
    """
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
