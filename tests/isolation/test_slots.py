import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from svmbench.isolation import core_slot, slots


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
