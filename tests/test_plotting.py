from pathlib import Path
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from svmbench import InputError, Problem, SVMClassifier, SVMRegressor, plot_boundary, solve

# With C = 10 the optimum is w = (1, 0), b = -2. The last row is on the wrong side, and the last but one
# lies on it with the other label, so that their pulls cancel.
X = np.array([[0, 0], [1, 1], [1, -1], [3, 1], [3, -1], [4, 0], [2.5, 0], [2.5, 0]])
y = np.array([-1, -1, -1, 1, 1, 1, 1, -1])


def drawn(model, X, y, **options):
    """The axes, and the points behind each entry of their legend."""
    ax = plot_boundary(model, X, y, Figure().add_subplot(), **options)
    legend = ax.get_legend()

    def look(line):
        return line.get_marker(), line.get_color(), line.get_linestyle()

    lines = {look(line): line.get_xydata() for line in ax.lines}
    return ax, {
        text.get_text(): lines.get(look(line)) for text, line in zip(legend.texts, legend.legend_handles, strict=True)
    }


@pytest.fixture(scope="module")
def result():
    return solve(Problem(X, y, C=10), gap=1e-10)


@pytest.mark.parametrize("kind", ["result", "estimator"])
def test_the_margins_the_support_vectors_and_the_slacks_are_where_theory_puts_them(kind, result):
    model = result if kind == "result" else SVMClassifier(kernel="linear", C=10, gap=1e-10).fit(X, y)
    ax, points = drawn(model, X, y, slacks=True)
    lines = [c.allsegs[0][0] for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    assert sorted(line[:, 0].mean() for line in lines) == pytest.approx([1, 2, 3], abs=1e-4)
    assert points["bounded support vector"].tolist() == [[2.5, 0], [2.5, 0]]
    assert set(points["free support vector"][:, 0]) == {1, 3}
    starts, ends = points["slack"][::3], points["slack"][1::3]
    assert ends[np.hypot(*(ends - starts).T) > 1e-3] == pytest.approx(np.array([[3, 0], [1, 0]]), abs=1e-4)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x₁", "x₂")


def test_other_rows_are_not_marked_as_support_vectors(result):
    for model in (result, SVMClassifier(kernel="linear").fit(X, y)):
        assert not any("support" in label for label in drawn(model, X[::-1], y[::-1])[1])


def test_under_a_smooth_loss_every_row_is_ringed_by_its_weight():
    result = solve(Problem(X, y, C=1, loss="logistic"), gap=1e-12)
    ax, points = drawn(result, X, y)
    assert np.corrcoef(ax.collections[-1].get_sizes(), result.alpha)[0, 1] == pytest.approx(1, abs=1e-6)
    assert list(points)[-2:] == ["boundary", "every row counts, more if its ring is larger"]


@pytest.mark.parametrize("last", [SVMClassifier(), SVC()])
def test_a_pipeline_on_a_frame_keeps_its_names(last):
    frame = pd.DataFrame(np.vstack([X, X + 9]), columns=["$a$", "b"])
    labels = ["_no"] * 4 + ["yes"] * 4 + ["far"] * 8
    model = make_pipeline(StandardScaler(), last).fit(frame, labels)
    ax, points = drawn(model, frame, labels)
    assert points["class yes"].tolist() == X[4:].tolist()
    assert sum(len(own) for label, own in points.items() if "support" in label) == len(last.support_)
    assert (ax.get_xlabel(), ax.xaxis.label.get_parse_math()) == ("$a$", False)


def test_a_regression_has_its_tube_and_slacks():
    # The flattest line within 1 of the ends is 0.8·x + 1, and the pulls of the two outliers cancel.
    x, z = np.array([[0.0], [0], [5], [5], [10], [10]]), np.array([0, 0, 1, 9, 10, 10])
    ax, points = drawn(SVMRegressor(kernel="linear", C=10, epsilon=1, gap=1e-10).fit(x, z), x, z, slacks=True)
    grid, fit = points["fit f + b"].T
    assert fit == pytest.approx(0.8 * grid + 1, abs=1e-4)
    assert points["tube, the fit ± ε"][:, 1] == pytest.approx(fit + 1)
    assert [5, 9] in points["bounded support vector"].tolist()
    assert [5, 6] in points["slack"].round(3).tolist()
    assert ax.get_ylabel() == "y"


def test_what_cannot_be_drawn_is_refused_with_its_cause(result):
    wide = np.column_stack([X, X])
    cases = {
        "two features or a regression on one, but X has 4": (SVMClassifier().fit(wide, y), wide, y),
        r"y holds 0, but the model's classes are \[-1, 1\]": (result, X, (y > 0) * 1),
        "but X has 8 rows": (result, X, y[1:]),
        "the status is 'infeasible'": (solve(Problem(X, y, C=np.inf)), X, y),
        "not a Problem": (Problem(X, y), X, y),
    }
    for message, arguments in cases.items():
        with pytest.raises(InputError, match=message):
            drawn(*arguments)


def test_the_notebook_runs_and_its_claims_hold():
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/theory.ipynb", as_version=4)
    nbformat.validate(notebook)
    pyplot.switch_backend("agg")
    names = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    pyplot.close("all")
    found, soft = SimpleNamespace(**names), list(names["soft"].values())
    assert found.hard.margin == pytest.approx(2 / np.linalg.norm(found.hard.w))
    assert soft[0].margin > soft[1].margin > soft[2].margin
    assert soft[0].slacks.sum() > soft[1].slacks.sum() > soft[2].slacks.sum() > 0
    assert found.primal == pytest.approx(found.dual, rel=1e-7)
    assert found.difference < 1e-3
    counts = {loss: np.count_nonzero(result.alpha) for loss, result in found.losses.items()}
    assert counts["hinge"] < 60 < counts["logistic"] == counts["squared"] == 120
    assert found.Cs[0] < found.model.best_params_["C"] < found.Cs[-1]
