"""What a cell holds: a number as people write it, a mark for "missing", or a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from svmbench.data.dataset import MISSING, UNSEEN, Levels, count_codes, level_name
from svmbench.errors import InputError
from svmbench.text import quoted

USUAL_MISSING = ("?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null")
PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")
THOUSANDS_MARK = {".": ",", ",": "."}
# From here on, float64 cannot tell neighbouring whole numbers apart.
LARGEST_EXACT = 2.0**53
CODE = re.compile(r"[-+]?0[0-9].*|[0-9]+[eE][0-9]+")  # 007 and 1E5, which no program writes for a number


def number_pattern(decimal: str) -> str:
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}([{THOUSANDS_MARK[decimal]} '][0-9]{{3}})+)"
    return f"^[-+]?({whole}([{decimal}][0-9]*)?|[{decimal}][0-9]+)([eE][-+]?[0-9]+)?$"


ANY_NUMBER = f"{number_pattern('.')}|{number_pattern(',')}"


@dataclass(frozen=True)
class Notation:
    decimal: str
    missing: tuple[str, ...]
    as_declared: bool = False  # the file declares the column to be text, so each spelling is a value of its own

    @classmethod
    def of(cls, missing: tuple[str, ...] | None, decimal: str = ".", as_declared: bool = False) -> Self:
        usual = () if as_declared else USUAL_MISSING
        return cls(decimal, ("", *(usual if missing is None else missing)), as_declared)


@dataclass(frozen=True)
class Cells:
    """One column, in which every cell is a number, a word, or (if neither) missing."""

    numbers: np.ndarray  # floats or integers; NaN where the cell is no number
    word_codes: np.ndarray | None = None  # indices into `words`, or MISSING; None if there are no words
    words: pa.Array | None = None

    @cached_property
    def present(self) -> int:
        return len(self.numbers) - int(np.count_nonzero(self.is_missing()))

    @cached_property
    def distinct(self) -> int:
        words = 0 if self.word_codes is None else int(np.count_nonzero(count_codes(self.word_codes, 0)))
        return words + len(np.unique(self.numbers_only()))

    def is_missing(self) -> np.ndarray:
        no_number = np.isnan(self.numbers)
        return no_number if self.word_codes is None else no_number & (self.word_codes == MISSING)

    def numbers_only(self) -> np.ndarray:
        return self.numbers[~np.isnan(self.numbers)]

    def keys(self) -> np.ndarray:
        """A number for each cell, the same for equal cells, and NaN for a missing one."""
        if self.word_codes is None:
            return self.numbers.astype(float)
        ranks = np.searchsorted(np.unique(self.numbers_only()), self.numbers)
        return np.where(self.is_missing(), np.nan, np.where(self.word_codes == MISSING, -1 - ranks, self.word_codes))

    def take(self, rows: np.ndarray | slice) -> "Cells":
        return Cells(self.numbers[rows], None if self.word_codes is None else self.word_codes[rows], self.words)


def read_cells(column: pa.ChunkedArray, notation: Notation, largest: float = np.inf) -> Cells:
    """A number as large as `largest` counts as a word."""
    plain = column if is_numeric(column) else _plain_numbers(column, notation.decimal)
    if plain is not None:
        numbers = plain.to_numpy()
        unbounded = largest == np.inf
        if (unbounded and numbers.dtype.kind != "f") or not (
            np.isinf(numbers) if unbounded else abs(numbers) >= largest
        ).any():
            return Cells(_without_marked(numbers, notation))
    distinct, codes = _distinct(column, notation.decimal)
    values, is_missing = _values(distinct, notation)
    occurs = np.bincount(codes, minlength=len(distinct)) > 0  # rows may have been left out
    is_word = occurs & ~is_missing & ~(np.abs(values) < largest)
    numbers = np.where(is_missing | is_word, np.nan, values)
    if not is_word.any():
        return Cells(numbers[codes])
    by_row = np.broadcast_to(np.nan, len(codes)) if np.isnan(numbers).all() else numbers[codes]
    word_codes = np.where(is_word, np.cumsum(is_word) - 1, MISSING)
    return Cells(by_row, word_codes[codes], distinct.filter(pa.array(is_word)))


def is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(column.type) or pa.types.is_integer(column.type)


def as_text(column: pa.ChunkedArray | pa.Array, decimal: str) -> pa.ChunkedArray | pa.Array:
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
    column = pc.if_else(pc.equal(column, ""), None, column)
    if decimal == ",":
        if pc.any(pc.match_substring(column, ".")).as_py():
            return None
        column = pc.replace_substring(column, ",", ".")
    try:
        column[:100].cast(pa.float64())  # a cast goes on to the end after it has failed
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _distinct(column: pa.ChunkedArray, decimal: str) -> tuple[pa.Array, np.ndarray]:
    """Each different cell once, as text, and which of them each row has."""
    encoded = column.dictionary_encode().combine_chunks()
    texts = pa.concat_arrays([as_text(encoded.dictionary, decimal).fill_null(""), pa.array([""], pa.large_string())])
    return texts, encoded.indices.cast(pa.int64()).fill_null(len(texts) - 1).to_numpy()


def _values(texts: pa.Array, notation: Notation) -> tuple[np.ndarray, np.ndarray]:
    """The number that each text spells, or NaN; and whether it marks a missing cell."""
    tidied = tidy(texts)
    values = _written_numbers(tidied, notation.decimal)
    is_marked = _flags(pc.is_in(tidied, pa.array(notation.missing, tidied.type)))
    return values, is_marked | (np.isnan(_without_marked(values, notation)) & ~np.isnan(values))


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


def find_decimal_mark(columns: Sequence[pa.ChunkedArray], semicolons: bool, known: str | None = None) -> str:
    """The mark under which more of the cells are numbers.

    Semicolons between the cells are a sign of decimal commas, and so make 1,234 clear and 1.234 doubtful.
    Where nothing settles it, the mark is the `known` one.
    """
    cells = _sampled_text(columns)
    with_point, with_comma = (matches(cells, number_pattern(mark)) for mark in ".,")
    lead = np.count_nonzero(with_comma) - np.count_nonzero(with_point)
    if lead:
        return "," if lead > 0 else "."
    if known:
        return known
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


GENOTYPE = re.compile(r"(?=.*[A-Z])(?i:(([a-z])\2)+)")  # pairs of one letter, not all small
PLAIN_PUNCTUATION = str.maketrans("‘’“”–—", "''\"\"--")


def read_levels(column: pa.ChunkedArray, notation: Notation) -> tuple[Levels, list[tuple[str, str]]]:
    """The column as classes or categories, numbers first; and the (variant, usual) spellings that were merged."""
    distinct, codes = _distinct(column, notation.decimal)
    values, is_missing = _values(distinct, notation)
    counts = np.bincount(codes, minlength=len(distinct))
    used = np.flatnonzero((counts > 0) & ~is_missing)
    texts, numbers = distinct.take(used).to_pylist(), values[used].tolist()
    names = (
        texts if notation.as_declared else [_name(*cell, notation.decimal) for cell in zip(texts, numbers, strict=True)]
    )
    fold = _folding([name for name, number in zip(names, numbers, strict=True) if not abs(number) < LARGEST_EXACT])
    keys = [
        (0, number, name) if abs(number) < LARGEST_EXACT else (1, fold(name), name if notation.as_declared else "")
        for name, number in zip(names, numbers, strict=True)
    ]
    # The commonest spelling comes last, and so is the one that stays.
    usual = {key: name for _, name, key in sorted(zip(counts[used].tolist(), names, keys, strict=True))}
    code_of = {key: code for code, key in enumerate(sorted(usual))}
    renumbered = np.full(len(distinct), MISSING)
    renumbered[used] = [code_of[key] for key in keys]
    merged = {(name, usual[key]) for name, key in zip(names, keys, strict=True) if name != usual[key]}
    return Levels(renumbered[codes], tuple(usual[key] for key in code_of)), sorted(merged)


def match_levels(column: pa.ChunkedArray, known: Sequence[str], notation: Notation) -> np.ndarray:
    """Each cell's place among the known names, or MISSING, or UNSEEN."""
    distinct, codes = _distinct(column, notation.decimal)
    values, is_missing = _values(distinct, notation)
    fold = _folding(known)

    def key(text: str, number: float, decimal: str) -> object:
        # A column that is stored as numbers has lost its spelling.
        return number if is_numeric(column) and abs(number) < LARGEST_EXACT else fold(_name(text, number, decimal))

    known_values = _written_numbers(pa.array(known, pa.large_string()), ".").tolist()
    keys = [key(name, number, ".") for name, number in zip(known, known_values, strict=True)]
    shared = Counter(keys)
    exact = {name: code for code, name in enumerate(known)}
    alike = {key: code for code, key in enumerate(keys) if shared[key] == 1}
    places = [
        exact.get(text, MISSING if missing else alike.get(key(text, number, notation.decimal), UNSEEN))
        for text, number, missing in zip(distinct.to_pylist(), values.tolist(), is_missing, strict=True)
    ]
    return np.array(places)[codes]


def _name(text: str, number: float, decimal: str) -> str:
    """A class is its text, so 1.1 and 1.10 differ, as do 01 and 1. But programs write 1 as +1, 1.0 or 1.0e+00."""
    text = single_spaced(text)
    if not abs(number) < LARGEST_EXACT or CODE.fullmatch(text):
        return text
    return level_name(number) if number.is_integer() or "e" in text.lower() else text.replace(decimal, ".")


def single_spaced(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _folding(words: Sequence[str]) -> Callable[[str], str]:
    """Yes, yes and "yes." are one word, as are Y and y beside N. But in Aa and AaBb the case is the meaning."""

    def plain(word: str) -> str:
        word = unicodedata.normalize("NFKC", word).translate(PLAIN_PUNCTUATION)
        return word.removesuffix(".") or word

    def fold(word: str) -> str:
        word = plain(word)
        is_word = two_letters or (len(word) > 2 and not genotypes) or word.casefold() == "no"
        return word.casefold() if is_word else word

    genotypes = any(GENOTYPE.fullmatch(word) and word not in (word.capitalize(), word.upper()) for word in words)
    two_letters = all(len(plain(word)) == 1 for word in words) and len({plain(word).casefold() for word in words}) == 2
    return fold
