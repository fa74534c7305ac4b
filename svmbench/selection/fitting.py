"""One trial along the rising values of C, each fit starting from the last."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.problem import Problem, Solution
from svmbench.core.task import class_members, pair_rows
from svmbench.selection.grids import Search
from svmbench.solvers.discovery import find_solver
from svmbench.solvers.driver import Result, solve, worst
from svmbench.solvers.shared.path import FoldRows, Trial, rescaling


@dataclass(frozen=True)
class Prediction:
    decisions: Array | None  # f + b on the held-out rows, if there is a model
    status: str = "solved"
    message: str = ""
    support_fraction: float | None = None


class FoldFitter:
    """Fits and predicts trials on the rows of one matrix."""

    def __init__(self, X: Matrix, search: Search) -> None:
        self._X, self._search, self._Cs = X, search, search.rising_Cs
        path = find_solver(search.solver).path
        self._path = path(X) if path and search.loss == "hinge" else None

    def along_C(self, kernel: Kernel, fold: FoldRows, epsilon: float | None = None) -> Iterator[Prediction]:
        pairs = (pair_rows(*two) for two in combinations(class_members(fold.targets, fold.weights)[1], 2))
        trials = (Trial(fold.train[rows], y, fold.weights[rows], fold.held_out) for rows, y in pairs)
        for predictions in zip(*(self._pair_along_C(kernel, trial) for trial in trials), strict=True):
            columns, outcome = [one.decisions for one in predictions if one.decisions is not None], worst(predictions)
            decisions = np.array(columns).T if len(columns) == len(predictions) else None
            yield Prediction(decisions, outcome.status, outcome.message)

    def _pair_along_C(self, kernel: Kernel, trial: Trial) -> list[Prediction]:
        found: list[Prediction] = []
        if self._path is not None:
            limit = self._search.time_limit or float("inf")
            found += map(Prediction, self._path.follow(kernel, trial, self._Cs, self._search.gap, limit))
        if len(found) < len(self._Cs):
            found += self._certified(kernel, trial, self._Cs[len(found) :])
        # A larger C is only harder than one that ran out of time.
        return found + [Prediction(None, "timeout", found[-1].message)] * (len(self._Cs) - len(found))

    def _certified(self, kernel: Kernel, trial: Trial, Cs: list[float]) -> Iterator[Prediction]:
        search = self._search
        X = self._X[:, trial.rows] if kernel.kind == "precomputed" else self._X
        problem = Problem(X[trial.rows], trial.y, Cs[0], kernel, trial.weights, search.loss)
        held_out, result = X[trial.held_out], None
        for C in Cs:
            start = None if result is None else _warm_start(result, problem, C)
            problem = problem.with_C(C)
            result = solve(
                problem,
                search.solver,
                search.gap,
                search.time_limit,
                search.params,
                search.threads,
                start=start,
            )
            has_model = result.certificate is not None and result.status != "infeasible"
            decisions = result.decision_function(held_out) if has_model else None
            yield Prediction(decisions, result.status, result.message)
            if result.status == "timeout":
                return


def _warm_start(result: Result, problem: Problem, C: float) -> Solution | None:
    if result.status != "solved":
        return None
    alpha = result.alpha
    if alpha is not None:
        alpha = alpha * rescaling(C / problem.C, alpha.sum(), (2 / result.margin) ** 2)
    return Solution(alpha, result.w, result.coef)
