"""The paths that small problems never take: working sets, shrinking, caches, threads and limits."""

import _thread
import signal
import threading
import tracemalloc
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC, SVR

from svmbench import InputError, Kernel, Options, Problem, Solution, certify, solve
from svmbench.core.memory import memory_limit
from svmbench.data.generators import text
from svmbench.solvers.builtin.smo import method, smo
from tests.solvers.support import BUILT_IN, blobs, noisy_problem, solved


def documents(n, features):
    y = blobs(0, n)[1]
    return text(y, features, np.random.default_rng(0)), y


LARGE = {
    "narrow": lambda: noisy_problem(3000, 3),
    "polynomial": lambda: noisy_problem(2500, 0.3, "poly"),
    "cached": lambda: Problem(*blobs(0, 2200, 130, distance=0.1), 3, "rbf"),
    "wide": lambda: Problem(*blobs(0, 1600, 1030, distance=0.1), 3, "rbf"),
    "sparse": lambda: Problem(*documents(1800, 3000), 3, Kernel("rbf", 0.5)),
}


@pytest.mark.parametrize("name", LARGE)
def test_smo_reaches_a_tight_gap_on_libsvms_model(name):
    problem = LARGE[name]()
    result = solved(problem, "smo", 1e-8)
    peer = SVC(C=problem.C, kernel=problem.kernel.kind, tol=1e-5, **problem.kernel.parameters).fit(problem.X, problem.y)
    assert result.decision_function(problem.X[:50]) == pytest.approx(peer.decision_function(problem.X[:50]), abs=5e-3)
    assert solved(problem, "smo", 1e-8, threads=2).primal == pytest.approx(result.primal, rel=2e-8)
    with memory_limit(8):
        assert solved(problem, "smo", 1e-8).primal == pytest.approx(result.primal, rel=2e-8)


@pytest.mark.parametrize(("C", "epsilon"), [(3, 0.1), (0.1, 0), (30, 0.6)])
def test_smo_reaches_libsvms_regression(C, epsilon):
    random = np.random.default_rng(0)
    X = random.normal(size=(2500, 3))
    z = np.sin(2 * X[:, 0]) + X[:, 1] + 0.2 * random.normal(size=2500)
    problem = Problem(X, z, C, Kernel("rbf", 0.5), loss="epsilon-insensitive", epsilon=epsilon)
    expected = SVR(C=C, epsilon=epsilon, gamma=0.5, tol=1e-4).fit(X, z).predict(X[:50])
    rough = solved(problem, "smo", 1e-2)
    result = solved(problem, "smo", 1e-8, start=Solution(rough.alpha))
    assert result.decision_function(X[:50]) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("clearance", [10, 0.01])
def test_one_call_of_smo_meets_its_tolerance_though_float32_runs_out_early(clearance, monkeypatch):
    """With little clearance, rows whose gradient was left rounded come back to the margin."""
    monkeypatch.setattr(method, "_CLEARANCE", clearance)
    problem = Problem(*blobs(0, 4000, 10, distance=0.5), 2000, Kernel("rbf", 1e-3))
    assert certify(problem, smo(problem, Options(tol=1e-7))).gap < 1e-7


def test_smo_traces_feasible_points_whose_dual_rises_to_its_answer():
    problem, points = noisy_problem(3000, 3), []
    answer = smo(problem, Options(tol=1e-4, trace=points.append))
    duals = [certify(problem, point).dual for point in points]
    steps = [point.counters["iterations"] for point in points]
    assert len(points) > 5
    assert steps == sorted(steps)
    assert (np.diff(duals) > -1e-6 * duals[-1]).all()
    assert max(abs(point.alpha @ problem.y) for point in points) < 1e-9
    assert np.array_equal(points[-1].alpha, answer.alpha)
    assert np.array_equal(smo(problem, Options(tol=1e-4)).alpha, answer.alpha)


@pytest.mark.parametrize("solver", ["auto", "coordinate-descent", "smo"])
def test_wide_sparse_rows_are_never_made_dense(solver):
    X, y = documents(2000, 500_000)
    problem = Problem(X, y, 1)
    solved(Problem(X[:50], y[:50], 1), solver, 1e-2)
    tracemalloc.start()
    result = solved(problem, solver, 1e-4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 500_000 * 8 / 50
    assert result.w == pytest.approx(X.T @ (result.alpha * y), abs=0.05)


@pytest.mark.parametrize("solver", ["auto", "augmented-lagrangian", "coordinate-descent"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_linear_solvers_agree_with_the_interior_point_method(form, solver):
    X, y = blobs(1, 5000, 40, distance=0.1)
    X[X < 1] = 0
    expected = solved(Problem(X, y, 0.5), "interior-point")
    assert solved(Problem(form(X), y, 0.5), solver, 1e-5).primal == pytest.approx(expected.primal, rel=2e-5)


@pytest.mark.parametrize("solver", ["interior-point", "osqp", "augmented-lagrangian"])
def test_a_matrix_that_cannot_fit_is_refused_with_its_size_and_a_way_out(solver):
    with memory_limit(100):
        result = solve(noisy_problem(20_000, 1), solver)
    assert result.status == "memory"
    assert "MB" in result.message
    assert "smo" in result.message


@pytest.mark.parametrize("solver", [s.name for s in BUILT_IN if s.requires[0] in ("numba", "cvxopt", "osqp")])
def test_at_the_time_limit_the_best_model_so_far_is_returned(solver):
    kernel = "linear" if solver == "coordinate-descent" else "rbf"
    problem = noisy_problem(300, 1000, kernel, loss="logistic" if solver == "newton" else "hinge")
    result = solve(problem, solver, 1e-9, time_limit=1e-6)
    assert result.status == "timeout"
    assert result.dual < result.primal < np.inf


def test_ctrl_c_stops_a_fit_that_would_take_hours(request):
    # A shell starts its background jobs with SIGINT ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    problem = noisy_problem(200_000, 1e6)
    solved(noisy_problem(20, 1), "smo")
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        solve(problem, "smo", 1e-9)


def test_a_solution_can_be_continued():
    problem = noisy_problem(300, 10)
    rough = solved(problem, "smo", 1e-2)
    untouched = solve(problem, "smo", 1e-9, time_limit=1e-9, start=Solution(rough.alpha))
    assert untouched.dual == pytest.approx(certify(problem, Solution(rough.alpha)).dual)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"solver": "smp"}, "'smo'"),
        ({"gap": 0}, "gap"),
        ({"time_limit": -1}, "time_limit"),
        ({"threads": 0}, "threads"),
        ({"solver": "osqp", "params": {"formulaton": "dual"}}, "'formulation'"),
        ({"solver": "osqp", "params": {"formulation": "duel"}}, "'dual'"),
    ],
)
def test_a_bad_argument_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        solve(noisy_problem(10, 1), **arguments)
