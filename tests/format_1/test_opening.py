"""Folders that svmbench 0.1.0 wrote. They stand for those that people have published, so they are never made afresh.

`files` holds repeated rows, an ID that repeats, an ID that was taken for a feature, a kernel matrix and iris.
"""

import math
import shutil
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from svmbench.cli import app
from svmbench.experiment.records import Results
from svmbench.experiment.records.arrays import read_solutions
from svmbench.experiment.records.rows import TABLES

HERE = Path(__file__).parent
FOLDERS = [HERE / "separable", HERE / "files/results/old"]


def svmbench(*arguments):
    result = CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
@pytest.mark.parametrize("table", TABLES)
def test_every_stored_cell_is_there_beside_the_new_columns(folder, table):
    opened = getattr(Results.open(folder), table)
    assert list(opened) == [field.name for field in fields(TABLES[table])]
    if table in ("trace", "counters"):
        assert opened.empty
        return
    stored = pd.read_csv(folder / f"{table}.csv", dtype=str, keep_default_na=False)
    for column, cells in stored.items():
        if opened[column].dtype.kind in "fi":
            np.testing.assert_array_equal(opened[column], [float(cell or "nan") for cell in cells])
        else:
            assert list(map(str, opened[column])) == list(cells)


def test_the_arrays_open_and_new_fields_say_what_was_done_then():
    results = Results.open(FOLDERS[0])
    (row,) = results.runs.itertuples()
    assert (results.manifest.format_version, results.manifest.solvers["smo"].origin) == (1, "svmbench")
    assert (row.task, row.balanced, math.isnan(row.baseline_accuracy)) == ("classification", False, True)
    assert set(results.cv["measure"]) == {"accuracy"}
    assert [boundary.X.shape for boundary in results.boundaries] == [(row.n_train, 2)]
    with read_solutions(results.folder / "solutions.npz") as solutions:
        assert np.count_nonzero(solutions[row.solution][0].alpha) == row.n_nonzero


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_it_verifies(folder):
    assert "verifies" in svmbench("verify", folder)


def test_a_rerun_splits_and_selects_as_was_done_then():
    assert "A rerun agrees" in svmbench("verify", "--rerun", FOLDERS[1])


def test_it_is_cited_compared_and_reported_without_being_changed(tmp_path):
    folder = shutil.copytree(FOLDERS[1], tmp_path / "results/old")
    assert "the linear, rbf and precomputed kernels" in svmbench("cite", folder)
    svmbench("compare", folder, FOLDERS[1], "--fail-on", "any")
    svmbench("report", folder)
    assert Results.open(folder).manifest.experiment_id in (tmp_path / "reports/old/index.html").read_text("utf-8")
    assert all(file.read_bytes() == (FOLDERS[1] / file.name).read_bytes() for file in folder.iterdir())
