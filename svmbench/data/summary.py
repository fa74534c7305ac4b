"""How a dataset was read, as `svmbench inspect` and the report show it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from svmbench.text import aligned, printable


@dataclass(frozen=True)
class ColumnSummary:
    name: str
    type: str
    treatment: str
    missing: int


@dataclass(frozen=True)
class DroppedColumn:
    name: str
    reason: str


@dataclass(frozen=True)
class TargetSummary:
    mean: float
    std: float
    minimum: float
    median: float
    maximum: float

    @classmethod
    def of(cls, targets: np.ndarray) -> Self:
        return cls(*(float(measure(targets)) for measure in (np.mean, np.std, np.min, np.median, np.max)))


@dataclass(frozen=True)
class DatasetSummary:
    rows: int  # those of a test file included
    test_rows: int  # 0 without a test file
    features: int  # before one-hot encoding
    label: str
    class_counts: dict[str, int]  # empty for regression
    columns: list[ColumnSummary]
    dropped: list[DroppedColumn]
    notes: list[str]
    credit: str | None
    citation: str | None
    target: TargetSummary | None = None

    @property
    def is_regression(self) -> bool:
        return self.target is not None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        columns = [ColumnSummary(**column) for column in fields["columns"]]
        dropped = [DroppedColumn(**column) for column in fields["dropped"]]
        target = TargetSummary(**fields["target"]) if fields.get("target") else None
        return replace(cls(**fields), columns=columns, dropped=dropped, target=target)


MAX_LISTED_CLASSES = 30


def describe(name: str, summary: DatasetSummary) -> str:
    test = f" ({summary.test_rows:,} of them for testing)" if summary.test_rows else ""
    columns = [(column.name, column.type, f"{column.missing:,}", column.treatment) for column in summary.columns]
    sections = [
        aligned(
            [
                ("Dataset", name),
                ("Rows", f"{summary.rows:,}{test}"),
                ("Features", f"{summary.features:,}"),
                ("Label", summary.label),
                ("Task", "regression") if summary.is_regression else ("Classes", str(len(summary.class_counts))),
                *([("Credit", summary.credit)] if summary.credit else []),
            ]
        ),
        aligned(_label_table(summary)),
        aligned([("Column", "Type", "Missing", "Treatment"), *columns]),
    ]
    if summary.dropped:
        sections.append(aligned([("Left out", "Why"), *((each.name, each.reason) for each in summary.dropped)]))
    if summary.notes:
        sections.append("\n".join(map(printable, summary.notes)))
    return "\n\n".join(sections)


def _label_table(summary: DatasetSummary) -> list[tuple[str, ...]]:
    if target := summary.target:
        values = (target.minimum, target.median, target.maximum, target.mean, target.std)
        # Enough digits to show the spread of targets that lie far from zero.
        digits = min(15, 6 + int(np.log10(1 + abs(target.mean) / (target.std or np.inf))))
        return [
            ("Minimum", "Median", "Maximum", "Mean", "Standard deviation"),
            (*(f"{value:,.{digits}g}" for value in values),),
        ]
    counts = [(name, f"{count:,}") for name, count in summary.class_counts.items()]
    if len(counts) > MAX_LISTED_CLASSES:
        counts[MAX_LISTED_CLASSES:] = [(f"and {len(counts) - MAX_LISTED_CLASSES} more", "")]
    return [("Class", "Rows"), *counts]
