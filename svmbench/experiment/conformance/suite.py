"""Runs a solver on the cases just as an experiment would: isolated, and judged by the certificate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

from svmbench.config.sections import REFERENCE_SOLVER, Timing
from svmbench.core.multiclass import Task
from svmbench.core.problem import Problem, Solution
from svmbench.core.proposal import checked
from svmbench.experiment.assessment import Reference
from svmbench.experiment.conformance.cases import Case, cases_for, clouds, make_task
from svmbench.experiment.measure.diagnosis import diagnose
from svmbench.experiment.measure.fits import CertifiedFits
from svmbench.experiment.measure.tolerance import Attempt, Goal, ToleranceSearch
from svmbench.experiment.records.arrays import solution_key
from svmbench.isolation import Fit, Worker
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.driver import solve_task
from svmbench.solvers.registry import Options, get_solver

# Loose enough for a first-order method, and far tighter than any solver of a different problem gets.
TARGET = 1e-2
# A solver without α may be a deliberate approximation, such as SGD or one that penalises the intercept.
# Experiments rank those apart, and on awkward data it is enough for them to come this close.
NEAR_MISS = 0.2
MEMORY_MB = 2000
SHORT_SECONDS = 0.05


@dataclass(frozen=True)
class Check:
    """A `note` is a shortcoming that a sound solver may have."""

    name: str
    verdict: Literal["pass", "note", "fail"]
    explanation: tuple[str, ...] = ()


def check_solver(
    name: str, params: Mapping[str, Any], plugins: Sequence[str | Path], seconds: float, log: Path
) -> Iterator[Check]:
    """The checks as they finish. They stop if the plainest one gets no solution, as the rest would not."""
    with Worker(name, params, plugins, 1, MEMORY_MB, log) as worker:
        solver = find_solver(name)
        cases = cases_for(solver)
        check, model = _reaches_target(worker, cases[0], seconds)
        if model.detail.solutions is None:
            yield replace(check, explanation=check.explanation[:1])  # the case's advice is beside the point
            return
        yield check
        for case in cases[1:]:
            yield _reaches_target(worker, case, seconds)[0]
        task = cases[0].task
        if model.status == "finished":
            yield _repeats_itself(worker, task, model, seconds)
        start = model.detail.solutions[0]
        options = Options(model.tol, seconds, start, params=solver.resolve_params(params))
        yield _takes_a_start(worker, name, task, options)
        yield _watches_the_clock(worker, task)


def _reaches_target(worker: Worker, case: Case, seconds: float) -> tuple[Check, Attempt[Fit]]:
    optimum = solve_task(case.task, REFERENCE_SOLVER, gap=TARGET / 1000).solutions
    reference = Reference.of(case.task, optimum) if optimum else Reference()
    certified = CertifiedFits(worker, case.task, reference, seconds, Timing(), seed=0)
    attempt = cache(certified.attempt)
    # One of these usually passes, which saves the search for the quickest tolerance.
    for tol in (TARGET, TARGET / 100):
        if (first := attempt(tol, seconds)).status != "finished":
            break
        if Goal(TARGET).error(first) <= TARGET:
            return Check(case.name, "pass"), first
    [verdict] = ToleranceSearch(attempt, seconds).run([TARGET])
    if verdict.status == "solved":
        return Check(case.name, "pass"), verdict.model
    explanation = [f"{verdict.status}: {verdict.message}"]
    reached = Goal(TARGET).error(verdict.model)
    if solutions := verdict.model.detail.solutions:
        explanation.append(f"It came within {reached:.2g} of the optimum, and {TARGET:g} is needed.")
        explanation += diagnose(case.task.pairs[0].problem, solutions[0], TARGET)
    excused = not case.required or (case.awkward and verdict.model.gap is None and reached <= NEAR_MISS)
    return Check(case.name, "note" if excused else "fail", (*explanation, case.advice)), verdict.model


def _repeats_itself(worker: Worker, task: Task, model: Attempt[Fit], seconds: float) -> Check:
    name, again = "same seed, same solution", worker.fit(task, model.tol, seconds)
    if again.status == "timeout" or _key(again) == _key(model.detail):
        return Check(name, "pass")
    advice = "Draw random numbers from np.random.default_rng(options.seed), or no run can be reproduced."
    return Check(name, "fail", (again.message or "Two fits of one problem gave different solutions.", advice))


def _key(fit: Fit) -> str | None:
    return solution_key(fit.solutions) if fit.solutions else None


def _takes_a_start(worker: Worker, solver: str, task: Task, options: Options) -> Check:
    name = "warm start"
    outcome = worker.call(_solve, (solver, task.pairs[0].problem, options), options.time_limit, like=task)
    if outcome.value is not None:
        return Check(name, "pass")
    advice = "options.start is an earlier Solution, or None. A solver may ignore it."
    return Check(name, "fail", (f"{outcome.status}: {outcome.message}", advice))


def _solve(solver: str, problem: Problem, options: Options) -> Solution:
    return checked(get_solver(solver).function(problem, options), problem)


def _watches_the_clock(worker: Worker, like: Task) -> Check:
    check = Check("time limit", "pass")
    hard = make_task(*clouds(rows=400), 1e4, like.kernel, like.whole.loss)
    fit = worker.fit(hard, tol=1e-12, time_limit=SHORT_SECONDS)
    if fit.solutions is not None:
        return check
    advice = (
        "Return the best solution so far once options.time_limit seconds have passed. "
        "A fit that has to be killed leaves a row without a model."
    )
    return replace(check, verdict="note", explanation=(f"{fit.status}: {fit.message}", advice))
