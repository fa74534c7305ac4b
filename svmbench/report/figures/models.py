"""Figures of one dataset's models: their cross-validation, their boundaries and their losses."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter

from svmbench.core.losses import LOSSES
from svmbench.experiment.records import PROBLEM
from svmbench.experiment.records.arrays import Boundary
from svmbench.report.figures.axes import grid_axis, percent_axis
from svmbench.report.figures.canvas import COLOURS, FAINT, INK, Canvas, Chart
from svmbench.report.findings import SLACK_PENALTY
from svmbench.report.formatting import file_name, listed, parameters, share

CHOICE = "#e8112d"
SHAPE = ["degree", "coef0"]


def cross_validation(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    study = canvas.study
    cv = study.cv[(study.cv["dataset"] == dataset) & (study.cv["split"] == 0)]
    groups = {
        setting: rows
        for setting, rows in cv.groupby("setting", sort=False)
        if rows.loc[rows["chosen"], "score"].notna().any()
    }
    if not groups:
        return
    figure, axes = canvas.panels(list(groups), height=16)
    for panel, rows in zip(axes, groups.values(), strict=True):
        Cs = sorted(rows["C"].unique())
        placed = rows.assign(place=rows["C"].map(Cs.index))
        (_draw_heat_map if rows["gamma"].nunique() > 1 else _draw_curves)(panel, placed, study.score)
        grid_axis(panel, "x", Cs, most=4)
        panel.set_xlabel("C")
    one_se = study.manifest.config["selection"]["rule"] == "one-se"
    choice = "the simplest model within one standard error of the best" if one_se else "the choice"
    unscored = cv.loc[cv["score"].isna(), "status"].unique()
    blanks = f" A candidate is left blank if it has no score ({listed(unscored)})." if len(unscored) else ""
    yield Chart(
        f"cv-{file_name(dataset)}",
        f"Cross-validated {study.score} on {dataset}",
        f"On the training rows of the first split, with {choice} marked in red. A band is one standard "
        f"deviation over the folds.{blanks} {SLACK_PENALTY}",
        figure,
        cv,
    )


def _draw_curves(panel: Axes, rows: pd.DataFrame, score: str) -> None:
    varied = [name for name in SHAPE if rows[name].nunique() > 1]
    curves = [curve for _, curve in rows.sort_values("C").groupby(SHAPE, dropna=False)]
    # Shades of one colour, so that no curve is taken for a solver's.
    shades = [str(grey) for grey in np.linspace(0.15, 0.65, len(curves))]
    low, high = (
        (rows["score"] - rows["score_std"]).clip(lower=0),
        (rows["score"] + rows["score_std"]).clip(upper=1),
    )
    for index, curve in enumerate(curves):
        style = {"color": shades[index], "linestyle": ("-", "--", ":", "-.")[index % 4]}
        panel.plot(curve["place"], curve["score"], marker=".", label=parameters(curve.iloc[0][varied]), **style)
        band = (low[curve.index], high[curve.index])
        panel.fill_between(curve["place"], *band, color=shades[index], alpha=0.12, linewidth=0)
    chosen = rows[rows["chosen"]]
    panel.plot(chosen["place"], chosen["score"], "o", color=CHOICE, fillstyle="none", ms=9, mew=1.6, clip_on=False)
    percent_axis(panel, "y", [*low, *high, *rows["score"]])
    panel.set_ylabel(score)
    if varied:
        panel.legend(loc="best")


def _draw_heat_map(panel: Axes, rows: pd.DataFrame, score: str) -> None:
    """The slice through the chosen degree."""
    chosen = rows[rows["chosen"]].iloc[0]
    varied = [name for name in SHAPE if rows[name].nunique() > 1]
    rows = rows[(rows[varied] == chosen[varied]).all(axis="columns")]
    scores = rows.pivot_table(index="gamma", columns="place", values="score", dropna=False)
    # Candidates at chance would take up the whole colour scale and hide the differences that matter.
    top = rows["score"].max()
    bottom = min(max(rows["score"].quantile(0.3), top - 0.1), top - 0.01)
    mesh = panel.pcolormesh(
        [place - 0.5 for place in range(scores.shape[1] + 1)],
        [place - 0.5 for place in range(scores.shape[0] + 1)],
        scores,
        cmap="viridis",
        vmin=bottom,
        vmax=top,
        edgecolors="face",
        linewidth=0.2,
    )
    corner = (chosen["place"] - 0.5, scores.index.get_loc(chosen["gamma"]) - 0.5)
    panel.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=CHOICE, linewidth=1.8, clip_on=False, zorder=5))
    panel.figure.colorbar(
        mesh,
        ax=panel,
        extend="min" if rows["score"].min() < bottom else "neither",
        ticks=MaxNLocator(4, steps=[1, 2, 5, 10]),
        format=PercentFormatter(1, decimals=0 if top - bottom > 0.03 else 1),
        pad=0.02,
        label=score,
    )
    grid_axis(panel, "y", scores.index.tolist(), most=7)
    panel.set_ylabel(f"gamma, at {parameters(chosen[varied])}" if varied else "gamma")
    panel.grid(visible=False)


LINE_STYLES = ("-", "--", ":", "-.")


def boundaries(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    drawn = [boundary for boundary in canvas.study.results.boundaries if boundary.dataset == dataset]
    if not drawn:
        return
    settings = [canvas.study.setting(boundary.kernel, boundary.loss) for boundary in drawn]
    problems = canvas.study.problems.set_index(PROBLEM)
    _, columns = canvas.grid(len(drawn))
    figure, axes = canvas.panels(
        settings, height=min(0.9 * canvas.width / columns + 2, 30, canvas.fitting_height(len(drawn)))
    )
    for panel, boundary in zip(axes, drawn, strict=True):
        _draw_boundary(panel, boundary)
        chosen = problems.loc[(dataset, boundary.kernel, boundary.loss, 0), ["C", "gamma", "degree"]]
        panel.set_xlabel(parameters(chosen), size="small")
    yield Chart(
        f"boundary-{file_name(dataset)}",
        f"Decision boundaries on {dataset}",
        "The reference model of the first split, with its training rows after preprocessing. With two "
        "classes, dashed lines are the margins f + b = ±1. Under the hinge loss the support vectors are "
        "circled; under a smooth loss every row is one.",
        figure,
        pd.concat(map(_points, drawn)),
    )


def _draw_boundary(panel: Axes, boundary: Boundary) -> None:
    classes = int(boundary.labels.max()) + 1
    colours = [COLOURS[label % len(COLOURS)] for label in range(classes)]
    surface = (boundary.grid_x, boundary.grid_y)
    for label, colour in enumerate(colours):
        inside = boundary.decision * (2 * label - 1) if classes == 2 else (boundary.decision == label) - 0.5
        if inside.max() > 0:
            panel.contourf(*surface, inside, levels=[0, inside.max()], colors=[colour], alpha=0.12)
        if classes > 2:
            _draw_level(panel, boundary, inside, 0, "solid")
        points = boundary.X[boundary.labels == label].T
        panel.plot(*points, "o^sDv"[label % 5], color=colour, markersize=2.6, markeredgewidth=0)
    if classes == 2:
        for level, style in [(-1, "dashed"), (0, "solid"), (1, "dashed")]:
            _draw_level(panel, boundary, boundary.decision, level, style)
    if boundary.loss == "hinge":
        support = boundary.X[boundary.support].T
        panel.plot(*support, "o", color=INK, fillstyle="none", markersize=5, markeredgewidth=0.45)
    panel.set(xlim=boundary.grid_x[[0, -1]], ylim=boundary.grid_y[[0, -1]], xticks=[], yticks=[])


def _draw_level(panel: Axes, boundary: Boundary, values: np.ndarray, level: float, style: str) -> None:
    if values.min() < level < values.max():
        width = 1.2 if style == "solid" else 0.7
        panel.contour(boundary.grid_x, boundary.grid_y, values, [level], colors=INK, linestyles=style, linewidths=width)


def _points(boundary: Boundary) -> pd.DataFrame:
    return pd.DataFrame(
        {"kernel": boundary.kernel, "loss": boundary.loss, "x1": boundary.X[:, 0], "x2": boundary.X[:, 1]}
        | {"label": boundary.labels, "support": boundary.support, "alpha": boundary.alpha}
    )


def losses(canvas: Canvas) -> Iterator[Chart]:
    """Only for an experiment that compares losses."""
    study = canvas.study
    names = [name for name in study.losses if name in LOSSES]
    if len(names) < 2:
        return
    example = _sparsest(study.results.boundaries)
    second = example and (
        f" The second panel shows the reference models on {example[0].dataset} with the {example[0].kernel} "
        "kernel, the sparsest of the 2-D problems."
    )
    figure, axes = canvas.panels(["the loss", "its dual variables"][: 1 + bool(example)], height=20)
    styles = {name: {"color": COLOURS[i], "linestyle": LINE_STYLES[i % 4]} for i, name in enumerate(names)}
    curves = [_draw_losses(axes[0], styles), *([_draw_alphas(axes[1], example, styles)] if example else [])]
    counts = {b.loss: f": {share(np.mean(b.alpha != 0))} of α non-zero" for b in example}
    entries = [(name + counts.get(name, ""), Line2D([], [], **style)) for name, style in styles.items()]
    canvas.legend(figure, [*entries, ("0/1", Line2D([], [], color=FAINT))])
    yield Chart(
        "losses",
        "The losses, and how sparse each makes α",
        "The hinge is flat beyond margin 1, so the rows there have α = 0; a smooth loss gives every row "
        f"some weight.{second or ''}",
        figure,
        pd.concat(curves),
    )


def _sparsest(planar: list[Boundary]) -> list[Boundary]:
    """Every loss's model of the dataset and kernel that has the smallest share of non-zero α."""
    least = min(planar, key=lambda boundary: float(np.mean(boundary.alpha != 0)), default=None)
    return [b for b in planar if least and (b.dataset, b.kernel) == (least.dataset, least.kernel)]


def _draw_losses(panel: Axes, styles: dict[str, dict]) -> pd.DataFrame:
    margins = np.linspace(-2, 3, 101)
    panel.plot([-2, 0, 0, 3], [1, 1, 0, 0], color=FAINT)
    values = {name: LOSSES[name].value(margins) for name in styles}
    for name, value in values.items():
        panel.plot(margins, value, **styles[name])
    panel.set(xlim=(-2, 3), ylim=(-0.15, 3.15), xlabel="margin y·(f + b)", ylabel="loss")
    return pd.concat(pd.DataFrame({"panel": "loss", "loss": k, "x": margins, "y": v}) for k, v in values.items())


def _draw_alphas(panel: Axes, example: list[Boundary], styles: dict[str, dict]) -> pd.DataFrame:
    curves = []
    for boundary in example:
        sizes = np.sort(np.abs(boundary.alpha))[::-1]
        rows, relative = np.arange(1, len(sizes) + 1) / len(sizes), sizes / (sizes[0] or 1)
        panel.plot(rows, relative, **styles[boundary.loss])
        curves.append(pd.DataFrame({"panel": "alpha", "loss": boundary.loss, "x": rows, "y": relative}))
    percent_axis(panel, "x", [0, 1])
    panel.set(xlabel="training rows, sorted", ylabel="|α| / largest |α|")
    return pd.concat(curves)
