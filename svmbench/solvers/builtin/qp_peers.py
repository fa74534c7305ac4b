"""Four general QP solvers, on the programs that `osqp` gets.

    piqp       a proximal interior-point method, with dense and sparse linear algebra
    clarabel   an interior-point method on the homogeneous embedding of a conic program
    highs      an active-set method, or the interior-point method HiPO
    scs        ADMM on the homogeneous embedding of a conic program

Each takes the sparse primal for the linear kernel, and else the dual. With more features than rows, PIQP's dense
factor and HiGHS's active set do several times better on the dual. Each default was the fastest on public data sets.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from svmbench.core.arrays import dense
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.builtin import FORMULATION, HINGE_LOSSES
from svmbench.solvers.registry import Options, register

if TYPE_CHECKING:
    from svmbench.solvers.shared.programs import Program

_NO_CAP = 2 * 10**9
_NEVER = 1e-300  # a soft margin is always feasible, but tests for infeasibility fire on a large C
_PIQP_CITATION = """@inproceedings{schwan2023piqp,
  author = {Schwan, Roland and Jiang, Yuning and Kuhn, Daniel and Jones, Colin N.},
  title = {{PIQP}: A Proximal Interior-Point Quadratic Programming Solver},
  booktitle = {62nd IEEE Conference on Decision and Control}, pages = {1088--1093}, year = {2023}
}"""
_CLARABEL_CITATION = """@misc{goulart2024clarabel,
  author = {Goulart, Paul J. and Chen, Yuwen},
  title = {Clarabel: An Interior-Point Solver for Conic Programs with Quadratic Objectives},
  eprint = {2405.12762}, archiveprefix = {arXiv}, year = {2024}
}"""
_HIGHS_CITATION = """@article{huangfu2018highs,
  author = {Huangfu, Qi and Hall, J. A. Julian},
  title = {Parallelizing the Dual Revised Simplex Method},
  journal = {Mathematical Programming Computation}, volume = {10}, number = {1}, pages = {119--142}, year = {2018}
}"""
_SCS_CITATION = """@article{odonoghue2021scs,
  author = {O'Donoghue, Brendan},
  title = {Operator Splitting for a Homogeneous Embedding of the Linear Complementarity Problem},
  journal = {SIAM Journal on Optimization}, volume = {31}, number = {3}, pages = {1999--2023}, year = {2021}
}"""


def _qp_peer(name: str, libraries: list[str], citation: str, **choices: list[str]) -> Callable[[Any], Any]:
    """The first of each parameter's choices is its default."""
    choices |= FORMULATION["choices"]
    return register(
        name,
        losses=HINGE_LOSSES,
        requires=libraries,
        citation=citation,
        params={parameter: values[0] for parameter, values in choices.items()},
        choices=choices,
        code=["svmbench.solvers.shared.programs"],
        peer=True,
    )


@_qp_peer("piqp", ["piqp"], _PIQP_CITATION)
def piqp(problem: Problem, options: Options) -> Solution:
    """PIQP's proximal interior-point method: sparse on the primal QP of a tall linear problem, else dense."""
    import piqp

    program, options = _pose(problem, options, is_dual_if_wide=True, is_dense=True)
    solver = piqp.DenseSolver() if program.is_dual else piqp.SparseSolver()
    settings = solver.settings
    settings.eps_abs = settings.eps_rel = settings.eps_duality_gap_abs = settings.eps_duality_gap_rel = options.tol
    settings.eps_primal_inf = settings.eps_dual_inf = _NEVER
    settings.num_threads = options.threads
    bounds = {"x_l": program.lower, "x_u": program.upper}
    if program.is_dual:
        solver.setup(program.P.T, program.q, dense(program.A), program.b, **bounds)
    else:
        solver.setup(program.P, program.q, G=program.A, h_l=program.b, h_u=np.full(len(program.b), np.inf), **bounds)
    status, found = solver.solve(), solver.result
    return program.solution(found.x, found.z_l, found.info.iter, status.name, cap=settings.max_iter)


@_qp_peer("clarabel", ["clarabel"], _CLARABEL_CITATION)
def clarabel(problem: Problem, options: Options) -> Solution:
    """Clarabel's interior-point method: on the sparse primal QP for the linear kernel, and else on the dual."""
    import clarabel

    program, options = _pose(problem, options)
    G, h, equalities = program.conic_form()
    settings = clarabel.DefaultSettings()
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = options.tol
    settings.tol_infeas_abs = settings.tol_infeas_rel = settings.reduced_tol_infeas_rel = _NEVER
    settings.verbose, settings.time_limit, settings.max_threads = False, options.time_limit, options.threads
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(h) - equalities)]
    found = clarabel.DefaultSolver(program.P, program.q, G, h, cones, settings).solve()
    return program.solution(found.x, found.z, found.iterations, str(found.status), cap=settings.max_iter)


@_qp_peer("highs", ["highspy"], _HIGHS_CITATION, method=["auto", "qpasm", "hipo"])
def highs(problem: Problem, options: Options) -> Solution:
    """HiGHS: its interior-point method on the primal QP of a tall linear problem, else its active set on the dual."""
    import highspy

    program, options = _pose(problem, options, is_dual_if_wide=True)
    model: Any = highspy.Highs()
    rows, columns = program.A.shape
    highspy.Highs.resetGlobalScheduler(True)  # it keeps the number of threads of its first run
    settings = {
        "output_flag": False,
        "solver": _chosen(options.params["method"], "qpasm" if program.is_dual else "hipo"),
        "threads": options.threads,
        "time_limit": options.time_limit,
        "ipm_optimality_tolerance": max(options.tol, 1e-12),  # the least that it takes
        "qp_regularization_value": min(options.tol, 1e-7),  # its default would bound the gap
        "qp_nullspace_limit": columns,
    }
    for name, value in settings.items():
        model.setOptionValue(name, value)
    P, A = program.P.T.tocsc(), program.A  # it takes the lower triangle
    model.passModel(
        *(columns, rows, A.nnz, P.nnz, highspy.MatrixFormat.kColwise, highspy.HessianFormat.kTriangular),
        *(highspy.ObjSense.kMinimize, 0.0, program.q, program.lower, program.upper, program.b, program.highest),
        *(A.indptr, A.indices, A.data, P.indptr, P.indices, P.data, np.zeros(columns, np.int32)),
    )
    model.run()
    found, info, status = model.getSolution(), model.getInfo(), model.modelStatusToString(model.getModelStatus())
    return program.solution(
        found.col_value, found.row_dual, max(info.qp_iteration_count, info.ipm_iteration_count), status
    )


@_qp_peer("scs", ["scs"], _SCS_CITATION, factorisation=["auto", "qdldl", "mkl", "cpu_dense"])
def scs(problem: Problem, options: Options) -> Solution:
    """SCS's accelerated ADMM: on the sparse primal QP for the linear kernel, and else on the dual."""
    import scs

    program, options = _pose(problem, options)
    G, h, equalities = program.conic_form()
    for_dual = "auto" if problem.is_regression else "cpu_dense"  # regression's program is mostly sparse
    is_endless = math.isinf(options.time_limit)
    cap = 100_000 if is_endless else _NO_CAP  # its own default, as it never ends on a tolerance that it can't meet
    found = scs.solve(
        {"P": program.P, "c": program.q, "A": G, "b": h},
        {"z": equalities, "l": len(h) - equalities},
        linear_solver=_chosen(options.params["factorisation"], for_dual if program.is_dual else "qdldl"),
        eps_abs=options.tol,
        eps_rel=options.tol,
        eps_infeas=_NEVER,
        max_iters=cap,
        time_limit_secs=0.0 if is_endless else options.time_limit,
        verbose=False,
    )
    if found["info"]["status_val"] == scs.SIGINT:
        raise KeyboardInterrupt
    return program.solution(found["x"], found["y"], found["info"]["iter"], found["info"]["status"], cap)


def _chosen(given: str, best: str) -> str:
    return best if given == "auto" else given


def _pose(
    problem: Problem, options: Options, is_dual_if_wide: bool = False, is_dense: bool = False
) -> tuple["Program", Options]:
    """The program, and the options with the time that is left once it is built."""
    from svmbench.solvers.shared.programs import program_for
    from svmbench.solvers.shared.stopping import Deadline

    deadline = Deadline(options.time_limit)
    if is_dual_if_wide and problem.X.shape[1] > problem.n:
        options = replace(
            options, params={**options.params, "formulation": _chosen(options.params["formulation"], "dual")}
        )
    program = program_for(problem, options, is_dense=is_dense)
    return program, replace(options, time_limit=deadline.left + 1e-6)
