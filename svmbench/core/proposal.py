"""Checks that what a solver returned is a solution at all."""

from typing import Any

import numpy as np

from svmbench.core.arrays import Array, as_numbers
from svmbench.core.problem import Problem, Solution
from svmbench.errors import InputError


class InvalidSolution(ValueError):
    """A solver returned nonsense; the message says what."""


def checked(solution: Any, problem: Problem) -> Solution:
    """The solution with flat, finite float64 arrays of the right lengths."""
    if not isinstance(solution, Solution):
        found = "None" if solution is None else f"a {type(solution).__name__}"
        raise InvalidSolution(f"The solver returned {found}; it must return svmbench.Solution(alpha=...).")
    if solution.alpha is None and solution.w is None and solution.coef is None:
        raise InvalidSolution("The solver returned an empty Solution; give alpha, w or coef.")
    if solution.w is not None and problem.kernel.kind != "linear":
        raise InvalidSolution(f"w is for the linear kernel; with {problem.kernel.kind!r}, give coef or alpha.")
    return Solution(
        alpha=_vector(solution.alpha, "alpha", problem.n, "row"),
        w=_vector(solution.w, "w", problem.X.shape[1], "feature"),
        coef=_vector(solution.coef, "coef", problem.n, "row"),
        counters={str(name): float(value) for name, value in solution.counters.items()},
        cap=str(solution.cap),
    )


def _vector(values: Any, name: str, length: int, unit: str) -> Array | None:
    if values is None:
        return None
    try:
        vector = as_numbers(values, name)
    except InputError as error:
        raise InvalidSolution(str(error)) from None
    if vector.shape not in ((length,), (length, 1), (1, length)):
        raise InvalidSolution(f"{name} has shape {vector.shape}; it must have {length} values, one for each {unit}.")
    if not np.isfinite(vector).all():
        raise InvalidSolution(f"{name} holds {'NaN' if np.isnan(vector).any() else 'inf'}.")
    return vector.flatten()
