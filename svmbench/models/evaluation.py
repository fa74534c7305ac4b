"""How good a model's predictions are beside guessing, added up one chunk of rows after another."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.selection.scores import accuracy, balanced_accuracy, mae, rmse
from svmbench.text import aligned

_Z = 1.959964  # of a 95% interval
_MOST_SHOWN = 12  # classes; a wider confusion matrix doesn't fit a terminal


@dataclass
class ClassScores:
    names: tuple[str, ...]
    confusion: Array = field(init=False)  # true class by predicted class; the last row is for classes new to the model
    guessed: int = 0  # rows in the largest class of the training rows

    def __post_init__(self) -> None:
        self.confusion = np.zeros((len(self.names) + 1, len(self.names)), int)

    @property
    def rows(self) -> int:
        return int(self.confusion.sum())

    def add(self, truth: Array, predicted: Array, guess: float) -> None:
        """A negative `truth` is a class that the model doesn't know."""
        np.add.at(self.confusion, (np.maximum(truth, -1), predicted), 1)
        self.guessed += int(np.count_nonzero(truth == guess))

    def to_json(self) -> dict[str, Any]:
        truth, predicted = np.nonzero(self.confusion)
        counts = self.confusion[truth, predicted]
        return {
            "rows": self.rows,
            "accuracy": accuracy(truth, predicted, counts),
            "baseline_accuracy": self.guessed / self.rows,
            "balanced_accuracy": balanced_accuracy(truth, predicted, counts),
            "confusion": self.confusion[:-1].tolist(),
        }

    @staticmethod
    def interval(truth: Array, predicted: Array, groups: Array) -> tuple[float, float]:
        """Wilson's interval for the accuracy, with as many rows as the groups are worth."""
        share, error = _mean_and_error((truth == predicted) * 1.0, groups)
        n = min(share * (1 - share) / error**2, len(truth)) if error else len(np.unique(groups))
        centre, half = share + _Z**2 / (2 * n), _Z * math.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2)
        return max((centre - half) / (1 + _Z**2 / n), 0.0), min((centre + half) / (1 + _Z**2 / n), 1.0)

    def describe(self, interval: tuple[float, float] | None = None) -> str:
        scores, sizes = self.to_json(), self.confusion.sum(axis=1)
        within = f"95% interval {interval[0]:.1%} to {interval[1]:.1%}" if interval else ""
        present = np.count_nonzero(sizes)
        chance = f"guessing scores {1 / present:.1%}" if present > 1 else "these rows hold only one class"
        if not sizes[: len(self.names)].any():
            chance = "the model knows none of these rows' classes"
        table = [
            ("Accuracy", f"{scores['accuracy']:.1%}", within),
            ("Baseline", f"{scores['baseline_accuracy']:.1%}", "always guessing the training rows' largest class"),
            ("Balanced accuracy", f"{scores['balanced_accuracy']:.1%}", chance),
        ]
        return f"{aligned(table, right=[1])}\n\n{self._confusion_table()}"

    def _confusion_table(self) -> str:
        names, counts = [*self.names, "(a new class)"], self.confusion
        shown = range(len(names) if counts[-1].any() else len(self.names))
        if len(self.names) <= _MOST_SHOWN:
            rows = ([names[true], *(f"{count:,}" for count in counts[true])] for true in shown)
            return aligned([["True \\ predicted", *self.names], *rows], right=range(1, len(names)))
        wrong = np.triu(counts, 1) + np.tril(counts, -1)
        worst = (divmod(cell, len(self.names)) for cell in np.argsort(-wrong, axis=None, kind="stable")[:_MOST_SHOWN])
        errors = [(names[true], names[other], f"{wrong[true, other]:,}") for true, other in worst if wrong[true, other]]
        return aligned([("Most often confused: true", "predicted", "rows"), *errors], right=[2])


@dataclass
class ErrorScores:
    # For each chunk: its rows, their targets' mean and spread, and the RMSE and MAE of the model and of the guess.
    chunks: list[tuple[float, ...]] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return int(sum(chunk[0] for chunk in self.chunks))

    def add(self, truth: Array, predicted: Array, guess: float) -> None:
        if len(truth):
            errors = (score(truth, values) for values in (predicted, guess) for score in (rmse, mae))
            self.chunks.append((len(truth), truth.mean(), truth.std(), *errors))

    def to_json(self) -> dict[str, Any]:
        sizes, means, spreads, *errors = np.array(self.chunks).T
        names = ("rmse", "mae", "baseline_rmse", "baseline_mae")
        scores = {name: join(some, 0, sizes) for name, join, some in zip(names, (rmse, mae) * 2, errors, strict=True)}
        spread = math.hypot(rmse(spreads, 0, sizes), rmse(means, np.average(means, weights=sizes), sizes))
        return {"rows": self.rows, **scores, "r2": 1 - (scores["rmse"] / spread) ** 2 if spread else None}

    @staticmethod
    def interval(truth: Array, predicted: Array, groups: Array) -> tuple[float, float]:
        """For the RMSE. It is taken on the logarithm, as squared errors are skewed."""
        root = rmse(truth, predicted)
        factor = math.exp(_Z * _mean_and_error(((truth - predicted) / root) ** 2, groups)[1] / 2) if root else 1.0
        return root / factor, root * factor

    def describe(self, interval: tuple[float, float] | None = None) -> str:
        scores = self.to_json()
        shown = partial(shown_like, scores["rmse"])
        within = f"95% interval {shown(interval[0])} to {shown(interval[1])}" if interval else ""
        table = [
            ("", "Model", "Predicting the training mean", ""),
            ("RMSE", shown(scores["rmse"]), shown(scores["baseline_rmse"]), within and f"(model: {within})"),
            ("MAE", shown(scores["mae"]), shown(scores["baseline_mae"]), ""),
            ("R²", "undefined" if scores["r2"] is None else f"{scores['r2']:.3f}", "", ""),
        ]
        return aligned(table, right=[1, 2])


Scores = ClassScores | ErrorScores


def shown_like(first: float, value: float) -> str:
    """With the decimals that give `first` four digits."""
    decimals = max(3 - math.floor(math.log10(abs(first) or 1)), 0)
    return f"{value:,.{decimals}f}" if decimals < 9 and value < 1e12 else f"{value:.4g}"


def _mean_and_error(values: Array, groups: Array) -> tuple[float, float]:
    """The mean, and its standard error if only the groups are independent."""
    mean = float(values.mean())
    return mean, float(np.linalg.norm(np.bincount(groups, values - mean))) / len(values)
