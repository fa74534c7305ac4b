"""The built-in solvers, and small problems for them."""

from importlib.util import find_spec

import numpy as np
import pytest

from svmbench import Kernel, Problem, solve
from svmbench.solvers.registry import all_solvers

OPTIONAL = {"intelex", "rehline", "thundersvm", "piqp", "clarabel", "highs", "scs"}


def is_installed(solver):
    """Only an optional peer whose library isn't there is left out. Any other failure to import fails the tests."""
    return solver.name not in OPTIONAL or all(find_spec(name.partition(".")[0]) for name in solver.requires)


def is_ours(solver):
    """OSQP is a peer, but svmbench traces it and gives it the hard margin."""
    return solver.origin == "svmbench" or solver.name == "osqp"


BUILT_IN = [solver for solver in all_solvers() if solver.origin != "plugin" and is_installed(solver)]
HINGE_SOLVERS = [s.name for s in BUILT_IN if "hinge" in s.losses]
# These converge slowly, or solve a problem with a penalised intercept. They may fall short, but must say so.
ROUGH = {"subgradient", "sgd", "liblinear", "rehline"}
EXACT = [name for name in HINGE_SOLVERS if name not in ROUGH]
OURS = [s.name for s in BUILT_IN if is_ours(s) and s.name in EXACT]
KERNELS = {"linear": Kernel("linear"), "poly": Kernel("poly", 0.3, degree=2), "rbf": Kernel("rbf", 0.5)}
TIGHT = 1e-7


def blobs(seed, n=60, d=3, distance=0.8):
    random = np.random.default_rng(seed)
    y = np.where(np.arange(n) % 3 == 0, 1.0, -1.0)
    return random.normal(size=(n, d)) + distance * y[:, None], y


def noisy_problem(n, C, kernel="rbf", d=5, **more):
    return Problem(*blobs(0, n, d, distance=0.3), C, KERNELS[kernel], **more)


def attempt(problem, solver, gap=TIGHT, **options):
    """The result, or a skipped test if the solver declares that it doesn't take the problem."""
    result = solve(problem, solver, gap, **{"time_limit": 0.2 if solver in ROUGH else 60, **options})
    if result.status == "unsupported":
        pytest.skip(result.message)
    return result


def solved(problem, solver, gap=TIGHT, **options):
    result = attempt(problem, solver, gap, **options)
    assert result.status == "solved", result
    return result
