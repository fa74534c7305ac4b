"""Times `SVMClassifier` on covtype, on extreme shapes, and on its first fit. Run it on an idle machine.

It uses only released names, so with PYTHONPATH set it times another version too.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from svmbench import SVMClassifier

Array = NDArray[Any]
TRAINING_ROWS = 464_810
# Rows, the class that stands against the rest, C, gamma, and whether the features are rotated.
SUBSETS = [(150_000, 1, 8, 64, False), (150_000, 2, 32, 32, True), (200_000, 3, 128, 16, False)]
FIRST_FIT = """
import time
from sklearn.datasets import load_breast_cancer
from svmbench import SVMClassifier
X, y = load_breast_cancer(return_X_y=True)
began = time.perf_counter()
SVMClassifier().fit(X / X.std(axis=0), y)
print(f"the first fit, with nothing compiled: {time.perf_counter() - began:.1f} s")
"""


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    value = work()
    return time.perf_counter() - began, value


def covtype(file: Path, rows: slice, positive: int = 2) -> tuple[Array, Array]:
    with np.load(file) as stored:
        chosen = np.random.default_rng(0).permutation(len(stored["classes"]))[rows]
        return stored["X"][chosen].astype(float), np.where(stored["classes"][chosen] == positive, 1, -1)


def fitted(what: str, X: Array, y: Array, C: float, gamma: float, threads: int = 1) -> SVMClassifier:
    model = SVMClassifier(C=C, gamma=gamma, gap=1e-3, n_jobs=threads)
    model.fit(X[:10_000], y[:10_000])  # loads the compiled code
    seconds = timed(partial(model.fit, X, y))[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{what}, {len(y):,} rows, C={C:g}, gamma={gamma:g}, {threads} thread(s): {seconds:.1f} s "
        f"(solver {model.seconds_:.1f} s), {model.status_}, optimum in [{model.dual_:,.0f}, {model.primal_:,.0f}], "
        f"{len(model.support_):,} support vectors, the process's peak {peak:,.0f} MB",
        flush=True,
    )
    return model


def whole(arguments: argparse.Namespace) -> None:
    X, y = covtype(arguments.covtype, slice(round(TRAINING_ROWS * arguments.share)))
    new, truth = covtype(arguments.covtype, slice(TRAINING_ROWS, None))
    model = fitted("covtype", X, y, 32, 32)
    seconds, predicted = min((timed(partial(model.predict, new)) for _ in range(2)), key=lambda pair: pair[0])
    print(f"predicting {len(new):,} rows: {seconds:.2f} s, {np.mean(predicted == truth):.2%} right", flush=True)


def threads(arguments: argparse.Namespace) -> None:
    fitted("covtype", *covtype(arguments.covtype, slice(round(TRAINING_ROWS * arguments.share))), 32, 32, threads=2)


def subsets(arguments: argparse.Namespace) -> None:
    for rows, positive, C, gamma, is_rotated in SUBSETS:
        X, y = covtype(arguments.covtype, slice(round(rows * arguments.share)), positive)
        if is_rotated:
            X = X @ np.linalg.qr(np.random.default_rng(1).normal(size=(X.shape[1],) * 2))[0]
        fitted(f"class {positive}{', rotated' * is_rotated}", X, y, C, gamma)


def shapes(_: argparse.Namespace) -> None:
    """`SVC` keeps its default tolerance."""
    cases: list[tuple[int, int, dict[str, Any]]] = [(200, 50_000, {"kernel": kind}) for kind in ("rbf", "linear")]
    cases += [(n, d, {"gamma": 1e4}) for n, d in ((300, 10), (2000, 20), (2000, 200), (8000, 5))]
    for n, d, settings in cases:
        X, y = np.random.default_rng(0).normal(size=(n, d)), np.arange(n) % 2
        ours, peer = (
            min(timed(partial(kind(**settings).fit, X, y))[0] for _ in range(3)) for kind in (SVMClassifier, SVC)
        )
        print(f"{n:,} × {d:,}, {settings}: {1000 * ours:,.1f} ms, SVC {1000 * peer:,.1f} ms", flush=True)


def first_fit(_: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run([sys.executable, "-P", "-c", FIRST_FIT], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


SECTIONS = {"whole": whole, "threads": threads, "subsets": subsets, "shapes": shapes, "first-fit": first_fit}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=SECTIONS)
    parser.add_argument("--covtype", type=Path, help="an npz file with X, scaled to [0, 1], and its 7 `classes`")
    parser.add_argument("--share", type=float, default=1.0, help="of the training rows, for a quick try")
    arguments = parser.parse_args()
    if arguments.covtype is None and set(arguments.sections) - {"shapes", "first-fit"}:
        parser.error("these sections need --covtype")
    with threadpool_limits(1):
        for name in arguments.sections:
            SECTIONS[name](arguments)


if __name__ == "__main__":
    main()
