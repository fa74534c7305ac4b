"""Sequential minimal optimisation on working sets.

In the variables βᵢ = yᵢαᵢ the dual is

    maximise  Σ yᵢβᵢ − ½ βᵀKβ    with  Σβ = 0  and  lowᵢ ≤ βᵢ ≤ highᵢ,

and its gradient is g = y − Kβ. At the optimum, no variable that can rise has a larger g than one that can fall.

Regression has the linear term Σ zᵢβᵢ − ε·Σ|βᵢ|. While βᵢ keeps its sign sᵢ, that is the same dual with zᵢ − ε·sᵢ in
place of yᵢ. So each row has one variable, which may change its sign between rounds while it is 0.

    method      passes in float32 and float64
    rounds      shrinking, and when to stop
    sweeps      rounds by neighbourhoods, where the kernel is local
    state       the variables, and the choice of a working set
    subproblem  SMO steps on one working set, and Newton steps where those are slow
    pairs       many small pairs of classes in one compiled loop
    grid        a whole cross-validation grid on shared kernel matrices
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from svmbench.core.arrays import Matrix
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.builtin import HINGE_LOSSES
from svmbench.solvers.registry import Options, register
from svmbench.solvers.shared.path import Path

if TYPE_CHECKING:
    from svmbench.core.task import Task


def shared_matrices(X: Matrix, kinds: tuple[str, ...] = ("linear", "poly", "rbf")) -> Path:
    from svmbench.solvers.builtin.smo.grid import SharedMatrices

    return SharedMatrices(X, kinds)


def whole_task(task: "Task", options: Options) -> Sequence[Solution] | None:
    from svmbench.solvers.builtin.smo.pairs import solve_pairs

    return solve_pairs(task, options, smo)


@register(
    "smo",
    losses=HINGE_LOSSES,
    requires=["numba"],
    hard_margin=True,
    code=[__name__, f"{__name__}.method", f"{__name__}.pairs"],
    path=shared_matrices,
    whole_task=whole_task,
)
def smo(problem: Problem, options: Options) -> Solution:
    """Working-set SMO in Numba on float32 kernel blocks, with shrinking and a float64 finish."""
    from svmbench.solvers.builtin.smo.method import solve_dual

    return solve_dual(problem, options)[0]
