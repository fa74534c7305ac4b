"""Many classes: `SVMClassifier` against `SVC` and intelex, on one thread. Run it on an idle machine.

    python -m benchmarks.many_classes [small] [predict] [cv] [text] [images] [--rows 5000 60000]

Our time is that of the whole `fit`, with its certificate of the gap 1e-4. The peers run at their default
tolerance, and the gap that they reach is printed beside their time.
"""

import argparse
import gzip
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.speed.kernel_peers import PEERS
from benchmarks.speed.timing import least_seconds
from svmbench import SVMClassifier, SVMClassifierCV
from svmbench.core.arrays import Array, Matrix
from svmbench.core.task import Task, certify_task
from svmbench.solvers.builtin.libsvm import stacked

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
_SVC_UP_TO = 20_000  # images; it takes minutes beyond
_CERTIFIED_UP_TO = 20_000  # and a peer's gap then costs as much as our whole fit


def clouds(classes: int, each: int, features: int = 20) -> tuple[Array, Array]:
    random = np.random.default_rng(0)
    labels = random.permutation(np.arange(classes * each) % classes)
    return 0.7 * random.normal(size=(classes, features))[labels] + random.normal(size=(len(labels), features)), labels


def documents(classes: int, rows: int, columns: int) -> tuple[Matrix, Array]:
    """Ninety words each, by Zipf's law over 30,000, and ten of them from the sixty of the class's topic."""
    random, labels, shares = np.random.default_rng(0), np.arange(rows) % classes, 1 / np.arange(1, 30_001)
    words = random.choice(len(shares), (rows, 90), p=shares / shares.sum())
    words[:, :10] = random.integers(0, len(shares), (classes, 60))[labels[:, None], random.integers(0, 60, (rows, 10))]
    cells = np.repeat(np.arange(rows), 90), random.permutation(columns)[words.ravel()]
    return TfidfTransformer().fit_transform(sparse.csr_matrix((np.ones(words.size), cells), (rows, columns))), labels


def compare(name: str, X: Matrix, labels: Array, peers: list[str], **settings: Any) -> None:
    ours = SVMClassifier(**settings)
    seconds = least_seconds(partial(ours.fit, X, labels))
    line = f"{name}: ours {seconds:.3g} s (gap {ours.gap_:.0e})"
    for peer in peers:
        model = _peer(peer, **settings)
        theirs = least_seconds(partial(model.fit, X, labels))
        line += f"; {peer} {theirs:.3g} s, {theirs / seconds:.1f}×"
        if len(labels) <= _CERTIFIED_UP_TO:
            task = Task(X, labels, ours.C, ours.kernel_)
            line += f" (gap {certify_task(task, stacked(task, model, np.arange(len(labels)))).gap:.0e})"
    print(line, flush=True)


def _peer(name: str, **settings: Any) -> Any:
    if name == "SVC":
        return SVC(cache_size=2000, **settings)
    from sklearnex import svm

    return svm.SVC(cache_size=2000, n_jobs=1, **settings)


def _peak_megabytes(work: Callable[[], Any]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def small() -> None:
    shapes = [
        (25, 20, 20, 1),
        (25, 40, 20, 10),
        (50, 30, 64, 10),
        (100, 20, 20, 1),
        (100, 40, 20, 1),
        (100, 20, 5, 100),
    ]
    for classes, each, features, C in shapes:
        name = f"{classes} classes × {each} rows × {features}, rbf, C={C}"
        compare(name, *clouds(classes, each, features), ["SVC"], C=C)
    compare("100 classes × 20 rows × 20, linear, C=1", *clouds(100, 20), ["SVC"], kernel="linear")


def predict() -> None:
    X, labels = clouds(100, 20)
    ours, peer, new = SVMClassifier().fit(X, labels), SVC().fit(X, labels), np.tile(X, (100, 1))
    for rows in (1, 100, 10_000):
        own, theirs = (least_seconds(partial(model.predict, new[:rows])) for model in (ours, peer))
        times = f"ours {own * 1e3:.3g} ms; SVC {theirs * 1e3:.3g} ms, {theirs / own:.1f}×"
        print(f"predicting {rows:,} rows, 100 classes: {times}")
    for rows in (50_000, 200_000):
        print(f"predicting {rows:,} rows: {_peak_megabytes(partial(ours.predict, new[:rows])):.0f} MB", flush=True)


def cv() -> None:
    X, labels = clouds(30, 20)
    Cs, gammas = np.geomspace(0.1, 100, 7).tolist(), [width / X.shape[1] / X.var() for width in (1 / 3, 1, 3)]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    searches = SVMClassifierCV("rbf", Cs, gammas, folds), GridSearchCV(SVC(), {"C": Cs, "gamma": gammas}, cv=folds)
    own, theirs = (least_seconds(partial(search.fit, X, labels)) for search in searches)
    print(f"cross-validation, 30 classes × 20 rows: ours {own:.3g} s; GridSearchCV {theirs:.3g} s, {theirs / own:.1f}×")


def text() -> None:
    X, labels = documents(20, 2000, 2**20)
    compare("20 classes of hashed text, 2,000 × 2²⁰, linear", X, labels, ["SVC"], kernel="linear")
    print(f"its fit allocates {_peak_megabytes(partial(SVMClassifier(kernel='linear').fit, X, labels)):.0f} MB")
    compare("100 classes of text, 6,000 × 30,000, linear", *documents(100, 6000, 30_000), ["SVC"], kernel="linear")


def images(sizes: list[int]) -> None:
    pixels, labels = _idx_files(("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8))
    for rows in sizes:
        peers = [peer for peer in PEERS if peer != "SVC" or rows <= _SVC_UP_TO]
        X = pixels.reshape(len(labels), -1)[:rows] / 255
        compare(f"Fashion-MNIST, {rows:,} rows, rbf, C=10", X, labels[:rows], peers, C=10)


def _idx_files(*files: tuple[str, int]) -> Iterator[Array]:
    for name, header in files:
        yield np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=header)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", default=["small", "predict", "cv", "text", "images"])
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 20_000, 60_000], help="of the images")
    arguments = parser.parse_args()
    sections = {each.__name__: each for each in (small, predict, cv, text)} | {"images": lambda: images(arguments.rows)}
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(sections)}")
    with threadpool_limits(1):
        for X, labels in (clouds(3, 900, 200), clouds(5, 10), documents(3, 30, 30_000)):  # loads the compiled code
            SVMClassifier().fit(X, labels)
        for name in arguments.sections:
            sections[name]()


if __name__ == "__main__":
    main()
