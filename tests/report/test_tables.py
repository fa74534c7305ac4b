import csv
import math
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from svmbench.report import export, formatting
from svmbench.report.export import Best
from svmbench.report.statistics import growth_exponents
from svmbench.report.study import Study
from svmbench.report.tables import selection_time_table, summary_table
from tests.report.folders import HOSTILE, experiment, run, write_results


def test_the_summary_has_means_and_deviations_over_splits(tmp_path):
    runs = [
        run(solver="a", split=0, seconds=0.010, accuracy=0.90, n_support=10, gap=2e-5),
        run(solver="a", split=1, seconds=0.020, accuracy=0.92, n_support=20, gap=7e-5),
        run(solver="a", split=2, seconds=0.030, accuracy=0.94, n_support=30, gap=1e-5),
        run(solver="b", split=0, seconds=0.001),
        *(run(solver="b", split=split, seconds=0.001, status="error") for split in (1, 2)),
    ]
    first, second = summary_table(Study.open(write_results(tmp_path, runs))).rows
    assert first == ("d", "linear", "a", "92.0 ± 2.0", "20 ± 10", "20.0 ± 10.0 ms", "7e-5")
    assert isinstance(first[5], Best)
    assert second[5] == "error 2/3"


def test_a_cross_validation_is_timed_once_for_all_targets(tmp_path):
    runs = [run(split=i, target_gap=gap, selection_seconds=2.0 + i) for i in range(3) for gap in (1e-2, 1e-4)]
    table = selection_time_table(Study.open(write_results(tmp_path, runs)))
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


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_the_latex_tables_compile_and_show_names_as_text(hostile_report, tmp_path):
    tables = shutil.copytree(hostile_report / "tables", tmp_path / "tables")
    inputs = "".join(rf"\input{{tables/{path.name}}}\clearpage" for path in tables.glob("*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\setlength{\textwidth}{6.5in}"
    (tmp_path / "paper.tex").write_text(rf"{preamble}\begin{{document}}{inputs}\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert b"Overfull" not in done.stdout
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, capture_output=True, check=True).stdout
    for name in [b"<script>alert(1)</script>", b"100% {a}&b #\\relax", b"=1+1"]:
        assert name in text
