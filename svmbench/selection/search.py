"""Cross-validation over a grid of kernels, C and epsilon, and the choice among them."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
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
from svmbench.selection.probabilities import Calibration, own_decisions, own_pairs
from svmbench.selection.scores import balanced_accuracy, mean_and_spread, roc_auc
from svmbench.solvers.driver import worst
from svmbench.solvers.shared.path import FoldRows

# Given the rows to train on and those held out, their features, with everything fitted on the first alone.
Preprocess = Callable[[Array, Array], tuple[Matrix, Matrix]]
_Setting = tuple[Kernel, float | None, float]  # with epsilon and C

_TIE = 1e-12  # the same fold scores, added up in another order
_CLEAR = 3.0  # standard errors; the best of a hundred candidates often leads by two on pure noise
_FEW_FOUND = 0.25  # a model that finds fewer of the rows outside the largest class has all but given them up
_MOST_CONTENDERS = 16  # calibrating one costs about as much as fitting it
_SAME_LOSS = 1.005  # a smaller gain in log loss isn't worth a larger C, whose fit on many rows can take far longer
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
    def standard_error(self) -> float:
        return self.std / math.sqrt(max(len(self.scores) - 1, 1))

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
    calibration: Calibration | None  # for the chosen candidate, if it was asked for


def cross_validate(
    X: Matrix | None,
    labels: Array,
    folds: Sequence[Fold],
    search: Search,
    preprocess: Preprocess | None = None,
    weights: Array | None = None,
    class_weights: Array | None = None,
    *,
    calibrate: bool = False,
    progress: Callable[[str], None] | None = None,
    map_folds: Callable[..., Iterable[Any]] = map,
) -> Selection:
    """With `preprocess`, each fold has its own features and `X` is not used. `map_folds` may share out the work.

    `weights` count as copies of a row, in fitting and in scoring. `class_weights`, also one for each row,
    count only in fitting.

    For classes, the score `auto` is accuracy, unless its winner does little more than guess the largest class.
    Then balanced accuracy decides, if it finds a candidate that clearly beats chance. With a rare class, often no
    unweighted candidate predicts that class at all, so the grid is tried with balanced weights too.
    """
    began = time.perf_counter()
    truth = labels if search.regression else np.unique(labels, return_inverse=True)[1]
    n_classes = 0 if search.regression else int(truth.max()) + 1
    rows = _Rows(truth, as_weights(weights, len(labels)), as_weights(class_weights, len(labels)), n_classes)
    if not search.regression:
        class_members(labels, rows.weights * rows.class_weights)  # refuses one class, and too many
    calibrate = (calibrate or search.rule == "log-loss") and not search.regression
    folds = _scorable(folds, rows, search)
    held_out = rows[np.concatenate([fold[1] for fold in folds])]

    def run(search: Search) -> list[Candidate]:
        parts = _parts(X, rows, folds, preprocess, search.kernels)
        results = map_folds(partial(_score_part, search, calibrate, progress), parts)
        by_setting: dict[_Setting, list[HeldOut]] = {}
        for setting, result in chain.from_iterable(results):
            by_setting.setdefault(setting, []).append(result)
        return [_joined(*setting, found) for setting, found in by_setting.items()]

    candidates, measure, balanced = run(search), search.measure, search.balanced
    best = choose(candidates, search.rule)
    if search.score == "auto" and not search.regression and _guesses_largest_class(best, held_out):
        grids = {balanced: [_by_balanced_accuracy(candidate, rows, folds) for candidate in candidates]}
        if not balanced and (rows.class_weights == 1).all():
            grids[True] = run(replace(search, score="balanced_accuracy", balanced=True))
        rivals = {is_weighted: choose(grid, search.rule) for is_weighted, grid in grids.items()}
        is_weighted = max(rivals, key=lambda key: rivals[key].mean)
        if _beats_chance(rivals[is_weighted], held_out):
            best, candidates = rivals[is_weighted], grids[is_weighted]
            measure, balanced = "balanced_accuracy", is_weighted
    calibration = None
    if calibrate and not math.isnan(best.mean):
        # The log loss would count against a model just what balanced weights ask of it.
        contenders = _contenders(candidates) if search.rule == "log-loss" and not balanced else [best]
        calibrated = [(one, _calibration(one, held_out)) for one in contenders]
        enough = _SAME_LOSS * min(pair[1].loss for pair in calibrated)
        best, calibration = next(pair for pair in calibrated if pair[1].loss <= enough)
    kept = tuple(replace(candidate, folds=()) for candidate in candidates)
    best = kept[candidates.index(best)]
    return Selection(best, kept, on_edge(best, kept), time.perf_counter() - began, measure, balanced, calibration)


def choose(candidates: Sequence[Candidate], rule: str) -> Candidate:
    """The simplest candidate with the best score, or by `one-se` within one standard error of it."""
    ordered = _simplest_first(candidates)
    scored = [candidate for candidate in ordered if not math.isnan(candidate.mean)]
    if not scored:
        if ordered[0].status == "infeasible":
            return ordered[0]
        kind = MemoryError if ordered[0].status == "memory" else InputError
        raise kind(f"No candidate could be cross-validated. {ordered[0].message}")
    best = max(scored, key=lambda candidate: candidate.mean)
    allowance = best.standard_error if rule == "one-se" else 0.0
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


@dataclass(frozen=True)
class _Rows:
    truth: Array  # classes counted from 0, or real targets
    weights: Array
    class_weights: Array
    n_classes: int

    def __getitem__(self, rows: Array) -> "_Rows":
        return _Rows(self.truth[rows], self.weights[rows], self.class_weights[rows], self.n_classes)


@dataclass(frozen=True)
class _Part:
    """Kernels of one kind on one matrix of features, and the folds that share it."""

    X: Matrix
    rows: _Rows
    folds: Sequence[Fold]
    kernels: Sequence[Kernel]


class _FoldScorer:
    """One fold: what is fitted in it, and how predictions for its held-out rows are scored."""

    def __init__(self, rows: _Rows, fold: Fold, search: Search, keep_decisions: bool) -> None:
        train, held_out = fold
        self._held_out, self._search, self._keep = rows[held_out], search, keep_decisions
        weights = rows.weights[train] * rows.class_weights[train]
        if search.balanced and not search.regression:
            weights = balanced_weights(rows.truth[train], weights)
        train, weights = train[weights > 0], weights[weights > 0]
        targets: Array
        if search.regression:
            self._mean, spread = mean_and_spread(rows.truth[train], weights)
            self._spread = spread if search.scale_target else 1.0
            targets = (rows.truth[train] - self._mean) / self._spread
        else:
            self._classes, targets = np.unique(rows.truth[train], return_inverse=True)
            self._own_pairs = own_pairs(self._classes, self._held_out.truth, rows.n_classes)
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
        own = own_decisions(decisions, self._own_pairs) if self._keep else None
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


def _parts(
    X: Matrix | None, rows: _Rows, folds: Sequence[Fold], preprocess: Preprocess | None, kernels: Sequence[Kernel]
) -> Iterator[_Part]:
    kinds = [list(same) for _, same in groupby(dict.fromkeys(kernels), key=lambda kernel: kernel.kind)]
    if preprocess is None:
        yield from (_Part(as_rows(X), rows, folds, same) for same in kinds)
        return
    for train, held_out in folds:
        both = preprocess(train, held_out)
        features = as_rows(sparse.vstack(both) if sparse.issparse(both[0]) else np.vstack(both))
        fold = np.arange(len(train)), len(train) + np.arange(len(held_out))
        yield from (_Part(features, rows[np.r_[train, held_out]], [fold], same) for same in kinds)


def _score_part(
    search: Search, keep_decisions: bool, progress: Callable[[str], None] | None, part: _Part
) -> list[tuple[_Setting, HeldOut]]:
    scorers = [_FoldScorer(part.rows, fold, search, keep_decisions) for fold in part.folds]
    results: list[tuple[_Setting, HeldOut]] = []
    with own_threads(search.threads):
        fitter, Cs = FoldFitter(part.X, search), search.rising_Cs
        for number, kernel in enumerate(part.kernels, 1):
            if progress:
                progress(f"Cross-validating {kernel.kind} {kernel.parameters} ({number} of {len(part.kernels)})")
            for (train, _), scorer in zip(part.folds, scorers, strict=True):
                is_open = isinstance(kernel.parameters.get("gamma"), str)
                resolved = kernel.resolved(part.X[train], part.rows.weights[train]) if is_open else kernel
                for epsilon in search.rising_epsilons:
                    settings = [(kernel, epsilon, C) for C in Cs]
                    results += zip(settings, scorer.along_C(fitter, resolved, epsilon), strict=True)
    return results


def _joined(kernel: Kernel, epsilon: float | None, C: float, folds: Sequence[HeldOut]) -> Candidate:
    outcome, scores = worst(folds), tuple(fold.score for fold in folds)
    shares = [fold.support_fraction for fold in folds if fold.support_fraction is not None]
    share = sum(shares) / len(shares) if shares else None
    return Candidate(kernel, C, scores, outcome.status, outcome.message, epsilon, share, tuple(folds))


def _contenders(candidates: Sequence[Candidate]) -> list[Candidate]:
    """The best candidates, down to one standard error below the very best. The simplest come first."""
    best = choose(candidates, "best")
    near = [one for one in _simplest_first(candidates) if one.mean >= best.mean - best.standard_error - _TIE]
    places = np.argsort([-one.mean for one in near], kind="stable")[:_MOST_CONTENDERS]
    return [near[place] for place in sorted(places)]


def _simplest_first(candidates: Sequence[Candidate]) -> list[Candidate]:
    """A kind of kernel counts as simpler than those that come after it."""
    kinds = [candidate.kernel.kind for candidate in candidates]
    return sorted(candidates, key=lambda one: (kinds.index(one.kernel.kind), *one.parameters.values()))


def _calibration(candidate: Candidate, rows: _Rows) -> Calibration:
    decisions = np.concatenate([np.asarray(fold.decisions) for fold in candidate.folds])
    return Calibration.fit(decisions, rows.truth, rows.weights)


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
    return bool(balanced_accuracy(rows.truth, _predictions(candidate), rows.weights) > 1 / count + _CLEAR * error)
