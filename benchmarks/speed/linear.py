"""Linear problems. These peers can't be stopped, so every fit runs in a worker that can be killed."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.speed.datasets import Case
from benchmarks.speed.tables import Row, Target, show
from benchmarks.speed.timing import GAP, TIME_RATIO
from svmbench import Kernel
from svmbench.config.sections import Timing
from svmbench.core.multiclass import Task
from svmbench.experiment.assessment import Reference
from svmbench.experiment.measure.fits import CertifiedFits
from svmbench.experiment.measure.tolerance import Attempt, Goal, ToleranceSearch
from svmbench.isolation import Fit, Worker
from svmbench.solvers.driver import solve_task
from svmbench.solvers.registry import get_solver

EXACT = [Case(name, C, Kernel()) for name in ("magic", "a9a", "w8a", "reuters", "ijcnn1") for C in (0.01, 1, 100)]
EXACT += [Case(name, 1, Kernel()) for name in ("mushrooms", "svmguide1")]
ROUGH = [Case(name, 1, Kernel()) for name in ("magic", "a9a", "w8a", "reuters", "ijcnn1", "svmguide1", "banana")]
ROUGH_GAP = 1e-2
LIMIT_SECONDS = 10  # a longer one could only raise the ratio
_INTERCEPTS = [{"intercept_scaling": scaling} for scaling in (1.0, 3.0, 10.0)]  # each converges more slowly
_SCHEDULES = [{"learning_rate": rate, "average": on} for rate, on in product(("invscaling", "optimal"), (True, False))]
_LOOSE_START = 1000  # times the gap: LIBLINEAR's own default tolerance
_LONG_SECONDS = 5  # after an attempt this long, a peer's slower variants are not tried
_MEMORY_MB = 8000


def linear(folder: Path | None) -> None:
    peers = [name for name in ("liblinear", "rehline") if not get_solver(name).unavailable()]

    def measure(case: Case) -> Row:
        task = case.task(folder)
        # Ours must certify its gap, while the peers only have to be that close to the optimum.
        times = {"auto": _seconds(task, "auto", [{}], Goal(GAP), LIMIT_SECONDS)}
        best = math.inf
        for peer in peers:
            limit = min(LIMIT_SECONDS, _worth_waiting(best))
            best = min(best, _seconds(task, peer, _INTERCEPTS, Goal(GAP, True), limit, _LOOSE_START))
        return case, times | {
            "best peer": best if best < math.inf else math.nan,
            f"best peer or {LIMIT_SECONDS} s": min(best, LIMIT_SECONDS),
        }

    targets = (Target("auto", peer, 2) for peer in ("best peer", f"best peer or {LIMIT_SECONDS} s"))
    show(f"`auto`, and the faster of {' and '.join(peers)}", map(measure, EXACT), *targets)


def subgradient(folder: Path | None) -> None:
    def measure(case: Case) -> Row:
        task, goal = case.task(folder), Goal(ROUGH_GAP, by_suboptimality=True)
        entrants: dict[str, Sequence[Mapping[str, Any]]] = {"subgradient": [{}], "sgd": _SCHEDULES}
        times = {name: _seconds(task, name, variants, goal, 10) for name, variants in entrants.items()}
        return case, {name: seconds if seconds < math.inf else math.nan for name, seconds in times.items()}

    show(f"To suboptimality {ROUGH_GAP:g}", map(measure, ROUGH), Target("subgradient", "sgd", 2))


def _worth_waiting(best: float) -> float:
    return 1.5 * best + 0.05


def _seconds(
    task: Task, solver: str, variants: Sequence[Mapping[str, Any]], goal: Goal, limit: float, tol_scale: float = 1
) -> float:
    """The fastest variant's time. One that can't beat an earlier one is cut short."""
    reference, best = Reference.of(task, solve_task(task, gap=1e-7).solutions or ()), math.inf
    for params in variants:
        limit = min(limit, _worth_waiting(best))
        with TemporaryDirectory() as logs, Worker(solver, params, (), 1, _MEMORY_MB, Path(logs, "log")) as worker:
            certified = CertifiedFits(
                worker, task, reference, limit, Timing(repeats=5, repeat_below=0.3), 0, goal.target
            )

            def attempt(tol: float, seconds: float, certified: CertifiedFits = certified) -> Attempt[Fit]:
                return replace(certified.attempt(tol * tol_scale, seconds), tol=tol)

            search = ToleranceSearch(attempt, limit, TIME_RATIO)
            if found := search.fastest(goal):
                best = min(best, certified.times(replace(found, tol=found.tol * tol_scale), goal).seconds_low)
        if variants is _INTERCEPTS and max(each.seconds for each in search.attempts) > _LONG_SECONDS:
            break
    return best
