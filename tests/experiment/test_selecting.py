import math

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from svmbench.audit.methods import methods_paragraph
from svmbench.audit.verify import verify
from svmbench.config.sections import Sampling
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec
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
    assert (one[0].cv, one[0].cases[0].reference_solution) == (other[0].cv, other[0].cases[0].reference_solution)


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


@pytest.mark.parametrize("rare", [1, 2, 4])
def test_a_class_too_small_for_the_folds_does_not_stop_the_run(lab, rare):
    labels = np.array(["a"] * 20 + ["b"] * 20 + ["rare"] * rare)
    dataset = saved("few.npz", np.random.default_rng(0).normal(size=(len(labels), 2)), labels)
    assert set(lab.run(datasets=[dataset], C=[1, 10]).runs["status"]) == {"solved"}


def test_copies_of_coin_flips_stay_at_chance(lab):
    rng = np.random.default_rng(0)
    dataset = saved("copies.npz", np.tile(rng.normal(size=(300, 5)), (4, 1)), np.tile(rng.integers(2, size=300), 4))
    results = lab.run(datasets=[dataset], kernels={"kind": "rbf", "gamma": 10}, C=[1, 100], gaps=1e-2)
    assert results.cv["score"].between(0.35, 0.65).all() and results.runs["accuracy"].between(0.3, 0.7).all()


def test_rare_positives_are_found_beside_the_score_of_guessing(lab):
    rng = np.random.default_rng(0)
    y = (np.arange(2000) < 60).astype(int)
    results = lab.run(datasets=[saved("rare.npz", rng.normal(size=(2000, 4)) + 0.7 * y[:, None], y)], gaps=1e-2)
    (row,) = results.runs.itertuples()
    assert row.balanced and row.balanced_accuracy > 0.65 and row.baseline_accuracy == pytest.approx(0.97)
    assert not [finding for finding in verify(results) if finding.kind != "note"]


def test_regression_is_scored_in_the_users_unit_as_a_pipeline_is(lab):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 3))
    z = 1e6 + 1e3 * (np.sin(X[:, 0]) + 0.2 * rng.normal(size=150))
    files = {"path": saved("train.npz", X[:100], z[:100]), "test_path": saved("test.npz", X[100:], z[100:])}
    datasets = [{"task": "regression", **files}, {"name": "moons", "rows": 40}]
    results = lab.run(datasets=datasets, kernels={"kind": "rbf", "gamma": 0.3}, gaps=1e-8)
    row, other = results.runs.itertuples()
    assert (row.loss, other.loss, math.isnan(row.accuracy)) == ("epsilon-insensitive", "hinge", True)
    svr = make_pipeline(StandardScaler(), SVR(C=row.C, gamma=0.3, epsilon=row.epsilon, tol=1e-8))
    errors = (
        TransformedTargetRegressor(svr, transformer=StandardScaler()).fit(X[:100], z[:100]).predict(X[100:]) - z[100:]
    )
    assert (row.rmse, row.mae) == pytest.approx((np.sqrt(np.mean(errors**2)), np.abs(errors).mean()), rel=1e-3)
    assert row.baseline_rmse == pytest.approx(np.sqrt(np.mean((z[100:] - z[:100].mean()) ** 2)))
    assert not [finding for finding in verify(results) if finding.kind != "note"]


def test_with_no_test_rows_a_datasets_own_problem_is_solved_on_all_of_them(lab):
    X, y = make_moons(60, noise=0.3, random_state=0)
    dataset = {"path": saved("all.npz", X, y), "scale": "none", "C": 3, "kernels": {"kind": "rbf", "gamma": 0.5}}
    results = lab.run(datasets=[dataset], test_fraction=0, splits=None)
    (row,) = results.runs.itertuples()
    svc = SVC(C=3, gamma=0.5, tol=1e-9).fit(X, y)
    coef = svc.dual_coef_[0]
    assert row.dual == pytest.approx(np.abs(coef).sum() - coef @ rbf_kernel(X[svc.support_], gamma=0.5) @ coef / 2)
    assert (row.n_train, row.n_test, math.isnan(row.accuracy)) == (60, 0, True)
    assert (row.n_margin, row.alpha_not_unique) == (len(coef), False)
    assert "We fixed C = 3 and the rbf kernel's gamma = 0.5." in methods_paragraph(results)


def test_the_rows_on_or_inside_the_margin_do_not_depend_on_which_alpha_a_solver_finds(lab):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(400, 4)).astype(float)
    dataset = saved("bits.npz", X, (X[:, 0] + X[:, 1] + rng.normal(size=400) / 4 > 0.5).astype(int))
    runs = lab.run(datasets=[dataset], C=1, solvers=["smo", "interior-point"]).runs
    assert runs["n_support"].nunique() == 2 and runs["alpha_not_unique"].all()
    assert runs["n_margin"].nunique() == 1 and (runs["n_margin"] >= runs["n_support"]).all()


def test_solutions_beyond_the_room_given_are_left_out_and_verify_says_so(lab):
    datasets = [{"name": "small", "source": "moons", "rows": 20}, {"name": "moons", "rows": 4000}]
    results = lab.run(datasets=datasets, C=1, solutions_mb=0.0015)
    assert (results.folder / "solutions.npz").stat().st_size < 0.0015 * 2**20
    [finding] = [finding for finding in verify(results) if finding.kind != "note"]
    assert finding.kind == "unchecked" and "dataset=moons" in finding.place


def test_samples_are_stratified_nested_and_from_the_training_rows():
    data = SplitData(load_dataset(DatasetSpec.model_validate("breast_cancer")), Sampling())
    small, large, train = data.training_rows(0, 50), data.training_rows(0, 200), data.splits[0].train
    assert (len(small), len(large)) == (50, 200)
    assert set(small) < set(large) < set(train)
    assert data.dataset.labels[small].mean() == pytest.approx(data.dataset.labels[train].mean(), abs=1 / 50)
