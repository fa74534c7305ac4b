"""Columns that only say which row this is. In a file sorted by class they give the label away."""

import re

import numpy as np

from svmbench.data.dataset import FEW_VALUES
from svmbench.data.tables.cells import LARGEST_EXACT, Cells, matches

IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)|index|idx|nr|no\.|#|row[ _.]?names?"
    r"|(row|record|sample|case|serial|customer|client|user|patient|subject|passenger|employee|order)"
    r"[ _.]?(id|no\.?|nr|number)"
    r"|unnamed 1|unnamed: 0(\.\d+)?|level_0)|.*[a-z](Id|ID)"
)
DATE = r"^\s*([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{1,2}[- ]\pL{3,9}\.?[- ][0-9]{2,4})([ T].*)?$"
QUICK_LOOK_ROWS = 1_000


def why_identifier(name: str, cells: Cells) -> str | None:
    """Why the column is one, or None."""
    numbers, rows = cells.numbers, len(cells.numbers)
    named = IDENTIFIER_NAME.fullmatch(name) is not None
    if cells.words is None:
        if not _are_whole(numbers[:QUICK_LOOK_ROWS]):
            return None
        if not named:
            return "a row number" if _number_the_rows(numbers) and _are_whole(numbers) else None
    present = rows - np.count_nonzero(cells.is_missing())
    distinct = len(np.unique(cells.numbers_only()))
    if cells.words is not None:
        distinct += int(np.count_nonzero(cells.word_counts))
    many, mostly_unique = distinct > FEW_VALUES, 2 * distinct > present
    if named and (mostly_unique or (np.abs(numbers) >= LARGEST_EXACT).any()):
        return "an identifier or saved index"
    if named and many:
        return "an identifier that repeats (as `groups`, it would keep its rows together)"
    if many and cells.words is not None and matches(cells.words, DATE).all():
        return "dates"
    if (many and mostly_unique) or distinct == rows:
        return f"unique text ({distinct:,} different values in {present:,} rows)"
    return None


def _are_whole(numbers: np.ndarray) -> bool:
    return not (numbers % 1 > 0).any()


def _number_the_rows(numbers: np.ndarray) -> bool:
    """Whether they count up, only ever rise, or are all different although too crowded for that to be chance.

    Among n measurements spread over R whole numbers, none is repeated with probability exp(−n²/2R).
    """
    first = numbers[:QUICK_LOOK_ROWS]
    if len(numbers) < 5 or len(np.unique(first)) <= min(FEW_VALUES, len(first) - 1):
        return False
    if np.mean(np.diff(first) == 1) >= 0.9 and np.mean(np.diff(numbers) == 1) >= 0.9:
        return True  # rows may have been deleted, and files joined
    if len(np.unique(first)) < len(first) or np.isnan(numbers).any():
        return False
    rising = len(numbers) > FEW_VALUES and (np.diff(numbers) > 0).all()
    crowded = len(numbers) ** 2 > 20 * (np.ptp(numbers.astype(float)) + 1)
    return bool(rising or (crowded and len(np.unique(numbers)) == len(numbers)))
