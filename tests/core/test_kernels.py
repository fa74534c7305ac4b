import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels
from sklearn.svm import SVC

from svmbench import InputError, Kernel, Problem, register_kernel
from svmbench.core import kernels
from svmbench.core.lanes import REGISTER_BYTES
from svmbench.core.space import Space
from svmbench.core.threads import own_threads
from tests.solvers.support import HINGE_SOLVERS, ROUGH, blobs, solved


@pytest.fixture(autouse=True)
def own_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "_functions", {})


@pytest.mark.parametrize("kind", ["poly", "rbf"])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize(
    ("n", "d", "density"),
    [(1, 1, 1), (3, 2, 1), (67, 5, 1), (701, 3, 1), (333, 130, 1), (70, 1030, 1), (290, 900, 0.05)],
)
def test_blocks_and_products_match_scikit_learn(n, d, density, dtype, error, kind):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < density)
    kernel = Kernel(kind, 1 / (d * density))
    K = pairwise_kernels(X, metric=kind, **kernel.parameters)
    space, rows = Space.of(sparse.csr_array(X) if density < 1 else X, kernel, dtype)
    some, coef = random.permutation(n)[: n // 2 + 1], random.normal(size=(n // 2 + 1, 3))
    close = {"rtol": 0, "atol": error * K.max()}
    with own_threads(2):
        np.testing.assert_allclose(kernel.matrix(X, X), K, **close)
        np.testing.assert_allclose(space.block(rows, rows), K, **close)
        np.testing.assert_allclose(space.block(rows[some], rows), K[some], **close)
        np.testing.assert_allclose(space.block(rows, rows[some]), K[:, some], **close)
        np.testing.assert_allclose(space.diagonal(rows), K.diagonal(), **close)
        for columns in (coef, coef[:, 0]):
            np.testing.assert_allclose(space.product(rows, rows[some], columns) / n, K[:, some] @ columns / n, **close)


def test_the_loops_are_right_at_the_other_simd_width():
    tests = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "blocks_and_products or exponential or far_from"]
    width = {"SVMBENCH_REGISTER_BYTES": str(96 - REGISTER_BYTES)}
    ran = subprocess.run(tests, env=os.environ | width, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout


def test_the_exponential_is_right_to_rounding_over_its_range():
    x = np.linspace(0, 5, 4001)[:, None]
    space = Space(Kernel("rbf", 8.0), np.float64, None, False)
    rows = space.rows(x)
    np.testing.assert_allclose(space.block(rows, rows[:1]), np.exp(-8 * x**2), rtol=1e-13)


def test_close_points_far_from_the_others_keep_their_distance():
    gram = Problem([0, 1e8, 1e8 + 1], [1, -1, 1], kernel=Kernel("rbf", 1)).gram()
    assert gram[1].tolist() == pytest.approx([0, 1, np.exp(-1)], abs=1e-15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_clusters_far_from_each_other_keep_their_inner_distances(form):
    random = np.random.default_rng(0)
    near = np.round(random.normal(size=(150, 50)) * 16) / 128 * (random.random((150, 50)) < 0.2)
    X, coef = near + 2.0**30 * np.eye(50)[np.arange(150) % 2], random.normal(size=150)
    K = pairwise_kernels(near, metric="rbf", gamma=3) * (np.arange(150)[:, None] % 2 == np.arange(150) % 2)
    space, rows = Space.of(form(X), Kernel("rbf", 3))
    np.testing.assert_allclose(space.block(rows, rows), K, atol=1e-14)
    np.testing.assert_allclose(space.product(rows, rows, coef), K @ coef, atol=1e-13)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_rules_for_gamma_are_scikit_learns(form, gamma):
    X, y = blobs(0)
    X = form(np.where(X > 0, X + 3, 0))
    assert Problem(X, y, kernel=Kernel("rbf", gamma)).kernel.gamma == pytest.approx(SVC(gamma=gamma).fit(X, y)._gamma)


def test_the_monomials_agree_with_their_kernel():
    (X, y), probes = blobs(1), blobs(2, 9)[0]
    register_kernel("powers")(lambda A, B: sum((A @ B.T) ** order for order in (1, 2, 3)))
    mapped, implicit = (Problem(X, y, 0.1, kernel) for kernel in (Kernel("monomials", degree=3), "powers"))
    assert mapped.X.shape == (60, 3 + 9 + 27)
    np.testing.assert_allclose(mapped.gram(), implicit.gram(), atol=1e-10)
    one, other = (solved(problem, "auto", 1e-10).decision_function(probes) for problem in (mapped, implicit))
    assert one == pytest.approx(other, abs=1e-3)


def test_a_function_is_a_kernel_without_being_registered():
    (X, y), probes = blobs(1), blobs(2, 9)[0]
    kernel = pickle.loads(pickle.dumps(Kernel.of(laplacian_kernel)))
    expected = SVC(kernel=laplacian_kernel, tol=1e-8).fit(X, y).decision_function(probes)
    assert solved(Problem(X, y, 1, kernel), "smo").decision_function(probes) == pytest.approx(expected, abs=1e-3)
    assert kernel.kind not in kernels.kernel_kinds()


def test_a_map_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"monomials of 100 features.*poly kernel"):
        Problem(*blobs(0, 10, 100), kernel=Kernel("monomials", degree=9))


@pytest.mark.parametrize("solver", HINGE_SOLVERS)
def test_a_precomputed_matrix_gives_the_model_of_its_kernel(solver):
    (X, y), probes = blobs(3), blobs(4, 9)[0]
    gap = 1e-2 if solver in ROUGH else 1e-6
    result = solved(Problem(pairwise_kernels(X, metric="rbf"), y, 1, "precomputed"), solver, gap, time_limit=30)
    expected = SVC(gamma=1 / 3, tol=1e-8).fit(X, y).decision_function(probes)
    assert result.decision_function(pairwise_kernels(probes, X, "rbf")) == pytest.approx(expected, abs=3 * gap**0.5)


def test_an_indefinite_kernel_is_refused():
    register_kernel("sigmoid")(lambda A, B: np.tanh(A @ B.T - 1))
    with pytest.raises(InputError, match="indefinite"):
        Problem([[1, 1.5], [1.5, 1]], [1, -1], kernel="precomputed")
    for kernel in ("sigmoid", Kernel("poly", 1, coef0=-1)):
        with pytest.raises(InputError, match="indefinite"):
            Problem(*blobs(0), kernel=kernel)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": [1, 1]}, "one class"),
        ({"weights": [1, 0]}, "one class"),
        ({"X": [0, np.nan]}, "NaN in row 1"),
        ({"X": sparse.csr_array([[np.inf], [0]])}, "inf in row 0"),
        ({"X": [0, 1e200], "kernel": "rbf"}, "1e\\+200 in row 1.*scale the features"),
        ({"X": np.empty((0, 2)), "y": []}, "no rows"),
        ({"X": ["a", "b"]}, "real numbers"),
        ({"y": [0, 1]}, "−1 and \\+1"),
        ({"y": [1, -1, 1]}, "2 rows"),
        ({"C": 0}, "C must be a positive"),
        ({"C": np.nan}, "C must be a positive"),
        ({"C": 1, "nu": 1}, "not both"),
        ({"C": np.inf, "loss": "squared"}, "needs the hinge"),
        ({"weights": [1, -1]}, "not negative"),
        ({"kernel": "rfb"}, "'rbf'"),
        ({"kernel": "precomputed"}, "square"),
    ],
)
def test_a_bad_problem_is_refused_with_its_cause(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Problem(**{"X": [0, 1], "y": [-1, 1], **arguments})
