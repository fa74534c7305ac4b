"""What is skipped is as small as is claimed, and fits that skip are right by a check that doesn't."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from svmbench import Kernel, Problem, Solution, certify
from svmbench.core import neighbourhoods
from svmbench.core.neighbourhoods import Leaves, near_product
from svmbench.core.space import Space
from svmbench.solvers.builtin.smo import rounds
from tests.solvers.support import solved

N = 5000


def clustered(n, seed=0):
    """Three numbers and a category, of which some values are rare."""
    random = np.random.default_rng(seed)
    return np.hstack([random.random((n, 3)), np.eye(45)[np.minimum(random.geometric(0.25, n), 44)]])


SHAPES = {
    "categories": lambda: clustered(N),
    "rotated": lambda: clustered(N) @ np.linalg.qr(np.random.default_rng(1).normal(size=(48, 48)))[0],
    "one sheet": lambda: np.random.default_rng(0).random((N, 2)) * 7,
    "repeated rows": lambda: clustered(6).repeat(N // 6, axis=0),
    "far apart": lambda: clustered(N)[:, :3] + 1e4 * (np.arange(N) % 9)[:, None],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_leaves_that_are_not_near_hold_no_rows_within_reach(shape):
    X = SHAPES[shape]()
    rows = Space.of(X, Kernel("rbf", 20))[1]
    ours, theirs = Leaves.of(rows[:3000]), Leaves.of(rows[2500:])
    distances = cdist(X[:3000][ours.order], X[2500:][theirs.order])
    for reach in (0.05, 0.5, 1.4):
        is_skipped = ~ours.near(theirs, reach)[np.ix_(ours.leaf, theirs.leaf)]
        assert distances[is_skipped].min(initial=np.inf) >= reach
        assert reach > 1 or is_skipped.mean() > 0.4


def test_a_product_skips_only_where_the_kernel_is_local():
    X, coef = clustered(N), np.random.default_rng(0).normal(size=(N, 2))
    for gamma, skips in ((1, False), (20, True)):
        space, rows = Space.of(sparse.csr_array(X), Kernel("rbf", gamma))
        values, largest_skipped = near_product(space, rows, rows, coef)
        assert (largest_skipped > 0) == skips
        np.testing.assert_allclose(values[::9], rbf_kernel(X[::9], X, gamma) @ coef, atol=1e-11)


def test_the_certificate_pays_for_what_it_skips(monkeypatch):
    """With a cut-off far too coarse for the values, the bounds must still hold."""
    X = SHAPES["one sheet"]()
    problem = Problem(X, np.where(np.arange(N) % 2, 1, -1), 1e-3, Kernel("rbf", 3))
    proposal = Solution(np.full(N, 1e-3))
    exact = certify(problem, proposal, 0.5)
    monkeypatch.setitem(neighbourhoods.NEGLIGIBLE, 8, 1e-3)
    coarse = certify(problem, proposal, 0.5)
    assert coarse.dual <= exact.dual - 0.4e-3 * 5**2
    assert coarse.primal >= exact.primal + 0.9e-3 * 5**2


@pytest.mark.parametrize(
    ("shape", "epsilon", "threads", "gap"),
    [
        ("categories", None, 1, 1e-8),
        ("rotated", 0.1, 2, 1e-4),
        ("one sheet", None, 3, 1e-5),
        ("far apart", None, 1, 1e-5),
    ],
)
def test_a_fit_by_neighbourhoods_meets_its_gap_by_the_whole_matrix(shape, epsilon, threads, gap, monkeypatch):
    X, C, gamma = SHAPES[shape](), 3, 20
    z = np.sin(5 * X[:, 0]) + 0.3 * np.random.default_rng(1).normal(size=N)
    y, more = (np.sign(z), {}) if epsilon is None else (z, {"loss": "epsilon-insensitive", "epsilon": epsilon})
    problem = Problem(X, y, C, Kernel("rbf", gamma), **more)
    sweeps, plan = [], rounds.plan_sweep
    monkeypatch.setattr(rounds, "plan_sweep", lambda *given: sweeps.append(given) or plan(*given))
    monkeypatch.setattr(rounds, "_SWEPT_FREE", -1)
    monkeypatch.setattr(rounds, "_LOCAL_FROM", -1)
    result = solved(problem, "smo", gap, threads=threads)
    assert sweeps

    beta, used = result.coef, result.coef != 0
    f = np.exp(-gamma * cdist(X, X[used], "sqeuclidean")) @ beta[used]
    shortfalls = 1 - y * (f + result.intercept) if epsilon is None else np.abs(y - f - result.intercept) - epsilon
    primal = beta @ f / 2 + C * np.maximum(shortfalls, 0).sum()
    dual = beta @ y - (epsilon or 0) * np.abs(beta).sum() - beta @ f / 2
    assert abs(beta.sum()) < 1e-9
    assert np.abs(beta).max() <= C
    assert result.dual <= dual <= primal <= result.primal <= result.dual / (1 - gap)
