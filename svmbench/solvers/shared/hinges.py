"""Classification and regression as one problem: a sum of hinges, one for each row or one for each edge of its tube.

    primal   minimise  ½‖f‖² + Σ uⱼ·max(0, gⱼ − sⱼ(f(xⱼ) + b))
    dual     maximise  Σ gⱼaⱼ − ½‖Σ aⱼsⱼK(xⱼ, ·)‖²    with  0 ≤ a ≤ u  and  Σ aⱼsⱼ = 0

A labelled row has the sign s = y and the goal g = 1. A row with the target z has s = ±1 and g = ±z − ε.
This is `Problem.dual` in the variables a = s·β, which are not negative.
"""

from svmbench.core.arrays import Array
from svmbench.core.problem import Problem


class Hinges:
    def __init__(self, problem: Problem) -> None:
        self._dual, self._n = problem.dual, problem.n
        self.signs, self.upper = self._dual.signs, self._dual.upper
        self.goals, self.count = self.signs * self._dual.targets, len(self.signs)
        self.weights = self.spread(problem.weights)

    def spread(self, values: Array) -> Array:
        """Each row's value, for each of its hinges."""
        return values if self.count == self._n else values[self._dual.rows]

    def summed(self, values: Array) -> Array:
        """For each row, the sum over its hinges."""
        return values if self.count == self._n else self._dual.coef(values)

    def alpha(self, a: Array) -> Array:
        """What `Solution.alpha` takes."""
        return a if self.count == self._n else self._dual.coef(self.signs * a)

    def start(self, alpha: Array) -> Array:
        """A feasible a near a solution's α."""
        return self.signs * self._dual.beta(alpha)
