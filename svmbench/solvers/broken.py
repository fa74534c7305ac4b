from svmbench.solvers.discovery import BrokenSolver as BrokenSolver
