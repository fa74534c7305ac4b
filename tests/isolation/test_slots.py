import fcntl
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest

from svmbench.isolation import core_slot, slots
from svmbench.isolation.slots import _usable_cores


@pytest.fixture(autouse=True)
def three_private_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(slots, "_usable_cores", lambda: [0, 1, 2])


def company_of_each(requests):
    """For each request for slots, the most threads that were at work while it held them."""
    working, lock = [], threading.Lock()

    def work(request):
        with core_slot(**request):
            with lock:
                working.append(request.get("threads", 1))
            time.sleep(0.02)
            with lock:
                company = sum(working)
                working.remove(request.get("threads", 1))
        return company

    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(work, requests))


def test_every_core_can_be_used():
    together = threading.Barrier(3, timeout=20)

    def meet(_):
        with core_slot():
            return together.wait()

    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(meet, range(3))) == [0, 1, 2]


def test_there_are_never_more_threads_than_cores():
    assert max(company_of_each([{}, {"threads": 2}] * 5)) <= 3


def test_an_exclusive_holder_is_alone():
    assert company_of_each([{}, {}, {"exclusive": True}] * 3)[2::3] == [1, 1, 1]


def test_asking_for_more_cores_than_exist_takes_them_all():
    assert company_of_each([{"threads": 8}, {"threads": 8}]) == [8, 8]


def test_a_killed_holder_frees_its_cores(tmp_path):
    program = f"""
import tempfile, time
from svmbench.isolation import core_slot
tempfile.tempdir = {str(tmp_path)!r}
with core_slot(exclusive=True):
    print(flush=True)
    time.sleep(60)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(company_of_each, [{"exclusive": True}])
            time.sleep(0.1)
            assert not waiting.done()
            holder.kill()
            assert waiting.result(timeout=20) == [1]


def test_nodes_that_share_a_temporary_folder_do_not_share_slots(monkeypatch):
    with core_slot(exclusive=True), ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(platform, "node", lambda: "another node")
        assert pool.submit(company_of_each, [{"exclusive": True}]).result(timeout=20) == [1]


def test_only_files_open_for_writing_are_locked_as_nfs_demands(monkeypatch):
    modes, flock = set(), fcntl.flock

    def noting_the_mode(file, how):
        modes.add(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE)
        flock(file, how)

    monkeypatch.setattr(fcntl, "flock", noting_the_mode)
    with core_slot():
        assert modes == {os.O_WRONLY}


@pytest.mark.parametrize(("allowed", "cores"), [({0, 1, 2, 3}, [0, 2]), ({2, 3}, [2]), ({1, 3}, [0, 2])])
def test_hyperthreads_of_one_core_are_one_slot(tmp_path, monkeypatch, allowed, cores):
    for cpu, siblings in enumerate(["0-1", "0-1", "2,3", "2,3"]):
        (folder := tmp_path / f"cpu{cpu}" / "topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{siblings}\n")
    monkeypatch.setattr(slots, "TOPOLOGY", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: allowed, raising=False)
    monkeypatch.setattr(joblib, "cpu_count", lambda: len(allowed))
    assert _usable_cores.__wrapped__() == cores


def test_on_windows_it_imports_and_then_asks_for_wsl():
    program = """
import multiprocessing.connection, os, signal, sys, numpy, psutil, scipy.sparse
sys.modules["fcntl"] = sys.modules["resource"] = None
del os.fork, os.getuid, signal.SIGUSR1, signal.SIGKILL
from svmbench.isolation import Worker, core_slot
core_slot().__enter__()
"""
    ending = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "InputError" in ending and "WSL" in ending
