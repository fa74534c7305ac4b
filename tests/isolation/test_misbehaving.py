import os
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest

from svmbench.core.memory import MEGABYTE
from svmbench.core.task import certify_task
from svmbench.isolation.sandbox import LEAST_GRACE_SECONDS
from tests.isolation.support import PLUGINS, announced, eventually, make_task, running

LIMIT = 0.1


@pytest.fixture
def fit_once(worker_for):
    def fit(name, time_limit=20, memory_mb=200):
        before = set(psutil.Process().children(recursive=True))
        with worker_for(name, "misbehaving.py", memory_mb=memory_mb) as worker:
            result = worker.fit(make_task(), 1e-3, time_limit)
        assert set(psutil.Process().children(recursive=True)) <= before
        return result

    return fit


@pytest.mark.parametrize(
    ("name", "line"),
    [("loops", "in spin"), ("loops-natively", "in loops_natively"), ("ignores-signals", "was killed")],
)
def test_an_endless_solver_is_killed_and_the_log_says_where_it_was(fit_once, log, name, line):
    fit = fit_once(name, LIMIT)
    assert (fit.status, fit.solutions) == ("timeout", None)
    assert "limit of 0.1 s" in fit.message
    assert fit.seconds >= LIMIT + LEAST_GRACE_SECONDS
    assert line in log.read_text()
    assert len(announced(log)) == 1, "it must not be given its time twice"
    assert not running(announced(log))


def test_a_killed_fit_costs_the_next_one_nothing(worker_for, log):
    with worker_for("loops-on-real-data", "misbehaving.py") as worker:
        host = worker.call(os.getppid, (), 20).value
        assert worker.fit(make_task(), 1e-3, LIMIT).status == "timeout"
        assert eventually(lambda: announced(log)) and not running(announced(log))
        assert worker.fit(make_task(rows=40), 1e-3, 20).status == "finished"
        assert worker.call(os.getppid, (), 20).value == host
    assert "in loops_on_real_data" in log.read_text()


@pytest.mark.parametrize(
    ("name", "message", "logged"),
    [
        ("raises", "ZeroDivisionError: the step size is <b>zero</b>", "in raises"),
        ("quits", "SystemExit: 3", "in quits"),
        ("exits", "exited with code 0", "exited with code 0"),
        ("aborts", "SIGABRT", "in aborts"),
        ("segfaults", "SIGSEGV", "in segfaults"),
        ("reads-input", "EOFError", "in reads_input"),
        ("modifies-input", "read-only", "in modifies_input"),
        ("returns-none", "returned None", "Traceback"),
        ("returns-function", "alpha must hold real numbers", "Traceback"),
        ("returns-nan", "alpha holds NaN", "Traceback"),
        ("returns-wrong-shape", "alpha has shape (61,); it must have 60 values", "Traceback"),
    ],
)
def test_a_failure_is_an_error_that_names_its_cause(fit_once, log, name, message, logged):
    fit = fit_once(name)
    assert (fit.status, fit.solutions) == ("error", None)
    assert message in fit.message
    assert logged in log.read_text()


@pytest.mark.parametrize("name", ["returns-zeros", "returns-infeasible"])
def test_a_worthless_alpha_finishes_but_certifies_no_target(fit_once, name):
    fit = fit_once(name)
    assert fit.status == "finished"
    assert certify_task(make_task(), fit.solutions).gap > 0.5


@pytest.mark.parametrize("name", ["allocates", "allocates-in-a-child"])
def test_memory_is_limited(fit_once, log, name):
    fit = fit_once(name, memory_mb=50)
    assert fit.status == "memory"
    assert "limit of 50 MB" in fit.message
    assert fit.peak_mb > 50
    assert "misbehaving.py" in log.read_text()


def test_a_flood_of_output_is_cut_but_the_traceback_is_kept(fit_once, log):
    assert fit_once("floods").message == "RuntimeError: after the flood"
    assert log.stat().st_size < 1.1 * MEGABYTE
    assert "in floods" in log.read_text()
    assert "output is dropped" in log.read_text()


def test_changed_input_reaches_neither_the_caller_nor_the_next_fit(worker_for):
    task = make_task()
    original = task.pairs[0].problem.X.copy()
    with worker_for("forces-input", "misbehaving.py") as worker:
        found = [worker.fit(task, 1e-3, 20).solutions[0].alpha[0] for _ in range(2)]
    assert found == [original[0, 0]] * 2
    assert np.array_equal(task.pairs[0].problem.X, original)


@pytest.mark.parametrize(("name", "limit"), [("leaves-children", 20), ("loops-with-children", LIMIT)])
def test_child_processes_end_with_the_fit(worker_for, log, name, limit):
    with worker_for(name, "misbehaving.py") as worker:
        host = worker.call(os.getppid, (), 20).value
        worker.fit(make_task(), 1e-3, limit)
        assert eventually(lambda: len(announced(log)) >= 4)
        assert running(set(announced(log)) - {host}) == []


@pytest.mark.parametrize(
    ("name", "ending"), [("loops-with-children", signal.SIGKILL), ("loops-on-real-data", signal.SIGINT)]
)
def test_nothing_outlives_a_killed_caller(tmp_path, log, name, ending):
    program = f"""
import signal
from svmbench.isolation import Worker
from svmbench.solvers.discovery import PluginSource, import_source
from tests.isolation.support import make_task
signal.signal(signal.SIGINT, signal.default_int_handler)
import_source(PluginSource({str(PLUGINS / "misbehaving.py")!r}, True))
with Worker({name!r}, {{}}, [], 1, 200, {str(log)!r}) as worker:
    worker.fit(make_task(), 1e-3, 50)
"""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    environment = {**os.environ, "TMPDIR": str(scratch), "PYTHONPATH": str(PLUGINS.parents[2])}
    with subprocess.Popen([sys.executable, "-c", program], env=environment, start_new_session=True) as caller:
        assert eventually(lambda: announced(log))
        started = [child.pid for child in psutil.Process(caller.pid).children(recursive=True)]
        os.killpg(caller.pid, ending)
    assert eventually(lambda: not running(started + announced(log)), seconds=10)
    assert list(scratch.iterdir()) == []
