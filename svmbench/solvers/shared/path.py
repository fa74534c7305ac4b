"""How a solver offers a faster way through a cross-validation grid than one certified fit after another."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from svmbench.core.arrays import Array
from svmbench.core.kernels import Kernel


@dataclass(frozen=True)
class FoldRows:
    """One fold: the rows to train on, with their targets and positive weights, and the rows to predict."""

    train: Array
    targets: Array  # classes counted from 0, each of them present, or real numbers
    weights: Array
    held_out: Array


@dataclass(frozen=True)
class Trial:
    """Two classes in one fold: the rows to train on, with their signs and weights, and the rows to predict."""

    rows: Array
    y: Array
    weights: Array
    held_out: Array


class Path(Protocol):
    """Made by `Solver.path(X)`, and then asked for many trials on the rows of `X`, one kernel after another."""

    def follow(
        self, kernel: Kernel, trial: Trial, Cs: Sequence[float], gap: float, time_limit: float
    ) -> Iterator[Array]:
        """f + b on the held-out rows under the hinge loss, for each of the rising `Cs`.

        It stops as soon as it is not sure of the gap. The rest are then solved and certified one by one.
        """


def rescaling(ratio: float, alpha_sum: float, squared_norm: float) -> float:
    """What to multiply α by when C grows by `ratio`.

    It follows the bounds if the dual rises for most of the way, and else stays, as when the classes separate.
    """
    return ratio if math.isfinite(ratio) and alpha_sum > math.sqrt(ratio) * squared_norm else 1.0
