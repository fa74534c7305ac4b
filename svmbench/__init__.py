"""Compare support vector machine solvers by their time to a certified gap."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from svmbench.core.certificate import certify as certify
    from svmbench.core.kernels import Kernel as Kernel
    from svmbench.core.kernels import register_kernel as register_kernel
    from svmbench.core.problem import Problem as Problem
    from svmbench.core.problem import Solution as Solution
    from svmbench.errors import InputError as InputError
    from svmbench.estimators import SVMClassifier as SVMClassifier
    from svmbench.estimators import SVMClassifierCV as SVMClassifierCV
    from svmbench.estimators import SVMRegressor as SVMRegressor
    from svmbench.estimators import SVMRegressorCV as SVMRegressorCV
    from svmbench.models import load_model as load_model
    from svmbench.plotting import plot_boundary as plot_boundary
    from svmbench.solvers.discovery import load_plugins as load_plugins
    from svmbench.solvers.driver import Result as Result
    from svmbench.solvers.driver import solve as solve
    from svmbench.solvers.registry import Options as Options
    from svmbench.solvers.registry import register as register

__version__ = "0.2.0.dev0"

# Each name is imported on first use, so that `import svmbench` loads no numerical library.
_HOMES = {
    "InputError": "errors",
    "Kernel": "core.kernels",
    "Options": "solvers.registry",
    "Problem": "core.problem",
    "Result": "solvers.driver",
    "SVMClassifier": "estimators",
    "SVMClassifierCV": "estimators",
    "SVMRegressor": "estimators",
    "SVMRegressorCV": "estimators",
    "Solution": "core.problem",
    "certify": "core.certificate",
    "load_model": "models",
    "load_plugins": "solvers.discovery",
    "plot_boundary": "plotting",
    "register": "solvers.registry",
    "register_kernel": "core.kernels",
    "solve": "solvers.driver",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'svmbench' has no attribute {name!r}")
    return getattr(import_module(f"svmbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
