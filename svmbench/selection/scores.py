"""How good predictions are, and whether two models differ, on plain arrays. A row of weight 2 counts as two."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy import ndarray as Array
from numpy.typing import ArrayLike

LEVEL = 0.05  # of tests and intervals


def accuracy(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    is_right = truth == predicted
    return float(np.mean(is_right) if weights is None else weights @ is_right / weights.sum())


def balanced_accuracy(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    """The mean recall of the classes that occur in `truth`."""
    codes = np.unique(truth, return_inverse=True)[1]
    weights = np.ones(len(codes)) if weights is None else weights
    totals, found = np.bincount(codes, weights), np.bincount(codes, weights * (truth == predicted))
    return float(np.mean(found[totals > 0] / totals[totals > 0]))


def baseline_accuracy(train_labels: Array, truth: Array) -> float:
    """The accuracy of always guessing the training rows' largest class."""
    classes, sizes = np.unique(train_labels, return_counts=True)
    return accuracy(truth, classes[sizes.argmax()])


def roc_auc(truth: Array, scores: Array, weights: Array) -> float:
    """`truth` is each row's column in the class scores, or negative for a class that the model never saw.

    With more than two classes, it is the mean over each class against the rest.
    """
    present = np.unique(truth[weights > 0])
    columns = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return float(np.mean([_area(columns[:, k], truth == k, weights) for k in present[present >= 0]]))


def _area(scores: Array, is_member: Array, weights: Array) -> float:
    """The chance that a member scores above another row, with ties counting half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = np.bincount(ranks, weights * is_member), np.bincount(ranks, weights * ~is_member)
    return float(members @ (np.cumsum(others) - others / 2) / (members.sum() * others.sum()))


def rmse(truth: Array, predicted: Array | float, weights: Array | None = None) -> float:
    return math.sqrt(np.average((truth - predicted) ** 2, weights=weights))


def mae(truth: Array, predicted: Array | float, weights: Array | None = None) -> float:
    return float(np.average(np.abs(truth - predicted), weights=weights))


def r2(truth: Array, predicted: Array | float, weights: Array | None = None) -> float:
    """For a constant truth it is 1 if the predictions are exact and otherwise 0, as in scikit-learn."""
    error = rmse(truth, predicted, weights)
    if np.ptp(truth) == 0:
        return float(error == 0)
    return 1 - (error / mean_and_spread(truth, weights)[1]) ** 2


def mean_and_spread(targets: Array, weights: Array | None = None) -> tuple[float, float]:
    """What standardises the targets. Constant ones have the spread 1."""
    mean = float(targets[0] + np.average(targets - targets[0], weights=weights))
    return mean, rmse(targets, mean, weights) or 1.0


# By scikit-learn's names, and so higher is better. The first of each is where the score `auto` starts.
Score = Callable[[Array, Array, Array], float]
CLASSIFICATION_SCORES: dict[str, Score] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "roc_auc": roc_auc,
}
REGRESSION_SCORES: dict[str, Score] = {
    "neg_root_mean_squared_error": lambda *arrays: -rmse(*arrays),
    "neg_mean_squared_error": lambda *arrays: -(rmse(*arrays) ** 2),
    "neg_mean_absolute_error": lambda *arrays: -mae(*arrays),
    "r2": r2,
}


@dataclass(frozen=True)
class Difference:
    """By how much the kernel with the best mean score leads another."""

    best: str
    other: str
    mean: float
    p: float  # NaN if there is only one score for each

    @property
    def is_clear(self) -> bool:
        return self.p <= LEVEL


def compare_kernels(scores: Mapping[str, ArrayLike], test_share: float, resolution: float = 0.0) -> list[Difference]:
    """The best kernel against each other one, from scores on the same splits or folds. Higher is better.

    The test is Nadeau and Bengio's paired t-test (Machine Learning 52, 2003). Its variance allows for the overlap
    of the training sets, given the share of the rows that each split holds out. As the best kernel is picked
    afterwards, p is multiplied by the number of pairs of kernels.

    `resolution` is what one held-out row adds to a score that counts rows. A lead of a few rows that happens to be
    the same in each split then has the variance of such a count, and not 0.
    """
    from scipy.special import stdtr

    values = {name: np.asarray(some, float) for name, some in scores.items()}
    best = max(values, key=lambda name: values[name].mean())
    differences = []
    for other in (name for name in values if name != best):
        leads, p = values[best] - values[other], math.nan
        if len(leads) > 1:
            variance = max(leads.var(ddof=1), resolution * leads.mean())
            error = math.sqrt(variance * (1 / len(leads) + test_share / (1 - test_share)))
            t = leads.mean() / error if error else (math.inf if leads.any() else 0.0)
            p = min(2 * float(stdtr(len(leads) - 1, -t)) * math.comb(len(values), 2), 1.0)
        differences.append(Difference(best, other, float(leads.mean()), p))
    return differences
