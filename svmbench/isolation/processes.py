"""Finding, weighing and ending the processes that a solver started."""

import ctypes
import os
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

PR_SET_CHILD_SUBREAPER = 36
KILL_SECONDS = 1.0


def adopt_orphans() -> None:
    """Keep even a daemon among this process's descendants. Only Linux offers this."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def followers(leader: int) -> list[psutil.Process]:
    """The living descendants of a session's leader, and the orphans that are still in its session."""
    found = set()
    with suppress(psutil.Error):
        found.update(psutil.Process(leader).children(recursive=True))
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid not in (0, leader) and os.getsid(pid) == leader:
                found.add(psutil.Process(pid))
    return [process for process in found if _is_alive(process)]


def kill_followers(leader: int, spare: Collection[int] = ()) -> None:
    """Kill in rounds, since a process may start another while it is being found."""
    deadline = time.monotonic() + KILL_SECONDS
    while time.monotonic() < deadline:
        victims = [process for process in followers(leader) if process.pid not in spare]
        if not victims:
            return
        for process in victims:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.002)


def added_bytes(fit: psutil.Process, helpers: Iterable[psutil.Process], baseline: int) -> int:
    """Resident memory beyond `baseline`, which a fork of the fit shares and another program does not."""
    total = 0
    for process in (fit, *helpers):
        with suppress(psutil.Error):
            shared = baseline if process is fit or process.cmdline() == fit.cmdline() else 0
            total += max(process.memory_info().rss - shared, 0)
    return total


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
