"""Running the shipped workflow in the current folder, for people who have no Snakefile there."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from svmbench.errors import InputError

# In a checkout its files are links to those at the top level. The wheel holds copies.
TEMPLATE = Path(__file__).with_name("template")
# Beside Snakemake's own records, where a dry run may write too and every node of a cluster can read.
STATE = Path(".snakemake/svmbench")


def run_workflow(config_file: Path, name: str, cores: int | None, fail_on_failure: bool) -> int:
    """The exit code. The summary is printed even if nothing else had to be done."""
    command = [
        *(sys.executable, "-P", "-m", "snakemake", "summarise", "--forcerun", "summarise"),
        *("--snakefile", str(TEMPLATE / "Snakefile"), "--configfile", str(config_file.absolute())),
        *("--cores", str(cores or "all"), "--nolock", "--rerun-incomplete"),
        *(("--config", "fail_on_failure=True") if fail_on_failure else ()),
    ]
    # A profile that is set for other workflows might send these jobs to a cluster.
    environment = {key: value for key, value in os.environ.items() if key != "SNAKEMAKE_PROFILE"}
    with (
        _lock(name) as lock,
        subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, errors="replace", env=environment, pass_fds=[lock]
        ) as snakemake,
        _stopping_too(snakemake.pid),
    ):
        log = _follow(snakemake.stderr or ())
    if snakemake.returncode:
        causes = re.findall(r"^svmbench: (?:.+\n)+", log, re.MULTILINE)
        print("".join(dict.fromkeys(causes)) or log, end="", file=sys.stderr)
    return snakemake.returncode


@contextmanager
def _lock(name: str) -> Iterator[int]:
    """Unlike Snakemake's lock, this one ends with the processes that hold it, so a killed run needs no unlocking."""
    import fcntl

    STATE.mkdir(parents=True, exist_ok=True)
    with (STATE / f"{name}.lock").open("a") as file:  # NFS locks only a file that is open for writing
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"The experiment {name!r} is already being run.") from None
        yield file.fileno()


@contextmanager
def _stopping_too(snakemake: int) -> Iterator[None]:
    """On SIGTERM Snakemake would let its jobs finish, and wait for ever on one that is ended. So it is killed."""

    def stop(number: int, _: object) -> None:
        with suppress(psutil.Error):
            parent = psutil.Process(snakemake)
            parent.suspend()  # so that it starts no further job
            jobs = parent.children(recursive=True)
            parent.kill()
            for process in jobs:
                with suppress(psutil.Error):
                    process.terminate()
        sys.exit(128 + number)

    earlier = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _follow(lines: Iterable[str]) -> str:
    """Show one line for each job as it starts, and return all that Snakemake and the jobs said."""
    log, total, started = [], "?", 0
    for line in lines:
        log.append(line)
        if found := re.match(r"total +(\d+)", line):
            total = found[1]
        elif found := re.match(r"Job \d+: (.*)", line):
            started += 1
            print(f"[{started}/{total}] {found[1]}", file=sys.stderr, flush=True)
    return "".join(log)
