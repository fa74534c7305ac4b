"""The time and memory of one job, measured in the process that runs it."""

import os
import resource
import sys
from time import perf_counter, process_time  # bound before any solver is imported, so none can swap them

import psutil

from svmbench.core.memory import MEGABYTE
from svmbench.isolation.protocol import Outcome

MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Stopwatch:
    """After `with stopwatch:`, `outcome` holds the block's measurements, also if it raised."""

    def __init__(self) -> None:
        self.outcome = Outcome("finished")

    def __enter__(self) -> None:
        self._resident, self._peak = resident_bytes(), _peak_bytes()
        self._cpu = _cpu_seconds()
        self._start = perf_counter()

    def __exit__(self, *_: object) -> None:
        seconds = perf_counter() - self._start
        cpu_seconds = _cpu_seconds() - self._cpu
        # The system keeps one peak for the whole process. If that stands from before, it isn't this block's.
        peak = _peak_bytes() if _peak_bytes() > self._peak else resident_bytes()
        peak_mb = max(peak - self._resident, 0) / MEGABYTE
        self.outcome = Outcome("finished", seconds=seconds, cpu_seconds=cpu_seconds, peak_mb=peak_mb)


def resident_bytes() -> int:
    return psutil.Process().memory_info().rss


def has_children() -> bool:
    """Whether this process has started another, running or ended. Far quicker than listing processes."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
    return True


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAXRSS_UNIT


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime
