"""Choose a kernel and its parameters, score that whole procedure on rows that it didn't see, and fit on all rows."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from svmbench import __version__
from svmbench.core.arrays import Array, Matrix, as_rows
from svmbench.core.kernels import Kernel
from svmbench.core.task import Task, balanced_weights
from svmbench.core.threads import own_threads
from svmbench.data.dataset import Dataset
from svmbench.data.preprocessing import Preprocessor, preprocess
from svmbench.data.splits import sample_rows
from svmbench.errors import unknown
from svmbench.models import Model
from svmbench.models.evaluation import ClassScores, ErrorScores, Scores
from svmbench.selection import grids
from svmbench.selection.folds import Fold, shuffled_folds, stratified_folds
from svmbench.selection.probabilities import Calibration, own_decisions, own_pairs
from svmbench.selection.scores import mean_and_spread
from svmbench.selection.search import Selection, cross_validate
from svmbench.solvers.driver import solve_task

KINDS = ("linear", "poly", "rbf")  # the simpler first, since a tie goes to the earlier
CS = grids.DEFAULT_CS[:-1]  # on noisy rows C = 1000 takes longer than all the others together, and it seldom wins
FOLDS = 5
GAP = 1e-4
# Up to this many rows, each fold is held out in turn from a search of its own. With more, one fold is enough to
# score on, and the one search runs on a sample of this size, since its time grows with the square of the rows.
MOST_SEARCHED = 6000


@dataclass(frozen=True)
class Training:
    model: Model
    selection: Selection
    scores: Scores
    interval: tuple[float, float]


def train(
    dataset: Dataset, kinds: Sequence[str] = KINDS, score: str = "auto", seed: int = 0, cores: int = 1
) -> Training:
    """The rows of a test file are only scored on."""
    if strays := [kind for kind in kinds if kind not in KINDS]:
        raise unknown("kernel", strays[0], KINDS)
    kinds = ["precomputed"] if dataset.precomputed else [kind for kind in KINDS if kind in kinds]
    rows, test = np.split(np.arange(len(dataset.labels)), [dataset.train_rows])
    is_large = len(rows) > MOST_SEARCHED
    outer = [] if len(test) and not is_large else _folds(dataset, rows, seed)[: 1 if is_large else FOLDS]
    bar = tqdm(
        total=(len(outer) + (not is_large)) * FOLDS * len(kinds) + len(outer) + 1,
        bar_format="{desc}{percentage:3.0f}%|{bar}| {elapsed}",
        leave=False,
        mininterval=0.1 if sys.stderr.isatty() else 10,
    )
    with bar, Parallel(cores, return_as="generator", batch_size=1, max_nbytes=None) as workers, own_threads(cores):
        steps = _Procedure(dataset, kinds, score, seed, cores, workers, bar)
        unseen, selection = [], None
        for part, held_out in outer:
            chosen = steps.select(part) if _can_learn(dataset, part) else None
            fitted = steps.fit(part, chosen) if chosen else None
            unseen.append(_Unseen.of(dataset, part, held_out, fitted))
            if is_large and chosen and fitted:
                selection = replace(chosen, calibration=steps.calibrate(fitted, held_out))
        selection = selection or steps.select(rows)
        model = steps.fit(rows, selection)
        scores, interval = _evaluate(dataset, [_Unseen.of(dataset, rows, test, model)] if len(test) else unseen)
    method = "test file" if len(test) else "one held-out fold" if is_large else "nested cross-validation"
    model.details["unseen"] = {"method": method, **scores.to_json(), "interval": interval}
    model.details["origin"] = {
        "dataset": dataset.name,
        "content_hash": dataset.content_hash,
        "rows": len(rows),
        "seed": seed,
        "svmbench": __version__,
        "trained": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return Training(model, selection, scores, interval)


@dataclass(frozen=True)
class _Procedure:
    dataset: Dataset
    kinds: Sequence[str]
    score: str
    seed: int
    cores: int
    workers: Parallel
    bar: tqdm

    def select(self, rows: Array) -> Selection:
        dataset, is_regression = self.dataset, self.dataset.is_regression
        rows = sample_rows(dataset, rows, MOST_SEARCHED, self.seed, least_per_class=FOLDS)
        search = grids.Search(
            kernels=tuple(self._kernels(rows)),
            Cs=grids.DEFAULT_REGRESSION_CS if is_regression else CS,
            loss=self._loss,
            score=self.score,
            rule="best" if is_regression else "log-loss",
            regression=is_regression,
            epsilons=grids.DEFAULT_EPSILONS,
        )
        self.bar.set_description("Selecting", refresh=False)
        searches = 0

        def map_folds(work: Callable[[Any], Any], parts: Iterable[Any]) -> Iterator[Any]:
            nonlocal searches
            self.bar.total += FOLDS * len(self.kinds) if searches else 0  # the score `auto` may search again
            searches += 1
            for result in self.workers(delayed(work)(part) for part in parts):
                self.bar.update()
                yield result

        def features(train: Array, held_out: Array) -> tuple[Matrix, Matrix]:
            return preprocess(dataset, rows[train], rows[held_out])

        folds = _folds(dataset, rows, self.seed)
        return cross_validate(None, dataset.labels[rows], folds, search, features, calibrate=True, map_folds=map_folds)

    def fit(self, rows: Array, selection: Selection) -> Model:
        self.bar.set_description(f"Fitting {len(rows):,} rows", refresh=len(rows) > MOST_SEARCHED)
        dataset, best, labels = self.dataset, selection.best, self.dataset.labels[rows]
        preprocessor = Preprocessor.fit(dataset, rows)
        C, epsilon = best.C, best.epsilon
        if dataset.is_regression:
            # Standardising the targets is the same problem as scaling C and epsilon with them.
            spread = mean_and_spread(labels)[1]
            C, epsilon = C * spread, (epsilon or 0.0) * spread
        weights = balanced_weights(labels) if selection.balanced else None
        X = preprocessor.apply(dataset, rows)
        task = Task(X, labels, C, best.kernel, weights, self._loss, epsilon=epsilon, regression=dataset.is_regression)
        result = solve_task(task, gap=GAP, threads=self.cores, seed=self.seed)
        certificate = result.require_model()
        self.bar.update()
        details = {
            "choice": {"kernel": best.kernel.kind, **best.parameters, "balanced": selection.balanced},
            "score": self.score,
            "selected_by": selection.measure,
            "status": result.status,
            "gap": certificate.gap,
            "primal": certificate.primal,
            "dual": certificate.dual,
            "n_support": certificate.n_support,
            "guess": _guess(dataset, rows),
        }
        return Model(preprocessor, task.kernel, certificate.predictor, selection.calibration, details)

    def calibrate(self, model: Model, rows: Array) -> Calibration | None:
        """The held-out decisions of a fit on most of the rows are nearer the final model's than those of a sample."""
        if model.is_regression:
            return None
        predictor, count, truth = model.predictor, len(self.dataset.classes), self.dataset.labels
        rows = sample_rows(self.dataset, rows, max(2**25 // count**2, 100), self.seed)  # 128 MB of decisions
        pairs = own_pairs(np.asarray(predictor.classes), truth[rows], count)
        decisions = predictor.pair_decisions(model.preprocessor.apply(self.dataset, rows))
        return Calibration.fit(own_decisions(decisions, pairs), truth[rows])

    @property
    def _loss(self) -> str:
        return "epsilon-insensitive" if self.dataset.is_regression else "hinge"

    def _kernels(self, rows: Array) -> Iterator[Kernel]:
        X = as_rows(preprocess(self.dataset, rows, rows[:1])[0])
        for kind in self.kinds:
            if kind == "rbf":
                yield from (Kernel(kind, gamma) for gamma in grids.default_gammas(X))
            elif kind == "poly":
                yield from (Kernel(kind, degree=degree).resolved(X) for degree in grids.DEFAULT_DEGREES)
            else:
                yield Kernel(kind)


def _folds(dataset: Dataset, rows: Array, seed: int) -> list[Fold]:
    groups = None if dataset.groups is None else dataset.groups[rows]
    if dataset.is_regression:
        return shuffled_folds(len(rows), FOLDS, seed, groups)
    return stratified_folds(dataset.labels[rows], FOLDS, seed, groups)


def _can_learn(dataset: Dataset, rows: Array) -> bool:
    """A fold can hold the only rows of all classes but one, or all groups but one."""
    groups = rows if dataset.groups is None else dataset.groups[rows]
    return bool(np.ptp(groups) and (dataset.is_regression or np.ptp(dataset.labels[rows])))


def _guess(dataset: Dataset, rows: Array) -> float:
    labels = dataset.labels[rows]
    return mean_and_spread(labels)[0] if dataset.is_regression else int(np.bincount(labels).argmax())


@dataclass(frozen=True)
class _Unseen:
    rows: Array
    predicted: Array
    guess: float

    @classmethod
    def of(cls, dataset: Dataset, trained: Array, rows: Array, model: Model | None) -> "_Unseen":
        guess = _guess(dataset, trained)
        if model is None:
            return cls(rows, np.full(len(rows), guess), guess)
        return cls(rows, model.predictor.predict(model.preprocessor.apply(dataset, rows)), guess)


def _evaluate(dataset: Dataset, parts: Sequence[_Unseen]) -> tuple[Scores, tuple[float, float]]:
    scores = ErrorScores() if dataset.is_regression else ClassScores(dataset.classes)
    for part in parts:
        scores.add(dataset.labels[part.rows], part.predicted, part.guess)
    rows, predicted = np.concatenate([part.rows for part in parts]), np.concatenate([part.predicted for part in parts])
    groups = rows if dataset.groups is None else dataset.groups[rows]
    return scores, scores.interval(dataset.labels[rows], predicted, groups)
