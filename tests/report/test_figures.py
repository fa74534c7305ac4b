from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

from svmbench.config.sections import ReportSettings
from svmbench.experiment.records.rows import AttemptRow, CvRow, PathRow, ScalingRow, TraceRow
from svmbench.report.build import build_report
from svmbench.report.figures import costs, measures, models, standings
from svmbench.report.figures.canvas import Canvas
from svmbench.report.figures.drawing import contents
from svmbench.report.figures.layout import lay_out
from svmbench.report.formatting import file_name
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from tests.report.folders import HOSTILE, experiment, regression_run, run, timed, varied, write_results

PROBLEM = {"dataset": "d", "kernel": "linear", "loss": "hinge", "split": 0}


def canvas_of(folder, runs, **tables):
    return Canvas(Study.open(write_results(folder, runs, **tables)))


def written(panel):
    return [text.get_text() for text in panel.texts]


def is_written(text):
    """Matplotlib's own labels of a panel are not drawn."""
    return text in text.figure.artists or (text.axes is not None and text in text.axes.texts)


def names(panel):
    return panel.yaxis.get_major_formatter().seq


def curves_of(canvas, panel, solver):
    return [line for line in panel.lines if line.get_color() == canvas.colours[solver]]


def candidate(C, score, gamma=None, **changes):
    row = {"solver": "auto", "degree": None, "coef0": None, "score_std": 0.01, "status": "solved"}
    return CvRow(**PROBLEM | row | {"chosen": False, "on_edge": ""} | changes, C=C, gamma=gamma, score=score)


def test_every_figure_is_beside_its_numbers_and_its_labels_stay_text(hostile_report):
    drawn = {path.stem for path in hostile_report.glob("figures/*.svg")}
    assert drawn == {path.stem for path in hostile_report.glob("figures/*.csv")}
    kinds = "ranking profiles runtime accuracy sparsity gap memory convergence cv boundary losses scaling path"
    assert {name.split("-")[0] for name in drawn} == set(kinds.split())
    svg = ElementTree.parse(hostile_report / f"figures/convergence-{file_name(HOSTILE[0])}.svg")
    assert {*HOSTILE, "$k$_%, hinge"} <= {element.text for element in svg.findall(".//{*}text")}


def test_a_relative_time_is_from_shared_problems_and_stands_beside_the_number_solved(tmp_path):
    runs = timed({"a": [1, 1, 1], "b": [3, 3, "timeout"], "c": ["error"] * 3})
    runs[3] = replace(runs[3], seconds_is_bound=True)
    canvas = canvas_of(tmp_path, runs)
    [chart] = standings.relative_times(canvas, Rankings.of(canvas.study).by_gap)
    assert names(chart.axes[0]) == ["a", "b", "c"]
    assert written(chart.axes[0])[1:] == ["1.0×, 3 of 3", "≤ 3.0×, 2 of 3", "–, 0 of 3"]
    assert chart.numbers["bound"].tolist() == [False, True, False]
    assert "≤" in chart.caption


def test_a_failure_has_no_time_and_a_doubtful_time_is_marked(tmp_path):
    runs = [
        run(solver="a", seconds=2, disturbed=True),
        run(solver="b", seconds=3, seconds_is_bound=True),
        run(solver="c", seconds=10, status="timeout"),
    ]
    canvas = canvas_of(tmp_path, runs)
    [chart] = measures.by_solver(canvas, measures.TIME, 1e-4)
    [panel], [missed] = chart.axes, curves_of(canvas, chart.axes[0], "c")
    on_axis = [line for line in panel.lines if line.get_transform() == panel.transData]
    assert {x for line in on_axis for x in line.get_xdata() if x > 0} == {2, 3}
    assert (missed.get_markerfacecolor(), written(panel)) == ("white", ["missed"])
    signs = {label: line.get_marker() for label, line in chart.legend.items() if "time" in label}
    assert list(signs) == ["the time is only an upper bound", "other load lengthened the time"]
    rows = chart.numbers[["seconds_mean", "solved", "bound", "disturbed"]].fillna(-1).to_numpy().tolist()
    assert rows == [[2, 1, False, True], [3, 1, True, False], [-1, 0, False, False]]


@pytest.mark.parametrize(
    ("runs", "caption"),
    [
        ([run()], "All values are from one split."),
        ([run(), run(split=1)], "Markers are means over the splits, and lines their range."),
        (
            [run(), run(split=1, status="timeout")],
            "Markers are means over the splits, and lines their range. "
            "Only splits on which a solver reached the target count.",
        ),
    ],
)
def test_a_caption_explains_only_what_is_drawn(runs, caption, tmp_path):
    [chart] = measures.by_solver(canvas_of(tmp_path, runs), measures.TIME, 1e-4)
    assert chart.caption == caption


def test_scores_compare_kernels_beside_their_baseline_and_solvers_only_if_they_disagree(tmp_path):
    runs = [run(solver=s, kernel=k, accuracy=a) for s in "ab" for k, a in [("linear", 0.8), ("rbf", 0.9)]]
    canvas = canvas_of(tmp_path / "same", [*runs, regression_run("houses", "a")])
    [accuracy], [error] = (measures.by_kernel(canvas, measure) for measure in (measures.ACCURACY, measures.ERROR))
    assert accuracy.numbers[["kernel", "accuracy_mean"]].to_numpy().tolist() == [["linear", 0.8], ["rbf", 0.9]]
    assert list(accuracy.legend["guessing the largest class"].get_xdata()) == [0.6]
    assert error.numbers["relative_rmse_mean"].tolist() == [52_300 / 114_000]
    assert not list(measures.by_solver(canvas, measures.ACCURACY, 1e-4))

    # c has a model on one split only, which can't be set beside the others' means over both.
    runs = [run(solver=s, split=i, accuracy=a) for s, a in [("a", 0.9), ("b", 0.7)] for i in (0, 1)]
    runs += [run(solver="c", accuracy=0.99), run(solver="c", split=1, status="error")]
    [chart] = measures.by_solver(canvas_of(tmp_path / "different", runs), measures.ACCURACY, 1e-4)
    assert chart.numbers["solver"].tolist() == ["a", "b"]


def test_a_profile_of_a_worked_example(tmp_path):
    canvas = canvas_of(tmp_path, timed({"a": [1, 4, 1, "error"], "b": [2, 1, "timeout", "error"]}))
    [chart] = standings.profiles(canvas, Rankings.of(canvas.study).by_gap)
    steps = set(chart.numbers[["solver", "ratio", "share"]].itertuples(index=False))
    assert steps == {("a", 1, 0.5), ("a", 4, 0.75), ("b", 1, 0.25), ("b", 2, 0.5)}
    [curve] = curves_of(canvas, chart.axes[0], "a")
    assert np.interp([1.01, 3.99, 4.01], *curve.get_data()).tolist() == [0.5, 0.5, 0.75]


def test_no_curve_hides_another(tmp_path):
    canvas = canvas_of(tmp_path, timed({solver: [1, 2] for solver in "abc"}))
    [chart] = standings.profiles(canvas, Rankings.of(canvas.study).by_gap)
    a, b, c = chart.axes[0].lines
    widest = {to_hex(band.get_color()[0]): band.get_linewidth()[0] for band in chart.axes[0].collections}
    assert widest[to_hex(a.get_color())] > 1.4 * widest[to_hex(b.get_color())] > 2 * c.get_linewidth()
    marked = [x for line in (a, b, c) for x in line.get_xdata()[line.get_markevery()]]
    assert len(set(marked)) == len(marked)


def test_the_critical_difference_diagram_joins_solvers_that_do_not_differ(tmp_path):
    canvas = canvas_of(tmp_path, timed({"a": [1, 2] * 5, "b": [2, 1] * 5, "c": [5 + i / 10 for i in range(10)]}))
    [chart] = standings.critical_differences(canvas, Rankings.of(canvas.study).by_gap)
    rows = chart.numbers[["solver", "mean_rank", "groups"]].itertuples(index=False)
    assert set(rows) == {("a", 1.5, "1"), ("b", 1.5, "1"), ("c", 3, "")}


def test_an_ablation_is_arranged_by_parameter(tmp_path):
    settings = [{"step": step, "restart": restart} for step in (0.5, 1) for restart in (True, False)]
    solvers = {f"v{i}": {"sweep_of": "apg", "swept": swept} for i, swept in enumerate(settings)}
    canvas = canvas_of(tmp_path, timed({"v0": [2], "v1": [4], "v2": [1], "v3": ["timeout"]}), solvers=solvers)
    [chart] = standings.ablations(canvas, "apg", Rankings.of(canvas.study).by_sweep["apg"])
    by_step, by_restart = chart.axes
    assert names(by_step) == ["", "step = 0.5", "step = 1"] * 2
    assert names(by_restart) == ["", "restart = true", "restart = false"] * 2
    assert written(by_step)[1:] == [
        *("with restart = true", "2.0×, 1 of 1", "1.0×, 1 of 1"),
        *("with restart = false", "4.0×, 1 of 1", "–, 0 of 1"),
    ]


def test_convergence_follows_a_trace_and_takes_separate_fits_only_without_one(tmp_path):
    steps = [(1, 0.1, 16.0, 4.0), (2, 0.2, 10.5, 9.5), (4, 0.4, 10.001, 9.999)]
    trace = [
        TraceRow(
            **PROBLEM | {"solver": "a", "target_gap": 1e-4, "point": k, "seconds": seconds, "primal": P, "dual": D},
            gap=(P - D) / P,
            suboptimality=None,
            counter=counter,
            value=k * cost,
        )
        for k, seconds, P, D in steps
        for counter, cost in [("iterations", 1), ("kernel evaluations", 100)]
    ]
    fits = [
        AttemptRow(**PROBLEM, solver=s, attempt=0, tol=gap, status="finished", seconds=t, gap=gap, suboptimality=None)
        for s in "ab"
        for t, gap in [(1, 1e-2), (2, 0.5), (3, 1e-5)]
    ]
    canvas = canvas_of(tmp_path, [run(solver="a"), run(solver="b")], trace=trace, attempts=fits)
    [chart] = costs.convergence(canvas, "d")
    [traced], [cold] = (curves_of(canvas, chart.axes[0], solver) for solver in "ab")
    assert (list(traced.get_xdata()), traced.get_linestyle()) == ([0.1, 0.2, 0.4], "-")
    assert (cold.get_xydata().tolist(), cold.get_linestyle()) == ([[1, 1e-2], [3, 1e-5]], ":")
    assert chart.axes[0].lines[0].get_ydata()[0] == 1e-4
    assert chart.numbers.groupby("solver")["traced"].all().to_dict() == {"a": True, "b": False}
    [chart] = costs.objectives(canvas, "d", "kernel evaluations")
    primal, dual = (line.get_xydata().tolist() for line in chart.axes[0].lines)
    assert (primal, dual) == ([[100, 16], [200, 10.5], [400, 10.001]], [[100, 4], [200, 9.5], [400, 9.999]])


def test_a_heat_map_labels_the_choice_separates_the_best_and_says_that_it_is_cut(tmp_path):
    scores = {(1, 1): 0.5, (1, 2): 0.9, (1, 3): 0.9, (10, 1): 0.962, (10, 2): 0.97, (10, 3): 0.9}
    cv = [candidate(C, score, gamma, chosen=score == 0.97) for (C, gamma), score in scores.items()]
    [chart] = models.cross_validation(canvas_of(tmp_path, [run()], cv=cv), "d")
    [panel] = chart.axes
    assert (panel.texts[0].get_text(), panel.texts[0].get_position()) == ("97.0", (1, 1))
    assert tuple(panel.patches[0].get_center()) == (1, 1)
    assert panel.get_label() == "linear: C = 10, gamma = 2"
    colours = panel.collections[0].get_array()
    assert (colours[0, 1] != colours[1, 1]).any()
    assert "Its scale is cut" in chart.caption


def test_a_curve_along_C_marks_the_choice_and_explains_a_blank(tmp_path):
    cv = [candidate(1, 0.8, support_fraction=0.5), candidate(10, 0.9, support_fraction=0.2, chosen=True)]
    canvas = canvas_of(tmp_path, [run()], cv=[*cv, candidate(np.inf, None, status="infeasible")])
    [chart], [along] = models.cross_validation(canvas, "d"), models.along_C(canvas, "d")
    assert chart.axes[0].lines[-1].get_xydata().tolist() == [[1, 0.9]]
    assert "left blank if it has no score (infeasible)." in chart.caption
    assert "cut" not in chart.caption
    assert along.axes[1].lines[0].get_xydata()[:2].tolist() == [[0, 0.5], [1, 0.2]]


def test_a_cross_validated_error_is_shown_as_a_positive_number(tmp_path):
    error = {"measure": "neg_root_mean_squared_error", "loss": "epsilon-insensitive", "support_fraction": 0.5}
    cv = [candidate(C, -C * g, g, chosen=C * g == 20, **error) for C in (10, 30) for g in (2, 3)]
    canvas = canvas_of(tmp_path, [regression_run()], cv=cv)
    [chart], [along] = models.cross_validation(canvas, "d"), models.along_C(canvas, "d")
    assert written(chart.axes[0])[0] == "20.0"
    assert along.axes[0].lines[0].get_ydata().tolist() == [20, 60]


def test_the_boundaries_of_a_format_1_folder_are_drawn():
    study = Study.open(Path(__file__).parents[1] / "format_1/separable")
    [chart], [last] = models.boundaries(Canvas(study), "separable"), study.results.boundaries
    assert chart.legend["support vector"].get_xydata().tolist() == last.X[last.support].tolist()


def test_a_study_names_the_fits_that_it_cannot_draw(tmp_path):
    fit = {"dataset": "d", "kernel": "linear", "solver": "s", "seconds": 1, "gap": 0, "machine": "m1"}
    outcomes = [(10, "solved"), (20, "timeout"), (40, "infeasible")]
    scaling = [ScalingRow(**fit, peak_mb=1, n_train=n, status=status, disturbed=True) for n, status in outcomes]
    model = {"margin": 1, "support_fraction": 0.5, "accuracy": 0.9, "baseline_accuracy": 0.6}
    path = [PathRow(**fit, **model, C=C, status=status) for C, status in outcomes]
    canvas = canvas_of(tmp_path, [run(), run(loss="logistic")], scaling=scaling, path=path)
    [by_size], [by_C] = costs.scaling(canvas, "d"), costs.path(canvas, "d")
    for chart in (by_size, by_C):
        assert "leaves out 1 fit of s (timeout). The hard margin (C = inf) has no solution" in chart.caption
        assert "linear kernel, hinge loss" in chart.title
    assert "other load lengthened the time" in by_size.legend
    assert by_C.legend["guessing the largest class"].get_ydata() == [0.6, 0.6]


def test_a_solver_looks_the_same_in_every_experiment_and_like_no_other_in_one(tmp_path):
    variants = {f"apg {i}": {"sweep_of": "apg", "swept": {"step": i}} for i in range(8)}
    labels = ["smo", "libsvm", "mine", *variants, *(f"s{i}" for i in range(40))]
    many = canvas_of(tmp_path / "many", [run(solver=label) for label in labels], solvers=variants)
    few = canvas_of(tmp_path / "few", [run(solver=label) for label in ["mine", "osqp", "libsvm"]])
    assert all(few.symbols[label] == many.symbols[label] for label in ["mine", "libsvm"])
    assert len({tuple(symbol.values()) for symbol in many.symbols.values()}) == len(labels)
    assert len({many.colours[label] for label in variants}) == 8


def test_many_datasets_are_spread_over_figures_that_fit_a_page(tmp_path):
    canvas = canvas_of(tmp_path, timed({f"s{i}": [1] * 30 for i in range(12)}))
    charts = list(measures.by_solver(canvas, measures.TIME, 1e-4))
    assert all(lay_out(canvas, chart).height < 66 for chart in charts)
    assert len(pd.concat(chart.numbers for chart in charts).drop_duplicates(["dataset", "solver"])) == 360


@pytest.mark.parametrize(("width", "is_varied"), [(None, False), (None, True), (3.25, False), (3.25, True), (7, False)])
def test_every_label_lies_within_its_own_panel_so_that_the_page_can_crop_it(width, is_varied, tmp_path):
    paper = width and {"column_width": width}
    solvers = ["augmented-lagrangian", "apg (step=0.5, restart=true)", "smo"]
    folder = varied(tmp_path, solvers) if is_varied else experiment(tmp_path, ["breast_cancer_wisconsin"], solvers)
    study = Study.open(folder, ReportSettings(paper=paper))
    canvas = Canvas(study)
    with matplotlib.rc_context(canvas.style()):
        for chart in [chart for item in contents(study, Rankings.of(study)) for chart in item.draw(canvas)]:
            layout, em = lay_out(canvas, chart), chart.figure.dpi * canvas.font_size / 72
            boxes = np.array(
                [[b.left, b.top, b.left + b.width, b.top + b.height] for b in layout.panels + layout.legend]
            )
            assert paper or all(box.width <= 36 for box in layout.panels), chart.name
            renderer = FigureCanvasAgg(chart.figure).get_renderer()
            shown = [text.get_window_extent(renderer) for text in chart.figure.findobj(Text) if is_written(text)]
            assert len(shown) >= len(layout.panels + layout.legend)
            for extent in shown:
                left, bottom, right, top = extent.extents / em
                own = np.array([left, layout.height - top, right, layout.height - bottom])
                assert ((own - boxes) * [1, 1, -1, -1] > -0.1).all(axis=1).any(), (chart.name, own)
            assert not any(a.padded(-1).overlaps(b.padded(-1)) for a, b in combinations(shown, 2)), chart.name


def test_the_paper_style_sets_the_width_and_embeds_fonts_and_rebuilds_to_the_same_bytes(tmp_path):
    results = write_results(tmp_path / "results", [run()])
    settings = ReportSettings(paper={"column_width": 3.25, "font_size": 7})
    first = build_report(results, tmp_path / "first", settings, workers=2).parent
    with Image.open(first / "figures/runtime.png") as image:
        assert image.width / image.info["dpi"][0] == pytest.approx(3.25, abs=0.01)
    pdf = (first / "figures/runtime.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"DejaVuSerif" in pdf
    assert b"/Type3" not in pdf
    with matplotlib.rc_context({"axes.facecolor": "red", "savefig.bbox": "tight"}):
        second = build_report(results, tmp_path / "second", settings, workers=1).parent
    for path in first.rglob("*.*"):
        assert path.read_bytes() == (second / path.relative_to(first)).read_bytes(), path
