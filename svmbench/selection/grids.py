"""What a cross-validation tries, and how it judges. The default grids seldom have the best value on an edge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel, scale_gamma
from svmbench.core.problem import penalty
from svmbench.errors import InputError, unknown
from svmbench.selection.scores import CLASSIFICATION_SCORES, REGRESSION_SCORES, Score

RULES = ("best", "one-se", "log-loss")
DEFAULT_CS = (0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
# These two are for standardised targets.
DEFAULT_REGRESSION_CS = (0.01, 0.1, 1.0, 10.0, 100.0)
DEFAULT_EPSILONS = (0.02, 0.1, 0.5)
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
    score: str = "auto"
    rule: str = "best"
    balanced: bool = False  # class weights, worked out from each fold's training rows
    solver: str = "auto"
    params: Mapping[str, Any] = field(default_factory=dict)
    gap: float = 1e-3
    time_limit: float | None = None  # for one fit
    threads: int = 1
    regression: bool = False
    epsilons: tuple[float, ...] = ()  # for the epsilon-insensitive loss
    scale_target: bool = True  # C and epsilon refer to targets that are standardised inside each fold

    def __post_init__(self) -> None:
        if not self.kernels or not self.rising_Cs or not self.rising_epsilons:
            raise InputError("The grid is empty: give at least one C and one value of each other parameter.")
        if self.score != "auto" and self.score not in self.scores:
            raise unknown("score", self.score, ["auto", *self.scores])
        if self.rule not in (rules := RULES[:2] if self.regression else RULES):
            raise unknown("rule", self.rule, rules)

    @property
    def rising_Cs(self) -> list[float]:
        return sorted({penalty(C) for C in self.Cs})

    @property
    def rising_epsilons(self) -> Sequence[float | None]:
        return sorted(set(self.epsilons)) if self.loss == "epsilon-insensitive" else [None]

    @property
    def scores(self) -> dict[str, Score]:
        return REGRESSION_SCORES if self.regression else CLASSIFICATION_SCORES

    @property
    def measure(self) -> str:
        """The score by which the candidates are judged first."""
        return next(iter(self.scores)) if self.score == "auto" else self.score
