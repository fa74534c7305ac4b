"""The suite behind `svmbench check`: small problems of every kind that a solver says it takes.

Each case is aimed at one mistake that solvers make. The solver runs on them just as in an experiment: isolated, and
judged by the certificate.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse

from svmbench.config.sections import REFERENCE_SOLVER, Timing
from svmbench.core.arrays import Array, dense
from svmbench.core.kernels import Kernel
from svmbench.core.losses import EPSILON_INSENSITIVE, LOSSES, REGRESSION_LOSSES
from svmbench.core.problem import Problem, Solution, checked
from svmbench.core.task import Task, balanced_weights
from svmbench.experiment.assessment import Reference
from svmbench.experiment.measure.diagnosis import diagnose
from svmbench.experiment.measure.fits import CertifiedFits
from svmbench.experiment.measure.tolerance import Attempt, Goal, ToleranceSearch
from svmbench.experiment.records.arrays import solution_key
from svmbench.isolation import Fit, Worker
from svmbench.solvers.calling import propose
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.driver import solve_task
from svmbench.solvers.registry import Options, Solver, get_solver

# None of these parameters is any library's default, so a solver that fails to pass one on is found out.
KERNELS = (
    Kernel("linear"),
    Kernel("rbf", gamma=0.9),
    Kernel("poly", gamma=0.6, degree=2, coef0=0.4),
    Kernel("precomputed"),
)


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    advice: str
    required: bool = True
    awkward: bool = False


def cases_for(solver: Solver) -> list[Case]:
    """The plainest comes first."""
    kernels = [kernel for kernel in KERNELS if solver.kernels is None or kernel.kind in solver.kernels]
    kernels = kernels or [Kernel(kind) for kind in solver.kernels or ()]
    losses = [(loss, False) for loss in LOSSES if loss in solver.losses]
    losses += [(loss, True) for loss in REGRESSION_LOSSES if loss in solver.losses and solver.regression]
    X, y = clouds()
    cases = [
        Case(
            f"{kernel.kind} kernel, {loss} loss{' on real targets' if regression else ''}",
            make_task(X, y, 0.5, kernel, loss, regression),
            "Take the kernel from problem.gram() or problem.kernel, and the bounds from problem.upper. "
            + ("With real targets, alpha is the signed β. " if regression else "")
            + "Say what the solver takes with register(kernels=..., losses=...).",
        )
        for loss, regression in losses
        for kernel in kernels
    ]
    awkward = [*_awkward_data(kernels[0], *losses[0])]
    if real := [loss for loss, regression in losses if regression]:
        awkward += _awkward_targets(kernels[0], real[0])
    if solver.whole_task and not losses[0][1]:
        awkward += _many_classes(kernels[0], losses[0][0])
    cases += [replace(case, awkward=True) for case in awkward]
    if solver.hard_margin:
        apart = X + 2 * y[:, None]
        advice = "With C = inf, problem.upper is infinite. If that is not taken, leave out hard_margin=True."
        cases.append(Case("hard margin", make_task(apart, y, math.inf, kernels[0], "hinge"), advice))
    return cases


def clouds(rows: int = 60, features: int = 4, positives: float = 0.5) -> tuple[Array, Array]:
    """Two overlapping Gaussian classes, in no order."""
    rng = np.random.default_rng(0)
    y = rng.permutation(np.where(np.arange(rows) < positives * rows, 1, -1))
    return rng.normal(size=(rows, features)) + y[:, None] / math.sqrt(features), y


def make_task(
    X: Array,
    y: Array,
    C: float,
    kernel: Kernel,
    loss: str,
    regression: bool = False,
    weights: Array | None = None,
    epsilon: float = 0.3,  # no library's default
) -> Task:
    """For regression, a wave along the first feature turns the labels into real targets."""
    labels = y + np.sin(2 * dense(X)[:, 0]) if regression else y
    tube = epsilon if loss == EPSILON_INSENSITIVE else None
    return Task(X @ X.T if kernel.is_precomputed else X, labels, C, kernel, weights, loss, tube, regression)


def _holed(X: Array) -> Array:
    return sparse.csr_array(np.where(np.abs(X) > 0.8, X, 0) * [1, 1, 1, 0])


def _awkward_targets(kernel: Kernel, loss: str) -> Iterator[Case]:
    X, y = clouds()
    yield Case(
        "real targets, sparse rows", make_task(_holed(X), y, 0.5, kernel, loss, True), "problem.X may be sparse."
    )
    yield Case(
        "real targets, row weights",
        make_task(X, y, 0.5, kernel, loss, True, np.geomspace(0.2, 5, len(y))),
        "Each row's penalty is problem.upper. Experiments don't weight real targets, and are not affected.",
        required=False,
    )
    for name, epsilon in {"no tube": 0.0, "wide tube": 1.5}.items() if loss == EPSILON_INSENSITIVE else ():
        task = make_task(X, y, 0.5, kernel, loss, True, epsilon=epsilon)
        yield Case(name, task, "The tube's half-width is problem.epsilon. It may be 0, or hold nearly every row.")


def _many_classes(kernel: Kernel, loss: str) -> Iterator[Case]:
    X, y = clouds()
    labels = np.array(["d", "a", "c", "b"])[2 * (y > 0) + (X[:, 0] > 0.3)]
    advice = (
        "whole_task returns a solution for each of task.pairs, in that order and on each pair's own rows. "
        "Each row's penalty is task.whole.upper, and task.codes holds its class, or −1 if it has no weight."
    )
    yield Case("four classes in one call", make_task(X, labels, 0.5, kernel, loss), advice)
    weights = balanced_weights(labels) * (labels != "c")
    yield Case("weighted classes in one call", make_task(_holed(X), labels, 0.5, kernel, loss, False, weights), advice)


def _awkward_data(kernel: Kernel, loss: str, regression: bool) -> Iterator[Case]:
    def task(X: Array, y: Array, C: float = 0.5, weights: Array | None = None) -> Task:
        return make_task(X, y, C, kernel, loss, regression, weights)

    X, y = clouds()
    rare = clouds(positives=0.2)
    yield Case(
        "sparse rows",
        task(_holed(X), y),
        "problem.X may be a SciPy CSR array, with empty rows and columns. problem.gram() is always dense.",
    )
    yield Case(
        "class weights",
        task(*rare, weights=balanced_weights(rare[1])),
        "Each row's penalty is problem.upper, which is C times its weight.",
    )
    yield Case(
        "row weights",
        task(X, y, weights=np.geomspace(0.2, 5, len(y))),
        "Each row's penalty is problem.upper. Experiments weight only whole classes, and are not affected.",
        required=False,
    )
    yield Case(
        "data far from the origin",
        task(rare[0] + 3, rare[1]),
        "The intercept is not penalised, so it is no constant feature, and the dual has Σαy = 0.",
    )
    yield Case("small C", task(X, y, C=0.02), "Here most α are at their upper bound, and few or none are free.")
    yield Case("large C", task(X, y, C=5), "A larger C makes the problem worse conditioned.")
    yield Case(
        "repeated and contradictory rows",
        task(np.vstack([X[:30], X[:30]]), np.concatenate([y[:30], y[:25], -y[25:30]])),
        "The kernel matrix is singular, and Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ can be 0.",
    )
    yield Case(
        "more features than rows",
        task(*clouds(rows=12, features=30), C=0.05),
        "problem.X has a row for each example; w has a value for each column.",
    )
    yield Case(
        "one feature, four rows",
        task(np.array([[-2.0], [-1], [1], [2]]), np.array([-1, -1, 1, 1])),
        "A batch or a working set may be larger than the problem. Beware of squeeze() on one column.",
    )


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
        options = Options(model.tol, seconds, start, params=solver.resolve_params(params), is_killable=True)
        yield _takes_a_start(worker, name, task, options)
        yield from _traces_solutions(worker, name, task, replace(options, start=None))
        yield _watches_the_clock(worker, task)


def _reaches_target(worker: Worker, case: Case, seconds: float) -> tuple[Check, Attempt[Fit]]:
    optimum = solve_task(case.task, REFERENCE_SOLVER, gap=TARGET / 1000).solutions
    reference = Reference.of(case.task, optimum) if optimum else Reference()
    certified = CertifiedFits(worker, case.task, reference, seconds, Timing(repeats=1), seed=0)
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
        explanation += diagnose(case.task.pair(0).problem, solutions[0], TARGET)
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
    return propose(get_solver(solver), problem, options)


def _traces_solutions(worker: Worker, solver: str, task: Task, options: Options) -> Iterator[Check]:
    """Nothing, for a solver that doesn't trace."""
    outcome = worker.call(_count_traced, (solver, task.pairs[0].problem, options), options.time_limit, like=task)
    if outcome.status == "error":
        advice = "options.trace takes a Solution like the one that the solver returns."
        yield Check("trace", "fail", (f"{outcome.status}: {outcome.message}", advice))
    elif outcome.value:
        yield Check("trace", "pass")


def _count_traced(solver: str, problem: Problem, options: Options) -> int:
    points: list[Solution] = []
    _solve(solver, problem, replace(options, trace=lambda solution: points.append(checked(solution, problem))))
    return len(points)


def _watches_the_clock(worker: Worker, like: Task) -> Check:
    check = Check("time limit", "pass")
    hard = make_task(*clouds(rows=400), 1e4, like.kernel, like.whole.loss, like.is_regression)
    fit = worker.fit(hard, tol=1e-12, time_limit=SHORT_SECONDS)
    if fit.solutions is not None:
        return check
    advice = (
        "Return the best solution so far once options.time_limit seconds have passed. "
        "A fit that has to be killed leaves a row without a model."
    )
    return replace(check, verdict="note", explanation=(f"{fit.status}: {fit.message}", advice))
