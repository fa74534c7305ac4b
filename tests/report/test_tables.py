import csv
import math
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from svmbench.config.sections import ReportSettings
from svmbench.report import export, findings, formatting
from svmbench.report.export import Best
from svmbench.report.ranking import Rankings
from svmbench.report.statistics import growth_exponents
from svmbench.report.study import Study
from svmbench.report.tables import Tables
from tests.report.folders import HOSTILE, experiment, regression_run, run, varied, write_results

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler"
)


def tables_of(folder):
    study = Study.open(folder)
    return Tables.of(study, Rankings.of(study))


def lines(table):
    return [dict(zip(table.header, row, strict=True)) for row in table.rows]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return tables_of(varied(tmp_path_factory.mktemp("varied")))


def test_the_summary_has_means_and_deviations_over_splits(tmp_path):
    runs = [
        run(solver="a", split=0, seconds=0.010, accuracy=0.90, support_fraction=0.1, gap=2e-5),
        run(solver="a", split=1, seconds=0.020, accuracy=0.92, support_fraction=0.2, gap=7e-5),
        run(solver="a", split=2, seconds=0.030, accuracy=0.94, support_fraction=0.3, gap=1e-5),
        run(solver="b", split=0, seconds=0.001),
        *(run(solver="b", split=split, seconds=0.001, status="error") for split in (1, 2)),
    ]
    first, second = tables_of(write_results(tmp_path, runs)).overall["summary"].rows
    assert first[3:] == ("20.0 ± 10.0 ms", "7e-5", "92.0 ± 2.0", "85.0 ± 0.0", "60.0 ± 0.0", "20.0 ± 10.0")
    assert isinstance(first[3], Best)
    # A mean over one split could not be compared with one over three.
    assert second[3:] == ("solved 1 of 3", *"–" * 5)


def test_a_model_that_missed_its_target_is_marked_in_every_table(tables):
    for name in ("summary", "accuracy", "sparsity", "gap", "objective", "counters"):
        table = tables.overall[name]
        row = next(line for line in lines(table) if line.get("Solver", "slow") == "slow")
        assert row.get("slow", row.get("Accuracy %")).endswith("†"), name
        assert "† The solver missed the target" in table.caption
        assert set(table.numbers.loc[table.numbers["missed_target"], "solver"]) == {"slow"}
        assert "†" not in tables.by_target[1e-2][name].caption


def test_bounds_and_disturbed_times_are_marked_in_every_table_of_times(tables):
    for name in ("ranking", "ranking-by-kernel", "ranking-by-size", "summary", "runtime"):
        table = tables.overall[name]
        assert "≤ The tolerance search" in table.caption and "* Other load" in table.caption, name
        marked = table.numbers[table.numbers["bound"] | table.numbers["disturbed"]]
        assert set(marked["solver"]) == {"slow"}


def test_sparsity_has_a_count_that_no_solver_affects(tmp_path):
    runs = [run(solver=name, support_fraction=part, alpha_not_unique=True) for name, part in [("a", 0.02), ("b", 0.5)]]
    table = tables_of(write_results(tmp_path, runs)).overall["sparsity"]
    assert lines(table) == [{"Dataset": "d", "Kernel": "linear", "Margin rows": "28", "a": "2.0‡", "b": "50.0‡"}]
    study = Study.open(tmp_path)
    assert "α need not be unique" in table.caption and "α need not be unique" in findings.agreement(study, 1e-4)
    assert study.solvers_agree(1e-4, "score") and not study.solvers_agree(1e-4, "sparsity")


def test_accuracy_never_stands_without_the_baseline_and_balanced_accuracy(tables):
    shown = [text for table in tables.files if "Accuracy %" in (text := str((table.header, table.rows)))]
    assert len(shown) >= 6
    assert all("Balanced %" in text and "Baseline" in text for text in shown)


def test_regression_errors_stand_beside_those_of_the_mean(tmp_path):
    overall = tables_of(write_results(tmp_path, [regression_run()])).overall
    assert overall["models-regression"].rows == [("d", "linear", "52,300", "41,000", "0.789", "114,000", "90,500")]
    assert [line["Baseline"] for line in lines(overall["errors"])] == ["114,000", "90,500", "–"]
    assert not [name for name, table in overall.items() if "ccuracy" in str((table.caption, table.header))]


def test_without_test_rows_no_score_is_shown_and_the_objective_is(tmp_path):
    empty = dict.fromkeys(["accuracy", "balanced_accuracy", "baseline_accuracy"]) | {"n_test": 0, "target_gap": 1e-6}
    runs = [run(solver="a", primal=100.87731, dual=100.87729, **empty), run(solver="b", primal=100.8773, **empty)]
    overall = tables_of(write_results(tmp_path, runs)).overall
    assert overall["objective"].rows == [("d", "linear", "100.87729", "100.87731", "100.87730")]
    assert not [name for name, table in overall.items() if "ccuracy" in str((table.caption, table.header))]


def test_counters_and_sweeps(tables):
    assert lines(tables.overall["counters"])[0]["peer"] == "2,010 ± 10"
    sweep = lines(tables.by_target[1e-6]["sweep-apg"])
    assert [(line["step"], line["Rank"], line["Relative time"]) for line in sweep[:2]] == [
        ("0.5", "1", "1.0×"),
        ("1", "2", "1.2×"),
    ]


def test_failures_give_their_recorded_cause_and_invent_none(tables):
    assert [(line["Status"], line["Cause"], line["Runs"]) for line in lines(tables.overall["failures"])] == [
        ("error", "–", "4"),
        ("error", "–", "2"),
        ("timeout", "time limit", "12"),
    ]


@pytest.mark.parametrize(
    ("rbf", "answer"),
    [([0.95, 0.96, 0.94, 0.95], "rbf beats linear"), ([0.9, 0.6, 0.8, 0.7], "can't tell from 4 splits")],
)
def test_whether_the_kernels_differ(tmp_path, rbf, answer):
    scores = {"linear": [0.7, 0.72, 0.69, 0.7], "rbf": rbf}
    runs = [
        run(kernel=k, split=i, accuracy=score, n_test=200, n_train=600)
        for k in scores
        for i, score in enumerate(scores[k])
    ]
    table = tables_of(write_results(tmp_path, runs)).overall["models"]
    assert (table.rows[0][1], table.rows[0][-1]) == ("rbf", answer)
    assert "picked by its test score" in table.caption


def test_a_kernel_is_chosen_by_cross_validation_where_there_was_one(tmp_path):
    table = tables_of(experiment(tmp_path, list("abcdef"), ["s"])).overall["models"]
    assert {line["Kernel"] for line in lines(table)} == {"rbf"}


def test_a_cross_validation_is_timed_once_for_all_targets(tmp_path):
    runs = [run(split=i, target_gap=gap, selection_seconds=2.0 + i) for i in range(3) for gap in (1e-2, 1e-4)]
    table = tables_of(write_results(tmp_path, runs)).overall["selection-time"]
    assert table.rows == [("d", "linear", "s", "3", "3.00 ± 1.00 s")]


def test_fitted_exponents(tmp_path):
    exponents = growth_exponents(Study.open(experiment(tmp_path, ["d"], ["a", "b", "c"])).results.scaling)
    assert exponents["seconds_exponent"].tolist() == pytest.approx([1, 1.5, 2])
    assert exponents["peak_mb_exponent"].tolist() == pytest.approx([2, 2, 2])


@pytest.mark.parametrize(
    ("show", "value", "expected"),
    [
        (formatting.duration, 0.00012345, "0.123 ms"),
        (formatting.duration, 0.99996, "1.00 s"),
        (formatting.duration, math.nan, "–"),
        (formatting.ratio, 1.013, "1.01×"),
        (formatting.ratio, 9.97, "10×"),
        (formatting.share, 0.9999, "99%"),
        (formatting.share, 0.0001, "1%"),
        (formatting.scientific, 9.99e-7, "1e-6"),
        (formatting.number, math.inf, "inf"),
        (formatting.gap_reached, 1.001e-6, "1.1e-6"),
        (formatting.gap_reached, 1e-6, "1e-6"),
        (formatting.target_name, 2.5e-3, "2_5e-3"),
    ],
)
def test_digits(show, value, expected):
    assert show(value) == expected


def test_names_stay_distinct_as_files_and_as_labels():
    names = ["a.b", "a.c", "a_b", "A_b", "a b", "../a", *(f"{'x' * 20}{i}{'y' * 20}" for i in range(2))]
    assert len({formatting.file_name(name).lower() for name in names}) == len(names)
    assert len(set(formatting.short_names(names))) == len(names)


def test_no_csv_cell_is_a_formula(hostile_report):
    cells = set()
    for path in hostile_report.rglob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("text", [*HOSTILE, "[a](b) ![c](d) `e` ~~f~~ &amp; __g__", "1. one"])
def test_markdown_shows_text_as_it_is(text):
    [_, inline, _] = MarkdownIt().enable("strikethrough").parse(export.markdown_text(text))
    assert [(token.type, token.content) for token in inline.children] == [("text", text)]


def test_latex_escapes():
    assert export.latex_text(r"$a_b$ 5% \x--y") == r"\$a\_b\$ 5\% \textbackslash{}x-{}-y"


def typeset(folder, preamble):
    """The text of an article with all of the folder's tables, which must fit its columns and pages."""
    inputs = "".join(rf"\input{{tables/{path.name}}}" for path in sorted(folder.glob("tables/*.tex")))
    (folder / "paper.tex").write_text(
        rf"{preamble}\usepackage{{booktabs}}\begin{{document}}Text.{inputs}\end{{document}}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert [line for line in done.stdout.splitlines() if "Overfull" in line or "too large" in line] == []
    return subprocess.run(["pdftotext", "paper.pdf", "-"], cwd=folder, capture_output=True, check=True).stdout


@needs_latex
def test_the_latex_tables_compile_and_show_names_as_text(hostile_report, tmp_path):
    shutil.copytree(hostile_report / "tables", tmp_path / "tables")
    text = typeset(tmp_path, r"\documentclass{article}\setlength{\textwidth}{6.5in}")
    for name in [b"<script>alert(1)</script>", b"100% {a}&b #\\relax", b"=1+1"]:
        assert name in text


@needs_latex
@pytest.mark.parametrize(
    "solvers",
    [
        ["smo", "libsvm", "interior-point", "osqp"],
        [
            "smo",
            "W" * 45,
            "数" * 9,
            "accelerated projected gradient, with restarts",
            *(f"solver_{i}" for i in range(6)),
        ],
    ],
    ids=["6 solvers", "12 solvers"],
)
def test_every_table_fits_a_two_column_article(tmp_path, solvers):
    study = Study.open(varied(tmp_path / "results", solvers, 3), ReportSettings(paper={"column_width": 3.25}))
    (tmp_path / "tables").mkdir()
    export.write_tables(study, Tables.of(study, Rankings.of(study)).overall.values(), tmp_path / "tables")
    text = typeset(tmp_path, r"\documentclass[twocolumn]{article}")
    assert b"18 of 18" in text
    assert b"5eed1234" not in text
