"""OSQP, an operator-splitting (ADMM) solver for   minimise ½xᵀPx + qᵀx   with  l ≤ Ax ≤ u.

It factors one sparse matrix, and then alternates between a solve with that factor and a projection on the bounds.
Its own status counts for nothing; whatever it reached goes to the certificate.
"""

import math
from dataclasses import replace

import numpy as np
import osqp
from osqp import SolverStatus
from scipy import sparse

from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options
from svmbench.solvers.shared.programs import Program, program_for, touching_point
from svmbench.solvers.shared.stopping import Deadline

_NO_CAP = 2 * 10**9
_CAP_WITHOUT_TIME_LIMIT = 200_000  # iterations; ADMM never ends on a tolerance that it can't meet
_HARD_MARGIN_STAGES = (2000, 4000, 8000, 16_000, 32_000)  # iterations, before a last stage without a cap
_UNIT_PER_ALPHA = 100  # OSQP converges best with the variables well below 1
_RHO_INTERVAL = 50  # iterations; by default ρ follows the clock, and results would not repeat
_NO_LIMIT = 1e9
_NEVER = 1e-300  # OSQP's tests for infeasibility would fire on a large C or a thin margin
# Under any other status it fills x with its "NaN", which is the finite number 2143289344.
_HAS_ITERATE = (
    SolverStatus.OSQP_SOLVED,
    SolverStatus.OSQP_SOLVED_INACCURATE,
    SolverStatus.OSQP_MAX_ITER_REACHED,
    SolverStatus.OSQP_TIME_LIMIT_REACHED,
)


def solve(problem: Problem, options: Options) -> Solution:
    deadline, unit, done = Deadline(options.time_limit), None, 0
    # With a hard margin no C tells the size of α, which a thin one makes huge. So each stage is scaled by the last.
    for count in _HARD_MARGIN_STAGES if problem.is_hard_margin else ():
        try:
            solution, is_solved = _iterate(program_for(problem, options, unit), options, deadline, done, done + count)
        except ArithmeticError:  # as when it finds the program infeasible, which it then has no α to show for
            if witness := touching_point(problem):
                return witness
            raise
        if is_solved or deadline.passed:
            return solution
        if unit is None and (witness := touching_point(problem)):
            return replace(witness, counters=solution.counters)
        unit, done = _UNIT_PER_ALPHA * float(np.abs(np.asarray(solution.alpha)).sum()), done + count
    last = done + _CAP_WITHOUT_TIME_LIMIT if math.isinf(options.time_limit) else _NO_CAP
    return _iterate(program_for(problem, options, unit), options, deadline, done, last)[0]


def _iterate(program: Program, options: Options, deadline: Deadline, done: int, last: int) -> tuple[Solution, bool]:
    """Iterations are numbered from `done` to at most `last`. For a trace it pauses, ever more rarely."""
    solver = _set_up(program, options.tol)
    while True:
        pause = _RHO_INTERVAL * (1 + done // (4 * _RHO_INTERVAL)) if options.is_traced else _NO_CAP
        solver.update_settings(max_iter=min(pause, last - done), time_limit=min(deadline.left + 1e-6, _NO_LIMIT))
        found = solver.solve(raise_error=False)
        status, done = found.info.status_val, done + found.info.iter
        if status == SolverStatus.OSQP_SIGINT:
            raise KeyboardInterrupt
        x, is_solved = found.x if status in _HAS_ITERATE else [], status == SolverStatus.OSQP_SOLVED
        solution = program.solution(x, -found.y, done, found.info.status, math.inf if is_solved else last)
        options.trace(solution)
        if is_solved or done >= last or deadline.passed or not options.is_traced:
            return solution, is_solved


def _set_up(program: Program, tol: float) -> osqp.OSQP:
    bounded = program.lower > -np.inf
    A = sparse.vstack([program.A, sparse.eye(len(program.q), format="csr")[bounded]])
    low = np.append(program.b, program.lower[bounded])
    high = np.append(program.highest, program.upper[bounded])
    solver = osqp.OSQP(algebra="builtin")
    solver.setup(
        *(program.P, program.q, sparse.csc_matrix(A), low, high),
        eps_abs=tol,
        eps_rel=tol,
        eps_prim_inf=_NEVER,
        eps_dual_inf=_NEVER,
        polishing=True,
        polish_refine_iter=10,
        adaptive_rho_interval=_RHO_INTERVAL,
        verbose=False,
    )
    return solver
