"""Timed fits of one solver, each from cold and each within its limits."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from svmbench.core.problem import Solution
from svmbench.core.task import Task
from svmbench.isolation.caches import arranged
from svmbench.isolation.calls import Setup, sample, variety
from svmbench.isolation.host import Ending, Outcome, Step, Work
from svmbench.isolation.sandbox import INTERRUPTED, PREPARATION_MB, PREPARATION_SECONDS, Allowance, Run, Sandbox
from svmbench.isolation.tracing import Point
from svmbench.solvers.discovery import BrokenSolver, find_solver, load_plugins, sources_needed_by

# No tighter than a search's first attempt, or a solver could time out here that would have finished that.
WARM_UP_TOL, WARM_UP_SECONDS = 1e-2, 0.05
REHEARSAL_TOL, REHEARSAL_SECONDS = 0.1, 0.02
TRACE_TEST_TOL = 1e-4  # tight enough for a few iterations on a sample
# A trace goes pair by pair. With more pairs than this, that would misrepresent a solver that takes them all at once.
MOST_TRACED_PAIRS = 100
TRACE_TRIES = 2  # the second is in place of a disturbed one
# Compiling may use up the time of one round before the solver has reached all of its code.
WARM_UP_ROUNDS = 3
# Beside a solver that needs this long for a few rows, the page faults of a new fork are nothing.
SLOW_SECONDS = 0.3
# Of a fit's time, the share spent waiting for a core that counts. The worker's own readings take up to half that.
DISTURBED_SHARE = 0.15


@dataclass(frozen=True)
class Fit:
    """What a solver returned: a solution for each pair of classes, well formed but not yet certified."""

    status: Ending
    message: str
    solutions: Sequence[Solution] | None
    seconds: float
    cpu_seconds: float
    peak_mb: float
    disturbed: bool = False


class Worker:
    """Use it in a `with` block. Its processes start with the first fit and are gone after the block.

    Once `may_cache` is true, the solver has used files that outlast a fit, and only a `shuffled` fit is surely cold.
    """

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
        is_plugin = self._solver.origin == "plugin"
        self._setup = Setup(solver_name, resolved, sources_needed_by(solver_name), threads, memory_mb, is_plugin)
        self._log_path = Path(log_path)
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        self._host = WarmHost(self._setup, self._log_path)
        self._survives_fork = True
        self._always_compiles = False
        self._traces: dict[object, bool] = {}  # by variety of task
        self.may_cache = False
        if isinstance(self._solver, BrokenSolver):
            self.log(self._solver.plugin.traceback)
            self._host.give_up(self._solver.unavailable() or "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._host.close()

    def fit(self, task: Task, tol: float, time_limit: float, seed: int = 0, shuffled: bool = False) -> Fit:
        """One timed fit. A solver that returns at its limit gets `timeout`, and keeps its solutions."""
        if reason := self._solver.unsupported(task.whole):
            return Fit("unsupported", reason, None, 0.0, 0.0, 0.0)
        given, restore = arranged(task, shuffled)
        outcome = self._time_on(given, partial(self._setup.fitting, tol=tol, seed=seed), time_limit)
        costs = outcome.seconds, outcome.cpu_seconds, outcome.peak_mb, self._was_disturbed(outcome)
        return Fit(outcome.status, outcome.message, outcome.value and restore(outcome.value), *costs)

    def trace(self, task: Task, tol: float, time_limit: float, seed: int = 0) -> list[Point]:
        """The points of one traced fit. A solver that traces nothing on a few rows is spared that fit."""
        if self._solver.whole_task and task.n_pairs > MOST_TRACED_PAIRS:
            return []
        if variety(task) not in self._traces:
            test = self._setup.tracing(sample(task), TRACE_TEST_TOL, WARM_UP_SECONDS)
            self._traces[variety(task)] = bool(self._time(test, time_limit, task).value)
        if not self._traces[variety(task)]:
            return []
        for _ in range(TRACE_TRIES):
            given, restore = arranged(task, self.may_cache)
            outcome = self._time_on(given, partial(self._setup.tracing, tol=tol, seed=seed), time_limit)
            if not self._was_disturbed(outcome):
                break
        return [Point(point.seconds, restore(point.solutions)) for point in outcome.value or []]

    def call(
        self, function: Callable[..., Any], args: Sequence[Any], time_limit: float, like: Task | None = None
    ) -> Outcome:
        """Time any picklable function in the same way, after a warm-up for tasks `like` this one."""
        return self._time(self._setup.calling(partial(function, *args)), time_limit, like)

    def log(self, text: str) -> None:
        with open(self._log_path, "a", encoding="utf-8") as log:
            print(text, file=log)

    def _was_disturbed(self, outcome: Outcome) -> bool:
        # A solver whose own threads crowd each other out waits too, but keeps its cores busy.
        lost = min(outcome.waited_seconds, outcome.seconds - outcome.cpu_seconds / self._setup.threads)
        return lost > DISTURBED_SHARE * outcome.seconds

    def _time_on(self, task: Task, step_for: Callable[..., Step], seconds: float) -> Outcome:
        step = step_for(task, time_limit=seconds)
        outcome = self._time(step, seconds, task, interruptible=not self._always_compiles)
        if outcome is not INTERRUPTED:
            return outcome
        self.log("The solver compiles or imports more for this problem, so it is warmed up at full size.")
        stand_in = step_for(arranged(task, shuffled=True)[0], time_limit=seconds)
        return self._time(step, seconds, task, extra_warm_up=stand_in)

    def _time(
        self,
        run: Step,
        seconds: float,
        like: Task | None,
        extra_warm_up: Step | None = None,
        interruptible: bool = False,
    ) -> Outcome:
        try:
            sandbox = self._host.ready_for(like, seconds, extra_warm_up)
        except NotReady as failure:
            return self._conclude(failure.outcome, seconds)
        allowance = Allowance(seconds, self._setup.memory_mb)
        if self._survives_fork:
            result = self._host.run_in_fork(run, like, allowance, interruptible)
        else:
            result = sandbox.run_in_host(Work(run), allowance, interruptible)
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
        if answer := outcome.value:
            if answer.possible_cache and not self.may_cache:
                self.log(f"The solver opens {answer.possible_cache}, so it is timed on rows in a new order each time.")
                self.may_cache = True
            outcome = replace(outcome, value=answer.value)
        if outcome.status == "finished" and outcome.seconds >= seconds:
            outcome = replace(outcome, status="timeout", message=f"reached its limit of {seconds:g} s")
        if outcome.status != "finished":
            self.log(f"{self._setup.solver}: {outcome.status}: {outcome.message}")
        return outcome


class NotReady(Exception):
    """The solver failed before its fit could be timed."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class WarmHost:
    """Keeps a sandbox where the solver is imported and compiled, but has seen no real problem."""

    def __init__(self, setup: Setup, log_path: Path) -> None:
        self._setup, self._log_path = setup, log_path
        self._sandbox: Sandbox | None = None
        self._import_failure: Outcome | None = None
        self._failed: set[object] = set()  # varieties of problem whose warm-up is not tried again
        self._sample_seconds: dict[object, float] = {}  # of the varieties that are warm in this sandbox
        self._rehearsals: dict[object, Step] = {}
        self._has_forked = False

    def ready_for(self, like: Task | None, seconds: float, extra_warm_up: Step | None = None) -> Sandbox:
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

    def run_in_fork(self, run: Step, like: Task | None, allowance: Allowance, interruptible: bool) -> Run:
        """The fork first rehearses on the sample, which also shows whether the solver works after a fork."""
        sandbox, work = self._open(), Work(run)
        seconds = None if like is None else self._sample_seconds.get(variety(like))
        if not self._has_forked:
            sandbox.kill_strays()  # a helper process from the warm-up could cache, or compete for the core
        if like is not None and seconds is not None and (seconds < SLOW_SECONDS or not self._has_forked):
            work = Work(run, self._rehearsals[variety(like)])
            allowance = replace(allowance, rehearsal_seconds=1 + 3 * seconds)
        self._has_forked = True
        return sandbox.run_in_fork(work, allowance, interruptible)

    def give_up(self, reason: str) -> None:
        """Answer every later request with this error."""
        self._import_failure = Outcome("error", reason)

    def close(self) -> None:
        if self._sandbox:
            self._sandbox.close()

    def _open(self) -> Sandbox:
        if not self._import_failure and not (self._sandbox and self._sandbox.is_open):
            self._sandbox, self._sample_seconds = Sandbox(self._setup.threads, self._log_path), {}
            allowance = Allowance(PREPARATION_SECONDS, PREPARATION_MB)
            outcome = self._sandbox.run_in_host(Work(self._setup.import_solver), allowance).outcome
            if outcome.status != "finished":
                self.give_up(f"could not be imported: {outcome.message}")
        if self._import_failure:
            raise NotReady(self._import_failure)
        assert self._sandbox
        return self._sandbox

    def _warm_up_on_sample(self, sandbox: Sandbox, like: Task, seconds: float) -> None:
        """The real problem may not fail as the sample does, so it is tried if there is time left."""
        solve = self._setup.fitting(sample(like), WARM_UP_TOL, WARM_UP_SECONDS)
        outcome = self._warm_up(sandbox, solve, seconds)
        if outcome.status == "finished":
            self._sample_seconds[variety(like)] = outcome.seconds
            self._rehearsals[variety(like)] = self._setup.fitting(sample(like), REHEARSAL_TOL, REHEARSAL_SECONDS)
            return
        self._failed.add(variety(like))
        if outcome.status == "timeout":
            raise NotReady(replace(outcome, message=f"{outcome.message} while warming up on a few rows"))

    def _warm_up(self, sandbox: Sandbox, solve: Step, seconds: float) -> Outcome:
        self._has_forked = False
        allowance = Allowance(seconds, self._setup.memory_mb, free_preparation=True)
        for _ in range(WARM_UP_ROUNDS):
            run = sandbox.run_in_host(Work(solve), allowance)
            if not run.prepared or run.outcome.status != "finished":
                break
        return run.outcome
