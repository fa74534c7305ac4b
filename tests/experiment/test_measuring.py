import math
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from svmbench.audit.verify import verify
from tests.plugins.registry_state import own_registry  # noqa: F401

TIMED = [
    "seconds",
    "seconds_is_bound",
    "disturbed",
    "seconds_low",
    "seconds_high",
    "repeats",
    "cpu_seconds",
    "peak_mb",
    "seconds_suboptimal",
    "tol",
]


def with_test_file(X, y, train, test):
    np.savez("train.npz", X=X[train], y=y[train])
    np.savez("test.npz", X=X[test], y=y[test])
    return {"path": "train.npz", "test_path": "test.npz", "scale": "none"}


def test_the_textbook_example_gets_its_known_answer(lab):
    X, y = np.array([[0.0], [1], [3], [4], [1.9], [2.1]]), np.array([0, 0, 1, 1, 0, 1])
    runs = lab.run(datasets=[with_test_file(X, y, slice(4), slice(4, 6))], C=math.inf, solvers=["smo", "newton"]).runs
    smo, newton = runs.itertuples()
    assert (smo.status, smo.C, smo.n_support, smo.n_bounded, smo.accuracy) == ("solved", math.inf, 2, 0, 1)
    assert smo.dual <= 0.5 <= smo.primal and smo.gap <= 1e-6
    assert smo.margin == pytest.approx(2, rel=1e-5)
    assert (newton.status, newton.repeats) == ("unsupported", 0)


def test_three_unbalanced_classes_agree_with_scikit_learn(lab):
    X, y = load_iris(return_X_y=True)
    train, test = np.r_[0:10, 50:90, 100:115], np.r_[40:50, 90:100, 115:150]
    kernel = {"kind": "rbf", "gamma": 0.1}
    results = lab.run(datasets=[with_test_file(X, y, train, test)], kernels=kernel, C=0.5, class_weight="balanced")
    (row,) = results.runs.itertuples()
    svc = SVC(C=0.5, gamma=0.1, class_weight="balanced", tol=1e-8).fit(X[train], y[train])
    assert (row.n_support, row.accuracy) == (len(svc.support_), svc.score(X[test], y[test]))
    assert row.train_accuracy == svc.score(X[train], y[train])
    assert row.balanced_accuracy == pytest.approx(balanced_accuracy_score(y[test], svc.predict(X[test])))
    assert row.seconds_low <= row.seconds <= row.seconds_high


def test_the_studies_vary_one_thing_each(lab):
    studies = {"sizes": [20, 40, 10_000], "C": [0.01, 1, math.inf]}
    results = lab.run(datasets=[{"name": "moons", "rows": 80}], C=1, studies=studies)
    assert list(results.scaling["n_train"]) == [20, 40, 60]
    assert "stops at the 60 training rows" in results.manifest.datasets["moons"].notes[0]
    assert list(results.path["status"]) == ["solved", "solved", "infeasible"]
    assert results.path["margin"][0] > results.path["margin"][1]
    assert results.path["margin"][1] == pytest.approx(results.runs["margin"][0], rel=0.03)
    assert len(results.runs) == 1
    assert [boundary.C for boundary in results.boundaries] == [1, 0.01, 1]


def test_each_solver_can_time_its_own_cross_validation(lab):
    solver = {"name": "interior-point", "label": "primal", "formulation": "primal"}
    results = lab.run(datasets=["moons"], C=[0.001, 1], solvers=[solver], selection={"solver": "each"})
    scores = results.cv.pivot(index="C", columns="solver", values="score")
    assert list(scores["primal"]) == pytest.approx(list(scores["auto"]), abs=0.03)
    assert results.runs["selection_seconds"][0] > 0


def test_a_kernel_that_cannot_be_used_costs_only_its_own_rows(lab):
    kernels = ["linear", {"kind": "poly", "degree": 2, "coef0": -5}, {"kind": "monomials", "degree": 20}]
    runs = lab.run(datasets=["wine"], kernels=kernels, C=1).runs
    assert list(runs["status"][:2]) == ["solved", "error"]
    assert "indefinite" in runs["message"][1]
    assert runs["status"][2] in ("memory", "error") and "monomials" in runs["message"][2]


def test_the_numbers_do_not_depend_on_the_other_solvers_or_on_the_folder(lab):
    settings = {"datasets": [{"name": "moons", "rows": 80}], "kernels": "rbf", "gaps": [1e-2, 1e-6]}
    alone = lab.run(**settings)
    lab.folder = lab.folder.with_name("again")
    together = lab.run(**settings, solvers=["interior-point", "smo"])
    assert together.cv.equals(alone.cv)
    own_rows = together.runs[together.runs["solver"] == "smo"].reset_index(drop=True)
    assert own_rows.drop(columns=TIMED).equals(alone.runs.drop(columns=TIMED))
    assert together.manifest.experiment_id != alone.manifest.experiment_id
    identifier = together.manifest.experiment_id
    renamed = lab.run(**settings, solvers=["interior-point", "smo"], name="other", report={"formats": ["png"]})
    assert renamed.manifest.experiment_id == identifier


PLUGIN = """
import os
import time
import joblib
import svmbench
from sklearn.svm import SVC

def alpha_of(X, y, C):
    model = SVC(kernel="linear", C=C, tol=1e-5).fit(X, y)
    alpha = 0.0 * y
    alpha[model.support_] = abs(model.dual_coef_[0])
    return alpha

@joblib.Memory("cache", verbose=0).cache
def slowly(X, y, C):
    time.sleep(0.05)
    return alpha_of(X, y, C)

@svmbench.register("cached")
def cached(problem, options):
    return svmbench.Solution(slowly(problem.X, problem.y, problem.C))

@svmbench.register("cautious")
def cautious(problem, options):
    time.sleep(0.9 * options.time_limit)
    return svmbench.Solution(0.5 * alpha_of(problem.X, problem.y, problem.C))

@svmbench.register("feels-the-machine")
def feels_the_machine(problem, options):
    # On a slow machine it gives up after half its time, or never looks at the clock.
    if (machine := os.environ["MACHINE"]) != "fast" and problem.n > 24:
        time.sleep(options.time_limit / 2 if machine == "slow" else 60)
    return svmbench.Solution((1 if machine == "fast" else 0.5) * alpha_of(problem.X, problem.y, problem.C))

@svmbench.register("capped")
def capped(problem, options):
    return svmbench.Solution(0.5 * alpha_of(problem.X, problem.y, problem.C), cap="7 epochs")
"""
SMALL = {"datasets": [{"name": "moons", "rows": 60}], "C": 1}


@pytest.fixture
def plugin(tmp_path, own_registry):  # noqa: F811
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "mine.py").write_text(PLUGIN)


def test_a_cache_on_disk_shortens_no_time_in_any_run_and_is_left_alone(lab, plugin):
    first = lab.run(**SMALL, solvers="cached", gaps=[1e-2, 1e-3]).runs
    kept = set(Path("cache").rglob("*"))
    lab.folder = lab.folder.with_name("again")
    second = lab.run(**SMALL, solvers="cached", gaps=[1e-2, 1e-3]).runs
    for runs in (first, second):
        assert list(runs["status"]) == ["solved"] * 2 and runs["seconds_low"].min() >= 0.05
    assert list(first["solution"]) == list(second["solution"])
    assert kept < set(Path("cache").rglob("*"))


def test_a_failure_says_what_is_known_and_a_rerun_accepts_it(lab, plugin):
    results = lab.run(**SMALL, solvers=["cautious", "capped"], limits={"seconds": 0.5})
    cautious, capped = results.runs.itertuples()
    assert (cautious.status, cautious.cause, cautious.cut_off) == ("timeout", "time", True)
    assert (capped.status, capped.cause, capped.cut_off) == ("inaccurate", "cap", False)
    assert "7 epochs" in capped.message
    assert [finding for finding in verify(results, rerun=True) if finding.kind != "note"] == []


def test_a_solver_that_traces_gets_a_certified_curve_and_its_counters(lab):
    results = lab.run(**SMALL, solvers=["interior-point", "libsvm"], gaps=[1e-2, 1e-6])
    trace = results.trace[results.trace["counter"] == "iterations"]
    optimum = results.runs["reference_dual"][0]
    assert set(trace["solver"]) == {"interior-point"} and len(trace) >= 5
    assert trace["seconds"].is_monotonic_increasing and trace["value"].is_monotonic_increasing
    assert (trace["dual"] <= optimum * (1 + 1e-7)).all() and (trace["primal"] >= optimum).all()
    assert trace["gap"].iloc[0] > 1e-2 and trace["gap"].iloc[-1] <= 1e-6
    counted = results.counters.query("solver == 'interior-point' and counter == 'iterations'")
    assert counted["value"].iloc[0] < counted["value"].iloc[1] <= trace["value"].iloc[-1]
    for _, own in results.runs.groupby("solver"):
        assert own["seconds"].is_monotonic_increasing


@pytest.mark.parametrize(("then", "now"), [("fast", "very slow"), ("fast", "slow"), ("slow", "fast")])
def test_a_rerun_on_a_faster_or_slower_machine_only_notes_the_difference(lab, plugin, monkeypatch, then, now):
    monkeypatch.setenv("MACHINE", then)
    results = lab.run(**SMALL, solvers="feels-the-machine", gaps=1e-2, limits={"seconds": 0.5})
    monkeypatch.setenv("MACHINE", now)
    findings = list(verify(results, rerun=True))
    assert {finding.kind for finding in findings} == {"note"}
    assert any("in the rerun" in finding.text for finding in findings)


def test_a_rerun_takes_a_kernel_matrix_beside_other_kernels_and_regression(lab):
    X, y = load_iris(return_X_y=True)
    np.savez("gram.npz", X=X[::3] @ X[::3].T, y=y[::3])
    np.savez("widths.npz", X=X[::3, :3], y=X[::3, 3])
    datasets = [{"path": "gram.npz", "precomputed": True}, {"path": "widths.npz", "task": "regression"}]
    results = lab.run(datasets=datasets, C=[0.1, 1], epsilon=0.1, gaps=1e-4)
    assert list(results.runs["kernel"]) == ["precomputed", "linear"]
    assert [finding.place for finding in verify(results, rerun=True)] == ["smo on gram", "smo on widths"]
