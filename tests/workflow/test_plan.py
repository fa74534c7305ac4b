"""A job is run again exactly when its key changes, so these tests compare keys."""

import os
import shutil

import pytest

from svmbench.config.loading import parse_config, read_config
from svmbench.errors import InputError
from svmbench.experiment import fingerprints
from svmbench.workflow.plan import Plan
from svmbench.workflow.project import TEMPLATE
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


def test_upgrading_a_library_reruns_only_the_solvers_that_use_it(project, monkeypatch):
    (project / "plugins" / "zeros.py").write_text("import yaml" + PLUGIN)
    solvers = ["smo", "zeros", "libsvm"]
    before, installed = plan(solvers=solvers), fingerprints.metadata.version
    for library, solver in {"PyYAML": "zeros", "scikit-learn": "libsvm"}.items():
        monkeypatch.setattr(
            fingerprints.metadata,
            "version",
            lambda name, upgraded=library: installed(name) + ".1" * (name == upgraded),
        )
        assert new_jobs(before, plan(solvers=solvers)) == {f"moons.{solver}", f"iris.{solver}"}


@pytest.mark.parametrize(
    ("part", "expected"),
    [
        ("/report/", set()),
        ("/osqp", set()),
        ("/tolerance.py", MEASURING),
        ("/core/", MEASURING | {"moons.linear", "iris.linear"}),
    ],
)
def test_editing_svmbench_reruns_just_what_the_edit_can_change(monkeypatch, part, expected):
    monkeypatch.setattr("svmbench.workflow.plan.package_hash", fingerprints.package_hash.__wrapped__)
    before, real = plan(), fingerprints.file_hash
    monkeypatch.setattr(fingerprints, "file_hash", lambda path: real(path) + "edited" * (part in path.as_posix()))
    assert new_jobs(before, plan()) == expected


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
