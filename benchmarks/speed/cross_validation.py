"""`SVMClassifierCV` against `GridSearchCV`, on the same folds and grid, each with its final fit."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

from benchmarks.speed.datasets import Case
from benchmarks.speed.kernel_peers import PEERS, best_of
from benchmarks.speed.tables import Ratio, Row, show
from benchmarks.speed.timing import least_seconds, timed
from svmbench import Kernel, SVMClassifierCV
from svmbench.core.arrays import Array, Matrix, dense

ROWS = {
    "magic": 3000,
    "mnist": 2000,
    "a9a": 2500,
    "letter": 4000,
    "ijcnn1": 10_000,
    "svmguide1": 5000,
    "mushrooms": 3000,
}
CASES = [Case(name, 3, Kernel("rbf"), rows) for name, rows in ROWS.items()]
CS = np.geomspace(0.1, 100, 7).tolist()
WIDTHS = (1 / 3, 1, 3)  # times gamma="scale"
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
FOLD_GAP = SVMClassifierCV().cv_gap


def cross_validation(folder: Path | None) -> None:
    differences = []

    def measure(case: Case) -> Row:
        (X, labels), task = case.data(folder), case.task(folder)
        gammas = [width * float(task.kernel.gamma) for width in WIDTHS]
        ours = SVMClassifierCV("rbf", CS, gammas, FOLDS)
        fit = partial(ours.fit, X, labels)
        fit()
        times = {"ours": least_seconds(fit)}
        for peer in PEERS:
            # The settings that serve it best in the middle of the grid.
            variant, finish = best_of(peer, replace(case, rows=len(labels) * 4 // 5), folder, FOLD_GAP)
            search = GridSearchCV(variant.estimator(task, finish.tol), {"C": CS, "gamma": gammas}, cv=FOLDS)
            times[peer] = timed(partial(search.fit, variant.rows(X), labels))[0]
            if peer == "SVC":
                scores = _scores(search)
                differences.append(max(abs(score - scores[key]) for key, score in _scores(ours).items()))
                times["precomputed"] = timed(partial(_search_precomputed, X, labels, gammas, finish.tol))[0]
        return case, times

    ratios = (Ratio("ours", peer) for peer in ("SVC", "intelex", "precomputed"))
    show("Cross-validation: 5 folds × 7 values of C × 3 widths", map(measure, CASES), *ratios)
    print(f"- the largest difference from a score of SVC: {max(differences):.4f}")


def _scores(search: Any) -> dict[tuple[float, float], float]:
    results = search.cv_results_
    return {(p["C"], p["gamma"]): s for p, s in zip(results["params"], results["mean_test_score"], strict=True)}


def _search_precomputed(X: Matrix, labels: Array, gammas: list[float], tol: float) -> None:
    for gamma in gammas:
        estimator = SVC(kernel="precomputed", tol=tol, cache_size=2000)
        search = GridSearchCV(estimator, {"C": CS}, cv=FOLDS, refit=gamma == gammas[-1])
        search.fit(rbf_kernel(dense(X), gamma=gamma), labels)
