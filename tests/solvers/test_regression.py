"""Real targets, through every solver that takes them."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVR

from benchmarks.hard_problems import hard_regression
from svmbench import Problem, solve
from tests.solvers.support import BUILT_IN, KERNELS, ROUGH, attempt, blobs, solved

TUBE = "epsilon-insensitive"
SOLVERS = [solver.name for solver in BUILT_IN if TUBE in solver.losses]
EXACT = [name for name in SOLVERS if name not in ROUGH]
X = blobs(0, 50)[0]
z = X[:, 0] + np.sin(2 * X[:, 1])


def test_the_solvers_that_take_it():
    assert {"auto", "interior-point", "libsvm", "osqp", "smo", "subgradient"} <= set(SOLVERS)


@pytest.mark.parametrize("solver", EXACT)
def test_the_flattest_line_in_the_tube(solver):
    # It touches the tube at both ends: w = (4 − 2·½) / 2, and β = ∓w / 2.
    result = solved(Problem([0, 1, 2], [1, 3, 5], 10, loss=TUBE, epsilon=0.5), solver, 1e-6)
    assert result.primal == pytest.approx(1.125, rel=2e-6)
    assert (result.w[0], result.intercept) == pytest.approx((1.5, 1.5), abs=3e-3)
    assert result.alpha == pytest.approx([-0.75, 0, 0.75], abs=3e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("offset", "unit", "rows"), [(0, 1, X), (1e9, 1e3, sparse.csr_array(X))], ids=["plain", "far"])
def test_predictions_are_svrs_in_any_unit(offset, unit, rows, solver, kernel):
    expected = SVR(kernel=kernel, gamma=0.5, C=2, epsilon=0.2, tol=1e-9).fit(X, z).predict(X)
    problem = Problem(rows, offset + unit * z, 2 * unit, KERNELS[kernel], loss=TUBE, epsilon=0.2 * unit)
    gap, tolerance = (1e-2, 0.15) if solver in ROUGH else (1e-5, 0.02)
    result = solved(problem, solver, gap, time_limit=60)
    assert (result.decision_function(rows) - offset) / unit == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("solver", sorted({"interior-point", "osqp", "piqp", "clarabel", "highs", "scs"} & {*SOLVERS}))
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_both_formulations_agree(kernel, solver):
    problem = Problem(X, z, 2, KERNELS[kernel], np.linspace(0.5, 2, 50), TUBE, epsilon=0.2)
    primal, dual = (solved(problem, solver, 1e-5, params={"formulation": each}) for each in ("primal", "dual"))
    assert primal.primal == pytest.approx(dual.primal, rel=2e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("targets", "epsilon"), [(np.full(50, 7.0), 0), (z, 100)], ids=["constant", "wide"])
def test_an_optimum_of_zero_is_solved(targets, epsilon, solver):
    result = attempt(Problem(X, targets, 1, loss=TUBE, epsilon=epsilon), solver)
    assert (result.status, result.primal) == ("solved", 0)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_squared_loss_is_ridge_regression(kernel):
    problem = Problem(X, 100 + 5 * z, nu=0.25, kernel=KERNELS[kernel], loss="squared")
    K = problem.gram()
    system = np.block([[K + 0.25 * np.eye(50), np.ones((50, 1))], [np.ones(50), 0]])
    *coef, b = np.linalg.solve(system, np.append(problem.y, 0))
    assert solved(problem, "newton", 1e-11).decision_function(X) == pytest.approx(K @ coef + b, abs=1e-5)


def test_auto_needs_few_newton_steps_for_many_linear_rows():
    rows = blobs(1, 20_000, 10)[0]
    result = solve(Problem(rows, rows[:, 0] + np.sin(5 * rows[:, 1]), 100, loss=TUBE, epsilon=0.1))
    assert result.status == "solved"
    assert result.counters["iterations"] < 60


@pytest.mark.parametrize("seed", [58, 74, 103, 116, 182, 367])
def test_a_tube_that_holds_every_row_at_a_huge_C_and_rows_too_small_to_matter(seed):
    solved(hard_regression(seed), "augmented-lagrangian", 1e-4)
