"""The built-in solvers, one to a module.

Listing solvers and planning a workflow must compile nothing and load no back end. So the solvers whose modules do
either on import are declared here, and imported on first use. Every other module is imported, and registers its own.
"""

from typing import Any

from svmbench.core.losses import EPSILON_INSENSITIVE
from svmbench.solvers.registry import ALL_LOSSES, Deferred, register

_CVXOPT_CITATION = """@incollection{andersen2011interior,
  author = {Andersen, Martin and Dahl, Joachim and Liu, Zhang and Vandenberghe, Lieven},
  title = {Interior-Point Methods for Large-Scale Cone Programming},
  booktitle = {Optimization for Machine Learning}, publisher = {MIT Press}, pages = {55--83}, year = {2011}
}"""
_OSQP_CITATION = """@article{stellato2020osqp,
  author = {Stellato, Bartolomeo and Banjac, Goran and Goulart, Paul and Bemporad, Alberto and Boyd, Stephen},
  title = {{OSQP}: An Operator Splitting Solver for Quadratic Programs},
  journal = {Mathematical Programming Computation},
  volume = {12}, number = {4}, pages = {637--672}, year = {2020}
}"""
HINGE_LOSSES = ("hinge", EPSILON_INSENSITIVE)
FORMULATION: dict[str, Any] = {
    "params": {"formulation": "auto"},
    "choices": {"formulation": ["auto", "dual", "primal"]},
}


def _declare(name: str, description: str, **takes: Any) -> None:
    """The solver is the function `solve` in the module of its name."""
    register(name, **takes)(Deferred(f"{__name__}.{name.replace('-', '_')}", "solve", description))


_declare(
    "auto",
    "Picks among svmbench's own solvers by the problem's shape, and tries another where the first falls short.",
    losses=ALL_LOSSES,
    requires=["numba"],
    hard_margin=True,
    ranked=False,
    path=Deferred(f"{__name__}.auto", "path"),
    whole_task=Deferred(f"{__name__}.auto", "whole_task"),
)
_declare(
    "augmented-lagrangian",
    "Semismooth Newton steps on the augmented Lagrangian, for many rows and up to a few thousand features.",
    losses=HINGE_LOSSES,
    requires=["numba"],
    hard_margin=True,
)
_declare(
    "coordinate-descent",
    "Dual coordinate descent with shrinking and the exact intercept, for large sparse linear problems.",
    kernels=["linear"],
    losses=HINGE_LOSSES,
    requires=["numba"],
)
_declare(
    "interior-point",
    "cvxopt's interior-point method with one Cholesky factorisation a step, of low rank for the linear kernel.",
    losses=HINGE_LOSSES,
    requires=["cvxopt"],
    citation=_CVXOPT_CITATION,
    hard_margin=True,
    **FORMULATION,
)
_declare(
    "newton",
    "Damped Newton steps for the logistic and squared losses, with any kernel.",
    losses=["logistic", "squared"],
    regression=True,
    requires=["numba"],
)
_declare(
    "osqp",
    "OSQP's ADMM, scaled and polished: on the sparse primal QP for the linear kernel, and else on the dual.",
    losses=HINGE_LOSSES,
    requires=["osqp"],
    citation=_OSQP_CITATION,
    peer=True,
    hard_margin=True,
    **FORMULATION,
)
_declare(
    "subgradient",
    "Averaged stochastic subgradient descent, linear or kernelised. Quick to a loose gap.",
    losses=HINGE_LOSSES,
    requires=["numba"],
    params={"epochs": "unlimited"},
)
