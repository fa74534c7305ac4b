"""What passes between the worker and the processes that it starts.

Jobs and outcomes travel as files, and only short events through a pipe. Writing an event is therefore atomic,
so a process can be killed at any moment without garbling the pipe or blocking its reader.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Status = Literal["finished", "timeout", "memory", "error", "unsupported"]


@dataclass(frozen=True)
class Job:
    run: Callable[[], Any]
    # Called first and not timed, so that a new fork has faulted in the solver's code and libraries.
    rehearse: Callable[[], Any] | None = None


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `peak_mb` is the memory that it added to the data and the loaded libraries."""

    status: Status
    message: str = ""
    value: Any = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0


@dataclass(frozen=True)
class Began:
    """A job's clock has started, for its rehearsal or for the job itself."""

    pid: int
    resident_bytes: int
    rehearsal: bool


@dataclass(frozen=True)
class Preparing:
    """The job has started, or has stopped, importing or compiling."""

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
    """A private temporary folder that holds the current job or outcome, and the solver's temporary files."""

    folder: Path

    @property
    def scratch(self) -> Path:
        return self.folder / "tmp"

    def put(self, letter: Job | Outcome) -> None:
        with open(self.folder / "letter", "wb") as file:
            pickle.dump(letter, file, protocol=5)  # the first protocol that keeps arrays read-only

    def take(self) -> Any:
        with open(self.folder / "letter", "rb") as file:
            return pickle.load(file)
