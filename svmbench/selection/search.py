"""Cross-validation over a grid of kernels, C and epsilon, and the choice among them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix, as_rows, as_weights
from svmbench.core.kernels import Kernel
from svmbench.core.model import class_scores, winners
from svmbench.core.task import balanced_weights, class_members
from svmbench.core.threads import own_threads
from svmbench.errors import InputError
from svmbench.selection.fitting import FoldFitter, Prediction
from svmbench.selection.folds import Fold
from svmbench.selection.grids import Search
from svmbench.selection.scores import balanced_accuracy, mean_and_spread, roc_auc
from svmbench.solvers.driver import worst
from svmbench.solvers.shared.path import FoldRows

# Given the rows to train on and those held out, their features, with everything fitted on the first alone.
Preprocess = Callable[[Array, Array], tuple[Matrix, Matrix]]

_TIE = 1e-12  # the same fold scores, added up in another order
_CLEAR = 3.0  # standard errors; the best of a hundred candidates often leads by two on pure noise
_FEW_FOUND = 0.25  # a model that finds fewer of the rows outside the largest class has all but given them up
_EVEN = 1.02  # classes this close in size leave accuracy nothing to gain from the largest


@dataclass(frozen=True)
class HeldOut:
    """What one candidate gave for the held-out rows of one fold."""

    status: str
    message: str
    support_fraction: float | None
    score: float = math.nan  # if there is no model, it stays NaN and the arrays stay None
    predicted: Array | None = None  # classes only
    decisions: Array | None = None  # see `own_decisions`


@dataclass(frozen=True)
class Candidate:
    kernel: Kernel
    C: float
    scores: tuple[float, ...]  # one for each fold; NaN where there was no model
    status: str  # the worst fit's
    message: str = ""
    epsilon: float | None = None
    support_fraction: float | None = None
    folds: tuple[HeldOut, ...] = field(default=(), compare=False, repr=False)

    @property
    def mean(self) -> float:
        return float(np.mean(self.scores))

    @property
    def std(self) -> float:
        return float(np.std(self.scores))

    @property
    def parameters(self) -> dict[str, float]:
        """The numeric parameters, in the order in which they break ties. The smaller value wins."""
        given = self.kernel.parameters
        values = {"C": self.C, **{name: given.get(name) for name in ("degree", "gamma", "coef0")}}
        values["epsilon"] = self.epsilon
        return {name: value for name, value in values.items() if isinstance(value, float | int)}


@dataclass(frozen=True)
class Selection:
    best: Candidate
    candidates: tuple[Candidate, ...]
    on_edge: tuple[str, ...]
    seconds: float
    measure: str  # the score that decided, and that the candidates hold
    balanced: bool  # the candidates were fitted with balanced class weights, and the chosen model must be too
    held_out: Array  # the rows of the candidates' `folds`, one fold after another


def cross_validate(
    X: Matrix | None,
    labels: Array,
    folds: Sequence[Fold],
    search: Search,
    preprocess: Preprocess | None = None,
    weights: Array | None = None,
    class_weights: Array | None = None,
    *,
    keep_decisions: bool = False,
    progress: Callable[[str], None] | None = None,
    map_folds: Callable[..., Iterable[Any]] = map,
) -> Selection:
    """With `preprocess`, each fold has its own features, `X` is not used, and `map_folds` may share out the folds.

    `weights` count as copies of a row, in fitting and in scoring. `class_weights`, also one for each row,
    count only in fitting.

    For classes, the score `auto` is accuracy, unless its winner does little more than guess the largest class.
    Then balanced accuracy decides, if it finds a candidate that clearly beats chance. With a rare class, often no
    unweighted candidate predicts that class at all, so the grid is tried with balanced weights too.
    """
    began = time.perf_counter()
    truth = labels if search.regression else np.unique(labels, return_inverse=True)[1]
    rows = _Rows(truth, as_weights(weights, len(labels)), as_weights(class_weights, len(labels)))
    if not search.regression:
        class_members(labels, rows.weights * rows.class_weights)  # refuses one class, and too many
    folds = _scorable(folds, rows, search)
    held_out = np.concatenate([fold[1] for fold in folds])

    def run(search: Search) -> list[Candidate]:
        score = partial(_score_folds, search, keep_decisions, progress)
        return _joined(search, list(map_folds(score, _feature_sets(X, rows, folds, preprocess))))

    candidates, measure, balanced = run(search), search.measure, search.balanced
    best = choose(candidates, search.rule)
    if search.score == "auto" and not search.regression and _guesses_largest_class(best, rows[held_out]):
        grids = {balanced: [_by_balanced_accuracy(candidate, rows, folds) for candidate in candidates]}
        if not balanced and (rows.class_weights == 1).all():
            grids[True] = run(replace(search, score="balanced_accuracy", balanced=True))
        rivals = {is_weighted: choose(grid, search.rule) for is_weighted, grid in grids.items()}
        is_weighted = max(rivals, key=lambda key: rivals[key].mean)
        if _beats_chance(rivals[is_weighted], rows[held_out]):
            best, candidates = rivals[is_weighted], grids[is_weighted]
            measure, balanced = "balanced_accuracy", is_weighted
    kept = tuple(replace(candidate, folds=()) for candidate in candidates)
    return Selection(best, kept, on_edge(best, kept), time.perf_counter() - began, measure, balanced, held_out)


def choose(candidates: Sequence[Candidate], rule: str) -> Candidate:
    """The simplest candidate with the best score, or by `one-se` within one standard error of it.

    A kind of kernel counts as simpler than those that come after it.
    """
    kinds = [candidate.kernel.kind for candidate in candidates]
    ordered = sorted(candidates, key=lambda one: (kinds.index(one.kernel.kind), *one.parameters.values()))
    scored = [candidate for candidate in ordered if not math.isnan(candidate.mean)]
    if not scored:
        if ordered[0].status == "infeasible":
            return ordered[0]
        kind = MemoryError if ordered[0].status == "memory" else InputError
        raise kind(f"No candidate could be cross-validated. {ordered[0].message}")
    best = max(scored, key=lambda candidate: candidate.mean)
    allowance = best.std / math.sqrt(max(len(best.scores) - 1, 1)) if rule == "one-se" else 0.0
    return next(candidate for candidate in scored if candidate.mean >= best.mean - allowance - _TIE * abs(best.mean))


def on_edge(best: Candidate, candidates: Sequence[Candidate]) -> tuple[str, ...]:
    """The parameters, of C and gamma, whose grid might hold a better value if it went further."""
    edges = []
    same_kind = [other.parameters for other in candidates if other.kernel.kind == best.kernel.kind]
    for name in ("C", "gamma"):
        grid = sorted({parameters[name] for parameters in same_kind if name in parameters})
        value = best.parameters.get(name, math.inf)
        if len(grid) > 1 and math.isfinite(value) and value in (grid[0], grid[-1]):
            edges.append(name)
    return tuple(edges)


def own_decisions(decisions: Array, trained: Array, truth: Array, n_classes: int) -> Array:
    """From the decisions of all pairs of the `trained` classes, those of each row's true class with each other.

    The later class of a pair is positive. A pair without a model has NaN.
    """
    pairs = np.full((n_classes, n_classes), -1)
    first, second = (trained[places] for places in np.triu_indices(len(trained), 1))
    pairs[first, second] = pairs[second, first] = np.arange(len(first))
    columns = pairs[truth]
    return np.where(columns < 0, np.nan, np.take_along_axis(decisions, columns, axis=1)).astype(np.float32)


@dataclass(frozen=True)
class _Rows:
    truth: Array  # classes counted from 0, or real targets
    weights: Array
    class_weights: Array

    def __getitem__(self, rows: Array) -> "_Rows":
        return _Rows(self.truth[rows], self.weights[rows], self.class_weights[rows])


@dataclass(frozen=True)
class _FeatureSet:
    """One matrix of features, and the folds that share it."""

    X: Matrix
    rows: _Rows
    folds: Sequence[Fold]


class _FoldScorer:
    """One fold: what is fitted in it, and how predictions for its held-out rows are scored."""

    def __init__(self, rows: _Rows, fold: Fold, search: Search, keep_decisions: bool) -> None:
        train, held_out = fold
        self._all, self._held_out, self._search, self._keep = rows, rows[held_out], search, keep_decisions
        weights = rows.weights[train] * rows.class_weights[train]
        if search.balanced and not search.regression:
            weights = balanced_weights(rows.truth[train], weights)
        train, weights = train[weights > 0], weights[weights > 0]
        if search.regression:
            self._mean, spread = mean_and_spread(rows.truth[train], weights)
            self._spread = spread if search.scale_target else 1.0
            targets = (rows.truth[train] - self._mean) / self._spread
        else:
            self._classes, targets = np.unique(rows.truth[train], return_inverse=True)
        self.fitted = FoldRows(train, targets, weights, held_out)

    def along_C(self, fitter: FoldFitter, kernel: Kernel, epsilon: float | None) -> Iterable[HeldOut]:
        if not self._search.regression and len(self._classes) == 1:  # the others lie wholly in the held-out rows
            only_class = Prediction(np.zeros((len(self.fitted.held_out), 1)))
            return [self._scored(only_class)] * len(self._search.rising_Cs)
        return map(self._scored, fitter.along_C(kernel, self.fitted, epsilon))

    def _scored(self, prediction: Prediction) -> HeldOut:
        outcome = partial(HeldOut, prediction.status, prediction.message, prediction.support_fraction)
        decisions, truth, weights = prediction.decisions, self._held_out.truth, self._held_out.weights
        score = self._search.scores[self._search.measure]
        if decisions is None:
            return outcome()
        if self._search.regression:
            return outcome(score(truth, self._mean + self._spread * decisions.ravel(), weights))
        scores = class_scores(decisions, max(len(self._classes), 2))
        predicted = self._classes[winners(scores)].astype(np.int16)
        own = own_decisions(decisions, self._classes, truth, self._all.truth.max() + 1) if self._keep else None
        if score is roc_auc:
            columns = np.where(np.isin(truth, self._classes), np.searchsorted(self._classes, truth), -1 - truth)
            return outcome(score(columns, scores, weights), predicted, own)
        return outcome(score(truth, predicted, weights), predicted, own)


def _scorable(folds: Sequence[Fold], rows: _Rows, search: Search) -> Sequence[Fold]:
    fitted = rows.weights * rows.class_weights
    if not folds or not all(fitted[train].any() and rows.weights[held_out].any() for train, held_out in folds):
        raise InputError("A fold trains on or holds out no row with a positive weight; use fewer folds.")
    if search.score != "roc_auc":
        return folds
    mixed = [fold for fold in folds if np.ptp(rows.truth[fold[1]][rows.weights[fold[1]] > 0])]
    if not mixed:
        raise InputError("Every fold holds out only one class, so there is no roc_auc.")
    return mixed


def _feature_sets(
    X: Matrix | None, rows: _Rows, folds: Sequence[Fold], preprocess: Preprocess | None
) -> Iterator[_FeatureSet]:
    if preprocess is None:
        yield _FeatureSet(as_rows(X), rows, folds)
        return
    for train, held_out in folds:
        parts = preprocess(train, held_out)
        features = as_rows(sparse.vstack(parts) if sparse.issparse(parts[0]) else np.vstack(parts))
        places = np.arange(features.shape[0])
        yield _FeatureSet(features, rows[np.r_[train, held_out]], [(places[: len(train)], places[len(train) :])])


def _score_folds(
    search: Search, keep_decisions: bool, progress: Callable[[str], None] | None, features: _FeatureSet
) -> list[list[HeldOut]]:
    """For each fold, every candidate's result: by kernel, then by epsilon, then by C."""
    X, rows, kernels = features.X, features.rows, list(dict.fromkeys(search.kernels))
    scorers = [_FoldScorer(rows, fold, search, keep_decisions) for fold in features.folds]
    results: list[list[HeldOut]] = [[] for _ in scorers]
    with own_threads(search.threads):
        fitter = FoldFitter(X, search)
        for number, kernel in enumerate(kernels, 1):
            if progress:
                progress(f"Cross-validating kernel {number} of {len(kernels)}: {kernel.kind} {kernel.parameters}")
            for (train, _), scorer, found in zip(features.folds, scorers, results, strict=True):
                is_open = isinstance(kernel.parameters.get("gamma"), str)
                resolved = kernel.resolved(X[train], rows.weights[train]) if is_open else kernel
                for epsilon in search.rising_epsilons:
                    found += scorer.along_C(fitter, resolved, epsilon)
    return results


def _joined(search: Search, feature_sets: Sequence[list[list[HeldOut]]]) -> list[Candidate]:
    settings = product(dict.fromkeys(search.kernels), search.rising_epsilons, search.rising_Cs)
    by_candidate = zip(*(fold for folds in feature_sets for fold in folds), strict=True)
    candidates = []
    for (kernel, epsilon, C), folds in zip(settings, by_candidate, strict=True):
        outcome, scores = worst(folds), tuple(fold.score for fold in folds)
        shares = [fold.support_fraction for fold in folds if fold.support_fraction is not None]
        share = sum(shares) / len(shares) if shares else None
        candidates.append(Candidate(kernel, C, scores, outcome.status, outcome.message, epsilon, share, folds))
    return candidates


def _predictions(candidate: Candidate) -> Array:
    return np.concatenate([np.asarray(fold.predicted) for fold in candidate.folds])


def _guesses_largest_class(candidate: Candidate, rows: _Rows) -> bool:
    """Whether it finds few rows of the other classes, and by McNemar's test is no better than finding none."""
    sizes = np.bincount(rows.truth, rows.weights)
    if math.isnan(candidate.mean) or sizes.max() <= _EVEN * sizes[sizes > 0].min():
        return False
    is_right, in_largest = _predictions(candidate) == rows.truth, rows.truth == sizes.argmax()
    found = np.average(is_right[~in_largest], weights=rows.weights[~in_largest])
    gains = rows.weights * (is_right.astype(int) - in_largest)
    return bool(found < _FEW_FOUND and gains.sum() <= _CLEAR * math.sqrt(gains @ gains))


def _by_balanced_accuracy(candidate: Candidate, rows: _Rows, folds: Sequence[Fold]) -> Candidate:
    scores = (
        math.nan if fold.predicted is None else balanced_accuracy(rows.truth[own], fold.predicted, rows.weights[own])
        for fold, (_, own) in zip(candidate.folds, folds, strict=True)
    )
    return replace(candidate, scores=tuple(scores))


def _beats_chance(candidate: Candidate, rows: _Rows) -> bool:
    """In balanced accuracy, whose variance is at most that of tossing a coin for each row."""
    if math.isnan(candidate.mean):
        return False
    sizes, squares = np.bincount(rows.truth, rows.weights), np.bincount(rows.truth, rows.weights**2)
    count = np.count_nonzero(sizes)
    error = math.sqrt(np.sum(squares[sizes > 0] / sizes[sizes > 0] ** 2) / 4) / count
    return balanced_accuracy(rows.truth, _predictions(candidate), rows.weights) > 1 / count + _CLEAR * error
