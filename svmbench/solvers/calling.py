"""The one way in which a solver is called, by `solve` and by a timed fit alike.

A call has three steps, and only the second runs the solver's code or counts towards its time:

    call = Call(solver, task)            poses the problems
    answer = call(options)               solves them, and copies the numbers that come back
    solutions = call.solutions(answer)   checks those, and puts them in the task's own terms

The copies are plain arrays, so a solver can't leave work for the third step in a lazy object or another thread.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from svmbench.core.memory import fits
from svmbench.core.problem import InvalidSolution, Posed, Problem, Solution, checked
from svmbench.core.task import StackedSolutions, Task
from svmbench.core.threads import blas_threads, own_threads
from svmbench.solvers.registry import Options, Solver

_LEAST_SECONDS = 1e-3  # once the time is up, the remaining pairs still get a moment to return their starting point
_BYTES_PER_VALUE = 4 * 12  # with a sparse row's index, and so that the pairs' rows take a quarter of the memory at most


class Call:
    def __init__(self, solver: Solver, task: Task) -> None:
        self._solver, self._task = solver, task
        self.is_whole = solver.whole_task is not None and task.n_pairs > 1
        # All the pairs together hold each row once for every other class. Without room, each is posed in its turn.
        is_ahead = task.n_pairs == 1 or (
            not self.is_whole and fits(_BYTES_PER_VALUE * task.whole.X.size * (len(task.classes) - 1))
        )
        self._posed = [Posed(pair.problem) for pair in task.pairs] if is_ahead else None

    def __call__(self, options: Options) -> Sequence[Solution]:
        """The pairs share the time limit. A trace follows them one by one."""
        end = time.perf_counter() + options.time_limit
        with _threads(options.threads):
            if self.is_whole and not options.is_traced and (answer := self._whole(options)) is not None:
                return answer
            solutions = []
            for place in range(self._task.n_pairs):
                left, start = max(end - time.perf_counter(), _LEAST_SECONDS), options.starts and options.starts[place]
                own = replace(options, time_limit=left, start=start or options.start, starts=None)
                solutions.append(_run(self._solver, self._pair(place), own))
            return solutions

    def solutions(self, answer: Sequence[Solution]) -> Sequence[Solution]:
        """One for each pair, or `InvalidSolution`."""
        if isinstance(answer, StackedSolutions):
            return answer.checked(self._task)
        return [_finished(solution, self._pair(place)) for place, solution in enumerate(answer)]

    def _pair(self, place: int) -> Posed:
        return self._posed[place] if self._posed else Posed(self._task.pair(place).problem)

    def _whole(self, options: Options) -> Sequence[Solution] | None:
        assert self._solver.whole_task
        answer, count = self._solver.whole_task(self._task, options), self._task.n_pairs
        if answer is None:
            return None
        if isinstance(answer, StackedSolutions):
            counters = {str(name): np.array(values, float) for name, values in answer.counters.items()}
            apart = {int(place): self._plain(solution, int(place)) for place, solution in answer.apart.items()}
            return StackedSolutions(self._task.codes, np.array(answer.alpha, float), counters, str(answer.cap), apart)
        if not isinstance(answer, Sequence) or len(answer) != count:
            raise InvalidSolution(f"whole_task must return a list of {count} solutions, one for each of task.pairs.")
        return [self._plain(solution, place) for place, solution in enumerate(answer)]

    def _plain(self, solution: Solution, place: int) -> Solution:
        return _copied(solution) or checked(solution, self._task.pair(place).problem)


def propose(solver: Solver, problem: Problem, options: Options) -> Solution:
    """All three steps, for one problem."""
    posed = Posed(problem)
    with _threads(options.threads):
        return _finished(_run(solver, posed, options), posed)


def _run(solver: Solver, posed: Posed, options: Options) -> Solution:
    if options.start is not None:
        options = replace(options, start=posed.inward(options.start))
    if options.is_traced:
        record = options.trace
        options = replace(options, trace=lambda solution: record(posed.outward(solution)))
    solution = solver.function(posed.problem, options)
    return _copied(solution) or checked(solution, posed.problem)


def _finished(solution: Solution, posed: Posed) -> Solution:
    return posed.outward(checked(solution, posed.problem))


def _copied(solution: Any) -> Solution | None:
    """None unless it is a solution of plain float64 arrays. Anything else has to be converted on the clock."""
    if type(solution) is not Solution:
        return None
    parts = solution.alpha, solution.w, solution.coef
    if any(part is not None and (type(part) is not np.ndarray or part.dtype != np.float64) for part in parts):
        return None
    alpha, w, coef = (None if part is None else part.copy() for part in parts)
    return Solution(alpha, w, coef, {str(name): float(n) for name, n in solution.counters.items()}, str(solution.cap))


@contextmanager
def _threads(count: int) -> Iterator[None]:
    """Kernel matrices and BLAS both get `count` threads. With one, the caller has seen to BLAS."""
    with own_threads(count) if count > 1 else nullcontext(), blas_threads(count) if count > 1 else nullcontext():
        yield
