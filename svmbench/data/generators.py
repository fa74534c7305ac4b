"""Seeded problems. A two-class one draws a row for each of the given ±1 labels; a regression draws both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from svmbench.data import limits

if TYPE_CHECKING:
    from svmbench.data.dataset import Matrix

WORDS_PER_DOCUMENT = 60


def separable(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Gaussian points on either side of an empty slab of width 1."""
    normal = rng.normal(size=features)
    normal /= np.linalg.norm(normal)
    X = rng.normal(size=(len(y), features))
    along = X @ normal
    return X + np.outer(y * (np.abs(along) + 0.5) - along, normal)


def moons(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Two interleaved half circles."""
    angle = rng.uniform(0, np.pi, len(y))
    arc = np.column_stack([np.cos(angle) - 0.5, np.sin(angle) - 0.25])
    return -y[:, None] * arc + rng.normal(scale=0.2, size=arc.shape)


def circles(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """A circle of radius ½ inside one of radius 1."""
    angle = rng.uniform(0, 2 * np.pi, len(y))
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    return np.where(y > 0, 0.5, 1.0)[:, None] * circle + rng.normal(scale=0.12, size=circle.shape)


def xor(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Four clusters at (±1, ±1), labelled by the product of the signs."""
    side = rng.choice([-1.0, 1.0], len(y))
    return np.column_stack([side, side * y]) + rng.normal(scale=0.45, size=(len(y), 2))


def mixture(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Ten Gaussian clusters for each class, with centres drawn around (1, 0, …) and (0, 1, …)."""
    centres = rng.normal(size=(2, 10, features)) + np.eye(2, features)[:, None, :]
    own = centres[(y > 0).astype(int), rng.integers(10, size=len(y))]
    return own + rng.normal(scale=np.sqrt(0.2), size=own.shape)


def twonorm(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """Unit Gaussians around ±(a, …, a) with a = 2/√d, so that the best possible error is Φ(−2)."""
    return rng.normal(size=(len(y), features)) + y[:, None] * 2 / np.sqrt(features)


def ringnorm(y: np.ndarray, features: int, rng: np.random.Generator) -> np.ndarray:
    """N(0, 4I) against a unit Gaussian around (a, …, a) with a = 1/√d."""
    noise = rng.normal(size=(len(y), features))
    return np.where(y[:, None] > 0, noise + 1 / np.sqrt(features), 2 * noise)


def text(y: np.ndarray, features: int, rng: np.random.Generator) -> Matrix:
    """Sparse documents of unit length: word frequencies follow Zipf's law, tilted by the class."""
    from scipy import sparse

    tilt = rng.normal(scale=0.25, size=features)
    words = np.empty((len(y), WORDS_PER_DOCUMENT), dtype=np.int64)
    for sign in (-1, 1):
        frequency = np.exp(sign * tilt) / np.arange(10, features + 10)
        shape = (np.count_nonzero(y == sign), WORDS_PER_DOCUMENT)
        words[y == sign] = rng.choice(features, size=shape, p=frequency / frequency.sum())
    documents = np.repeat(np.arange(len(y)), WORDS_PER_DOCUMENT)
    counts = sparse.csr_matrix((np.ones(words.size), (documents, words.ravel())), shape=(len(y), features))
    return sparse.diags(1 / np.sqrt(counts.power(2).sum(axis=1).A1)) @ counts


def sinc(rows: int, features: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """sin(x)/x on [−10, 10], with Gaussian noise of standard deviation 0.1."""
    x = rng.uniform(-10, 10, rows)
    return x[:, None], np.sinc(x / np.pi) + rng.normal(scale=0.1, size=rows)


def friedman(rows: int, features: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """10·sin(πx₁x₂) + 20(x₃ − ½)² + 10x₄ + 5x₅ on the unit cube, with unit noise. Further features are idle."""
    X = rng.random((rows, features))
    mean = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    return X, mean + rng.normal(size=rows)


@dataclass(frozen=True)
class Generator:
    draw: Callable[..., Any]
    rows: int
    features: int
    fixed_features: bool = False
    least_features: int = 1
    sparse: bool = False
    regression: bool = False

    def generate(self, rows: int | None, features: int | None, seed: int) -> tuple[Matrix, np.ndarray]:
        rows, features = rows or self.rows, features or self.features
        limits.require_at_most(features, limits.MAX_SPARSE_FEATURES, "features")
        limits.require_table_size(rows, WORDS_PER_DOCUMENT if self.sparse else features)
        rng = np.random.default_rng(seed)
        if self.regression:
            return self.draw(rows, features, rng)
        y = rng.permutation(np.arange(rows) % 2 * 2 - 1)
        return self.draw(y, features, rng), y


GENERATORS = {
    "separable": Generator(separable, rows=300, features=2),
    "moons": Generator(moons, rows=300, features=2, fixed_features=True),
    "circles": Generator(circles, rows=300, features=2, fixed_features=True),
    "xor": Generator(xor, rows=300, features=2, fixed_features=True),
    "mixture": Generator(mixture, rows=300, features=2),
    "twonorm": Generator(twonorm, rows=1000, features=20),
    "ringnorm": Generator(ringnorm, rows=1000, features=20),
    "text": Generator(text, rows=1000, features=5000, sparse=True),
    "sinc": Generator(sinc, rows=200, features=1, fixed_features=True, regression=True),
    "friedman": Generator(friedman, rows=1000, features=10, least_features=5, regression=True),
}
