"""Evaluation in other precisions than float64: pairs of floats against 60 digits, and float32 against the formula."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from scipy import sparse
from sklearn.svm import SVC

from svmbench import Kernel, Problem
from svmbench.core.evaluation import Evaluator
from tests.solvers.support import KERNELS, blobs

decimals = np.vectorize(lambda value: Decimal(float(value)) + Decimal(float(value - float(value))), otypes=[object])
FORMULAS = {
    Kernel("rbf", 0.7): lambda x, z: (-Decimal.from_float(0.7) * ((x - z) @ (x - z))).exp(),
    Kernel("rbf", 1e-7): lambda x, z: (-Decimal.from_float(1e-7) * ((x - z) @ (x - z))).exp(),
    Kernel("poly", 0.3, 3, 2.0): lambda x, z: (Decimal.from_float(0.3) * (x @ z) + 2) ** 3,
}


def rows_and_coef():
    random = np.random.default_rng(0)
    return random.normal(size=(24, 9)) * (random.random((24, 9)) < 0.6), 1e6 * random.normal(size=24)


def check(found, exact):
    assert (np.abs(decimals(found.values) - exact) <= decimals(found.errors)).all()
    assert (found.errors <= 1e-18 * found.magnitudes + 3 * np.finfo(np.longdouble).eps * np.abs(found.values)).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", FORMULAS, ids=str)
def test_kernel_sums_are_within_bounds_far_below_float64s(kernel, form):
    X, coef = rows_and_coef()
    found = Evaluator(Problem(form(X), np.sign(coef), 1, kernel), careful=True, terms=24).of_dual(coef)
    with localcontext(prec=60):
        check(found, np.array([[FORMULAS[kernel](x, z) for z in decimals(X)] for x in decimals(X)]) @ decimals(coef))


def test_a_linear_function_far_from_the_origin_keeps_its_digits():
    X, coef = rows_and_coef()
    evaluator = Evaluator(Problem(X + 1e8, np.sign(coef)), careful=True)
    found = evaluator.of_dual(coef - coef.mean())
    with localcontext(prec=60):
        centred = decimals(X + 1e8) - decimals(evaluator.space.centre)
        check(found, centred @ decimals(found.w))
        w = decimals(coef - coef.mean()) @ centred
        assert w @ w <= found.squared_norm_bound <= float(w @ w) * (1 + 1e-13)


@pytest.mark.parametrize("kernel", [KERNELS["rbf"], KERNELS["poly"]], ids=str)
def test_only_rows_without_loss_are_left_in_float32(kernel):
    X, y = blobs(0, 4000)
    peer = SVC(kernel=kernel.kind, **kernel.parameters).fit(X, y)
    coef = np.bincount(peer.support_, peer.dual_coef_[0], len(y))
    found, exact = Evaluator(Problem(X, y, 1, kernel)).of_dual(coef), peer.decision_function(X)
    is_rough = found.errors > 1e-6
    assert is_rough.mean() > 0.5
    assert (np.abs(found.values + peer.intercept_ - exact) <= found.errors).all()
    assert (y * exact - found.errors > 1)[is_rough].all()
