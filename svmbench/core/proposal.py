"""Moved to `svmbench.core.problem`."""

from svmbench.core.problem import InvalidSolution as InvalidSolution
from svmbench.core.problem import checked as checked
