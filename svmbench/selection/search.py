"""Cross-validation over a grid of kernels and values of C."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix, as_rows, as_weights
from svmbench.core.kernels import Kernel
from svmbench.core.multiclass import balanced_weights, class_members
from svmbench.core.threads import own_threads
from svmbench.core.voting import class_scores, pair_rows, winners
from svmbench.errors import InputError
from svmbench.selection.folds import Fold
from svmbench.selection.grids import Search
from svmbench.selection.path import Predictor
from svmbench.selection.scores import SCORES
from svmbench.solvers.driver import worst
from svmbench.solvers.shared.path import Trial

# Given the rows to train on and those held out, their features, with everything fitted on the first alone.
Preprocess = Callable[[Array, Array], tuple[Matrix, Matrix]]
_TIE = 1e-12  # the same fold scores, added up in another order


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    C: float
    scores: tuple[float, ...]  # one for each fold; NaN where there was no model
    status: str  # the worst fit's
    message: str = ""

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def std(self) -> float:
        return float(np.std(self.scores))

    @property
    def parameters(self) -> dict[str, float]:
        """The numeric parameters, each smaller for a simpler model, in the order in which they break ties."""
        given = self.kernel.parameters
        values = {"C": self.C, **{name: given.get(name) for name in ("degree", "gamma", "coef0")}}
        return {name: value for name, value in values.items() if isinstance(value, float | int)}


@dataclass(frozen=True)
class Selection:
    best: Candidate
    candidates: tuple[Candidate, ...]
    on_edge: tuple[str, ...]
    seconds: float


@dataclass(frozen=True)
class _FoldTask:
    """One fold: a trial for each pair of classes, and the right answers on its held-out rows."""

    train: Array
    train_weights: Array
    n_classes: int
    trials: list[Trial]
    truth: Array
    weights: Array


def cross_validate(
    X: Matrix | None,
    labels: Array,
    folds: Sequence[Fold],
    search: Search,
    preprocess: Preprocess | None = None,
    weights: Array | None = None,
    class_weights: Array | None = None,
) -> Selection:
    """With `preprocess`, each fold has its own features and `X` is not used.

    `weights` count as copies of a row, in fitting and in scoring. `class_weights`, also one for each row,
    count only in fitting.
    """
    began = time.perf_counter()
    weights = as_weights(weights, len(labels))
    class_weights = as_weights(class_weights, len(labels))
    kernels = list(dict.fromkeys(search.kernels))
    results: dict[Kernel, list[list[Candidate]]] = {kernel: [] for kernel in kernels}
    with own_threads(search.threads):
        for features, rows, own_folds in _feature_sets(X, len(labels), folds, preprocess):
            predictor = Predictor(features, search)
            tasks = [_fold_task(labels[rows], weights[rows], class_weights[rows], fold, search) for fold in own_folds]
            for kernel in kernels:
                results[kernel] += [_score_fold(task, kernel, features, predictor, search) for task in tasks]
    candidates = tuple(_joined(same) for by_fold in results.values() for same in zip(*by_fold, strict=True))
    best = choose(candidates, search.rule)
    return Selection(best, candidates, on_edge(best, candidates), time.perf_counter() - began)


def choose(candidates: Sequence[Candidate], rule: str) -> Candidate:
    """The simplest candidate with the best score, or by `one-se` within one standard error of it."""
    ordered = sorted(candidates, key=lambda candidate: tuple(candidate.parameters.values()))
    scored = [candidate for candidate in ordered if not math.isnan(candidate.mean)]
    if not scored:
        if ordered[0].status == "infeasible":
            return ordered[0]
        kind = MemoryError if ordered[0].status == "memory" else InputError
        raise kind(f"No candidate could be cross-validated. {ordered[0].message}")
    best = max(scored, key=lambda candidate: candidate.mean)
    allowance = best.std / math.sqrt(max(len(best.scores) - 1, 1)) if rule == "one-se" else 0.0
    return next(candidate for candidate in scored if candidate.mean >= best.mean - allowance - _TIE)


def on_edge(best: Candidate, candidates: Sequence[Candidate]) -> tuple[str, ...]:
    """The parameters, of C and gamma, whose grid might hold a better value if it went further."""
    edges = []
    for name in ("C", "gamma"):
        grid = sorted({other.parameters[name] for other in candidates if name in other.parameters})
        value = best.parameters.get(name, math.inf)
        if len(grid) > 1 and math.isfinite(value) and value in (grid[0], grid[-1]):
            edges.append(name)
    return tuple(edges)


def _feature_sets(
    X: Matrix | None, n: int, folds: Sequence[Fold], preprocess: Preprocess | None
) -> Iterator[tuple[Matrix, Array, Sequence[Fold]]]:
    """Each matrix of features, the rows that it holds, and the folds that share it."""
    if preprocess is None:
        yield as_rows(X), np.arange(n), folds
        return
    for train, held_out in folds:
        parts = preprocess(train, held_out)
        features = as_rows(sparse.vstack(parts) if sparse.issparse(parts[0]) else np.vstack(parts))
        places = np.arange(features.shape[0])
        yield features, np.concatenate([train, held_out]), [(places[: len(train)], places[len(train) :])]


def _fold_task(labels: Array, weights: Array, class_weights: Array, fold: Fold, search: Search) -> _FoldTask:
    train, held_out = fold
    if not weights[held_out].any():
        raise InputError("A fold holds out no row with a positive weight; use fewer folds.")
    fitted = weights[train] * class_weights[train]
    fitted = balanced_weights(labels[train], fitted) if search.balanced else fitted
    classes, members = class_members(labels[train], fitted)
    pairs = (pair_rows(*two) for two in combinations(members, 2))
    trials = [Trial(train[rows], y, fitted[rows], held_out) for rows, y in pairs]
    found, codes = np.unique(labels[held_out], return_inverse=True)
    places = np.where(np.isin(found, classes), np.searchsorted(classes, found), -1 - np.arange(len(found)))
    return _FoldTask(train, weights[train], len(classes), trials, places[codes], weights[held_out])


def _score_fold(task: _FoldTask, kernel: Kernel, X: Matrix, predictor: Predictor, search: Search) -> list[Candidate]:
    """Each C's result in one fold."""
    is_scaled = kernel.parameters.get("gamma") == "scale"
    resolved = kernel.resolved(X[task.train], task.train_weights) if is_scaled else kernel
    by_pair = [predictor.along_C(resolved, trial) for trial in task.trials]
    candidates = []
    for C, predictions in zip(search.rising_Cs, zip(*by_pair, strict=True), strict=True):
        columns = [prediction.decisions for prediction in predictions if prediction.decisions is not None]
        score = math.nan
        if len(columns) == len(predictions):
            scores = class_scores(np.array(columns).T, task.n_classes)
            score = SCORES[search.score](
                task.truth, scores if search.score == "roc_auc" else winners(scores), task.weights
            )
            if math.isnan(score):
                raise InputError(f"A fold holds out only one class, so it has no {search.score}.")
        outcome = worst(predictions)
        candidates.append(Candidate(kernel, C, (score,), outcome.status, outcome.message))
    return candidates


def _joined(folds: Sequence[Candidate]) -> Candidate:
    outcome = worst(folds)
    scores = tuple(score for fold in folds for score in fold.scores)
    return Candidate(outcome.kernel, outcome.C, scores, outcome.status, outcome.message)
