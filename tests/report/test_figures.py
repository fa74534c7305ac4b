from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from PIL import Image

from svmbench.config.sections import ReportSettings
from svmbench.experiment.records.rows import CvRow, ScalingRow
from svmbench.report.build import build_report
from svmbench.report.figures import costs, measures, models, standings
from svmbench.report.figures.canvas import Canvas
from svmbench.report.findings import failures
from svmbench.report.formatting import file_name
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from tests.report.folders import HOSTILE, experiment, run, timed, write_results


def texts(path):
    return {element.text for element in ElementTree.parse(path).findall(".//{*}text")}


def test_every_figure_is_beside_its_numbers(hostile_report):
    names = {path.stem for path in hostile_report.glob("figures/*.svg")}
    assert names == {path.stem for path in hostile_report.glob("figures/*.csv")}
    kinds = "ranking profiles runtime accuracy sparsity gap memory convergence cv boundary losses scaling path"
    assert {name.split("-")[0] for name in names} == set(kinds.split())
    assert sum(name.startswith("convergence-") for name in names) == len(HOSTILE)


def test_labels_stay_text(hostile_report):
    shown = texts(hostile_report / f"figures/convergence-{file_name(HOSTILE[0])}.svg")
    assert {*HOSTILE, "$k$_%, hinge"} <= shown


def test_a_profile_of_a_worked_example(tmp_path):
    study = Study.open(write_results(tmp_path, timed({"a": [1, 4, 1, "error"], "b": [2, 1, "timeout", "error"]})))
    [chart] = standings.profiles(Canvas(study), Rankings.of(study).by_gap)
    steps = set(chart.numbers[["solver", "ratio", "share"]].itertuples(index=False))
    assert steps == {("a", 1, 0.5), ("a", 4, 0.75), ("b", 1, 0.25), ("b", 2, 0.5)}


def test_the_critical_difference_diagram_joins_solvers_that_do_not_differ(tmp_path):
    times = {"a": [1, 2] * 5, "b": [2, 1] * 5, "c": [5 + i / 10 for i in range(10)]}
    study = Study.open(write_results(tmp_path, timed(times)))
    [chart] = standings.critical_differences(Canvas(study), Rankings.of(study).by_gap)
    rows = chart.numbers[["solver", "mean_rank", "groups"]].itertuples(index=False)
    assert set(rows) == {("a", 1.5, "1"), ("b", 1.5, "1"), ("c", 3, "")}


def test_the_cross_validated_choice_is_marked(tmp_path):
    [chart] = models.cross_validation(Canvas(Study.open(experiment(tmp_path, ["d"], ["a"]))), "d")
    curve, heat_map, _ = chart.figure.axes
    # C = 1 is the third of its grid, and so is gamma = 0.1.
    assert curve.lines[-1].get_xydata().tolist() == [[2, 0.8]]
    assert tuple(heat_map.patches[0].get_center()) == (2, 2)


def test_support_vectors_are_circled(tmp_path):
    study = Study.open(experiment(tmp_path, ["d"], ["a"], kernels=["linear"]))
    [chart], [boundary] = models.boundaries(Canvas(study), "d"), study.results.boundaries
    [circles] = [line for line in chart.figure.axes[0].lines if line.get_fillstyle() == "none"]
    assert circles.get_xydata().tolist() == boundary.X[boundary.support].tolist()


def test_a_study_names_the_fits_that_it_cannot_draw(tmp_path):
    fit = {
        "dataset": "d",
        "kernel": "linear",
        "solver": "s",
        "seconds": 1,
        "peak_mb": 1,
        "gap": 0,
        "machine": "m1",
    }
    outcomes = [(10, "solved"), (20, "timeout"), (40, "infeasible")]
    rows = [ScalingRow(**fit, n_train=n, status=status) for n, status in outcomes]
    results = write_results(tmp_path, [run(), run(loss="logistic")], scaling=rows)
    study = Study.open(results)
    assert failures(study) == "No run failed. In the studies, 1 fit missed the target or failed: s (1)."
    [chart] = costs.scaling(Canvas(study), "d")
    assert "leaves out 1 fit of s (timeout). The hard margin (C = inf) has no solution" in chart.caption
    assert "linear kernel, hinge loss" in chart.title


@pytest.mark.parametrize(
    ("runs", "caption"),
    [
        ([run()], "All values are from one split, so no spread is shown."),
        ([run(), run(split=1)], "Markers are means over the splits, and lines their range."),
        (
            [run(), run(split=1, status="timeout")],
            "Markers are means over the splits, and lines their range. "
            "A hollow marker means that the solver missed the target on at least one split.",
        ),
    ],
)
def test_a_caption_explains_only_what_is_drawn(runs, caption, tmp_path):
    [chart] = measures.by_dataset(Canvas(Study.open(write_results(tmp_path, runs))), measures.MEASURES[0])
    assert chart.caption == caption


def test_a_gap_in_a_cross_validation_curve_is_explained(tmp_path):
    problem = {"dataset": "d", "kernel": "linear", "loss": "hinge", "split": 0, "solver": "auto", "on_edge": ""}
    problem |= dict.fromkeys(["gamma", "degree", "coef0"])
    cv = [
        CvRow(**problem, C=1, score=0.9, score_std=0.01, status="solved", chosen=True),
        CvRow(**problem, C=float("inf"), score=None, score_std=None, status="infeasible", chosen=False),
    ]
    [chart] = models.cross_validation(Canvas(Study.open(write_results(tmp_path, [run()], cv=cv))), "d")
    assert "left blank if it has no score (infeasible)." in chart.caption


def test_each_solver_keeps_its_own_colour_and_marker(tmp_path):
    results = write_results(tmp_path, [run(solver=f"s{i}") for i in range(12)])
    full, narrowed = (Canvas(Study.open(results, ReportSettings(solvers=shown))) for shown in (None, ["s7"]))
    assert len(set(full.colours.values())) == len(set(full.markers.values())) == 12
    assert narrowed.symbol("s7") == full.symbol("s7")


def test_many_datasets_are_spread_over_figures_that_fit_a_page(tmp_path):
    study = Study.open(write_results(tmp_path, timed({f"s{i}": [1] * 30 for i in range(12)})))
    charts = list(measures.by_dataset(Canvas(study), measures.MEASURES[0]))
    assert all(chart.figure.get_figheight() < 10 for chart in charts)
    assert len(pd.concat(chart.numbers for chart in charts).drop_duplicates(["dataset", "solver"])) == 360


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
    for name in (first / "report-files.txt").read_text().split():
        assert (first / name).read_bytes() == (second / name).read_bytes(), name
