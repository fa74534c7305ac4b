"""How good predictions are, on plain arrays. A row of weight 2 counts as two rows."""

import math
from collections.abc import Callable

import numpy as np
from numpy import ndarray as Array


def accuracy(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    return float(np.average(truth == predicted, weights=weights))


def balanced_accuracy(truth: Array, predicted: Array, weights: Array | None = None) -> float:
    """The mean recall of the classes that occur in `truth`."""
    codes = np.unique(truth, return_inverse=True)[1]
    weights = np.ones(len(codes)) if weights is None else weights
    totals, found = np.bincount(codes, weights), np.bincount(codes, weights * (truth == predicted))
    return float(np.mean(found[totals > 0] / totals[totals > 0]))


def roc_auc(truth: Array, scores: Array, weights: Array) -> float:
    """With more than two classes, the mean over each class against the rest. NaN with only one class."""
    present = np.unique(truth[weights > 0])
    if len(present) < 2:
        return math.nan
    columns = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    return float(np.mean([_area(columns[:, k], truth == k, weights) for k in present[present >= 0]]))


def _area(scores: Array, is_member: Array, weights: Array) -> float:
    """The chance that a member scores above another row, with ties counting half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = np.bincount(ranks, weights * is_member), np.bincount(ranks, weights * ~is_member)
    return float(members @ (np.cumsum(others) - others / 2) / (members.sum() * others.sum()))


SCORES: dict[str, Callable[[Array, Array, Array], float]] = {
    "accuracy": accuracy,
    "balanced_accuracy": balanced_accuracy,
    "roc_auc": roc_auc,
}
