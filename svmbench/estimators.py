"""scikit-learn estimators on svmbench's solvers and cross-validation."""

import os
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from svmbench.core.arrays import Array, Matrix, as_rows, as_weights
from svmbench.core.kernels import Kernel
from svmbench.core.model import LinearModel, winners
from svmbench.core.rows import fastest_form
from svmbench.core.task import Task, balanced_weights
from svmbench.core.threads import own_threads
from svmbench.errors import InputError
from svmbench.selection.folds import Fold, stratified_folds
from svmbench.selection.grids import DEFAULT_CS, Search, default_gammas
from svmbench.selection.search import Selection, cross_validate
from svmbench.solvers.driver import solve_task

ClassWeight = Mapping[Any, float] | str | None


class _Classifier(ClassifierMixin, BaseEstimator):
    """What the two estimators share: one certified fit, and prediction from it."""

    kernel: str
    coef0: float
    loss: str
    solver: str
    solver_params: Mapping[str, Any] | None
    gap: float
    time_limit: float | None
    class_weight: ClassWeight
    n_jobs: int | None
    random_state: Any

    def decision_function(self, X: Any) -> Array:
        """f + b for two classes, positive for `classes_[1]`. For more, a score for each class."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", ensure_all_finite=False, reset=False)  # the model checks
        with own_threads(self._threads):
            scores = self._classifier.decision_function(X)
        known = np.searchsorted(self.classes_, self._classifier.classes)
        if len(known) == len(self.classes_):
            return scores
        # A class without weight was not trained on, and scores below all the others.
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        widened = np.repeat(scores.min(axis=1, keepdims=True) - 1, len(self.classes_), axis=1)
        widened[:, known] = scores
        return widened

    def predict(self, X: Any) -> Array:
        places = winners(self.decision_function(X))
        return self.classes_[places]

    @property
    def coef_(self) -> Array:
        """w, with a row for each pair of classes, the later class positive. Linear and monomial kernels only."""
        model = self._classifier.model
        if not isinstance(model, LinearModel):
            raise AttributeError("coef_ exists only for the linear and monomials kernels.")
        return np.atleast_2d(model.w.T)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    @property
    def _threads(self) -> int:
        jobs = 1 if self.n_jobs is None else self.n_jobs
        return max((os.cpu_count() or 1) + 1 + jobs, 1) if jobs < 0 else jobs

    @property
    def _seed(self) -> int:
        given = self.random_state
        return int(given if isinstance(given, Integral) else check_random_state(given).randint(2**31 - 1))

    def _read(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None) -> tuple[Matrix, Array, Array]:
        X, labels = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        is_number = sample_weight is not None and np.isscalar(sample_weight)
        weights = np.full(len(labels), sample_weight) if is_number else sample_weight
        return as_rows(X), labels, as_weights(weights, len(labels))

    def _named_class_weights(self, labels: Array) -> Array:
        """For each row, the weight that a dict in `class_weight` gives its class."""
        given = {} if self.class_weight in (None, "balanced") else self.class_weight
        if not isinstance(given, Mapping):
            raise InputError(f"class_weight must be a dict, 'balanced' or None, not {given!r}.")
        classes = self.classes_.tolist()
        # A fold may lack a class, so a stray name is an error only if a class was also left unnamed.
        if (strays := set(given) - set(classes)) and set(classes) - set(given):
            raise InputError(f"class_weight names {sorted(strays)}, but the classes are {classes}.")
        return np.array([given.get(name, 1.0) for name in classes])[np.searchsorted(self.classes_, labels)]

    def _fit(self, X: Matrix, labels: Array, weights: Array, kernel: Kernel, C: float) -> None:
        kernel = kernel.resolved(X, weights)  # before the class weights, which don't stand for copies
        if self.class_weight == "balanced":
            weights = balanced_weights(labels, weights)
        elif self.class_weight is not None:
            weights = weights * self._named_class_weights(labels)
        if self.solver == "auto" and kernel.kind in ("poly", "rbf"):
            X = fastest_form(X)  # once, and not for every pair and its certificate
        task = Task(X, labels, C, kernel, weights, self.loss)
        result = solve_task(task, self.solver, self.gap, self.time_limit, self.solver_params, self._threads, self._seed)
        certificate = result.certificate
        if certificate is None or certificate.infeasible:
            failure = {"memory": MemoryError, "error": RuntimeError}.get(result.status, InputError)
            raise failure(result.message)
        if result.status != "solved":
            warnings.warn(result.message, ConvergenceWarning, stacklevel=3)
        self._classifier = certificate.classifier
        self.kernel_, self.status_, self.seconds_ = kernel, result.status, result.seconds
        self.primal_, self.dual_, self.gap_ = certificate.primal, certificate.dual, certificate.gap
        self.margin_, self.support_ = certificate.margin, certificate.support
        codes = np.searchsorted(self.classes_, labels[self.support_])
        self.n_support_ = np.bincount(codes, minlength=len(self.classes_))
        self.intercept_ = np.array([pair.intercept for pair in certificate.pairs])


class SVMClassifier(_Classifier):
    """A support vector classifier, solved to a certified gap.

    Parameters
    ----------
    solver : any registered solver; `solver_params` holds its parameters
    kernel : "linear", "poly", "rbf", "monomials", "precomputed" or a registered kernel
    C : the slack penalty; inf is the hard margin
    gamma, degree, coef0 : as in `Kernel`. Unlike in `SVC`, coef0 is 1 by default
    loss : "hinge", "logistic" or "squared"
    gap : the relative duality gap to reach. A fit that falls short gives a ConvergenceWarning
    time_limit : seconds for the solver
    class_weight : a dict from class to weight, or "balanced"
    n_jobs : threads; −1 for all cores
    random_state : seeds the solvers that visit rows in a random order

    Attributes
    ----------
    status_, primal_, dual_, gap_, margin_, seconds_ : what the fit reached, as in `Result`
    support_, n_support_ : the support vectors' rows, and their number in each class
    intercept_, coef_ : b for each pair of classes, and w for a linear kernel
    kernel_ : the `Kernel`, with gamma worked out
    """

    def __init__(
        self,
        solver: str = "auto",
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "hinge",
        gap: float = 1e-4,
        time_limit: float | None = None,
        class_weight: ClassWeight = None,
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.solver, self.solver_params, self.gap, self.time_limit = solver, solver_params, gap, time_limit
        self.kernel, self.gamma, self.degree, self.coef0 = kernel, gamma, degree, coef0
        self.C, self.loss, self.class_weight = C, loss, class_weight
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "SVMClassifier":
        kernel = Kernel(self.kernel, self.gamma, self.degree, self.coef0)
        self._fit(*self._read(X, y, sample_weight), kernel, self.C)
        return self


class SVMClassifierCV(_Classifier):
    """`SVMClassifier` with C and the kernel's parameters chosen by cross-validation, then refitted on all rows.

    Parameters
    ----------
    Cs : the values of C; by default the powers of 10 from 0.001 to 1000
    gammas : by default 1/64 to 16 times "scale" for the RBF kernel, and "scale" for the polynomial one
    degrees : for the polynomial kernels
    cv : a number of shuffled, stratified folds, a scikit-learn splitter, or a list of (train, test) rows
    scoring : "accuracy", "balanced_accuracy" or "roc_auc"
    rule : "best", or "one-se" for the simplest model within one standard error of it
    cv_gap : the gap of the fits within the folds; `gap` is that of the last fit
    The others are as in `SVMClassifier`; `random_state` also seeds the folds.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_ : as in `GridSearchCV`
    on_edge_ : the parameters whose chosen value is at an end of its grid
    and those of `SVMClassifier`.
    """

    def __init__(
        self,
        kernel: str = "rbf",
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float | str] | None = None,
        cv: Any = 5,
        *,
        degrees: Sequence[int] = (3,),
        coef0: float = 1.0,
        loss: str = "hinge",
        scoring: str = "auto",
        rule: str = "best",
        solver: str = "auto",
        gap: float = 1e-4,
        cv_gap: float = 1e-3,
        time_limit: float | None = None,
        class_weight: ClassWeight = None,
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.solver, self.solver_params, self.gap, self.time_limit = solver, solver_params, gap, time_limit
        self.kernel, self.gammas, self.degrees, self.coef0 = kernel, gammas, degrees, coef0
        self.Cs, self.loss, self.class_weight = Cs, loss, class_weight
        self.cv, self.cv_gap, self.scoring, self.rule = cv, cv_gap, scoring, rule
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> "SVMClassifierCV":
        """Rows with the same value in `groups` stay in one fold."""
        X, labels, weights = self._read(X, y, sample_weight)
        search = Search(
            kernels=self._kernels(X, weights),
            Cs=_listed(DEFAULT_CS if self.Cs is None else self.Cs, "Cs"),
            loss=self.loss,
            score=self.scoring,
            rule=self.rule,
            balanced=self.class_weight == "balanced",
            solver=self.solver,
            params=self.solver_params or {},
            gap=self.cv_gap,
            time_limit=self.time_limit,
            threads=self._threads,
        )
        folds = self._folds(X, labels, groups)
        selection = cross_validate(X, labels, folds, search, None, weights, self._named_class_weights(labels))
        self._record(selection)
        self._fit(
            X,
            labels,
            balanced_weights(labels, weights) if selection.balanced and not search.balanced else weights,
            selection.best.kernel,
            selection.best.C,
        )
        return self

    def _kernels(self, X: Matrix, weights: Array) -> tuple[Kernel, ...]:
        used = Kernel(self.kernel).parameters
        gammas: Sequence[float | str] = ("scale",)
        if "gamma" in used and self.gammas is not None:
            gammas = _listed(self.gammas, "gammas")
        elif self.kernel == "rbf":
            gammas = default_gammas(X, weights)
        degrees = _listed(self.degrees, "degrees") if "degree" in used else (3,)
        return tuple(Kernel(self.kernel, gamma, degree, self.coef0) for degree in degrees for gamma in gammas)

    def _folds(self, X: Matrix, labels: Array, groups: ArrayLike | None) -> list[Fold]:
        if isinstance(self.cv, Integral):
            try:
                return stratified_folds(labels, int(self.cv), self._seed, groups)
            except InputError as error:
                raise InputError(f"{error} (n_samples = {X.shape[0]}, n_features = {X.shape[1]})") from None
        rows = np.arange(len(labels))
        splits = check_cv(self.cv, labels, classifier=True).split(X, labels, groups)
        return [(rows[train], rows[held_out]) for train, held_out in splits]

    def _record(self, selection: Selection) -> None:
        candidates = selection.candidates
        params = [{"C": candidate.C, **candidate.kernel.parameters} for candidate in candidates]
        params = [{name: value for name, value in some.items() if name != "coef0"} for some in params]
        scores = np.array([candidate.scores for candidate in candidates])
        means = scores.mean(axis=1)
        self.cv_results_ = {
            "params": params,
            **{f"param_{name}": np.array([some[name] for some in params], object) for name in params[0]},
            **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
            "mean_test_score": means,
            "std_test_score": scores.std(axis=1),
            "rank_test_score": rankdata(np.nan_to_num(-means, nan=np.inf), method="min").astype(int),
            "status": np.array([candidate.status for candidate in candidates]),
        }
        self.best_index_ = candidates.index(selection.best)
        self.best_params_, self.best_score_ = params[self.best_index_], selection.best.mean
        self.on_edge_ = selection.on_edge


def _listed(values: Any, name: str) -> tuple[Any, ...]:
    if np.isscalar(values):
        raise InputError(f"{name} must be a list of values, such as [{values!r}].")
    return tuple(value.item() if isinstance(value, np.generic) else value for value in values)
