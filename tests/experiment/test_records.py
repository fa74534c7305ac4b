import json
import math
from dataclasses import fields
from pathlib import Path

import pytest

from svmbench.errors import InputError
from svmbench.experiment.records import Results, read_table, rows, to_frame, write_csv
from svmbench.files import atomic

NAMES = ["=1+1", "'quoted", "-x", "@a", "NA", "007", "1e5", "", 'a,"b"\nc', "<script>", "é.$_%"]


def attempt(name, seconds):
    return rows.AttemptRow(
        dataset=name, kernel="rbf", loss="hinge", split=0, solver="s", attempt=0, tol=math.inf,
        status="finished", seconds=seconds, gap=None, suboptimality=-1e-300,
    )  # fmt: skip


def test_text_and_numbers_survive_a_round_trip(tmp_path):
    written = to_frame([attempt(name, 0.1 + 0.2) for name in NAMES], rows.AttemptRow)
    write_csv(written, tmp_path / "t.csv")
    read = read_table(tmp_path / "t.csv", rows.AttemptRow)
    assert list(read.dataset) == NAMES
    assert set(read.seconds) == {0.1 + 0.2}
    assert read.equals(written)


def test_no_cell_starts_a_formula(tmp_path):
    write_csv(to_frame([attempt("=cmd()", 1.0)], rows.AttemptRow), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1].startswith("'=cmd(),")


def test_a_missing_column_is_named(tmp_path):
    write_csv(to_frame([attempt("a", 1.0)], rows.AttemptRow).drop(columns="gap"), tmp_path / "t.csv")
    with pytest.raises(InputError, match=r"damaged.*gap"):
        read_table(tmp_path / "t.csv", rows.AttemptRow)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"format_version": 3}), "format 3.*Upgrade"),
        (json.dumps({"format_version": 1}), "damaged at name"),
        ("{", "not a svmbench manifest"),
        ("[]", "not a svmbench manifest"),
    ],
)
def test_a_newer_or_damaged_manifest_is_refused(tmp_path, content, cause):
    (tmp_path / "manifest.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        Results.open(tmp_path)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "runs.csv"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"), atomic(path) as scratch:
        scratch.write_text("half")
        raise OSError("No space left on device")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("runs.csv", "old")]


@pytest.mark.parametrize("table", rows.TABLES.values())
def test_the_manual_defines_every_column(table):
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert [field.name for field in fields(table) if f"`{field.name}`" not in manual] == []
