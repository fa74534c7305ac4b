"""Runs solvers where they cannot hang, crash or disturb the experiment, and times them fairly.

    Worker ──▶ guard ──▶ host ──▶ one fork for each fit

The worker, in the caller's process, enforces the limits. The guard runs no solver code, so it can always
clean up, even after the caller is killed. The host imports and warms up the solver. Each timed fit is a fork
of the host that ends with the fit, and whatever the solver cached or changed ends with it.
"""

from typing import TYPE_CHECKING, Any

from svmbench.isolation.slots import core_slot

if TYPE_CHECKING:
    from svmbench.isolation.worker import Fit, Worker

__all__ = ["Fit", "Worker", "core_slot"]


def __getattr__(name: str) -> Any:
    """The worker loads NumPy and SciPy, which the guard and a job that waits for a core do without."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from svmbench.isolation import worker

    return getattr(worker, name)
