"""One fit with a kernel, and prediction from it, against `SVC` and scikit-learn-intelex."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.speed.datasets import Case
from benchmarks.speed.kernel_peers import PEERS, best_of
from benchmarks.speed.tables import Ratio, Row, show
from benchmarks.speed.timing import GAP, least_seconds
from svmbench import Kernel, SVMClassifier

LARGE = [
    Case("magic", 10, Kernel("rbf", 0.1)),
    Case("letter", 10, Kernel("rbf", 0.25)),
    Case("a9a", 1, Kernel("rbf", 0.05)),
    Case("w8a", 10, Kernel("rbf", 0.05)),
    Case("ijcnn1", 32, Kernel("rbf", 2)),
]
MEDIUM = [
    Case("mnist", 10, Kernel("rbf", 0.02)),
    Case("banana", 10, Kernel("rbf", 1)),
    Case("magic", 1, Kernel("poly", degree=3), 6000),
    Case("a9a", 1, Kernel("poly", degree=2), 8000),
    Case("mushrooms", 1, Kernel("rbf")),
    Case("svmguide1", 10, Kernel("rbf")),
    Case("reuters", 10, Kernel("rbf")),
]
SMALL = [Case(name, 1, Kernel("rbf")) for name in ("sonar", "heart", "australian", "diabetes", "german", "splice")]
MULTICLASS = [
    Case("letter", 10, Kernel("rbf", 0.25), 15_000, keeps_classes=True),
    Case("mnist", 10, Kernel("rbf", 0.02), keeps_classes=True),
]
PREDICTING = [
    Case(name, 1, Kernel("rbf"), rows)
    for name, rows in {
        "magic": 5000,
        "a9a": 3000,
        "mnist": 1000,
        "ijcnn1": 5000,
        "svmguide1": 5000,
        "splice": None,
    }.items()
]


def fits(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        times = {"fit": _fit_seconds(case, folder)}
        return case, times | {peer: best_of(peer, case, folder)[1].seconds for peer in PEERS}

    ratios = [*(Ratio("fit", peer) for peer in PEERS), *(Ratio("fit", peer, min) for peer in PEERS)]
    show("`SVMClassifier.fit`, with its certificate", map(measure, MEDIUM + LARGE), *ratios)


def threads(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        return case, {"one thread": _fit_seconds(case, folder), "two threads": _fit_seconds(case, folder, threads=2)}

    show("`SVMClassifier.fit` on two threads", map(measure, LARGE), Ratio("two threads", "one thread"))


def small(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        return case, {"fit": _fit_seconds(case, folder), "SVC": best_of("SVC", case, folder)[1].seconds}

    show("Small problems", map(measure, SMALL), Ratio("fit", "SVC"), Ratio("fit", "SVC", min))


def multiclass(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        new = case.data(folder)[0][:5000]
        ours = _fitted(case, folder)
        times = {"fit": _fit_seconds(case, folder), "predict": least_seconds(partial(ours.predict, new))}
        fitting, predicting = [], []
        for peer in PEERS:
            variant, finish = best_of(peer, case, folder)
            if finish.model is not None:
                fitting.append(finish.seconds)
                predicting.append(least_seconds(partial(finish.model.predict, variant.rows(new))))
        return case, times | {"best peer's fit": min(fitting), "best peer's predict": min(predicting)}

    ratios = (Ratio(work, f"best peer's {work}", min) for work in ("fit", "predict"))
    show("Many classes: a fit, and predicting 5,000 rows", map(measure, MULTICLASS), *ratios)


def predicting(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        X = case.data(folder)[0]
        new = X[np.arange(50_000) % X.shape[0]]
        times = {"ours": least_seconds(partial(_fitted(case, folder).decision_function, new))}
        for peer in PEERS:
            variant, finish = best_of(peer, case, folder)
            times[peer] = least_seconds(partial(finish.model.decision_function, variant.rows(new)))
        return case, times

    ratios = (Ratio("ours", peer) for peer in PEERS)
    show("`decision_function` on 50,000 rows", map(measure, PREDICTING), *ratios)


def _fitted(case: Case, folder: Path | None, data: Any = None, threads: int = 1) -> SVMClassifier:
    kernel = case.kernel
    model = SVMClassifier("auto", kernel.kind, case.C, kernel.gamma, degree=kernel.degree, gap=GAP, n_jobs=threads)
    return model.fit(*(data or case.data(folder)))


def _fit_seconds(case: Case, folder: Path | None, threads: int = 1) -> float:
    is_solved = _fitted(case, folder).status_ == "solved"
    return least_seconds(partial(_fitted, case, folder, case.data(folder), threads)) if is_solved else float("nan")
