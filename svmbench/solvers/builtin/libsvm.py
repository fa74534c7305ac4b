"""LIBSVM through scikit-learn's `SVC` and `SVR`, and two libraries with the same interface.

All three run SMO on the dual,

    maximise  Σα − ½ αᵀQα    with  0 ≤ α ≤ u  and  Σαy = 0,  where Qᵢⱼ = yᵢyⱼK(xᵢ, xⱼ),

or for regression on two such variables for each row. LIBSVM moves two variables at a time and caches the kernel's rows
in float32. oneDAL and ThunderSVM solve working sets of many. Each takes all the classes of a task in one call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix, dense, squared_norms
from svmbench.core.memory import MEGABYTE, available_bytes, fits
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.builtin import HINGE_LOSSES
from svmbench.solvers.registry import Options, register
from svmbench.solvers.shared.peers import fit_in_time

if TYPE_CHECKING:
    from svmbench.core.task import StackedSolutions, Task

LIBSVM_CITATION = """@article{chang2011libsvm,
  author = {Chang, Chih-Chung and Lin, Chih-Jen},
  title = {{LIBSVM}: A Library for Support Vector Machines},
  journal = {ACM Transactions on Intelligent Systems and Technology},
  volume = {2}, number = {3}, pages = {27:1--27:27}, year = {2011}
}"""
_THUNDERSVM_CITATION = """@article{wen2018thundersvm,
  author = {Wen, Zeyi and Shi, Jiashuai and Li, Qinbin and He, Bingsheng and Chen, Jian},
  title = {{ThunderSVM}: A Fast {SVM} Library on {GPUs} and {CPUs}},
  journal = {Journal of Machine Learning Research}, volume = {19}, pages = {797--801}, year = {2018}
}"""
_CACHE_MB = 2000
_FLOAT32_DOWN_TO = 1e-4  # the tolerance that single precision still meets
_FLOAT32_LARGEST = 1e38
_LAYOUTS = ["auto", "dense", "sparse"]


@dataclass(frozen=True)
class _Library:
    """`fit(problem, labels, options)` returns the fitted estimator and `Solution.cap`."""

    fit: Callable[[Problem, Array, Options], tuple[Any, str]]
    needs_sorted_classes: bool = False  # as it numbers them in the order in which it meets them

    def solve(self, problem: Problem, options: Options) -> Solution:
        model, cap = self.fit(problem, problem.y if problem.is_regression else (problem.y > 0).astype(int), options)
        alpha, coef = np.zeros(problem.n), dense(model.dual_coef_).ravel()
        alpha[model.support_] = coef if problem.is_regression else np.abs(coef)
        return Solution(alpha, counters={name: counts[0] for name, counts in _counters(model).items()}, cap=cap)

    def solve_task(self, task: "Task", options: Options) -> "StackedSolutions":
        problem, rows = task.whole, np.arange(task.whole.n)
        if self.needs_sorted_classes or task.codes.min() < 0:  # this also leaves out the rows without weight
            problem = problem.subset(rows := np.concatenate(task.members))
        model, cap = self.fit(problem, task.codes[rows], options)
        return stacked(task, model, rows, cap)


def stacked(task: "Task", model: Any, rows: Array, cap: str = "") -> "StackedSolutions":
    """Every pair's α, from a classifier that was fitted on these rows of the task."""
    from svmbench.core.task import StackedSolutions

    alpha = np.zeros((len(task.classes) - 1, task.whole.n))
    alpha[:, rows[model.support_]] = np.abs(dense(model.dual_coef_))
    return StackedSolutions(task.codes, alpha, _counters(model), cap)


def _fit_libsvm(problem: Problem, labels: Array, options: Options) -> tuple[Any, str]:
    from sklearn.svm import SVC, SVR

    X = _rows(problem, options, sparse_below=0.15)
    settings = {"shrinking": options.params["shrinking"], "cache_size": _cache_mb(problem)}
    model = _estimator(SVC, SVR, problem, options, **settings)
    # An iteration updates the gradient on every row, and now and then computes a row of the kernel.
    seconds = _opponents(problem, labels) * (5e-9 * problem.n + 2e-10 * X.size)
    return model, fit_in_time(model, (X, labels), problem.weights, options, seconds)


def _fit_intelex(problem: Problem, labels: Array, options: Options) -> tuple[Any, str]:
    from sklearnex.svm import SVC, SVR

    dtype = options.params["dtype"]
    if dtype == "auto":
        dtype = "float32" if options.tol >= _FLOAT32_DOWN_TO else "float64"
    X = _rows(problem, options, sparse_below=0.02).astype(dtype, copy=False)
    model = _estimator(SVC, SVR, problem, options, cache_size=_cache_mb(problem), n_jobs=options.threads)
    # An iteration is a whole working set. Its own cap is 10,000 of them.
    seconds = _opponents(problem, labels) * 5e-6 * problem.n
    return model, fit_in_time(model, (X, labels), problem.weights, options, seconds, first_cap=10_000)


def _fit_thundersvm(problem: Problem, labels: Array, options: Options) -> tuple[Any, str]:
    from thundersvm import SVC, SVR

    longest = problem.X[[squared_norms(problem.X).argmax()]]
    if not problem.kernel.matrix(longest, longest).item() < _FLOAT32_LARGEST:  # it would never return
        raise OverflowError("The kernel's values overflow float32.")
    # Its wrapper hands the labels of sparse rows over as integers, which the library reads as floats.
    X = dense(problem.X) if problem.is_regression else _rows(problem, options, sparse_below=0.5)
    model = _estimator(SVC, SVR, problem, options, max_mem_size=int(_cache_mb(problem)), n_jobs=options.threads)
    # At a tolerance that α = 0 already meets there are no support vectors, and its wrapper then raises.
    model.tol = min(model.tol, np.ptp(problem.y) / 2 - (problem.epsilon if problem.is_regression else 0))
    model.kernel = {"poly": "polynomial"}.get(model.kernel, model.kernel)
    classes = np.zeros(problem.n, int) if problem.is_regression else labels
    weights = problem.weights[np.unique(classes, return_index=True)[1]]
    if not np.array_equal(weights[classes], problem.weights):
        raise ValueError("ThunderSVM takes a weight for each class, but not for each row.")
    if problem.is_regression:
        model.C *= weights[0]
    else:
        model.class_weight = dict(enumerate(weights))
    return model.fit(X, labels.astype(np.float32).view(np.int32) if sparse.issparse(X) else labels), ""


_LIBSVM, _INTELEX = _Library(_fit_libsvm), _Library(_fit_intelex)
_THUNDERSVM = _Library(_fit_thundersvm, needs_sorted_classes=True)


@register(
    "libsvm",
    losses=HINGE_LOSSES,
    requires=["sklearn.svm"],
    citation=LIBSVM_CITATION,
    params={"layout": "auto", "shrinking": True},
    choices={"layout": _LAYOUTS, "shrinking": [True, False]},
    whole_task=_LIBSVM.solve_task,
    peer=True,
)
def libsvm(problem: Problem, options: Options) -> Solution:
    """LIBSVM's SMO, through scikit-learn's SVC and SVR, with a cache of up to 2 GB."""
    return _LIBSVM.solve(problem, options)


@register(
    "intelex",
    kernels=["linear", "poly", "rbf"],
    losses=HINGE_LOSSES,
    requires=["sklearnex.svm"],
    params={"layout": "auto", "dtype": "auto"},
    choices={"layout": _LAYOUTS, "dtype": ["auto", "float32", "float64"]},
    whole_task=_INTELEX.solve_task,
    peer=True,
)
def intelex(problem: Problem, options: Options) -> Solution:
    """The working-set SMO of Intel's oneDAL, through scikit-learn-intelex, with a cache of up to 2 GB."""
    return _INTELEX.solve(problem, options)


@register(
    "thundersvm",
    kernels=["linear", "poly", "rbf"],
    losses=HINGE_LOSSES,
    requires=["thundersvm"],
    citation=_THUNDERSVM_CITATION,
    params={"layout": "auto"},
    choices={"layout": _LAYOUTS},
    whole_task=_THUNDERSVM.solve_task,
    peer=True,
)
def thundersvm(problem: Problem, options: Options) -> Solution:
    """ThunderSVM's working-set SMO in float32, on the processor, with up to 2 GB for kernel values."""
    return _THUNDERSVM.solve(problem, options)


def _estimator(classifier: type, regressor: type, problem: Problem, options: Options, **settings: Any) -> Any:
    kernel = problem.kernel
    settings |= {"kernel": kernel.kind, **kernel.parameters} if kernel.has_formula else {"kernel": "precomputed"}
    settings |= {"C": problem.C, "tol": options.tol}
    return regressor(epsilon=problem.epsilon, **settings) if problem.is_regression else classifier(**settings)


def _rows(problem: Problem, options: Options, sparse_below: float) -> Matrix:
    """Under `sparse_below`, a share of non-zeros, the library is faster on sparse rows."""
    if not problem.kernel.has_formula:
        return dense(problem.X) if problem.kernel.is_precomputed else problem.gram()
    X, layout = problem.X, options.params["layout"]
    if layout == "auto":
        cells = X.shape[0] * X.shape[1]
        nonzeros = X.nnz if sparse.issparse(X) else np.count_nonzero(X)
        layout = "sparse" if nonzeros < sparse_below * cells or not fits(32.0 * cells) else "dense"
    return sparse.csr_matrix(X, copy=True) if layout == "sparse" else dense(X)


def _cache_mb(problem: Problem) -> float:
    return _CACHE_MB if fits(8.0 * problem.n**2) else min(_CACHE_MB, available_bytes() / MEGABYTE / 2)


def _opponents(problem: Problem, labels: Array) -> int:
    """The number of pairs that a row is in."""
    return 1 if problem.is_regression else int(labels.max())


def _counters(model: Any) -> dict[str, Array]:
    """A value for each pair. ThunderSVM doesn't tell."""
    return {"iterations": np.atleast_1d(model.n_iter_)} if hasattr(model, "n_iter_") else {}
