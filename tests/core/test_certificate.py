import math

import numpy as np
import pytest

from benchmarks.hard_problems import refutation
from svmbench import Problem, Result, Solution, certify
from svmbench.core.losses import imbalance
from svmbench.core.problem import InvalidSolution
from tests.solvers.support import KERNELS, blobs, noisy_problem, solved

T = Problem([0, 1, 3, 4], [-1, -1, 1, 1], 10)


def wild_vectors(random, near):
    n = len(near)
    yield from (np.zeros(n), np.ones(n), -near, 1.9 * near, np.eye(n)[0], np.full(n, 1e300))
    for scale in 10.0 ** np.arange(-14, 16, 2):
        yield scale * random.normal(size=n)
        yield near + scale * random.normal(size=n)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("loss", "C"), [("hinge", 0.1), ("hinge", 100), ("hinge", math.inf), ("logistic", 3), ("squared", 3)]
)
def test_any_vector_gives_true_bounds(loss, C, kernel):
    random = np.random.default_rng(0)
    X, y = blobs(1, 40, distance=2 if math.isinf(C) else 0.4)
    problem = Problem(X, y, C, KERNELS[kernel], random.integers(0, 3, 40), loss)
    best = solved(problem, "auto", 1e-9)
    for vector in wild_vectors(random, best.alpha):
        proposals = [Solution(vector), Solution(coef=vector * y), Solution(best.alpha, coef=vector)]
        if kernel == "linear":
            proposals.append(Solution(w=vector[:3]))
        for proposal in proposals:
            certificate = certify(problem, proposal, 1e-3)
            assert certificate.primal >= best.dual
            assert certificate.dual is None or certificate.dual <= best.primal
            assert not certificate.infeasible


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_bounds_are_those_of_the_textbook_formulas(kernel):
    problem = noisy_problem(40, 2, kernel)
    for seed in range(10):
        certificate = certify(problem, Solution(np.random.default_rng(seed).uniform(-1, 3, 40)))
        assert refutation(problem, Result("solved", certificate=certificate), certificate.gap) is None


def test_a_row_in_both_classes_is_reported_as_the_witness():
    certificate = certify(Problem([0, 1, 1, 5], [-1, -1, 1, 1], math.inf), Solution(np.array([1.0, 2, 2, 1])))
    assert certificate.infeasible
    assert certificate.alpha.tolist() == [0, 1, 1, 0]


def test_a_rescaled_hard_margin_holds_where_large_offsets_cancel():
    for seed in range(20):
        X, y = blobs(seed, 12, 2, distance=3)
        problem = Problem(X + np.array([1e7, -1e7]), y, math.inf)
        certificate = certify(problem, Solution(w=np.ones(2) + 1e-9 * seed))
        assert refutation(problem, Result("solved", certificate=certificate), 1.0) is None


def test_the_independent_check_refutes_a_gap_that_was_not_reached():
    certificate = certify(T, Solution(np.array([0, 0.4, 0.4, 0])))
    assert refutation(T, Result("solved", certificate=certificate), 1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_large_offset_changes_no_bound(kernel):
    X, y = blobs(2)
    X = np.round(X * 1024) / 1024  # so that the shift is exact
    best = solved(Problem(X, y, 5, KERNELS[kernel]), "auto", 1e-9)
    shifted = certify(Problem(X + 2**24, y, 5, KERNELS[kernel]), Solution(best.alpha))
    assert shifted.dual <= best.primal
    assert (shifted.dual, shifted.primal) == pytest.approx((best.dual, best.primal), rel=1e-6)


def test_the_imbalance_is_exact_where_a_plain_sum_cancels():
    half = 10 ** np.random.default_rng(0).uniform(-3, 3, 5000)
    alpha, y = np.concatenate([half, half[::-1], [1e-13]]), np.repeat([1.0, -1, 1], [5000, 5000, 1])
    assert imbalance(alpha, y) == pytest.approx(math.fsum(alpha * y), rel=1e-6, abs=0)


def test_restoring_the_balance_adds_no_support_vector():
    problem = noisy_problem(100, 1)
    best = solved(problem, "smo", 1e-9)
    alpha = best.alpha.copy()
    alpha[best.free[0]] *= 1.001
    repaired = certify(problem, Solution(alpha)).alpha
    assert repaired @ problem.y == pytest.approx(0, abs=1e-13)
    assert np.flatnonzero(repaired).tolist() == best.support.tolist()


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_solvers_without_exact_zeros_have_the_same_support(C):
    problem = noisy_problem(80, C)
    supports = [solved(problem, solver, 1e-10).support.tolist() for solver in ("smo", "interior-point", "osqp")]
    assert supports[0] == supports[1] == supports[2]


def test_the_model_is_the_better_of_the_dual_and_the_primal():
    assert certify(T, Solution(np.zeros(4), w=np.ones(1))).primal == pytest.approx(0.5)
    assert certify(T, Solution(np.array([0, 0.5, 0.5, 0]), w=np.zeros(1))).primal == pytest.approx(0.5)


def test_the_residuals_describe_what_was_returned():
    assert certify(T, Solution(np.array([0, 19.0, 19, 0]))).feasibility == pytest.approx(9 / 19)
    assert certify(T, Solution(np.array([0, 1.0, 0.5, 0]))).feasibility == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("solution", "cause"),
    [
        (None, "None"),
        (np.zeros(4), "Solution"),
        (Solution(), "empty"),
        (Solution(np.zeros(3)), "shape"),
        (Solution(np.full(4, np.nan)), "NaN"),
        (Solution(w=["a"]), "real numbers"),
    ],
)
def test_nonsense_is_named(solution, cause):
    with pytest.raises(InvalidSolution, match=cause):
        certify(T, solution)
