"""`svmbench train`, `predict` and the probabilities, against scikit-learn. Time them on an idle machine."""

import argparse
import gzip
import io
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory, cpu_count
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_svmlight_files, make_classification
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from benchmarks.speed.timing import timed
from svmbench import SVMClassifierCV
from svmbench.data.loading import load_dataset
from svmbench.data.preprocessing import preprocess
from svmbench.data.spec import DatasetSpec
from svmbench.models.training import CS
from svmbench.selection.grids import DEFAULT_DEGREES

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
SMALL_GRID = {"svm__C": [0.1, 1, 10, 100], "svm__gamma": ["scale", 0.01, 0.1]}
PROBABILITY_FILES = (
    *("bank-additional.csv", "credit-a.arff", "diabetes.arff", "german.numer_scale", "heart_scale"),
    *("ionosphere.data", "sonar.csv", "spambase.arff", "banana.dat", "a1a", "splice", "letter.scale.t"),
)
Cache = Callable[[Callable[..., Any]], Callable[..., Any]]


def accuracy(data: Path, work: Path, cache: Cache) -> None:
    """From a file to predictions in two commands, on a quarter of the rows that neither side saw."""
    print("data, split: accuracy (train's own estimate), tuned pipeline; log loss, CalibratedClassifierCV(SVC())")
    for name, train, test in _splits(data):
        train.to_csv(work / "train.csv", index=False)
        test.to_csv(work / "test.csv", index=False)
        if name == "a9a":
            files = [str(data / "a9a.gz")], str(data / "a9a.t.gz")
        else:
            files = [str(work / "train.csv"), "--label", "label"], str(work / "test.csv")
        printed = _svmbench("train", *files[0], "--output", work / "model")[0]
        _svmbench("predict", work / "model", files[1], "--output", work / "predictions.csv")
        found = pd.read_csv(work / "predictions.csv", dtype={"prediction": str})
        truth = test["label"].astype(str)
        columns = [f"probability_{label}" for label in sorted(set(truth))]
        estimate = next(line.split()[1] for line in printed.splitlines() if line.startswith("Accuracy"))
        tuned, calibrated = cache(_peer_scores)(train, test)
        print(
            f"{name}: {np.mean(found['prediction'] == truth.to_numpy()):.1%} ({estimate}), {tuned:.1%}; "
            f"{log_loss(truth, found[columns]):.4f}, {calibrated:.4f}",
            flush=True,
        )


def probabilities(data: Path, work: Path, cache: Cache) -> None:
    print("data: log loss of SVMClassifierCV(), of CalibratedClassifierCV(SVC()), and their ratio, over 3 splits")
    for name in PROBABILITY_FILES:
        dataset = load_dataset(DatasetSpec.model_validate({"path": str(data / f"{name}.gz")}))
        ours = peer = 0.0
        for seed in range(3):
            rows = np.arange(len(dataset.labels))
            parts = train_test_split(
                rows, train_size=min(len(rows) * 2 // 3, 2000), stratify=dataset.labels, random_state=seed
            )
            (X, new), (y, truth) = preprocess(dataset, *parts), (dataset.labels[part] for part in parts)
            ours += _log_loss(SVMClassifierCV(), X, y, new, truth) / 3
            peer += cache(_log_loss)(CalibratedClassifierCV(SVC()), X, y, new, truth) / 3
        print(f"{name}: {ours:.4f}, {peer:.4f}, {ours / peer:.3f}", flush=True)


def training(data: Path, work: Path, cache: Cache) -> None:
    _svmbench("train", _generated(work, 200), "--output", work / "model")  # compiles
    for rows in (1000, 5000, 50_000):
        seconds = timed(partial(_svmbench, "train", _generated(work, rows), "--output", work / "model"))[0]
        print(f"train, {rows:,} × 20, all cores: {seconds:.1f} s", flush=True)


def same_search(data: Path, work: Path, cache: Cache) -> None:
    """On 5,000 rows `train` fits its grid in 30 folds. scikit-learn is timed on one, for up to about 30 s."""
    frame = pd.read_csv(_generated(work, 5000))
    X, y = frame.drop(columns="label").to_numpy(), frame["label"]
    kernels: list[dict[str, Any]] = [{"gamma": 4.0**power / X.shape[1]} for power in range(-3, 3)]
    kernels += [{"kernel": "poly", "degree": degree, "coef0": 1} for degree in DEFAULT_DEGREES] + [{"kernel": "linear"}]
    times: list[float] = []
    for C, kernel in product(CS, kernels):
        pipeline = make_pipeline(StandardScaler(), SVC(C=C, cache_size=1000, **kernel))
        times.append(timed(partial(cross_val_score, pipeline, X, y, cv=[(range(3200), range(3200, 4000))]))[0])
        if sum(times) > 30:
            break
    print(
        f"scikit-learn, {len(times)} of the {len(CS) * len(kernels)} candidates in one fold of 5,000 × 20: "
        f"{sum(times):.0f} s. All 30 folds on {cpu_count()} cores take at least {30 * sum(times) / cpu_count():.0f} s."
    )


def predicting(data: Path, work: Path, cache: Cache) -> None:
    _svmbench("train", _generated(work, 1000), "--output", work / "model", "--kernel", "rbf")
    header, rows = _generated(work, 10_000).read_text().split("\n", 1)
    for copies in (25, 100):
        with (work / "new.csv").open("w") as file:
            file.writelines([header, "\n", *[rows] * copies])
        command = "predict", work / "model", work / "new.csv", "--output", work / "predictions.csv"
        seconds, (_, megabytes) = timed(partial(_svmbench, *command))
        print(f"predict, {10_000 * copies:,} × 20: {seconds:.1f} s, at most {megabytes:.0f} MB", flush=True)


def _svmbench(*arguments: object) -> tuple[str, float]:
    """What the command printed, and its peak memory in MB as Linux gives it."""
    code = (
        "import atexit, pathlib, svmbench.cli;"
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text()));"
        "svmbench.cli.main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1024


def _generated(work: Path, rows: int) -> Path:
    X, y = make_classification(rows, 20, n_informative=10, flip_y=0.05, random_state=0)
    pd.DataFrame(X.round(4)).add_prefix("x").assign(label=y).to_csv(work / "generated.csv", index=False)
    return work / "generated.csv"


def _splits(data: Path) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    credit = gzip.decompress((data / "credit-a.arff.gz").read_bytes()).decode().split("@data")[1]
    frames = {
        "penguins": pd.read_csv(data / "penguins.csv.gz").rename(columns={"species": "label"}),
        "credit-a": pd.read_csv(io.StringIO(credit), names=[*"ABCDEFGHIJKLMNO", "label"], na_values="?", comment="%"),
        "bank-additional": pd.read_csv(data / "bank-additional.csv.gz", sep=";").rename(
            columns={"conversion": "label"}
        ),
    }
    for name, frame in frames.items():
        for seed in range(3):
            train, test = train_test_split(frame, stratify=frame["label"], random_state=seed)
            yield f"{name}, {seed}", train, test
    X, y, new, truth = load_svmlight_files([str(data / "a9a.gz"), str(data / "a9a.t.gz")])
    train, test = (pd.DataFrame(rows.toarray() > 0).add_prefix("x").astype("int8") for rows in (X, new))
    yield "a9a", train.assign(label=y.astype(int)), test.assign(label=truth.astype(int))


def _peer_scores(train: pd.DataFrame, test: pd.DataFrame) -> tuple[float, float]:
    """The accuracy of a tuned pipeline, and the log loss of a calibrated one. Large data is tuned on a sample."""
    numbers = make_column_selector(dtype_include=["float64", "int64"])
    features = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
    )
    X, y, new, truth = train.drop(columns="label"), train["label"], test.drop(columns="label"), test["label"]
    pipeline = Pipeline([("features", features), ("svm", SVC(cache_size=1000))])
    best = GridSearchCV(pipeline, SMALL_GRID, cv=FOLDS, refit=False).fit(X[:4000], y[:4000]).best_params_
    calibrated = _log_loss(CalibratedClassifierCV(pipeline), X[:12_000], y[:12_000], new, truth)
    return pipeline.set_params(**best).fit(X, y).score(new, truth), calibrated


def _log_loss(model: Any, X: Any, y: Any, new: Any, truth: Any) -> float:
    return log_loss(truth, model.fit(X, y).predict_proba(new))


def main() -> None:
    sections = {section.__name__: section for section in (accuracy, probabilities, training, predicting, same_search)}
    parser = argparse.ArgumentParser("python -m benchmarks.trained_models", description=__doc__)
    parser.add_argument("sections", nargs="+", choices=sections)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder with the public data files")
    parser.add_argument("--cache", help="a folder in which to keep scikit-learn's scores")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.sections:
            sections[name](arguments.data, Path(work), Memory(arguments.cache, verbose=0).cache)


if __name__ == "__main__":
    main()
