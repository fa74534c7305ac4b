"""From a spec to a Dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from svmbench.data import labels, limits
from svmbench.data.catalogue import BUILT_IN, Credit
from svmbench.data.dataset import MISSING, Dataset, Levels, Matrix, Samples, Schema
from svmbench.data.generators import GENERATORS
from svmbench.data.sources import locate
from svmbench.data.spec import DatasetSpec
from svmbench.data.splits import find_copies, joined, repeats_are_expected
from svmbench.data.summary import ColumnSummary, DatasetSummary, TargetSummary
from svmbench.errors import InputError
from svmbench.text import counted

# Sparse storage pays only for data this wide and this empty.
SPARSE_MIN_FEATURES = 32
SPARSE_MAX_DENSITY = 0.25

MAX_LISTED_COLUMNS = 200
SCALING_WORDS = {
    "standard": "standardised",
    "minmax": "scaled to [-1, 1]",
    "maxabs": "divided by the largest magnitude",
    "none": "not scaled",
}
SPARSE_SCALING_WORDS = SCALING_WORDS | {
    "standard": "scaled to unit variance, not centred",
    "minmax": "scaled to a range of 2, not shifted",
}


def load_dataset(spec: DatasetSpec, seed: int = 0) -> Dataset:
    """The dataset, ready to be split. `seed` drives the generators and `max_rows`."""
    dataset = read_dataset(spec, seed)
    with _naming(spec):
        labels.require_learnable(dataset)
    return dataset


def read_dataset(spec: DatasetSpec, seed: int = 0) -> Dataset:
    """The dataset as it was read, even if its classes cannot be learnt."""
    with _naming(spec):
        if spec.source in BUILT_IN:
            samples, credit = built_in_samples(spec, seed), BUILT_IN[spec.source]
        else:
            found = locate(spec)
            samples, credit = found.read(), found.credit
        samples = samples.with_schema(width=samples.schema.width or samples.numbers.shape[1])
        if spec.precomputed:
            samples = samples.as_kernel_matrix()
        _require_own_test_rows(samples, spec)
        samples = labels.choose_classes(samples, spec)
        return _assemble(labels.subsample(samples, spec.max_rows, seed), spec, credit)


@contextmanager
def _naming(spec: DatasetSpec) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Dataset {spec.name!r}: {error}") from None
    except MemoryError:
        raise InputError(f"Dataset {spec.name!r} does not fit in the memory that is available.") from None


def built_in_samples(spec: DatasetSpec, seed: int) -> Samples:
    schema = Schema("target" if spec.is_regression else "class")
    if generator := GENERATORS.get(spec.source or ""):
        X, drawn = generator.generate(spec.rows, spec.features, seed)
        return Samples(X, drawn if spec.is_regression else Levels.of(drawn), schema)
    from sklearn import datasets

    bundle = getattr(datasets, f"load_{spec.source}")(**({"scaled": False} if spec.source == "diabetes" else {}))
    y = bundle.target if spec.is_regression else Levels(bundle.target, tuple(map(str, bundle.target_names)))
    names = tuple(map(str, bundle.feature_names))
    return Samples(bundle.data, y, replace(schema, numbers=names, columns=(*names, schema.label)))


def _assemble(samples: Samples, spec: DatasetSpec, credit: Credit) -> Dataset:
    features = samples.numbers.shape[1] + len(samples.categories)
    if samples.train_rows == 0:
        raise InputError("There are no rows to train on.")
    if features == 0:
        left_out = "".join(f" {column.name!r} is left out: {column.reason}." for column in samples.dropped[:5])
        raise InputError(f"There are no features beside the label.{left_out}")
    numbers, categories, y = _stored(samples.numbers), _category_codes(samples), samples.labels
    is_sparse = not isinstance(numbers, np.ndarray)
    cells = (numbers if isinstance(numbers, np.ndarray) else numbers.data).ravel()
    # One pass shows for most data that no cell is too large or missing, since NaN fails the comparison.
    is_plain = bool(np.einsum("i,i", cells, cells) < limits.MAX_MAGNITUDE**2)
    if not is_plain:
        limits.require_moderate(cells)
    automatic = "none" if spec.precomputed else "maxabs" if is_sparse else "standard"
    scale = automatic if spec.scale == "auto" else spec.scale
    samples = _with_copies_grouped(replace(samples, numbers=numbers), categories, spec)
    summary = DatasetSummary(
        rows=len(y),
        test_rows=samples.test_rows,
        features=features,
        label=samples.schema.label,
        class_counts=dict(zip(y.names, y.counts().tolist(), strict=True)) if isinstance(y, Levels) else {},
        columns=_describe_numbers(samples, scale, may_have_gaps=not is_plain) + _describe_categories(samples),
        dropped=list(samples.dropped),
        notes=[*samples.notes, *labels.untested_classes(samples)],
        credit=spec.credit or credit.text,
        citation=credit.citation,
        target=None if isinstance(y, Levels) else TargetSummary.of(y),
    )
    levels = {name: levels.names for name, levels in samples.categories}
    return Dataset(
        name=spec.name,
        numbers=numbers,
        categories=categories,
        labels=y.codes.astype(np.int64, copy=False) if isinstance(y, Levels) else y.astype(np.float64),
        groups=samples.groups,
        scale=scale,
        summary=summary,
        schema=replace(samples.schema, is_sparse=is_sparse, categories=levels, classes=tuple(summary.class_counts)),
    )


def _stored(numbers: Matrix) -> Matrix:
    """A float64 array, or a canonical CSR matrix where sparse input is worth keeping sparse."""
    if isinstance(numbers, np.ndarray):
        return np.ascontiguousarray(numbers, dtype=np.float64)
    from scipy.sparse import csr_matrix

    # Built from its parts, a matrix gets 32-bit indices wherever they suffice; LIBSVM takes no others.
    stored = csr_matrix((numbers.data, numbers.indices, numbers.indptr), numbers.shape, dtype=np.float64)
    stored.sum_duplicates()
    stored.eliminate_zeros()
    rows, features = stored.shape
    full = features < SPARSE_MIN_FEATURES or stored.nnz > SPARSE_MAX_DENSITY * rows * features
    return stored.toarray() if full else stored


def _category_codes(samples: Samples) -> np.ndarray:
    codes = np.array([levels.codes for _, levels in samples.categories], dtype=np.int32)
    return np.ascontiguousarray(codes.reshape(-1, len(samples.labels)).T)


def _require_own_test_rows(samples: Samples, spec: DatasetSpec) -> None:
    """Refuse a test file that is the training file again, under any name and in any order."""
    if samples.test_rows != samples.train_rows or not samples.test_rows or spec.group_copies is False:
        return
    copies = find_copies(samples.numbers, _category_codes(samples))
    if copies is not None and np.array_equal(*np.sort(copies.reshape(2, -1))):
        raise InputError(
            "The test rows are the training rows, so the test score would be the training score. Leave out "
            "`test_path` for random splits, or also set `test_fraction: 0` to train on every row without a test."
        )


def _with_copies_grouped(samples: Samples, categories: np.ndarray, spec: DatasetSpec) -> Samples:
    """A copy of a training row among the test rows would be scored for being remembered."""
    copies, train = find_copies(samples.numbers, categories), samples.train_rows
    if copies is None:
        return samples
    if overlap := np.count_nonzero(np.isin(copies[train:], copies[:train])):
        samples = samples.noting(
            f"Of the {counted(samples.test_rows, 'test row')}, {overlap:,} ({overlap / samples.test_rows:.1%}) "
            f"{'has' if overlap == 1 else 'have'} the same features as a training row. The test file is used as it is."
        )
    repeats = train - int(copies[:train].max()) - 1
    if not repeats:
        return samples
    found = f"The features of an earlier row are repeated in {counted(repeats, 'row')}."
    if spec.group_copies is False:
        return samples.noting(f"{found} They are split like any others, as `group_copies` is false.")
    if spec.group_copies is None and repeats_are_expected(copies, samples.numbers, categories):
        return samples.noting(
            f"{found} With so few possible values that is to be expected, so they are split like any others "
            "(`group_copies: true` keeps them together)."
        )
    copies[train:] = np.arange(samples.test_rows) + copies.max() + 1  # test rows must not link training groups
    samples = replace(samples, groups=joined(samples.groups, copies))
    return samples.noting(
        f"{found} Copies stay on one side of every split and fold (`group_copies: false` parts them)."
    )


def _describe_numbers(samples: Samples, scale: str, may_have_gaps: bool) -> list[ColumnSummary]:
    numbers, names, width = samples.numbers, samples.schema.numbers, samples.numbers.shape[1]
    if samples.schema.kernel_columns is not None:
        return [ColumnSummary(counted(width, "column"), "kernel values", "used as given", 0)]
    everything = counted(width, "feature")
    if not isinstance(numbers, np.ndarray):
        kind = f"number (sparse, {numbers.nnz / numbers.shape[0]:.1f} non-zero in a row)"
        return [ColumnSummary(everything, kind, SPARSE_SCALING_WORDS[scale], 0)]
    gaps = np.flatnonzero(np.isnan(numbers) if may_have_gaps else [])
    missing = np.bincount(gaps % width, minlength=width).tolist()
    if names is None or width > MAX_LISTED_COLUMNS:
        names, missing = (everything,), [sum(missing)]
    return [
        ColumnSummary(name, "number", ("median if missing, " if count else "") + SCALING_WORDS[scale], count)
        for name, count in zip(names, missing, strict=True)
    ]


def _describe_categories(samples: Samples) -> list[ColumnSummary]:
    columns = []
    for name, levels in samples.categories:
        missing = int(np.count_nonzero(levels.codes == MISSING))
        treatment = f"one-hot ({len(levels.names):,}{' and missing' if missing else ''})"
        columns.append(ColumnSummary(name, "category", treatment, missing))
    return columns
