"""Splits that new rows would agree with: copies, identifiers and rare classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from svmbench.data.loading import load_dataset
from svmbench.data.preprocessing import preprocess
from svmbench.data.spec import DatasetSpec
from svmbench.data.splits import copy_groups, find_copies, make_splits, sample_rows
from svmbench.errors import InputError


def coin_flips(rows, copies=1, jitter=0.0, features=4):
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(rows, features)), copies, axis=0)
    table = pd.DataFrame(X + jitter * rng.normal(size=X.shape)).add_prefix("x")
    return table.assign(label=np.repeat(rng.choice(["heads", "tails"], rows), copies))


def remembered_accuracy(dataset):
    """That of the nearest neighbour, which profits most from a leak."""
    scores = []
    for split in make_splits(dataset, 5, 0.25, seed=0):
        train, test = preprocess(dataset, split.train, split.test)
        model = KNeighborsClassifier(1).fit(train, dataset.labels[split.train])
        scores.append(model.score(test, dataset.labels[split.test]))
    return np.mean(scores)


def left_out(dataset):
    return [column.name for column in dataset.summary.dropped]


def test_splits_are_stratified_seeded_and_different(frame, load):
    dataset = load(frame)
    splits = make_splits(dataset, 3, 0.25, seed=1)
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(60))
        assert np.bincount(dataset.labels[split.test]).tolist() == [10, 5]
    assert len({tuple(split.test) for split in splits}) == 3
    assert make_splits(dataset, 1, 0.25, seed=1)[0].test.tolist() == splits[0].test.tolist()


def test_a_test_file_gives_the_only_split(frame, load):
    (split,) = make_splits(load(frame, test=frame[:5]), 3, 0.25, seed=0)
    assert (split.train.tolist(), split.test.tolist()) == (list(range(60)), list(range(60, 65)))


def test_groups_stay_on_one_side(frame, load):
    family = np.random.default_rng(0).integers(15, size=60)
    for split in make_splits(load(frame.assign(family=family), label="left", groups="family"), 10, 0.25, 0):
        assert not set(family[split.train]) & set(family[split.test])
        assert 8 <= len(split.test) <= 25


@pytest.mark.parametrize("features", [1, 4])
def test_copies_of_coin_flips_score_a_half(features, load):
    table = coin_flips(200, copies=4, features=features).sample(frac=1, random_state=0)
    assert remembered_accuracy(load(table)) == pytest.approx(0.5, abs=0.1)
    assert remembered_accuracy(load(table, group_copies=False)) > 0.95


def test_copies_of_whole_numbers_are_no_identifiers(load):
    table = coin_flips(200, copies=4)
    dataset = load(table.assign(x0=(table.x0.abs() * 1000).round().astype(int)))
    assert (left_out(dataset), dataset.groups.max() + 1) == ([], 200)


def test_repeats_among_few_possible_rows_are_split_like_any_others(load):
    bits = np.random.default_rng(0).integers(2, size=(300, 3))
    table = pd.DataFrame(bits, columns=[*"abc"]).assign(d=["u", "v", "w"] * 100, label=bits.sum(axis=1) % 2)
    assert load(table).groups is None
    assert remembered_accuracy(load(table)) == 1
    assert load(table, group_copies=True).groups.max() + 1 == 24


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_copies_are_the_rows_that_numpy_finds_equal(form):
    X = np.random.default_rng(0).choice([0.0, -0.0, 1.0, -1.0, 2.0], size=(3000, 6))
    expected = np.unique(X + 0.0, axis=0, return_inverse=True)[1]
    found = find_copies(form(X))
    assert len({*zip(found, expected, strict=True)}) == found.max() + 1 == expected.max() + 1


def test_one_copy_is_found_among_rows_that_are_nearly_copies():
    X = np.random.default_rng(0).normal(size=(1000, 20))
    X[10:20, :-1] = X[:10, :-1]
    assert find_copies(X) is None
    X[500] = X[3]
    assert find_copies(X).tolist() == [*range(500), 3, *range(500, 999)]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_copies_join_the_given_groups(form):
    X = np.random.default_rng(0).normal(size=(5, 8))
    assert copy_groups(form(X)) is None
    assert copy_groups(form(X[[0, 1, 1, 2, 3, 4]]), np.array([*"aabbcd"])).tolist() == [0, 0, 0, 0, 1, 2]


PATIENT = np.repeat(np.arange(120), 6)


@pytest.mark.parametrize(
    ("name", "values", "settings"),
    [
        ("patient_id", PATIENT, {}),
        ("patient_id", PATIENT, {"drop": "patient_id"}),
        ("patient_id", 10**18 + PATIENT, {}),
        ("patient_id", np.where(PATIENT == 7, np.nan, PATIENT), {}),
        ("who", PATIENT, {}),
        ("who", PATIENT, {"drop": "who"}),
        ("CLIENTNUM", 700_001 + PATIENT * 7919 % 100_003, {}),
        ("who", [f"P{patient * 7 % 120}" for patient in PATIENT], {}),
    ],
)
def test_a_repeating_identifier_gives_the_groups(name, values, settings, load):
    table = coin_flips(120, copies=6, jitter=0.01)
    table.insert(0, name, values)
    dataset = load(table, **settings)
    assert left_out(dataset) == [name]
    assert remembered_accuracy(dataset) == pytest.approx(0.5, abs=0.13)
    assert load(table, detect_ids=False).groups is load(table, keep=name).groups is None


def test_long_numbers_that_recur_are_an_identifier_whatever_the_labels(load):
    patients = np.sort(np.r_[np.arange(470), np.arange(0, 300, 10)])
    numbers = 950_000 + np.random.default_rng(0).integers(50, 900, 470).cumsum()
    assert load(coin_flips(500).assign(n=numbers[patients])).groups.tolist() == patients.tolist()
    assert left_out(load(coin_flips(500).assign(price=numbers[patients].round(-3)))) == []


def test_an_identifier_is_found_without_a_header(load):
    table = coin_flips(120, copies=6, jitter=0.01)
    table.insert(0, "n", 1_000_003 + 37 * PATIENT)
    assert load(table.to_csv(index=False, header=False)).groups.tolist() == PATIENT.tolist()


@pytest.mark.parametrize(
    ("name", "values", "rows"),
    [
        ("who", PATIENT * 77 % 120, 720),
        ("who", [chr(97 + n // 12) + chr(97 + n % 12) for n in PATIENT], 720),
        ("patient_id", PATIENT, 90),
        ("Subject", PATIENT * 7 % 15, 90),
        ("who", PATIENT, 90),
        ("who", [f"S{n}" for n in PATIENT], 90),
    ],
)
def test_what_may_be_a_group_or_a_category_is_asked_about(name, values, rows, load):
    table = coin_flips(120, copies=6, jitter=0.01).assign(**{name: values})[:rows]
    with pytest.raises(InputError, match=rf"same '{name}'.*`groups`.*`keep`"):
        load(table)
    assert load(table, groups=name).groups.max() + 1 == rows // 6


def test_identifiers_that_link_all_rows_are_asked_about(load):
    table = coin_flips(720).assign(user_id=PATIENT, item_id=np.arange(720) % 49)
    with pytest.raises(InputError, match="link most rows"):
        load(table)
    assert left_out(load(table, groups="user_id")) == ["user_id", "item_id"]


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("header", [False, True])
def test_a_number_that_gives_the_label_away_is_asked_about(shuffled, header, load):
    table = coin_flips(100).sort_values("label")
    invoices = 4000 + np.random.default_rng(0).integers(2, 90, 100).cumsum()
    invoices[20] = invoices[19]
    table.insert(0, "invoice", invoices)
    content = (table.sample(frac=1, random_state=0) if shuffled else table).to_csv(index=False, header=header)
    with pytest.raises(InputError, match=r"gives the label away.*`drop`.*`keep`"):
        load(content)
    assert [load(content, **{answer: "1"}).summary.features for answer in ("drop", "keep")] == [4, 5]


@pytest.mark.parametrize("numbers", [np.r_[np.arange(99) ** 2, -1], -(np.arange(100) ** 2)])
def test_negative_numbers_do_not_hide_an_identifier(numbers, load):
    with pytest.raises(InputError, match="gives the label away"):
        load(coin_flips(100).sort_values("label").assign(invoice=numbers))


def test_a_number_that_gives_a_rare_class_away_is_asked_about(load):
    with pytest.raises(InputError, match="gives the label away"):
        load(coin_flips(40).assign(invoice=np.arange(40) ** 2, label=["a"] * 38 + ["b"] * 2))


@pytest.mark.parametrize(("start", "direction"), [(1.6e9, 1), (1.6e9, -1), (44_000, 1)])
def test_a_time_stamp_that_gives_the_label_away_is_asked_about(start, direction, load):
    stamps = start + direction * np.random.default_rng(0).random(100).cumsum().round(3)
    with pytest.raises(InputError, match="gives the label away"):
        load(coin_flips(100).sort_values("label").assign(when=stamps))
    assert left_out(load(coin_flips(100).assign(when=stamps))) == []


def test_a_file_may_be_sorted_by_a_year_that_predicts_the_label_well(load):
    rng = np.random.default_rng(0)
    years = np.sort(rng.integers(1950, 2020, 300))
    assert left_out(load(coin_flips(300).assign(year=years, label=years + rng.normal(0, 3, 300) > 1990))) == []


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_long_numbers_with_a_weak_link_to_the_label_stay_a_feature(task, load):
    rng = np.random.default_rng(0)
    revenue = rng.integers(10**7, 10**8, 300)
    score = revenue / revenue.std() + rng.normal(0, 3, 300)
    table = coin_flips(300).assign(revenue=revenue, label=score if task == "regression" else score > 2)
    assert left_out(load(table, task=task)) == []


@pytest.mark.parametrize("seed", range(5))
def test_whole_measurements_stay_features(seed, load):
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, 400), rng.lognormal(10.5, 0.6, 400).astype(int)
    table = pd.DataFrame({"income": income, "age": age, "x": rng.normal(size=400)})
    assert left_out(load(table.assign(label=age > 50).sort_values("income"))) == []
    assert left_out(load(table.assign(label=np.log(income) + rng.normal(0, 0.5, 400) > 10.5))) == []
    assert left_out(load(table.assign(label=3.0 * income + age), task="regression")) == []


def test_the_training_file_is_no_test_file(frame, load):
    with pytest.raises(InputError, match="`test_fraction: 0`"):
        load(frame, test=frame[::-1])


def test_a_test_file_stays_whole_and_its_overlap_is_reported(load):
    table = coin_flips(30, copies=2, jitter=0.1).assign(patient_id=np.arange(60) // 2 + 500)
    dataset = load(table[:51], test=table[48:58])
    assert dataset.summary.test_rows == 10
    notes = " ".join(dataset.summary.notes)
    assert "Of the 10 test rows, 3 (30.0%) have the same features as a training row" in notes
    assert "shares a 'patient_id' with 4 of the 10 test rows" in notes


@pytest.mark.parametrize("rare", [1, 2, 3])
def test_a_rare_class_is_always_trained_on(rare, frame, load):
    frame.loc[: rare - 1, "left"] = "perhaps"
    dataset = load(frame)
    for split in make_splits(dataset, 5, 0.25, seed=0):
        assert np.count_nonzero(dataset.labels[split.test] == 1) == (rare > 1)
    assert any("be tested on it" in note for note in dataset.summary.notes) == (rare == 1)


def test_a_class_that_lies_within_the_groups_of_a_rarer_one_is_trained_on(load):
    labels = [*"abbb", *"accc", *["c"] * 32]
    dataset = load(coin_flips(40).assign(label=labels, family=np.arange(40) // 4), groups="family")
    for split in make_splits(dataset, 10, 0.25, seed=0):
        assert set(dataset.labels[split.train]) == {0, 1, 2}


def test_with_nothing_held_out_there_is_one_split(frame, load):
    (split,) = make_splits(load(frame), 5, 0, seed=0)
    assert (split.train.tolist(), split.test.tolist()) == (list(range(60)), [])


def test_real_targets_are_split_and_sampled_at_random():
    dataset = load_dataset(DatasetSpec(name="friedman", max_rows=400))
    first, second = make_splits(dataset, 2, 0.25, seed=0)
    assert (len(first.train), len(first.test)) == (300, 100)
    assert set(first.test) != set(second.test)
    small, large = (set(sample_rows(dataset, first.train, most, seed=0)) for most in (30, 100))
    assert (len(small), len(large)) == (30, 100)
    assert small < large < set(first.train)
