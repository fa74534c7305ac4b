"""From a spec to a Dataset."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from svmbench.data import classes, limits
from svmbench.data.catalogue import BUILT_IN, Credit
from svmbench.data.dataset import MISSING, Dataset, Levels, Matrix, Samples, as_kernel_matrix
from svmbench.data.generators import GENERATORS, WORDS_PER_DOCUMENT, Generator
from svmbench.data.limits import require_moderate
from svmbench.data.readers import read_samples
from svmbench.data.sources import locate
from svmbench.data.spec import DatasetSpec
from svmbench.data.summary import ColumnSummary, DatasetSummary
from svmbench.errors import InputError
from svmbench.text import counted

# Sparse storage pays only for data this wide and this empty.
SPARSE_MIN_FEATURES = 32
SPARSE_MAX_DENSITY = 0.25


def load_dataset(spec: DatasetSpec, seed: int = 0) -> Dataset:
    """The dataset, ready to be split. `seed` drives the generators and `max_rows`."""
    dataset = read_dataset(spec, seed)
    with _naming(spec):
        classes.require_learnable(dataset)
    return dataset


def read_dataset(spec: DatasetSpec, seed: int = 0) -> Dataset:
    """The dataset as it was read, even if its classes are too few or too small to learn from."""
    with _naming(spec):
        if spec.source in BUILT_IN:
            samples, credit = built_in_samples(spec, seed), BUILT_IN[spec.source]
        else:
            source = locate(spec)
            samples, credit = read_samples(source.files, source.spec), source.credit
        if spec.precomputed:
            samples = as_kernel_matrix(samples)
        if not spec.positive:
            classes.require_classes(samples)
        samples = classes.without_classes(samples, spec.drop_classes)
        samples = classes.against_the_rest(samples, spec.positive)
        samples = classes.subsample(samples, spec.max_rows, seed)
        return _assemble(samples, spec, credit)


@contextmanager
def _naming(spec: DatasetSpec) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Dataset {spec.name!r}: {error}") from None
    except MemoryError:
        raise InputError(f"Dataset {spec.name!r} does not fit in the memory that is available.") from None


def _assemble(samples: Samples, spec: DatasetSpec, credit: Credit) -> Dataset:
    rows = len(samples.labels.codes)
    features = samples.numbers.shape[1] + len(samples.categories)
    if samples.train_rows == 0:
        raise InputError("There are no rows to train on.")
    if features == 0:
        left_out = "".join(f" {column.name!r} is left out: {column.reason}." for column in samples.dropped[:5])
        raise InputError(f"There are no features beside the label.{left_out}")
    numbers = _stored(samples.numbers)
    require_moderate(numbers if isinstance(numbers, np.ndarray) else numbers.data)
    automatic = "none" if spec.precomputed else "standard" if isinstance(numbers, np.ndarray) else "maxabs"
    scale = automatic if spec.scale == "auto" else spec.scale
    summary = DatasetSummary(
        rows=rows,
        test_rows=samples.test_rows,
        features=features,
        label=samples.label_name,
        class_counts=dict(zip(samples.labels.names, samples.labels.counts().tolist(), strict=True)),
        columns=describe_columns(replace(samples, numbers=numbers), scale),
        dropped=list(samples.dropped),
        notes=list(samples.notes),
        credit=spec.credit or credit.text,
        citation=credit.citation,
    )
    categories = np.array([levels.codes for _, levels in samples.categories], dtype=np.int32)
    return Dataset(
        name=spec.name,
        numbers=numbers,
        categories=np.ascontiguousarray(categories.reshape(-1, rows).T),
        labels=samples.labels.codes.astype(np.int64, copy=False),
        classes=samples.labels.names,
        groups=None if samples.groups is None else samples.groups.codes,
        scale=scale,
        summary=summary,
        precomputed=spec.precomputed,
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


def built_in_samples(spec: DatasetSpec, seed: int) -> Samples:
    if spec.source in GENERATORS:
        return _generate(GENERATORS[spec.source], spec, seed)
    from sklearn import datasets

    bundle = getattr(datasets, f"load_{spec.source}")()
    labels = Levels(bundle.target, tuple(map(str, bundle.target_names)))
    return Samples(bundle.data, labels, "class", tuple(map(str, bundle.feature_names)))


def _generate(generator: Generator, spec: DatasetSpec, seed: int) -> Samples:
    rows, features = spec.rows or generator.rows, spec.features or generator.features
    limits.require_at_most(features, limits.MAX_SPARSE_FEATURES, "features")
    limits.require_table_size(rows, WORDS_PER_DOCUMENT if generator.sparse else features)
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(rows) % 2 * 2 - 1)
    return Samples(generator.draw(y, features, rng), Levels.of(y), "class")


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


def describe_columns(samples: Samples, scale: str) -> list[ColumnSummary]:
    if samples.precomputed:
        return [ColumnSummary(counted(samples.train_rows, "column"), "kernel values", "used as given", 0)]
    return _describe_numbers(samples.numbers, samples.number_names, scale) + _describe_categories(samples)


def _describe_numbers(numbers: Matrix, names: tuple[str, ...] | None, scale: str) -> list[ColumnSummary]:
    width = numbers.shape[1]
    everything = counted(width, "feature")
    if not isinstance(numbers, np.ndarray):
        kind = f"number (sparse, {numbers.nnz / numbers.shape[0]:.1f} non-zero in a row)"
        return [ColumnSummary(everything, kind, SPARSE_SCALING_WORDS[scale], 0)]
    missing = np.bincount(np.flatnonzero(np.isnan(numbers)) % width, minlength=width).tolist()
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
