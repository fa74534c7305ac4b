"""The bundled sets, the generators, and the entries of a config that name them."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from pydantic import ValidationError
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import make_friedman1
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from svmbench.data.catalogue import LIBSVM_SETS
from svmbench.data.generators import GENERATORS
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec


def generate(name, seed=0, **size):
    dataset = load_dataset(DatasetSpec(name=name, **size), seed)
    return dataset.numbers, dataset.labels


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("iris", (150, 4), 3),
        ("wine", (178, 13), 3),
        ("breast_cancer", (569, 30), 2),
        ("digits", (1797, 64), 10),
        ("diabetes", (442, 10), 0),
    ],
)
def test_bundled_sets(name, shape, classes):
    dataset = load_dataset(DatasetSpec.model_validate(name))
    assert (dataset.numbers.shape, len(dataset.classes)) == (shape, classes)
    assert "scikit-learn" in dataset.summary.credit


@pytest.mark.parametrize("name", GENERATORS)
def test_generators_are_seeded_balanced_and_sized(name):
    first, again, other = (load_dataset(DatasetSpec(name=name, rows=50), seed) for seed in (1, 1, 2))
    assert first.content_hash == again.content_hash != other.content_hash
    assert first.summary.rows == 50
    assert first.summary.class_counts == ({} if first.is_regression else {"-1": 25, "1": 25})


def test_twonorm_has_its_known_best_error():
    X, y = generate("twonorm", rows=40_000, features=7)
    assert X.shape == (40_000, 7)
    assert np.mean((X.sum(axis=1) > 0) != y) == pytest.approx(norm.cdf(-2), abs=0.003)


def test_ringnorm_has_its_known_best_error():
    X, y = generate("ringnorm", rows=40_000)
    narrow, wide = multivariate_normal(np.full(20, 20**-0.5)), multivariate_normal(np.zeros(20), 4)
    assert np.mean((narrow.logpdf(X) > wide.logpdf(X)) != y) == pytest.approx(0.015, abs=0.003)


def test_the_regressions_follow_their_formulas():
    X, y = generate("sinc", rows=20_000)
    assert X.shape == (20_000, 1)
    assert np.std(y - np.sin(X[:, 0]) / X[:, 0]) == pytest.approx(0.1, rel=0.02)
    X, y = generate("friedman", rows=20_000)
    assert np.std(make_friedman1(20_000, noise=1, random_state=0)[1]) == pytest.approx(np.std(y), rel=0.02)
    assert np.linalg.lstsq(X - X.mean(axis=0), y - y.mean())[0][3:] == pytest.approx([10, 5, 0, 0, 0, 0, 0], abs=0.3)


def test_separable_has_a_margin_of_one():
    X, y = generate("separable", features=5)
    assert 2 / np.linalg.norm(SVC(kernel="linear", C=1e6).fit(X, y).coef_) >= 0.999


@pytest.mark.parametrize("name", ["circles", "xor"])
def test_shapes_that_need_a_kernel(name):
    linear, rbf = (cross_val_score(SVC(kernel=kind), *generate(name)).mean() for kind in ("linear", "rbf"))
    assert linear < 0.75 < 0.9 < rbf


def test_text_is_sparse_with_unit_rows_and_can_be_learnt():
    X, y = generate("text", rows=600, features=2000)
    assert X.nnz < 0.04 * 600 * 2000
    np.testing.assert_allclose(X.power(2).sum(axis=1), 1)
    assert cross_val_score(SVC(kernel="linear"), X, y, cv=3).mean() > 0.8


@pytest.mark.parametrize(
    ("entry", "name", "source", "path"),
    [
        ("wine", "wine", "wine", None),
        ("data/churn.csv.gz", "churn", None, "data/churn.csv.gz"),
        ("libsvm:a9a", "a9a", "libsvm:a9a", None),
        ("uci:abalone", "abalone", "uci:abalone", None),
        ("openml:31", "openml-31", "openml:31", None),
        ({"name": "big", "source": "xor"}, "big", "xor", None),
        ({"url": "https://example.org/a%20b.csv?key=1"}, "a b", None, "https://example.org/a%20b.csv?key=1"),
    ],
)
def test_entries(entry, name, source, path):
    spec = DatasetSpec.model_validate(entry)
    assert (spec.name, spec.source, spec.path) == (name, source, path)
    assert DatasetSpec.model_validate(spec.model_dump(mode="json")) == spec


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("breast_canser", "Did you mean 'breast_cancer'"),
        ("libsvm:mushroom", "Did you mean 'mushrooms'"),
        ("openml:credit-g", "number on OpenML"),
        ({"path": "a.csv", "lable": "y"}, "Did you mean 'label'"),
        ({"name": "iris", "label": "y"}, "`label` does not apply"),
        ({"name": "moons", "features": 3}, "has 2 features"),
        ({"name": "friedman", "features": 3}, "at least 5"),
        ({"name": "iris", "task": "regression"}, "not one for regression"),
        ({"path": "a.csv", "task": "regression", "positive": "a"}, "has no classes"),
        ({"path": "a.csv", "rows": 10}, "`max_rows` takes a sample"),
        ({"path": "a.csv", "encoding": "klingon"}, "Unknown encoding"),
        ({"path": "a.csv", "encoding": "base64"}, "Unknown encoding"),
        ({"path": "a.npz", "precomputed": True, "scale": "standard"}, "`scale` does not apply"),
    ],
)
def test_bad_entries(entry, message):
    with pytest.raises(ValidationError, match=message):
        DatasetSpec.model_validate(entry)


def test_the_standard_suite_credits_every_set():
    config = yaml.safe_load((Path(__file__).parents[2] / "config/full.yaml").read_bytes())
    specs = [DatasetSpec.model_validate(entry) for entry in config["datasets"]]
    assert len(specs) >= 15
    assert all(LIBSVM_SETS[spec.source.removeprefix("libsvm:")].creators for spec in specs)
