import inspect
from importlib import metadata
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest

from svmbench.audit.archive import write_archive
from svmbench.config.loading import read_config
from svmbench.errors import InputError
from svmbench.experiment.records import Results
from svmbench.solvers.discovery import find_solver


def archive_of(project, with_data):
    (project / "reports/demo").mkdir(parents=True)
    (project / "reports/demo/index.html").write_text("the report")
    (project / "results/demo/work").mkdir()
    (project / "results/demo/work/copy-of-the-data").touch()
    write_archive(Path("results/demo"), Path("reports/demo"), Path("archives/demo.zip"), with_data)
    return ZipFile("archives/demo.zip")


def test_by_default_it_holds_no_data_and_no_local_path(project, finished_project):
    with archive_of(project, with_data=False) as archive:
        contents = {name.removeprefix("demo/"): archive.read(name) for name in archive.namelist()}
    assert {"Snakefile", "plugins/mine.py", "reports/demo/index.html"} <= contents.keys()
    assert not [name for name in contents if name.startswith(("data/", "results/demo/work", "unused"))]
    assert b"data/own.csv" in contents["README.md"]
    for folder in (project, finished_project):
        assert not [name for name, content in contents.items() if str(folder).encode() in content]


def test_with_its_data_it_verifies_elsewhere_and_is_the_same_experiment(project, tmp_path, monkeypatch, command):
    config = read_config(Path("config/config.yaml"))
    with archive_of(project, with_data=True) as archive:
        archive.extractall(tmp_path / "elsewhere")
    monkeypatch.chdir(tmp_path / "elsewhere/demo")
    assert command("verify").exit_code == 0
    assert read_config(Path("config/config.yaml")) == config.model_copy(update={"plugins": ("plugins",)})
    assert find_solver("mine", ["plugins"]).unavailable() is None


def test_requirements_pin_what_the_run_recorded_and_all_that_it_needs(project):
    recorded = Results.open("results/demo").manifest.versions["numpy"]
    manifest = Path("results/demo/manifest.json")
    manifest.write_text(manifest.read_text("utf-8").replace(f'"numpy": "{recorded}"', '"numpy": "0.2"'), "utf-8")
    with archive_of(project, with_data=False) as archive:
        pins = dict(line.split("==") for line in archive.read("demo/requirements.txt").decode().splitlines()[1:])
    assert pins["numpy"] == "0.2"
    assert pins["llvmlite"] == metadata.version("llvmlite")  # needed only by numba
    assert not {"python", "svmbench", "pytest"} & pins.keys()


def test_a_plugin_edited_since_the_run_is_not_passed_off_as_the_one_measured(project):
    Path("plugins/mine.py").write_text("# improved")
    with pytest.raises(InputError, match=r"plugins/mine\.py has changed since the run"):
        archive_of(project, with_data=False)
    assert not Path("archives/demo.zip").exists()


def test_it_holds_the_svmbench_that_ran_as_a_wheel(project):
    with archive_of(project, with_data=False) as archive:
        [name] = [name for name in archive.namelist() if name.endswith(".whl")]
        assert f"./{Path(name).name}" in archive.read("demo/README.md").decode()
        wheel = ZipFile(BytesIO(archive.read(name)))
    assert wheel.read("svmbench/audit/archive.py") == Path(inspect.getfile(write_archive)).read_bytes()
    [installed] = metadata.distributions(path=[wheel.extractall("site") or "site"])
    assert installed.entry_points["svmbench"].value == "svmbench.cli:main"
    assert sorted(map(str, installed.files)) == sorted(wheel.namelist())
