"""Many classes: stacked certificates, the whole-task solver and the joined model."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from benchmarks.hard_problems import run, task_refutation
from svmbench import Kernel, Solution, certify
from svmbench.core.model import KernelModel, Predictor, class_scores
from svmbench.core.problem import InvalidSolution
from svmbench.core.task import StackedSolutions, Task, certify_task
from svmbench.solvers.driver import solve_task

KERNELS = {"linear": Kernel("linear"), "rbf": Kernel("rbf", 0.3), "poly": Kernel("poly", 0.3, 2)}


def clouds(sizes=(3, 1, 40, 12, 90, 12), features=4, seed=0):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return random.normal(size=(len(sizes), features))[labels] + random.normal(size=(len(labels), features)), labels


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("solver", ["smo", "interior-point", None])
def test_a_stack_gets_the_bounds_of_its_pairs_one_by_one(kernel, solver):
    (X, labels), random = clouds(), np.random.default_rng(1)
    task = Task(X + 3, labels, 2, KERNELS[kernel], random.integers(labels == 1, 3))
    if solver is None:
        solutions = [Solution(random.uniform(-1, 5, len(pair.rows))) for pair in task.pairs]
    else:
        solutions = [Solution(solution.alpha) for solution in solve_task(task, solver, 1e-5).solutions]
    joined = certify_task(task, solutions, 1e-3)
    alone = [certify(pair.problem, solution, 1e-3) for pair, solution in zip(task.pairs, solutions, strict=True)]
    assert joined.primal == pytest.approx(sum(each.primal for each in alone), rel=1e-9)
    assert joined.duals == pytest.approx([each.dual for each in alone], rel=1e-9)
    assert joined.gap == pytest.approx(max(each.gap for each in alone), rel=1e-3)
    assert joined.feasibility == pytest.approx(max(each.feasibility for each in alone), abs=1e-12)
    for name in ("support", "bounded"):
        rows = [pair.rows[getattr(each, name)] for pair, each in zip(task.pairs, alone, strict=True)]
        assert getattr(joined, name).tolist() == np.unique(np.concatenate(rows)).tolist()
    expected = np.column_stack([each.decision_function(X) for each in alone])
    assert joined.predictor.pair_decisions(X) == pytest.approx(expected, rel=1e-8, abs=1e-8)


def test_one_bad_pair_among_many_sets_the_gap():
    task = Task(*clouds([10] * 12), 1, KERNELS["rbf"])
    solutions = solve_task(task, "smo").solutions
    spoilt = solutions.updated({40: Solution(np.zeros(20))})
    assert certify_task(task, solutions).gap <= 1e-4
    assert certify_task(task, spoilt).gap == pytest.approx(1)
    assert task_refutation(task, certify_task(task, spoilt), 1e-4)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("sizes", "features"), [([20] * 15, 4), ([5, 5, 900, 800], 3), ([5, 30, 900, 800], 120)])
def test_the_pairs_decide_as_those_of_libsvm(kernel, sizes, features):
    X, labels = clouds(sizes, features)
    X /= np.sqrt(features)
    result = solve_task(Task(X, labels, 1, KERNELS[kernel]), "auto", 1e-9)
    peer = SVC(kernel=kernel, gamma=0.3, degree=2, coef0=1, tol=1e-5, decision_function_shape="ovo").fit(X, labels)
    assert result.status == "solved"
    assert result.certificate.predictor.pair_decisions(X[:99]) == pytest.approx(
        -peer.decision_function(X[:99]), abs=3e-3
    )
    assert result.counters["iterations"] > 0


def test_classes_that_outgrow_one_matrix_are_solved_in_groups(monkeypatch):
    task = Task(*clouds([20] * 12), 1, KERNELS["rbf"])
    together = solve_task(task, "smo", 1e-8).certificate
    monkeypatch.setattr("svmbench.solvers.builtin.smo.pairs._CHEAP_MATRIX", 100)
    monkeypatch.setattr("svmbench.core.pairs._STACK_CELLS", 500)
    assert solve_task(task, "smo", 1e-8).certificate.duals == pytest.approx(together.duals, rel=1e-7)


def test_a_precomputed_kernel_gives_the_same_model():
    X, labels = clouds()
    K, weights = KERNELS["rbf"].matrix(X, X), np.arange(len(X)) % 5 + (labels == 1)
    for classes in (labels, labels % 2):
        given = solve_task(Task(K, classes, 2, Kernel("precomputed"), weights), gap=1e-10).certificate
        computed = solve_task(Task(X, classes, 2, KERNELS["rbf"], weights), gap=1e-10).certificate
        assert given.predictor.pair_decisions(K) == pytest.approx(computed.predictor.pair_decisions(X), abs=1e-4)


def test_hard_tasks_survive_the_independent_check():
    tally = run("auto", range(12), 30, family="many-classes")
    assert (tally.faults, dict(tally.statuses)) == ([], {"solved": 12})


def wide_task():
    X, labels = clouds([8] * 10, 30)
    columns = np.tile(np.arange(30) * 30_000, 80)
    return X, Task(sparse.csr_array((X.ravel(), columns, np.arange(81) * 30), (80, 2**20)), labels, 0.1)


def test_wide_sparse_rows_keep_their_vectors_in_place_of_w():
    X, task = wide_task()
    predictor = solve_task(task, gap=1e-10).certificate.predictor
    narrow = solve_task(Task(X, task.codes, 0.1), gap=1e-10).certificate.predictor
    assert isinstance(predictor.model, KernelModel)
    assert predictor.pair_decisions(task.whole.X) == pytest.approx(narrow.pair_decisions(X), abs=1e-4)
    assert sparse.csr_array(predictor.w)[np.arange(30) * 30_000].toarray() == pytest.approx(narrow.w, abs=1e-4)


def test_wide_dense_rows_with_an_offset_predict_as_their_w(monkeypatch):
    X, labels = clouds([4] * 10, 50)
    task = Task(X + 100, labels, 0.1)
    solutions = solve_task(task).solutions
    with_w = certify_task(task, solutions).predictor
    monkeypatch.setattr("svmbench.core.task._LARGEST_W", 0)
    with_vectors = certify_task(task, solutions).predictor
    assert isinstance(with_vectors.model, KernelModel)
    assert with_vectors.pair_decisions(X + 100) == pytest.approx(with_w.pair_decisions(X + 100), abs=1e-8)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 6])
def test_a_model_is_rebuilt_exactly_from_plain_arrays(kernel, form, classes, tmp_path):
    X, labels = clouds()
    task = Task(form(X), labels % classes, 1, KERNELS[kernel])
    predictor = solve_task(task).certificate.predictor
    np.savez(tmp_path / "model.npz", **predictor.arrays())
    loaded = Predictor.from_arrays(task.kernel, np.load(tmp_path / "model.npz", allow_pickle=False))
    assert np.array_equal(loaded.decision_function(X), predictor.decision_function(X))


def test_the_scores_count_the_votes_and_give_a_tie_to_the_first_class():
    decisions = np.random.default_rng(0).integers(-2, 3, (200, 10)).astype(float)
    votes = np.zeros((200, 5))
    for column, (first, second) in zip(decisions.T, combinations(range(5), 2), strict=True):
        votes[np.arange(200), np.where(column > 0, second, first)] += 1
    scores = class_scores(decisions, 5)
    assert np.array_equal(np.floor(scores), votes)
    assert np.array_equal(scores.argmax(axis=1), votes.argmax(axis=1))


def test_predicting_never_holds_the_decisions_of_all_rows():
    X, labels = clouds([3] * 60, 2)
    predictor, new = solve_task(Task(X, labels, 1, KERNELS["rbf"])).certificate.predictor, np.tile(X, (40, 1))
    predictor.predict(X)
    tracemalloc.start()
    predictor.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(new) * 1770 / 5


@pytest.mark.parametrize(("alpha", "cause"), [(np.zeros((6, 158)), "shape"), (np.full((5, 158), np.nan), "NaN")])
def test_a_stacked_proposal_that_is_nonsense_is_named(alpha, cause):
    task = Task(*clouds())
    with pytest.raises(InvalidSolution, match=cause):
        certify_task(task, StackedSolutions(task.codes, alpha))
