"""One lock for each core, shared by all of a user's runs on the machine, so that timed fits never compete.

They are file locks, which the system releases however their holder ends.
"""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

POLL_SECONDS = 0.005


@contextmanager
def core_slot(exclusive: bool = False, threads: int = 1) -> Iterator[None]:
    """Wait for `threads` free cores, or for all of them if `exclusive`, and hold them."""
    folder = Path(tempfile.gettempdir()) / f"svmbench-cores-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    cores = _usable_cores()
    with ExitStack() as files:
        free = [files.enter_context(open(folder / str(core), "w")) for core in cores]
        to_leave = 0 if exclusive else max(len(cores) - threads, 0)
        # Only the head of the queue collects cores, so one that needs several is never starved.
        with open(folder / f"queue-{cores[0]}", "w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            while len(free) > to_leave:
                if taken := next((slot for slot in free if _try_lock(slot.fileno())), None):
                    free.remove(taken)
                else:
                    time.sleep(POLL_SECONDS)
        yield


@cache
def _usable_cores() -> list[int]:
    """The cores that a scheduler has given this process, cut down to a container's quota."""
    import joblib

    count = joblib.cpu_count()
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(count))
    return cores[:count]


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
