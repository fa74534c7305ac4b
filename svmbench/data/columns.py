"""Each column's type and treatment, in words."""

import numpy as np

from svmbench.data.samples import MISSING, Matrix, Samples
from svmbench.data.summary import ColumnSummary
from svmbench.text import counted

MAX_LISTED_COLUMNS = 200
SCALING_WORDS = {
    "standard": "standardised",
    "minmax": "scaled to [-1, 1]",
    "maxabs": "divided by the largest magnitude",
    "none": "not scaled",
}
SPARSE_SCALING_WORDS = SCALING_WORDS | {
    "standard": "scaled to unit variance, not centred",
    "minmax": "scaled to a range of 2, not shifted",
}


def describe_columns(samples: Samples, scale: str) -> list[ColumnSummary]:
    if samples.precomputed:
        return [ColumnSummary(counted(samples.train_rows, "column"), "kernel values", "used as given", 0)]
    return _describe_numbers(samples.numbers, samples.number_names, scale) + _describe_categories(samples)


def _describe_numbers(numbers: Matrix, names: tuple[str, ...] | None, scale: str) -> list[ColumnSummary]:
    width = numbers.shape[1]
    everything = counted(width, "feature")
    if not isinstance(numbers, np.ndarray):
        kind = f"number (sparse, {numbers.nnz / numbers.shape[0]:.1f} non-zero in a row)"
        return [ColumnSummary(everything, kind, SPARSE_SCALING_WORDS[scale], 0)]
    missing = np.bincount(np.flatnonzero(np.isnan(numbers)) % width, minlength=width).tolist()
    if names is None or width > MAX_LISTED_COLUMNS:
        names, missing = (everything,), [sum(missing)]
    return [
        ColumnSummary(name, "number", ("median if missing, " if count else "") + SCALING_WORDS[scale], count)
        for name, count in zip(names, missing, strict=True)
    ]


def _describe_categories(samples: Samples) -> list[ColumnSummary]:
    columns = []
    for name, levels in samples.categories:
        missing = int(np.count_nonzero(levels.codes == MISSING))
        treatment = f"one-hot ({len(levels.names):,}{' and missing' if missing else ''})"
        columns.append(ColumnSummary(name, "category", treatment, missing))
    return columns
