import signal
from pathlib import Path

import pytest

import svmbench
from svmbench.errors import InputError
from svmbench.isolation import Worker
from svmbench.solvers import discovery
from svmbench.solvers.discovery import (
    find_solver,
    kernel_files,
    load_plugins,
    source_files,
    sources_needed_by,
)
from svmbench.solvers.registry import all_solvers
from tests.isolation.support import make_task


def write(path, name, before="", arguments=""):
    """A plugin that knows the answer for x = [0, 1, 3, 4]."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f"{before}\nimport svmbench\n@svmbench.register({name!r}{arguments})\n"
        "def solve(problem, options):\n    return svmbench.Solution(alpha=[0, 0.5, 0.5, 0])\n"
    )
    return path.resolve()


def names():
    return {solver.name for solver in all_solvers()}


def test_folders_and_files_are_loaded_once_and_private_files_are_not(capsys):
    before = names()
    write("plugins/a.py", "a", before="print('hello')")
    write("plugins/_draft.py", "draft")
    write("elsewhere/a.py", "b")
    for _ in range(2):
        assert load_plugins(["plugins", "plugins/a.py", "elsewhere/a.py"]) == []
    assert names() - before == {"a", "b"}
    assert capsys.readouterr() == ("", "hello\n")


def test_a_missing_path_is_refused_unless_it_is_the_default(project):
    (project / "plugins").rmdir()
    assert load_plugins() == []
    with pytest.raises(InputError, match="no plugin file or folder 'plugin'"):
        load_plugins("plugin")


def test_broken_plugins_leave_the_others_working_and_give_their_real_errors(monkeypatch):
    monkeypatch.setattr(discovery, "IMPORT_SECONDS", 2)
    faults = {
        "aborts": (
            "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()",
            "Abort",
        ),
        "exits": ("import os; os._exit(0)", "exit code 0"),
        "hangs": ("import time; time.sleep(60)", "took more than 2 s"),
        "lacks": ("import lacks_library", "No module named 'lacks_library' (line 1)"),
        "typo": ("def f(:", "SyntaxError"),
    }
    for name, (code, _) in faults.items():
        write(f"plugins/{name}.py", name, before=code)
    write("plugins/works.py", "works")
    assert [plugin.source for plugin in load_plugins()] == [f"plugins/{name}.py" for name in faults]
    assert find_solver("works").unavailable() is None
    for name, (_, cause) in faults.items():
        assert cause in find_solver(name).unavailable()
    with pytest.raises(InputError, match=r"(?s)Unknown solver 'other'.*lacks_library"):
        find_solver("other")


def test_a_broken_plugins_fits_are_errors_with_the_traceback_in_the_log(project):
    file = write("plugins/mine.py", "mine", before="1 / 0")
    with Worker("mine", {"any": 1}, ["plugins"], 1, 200, project / "log") as worker:
        fit = worker.fit(make_task(), 1e-3, 5)
    assert (fit.status, fit.message) == (
        "error",
        "plugins/mine.py could not be imported: ZeroDivisionError: division by zero (line 1)",
    )
    assert "Traceback" in (project / "log").read_text()
    assert source_files(find_solver("mine")) == [file]  # so that mending it reruns it


@pytest.mark.parametrize("name", ["twice", "smo"])
def test_a_name_clash_is_an_error_that_names_both_files(name):
    write("plugins/a.py", "twice")
    write("plugins/b.py", name)
    with pytest.raises(InputError, match=rf"Two solvers are named '{name}', in .*\.py and in .*b\.py"):
        load_plugins()


def test_a_solver_depends_on_its_own_helpers_and_files_and_on_kernels(project):
    for name, text in {"_step.py": "import _size", "_size.py": "", "_unused.py": "", "table.bin": ""}.items():
        (project / "plugins" / name).write_text(text)
    kernel = project / "plugins/kernel.py"
    kernel.write_text("import svmbench\nsvmbench.register_kernel('dot')(lambda A, B: A @ B.T)")
    write("plugins/mine.py", "mine", before="import _step", arguments=", files=['table.bin']")
    write("plugins/other.py", "other")
    files = source_files(find_solver("mine", ["plugins"]))
    assert {file.name for file in files} == {"mine.py", "_step.py", "_size.py", "table.bin"}
    assert [str(source) for source in sources_needed_by("mine")] == ["plugins/kernel.py", "plugins/mine.py"]
    assert (kernel_files("dot"), kernel_files("rbf")) == ([kernel.resolve()], [])


def test_a_plugin_named_after_a_missing_library_does_not_import_itself():
    write("plugins/fancylib.py", "fancy", before="import fancylib")
    assert "No module named 'fancylib'" in find_solver("fancy", ["plugins"]).unavailable()


def test_an_installed_plugin_is_found_by_solve_and_by_a_worker(project, monkeypatch):
    site = project / "site"
    write(site / "installed_package/solver.py", "installed")
    (site / "installed_package/__init__.py").touch()
    (record := site / "installed_package-1.0.dist-info").mkdir()
    (record / "METADATA").write_text("Name: installed-package\nVersion: 1.0\n")
    (record / "entry_points.txt").write_text(
        "[svmbench.solvers]\ninstalled = installed_package.solver\ngone = installed_package.gone\n"
    )
    monkeypatch.syspath_prepend(site)
    problem = svmbench.Problem([[0], [1], [3], [4]], [-1, -1, 1, 1], C=10)
    result = svmbench.solve(problem, "installed")
    assert (result.status, result.primal) == ("solved", pytest.approx(0.5))
    assert "No module named 'installed_package.gone'" in svmbench.solve(problem, "gone").message
    assert {file.name for file in source_files(find_solver("installed"))} == {"__init__.py", "solver.py"}
    with Worker("installed", {}, [], 1, 200, project / "log") as worker:
        assert worker.fit(make_task(rows=4), 1e-3, 20).solutions[0].alpha.tolist() == [0, 0.5, 0.5, 0]


def test_a_notebook_cell_replaces_its_own_solver_but_no_other():
    def run_cell(name, text):
        code = f"import svmbench\n@svmbench.register({name!r})\ndef solve(problem, options):\n    {text!r}"
        exec(compile(code, f"<cell {text}>", "exec"), {"__name__": "__main__"})

    run_cell("mine", "first")
    run_cell("mine", "second")
    assert find_solver("mine").description == "second"
    with pytest.raises(InputError, match="Two solvers are named 'smo'"):
        run_cell("smo", "third")


def test_a_list_for_a_single_valued_parameter_points_to_sweep():
    write("plugins/a.py", "a", arguments=", params={'step': 1.0, 'sizes': [1, 2], 'order': None}")
    solver = find_solver("a", ["plugins"])
    assert solver.resolve_params({"sizes": [3], "order": [1, 0]}) == {"step": 1.0, "sizes": [3], "order": [1, 0]}
    with pytest.raises(InputError, match=r"sweep: \{step: \[0.5, 1\]\}"):
        solver.resolve_params({"step": [0.5, 1]})


def test_a_plugin_gets_real_targets_only_if_it_says_so():
    write("plugins/old.py", "old", arguments=", losses=['hinge', 'squared']")
    write("plugins/new.py", "new", arguments=", losses=['squared'], regression=True")
    load_plugins()
    for loss in ("squared", "epsilon-insensitive"):
        assert svmbench.solve(svmbench.Problem([0, 1, 3, 4], [0.5, 2, 3, 7], loss=loss), "old").status == "unsupported"
    assert find_solver("new").unsupported(svmbench.Problem([0, 1], [0.5, 2], loss="squared")) is None
    assert [find_solver(name).origin for name in ("old", "smo", "libsvm")] == ["plugin", "svmbench", "peer"]


def test_plugins_load_without_the_alarm_signal_as_on_windows(monkeypatch):
    monkeypatch.delattr(signal, "SIGALRM")
    write("plugins/a.py", "a", before="import signal; vars(signal).pop('alarm', None)")
    write("plugins/b.py", "b")
    monkeypatch.setattr(signal, "alarm", None)  # so that it is put back
    assert load_plugins() == []
    assert {"a", "b"} <= names()
