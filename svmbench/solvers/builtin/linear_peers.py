"""Other libraries' linear solvers. They return only w, so they are judged by suboptimality.

LIBLINEAR and ReHLine make the intercept the weight of a constant feature s, and so minimise

    ½‖w‖² + ½(b/s)² + Σ uᵢ·max(0, 1 − yᵢ(w·xᵢ + b)),

whose dual has no equality, by coordinate descent. SGD takes stochastic subgradient steps on the true objective.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Matrix, squared_norms
from svmbench.core.problem import Problem, Solution
from svmbench.solvers.registry import Options, register
from svmbench.solvers.shared.peers import NO_CAP, fit_in_time

_EPOCHS_WITHOUT_TIME_LIMIT = 100_000  # a tight tolerance would ask SGD for years of them
_LIBLINEAR_CITATION = """@article{fan2008liblinear,
  author = {Fan, Rong-En and Chang, Kai-Wei and Hsieh, Cho-Jui and Wang, Xiang-Rui and Lin, Chih-Jen},
  title = {{LIBLINEAR}: A Library for Large Linear Classification},
  journal = {Journal of Machine Learning Research}, volume = {9}, pages = {1871--1874}, year = {2008}
}"""
_REHLINE_CITATION = """@inproceedings{dai2023rehline,
  author = {Dai, Ben and Qiu, Yixuan},
  title = {{ReHLine}: Regularized Composite {ReLU}-{ReHU} Loss Minimization with Linear Computation and
           Linear Convergence},
  booktitle = {Advances in Neural Information Processing Systems}, volume = {36}, year = {2023}
}"""


@register(
    "liblinear",
    kernels=["linear"],
    requires=["sklearn.svm"],
    citation=_LIBLINEAR_CITATION,
    params={"intercept_scaling": 3.0},
    peer=True,
)
def liblinear(problem: Problem, options: Options) -> Solution:
    """LIBLINEAR's dual coordinate descent, through LinearSVC with the hinge loss. It penalises the intercept,
    a different problem, and is judged by its suboptimality on the true one."""
    from sklearn.svm import LinearSVC

    model = LinearSVC(
        loss="hinge",
        C=problem.C,
        tol=options.tol,
        intercept_scaling=options.params["intercept_scaling"],
        random_state=options.seed,
    )
    return _solution(model, (problem.X, problem.y), problem, options)


@register(
    "rehline",
    kernels=["linear"],
    requires=["rehline"],
    citation=_REHLINE_CITATION,
    params={"intercept_scaling": 3.0},
    peer=True,
)
def rehline(problem: Problem, options: Options) -> Solution:
    """ReHLine's dual coordinate descent. Its intercept is a penalised constant feature, a different problem,
    and it is judged by its suboptimality on the true one."""
    from rehline import ReHLine

    model = ReHLine(
        U=-problem.C * problem.y[None, :],
        V=np.full((1, problem.n), problem.C),
        tol=options.tol,
    )
    return _solution(model, (_with_constant(problem.X, options.params["intercept_scaling"]),), problem, options)


@register(
    "sgd",
    kernels=["linear"],
    requires=["sklearn.linear_model"],
    params={"learning_rate": "invscaling", "average": True},
    choices={"learning_rate": ["invscaling", "optimal"], "average": [True, False]},
    peer=True,
)
def sgd(problem: Problem, options: Options) -> Solution:
    """scikit-learn's SGDClassifier with the hinge loss and alpha = 1/(nC), for 0.01/tol epochs.
    It is judged by its suboptimality."""
    from sklearn.linear_model import SGDClassifier

    # Its own test needs six epochs to stop, and often stops early, so it does better with a fixed number.
    wanted = min(max(round(0.01 / options.tol), 1), NO_CAP - 1)
    epochs = min(wanted, _EPOCHS_WITHOUT_TIME_LIMIT) if math.isinf(options.time_limit) else wanted
    model = SGDClassifier(
        alpha=1 / (problem.n * problem.C),
        tol=None,
        eta0=min(1 / (float(squared_norms(problem.X).mean()) or 1.0), problem.C),
        power_t=0.1,
        random_state=options.seed,
        **options.params,
    )
    solution = _solution(model, (problem.X, problem.y), problem, options, epochs)
    return replace(solution, cap=f"{epochs:,} epochs, which a time limit would lift") if epochs < wanted else solution


def _solution(model: Any, data: tuple[Any, ...], problem: Problem, options: Options, passes: int = NO_CAP) -> Solution:
    pass_seconds = 3e-6 + 1e-8 * problem.n + 5e-10 * problem.X.size  # without shrinking, which soon makes it far less
    cap = fit_in_time(model, data, problem.weights, options, pass_seconds, last_cap=passes)
    return Solution(w=model.coef_.ravel()[: problem.X.shape[1]], counters={"iterations": model.n_iter_}, cap=cap)


def _with_constant(X: Matrix, value: float) -> Matrix:
    column = np.full((X.shape[0], 1), float(value))
    return sparse.hstack([X, sparse.csr_array(column)], format="csr") if sparse.issparse(X) else np.hstack([X, column])
