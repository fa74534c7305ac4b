"""What a cell holds: a number as people write it, a mark for "missing", or a word."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmbench.data.dataset import MISSING, Levels, count_codes
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError
from svmbench.text import quoted

USUAL_MISSING = ("?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
THOUSANDS_MARK = {".": ",", ",": "."}
# From here on, float64 cannot tell neighbouring whole numbers apart.
LARGEST_EXACT = 2.0**53


def number_pattern(decimal: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{THOUSANDS_MARK[decimal]} '][0-9]{{3}})+)"
    return f"^[-+]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?$"


ANY_NUMBER = f"{number_pattern('.')}|{number_pattern(',')}"


def missing_marks(spec: DatasetSpec) -> tuple[str, ...]:
    return ("", *(USUAL_MISSING if spec.missing is None else spec.missing))


@dataclass(frozen=True)
class Notation:
    decimal: str
    missing: tuple[str, ...]


@dataclass(frozen=True)
class Cells:
    """One column, in which every cell is a number, a word, or (if neither) missing."""

    numbers: np.ndarray  # floats or integers; NaN where the cell is no number
    word_codes: np.ndarray | None = None  # indices into `words`, or MISSING; None if there are no words
    words: pa.Array | None = None

    @cached_property
    def word_counts(self) -> np.ndarray:
        assert self.words is not None and self.word_codes is not None
        return count_codes(self.word_codes, len(self.words))

    def is_missing(self) -> np.ndarray:
        no_number = np.isnan(self.numbers)
        return no_number if self.word_codes is None else no_number & (self.word_codes == MISSING)

    def numbers_only(self) -> np.ndarray:
        return self.numbers[~np.isnan(self.numbers)]

    def head(self, rows: int) -> "Cells":
        if rows == len(self.numbers):
            return self
        return Cells(self.numbers[:rows], None if self.word_codes is None else self.word_codes[:rows], self.words)


def read_cells(column: pa.ChunkedArray, notation: Notation) -> Cells:
    plain = column if is_numeric(column) else _plain_numbers(column, notation.decimal)
    numbers = None if plain is None else plain.to_numpy()
    if numbers is None or (numbers.dtype.kind == "f" and np.isinf(numbers).any()):
        return _read_distinct_cells(column, notation, np.inf)
    return Cells(_without_marked(numbers, notation))


def read_codes(column: pa.ChunkedArray, notation: Notation) -> Cells:
    """For labels, groups and categories, where a number too long to be exact counts as a word."""
    cells = read_cells(column, notation)
    too_long = (np.abs(cells.numbers_only()) >= LARGEST_EXACT).any()
    return _read_distinct_cells(column, notation, LARGEST_EXACT) if too_long else cells


def is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def as_text(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    text = column.cast(pa.large_string())
    if not is_numeric(column):
        return text
    return pc.if_else(column.is_null(nan_is_null=True), None, pc.replace_substring(text, ".", decimal))


def matches(texts: pa.Array, pattern: str) -> np.ndarray:
    return _flags(pc.match_substring_regex(texts, pattern))


def tidy(texts: pa.Array) -> pa.Array:
    """Without padding, and with plain forms of wide digits, no-break spaces and the minus sign."""
    return pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")), "−", "-")


def _plain_numbers(column: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray | None:
    """The quick way, for text that is nothing but numbers as programs write them."""
    if pa.types.is_dictionary(column.type):
        return None
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        column[:100].cast(pa.float64())  # a cast goes on to the end after it has failed
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _read_distinct_cells(column: pa.ChunkedArray, notation: Notation, largest: float) -> Cells:
    if not pa.types.is_dictionary(column.type):
        column = as_text(column, notation.decimal).dictionary_encode()
    distinct, codes = _distinct(column.combine_chunks())
    tidied = tidy(distinct)
    written = _written_numbers(tidied, notation.decimal)
    is_marked = _flags(pc.is_in(tidied, pa.array(notation.missing, tidied.type)))
    occurs = np.bincount(codes, minlength=len(distinct)) > 0  # rows may have been left out
    is_word = occurs & ~is_marked & ~(np.abs(written) < largest)
    numbers = _without_marked(np.where(is_marked | is_word, np.nan, written), notation)
    if not is_word.any():
        return Cells(numbers[codes])
    by_row = np.broadcast_to(np.nan, len(codes)) if np.isnan(numbers).all() else numbers[codes]
    word_codes = np.where(is_word, np.cumsum(is_word) - 1, MISSING)
    return Cells(by_row, word_codes[codes], distinct.filter(pa.array(is_word)))


def _distinct(encoded: pa.DictionaryArray) -> tuple[pa.Array, np.ndarray]:
    """Each different cell once, as text, and which of them each row has."""
    texts = pa.concat_arrays([encoded.dictionary.cast(pa.large_string()), pa.array([""], pa.large_string())])
    return texts, encoded.indices.cast(pa.int64()).fill_null(len(texts) - 1).to_numpy()


def _written_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    is_number = matches(texts, number_pattern(decimal))
    digits = texts.filter(pa.array(is_number))
    for mark, plain in ((THOUSANDS_MARK[decimal], ""), (" ", ""), ("'", ""), (decimal, ".")):
        digits = pc.replace_substring(digits, mark, plain)
    values = np.full(len(texts), np.nan)
    values[is_number] = digits.cast(pa.float64()).to_numpy()
    return values


def _without_marked(numbers: np.ndarray, notation: Notation) -> np.ndarray:
    """A number that marks missing cells, such as -999, does so however it is written."""
    marks = [float(mark) for mark in notation.missing if PLAIN_NUMBER.fullmatch(mark)]
    return np.where(np.isin(numbers, marks), np.nan, numbers) if marks else numbers


def _flags(booleans: pa.Array) -> np.ndarray:
    return np.asarray(booleans, dtype=bool)


DECIMAL_SAMPLE_ROWS = 2_000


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
    sampled = pa.array(np.arange(0, rows, max(1, rows // DECIMAL_SAMPLE_ROWS)))
    texts = [column.take(sampled).cast(pa.large_string()) for column in columns if not is_numeric(column)]
    chunks = [chunk for text in texts for chunk in text.chunks]
    return tidy(pa.chunked_array(chunks, pa.large_string()).drop_null().combine_chunks())


PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def to_levels(cells: Cells) -> tuple[Levels, list[tuple[str, str]]]:
    """Numbers in ascending order, then words; and the (variant, usual) spellings that were merged."""
    if cells.words is None or cells.word_codes is None:
        return Levels.of(cells.numbers), []
    wordless = np.flatnonzero(cells.word_codes == MISSING)
    numbers = Levels.of(cells.numbers[wordless])
    spellings = [single_spaced(word) for word in cells.words.to_pylist()]
    keys = _keys(spellings)
    # The commonest spelling comes last, and so is the one that stays.
    usual = {
        key: spelling for _, spelling, key in sorted(zip(cells.word_counts.tolist(), spellings, keys, strict=True))
    }
    code_of = {key: code for code, key in enumerate(sorted(usual), start=len(numbers.names))}
    codes = np.array([code_of[key] for key in keys])[cells.word_codes]
    codes[wordless] = numbers.codes
    merged = {(spelling, usual[key]) for spelling, key in zip(spellings, keys, strict=True)}
    levels = Levels(codes, numbers.names + tuple(usual[key] for key in code_of))
    return levels, sorted(pair for pair in merged if pair[0] != pair[1])


def single_spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _keys(spellings: list[str]) -> list[str]:
    """Yes, yes and "yes." are one word, as are Y and y beside N. But in Aa and AA the case is the meaning."""
    plain = [unicodedata.normalize("NFKC", word).translate(PLAIN_PUNCTUATION) for word in spellings]
    plain = [word.removesuffix(".") or word for word in plain]
    two_letters = len({word.casefold() for word in plain}) == 2 and all(len(word) == 1 for word in plain)
    return [word.casefold() if two_letters or len(word) > 2 or word.casefold() == "no" else word for word in plain]
