"""How a dataset was read, as `svmbench inspect` and the report show it."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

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
class DatasetSummary:
    rows: int  # those of a test file included
    test_rows: int  # 0 without a test file
    features: int  # before one-hot encoding
    label: str
    class_counts: dict[str, int]
    columns: list[ColumnSummary]
    dropped: list[DroppedColumn]
    notes: list[str]
    credit: str | None
    citation: str | None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        columns = [ColumnSummary(**column) for column in fields["columns"]]
        dropped = [DroppedColumn(**column) for column in fields["dropped"]]
        return replace(cls(**fields), columns=columns, dropped=dropped)


MAX_LISTED_CLASSES = 30


def describe(name: str, summary: DatasetSummary) -> str:
    test = f" ({summary.test_rows:,} of them for testing)" if summary.test_rows else ""
    counts = [(name, f"{count:,}") for name, count in summary.class_counts.items()]
    if len(counts) > MAX_LISTED_CLASSES:
        counts[MAX_LISTED_CLASSES:] = [(f"and {len(counts) - MAX_LISTED_CLASSES} more", "")]
    columns = [(column.name, column.type, f"{column.missing:,}", column.treatment) for column in summary.columns]
    sections = [
        aligned(
            [
                ("Dataset", name),
                ("Rows", f"{summary.rows:,}{test}"),
                ("Features", f"{summary.features:,}"),
                ("Label", summary.label),
                ("Classes", str(len(summary.class_counts))),
                *([("Credit", summary.credit)] if summary.credit else []),
            ]
        ),
        aligned([("Class", "Rows"), *counts]),
        aligned([("Column", "Type", "Missing", "Treatment"), *columns]),
    ]
    if summary.dropped:
        sections.append(aligned([("Left out", "Why"), *((each.name, each.reason) for each in summary.dropped)]))
    if summary.notes:
        sections.append("\n".join(map(printable, summary.notes)))
    return "\n\n".join(sections)
