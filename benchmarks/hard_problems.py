"""Seeded problems that break solvers, and a check of every result in extended precision.

    python -m benchmarks.hard_problems [--count 2000] [--solver NAME ...] [--family NAME ...]

It fails if a solver crashes or overruns, if the check refutes a result, or if `auto` settles under 99% of a family.
"""

import argparse
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
from scipy import sparse

from svmbench import Kernel, Problem, Result, solve
from svmbench.core.arrays import Array, dense
from svmbench.core.model import LinearModel
from svmbench.core.task import Task, TaskCertificate
from svmbench.solvers.driver import TaskResult, solve_task
from svmbench.solvers.registry import all_solvers

GAP = 1e-4
LEAST_SHARE_OF_AUTO = 0.99
_OVERRUN_SECONDS = 5
_SKIPPING = ("auto", "smo")  # the solvers that skip kernel values; the others would only factor large matrices


def hard_problem(seed: int) -> Problem:
    """Two classes, with extreme scales, offsets, C and weights, duplicates and contradictions."""
    random = np.random.default_rng(seed)

    def chance(probability: float) -> bool:
        return bool(random.random() < probability)

    is_imbalanced = chance(0.05)
    n = 1001 if is_imbalanced else int(random.integers(4, 150))
    d = int(random.integers(n + 1, 2 * n + 2) if chance(0.15) and not is_imbalanced else random.integers(1, 15))
    y = np.where(random.random(n) < (0.0 if is_imbalanced else random.uniform(0.1, 0.9)), 1.0, -1.0)
    y[:2] = 1, -1
    X = random.normal(size=(n, d)) + random.choice([0, 0.5, 3]) * y[:, None] * random.normal(size=d)
    if chance(0.15):
        X = np.round(X)
    if chance(0.3):  # duplicates, which in half of the cases contradict one another
        copies, originals = random.integers(2, n, n // 3), random.integers(0, n, n // 3)
        X[copies] = X[originals]
        if not is_imbalanced:
            y[copies] = y[originals] * (random.choice([-1, 1], len(copies)) if chance(0.5) else 1)
    kind = str(random.choice(["linear", "rbf", "poly"], p=[0.4, 0.4, 0.2]))
    if chance(0.3):
        # A polynomial kernel is not invariant to a shift, and a larger one leaves no digits in float64.
        X += 10 ** random.uniform(0, 1 if kind == "poly" else 6) * random.choice([-1, 1], d)
    X *= 10 ** random.uniform(-6, 6, d if chance(0.3) else 1)
    gamma = 10 ** random.uniform(-2, 2 if kind == "rbf" else 0) / (X.var(axis=0).sum() or 1.0)
    kernel = Kernel(kind, gamma, degree=int(random.integers(2, 4)))
    C = math.inf if chance(0.08) else 10 ** random.uniform(-6, 8)
    weights = 10 ** random.uniform(-1, 1, n) if chance(0.15) else None
    return Problem(sparse.csr_array(X) if chance(0.15) else X, y, C, kernel, weights)


def hard_regression(seed: int) -> Problem:
    """The rows of `hard_problem`, with targets that are smooth, tied, constant or wild, at any scale and offset."""
    rows, random = hard_problem(seed), np.random.default_rng([seed, 1])
    X = dense(rows.X)
    trend = np.tanh((X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300) @ random.normal(size=X.shape[1]) / 3)
    z = trend + random.choice([0, 0.01, 1]) * random.normal(size=rows.n)
    z = [z, np.round(z), z + (random.random(rows.n) < 0.05) * 1e4, 0 * z][random.choice(4, p=[0.7, 0.15, 0.1, 0.05])]
    scale = 10 ** random.uniform(-9, 9)
    z = scale * (z + (random.random() < 0.3) * 10 ** random.uniform(0, 9))
    C = min(rows.C, 1e8)
    if random.random() < 0.25:
        return Problem(rows.X, z, C, rows.kernel, rows.weights, "squared", regression=True)
    epsilon = scale * random.choice([0, 0.01, 0.1, 0.5, 1e5], p=[0.15, 0.25, 0.35, 0.2, 0.05])
    return Problem(rows.X, z, C * scale, rows.kernel, rows.weights, "epsilon-insensitive", epsilon=epsilon)


def clustered_problem(seed: int) -> Problem:
    """Enough rows, in clusters far apart or under a kernel so narrow, that most kernel values are skipped."""
    random = np.random.default_rng([seed, 2])
    n, d, clusters = int(random.integers(4500, 6000)), int(random.integers(1, 6)), int(random.integers(20, 200))
    own = random.integers(0, clusters, n)
    spreads, distance = 10 ** random.uniform(-1, 0.3, (clusters, 1)), random.choice([0, 30, 300])
    X = distance * random.normal(size=(clusters, d))[own] + spreads[own] * random.normal(size=(n, d))
    z = np.sin(3 * X[:, 0]) + random.normal(size=n)
    if random.random() < 0.3:
        X[: n // 10] = X[-(n // 10) :]
    kernel = Kernel("rbf", 10 ** (random.uniform(-0.5, 1) if distance else random.uniform(1.5, 4)))
    X, C = X + random.choice([0, 1e4]), 10 ** random.uniform(-1, 2)
    if random.random() < 0.3:
        return Problem(X, z, C, kernel, loss="epsilon-insensitive")
    return Problem(X, np.sign(z), C, kernel)


def many_classes(seed: int) -> Task:
    """The rows of `hard_problem`, in up to 30 classes of very different sizes, some of them of one row."""
    rows, random = hard_problem(seed), np.random.default_rng([seed, 3])
    k = min(int(random.integers(3, 31 if rows.n < 200 else 6)), rows.n)
    labels = random.choice(k, rows.n, p=random.dirichlet(np.full(k, random.choice([0.3, 10]))))
    labels[:k] = np.arange(k)
    if random.random() < 0.5:  # classes that follow the first feature
        labels = np.sort(labels)[np.argsort(np.argsort(dense(rows.X)[:, 0]))]
    return Task(rows.X, labels, min(rows.C, 1e8), rows.kernel, rows.weights)


class _Textbook:
    """Functions on some rows, by the plain formulas in extended precision. It uses none of svmbench's."""

    def __init__(self, X: Array, kernel: Kernel) -> None:
        self._kernel, X = kernel, X.astype(np.longdouble)
        self._centre = X.mean(axis=0) * (kernel.kind != "poly")
        self.X = X - self._centre

    def gram(self, rows: Array | slice = slice(None)) -> Array:
        X, kernel = self.X, self._kernel
        if kernel.kind == "poly":
            return (float(kernel.gamma) * (X[rows] @ X.T) + kernel.coef0) ** kernel.degree
        exponents = -float(kernel.gamma) * np.array([((X - x) ** 2).sum(axis=1) for x in X[rows]])
        return np.exp(exponents, where=exponents > -750, out=np.zeros_like(exponents))  # the rest is below float64

    def of_coef(self, coef: Array) -> tuple[Array, Any]:
        """f on the rows, and ‖f‖²."""
        if self._kernel.kind == "linear":
            return self.of_w(coef @ self.X)
        f, used = np.zeros(len(coef), np.longdouble), np.flatnonzero(coef)
        for first in range(0, len(used), 256):
            f += coef[used[first : first + 256]] @ self.gram(used[first : first + 256])
        return f, coef @ f

    def of_w(self, w: Array) -> tuple[Array, Any]:
        w = w.astype(np.longdouble)
        return self.X @ w + self._centre @ w, w @ w


def refutation(problem: Problem, result: Result, gap: float) -> str | None:
    """Why a `solved` or `infeasible` result is wrong."""
    book, y = _Textbook(dense(problem.X), problem.kernel), problem.y.astype(np.longdouble)
    if result.status == "infeasible":
        is_linear = problem.kernel.kind == "linear"
        return _refuted_witness(result.alpha, y, book.X if is_linear else None, None if is_linear else book.gram())
    f, norm = book.of_coef(result.coef) if result.w is None else book.of_w(result.w)
    residuals = (y - result.intercept) - f
    if problem.is_hard_margin and (y * residuals).max() > 1e-12:
        return f"a margin is only {1 - (y * residuals).max()}"
    primal = norm / 2 + (0 if problem.is_hard_margin else problem.upper @ _losses(problem, residuals))
    if primal > result.primal * (1 + 1e-12):
        return f"the model's objective is {primal}, above {result.primal}"
    if result.alpha is None:
        return None
    beta = result.alpha.astype(np.longdouble) * (1 if problem.is_regression else y)
    is_outside = problem.loss != "squared" and (np.abs(beta) > problem.upper).any()
    if (
        is_outside
        or (problem.loss == "hinge" and result.alpha.min() < 0)
        or abs(beta.sum()) > 1e-13 * np.abs(beta).sum()
    ):
        return "α is not feasible"
    same = result.w is None and np.array_equal(beta, result.coef)
    dual = _gain(problem, beta) - (norm if same else book.of_coef(beta)[1]) / 2
    if dual < result.dual - 1e-12 * primal or primal - dual > gap * primal * (1 + 1e-6):
        return f"the dual is {dual}, not {result.dual}"
    return None


def _losses(problem: Problem, residuals: Array) -> Array:
    if problem.loss == "hinge":
        return np.maximum(problem.y * residuals, 0)
    return residuals**2 if problem.loss == "squared" else np.maximum(np.abs(residuals) - problem.epsilon, 0)


def _gain(problem: Problem, beta: Array) -> float:
    """The dual without −½βᵀKβ. As Σβ = 0, any constant may be taken off the targets."""
    z = problem.y.astype(np.longdouble)
    linear = (z - np.median(z) * problem.is_regression) @ beta
    if problem.loss == "squared":
        return linear - np.sum(beta**2 / (4 * problem.upper))
    return linear - problem.epsilon * np.abs(beta).sum()


def task_refutation(task: Task, certificate: TaskCertificate, gap: float) -> str | None:
    """Why a solved task of many classes is wrong, judged by the model that it predicts with and by its coefficients."""
    X, model, expansion = dense(task.whole.X), certificate.predictor.model, certificate.expansion
    assert expansion is not None
    table, primals = np.zeros((len(task.classes) - 1, len(X))), []
    table[:, expansion.rows] = expansion.coef
    for place, (a, b) in enumerate(combinations(range(len(task.classes)), 2)):
        rows = np.flatnonzero((task.codes == a) | (task.codes == b))
        y, upper = np.where(task.codes[rows] == b, 1, -1), task.whole.upper[rows]
        book, beta = _Textbook(X[rows], task.kernel), table[np.where(y > 0, a, b - 1), rows].astype(np.longdouble)
        f, norm = book.of_w(model.w[:, place]) if isinstance(model, LinearModel) else book.of_coef(beta)
        primals.append(norm / 2 + upper @ np.maximum(1 - y * (f + certificate.intercepts[place]), 0))
        floor = primals[-1] * (1 - gap * (1 + 1e-6))
        # Where the model is a primal point of the solver's, the α is only in the pair's own certificate.
        if _hinge_dual(book, beta * y, y, upper) < floor:
            dual = _hinge_dual(book, np.asarray(certificate.pairs[place].alpha, np.longdouble), y, upper)
            if dual < floor:
                return f"the classes {a} and {b} have the objective {primals[-1]} and the dual {dual}"
    if sum(primals) > certificate.primal * (1 + 1e-12):
        return f"the model's objective is {sum(primals)}, above {certificate.primal}"
    return None


def _hinge_dual(book: _Textbook, alpha: Array, y: Array, upper: Array) -> float:
    is_feasible = alpha.min() >= 0 and (alpha <= upper).all() and abs(alpha @ y) <= 1e-13 * alpha.sum()
    return alpha.sum() - book.of_coef(alpha * y)[1] / 2 if is_feasible else -math.inf


def _refuted_witness(alpha: Array, y: Array, X: Array | None, K: Array | None) -> str | None:
    coef = alpha / np.where(y > 0, alpha[y > 0].sum(), -alpha[y < 0].sum()).astype(np.longdouble)
    if X is not None:
        distance, squared_radius = np.sum((coef @ X) ** 2), (X**2).sum(axis=1).max()
    elif K is not None:
        distance, squared_radius = coef @ K @ coef, (K.diagonal() - 2 * K.mean(axis=0) + K.mean()).max()
    return None if distance <= 1e-14 * squared_radius else f"the hulls' points are {math.sqrt(distance)} apart"


@dataclass(frozen=True)
class Tally:
    statuses: Counter[str]
    faults: list[str]

    @property
    def share_settled(self) -> float:
        taken = self.statuses.total() - self.statuses["unsupported"]
        return (self.statuses["solved"] + self.statuses["infeasible"]) / max(taken, 1)


@dataclass(frozen=True)
class Family:
    make: Callable[[int], Problem | Task]
    share: float  # of --count; larger problems take longer to recheck


FAMILIES = {
    "classes": Family(hard_problem, 1),
    "regression": Family(hard_regression, 0.5),
    "many-classes": Family(many_classes, 0.1),
    "clusters": Family(clustered_problem, 0.01),
}


def run(
    solver: str, seeds: Iterable[int], time_limit: float, overrun: float = math.inf, family: str = "classes"
) -> Tally:
    tally = Tally(Counter(), [])
    for seed in seeds:
        case, fault = FAMILIES[family].make(seed), None
        result: Result | TaskResult
        if isinstance(case, Task):
            result = solve_task(case, solver, GAP, time_limit)
            fault = task_refutation(case, result.require_model(), GAP) if result.status == "solved" else None
        else:
            result = solve(case, solver, GAP, time_limit)
            fault = refutation(case, result, GAP) if result.status in ("solved", "infeasible") else None
        tally.statuses[result.status] += 1
        if result.status == "error":
            fault = result.message
        if result.seconds > time_limit + overrun:
            fault = f"took {result.seconds:.0f} s"
        if fault:
            tally.faults.append(f"{solver}, {family}, seed {seed}: {fault}")
    return tally


def main() -> None:
    ours = [s.name for s in all_solvers() if s.requires and {*s.requires} <= {"numba", "cvxopt", "osqp"}]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--solver", nargs="+", default=ours)
    parser.add_argument("--family", nargs="+", default=list(FAMILIES), choices=list(FAMILIES))
    parser.add_argument("--seconds", type=float, default=0.2, help="the time limit of every solver but auto")
    arguments = parser.parse_args()
    has_failed = False
    for family, solver in product(arguments.family, arguments.solver):
        if family == "clusters" and solver not in _SKIPPING:
            continue
        seeds = range(math.ceil(arguments.count * FAMILIES[family].share))
        seconds = 30 if solver == "auto" or family == "clusters" else arguments.seconds
        tally = run(solver, seeds, seconds, _OVERRUN_SECONDS, family)
        if tally.statuses["unsupported"] < len(seeds):
            line = f"{family}, {solver}: {tally.share_settled:.2%} settled; {dict(tally.statuses)}"
            print(line, *tally.faults, sep="\n", flush=True)
        has_failed |= bool(tally.faults) or (solver == "auto" and tally.share_settled < LEAST_SHARE_OF_AUTO)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
