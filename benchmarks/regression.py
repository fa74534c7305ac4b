"""`SVMRegressor` and `SVMRegressorCV` against SVR and intelex, on one thread. Run it on an idle machine."""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from benchmarks.speed.kernel_peers import PEERS
from benchmarks.speed.timing import least_seconds, timed
from svmbench import Kernel, Problem, Solution, SVMRegressor, SVMRegressorCV, certify
from svmbench.core.arrays import Array
from svmbench.data.loading import load_dataset
from svmbench.data.preprocessing import preprocess
from svmbench.data.spec import DatasetSpec

FILES = ("space_ga.csv", "abalone.csv", "cpu_small.tsv", "houses.tsv", "kin40k.csv")
C, EPSILON = 10, 0.1
PEER_TOL = 3e-3  # near where the peers reach a gap of 1e-4
GRID = {"C": [0.1, 1, 10, 100], "epsilon": [0.02, 0.1]}
WIDTHS = (1 / 3, 1)  # times gamma="scale"
FOLDS = KFold(5, shuffle=True, random_state=0)


def fits(data: Path, rows: int | None) -> None:
    """Each peer fits once, and we then fit to the gap that it is certified to have reached."""
    ratios: dict[str, dict[str, float]] = {}
    for name, X, z in _datasets(data, rows):
        problem = Problem(X, z, C, Kernel("rbf"), loss="epsilon-insensitive", epsilon=EPSILON)
        SVMRegressor(C=C).fit(X[:500], z[:500])  # compiles
        for peer, model, dtype in _peers(float(problem.kernel.gamma)):
            fit = partial(model.fit, X.astype(dtype), z.astype(dtype))
            seconds = least_seconds(fit, timed(fit)[0])
            gap = certify(problem, Solution(np.bincount(model.support_, model.dual_coef_[0], len(z)))).gap
            assert gap is not None
            ours = SVMRegressor(C=C, epsilon=EPSILON, gap=gap)
            own = least_seconds(partial(ours.fit, X, z))
            assert ours.status_ == "solved"
            by_file = ratios.setdefault(peer, {})
            by_file[name] = min(by_file.get(name, np.inf), seconds / own)
            line = f"{name}, {len(z):,} rows, gap {gap:.1e}: ours {own:.3f} s, {peer} ({dtype}) {seconds:.2f} s"
            print(f"{line}, {seconds / own:.1f}×", flush=True)
    for peer, by_file in ratios.items():
        print(f"{peer}: geometric mean {geometric_mean(by_file.values()):.1f}×, least {min(by_file.values()):.1f}×")


def cross_validation(data: Path, rows: int | None) -> None:
    ratios = []
    for name, X, z in _datasets(data, rows or 2000):
        gammas = [width * float(Kernel("rbf").resolved(X).gamma) for width in WIDTHS]
        ours = SVMRegressorCV("rbf", GRID["C"], gammas, FOLDS, epsilons=GRID["epsilon"], scoring="r2")
        ours.fit(X, z)  # compiles
        own = least_seconds(partial(ours.fit, X, z))
        peer = GridSearchCV(SVR(tol=PEER_TOL, cache_size=2000), GRID | {"gamma": gammas}, cv=FOLDS)
        seconds = timed(partial(peer.fit, X, z))[0]
        ratios.append(seconds / own)
        line = f"{name}, {len(z):,} rows: ours {own:.2f} s, GridSearchCV {seconds:.1f} s, {ratios[-1]:.1f}×"
        print(f"{line}; best R² {ours.best_score_:.4f} and {peer.best_score_:.4f}", flush=True)
    print(f"against GridSearchCV: geometric mean {geometric_mean(ratios):.1f}×")


def _datasets(data: Path, most: int | None) -> Iterator[tuple[str, Array, Array]]:
    """Features and targets are standardised."""
    for name in FILES:
        label = {"label": "target"} if name == "space_ga.csv" else {}
        dataset = load_dataset(DatasetSpec.model_validate({"path": f"{data / name}.gz", "task": "regression"} | label))
        rows = np.random.default_rng(0).permutation(len(dataset.labels))[:most]
        z = dataset.labels[rows]
        yield name, preprocess(dataset, rows, rows[:1])[0], (z - z.mean()) / z.std()


def _peers(gamma: float) -> Iterator[tuple[str, Any, str]]:
    settings = {"C": C, "epsilon": EPSILON, "gamma": gamma, "tol": PEER_TOL, "cache_size": 2000}
    yield "SVR", SVR(**settings), "float64"
    if "intelex" in PEERS:
        from sklearnex import svm

        yield from (("intelex", svm.SVR(**settings, n_jobs=1), dtype) for dtype in ("float32", "float64"))


def main() -> None:
    sections = {"fits": fits, "cv": cross_validation}
    parser = argparse.ArgumentParser("python -m benchmarks.regression", description=__doc__)
    parser.add_argument("sections", nargs="+", choices=sections)
    parser.add_argument("--data", type=Path, required=True, help="the folder with the five files")
    parser.add_argument("--rows", type=int, help="take a sample of each file")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn|onedal|daal4py")
    with threadpool_limits(1):
        for name in arguments.sections:
            sections[name](arguments.data, arguments.rows)


if __name__ == "__main__":
    main()
