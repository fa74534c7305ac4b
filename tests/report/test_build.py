import base64
import json
import shutil
import subprocess
import sys
from html import unescape

import pandas as pd
import pytest
from typer.testing import CliRunner

from svmbench.cli import app
from svmbench.config.sections import ReportSettings
from svmbench.errors import InputError
from svmbench.report import build, folder
from svmbench.report.build import build_report
from svmbench.report.study import chosen_settings
from svmbench.report.summary import run_summary
from tests.report.folders import EXPERIMENT_ID, run, timed, write_results

NO_FILES = ReportSettings(formats=())
FAILED = timed({"a": ["error"], "b": ["timeout"]})


@pytest.fixture
def page_of(tmp_path):
    def build(runs, **options):
        results = write_results(tmp_path / "results", runs, **options)
        page = build_report(results, tmp_path / "report", NO_FILES, workers=1)
        return " ".join(unescape(page.read_text(encoding="utf-8")).split())

    return build


def test_one_solver_on_one_dataset_with_how_it_was_read(page_of):
    page = page_of([run(solver="only", seconds=0.25)], notes=["Selected on 3,000 rows."])
    assert "only solves the one problem; there is no other solver to rank it against" in page
    assert "250 ms" in page
    assert "C is the slack penalty, which some texts call γ" in page
    for how_read in [
        "Selected on 3,000 rows.",
        "Read as CSV with semicolons.",
        "median if missing",
        "an identifier",
    ]:
        assert how_read in page
    assert "different machines" not in page


def test_every_run_failed(page_of):
    page = page_of(FAILED)
    assert "no solver solved" in page
    assert "it was error" in page
    assert "it was timeout" in page
    assert ">nan" not in page


def test_every_run_unsupported(page_of):
    assert "there is no problem to rank solvers on" in page_of(timed({"a": ["unsupported"]}))


def test_mixed_hardware_is_stated_wherever_times_are_ranked(page_of, tmp_path):
    page = page_of([run(solver="a"), run(solver="b", machine="m2")])
    exported = [tmp_path / "report" / name for name in ("summary.md", "tables/ranking.tex", "tables/runtime.md")]
    texts = [page, run_summary(tmp_path / "results", "page"), *(path.read_text("utf-8") for path in exported)]
    assert all("2 different machines" in text for text in texts)
    assert pd.read_csv(tmp_path / "report/tables/ranking.csv")["mixed_machines"][0] == "m1 m2"
    assert b"2 different machines" in base64.b64decode(page.partition("base64,")[2].partition('"')[0])


def test_grid_edges_are_stated(hostile_report):
    page = (hostile_report / "index.html").read_text(encoding="utf-8")
    assert "On 24 of 48 problems, the cross-validated choice is on the edge of its grid" in page


def test_every_table_and_figure_carries_the_experiment_id(hostile_report):
    paths = [*hostile_report.glob("tables/*"), *hostile_report.glob("figures/*.csv")]
    assert {"summary.csv", "summary.md", "summary.tex", "ranking.csv"} <= {path.name for path in paths}
    assert [path for path in paths if EXPERIMENT_ID not in path.read_text(encoding="utf-8")] == []


def test_the_command_needs_only_the_results_and_loads_no_solver(tmp_path):
    results = write_results(tmp_path / "results" / "v1.2", timed({"a": [1], "b": [2], "c": [3]}))
    script = (
        "import sys; from svmbench.cli import app; app(sys.argv[1:], standalone_mode=False); "
        "print([m for m in sys.modules if m.startswith(('svmbench.solvers', 'numba', 'sklearn', 'cvxopt'))])"
    )
    arguments = ["report", results, "--format", "png", "--solver", "c", "--solver", "b"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    report = tmp_path / "reports" / "v1.2"
    assert (done.stdout, done.stderr) == (f"Report: {report / 'index.html'}\n[]\n", "")
    assert {path.suffix for path in report.glob("figures/*")} == {".png", ".csv"}
    assert pd.read_csv(report / "tables/ranking.csv")["solver"].tolist() == ["b", "c"]
    summary = (report / "summary.md").read_text(encoding="utf-8")
    assert "left out of this report by its settings: a." in summary
    assert "](figures/ranking.png)" in summary


def test_a_rebuild_removes_its_own_stale_files_and_no_others(page_of, tmp_path):
    page_of(FAILED)
    report, outside = tmp_path / "report", tmp_path / "outside.txt"
    for path in (report / "tables/mine.tex", outside):
        path.write_text("mine")
    with (report / "report-files.txt").open("a") as listing:
        listing.write("../outside.txt\n")
    page_of(timed({"a": ["unsupported"]}))
    assert not (report / "tables/failures.csv").exists()
    assert (report / "tables/mine.tex").read_text() == outside.read_text() == "mine"


def test_a_file_of_the_user_is_not_replaced(page_of, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report/index.html").write_text("mine")
    with pytest.raises(InputError, match="not written by an earlier report"):
        page_of(FAILED)
    assert [path.read_text() for path in (tmp_path / "report").iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["index.html", "tables/ranking.tex", "figures/cv-iris.png", "report-files.txt"])
def test_a_foreign_file_is_found_before_any_work(tmp_path, name):
    for path in (tmp_path / "tables/mine.tex", tmp_path / "notes.md", tmp_path / name):
        folder.require_no_foreign_files(tmp_path)
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    with pytest.raises(InputError, match=name):
        folder.require_no_foreign_files(tmp_path)


def test_every_name_that_a_build_writes_is_foreseen(hostile_report, varied_report):
    names = [
        name for report in (hostile_report, varied_report) for name in (report / folder.LISTING).read_text().split()
    ]
    assert [name for name in names if not folder._POSSIBLE.fullmatch(name)] == []


def test_a_file_that_the_user_edited_is_not_replaced(page_of, tmp_path):
    page_of(FAILED)
    (edited := tmp_path / "report/tables/ranking.tex").write_text("mine now")
    with pytest.raises(InputError, match="has been changed since"):
        page_of(FAILED)
    assert edited.read_text() == "mine now"


def test_a_failed_build_leaves_the_last_report_whole(page_of, tmp_path, monkeypatch):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "report").rglob("*")}

    page_of(FAILED)
    before = contents()
    monkeypatch.setattr(build.Pages, "write", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        page_of(timed({"c": ["unsupported"]}))
    assert contents() == before


def test_options_go_on_top_of_the_config(tmp_path):
    results = write_results(tmp_path, FAILED, config={"report": {"solvers": ["a"]}})
    (config := tmp_path / "paper.yaml").write_text("datasets: [gone.csv]\nreport: {paper: {font_size: 7}}")
    assert chosen_settings(results, None, None, None, False).solvers == ("a",)
    expected = ReportSettings(formats=["pdf"], paper={"font_size": 7})
    assert chosen_settings(results, config, ["pdf"], None, True) == expected


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("report: {format: [pdf]}", "Did you mean 'formats'"),
        ("report: {formats: [gif]}", "not 'gif'"),
        ("report: {paper: {width: 3}}", "Did you mean 'column_width'"),
        ("report: {solvers: [aa]}", "Unknown solver to show 'aa'. Did you mean 'a'"),
        ("name: x", "has no `report:` section"),
        ("report: [", "is not valid YAML"),
    ],
)
def test_bad_settings_are_explained(tmp_path, config, message):
    (tmp_path / "c.yaml").write_text(config)
    arguments = ["report", str(write_results(tmp_path, FAILED)), "--config", str(tmp_path / "c.yaml")]
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, InputError)
    assert message in str(error)


def test_bad_folders_are_explained(tmp_path):
    def refused(folder, message):
        with pytest.raises(InputError, match=message):
            build_report(folder, tmp_path / "report")

    refused(tmp_path / "nowhere", "has no manifest.json")
    refused(write_results(tmp_path / "empty", []), "has no rows")
    refused(write_results(tmp_path / "twice", [run(), run()]), "has two rows for d, linear")
    refused(write_results(tmp_path / "status", [run(status="done")]), "unknown status 'done'")
    refused(write_results(tmp_path / "untimed", [run(seconds=None)]), "solved row with no time")
    shutil.copy(write_results(tmp_path / "b", FAILED) / "runs.csv", tmp_path / "twice")
    refused(tmp_path / "twice", "names the dataset 'd0'")
    (tmp_path / "b/manifest.json").write_text(json.dumps({"format_version": 99}))
    refused(tmp_path / "b", "Upgrade svmbench")


def test_a_test_set_with_one_class_is_said_to_be(tmp_path):
    runs = [run("svmguide3", baseline_accuracy=0.0), run("other")]
    assert "The test rows of svmguide3 hold only one class" in run_summary(write_results(tmp_path, runs), "page")


def test_the_end_of_run_summary(tmp_path):
    runs = timed({"slow": [4, 4], "fast": [1, 1]})
    runs += [run(f"d{i}", "buggy", status="error", message=f"\x1b[2Jindex {i} is wrong") for i in range(2)]
    text = run_summary(write_results(tmp_path, runs, notes=["Copies stay together."]), "reports/x/index.html")
    table = [" ".join(line.split()) for line in text.splitlines() if " of 2 " in line][:3]
    assert table == ["gap 1e-4 fast 1 2 of 2 1.0× 1.00 s", "slow 2 2 of 2 4.0× 4.00 s", "buggy – 0 of 2 – –"]
    assert "d0 linear 90.0 85.0 60.0" in " ".join(text.split())
    assert "d0: Left out customer: an identifier. Copies stay together." in text
    assert "buggy: 2 × error. For example: \\x1b[2Jindex 0 is wrong" in text
    assert text.endswith("Report: reports/x/index.html")
