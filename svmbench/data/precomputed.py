"""Datasets that are kernel matrices: cell (i, j) holds K(row i, training row j)."""

from dataclasses import replace

import numpy as np

from svmbench.data.limits import MAX_CELLS, require_at_most
from svmbench.data.samples import Samples
from svmbench.errors import InputError
from svmbench.text import listed


def as_kernel_matrix(samples: Samples) -> Samples:
    """The same samples, dense, and marked so that leaving out a row leaves out its column."""
    if samples.categories:
        names = listed([name for name, _ in samples.categories])
        raise InputError(f"A kernel matrix holds numbers only, so name {names} under `drop`.")
    rows, columns = samples.numbers.shape
    if columns not in (samples.train_rows, rows):
        raise InputError(
            f"A precomputed kernel needs one column for each of its {samples.train_rows:,} labelled "
            f"training rows, but there are {columns:,} beside the label."
        )
    require_at_most(rows * columns, MAX_CELLS, "cells")
    K = samples.numbers[:, : samples.train_rows]
    K = K if isinstance(K, np.ndarray) else K.toarray()
    if np.isnan(K).any():
        row, column = np.argwhere(np.isnan(K))[0] + 1
        raise InputError(f"The kernel matrix has no value in its row {row}, column {column}.")
    return replace(samples, numbers=K, precomputed=True)
