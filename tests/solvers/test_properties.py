"""What the theory says of every solution, on seeded random problems."""

import math

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize

from benchmarks.hard_problems import LEAST_SHARE_OF_AUTO, run
from svmbench import Problem
from tests.solvers.support import HINGE_SOLVERS, KERNELS, OURS, ROUGH, attempt, blobs, solved

PROBES = blobs(99, 20)[0]
each_kernel = pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
each_solver = pytest.mark.parametrize("solver", OURS)


def decisions(problem, solver):
    return pytest.approx(solved(problem, solver, 1e-8).decision_function(PROBES), abs=3e-3)


def optimum_by_slsqp(problem):
    Q = problem.gram() * np.outer(problem.y, problem.y)
    found = minimize(
        lambda alpha: (alpha @ Q @ alpha / 2 - alpha.sum(), Q @ alpha - 1),
        np.zeros(problem.n),
        jac=True,
        method="SLSQP",
        bounds=[(0, upper) for upper in problem.upper],
        constraints={"type": "eq", "fun": lambda alpha: alpha @ problem.y, "jac": lambda _: problem.y},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    return -found.fun


@each_kernel
@pytest.mark.parametrize("solver", HINGE_SOLVERS)
@pytest.mark.parametrize(("seed", "C"), [(0, 0.03), (1, 1), (2, 30)])
def test_every_solver_brackets_the_optimum(seed, C, solver, kernel):
    X, y = blobs(seed, 30, distance=0.4)
    problem = Problem(X, y, C, kernel, 1.25 + 0.75 * y if solver == "thundersvm" else np.linspace(0.5, 2, 30))
    optimum = optimum_by_slsqp(problem)
    result = attempt(problem, solver, 1e-2) if solver in ROUGH else solved(problem, solver, 1e-4)
    assert (result.dual or 0) * (1 - 1e-8) <= optimum <= result.primal * (1 + 1e-8)
    assert result.primal <= optimum * (1.2 if solver in ROUGH else 1.0002)


@each_kernel
@each_solver
def test_row_order_swapped_labels_and_sparse_rows_change_nothing(solver, kernel):
    X, y = blobs(3)
    X[np.abs(X) < 0.7] = 0
    expected = decisions(Problem(X, y, 2, kernel), solver)
    order = np.random.default_rng(0).permutation(len(y))
    assert solved(Problem(X[order], y[order], 2, kernel), solver, 1e-8).decision_function(PROBES) == expected
    assert -solved(Problem(X, -y, 2, kernel), solver, 1e-8).decision_function(PROBES) == expected
    # Columns of zeros keep it sparse all the way down.
    wide, wide_probes = (sparse.hstack([rows, sparse.csr_array((len(rows), 50))]) for rows in (X, PROBES))
    assert solved(Problem(wide, y, 2, kernel), solver, 1e-8).decision_function(wide_probes) == expected


@each_kernel
@each_solver
def test_a_weight_of_two_is_a_repeated_row(solver, kernel):
    X, y = blobs(4, distance=0.4)
    counts = np.arange(len(y)) % 4 // 2 + 1
    weighted = solved(Problem(X, y, 1, kernel, counts), solver, 1e-8)
    repeated = Problem(X.repeat(counts, axis=0), y.repeat(counts), 1, kernel)
    assert weighted.decision_function(PROBES) == decisions(repeated, solver)
    assert weighted.decision_function(PROBES) != decisions(Problem(X, y, 1, kernel), solver)


@each_kernel
@each_solver
def test_moving_a_point_outside_the_margin_leaves_the_model(solver, kernel):
    X, y = blobs(5, distance=1.2)
    before = solved(Problem(X, y, 5, kernel), solver, 1e-8)
    moved = X + np.random.default_rng(0).normal(scale=0.1, size=X.shape)
    may_move = y * before.decision_function(moved) > 1.01
    may_move[before.support] = False
    assert may_move.sum() > 5
    X[may_move] = moved[may_move]
    assert before.decision_function(PROBES) == decisions(Problem(X, y, 5, kernel), solver)


@each_kernel
@each_solver
def test_the_soft_margin_becomes_the_hard_one(solver, kernel):
    X, y = blobs(6, distance=1.6)
    hard = solved(Problem(X, y, math.inf, kernel), solver, 1e-8)
    assert (y * hard.decision_function(X)).min() == pytest.approx(1, abs=1e-6)
    largest = hard.alpha.max()
    soft = [solved(Problem(X, y, share * largest, kernel), solver, 1e-8) for share in (0.01, 0.3, 2)]
    assert soft[0].margin > soft[1].margin > hard.margin
    assert soft[2].decision_function(PROBES) == pytest.approx(hard.decision_function(PROBES), abs=3e-3)


@each_solver
@pytest.mark.parametrize("width", [1e-2, 1e-5])
def test_a_thin_margin_is_found(width, solver):
    X, y = blobs(7, 80, 2, distance=0)
    X[:, 0] = y * (np.abs(X[:, 0]) + width / 2)
    X[:4], y[:4] = [[width / 2, 9], [width / 2, -9], [-width / 2, 9], [-width / 2, -9]], [1, 1, -1, -1]
    if solver == "osqp" and width < 1e-2:  # beyond ADMM, which must not call it infeasible
        assert attempt(Problem(X, y, math.inf), solver, 1e-4, time_limit=0.3).status in ("inaccurate", "timeout")
    else:
        assert solved(Problem(X, y, math.inf), solver, 1e-4).margin == pytest.approx(width, rel=1e-4)


@each_solver
def test_many_mixed_rows_are_infeasible(solver):
    assert attempt(Problem(*blobs(8, 400, distance=0.3), math.inf), solver, 1e-4).status == "infeasible"


@each_kernel
def test_only_the_hinge_gives_a_sparse_alpha(kernel):
    X, y = blobs(9, 120, distance=1.2)
    hinge, *smooth = (solved(Problem(X, y, 1, kernel, loss=loss), "auto") for loss in ("hinge", "logistic", "squared"))
    assert np.count_nonzero(hinge.alpha) == hinge.n_support < 0.6 * len(y)
    assert [np.count_nonzero(result.alpha) for result in smooth] == [len(y)] * 2


def test_auto_settles_hard_problems():
    tally = run("auto", range(300), time_limit=60)
    assert not tally.faults
    assert tally.share_settled >= LEAST_SHARE_OF_AUTO


@pytest.mark.parametrize("solver", [name for name in [*OURS, "subgradient"] if name != "auto"])
def test_no_result_on_a_hard_problem_is_refuted(solver):
    tally = run(solver, range(300, 330), time_limit=0.1)
    assert not tally.faults
    assert tally.statuses["solved"]
