"""Draws a model of one or two features. The report draws its stored boundaries with the same code."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from svmbench.core.arrays import as_rows, dense
from svmbench.core.boundary import Boundary, is_drawable, on_grid
from svmbench.core.losses import LOSSES, SmoothLoss
from svmbench.errors import InputError

INK, FAINT, SLACK = "#22262b", "#8a9099", "#c1121f"
_CLASS_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#882255", "#999933")
_CLASS_MARKERS = "o^vDP"
_SMOOTH_LOSSES = ("logistic", "squared")
_GRID_POINTS = 200
_UNSEEN = 1e-3  # of the rows' range: a shorter slack is less than a pixel

Legend = dict[str, Line2D]


def plot_boundary(
    result_or_estimator: Any, X: Any, y: ArrayLike, ax: Axes | None = None, *, slacks: bool = False, legend: bool = True
) -> Axes:
    """Draw a classifier of two features, or a regression on one, with the rows `X` and their labels or targets `y`.

    Parameters
    ----------
    result_or_estimator : what `solve` returned, or a fitted estimator, which may end a pipeline
    X, y : the rows to show. Support vectors are marked if these are the training rows
    ax : where to draw; by default a new figure
    slacks : whether to join each row that misses its margin, or the tube, to it
    legend : whether to add one
    """
    boundary, classes = _boundary_of(result_or_estimator, X, y)
    if slacks and not (boundary.is_regression or boundary.is_binary):
        raise InputError(f"Slacks can be drawn for two classes, but there are {len(classes)}. Fit one pair of them.")
    if slacks and boundary.loss in _SMOOTH_LOSSES:
        raise InputError(f"The {boundary.loss} loss has no slacks. Leave out slacks=True.")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(7.5, 4.8), layout="compressed").add_subplot()
    names = [str(name) for name in getattr(X, "columns", ["x"] if boundary.is_regression else ["x₁", "x₂"])]
    entries = draw_boundary(ax, boundary, classes, [*names, str(getattr(y, "name", None) or "y")], slacks)
    if legend:
        # Beside the plot it hides no row, but only a layout engine makes room for it there.
        beside = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
        place: dict[str, Any] = beside if (figure := ax.get_figure(root=True)) and figure.get_layout_engine() else {}
        for text in ax.legend(entries.values(), entries, fontsize="small", **place).get_texts():
            text.set_parse_math(False)
    return ax


def _boundary_of(model: Any, X: Any, y: ArrayLike) -> tuple[Boundary, list[str]]:
    """The model around the rows, and the names of its classes."""
    rows, targets, is_regression = dense(as_rows(X)), np.asarray(y), _is_regression(model)
    if targets.shape != (len(rows),):
        raise InputError(f"y has shape {targets.shape}, but X has {len(rows)} rows.")
    if not is_drawable(rows.shape[1], is_regression):
        raise InputError(
            f"plot_boundary draws a classifier of two features or a regression on one, but X has {rows.shape[1]}. "
            "Fit the model on the columns that you want to see."
        )
    classes = [] if is_regression else np.asarray(getattr(model, "classes_", [-1, 1])).tolist()
    if classes and (strangers := [label for label in dict.fromkeys(targets.tolist()) if label not in classes]):
        raise InputError(f"y holds {strangers[0]!r}, but the model's classes are {classes}.")

    def values(points: np.ndarray) -> np.ndarray:
        if hasattr(model, "feature_names_in_") and hasattr(X, "columns"):
            points = type(X)(points, columns=X.columns)
        if len(classes) > 2:
            return np.searchsorted(classes, model.predict(points))
        return model.decision_function(points) if classes else model.predict(points)

    last = model[-1] if hasattr(model, "steps") else model
    boundary = Boundary(
        dataset="",
        kernel="",
        loss=getattr(last, "loss", ""),
        X=rows,
        labels=np.searchsorted(classes, targets) if classes else targets.astype(float),
        support=np.empty(0),
        alpha=np.empty(0),
        epsilon=getattr(last, "epsilon_", getattr(last, "epsilon", 0)) or 0,
        n_classes=len(classes),
        **on_grid(values, rows, _GRID_POINTS),
    )
    vectors = _estimator_vectors(model, last, X) if hasattr(model, "fit") else _result_vectors(model, boundary)
    flags: dict[str, Any] = {name: np.isin(np.arange(len(rows)), own) for name, own in vectors.items()}
    return replace(boundary, alpha=_pulls(boundary), **flags), list(map(str, classes))


def _is_regression(model: Any) -> bool:
    """Also refuses what is neither a result nor a fitted estimator."""
    if hasattr(model, "fit"):
        from sklearn.base import is_regressor
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
        return is_regressor(model)
    if not hasattr(model, "certificate"):
        raise InputError(f"plot_boundary takes the result of solve or an estimator, not a {type(model).__name__}.")
    return bool(model.is_regression)


def _result_vectors(result: Any, boundary: Boundary) -> dict[str, np.ndarray]:
    """The support vectors and the bounded ones, if the rows drawn are those that the model was trained on."""
    trained, drawn = result.decisions, boundary.fitted
    same = trained.shape == drawn.shape and np.allclose(trained, drawn, atol=1e-6 * np.ptp(trained))
    return {"support": result.support, "bounded": result.bounded} if same else {}


def _estimator_vectors(model: Any, last: Any, X: Any) -> dict[str, np.ndarray]:
    """As `_result_vectors`. `last` is the estimator itself, or the last step of its pipeline."""
    for transformer in [*(model[:-1] if last is not model else []), getattr(last, "transformer_", None)]:
        X = X if transformer in (None, "passthrough") else transformer.transform(X)
    rows = dense(as_rows(X))
    if not hasattr(last, "support_vectors_") or last.support_.max(initial=0) >= len(rows):
        return {}
    same = np.allclose(rows[last.support_], dense(last.support_vectors_))
    return {name: getattr(last, f"{name}_") for name in ("support", "bounded") if same and hasattr(last, f"{name}_")}


def _pulls(boundary: Boundary) -> np.ndarray:
    """Under a smooth loss, α is proportional to the loss's slope at the row."""
    if boundary.is_regression:
        return boundary.labels - boundary.fitted
    loss = LOSSES.get(boundary.loss)
    return loss.pull(boundary.margins) if isinstance(loss, SmoothLoss) and boundary.is_binary else np.empty(0)


def draw_boundary(
    ax: Axes, boundary: Boundary, classes: Sequence[str], features: Sequence[str], slacks: bool = False
) -> Legend:
    """Returns the legend's entries. In regression, the second of `features` names the target."""
    # Marks shrink with the font, and as they crowd each other.
    size = rcParams["font.size"] * float(np.clip(1.9 * len(boundary.X) ** -0.3, 0.22, 0.45))
    if boundary.is_regression:
        points = np.column_stack([boundary.X, boundary.labels])
        legend, ends = _draw_fit(ax, boundary, size)
    else:
        points = boundary.X
        legend, ends = _draw_classes(ax, boundary, classes, size, slacks)
    if slacks and (missed := (abs(ends - points) > _UNSEEN * np.ptp(points, axis=0)).any(axis=1)).any():
        broken = np.stack([points[missed], ends[missed], np.full_like(ends[missed], np.nan)], axis=1).reshape(-1, 2)
        [legend["slack"]] = ax.plot(*broken.T, color=SLACK, linewidth=0.9, zorder=2.5)
    legend |= _mark_support(ax, boundary, points, size)
    ax.set_xlim(*boundary.grid_x[[0, -1]])
    ax.set_xlabel(features[0], parse_math=False)
    ax.set_ylabel(features[1], parse_math=False)
    return legend


def _draw_fit(ax: Axes, boundary: Boundary, size: float) -> tuple[Legend, np.ndarray]:
    """Also returns each row's nearest point of the tube."""
    x, fit, width = boundary.grid_x, boundary.decision, boundary.epsilon
    [rows] = ax.plot(boundary.X[:, 0], boundary.labels, "o", color=_CLASS_COLOURS[0], ms=size, mew=0, zorder=3)
    legend = {"rows": rows, "fit f + b": ax.plot(x, fit, color=INK, linewidth=1.3, zorder=4)[0]}
    if width and boundary.loss not in _SMOOTH_LOSSES:
        ax.fill_between(x, fit - width, fit + width, color=_CLASS_COLOURS[1], alpha=0.25, linewidth=0)
        legend["tube, the fit ± ε"] = ax.plot(x, fit - width, x, fit + width, color=INK, ls="--", linewidth=0.7)[0]
    nearest = np.clip(boundary.labels, boundary.fitted - width, boundary.fitted + width)
    return legend, np.column_stack([boundary.X, nearest])


def _draw_classes(
    ax: Axes, boundary: Boundary, classes: Sequence[str], size: float, slacks: bool
) -> tuple[Legend, np.ndarray]:
    """Also returns, if `slacks` are wanted, the nearest point of its own margin for each row that misses it."""
    grid, legend, ends = (boundary.grid_x, boundary.grid_y), {}, boundary.X.astype(float)
    many = len(classes) > len(_CLASS_COLOURS)
    colours = list(colormaps["turbo"](np.linspace(0, 1, len(classes)))) if many else _CLASS_COLOURS

    def draw_level(values: np.ndarray, level: float, style: str, width: float) -> list[np.ndarray]:
        if not values.min() < level < values.max():
            return []
        return ax.contour(*grid, values, [level], colors=INK, linestyles=style, linewidths=width).allsegs[0]

    for label, name in enumerate(classes):
        inside = boundary.decision * (2 * label - 1) if boundary.is_binary else (boundary.decision == label) - 0.5
        if inside.max() > 0:
            ax.contourf(*grid, inside, levels=[0, inside.max()], colors=[colours[label]], alpha=0.12)
        own, marker = boundary.labels == label, _CLASS_MARKERS[label % len(_CLASS_MARKERS)]
        [legend[f"class {name}"]] = ax.plot(*boundary.X[own].T, marker, color=colours[label], ms=size, mew=0, zorder=3)
        if (label or not boundary.is_binary) and draw_level(inside, 0, "solid", 1.3 if boundary.is_binary else 0.8):
            legend["boundary"] = Line2D([], [], color=INK, linewidth=1.3)
        if (
            boundary.is_binary
            and boundary.loss not in _SMOOTH_LOSSES
            and (lines := draw_level(inside, 1, "dashed", 0.7))
        ):
            legend["margins, f + b = ±1"] = Line2D([], [], color=INK, linestyle="--", linewidth=0.7)
            if slacks:
                short = own & (boundary.margins < 1)
                ends[short] = _nearest(boundary.X[short], lines)
    ax.set_ylim(*boundary.grid_y[[0, -1]])
    if np.isclose(np.ptp(boundary.grid_x), np.ptp(boundary.grid_y), atol=0):
        ax.set_aspect("equal")
    return dict(sorted(legend.items(), key=lambda entry: not entry[0].startswith("class"))), ends


def _nearest(points: np.ndarray, lines: Sequence[np.ndarray]) -> np.ndarray:
    """The point of the polygonal lines that is nearest to each of the points."""
    starts, steps = np.vstack([line[:-1] for line in lines]), np.vstack([np.diff(line, axis=0) for line in lines])
    lengths = np.maximum((steps**2).sum(axis=1), np.finfo(float).tiny)
    nearest = np.empty(points.shape)
    for index, point in enumerate(points):
        feet = starts + steps * np.clip(((point - starts) * steps).sum(axis=1) / lengths, 0, 1)[:, None]
        nearest[index] = feet[((feet - point) ** 2).sum(axis=1).argmin()]
    return nearest


def _mark_support(ax: Axes, boundary: Boundary, points: np.ndarray, size: float) -> Legend:
    support, bounded = boundary.support.astype(bool), boundary.bounded.astype(bool)
    if not support.any():
        return {}
    outline: dict[str, Any] = {"linestyle": "", "fillstyle": "none", "color": INK, "zorder": 3.5}
    if boundary.loss in _SMOOTH_LOSSES:
        weights = abs(boundary.alpha) if boundary.alpha.any() else np.ones(len(points))
        areas = size**2 * (1.7 + 7 * weights / weights.max())
        x, y = points[support].T
        ax.scatter(x, y, areas[support], facecolors="none", edgecolors=INK, linewidths=0.35, zorder=3.5)
        label = "every row counts" + (", more if its ring is larger" if boundary.alpha.any() else "")
        return {label: Line2D([], [], marker="o", ms=2 * size, mew=0.35, **outline)}
    ring: dict[str, Any] = {"marker": "o", "ms": 2.3 * size, "mew": 0.9}
    square: dict[str, Any] = {"marker": "s", "ms": 1.7 * size, "mew": 0.4}
    kinds: list[tuple[str, np.ndarray, dict[str, Any]]] = [("support vector", support, ring | {"mew": 0.5})]
    if bounded.size:
        kinds = [("free support vector", support & ~bounded, ring), ("bounded support vector", bounded, square)]
    return {label: ax.plot(*points[rows].T, **outline, **style)[0] for label, rows, style in kinds if rows.any()}
