"""Keeps a sandbox where the solver is imported and compiled, but has seen no real problem."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from svmbench.core.problem import Problem
from svmbench.isolation.jobs import Setup, reversal, sample, variety
from svmbench.isolation.limits import PREPARATION_MB, PREPARATION_SECONDS, Limits
from svmbench.isolation.protocol import Job, Outcome
from svmbench.isolation.sandbox import Run, Sandbox

WARM_UP_TOL, WARM_UP_SECONDS = 1e-4, 0.05
REHEARSAL_TOL, REHEARSAL_SECONDS = 0.1, 0.02
# Compiling may use up the time of one round before the solver has reached all of its code.
WARM_UP_ROUNDS = 3
# Beside a solver that needs this long for a few rows, the page faults of a new fork are nothing.
SLOW_SECONDS = 0.3


class NotReady(Exception):
    """The solver failed before its fit could be timed."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class WarmHost:
    def __init__(self, setup: Setup, log_path: Path) -> None:
        self._setup, self._log_path = setup, log_path
        self._sandbox: Sandbox | None = None
        self._import_failure: Outcome | None = None
        self._failed: set[object] = set()  # varieties of problem whose warm-up is not tried again
        self._sample_seconds: dict[object, float] = {}  # of the varieties that are warm in this sandbox
        self._has_forked = False

    def ready_for(
        self, like: Problem | None, seconds: float, extra_warm_up: Callable[[], Any] | None = None
    ) -> Sandbox:
        """The sandbox, warm for problems `like` this one. A warm-up has the fit's limit, compiling aside."""
        sandbox = self._open()
        if like is not None and variety(like) not in self._failed | self._sample_seconds.keys():
            self._warm_up_on_sample(sandbox, like, seconds)
            sandbox = self._open()
        if extra_warm_up:
            outcome = self._warm_up(sandbox, extra_warm_up, seconds)
            if not sandbox.is_open:
                raise NotReady(outcome)
        return sandbox

    def run_in_fork(self, run: Callable[[], Any], like: Problem | None, limits: Limits, interruptible: bool) -> Run:
        """The fork first rehearses on the sample, which also shows whether the solver works after a fork."""
        sandbox, job = self._open(), Job(run)
        seconds = None if like is None else self._sample_seconds.get(variety(like))
        if not self._has_forked:
            sandbox.kill_strays()  # a helper process from the warm-up could cache, or compete for the core
        if like is not None and seconds is not None and (seconds < SLOW_SECONDS or not self._has_forked):
            job = Job(run, self._setup.solving([reversal(sample(like))], REHEARSAL_TOL, REHEARSAL_SECONDS))
            limits = replace(limits, rehearsal_seconds=1 + 3 * seconds)
        self._has_forked = True
        return sandbox.run_in_fork(job, limits, interruptible)

    def give_up(self, reason: str) -> None:
        """Answer every later request with this error."""
        self._import_failure = Outcome("error", reason)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def _open(self) -> Sandbox:
        if not self._import_failure and not (self._sandbox and self._sandbox.is_open):
            self._sandbox, self._sample_seconds = Sandbox(self._setup.threads, self._log_path), {}
            limits = Limits(PREPARATION_SECONDS, PREPARATION_MB)
            outcome = self._sandbox.run_in_host(Job(self._setup.import_solver), limits).outcome
            if outcome.status != "finished":
                self.give_up(f"could not be imported: {outcome.message}")
        if self._import_failure:
            raise NotReady(self._import_failure)
        assert self._sandbox
        return self._sandbox

    def _warm_up_on_sample(self, sandbox: Sandbox, like: Problem, seconds: float) -> None:
        """The real problem may not fail as the sample does, so it is tried if there is time left."""
        solve = self._setup.solving([sample(like)], WARM_UP_TOL, WARM_UP_SECONDS)
        outcome = self._warm_up(sandbox, solve, seconds)
        if outcome.status == "finished":
            self._sample_seconds[variety(like)] = outcome.seconds
            return
        self._failed.add(variety(like))
        if outcome.status == "timeout":
            raise NotReady(replace(outcome, message=f"{outcome.message} while warming up on a few rows"))

    def _warm_up(self, sandbox: Sandbox, solve: Callable[[], Any], seconds: float) -> Outcome:
        self._has_forked = False
        limits = Limits(seconds, self._setup.memory_mb, free_preparation=True)
        for _ in range(WARM_UP_ROUNDS):
            run = sandbox.run_in_host(Job(solve), limits)
            if not run.prepared or run.outcome.status != "finished":
                break
        return run.outcome
