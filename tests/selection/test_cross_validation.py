import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold, StratifiedKFold
from sklearn.svm import SVC

from svmbench import Kernel, SVMClassifierCV
from svmbench.core.memory import memory_limit
from svmbench.selection.folds import stratified_folds
from svmbench.selection.scores import balanced_accuracy, roc_auc
from svmbench.selection.search import Candidate, choose, on_edge

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
CS = [0.1, 1, 30]


def data(classes=2, features=6, rows=300):
    shares = [0.7, 0.3] if classes == 2 else None
    return make_classification(rows, features, n_informative=4, n_classes=classes, weights=shares, random_state=0)


def scores_by_setting(search):
    results = search.cv_results_
    return {(p["C"], p.get("gamma")): s for p, s in zip(results["params"], results["mean_test_score"], strict=True)}


@pytest.mark.parametrize(
    ("kernel", "classes", "features", "settings"),
    [
        ("rbf", 2, 6, {}),
        ("rbf", 4, 6, {}),
        ("rbf", 3, 50, {}),
        ("rbf", 2, 150, {"scoring": "roc_auc"}),
        ("rbf", 2, 6, {"scoring": "balanced_accuracy", "class_weight": "balanced"}),
        ("rbf", 2, 6, {"class_weight": {1: 4}}),
        ("rbf", 3, 6, {"solver": "interior-point"}),
        ("poly", 2, 50, {}),
        ("linear", 3, 6, {}),
        ("linear", 3, 6, {"solver": "smo"}),
    ],
)
def test_scores_match_a_grid_search_over_libsvm(kernel, classes, features, settings):
    X, y = data(classes, features)
    gammas = [0.1 / features, 1 / features]
    peer = SVC(kernel=kernel, coef0=1, tol=1e-6, class_weight=settings.get("class_weight"))
    grid = {"C": CS} | ({} if kernel == "linear" else {"gamma": gammas})
    expected = GridSearchCV(peer, grid, cv=FOLDS, scoring=settings.get("scoring")).fit(X, y)
    found = SVMClassifierCV(kernel, CS, gammas, FOLDS, cv_gap=1e-5, **settings).fit(X, y)
    assert scores_by_setting(found) == pytest.approx(scores_by_setting(expected), abs=0.007)
    assert found.best_score_ == pytest.approx(expected.best_score_, abs=0.007)


def test_it_works_when_the_kernel_matrix_does_not_fit():
    X, y = data(features=120, rows=2400)
    search = SVMClassifierCV(Cs=[1, 10], gammas=[0.003], cv=FOLDS)
    expected = scores_by_setting(search.fit(X, y))
    with memory_limit(10):
        assert scores_by_setting(search.fit(X, y)) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("features", [5, 60])
def test_held_out_labels_do_not_leak_through_the_shared_matrix(features):
    random = np.random.default_rng(0)
    search = SVMClassifierCV(Cs=[1, 1000]).fit(random.normal(size=(800, features)), np.arange(800) % 2)
    assert search.cv_results_["mean_test_score"] == pytest.approx(0.5, abs=0.07)


def test_sorted_labels_get_stratified_shuffled_folds():
    labels = np.repeat(["a", "b"], [80, 20])
    folds = stratified_folds(labels, 5, seed=0)
    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(100))
    for train, held_out in folds:
        assert (labels[held_out] == "b").sum() == 4
        assert sorted([*train, *held_out]) == list(range(100))
        assert len(set(np.diff(held_out))) > 3


@pytest.mark.parametrize(("classes", "groups"), [(2, 40), (3, 290), (12, 100)])
def test_grouped_folds_are_those_of_scikit_learn(classes, groups):
    random = np.random.default_rng(classes)
    labels, names = random.integers(classes, size=300), random.integers(groups, size=300)
    expected = StratifiedGroupKFold(5, shuffle=True, random_state=3).split(labels, labels, names)
    found = stratified_folds(labels, 5, 3, names)
    assert [fold[1].tolist() for fold in found] == [fold[1].tolist() for fold in expected]


def test_very_many_groups_stay_whole_and_stratified():
    groups = np.random.default_rng(0).integers(200_000, size=100_000)
    labels = groups % 10 == 0
    for train, held_out in stratified_folds(labels, 5, 0, groups):
        assert not np.intersect1d(groups[train], groups[held_out]).size
        assert np.bincount(labels[held_out]) == pytest.approx(np.bincount(labels) / 5, abs=10)


@pytest.mark.parametrize("scoring", ["auto", "balanced_accuracy", "roc_auc"])
@pytest.mark.parametrize("sizes", [(10, 2), (10, 1), (10, 10, 1), (2, 1)])
@pytest.mark.parametrize("grouped", [False, True])
def test_a_class_with_fewer_rows_than_folds_stops_nothing(sizes, scoring, grouped):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = labels[:, None] + np.linspace(0, 0.1, len(labels))[:, None]
    search = SVMClassifierCV(Cs=[100], gammas=[1], cv=2 if sum(sizes) == 3 else 5, scoring=scoring)
    search.fit(X, labels, groups=np.arange(len(X)) if grouped else None)
    assert search.predict(X).tolist() == labels.tolist()
    if scoring == "auto":  # a class's only row can't be predicted while it is held out
        assert (search.best_score_ < 1) == (1 in sizes)


def candidate(C, gamma, *scores):
    return Candidate(Kernel("rbf", gamma), C, scores, "solved")


def test_ties_go_to_the_simpler_model():
    tied = [candidate(10, 0.1, 0.1, 0.2, 0.3), candidate(1, 1.0, 0.3, 0.2, 0.1), candidate(1, 0.5, 0.2, 0.3, 0.1)]
    assert choose(tied, "best") is tied[2]


def test_the_one_standard_error_rule():
    # The best has mean 0.9 and standard error 0.1/√3 = 0.058.
    grid = [candidate(0.1, 1.0, 0.84, 0.84, 0.84), candidate(1, 1.0, 0.85, 0.85, 0.85), candidate(10, 1.0, 0.8, 0.9, 1)]
    assert (choose(grid, "best").C, choose(grid, "one-se").C) == (10, 1)
    assert [on_edge(one, grid) for one in grid] == [("C",), (), ("C",)]


def test_weighted_scores_match_scikit_learn():
    random = np.random.default_rng(0)
    truth, weights = (random.random(200) < 0.3).astype(int), random.random(200)
    scores = np.round(random.normal(size=200) + truth, 1)
    assert roc_auc(truth, scores, weights) == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    expected = balanced_accuracy_score(truth, scores > 0, sample_weight=weights)
    assert balanced_accuracy(truth, scores > 0, weights) == pytest.approx(expected)
