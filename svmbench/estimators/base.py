"""What the estimators share: one certified fit, the search before it, and prediction from it."""

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, _safe_indexing, check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from svmbench.core.arrays import Array, Matrix, as_rows, as_weights, dense
from svmbench.core.kernels import Kernel
from svmbench.core.losses import LOSSES, REGRESSION_LOSSES
from svmbench.core.problem import Solution
from svmbench.core.rows import fastest_form
from svmbench.core.task import StackedSolutions, Task, balanced_weights
from svmbench.core.threads import own_threads
from svmbench.data.splits import copy_groups
from svmbench.errors import InputError, unknown
from svmbench.selection.folds import Fold, shuffled_folds, stratified_folds
from svmbench.selection.grids import Search, default_gammas
from svmbench.selection.probabilities import Calibration
from svmbench.selection.search import Selection, cross_validate
from svmbench.solvers.driver import solve_task

ClassWeight = Mapping[Any, float] | str | None
KernelChoice = str | Callable[[Matrix, Matrix], Array]

_RULES = {"accept_sparse": "csr", "ensure_all_finite": False}  # `as_rows` checks the values, and names the cell
_FEW_ROWS = 16  # predicting so few takes less time than setting the number of threads


class SupportVectorMachine(BaseEstimator):
    _is_regression: ClassVar[bool]
    kernel: KernelChoice
    coef0: float
    loss: str
    solver: str
    solver_params: Mapping[str, Any] | None
    gap: float
    time_limit: float | None
    n_jobs: int | None
    random_state: Any
    verbose: bool
    n_iter_: Array | int

    @property
    def coef_(self) -> Array:
        """w, with a row for each pair of classes. Linear and monomial kernels only."""
        if (w := self._predictor.w) is None:
            raise AttributeError("coef_ exists only for the linear and monomials kernels.")
        return self._sign * dense(w).T

    @property
    def dual_coef_(self) -> Array:
        if self._dual_coef is None:
            raise AttributeError(f"There is no dual_coef_, as the solver {self.solver!r} returns only w.")
        return self._dual_coef

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's parameters as they were given, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    @property
    def _threads(self) -> int:
        jobs = 1 if self.n_jobs is None else self.n_jobs
        return max((os.cpu_count() or 1) + 1 + jobs, 1) if jobs < 0 else jobs

    @property
    def _seed(self) -> int:
        given = self.random_state
        return int(given if isinstance(given, Integral) else check_random_state(given).randint(2**31 - 1))

    @property
    def _progress(self) -> Callable[[str], None] | None:
        return (lambda line: print(line, file=sys.stderr, flush=True)) if self.verbose else None

    def _read(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Matrix, Array, Array]:
        if self.loss not in (losses := REGRESSION_LOSSES if self._is_regression else LOSSES):
            raise unknown("loss", self.loss, losses)
        X, y = self._validated(X, y)
        if not self._is_regression:
            if not _are_plain_labels(y):
                check_classification_targets(y)
            self.classes_ = np.unique(y)
        is_number = sample_weight is not None and np.isscalar(sample_weight)
        return as_rows(X), y, as_weights(np.full(len(y), sample_weight) if is_number else sample_weight, len(y))

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        is_plain = _is_plain(X) and type(y) is np.ndarray and y.shape == (len(X),) and y.dtype.kind in "iuf"
        if is_plain and np.isfinite(y).all() and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
            return X, y
        return validate_data(self, X, y, y_numeric=self._is_regression, **_RULES)

    def _new_rows(self, X: Any) -> Matrix:
        if not hasattr(self, "_predictor"):
            check_is_fitted(self, "_predictor")
        if _is_plain(X) and X.shape[1] == self.n_features_in_ and not hasattr(self, "feature_names_in_"):
            return X
        return validate_data(self, X, reset=False, **_RULES)

    def _predicting(self, X: Matrix) -> AbstractContextManager[None]:
        return nullcontext() if X.shape[0] <= _FEW_ROWS else own_threads(self._threads)

    def predict(self, X: Any) -> Array:
        X = self._new_rows(X)
        with self._predicting(X):
            return self._predictor.predict(X)

    def _fit(self, X: Matrix, y: Array, weights: Array, kernel: Kernel, C: float, epsilon: float | None = None) -> None:
        """The `kernel` is already resolved, since only the sample weights stand for copies of a row."""
        # Converted once here, and not by the solver and the certificate in turn.
        rows = fastest_form(X) if self.solver == "auto" and kernel.has_formula and not kernel.is_linear else X
        task = Task(rows, y, C, kernel, weights, self.loss, epsilon=epsilon, regression=self._is_regression)
        settings = self.gap, self.time_limit, self.solver_params, self._threads, self._seed
        result = solve_task(task, self.solver, *settings, progress=self._progress)
        certificate = result.require_model()
        if result.status != "solved":
            warnings.warn(result.message, ConvergenceWarning, stacklevel=3)
        self._predictor = certificate.predictor
        self.kernel_, self.status_, self.seconds_ = kernel, result.status, result.seconds
        self.primal_, self.dual_, self.gap_ = certificate.primal, certificate.dual, certificate.gap
        self.margin_, self.bounded_ = certificate.margin, certificate.bounded
        # With more than two classes SVC takes the earlier class of a pair as positive, and otherwise the later.
        self._sign = -1.0 if len(certificate.intercepts) > 1 else 1.0
        self.intercept_ = self._sign * certificate.intercepts
        expansion = certificate.expansion
        self._dual_coef = None if expansion is None else self._sign * expansion.coef
        support = certificate.support if expansion is None else expansion.rows
        iterations = _iterations(result.solutions or ())
        if self._is_regression:
            self.support_, self.n_support_, self.n_iter_ = support, np.array([len(support)]), int(iterations[0])
            self.epsilon_ = epsilon or 0.0
        else:
            codes = np.searchsorted(self.classes_, y[support])
            self.support_, self.n_iter_ = support[np.argsort(codes, kind="stable")], iterations
            self.n_support_ = np.bincount(codes, minlength=len(self.classes_))
        self.support_vectors_ = np.empty((0, 0)) if kernel.is_precomputed else X[self.support_]


class Classifier(ClassifierMixin, SupportVectorMachine):
    _is_regression = False
    class_weight: ClassWeight
    decision_function_shape: str
    _calibration = Calibration()

    def decision_function(self, X: Any) -> Array:
        """f + b for two classes, positive for `classes_[1]`. For more, see `decision_function_shape`."""
        X = self._new_rows(X)
        with self._predicting(X):
            if self.decision_function_shape == "ovo" and len(self.classes_) > 2:
                return self._sign * self._predictor.pair_decisions(X)
            scores = self._predictor.decision_function(X)
        if len(self._trained) == len(self.classes_):
            return scores
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return self._widened(scores, scores.min(axis=1, keepdims=True) - 1)

    @property
    def _trained(self) -> Array:
        return np.asarray(self._predictor.classes)

    def _has_probabilities(self) -> bool:
        if self.loss != "logistic":
            raise AttributeError("Probabilities need loss='logistic', or SVMClassifierCV with any loss.")
        return True

    @available_if(lambda self: self._has_probabilities())
    def predict_proba(self, X: Any) -> Array:
        """A column for each class. The largest in a row is that of the predicted class."""
        X = self._new_rows(X)
        with self._predicting(X):
            return self._widened(self._calibration.probabilities(self._predictor, X), 0.0)

    @available_if(lambda self: self._has_probabilities())
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _widened(self, columns: Array, filling: Array | float) -> Array:
        """With a column also for each class that had no weight, and so was not trained on."""
        if columns.shape[1] == len(self.classes_):
            return columns
        widened = np.zeros((len(columns), len(self.classes_))) + filling
        widened[:, np.searchsorted(self.classes_, self._trained)] = columns
        return widened

    def _read(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Matrix, Array, Array]:
        if self.decision_function_shape not in ("ovr", "ovo"):
            raise unknown("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        return super()._read(X, y, sample_weight)

    def _named_class_weights(self, labels: Array) -> Array | None:
        """For each row, the weight that a dict in `class_weight` gives its class."""
        given = self.class_weight
        if given in (None, "balanced"):
            return None
        if not isinstance(given, Mapping):
            raise InputError(f"class_weight must be a dict, 'balanced' or None, not {given!r}.")
        classes = self.classes_.tolist()
        # A fold may lack a class, so a stray name is an error only if a class was also left unnamed.
        if (strays := set(given) - set(classes)) and set(classes) - set(given):
            raise InputError(f"class_weight names {sorted(strays)}, but the classes are {classes}.")
        return np.array([given.get(name, 1.0) for name in classes])[np.searchsorted(self.classes_, labels)]

    def _weighted(self, labels: Array, weights: Array, balanced: bool) -> Array:
        if balanced:
            return balanced_weights(labels, weights)
        named = self._named_class_weights(labels)
        return weights if named is None else weights * named


class CrossValidated(SupportVectorMachine):
    gammas: Sequence[float | str] | None
    degrees: Sequence[int]
    cv: Any
    cv_gap: float
    scoring: str
    rule: str
    group_copies: bool
    transformer: Any
    transformer_: Any

    def _validated(self, X: Any, y: Any) -> tuple[Matrix, Array]:
        """With a transformer, the rows may be anything that it takes."""
        self.transformer_ = None if self.transformer is None else clone(self.transformer)
        if self.transformer_ is None:
            return super()._validated(X, y)
        if self.kernel == "precomputed":
            raise InputError("A precomputed kernel can't be given a transformer.")
        validate_data(self, X, y, skip_check_array=True)
        return check_X_y(self.transformer_.fit_transform(X, y), y, y_numeric=self._is_regression, **_RULES)

    def _new_rows(self, X: Any) -> Matrix:
        if getattr(self, "transformer_", None) is None:
            return super()._new_rows(X)
        return as_rows(self.transformer_.transform(X))

    def _select(
        self,
        given: Any,
        read: tuple[Matrix, Array, Array],
        groups: ArrayLike | None,
        class_weights: Array | None = None,
        **grid: Any,
    ) -> Selection:
        """`given` is X as it came to `fit`, and `read` is what `_read` made of it."""
        X, y, weights = read
        search = Search(
            kernels=self._kernels(X, weights),
            loss=self.loss,
            score=self.scoring,
            rule=self.rule,
            solver=self.solver,
            params=self.solver_params or {},
            gap=self.cv_gap,
            time_limit=self.time_limit,
            threads=self._threads,
            regression=self._is_regression,
            scale_target=False,
            **grid,
        )
        table = given.tocsr() if sparse.issparse(given) else given

        def transformed(train: Array, held_out: Array) -> tuple[Matrix, Matrix]:
            transformer = clone(self.transformer)
            features = transformer.fit_transform(_safe_indexing(table, train), y[train])
            return features, transformer.transform(_safe_indexing(table, held_out))

        preprocess = None if self.transformer is None else transformed
        folds = self._folds(X, y, groups)
        selection = cross_validate(
            X, y, folds, search, preprocess, weights, class_weights, calibrate=True, progress=self._progress
        )
        self._record(selection)
        return selection

    def _kernels(self, X: Matrix, weights: Array) -> tuple[Kernel, ...]:
        kernel = Kernel.of(self.kernel)
        gammas: Sequence[float | str] = ("scale",)
        if "gamma" in kernel.parameters and self.gammas is not None:
            gammas = as_grid(self.gammas, "gammas")
        elif kernel.is_radial:
            gammas = default_gammas(X, weights)
        degrees = as_grid(self.degrees, "degrees") if "degree" in kernel.parameters else (3,)
        return tuple(Kernel.of(self.kernel, gamma, degree, self.coef0) for degree in degrees for gamma in gammas)

    def _folds(self, X: Matrix, y: Array, groups: ArrayLike | None) -> list[Fold]:
        if not isinstance(self.cv, Integral):
            from sklearn.model_selection import check_cv

            rows = np.arange(len(y))
            splits = check_cv(self.cv, y, classifier=not self._is_regression).split(X, y, groups)
            return [(rows[train], rows[held_out]) for train, held_out in splits]
        groups = None if groups is None else np.asarray(groups)
        if self.group_copies and (groups is None or groups.shape == y.shape):  # the folds refuse another shape
            groups = copy_groups(X, groups)
        if self._is_regression:
            return shuffled_folds(len(y), int(self.cv), self._seed, groups)
        return stratified_folds(y, int(self.cv), self._seed, groups)

    def _record(self, selection: Selection) -> None:
        candidates = selection.candidates
        params = [{**candidate.parameters, **candidate.kernel.parameters} for candidate in candidates]
        params = [{name: value for name, value in some.items() if name != "coef0"} for some in params]
        scores = np.array([candidate.scores for candidate in candidates])
        means = scores.mean(axis=1)
        losses = np.where(np.isnan(means), np.inf, -means)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([some[name] for some in params], object) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": 1 + np.searchsorted(np.sort(losses), losses),
            "status": np.array([candidate.status for candidate in candidates]),
        }
        self.best_index_ = candidates.index(selection.best)
        self.best_params_, self.best_score_ = params[self.best_index_], selection.best.mean
        self.on_edge_, self.scoring_ = selection.on_edge, selection.measure


def _is_plain(X: Any) -> bool:
    """Such rows skip scikit-learn's checks, which take as long as a small fit and longer than one prediction."""
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind == "f"


def _are_plain_labels(y: Array) -> bool:
    return y.dtype.kind in "biuU" or (y.dtype.kind == "f" and bool((y == np.rint(y)).all()))


def _iterations(solutions: Sequence[Solution]) -> Array:
    if isinstance(solutions, StackedSolutions):
        return np.array(solutions.counters.get("iterations", np.zeros(len(solutions))), int)
    return np.array([solution.counters.get("iterations", 0) for solution in solutions], int)


def as_grid(values: Any, name: str) -> tuple[Any, ...]:
    if np.isscalar(values):
        raise InputError(f"{name} must be a list of values, such as [{values!r}].")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)
