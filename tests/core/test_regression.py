import math

import numpy as np
import pytest
from sklearn.svm import SVR

from benchmarks.hard_problems import refutation, run
from svmbench import InputError, Kernel, Problem, Result, Solution, certify, solve

RBF, TUBE = Kernel("rbf", 0.5), "epsilon-insensitive"
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(80, 3))
Z = np.round((np.sin(X[:, 0]) + 0.2 * RANDOM.normal(size=80)) * 1024) / 1024  # so that a shift is exact
WEIGHTS = RANDOM.integers(0, 3, 80)


def test_two_points_have_the_flattest_line_through_their_tubes():
    result = solve(Problem([0, 2], [0, 3], 10, loss=TUBE, epsilon=0.5), gap=1e-10)
    assert (*result.w, result.intercept, result.primal) == pytest.approx((1, 0.5, 0.5), abs=1e-6)
    assert result.alpha == pytest.approx([-0.5, 0.5], abs=1e-6)
    assert result.predict([1, 4]) == pytest.approx([1.5, 4.5], abs=1e-6)


@pytest.mark.parametrize("kernel", [Kernel("linear"), RBF])
def test_the_solution_of_libsvm_is_certified_with_its_support(kernel):
    peer, beta = SVR(kernel=kernel.kind, gamma=0.5, C=3, tol=1e-9).fit(X, Z), np.zeros(80)
    beta[peer.support_] = peer.dual_coef_[0]
    certificate = certify(Problem(X, Z, 3, kernel, loss=TUBE), Solution(beta), 1e-4)
    assert 0 < certificate.gap < 1e-5
    assert certificate.support.tolist() == peer.support_.tolist()
    assert certificate.bounded.tolist() == np.flatnonzero(np.abs(beta) == 3).tolist()
    assert certificate.decisions == pytest.approx(peer.predict(X), abs=1e-5)
    assert certificate.slacks == pytest.approx(np.maximum(np.abs(Z - peer.predict(X)) - 0.1, 0), abs=1e-5)


def test_the_squared_loss_solves_the_ridge_equations():
    system = np.block([[RBF.matrix(X, X) + np.eye(80) / 6, np.ones((80, 1))], [np.ones(80), 0]])
    result = solve(Problem(X, Z + 7, 3, RBF, loss="squared"), gap=1e-12)
    assert [*result.coef, result.intercept] == pytest.approx(np.linalg.solve(system, np.append(Z + 7, 0)), abs=1e-6)


@pytest.mark.parametrize("loss", [TUBE, "squared"])
@pytest.mark.parametrize("kernel", [Kernel("linear"), RBF])
def test_any_vector_gives_true_bounds(loss, kernel):
    problem = Problem(X, 1e3 + Z, 3, kernel, WEIGHTS + 1, loss)
    best, random = solve(problem, gap=1e-9), np.random.default_rng(1)
    for scale in 10.0 ** np.arange(-12, 12, 2):
        certificate = certify(problem, Solution(best.alpha + scale * random.normal(size=80)))
        assert certificate.dual <= best.primal
        assert certificate.primal >= best.dual
        assert refutation(problem, Result("solved", certificate=certificate), certificate.gap) is None


def test_the_independent_check_refutes_a_gap_that_was_not_reached():
    problem = Problem(X, Z, 3, RBF, loss=TUBE)
    certificate = certify(problem, Solution(0.99 * solve(problem).alpha))
    assert refutation(problem, Result("solved", certificate=certificate), 1e-4)


@pytest.mark.parametrize("solver", ["auto", "libsvm"])
@pytest.mark.parametrize(("scale", "offset"), [(1, 2.0**30), (2.0**-200, 0), (2.0**200, 2.0**220)])
def test_an_offset_or_a_scale_of_the_targets_costs_no_digits(solver, scale, offset):
    plain = solve(Problem(X, Z, 3, RBF, WEIGHTS, TUBE, epsilon=0.125), solver, 1e-5)
    moved = solve(Problem(X, scale * Z + offset, 3 * scale, RBF, WEIGHTS, TUBE, epsilon=0.125 * scale), solver, 1e-5)
    assert moved.status == "solved"
    assert moved.alpha / scale == pytest.approx(plain.alpha, abs=1e-9)
    assert (moved.predict(X) - offset) / scale == pytest.approx(plain.predict(X), abs=1e-6)


@pytest.mark.parametrize(
    ("z", "loss", "epsilon", "middle"),
    [
        ([1, 1, 1], "squared", None, 1),
        ([1e9] * 3, TUBE, 0, 1e9),
        ([0, 0, 1], TUBE, 7, 0.5),
        ([0, 0, 1], TUBE, 0.5, 0.5),
    ],
)
def test_targets_within_one_tube_have_the_optimum_zero(z, loss, epsilon, middle):
    problem = Problem([0, 1, 2], z, 1, RBF, loss=loss, epsilon=epsilon)
    result = solve(problem)
    assert (result.status, result.primal, result.dual, result.gap) == ("solved", 0, 0, 0)
    assert result.predict([5, 6]).tolist() == [middle, middle]
    assert certify(problem, Solution(np.array([1e-9, 0, -1e-9]))).gap == 0


def test_the_squared_loss_takes_signs_as_classes_unless_told_otherwise():
    signs = np.sign(Z + 1e-9)
    classes, targets = (solve(Problem(X, signs, 3, RBF, loss="squared", regression=flag)) for flag in (False, True))
    assert classes.alpha * signs == pytest.approx(targets.alpha, abs=1e-6)
    assert set(classes.predict(X)) == {-1, 1}
    assert targets.predict(X) == pytest.approx(classes.decision_function(X), abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [0, math.nan]}, "NaN in row 1"),
        ({"y": [math.inf, 0]}, "inf in row 0"),
        ({"y": [0, 1e200]}, "rescale"),
        ({"epsilon": -1}, "epsilon must be"),
        ({"C": math.inf}, "hard margin"),
        ({"loss": "squared", "epsilon": 0.1}, "has none"),
        ({"loss": "hinge"}, "takes real targets"),
        ({"loss": "logistic", "regression": True}, "is for classification"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Problem(**{"X": [0, 1], "y": [0, 2.5], "loss": TUBE} | arguments)


def test_hard_problems_survive_the_independent_check():
    tally = run("auto", range(30), 30, family="regression")
    assert (tally.faults, dict(tally.statuses)) == ([], {"solved": 30})
