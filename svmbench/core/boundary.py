"""A model of one or two features as arrays: all that is needed to draw it, with no solver at hand."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# Features whose ranges are within this factor are drawn to one scale, so that right angles and widths are true.
_LIKE_RANGES = 2


def _unknown() -> np.ndarray:
    return np.empty(0)


@dataclass(frozen=True)
class Boundary:
    """Some rows, and a model's values on a grid around them. An array that is not known is empty.

    `decision[i, j]` belongs to the point (`grid_x[j]`, `grid_y[i]`), as Matplotlib's `contour` expects.
    With two classes it is f + b, positive for label 1; with more it is the predicted label.
    In regression `labels` holds the targets, `grid_y` is empty and `decision[j]` is the fit at `grid_x[j]`.
    """

    dataset: str
    kernel: str
    loss: str
    X: np.ndarray
    labels: np.ndarray
    support: np.ndarray  # a flag for each row, as is `bounded`
    alpha: np.ndarray
    grid_x: np.ndarray
    grid_y: np.ndarray
    decision: np.ndarray
    bounded: np.ndarray = field(default_factory=_unknown)
    fitted: np.ndarray = field(default_factory=_unknown)  # as `decision`, at the rows
    epsilon: float = 0.0  # half the tube's width, in the targets' unit
    n_classes: int = 0  # 0 if only the labels tell
    # What an experiment adds about the problem; "path" is its study along C.
    table: str = "runs"
    kind: str = ""
    n_train: int = 0
    C: float = math.nan
    gamma: float = math.nan
    degree: float = math.nan
    coef0: float = math.nan
    margin: float = math.nan
    primal: float = math.nan

    @property
    def is_regression(self) -> bool:
        return self.decision.ndim == 1

    @property
    def is_binary(self) -> bool:
        return not self.is_regression and bool(max(self.n_classes, self.labels.max() + 1) <= 2)

    @property
    def margins(self) -> np.ndarray:
        """y·(f + b) for each row of a two-class problem."""
        return (2 * self.labels - 1) * self.fitted


def is_drawable(n_features: int, is_regression: bool) -> bool:
    return n_features == (1 if is_regression else 2)


def on_grid(model: Callable[[np.ndarray], np.ndarray], X: np.ndarray, points: int) -> dict[str, Any]:
    """The fields of a `Boundary` that hold the model's values: around the rows `X`, and at them."""
    low, high = X.min(axis=0), X.max(axis=0)
    ranges = np.where(high > low, high - low, 1)
    if ranges.max() < _LIKE_RANGES * ranges.min():
        ranges[:] = ranges.max()
    grids = np.linspace((low + high) / 2 - 0.57 * ranges, (low + high) / 2 + 0.57 * ranges, points).T
    mesh = np.stack(np.meshgrid(*grids), axis=-1)
    return {
        "grid_x": grids[0],
        "grid_y": grids[1] if len(grids) > 1 else _unknown(),
        "decision": np.reshape(model(mesh.reshape(-1, len(grids))), mesh.shape[:-1]),
        "fitted": np.ravel(model(X)),
    }
