import json
import subprocess

import pytest

from svmbench.config.loading import parse_config
from svmbench.experiment.provenance import PublicNames, Surroundings, without_folders


@pytest.mark.parametrize(
    ("message", "public"),
    [
        ("No such file: '/srv/ada/run/x.so'", "No such file: 'x.so'"),
        ("α/C is 1/2 (w·x)/n, and/or km/h", "α/C is 1/2 (w·x)/n, and/or km/h"),
        ("see https://example.org/a/b", "see https://example.org/a/b"),
    ],
)
def test_a_message_loses_its_folders_and_nothing_else(message, public):
    assert without_folders(message) == public


def test_a_project_folder_with_spaces_leaves_no_trace(tmp_path, monkeypatch):
    (project := tmp_path / "Ada Lovelace").mkdir()
    monkeypatch.chdir(project)
    assert without_folders(f"in {project}/plugins/mine.py, line 3") == "in mine.py, line 3"


def test_a_published_config_has_no_outside_folder_and_no_secret(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    datasets = [
        {"name": "inside", "path": str(project / "data" / "a.csv")},
        {"name": "one", "path": str(tmp_path / "ada" / "a.csv"), "test_path": "../bob/a.csv"},
        {"name": "remote", "path": "https://ada:hunter2@example.org/a.csv?token=abc"},
    ]
    solver = {"name": "mine", "program": str(tmp_path / "ada" / "train")}
    names = PublicNames()
    public = names.config(parse_config({"datasets": datasets, "solvers": [solver], "plugins": "../ada"}))
    assert [dataset["path"] for dataset in public["datasets"]] == [
        "data/a.csv",
        "external/1/a.csv",
        "https://example.org/a.csv",
    ]
    assert names.originals[public["datasets"][1]["test_path"]] == str(tmp_path / "bob" / "a.csv")
    assert [word for word in (str(tmp_path), "bob", "hunter2", "token") if word in json.dumps(public)] == []


def test_the_tree_is_dirty_after_an_edit_but_not_after_a_run(tmp_path, monkeypatch):
    def git(*words):
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *identity, *words], check=True, capture_output=True, text=True).stdout

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert Surroundings.here().git is None
    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    (tmp_path / "results").mkdir()
    (tmp_path / "results" / "runs.csv").touch()
    assert Surroundings.here().git.model_dump() == {
        "commit": git("rev-parse", "HEAD").strip(),
        "dirty": False,
    }
    (tmp_path / "plugin.py").touch()
    assert Surroundings.here().git.dirty
