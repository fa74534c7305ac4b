import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification, make_friedman1
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedGroupKFold, StratifiedKFold
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC, SVR

from svmbench import Kernel, SVMClassifierCV, SVMRegressorCV
from svmbench.core.memory import memory_limit
from svmbench.selection.folds import stratified_folds
from svmbench.selection.scores import balanced_accuracy, compare_kernels, roc_auc
from svmbench.selection.search import Candidate, choose, on_edge

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
CS = [0.1, 1, 30]


def data(classes=2, features=6, rows=300):
    shares = [0.7, 0.3] if classes == 2 else None
    return make_classification(rows, features, n_informative=4, n_classes=classes, weights=shares, random_state=0)


def scores_by_setting(search):
    results = search.cv_results_
    return {
        (p["C"], p.get("gamma"), p.get("epsilon")): s
        for p, s in zip(results["params"], results["mean_test_score"], strict=True)
    }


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


@pytest.mark.parametrize("scoring", ["neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_regression_scores_match_a_grid_search_over_libsvm(kernel, scoring):
    (X, z), folds = make_friedman1(200, noise=1, random_state=0), KFold(3, shuffle=True, random_state=0)
    grid = {"C": CS, "epsilon": [0.1, 2]} | ({"gamma": [0.3]} if kernel == "rbf" else {})
    expected = GridSearchCV(SVR(kernel=kernel, tol=1e-6), grid, cv=folds, scoring=scoring).fit(X, z)
    found = SVMRegressorCV(kernel, CS, [0.3], folds, epsilons=[0.1, 2], scoring=scoring, cv_gap=1e-7).fit(X, z)
    assert scores_by_setting(found) == pytest.approx(scores_by_setting(expected), abs=0.01)


def rare_positives(shift, rows=1500, seed=0):
    random = np.random.default_rng(seed)
    y = random.random(rows) < 0.03
    return random.normal(size=(rows, 4)) + shift * y[:, None] * [1, 0, 0, 0], y


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_rare_class_with_signal_is_found(kernel):
    # Two deviations apart, the best balanced accuracy is Φ(1) = 84%, and few rows are likelier positive than not.
    (X, y), (new, truth) = rare_positives(2), rare_positives(2, 20_000, seed=1)
    search = SVMClassifierCV(kernel, Cs=[0.01, 1, 10], gammas=[0.03, 0.3]).fit(X, y)
    assert search.scoring_ == "balanced_accuracy"
    assert balanced_accuracy_score(truth, search.predict(new)) > 0.78
    by_accuracy = search.set_params(scoring="accuracy").fit(X, y)
    assert (by_accuracy.scoring_, by_accuracy.balanced_) == ("accuracy", False)
    assert by_accuracy.score(new, truth) > 0.96


@pytest.mark.parametrize("shift", [0, 6])
def test_accuracy_decides_if_a_rare_class_is_noise_or_is_easy(shift):
    search = SVMClassifierCV(Cs=[0.01, 1, 10], gammas=[0.03, 0.3]).fit(*rare_positives(shift))
    assert (search.scoring_, search.balanced_) == ("accuracy", False)


def test_copies_of_a_row_stay_in_one_fold():
    X, y = np.tile(np.random.default_rng(0).normal(size=(100, 5)), (4, 1)), np.arange(400) % 2
    search = SVMClassifierCV(Cs=[100], gammas=[3])
    assert search.fit(X, y).best_score_ < 0.65
    assert search.set_params(group_copies=False).fit(X, y).best_score_ > 0.95


def test_a_transformer_is_fitted_inside_each_fold():
    X, y = np.random.default_rng(0).normal(size=(100, 3000)), np.arange(100) % 2
    leaky = SVMClassifierCV("linear", [1]).fit(SelectKBest(k=20).fit_transform(X, y), y)
    honest = SVMClassifierCV("linear", [1], transformer=SelectKBest(k=20)).fit(X, y)
    assert leaky.best_score_ > 0.75
    assert honest.best_score_ < 0.65
    assert honest.predict(X).tolist() == leaky.predict(honest.transformer_.transform(X)).tolist()


def test_a_transformer_may_take_a_table_with_text():
    table = pd.DataFrame({"colour": ["red", "blue", "green"] * 20, "noise": np.arange(60)})
    transformer = make_column_transformer((OneHotEncoder(), ["colour"]))
    search = SVMClassifierCV(Cs=[10], transformer=transformer).fit(table, table["colour"] == "red")
    assert search.predict(table[:3]).tolist() == [True, False, False]


@pytest.mark.parametrize(("shares", "slack"), [([0.5, 0.5], 1.05), ([0.85, 0.15], 1.08), ([0.4, 0.3, 0.2, 0.1], 1.08)])
def test_probabilities_are_near_the_true_ones_and_agree_with_the_class(shares, slack):
    random = np.random.default_rng(0)
    y, centres = random.choice(len(shares), 11_000, p=shares), 1.5 * np.eye(len(shares))
    X = random.normal(size=(len(y), len(shares))) + centres[y]
    true = shares * np.exp(X @ centres)
    search = SVMClassifierCV("linear", Cs=[0.1, 1]).fit(X[:1000], y[:1000])
    found = search.predict_proba(X)
    assert found.sum(axis=1) == pytest.approx(1)
    assert found.argmax(axis=1).tolist() == search.predict(X).tolist()
    assert log_loss(y, found) < slack * log_loss(y, true / true.sum(axis=1, keepdims=True))


def test_the_log_loss_rule_prefers_the_better_probabilities_among_equal_scores():
    # The narrow kernel gets the sides right too, but its decisions say little about the distance from the boundary.
    random = np.random.default_rng(0)
    y = random.integers(2, size=600)
    X = random.normal(size=(600, 1)) + 2 * y[:, None]
    search = SVMClassifierCV(Cs=[10], gammas=[0.01, 3], rule="log-loss").fit(X, y)
    assert search.best_params_["gamma"] == 0.01
    assert search.set_params(rule="best").fit(X, y).best_params_["gamma"] == 3


def test_the_paired_test_is_students_with_a_wider_variance():
    first, second = np.random.default_rng(0).normal([[0.9], [0.85]], 0.02, (2, 5))
    (found,) = compare_kernels({"linear": second, "rbf": first}, test_share=0.2)
    t = stats.ttest_rel(first, second).statistic / np.sqrt(1 + 5 * 0.2 / 0.8)
    assert (found.best, found.p) == ("rbf", pytest.approx(2 * stats.t.sf(t, 4)))
    assert not compare_kernels({"a": [0.97] * 3, "b": [0.94] * 3}, 0.25, resolution=0.03)[0].is_clear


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
