"""Curves of what each solver pays for a smaller gap, for more rows and for a larger C."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from svmbench.plotting import FAINT, INK, Legend
from svmbench.report.figures import axes as scales
from svmbench.report.figures.axes import draw_curves, draw_flags, grid_axis, linear_axis, log_axis, time_tick
from svmbench.report.figures.canvas import Canvas, Chart, Style, panels, samples, sentences
from svmbench.report.formatting import Format, exponent, file_name, listed, number, scientific, status_words
from svmbench.report.statistics import HOW_FITTED, growth_exponents
from svmbench.report.study import Study
from svmbench.text import counted

MARKERS_PER_TRACE = 5
# Far enough below the tightest target to show a curve passing it, and no farther, which would squeeze the rest.
BELOW_TARGETS = 1e-2
LARGEST_GAP = 10  # a gap above 1 means that the dual is still negative
TARGET: Style = {"color": INK, "linewidth": 0.6, "linestyle": (0, (6, 3)), "zorder": 1.8}
COLD: Style = {"linestyle": ":"}
DUAL: Style = {"linestyle": "--"}


def traced_fits(study: Study, dataset: str) -> pd.DataFrame:
    """Each solver's trace on the first split, to the tightest target for which it has one."""
    trace = study.trace[(study.trace["dataset"] == dataset) & (study.trace["split"] == 0)]
    tightest = trace.groupby(["setting", "solver"])["target_gap"].transform("min")
    return trace[trace["target_gap"] == tightest].sort_values("point", kind="stable")


def convergence(canvas: Canvas, dataset: str, counter: str = "") -> Iterator[Chart]:
    """The gap against time, or against a counter."""
    study = canvas.study
    points, x, label, tick = _along(traced_fits(study, dataset), counter)
    points = points.assign(traced=True)
    if not counter:
        points = pd.concat([points, _cold_fits(study, dataset, points).assign(traced=False)])
    points = points.assign(reached=points["gap"].fillna(points["suboptimality"])).dropna(subset="reached")
    if points.empty:
        return
    floor = max(study.targets[-1] * BELOW_TARGETS, scales.SMALLEST_GAP)
    groups = _by_setting(study, points)
    axes, symbols = panels(list(groups), label, "relative gap"), canvas.symbols_of(points["solver"])
    for panel, rows in zip(axes, groups.values(), strict=True):
        log_axis(panel, "x", points[x], tick)
        _gap_axis(panel, floor, min(points["reached"].max(), LARGEST_GAP), study.targets)
        ends = np.tile(panel.get_xlim(), (len(study.targets), 1))
        panel.plot(scales.segments(*ends.T), scales.segments(study.targets, study.targets), **TARGET)
        draw_curves(
            panel,
            [
                (own[x], own["reached"].clip(floor, LARGEST_GAP), symbols[solver] | (_sparse(own) if traced else COLD))
                for (solver, traced), own in rows.groupby(["solver", "traced"], sort=False)
            ],
        )
    cold, without_dual = (points.loc[rows, "solver"].unique() for rows in (~points["traced"], points["gap"].isna()))
    legend = samples({name: symbol | (COLD if name in cold else {}) for name, symbol in symbols.items()})
    yield Chart(
        f"convergence-{file_name(dataset)}" + (f"+{file_name(counter)}" if counter else ""),
        f"Gap against {label} on {dataset}",
        sentences(
            points["traced"].any() and "A solid curve follows one fit as it runs.",
            len(cold)
            and "A dotted curve joins separate fits, each started afresh with another tolerance; a fit is left out "
            "if a faster one reached as small a gap.",
            counter and len(symbols) > 1 and "Each solver counts in its own way, so equal counts are not equal work.",
            len(without_dual) and f"Without a dual point, {listed(without_dual)} shows its suboptimality.",
            (points["reached"] < floor).any() and f"Gaps below {scientific(floor)} are drawn there.",
            (points["reached"] > LARGEST_GAP).any() and f"Gaps above {LARGEST_GAP} are drawn there.",
            study.several_splits and "All are from the first split.",
        ),
        axes,
        points.drop(columns="reached"),
        legend | samples({"target": TARGET}),
        is_detail=bool(counter),
    )


def _gap_axis(panel: Axes, least: float, most: float, targets: list[float]) -> None:
    """The targets are labelled first, and round values wherever there is still room."""
    log_axis(panel, "y", [least, 1, most])
    room, ticks = math.log10(max(most, 1) / least) / 8, list[float]()
    for tick in [*targets[::-1], *panel.yaxis.get_majorticklocs()]:
        ticks += [tick] if all(abs(math.log10(tick / other)) > room for other in ticks) else []
    scales.set_ticks(panel, "y", ticks, map(scientific, ticks))


def objectives(canvas: Canvas, dataset: str, counter: str = "") -> Iterator[Chart]:
    """The primal and the dual against time, or against a counter."""
    study = canvas.study
    points, x, label, tick = _along(traced_fits(study, dataset), counter)
    points = points[np.isfinite(points["primal"])]
    if points.empty:
        return
    groups = _by_setting(study, points)
    axes, symbols = panels(list(groups), label, "objective"), canvas.symbols_of(points["solver"])
    is_cut = [draw_objectives(*pair, x, tick, symbols) for pair in zip(axes, groups.values(), strict=True)]
    kinds: dict[str, Style] = {"primal": {}} | ({"dual": DUAL} if points["dual"].notna().any() else {})
    yield Chart(
        f"objectives-{file_name(dataset)}" + (f"+{file_name(counter)}" if counter else ""),
        f"Objectives against {label} on {dataset}",
        sentences(
            "Each solver's curves follow one fit as it runs. The optimum lies below every primal value"
            + (" and above every dual value." if "dual" in kinds else "."),
            any(is_cut) and "The axis is cut to the range from 0 to twice the best primal value.",
            study.several_splits and "All are from the first split.",
        ),
        axes,
        points,
        samples(symbols, linestyle="") | samples(kinds, color=INK),
        is_detail=True,
    )


def draw_objectives(panel: Axes, rows: pd.DataFrame, x: str, tick: Format, symbols: dict[str, Style]) -> bool:
    """Returns whether any value lies beyond the axis."""
    values, top = rows[["primal", "dual"]].to_numpy(), 2 * rows["primal"].min()
    log_axis(panel, "x", rows[x], tick)
    linear_axis(panel, "y", values.clip(0, top))
    draw_curves(
        panel,
        [
            (own[x], own[column], symbols[solver] | _sparse(own) | style)
            for solver, own in rows.groupby("solver", sort=False)
            for column, style in [("primal", {}), ("dual", DUAL)]
        ],
    )
    return bool(((values < 0) | (values > top)).any())


def _along(trace: pd.DataFrame, counter: str) -> tuple[pd.DataFrame, str, str, Format]:
    """The points that have a place on the axis, with its column, its label and the format of its ticks."""
    if counter:
        return trace[(trace["counter"] == counter) & (trace["value"] > 0)], "value", counter, number
    points = trace.drop_duplicates(["setting", "solver", "point"]).drop(columns=["counter", "value"])
    return points[points["seconds"] > 0], "seconds", "time", time_tick


def _cold_fits(study: Study, dataset: str, traced: pd.DataFrame) -> pd.DataFrame:
    """For the solvers with no trace, the attempts of the search that no faster attempt beats."""
    key, fits = ["setting", "solver"], study.attempts
    fits = fits[(fits["dataset"] == dataset) & (fits["split"] == 0) & (fits["seconds"] > 0)].sort_values("seconds")
    fits = fits[~pd.MultiIndex.from_frame(fits[key]).isin(pd.MultiIndex.from_frame(traced[key]))]
    fits = fits.assign(reached=fits["gap"].fillna(fits["suboptimality"]))
    best = fits[fits["reached"] == fits.groupby(key)["reached"].cummin()].drop_duplicates([*key, "reached"])
    return best.drop(columns=["reached", "attempt", "status"])


def _by_setting(study: Study, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return dict(iter(study.in_order(rows).groupby("setting", sort=False)))


def _sparse(points: pd.DataFrame) -> Style:
    """Markers on a few points of a trace, the last among them."""
    step = math.ceil(len(points) / MARKERS_PER_TRACE)
    return {"markevery": ((len(points) - 1) % step, step)}


def _not_drawn(rows: pd.DataFrame) -> str:
    """The fits that missed the target. Those with no solution to find are no solver's fault."""
    missed = rows[~rows["status"].isin(["solved", "infeasible"])].groupby(["solver", "status"], sort=False).size()
    causes = [f"{counted(n, 'fit')} of {solver} ({status_words(status)})" for (solver, status), n in missed.items()]
    return sentences(
        causes and f"Only fits that reached the target are drawn, which leaves out {', '.join(causes)}.",
        (rows["status"] == "infeasible").any()
        and "The hard margin (C = inf) has no solution where the classes can't be separated.",
    )


def _studies(canvas: Canvas, frame: pd.DataFrame, dataset: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """For each kernel with a solved fit: a file name, a description and all its fits."""
    study = canvas.study
    target = scientific(study.manifest.config["studies"]["gap"])
    losses = study.runs.loc[study.runs["dataset"] == dataset, "loss"].unique()
    loss = f", {losses[0]} loss" if len(losses) > 1 else ""  # the studies take the first
    for kernel, rows in study.shown(frame[frame["dataset"] == dataset]).groupby("kernel", sort=False):
        if (rows["status"] == "solved").any():
            yield (
                f"{file_name(dataset)}+{file_name(kernel)}",
                f"{dataset}, {kernel} kernel{loss}, to gap {target}",
                rows,
            )


def _draw_solvers(canvas: Canvas, panel: Axes, rows: pd.DataFrame, x: str, y: str) -> Legend:
    """Returns what the legend must explain besides the solvers."""
    solvers = rows.sort_values(x).groupby("solver", sort=False)
    draw_curves(panel, [(own[x], own[y], canvas.symbols[solver]) for solver, own in solvers])
    return draw_flags(panel, rows, rows[x], rows[y]) if y == "seconds" else {}


def scaling(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    for name, where, rows in _studies(canvas, canvas.study.results.scaling, dataset):
        exponents, solved = growth_exponents(rows), rows[rows["status"] == "solved"]
        is_floored = (solved["peak_mb"] < scales.SMALLEST_MEGABYTES).any()
        solved = solved.assign(peak_mb=solved["peak_mb"].clip(lower=scales.SMALLEST_MEGABYTES))
        axes = panels(["time", "peak memory (MB)"], "training rows n")
        flags: Legend = {}
        for panel, cost, tick in zip(axes, ["seconds", "peak_mb"], [time_tick, number], strict=True):
            log_axis(panel, "x", rows["n_train"])
            sizes = sorted(rows["n_train"].unique())
            scales.set_ticks(panel, "x", sizes, map(number, sizes))
            log_axis(panel, "y", solved[cost], tick)
            flags |= _draw_solvers(canvas, panel, solved, "n_train", cost)
        slopes = exponents.set_index("solver")[["seconds_exponent", "peak_mb_exponent"]]
        is_fitted = bool(slopes.notna().any(axis=None))
        labels = {
            f"{solver} ({', '.join(map(exponent, slopes.loc[solver]))})" if is_fitted else solver: symbol
            for solver, symbol in canvas.symbols_of(solved["solver"]).items()
        }
        caption = sentences(
            "Both axes are logarithmic.",
            is_fitted and f"The legend gives each solver's slopes for time and for memory. {HOW_FITTED}",
            _not_drawn(rows),
            is_floored and f"Memory below {scales.SMALLEST_MEGABYTES} MB is drawn there.",
        )
        numbers, legend = rows.merge(exponents, "left"), samples(labels) | flags
        yield Chart(f"scaling-{name}", f"Cost against size: {where}", caption, axes, numbers, legend, 24, 15)


def path(canvas: Canvas, dataset: str) -> Iterator[Chart]:
    """Time is drawn for each solver. They all reached the target, so one curve stands for their models."""
    for name, where, rows in _studies(canvas, canvas.study.results.path, dataset):
        Cs = sorted(rows["C"].unique())
        solved = rows[rows["status"] == "solved"]
        solved = solved.assign(place=solved["C"].map(Cs.index))
        best = solved.sort_values(["place", "gap"]).drop_duplicates("place")
        titles = {
            "accuracy": "test accuracy",
            "rmse": "test RMSE",
            "support_fraction": "support vectors / training rows",
        }
        titles = {key: title for key, title in (titles | {"margin": "margin 2/‖f‖"}).items() if best[key].notna().any()}
        axes = panels(["time", *titles.values()], "C")
        for panel in axes:
            grid_axis(panel, "x", Cs)
        log_axis(axes[0], "y", solved["seconds"], time_tick)
        legend = samples(canvas.symbols_of(solved["solver"])) | _draw_solvers(
            canvas, axes[0], solved, "place", "seconds"
        )
        for panel, column in zip(axes[1:], titles, strict=True):
            baseline = best.get(f"baseline_{column}", pd.Series()).dropna()
            if column == "margin":
                log_axis(panel, "y", solved[column])
            else:
                linear_axis(panel, "y", [*solved[column], *baseline], percent=column != "rmse")
            low, high = solved.groupby("place")[column].agg(["min", "max"]).to_numpy().T
            panel.plot(scales.segments(best["place"], best["place"]), scales.segments(low, high), color=FAINT, lw=2.5)
            [legend["the best-certified model"]] = panel.plot(best["place"], best[column], ".-", color=INK)
            if len(baseline):
                guess = "predicting the mean" if column == "rmse" else "guessing the largest class"
                legend[guess] = panel.axhline(baseline.iloc[0], color=FAINT, linestyle="--")
        differ = (solved.groupby("place")[[key for key in titles if key != "margin"]].nunique() > 1).any(axis=None)
        caption = sentences(
            "A larger C charges more for each error on the training rows. Each fit starts afresh.",
            differ and "A grey bar spans the models of the different solvers.",
            _not_drawn(rows),
        )
        yield Chart(f"path-{name}", f"Along C: {where}", caption, axes, rows, legend)
