"""The lesson: eight steps through the theory, each a picture and a few sentences whose numbers come from the run.

A step looks among the results for a problem that shows its point, and is left out if there is none.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from svmbench.core.boundary import Boundary
from svmbench.plotting import FAINT, INK, SLACK
from svmbench.report.figures import costs, models
from svmbench.report.figures.axes import SMALLEST_GAP, linear_axis, log_axis
from svmbench.report.figures.canvas import Canvas, Chart, Style, panels, samples, sentences
from svmbench.report.formatting import listed, number, percent, scientific, significant
from svmbench.report.study import Study, measure_words
from svmbench.text import counted


def hard_margin(canvas: Canvas) -> Iterator[Chart]:
    model = next((b for b in _hinge_models(canvas.study, "linear") if math.isinf(b.C)), None)
    if model is None:
        return
    width, title = significant(model.margin), "The widest margin"
    chart = _picture(canvas, "lesson-hard-margin", title, _undivided([model]), [f"{model.dataset}, hard margin"])
    # The model is w·x + b, so its fitted values give w and b.
    *w, b = np.linalg.lstsq(np.column_stack([model.X, np.ones(len(model.X))]), model.fitted)[0]
    across, centre = np.array(w) / np.dot(w, w), np.array([model.grid_x.mean(), model.grid_y.mean()])
    foot = centre - (np.dot(w, centre) + b) * across
    arrow = {"arrowstyle": "<|-|>", "color": SLACK, "shrinkA": 0, "shrinkB": 0}
    chart.axes[0].annotate("", tuple(foot + across), tuple(foot - across), arrowprops=arrow)
    text = [
        "Give each row a label y of +1 or −1. A line f(x) + b = 0, with f(x) = w·x, separates the classes if "
        "y·(f + b) is positive in every row. Many lines may do so. The support vector machine takes the one that "
        "stays farthest from the rows: it minimises ½‖w‖² while keeping y·(f + b) ≥ 1 everywhere.",
        "The dashed lines f + b = ±1 are the margins, and no row lies between them. They are 2/‖w‖ apart, which here "
        f"is {width}. Only {model.support.sum()} of the {len(model.X)} rows hold them in place. These are the support "
        "vectors: remove any of the other rows, and the line stays where it is.",
    ]
    legend = {**chart.legend, **samples({f"width {width}": {"color": SLACK}})}
    yield replace(chart, text=text, legend=legend, width=27, height=27)


def slacks(canvas: Canvas) -> Iterator[Chart]:
    drawn = _soft_margins(canvas.study)
    if len(drawn) < 2:
        return
    titles = [f"C = {number(b.C)}: width {significant(b.margin)}" for b in drawn]
    chart = _picture(canvas, "lesson-slacks", "Slacks, and what C does", _undivided(drawn), titles, slacks=True)
    path = canvas.study.results.path
    own = path[(path["dataset"] == drawn[0].dataset) & (path["kernel"] == drawn[0].kernel)]

    def outcome(model: Boundary) -> str:
        total = significant(np.maximum(1 - model.margins, 0).sum())
        return f"At C = {number(model.C)} the width is {significant(model.margin)}, and the slacks add up to {total}."

    text = [
        sentences(
            (own["status"] == "infeasible").any() and "No line separates these classes, so there is no hard margin.",
            "The soft margin lets each row fall short of its own margin by a slack ξ = max(0, 1 − y·(f + b)), and "
            "minimises ½‖w‖² + C·Σξ. A red line joins each such row to its margin. A row whose slack is above 1 is "
            "on the wrong side of the boundary.",
        ),
        f"C is the price of slack. {outcome(drawn[0])} {outcome(drawn[-1])} A larger C gives up width for less slack.",
    ]
    yield replace(chart, text=text)


def duality(canvas: Canvas) -> Iterator[Chart]:
    study = canvas.study
    problems = [(b.dataset, b.kernel) for b in [*_soft_margins(study)[:1], *_hinge_models(study)]]
    fit = next((fit for problem in dict.fromkeys(problems) if len(fit := _clearest_trace(study, *problem)) > 1), None)
    if fit is None:
        return
    first, last = fit.iloc[0], fit.iloc[-1]
    axes = panels(["the two objectives", "the gap between them, (P − D)/P"], first["counter"])
    styles: dict[str, Style] = {"primal P": {"color": SLACK, "marker": "v"}, "dual D": {"color": INK, "marker": "^"}}
    for column, style in zip(["primal", "dual"], styles.values(), strict=True):
        axes[0].plot(fit["value"], fit[column], **style)
    top = min(3 * last["primal"], fit["primal"].max())
    linear_axis(axes[0], "y", [0, top])
    gaps = fit["gap"].clip(lower=SMALLEST_GAP)
    axes[1].plot(fit["value"], gaps, color=FAINT, marker="o")
    log_axis(axes[1], "y", gaps, scientific)
    for panel in axes:
        panel.locator_params("x", nbins=5, integer=True)
    runs = study.runs.merge(fit[["dataset", "kernel", "loss", "split"]].head(1))
    solved = runs[(runs["status"] == "solved") & (runs["target_gap"] == study.targets[-1])]
    ends = dict.fromkeys(significant(primal, 7) for primal in solved["primal"].agg(["min", "max"]).dropna())
    text = [
        "The problem so far is the primal, and P is its objective. Its dual gives each row a weight α between 0 and C, "
        "with Σ αy = 0, and maximises D = Σα − ½‖Σ αyx‖². No D is ever above any P, and at the optimum they are "
        "equal, with w = Σ αyx. So the gap between them bounds how far a solver still has to go.",
        sentences(
            f"Here {first['solver']} starts with P = {significant(first['primal'])} and D = "
            f"{significant(first['dual'])}. After {number(last['value'])} {last['counter']} it has P = "
            f"{significant(last['primal'], 7)} and D = {significant(last['dual'], 7)}, a relative gap of "
            f"{scientific(last['gap'])}.",
            len(solved) > 1
            and f"By their different routes, {listed(solved['solver'])} end at P = {' to '.join(ends)}.",
        ),
    ]
    caption = sentences(
        f"One fit of {first['solver']} on {first['dataset']}, with the {first['kernel']} kernel and "
        f"C = {number(runs['C'].max())}.",
        (fit["primal"].max() > top or fit["dual"].min() < 0) and "The first values lie beyond the axis.",
    )
    yield Chart("lesson-duality", "The primal meets the dual", caption, axes, fit, samples(styles), 24, 15, text=text)


def _clearest_trace(study: Study, dataset: str, kernel: str) -> pd.DataFrame:
    """The traced fit whose gap falls in most of its points, along its first counter."""
    trace = costs.traced_fits(study, dataset)
    trace = trace[(trace["kernel"] == kernel) & (trace["loss"] == "hinge") & (trace["counter"] != "")]
    trace = trace[np.isfinite(trace[["primal", "dual"]]).all(axis="columns")]
    fits = [fit for _, fit in trace.groupby(["solver", "counter"], sort=False)]
    return max(fits, key=lambda fit: ((fit["gap"].diff() < 0).mean(), len(fit)), default=trace)


def complementarity(canvas: Canvas) -> Iterator[Chart]:
    drawn = _soft_margins(canvas.study)
    if not drawn:
        return
    model = drawn[len(drawn) // 2]
    titles = [f"{model.dataset}, C = {number(model.C)}", "each row's weight"]
    chart = _picture(canvas, "lesson-complementarity", "Which rows count", [model], titles)
    panel, free, rest = chart.axes[1], model.support & ~model.bounded, ~model.support
    panel.axvline(1, color=INK, linestyle="--", linewidth=0.7)
    panel.plot(model.margins, model.alpha, ".", color=FAINT)
    for rows, kind in [(free, "free support vector"), (model.bounded, "bounded support vector")]:
        if rows.any():
            [marks] = panel.plot(model.margins[rows], model.alpha[rows])
            marks.update_from(chart.legend[kind])
            marks.set(transform=panel.transData, clip_on=False)
    linear_axis(panel, "x", model.margins)
    linear_axis(panel, "y", model.alpha)
    panel.set(xlabel="y·(f + b), which is 1 on the margin", ylabel="α")
    text = [
        "At the optimum, a row's weight α and its place decide each other. This is complementarity. A row beyond its "
        "margin has α = 0. A row short of its margin has the largest weight allowed, α = C, and is a bounded support "
        "vector. A weight between the two is possible only exactly on the margin, for a free support vector.",
        sentences(
            f"Of these {len(model.X)} rows, {rest.sum()} have no weight, {model.bounded.sum()} are bounded and "
            f"{free.sum()} {'is' if free.sum() == 1 else 'are'} free.",
            free.any()
            and f"In the free rows y·(f + b) is within {scientific(abs(model.margins[free] - 1).max())} of 1, "
            "so any of them gives b.",
        ),
    ]
    yield replace(chart, text=text)


def feature_map(canvas: Canvas) -> Iterator[Chart]:
    study = canvas.study
    mapped_models, kernel_models = (_hinge_models(study, kind, "runs") for kind in ("monomials", "poly"))
    pairs = ((a, b) for a in mapped_models for b in kernel_models if (a.dataset, a.degree) == (b.dataset, b.degree))
    if not (pair := next(pairs, None)):
        return
    mapped, kernel = pair
    degree = int(mapped.degree)
    columns = 2 ** (degree + 1) - 2
    product = "x·z" if kernel.gamma == 1 else f"{number(kernel.gamma)}·x·z"
    formula = f"({product} + {number(kernel.coef0)}){'²' if degree == 2 else f'^{degree}'}"
    lines = [b for b in _hinge_models(study, "linear", "runs") if b.dataset == mapped.dataset][:1]
    titles = [*(["a line"] if lines else []), f"a plane in {columns} mapped features", f"the kernel {formula}"]
    chart = _picture(canvas, "lesson-feature-map", "A feature map and its kernel", [*lines, *pair], titles)
    is_same = (degree, kernel.gamma, kernel.coef0, kernel.C) == (2, 1, 0.5, mapped.C)
    text = [
        sentences(
            lines and f"The linear model gets {_errors(lines[0])} of these {len(mapped.X)} rows wrong.",
            f"Map each row to Φ(x), the {columns} products of up to {degree} of its features, and fit a plane there. "
            f"Seen from the two features the boundary is curved, and it gets {counted(_errors(mapped), 'row')} wrong.",
        ),
        sentences(
            "The dual needs the rows only through their inner products. A kernel K(x, z) gives those without "
            "building Φ, whose length grows as a power of the number of features.",
            f"Here Φ(x)·Φ(z) = x·z + (x·z)², which is {formula} less a constant that makes no difference, as Σ αy = 0."
            if is_same
            else f"The kernel {formula} has the same products, but may weigh them differently.",
            f"The two objectives are {significant(mapped.primal, 7)} and {significant(kernel.primal, 7)}, and "
            f"at the rows their values differ by at most {scientific(abs(mapped.fitted - kernel.fitted).max())}.",
        ),
    ]
    yield replace(chart, text=text)


def radial_kernel(canvas: Canvas) -> Iterator[Chart]:
    study = canvas.study
    drawn = _largest_group(_hinge_models(study, "rbf", "runs"), lambda b: (b.dataset, b.C))
    drawn = _ends_and_middle(sorted({b.gamma: b for b in drawn}.values(), key=lambda b: b.gamma))
    if len(drawn) < 2:
        return
    titles = [f"gamma = {number(b.gamma)}" for b in drawn]
    chart = _picture(canvas, "lesson-rbf", "The RBF kernel, and what gamma does", drawn, titles)
    outcomes = [
        f"At gamma = {number(b.gamma)} the model has {counted(b.support.sum(), 'support vector')} and gets "
        f"{percent(1 - _errors(b) / len(b.X))} of the training rows right"
        + (
            "."
            if math.isnan(test := _tested(study, b.dataset, b.kernel))
            else f", and {percent(test)} of the test rows."
        )
        for b in drawn
    ]
    text = [
        "The kernel exp(−gamma·‖x − z‖²) belongs to a feature map of infinite length, which could never be built. The "
        "model is a sum of bumps, one on each support vector, and gamma sets how narrow they are. Wide bumps bend the "
        "boundary little. Narrow ones can wrap single rows, and then say little about new ones.",
        f"All of these have C = {number(drawn[0].C)}. {' '.join(outcomes)}",
    ]
    yield replace(chart, text=text)


def losses(canvas: Canvas) -> Iterator[Chart]:
    example = [b for b in models.loss_example(canvas.study) if len(b.X) == b.n_train]
    if len(example) < 2:
        return
    counts = [f"{np.count_nonzero(b.alpha)} under the {b.loss} loss" for b in example]
    text = [
        "The soft margin minimises a penalty ½‖f‖² plus C times a loss for each row. Its loss, the slack, is called "
        "the hinge. Put the logistic loss in its place, and this is logistic regression. Put the squared loss there, "
        "and it is ridge regression on the labels. Each stands in for the count of errors, which is hard to minimise.",
        "A row's weight α is C times the rate at which its loss falls. The hinge is flat beyond the margin, so the "
        "rows there drop out: it is the loss, and not the penalty, that makes the model sparse. Of these "
        f"{len(example[0].X)} rows, the number with some weight is {listed(counts)}.",
    ]
    for chart in models.losses(canvas):
        yield replace(chart, name="lesson-losses", title="Other losses, and why the hinge is sparse", text=text)
    yield _picture(canvas, "lesson-loss-models", "The model of each loss", example, [b.loss for b in example])


def cross_validation(canvas: Canvas) -> Iterator[Chart]:
    study = canvas.study
    searches = [
        rows.dropna(subset="score")
        for dataset in study.datasets
        for rows in models.scored_candidates(study, dataset).values()
        if rows["C"].is_unique and len(rows) > 2 and rows["loss"].iloc[0] == "hinge"
    ]
    if not searches:
        return
    rows = max(searches, key=len)
    chosen, selection = rows[rows["chosen"]].iloc[0], study.manifest.config["selection"]
    dataset, score = chosen["dataset"], measure_words(chosen["measure"])
    ends = [rows.iloc[i] for i in (0, -1) if not rows["chosen"].iloc[i]]
    others = [f"{models.score_text(rows, end['score'])} at C = {number(end['C'])}" for end in ends]
    test, guess = (_tested(study, dataset, chosen["kernel"], column) for column in ("accuracy", "baseline_accuracy"))
    text = [
        "The training rows can't choose C, since a larger C never raises their total slack. Cross-validation cuts "
        f"them into {selection['folds']} folds, fits on all but one, scores the model on that one, and takes the mean "
        "over the folds. Too small a C ignores the rows, and too large a C may follow their noise.",
        sentences(
            f"The choice is C = {number(chosen['C'])}, whose {score} is {models.score_text(rows, chosen['score'])}, "
            f"against {listed(others)}.",
            selection["rule"] == "one-se" and "It is the smallest C within one standard error of the best score.",
            not math.isnan(test)
            and f"On test rows that had no part in the choice, the model gets {percent(test)} right. Guessing the "
            f"largest class gets {percent(guess)}.",
        ),
    ]
    for chart in models.along_C(canvas, dataset, [chosen["setting"]]):
        caption = f"Cross-validation on {dataset}, with the {chosen['kernel']} kernel. {chart.caption}"
        yield replace(chart, name="lesson-cross-validation", title="Choosing C", caption=caption, text=text)


STEPS = (hard_margin, slacks, duality, complementarity, feature_map, radial_kernel, losses, cross_validation)


def _picture(
    canvas: Canvas, name: str, title: str, drawn: list[Boundary], titles: list[str], slacks: bool = False
) -> Chart:
    """With a short caption, as the sentences explain the marks."""
    chart = models.boundary_chart(canvas, name, title, drawn, titles, slacks)
    return replace(chart, caption=f"The training rows of {drawn[0].dataset}, after preprocessing.")


def _undivided(boundaries: list[Boundary]) -> list[Boundary]:
    """For the steps that come before free and bounded support vectors."""
    return [replace(boundary, bounded=np.empty(0)) for boundary in boundaries]


def _hinge_models(study: Study, kind: str = "", table: str = "") -> list[Boundary]:
    """Those of two classes whose rows are all recorded, so that the sentences can count them."""
    return [
        b
        for b in study.results.boundaries
        if b.loss == "hinge"
        and b.is_binary
        and len(b.X) == b.n_train
        and kind in ("", b.kind)
        and table in ("", b.table)
    ]


def _soft_margins(study: Study) -> list[Boundary]:
    """Linear models along C, on the first dataset whose classes overlap, if there is one."""
    lines = _hinge_models(study, "linear", "path")
    separable = {b.dataset for b in lines if not _errors(b)}
    soft = [b for b in lines if b.dataset not in separable] or lines
    return _ends_and_middle(_largest_group([b for b in soft if math.isfinite(b.C)], lambda b: (b.dataset, b.kernel)))


def _largest_group(boundaries: Iterable[Boundary], key: Callable[[Boundary], Hashable]) -> list[Boundary]:
    groups: dict[Hashable, list[Boundary]] = {}
    for boundary in boundaries:
        groups.setdefault(key(boundary), []).append(boundary)
    return max(groups.values(), key=len, default=[])


def _ends_and_middle(boundaries: list[Boundary]) -> list[Boundary]:
    return boundaries if len(boundaries) < 3 else [boundaries[0], boundaries[len(boundaries) // 2], boundaries[-1]]


def _errors(model: Boundary) -> int:
    return int(((model.fitted > 0) != model.labels).sum())


def _tested(study: Study, dataset: str, kernel: str, column: str = "accuracy") -> float:
    """A test score of the hinge model with the smallest gap on the first split."""
    runs = study.runs
    own = runs[
        (runs["dataset"] == dataset) & (runs["kernel"] == kernel) & (runs["loss"] == "hinge") & (runs["split"] == 0)
    ]
    return own.sort_values("gap")[column].iloc[0] if len(own) else math.nan
