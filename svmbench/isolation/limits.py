"""Keeps account of a running job's time and memory, and says when it has passed a limit."""

import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from svmbench.core.memory import MEGABYTE
from svmbench.isolation.processes import added_bytes
from svmbench.isolation.protocol import Began, Outcome

# A solver that watches the clock gets a share of its limit on top, to hand back its best solution.
GRACE_SHARE, LEAST_GRACE_SECONDS, MOST_GRACE_SECONDS = 0.125, 0.5, 1.5
# For importing and compiling, which don't count towards a fit's limits.
PREPARATION_SECONDS = 300.0
PREPARATION_MB = 2000.0
# Listing processes costs milliseconds, so it is done less often than reading their memory.
LISTING_SECONDS = 0.1


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: float
    rehearsal_seconds: float = 0.0
    free_preparation: bool = False


class Meter:
    """Memory is read from outside, since macOS enforces no `setrlimit` on it and BLAS reserves far more
    address space than it uses."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.began: Began | None = None
        self.prepared = False
        self.peak_mb = 0.0
        self._preparing = False
        self._seconds = 0.0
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
        """The job's outcome, if it has passed a limit."""
        self._update_clock()
        if self.began is None or self._is_clock_stopped():
            if self._updated - self._created > PREPARATION_SECONDS:
                return Outcome("error", f"still importing or compiling after {PREPARATION_SECONDS:g} s")
        elif self._seconds > self._allowed_seconds(self.began):
            message = f"did not return within its limit of {self.limits.seconds:g} s, and was killed"
            return Outcome("timeout", message, seconds=self._seconds, peak_mb=self.peak_mb)
        if self.began:
            self._read_memory(self.began)
        return self.check_memory(self.peak_mb)

    def check_memory(self, peak_mb: float) -> Outcome | None:
        allowance = PREPARATION_MB if self.prepared and self.limits.free_preparation else 0.0
        if peak_mb <= self.limits.memory_mb + allowance:
            return None
        message = f"used {peak_mb:.0f} MB, past the limit of {self.limits.memory_mb:g} MB"
        return Outcome("memory", message, seconds=self._seconds, peak_mb=peak_mb)

    @property
    def seconds(self) -> float:
        self._update_clock()
        return self._seconds

    def _allowed_seconds(self, began: Began) -> float:
        seconds = self.limits.rehearsal_seconds if began.rehearsal else self.limits.seconds
        return seconds + min(max(GRACE_SHARE * seconds, LEAST_GRACE_SECONDS), MOST_GRACE_SECONDS)

    def _is_clock_stopped(self) -> bool:
        return self._preparing and self.limits.free_preparation

    def _update_clock(self) -> None:
        now = time.monotonic()
        if self.began and not self._is_clock_stopped():
            self._seconds += now - self._updated
        self._updated = now

    def _read_memory(self, began: Began) -> None:
        with suppress(psutil.Error):  # it has just ended
            process = psutil.Process(began.pid)
            if self._updated - self._listed > LISTING_SECONDS:
                self._helpers, self._listed = process.children(recursive=True), self._updated
            used = added_bytes(process, self._helpers, began.resident_bytes)
            self.peak_mb = max(self.peak_mb, used / MEGABYTE)
