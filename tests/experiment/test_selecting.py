import math

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmbench.config.sections import Sampling
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError
from svmbench.experiment.splitting import SplitData
from svmbench.selection.folds import stratified_folds


def saved(name, X, y):
    np.savez(name, X=X, y=y)
    return name


def test_scores_are_those_of_a_pipeline_fitted_inside_each_fold(lab):
    X, y = make_moons(120, noise=0.3, random_state=0)
    X[0, 0] = 60  # scaling on all the rows would be far from scaling on a fold without this one
    dataset = {"path": saved("train.npz", X, y), "test_path": saved("test.npz", X[:9], y[:9])}
    (selected,) = lab.select(datasets=[dataset], kernels={"kind": "rbf", "gamma": 2}, C=[1, 10])
    for row in selected.cv:
        pipeline = make_pipeline(StandardScaler(), SVC(C=row.C, gamma=2, tol=1e-8))
        expected = cross_val_score(pipeline, X, y, cv=stratified_folds(y, 5, seed=0)).mean()
        assert row.score == pytest.approx(expected, abs=1.1 / len(y))


def test_changing_the_test_rows_changes_nothing_that_is_selected(lab):
    X, y = make_moons(150, noise=0.3, random_state=1)
    train = saved("train.npz", X[:100], y[:100])
    tests = [saved("one.npz", X[100:], y[100:]), saved("other.npz", 1e3 * X[100:] + 50, 1 - y[100:])]
    one, other = (
        lab.select(datasets=[{"name": "d", "path": train, "test_path": test}], kernels="rbf") for test in tests
    )
    assert one == other


def test_random_labels_stay_at_chance(lab):
    rng = np.random.default_rng(0)
    dataset = saved("noise.npz", rng.normal(size=(600, 60)), rng.permutation(np.arange(600) % 2))
    results = lab.run(datasets=[dataset], kernels="rbf", C=[1, 100], splits=2, gaps=1e-2)
    assert results.cv["score"].between(0.4, 0.6).all()
    assert results.runs["accuracy"].mean() == pytest.approx(0.5, abs=0.1)


def test_a_kernel_matrix_gives_what_its_kernel_gives(lab):
    X, y = make_moons(80, noise=0.3, random_state=2)
    np.savez("gram.npz", K=rbf_kernel(X, gamma=2), y=y)
    datasets = [{"path": saved("rows.npz", X, y), "scale": "none"}, {"path": "gram.npz", "precomputed": True}]
    rows, gram = lab.select(datasets=datasets, kernels={"kind": "rbf", "gamma": 2}, C=[0.1, 10])
    assert [row.score for row in gram.cv] == pytest.approx([row.score for row in rows.cv], abs=1.1 / 60)
    assert gram.cases[0].reference_dual == pytest.approx(rows.cases[0].reference_dual, rel=1e-7)


def test_the_hard_margin_is_not_chosen_where_it_is_infeasible(lab):
    (selected,) = lab.select(datasets=[{"name": "moons", "rows": 80}], C=[1, math.inf], loss=["hinge", "squared"])
    assert [(row.loss, row.C, row.status, row.chosen) for row in selected.cv] == [
        ("hinge", 1, "solved", True),
        ("hinge", math.inf, "infeasible", False),
    ]
    assert [case.choice.C for case in selected.cases] == [1, 1]


def test_selecting_on_a_sample_is_stated(lab):
    (selected,) = lab.select(datasets=["moons"], C=[1, 10], selection={"max_rows": 50})
    assert "sample of 50 of the 226 training rows" in selected.notes[0]
    assert selected.cases[0].n_train == 226


def test_a_class_too_small_for_the_folds_is_named(lab):
    dataset = saved("few.npz", np.arange(44.0)[:, None] ** 0.5, np.array(["common"] * 40 + ["rare"] * 4))
    with pytest.raises(InputError, match=r"'rare' has 3 rows.*selection\.folds"):
        lab.select(datasets=[dataset])


def test_samples_are_stratified_nested_and_from_the_training_rows():
    data = SplitData(load_dataset(DatasetSpec.model_validate("breast_cancer")), Sampling())
    small, large, train = data.training_rows(0, 50), data.training_rows(0, 200), data.splits[0].train
    assert (len(small), len(large)) == (50, 200)
    assert set(small) < set(large) < set(train)
    assert data.dataset.labels[small].mean() == pytest.approx(data.dataset.labels[train].mean(), abs=1 / 50)
