"""Says what is probably wrong with a solution that missed its target."""

import numpy as np

from svmbench.core.certificate import certify
from svmbench.core.losses import imbalance
from svmbench.core.problem import Problem, Solution

# A breach of the constraints that is smaller than this, relative to α, explains nothing.
NOTICEABLE = 0.01


def diagnose(problem: Problem, solution: Solution, target: float) -> list[str]:
    parts = [part for part in (solution.alpha, solution.w, solution.coef) if part is not None]
    if not any(part.any() for part in parts):
        return ["It returned only zeros."]
    return _slips(problem, solution, target) or _breaches(problem, solution)


def _slips(problem: Problem, solution: Solution, target: float) -> list[str]:
    """The usual mix-ups of convention, each tried out by undoing it."""
    if (alpha := solution.alpha) is None:
        return []
    corrections = {
        "It returned y·α. Return α itself: multiply by problem.y.": alpha * problem.y,
        "It returned −α.": -alpha,
        "It returned −y·α. Return α itself.": -alpha * problem.y,
    }
    if not problem.is_hard_margin:
        corrections["It returned α/C. Multiply by problem.upper."] = alpha * problem.upper
    if problem.is_regression:  # where α is signed, and y has no part in it
        corrections = {slip: corrected for slip, corrected in corrections.items() if "y·α" not in slip}
    gaps = {
        slip: certify(problem, Solution(corrected)).gap
        for slip, corrected in corrections.items()
        if np.isfinite(corrected).all()
    }
    return [slip for slip, gap in gaps.items() if gap is not None and gap <= target][:1]


def _breaches(problem: Problem, solution: Solution) -> list[str]:
    if (alpha := solution.alpha) is None:
        return []
    found = []
    outside = np.abs(alpha - problem.loss_function.clip(alpha, problem.upper))
    if outside.max() > NOTICEABLE * np.abs(alpha).max():
        row = outside.argmax()
        low = -problem.upper[row] if problem.is_regression else 0
        found.append(f"α[{row}] = {alpha[row]:.3g} is outside its bounds, {low:.3g} and {problem.upper[row]:.3g}.")
    if abs(total := imbalance(alpha, problem.signs)) > NOTICEABLE * np.abs(alpha).max():
        found.append(f"{'Σα' if problem.is_regression else 'Σαy'} is {total:.3g}, and must be 0.")
    return found
