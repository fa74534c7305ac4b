"""Figures of one measure over all the datasets: what each solver costs, and how good each model is."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svmbench.plotting import FAINT, Legend
from svmbench.report.figures import axes as scales
from svmbench.report.figures.axes import draw_flags, name_axis, percent_axis, segments
from svmbench.report.figures.canvas import SMALL, Canvas, Chart, Style, panels, samples, sentences, series_styles
from svmbench.report.figures.layout import tallest_plot
from svmbench.report.formatting import scientific

STATISTICS = ("mean", "min", "max")
DATASETS_PER_SCATTER = 7
HOLLOW: Style = {"markerfacecolor": "white"}
MISSED = {"hollow: missed the target": {"color": FAINT, "marker": "o"} | HOLLOW}
BASELINE: Style = {"color": FAINT, "marker": "|", "markersize": 11, "markeredgewidth": 1.8, "linestyle": ""}


@dataclass(frozen=True)
class Measure:
    name: str
    column: str
    title: str
    label: str
    scale: Callable[[Axes, scales.Side, np.ndarray], None]
    flags: tuple[str, ...] = ()
    floor: float = 0
    baseline: str = ""  # in words; its column is baseline_<column>
    note: str = ""


TIME = Measure(
    *("runtime", "seconds", "Time", "time"),
    scale=partial(scales.log_axis, label=scales.time_tick),
    flags=("bound", "disturbed"),
)
MEMORY = Measure(
    *("memory", "peak_mb", "Peak memory", "peak memory (MB)"),
    scale=scales.log_axis,
    floor=scales.SMALLEST_MEGABYTES,
    note="Memory leaves out the data and the libraries.",
)
ACCURACY = Measure(
    *("accuracy", "accuracy", "Test accuracy", "test accuracy"), percent_axis, baseline="guessing the largest class"
)
ERROR = Measure(
    *("errors", "relative_rmse", "Test error", "test RMSE / that of the mean"),
    scale=percent_axis,
    baseline="predicting the mean",
    note="The root mean squared error (RMSE) is shown as a share of the error of predicting the training rows' mean.",
)
SPARSITY = Measure(
    *("sparsity", "support_fraction", "Sparsity", "support vectors / training rows"),
    scale=percent_axis,
    flags=("alpha_not_unique",),
)


def by_solver(canvas: Canvas, measure: Measure, target: float) -> Iterator[Chart]:
    """A panel for each kernel. What the models achieve is drawn only if the solvers disagree about it."""
    study, is_cost = canvas.study, measure in (TIME, MEMORY)
    if not is_cost and study.solvers_agree(target, "sparsity" if measure is SPARSITY else "score"):
        return
    spread = _columns_of(measure, study.spread[study.spread["target_gap"] == target], study.runs)
    # A solver that has no time still has its place, and the figure shows that it missed.
    spread = spread[spread["outcome"] != "infeasible"] if measure is TIME else spread.dropna(subset=_mean(measure))
    if spread[_mean(measure)].isna().all():
        return
    symbols = canvas.symbols_of(spread["solver"])
    name = canvas.name_at(measure.name if is_cost else f"{measure.name}-by-solver", target)
    most = tallest_plot(canvas, spread["setting"].nunique()) / _row_height(symbols)
    for ending, part, rows in _in_parts(spread, max(3, int(most))):
        groups = {key: own for key in study.panel_order if len(own := rows[rows["setting"] == key])}
        axes, legend = panels(list(groups), measure.label), samples(symbols, linestyle="")
        for panel, own in zip(axes, groups.values(), strict=True):
            legend |= _draw_rows(canvas, panel, own, measure, "solver", symbols, _extent(measure, spread))
        lacking = rows[_mean(measure)].isna().any()
        partly = (rows["solved"].between(1, rows["splits"] - 1)).any()
        yield Chart(
            name + ending,
            f"{measure.title} {'to' if measure is TIME else 'of each solver at'} gap {scientific(target)}{part}",
            sentences(
                _how_drawn(measure, rows),
                measure is TIME and partly and "Only splits on which a solver reached the target count.",
                lacking and "A solver that never reached it has no time, and stands to the right of the panel.",
            ),
            axes,
            rows,
            legend,
            height=max(5, _row_height(symbols) * max(own["dataset"].nunique() for own in groups.values())),
            right=3.6 if lacking else 1.4,
            target=None if measure is MEMORY else target,  # memory is drawn for one target only
            is_detail=measure is not TIME,
        )


def by_kernel(canvas: Canvas, measure: Measure) -> Iterator[Chart]:
    models = _columns_of(measure, canvas.study.models, canvas.study.best_runs).dropna(subset=_mean(measure))
    if models.empty:
        return
    styles = _kernel_styles(canvas, models)
    for ending, part, rows in _in_parts(models, max(3, int(tallest_plot(canvas, 1) / _row_height(styles)))):
        axes = panels([measure.title.lower()], measure.label)
        legend = _draw_rows(canvas, axes[0], rows, measure, "setting", styles, _extent(measure, models))
        yield Chart(
            measure.name + ending,
            f"{measure.title} of each kernel{part}",
            sentences("Each model is the best that any solver found.", _how_drawn(measure, rows)),
            axes,
            rows,
            samples(styles, linestyle="") | legend,
            width=22,
            height=max(5, _row_height(styles) * rows["dataset"].nunique()),
        )


def _kernel_styles(canvas: Canvas, rows: pd.DataFrame) -> dict[str, Style]:
    present = set(rows["setting"])
    return {name: style for name, style in series_styles(canvas.study.panel_order).items() if name in present}


def _mean(measure: Measure) -> str:
    return f"{measure.column}_mean"


def _columns_of(measure: Measure, frame: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Those that name a row, say how far it can be trusted, or hold the measure. `runs` are the rows behind it."""
    if measure is ERROR:
        key = [column for column in ("dataset", "setting", "solver", "target_gap") if column in frame]
        shares = (runs["rmse"] / runs["baseline_rmse"]).where(runs["baseline_rmse"] > 0)
        over_splits = shares.groupby([runs[column] for column in key]).agg(list(STATISTICS))
        frame = frame.dropna(subset="rmse_mean").join(over_splits.add_prefix("relative_rmse_"), on=key)
        frame = frame.assign(baseline_relative_rmse_mean=1.0)
    names = ["dataset", "kernel", "loss", "setting", "solver", "target_gap", "splits", "solved", "outcome"]
    values = [f"{measure.column}_{how}" for how in STATISTICS] + [f"baseline_{_mean(measure)}"]
    return frame.filter([*names, *values, *measure.flags])


def _extent(measure: Measure, rows: pd.DataFrame) -> np.ndarray:
    """Every panel and part of a figure has the same scale."""
    return np.maximum(rows.filter(like=measure.column).to_numpy(float), measure.floor)


def _row_height(series: Mapping[str, Style]) -> float:
    return 0.9 + 0.5 * len(series)


def _how_drawn(measure: Measure, rows: pd.DataFrame) -> str:
    return sentences(
        "Markers are means over the splits, and lines their range."
        if (rows["splits"] > 1).any()
        else "All values are from one split.",
        measure.note,
        (rows[f"{measure.column}_min"] < measure.floor).any() and f"Values below {measure.floor:g} are drawn there.",
    )


def _in_parts(frame: pd.DataFrame, most: int) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """The rows in even parts of at most `most` datasets, each with an ending for its name and title."""
    datasets = np.array(frame["dataset"].unique().tolist(), dtype=object)
    count = math.ceil(len(datasets) / most)
    for index, names in enumerate(np.array_split(datasets, count), start=1):
        endings = (f"-{index}", f", part {index} of {count}") if count > 1 else ("", "")
        yield *endings, frame[frame["dataset"].isin(names)]


def _draw_rows(
    canvas: Canvas,
    panel: Axes,
    rows: pd.DataFrame,
    measure: Measure,
    series: str,
    styles: Mapping[str, Style],
    extent: np.ndarray,
) -> Legend:
    """A row for each dataset, with a marker for each of the series. Returns what the legend must explain."""
    codes, datasets = pd.factorize(rows["dataset"])
    measure.scale(panel, "x", extent)
    name_axis(panel, canvas.short(datasets))
    places = pd.Index(list(styles)).get_indexer(rows[series])
    y = codes + (places - (len(styles) - 1) / 2) / (len(styles) + 1.2)
    mean, low, high = (np.maximum(rows[f"{measure.column}_{how}"].to_numpy(), measure.floor) for how in STATISTICS)
    missed, absent = (rows["solved"] < rows["splits"]).to_numpy(), np.isnan(mean)
    beside: Style = {"transform": scales.right_of(panel, panel.transData), "clip_on": False}
    for place, style in enumerate(styles.values()):
        own = places == place
        for chosen, face in [(own & ~missed, {}), (own & missed & ~absent, HOLLOW)]:
            if chosen.any():
                x = np.column_stack([low, mean, high, np.full(len(y), np.nan)])[chosen].ravel()
                panel.plot(x, y[chosen].repeat(4), **style | face, markevery=slice(1, None, 4), linewidth=0.8)
        if (chosen := own & absent).any():
            panel.plot(np.full(chosen.sum(), 1.7), y[chosen], **style | HOLLOW | beside, linestyle="")
    if absent.any():
        panel.text(1.7, -0.5, "missed", **beside, ha="center", va="bottom", size=SMALL * canvas.font_size)
    legend = samples(MISSED, linestyle="") if missed.any() else {}
    baselines = rows.get(f"baseline_{_mean(measure)}", pd.Series()).groupby(codes).mean() if measure.baseline else None
    if baselines is not None and baselines.notna().any():
        [legend[measure.baseline]] = panel.plot(baselines, baselines.index, **BASELINE, zorder=1.8)
    return legend | draw_flags(panel, rows, mean, y)


def gaps_reached(canvas: Canvas) -> Iterator[Chart]:
    """A panel for each target, with a marker for each problem in its solver's row."""
    study = canvas.study
    runs = study.runs.assign(reached=study.runs["gap"].fillna(study.runs["suboptimality"])).dropna(subset="reached")
    if runs.empty:
        return
    symbols, targets = canvas.symbols_of(runs["solver"]), [t for t in study.targets if (runs["target_gap"] == t).any()]
    x = runs["reached"].clip(lower=scales.SMALLEST_GAP).to_numpy()
    places = pd.Index(list(symbols)).get_indexer(runs["solver"])
    # Spread within the row by the golden ratio, so that equal gaps don't hide each other.
    y = places + 0.6 * (runs.groupby(["solver", "target_gap"]).cumcount().to_numpy() * 0.618 + 0.5) % 0.6 - 0.3
    missed = (runs["status"] != "solved").to_numpy()
    axes = panels([f"asked for {scientific(target)}" for target in targets], "relative gap reached")
    for panel, target in zip(axes, targets, strict=True):
        scales.log_axis(panel, "x", [*x, *targets], scientific)
        name_axis(panel, canvas.wrapped(list(symbols)))
        aim = panel.axvline(target, color=FAINT, linestyle="--", linewidth=0.9)
        for place, symbol in enumerate(symbols.values()):
            own = (places == place) & (runs["target_gap"] == target).to_numpy()
            for chosen, face in [(own & ~missed, {}), (own & missed, HOLLOW)]:
                if chosen.any():
                    panel.plot(x[chosen], y[chosen], **symbol | face, linestyle="", markersize=0.33 * canvas.font_size)
    key = ["dataset", "kernel", "loss", "split", "solver", "target_gap", "status", "gap", "suboptimality"]
    yield Chart(
        "gap",
        "Gap reached",
        sentences(
            "Each marker is the model that a solver returned for one problem.",
            runs["gap"].isna().any() and "A model without a dual point is drawn at its suboptimality.",
            (runs["reached"] < scales.SMALLEST_GAP).any()
            and f"Gaps below {scientific(scales.SMALLEST_GAP)} are drawn there.",
        ),
        axes,
        runs[key],
        {"target": aim} | (samples(MISSED, linestyle="") if missed.any() else {}),
        width=20,
        height=max(5, 2.4 * len(symbols)),
        panel_targets=targets,
        is_detail=True,
    )


def accuracy_against_sparsity(canvas: Canvas) -> Iterator[Chart]:
    x, y = _mean(SPARSITY), _mean(ACCURACY)
    models = canvas.study.models.dropna(subset=[x, y])
    if models.empty:
        return
    models = _columns_of(ACCURACY, models, canvas.study.best_runs).join(models.filter([x, *SPARSITY.flags]))
    markers = {name: {"marker": style["marker"]} for name, style in _kernel_styles(canvas, models).items()}
    for ending, part, rows in _in_parts(models, DATASETS_PER_SCATTER):
        colours = {name: {"color": style["color"]} for name, style in series_styles(rows["dataset"].unique()).items()}
        [panel] = axes = panels(["accuracy against sparsity"], SPARSITY.label, ACCURACY.label)
        percent_axis(panel, "x", [0, 1])
        percent_axis(panel, "y", rows[y])
        missed = rows["solved"] < rows["splits"]
        centres = rows.groupby("dataset")[[x, y]].transform("mean")
        panel.plot(segments(centres[x], rows[x]), segments(centres[y], rows[y]), color=FAINT, linewidth=0.4)
        for row, is_missed in zip(rows.to_dict("records"), missed, strict=True):
            panel.plot(
                row[x], row[y], **colours[row["dataset"]] | markers[row["setting"]] | (HOLLOW if is_missed else {})
            )
        legend = samples(colours, linewidth=4) | samples(markers | (MISSED if missed.any() else {}), color=FAINT, ls="")
        yield Chart(
            f"accuracy-sparsity{ending}",
            f"Accuracy against sparsity{part}",
            "Colours are datasets and shapes are kernels. Towards the upper left, a model is more accurate and "
            "needs fewer rows. Each is the best that any solver found.",
            axes,
            rows,
            legend | draw_flags(panel, rows, rows[x], rows[y]),
            width=25,
            height=17,
            is_detail=True,
        )
