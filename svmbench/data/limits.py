"""The largest inputs that are read. Each is checked before the memory for it is taken."""

import numpy as np

from svmbench.errors import InputError

MAX_FILE_BYTES = 4_000_000_000
MAX_CELLS = 500_000_000
MAX_COLUMNS = 100_000
MAX_LINE_CHARACTERS = 8_000_000
MAX_SHEET_CELLS = 30_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000
MAX_SPARSE_FEATURES = 30_000_000
# Squares of larger numbers, and so variances and kernels, come near to overflowing.
MAX_MAGNITUDE = 1e100

# Real data seldom compresses to under a fiftieth of its size.
ALWAYS_UNPACKED_BYTES = 250_000_000
MAX_EXPANSION = 200

# New rows are read this many at a time, so that any number of them fits in memory.
CHUNK_ROWS, CHUNK_CELLS = 8_192, 150_000


def chunk_rows(columns: int) -> int:
    return min(CHUNK_ROWS, 1 + CHUNK_CELLS // max(1, columns))


def require_at_most(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The data has more than {limit:,} {what}, which is the limit.")


def require_table_size(rows: int, columns: int) -> None:
    require_at_most(columns, MAX_COLUMNS, "columns (save sparse data as LIBSVM)")
    require_at_most(rows * columns, MAX_CELLS, "cells")


def require_moderate(numbers: np.ndarray) -> None:
    for extreme in (np.fmin.reduce(numbers, None, initial=0), np.fmax.reduce(numbers, None, initial=0)):
        if abs(extreme) > MAX_MAGNITUDE:
            raise InputError(
                f"A feature has the value {extreme}, and the limit is ±{MAX_MAGNITUDE}. Rescale the feature "
                "or, if the value marks missing cells, list it under `missing`."
            )


def require_unpacked_size(unpacked: int, packed: int) -> None:
    limit = min(MAX_FILE_BYTES, max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * packed))
    require_at_most(unpacked, limit, f"bytes when unpacked from its {packed:,}")
