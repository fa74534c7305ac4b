import compileall
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from svmbench.cli import app, main
from svmbench.errors import InputError
from svmbench.experiment.records import Results
from svmbench.workflow.launching import TEMPLATE
from svmbench.workflow.project import add_experiment, create_project
from svmbench.workflow.wiring import Experiment
from tests.workflow.support import write_moons

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def svmbench(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def experiment(**dataset):
    write_moons(Path("my data.csv"))
    return {"datasets": [{"name": "my data", "path": "my data.csv", **dataset}]}


def test_init_gives_real_copies_of_all_that_the_checkout_has():
    compileall.compile_dir(TEMPLATE, quiet=1)  # as pip does
    assert svmbench("init", "study").exit_code == 0 and not list(Path("study").rglob("*.pyc"))
    for original in [
        ROOT / "Snakefile",
        *ROOT.glob("config/*.yaml"),
        *ROOT.glob("profiles/*/config.yaml"),
        ROOT / "examples/svm_train.py",
    ]:
        copy = "study" / original.relative_to(ROOT)
        assert copy.read_bytes() == original.read_bytes() and not copy.is_symlink()


def test_init_overwrites_nothing():
    create_project(Path("study"))
    Path("study/config/quick.yaml").write_text("mine")
    Path("study/Snakefile").unlink()
    with pytest.raises(InputError, match=r"quick\.yaml already exists"):
        create_project(Path("study"))
    assert Path("study/config/quick.yaml").read_text() == "mine" and not Path("study/Snakefile").exists()


def test_run_goes_from_an_oddly_named_file_to_its_report(capfd):
    write_moons(file := Path("""Zoë's "data" {1} $x.csv"""))
    result = svmbench("run", str(file), "--label", "Class", "--solver", "smo", "--kernel", "linear", "--cores", "2")
    assert result.exit_code == 0, result.output
    assert "Config: config/Zoë_s_data_1_x.yaml" in result.output and "Measuring smo on Zoë's" in result.output
    page = "reports/Zoë_s_data_1_x/index.html"
    assert capfd.readouterr().out.strip().endswith(f"Report: {page}") and Path(page).is_file()
    assert len(Results.open("results/Zoë_s_data_1_x").runs) == 3 * 3

    again = svmbench("run", "config/Zoë_s_data_1_x.yaml", "--fail-on-failure")
    assert again.exit_code == 0 and "Measuring" not in again.output


def test_sigterm_stops_the_fit_and_lets_no_second_run_in_before(tmp_path, monkeypatch):
    monkeypatch.setenv("SNAKEMAKE_PROFILE", "a-profile-that-does-not-exist")
    Path("plugins").mkdir()
    pid_file = tmp_path / "pid"
    Path("plugins/slow.py").write_text(
        "import os, pathlib, time, svmbench\n"
        "@svmbench.register('slow')\n"
        f"def solve(problem, options): pathlib.Path({str(pid_file)!r}).write_text(str(os.getpid())); time.sleep(100)"
    )
    Path("slow.yaml").write_text("{datasets: iris, kernels: linear, C: 1, solvers: slow, limits: {seconds: 100}}")
    command = [sys.executable, "-c", "from svmbench.cli import main; main()", "run", "slow.yaml"]
    with subprocess.Popen(command) as run:
        while not pid_file.exists() or not pid_file.read_text():
            assert run.poll() is None
            time.sleep(0.05)
        with pytest.raises(InputError, match="already being run"):
            svmbench("run", "slow.yaml")
        started = psutil.Process(run.pid).children(recursive=True)
        assert int(pid_file.read_text()) in [process.pid for process in started]
        run.terminate()
        assert run.wait(20) == 128 + signal.SIGTERM
    alive = psutil.wait_procs(started, timeout=10)[1]
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


def test_on_windows_a_run_says_that_it_needs_wsl(monkeypatch):
    monkeypatch.delattr("os.fork")
    with pytest.raises(InputError, match="need WSL"):
        svmbench("run", "iris")


def test_the_version_is_shown():
    assert (
        svmbench("--version").output
        == f"svmbench {tomllib.loads((ROOT / 'pyproject.toml').read_text())['project']['version']}\n"
    )


def test_a_missing_config_is_named(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["svmbench", "run", "nope.yaml"])
    monkeypatch.setattr("sys.excepthook", None)  # Typer replaces it
    with pytest.raises(SystemExit, match="2"):
        main()
    assert capsys.readouterr().err == "svmbench: nope.yaml: No such file or directory.\n"


def test_the_workflow_refuses_a_repeated_key(capsys):
    Path("twice.yaml").write_text("datasets: [iris]\ndatasets: [wine]")
    with pytest.raises(SystemExit, match="2"):
        Experiment({"datasets": ["wine"]}, ["twice.yaml"])
    assert "`datasets` is set on line 1 and again on line 2" in capsys.readouterr().err


def test_a_job_that_fails_shows_its_cause_alone():
    Path("bad.yaml").write_text("datasets: [{path: one.csv, label: class}]")
    Path("one.csv").write_text("x,class\n1.5,a\n2.5,a\n0.5,a\n")
    result = svmbench("run", "bad.yaml")
    assert result.exit_code == 1
    assert result.output.splitlines()[-1].startswith("svmbench: Dataset 'one'")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "clas"], "class"),
        (["--solver", "smoo"], "Did you mean 'smo'"),
        (["--name", "a/b"], "folder"),
    ],
)
def test_a_bad_option_leaves_no_file_behind(options, message):
    write_moons(Path("moons.csv"))
    with pytest.raises(InputError, match=message):
        svmbench("run", "moons.csv", *options)
    assert [path.name for path in Path().iterdir()] == ["moons.csv"]


def test_a_different_experiment_gets_another_name():
    first = add_experiment(experiment(), None)
    assert first == add_experiment(experiment(), None) == Path("config/my_data.yaml")
    assert add_experiment(experiment(label="x"), None).stem == "my_data-2"
    first.write_text(edited := first.read_text() + "splits: 5\n")
    assert add_experiment(experiment(), None).stem == "my_data-3"
    with pytest.raises(InputError, match="already called 'my_data'"):
        add_experiment(experiment(), "my_data")
    assert first.read_text() == edited


def test_results_that_came_from_another_config_are_not_overwritten():
    add_experiment(experiment(), None)
    for name in ("my_data", "my_data-2"):  # one beside a config that didn't make it, and one without any
        shutil.copytree(ROOT / "tests" / "format_1" / "separable", f"results/{name}")
    assert add_experiment(experiment(), None).stem == "my_data-3"
