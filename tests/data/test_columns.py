"""Labels, identifiers and the options that choose columns, classes and rows."""

import numpy as np
import pandas as pd
import pytest

from svmbench.errors import MAX_CLASSES, InputError

ROW = np.arange(60)


def left_out(dataset):
    return [column.name for column in dataset.summary.dropped]


@pytest.mark.parametrize("label", ["left", "LEFT", " Left ", "1", "first", None])
def test_the_label_is_found_by_name_or_position(label, frame, load, assert_is_frame):
    moved = frame[["left", "income", "visits", "city"]]
    assert_is_frame(load(moved.rename(columns={"left": "left" if label else "Class"}), label=label))


@pytest.mark.parametrize(
    ("written", "classes"),
    [
        ([False, True], ("false", "true")),
        ([-1, 1], ("-1", "1")),
        ([2, 10], ("2", "10")),
        ([0.5, 2.5], ("0.5", "2.5")),
        (["0", "0.0", "+1", "1"], ("0", "1")),
        (["N", "N", "n", "Y", "Y", "y"], ("N", "Y")),
        (["<=50K", "<=50K", "<=50K.", ">50K", ">50K", ">50K."], ("<=50K", ">50K")),
        ([10**18 + 1, 10**18 + 2], ("1000000000000000001", "1000000000000000002")),
    ],
)
def test_labels_are_words_booleans_or_any_two_numbers(written, classes, frame, load):
    dataset = load(frame.assign(left=np.repeat(written, 60 // len(written))))
    assert tuple(map(str.lower, dataset.classes)) == tuple(map(str.lower, classes))
    assert dataset.labels.tolist() == [0] * 30 + [1] * 30


@pytest.mark.parametrize("codes", [["1.1", "1.10", "2.1"], ["01", "1", "10"], ["1E2", "100", "200"][::-1]])
@pytest.mark.parametrize("options", [{}, {"header": False}, {"sep": ";", "decimal": ","}])
def test_labels_are_text(codes, options, frame, load):
    dataset = load(frame.assign(left=codes * 20).to_csv(index=False, **options))
    assert [dataset.classes[code] for code in dataset.labels] == codes * 20


def test_labels_stay_text_in_a_test_file_with_another_order(frame, load):
    coded = frame.assign(left=["1.1", "1.10"] * 30)
    dataset = load(coded[:40], test=coded[40:].iloc[:, ::-1])
    assert dataset.labels.tolist() == [0, 1] * 30


@pytest.mark.parametrize(("missing", "classes"), [("", ("APAC", "EMEA", "NA")), ("NA", ("APAC", "EMEA"))])
def test_missing_settles_what_na_means(missing, classes, frame, load):
    assert set(load(frame.assign(left=["EMEA", "NA", "APAC"] * 20), missing=missing).classes) == set(classes)


def test_a_sample_keeps_a_rare_class(frame, load):
    dataset = load(frame.assign(left=["a"] * 56 + ["b"] * 3 + ["c"]), max_rows=10)
    assert dataset.summary.class_counts == {"a": 7, "b": 2, "c": 1}


@pytest.mark.parametrize("gap", ["", "?", "inf", "-Infinity"])
def test_a_missing_or_infinite_target_leaves_its_row_out(gap, frame, load):
    targets = 1e9 + ROW / 8
    dataset = load(frame.assign(left=np.where(ROW == 3, gap, targets.astype(str))), task="regression")
    assert (dataset.is_regression, dataset.classes) == (True, ())
    assert dataset.labels.tolist() == np.delete(targets, 3).tolist()
    assert dataset.numbers[:, 1].tolist() == frame.visits.drop(3).tolist()
    assert "Left out 1 row with no label: 5." in dataset.summary.notes


def test_a_row_of_totals_is_no_target(frame, load):
    with pytest.raises(InputError, match="row 61 is the sum of all others"):
        load(frame.assign(left=[*ROW[:-1] / 4, ROW[:-1].sum() / 4]), task="regression")


def test_a_target_must_be_a_number(frame, load):
    with pytest.raises(InputError, match="'no' in row 2 is not one"):
        load(frame, task="regression")


def test_genotypes_are_different_classes(frame, load):
    genotypes = ["AABB", "AaBb", "Aabb", "aabb"]
    assert sorted(load(frame.assign(left=genotypes * 15)).classes) == genotypes


def test_letter_case_counts_in_short_codes(frame, load):
    assert load(frame.assign(left=["AA", "Aa", "aa"] * 20)).classes == ("AA", "Aa", "aa")


def test_rows_without_a_label_are_left_out_and_listed(frame, load):
    frame.loc[[3, 8], "left"] = ["?", None]
    dataset = load(frame)
    assert dataset.numbers[:, 1].tolist() == frame.visits.drop([3, 8]).tolist()
    assert "Left out 2 rows with no label: 5, 10." in dataset.summary.notes


@pytest.mark.parametrize(
    ("labels", "settings", "message"),
    [
        (ROW / 7, {}, "looks continuous .*`task: regression`.* such as 'city'"),
        (["a"] * 60, {}, "only one class, 'a'"),
        (["a"] * 30 + ["b"] * 29 + ["Total"], {}, "'Total' seems to hold totals"),
        ([None] * 60, {"label": "left"}, "empty in every row"),
        (["a", "b"] * 30, {"label": "lfet"}, "Did you mean 'left'"),
        (["a", "b"] * 30, {"drop": "left", "label": "left"}, "is the label"),
        (["a", "b"] * 30, {"positive": "c"}, "Unknown class 'c'"),
        (["a", "b"] * 30, {"positive": ["a", "b"]}, "every class"),
        (["a", "b", "c"] * 20, {"max_rows": 5}, "too few for two rows of each"),
        (["EMEA", "NA", "APAC"] * 20, {}, "'NA' could be one more"),
    ],
)
def test_a_label_that_cannot_be_learnt_is_explained(labels, settings, message, frame, load):
    with pytest.raises(InputError, match=message):
        load(frame.assign(left=labels), **settings)


def test_ages_are_no_classes_unless_the_user_says_so(load):
    table = pd.DataFrame({"x": np.linspace(0, 1, 600), "age": 18 + np.arange(600) % 50})
    with pytest.raises(InputError, match=r"continuous.*`categorical`"):
        load(table)
    assert len(load(table, categorical="age").classes) == 50
    assert len(load(table.assign(age=table.age - 18)).classes) == 50


def test_more_classes_than_can_be_trained_are_refused_on_reading(load):
    def table(classes):
        rows = np.arange(4 * classes)
        return pd.DataFrame({"x": np.sin(rows), "label": rows % classes})

    assert len(load(table(MAX_CLASSES)).classes) == 500
    with pytest.raises(InputError, match="at most 500 classes"):
        load(table(MAX_CLASSES + 1))


def test_a_test_label_unseen_in_training_is_explained(frame, load):
    test = frame[:6].assign(left=["no", "yes", "maybe"] * 2)
    with pytest.raises(InputError, match="test rows have the label 'maybe'"):
        load(frame, test=test)
    assert load(frame, test=test, drop_classes="maybe").summary.test_rows == 4


def test_a_test_file_may_have_one_class(frame, load):
    summary = load(frame, test=frame[:5]).summary
    assert summary.class_counts == {"no": 45, "yes": 20}
    assert "The test file has no row labelled 'yes', so its accuracy is only the recall of one class." in summary.notes


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROW + 1),
        ("n", ROW % 30),
        ("n", np.where(ROW == 7, np.nan, ROW)),
        ("ID_Number", ROW * 7919 % 10007),
        ("CLIENTNUM", 700_000_001 + ROW * 48_271_003 % 99_999_989),
        ("n", ROW * 7 % 60),
        ("CustomerId", ROW * 7919 % 10007),
        ("patient_id", ROW // 2),
        ("id", 10**18 + ROW),
        ("who", [f"person {row}" for row in ROW]),
        ("when", pd.date_range("2020-01-01", periods=30).repeat(2)),
    ],
)
def test_identifiers_are_left_out_unless_kept(name, values, frame, load, assert_is_frame):
    frame.insert(0, name, values)
    dataset = load(frame)
    assert_is_frame(dataset)
    assert left_out(dataset) == [name]
    assert load(frame, keep=name).summary.features == 4


@pytest.mark.parametrize(
    ("name", "values"),
    [("paid", ROW * 7919 % 10007), ("depth", ROW / 8), ("year", 2000 + ROW // 6), ("shop_id", ROW % 3)],
)
def test_measurements_are_not_taken_for_identifiers(name, values, frame, load):
    frame.insert(0, name, values)
    assert left_out(load(frame)) == []


def test_drop_and_categorical(frame, load):
    dataset = load(frame.assign(visits=ROW % 4), drop=["Income"], categorical="visits")
    assert left_out(dataset) == ["income"]
    assert dataset.numbers.shape == (60, 0)
    assert dataset.categories[:, 0].tolist() == (ROW % 4).tolist()


@pytest.mark.parametrize(
    ("positive", "chosen"), [("no", ["no"]), (["YES", "perhaps"], ["yes", "perhaps"]), (True, ["yes"])]
)
def test_positive_sets_classes_against_the_rest(positive, chosen, frame, load):
    labels = ["no", "yes", "perhaps"] * 20
    dataset = load(frame.assign(left=labels), positive=positive)
    assert dataset.labels.tolist() == [label in chosen for label in labels]


def test_max_rows_takes_a_stratified_sample(frame, load):
    dataset = load(frame.assign(income=ROW + 0.5), max_rows=30, test=frame[:4])
    rows = (dataset.numbers[:30, 0] - 0.5).astype(int)
    assert np.bincount(dataset.labels[:30]).tolist() == [20, 10]
    assert dataset.labels[:30].tolist() == (rows >= 40).tolist()
    assert len(set(rows)) == 30
    assert dataset.summary.test_rows == 4
    assert "Uses a stratified sample of 30 of the 60 rows." in dataset.summary.notes


@pytest.mark.parametrize("first", [0, 10**18])
def test_groups_are_no_feature(first, frame, load, assert_is_frame):
    dataset = load(frame.assign(family=first + ROW // 3), label="left", groups="family")
    assert_is_frame(dataset)
    assert dataset.groups.tolist() == (ROW // 3).tolist()


def test_groups_may_not_span_the_training_and_test_files(frame, load):
    grouped = frame.assign(family=ROW // 3)
    with pytest.raises(InputError, match="share 1 group"):
        load(grouped[:50], test=grouped[50:], label="left", groups="family")
