"""Short vectors for Numba, held in the processor's SIMD registers, and the kernels' formulas on them.

The vectoriser handles one innermost loop, but a kernel value needs a loop over the features *inside* the
vector. A `Lanes` value supports +, − and × with others and with scalars, which take its precision. LLVM maps
it to whatever the processor has. These functions work only in compiled code, and check no bounds.
"""

import math
import operator
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from svmbench.core.compiled import compiled

# Either width runs anywhere, as LLVM splits vectors that are too wide, so the tests can ask for the other one.
_NATIVE_BYTES = 64 if binding.get_host_cpu_features().get("avx512f") else 32
REGISTER_BYTES = {"32": 32, "64": 64}.get(os.environ.get("SVMBENCH_REGISTER_BYTES", ""), _NATIVE_BYTES)
Formula = tuple[int, float, float]  # see `Kernel.formula`
FORMULA = "Tuple((i8, f8, f8))"
_FLAGS = ("contract", "nsz")
_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype} x {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count))


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, count)(None))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: Lanes) -> Any:
    if isinstance(given, Lanes):
        return value
    return _broadcast(builder, context.cast(builder, value, given, lanes.dtype), lanes.count)


def _address(context: Any, builder: Any, array_type: Any, array: Any, place: Any, lanes: Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), context.get_value_type(lanes).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, place: Any, registers: Any) -> Any:
    """As many values as fill a constant number of `registers`, from a flat `place` in a C-ordered array."""
    if not isinstance(registers, types.IntegerLiteral):
        return None
    lanes = Lanes(array.dtype, registers.literal_value * REGISTER_BYTES * 8 // array.dtype.bitwidth)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], lanes), align=4)

    return lanes(array, types.intp, registers), generate


@intrinsic
def store(_: Any, array: Any, place: Any, lanes: Any, count: Any) -> Any:
    """Write the first `count` lanes, or all of them if there are fewer."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        address, wanted = _address(context, builder, array, values[0], values[1], lanes), values[3]
        with builder.if_else(builder.icmp_signed(">=", wanted, wanted.type(lanes.count)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                builder.store(values[2], address, align=4)
            with part:
                spare = cgutils.alloca_once(builder, values[2].type)
                builder.store(values[2], spare)
                cgutils.raw_memcpy(builder, address, spare, wanted, lanes.dtype.bitwidth // 8)

    return types.void(array, types.intp, lanes, types.intp), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halving."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector, half = values[0], lanes.count // 2
        while half:
            masks = (ir.VectorType(_INT32, half)(list(range(first, first + half))) for first in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, mask) for mask in masks), flags=_FLAGS)
            half //= 2
        return builder.extract_element(vector, _INT32(0))

    return lanes.dtype(lanes), generate


@intrinsic
def times_power_of_two(_: Any, lanes: Any, exponents: Any) -> Any:
    """Each lane × 2ᵏ, where k is the whole number in the lowest bits of a lane of `exponents`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(lanes.dtype.bitwidth), lanes.count)
        bits, powers = (builder.bitcast(value, integers) for value in values)
        mantissa_bits = integers([23 if lanes.dtype == types.float32 else 52] * lanes.count)
        return builder.bitcast(builder.add(bits, builder.shl(powers, mantissa_bits)), values[0].type)

    return lanes(lanes, lanes), generate


def _elementwise(operation: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes = left if isinstance(left, Lanes) else right

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            pairs = zip(values, signature.args, strict=True)
            return operation(builder, *(_as_lanes(context, builder, value, given, lanes) for value, given in pairs))

        return lanes(left, right), generate

    return apply


def _define(symbol: Any, instruction: str) -> None:
    apply = _elementwise(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=_FLAGS))

    def implementation(left: Any, right: Any) -> Any:
        return apply(left, right)

    implementation.__qualname__ = instruction  # code compiled in different processes is linked by name

    @overload(symbol, jit_options={"forceinline": True})
    def _(left: Any, right: Any) -> Any:
        return implementation if isinstance(left, Lanes) or isinstance(right, Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
# The second, where the first is NaN.
larger = _elementwise(lambda builder, left, right: builder.select(builder.fcmp_ordered(">", left, right), left, right))


def power_of_two(exponents: Any) -> Any:
    """2^exponents to rounding, for exponents up to about 0. libm's exp is not vectorised."""
    raise TypeError("power_of_two works only in compiled code")


def _series(terms: int) -> tuple[float, ...]:
    """The polynomial nearest (2ʳ − 1)/r on |r| ≤ ½, highest power first: its Taylor series, economised."""
    taylor = Polynomial([math.log(2) ** k / math.factorial(k) for k in range(1, 20)])
    nearest = taylor.convert(kind=Chebyshev, domain=[-0.5, 0.5]).truncate(terms).convert(kind=Polynomial)
    return tuple(map(float, nearest.coef[::-1]))


@overload(power_of_two, jit_options={"forceinline": True})
def _power_of_two(exponents: Any) -> Callable[[Any], Any]:
    single = exponents.dtype == types.float32
    # Adding this rounds to a whole number, and leaves that number in the lowest bits.
    rounder = 1.5 * 2.0 ** np.finfo(np.float32 if single else np.float64).nmant
    # Far below rounding, yet high enough that products with the result are never slow subnormals.
    lowest = -60.0 if single else -400.0
    series = _series(6 if single else 11)

    def implementation(exponents: Any) -> Any:
        exponents = larger(exponents, lowest)
        shifted = exponents + rounder
        rest = exponents - (shifted - rounder)
        fraction = rest * series[0] + series[1]
        for k in range(2, len(series)):
            fraction = fraction * rest + series[k]
        return times_power_of_two(fraction * rest + 1.0, shifted)

    return implementation


@compiled()
def kernel_values(dots: Any, formula: Formula) -> Any:
    """For the RBF kernel, `dots` is x·z − ½‖x‖² − ½‖z‖²."""
    degree, factor, offset = formula
    if degree <= 0:
        return power_of_two(dots * factor)
    values = bases = dots * factor + offset
    for _ in range(1, degree):
        values = values * bases
    return values
