"""What verification has to say, and how it names a row."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import pandas as pd

from svmbench.experiment.records import PROBLEM
from svmbench.text import printable

Row = Mapping[str, Any]
Key = TypeVar("Key")

FIRST_LINE = 2  # below the header
_IDENTITY = ("dataset", "kernel", "loss", "split", "solver", "target_gap", "attempt")


@dataclass(frozen=True)
class Finding:
    """`wrong` contradicts the folder, `unchecked` could not be looked at, and a `note` is neither."""

    kind: Literal["wrong", "unchecked", "note"]
    place: str
    text: str

    def __str__(self) -> str:
        return printable(f"{self.kind}: {self.place}: {self.text}")


def rows_of(frame: pd.DataFrame) -> list[Row]:
    """Each with the `line` that it has in its file."""
    return frame.assign(line=frame.index + FIRST_LINE).to_dict("records")


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def problem_of(row: Row) -> tuple[object, ...]:
    return tuple(row[column] for column in PROBLEM)


def identity(row: Row) -> str:
    return ", ".join(f"{column}={row[column]}" for column in _IDENTITY if column in row)


def place_of(row: Row, table: str = "runs.csv") -> str:
    return f"{table} line {row['line']} ({identity(row)})"


def place_of_all(rows: list[Row], table: str = "runs.csv") -> str:
    return place_of(rows[0], table) + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")


def number(value: Any) -> float:
    """NaN stands for a missing value, as it does in the tables."""
    return math.nan if value is None else float(value)


def shown(value: Any) -> str:
    return "empty" if math.isnan(number(value)) else f"{value:.12g}"
