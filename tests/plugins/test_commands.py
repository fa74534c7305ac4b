import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import svmbench
from svmbench.errors import InputError
from svmbench.experiment.conformance import clouds
from svmbench.experiment.measure.diagnosis import diagnose
from svmbench.solvers.registry import get_solver
from tests.solvers.support import BUILT_IN

ROOT = Path(__file__).resolve().parents[2]
TUTORIAL = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"), re.S))


def failures(result):
    return re.findall(r"^FAIL  (.*)", result.stdout, re.M)


@pytest.mark.parametrize("solver", BUILT_IN, ids=lambda solver: solver.name)
def test_every_built_in_solver_conforms(command, solver):
    result = command("check", solver.name)
    assert result.exit_code == 0, result.stdout
    assert "pass  same seed" in result.stdout
    assert ("on real targets" in result.stdout, "in one call" in result.stdout) == (
        solver.regression,
        bool(solver.whole_task),
    )


def test_check_finds_bugs_in_regression_in_whole_tasks_and_in_a_trace(command):
    Path("plugins/a.py").write_text("""
import svmbench

def backwards(task, options):
    return [solve(pair.problem, options) for pair in task.pairs][::-1]

@svmbench.register("a", ["linear"], ["hinge", "epsilon-insensitive"], whole_task=backwards)
def solve(problem, options):
    options.trace(svmbench.Solution(alpha=[0.0]))
    epsilon = {"epsilon": max(problem.epsilon, 0.3)} if problem.is_regression else {}
    other = svmbench.Problem(problem.X, problem.y, problem.C, weights=problem.weights, loss=problem.loss, **epsilon)
    return svmbench.Solution(alpha=svmbench.solve(other, "libsvm").alpha)
""")
    found = failures(command("check", "a"))
    assert found == ["no tube", "four classes in one call", "weighted classes in one call", "trace"]


def test_a_new_solver_passes_every_check_and_is_never_overwritten(command):
    command("new-solver", "my-solver")
    result = command("check", "my-solver")
    assert result.stdout.endswith("pass  trace\npass  time limit\nmy-solver conforms.\n")
    for name, cause in {
        "my-solver": "my_solver.py",
        "my.solver": "exists",
        "smo": "built in",
        "../x": "letters",
    }.items():
        with pytest.raises(InputError, match=cause):
            command("new-solver", name)


def test_check_finds_each_planted_bug_and_no_other(command):
    command("new-solver", "buggy")
    file = Path("plugins/buggy.py")
    bugs = """
    problem.X.flags  # dense rows only
    assert options.start is None
    upper = np.full(problem.n, problem.C)
"""
    code = file.read_text("utf-8").replace("problem.upper\n", f"problem.upper{bugs}")
    file.write_text(code.replace("y * beta,", "y * beta + 1e-9 * np.random.default_rng().random(),"), "utf-8")
    result = command("check", "buggy")
    assert result.exit_code == 1
    assert failures(result) == ["sparse rows", "class weights", "same seed, same solution", "warm start"]
    assert "problem.X.flags  # dense rows only" in result.stdout
    assert "is outside its bounds" in result.stdout


def test_check_stops_at_a_solver_that_cannot_run_and_passes_parameters(command):
    Path("plugins/a.py").write_text(
        "import svmbench\nsvmbench.register('a', params={'step': 1})(lambda _, o: 1 / o.params['step'])"
    )
    result = command("check", "a", "--set", "step=0e0")
    assert (result.exit_code, len(failures(result))) == (1, 1)
    assert "ZeroDivisionError" in result.stdout


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        (lambda alpha, y: alpha * y, "returned y·α"),
        (lambda alpha, y: -alpha, "returned −α"),
        (lambda alpha, y: alpha / 0.1, "returned α/C"),
        (lambda alpha, y: 0 * alpha, "only zeros"),
        (lambda alpha, y: alpha * (y > 0), "Σαy is"),
    ],
)
def test_a_slip_is_named(slip, told):
    problem = svmbench.Problem(*clouds(), C=0.1)
    alpha = svmbench.solve(problem, "libsvm", gap=1e-5).alpha
    [explanation] = diagnose(problem, svmbench.Solution(slip(alpha, problem.y)), 1e-2)
    assert told in explanation


def test_solvers_lists_what_each_takes_and_why_one_is_unavailable(command):
    Path("config").mkdir()
    Path("config/config.yaml").write_text("{datasets: [iris], plugins: [lazy.py]}")
    Path("lazy.py").write_text("import svmbench\nsvmbench.register('lazy', ['rbf'], requires=['absent'])(lambda: 0)")
    Path("plugins/typo.py").write_text("@svmbench.register('typo')\ndef f(:")
    listing = command("solvers").stdout
    assert "smo  (built in)" in listing
    assert (
        "lazy  (lazy.py)\n    kernels: rbf; losses: hinge; hard margin: no\n"
        "    UNAVAILABLE: ModuleNotFoundError: No module named 'absent'\n"
        "typo  (plugins/typo.py)\n    UNAVAILABLE: SyntaxError"
    ) in listing


@pytest.mark.parametrize("name", ["five-lines", "smoothed", "one-matrix"])
def test_the_tutorials_solvers_conform(command, name):
    path = f"plugins/{name.replace('-', '_')}.py"
    Path(path).write_text(TUTORIAL[path], "utf-8")
    result = command("check", name)
    assert result.exit_code == 0, result.stdout


def test_the_tutorials_kernel_works():
    assert len(TUTORIAL) == 4, "a new example needs a test"
    Path("plugins/laplacian.py").write_text(TUTORIAL["plugins/laplacian.py"], "utf-8")
    svmbench.load_plugins("plugins")
    result = svmbench.solve(svmbench.Problem([[0], [2]], [-1, 1], C=10, kernel="laplacian"), gap=1e-8)
    assert result.alpha == pytest.approx([1 / (1 - np.exp(-1))] * 2, rel=1e-3)


@pytest.mark.skipif(not shutil.which("svm-train"), reason="needs libsvm-tools")
def test_the_svm_train_example_conforms(command):
    result = command("check", "svm-train", "--plugins", str(ROOT / "examples/svm_train.py"))
    assert result.exit_code == 0, result.stdout
    assert "pass  poly kernel" in result.stdout
    assert re.fullmatch(r"LIBSVM 3\.\d\d", get_solver("svm-train").program_version())
