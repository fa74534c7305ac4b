"""How a solver offers a faster way through a cross-validation grid than one certified fit after another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.kernels import Kernel
from svmbench.core.losses import PerProblem


@dataclass(frozen=True)
class FoldRows:
    """One fold: the rows to train on, with their targets and positive weights, and the rows to predict."""

    train: Array
    targets: Array  # classes counted from 0, each of them present, or real numbers
    weights: Array
    held_out: Array


@dataclass(frozen=True)
class Prediction:
    """What one fit in a fold gave."""

    decisions: Array | None  # f + b, as held-out rows × pairs of classes, if there is a model
    support_fraction: float | None = None  # the share of the training rows with a coefficient
    status: str = "solved"
    message: str = ""


class Path(Protocol):
    """Made by `Solver.path(X)`, and then asked for many folds of the rows of `X`, one kernel after another."""

    def follow(
        self, kernel: Kernel, fold: FoldRows, Cs: Sequence[float], epsilon: float | None, gap: float, time_limit: float
    ) -> Iterator[Prediction]:
        """A prediction for each of the rising `Cs`, under the hinge loss, or with `epsilon` in regression.

        It stops as soon as it is not sure of the gap. The rest are then solved and certified one by one.
        """


def rescaling(ratio: float, gain: PerProblem, squared_norm: PerProblem) -> PerProblem:
    """What to multiply α by when C grows by `ratio`. The dual is `gain` − ½·`squared_norm`.

    It follows the bounds if the dual rises for most of the way, and else stays, as when the classes separate.
    """
    return np.where(math.isfinite(ratio) & (gain > math.sqrt(ratio) * squared_norm), ratio, 1.0)
