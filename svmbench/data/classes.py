"""Choosing classes and rows as the spec asks, and checking that what is left can be learnt from."""

from dataclasses import replace

import numpy as np

from svmbench.data.dataset import FEW_VALUES, Dataset, Levels, Samples
from svmbench.errors import MAX_CLASSES, InputError, unknown
from svmbench.text import counted, listed, quoted

BOOLEAN_WORDS = {True: ("true", "yes", "on", "1"), False: ("false", "no", "off", "0")}


def without_classes(samples: Samples, unwanted: tuple[bool | str, ...]) -> Samples:
    if not unwanted:
        return samples
    codes = _find_classes(samples.labels, unwanted)
    kept = np.flatnonzero(~np.isin(samples.labels.codes, codes))
    rows = counted(len(samples.labels.codes) - len(kept), "row")
    names = listed([samples.labels.names[code] for code in codes])
    return samples.take(kept).noting(f"Left out the {rows} labelled {names}.")


def against_the_rest(samples: Samples, positive: tuple[bool | str, ...]) -> Samples:
    if not positive:
        return samples
    codes = _find_classes(samples.labels, positive)
    name = " or ".join(samples.labels.names[code] for code in codes)
    others = [other for code, other in enumerate(samples.labels.names) if code not in codes]
    if not others:
        raise InputError("`positive` names every class, which leaves none to set them against.")
    rest = others[0] if len(others) == 1 else f"not {name}"
    return replace(samples, labels=Levels(np.isin(samples.labels.codes, codes).astype(int), (rest, name)))


def subsample(samples: Samples, max_rows: int | None, seed: int) -> Samples:
    """Keep `max_rows` of the training rows, with each class's share as near as can be to what it was."""
    total = samples.train_rows
    if max_rows is None or total <= max_rows:
        return samples
    labels = samples.labels.codes[:total]
    quotas = np.bincount(labels) * max_rows / total
    counts = np.floor(quotas).astype(int)
    counts[np.argsort(counts - quotas, kind="stable")[: max_rows - counts.sum()]] += 1
    for code in np.flatnonzero((counts < 2) & (quotas > 0)):
        raise InputError(
            f"`max_rows: {max_rows}` leaves class {quoted(samples.labels.names[code])} with "
            f"{counted(counts[code], 'row')}. Raise it, or leave the class out with `drop_classes`."
        )
    rng = np.random.default_rng(seed)
    chosen = [rng.permutation(np.flatnonzero(labels == code))[:count] for code, count in enumerate(counts)]
    rows = np.sort(np.concatenate([*chosen, np.arange(total, total + samples.test_rows)]))
    return samples.take(rows).noting(f"Uses a stratified sample of {max_rows:,} of the {total:,} rows.")


def require_classes(samples: Samples) -> None:
    """Refuse a label that is a measurement or an identifier."""
    names, rows = samples.labels.names, len(samples.labels.codes)
    numbers = [number for number in map(_as_number, names[: MAX_CLASSES + 1]) if number is not None]
    many = len(names) > FEW_VALUES
    fractions = not all(number.is_integer() for number in numbers)
    if len(names) > MAX_CLASSES or (len(names) > max(2, rows / 3) and (many or fractions)):
        remedy = ""
    elif many and samples.label_may_be_measured and numbers and not _number_classes(numbers):
        remedy = " If these are classes after all, name the label under `categorical` too."
    else:
        return
    likely = _likely_labels(samples)
    raise InputError(
        f"The label {quoted(samples.label_name)} has {len(names):,} different values in {rows:,} rows "
        f"({listed(names, 3)}), so it looks continuous or like an identifier. svmbench classifies, into at "
        f"most {MAX_CLASSES:,} classes: name another column with `label`"
        f"{f', such as {listed(likely)}' if likely else ''}.{remedy}"
    )


def require_learnable(dataset: Dataset) -> None:
    """Refuse a dataset that cannot be split into training and test rows with the same classes."""
    label = quoted(dataset.summary.label)
    counts = np.bincount(dataset.labels[: dataset.train_rows], minlength=len(dataset.classes))
    trained, unseen, single = (
        [dataset.classes[code] for code in np.flatnonzero(mask)] for mask in (counts > 0, counts == 0, counts == 1)
    )
    if len(trained) < 2:
        raise InputError(f"The label {label} has only one class, {listed(trained)}; an SVM needs two.")
    if unseen:
        raise InputError(
            f"The test rows have the label {listed(unseen)}, which no training row has (they have "
            f"{listed(trained)}). Spell the labels alike, or leave these rows out with `drop_classes`."
        )
    if single and not dataset.summary.test_rows:
        raise InputError(
            f"Only one row has the label {listed(single)} in {label}, and a class needs rows both to train "
            "and to test on. Correct it if it is a typing error or a totals row, leave it out with "
            "`drop_classes`, or name another `label`."
        )
    if dataset.groups is not None:
        shared = np.intersect1d(dataset.groups[: dataset.train_rows], dataset.groups[dataset.train_rows :])
        if len(shared):
            raise InputError(f"The training and test files share {counted(len(shared), 'group')} of `groups`.")


def _number_classes(numbers: list[float]) -> bool:
    """Many classes are numbered from 0 or 1, without gaps; ages, years and prices are not."""
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _likely_labels(samples: Samples) -> list[str]:
    counts = {name: len(levels.names) for name, levels in samples.categories}
    for position, name in enumerate((samples.number_names or ())[:100]):
        counts[name] = len(np.unique(samples.numbers[:, position]))
    return sorted((name for name in counts if 2 <= counts[name] <= FEW_VALUES), key=counts.__getitem__)


def _find_classes(labels: Levels, wanted: tuple[bool | str, ...]) -> list[int]:
    return sorted({_find_class(labels.names, value) for value in wanted})


def _find_class(names: tuple[str, ...], value: bool | str) -> int:
    if value in names:
        return names.index(value)
    keys = [_comparable(name) for name in names]
    for spelling in BOOLEAN_WORDS[value] if isinstance(value, bool) else (value,):
        if _comparable(spelling) in keys:
            return keys.index(_comparable(spelling))
    raise unknown("class", value, names[:50])


def _comparable(name: str) -> float | str:
    number = _as_number(name)
    return name.strip().casefold() if number is None else number


def _as_number(name: str) -> float | None:
    try:
        return float(name)
    except ValueError:
        return None
