from svmbench.solvers.shared.stopping import Deadline as Deadline
