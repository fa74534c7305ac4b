import json
import shutil
from pathlib import Path

import pytest

from svmbench.audit.archive import require_own_archive
from svmbench.config.loading import parse_config
from svmbench.errors import InputError
from svmbench.experiment import aggregate
from svmbench.experiment.ownership import require_own_results
from svmbench.experiment.records import Results
from tests.experiment.conftest import DEFAULTS

MINE = {"datasets": [{"name": "moons", "rows": 40}], "C": 1}
PUBLISHED = Path(__file__).parents[1] / "format_1" / "separable"


def may_run(folder, file="config/mine.yaml", **changes):
    try:
        require_own_results(folder, parse_config(DEFAULTS | MINE | changes), Path(file))
    except InputError as error:
        assert "`name`" in str(error)
        return False
    return True


@pytest.mark.parametrize("name", ["runs.csv", "manifest.json", "checksums.json", "solutions.npz", "trace.csv"])
def test_a_file_of_the_users_is_never_replaced(tmp_path, name):
    (tmp_path / "notes.txt").write_text("mine")
    assert may_run(tmp_path)
    (tmp_path / name).write_text("mine")
    assert not may_run(tmp_path)


def test_published_results_are_replaced_only_by_their_own_config(tmp_path):
    folder = shutil.copytree(PUBLISHED, tmp_path / "published")
    own = parse_config(json.loads((folder / "manifest.json").read_bytes())["config"])
    assert not may_run(folder) and not may_run(folder, datasets=["separable"])
    require_own_results(folder, own, Path("any.yaml"))
    (folder / "trace.csv").write_text("a name that was free in format 1")
    with pytest.raises(InputError, match=r"trace\.csv was not written by svmbench"):
        require_own_results(folder, own, Path("any.yaml"))


def test_an_experiment_may_be_edited_or_renamed_but_not_taken_over(lab):
    Path("config").mkdir()
    Path("config/mine.yaml").touch()
    lab.run(file=Path("config/mine.yaml"), **MINE)
    assert may_run(lab.folder, C=5) and may_run(lab.folder, datasets=["iris"])
    assert may_run(lab.folder, "config/copy.yaml") and not may_run(lab.folder, "config/other.yaml", C=5)
    Path("config/mine.yaml").unlink()
    assert may_run(lab.folder, "config/renamed.yaml", C=5)
    shutil.rmtree(lab.folder / "work")  # as when it is published
    assert may_run(lab.folder, C=5)
    assert not may_run(lab.folder, datasets=["iris"]) and not may_run(lab.folder, "config/renamed.yaml", C=5)


def test_the_last_results_outlive_a_failure_and_are_kept_as_the_previous_run(lab, monkeypatch):
    first = lab.run(**MINE).runs
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(aggregate, "write_checksums", lambda *_: 1 / 0)
        lab.run(**MINE, gaps=1e-2)
    assert Results.open(lab.folder).runs.equals(first)
    assert list(lab.run(**MINE, gaps=1e-2).runs["target_gap"]) == [1e-2]
    lab.run(**MINE, gaps=1e-2, report={"formats": ["svg"]})
    assert Results.open(lab.folder / "work/previous").runs.equals(first)


def test_a_strangers_zip_is_not_taken_for_an_earlier_archive(tmp_path):
    require_own_archive(tmp_path / "demo.zip", "demo")
    shutil.make_archive(tmp_path / "demo", "zip", PUBLISHED)
    with pytest.raises(InputError, match="not written by svmbench"):
        require_own_archive(tmp_path / "demo.zip", "demo")
