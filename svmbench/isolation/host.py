"""The process that holds the imported, warmed-up solver, and times each call in itself or in a fork.

Work and outcomes travel as files, and only short events through a pipe. Writing an event is therefore atomic,
so a process can be killed at any moment without garbling the pipe or blocking its reader.
"""

import ctypes
import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter, process_time  # bound before any solver is imported, so none can swap them
from typing import Any, Literal, NoReturn

import psutil

from svmbench.core.memory import MEGABYTE

with suppress(ImportError):  # on Windows, where no host is ever started, this module must still be importable
    import resource

Ending = Literal["finished", "timeout", "memory", "error", "unsupported"]
# A timer calls a function on the clock. A step calls its timer once, and what else it does is not timed.
Timer = Callable[[Callable[[], Any]], Any]
Step = Callable[[Timer], Any]
MESSAGE_CHARACTERS = 500
TRACEBACK_CHARACTERS = 20_000
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Looks grow rarer as a call goes on, so that they cost nothing measurable; the shortest fits see none.
FIRST_LOOK_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.1
# The least that a process loses when another takes its core: a scheduler's time slice.
SLICE_SECONDS = 0.003
# A rehearsal this quick is repeated just before the clock starts. Otherwise the processor's caches, which our own
# steps have filled, would add half a millisecond to the fit.
QUICK_SECONDS, QUICK_REHEARSALS = 0.015, 2


@dataclass(frozen=True)
class Work:
    run: Step
    # Called first and not timed, so that a new fork has faulted in the solver's code and libraries.
    rehearse: Step | None = None


@dataclass(frozen=True)
class Outcome:
    """How a call ended. `peak_mb` is the memory that it added to the data and the loaded libraries."""

    status: Ending
    message: str = ""
    value: Any = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0
    waited_seconds: float = 0.0  # for a core, while it was ready to run


@dataclass(frozen=True)
class Began:
    """A call's clock has started, for its rehearsal or for the call itself."""

    pid: int
    resident_bytes: int
    rehearsal: bool


@dataclass(frozen=True)
class Preparing:
    """The call has started, or has stopped, importing or compiling."""

    active: bool


@dataclass(frozen=True)
class Returned:
    """The outcome is in the mailbox."""

    started_processes: bool


@dataclass(frozen=True)
class Exited:
    """The host or its fork has ended. A negative code is the signal that ended it."""

    code: int
    host: bool


@dataclass(frozen=True)
class Mailbox:
    """A private temporary folder that holds the current call or outcome, and the solver's temporary files."""

    folder: Path

    @property
    def scratch(self) -> Path:
        return self.folder / "tmp"

    def put(self, letter: Work | Outcome) -> None:
        with open(self.folder / "letter", "wb") as file:
            pickle.dump(letter, file, protocol=5)  # the first protocol that keeps arrays read-only

    def take(self) -> Any:
        with open(self.folder / "letter", "rb") as file:
            return pickle.load(file)


def serve(mailbox: Mailbox, orders: Connection, events: Connection, log: int) -> NoReturn:
    """Run the mailbox's call on each order, which says whether to fork for it."""
    try:
        os.setpgid(0, 0)  # a solver that signals its own group must not reach the guard
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a thousand crashes must not fill the disk
        faulthandler.enable(log)
        # The worker sends this signal before it kills a call, to get the line where the call was into the log.
        faulthandler.register(signal.SIGUSR1, log, all_threads=False, chain=True)
        while True:
            if orders.recv():
                events.send(Exited(_run_in_fork(mailbox, events, log), host=False))
            else:
                _run(mailbox, events, log)
                _shrink()
    except EOFError:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _run_in_fork(mailbox: Mailbox, events: Connection, log: int) -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pid = os.fork()  # the rehearsal finds out whether the solver's threads survive this
    if pid == 0:
        try:
            os.setpgid(0, 0)
            _run(mailbox, events, log)
        finally:
            os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _run(mailbox: Mailbox, events: Connection, log: int) -> None:
    pid, stopwatch = os.getpid(), Stopwatch()
    quick_rehearsals: list[Callable[[], Any]] = []

    def rehearse(function: Callable[[], Any]) -> Any:
        began, value = perf_counter(), function()
        quick_rehearsals.extend([function] * QUICK_REHEARSALS * (perf_counter() - began < QUICK_SECONDS))
        return value

    def timer(function: Callable[[], Any]) -> Any:
        if work.rehearse:
            events.send(Began(pid, resident_bytes(), rehearsal=True))
            work.rehearse(rehearse)
        with report_preparation(lambda active: events.send(Preparing(active))):
            events.send(Began(pid, resident := resident_bytes(), rehearsal=False))
            os.sched_yield()  # let the worker read that now, rather than on the solver's time
            for again in quick_rehearsals:
                again()
            return stopwatch.time(function, resident)

    try:
        work: Work = mailbox.take()
        value = work.run(timer)
        _end_if_forked(pid)
        mailbox.put(replace(stopwatch.outcome, value=value))
    except BaseException as error:  # sys.exit() too
        _end_if_forked(pid)
        os.write(log, traceback.format_exc()[-TRACEBACK_CHARACTERS:].encode(errors="replace"))
        mailbox.put(_failure(error, stopwatch.outcome))
    events.send(Returned(started_processes=has_children()))


def _end_if_forked(pid: int) -> None:
    """A solver that forks and returns twice gets to answer once."""
    if os.getpid() != pid:
        os._exit(0)


def _failure(error: BaseException, measured: Outcome) -> Outcome:
    text = " ".join(str(error).split())[:MESSAGE_CHARACTERS]
    if isinstance(error, MemoryError):
        return replace(measured, status="memory", message=text or "ran out of memory")
    return replace(measured, status="error", message=f"{type(error).__name__}: {text}".removesuffix(": "))


def _shrink() -> None:
    """Make forks cheap and their memory readings true: no garbage to scan, no freed heap to hide in."""
    gc.collect()
    gc.freeze()
    with suppress(AttributeError):  # glibc only
        ctypes.CDLL(None).malloc_trim(0)


class Stopwatch:
    """After `time`, `outcome` holds the function's measurements, also if it raised."""

    def __init__(self) -> None:
        self.outcome = Outcome("finished")

    def time(self, function: Callable[[], Any], resident: int) -> Any:
        """Memory counts beyond `resident` bytes."""
        old_peak, waited, cpu, start = _peak_bytes(), _waited_seconds(), _cpu_seconds(), perf_counter()
        try:
            return function()
        finally:
            seconds, cpu, waited = perf_counter() - start, _cpu_seconds() - cpu, _waited_seconds() - waited
            # The system keeps one peak for the whole process. If that stands from before, it isn't this function's.
            peak = _peak_bytes() if _peak_bytes() > old_peak else resident_bytes()
            self.outcome = Outcome("finished", "", None, seconds, cpu, max(peak - resident, 0) / MEGABYTE, waited)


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


def queued_seconds(pid: int) -> float | None:
    """How long a process has been kept waiting for a core. Only Linux says."""
    try:
        return int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[1]) / 1e9
    except OSError:
        return None


def _waited_seconds() -> float:
    """Where the system doesn't say, as for children, it follows from how often they lost their core."""
    own, children = (resource.getrusage(who).ru_nivcsw for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    queued = queued_seconds(os.getpid())
    return (own * SLICE_SECONDS if queued is None else queued) + children * SLICE_SECONDS


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return process_time() + children.ru_utime + children.ru_stime


@contextmanager
def report_preparation(report: Callable[[bool], None]) -> Iterator[None]:
    """Work `report` with True when the block starts to import or compile, and with False when it stops.

    Compiling may take a minute, and an endless loop must still be stopped at the time limit. Another thread tells
    them apart by the stack: Numba, JAX, PyTorch and cffi all compile below a function with "compile" in its name.
    """
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), report, done), daemon=True)
    watcher.start()
    modules = len(sys.modules)
    try:
        yield
    finally:
        done.set()
        watcher.join()
    if len(sys.modules) > modules:  # an import that fell between two looks
        report(True)
        report(False)


def _watch(thread: int, report: Callable[[bool], None], done: threading.Event) -> None:
    start, preparing = time.monotonic(), False
    while not done.wait(min(FIRST_LOOK_SECONDS + (time.monotonic() - start) / 20, LONGEST_PAUSE_SECONDS)):
        if _is_preparing(thread) != preparing:
            preparing = not preparing
            report(preparing)


def _is_preparing(thread: int) -> bool:
    return any(
        "compile" in frame.f_code.co_name.split("_") or frame.f_code.co_filename.startswith("<frozen importlib")
        for frame, _ in traceback.walk_stack(sys._current_frames()[thread])
    )
