"""The lesson of config/theory.yaml, from a real run, against scikit-learn's fits of the same rows."""

import re
from pathlib import Path

import numpy as np
import pytest
from sklearn.svm import SVC

from svmbench.config.loading import read_yaml
from svmbench.config.sections import ReportSettings
from svmbench.report import lesson
from svmbench.report.build import build_report
from svmbench.report.figures import models
from svmbench.report.figures.canvas import Canvas
from svmbench.report.study import Study
from tests.experiment.conftest import Lab
from tests.report.folders import run, write_results

THEORY = Path(__file__).parents[2] / "config/theory.yaml"


def canvas_of(folder, **settings):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        results = Lab(folder / "results" / "experiment").run(**settings | {"timing": {"repeats": 1}})
    return Canvas(Study.open(results.folder))


@pytest.fixture(scope="module")
def canvas(tmp_path_factory):
    return canvas_of(tmp_path_factory.mktemp("theory"), **read_yaml(THEORY) | {"name": "experiment", "solvers": "smo"})


def numbers(step, canvas, pattern):
    text = " ".join(next(step(canvas)).text)
    return [
        float(found.replace(",", "")) for found in re.search(pattern.replace("#", r"([\d.,]+\d|\d)"), text).groups()
    ]


def peer(canvas, dataset, **settings):
    """scikit-learn's model of the dataset's training rows, and their margins."""
    rows = next(boundary for boundary in canvas.study.results.boundaries if boundary.dataset == dataset)
    model = SVC(**{"kernel": "linear", "tol": 1e-7} | settings).fit(rows.X, rows.labels)
    return model, (2 * rows.labels - 1) * model.decision_function(rows.X)


def test_the_theory_config_has_a_problem_for_every_step(canvas):
    assert [bool(next(step(canvas)).text) for step in lesson.STEPS] == [True] * 8


def test_the_hard_margin_has_its_width_and_an_arrow_that_long(canvas):
    model, _ = peer(canvas, "separable", C=1e6)
    width = 2 / np.linalg.norm(model.coef_)
    found = numbers(lesson.hard_margin, canvas, "here is #. Only # of")
    assert found == pytest.approx([width, len(model.support_)], rel=5e-3)
    [arrow] = next(lesson.hard_margin(canvas)).axes[0].texts
    assert model.decision_function([arrow.xy, arrow.xyann]) == pytest.approx([1, -1], abs=1e-3)
    assert np.linalg.norm(np.subtract(arrow.xy, arrow.xyann)) == pytest.approx(width, rel=1e-3)


def test_the_soft_margin_has_its_slacks_its_objective_and_its_support_vectors(canvas):
    C, width, slack = numbers(lesson.slacks, canvas, "At C = # the width is #, and the slacks add up to #")
    model, margins = peer(canvas, "twonorm", C=C)
    assert [width, slack] == pytest.approx([2 / np.linalg.norm(model.coef_), (1 - margins).clip(0).sum()], rel=5e-3)
    assert "No line separates these classes" in next(lesson.slacks(canvas)).text[0]

    model, margins = peer(canvas, "twonorm", C=1)
    optimum = (model.coef_**2).sum() / 2 + (1 - margins).clip(0).sum()
    assert numbers(lesson.duality, canvas, "it has P = # and D = #") == pytest.approx([optimum] * 2, rel=1e-5)

    model, margins = peer(canvas, "twonorm", C=0.3)
    bounded = np.isclose(abs(model.dual_coef_), 0.3).sum()
    found = numbers(lesson.complementarity, canvas, "# have no weight, # are bounded and #")
    assert found == [len(margins) - len(model.support_), bounded, len(model.support_) - bounded]


def test_the_kernel_gives_the_model_of_its_feature_map(canvas):
    mapped, kernel = numbers(lesson.feature_map, canvas, "objectives are # and #")
    assert mapped == pytest.approx(kernel, rel=1e-6)


def test_the_kernels_overfit_and_underfit_as_the_sentences_say(canvas):
    pattern = ".*? ".join(["#% of the training rows right, and #% of the test"] * 3)
    training, test = np.reshape(numbers(lesson.radial_kernel, canvas, pattern), (3, 2)).T
    assert (training.argmax(), test.argmax()) == (2, 1)
    rows, hinge, logistic, squared = numbers(
        lesson.losses, canvas, "these # rows.* is # under.*, # under.* and # under"
    )
    assert hinge < rows / 2 < logistic == squared == rows
    best, smallest, largest = numbers(lesson.cross_validation, canvas, "is #%, against #% at .* and #% at")
    assert best > max(smallest, largest) + 1


def test_a_lesson_on_other_results_says_what_it_lacks(tmp_path):
    page = build_report(
        write_results(tmp_path, [run()]), tmp_path / "out", ReportSettings(lesson=True, formats=["svg"])
    )
    assert "a suitable problem for 0 of the lesson’s eight steps" in page.read_text(encoding="utf-8")


def test_a_regression_on_one_feature_is_drawn_in_the_targets_unit(tmp_path):
    x = np.linspace(0, 1, 60)
    np.savetxt(
        tmp_path / "d.csv",
        np.column_stack([x, 5000 + 300 * np.sin(7 * x)]),
        delimiter=",",
        header="x,price",
        comments="",
    )
    dataset = {"path": "d.csv", "label": "price", "task": "regression", "detect_ids": False}
    canvas = canvas_of(tmp_path, datasets=[dataset], kernels=[{"kind": "rbf", "gamma": 1}], C=100, epsilon=0.2)
    [chart], [fit] = models.boundaries(canvas, "d"), canvas.study.results.boundaries
    assert fit.epsilon == pytest.approx(0.2 * fit.labels.std())
    free = chart.numbers[chart.numbers["support"] & ~chart.numbers["bounded"]]
    assert len(free) > 1
    assert abs(free["label"] - free["fitted"]).tolist() == pytest.approx([fit.epsilon] * len(free), rel=1e-3)
    assert {"tube, the fit ± ε", "free support vector"} <= set(chart.legend)
    assert chart.axes[0].get_ylabel() == "price"
