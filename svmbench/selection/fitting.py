"""The fits of one fold along the rising values of C, each starting from the last."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from svmbench.core.arrays import Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.losses import EPSILON_INSENSITIVE
from svmbench.core.problem import Solution
from svmbench.core.task import StackedSolutions, Task
from svmbench.selection.grids import Search
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.driver import TaskResult, solve_task
from svmbench.solvers.shared.path import FoldRows, Prediction, rescaling


class FoldFitter:
    """Fits and predicts folds of the rows of one matrix."""

    def __init__(self, X: Matrix, search: Search) -> None:
        self._X, self._search, self._Cs = X, search, search.rising_Cs
        path = find_solver(search.solver).path
        self._path = path(X) if path and search.loss in ("hinge", EPSILON_INSENSITIVE) else None

    def along_C(self, kernel: Kernel, fold: FoldRows, epsilon: float | None = None) -> Iterator[Prediction]:
        """One prediction for each of the search's rising values of C."""
        search, done = self._search, 0
        if self._path is not None:
            for prediction in self._path.follow(
                kernel, fold, self._Cs, epsilon, search.gap, search.time_limit or math.inf
            ):
                done += 1
                yield prediction
        if done < len(self._Cs):
            yield from self._certified(kernel, fold, self._Cs[done:], epsilon)

    def _certified(
        self, kernel: Kernel, fold: FoldRows, Cs: list[float], epsilon: float | None
    ) -> Iterator[Prediction]:
        search = self._search
        X = self._X[:, fold.train] if kernel.is_precomputed else self._X
        task = Task(X[fold.train], fold.targets, Cs[0], kernel, fold.weights, search.loss, epsilon, search.regression)
        held_out, result = X[fold.held_out], None
        for C in Cs:
            if result is not None and result.status == "timeout":  # a larger C is only harder
                yield Prediction(None, None, result.status, result.message)
                continue
            start = None if result is None else _warm_start(result, task, C)
            task = task.with_C(C)
            result = solve_task(
                task, search.solver, search.gap, search.time_limit, search.params, search.threads, start=start
            )
            if (found := result.certificate) is None or found.infeasible:
                yield Prediction(None, None, result.status, result.message)
            else:
                decisions = found.predictor.pair_decisions(held_out)
                yield Prediction(decisions, found.n_nonzero / len(fold.train), result.status, result.message)


def _warm_start(result: TaskResult, task: Task, C: float) -> Sequence[Solution] | None:
    solutions, certificate = result.solutions, result.certificate
    if result.status != "solved" or solutions is None or certificate is None:
        return None
    squared_norms = np.square(2 / certificate.margins)
    factors = rescaling(C / task.whole.C, certificate.duals + squared_norms / 2, squared_norms)
    if isinstance(solutions, StackedSolutions):
        return replace(solutions, alpha=solutions.alpha * task.pairing.spread(factors))
    return [
        solution if solution.alpha is None else replace(solution, alpha=solution.alpha * factor)
        for solution, factor in zip(solutions, factors, strict=True)
    ]
