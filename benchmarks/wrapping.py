"""A peer's recorded time beside that of calling its library directly: python -m benchmarks.wrapping"""

from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, make_blobs
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.speed.timing import timed
from svmbench import Kernel
from svmbench.core.task import Task
from svmbench.isolation import Worker
from svmbench.solvers.registry import get_solver

TOL, GAMMA, REPEATS = 1e-3, 0.1, 7
# Each peer's module, the type that it is fastest in at this tolerance, and its own settings.
LIBRARIES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "libsvm": ("sklearn.svm", "float64", {"cache_size": 2000}),
    "intelex": ("sklearnex.svm", "float32", {"cache_size": 2000, "n_jobs": 1}),
    "thundersvm": ("thundersvm", "float64", {"max_mem_size": 2000, "n_jobs": 1}),
}


def tasks() -> Iterator[tuple[str, Task]]:
    kernel = Kernel("rbf", GAMMA)
    for load in (load_iris, load_breast_cancer, load_digits):
        X, labels = load(return_X_y=True)
        yield load.__name__.removeprefix("load_"), Task(scale(X), labels, 1, kernel)
    X, labels = make_blobs(1300, 10, centers=100, cluster_std=3, random_state=0)
    yield "100 classes × 13 rows", Task(scale(X), labels, 1, kernel)
    X, targets = load_diabetes(return_X_y=True)
    yield "diabetes, regression", Task(scale(X), scale(targets), 1, kernel, loss="epsilon-insensitive", epsilon=0.1)


def direct_seconds(peer: str, task: Task) -> float:
    module, dtype, settings = LIBRARIES[peer]
    estimator = getattr(import_module(module), "SVR" if task.is_regression else "SVC")
    X, labels = np.array(task.whole.X, dtype), np.array(task.whole.y if task.is_regression else task.codes)
    return timed(lambda: estimator(gamma=GAMMA, tol=TOL, **settings).fit(X, labels))[0]


def main() -> None:
    print("| ms | recorded | direct | ratio | beyond 1.2 × direct |\n|---|--:|--:|--:|--:|")
    for peer in (peer for peer in LIBRARIES if not get_solver(peer).unavailable()):
        with TemporaryDirectory() as logs, Worker(peer, {}, (), 1, 4000, Path(logs, "log")) as worker:
            for name, task in tasks():
                recorded = least(lambda task=task: worker.fit(task, TOL, 60).seconds)
                direct = least(partial(direct_seconds, peer, task))
                excess = max(recorded - 1.2 * direct, 0)
                print(
                    f"| {peer}, {name} | {recorded:,.2f} | {direct:,.2f} | {recorded / direct:.2f} | {excess:.2f} |",
                    flush=True,
                )


def least(measure: Any) -> float:
    """In milliseconds. A long fit is measured only twice."""
    times = [measure(), measure()]
    while len(times) < REPEATS and sum(times) < 1:
        times.append(measure())
    return 1000 * min(times)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
