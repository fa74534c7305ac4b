"""The benchmark's data: public files from a folder, or generated stand-ins of the same shapes."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.preprocessing import StandardScaler

from svmbench import InputError, Kernel
from svmbench.core.arrays import Array, Matrix, as_rows, dense
from svmbench.core.task import Task
from svmbench.data.generators import text
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec


@dataclass(frozen=True)
class Source:
    files: tuple[str, ...]  # without .gz; a second file's rows follow the first's
    rows: int
    features: int
    classes: int = 2
    scale: str = "standard"  # or "unit", "none", or "sparse" for sparse rows left as they are


SOURCES = {
    "a9a": Source(("a9a",), 32_561, 123, scale="sparse"),
    "australian": Source(("australian.dat",), 690, 14),
    "banana": Source(("banana.dat",), 5300, 2),
    "diabetes": Source(("diabetes.arff",), 768, 8),
    "german": Source(("german.numer_scale",), 1000, 24, scale="none"),
    "heart": Source(("heart_scale",), 270, 13, scale="none"),
    "ijcnn1": Source(("ijcnn1",), 49_990, 22, scale="none"),
    "letter": Source(("letter.scale", "letter.scale.t"), 20_000, 16, classes=26),
    "magic": Source(("magic04.data",), 19_020, 10),
    "mnist": Source(("mnist_5k.csv",), 5000, 784, classes=10, scale="unit"),
    "mushrooms": Source(("mushrooms",), 8124, 112, scale="sparse"),
    "reuters": Source(("reuters-money-fx.trn",), 7770, 8315, scale="sparse"),
    "skin": Source(("skin_nonskin.csv",), 245_057, 3),
    "sonar": Source(("sonar.csv",), 208, 60),
    "splice": Source(("splice",), 1000, 60),
    "svmguide1": Source(("svmguide1", "svmguide1.t"), 7089, 4),
    "w8a": Source(("w8a",), 49_749, 300, scale="sparse"),
}


@dataclass(frozen=True)
class Case:
    source: str
    C: float
    kernel: Kernel
    rows: int | None = None  # a random sample; all of them by default
    keeps_classes: bool = False  # otherwise the even classes stand against the odd ones

    def __str__(self) -> str:
        rows = self.rows or SOURCES[self.source].rows
        return f"{self.source}, {rows:,} rows, {self.kernel.kind}, C={self.C:g}"

    def data(self, folder: Path | None) -> tuple[Matrix, Array]:
        X, labels = _shuffled(self.source, folder)
        return X[: self.rows], (labels if self.keeps_classes else labels % 2)[: self.rows]

    def task(self, folder: Path | None) -> Task:
        return Task(*self.data(folder), self.C, self.kernel)


@cache
def _shuffled(name: str, folder: Path | None) -> tuple[Matrix, Array]:
    source = SOURCES[name]
    X, labels = _generated(source) if folder is None else _read(source, folder)
    if source.scale == "standard":
        X = StandardScaler().fit_transform(dense(X))
    elif source.scale != "sparse":
        X = dense(X) / (abs(X).max() if source.scale == "unit" else 1)
    order = np.random.default_rng(0).permutation(len(labels))
    return as_rows(X)[order], labels[order]


def _read(source: Source, folder: Path) -> tuple[Matrix, Array]:
    paths = []
    for name in source.files:
        if not (found := [path for path in (folder / name, folder / f"{name}.gz") if path.is_file()]):
            raise InputError(f"{folder} holds neither {name} nor {name}.gz.")
        paths.append(str(found[0]))
    dataset = load_dataset(DatasetSpec.model_validate(dict(zip(("path", "test_path"), paths, strict=False))))
    return dataset.numbers, dataset.labels


def _generated(source: Source) -> tuple[Matrix, Array]:
    if source.scale == "sparse":
        labels = np.arange(source.rows) % 2
        return text(2 * labels - 1, source.features, np.random.default_rng(0)), labels
    informative = min(source.features, 12)
    return make_classification(
        source.rows, source.features, n_informative=informative, n_redundant=0, n_classes=source.classes, random_state=0
    )
