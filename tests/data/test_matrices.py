"""Formats that hold matrices: LIBSVM, sparse ARFF, npz and MATLAB, and precomputed kernels."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from svmbench.data.dataset import Dataset
from svmbench.data.loading import read_dataset
from svmbench.data.preprocessing import preprocess
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError

X = sparse.random(12, 80, density=0.1, format="csr", random_state=0) + sparse.eye(12, 80, 68)
Y = np.arange(12) % 3
K = (X @ X.T).toarray() + 1


def npz(**arrays):
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def mat(**arrays):
    savemat(buffer := io.BytesIO(), arrays)
    return buffer.getvalue()


def libsvm(rows, labels, zero_based=False):
    dump_svmlight_file(rows, labels, buffer := io.BytesIO(), zero_based=zero_based)
    return buffer.getvalue()


def parts_of(matrix):
    return {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape", "format")}


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        ("1 0:1 2:5", "1 2:5", [[1, 0, 5], [0, 0, 5]]),
        ("1 2:5", "1 0:1 2:5", [[0, 0, 5], [1, 0, 5]]),
        ("1 1:1 3:1", "1 1:1", [[1, 0, 1], [1, 0, 0]]),
        ("1 1:1", "1 1:1 3:1", [[1, 0, 0], [1, 0, 1]]),
        ("1 1: 2  3: .5\n0 2:\t4", None, [[2, 0, 0.5], [0, 4, 0]]),
        ("# c\n1 qid:7 1:2 # z\n-1\n\n", None, [[2], [0]]),
        ("\ufeff+1\t1:2 \r-1 1:3e0\r", None, [[2], [3]]),
    ],
)
def test_libsvm_lines(train, test, expected, save):
    spec = DatasetSpec(path=save(train), test_path=test and save(test, "test"))
    assert read_dataset(spec).numbers.tolist() == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2:1 1:5", "indices must ascend"),
        ("1 1:1 1:5", "none may be repeated"),
        ("1 4294967296:1", "above the limit"),
        ("1 2000000000:1", "above the limit"),
        ("1 1:nan", "NaN or infinite"),
        ("1 1:2,5", "numbers only"),
        ("cat 1:2", "numbers only"),
    ],
)
@pytest.mark.parametrize("before", [0, 37])
def test_a_bad_libsvm_line_is_named(line, cause, before, load):
    with pytest.raises(InputError, match=f"Line {before + 1} .*{cause}"):
        load("-1 1:1\n" * before + line + "\n1 1:2" * before)


def sparse_arff():
    attributes = "".join(f"@attribute x{column} numeric\n" for column in range(80))
    rows = [[f"{column} {value}" for column, value in enumerate(row) if value] for row in X.toarray()]
    lines = [
        "{" + ", ".join(row + [f"80 {label}"] * (label > 0)) + "}" for row, label in zip(rows, Y.tolist(), strict=True)
    ]
    return f"@relation r\n{attributes}@attribute y {{0,1,2}}\n@data\n" + "\n".join(lines)


@pytest.mark.parametrize(
    "content",
    [libsvm(X, Y), sparse_arff(), npz(y=Y, **parts_of(X.tocsr())), npz(y=Y, **parts_of(X.tocsc())), mat(X=X, y=Y)],
    ids=["libsvm", "arff", "csr", "csc", "mat"],
)
def test_sparse_files_stay_sparse(content, load, tmp_path):
    load(content).save(tmp_path / "saved")
    dataset = Dataset.open(tmp_path / "saved")
    np.testing.assert_allclose(dataset.numbers.toarray(), X.toarray(), rtol=1e-15)
    assert dataset.numbers.indices.dtype == np.int32
    assert dataset.labels.tolist() == Y.tolist()


@pytest.mark.parametrize("words", [np.array(["cat", "horse"] * 6), np.array(["cat", "horse"] * 6, dtype=object)])
def test_matlab_files_with_words_and_a_test_part(words, load):
    dataset = load(mat(Xtrain=K[:8], ytrain=words[:8], Xtest=K[8:], ytest=words[8:]))
    assert dataset.numbers.tolist() == K.tolist()
    assert (dataset.classes, dataset.labels.tolist(), dataset.train_rows) == (("cat", "horse"), [0, 1] * 6, 8)


def test_matrices_hold_real_targets_too(load, tmp_path):
    targets = np.arange(12) / 4
    load(libsvm(X, targets), task="regression").save(tmp_path / "saved")
    dataset = Dataset.open(tmp_path / "saved")
    assert (dataset.is_regression, dataset.labels.tolist()) == (True, targets.tolist())
    assert load(npz(X=K, y=[np.inf, np.nan, *targets[2:]]), task="regression").labels.tolist() == targets[2:].tolist()


def test_npz_with_images_words_and_a_test_part(load):
    images, words = np.arange(48).reshape(12, 2, 2), np.array(["b", "a"] * 6)
    dataset = load(npz(x_train=images[:8], y_train=words[:8], x_test=images[8:], y_test=words[8:]))
    assert dataset.numbers.tolist() == images.reshape(12, 4).tolist()
    assert (dataset.classes, dataset.labels.tolist(), dataset.train_rows) == (("a", "b"), [1, 0] * 6, 8)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": K, "y": Y.astype(object)}, "plain numbers or strings"),
        ({"X": K, "y": Y[1:]}, "one label for each"),
        ({"X": K, "classes": Y}, "no array named 'y'"),
        ({"X": K * np.inf, "y": Y}, r"X\[0\] holds a value that is not finite"),
    ],
)
def test_a_bad_npz_is_explained(arrays, message, load):
    with pytest.raises(InputError, match=message):
        load(npz(**arrays))


def test_settings_of_another_format_are_refused(load):
    with pytest.raises(InputError, match="`drop` does not apply to a file in libsvm format"):
        load(libsvm(X, Y), drop="3")


def with_serial_numbers(order):
    return libsvm(np.column_stack([order + 1, K[np.ix_(np.arange(12), np.argsort(order))]]), Y, zero_based=True)


@pytest.mark.parametrize(
    "content",
    [npz(K=K, y=Y), pd.DataFrame(K).assign(label=Y), with_serial_numbers(np.arange(12) * 5 % 12)],
    ids=["npz", "csv", "libsvm"],
)
def test_a_kernel_matrix_is_cut_by_rows_and_columns(content, load, tmp_path):
    load(content, precomputed=True, drop_classes=1).save(tmp_path / "saved")
    kept, train, test = np.flatnonzero(Y != 1), np.array([0, 1, 4, 7]), np.array([2, 3])
    K_train, K_test = preprocess(Dataset.open(tmp_path / "saved"), train, test)
    np.testing.assert_allclose(K_train, K[np.ix_(kept[train], kept[train])], rtol=1e-15)
    np.testing.assert_allclose(K_test, K[np.ix_(kept[test], kept[train])], rtol=1e-15)


def test_a_kernel_matrix_with_test_rows(load):
    dataset = load(npz(K=K[:9, :9], y=Y[:9], K_test=K[9:, :9], y_test=Y[9:]), precomputed=True)
    assert preprocess(dataset, np.arange(9), np.arange(9, 12))[1].tolist() == K[9:, :9].tolist()


def test_a_kernel_matrix_must_be_square(load):
    with pytest.raises(InputError, match="each of its 12 labelled training rows, but there are 11"):
        load(npz(K=K[:, 1:], y=Y), precomputed=True)
