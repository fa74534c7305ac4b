"""Run a solver until the certificate shows the target gap, continuing warm with a tighter `tol` each time."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real
from typing import Any, Protocol, TypeVar

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.certificate import Certificate, certify, relative_gap
from svmbench.core.compiled import clock
from svmbench.core.problem import Problem, Solution
from svmbench.core.task import JoinedBounds, StackedSolutions, Task, TaskCertificate, bound_pairs, total_counters
from svmbench.core.threads import own_threads
from svmbench.errors import InputError
from svmbench.solvers.calling import Call, propose
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.registry import Options, Solver

_TIGHTEST_TOL = 1e-15
_LEAST_TIGHTENING = 0.3  # a tolerance that has barely changed would give the same solution again
_TIGHTENED_ALONE = 0.2  # the share of the pairs up to which that is quicker than another call for all of them
_PATIENCE = 4  # attempts in a row that bring no progress, each with a tolerance far below the last
_COSTLY_SECONDS = 1.0  # where no time limit would end them, one such attempt without progress is enough
_NEARLY_ALL = 0.8  # of the time limit; a solver that stops short after this much has left itself time to return
_PROGRESS_SECONDS = 1.0  # between two lines about the pairs
_WORST_FIRST = ("unsupported", "error", "memory", "infeasible", "timeout", "inaccurate", "solved")

Progress = Callable[[str], None]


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
    counters: Mapping[str, float] = field(default_factory=dict)  # summed over the calls of the solver

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in Certificate.__dataclass_fields__ or hasattr(Certificate, name)):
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
        """−1 or +1 for each row; in regression, f + b."""
        decisions = self.decision_function(X)
        return decisions if self.is_regression else np.where(decisions > 0, 1, -1)


@dataclass(frozen=True)
class TaskResult:
    status: str  # the worst pair's
    message: str
    seconds: float
    solutions: Sequence[Solution] | None
    certificate: TaskCertificate | None
    counters: Mapping[str, float] = field(default_factory=dict)  # summed over the calls and the pairs

    def require_model(self) -> TaskCertificate:
        """The certificate, or the error that says why there is no model."""
        if self.certificate is None or self.certificate.infeasible:
            raise {"memory": MemoryError, "error": RuntimeError}.get(self.status, InputError)(self.message)
        return self.certificate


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
        return _refusal(problem, entry) or _solve(problem, entry, replace(options, start=start))


def solve_task(
    task: Task,
    solver: str = "auto",
    gap: float = 1e-4,
    time_limit: float | None = None,
    params: Mapping[str, Any] | None = None,
    threads: int = 1,
    seed: int = 0,
    start: Sequence[Solution] | None = None,
    progress: Progress | None = None,
) -> TaskResult:
    """`solve` for every pair of classes, within one time limit. `progress` gets a line of text now and then."""
    entry = find_solver(solver)
    options = _options(entry, gap, time_limit, params, threads, seed)
    if refusal := _refusal(task.whole, entry):
        return TaskResult(refusal.status, refusal.message, 0.0, None, None)
    with own_threads(threads):
        options = replace(options, starts=start)
        if entry.whole_task and task.n_pairs > 1:
            end = _solve_whole(task, entry, options, progress)
        else:
            end = _Attempts(solutions=[Solution()] * task.n_pairs, certificate=JoinedBounds(task))
        if end.status == "solved":
            end = _solve_remaining(task, entry, options, end, progress)
        if end.solutions is None:
            return TaskResult(end.status, end.message, end.seconds, None, None)
        certificate = end.certificate.certificate(end.solutions, gap)
    return TaskResult(end.status, end.message, end.seconds, end.solutions, certificate, dict(end.counters))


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


def _refusal(problem: Problem, solver: Solver) -> Result | None:
    if reason := solver.unsupported(problem):
        return Result("unsupported", reason)
    if reason := solver.unavailable():
        return Result("error", f"{solver.name} is not available: {reason}")
    return None


def _solve_whole(task: Task, solver: Solver, options: Options, progress: Progress | None) -> "_Attempts":
    """All pairs in one call, again and again until few enough fall short."""
    whole_call = Call(solver, task)

    def call(options: Options, last: Sequence[Solution] | None) -> Sequence[Solution]:
        return whole_call.solutions(whole_call(replace(options, starts=last or options.starts)))

    def judge(solutions: Sequence[Solution]) -> tuple[JoinedBounds, float]:
        joined = bound_pairs(task, solutions, options.tol)
        largest = float(np.nan_to_num(joined.gaps).max())
        are_few = np.count_nonzero(joined.gaps > options.tol) <= max(_TIGHTENED_ALONE * task.n_pairs, 1)
        return joined, min(largest, options.tol) if are_few else largest

    return _tighten(task.whole, solver, options, call, judge, progress)


def _solve_remaining(
    task: Task, solver: Solver, options: Options, so_far: "_Attempts", progress: Progress | None
) -> "_Attempts":
    """Each pair that is not yet within the gap, on its own. `so_far.certificate` collects their bounds."""
    joined, solutions, outcome = so_far.certificate, so_far.solutions or [], Result("solved")
    found, reported = {}, -math.inf
    for place in np.flatnonzero(~(joined.gaps <= options.tol)).tolist():
        is_begun = joined.gaps[place] > options.tol
        start = solutions[place] if is_begun else options.starts[place] if options.starts else None
        left = max(options.time_limit - so_far.seconds, 1e-9)
        own = replace(options, time_limit=left, start=start, starts=None)
        result = _solve(task.pair(place).problem, solver, own, progress if task.n_pairs == 1 else None, is_begun)
        so_far.seconds += result.seconds
        if result.certificate is None or result.solution is None:
            return _Attempts(result.status, result.message, so_far.seconds)
        joined.add(place, result.certificate)
        so_far.counters.update(result.counters)
        found[place], outcome = result.solution, worst([outcome, result])
        if progress and task.n_pairs > 1 and (clock() - reported > _PROGRESS_SECONDS or place + 1 == task.n_pairs):
            progress(f"{solver.name}: pair {place + 1:,} of {task.n_pairs:,} after {so_far.seconds:.3g} s")
            reported = clock()
    if not isinstance(solutions, StackedSolutions):
        solutions = tuple(found.get(place, solution) for place, solution in enumerate(solutions))
    elif found:
        solutions = solutions.updated(found)
    return replace(so_far, status=outcome.status, message=outcome.message, solutions=solutions)


def _solve(
    problem: Problem, solver: Solver, options: Options, progress: Progress | None = None, is_begun: bool = False
) -> Result:
    """`is_begun` if the solver has already fallen short at a `tol` of the target itself."""
    if problem.is_flat:
        solution = Solution(np.zeros(problem.n))
        return Result("solved", "", 0.0, solution, certify(problem, solution))
    lower_bound = cache(lambda: _lower_bound(problem, options))

    def call(options: Options, last: Sequence[Solution] | None) -> Sequence[Solution]:
        return [propose(solver, problem, replace(options, start=last[0]) if last else options)]

    def judge(solutions: Sequence[Solution]) -> tuple[Certificate, float]:
        found = certify(problem, solutions[0], options.tol)
        return found, relative_gap(found.primal, lower_bound()) if found.gap is None else found.gap

    end = _tighten(problem, solver, options, call, judge, progress, _LEAST_TIGHTENING if is_begun else 1.0)
    if end.solutions is None:
        return Result(end.status, end.message, end.seconds)
    suboptimality = end.reached if end.certificate.gap is None else None
    return Result(
        end.status, end.message, end.seconds, end.solutions[0], end.certificate, suboptimality, dict(end.counters)
    )


@dataclass
class _Attempts:
    """How the calls of a solver ended, and the best that they gave."""

    status: str = "solved"
    message: str = ""
    seconds: float = 0.0
    solutions: Sequence[Solution] | None = None
    certificate: Any = None
    reached: float = math.inf
    counters: Counter[str] = field(default_factory=Counter)


def _tighten(
    problem: Problem,
    solver: Solver,
    options: Options,
    call: Callable[[Options, Sequence[Solution] | None], Sequence[Solution]],
    judge: Callable[[Sequence[Solution]], tuple[Any, float]],
    progress: Progress | None,
    first_step: float = 1.0,
) -> _Attempts:
    """`call` goes on from the last solutions; `judge` gives their certificate and the gap that they reach."""
    target, limit = options.tol, options.time_limit
    options = replace(options, tol=target * first_step) if first_step < 1 else options
    best, last, idle = _Attempts(), None, 0
    while True:
        began = clock()
        try:
            last = call(options, last)
        except Exception as error:
            best.seconds += clock() - began
            return _after_failure(best, error, problem, solver, target)
        best.seconds += clock() - began
        best.counters.update(total_counters(last))
        certificate, reached = judge(last)
        if certificate.infeasible:
            message = "The classes can't be separated; use a finite C."
            return replace(best, status="infeasible", message=message, solutions=last, certificate=certificate)
        if progress:
            progress(f"{solver.name}: gap {reached:.2g} after {best.seconds:.3g} s")
        idle = 0 if reached < 0.9 * best.reached else idle + 1
        if reached <= best.reached:
            best = replace(best, solutions=last, certificate=certificate, reached=reached)
        if best.reached <= target:
            return best
        is_costly = math.isinf(limit) and clock() - began > _COSTLY_SECONDS
        cap = last.cap if isinstance(last, StackedSolutions) else next((each.cap for each in last if each.cap), "")
        if cap or best.seconds >= limit or idle >= (1 if is_costly else _PATIENCE) or options.tol <= _TIGHTEST_TOL:
            break
        step = 0.01 if idle else min(max(0.5 * target / reached, 0.01), _LEAST_TIGHTENING)
        options = replace(options, tol=options.tol * step, time_limit=limit - best.seconds)
    status = "inaccurate"
    if best.seconds >= (limit if cap else _NEARLY_ALL * limit):
        status, how = "timeout", "ran out of time"
    elif cap:
        how = f"stopped at its own limit ({cap})"
    else:
        how = "stopped improving" if idle else "was at its tightest tolerance"
    message = f"{solver.name} {how} at {best.reached:.2g}, short of {target:g}.{_scaling_hint(problem)}"
    return replace(best, status=status, message=message)


def _after_failure(best: _Attempts, error: Exception, problem: Problem, solver: Solver, target: float) -> _Attempts:
    is_memory = isinstance(error, MemoryError)
    cause = str(error) if is_memory else f"{type(error).__name__}: {error}{_scaling_hint(problem)}"
    if best.solutions is None:
        return replace(best, status="memory" if is_memory else "error", message=cause)
    message = (
        f"{solver.name} reached {best.reached:.2g}, short of {target:g}, and failed at a tighter tolerance. {cause}"
    )
    return replace(best, status="inaccurate", message=message)


def _lower_bound(problem: Problem, options: Options) -> float:
    """A certified lower bound on the optimum, to judge a solver that brings none."""
    reference = solve(problem, gap=options.tol / 20, time_limit=options.time_limit, threads=options.threads)
    return reference.dual or 0.0


def _scaling_hint(problem: Problem) -> str:
    largest = max(problem.X.max(), -problem.X.min())
    if problem.kernel.is_precomputed or largest <= 100:
        return ""
    return f" The features reach {largest:.3g}; scale them, for example to unit variance."
