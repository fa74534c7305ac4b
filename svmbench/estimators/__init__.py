"""scikit-learn estimators on svmbench's solvers and cross-validation. docs/estimators.md compares them with SVC."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from svmbench.core.kernels import Kernel
from svmbench.estimators.base import (
    Classifier,
    ClassWeight,
    CrossValidated,
    KernelChoice,
    SupportVectorMachine,
    as_grid,
)
from svmbench.selection.grids import DEFAULT_CS, DEFAULT_EPSILONS, DEFAULT_REGRESSION_CS
from svmbench.selection.probabilities import Calibration
from svmbench.selection.scores import mean_and_spread


class SVMClassifier(Classifier):
    """A support vector classifier, solved to a certified gap.

    Parameters
    ----------
    solver : any registered solver; `solver_params` holds its parameters
    kernel : "linear", "poly", "rbf", "monomials", "precomputed", a registered kernel, or a function of (A, B)
    C : the slack penalty; inf is the hard margin
    gamma, degree, coef0 : as in `SVC`, but coef0 is 1 by default
    loss : "hinge", "squared", or "logistic", which also gives `predict_proba`
    gap : the relative duality gap to reach. A fit that falls short gives a ConvergenceWarning
    time_limit : seconds for the solver
    class_weight : a dict from class to weight, or "balanced"
    decision_function_shape : with more than two classes, "ovr" scores each class and "ovo" each pair
    n_jobs : threads; −1 for all cores
    random_state : seeds the solvers that visit rows in a random order
    verbose : print progress to standard error

    Attributes
    ----------
    status_, primal_, dual_, gap_, margin_, seconds_ : what the fit reached, as in `Result`
    support_, n_support_, support_vectors_, dual_coef_, coef_, intercept_ : with the layout and signs of `SVC`
    bounded_ : the rows whose α is at its bound
    n_iter_ : the solver's iterations for each pair of classes, or 0 if it doesn't count them
    kernel_ : the `Kernel`, with gamma worked out
    """

    C: float
    gamma: float | str
    degree: int

    def __init__(
        self,
        solver: str = "auto",
        kernel: KernelChoice = "rbf",
        C: float = 1.0,
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "hinge",
        gap: float = 1e-4,
        time_limit: float | None = None,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, labels, weights = self._read(X, y, sample_weight)
        kernel = Kernel.of(self.kernel, self.gamma, self.degree, self.coef0).resolved(X, weights)
        self._fit(X, labels, self._weighted(labels, weights, self.class_weight == "balanced"), kernel, self.C)
        return self


class SVMRegressor(RegressorMixin, SupportVectorMachine):
    """Support vector regression, or kernel ridge regression with an intercept, solved to a certified gap.

    Parameters
    ----------
    loss : "epsilon-insensitive", or "squared" for ridge regression
    epsilon : errors up to this size cost nothing. The squared loss doesn't use it
    The others are as in `SVMClassifier`.

    Attributes
    ----------
    epsilon_ : the half-width of the tube; 0 for the squared loss
    and those of `SVMClassifier`, with the layout of `SVR`.
    """

    _is_regression = True
    C: float
    gamma: float | str
    degree: int
    epsilon: float

    def __init__(
        self,
        solver: str = "auto",
        kernel: KernelChoice = "rbf",
        C: float = 1.0,
        gamma: float | str = "scale",
        *,
        epsilon: float = 0.1,
        degree: int = 3,
        coef0: float = 1.0,
        loss: str = "epsilon-insensitive",
        gap: float = 1e-4,
        time_limit: float | None = None,
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        X, targets, weights = self._read(X, y, sample_weight)
        kernel = Kernel.of(self.kernel, self.gamma, self.degree, self.coef0).resolved(X, weights)
        self._fit(X, targets, weights, kernel, self.C, None if self.loss == "squared" else self.epsilon)
        return self


class SVMClassifierCV(CrossValidated, Classifier):
    """`SVMClassifier` with C and the kernel's parameters chosen by cross-validation, then refitted on all rows.

    It has `predict_proba` with any loss, fitted to the held-out decisions of the chosen candidate.

    Parameters
    ----------
    Cs : the values of C; by default the powers of 10 from 0.001 to 1000
    gammas : by default 1/64 to 16 times "scale" for the RBF kernel, and "scale" for the polynomial one
    degrees : for the polynomial kernels
    cv : a number of shuffled, stratified folds, a scikit-learn splitter, or a list of (train, test) rows
    scoring : "accuracy", "balanced_accuracy", "roc_auc", or "auto". That is accuracy, unless its winner does little
        more than guess the largest class; then it is balanced accuracy, with balanced class weights if they help
    rule : "best"; or, within one standard error of it, "one-se" for the simplest model and "log-loss" for the one
        with the best probabilities
    group_copies : keep copies of a row in one fold if `cv` is a number, unless the data has few possible rows
    transformer : a scikit-learn transformer or pipeline, fitted inside each fold and then on all rows
    cv_gap : the gap of the fits within the folds; `gap` is that of the last fit
    The others are as in `SVMClassifier`; `random_state` also seeds the folds.

    Attributes
    ----------
    best_params_, best_score_, best_index_, cv_results_ : as in `GridSearchCV`
    scoring_ : the score that decided, and that those hold
    balanced_ : whether the classes were given equal weight
    on_edge_ : the parameters whose chosen value is at an end of its grid
    transformer_ : the fitted transformer
    and those of `SVMClassifier`.
    """

    Cs: Sequence[float] | None

    def __init__(
        self,
        kernel: KernelChoice = "rbf",
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float | str] | None = None,
        cv: Any = 5,
        *,
        degrees: Sequence[int] = (3,),
        coef0: float = 1.0,
        loss: str = "hinge",
        scoring: str = "auto",
        rule: str = "best",
        group_copies: bool = True,
        transformer: Any = None,
        solver: str = "auto",
        gap: float = 1e-4,
        cv_gap: float = 1e-3,
        time_limit: float | None = None,
        class_weight: ClassWeight = None,
        decision_function_shape: str = "ovr",
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Rows with the same value in `groups` stay in one fold."""
        features, labels, weights = read = self._read(X, y, sample_weight)
        Cs, balanced = as_grid(DEFAULT_CS if self.Cs is None else self.Cs, "Cs"), self.class_weight == "balanced"
        selection = self._select(X, read, groups, self._named_class_weights(labels), Cs=Cs, balanced=balanced)
        self.balanced_, self._calibration = selection.balanced, selection.calibration or Calibration()
        kernel = selection.best.kernel.resolved(features, weights)
        self._fit(features, labels, self._weighted(labels, weights, self.balanced_), kernel, selection.best.C)
        return self

    def _has_probabilities(self) -> bool:
        return True


class SVMRegressorCV(RegressorMixin, CrossValidated):
    """`SVMRegressor` with C, epsilon and the kernel's parameters chosen by cross-validation, then refitted.

    Parameters
    ----------
    Cs : by default the powers of 10 from 0.01 to 100, times the targets' standard deviation unless the loss is squared
    epsilons : by default 0.02, 0.1 and 0.5 times the targets' standard deviation
    scoring : "neg_root_mean_squared_error" (which "auto" means), "neg_mean_squared_error",
        "neg_mean_absolute_error" or "r2"
    The other parameters and the attributes are as in `SVMRegressor` and `SVMClassifierCV`.
    """

    _is_regression = True
    Cs: Sequence[float] | None
    epsilons: Sequence[float] | None

    def __init__(
        self,
        kernel: KernelChoice = "rbf",
        Cs: Sequence[float] | None = None,
        gammas: Sequence[float | str] | None = None,
        cv: Any = 5,
        *,
        epsilons: Sequence[float] | None = None,
        degrees: Sequence[int] = (3,),
        coef0: float = 1.0,
        loss: str = "epsilon-insensitive",
        scoring: str = "auto",
        rule: str = "best",
        group_copies: bool = True,
        transformer: Any = None,
        solver: str = "auto",
        gap: float = 1e-4,
        cv_gap: float = 1e-3,
        time_limit: float | None = None,
        solver_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Rows with the same value in `groups` stay in one fold."""
        features, targets, weights = read = self._read(X, y, sample_weight)
        spread = mean_and_spread(targets, weights)[1]
        unit = 1.0 if self.loss == "squared" else spread  # both terms of that objective grow alike with the targets
        Cs = [unit * C for C in DEFAULT_REGRESSION_CS] if self.Cs is None else self.Cs
        epsilons = [spread * epsilon for epsilon in DEFAULT_EPSILONS] if self.epsilons is None else self.epsilons
        best = self._select(X, read, groups, Cs=as_grid(Cs, "Cs"), epsilons=as_grid(epsilons, "epsilons")).best
        self._fit(features, targets, weights, best.kernel.resolved(features, weights), best.C, best.epsilon)
        return self
