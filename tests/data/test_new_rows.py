"""New rows get the features that the same rows had in training, however they arrive."""

import io
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from svmbench.data import limits
from svmbench.data.dataset import MISSING, UNSEEN
from svmbench.data.new_rows import read_new_rows
from svmbench.data.preprocessing import Preprocessor, preprocess
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError


def stored(dataset, rows=None):
    """A preprocessor that has been through JSON."""
    details, arrays = Preprocessor.fit(dataset, rows).to_parts()
    return Preprocessor.from_parts(json.loads(json.dumps(details)), arrays)


def trained_on(dataset):
    rows = np.arange(len(dataset.labels))
    return dense(preprocess(dataset, rows, rows[:1])[0])


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.fixture
def read(save, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 25)

    def features_and_labels(dataset, source, **settings):
        if isinstance(source, str | bytes):
            source = DatasetSpec(path=save(source, "new"), **settings)
        chunks = list(read_new_rows(source, stored(dataset)))
        labels = None if chunks[0].labels is None else np.concatenate([chunk.labels for chunk in chunks]).tolist()
        return np.vstack([dense(chunk.X) for chunk in chunks]), labels

    return features_and_labels


def workbook(frame):
    frame.to_excel(buffer := io.BytesIO(), index=False, startrow=1)
    return buffer.getvalue()


def arff(frame):
    kinds = {name: "real" if name in ("income", "visits") else "string" for name in frame}
    header = "@relation r\n" + "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items()) + "@data\n"
    return header + frame.to_csv(index=False, header=False, quoting=2, na_rep="?").replace('"?"', "?")


FORMS = {
    "csv": lambda f: f.to_csv(index=False),
    "another spelling": lambda f: f.rename(columns=str.upper).to_csv(na_rep="NA").replace("Zürich", "zürich"),
    "decimal commas": lambda f: "Title\n\n" + f.to_csv(index=False, sep=";", decimal=",") + "\n  \n",
    "parquet": lambda f: f.to_parquet(),
    "xlsx": workbook,
    "arff": arff,
    "frame": lambda f: f,
    "frame of other types": lambda f: f.astype({"city": "category", "visits": "Int64", "income": object}),
}


@pytest.mark.parametrize("form", FORMS)
def test_columns_are_matched_by_name_with_or_without_the_label(form, frame, load, read):
    dataset = load(frame)
    for table, expected in ((frame.iloc[:, ::-1], dataset.labels.tolist()), (frame.drop(columns="left"), None)):
        X, labels = read(dataset, FORMS[form](table.assign(note="-")))
        assert (X.tolist(), labels) == (trained_on(dataset).tolist(), expected)


@pytest.mark.parametrize("rows", [1, 60])
def test_without_a_header_columns_go_by_position(rows, frame, load, read):
    frame.insert(0, "n", np.arange(60))
    dataset = load(frame.to_csv(index=False, header=False))
    for columns in (frame.columns, frame.columns[:-1], frame.columns[1:-1]):
        table = frame[columns][:rows]
        for source in (table.to_csv(index=False, header=False), table.to_numpy(), table.to_numpy().tolist()):
            assert read(dataset, source)[0].tolist() == trained_on(dataset)[:rows].tolist()


def test_types_are_not_guessed_again(frame, load, read):
    dataset = load(frame.assign(city=["01", "1", "A"] * 20), scale="none")
    X, labels = read(dataset, "city,visits,income,left\n1,1,,yes\n01,2,5,\n7,3,5,maybe\n,,,no\n")
    median, visits = frame.income.median(), frame.visits.median()
    assert X.tolist() == [[median, 1, 0, 1, 0], [5, 2, 1, 0, 0], [5, 3, 0, 0, 0], [median, visits, 0, 0, 0]]
    assert labels == [1, MISSING, UNSEEN, 0]


def test_the_settings_of_training_still_hold(frame, load, read):
    table = frame.assign(left=["a", "b", "c"] * 20, income=frame.income.fillna(-999))
    dataset = load(table, positive=["a", "c"], missing=-999)
    for source in (table, table.to_csv(index=False)):
        X, labels = read(dataset, source)
        assert (X.tolist(), labels) == (trained_on(dataset).tolist(), [1, 0, 1] * 20)


def test_one_column_and_real_targets(load, read):
    dataset = load("body mass,y\n1.5,2\n2.5,4\n0.5,1\n", task="regression", scale="none", delimiter=",")
    assert read(dataset, "body mass\n7.5\n")[0].tolist() == [[7.5]]
    np.testing.assert_array_equal(read(dataset, "y,body mass\n3.5,1\ninf,1\n")[1], [3.5, np.nan])
    assert read(dataset, "body mass\n")[0].shape == (0, 1)


def test_identifiers_come_as_they_were_written(frame, load, save):
    table = frame.assign(who=[f"{row:04}" for row in range(60)])
    preprocessor = stored(load(table, label="left"))
    (chunk,) = read_new_rows(save(table[:2].assign(order_id=["1.10", ""], other=1)), preprocessor)
    assert chunk.identifiers == {"who": ["0000", "0001"], "order_id": ["1.10", ""]}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("income,city\n1.5,Zürich\n", "lack the column 'visits'"),
        ("1.5,3,Zürich\n", "set `header: false`"),
        ("income,visits,city\n" + "1.5,3,Oslo\n" * 40 + "1.5,many,Oslo\n", "'visits' .* 'many' in row 42"),
        ("income,visits,city\n1.5,3,Oslo\n1.5,3\n", "Row 3 has 2 cells"),
        ('income,visits,city\n1.5,3,"Oslo\n1.5,3,Rome\n', "quote in row 2 is never closed"),
        ("income,visits,visits,city\n1.5,3,4,Oslo\n", "several columns named 'visits'"),
        ("income,visits,city\n1e300,3,Oslo\n", "the limit"),
        (np.ones((2, 5)), "have 5 columns"),
        (np.ones(3), "must be a table"),
    ],
)
def test_what_does_not_fit_is_named(source, message, frame, load, read):
    with pytest.raises(InputError, match=message):
        read(load(frame), source)


def libsvm(X, y, zero_based=False):
    dump_svmlight_file(X, y, buffer := io.BytesIO(), zero_based=zero_based)
    return buffer.getvalue().decode()


@pytest.mark.parametrize("zero_based", [False, True])
def test_sparse_rows(zero_based, load, read):
    X, y = (sparse.random(60, 80, density=0.1, format="csr", random_state=0) * 8).ceil(), np.arange(60) % 2
    content = libsvm(X, y, zero_based)
    dataset = load(content)
    unlabelled = "".join(line.partition(" ")[2] + " 99:1\n" for line in content.splitlines())
    for source, expected in ((content, y.tolist()), (unlabelled, None), (X, None), (X.toarray(), None)):
        features, labels = read(dataset, source)
        assert (features.tolist(), labels) == (trained_on(dataset).tolist(), expected)
    assert X.max() == 8


def test_sparse_arff_with_other_attributes_and_unknown_labels(load, read):
    def sparse_arff(order, labels):
        kinds = {name: "{no,yes}" if name == "y" else "real" for name in order}
        header = "@relation r\n" + "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items()) + "@data\n"
        cells = [sorted([(order.index(f"x{row}"), row + 1), (order.index("y"), y)]) for row, y in enumerate(labels)]
        return header + "".join("{" + ",".join(f"{at} {value}" for at, value in row) + "}\n" for row in cells)

    names = [*(f"x{column}" for column in range(40)), "y"]
    dataset = load(sparse_arff(names, ["no", "yes"] * 20), scale="none")
    X, labels = read(dataset, sparse_arff(["other", *names[::-1]], ["yes", "?", "no"]))
    assert (X.tolist(), labels) == (np.diag(np.arange(1, 41))[:3].tolist(), [1, MISSING, 0])


def test_a_model_of_arrays_reads_archives_and_tables(load, read):
    def npz(**arrays):
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.array(["a", "b"] * 15)
    dataset, table = load(npz(X=X, y=y), scale="none"), pd.DataFrame(X, columns=[*"pqr"])
    for source in (npz(X=X), table, table.to_csv(index=False), table.to_csv(index=False, header=False)):
        assert read(dataset, source)[0].tolist() == X.tolist()
    for source in (npz(X=X, y=y), table.assign(y=y).iloc[:, [3, 0, 1, 2]]):
        features, labels = read(dataset, source)
        assert (features.tolist(), labels) == (X.tolist(), [0, 1] * 15)
    with pytest.raises(InputError, match="2 features, but the model needs 3"):
        read(dataset, X[:, :2])


def test_kernel_values_are_those_of_the_rows_that_were_trained_on(load):
    points = np.random.default_rng(0).normal(size=(12, 3))
    K = points @ points.T
    dataset = load(pd.DataFrame(K).assign(label=np.arange(12) % 3), precomputed=True, drop_classes=1)
    (chunk,) = read_new_rows(K[:2], stored(dataset, np.array([0, 1, 5])))
    assert chunk.X.tolist() == K[:2, [0, 2, 8]].tolist()


def test_memory_does_not_grow_with_the_rows(frame, load, save, monkeypatch):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1000)
    preprocessor, (header, rows) = stored(load(frame)), frame.to_csv(index=False).split("\n", 1)

    def peak_bytes(copies):
        spec = DatasetSpec(path=save(f"{header}\n{rows * copies}"), encoding="utf-8")
        tracemalloc.start()
        try:
            assert sum(len(chunk.X) for chunk in read_new_rows(spec, preprocessor)) == 60 * copies
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.5 * peak_bytes(100) > peak_bytes(800)


@pytest.mark.parametrize("damage", [{"spread": np.zeros(2)}, {"centre": np.zeros(3)}, {"medians": np.array(["a"])}])
def test_damaged_parts_are_refused(damage, frame, load):
    details, arrays = Preprocessor.fit(load(frame)).to_parts()
    with pytest.raises(InputError, match="damaged"):
        Preprocessor.from_parts(details, arrays | damage)
