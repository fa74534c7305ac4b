from svmbench.solvers.shared.columns import View as View
