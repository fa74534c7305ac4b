"""OSQP, an operator-splitting (ADMM) solver for   minimise ½xᵀPx + qᵀx   with  l ≤ Ax ≤ u.

It factors one sparse matrix, and then alternates between a solve with that factor and a projection on the bounds.
Its own status counts for nothing; whatever it reached goes to the certificate.
"""

import numpy as np
import osqp

from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.programs import dual_program, primal_program, touching_point
from svmbench.solvers.shared.stopping import Deadline

_MOST_ITERATIONS = 200_000
_HARD_MARGIN_STAGES = (2000, 4000, 8000, 16_000, 32_000, _MOST_ITERATIONS)  # iterations
_UNIT_PER_ALPHA = 100  # OSQP converges best with the variables well below 1
_NO_LIMIT = 1e9
_NEVER = 1e-300  # OSQP's tests for infeasibility would fire on a large C or a thin margin


def solve(problem: Problem, options: Options) -> Solution:
    deadline = Deadline(options.time_limit)
    if not problem.is_hard_margin:
        return _iterate(problem, options, None, _MOST_ITERATIONS, deadline)[0]
    # No C tells the size of α, which a thin margin makes huge. So each stage is scaled by the one before.
    unit = None
    for count in _HARD_MARGIN_STAGES:
        solution, is_solved = _iterate(problem, options, unit, count, deadline)
        if is_solved or deadline.passed:
            break
        if unit is None and (witness := touching_point(problem)):
            return witness
        unit = _UNIT_PER_ALPHA * float(np.abs(np.asarray(solution.alpha)).sum())
    return solution


def _iterate(
    problem: Problem, options: Options, unit: float | None, count: int, deadline: Deadline
) -> tuple[Solution, bool]:
    formulation = options.params["formulation"]
    is_primal = problem.kernel.kind == "linear" if formulation == "auto" else formulation == "primal"
    program = primal_program(problem, unit, options.tol) if is_primal else dual_program(problem, unit)
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        *(program.P, program.q, program.A, program.low, program.high),
        eps_abs=options.tol,
        eps_rel=options.tol,
        eps_prim_inf=_NEVER,
        eps_dual_inf=_NEVER,
        polishing=True,
        polish_refine_iter=10,
        adaptive_rho_interval=50,  # by default it follows the clock, and results would not repeat
        max_iter=count,
        time_limit=min(deadline.left + 1e-6, _NO_LIMIT),
        verbose=False,
    )
    found = solver.solve(raise_error=False)
    if found.info.status_val == osqp.SolverStatus.OSQP_SIGINT:
        raise KeyboardInterrupt
    if not np.abs(found.x).max() < 1e300:
        raise ArithmeticError(f"OSQP stopped with the status {found.info.status!r}; scale the features.")
    return program.solution(found.x, found.y), found.info.status_val == osqp.SolverStatus.OSQP_SOLVED
