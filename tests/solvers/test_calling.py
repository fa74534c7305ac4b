"""What a solver is handed, what it reports, and what stops it."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_blobs, make_moons
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from svmbench import Kernel, Options, Problem, Solution, certify, solve
from svmbench.core.problem import InvalidSolution
from svmbench.core.task import Task, certify_task
from svmbench.solvers.calling import Call, propose
from svmbench.solvers.registry import Solver, get_solver
from svmbench.solvers.shared.peers import fit_in_time
from tests.solvers.support import BUILT_IN, KERNELS, blobs, is_ours, noisy_problem

FOUR_CLASSES = Task(*make_blobs(80, 3, centers=4, cluster_std=5, random_state=0), 0.5, Kernel("rbf", 0.05))


def options(solver, tol=1e-4, time_limit=60, **more):
    return Options(tol, time_limit, params=solver.params, **more)


def problem_for(solver):
    return noisy_problem(80, 1, "linear", loss=solver.losses[0])


def each_solver(is_wanted):
    return pytest.mark.parametrize("solver", [s for s in BUILT_IN if is_wanted(s)], ids=lambda solver: solver.name)


def test_listing_the_solvers_imports_no_back_end():
    code = """
import sys
from svmbench.solvers import discovery, registry
assert all(solver.description and solver.file.is_file() for solver in registry.all_solvers())
print(*{"numba", "sklearn", "cvxopt", "osqp", "piqp", "scs", "highspy", "clarabel"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@each_solver(is_ours)
def test_our_solvers_trace_their_way_to_the_solution(solver):
    problem, points, tol = problem_for(solver), [], 1e-2 if solver.name == "subgradient" else 1e-6

    def record(solution):
        points.append((solution.counters["iterations"], certify(problem, solution).gap))

    solution = propose(solver, problem, options(solver, tol, trace=record))
    counts, gaps = zip(*points, strict=True)
    assert all(first <= second for first, second in pairwise(counts))
    assert counts[0] < counts[-1] <= solution.counters["iterations"]
    assert gaps[-1] < gaps[0] / 10


@each_solver(lambda solver: solver.origin == "peer" and solver.name != "thundersvm")
def test_peers_report_their_iterations(solver):
    loose, tight = (propose(solver, problem_for(solver), options(solver, tol)) for tol in (1e-1, 1e-5))
    assert 0 < loose.counters["iterations"] <= tight.counters["iterations"]


@each_solver(lambda solver: solver.whole_task)
def test_a_whole_task_gives_each_pairs_optimum(solver):
    call = Call(solver, FOUR_CLASSES)
    solutions = call.solutions(call(options(solver, 1e-6)))
    for pair, solution in zip(FOUR_CLASSES.pairs, solutions, strict=True):
        assert certify(pair.problem, solution).primal == pytest.approx(solve(pair.problem, gap=1e-8).primal, rel=1e-5)


def test_libsvm_is_called_once_for_all_the_classes_and_without_a_cap(monkeypatch):
    caps, fit = [], SVC.fit
    monkeypatch.setattr(SVC, "fit", lambda model, *data: caps.append(model.max_iter) or fit(model, *data))
    call = Call(libsvm := get_solver("libsvm"), FOUR_CLASSES)
    solutions = call.solutions(call(options(libsvm, time_limit=1e-3, is_killable=True)))
    assert caps == [2 * 10**9]
    assert certify_task(FOUR_CLASSES, solutions).gap < 1e-3


def test_no_work_can_be_left_for_after_the_clock_has_stopped():
    class Lazy:
        def __array__(self, *_, **__):
            events.append("solved")
            return np.ones(4)

    task, events, shared = Task([0, 1, 3, 4], [0, 0, 1, 1]), [], np.ones(4)
    for alpha in (Lazy(), shared):
        call = Call(Solver("sly", lambda *_, alpha=alpha: Solution(alpha)), task)
        answer = call(Options())
        events.append("stopped")
        shared *= 1 if alpha is not shared else 2
        assert call.solutions(answer)[0].alpha.tolist() == [1] * 4
    assert events == ["solved", "stopped", "stopped"]


def test_whole_task_may_decline_and_must_answer_for_every_pair():
    def zeros(problem, _):
        return Solution(np.zeros(problem.n))

    assert len(Call(Solver("declines", zeros, whole_task=lambda *_: None), FOUR_CLASSES)(Options())) == 6
    with pytest.raises(InvalidSolution, match="a list of 6 solutions"):
        Call(Solver("short", zeros, whole_task=lambda *_: [Solution()]), FOUR_CLASSES)(Options())


def test_subgradient_goes_on_while_it_has_time_and_names_a_cap_that_the_user_set():
    X, labels = load_breast_cancer(return_X_y=True)
    problem = Problem(scale(X)[::4], 2 * labels[::4] - 1, 10, "rbf")
    result = solve(problem, "subgradient", 5e-4, time_limit=60)
    assert (result.status, result.solution.cap) == ("solved", "")
    assert result.counters["iterations"] > 20_000
    assert solve(problem, "subgradient", 5e-4, params={"epochs": 30}).solution.cap == "30 epochs"


def test_without_a_time_limit_a_gap_out_of_reach_ends_the_fit_and_says_so():
    result = solve(Problem(*blobs(0, 20), 10), "subgradient", 1e-9)
    assert result.status == "inaccurate"
    assert "a time limit would lift" in result.solution.cap


def test_libsvm_goes_beyond_ten_million_iterations():
    X, labels = make_moons(120, noise=0.3, random_state=0)
    libsvm = get_solver("libsvm")
    solution = propose(libsvm, Problem(scale(X), 2 * labels - 1, 3e5), options(libsvm, 1e-3, is_killable=True))
    assert (solution.counters["iterations"] > 10**7, solution.cap) == (True, "")


@pytest.mark.parametrize(("needed", "is_stalled", "caps"), [(50, False, [10, 80]), (10**9, True, [10, 80])])
def test_an_estimator_that_cannot_be_killed_gets_more_iterations_while_it_gains(needed, is_stalled, caps):
    class Estimator:
        def fit(self):
            tried.append(self.max_iter)
            self.n_iter_ = min(self.max_iter, needed)
            self.coef_ = np.array([1.0 if is_stalled else self.n_iter_])

    tried = []
    assert fit_in_time(Estimator(), (), np.ones(1), Options(), 1.0, first_cap=10) == ""
    assert tried == caps


def test_osqps_finite_nan_is_an_error(monkeypatch):
    # With no witness to fall back on, all that OSQP leaves of this infeasible program is its 2143289344.
    monkeypatch.setattr("svmbench.solvers.builtin.osqp.touching_point", lambda _: None)
    result = solve(Problem([1, 1], [1, -1], np.inf, KERNELS["linear"]), "osqp")
    assert result.status == "error"
    assert "primal infeasible" in result.message
