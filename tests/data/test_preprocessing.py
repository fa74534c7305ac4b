"""Preprocessing against scikit-learn's, and that nothing is learnt from rows outside training."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, OneHotEncoder, StandardScaler

from svmbench.data.loading import load_dataset
from svmbench.data.preprocessing import preprocess
from svmbench.data.spec import DatasetSpec

TRAIN, TEST = np.arange(0, 60, 2), np.arange(1, 60, 2)
SCALERS = {
    "standard": StandardScaler(),
    "minmax": MinMaxScaler((-1, 1)),
    "maxabs": MaxAbsScaler(),
    "none": StandardScaler(with_mean=False, with_std=False),
}


@pytest.mark.parametrize("scale", SCALERS)
def test_it_equals_a_scikit_learn_pipeline(scale, frame, load):
    frame.loc[[1, 3], "city"] = "Unseen"
    numbers = frame[["income", "visits"]].to_numpy()
    imputed = SimpleImputer(strategy="median").fit(numbers[TRAIN]).transform(numbers)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False).fit(frame[["city"]].iloc[TRAIN])
    expected = np.hstack([SCALERS[scale].fit(imputed[TRAIN]).transform(imputed), encoder.transform(frame[["city"]])])
    for part, rows in zip(preprocess(load(frame, scale=scale), TRAIN, TEST), (TRAIN, TEST), strict=True):
        np.testing.assert_allclose(part, expected[rows], atol=1e-12)


@pytest.mark.parametrize("scale", SCALERS)
def test_other_rows_change_nothing_in_training(scale, frame, load):
    changed = frame.copy()
    changed.loc[TEST, ["income", "visits", "city"]] = [1e9, -7, "Aachen"]
    before, after = (preprocess(load(table, scale=scale), TRAIN, TEST)[0] for table in (frame, changed))
    assert before.tolist() == after.tolist()


def test_the_dataset_is_left_as_it_was(frame, load, assert_is_frame):
    preprocess(dataset := load(frame), TRAIN, TEST)
    assert_is_frame(dataset)


def test_a_column_that_is_constant_or_empty_in_training_becomes_zero(frame, load):
    frame.loc[TRAIN, ["income", "visits"]] = [np.nan, 4]
    for part in preprocess(load(frame), TRAIN, TEST):
        assert not part[:, :2].any()


@pytest.mark.parametrize("scale", ["standard", "minmax", "maxabs"])
def test_sparse_data_stays_sparse_and_differs_from_dense_by_a_shift(scale):
    dataset = load_dataset(DatasetSpec(name="text", rows=60, features=400, scale=scale))
    stored = preprocess(dataset, TRAIN, TEST)
    dense = preprocess(replace(dataset, numbers=dataset.numbers.toarray()), TRAIN, TEST)
    assert stored[0].nnz <= dataset.numbers[TRAIN].nnz
    shifts = sparse.vstack(stored).toarray() - np.vstack(dense)
    np.testing.assert_allclose(shifts - shifts[0], 0, atol=1e-12)


def test_many_categories_are_stored_sparsely(load):
    rows = np.arange(3000)
    dataset = load(pd.DataFrame({"town": [f"t{row % 1000}" for row in rows], "y": rows % 2}))
    train, _ = preprocess(dataset, rows[:2000], rows[2000:])
    assert (train.shape, train.nnz) == ((2000, 1000), 2000)
