"""A job is run again exactly when its key changes, so these tests compare keys."""

import os
import shutil
from functools import cache
from importlib import metadata

import pytest

from svmbench.config.loading import parse_config, read_config
from svmbench.errors import InputError
from svmbench.experiment import fingerprints
from svmbench.workflow.launching import TEMPLATE
from svmbench.workflow.plan import Plan
from tests.workflow.support import PLUGIN, SMALL, write_moons

pytestmark = pytest.mark.usefixtures("project")

MOONS = {"moons.prepare", "moons.linear", "moons.smo", "moons.zeros"}
IRIS = {"iris.prepare", "iris.linear", "iris.smo", "iris.zeros"}
MEASURING = {"moons.smo", "moons.zeros", "iris.smo", "iris.zeros"}


def plan(**changes):
    return Plan(parse_config(SMALL | {"datasets": ["moons.csv", "iris"]} | changes))


def new_jobs(before, after):
    return {key.rpartition(".")[0] for key in after.steps.keys() - before.steps.keys()}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"solvers": ["libsvm", "smo", "zeros"]}, {"moons.libsvm", "iris.libsvm"}),
        (
            {"datasets": ["wine", "iris", "moons.csv"]},
            {"wine.prepare", "wine.linear", "wine.smo", "wine.zeros"},
        ),
        ({"solvers": ["zeros"]}, set()),
        ({"report": {"formats": ["pdf"]}, "fail_on_failure": True, "C": [1, 0.1]}, set()),
        ({"limits": {"seconds": 5}}, MEASURING),
        ({"gaps": [1e-2, 1e-6]}, MEASURING),
        ({"C": [1]}, MEASURING | {"moons.linear", "iris.linear"}),
        ({"seed": 1}, MOONS | IRIS),
    ],
)
def test_a_changed_setting_reruns_just_what_depends_on_it(change, expected):
    before, after = plan(), plan(**change)
    assert new_jobs(before, after) == expected
    assert before.fingerprint != after.fingerprint


def test_a_data_file_counts_by_its_content_and_not_by_its_date_or_folder(project):
    before = plan()
    os.utime("moons.csv", (0, 0))
    shutil.copy("moons.csv", project.parent)
    assert new_jobs(before, plan()) == new_jobs(before, plan(datasets=["../moons.csv"])) == set()
    write_moons(project / "moons.csv", seed=1)
    os.utime("moons.csv", (0, 0))
    assert new_jobs(before, plan()) == MOONS


def test_editing_a_plugin_or_its_helper_reruns_only_that_solver(project):
    (helper := project / "plugins" / "_steps.py").write_text("STEP = 1")
    (plugin := project / "plugins" / "zeros.py").write_text("import _steps" + PLUGIN)
    for file in (plugin, helper):
        before = plan()
        file.write_text(file.read_text() + "\n# edited\n")
        assert new_jobs(before, plan()) == {"moons.zeros", "iris.zeros"}


def test_editing_a_users_kernel_reruns_what_uses_it(project):
    source = "import svmbench\nsvmbench.register_kernel('dot')(lambda A, B: A @ B.T)\n"
    (file := project / "plugins" / "dot.py").write_text(source)
    with_it, without_it = plan(kernels=["linear", "dot"]), plan()
    file.write_text(source + "# edited")
    assert new_jobs(with_it, plan(kernels=["linear", "dot"])) == MEASURING | {"moons.dot", "iris.dot"}
    assert new_jobs(without_it, plan()) == set()


@pytest.mark.parametrize(
    ("library", "expected"),
    [
        ("PyYAML", {"moons.zeros", "iris.zeros"}),
        ("osqp", {"moons.osqp", "iris.osqp"}),
        ("matplotlib", set()),
        *((reader, MOONS | IRIS | {"moons.osqp", "iris.osqp"}) for reader in ("pandas", "pyarrow", "scikit-learn")),
    ],
)
def test_upgrading_a_library_reruns_just_the_jobs_that_import_it(project, monkeypatch, library, expected):
    (project / "plugins" / "zeros.py").write_text("import yaml" + PLUGIN)
    monkeypatch.setattr(fingerprints, "_providers", cache(fingerprints._providers.__wrapped__))
    before, installed = plan(solvers=["smo", "zeros", "osqp"]), metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: installed(name) + ".1" * (name == library))
    fingerprints._providers.cache_clear()
    assert new_jobs(before, plan(solvers=["smo", "zeros", "osqp"])) == expected


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("/report/", set()),
        ("/interior_point.py", set()),
        ("/tolerance.py", MEASURING),
        ("/experiment/select.py", MEASURING | {"moons.linear", "iris.linear"}),
        ("/solvers/registry.py", MOONS | IRIS),
        ("/data/readers/", MOONS | IRIS),
    ],
)
def test_editing_svmbench_reruns_the_jobs_that_import_the_edited_file(monkeypatch, part, expected):
    before, real = plan(), fingerprints.file_hash
    assert any(part in path.as_posix() for path in fingerprints.PACKAGE.rglob("*.py"))
    monkeypatch.setattr(fingerprints, "file_hash", lambda path: real(path) + "edited" * (part in path.as_posix()))
    assert new_jobs(before, plan()) == expected


def test_an_import_inside_a_function_counts_and_one_for_the_type_checker_does_not(project):
    source = "if TYPE_CHECKING:\n    import yaml\ndef f():\n    from svmbench.cli import audit"
    (file := project / "mine.py").write_text(source)
    code = fingerprints.Code.of(files=[file])
    assert str(fingerprints.PACKAGE / "audit/verify.py") in code.files and "typer" in code.versions
    file.write_text(source.replace("svmbench.cli", "json"))
    assert list(fingerprints.Code.of(files=[file]).versions) == ["python"]


def test_a_datasets_own_grid_reruns_only_its_own_selection_and_fits():
    before = plan()
    after = plan(datasets=["moons.csv", {"name": "iris", "C": 5, "kernels": [{"kind": "rbf", "gamma": 2}]}])
    assert new_jobs(before, after) == {"iris.rbf", "iris.smo", "iris.zeros"}
    [grid] = [step.job.grid for key, step in after.steps.items() if key.startswith("iris.rbf")]
    assert (grid.C, grid.kernel.gamma) == ((5,), (2,))


def test_a_job_refuses_a_file_that_changed_after_planning(project):
    job = next(iter(plan().steps.values())).job
    write_moons(project / "moons.csv", seed=1)
    with pytest.raises(InputError, match=r"moons\.csv has changed"):
        job.require_unchanged_files()


def test_names_that_look_alike_in_a_file_name_get_their_own_jobs():
    datasets = [{"name": name, "source": "iris"} for name in ("a.b", "a/b", "a b")]
    assert len(plan(datasets=datasets, solvers=[{"name": "smo", "label": label} for label in "éè"]).steps) == 3 * 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"solvers": ["zero"]}, "Did you mean 'zeros'"),
        ({"selection": {"solver": "smoo"}}, "Did you mean 'smo'"),
        ({"solvers": [{"name": "osqp", "formulaton": "primal"}]}, "Did you mean 'formulation'"),
        ({"kernels": ["rfb"]}, "Did you mean 'rbf'"),
        ({"kernels": [{"kind": "rbf", "degree": 2}]}, "parameter of the rbf kernel: 'degree'"),
        ({"datasets": ["absent.csv"]}, "no file 'absent.csv'"),
        ({"plugins": ["plugin"], "solvers": ["smo"]}, "no plugin file or folder 'plugin'"),
    ],
)
def test_what_does_not_exist_is_refused_before_any_job(change, message):
    with pytest.raises(InputError, match=message):
        plan(**change)


@pytest.mark.parametrize("name", ["config", "quick", "theory", "scaling", "full"])
def test_each_shipped_config_can_be_planned(name):
    config = read_config(TEMPLATE / "config" / f"{name}.yaml")
    assert list(Plan(config).aggregate.solvers) == [solver.label for solver in config.solvers]
