"""Columns that say which row this is, or whose it is.

As a feature, an identifier gives the label away in a file sorted by class. One that repeats also shows which rows
belong together, and a model that has seen some of a patient's rows knows the others.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svmbench.data.dataset import FEW_VALUES, Levels
from svmbench.data.splits import find_copies, joined
from svmbench.data.tables.cells import LARGEST_EXACT, Cells, matches
from svmbench.errors import InputError
from svmbench.text import listed, quoted

INDEX_NAME = re.compile(
    r"(?i:index|idx|nr|no\.|#|row[ _.]?(names?|id|no\.?|nr|number)|unnamed 1|unnamed: 0(\.\d+)?|level_0)"
)
IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid)([ _.-]?(no\.?|nr|number))?"
    r"|(record|sample|case|serial|customer|client|user|patient|subject|passenger|employee|order)"
    r"[ _.]?(id|no\.?|nr|number))|.*[a-z](Id|ID)"
)
SUBJECT_NAME = re.compile(r"(?i)subj(ect)?|patient|participant|person|speaker|user|customer|animal|donor")
DATE = r"^\s*([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{1,2}[- ]\pL{3,9}\.?[- ][0-9]{2,4})([ T].*)?$"
QUICK_LOOK_ROWS = 1_000
JUDGED_ROWS = 20_000  # chosen at random, so that many pairs still share a value
# Of a wide table, only the columns at either end are judged by their values.
WIDE_TABLE, END_COLUMNS = 100, 3
# Values with more rows each are taken for categories. From FEW_VALUES rows each, the user is asked.
MOST_ROWS_PER_IDENTIFIER = 200
# Measurements seldom have the same number of digits throughout once they are this long.
ISSUED_DIGITS, SURELY_ISSUED_DIGITS = 6, 8
# How well labels agree, from 0 for chance to 1. Between neighbouring values, whole measurements in public data reach
# 0.7, and long ones such as map coordinates 0.4.
SLIGHT, SOME, HIGH, NEARLY_ALL, ALL = 0.25, 0.5, 0.7, 0.8, 0.99
FEWEST_SUBJECTS = 6  # a column with fewer values is a category, whatever it says about the label
CLOCK_START = 10_000  # days since 1900 and seconds since 1970 are larger


@dataclass
class Identifiers:
    reasons: dict[str, str]  # why each column is left out
    repeating: list[str]  # those whose rows stay together
    groups: np.ndarray | None


def find_identifiers(
    columns: dict[str, Cells],
    judged: list[str],
    dropped: set[str],
    exactly: Callable[[str], Cells],
    labels: Levels | np.ndarray,
    rows: int,
    groups: np.ndarray | None,
) -> Identifiers:
    """Which of the `judged` columns are identifiers, going by the first `rows`: a test file starts counting anew.

    The user has `dropped` some already, which answers any question about them. The user's `groups` leave no
    others to be found. `exactly` reads a column with numbers that are too long for a float as words.
    """
    found, training = Identifiers({}, [], groups), {name: columns[name].take(slice(rows)) for name in judged}

    def add(name: str, reason: str, may_group: bool = True) -> None:
        found.reasons[name] = reason
        if may_group and groups is None and _repeats((cells := exactly(name)).take(slice(rows))):
            found.repeating.append(name)
            found.groups = joined(found.groups, _groups_of(cells))

    for name in judged:
        if reason := _evident_reason(name, training[name]):
            add(name, reason, bool(IDENTIFIER_NAME.fullmatch(name)))
    if len(found.repeating) > 1 and found.groups is not None and 2 * np.bincount(found.groups).max() > len(labels):
        raise InputError(
            f"The identifiers {listed(found.repeating)} all repeat, and together link most rows into one group. "
            "Name under `groups` the one whose rows must stay on one side of every split."
        )
    ends = judged if len(judged) <= WIDE_TABLE else judged[:END_COLUMNS] + judged[-END_COLUMNS:]
    doubtful = [name for name in ends if _may_be_identifier(name, training[name], found)]
    if not doubtful:
        return found
    features = [cells for name, cells in columns.items() if name not in found.reasons and name not in dropped]
    sample = _different_rows(features, rows)
    # The columns that are surest go first, since the groups that they make may explain the others.
    for name in sorted(doubtful, key=lambda name: not _looks_issued(training[name])):
        if found.groups is not None:
            sample = sample[np.sort(np.unique(found.groups[sample], return_index=True)[1])]
        evidence = _Evidence.of(training[name].take(sample).keys(), _comparable(labels, sample))
        if name not in found.reasons:
            verdict = _verdict(name, training[name], evidence)
            if isinstance(verdict, InputError) and name not in dropped:
                raise verdict
            if verdict:
                add(name, "an identifier", may_group=verdict is True)
        elif evidence.equal_values >= SOME:
            add(name, found.reasons[name])
    return found


def _evident_reason(name: str, cells: Cells) -> str | None:
    """Why the column is an identifier whatever the labels are, or None."""
    numbers, rows = cells.numbers, len(cells.numbers)
    named = _is_named(name)
    if cells.words is None:
        if not _are_whole(numbers[:QUICK_LOOK_ROWS]):
            return None
        if not named:
            return "a row number" if _number_the_rows(numbers) and _are_whole(numbers) else None
    present, distinct = cells.present, cells.distinct
    many, mostly_unique = distinct > FEW_VALUES, 2 * distinct > present
    if named and (many or mostly_unique or (np.abs(numbers) >= LARGEST_EXACT).any()):
        return "a saved index" if INDEX_NAME.fullmatch(name) else "an identifier"
    if many and cells.words is not None and matches(cells.words, DATE).all():
        return "dates"
    if (many and mostly_unique) or distinct == rows:
        return f"unique text ({distinct:,} different values in {present:,} rows)"
    return None


def _is_named(name: str) -> bool:
    return bool(IDENTIFIER_NAME.fullmatch(name) or INDEX_NAME.fullmatch(name))


def _are_whole(numbers: np.ndarray) -> bool:
    return numbers.dtype.kind != "f" or not (numbers % 1 > 0).any()


def _repeats(cells: Cells) -> bool:
    return cells.distinct < cells.present


def _number_the_rows(numbers: np.ndarray) -> bool:
    """Whether they count up, or are all different although too crowded for that to be chance.

    Among n measurements spread over R whole numbers, none is repeated with probability exp(−n²/2R).
    """
    first = numbers[:QUICK_LOOK_ROWS]
    if len(numbers) < 5 or len(np.unique(first)) <= min(FEW_VALUES, len(first) - 1):
        return False
    if np.mean(np.diff(first) == 1) >= 0.9 and np.mean(np.diff(numbers) == 1) >= 0.9:
        return True  # rows may have been deleted, and files joined
    if len(np.unique(first)) < len(first) or np.isnan(numbers).any():
        return False
    return bool(
        len(numbers) ** 2 > 20 * (np.ptp(numbers.astype(float)) + 1) and len(np.unique(numbers)) == len(numbers)
    )


def _groups_of(cells: Cells) -> np.ndarray:
    """A row without an identifier is a group of its own."""
    return np.unique(cells.keys(), return_inverse=True, equal_nan=False)[1]


def _may_be_identifier(name: str, cells: Cells, found: Identifiers) -> bool:
    """A quick look, which spares most columns the comparison with the labels."""
    if name in found.reasons:
        return found.reasons[name].startswith("unique text") and _repeats(cells)
    rows = len(cells.numbers)
    some = cells.take(np.arange(0, rows, 1 + rows // (2 * QUICK_LOOK_ROWS)))
    if not some.present or (cells.words is None and not _may_be_counted(some)):
        return False
    if some.distinct > max(FEW_VALUES, min(rows / MOST_ROWS_PER_IDENTIFIER, QUICK_LOOK_ROWS / 2)):
        return True
    few_subjects = some.distinct >= FEWEST_SUBJECTS and (SUBJECT_NAME.fullmatch(name) or _looks_issued(some))
    return bool(few_subjects or IDENTIFIER_NAME.fullmatch(name))


def _may_be_counted(cells: Cells) -> bool:
    """Whether the numbers are whole and not signed measurements, or could be time stamps."""
    numbers = cells.numbers_only()
    steps = np.diff(numbers)
    in_order = (steps >= 0).all() or (steps <= 0).all()
    if _are_whole(numbers):
        return bool(in_order or len(np.unique(numbers[numbers < 0])) <= 1)  # one, such as -1, may stand for "none"
    return bool(in_order and numbers.min() >= max(CLOCK_START, numbers.max() / 2))


def _different_rows(features: list[Cells], rows: int) -> np.ndarray:
    """Rows in random order, without copies: those agree in everything, and so prove nothing."""
    sample = np.random.default_rng(0).choice(rows, min(rows, JUDGED_ROWS), replace=False)
    some = features[:: 1 + len(features) // WIDE_TABLE]
    copies = find_copies(np.column_stack([cells.take(sample).keys() for cells in some] or [sample]))
    return sample if copies is None else sample[np.sort(np.unique(copies, return_index=True)[1])]


def _comparable(labels: Levels | np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Classes as integers; targets as ranks, in floats, so that no outlier counts for much."""
    if isinstance(labels, Levels):
        return labels.codes[rows]
    return np.searchsorted(np.sort(labels[rows]), labels[rows]).astype(float)


@dataclass(frozen=True)
class _Evidence:
    """How well the labels agree between rows with the same value in a column, and with neighbouring values.

    A measurement gives both alike. If equal values agree and neighbours do not, the values are names.
    """

    equal_values: float
    next_values: float
    long_numbers_recur: bool
    has_trend: bool  # which shows a weaker link to the label than neighbours do
    is_regression: bool

    def gives_label_away(self, issued: bool) -> bool:
        if self.is_regression:  # where one measurement often explains most of the target
            return issued and self.next_values >= SOME
        return self.next_values >= (SLIGHT if issued else NEARLY_ALL)

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray) -> "_Evidence":
        order = np.argsort(values, kind="stable")[: np.count_nonzero(values == values)]
        values, labels = values[order], labels[order]
        equal = values[1:] == values[:-1]
        early = (np.arange(len(values)) - np.searchsorted(values, values))[1:] <= 5  # lest one value, say 0, decide
        same, near = (_agreement(labels[:-1][pairs], labels[1:][pairs]) for pairs in (equal & early, ~equal))
        if labels.dtype.kind != "f" and _sorts_the_classes(labels):
            near = 1.0  # however rare a class is
        return cls(same, near, _long_numbers_recur(values), _has_trend(labels), labels.dtype.kind == "f")


def _has_trend(labels: np.ndarray) -> bool:
    """Whether the target, or any class, is correlated with its place in this order by three standard errors."""
    if len(labels) < 2:
        return False
    places = np.arange(len(labels)) - (len(labels) - 1) / 2
    if labels.dtype.kind == "f":
        sums, variances = places @ labels, labels.var()
    else:
        shares = np.bincount(labels) / len(labels)
        sums, variances = np.bincount(labels, places), shares * (1 - shares)
    return bool(np.any(sums**2 > 9 * variances * (places @ places)))


def _sorts_the_classes(labels: np.ndarray) -> bool:
    counts = np.unique(labels, return_counts=True)[1]
    enough = len(labels) > FEW_VALUES and np.count_nonzero(counts > 1) > 1
    return bool(enough and np.count_nonzero(np.diff(labels)) == len(counts) - 1)


def _long_numbers_recur(values: np.ndarray) -> bool:
    """A measurement is near an earlier one more often than equal to it, unless it is a round number."""
    distinct, counts = np.unique(values, return_counts=True)
    recurring = np.count_nonzero((counts > 1) & (distinct % 10 > 0) & (distinct >= 10 ** (ISSUED_DIGITS - 1)))
    if recurring < FEW_VALUES or distinct[-1] >= LARGEST_EXACT:
        return False
    gaps = np.diff(distinct).astype(np.int64)
    return bool(recurring > np.count_nonzero(gaps <= 10 * np.gcd.reduce(gaps)))


def _agreement(first: np.ndarray, second: np.ndarray) -> float:
    """Scott's π for classes and the correlation for ranks; 0 unless it is three standard errors above chance."""
    both = np.concatenate([first, second])
    if len(both) == 0 or np.ptp(both) == 0:
        return 0.0
    if both.dtype.kind == "f":
        agreement, weight = 1 - np.mean((first - second) ** 2) / (2 * both.var()), 1.0
    else:
        # Where one class is rare, a few lucky pairs would pass for agreement, so the pairs count for less.
        chance = np.sum((np.bincount(both) / len(both)) ** 2)
        agreement, weight = 1 - np.mean(first != second) / (1 - chance), min(1, 2 * (1 - chance) / chance)
    return float(agreement) if agreement * np.sqrt(weight * len(first)) > 3 else 0.0


def _digits(cells: Cells) -> int:
    """How many digits the numbers have, if all have the same and they are not rounded as prices are; or else 0."""
    numbers = cells.numbers_only()
    shortest, longest = (len(f"{number:.0f}") for number in (numbers.min(), numbers.max()))
    return shortest if shortest == longest and np.mean(numbers[:JUDGED_ROWS] % 10 == 0) < 0.5 else 0


def _looks_issued(cells: Cells) -> bool:
    """Whether the values look handed out, not measured: codes with digits, or numbers that are long or that rise."""
    if cells.words is not None:
        return bool(matches(cells.words, "[0-9]").all())
    steps = np.diff(cells.numbers_only()[:JUDGED_ROWS])
    is_clock = not _are_whole(steps)  # other fractions are never judged
    return is_clock or _digits(cells) >= ISSUED_DIGITS or bool(np.sum(steps > 0) > 9 * np.sum(steps < 0))


def _verdict(name: str, cells: Cells, evidence: _Evidence) -> bool | InputError:
    """Whether the column is an identifier; or the question to ask, where its values allow both answers."""
    is_text = cells.words is not None
    if not is_text and not _may_be_counted(cells):
        return False
    issued = _looks_issued(cells)
    are_names = is_text or evidence.next_values < SLIGHT
    small_groups = cells.distinct > FEW_VALUES and cells.present <= FEW_VALUES * cells.distinct
    if are_names and issued and small_groups and (evidence.equal_values >= SOME or evidence.long_numbers_recur):
        return True
    named = _is_named(name) or bool(SUBJECT_NAME.fullmatch(name))
    # A category or a measurement such as a year may predict the label well, but hardly without fail.
    like_a_year = evidence.next_values >= SOME and not is_text and 1 < np.nanmin(cells.numbers) < CLOCK_START
    like_a_feature = like_a_year or cells.distinct <= FEW_VALUES
    agree = evidence.equal_values >= (ALL if like_a_feature and not named else HIGH)
    if agree and (issued or named or (are_names and (small_groups or not is_text))):
        return InputError(
            f"Rows with the same {quoted(name)} nearly always have the same label. If it identifies a patient, "
            "customer or the like, name it under `groups`, so that its rows stay on one side of every split. "
            "If new rows will have the same values, or it is a measurement, name it under `keep`."
        )
    if is_text:
        return False
    nearly_all = 0.7 if issued and evidence.next_values else 0.9
    unrelated = evidence.next_values == 0 and not evidence.has_trend
    unrelated_code = unrelated and _digits(cells) >= SURELY_ISSUED_DIGITS and _are_whole(cells.numbers)
    if (unrelated_code or evidence.gives_label_away(issued)) and cells.distinct >= nearly_all * cells.present:
        if unrelated_code:
            return True
        return InputError(
            f"Column {quoted(name)} holds numbers that hardly ever repeat, and their size gives the label away. "
            "If it is an identifier or a time stamp, name it under `drop`; if it is a measurement, under `keep`."
        )
    return False
