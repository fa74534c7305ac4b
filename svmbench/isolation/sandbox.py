"""The worker's end of a guard and its host: starts them, hands over jobs, and stops those that overrun."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from pathlib import Path

from svmbench.isolation.host import TRACEBACK_SIGNAL
from svmbench.isolation.limits import Limits, Meter
from svmbench.isolation.processes import KILL_SECONDS, kill_followers
from svmbench.isolation.protocol import Began, Exited, Job, Mailbox, Outcome, Preparing, Returned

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
class Run:
    outcome: Outcome
    prepared: bool  # it imported or compiled something
    failed_rehearsal: bool


class Sandbox:
    def __init__(self, threads: int, log_path: Path) -> None:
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

    def run_in_host(self, job: Job, limits: Limits, interruptible: bool = False) -> Run:
        """What the job imports, compiles or caches stays. If it has to be stopped, the sandbox closes."""
        return self._run(job, limits, interruptible, fork=False)

    def run_in_fork(self, job: Job, limits: Limits, interruptible: bool = False) -> Run:
        """Nothing that the job does outlasts it: no memory, process or temporary file."""
        kept = set(self._mailbox.scratch.rglob("*"))
        run = self._run(job, limits, interruptible, fork=True)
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

    def _run(self, job: Job, limits: Limits, interruptible: bool, fork: bool) -> Run:
        """An `interruptible` job ends as `INTERRUPTED` as soon as it imports or compiles."""
        meter = Meter(limits)
        self._mailbox.put(job)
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
                os.kill(began.pid, TRACEBACK_SIGNAL)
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
