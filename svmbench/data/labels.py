"""Choosing classes and rows by their labels as the spec asks, and checking that what is left can be learnt from."""

import re
from dataclasses import replace

import numpy as np

from svmbench.data.dataset import FEW_VALUES, Dataset, Levels, Samples
from svmbench.data.limits import MAX_MAGNITUDE
from svmbench.data.spec import DatasetSpec
from svmbench.errors import MAX_CLASSES, InputError, unknown
from svmbench.text import counted, listed, quoted

BOOLEAN_WORDS = {True: ("true", "yes", "on", "1"), False: ("false", "no", "off", "0")}
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|mean|average):?", re.IGNORECASE)


def choose_classes(samples: Samples, spec: DatasetSpec) -> Samples:
    """Apply `drop_classes` and `positive`."""
    labels = samples.labels
    if not isinstance(labels, Levels):
        if (largest := np.abs(labels).max(initial=0)) > MAX_MAGNITUDE:
            raise InputError(f"A target has the size {largest}, and the limit is {MAX_MAGNITUDE}. Rescale the targets.")
        return samples
    if not spec.positive:
        _require_classes(samples, labels)
    if unwanted := _find_classes(labels, spec.drop_classes):
        kept = np.flatnonzero(~np.isin(labels.codes, unwanted))
        names = listed([labels.names[code] for code in unwanted])
        samples = samples.take(kept).noting(f"Left out the {counted(len(labels) - len(kept), 'row')} labelled {names}.")
        labels = labels.take(kept)
    codes = np.arange(len(labels.names))
    if positive := _find_classes(labels, spec.positive):
        name = " or ".join(labels.names[code] for code in positive)
        others = [other for code, other in enumerate(labels.names) if code not in positive]
        if not others:
            raise InputError("`positive` names every class, which leaves none to set them against.")
        codes = np.isin(codes, positive).astype(int)
        rest = others[0] if len(others) == 1 else f"not {name}"
        samples = replace(samples, labels=Levels(codes[labels.codes], (rest, name)))
    return samples.with_schema(class_codes=dict(zip(labels.names, codes.tolist(), strict=True)))


def subsample(samples: Samples, max_rows: int | None, seed: int) -> Samples:
    """Keep `max_rows` of the training rows, with each class's share as near as can be to what it was."""
    total, labels = samples.train_rows, samples.labels
    if max_rows is None or total <= max_rows:
        return samples
    strata = labels.codes[:total] if isinstance(labels, Levels) else np.zeros(total, dtype=int)
    sizes = np.bincount(strata)
    quotas = sizes * max_rows / total
    counts = np.floor(quotas).astype(int)
    counts[np.argsort(counts - quotas, kind="stable")[: max_rows - counts.sum()]] += 1
    # A rare class keeps a row to train on and one to test on, at the cost of the largest.
    for code in np.flatnonzero(counts < np.minimum(sizes, 2)):
        while counts[code] < min(sizes[code], 2):
            if counts.max() <= 2:
                raise InputError(f"`max_rows: {max_rows}` is too few for two rows of each of {len(sizes)} classes.")
            counts[counts.argmax()] -= 1
            counts[code] += 1
    rng = np.random.default_rng(seed)
    chosen = [rng.permutation(np.flatnonzero(strata == code))[:count] for code, count in enumerate(counts)]
    rows = np.sort(np.concatenate([*chosen, np.arange(total, total + samples.test_rows)]))
    kind = "stratified" if isinstance(labels, Levels) else "random"
    return samples.take(rows).noting(f"Uses a {kind} sample of {max_rows:,} of the {total:,} rows.")


def untested_classes(samples: Samples) -> list[str]:
    """A note on the classes that no test row can have."""
    labels = samples.labels
    if not isinstance(labels, Levels):
        return []
    if samples.test_rows:
        tested = np.bincount(labels.codes[samples.train_rows :], minlength=len(labels.names)) > 0
        note = "The test file has no row labelled {}, so "
        note += "its accuracy is only the recall of one class." if tested.sum() == 1 else "its scores leave them out."
    elif samples.groups is None:
        tested = labels.counts() > 1
        note = "Only one row is labelled {}. No model can both learn that class and be tested on it."
    else:
        some_group = np.zeros(len(labels.names), dtype=int)
        some_group[labels.codes] = samples.groups
        tested = np.bincount(labels.codes, weights=samples.groups != some_group[labels.codes]) > 0
        note = "Only one row or group is labelled {}. No model can both learn that class and be tested on it."
    untested = [labels.names[code] for code in np.flatnonzero(~tested)]
    return [note.format(listed(untested))] if untested else []


def _require_classes(samples: Samples, labels: Levels) -> None:
    """Refuse a label that is a measurement or an identifier."""
    names, rows = labels.names, len(labels)
    numbers = [number for number in map(_as_number, names[: MAX_CLASSES + 1]) if number is not None]
    many = len(names) > FEW_VALUES
    fractions = not all(number.is_integer() for number in numbers)
    if len(names) > MAX_CLASSES or (many and len(names) > rows / 3) or (fractions and len(names) > max(2, rows / 2)):
        remedy = ""
    elif many and samples.label_may_be_measured and numbers and not _number_classes(numbers):
        remedy = " If these are classes after all, name the label under `categorical` too."
    else:
        return
    likely = _likely_labels(samples)
    regression = "To predict it as a number, set `task: regression` (`--task regression`). " if numbers else ""
    raise InputError(
        f"The label {quoted(samples.schema.label)} has {len(names):,} different values in {rows:,} rows "
        f"({listed(names, 3)}), so it looks continuous or like an identifier. {regression}To classify, into at "
        f"most {MAX_CLASSES:,} classes, name another column with `label`"
        f"{f', such as {listed(likely)}' if likely else ''}.{remedy}"
    )


def require_learnable(dataset: Dataset) -> None:
    """Refuse a dataset whose training rows cannot teach what its test rows ask."""
    if dataset.train_rows < 2:
        raise InputError("There is only one row to train on.")
    if dataset.is_regression:
        return
    counts = np.bincount(dataset.labels[: dataset.train_rows], minlength=len(dataset.classes))
    trained, unseen = ([dataset.classes[code] for code in np.flatnonzero(mask)] for mask in (counts > 0, counts == 0))
    if len(trained) < 2:
        label = quoted(dataset.summary.label)
        raise InputError(f"The label {label} has only one class, {listed(trained)}; an SVM needs two.")
    if unseen:
        raise InputError(
            f"The test rows have the label {listed(unseen)}, which no training row has (they have "
            f"{listed(trained)}). Spell the labels alike, or leave these rows out with `drop_classes`."
        )
    for name in (dataset.classes[code] for code in np.flatnonzero(counts == 1)):
        if TOTAL.fullmatch(name) and not dataset.summary.test_rows:
            raise InputError(
                f"The one row labelled {quoted(name)} seems to hold totals. Leave it out with `drop_classes`."
            )


def _number_classes(numbers: list[float]) -> bool:
    """Many classes are numbered from 0 or 1, without gaps; ages, years and prices are not."""
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _likely_labels(samples: Samples) -> list[str]:
    counts = {name: len(levels.names) for name, levels in samples.categories}
    for position, name in enumerate((samples.schema.numbers or ())[:100]):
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
