"""Moved to `svmbench.solvers.builtin.smo.grid`."""

from svmbench.solvers.builtin.smo.grid import SharedMatrices as SharedMatrices
