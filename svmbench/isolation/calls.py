"""The functions that the host and its forks run, and the stand-in problems that warm a solver up."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.memory import memory_limit
from svmbench.core.problem import Problem, Solution
from svmbench.core.proposal import checked
from svmbench.solvers.discovery import Source, import_source
from svmbench.solvers.registry import Options, get_solver

SAMPLE_ROWS_PER_CLASS = 12
# Once the time is up, the remaining pairs still get a moment to return their starting point.
LEAST_SECONDS = 1e-3


@dataclass(frozen=True)
class Setup:
    """A solver and all that stays the same from one of its fits to the next."""

    solver: str
    params: dict[str, Any]
    sources: list[Source]
    threads: int
    memory_mb: float

    def import_solver(self) -> None:
        for source in self.sources:
            import_source(source)
        if reason := get_solver(self.solver).unavailable():
            raise ImportError(reason)

    def solving(
        self, problems: Sequence[Problem], tol: float, time_limit: float, seed: int = 0
    ) -> Callable[[], list[Solution]]:
        """A picklable call that solves each of the problems. They share the time limit."""
        options = Options(tol=tol, time_limit=time_limit, seed=seed, threads=self.threads, params=self.params)
        return partial(call_with_memory, self.memory_mb, _solve_all, self.solver, problems, options)


def call_with_memory(megabytes: float, function: Callable[..., Any], *args: Any) -> Any:
    with memory_limit(megabytes):
        return function(*args)


def sample(problem: Problem) -> Problem:
    """A few rows of each class: the same types and kernel as the problem, and nothing worth caching."""
    classes = [np.flatnonzero(problem.y == sign) for sign in (-1, 1)]
    return problem.subset(np.sort(np.concatenate([rows[:SAMPLE_ROWS_PER_CLASS] for rows in classes])))


def reversal(problem: Problem) -> Problem:
    """The same shapes and the same work, but no array that a cache would recognise."""
    return problem.subset(np.arange(problem.n)[::-1])


def variety(problem: Problem) -> tuple[object, ...]:
    """Problems that differ in one of these may send a solver down code that it has not compiled yet."""
    return problem.kernel.kind, problem.loss, sparse.issparse(problem.X), problem.is_hard_margin


def _solve_all(name: str, problems: Sequence[Problem], options: Options) -> list[Solution]:
    function, start = get_solver(name).function, time.perf_counter()
    solutions = []
    for problem in problems:
        left = max(options.time_limit - (time.perf_counter() - start), LEAST_SECONDS)
        # Checking leaves only plain arrays, so reading the outcome runs none of the solver's code.
        solutions.append(checked(function(problem, replace(options, time_limit=left)), problem))
    return solutions
