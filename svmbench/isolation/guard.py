"""The process between the worker and the host: it keeps the log bounded and leaves nothing running.

Its standard input is a pipe that the worker never writes to. That pipe closes however the worker ends,
`kill -9` included, and the guard then kills everything below it.
"""

import ctypes
import os
import select
import shutil
import signal
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from svmbench.core.memory import MEGABYTE
from svmbench.isolation import host
from svmbench.isolation.host import Exited, Mailbox

PR_SET_CHILD_SUBREAPER = 36
KILL_SECONDS = 1.0
LIFELINE, STDOUT, STDERR = 0, 1, 2
OUTPUT_LIMIT = MEGABYTE
OUTPUT_DROPPED = b"\n[The solver's further output is dropped. Tracebacks still follow.]\n"
POLL_SECONDS = 0.1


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


def main() -> None:
    """Standard error is the log. The arguments are the mailbox and the pipes for orders and events."""
    mailbox = Mailbox(Path(sys.argv[1]))
    orders, events = Connection(int(sys.argv[2])), Connection(int(sys.argv[3]))
    adopt_orphans()
    output, host_output = os.pipe()
    host_pid = os.fork()
    if host_pid == 0:
        os.close(output)
        log = _redirect_streams(host_output)
        host.serve(mailbox, orders, events, log)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        _watch(host_pid, output, events)
    finally:
        kill_followers(os.getpid())
        _reap()
        while select.select([output], [], [], 0)[0] and _copy_to_log(output):
            pass
        shutil.rmtree(mailbox.folder, ignore_errors=True)
    os._exit(0)  # the worker is waiting, and a tidy exit of the interpreter takes far longer


def _redirect_streams(output: int) -> int:
    """Send the solver's output through the guard, and return the log itself for tracebacks."""
    log = os.dup(STDERR)
    os.dup2(os.open(os.devnull, os.O_RDONLY), LIFELINE)
    os.dup2(output, STDOUT)
    os.dup2(output, STDERR)
    return log


def _watch(host_pid: int, output: int, events: Connection) -> None:
    while True:
        ready = select.select([LIFELINE, output], [], [], POLL_SECONDS)[0]
        if LIFELINE in ready:
            return
        if output in ready:
            _copy_to_log(output)
        exit_code = _reap().get(host_pid)
        if exit_code is not None:
            with suppress(BrokenPipeError):
                events.send(Exited(exit_code, host=True))


def _copy_to_log(output: int) -> bool:
    """Copy what is waiting, or drop it once the log is full. Returns whether it was kept."""
    text = os.read(output, 2**16)
    room = OUTPUT_LIMIT - os.fstat(STDERR).st_size
    if room > 0:
        with suppress(OSError):  # a full disk must not end the guard
            os.write(STDERR, text if len(text) < room else text[:room] + OUTPUT_DROPPED)
    return room > 0


def _reap() -> dict[int, int]:
    """The exit codes, by process, of the children that have ended."""
    codes = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return codes


if __name__ == "__main__":
    main()
