"""Run a solver until the certificate shows the target gap, continuing warm with a tighter `tol` each time."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Protocol, TypeVar

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.certificate import Certificate, certify, relative_gap
from svmbench.core.problem import Problem, Solution, checked
from svmbench.core.task import Task, TaskCertificate, join_certificates
from svmbench.core.threads import own_threads
from svmbench.errors import InputError
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.registry import Options, Solver

_TIGHTEST_TOL = 1e-15
_PATIENCE = 4  # attempts in a row that bring no progress, each with a tolerance far below the last
_COSTLY_SECONDS = 1.0  # one such attempt without progress is enough
_WORST_FIRST = ("unsupported", "error", "memory", "infeasible", "timeout", "inaccurate", "solved")


class _HasStatus(Protocol):
    @property
    def status(self) -> str: ...


Outcome = TypeVar("Outcome", bound=_HasStatus)


@dataclass(frozen=True)
class Result:
    """What a solver reached. It also has every attribute of its `Certificate`; without one they are None."""

    status: str
    message: str = ""
    seconds: float = 0.0  # the solver's own, without imports, compilation and the certificate
    solution: Solution | None = None
    certificate: Certificate | None = None
    suboptimality: float | None = None  # takes the place of the gap for a solver that returns no α

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in Certificate.__annotations__ or hasattr(Certificate, name)):
            raise AttributeError(f"A Result has no attribute {name!r}.")
        return None if self.certificate is None else getattr(self.certificate, name)

    def __repr__(self) -> str:
        shown = ("status", "primal", "dual", "gap", "seconds", "n_support", "message")
        return f"Result({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    def decision_function(self, X: Any) -> Array:
        if self.certificate is None or self.status == "infeasible":
            raise InputError(f"There is no model, as the status is {self.status!r}. {self.message}")
        return self.certificate.decision_function(X)

    def predict(self, X: Any) -> Array:
        return np.where(self.decision_function(X) > 0, 1, -1)


@dataclass(frozen=True)
class TaskResult:
    status: str  # the worst pair's
    message: str
    seconds: float
    solutions: tuple[Solution, ...] | None
    certificate: TaskCertificate | None


def solve(
    problem: Problem,
    solver: str = "auto",
    gap: float = 1e-4,
    time_limit: float | None = None,
    params: Mapping[str, Any] | None = None,
    threads: int = 1,
    seed: int = 0,
    start: Solution | None = None,
) -> Result:
    """Solve to a certified gap. A failure of the solver is a status, not an exception."""
    entry = find_solver(solver)
    options = _options(entry, gap, time_limit, params, threads, seed)
    with own_threads(threads):
        return _solve(problem, entry, replace(options, start=start))


def solve_task(
    task: Task,
    solver: str = "auto",
    gap: float = 1e-4,
    time_limit: float | None = None,
    params: Mapping[str, Any] | None = None,
    threads: int = 1,
    seed: int = 0,
    start: Sequence[Solution] | None = None,
) -> TaskResult:
    """`solve` for every pair of classes, within one time limit."""
    entry = find_solver(solver)
    options = _options(entry, gap, time_limit, params, threads, seed)
    results: list[Result] = []
    seconds = 0.0
    with own_threads(threads):
        for place, pair in enumerate(task.pairs):
            left = max(options.time_limit - seconds, 1e-9)
            result = _solve(
                pair.problem, entry, replace(options, time_limit=left, start=start[place] if start else None)
            )
            seconds += result.seconds
            if result.certificate is None:
                return TaskResult(result.status, result.message, seconds, None, None)
            results.append(result)
    outcome = worst(results)
    solutions = tuple(result.solution for result in results if result.solution)
    certificate = join_certificates(task, [result.certificate for result in results if result.certificate])
    return TaskResult(outcome.status, outcome.message, seconds, solutions, certificate)


def worst(outcomes: Sequence[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: _WORST_FIRST.index(outcome.status))


def _options(
    solver: Solver,
    gap: float,
    time_limit: float | None,
    params: Mapping[str, Any] | None,
    threads: int,
    seed: int,
) -> Options:
    if not (isinstance(gap, Real) and 0 < gap < 1):
        raise InputError(f"gap must be between 0 and 1, not {gap!r}.")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"time_limit must be a positive number of seconds, not {time_limit!r}.")
    if not (isinstance(threads, int | np.integer) and threads >= 1):
        raise InputError(f"threads must be a whole number from 1 up, not {threads!r}.")
    return Options(gap, time_limit or math.inf, None, seed, threads, solver.resolve_params(params))


def _solve(problem: Problem, solver: Solver, options: Options) -> Result:
    if reason := solver.unsupported(problem):
        return Result("unsupported", reason)
    if reason := solver.unavailable():
        return Result("error", f"{solver.name} is not available: {reason}")
    target, limit = options.tol, options.time_limit
    best, shortfall = Result("error"), math.inf
    seconds, idle, lower_bound = 0.0, 0, None
    while True:
        began = time.perf_counter()
        try:
            try:
                solution = _propose(problem, solver, options)
            finally:
                seconds += time.perf_counter() - began
        except Exception as error:
            if best.certificate is None:
                return _failure(problem, error, seconds)
            break
        certificate = certify(problem, solution, target)
        if certificate.infeasible:
            return Result(
                "infeasible",
                "The classes can't be separated; use a finite C.",
                seconds,
                solution,
                certificate,
            )
        if certificate.gap is None:
            lower_bound = _lower_bound(problem, options) if lower_bound is None else lower_bound
            reached = relative_gap(certificate.primal, lower_bound)
        else:
            reached = certificate.gap
        idle = 0 if reached < 0.9 * shortfall else idle + 1
        if reached <= shortfall:
            suboptimality = reached if certificate.gap is None else None
            best, shortfall = Result("solved", "", seconds, solution, certificate, suboptimality), reached
        if shortfall <= target:
            return best
        is_stuck = idle >= _PATIENCE or (idle and time.perf_counter() - began > _COSTLY_SECONDS)
        if seconds >= limit or is_stuck or options.tol <= _TIGHTEST_TOL:
            break
        step = 0.01 if idle else min(max(0.5 * target / reached, 0.01), 0.3)
        options = replace(options, tol=options.tol * step, time_limit=limit - seconds, start=solution)
    status, how = ("timeout", "ran out of time") if seconds >= limit else ("inaccurate", "stopped improving")
    message = f"{solver.name} {how} at {shortfall:.2g}, short of {target:g}.{_scaling_hint(problem)}"
    return replace(best, status=status, message=message, seconds=seconds)


def _failure(problem: Problem, error: Exception, seconds: float) -> Result:
    if isinstance(error, MemoryError):
        return Result("memory", str(error), seconds)
    return Result("error", f"{type(error).__name__}: {error}{_scaling_hint(problem)}", seconds)


def _propose(problem: Problem, solver: Solver, options: Options) -> Solution:
    """One call of the solver, which never sees the rows that have no weight."""
    if problem.weights.all():
        return checked(solver.function(problem, options), problem)
    rows = np.flatnonzero(problem.weights)
    alpha = options.start.alpha if options.start else None
    start = None if alpha is None else Solution(alpha[rows])
    solution = _propose(problem.subset(rows), solver, replace(options, start=start))

    def in_place(values: Array | None) -> Array | None:
        return None if values is None else np.bincount(rows, values, problem.n)

    return Solution(in_place(solution.alpha), solution.w, in_place(solution.coef))


def _lower_bound(problem: Problem, options: Options) -> float:
    """A certified lower bound on the optimum, to judge a solver that brings none."""
    reference = solve(problem, gap=options.tol / 20, time_limit=options.time_limit, threads=options.threads)
    return reference.dual or 0.0


def _scaling_hint(problem: Problem) -> str:
    largest = max(problem.X.max(), -problem.X.min())
    if problem.kernel.kind == "precomputed" or largest <= 100:
        return ""
    return f" The features reach {largest:.3g}; scale them, for example to unit variance."
