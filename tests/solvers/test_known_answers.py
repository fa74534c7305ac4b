"""Problems small enough to solve by hand, each of a kind that has broken other SVM libraries."""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse

from benchmarks.hard_problems import refutation
from svmbench import InputError, Kernel, Problem, SVMClassifier
from tests.solvers.support import EXACT, HINGE_SOLVERS, ROUGH, TIGHT, attempt, solved

x, y = np.array([0.0, 1, 3, 4]), np.array([-1, -1, 1, 1])
XOR = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [1, 1, -1, -1]
ALTERNATING = [0, 1, 2, 3], [-1, 1, -1, 1]


@dataclass
class Case:
    problem: Problem
    objective: float
    w: float | None = None
    b: float | None = None
    alpha: list | None = None
    support: list | None = None
    margin: float | None = None
    may_fall_short: tuple = ()


def untidy_csr():
    """The column x beside one of zeros, with a value split in two, unsorted entries and 64-bit indices."""
    data, columns, starts = [0.0, 1, 1, 0, 2, 4], [1, 0, 0, 1, 0, 0], [0, 0, 2, 5, 6]
    return sparse.csr_array((data, np.array(columns, np.int64), np.array(starts, np.int64)), shape=(4, 2))


PLAIN = {"objective": 0.5, "w": 1, "b": -2, "alpha": [0, 0.5, 0.5, 0], "support": [1, 2], "margin": 2}
CASES = {
    "plain": Case(Problem(x, y, 10), **PLAIN),
    "hard margin": Case(Problem(x, y, math.inf), **PLAIN),
    # LIBSVM and oneDAL form inner products of about 1e10 in float32.
    "shifted": Case(Problem(x + 1e5, y, 10), 0.5, 1, -100002, may_fall_short=("libsvm", "intelex")),
    "stretched": Case(Problem(x * 1000, y, 10), 5e-7, 1e-3, -2, [0, 5e-7, 5e-7, 0], [1, 2]),
    "tiny C": Case(Problem(x, y, 1e-6), 4e-6 - 18e-12, alpha=[1e-6] * 4),
    "outlier": Case(Problem([*x, -5], [*y, 1], 10), 40, 0, 1),
    "no free vector": Case(Problem([0, 1, 3, 10], y, 0.01), 0.04 - 0.12**2 / 2, 0.12, -0.6),
    "every row twice": Case(Problem(np.tile(x, 2), np.tile(y, 2), 10), 0.5, 1, -2),
    "one point in both classes": Case(Problem([1, 1], [1, -1], 1), 2, 0, 0, [1, 1], margin=math.inf),
    "huge C": Case(Problem(*ALTERNATING, 1e10), 2 / 9 + 8e10 / 3, 2 / 3, -1, may_fall_short=tuple(EXACT)),
    "xor": Case(Problem(*XOR, math.inf, Kernel("poly", 1, degree=2)), 0.25, b=0, alpha=[0.125] * 4),
    "untidy csr": Case(Problem(untidy_csr(), y, 10), **PLAIN),
    "float32": Case(Problem(x.astype(np.float32), y, 10), **PLAIN),
    "integers": Case(Problem(x.astype(int), y, 10), **PLAIN),
    "weightless row": Case(Problem([9, *x], [-1, *y], 10, weights=[0, 1, 1, 1, 1]), 0.5, 1, -2, support=[2, 3]),
}


@pytest.mark.parametrize("solver", HINGE_SOLVERS)
@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_right_or_the_status_says_otherwise(name, solver):
    case = CASES[name]
    result = attempt(case.problem, solver, **({"time_limit": 0.2} if solver in case.may_fall_short else {}))
    assert result.primal >= case.objective * (1 - 1e-14)
    assert result.dual is None or result.dual <= case.objective * (1 + 1e-14)
    if result.status != "solved":
        assert solver in {*ROUGH, *case.may_fall_short, "thundersvm"}, result  # which returns α in float32
        assert result.status in ("inaccurate", "timeout")
        return
    assert result.primal == pytest.approx(case.objective, rel=2 * TIGHT)
    close = {"rel": 2e-3, "abs": 2e-3}  # the root of the gap
    if case.w is not None:
        assert result.w[0] == pytest.approx(case.w, rel=2e-3, abs=0 if case.w else 2e-3)
    if case.b is not None:
        assert result.intercept == pytest.approx(case.b, **close)
    if case.margin is not None:
        assert 1 / result.margin == pytest.approx(1 / case.margin, **close)
    if result.alpha is not None and case.alpha is not None:
        assert result.alpha == pytest.approx(case.alpha, abs=2e-3 * max(case.alpha))
    if result.alpha is not None and case.support is not None:
        assert result.support.tolist() == case.support


@pytest.mark.parametrize("solver", HINGE_SOLVERS)
@pytest.mark.parametrize("data", [([1, 1], [1, -1]), ALTERNATING])
def test_a_hard_margin_on_mixed_classes_is_infeasible(data, solver):
    result = attempt(Problem(*data, math.inf), solver)
    assert result.status == "infeasible"
    with pytest.raises(InputError, match="no model"):
        result.predict([0])


@pytest.mark.parametrize("solver", HINGE_SOLVERS)
@pytest.mark.parametrize(("rows", "degree"), [(x + 1e5, 3), (x + 1000, 3), (x * 1000, 7)])
def test_an_unscaled_polynomial_is_right_or_comes_with_a_hint(rows, degree, solver):
    problem = Problem(rows, y, 1, Kernel("poly", 1, degree))
    result = attempt(problem, solver, 1e-4, time_limit=0.2)
    if result.status == "solved":
        assert refutation(problem, result, 1e-4) is None
        assert result.predict(rows).tolist() == y.tolist()
    else:
        assert "scale them" in result.message


@pytest.mark.parametrize("solver", HINGE_SOLVERS)
def test_the_callers_arrays_are_unchanged(solver):
    X, rows, labels, weights = untidy_csr(), x.copy(), y.astype(float), np.ones(4)
    for given in (X, rows):
        attempt(Problem(given, labels, 10, weights=weights), solver, 1e-2)
    for part in ("data", "indices", "indptr"):
        np.testing.assert_array_equal(getattr(X, part), getattr(untidy_csr(), part), strict=True)
    assert (rows.tolist(), labels.tolist(), weights.tolist()) == (x.tolist(), y.tolist(), [1] * 4)
    assert rows.flags.writeable


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", HINGE_SOLVERS)
def test_a_class_without_weight_is_never_predicted(solver):
    X = np.array([[0], [1], [3], [4], [7], [8]])
    model = SVMClassifier(solver, "linear", C=10, gap=1e-2, time_limit=0.5)
    assert model.fit(X, [0, 0, 1, 1, 2, 2], [0, 0, 1, 1, 1, 1]).predict(X).tolist() == [1, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("solver", EXACT)
def test_a_tied_vote_does_not_depend_on_the_order_of_the_rows(solver):
    # Three blades of a pinwheel: at its centre each class wins one of its two pairs.
    turns = np.exp(2j * np.pi * np.arange(3) / 3)
    points = np.concatenate([turns * 2, turns * (2 + 3j)])
    X, labels = np.column_stack([points.real, points.imag]), np.tile([0, 1, 2], 2)
    for order in permutations(range(3)):
        rows = [*order, *(3 + np.array(order))]
        model = SVMClassifier(solver, "linear", C=100, gap=1e-6).fit(X[rows], labels[rows])
        assert np.floor(model.decision_function([[0, 0]])).tolist() == [[1, 1, 1]]
        assert model.predict([[0, 0]]).tolist() == [0]


@pytest.mark.parametrize("solver", ["interior-point", "osqp"])
@pytest.mark.parametrize("formulation", ["primal", "dual"])
@pytest.mark.parametrize("name", ["plain", "hard margin", "outlier", "no free vector", "xor"])
def test_both_formulations_give_the_answer(name, formulation, solver):
    result = solved(CASES[name].problem, solver, params={"formulation": formulation})
    assert result.primal == pytest.approx(CASES[name].objective, rel=2 * TIGHT)


def test_diagnostics():
    result = solved(Problem([0, 1, 3, 4, 2.5], [*y, -1], 1), "interior-point", 1e-10)
    # w = 2/3 and b = −5/3 put rows 1 and 3 on the margin; rows 2 and 4 lie inside it.
    assert (result.free.tolist(), result.bounded.tolist()) == ([1, 3], [2, 4])
    assert result.slacks == pytest.approx([0, 0, 2 / 3, 0, 1], abs=1e-4)
    assert result.margin == pytest.approx(3, rel=1e-4)
    assert max(result.complementarity, result.feasibility) < 1e-4
