"""What a cross-validation tries, and how it judges. The default grids seldom have the best value on an edge."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel, scale_gamma
from svmbench.core.problem import penalty
from svmbench.errors import InputError, unknown
from svmbench.selection.scores import SCORES

RULES = ("best", "one-se")
DEFAULT_CS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
DEFAULT_DEGREES = (2, 3)


def default_gammas(X: Matrix, weights: Array | None = None) -> tuple[float, ...]:
    """From 1/64 to 16 times gamma="scale", in steps of 4."""
    scale = scale_gamma(X, weights)
    return tuple(scale * 4.0**power for power in range(-3, 3))


@dataclass(frozen=True)
class Search:
    kernels: tuple[Kernel, ...]
    Cs: tuple[float, ...]
    loss: str = "hinge"
    score: str = "accuracy"
    rule: str = "best"
    balanced: bool = False  # class weights, worked out from each fold's training rows
    solver: str = "auto"
    params: Mapping[str, Any] = field(default_factory=dict)
    gap: float = 1e-3
    time_limit: float | None = None  # for one fit
    threads: int = 1

    def __post_init__(self) -> None:
        if not self.kernels or not self.rising_Cs:
            raise InputError("The grid is empty: give at least one C and one value of each kernel parameter.")
        if self.score not in SCORES:
            raise unknown("score", self.score, SCORES)
        if self.rule not in RULES:
            raise unknown("rule", self.rule, RULES)

    @property
    def rising_Cs(self) -> list[float]:
        return sorted({penalty(C) for C in self.Cs})
