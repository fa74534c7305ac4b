"""The process that holds the imported, warmed-up solver, and runs each job in itself or in a fork."""

import ctypes
import faulthandler
import gc
import os
import resource
import signal
import traceback
import warnings
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import NoReturn

from svmbench.isolation.preparation import report_preparation
from svmbench.isolation.protocol import Began, Exited, Job, Mailbox, Outcome, Preparing, Returned
from svmbench.isolation.stopwatch import Stopwatch, has_children, resident_bytes

# The worker sends this before it kills a job, to get the line where the job was into the log.
TRACEBACK_SIGNAL = signal.SIGUSR1
MESSAGE_CHARACTERS = 500
TRACEBACK_CHARACTERS = 20_000


def serve(mailbox: Mailbox, orders: Connection, events: Connection, log: int) -> NoReturn:
    """Run the mailbox's job on each order, which says whether to fork for it."""
    try:
        os.setpgid(0, 0)  # a solver that signals its own group must not reach the guard
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a thousand crashes must not fill the disk
        faulthandler.enable(log)
        faulthandler.register(TRACEBACK_SIGNAL, log, all_threads=False, chain=True)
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
    try:
        job: Job = mailbox.take()
        if job.rehearse:
            events.send(Began(pid, resident_bytes(), rehearsal=True))
            job.rehearse()
        with report_preparation(lambda active: events.send(Preparing(active))):
            events.send(Began(pid, resident_bytes(), rehearsal=False))
            os.sched_yield()  # let the worker read that now, rather than on the solver's time
            with stopwatch:
                value = job.run()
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
