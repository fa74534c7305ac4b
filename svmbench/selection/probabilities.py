"""Class probabilities from the decisions of the pairs of classes.

A pair's log-odds are a rising, piecewise linear function of its decision. Unlike Platt's, it passes through 0, so
that the predicted class is the likelier one; its four slopes make up for the missing offset. The pairs are joined
as by Price, Knerr, Personnaz and Dreyfus (NIPS 1994): pᵢ is in proportion to 1 / (1 + Σⱼ odds of j against i).
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix
from svmbench.core.model import Predictor, class_scores, in_batches, winners

_LARGEST_LOG_ODDS = 300.0  # their exponentials, added up over all classes, stay finite
_USUAL_LOG_ODDS = 2.0  # at the median decision; separable classes would otherwise get infinite slopes


@dataclass(frozen=True)
class Calibration:
    """The slopes hold below −knot, up to 0, up to knot, and above. By default the decisions are the log-odds."""

    knot: float = 1.0
    slopes: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)
    loss: float = 0.0  # the log loss of the rows that it was fitted to, with the priors' share

    @classmethod
    def fit(cls, decisions: Array, truth: Array, weights: Array | None = None) -> Self:
        """By the likelihood of held-out rows. `decisions` are their `own_decisions`."""
        from scipy.optimize import minimize

        weights = np.ones(len(truth)) if weights is None else weights
        rows, others = np.nonzero(~np.isnan(decisions) & (weights > 0)[:, None])
        if not len(rows):
            return cls()
        values = decisions[rows, others].astype(float)
        knot = float(np.quantile(np.abs(values), 0.5, weights=weights[rows], method="inverted_cdf")) or 1.0
        against = np.where(others < truth[rows], -1.0, 1.0) * _pieces(values, knot) / knot

        def loss(logs: Array) -> tuple[float, Array]:
            """The slopes' logarithms have normal priors: about their mean, and that about the usual value."""
            odds = np.exp(np.minimum(np.exp(logs) @ against, _LARGEST_LOG_ODDS))
            totals = 1 + np.bincount(rows, odds, len(truth))
            apart, off = logs - logs.mean(), logs.mean() - np.log(_USUAL_LOG_ODDS)
            gradient = np.exp(logs) * (against @ (odds * (weights / totals)[rows]))
            return weights @ np.log(totals) + apart @ apart + off**2, gradient + 2 * apart + off / 2

        best = minimize(loss, np.zeros(4), jac=True, method="L-BFGS-B", bounds=[(-10, 10)] * 4, tol=1e-13)
        return cls(knot, tuple((np.exp(best.x) / knot).tolist()), float(best.fun / weights.sum()))

    def probabilities(self, predictor: Predictor, X: Matrix) -> Array:
        """A column for each of the predictor's classes. The largest in a row is that of the predicted class."""
        assert predictor.classes is not None
        count = len(predictor.classes)
        return in_batches(lambda rows: self._joined(predictor.pair_decisions(rows), count), X, 4 * count**2)

    def _joined(self, decisions: Array, n_classes: int) -> Array:
        log_odds = np.tensordot(self.slopes, _pieces(decisions, self.knot), 1)
        odds = np.exp(np.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
        earlier, later = _classes_of_pairs(n_classes)
        shares = 1 / (1 + odds @ earlier + (1 / odds) @ later)
        # Where the vote is close it may go to another class, which is then drawn level with the likeliest.
        voted = winners(class_scores(decisions, n_classes))
        disputed = np.flatnonzero(shares.argmax(axis=1) != voted)
        shares[disputed, voted[disputed]] = shares[disputed].max(axis=1) * (1 + 1e-9)
        return shares / shares.sum(axis=1, keepdims=True)


def own_pairs(trained: Array, truth: Array, n_classes: int) -> Array:
    """For each row, the pair of its true class with each class: a place among the pairs of the `trained`, or −1."""
    pairs = np.full((n_classes, n_classes), -1)
    first, second = (trained[places] for places in np.triu_indices(len(trained), 1))
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    return pairs[truth]


def own_decisions(decisions: Array, pairs: Array) -> Array:
    """Each row's decisions in its `own_pairs`, and NaN where there is none. The later class of a pair is positive."""
    own = decisions[np.arange(len(pairs))[:, None], pairs].astype(np.float32)
    own[pairs < 0] = np.nan
    return own


def _pieces(values: Array, knot: float) -> Array:
    """How much of each value lies in each of the four stretches."""
    inner = np.clip(values, -knot, knot)
    outer = values - inner
    return np.array([np.minimum(outer, 0), np.minimum(inner, 0), np.maximum(inner, 0), np.maximum(outer, 0)])


@cache
def _classes_of_pairs(n_classes: int) -> tuple[Matrix, Matrix]:
    """With a row for each pair: a 1 at its earlier class, and a 1 at its later one."""
    earlier, later = np.triu_indices(n_classes, 1)
    identity = sparse.eye_array(n_classes, format="csr")
    return identity[earlier], identity[later]
