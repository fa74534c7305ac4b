"""Timed fits of one solver, each from cold and each within its limits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from svmbench.core.multiclass import Task
from svmbench.core.problem import Problem, Solution
from svmbench.isolation.jobs import Setup, call_with_memory, reversal
from svmbench.isolation.limits import Limits
from svmbench.isolation.protocol import Job, Outcome, Status
from svmbench.isolation.sandbox import INTERRUPTED
from svmbench.isolation.warm_host import NotReady, WarmHost
from svmbench.solvers.broken import BrokenSolver
from svmbench.solvers.discovery import find_solver, load_plugins, sources_needed_by


@dataclass(frozen=True)
class Fit:
    """What a solver returned: a solution for each pair of classes, well formed but not yet certified."""

    status: Status
    message: str
    solutions: list[Solution] | None
    seconds: float
    cpu_seconds: float
    peak_mb: float


class Worker:
    """Use it in a `with` block. Its processes start with the first fit and are gone after the block."""

    def __init__(
        self,
        solver_name: str,
        params: Mapping[str, Any],
        plugin_paths: Iterable[str | Path],
        threads: int,
        memory_mb: float,
        log_path: str | Path,
    ) -> None:
        load_plugins(plugin_paths)
        self._solver = find_solver(solver_name)
        resolved = self._solver.resolve_params(params)
        self._setup = Setup(solver_name, resolved, sources_needed_by(solver_name), threads, memory_mb)
        self._log_path = Path(log_path)
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        self._host = WarmHost(self._setup, self._log_path)
        self._survives_fork = True
        self._always_compiles = False
        if isinstance(self._solver, BrokenSolver):
            self.log(self._solver.plugin.traceback)
            self._host.give_up(self._solver.unavailable())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._host.close()

    def fit(self, task: Task, tol: float, time_limit: float, seed: int = 0) -> Fit:
        """One timed fit. A solver that returns at its limit gets `timeout`, and keeps its solutions."""
        problems = [pair.problem for pair in task.pairs]
        if reason := next(filter(None, map(self._solver.unsupported, problems)), None):
            return Fit("unsupported", reason, None, 0.0, 0.0, 0.0)
        solve = self._setup.solving(problems, tol, time_limit, seed)
        outcome = self._time(solve, time_limit, problems[0], interruptible=not self._always_compiles)
        if outcome is INTERRUPTED:
            self.log("The solver compiles or imports more for this problem, so it is warmed up at full size.")
            stand_in = self._setup.solving([*map(reversal, problems)], tol, time_limit, seed)
            outcome = self._time(solve, time_limit, problems[0], extra_warm_up=stand_in)
        return Fit(
            outcome.status,
            outcome.message,
            outcome.value,
            outcome.seconds,
            outcome.cpu_seconds,
            outcome.peak_mb,
        )

    def call(
        self, function: Callable[..., Any], args: Sequence[Any], time_limit: float, like: Task | None = None
    ) -> Outcome:
        """Time any picklable function in the same way, after a warm-up for tasks `like` this one."""
        run = partial(call_with_memory, self._setup.memory_mb, function, *args)
        return self._time(run, time_limit, like.pairs[0].problem if like else None)

    def log(self, text: str) -> None:
        with open(self._log_path, "a", encoding="utf-8") as log:
            print(text, file=log)

    def _time(
        self,
        run: Callable[[], Any],
        seconds: float,
        like: Problem | None,
        extra_warm_up: Callable[[], Any] | None = None,
        interruptible: bool = False,
    ) -> Outcome:
        try:
            sandbox = self._host.ready_for(like, seconds, extra_warm_up)
        except NotReady as failure:
            return self._conclude(failure.outcome, seconds)
        limits = Limits(seconds, self._setup.memory_mb)
        if self._survives_fork:
            result = self._host.run_in_fork(run, like, limits, interruptible)
        else:
            result = sandbox.run_in_host(Job(run), limits, interruptible)
            sandbox.close()
        if result.failed_rehearsal:
            self.log(f"The solver fails after a fork ({result.outcome.message}), so each fit starts afresh.")
            self._survives_fork = False
            sandbox.close()
            return self._time(run, seconds, like, extra_warm_up, interruptible)
        if extra_warm_up and result.prepared:
            self.log("The solver compiles or imports in every fit, so that counts towards its time.")
            self._always_compiles = True
        return result.outcome if result.outcome is INTERRUPTED else self._conclude(result.outcome, seconds)

    def _conclude(self, outcome: Outcome, seconds: float) -> Outcome:
        if outcome.status == "finished" and outcome.seconds >= seconds:
            outcome = replace(outcome, status="timeout", message=f"reached its limit of {seconds:g} s")
        if outcome.status != "finished":
            self.log(f"{self._setup.solver}: {outcome.status}: {outcome.message}")
        return outcome
