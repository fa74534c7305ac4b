import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from svmbench import InputError, Kernel, Problem, SVMClassifier, SVMClassifierCV, SVMRegressor, SVMRegressorCV, solve

X, y = load_iris(return_X_y=True)
PATIENTS, PROGRESS = (part[:200] for part in load_diabetes(return_X_y=True))


# The checks of sample weights compare decisions to 7 digits, which takes a tight gap.
@parametrize_with_checks(
    [
        SVMClassifier(gap=1e-10),
        SVMClassifier(kernel="linear", gap=1e-10),
        SVMClassifierCV(Cs=[1, 10], gammas=["scale"], cv=2, gap=1e-10, cv_gap=1e-10),
        SVMRegressor(gap=1e-10),
        SVMRegressorCV(Cs=[1, 10], gammas=["scale"], epsilons=[0.1], cv=2, gap=1e-10),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("class_weight", [None, "balanced", {3: 0.05, 8: 5}])
def test_ten_classes_are_predicted_as_by_libsvm(class_weight, kernel):
    rows, labels = load_digits(return_X_y=True)
    train, test = sparse.csr_matrix(rows[:400] / 16), rows[400:900] / 16
    settings = {"kernel": kernel, "C": 0.5, "coef0": 1, "class_weight": class_weight}
    ours, peer = SVMClassifier(gap=1e-8, **settings), SVC(tol=1e-7, **settings)
    found, expected = (model.fit(train, labels[:400]).predict(test) for model in (ours, peer))
    assert (found != expected).sum() <= 1
    assert np.abs(ours.n_support_ - peer.n_support_).max() <= 1


def assert_same_attributes(ours, peer, rows, tolerance):
    assert ours.support_.tolist() == peer.support_.tolist()
    assert ours.n_support_.tolist() == peer.n_support_.tolist()
    assert np.shape(ours.n_iter_) == np.shape(peer.n_iter_)
    assert np.sum(ours.n_iter_) > 0
    names = ["dual_coef_", "intercept_", *["coef_"] * (peer.kernel == "linear")]
    for name in names + ["support_vectors_"] * isinstance(peer.kernel, str):
        assert getattr(ours, name).shape == getattr(peer, name).shape
        np.testing.assert_allclose(getattr(ours, name), getattr(peer, name), atol=tolerance, err_msg=name)
    method = "decision_function" if hasattr(peer, "classes_") else "predict"
    np.testing.assert_allclose(getattr(ours, method)(rows), getattr(peer, method)(rows), atol=tolerance)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "precomputed", laplacian_kernel])
def test_the_attributes_have_the_layout_and_signs_of_svc(kernel, classes):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=60)
    rows = random.normal(size=(60, 5)) + np.eye(5)[labels]
    rows = rbf_kernel(rows) if kernel == "precomputed" else rows
    settings = {"kernel": kernel, "gamma": "auto", "coef0": 1, "decision_function_shape": "ovo"}
    ours, peer = SVMClassifier(gap=1e-11, **settings), SVC(tol=1e-9, **settings)
    assert_same_attributes(ours.fit(rows, labels), peer.fit(rows, labels), rows, 1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_regression_is_that_of_svr(kernel):
    weights = np.random.default_rng(0).integers(1, 4, 200)
    settings = {"kernel": kernel, "C": 30, "epsilon": 20, "coef0": 1, "gamma": 40}
    ours, peer = SVMRegressor(gap=1e-11, **settings), SVR(tol=1e-9, **settings)
    assert_same_attributes(ours.fit(PATIENTS, PROGRESS, weights), peer.fit(PATIENTS, PROGRESS, weights), PATIENTS, 0.02)
    ours.fit(sparse.csr_array(PATIENTS), PROGRESS, weights)
    np.testing.assert_allclose(ours.predict(sparse.csr_array(PATIENTS)), peer.predict(PATIENTS), atol=0.02)


def test_the_squared_loss_solves_the_ridge_equations():
    K, C, ones = rbf_kernel(PATIENTS, gamma=20), 3.0, np.ones((200, 1))
    *coef, b = np.linalg.solve(np.block([[K + np.eye(200) / (2 * C), ones], [ones.T, 0]]), [*PROGRESS, 0])
    model = SVMRegressor(C=C, gamma=20, loss="squared", gap=1e-12).fit(PATIENTS, PROGRESS)
    np.testing.assert_allclose(model.predict(PATIENTS), K @ coef + b, atol=1e-3)


@pytest.mark.parametrize("loss", ["epsilon-insensitive", "squared"])
def test_the_default_grids_of_regression_suit_any_unit(loss):
    plain, scaled = (SVMRegressorCV(loss=loss, cv=3).fit(PATIENTS, z) for z in (PROGRESS, 1e9 + 1e4 * PROGRESS))
    np.testing.assert_allclose((scaled.predict(PATIENTS) - 1e9) / 1e4, plain.predict(PATIENTS), atol=1)
    assert -plain.best_score_ < 0.8 * PROGRESS.std()


def test_a_constant_target_is_predicted():
    model = SVMRegressorCV(Cs=[1], cv=2).fit(X, np.full(150, 7.1))
    assert model.predict(X[:2]) == pytest.approx([7.1, 7.1])
    assert (model.status_, len(model.support_)) == ("solved", 0)


def test_the_logistic_loss_gives_the_probabilities_of_logistic_regression():
    ours = SVMClassifier(kernel="linear", loss="logistic", gap=1e-12).fit(X, y == 2)
    peer = LogisticRegression(tol=1e-10, solver="newton-cg").fit(X, y == 2)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-5)
    assert not hasattr(SVMClassifier(), "predict_proba")


def test_verbose_reports_progress(capsys):
    SVMClassifierCV(Cs=[1]).fit(X, y)
    assert "Cross-validating" not in capsys.readouterr().err
    SVMClassifierCV(Cs=[1], verbose=True).fit(X, y)
    assert "(6 of 6)" in capsys.readouterr().err


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("kind", [SVMClassifier, SVMClassifierCV, SVMRegressor, SVMRegressorCV])
def test_features_too_large_to_square_are_refused(kind, kernel):
    with pytest.raises(InputError, match="scale the features"):
        kind(kernel=kernel).fit(X * 1e200, y)


def test_the_objectives_add_up_over_the_pairs_and_the_gap_is_the_worst():
    model = SVMClassifier("subgradient", gamma=0.5, gap=0.05).fit(X, y)
    pairs = [
        solve(Problem(X[y != out], np.repeat([-1, 1], 50), 1, Kernel("rbf", 0.5)), "subgradient", 0.05)
        for out in (2, 1, 0)
    ]
    assert model.primal_ == pytest.approx(sum(pair.primal for pair in pairs))
    assert model.gap_ == pytest.approx(max(pair.gap for pair in pairs))
    assert model.margin_ == pytest.approx(min(pair.margin for pair in pairs))


def test_a_pipeline_is_pickled_with_its_support_vectors_only():
    rows, labels = np.random.default_rng(0).normal(size=(4000, 10)), np.array(["no", "yes"] * 2000)
    rows[1::2] += 3
    pipeline = make_pipeline(StandardScaler(), SVMClassifierCV(Cs=[1, 10], gammas=[0.01])).fit(rows, labels)
    stored = pickle.dumps(pipeline)
    assert pickle.loads(stored).predict(rows).tolist() == labels.tolist()
    assert len(stored) < rows.nbytes / 10


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kernel", ["rbf", "monomials"])
def test_predicting_in_batches_changes_nothing(kernel, classes, monkeypatch):
    model = SVMClassifier(kernel=kernel, degree=2).fit(X, y % classes)
    whole = model.decision_function(X)
    monkeypatch.setattr("svmbench.core.model._BATCH_CELLS", 70)
    np.testing.assert_allclose(model.decision_function(X), whole, atol=1e-10)


def test_a_fit_that_falls_short_warns():
    with pytest.warns(ConvergenceWarning, match="short of 1e-09"):
        model = SVMClassifier("subgradient", gap=1e-9, solver_params={"epochs": 3}).fit(X, y)
    assert model.status_ == "inaccurate"


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVMClassifier(kernel="linear", C=np.inf), "can't be separated"),
        (SVMClassifier("coordinate-descent"), "only these kernels"),
        (SVMClassifier(class_weight={"setosa": 2}), "the classes are"),
        (SVMClassifierCV(Cs=10), "list of values"),
        (SVMClassifierCV(scoring="auc"), "roc_auc"),
        (SVMClassifier(decision_function_shape="ova"), "ovo, ovr"),
        (SVMClassifier(loss="epsilon-insensitive"), "hinge"),
        (SVMRegressor(loss="hinge"), "epsilon-insensitive"),
        (SVMRegressor(epsilon=-1), "epsilon must"),
        (SVMRegressorCV(scoring="accuracy"), "r2"),
    ],
)
def test_what_cannot_be_fitted_is_explained(model, cause):
    with pytest.raises(InputError, match=cause):
        model.fit(X, y)


def test_importing_the_package_loads_no_heavy_library():
    heavy = "{'cvxopt', 'osqp', 'numba', 'pandas', 'sklearn', 'matplotlib'}"
    subprocess.run([sys.executable, "-c", f"import sys, svmbench; assert not {heavy} & set(sys.modules)"], check=True)
