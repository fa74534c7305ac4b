"""`SVC` and scikit-learn-intelex, called directly on rows that are already in the form that they like best."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm

from benchmarks.speed.datasets import Case
from benchmarks.speed.timing import GAP, Entrant, Finish, race
from svmbench.core.arrays import Matrix, dense
from svmbench.core.task import StackedSolutions, Task
from svmbench.solvers.builtin.libsvm import stacked
from svmbench.solvers.registry import get_solver

PEERS = ["SVC"] if get_solver("intelex").unavailable() else ["SVC", "intelex"]
_SAMPLE_ROWS = 3000
_FIRST_TOL = 3e-3  # near where both reach a gap of 1e-4


@dataclass(frozen=True)
class Variant:
    peer: str
    is_sparse: bool
    dtype: str
    shrinking: bool

    def rows(self, X: Matrix) -> Matrix:
        return (sparse.csr_matrix(X) if self.is_sparse else dense(X)).astype(self.dtype)

    def estimator(self, task: Task, tol: float) -> Any:
        settings = {"C": task.whole.C, "kernel": task.kernel.kind, **task.kernel.parameters}
        settings |= {"tol": tol, "cache_size": 2000, "shrinking": self.shrinking}
        if self.peer == "SVC":
            return svm.SVC(**settings)
        from sklearnex.svm import SVC

        return SVC(**settings, n_jobs=1)


def best_of(peer: str, case: Case, folder: Path | None, gap: float = GAP) -> tuple[Variant, Finish]:
    X, labels = case.data(folder)
    layouts = [False, True] if (X != 0).sum() < X.shape[0] * X.shape[1] / 2 else [False]
    others = [("float64", True), ("float64", False)] if peer == "SVC" else [("float32", True), ("float64", True)]
    variants = [Variant(peer, layout, *other) for layout, other in product(layouts, others)]
    sample = replace(case, rows=min(_SAMPLE_ROWS, len(labels)))
    full, on_sample = ([_entrant(variant, size, folder) for variant in variants] for size in (case, sample))
    finish = race(case.task(folder), full, gap, on_sample if len(labels) > _SAMPLE_ROWS else ())
    return variants[finish.variant], finish


def _entrant(variant: Variant, case: Case, folder: Path | None) -> Entrant:
    (X, labels), task = case.data(folder), case.task(folder)
    rows = variant.rows(X)
    return Entrant(lambda tol: variant.estimator(task, tol).fit(rows, labels), partial(_solutions, task), _FIRST_TOL)


def _solutions(task: Task, model: Any) -> StackedSolutions:
    return stacked(task, model, np.arange(task.whole.n))
