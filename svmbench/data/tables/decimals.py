"""Whether a table writes 1,234.5 or 1.234,5. It uses one decimal mark throughout."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmbench.data.tables.cells import is_numeric, matches, number_pattern, tidy
from svmbench.errors import InputError
from svmbench.text import quoted

SAMPLE_ROWS = 2_000


def find_decimal_mark(columns: Sequence[pa.ChunkedArray], semicolons: bool) -> str:
    """The mark under which more of the cells are numbers.

    Semicolons between the cells are a sign of decimal commas, and so make 1,234 clear and 1.234 doubtful.
    """
    cells = _sampled_text(columns)
    with_point, with_comma = (matches(cells, number_pattern(mark)) for mark in ".,")
    lead = np.count_nonzero(with_comma) - np.count_nonzero(with_point)
    if lead:
        return "," if lead > 0 else "."
    either = cells.filter(pa.array(with_point & with_comma))
    doubtful = either.filter(pc.match_substring(either, "." if semicolons else ","))
    if len(doubtful):
        raise InputError(
            f"The mark in {quoted(doubtful[0].as_py())} could stand for decimals or thousands, and no other "
            "cell settles it. Set `decimal` to the file's decimal mark, ',' or '.'."
        )
    return "," if matches(either, ",").any() else "."


def _sampled_text(columns: Sequence[pa.ChunkedArray]) -> pa.Array:
    rows = len(columns[0])
    sampled = pa.array(np.arange(0, rows, max(1, rows // SAMPLE_ROWS)))
    texts = [column.take(sampled).cast(pa.large_string()) for column in columns if not is_numeric(column)]
    chunks = [chunk for text in texts for chunk in text.chunks]
    return tidy(pa.chunked_array(chunks, pa.large_string()).drop_null().combine_chunks())
