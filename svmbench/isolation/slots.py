"""One lock for each physical core, shared by all of a user's runs on the machine, so that timed fits never compete.

They are file locks, which the system releases however their holder ends.
"""

import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from svmbench.errors import InputError

POLL_SECONDS = 0.005
TOPOLOGY = Path("/sys/devices/system/cpu")


def require_fork() -> None:
    if not hasattr(os, "fork"):
        raise InputError("On Windows, experiments need WSL, because each timed fit is a fork.")


@contextmanager
def core_slot(exclusive: bool = False, threads: int = 1) -> Iterator[None]:
    """Wait for `threads` free cores, or for all of them if `exclusive`, and hold them."""
    require_fork()
    import fcntl

    # The nodes of a cluster may share their temporary folder, but not their cores.
    folder = Path(tempfile.gettempdir()) / f"svmbench-cores-{os.getuid()}-{platform.node()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    cores = _usable_cores()
    with ExitStack() as files:
        # NFS locks only a file that is open for writing.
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
    """The physical cores that a scheduler has given this process, cut down to a container's quota."""
    import joblib

    if not hasattr(os, "sched_getaffinity"):
        return list(range(joblib.cpu_count(only_physical_cores=True)))
    return sorted({_core_of(cpu) for cpu in os.sched_getaffinity(0)})[: joblib.cpu_count()]


def _core_of(cpu: int) -> int:
    """A core goes by the number of its first hyperthread."""
    siblings = TOPOLOGY / f"cpu{cpu}" / "topology" / "thread_siblings_list"
    return int(re.split("[,-]", siblings.read_text())[0]) if siblings.exists() else cpu


def _try_lock(descriptor: int) -> bool:
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
