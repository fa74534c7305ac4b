"""Each loss ℓ with its dual term d, the repair of α, and the exact intercept.

A row has the margin m = y·(f(x) + b), and a goal g for it. In classification y = ±1 and g = 1; in regression
y = 1 and g is the target. With f = Σ αᵢyᵢK(xᵢ, ·) in the dual, and Σαy = 0:

    P = ½‖f‖² + Σ uᵢ·ℓ(gᵢ − mᵢ)        D = Σ d(αᵢ, uᵢ, gᵢ) − ½‖f‖²

Rows run along the last axis, so the hinge also takes many problems at once, padded with rows whose u is 0.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from svmbench.core.arrays import Array

EPS = float(np.finfo(float).eps)

Goals: TypeAlias = Array | float
PerProblem: TypeAlias = Any  # a number, or an array with one for each of many problems


def on_rows(values: PerProblem) -> Array:
    """Each problem's number, in the shape that broadcasts over its rows."""
    return np.asarray(values)[..., None]


def imbalance(alpha: Array, y: Array) -> PerProblem:
    """Σαy, which the dual requires to be 0. It is right to twice float64's digits on any processor."""
    coarse, rest = _split(alpha * y)
    return coarse.sum(axis=-1) + rest.sum(axis=-1)


def _split(values: Array) -> tuple[Array, Array]:
    """Two parts that add up to the values: one so coarsely rounded that all its sums are exact, and a tiny rest."""
    size = 4 * np.abs(values).sum(axis=-1, keepdims=True)
    coarse = (values + size) - size
    return coarse, values - coarse


class Loss(ABC):
    is_sparse = False  # whether the optimal α has zeros

    @abstractmethod
    def value(self, margins: Array, goals: Goals = 1.0) -> Array: ...

    @abstractmethod
    def dual_terms(self, alpha: Array, upper: Array, goals: Goals = 1.0) -> Array: ...

    @abstractmethod
    def intercept(self, f: Array, y: Array, upper: Array, goals: Goals = 1.0) -> PerProblem:
        """The b that minimises P for this f."""

    @abstractmethod
    def optimality_residuals(self, alpha: Array, margins: Array, upper: Array, goals: Goals, unit: float) -> Array:
        """How far each α is from a value that its margin allows at the optimum. `unit` is the goals' size."""

    def worst_value(self, margins: Array, errors: Array, goals: Goals = 1.0) -> Array:
        """The largest loss when each margin may be off by its error."""
        return self.value(margins - errors, goals)

    def clip(self, alpha: Array, upper: Array) -> Array:
        return np.minimum(np.maximum(alpha, 0.0), upper)

    def repair(self, alpha: Array, y: Array, upper: Array, fewest: int | None = None) -> Array:
        """A feasible α near the given one.

        Σαy is restored through the free α first, so that no new support vector appears; with `fewest`,
        through that many of them if they have the room.
        """
        alpha = self.clip(alpha, upper)
        first = ["fewest"] if fewest and fewest < alpha.shape[-1] else []
        for movers in (*first, "free", "heavier"):
            excess, size = imbalance(alpha, y), np.abs(alpha)
            is_off = abs(excess) > EPS * size.sum(axis=-1)
            if not is_off.any():
                break
            if movers == "heavier":  # what is left in the end comes off the heavier side, which always has enough
                room = size * (np.sign(alpha) * y * on_rows(excess) > 0)
            else:
                room = np.minimum(size, upper - size)
            if fewest and movers == "fewest":
                np.put_along_axis(room, np.argpartition(room, -fewest)[..., :-fewest], 0, axis=-1)
            share = is_off * excess / np.maximum(room.sum(axis=-1), abs(excess) + ~is_off)
            alpha = self.clip(alpha - y * room * on_rows(share), upper)
        return alpha


class Hinge(Loss):
    is_sparse = True

    def value(self, margins: Array, goals: Goals = 1.0) -> Array:
        return np.maximum(goals - margins, 0.0)

    def dual_terms(self, alpha: Array, upper: Array, goals: Goals = 1.0) -> Array:
        return alpha * goals

    def intercept(self, f: Array, y: Array, upper: Array, goals: Goals = 1.0) -> PerProblem:
        # P's slope in b starts at −Σ₊u and gains uᵢ at each yᵢgᵢ − fᵢ; where it stays 0, take the middle.
        kinks = y * goals - f
        if kinks.ndim == 1 and upper.min() == upper.max():
            positives = int(np.count_nonzero(y > 0))
            kinks.partition(positives)
            return float(kinks[:positives].max() + kinks[positives]) / 2
        order = np.argsort(np.where(upper > 0, kinks, np.inf))
        coarse, rest = _split(np.take_along_axis(upper, order, -1))
        gained = np.cumsum(coarse, axis=-1) + np.cumsum(rest, axis=-1)
        needed, last = (
            (upper * (y > 0)).sum(axis=-1, keepdims=True),
            np.count_nonzero(upper, axis=-1, keepdims=True) - 1,
        )
        ends = [np.count_nonzero(gained < needed * side, axis=-1, keepdims=True) for side in (1 - 1e-13, 1 + 1e-13)]
        places = np.take_along_axis(order, np.minimum(np.concatenate(ends, axis=-1), last), -1)
        return np.take_along_axis(kinks, places, -1).mean(axis=-1)

    def optimality_residuals(self, alpha: Array, margins: Array, upper: Array, goals: Goals, unit: float) -> Array:
        return alpha - self.clip(alpha + on_rows(largest(alpha)) * (goals - margins), upper)


@dataclass(frozen=True)
class EpsilonInsensitive(Loss):
    """A hinge on either side of the tube. α is signed: it is the β of the textbooks."""

    epsilon: float
    is_sparse = True

    def value(self, margins: Array, goals: Goals = 1.0) -> Array:
        return self.worst_value(margins, np.zeros(1), goals)

    def worst_value(self, margins: Array, errors: Array, goals: Goals = 1.0) -> Array:
        return np.maximum(np.abs(goals - margins) + errors - self.epsilon, 0.0)

    def dual_terms(self, alpha: Array, upper: Array, goals: Goals = 1.0) -> Array:
        return alpha * (goals - self.epsilon * np.sign(alpha))

    def intercept(self, f: Array, y: Array, upper: Array, goals: Goals = 1.0) -> PerProblem:
        sides = np.repeat([1.0, -1.0], len(f))
        return HINGE.intercept(np.tile(f - goals, 2), sides, np.tile(upper, 2), -self.epsilon)

    def optimality_residuals(self, alpha: Array, margins: Array, upper: Array, goals: Goals, unit: float) -> Array:
        step = largest(alpha) / unit
        moved = alpha + step * (goals - margins)
        return alpha - self.clip(np.sign(moved) * np.maximum(np.abs(moved) - step * self.epsilon, 0.0), upper)

    def clip(self, alpha: Array, upper: Array) -> Array:
        return np.minimum(np.maximum(alpha, -upper), upper)


class SmoothLoss(Loss):
    @abstractmethod
    def pull(self, margins: Array, goals: Goals = 1.0) -> Array:
        """−dℓ/dm, which is α/u at the optimum."""

    @abstractmethod
    def curvature(self, margins: Array) -> Array:
        """d²ℓ/dm²."""

    def optimality_residuals(self, alpha: Array, margins: Array, upper: Array, goals: Goals, unit: float) -> Array:
        return alpha - upper * self.pull(margins, goals)


class Logistic(SmoothLoss):
    """For classification only, so it has no use for goals."""

    def value(self, margins: Array, goals: Goals = 1.0) -> Array:
        return np.logaddexp(0.0, -margins)

    def pull(self, margins: Array, goals: Goals = 1.0) -> Array:
        return np.exp(-np.logaddexp(0.0, margins))

    def curvature(self, margins: Array) -> Array:
        return self.pull(margins) * self.pull(-margins)

    def dual_terms(self, alpha: Array, upper: Array, goals: Goals = 1.0) -> Array:
        from scipy.special import xlog1py, xlogy

        shares = _shares(alpha, upper)
        return -upper * (xlogy(shares, shares) + xlog1py(1 - shares, -shares))

    def intercept(self, f: Array, y: Array, upper: Array, goals: Goals = 1.0) -> PerProblem:
        from scipy.optimize import brentq

        # Beyond this distance from every f, one class pulls harder than the other can.
        reach = 2 + abs(math.log(upper[y > 0].sum() / upper[y < 0].sum()))
        low, high = -f.max() - reach, -f.min() + reach
        return brentq(lambda b: (upper * y) @ self.pull(y * (f + b)), low, high, xtol=1e-14, disp=False)


class Squared(SmoothLoss):
    def value(self, margins: Array, goals: Goals = 1.0) -> Array:
        return (goals - margins) ** 2

    def worst_value(self, margins: Array, errors: Array, goals: Goals = 1.0) -> Array:
        return (np.abs(goals - margins) + errors) ** 2

    def pull(self, margins: Array, goals: Goals = 1.0) -> Array:
        return 2 * (goals - margins)

    def curvature(self, margins: Array) -> Array:
        return np.full(len(margins), 2.0)

    def dual_terms(self, alpha: Array, upper: Array, goals: Goals = 1.0) -> Array:
        return alpha * (goals - _shares(alpha, upper) / 4)

    def intercept(self, f: Array, y: Array, upper: Array, goals: Goals = 1.0) -> PerProblem:
        return float(upper @ (y * goals - f) / upper.sum())

    def clip(self, alpha: Array, upper: Array) -> Array:
        return np.where(upper > 0, alpha, 0.0)

    def repair(self, alpha: Array, y: Array, upper: Array, fewest: int | None = None) -> Array:
        alpha = self.clip(alpha, upper)
        return alpha - y * upper * (imbalance(alpha, y) / upper.sum())


def largest(alpha: Array) -> PerProblem:
    """The largest |α|, or 1 if all are 0: the size that residuals are measured in."""
    size = np.abs(alpha).max(axis=-1)
    return size + (size == 0)


def _shares(alpha: Array, upper: Array) -> Array:
    return np.divide(alpha, upper, out=np.zeros(len(alpha)), where=upper > 0)


HINGE = Hinge()
LOSSES: dict[str, Loss] = {"hinge": HINGE, "logistic": Logistic(), "squared": Squared()}  # for classification
EPSILON_INSENSITIVE = "epsilon-insensitive"
REGRESSION_LOSSES = (EPSILON_INSENSITIVE, "squared")
