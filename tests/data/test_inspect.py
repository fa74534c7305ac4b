"""`svmbench inspect`."""

import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from svmbench.cli import app


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


@pytest.mark.parametrize("name", ["my data.csv", "l'été (2).CSV", "数据 $HOME; {x} [1].txt"])
def test_it_shows_how_the_file_is_read(name, frame, save):
    lines = inspect(save(frame.to_csv(), name), "--label", "LEFT").output.splitlines()
    assert {
        "Rows 60",
        "Label left",
        "no 40",
        "yes 20",
        "income number 4 median if missing, standardised",
        "visits number 0 standardised",
        "city category 0 one-hot (3)",
        "unnamed 1 a saved index; name it under `keep` to use it",
    } <= {" ".join(line.split()) for line in lines}


def test_it_summarises_a_target(frame, save):
    output = inspect(save(frame.assign(left=[1.0, 2.0, 6.0] * 20)), "--task", "regression").output
    assert {"Task regression", "1 2 6 3 2.16025"} <= {" ".join(line.split()) for line in output.splitlines()}


def test_it_refuses_what_could_not_be_run(save):
    assert "too few to train on some" in str(inspect(save("x,y\n1.5,a\n2.5,b\n")).exception)


def test_options_and_json(frame, save):
    options = "--drop income --positive no --max-rows 30 --set scale=minmax --set categorical=visits --json"
    summary = json.loads(inspect(save(frame), *options.split()).output)
    assert summary["class_counts"] == {"yes": 10, "no": 20}
    assert [(column["name"], column["type"]) for column in summary["columns"]] == [
        ("visits", "category"),
        ("city", "category"),
    ]


@pytest.mark.parametrize(("setting", "message"), [("header", "KEY=VALUE"), ("header=perhaps", "at `header`")])
def test_a_bad_setting_is_explained(setting, message, frame, save):
    assert message in str(inspect(save(frame), "--set", setting).exception)


def test_control_characters_do_not_reach_the_terminal(frame, save):
    assert r"\x1b[2Jcity" in inspect(save(frame.rename(columns={"city": "\x1b[2Jcity"}))).output


def test_an_error_is_one_line_after_what_could_be_read(frame, save):
    command = [sys.executable, "-c", "from svmbench.cli import main; main()", "inspect", save(frame[:40])]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    assert finished.returncode == 2
    assert "one-hot (3)" in finished.stdout
    assert finished.stderr == "svmbench: The label 'left' has only one class, 'no'; an SVM needs two.\n"
