"""The real `snakemake`. Each call costs seconds, so one project is taken through several steps."""

import getpass
import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from zipfile import ZipFile

from svmbench.experiment.records import Results
from tests.workflow.support import SNAKEMAKE, rules_run, snakemake, write_config

RESULTS, PAGE = Path("results/small"), Path("reports/small/index.html")
MODULE = """
from svmbench.workflow import RULES

configfile: "parent.yaml"

rule everything:
    input: "svm/results/inner/runs.csv"

module svm:
    snakefile: RULES
    config: {"name": "inner", "datasets": "moons.csv", "kernels": "linear", "C": 1, "solvers": "smo", "splits": 1}
    prefix: "svm"

use rule * from svm as svm_*
"""


def kill_once_measuring_has_begun():
    with subprocess.Popen(
        SNAKEMAKE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as run:
        while not list(RESULTS.glob("work/measure/.partial-*")):
            assert run.poll() is None
            time.sleep(0.02)
        os.killpg(run.pid, signal.SIGKILL)


def test_an_experiment_is_killed_resumed_and_then_changed(project):
    kill_once_measuring_has_begun()
    snakemake("--unlock")
    output = snakemake()
    assert "measure" in rules_run(output) and not {"prepare", "select"} & set(rules_run(output))
    assert "It returned only zeros." in output and f"Report: {PAGE}" in output
    results = Results.open(RESULTS)
    assert dict(zip(results.runs["solver"], results.runs["status"], strict=True)) == {
        "smo": "solved",
        "zeros": "inaccurate",
    }
    assert results.manifest.experiment_id in PAGE.read_text(encoding="utf-8")
    manifest = json.dumps(json.loads((RESULTS / "manifest.json").read_bytes()))
    assert project.parent.name not in manifest and f'"{getpass.getuser()}"' not in manifest
    assert list(results.manifest.plugins) == ["plugins/zeros.py"]

    assert "Nothing to be done" in snakemake()
    write_config(Path("other.yaml"), C=3)
    assert "holds the results of another experiment" in snakemake("--configfile", "other.yaml", code=2)
    snakemake("--report", "workflow.zip")
    assert any(name.endswith("/runs.csv") for name in ZipFile("workflow.zip").namelist())

    write_config(project / "config" / "config.yaml", fail_on_failure=True)
    assert "1 of 2 runs failed" in snakemake(code=1)

    write_config(project / "config" / "config.yaml", solvers=["smo"])
    assert rules_run(snakemake("archive")) == ["aggregate", "archive", "draw"]
    assert Results.open(RESULTS).runs.equals(results.runs[:1])
    assert any(name.endswith("results/small/runs.csv") for name in ZipFile("archives/small.zip").namelist())


def test_the_report_is_rebuilt_from_a_stored_folder_without_data_or_plugins(project):
    shutil.copytree(Path(__file__).parents[1] / "format_1" / "separable", RESULTS)
    shutil.rmtree("plugins")
    Path("moons.csv").unlink()
    assert rules_run(snakemake("report")) == ["report"]
    assert Results.open(RESULTS).manifest.experiment_id in PAGE.read_text(encoding="utf-8")


def test_a_given_config_replaces_the_default_and_a_mistake_starts_no_job(project):
    Path("other.yaml").write_text("datasets: [iris]\nkernels: rbf\nselection: {solver: smoo}")
    output = snakemake("--configfile", "other.yaml", code=2)
    assert "Did you mean 'smo'" in output and "Traceback" not in output
    assert not Path("results").exists()
    output = snakemake("--dry-run", "--configfile", "other.yaml", "--config", "selection={solver: smo}")
    assert "Measuring osqp on iris" in output and "Writing results/other" in output and "zeros" not in output


def test_the_workflow_is_a_module_of_another(project):
    Path("Snakefile").write_text(MODULE)
    Path("parent.yaml").write_text("samples: a\nsamples: b")  # which svmbench would refuse in its own
    (mine := Path("svm/results/inner/cv.csv")).parent.mkdir(parents=True)
    mine.write_text("mine")
    assert f"{mine} was not written by svmbench" in snakemake(code=2) and mine.read_text() == "mine"
    mine.unlink()
    snakemake()
    assert set(Results.open("svm/results/inner").runs["status"]) == {"solved"}
