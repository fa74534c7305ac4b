from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from svmbench.cli import app
from svmbench.errors import InputError
from svmbench.report.comparison import Comparison
from tests.report.folders import TIME_LIMIT, regression_run, run, timed, write_results


@pytest.fixture
def changes(tmp_path):
    def compare(before, after, **options):
        folders = write_results(tmp_path / "a", before), write_results(tmp_path / "b", after, **options)
        return [(change.kind, change.dataset) for change in Comparison.of(*folders, threshold=1.5).changes]

    return compare


NEAR_LIMIT = 0.9 * TIME_LIMIT


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (run(), run(seconds=2), "slower"),
        (run(), run(seconds=0.5), "faster"),
        (run(), run(seconds=1.4), None),
        (run(seconds=1e-4), run(seconds=4e-4), None),
        (run(), run(seconds=2, seconds_low=1.1), None),
        (run(), run(status="error"), "wrong"),
        (run(), run(status="inaccurate"), "wrong"),
        (run(), run(status="memory"), "wrong"),
        (run(), run(status="infeasible"), "wrong"),
        (run(), run(primal=9.0001, dual=9.0), "wrong"),
        (run(), run(primal=10.001, dual=9.9999), None),
        (run(), run(status="timeout"), "slower"),
        (run(seconds=NEAR_LIMIT), run(status="timeout"), None),
        (run(status="timeout"), run(seconds=NEAR_LIMIT), None),
        (run(status="timeout"), run(), "fixed"),
        (run(status="error"), run(), "fixed"),
        (run(status="inaccurate"), run(status="error"), "wrong"),
        (run(status="error"), run(status="error"), None),
        (run(), run(status="unsupported"), "missing"),
        (run(status="unsupported"), run(), "new"),
        (run(), run(seconds=0.1, C=0.01), "missing"),
        (run(seconds=0.018), run(seconds=0.703, seconds_is_bound=True), None),
        (run(seconds=0.703, seconds_is_bound=True), run(seconds=0.018), None),
        (run(), run(seconds=3, disturbed=True), None),
        (run(), run(status="inaccurate", cause="search"), "slower"),
        (run(), run(status="inaccurate", cause="cap"), "wrong"),
        (run(), run(primal=30.0001, dual=30.0, balanced=True), "missing"),
        (regression_run(), regression_run(seconds=2), "slower"),
        (regression_run(), regression_run(seconds=2, epsilon=0.5), "missing"),
        (regression_run(primal=0.0, dual=0.0), regression_run(primal=0.0, dual=0.0), None),
    ],
)
def test_what_became_of_one_run(changes, before, after, kind):
    assert changes([before], [after]) == ([(kind, "d")] if kind else [])


def test_other_data_is_not_compared(changes):
    assert changes([run()], [run(seconds=0.1)], data_hash="edited") == [("missing", "d")]


def test_one_slow_split_is_noise(changes):
    before = [run(split=split) for split in range(3)]
    assert changes(before, [run(split=0, seconds=9), *before[1:]]) == []


def test_noise_of_a_fifth_raises_no_alarm(changes):
    random = np.random.default_rng(0)
    before, after = (timed({s: random.uniform(0.83, 1.2, 30) for s in "abc"}) for _ in range(2))
    assert changes(before, after) == []


def test_a_small_slowdown_on_every_dataset_is_found(changes):
    assert changes(timed({"a": [1] * 6}), timed({"a": [1.3, 1.4] * 3})) == [("slower", "")]


def test_one_folder_is_compared_with_its_previous_run(tmp_path):
    folder = write_results(tmp_path, [run(seconds=3), run("e", seconds=3, seconds_is_bound=True)])
    assert "has no previous run" in str(CliRunner().invoke(app, ["compare", str(folder)]).exception)
    write_results(folder / "work" / "previous", [run(), run("e")])
    output = CliRunner().invoke(app, ["compare", str(folder)]).output
    assert "1.00 s, now 3.00 s" in output
    assert "The times of 1 run are not compared" in output
    assert "Changes: 1 slower." in output


def test_the_command_fails_only_when_asked(tmp_path):
    before = timed({"kept": [1, 1], "gone": [1, 1]})
    after = [replace(row, machine="m2") for row in timed({"kept": [3, 1]})]
    folders = [str(write_results(tmp_path / name, rows)) for name, rows in [("a", before), ("b", after)]]

    def compare(*options):
        return CliRunner().invoke(app, ["compare", *folders, *options])

    plain = compare("--csv", str(tmp_path / "changes.csv"))
    assert plain.exit_code == 0
    assert "kept on d0, linear, hinge, gap 1e-4 (1 run): 1.00 s, now 3.00 s (3.0×)" in plain.output
    assert "gone on d0 and d1 (2 runs): absent" in plain.output
    assert "different machines" in plain.output
    assert sorted(pd.read_csv(tmp_path / "changes.csv")["kind"]) == ["missing", "missing", "slower"]
    codes = {kind: compare("--fail-on", kind).exit_code for kind in ("any", "slower", "missing", "wrong")}
    assert codes == {"any": 1, "slower": 1, "missing": 1, "wrong": 0}
    assert compare("--fail-on", "slower", "--threshold", "4").exit_code == 0
    assert isinstance(compare("--threshold", "0.2").exception, InputError)
