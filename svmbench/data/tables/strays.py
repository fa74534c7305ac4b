"""Telling a column of categories from a column of numbers with something else in it."""

import numpy as np
import pyarrow.compute as pc

from svmbench.data.samples import FEW_VALUES, MISSING
from svmbench.data.tables.cells import ANY_NUMBER, Cells, matches
from svmbench.data.tables.table import Table
from svmbench.errors import InputError
from svmbench.text import counted, quoted

# As in $12.50, (1,200), 3.5-, 45% and 18.7 mm.
DECORATED_NUMBER = r"^\s*[-+(<>~\p{Sc} ]*[0-9]+([ ,][0-9]{3})*([.,][0-9]+)?\s*[-)]?\s*[\pL\p{Sc}%°/²³]{0,8}\s*$"


def refuse_spoilt_numbers(table: Table, name: str, cells: Cells) -> None:
    if cells.words is None or cells.word_codes is None:
        return
    is_word = cells.word_codes != MISSING
    advice = _advice(cells, int(np.count_nonzero(is_word)))
    if advice is None:
        return
    rows = np.flatnonzero(is_word)
    word = quoted(cells.words[cells.word_codes[rows[0]]].as_py())
    others = f" ({counted(len(rows), 'such cell')} in all)" if len(rows) > 1 else ""
    if rows[0] == 0 and len(rows) == 1:
        advice = f"If that row is a header or a title, set `header` or `skip_rows`. {advice}"
    raise InputError(
        f"Column {quoted(name)} holds numbers, but {word} in {table.place(rows[0])} is not one{others}. "
        f"{advice}, or name the column under `categorical` or `drop`."
    )


def _advice(cells: Cells, word_cells: int) -> str | None:
    """What to do about the words, or None if they make this a column of categories."""
    assert cells.words is not None
    numbers = cells.numbers_only()
    distinct_numbers, distinct_words = len(np.unique(numbers)), len(cells.words)
    if matches(cells.words, ANY_NUMBER).all():
        return "Write all numbers with one decimal mark, set `decimal`"
    fractions = np.count_nonzero(numbers != np.rint(numbers))
    if distinct_words > FEW_VALUES / 2 or fractions:
        decorations = pc.count_distinct(pc.replace_substring_regex(cells.words, r"[-0-9., ]", "")).as_py()
        if decorations <= 5 and matches(cells.words, DECORATED_NUMBER).mean() > 0.5:
            return "Write plain numbers, without units, brackets or other signs"
    if fractions > word_cells:
        spoilt = True
    elif distinct_numbers > FEW_VALUES:
        # Codes such as ticket numbers mix digits and letters freely; a spoilt column has few different words.
        spoilt = distinct_words <= FEW_VALUES or 10 * word_cells <= len(numbers)
    else:
        # In "1, 2, 3+" or "2, 4, more" the word is a category as common as the others.
        spoilt = word_cells < len(numbers) and (word_cells == 1 or 50 * word_cells <= len(numbers))
    return "Correct the cell, list it under `missing`" if spoilt else None
