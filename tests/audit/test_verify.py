import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from svmbench import Kernel
from svmbench.errors import InputError
from svmbench.experiment.records.checksums import write_checksums
from svmbench.solvers.registry import all_solvers

FOLDER = Path("results/demo")
FIRST_ROW = "runs.csv line 2 (dataset=own, kernel=rbf, loss=hinge, split=0, solver=libsvm, target_gap=0.01)"


def edit(change, table="runs.csv"):
    frame = pd.read_csv(FOLDER / table, dtype={"solution": str, "reference_solution": str})
    change(frame).to_csv(FOLDER / table, index=False)


def with_cell(column, change, row=0):
    def changed(frame):
        frame = frame.astype({column: object})
        frame.loc[row, column] = change(frame.loc[row, column])
        return frame

    return changed


def cover_up():
    """What an author who means to deceive would do next."""
    write_checksums(FOLDER, (FOLDER / "manifest.json").read_text("utf-8"))


def wrong(result):
    assert result.exit_code == 1, result.stdout
    return [line.removeprefix("wrong: ") for line in result.stdout.splitlines() if line.startswith("wrong: ")]


def test_an_untouched_folder_verifies_without_loading_a_plugin(command):
    result = command("verify")
    assert result.exit_code == 0, result.stdout
    assert "verifies: 12 rows, 8 of them with a solution" in result.stdout
    assert "mine" not in [solver.name for solver in all_solvers()]


def test_sorting_and_saving_again_changes_nothing(command):
    edit(lambda frame: frame[::-1])
    runs = FOLDER / "runs.csv"
    runs.write_text(runs.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert command("verify").exit_code == 0


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("accuracy", lambda value: value - 1 / 30),
        ("balanced_accuracy", lambda value: value - 0.001),
        ("primal", lambda value: value * (1 + 1e-6)),
        ("dual", lambda value: np.nan),
        ("gap", lambda value: value / 2),
        ("suboptimality", lambda value: value + 1e-4),
        ("margin", lambda value: value * 1.001),
        ("n_support", lambda value: value - 1),
        ("n_train", lambda value: value + 1),
        ("reference_dual", lambda value: value * 1.001),
        ("trivial", lambda value: True),
        ("status", lambda value: "inaccurate"),
        ("time_limit", lambda value: 100),
        ("C", lambda value: 7),
    ],
)
def test_a_false_number_is_found_in_its_row_even_with_new_checksums(command, column, change):
    edit(with_cell(column, change))
    cover_up()
    findings = wrong(command("verify"))
    assert all(finding.startswith(FIRST_ROW) for finding in findings)
    assert f"{column} is " in findings[0]


def everywhere(**values):
    return lambda frame: frame.assign(**values)


def worst_chosen(frame):
    return frame.assign(score=frame["score"].mask(frame["chosen"], frame["score"].min() - 0.01))


@pytest.mark.parametrize(
    ("table", "change", "named"),
    [
        ("runs.csv", lambda f: f.assign(memory_limit_mb=np.where(f.solver == "mine", 9, f.memory_limit_mb)), "is 9,"),
        ("runs.csv", everywhere(time_limit=40), "time_limit is 40, but the config gives 20"),
        ("runs.csv", everywhere(threads=2), "threads is 2, but the config gives 1"),
        ("runs.csv", with_cell("status", lambda _: "error"), "status is error, but the gap is"),
        ("runs.csv", with_cell("status", lambda _: "timeout"), "status is timeout, but the gap is"),
        ("runs.csv", everywhere(seconds=50, seconds_low=50, seconds_high=50), "seconds is 50 for a limit of 20"),
        ("runs.csv", with_cell("seconds", lambda value: value / 100), "but its fits took from"),
        ("runs.csv", with_cell("n_margin", lambda value: value - 1), "n_margin is"),
        ("runs.csv", everywhere(baseline_accuracy=0.1), "baseline_accuracy is 0.1"),
        ("cv.csv", worst_chosen, "the chosen score is"),
        ("cv.csv", lambda frame: frame[:0], "has 0 candidates for own, rbf, split 0, but the config gives 4"),
        ("cv.csv", everywhere(chosen=False), "0 candidates are chosen"),
        ("cv.csv", lambda frame: frame.assign(C=frame["C"] * 2), "not those of the config"),
    ],
)
def test_rows_that_contradict_each_other_or_the_config_are_named(command, table, change, named):
    edit(change, table)
    cover_up()
    assert any(named in finding for finding in wrong(command("verify")))


def test_compiled_kernel_loops_that_disagree_with_numpy_are_found(command, monkeypatch):
    plain = Kernel.matrix
    monkeypatch.setattr(Kernel, "matrix", lambda *arguments: plain(*arguments) * 1.001)
    assert "differ from plain NumPy" in wrong(command("verify"))[0]


@pytest.mark.parametrize(
    ("table", "column"), [("runs.csv", "cpu_seconds"), ("cv.csv", "score_std"), ("attempts.csv", "tol")]
)
def test_an_edit_to_what_cannot_be_recomputed_is_found_by_its_checksum(command, table, column):
    edit(with_cell(column, lambda value: value * 0.999, row=3), table)
    [finding] = wrong(command("verify"))
    assert finding.startswith(f"{table} line 5 (dataset=own")


def test_a_loose_solution_cannot_be_passed_off_as_a_tight_one(command):
    edit(lambda frame: frame.assign(target_gap=frame["target_gap"].map({1e-2: 1e-5, 1e-5: 1e-2})))
    cover_up()
    assert any("status is solved, but the gap is" in finding for finding in wrong(command("verify")))


def test_a_failure_cannot_be_called_solved_or_left_out(command):
    edit(lambda frame: with_cell("status", lambda _: "solved", row=8)(frame).drop(index=11))
    cover_up()
    missing, *others = wrong(command("verify"))
    assert "has no row for dataset=own, kernel=rbf, loss=hinge, split=1, solver=broken" in missing
    assert all("line 10" in finding for finding in others) and "no solution is stored" in others[-1]


def test_a_changed_solution_is_found_in_its_row(command):
    key = pd.read_csv(FOLDER / "runs.csv", dtype=str)["solution"][0]
    with np.load(FOLDER / "solutions.npz") as archive:
        arrays = dict(archive)
    arrays[f"{key}.alpha"][0] += 1e-12
    np.savez(FOLDER / "solutions.npz", **arrays)
    assert f"{FIRST_ROW}: the solution {key} in solutions.npz was changed" in wrong(command("verify"))


@pytest.mark.parametrize("text", ["a,b,c,label\n", None])
def test_a_changed_data_file_is_found_with_its_rows(command, text):
    file = Path("data/own.csv")
    file.write_text(text or file.read_text().replace("\n0.", "\n1.", 1))
    assert wrong(command("verify"))[0].startswith(f"{FIRST_ROW} and 11 more: the data file data/own.csv was")


def test_missing_data_is_unchecked_until_its_folder_is_given(command):
    Path("data").rename("moved")
    result = command("verify")
    assert (result.exit_code, "data/own.csv is needed" in result.stdout) == (2, True)
    assert command("verify", "--data", "moved").exit_code == 0


@pytest.mark.parametrize("name", ["solutions.npz", "checksums.json", "cv.csv"])
@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"\xff\x00 nonsense\n1")])
def test_a_lost_or_damaged_file_is_named(command, name, harm):
    harm(FOLDER / name)
    assert wrong(command("verify"))[0].startswith(name)


def test_a_plugins_kernel_is_run_only_on_request(command):
    """The run's RBF kernel is passed off as a plugin's, in the rows of one problem."""
    gamma = pd.read_csv(FOLDER / "runs.csv")["gamma"][0]
    Path("plugins/kernel.py").write_text(
        "import svmbench, sklearn.metrics.pairwise as pairwise\n"
        f"svmbench.register_kernel('bell')(lambda A, B: pairwise.rbf_kernel(A, B, {gamma}))"
    )
    path = FOLDER / "manifest.json"
    path.write_text(path.read_text("utf-8").replace('"kind": "rbf"', '"kind": "bell"'), "utf-8")
    cover_up()
    refused = command("verify")
    assert refused.exit_code == 2
    assert f"unchecked: {FIRST_ROW} and 5 more: Its kernel is a plugin's" in refused.stdout
    allowed = command("verify", "--with-plugins").stdout
    assert "split=0, solver=libsvm" not in allowed and "unchecked" not in allowed


def test_an_edited_manifest_is_found_and_a_newer_format_is_refused(command):
    path = FOLDER / "manifest.json"
    manifest = json.loads(path.read_bytes())
    path.write_text(json.dumps(manifest | {"machines": {}}))
    assert wrong(command("verify")) == ["manifest.json: `machines` was changed after the run"]
    path.write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade svmbench"):
        command("verify")


def test_a_rerun_agrees_with_solved_and_failed_rows(command):
    result = command("verify", "--rerun")
    assert result.exit_code == 0, result.stdout
    assert "mine on own: takes" in result.stdout


def test_a_rerun_exposes_a_false_score_and_a_solver_that_does_not_do_what_is_claimed(command):
    edit(lambda frame: frame.assign(score=frame["score"] + 0.05), "cv.csv")
    cover_up()
    plugin = Path("plugins/mine.py")
    plugin.write_text(plugin.read_text("utf-8").replace("y * beta", "0.5 * y * beta"), "utf-8")
    result = command("verify", "--rerun")
    findings = wrong(result)
    assert ["score is" in finding for finding in findings] == [True] * 2 + [False] * 4
    assert all("solver=mine" in finding and "inaccurate in the rerun" in finding for finding in findings[2:])
    assert "mine: its code or its libraries here are not those of the run" in result.stdout
