"""Accelerated projected gradient on the dual: a whole solver, to copy to `plugins/`.

In β = yα the dual is:  maximise y·β − ½ βᵀKβ  with  low ≤ β ≤ high  and  Σβ = 0.
"""

import itertools
import time

import numpy as np
from scipy.optimize import brentq

import svmbench


@svmbench.register("apg", params={"step": 1.0, "restart": True})
def solve(problem, options):
    """Accelerated projected gradient. `step` is in units of 1/L; `restart` drops momentum that points downhill."""
    deadline = time.perf_counter() + options.time_limit
    K, y = problem.gram(), problem.y
    low, high = np.minimum(y * problem.upper, 0), np.maximum(y * problem.upper, 0)
    step = options.params["step"] / largest_curvature(K, np.random.default_rng(options.seed))
    beta, ahead, age = np.zeros(problem.n), np.zeros(problem.n), 0
    for k in itertools.count(1):
        last, beta = beta, project(ahead + step * (y - K @ ahead), low, high)
        solution = svmbench.Solution(alpha=y * beta, counters={"iterations": k})
        options.trace(solution)
        if np.abs(beta - ahead).max() <= options.tol * step or time.perf_counter() > deadline:
            break
        age = 0 if options.params["restart"] and (beta - ahead) @ (beta - last) < 0 else age + 1
        ahead = beta + age / (age + 3) * (beta - last)
    return solution


def project(point, low, high):
    """The nearest feasible β is the point, shifted by the constant that makes its clipped values sum to 0."""
    shift = brentq(lambda t: (point - t).clip(low, high).sum(), (point - high).min(), (point - low).max(), xtol=1e-15)
    return (point - shift).clip(low, high)


def largest_curvature(K, rng):
    """L, the largest eigenvalue of K among the directions that keep Σβ = 0, by the power method."""
    direction = rng.normal(size=len(K))
    for _ in range(30):
        direction -= direction.mean()
        direction = K @ direction / (np.linalg.norm(direction) or 1)
    return np.linalg.norm(direction - direction.mean()) or 1
