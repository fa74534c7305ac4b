"""Figures of one dataset's models: their cross-validation, their boundaries and their losses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.patches import Rectangle

from svmbench.core.boundary import Boundary
from svmbench.core.losses import LOSSES
from svmbench.experiment.records import PROBLEM
from svmbench.plotting import FAINT, INK, Legend, draw_boundary
from svmbench.report.figures.axes import draw_curves, grid_axis, linear_axis, log_axis, percent_axis, right_of
from svmbench.report.figures.canvas import (
    SMALL,
    Canvas,
    Chart,
    Style,
    panels,
    samples,
    sentences,
    series_styles,
)
from svmbench.report.figures.layout import text_width
from svmbench.report.formatting import file_name, listed, parameters, share, significant, status_words
from svmbench.report.study import Study, measure_words

CHOICE: Style = {"color": "#e8112d", "marker": "o", "fillstyle": "none", "ms": 9, "mew": 1.5, "ls": "", "zorder": 5}
BESIDE_C = ["gamma", "degree", "coef0", "epsilon"]
PERCENT_SCORES = ("accuracy", "balanced_accuracy")
# How far below the best score each band of a heat map reaches, as a share of the scale. They narrow towards the best.
BANDS = np.array([1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 0])
NARROWEST_SCALE = 0.016  # of the best score, so that the labels can resolve the best band
BAND_COLOURS = colormaps["YlGnBu_r"](np.linspace(0.08, 0.97, len(BANDS)))
BOUNDARY_SIZE = 20


def scored_candidates(study: Study, dataset: str) -> dict[str, pd.DataFrame]:
    """The first split's cross-validation, for each setting in which the choice has a score.

    A higher `score` is always better, so an error is negated there. `value` is the number to show.
    """
    cv = study.cv[(study.cv["dataset"] == dataset) & (study.cv["split"] == 0)]
    groups = cv.assign(value=cv["score"] * _sign(cv)).sort_values("C", kind="stable").groupby("setting")
    scored = set(cv.loc[cv["chosen"] & cv["score"].notna(), "setting"])
    return {setting: groups.get_group(setting) for setting in study.panel_order if setting in scored}


def cross_validation(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    study = canvas.study
    groups = scored_candidates(study, dataset)
    if not groups:
        return
    cv, score = pd.concat(groups.values()), _score_name(groups)
    axes, cut = panels(list(groups), "C"), []
    legend: Legend = {}
    for panel, rows in zip(axes, groups.values(), strict=True):
        Cs = sorted(rows["C"].unique())
        rows = rows.assign(place=rows["C"].map(Cs.index))
        varied = [name for name in BESIDE_C if rows[name].nunique() > 1]
        chosen = rows[rows["chosen"]].iloc[0]
        # One other parameter is shown with C, and the rest are held at their chosen values.
        rows = rows[(rows[varied[1:]] == chosen[varied[1:]]).all(axis="columns")]
        panel.set_label(f"{panel.get_label()}: {parameters(chosen[['C', *varied]])}")
        grid_axis(panel, "x", Cs)
        if "gamma" in varied:
            cut.append(_draw_heat_map(canvas, panel, rows, chosen))
        else:
            legend |= _draw_scores(panel, rows, chosen, varied[:1], cv)
            panel.set_ylabel(score)
    one_se = study.manifest.config["selection"]["rule"] == "one-se"
    unscored = [status_words(status) for status in cv.loc[cv["score"].isna(), "status"].unique()]
    yield Chart(
        f"cv-{file_name(dataset)}",
        f"Cross-validated {score} on {dataset}",
        sentences(
            f"Measured on the training rows{' of the first split' if study.several_splits else ''}. The choice, marked "
            "in red and named above each panel, is "
            + ("the simplest model within one standard error of the best." if one_se else "the best."),
            len(cut) < len(axes) and "A band is one standard deviation over the folds.",
            cut and f"A heat map's colours are {score}, in steps that narrow towards the best.",
            any(cut) and "Its scale is cut: the darkest colour stands for everything worse than the last number.",
            any((rows[BESIDE_C].nunique() > 1).sum() > 1 for rows in groups.values())
            and "Parameters that are not on an axis or in the legend are held at their chosen values.",
            unscored and f"A candidate is left blank if it has no score ({listed(unscored)}).",
        ),
        axes,
        cv,
        legend,
        width=16 if cut else 18,
        right=2 + max(text_width(text.get_text(), 0.8) for panel in axes for text in panel.texts) if cut else 1.4,
        is_detail=True,
    )


def _score_name(groups: dict[str, pd.DataFrame]) -> str:
    return measure_words(next(iter(groups.values()))["measure"].iloc[0])


def _sign(rows: pd.DataFrame) -> int:
    return -1 if rows["measure"].str.startswith("neg_").any() else 1


def _is_percent(rows: pd.DataFrame) -> bool:
    return rows["measure"].iloc[0] in PERCENT_SCORES


def score_text(rows: pd.DataFrame, score: float) -> str:
    return f"{score:.1%}" if _is_percent(rows) else significant(score * _sign(rows) + 0.0)


def _draw_scores(panel: Axes, rows: pd.DataFrame, chosen: pd.Series, varied: list[str], cv: pd.DataFrame) -> Legend:
    """Curves over C. A value of the varied parameter looks the same in all the panels that `cv` fills."""
    low, high = rows["value"] - rows["score_std"], rows["value"] + rows["score_std"]
    low = low.clip(lower=0) if _sign(rows) < 0 else low
    if _is_percent(rows):
        low, high = low.clip(lower=0), high.clip(upper=1)
    linear_axis(panel, "y", [*low, *high, *rows["value"]], _is_percent(rows))
    styles: dict[str, Style] = {"": {"color": INK, "marker": "."}}
    names = pd.Series("", rows.index)
    for name in varied:
        names = rows[name].map(lambda value, name=name: parameters({name: value}))
        styles = series_styles(["", *(parameters({name: value}) for value in sorted(cv[name].dropna().unique()))])
    curves = dict(iter(rows.groupby(names, sort=False)))
    for name, own in curves.items():
        panel.fill_between(own["place"], low[own.index], high[own.index], color=styles[name]["color"], alpha=0.1, lw=0)
    draw_curves(panel, [(own["place"], own["value"], styles[name]) for name, own in curves.items()])
    panel.plot(chosen["place"], chosen["value"], **CHOICE, clip_on=False)
    return samples({name: styles[name] for name in curves if name})


def _draw_heat_map(canvas: Canvas, panel: Axes, rows: pd.DataFrame, chosen: pd.Series) -> bool:
    """Returns whether the scale is cut, since the worse half of the candidates would otherwise take up most of it."""
    scores = rows.pivot(index="gamma", columns="place", values="score")
    top = rows["score"].max()
    edges = top - max(top - rows["score"].median(), NARROWEST_SCALE * (abs(top) or 1)) * BANDS
    bands = BoundaryNorm([-np.inf, *edges[:-1], np.inf], len(BANDS))(scores.fillna(top).to_numpy())
    colours = np.where(scores.isna().to_numpy()[..., None], 1, BAND_COLOURS[bands])
    cells = [np.arange(size + 1) - 0.5 for size in scores.shape[::-1]]
    panel.pcolormesh(*cells, colours, edgecolors="white", linewidth=0.4)
    x, y = chosen["place"], scores.index.get_loc(chosen["gamma"])
    outline = Rectangle((x - 0.5, y - 0.5), 1, 1, fill=False, edgecolor=CHOICE["color"], linewidth=1.5, clip_on=False)
    panel.add_patch(outline).set_zorder(5)
    size = canvas.font_size * float(np.clip(5 / scores.shape[1], 0.55, SMALL))
    label, ink = score_text(rows, chosen["score"]).removesuffix("%"), INK if bands[y, x] > 2 else "white"
    panel.text(x, y, label, ha="center", va="center_baseline", size=size, color=ink, zorder=6)
    # The scale is drawn beside the panel by hand, as a colour bar would cost as much time as a panel.
    is_cut = bool(rows["score"].min() < edges[0])
    steps = BAND_COLOURS[1 - is_cut :, None]
    heights = np.linspace(0, 1, len(steps) + 1)
    beside = right_of(panel, panel.transAxes)
    panel.pcolormesh([0.5, 1.3], heights, steps, transform=beside, clip_on=False)
    for height, edge in zip(heights[int(is_cut) :], edges, strict=True):
        text = score_text(rows, edge)
        panel.text(1.6, height, text, transform=beside, va="center", size=0.8 * canvas.font_size)
    grid_axis(panel, "y", scores.index.tolist(), most=7)
    panel.set_ylabel("gamma")
    return is_cut


def along_C(canvas: Canvas, dataset: str, settings: Sequence[str] = ()) -> Iterator[Chart]:
    """Score and sparsity for each kernel, with its other parameters at their chosen values."""
    study, curves = canvas.study, {}
    for setting, rows in scored_candidates(study, dataset).items():
        others = rows[BESIDE_C].fillna(0)
        own = rows[(others == others[rows["chosen"]].iloc[0]).all(axis="columns")]
        if len(own) > 1 and own["support_fraction"].notna().any() and (setting in settings or not settings):
            curves[setting] = own
    if not curves:
        return
    cv, score, styles = pd.concat(curves.values()), _score_name(curves), series_styles(study.panel_order)
    Cs, chosen = sorted(cv["C"].unique()), cv[cv["chosen"]]
    axes = panels([f"cross-validated {score}", "support vectors / training rows"], "C")
    linear_axis(axes[0], "y", cv["value"], _is_percent(cv))
    percent_axis(axes[1], "y", [0, 1])
    for panel, column in zip(axes, ["value", "support_fraction"], strict=True):
        grid_axis(panel, "x", Cs, most=7)
        draw_curves(panel, [(own["C"].map(Cs.index), own[column], styles[key]) for key, own in curves.items()])
        panel.plot(chosen["C"].map(Cs.index), chosen[column], **CHOICE, clip_on=False)
    yield Chart(
        f"along-c-{file_name(dataset)}",
        f"The kernels along C on {dataset}",
        sentences(
            "A larger C charges more for each error on the training rows.",
            f"Values are means over the folds{' of the first split' if study.several_splits else ''}.",
            cv[BESIDE_C].notna().any(axis=None) and "Other parameters are held at their chosen values.",
        ),
        axes,
        cv,
        samples({setting: styles[setting] for setting in curves} | {"chosen": CHOICE}),
        width=22,
    )


def boundaries(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    """The chosen models, and those of the study along C."""
    study = canvas.study
    own = [boundary for boundary in study.results.boundaries if boundary.dataset == dataset]
    if chosen := [boundary for boundary in own if boundary.table == "runs"]:
        problems = study.problems.set_index(PROBLEM).filter(["C", "gamma", "degree"]).sort_index()
        titles = [
            f"{study.setting(b.kernel, b.loss)}: {parameters(problems.loc[dataset, b.kernel, b.loss, 0])}"
            for b in chosen
        ]
        what = "Fitted functions" if chosen[0].is_regression else "Decision boundaries"
        yield boundary_chart(canvas, f"boundary-{file_name(dataset)}", f"{what} on {dataset}", chosen, titles)
    for kernel in dict.fromkeys(boundary.kernel for boundary in own if boundary.table == "path"):
        along = [boundary for boundary in own if (boundary.table, boundary.kernel) == ("path", kernel)]
        name, titles = f"boundary-{file_name(dataset)}+{file_name(kernel)}", [parameters({"C": b.C}) for b in along]
        chart = boundary_chart(canvas, name, f"Models along C on {dataset}, {kernel} kernel", along, titles)
        yield replace(chart, is_detail=True)


def boundary_chart(
    canvas: Canvas, name: str, title: str, drawn: Sequence[Boundary], titles: Sequence[str], slacks: bool = False
) -> Chart:
    """Models of one dataset, side by side. Panels for any further titles are left to the caller."""
    first, axes = drawn[0], panels(titles)
    legend: Legend = {}
    summary = canvas.study.summaries[first.dataset]
    features = ["feature 1", "feature 2"][: first.X.shape[1]]
    if len(summary.columns) == len(features):
        features = [c.name + (", standardised" if "standardised" in c.treatment else "") for c in summary.columns]
    for panel, boundary in zip(axes, drawn, strict=False):
        legend |= draw_boundary(
            panel, boundary, list(summary.class_counts), canvas.short([*features, summary.label]), slacks
        )
        panel.locator_params(nbins=4, steps=[1, 2, 5, 10])
    edge = "the tube's edge" if first.is_regression else "a margin" if first.is_binary else "a margin of two classes"
    caption = sentences(
        f"The training rows{' of the first split' if canvas.study.several_splits else ''}"
        + (f" ({len(first.X):,} of {first.n_train:,} are drawn)" if first.n_train > len(first.X) else "")
        + ", after preprocessing, and the model solved to a tight gap.",
        any("support vector" in label for label in legend) and "The model is built from its support vectors alone.",
        "free support vector" in legend and f"A free one lies on {edge}.",
        "bounded support vector" in legend and "A bounded one has the largest weight that C allows.",
    )
    numbers = pd.concat(map(_points, drawn))
    return Chart(
        name, title, caption, axes, numbers, legend, BOUNDARY_SIZE, 15 if first.is_regression else BOUNDARY_SIZE
    )


def _points(boundary: Boundary) -> pd.DataFrame:
    features = {f"x{i + 1}": column for i, column in enumerate(boundary.X.T)}
    known = {
        name: values for name in ("support", "bounded", "alpha", "fitted") if len(values := getattr(boundary, name))
    }
    problem = {"kernel": boundary.kernel, "loss": boundary.loss, "C": boundary.C}
    return pd.DataFrame(problem | features | {"label": boundary.labels} | known)


def losses(canvas: Canvas) -> Iterator[Chart]:
    """Only for an experiment that compares the losses of classification."""
    study = canvas.study
    names = [name for name in study.runs.loc[study.runs["task"] == "classification", "loss"].unique() if name in LOSSES]
    if len(names) < 2:
        return
    example = loss_example(study)
    axes = panels(["the loss of one row", "the weight α of each row"][: 1 + bool(example)])
    lines = ("-", "--", ":", "-.")
    styles = {
        name: {"color": s["color"], "ls": lines[i % 4]} for i, (name, s) in enumerate(series_styles(names).items())
    }
    curves = [_draw_losses(axes[0], styles), *([_draw_alphas(axes[1], example, styles)] if example else [])]
    counts = {b.loss: f": {share(np.mean(b.alpha != 0))} of α non-zero" for b in example}
    entries = {name + counts.get(name, ""): style for name, style in styles.items()}
    yield Chart(
        "losses",
        "The losses, and how sparse each makes α",
        sentences(
            "hinge" in names and "The hinge is flat beyond 1, so the rows there have α = 0.",
            "A smooth loss gives every row some weight.",
            example and f"The weights are those of the models on {example[0].dataset}, {example[0].kernel} kernel.",
        ),
        axes,
        pd.concat(curves),
        samples(entries | {"0/1: the count of errors": {"color": FAINT}}),
        width=24,
        height=15,
    )


def loss_example(study: Study) -> list[Boundary]:
    """Every loss's model of the dataset and kernel that has the smallest share of non-zero α."""
    drawn = [b for b in study.results.boundaries if b.table == "runs" and not b.is_regression]
    least = min(drawn, key=lambda boundary: float(np.mean(boundary.alpha != 0)), default=None)
    return [b for b in drawn if least and (b.dataset, b.kernel) == (least.dataset, least.kernel)]


def _draw_losses(panel: Axes, styles: dict[str, Style]) -> pd.DataFrame:
    margins = np.linspace(-2, 3, 101)
    panel.plot([-2, 0, 0, 3], [1, 1, 0, 0], color=FAINT, linewidth=2.5, alpha=0.6)
    values = {name: LOSSES[name].value(margins) for name in styles}
    for name, value in values.items():
        panel.plot(margins, value, **styles[name])
    panel.set(xlim=(-2, 3), ylim=(-0.15, 3.15), yticks=range(4), xlabel="y·(f + b), negative if wrong", ylabel="loss")
    return pd.concat(pd.DataFrame({"panel": "loss", "loss": k, "x": margins, "y": v}) for k, v in values.items())


def _draw_alphas(panel: Axes, example: list[Boundary], styles: dict[str, Style]) -> pd.DataFrame:
    curves = []
    for boundary in example:
        sizes = np.sort(np.abs(boundary.alpha))[::-1]
        rows, relative = np.arange(1, len(sizes) + 1) / len(sizes), sizes / (sizes[0] or 1)
        # On a logarithmic axis a small weight is told from none: a curve ends where its weights do.
        panel.plot(rows, np.where(relative > 0, relative, np.nan), **styles[boundary.loss])
        curves.append(pd.DataFrame({"panel": "alpha", "loss": boundary.loss, "x": rows, "y": relative}))
    numbers = pd.concat(curves)
    percent_axis(panel, "x", [0, 1])
    log_axis(panel, "y", numbers["y"])
    panel.set(xlabel="training rows, heaviest first", ylabel="|α| / largest |α|")
    return numbers
