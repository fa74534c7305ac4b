"""The functions that the host and its forks run, and the stand-in tasks that warm a solver up."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.memory import memory_limit
from svmbench.core.problem import Solution
from svmbench.core.task import Task
from svmbench.isolation.caches import FileWatch, new_order
from svmbench.isolation.host import Step, Timer
from svmbench.isolation.tracing import OutOfTime, Point, Recorder, in_step
from svmbench.solvers.calling import Call, propose
from svmbench.solvers.discovery import PluginSource, import_source
from svmbench.solvers.registry import Options, get_solver

SAMPLE_ROWS_PER_CLASS, SAMPLE_CLASSES = 12, 3
# Once the time is up, the remaining pairs still get a moment to return their starting point.
LEAST_SECONDS = 1e-3

_watch: FileWatch | None = None  # in a host that holds a plugin


@dataclass(frozen=True)
class Answer:
    value: Any
    possible_cache: str  # a file that the solver has opened


@dataclass(frozen=True)
class Setup:
    """A solver and all that stays the same from one of its fits to the next. Its steps can be pickled."""

    solver: str
    params: dict[str, Any]
    sources: list[PluginSource]
    threads: int
    memory_mb: float
    is_plugin: bool

    def import_solver(self, timer: Timer) -> None:
        timer(self._import)

    def fitting(self, task: Task, tol: float, time_limit: float, seed: int = 0) -> Step:
        """Answers with a solution for each pair of classes."""
        return partial(self._answer, partial(self._fit, task, self._options(tol, time_limit, seed)))

    def tracing(self, task: Task, tol: float, time_limit: float, seed: int = 0) -> Step:
        """Answers with the points of a trace, of which there are none if the solver doesn't trace."""
        return self.calling(partial(self._trace, task, self._options(tol, time_limit, seed)))

    def calling(self, function: Callable[[], Any]) -> Step:
        return partial(self._answer, partial(_time_whole, function))

    def _import(self) -> None:
        global _watch
        _watch = FileWatch() if self.is_plugin else None
        for source in self.sources:
            import_source(source)
        if reason := get_solver(self.solver).unavailable():
            raise ImportError(reason)
        _compile_loops()

    def _options(self, tol: float, time_limit: float, seed: int) -> Options:
        return Options(tol, time_limit, seed=seed, threads=self.threads, params=self.params, is_killable=True)

    def _answer(self, step: Step, timer: Timer) -> Answer:
        if _watch:
            _watch.begin_fit()
        with memory_limit(self.memory_mb):
            value = step(timer)
        return Answer(value, _watch.seen if _watch else "")

    def _fit(self, task: Task, options: Options, timer: Timer) -> Sequence[Solution]:
        call = Call(get_solver(self.solver), task)
        # Checking leaves only plain arrays, so reading the outcome runs none of the solver's code.
        return call.solutions(timer(partial(call, options)))

    def _trace(self, task: Task, options: Options) -> list[Point]:
        solver, end = get_solver(self.solver), time.perf_counter() + options.time_limit
        recorders, has_traced = [], False
        for done, pair in enumerate(task.pairs):
            problem, share = pair.problem, max((end - time.perf_counter()) / (task.n_pairs - done), LEAST_SECONDS)
            own = replace(options, time_limit=share)
            recorders.append(recorder := Recorder(problem, share))
            with suppress(OutOfTime):
                recorder.finish(propose(solver, problem, replace(own, trace=recorder)))
            has_traced |= recorder.has_traced
        return in_step(recorders) if has_traced else []


def sample(task: Task) -> Task:
    """A few rows of a few classes: the same types and kernel as the task, and nothing worth caching."""
    if task.is_regression:
        rows = task.pair(0).rows[: 2 * SAMPLE_ROWS_PER_CLASS]
    else:
        rows = np.concatenate([own[:SAMPLE_ROWS_PER_CLASS] for own in task.members[:SAMPLE_CLASSES]])
    return task.subset(np.sort(rows)[new_order(len(rows))])


def variety(task: Task) -> tuple[object, ...]:
    """Tasks that differ in one of these may send a solver down code that it has not compiled yet."""
    whole = task.whole
    shape = sparse.issparse(whole.X), task.is_regression, task.n_pairs > 1
    return whole.kernel.kind, whole.loss, whole.is_hard_margin, *shape


def _time_whole(function: Callable[[], Any], timer: Timer) -> Any:
    return timer(function)


def _compile_loops() -> None:
    """Ours compile when first called, and a sample doesn't reach them all. A solver without any is spared Numba."""
    if compiled := sys.modules.get("svmbench.core.compiled"):
        compiled.compile_all()
