"""The kernels, and all that differs from one to the next. `space` evaluates them quickly."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from svmbench.core.arrays import Array, Matrix, dense, squared_norms
from svmbench.core.memory import require_memory
from svmbench.errors import InputError, unknown

KernelFunction = Callable[[Matrix, Matrix], Array]

_PARAMETERS: dict[str, tuple[str, ...]] = {
    "linear": (),
    "poly": ("gamma", "degree", "coef0"),
    "rbf": ("gamma",),
    "monomials": ("degree",),
    "precomputed": (),
}
_functions: dict[str, KernelFunction] = {}
_GAMMA_RULES = ("scale", "auto")
_CALLABLE = "callable"  # the kind of a function that was never registered
_CELLS_AT_ONCE = 2**16  # so that a copy of them stays in the cache
_COPIES = 3  # of the monomials: the map, the centred copy that a solver makes, and its working space
_HIGHEST_COUNTED_ORDER = 64  # 2⁶⁴ features are already too many, and larger counts overflow a float


def register_kernel(name: str) -> Callable[[KernelFunction], KernelFunction]:
    """Make `function(A, B)`, which returns the matrix of K(a, b) over all rows, available as `Kernel(name)`."""

    def add(function: KernelFunction) -> KernelFunction:
        if name in (*kernel_kinds(), _CALLABLE):
            raise InputError(f"A kernel named {name!r} already exists; choose another name.")
        _functions[name] = function
        return function

    return add


def kernel_kinds() -> list[str]:
    return [*_PARAMETERS, *_functions]


@dataclass(frozen=True)
class Kernel:
    """A kernel and its parameters.

    linear        x·z
    poly          (gamma·x·z + coef0)^degree
    rbf           exp(−gamma·‖x − z‖²)
    monomials     Σₐ (x·z)ᵃ for a = 1…degree, through its explicit feature map
    precomputed   X is the kernel matrix; new rows hold their kernel values with the training rows
    """

    kind: str = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 1.0
    _callable: KernelFunction | None = field(default=None, repr=False, kw_only=True)

    @classmethod
    def of(cls, kernel: "Kernel | str | KernelFunction", *args: Any, **parameters: Any) -> "Kernel":
        """From a kind and its parameters, or from a `function(A, B)` that needn't be registered."""
        if isinstance(kernel, Kernel):
            return kernel
        return cls(_CALLABLE, _callable=kernel) if callable(kernel) else cls(kernel, *args, **parameters)

    def __post_init__(self) -> None:
        if self._callable is None and self.kind not in kernel_kinds():
            raise unknown("kernel", self.kind, kernel_kinds())
        if self.gamma not in _GAMMA_RULES and not (isinstance(self.gamma, Real) and 0 < float(self.gamma) < math.inf):
            raise InputError(f"gamma must be a positive number, 'scale' or 'auto', not {self.gamma!r}.")
        if not (isinstance(self.degree, Real) and self.degree >= 1 and self.degree % 1 == 0):
            raise InputError(f"degree must be a whole number from 1 up, not {self.degree!r}.")
        if not (isinstance(self.coef0, Real) and math.isfinite(self.coef0)):
            raise InputError(f"coef0 must be a finite number, not {self.coef0!r}.")
        object.__setattr__(self, "degree", int(self.degree))

    @property
    def parameters(self) -> dict[str, float | str]:
        """The parameters that this kind uses."""
        return {name: getattr(self, name) for name in _PARAMETERS.get(self.kind, ())}

    @property
    def function(self) -> KernelFunction | None:
        """The user's function, if the kernel is one."""
        return _functions.get(self.kind) if self._callable is None else self._callable

    @property
    def is_linear(self) -> bool:
        return self.kind == "linear"

    @property
    def is_precomputed(self) -> bool:
        return self.kind == "precomputed"

    @property
    def is_radial(self) -> bool:
        """Whether it depends only on ‖x − z‖, and falls towards 0 as that grows."""
        return self.kind == "rbf"

    @property
    def has_formula(self) -> bool:
        """Whether it follows from x·z, ‖x‖ and ‖z‖. These are also the kernels that LIBSVM knows by name."""
        return self.kind in ("linear", "poly", "rbf")

    @property
    def allows_centring(self) -> bool:
        """A shift leaves the RBF kernel as it is, and changes the linear one only by terms that Σβ = 0 cancels."""
        return self.is_linear or self.is_radial

    @property
    def monomial_degree(self) -> int | None:
        """The highest order, for the kernel that is solved as a linear one on `monomial_features`."""
        return self.degree if self.kind == "monomials" else None

    @property
    def formula(self) -> tuple[int, float, float]:
        """(degree, factor, offset), for (factor·x·z + offset)^degree. Degree 0 is 2^(−factor·½‖x − z‖²)."""
        if self.is_radial:
            return 0, 2 * float(self.gamma) / math.log(2), 0.0
        return (1, 1.0, 0.0) if self.is_linear else (self.degree, float(self.gamma), float(self.coef0))

    @property
    def may_be_indefinite(self) -> bool:
        negative_offset = self.kind == "poly" and self.coef0 < 0
        return negative_offset or self.is_precomputed or self.function is not None

    def matrix(self, A: Matrix, B: Matrix) -> Array:
        """K(a, b) for all rows, straight from the definition. It shares nothing with the compiled loops."""
        if self.is_precomputed:
            raise InputError("A precomputed kernel has no formula; its values are the cells of X.")
        if self.function is not None:
            values = np.asarray(dense(self.function(A, B)), dtype=float)
            if values.shape != (A.shape[0], B.shape[0]) or not np.isfinite(values).all():
                raise InputError(
                    f"The kernel {self.kind!r} must return a finite {A.shape[0]} × {B.shape[0]} matrix "
                    f"for these rows; it returned shape {values.shape}."
                )
            return values
        if self.is_radial:
            return np.exp(-float(self.gamma) * _squared_distances(A, B))
        dots = dense(A @ B.T)
        if self.monomial_degree:
            return np.sum([dots**order for order in range(1, self.degree + 1)], axis=0)
        return dots if self.is_linear else (float(self.gamma) * dots + self.coef0) ** self.degree

    def resolved(self, X: Matrix, weights: Array | None = None) -> "Kernel":
        """This kernel with gamma="scale" or "auto" worked out for the rows `X`, as in scikit-learn."""
        if self.parameters.get("gamma") not in _GAMMA_RULES:
            return self
        return replace(self, gamma=scale_gamma(X, weights) if self.gamma == "scale" else 1 / X.shape[1])


def scale_gamma(X: Matrix, weights: Array | None = None) -> float:
    """1 / (features × the variance of all cells), as in scikit-learn. A weight counts as that many copies."""
    n, d = X.shape
    shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    mean = float((shares @ X).sum()) / d
    if sparse.issparse(X):
        deviations = sparse.csr_array((X.data - mean, X.indices, X.indptr), shape=X.shape)
        spread = shares @ (squared_norms(deviations) + (d - np.diff(X.indptr)) * mean**2)
    else:
        step = _CELLS_AT_ONCE // d + 1
        spread = shares @ np.concatenate([squared_norms(X[first : first + step] - mean) for first in range(0, n, step)])
    # Identical cells leave only the rounding of their mean.
    return 1 / float(spread) if spread > d * (1e-15 * mean) ** 2 else 1.0


def monomial_features(X: Matrix, degree: int) -> Array:
    """Φ(x), the Kronecker powers of x of each order a = 1…degree, so that Φ(x)·Φ(z) = Σₐ (x·z)ᵃ."""
    n, d = X.shape
    count = degree if d == 1 else sum(d**order for order in range(1, min(degree, _HIGHEST_COUNTED_ORDER) + 1))
    count = min(count, 10**30)
    require_memory(
        _COPIES * 8.0 * n * count,
        f"The map to all monomials of {d} features up to order {degree} ({count:.3g} columns)",
        "The poly kernel gives the same kind of model without building them.",
    )
    orders = [dense(X)]
    for _ in range(degree - 1):
        orders.append((orders[-1][:, :, None] * orders[0][:, None, :]).reshape(n, -1))
    return np.hstack(orders)


def _squared_distances(A: Matrix, B: Matrix) -> Array:
    from scipy.spatial.distance import cdist

    if sparse.issparse(A) or sparse.issparse(B):
        A, B = sparse.csr_array(A), sparse.csr_array(B)
        used = np.unique(np.concatenate([A.indices, B.indices, [0]]))
        A, B = A[:, used].toarray(), B[:, used].toarray()
    return cdist(A, B, "sqeuclidean")
