"""Numbers and names as a reader wants to see them. A missing number is a dash."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_CEILING, Context
from functools import wraps

from svmbench.files import digest, slug
from svmbench.text import printable

MISSING = "–"
NAMES_LISTED = 6

MISSED, AT_MOST, AT_LEAST, ROUGHLY, DISTURBED, NOT_UNIQUE = "†", "≤", "≥", "≈", "*", "‡"
MARKS = {
    MISSED: "The solver missed the target on at least one split; the value is that of the model it returned.",
    AT_MOST: "The tolerance search could only bound a time from above.",
    AT_LEAST: "A time of the solver compared with is only an upper bound.",
    ROUGHLY: "Times of both solvers are only upper bounds.",
    DISTURBED: "Other load on the machine lengthened a time.",
    NOT_UNIQUE: "The optimal α need not be unique here, so exact solvers can keep different support vectors.",
}
_STATUS_WORDS = {"inaccurate": "missed target", "memory": "out of memory"}
CAUSE_WORDS = {
    "time": "time limit",
    "search": "search budget",
    "memory": "memory limit",
    "cap": "its own cap",
    "no progress": "no progress",
}

Format = Callable[[float], str]


def _dash_if_missing(format_number: Format) -> Format:
    @wraps(format_number)
    def formatted(value: float) -> str:
        return MISSING if math.isnan(value) else format_number(value)

    return formatted


def _decimals(value: float, digits: int) -> int:
    """The decimal places that show `digits` significant digits of the value, once rounded."""
    return max(0, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2])) if value else 0


def significant(value: float, digits: int = 3) -> str:
    return f"{value:,.{_decimals(value, digits)}f}"


@_dash_if_missing
def scientific(value: float) -> str:
    """Two digits at most: 1e-6, 2.5e-7."""
    if value in (0, 1) or math.isinf(value):
        return f"{value:g}"
    mantissa, _, exponent = f"{value:.1e}".partition("e")
    return f"{mantissa.removesuffix('.0')}e{int(exponent)}"


@_dash_if_missing
def gap_reached(gap: float) -> str:
    """Rounded up, so that a near miss never reads as its target."""
    return scientific(float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(float(gap)))))


@_dash_if_missing
def number(value: float) -> str:
    """A parameter or a tick: 0.01, 316, 10,000, 1e-5, inf."""
    if not 1e-3 <= abs(value) < 1e6:
        return scientific(value)
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


@_dash_if_missing
def duration(seconds: float) -> str:
    return f"{significant(seconds * 1000)} ms" if seconds < 0.9995 else f"{significant(seconds)} s"


@_dash_if_missing
def ratio(value: float) -> str:
    return f"{_factor(value)}×"


@_dash_if_missing
def percent(fraction: float) -> str:
    return f"{fraction:.1%}"


@_dash_if_missing
def share(fraction: float) -> str:
    """Whole percents, but 100% only for all and 0% only for none."""
    return f"{min(max(fraction, 0.01), 0.99) if 0 < fraction < 1 else fraction:.0%}"


@_dash_if_missing
def exponent(value: float) -> str:
    return f"{value:z.1f}"


def interval(low: float, high: float) -> str:
    return MISSING if math.isnan(low) else f"{_factor(low)}–{_factor(high)}×"


def _factor(value: float) -> str:
    """Two digits, or three where it would otherwise hide on which side of 1 it lies."""
    return f"{value:.2f}" if 0.95 < value < 1.05 and value != 1 else significant(value, 2)


def mean_and_deviation(mean: float, deviation: float, decimals: int | None = None) -> str:
    """Both to the same place: the one given, or the mean's third digit. One value has no deviation."""
    if math.isnan(mean):
        return MISSING
    places = _decimals(mean, 3) if decimals is None else decimals
    return f"{mean:,.{places}f}" + ("" if math.isnan(deviation) else f" ± {deviation:,.{places}f}")


def timed(text: str, bound: bool, disturbed: bool) -> str:
    """A time with the marks that say how far it can be trusted."""
    return text if text == MISSING else f"{AT_MOST} " * bool(bound) + text + DISTURBED * bool(disturbed)


def status_words(status: str) -> str:
    return _STATUS_WORDS.get(status, status)


def target_name(target: float) -> str:
    """A target gap as part of a file name, with every digit that it has: 1e-6, 2_5e-3."""
    mantissa, _, power = f"{target:.9e}".partition("e")
    return f"{mantissa.rstrip('0').rstrip('.').replace('.', '_')}e{int(power)}"


def parameters(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} = {number(value)}" for name, value in values.items() if not math.isnan(value))


def listed(names: Iterable[str], conjunction: str = "and") -> str:
    """'a, b and c'; a long list ends in 'and 7 more'."""
    items = list(names)
    if len(items) > NAMES_LISTED + 1:
        items = [*items[:NAMES_LISTED], f"{len(items) - NAMES_LISTED} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def shortened(name: str, length: int) -> str:
    """Cut in the middle, because long names often differ only at one end."""
    half = (length - 1) // 2
    return name if len(name) <= length else f"{name[:half]}…{name[-half:]}"


def short_names(names: Sequence[str], length: int = 27) -> list[str]:
    """Labels for a figure, each on one line, and cut no shorter than tells them apart."""
    shown = [printable(name) for name in names]
    while len({shortened(name, length) for name in shown}) < len(set(shown)):
        length += 2
    return [shortened(name, length) for name in shown]


def file_name(name: str) -> str:
    """Safe in LaTeX and in a URL, and distinct for each name even where the file system ignores case."""
    plain = slug(name).lower()
    return plain if plain == name else f"{plain}-{digest(name)[:6]}"
