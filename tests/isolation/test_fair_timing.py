import math
import os
import subprocess
import sys
import time

import pytest

from svmbench.core.memory import MEGABYTE, available_bytes, require_memory
from svmbench.core.task import certify_task
from tests.isolation.support import make_task

LIMIT = 30


def answers(fit, count=1):
    assert fit.status == "finished", fit.message
    return fit.solutions[0].alpha[:count].tolist()


def test_a_real_solver_returns_one_solution_for_each_pair(worker_for):
    task = make_task(classes=3, kernel="rbf")
    with worker_for("libsvm", "probes.py") as worker:
        fit = worker.fit(task, 1e-6, LIMIT)
    assert (fit.status, len(fit.solutions)) == ("finished", 3)
    assert certify_task(task, fit.solutions).gap < 1e-4
    assert fit.seconds > 0 and fit.cpu_seconds > 0


def test_nothing_is_cached_from_one_fit_to_the_next(worker_for):
    with worker_for("memoises", "probes.py") as worker:
        for rows in (60, 60, 10, 10):  # ten rows are so few that the warm-up takes them all
            assert answers(worker.fit(make_task(rows), 1e-3, LIMIT), 2) == [False, False]


@pytest.mark.parametrize("threads", [1, 2])
def test_numba_compiles_before_the_clock_starts(worker_for, log, threads):
    with worker_for("jitted", "jitted.py", threads=threads) as worker:
        for is_sparse in (False, True):
            assert answers(worker.fit(make_task(is_sparse=is_sparse), 1e-3, LIMIT), 2) == [0, 7]
    assert "afresh" not in log.read_text()


def test_each_kernel_and_kind_of_row_is_warmed_up(worker_for):
    with worker_for("sets-up-for-each-variety", "probes.py") as worker:
        for kernel in ("linear", "poly", "rbf"):
            for is_sparse in (False, True):
                assert answers(worker.fit(make_task(60, kernel, is_sparse), 1e-3, LIMIT)) == [False]


def test_compiling_may_take_longer_than_the_time_limit(worker_for):
    with worker_for("compiles-slowly", "probes.py") as worker:
        assert answers(worker.fit(make_task(), 1e-3, time_limit=0.3)) == [False]


def test_code_compiled_for_the_real_shape_is_not_charged_and_sees_no_real_data(worker_for):
    with worker_for("compiles-for-each-shape", "probes.py") as worker:
        for rows in (60, 60, 70):
            assert answers(worker.fit(make_task(rows), 1e-3, LIMIT), 2) == [False, False]


def test_compiling_in_every_fit_is_charged(worker_for, log):
    with worker_for("compiles-every-time", "probes.py") as worker:
        assert all(worker.fit(make_task(), 1e-3, LIMIT).seconds >= 0.2 for _ in range(2))
    assert log.read_text().count("at full size") == 1


def test_a_solver_whose_threads_do_not_survive_a_fork_is_still_timed_from_cold(worker_for, log):
    with worker_for("needs-its-thread", "probes.py") as worker:
        for _ in range(2):
            assert answers(worker.fit(make_task(), 1e-3, LIMIT), 2) == [True, False]
    assert log.read_text().count("starts afresh") == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_threads_are_set_whatever_the_caller_has(worker_for, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "5")
    with worker_for("counts-threads", "probes.py", threads=threads) as worker:
        option, blas, openmp, numba = answers(worker.fit(make_task(), 1e-3, LIMIT), 4)
    assert option == openmp == numba == threads
    assert 1 <= blas <= threads


def test_peak_memory_belongs_to_each_fit(worker_for):
    with worker_for("uses-tol-megabytes", "probes.py", memory_mb=100) as worker:
        for megabytes in (80, 20, 0):
            assert worker.fit(make_task(), megabytes, LIMIT).peak_mb == pytest.approx(megabytes, abs=5)
        assert worker.fit(make_task(), 110, LIMIT).status == "memory"


def test_a_wrapped_programs_cpu_time_counts(worker_for):
    with worker_for("computes-in-a-child", "probes.py") as worker:
        assert worker.fit(make_task(), 0.3, LIMIT).cpu_seconds >= 0.3


def test_a_solver_that_stops_at_its_limit_keeps_its_solutions_and_pairs_share_the_limit(worker_for):
    with worker_for("uses-all-its-time", "probes.py", params={"step": 4}) as worker:
        fit = worker.fit(make_task(classes=3), tol=0.5, time_limit=0.2, seed=7)
    assert fit.status == "timeout"
    assert fit.solutions[0].alpha[1:4].tolist() == [0.5, 7, 4]
    assert sum(solution.alpha[0] for solution in fit.solutions) == pytest.approx(0.2, abs=0.01)


def test_an_unsupported_problem_is_answered_without_running(worker_for, log):
    with worker_for("linear-only", "probes.py") as worker:
        fit = worker.fit(make_task(kernel="rbf"), 1e-3, LIMIT)
    assert fit.status == "unsupported"
    assert "linear" in fit.message


def test_a_missing_library_is_an_error_with_the_import_error(worker_for):
    with worker_for("needs-a-library", "probes.py") as worker:
        fits = [worker.fit(make_task(), 1e-3, LIMIT) for _ in range(2)]
    assert all(fit.status == "error" and "a_library_that_is_missing" in fit.message for fit in fits)


def test_any_function_runs_under_the_same_limits(worker_for):
    with worker_for("memoises", "probes.py", memory_mb=64) as worker:
        assert worker.call(math.hypot, (3, 4), LIMIT, like=make_task()).value == 5
        assert worker.call(os.getpid, (), LIMIT).value != os.getpid()
        assert worker.call(available_bytes, (), LIMIT).value == 64 * MEGABYTE
        assert worker.call(require_memory, (65 * MEGABYTE, "It"), LIMIT).status == "memory"
        assert worker.call(time.sleep, (60,), 0.05).status == "timeout"


def test_a_tiny_problem_is_not_cached_by_its_warm_up(worker_for):
    with worker_for("memoises", "probes.py") as worker:
        assert answers(worker.fit(make_task(rows=10), 1e-3, LIMIT), 2) == [False, False]
        assert not worker.may_cache, "temporary files end with the fit"


def test_a_solver_that_keeps_files_is_noticed_and_its_shuffled_fits_are_cold(worker_for, tmp_path):
    task = make_task(classes=3)
    with worker_for("keeps-a-file", "probes.py", params={"folder": str(tmp_path)}) as worker:
        plain = worker.fit(task, 1e-3, LIMIT)
        assert worker.may_cache
        shuffled = worker.fit(task, 1e-3, LIMIT, shuffled=True)
    assert shuffled.seconds >= 3 * 0.02
    for one, other, pair in zip(plain.solutions, shuffled.solutions, task.pairs, strict=True):
        assert one.alpha.tolist() == other.alpha.tolist() == pair.problem.X[:, 0].tolist()


@pytest.mark.parametrize("how", ["sleeps", "runs a program"])
def test_a_solver_that_waits_of_its_own_accord_is_not_disturbed(worker_for, how):
    with worker_for("waits", "probes.py", params={"how": how}) as worker:
        fit = worker.fit(make_task(), 0.8, LIMIT)
    assert fit.seconds > 10 * fit.cpu_seconds and not fit.disturbed


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux can put two processes on one core")
def test_a_fit_that_shares_its_core_is_disturbed(worker_for):
    program = "import time\nprint(flush=True)\nwhile time.process_time() < 60: pass"
    with worker_for("computes-on-the-first-core", "probes.py") as worker:
        worker.fit(make_task(), 0, LIMIT)
        with subprocess.Popen([sys.executable, "-S", "-c", program], stdout=subprocess.PIPE) as rival:
            os.sched_setaffinity(rival.pid, [min(os.sched_getaffinity(0))])
            rival.stdout.readline()
            fit = worker.fit(make_task(), 0.1, LIMIT)
            rival.kill()
    assert fit.disturbed


def test_our_kernel_loops_get_the_threads_too(worker_for):
    with worker_for("counts-smos-threads", "probes.py", threads=2) as worker:
        assert answers(worker.fit(make_task(kernel="rbf"), 1e-3, LIMIT)) == [2]
