import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from svmbench import InputError, Kernel, SVMClassifierCV
from svmbench.core.memory import memory_limit
from svmbench.selection.folds import stratified_folds
from svmbench.selection.scores import SCORES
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


def test_groups_stay_in_one_fold():
    groups = np.arange(60) // 3
    for train, held_out in stratified_folds(np.arange(60) % 2, 4, 0, groups):
        assert not set(groups[train]) & set(groups[held_out])


def test_a_class_with_fewer_rows_than_folds_is_named():
    with pytest.raises(InputError, match="'rare' has 2 rows"):
        SVMClassifierCV().fit(np.arange(12.0)[:, None], ["common"] * 10 + ["rare"] * 2)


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
    assert SCORES["roc_auc"](truth, scores, weights) == pytest.approx(
        roc_auc_score(truth, scores, sample_weight=weights)
    )
    expected = balanced_accuracy_score(truth, scores > 0, sample_weight=weights)
    assert SCORES["balanced_accuracy"](truth, scores > 0, weights) == pytest.approx(expected)
