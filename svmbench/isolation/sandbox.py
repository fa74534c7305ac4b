"""The worker's end of a guard and its host: starts them, hands over calls, and stops those that pass a limit."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path

import psutil

from svmbench.core.memory import MEGABYTE
from svmbench.isolation.guard import KILL_SECONDS, added_bytes, kill_followers
from svmbench.isolation.host import Began, Exited, Mailbox, Outcome, Preparing, Returned, Work, queued_seconds
from svmbench.isolation.slots import require_fork

# A solver that watches the clock gets a share of its limit on top, to hand back its best solution.
GRACE_SHARE, LEAST_GRACE_SECONDS, MOST_GRACE_SECONDS = 0.125, 0.5, 1.5
# For importing and compiling, which don't count towards a fit's limits.
PREPARATION_SECONDS = 300.0
PREPARATION_MB = 2000.0
# Listing processes costs milliseconds, so it is done less often than reading their memory.
LISTING_SECONDS = 0.1
POLL_SECONDS = 0.02
TRACEBACK_SECONDS = 0.1
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
)
INTERRUPTED = Outcome("error", "stopped because it began to import or compile")


@dataclass(frozen=True)
class Allowance:
    seconds: float
    memory_mb: float
    rehearsal_seconds: float = 0.0
    free_preparation: bool = False


class Meter:
    """Memory is read from outside, since macOS enforces no `setrlimit` on it and BLAS reserves far more
    address space than it uses."""

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self.began: Began | None = None
        self.prepared = False
        self.peak_mb = 0.0
        self._preparing = False
        self._seconds = self._cpu_seconds = 0.0
        self._helpers: list[psutil.Process] = []
        self._created = self._updated = self._listed = time.monotonic()

    def begin(self, began: Began) -> None:
        self.began, self._seconds, self.peak_mb = began, 0.0, 0.0
        self._updated = self._listed = time.monotonic()

    def set_preparing(self, active: bool) -> None:
        self._update_clock()
        self._preparing = active
        self.prepared |= active

    def check(self) -> Outcome | None:
        """The call's outcome, if it has passed a limit."""
        self._update_clock()
        if self.began is None or self._is_clock_stopped():
            if self._updated - self._created > PREPARATION_SECONDS:
                return Outcome("error", f"still importing or compiling after {PREPARATION_SECONDS:g} s")
        elif self._seconds > self._allowed_seconds(self.began):
            message = f"did not return within its limit of {self.allowance.seconds:g} s, and was killed"
            waited = queued_seconds(self.began.pid) or 0.0
            return Outcome("timeout", message, None, self._seconds, self._cpu_seconds, self.peak_mb, waited)
        if self.began:
            self._read_usage(self.began)
        return self.check_memory(self.peak_mb)

    def check_memory(self, peak_mb: float) -> Outcome | None:
        extra_mb = PREPARATION_MB if self.prepared and self.allowance.free_preparation else 0.0
        if peak_mb <= self.allowance.memory_mb + extra_mb:
            return None
        message = f"used {peak_mb:.0f} MB, past the limit of {self.allowance.memory_mb:g} MB"
        return Outcome("memory", message, None, self._seconds, self._cpu_seconds, peak_mb)

    @property
    def seconds(self) -> float:
        self._update_clock()
        return self._seconds

    def _allowed_seconds(self, began: Began) -> float:
        seconds = self.allowance.rehearsal_seconds if began.rehearsal else self.allowance.seconds
        return seconds + min(max(GRACE_SHARE * seconds, LEAST_GRACE_SECONDS), MOST_GRACE_SECONDS)

    def _is_clock_stopped(self) -> bool:
        return self._preparing and self.allowance.free_preparation

    def _update_clock(self) -> None:
        now = time.monotonic()
        if self.began and not self._is_clock_stopped():
            self._seconds += now - self._updated
        self._updated = now

    def _read_usage(self, began: Began) -> None:
        with suppress(psutil.Error):  # it has just ended
            process = psutil.Process(began.pid)
            if self._updated - self._listed > LISTING_SECONDS:
                self._helpers, self._listed = process.children(recursive=True), self._updated
            used = added_bytes(process, self._helpers, began.resident_bytes)
            self.peak_mb = max(self.peak_mb, used / MEGABYTE)
            self._cpu_seconds = sum(process.cpu_times()[:4])


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    prepared: bool  # it imported or compiled something
    failed_rehearsal: bool


class Sandbox:
    def __init__(self, threads: int, log_path: Path) -> None:
        require_fork()
        self._mailbox = Mailbox(Path(tempfile.mkdtemp(prefix="svmbench-")))
        self._mailbox.scratch.mkdir()
        self._host_pid = 0
        self.is_open = True
        their_orders, self._orders = Pipe(duplex=False)
        self._events, their_events = Pipe(duplex=False)
        with open(log_path, "ab") as log, their_orders, their_events:
            pipes = [their_orders.fileno(), their_events.fileno()]
            self._guard = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.guard", self._mailbox.folder, *map(str, pipes)],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=pipes,
                env=_environment(threads, self._mailbox.scratch),
                start_new_session=True,  # a signal to the caller's group must leave the guard to clean up
            )

    def run_in_host(self, work: Work, allowance: Allowance, interruptible: bool = False) -> Run:
        """What the call imports, compiles or caches stays. If it has to be stopped, the sandbox closes."""
        return self._run(work, allowance, interruptible, fork=False)

    def run_in_fork(self, work: Work, allowance: Allowance, interruptible: bool = False) -> Run:
        """Nothing that the call does outlasts it: no memory, process or temporary file."""
        kept = set(self._mailbox.scratch.rglob("*"))
        run = self._run(work, allowance, interruptible, fork=True)
        for path in set(self._mailbox.scratch.rglob("*")) - kept:
            _remove(path)
        return run

    def kill_strays(self) -> None:
        kill_followers(self._guard.pid, spare=[self._host_pid])

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            kill_followers(self._guard.pid)
            self._guard.communicate()  # closes the guard's standard input, which ends it
            self._orders.close()
            self._events.close()

    def _run(self, work: Work, allowance: Allowance, interruptible: bool, fork: bool) -> Run:
        """An `interruptible` call ends as `INTERRUPTED` as soon as it imports or compiles."""
        meter = Meter(allowance)
        self._mailbox.put(work)
        try:
            self._orders.send(fork)
            outcome = self._follow(meter, interruptible, fork)
        except (EOFError, BrokenPipeError):
            outcome = Outcome("error", "the solver's process could not be reached; see the log")
            self.close()
        return Run(outcome, meter.prepared, failed_rehearsal=bool(meter.began and meter.began.rehearsal))

    def _follow(self, meter: Meter, interruptible: bool, fork: bool) -> Outcome:
        while True:
            match self._events.recv() if self._events.poll(POLL_SECONDS) else None:
                case Began() as began:
                    self._host_pid = self._host_pid if fork else began.pid
                    meter.begin(began)
                case Preparing(active=True) if interruptible:
                    self._stop(fork)
                    return INTERRUPTED
                case Preparing(active):
                    meter.set_preparing(active)
                case Returned(started_processes):
                    outcome = self._collect(meter)
                    if fork and started_processes:
                        self._stop(fork)
                    elif fork:
                        self._await_fork()
                    return outcome
                case Exited(code, host):
                    outcome = Outcome("error", _describe_exit(code), None, meter.seconds, 0.0, meter.peak_mb)
                    self.close() if host else self.kill_strays()
                    return outcome
                case None if overrun := meter.check():
                    self._log_traceback(meter.began)
                    self._stop(fork)
                    return overrun

    def _collect(self, meter: Meter) -> Outcome:
        outcome: Outcome = self._mailbox.take()
        peak_mb = max(outcome.peak_mb, meter.peak_mb)
        if overrun := meter.check_memory(peak_mb):  # a peak between two readings
            outcome = replace(outcome, status=overrun.status, message=overrun.message)
        return replace(outcome, peak_mb=peak_mb)

    def _log_traceback(self, began: Began | None) -> None:
        if began:
            with suppress(ProcessLookupError):
                os.kill(began.pid, signal.SIGUSR1)
            self._events.poll(TRACEBACK_SECONDS)

    def _stop(self, fork: bool) -> None:
        if fork:
            self.kill_strays()
            self._await_fork()
        else:
            self.close()

    def _await_fork(self) -> None:
        """Wait for the host to say that its fork has gone, and give the host up if it doesn't."""
        while self._events.poll(KILL_SECONDS):
            if isinstance(event := self._events.recv(), Exited) and not event.host:
                return
        self.close()


def _environment(threads: int, scratch: Path) -> dict[str, str]:
    return {
        **os.environ,
        **dict.fromkeys(THREAD_VARIABLES, str(threads)),
        "NUMBA_THREADING_LAYER": "workqueue",  # the one layer that is always there and survives a fork
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONUNBUFFERED": "1",  # or a killed solver's last words are lost
        "TMPDIR": str(scratch),
    }


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"the process exited with code {code} before returning a solution"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    hint = ", perhaps by the system for want of memory" if -code == signal.SIGKILL else ""
    return f"the process was ended by {name} ({signal.strsignal(-code)}){hint}"


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
