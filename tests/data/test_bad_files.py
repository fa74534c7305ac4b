"""A file that cannot be read right is refused, with the cause and the place."""

import gzip
import io
import pickle
import tarfile
import tracemalloc
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

from svmbench.data import limits
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError


def with_row(frame, number, row):
    lines = frame.to_csv(index=False).splitlines()
    lines.insert(number - 1, row)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("number", "row", "message"),
    [
        (30, "oops,3,Zürich,no", "'income' holds numbers, but 'oops' in row 30 is not one"),
        (30, "inf,3,Zürich,no", "'inf' in row 30"),
        (30, "1.5,three,Zürich,no", "'visits' holds numbers, but 'three' in row 30"),
        (30, '"1,5",3,Zürich,no', "'1,5' in row 30.*one decimal mark"),
        (30, "1.5,3,Zürich", "Row 30 .* has 3 cells, but the table has 4 columns"),
        (30, "1.5,3,Paris, Texas,no", "Row 30 .* has 5 cells"),
        (2, "1.5,3,Paris, Texas,no", "Row 2 .* has 5 cells"),
        (62, '1.5,3,Zürich,"no\n2.5,3,Zürich,no', "quote in row 62 is never closed"),
        (30, '1.5,3,"Rome,no\n2.5,3,"Oslo,no', "quote in row 30 is never closed"),
        (30, "1e300,3,Zürich,no", "1e\\+300, and the limit"),
    ],
)
def test_a_bad_row_is_named(number, row, message, frame, load):
    with pytest.raises(InputError, match=message):
        load(with_row(frame, number, row))


def test_rows_are_numbered_as_in_the_file(frame, load):
    with pytest.raises(InputError, match="'oops' in row 33"):
        load("Title\n\n" + with_row(frame, 30, "\noops,3,Zürich,no"))


def test_damaged_rows_at_the_top_are_not_skipped_as_titles(load):
    with pytest.raises(InputError, match="Row 1 "):
        load("1.5\t\t2.5\t\ta\n" * 2 + "1.5\t2.5\ta\n0.5\t3.5\tb\n" * 20)


def test_numbers_with_units_do_not_become_categories(frame, load):
    with pytest.raises(InputError, match="without units"):
        load(frame.assign(visits=frame.visits.astype(str) + " kg"))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5%", "10%", "15%"], "without units"),
        (["1.5D+03", "2.5D+00", "1.0D+01"], "Write plain numbers"),
        (["2", "inf", "3"], "list it under `missing`"),
        (["$5", "$10", "$15"], "without units"),
        (["1", "2", "3", "."], "'.' in row 5.*`missing`"),
        (["1", "2", "-"], "'-' in row 4.*`missing`"),
        (["1", "2", "#DIV/0!"], "`missing`"),
        (["1", "2", "3", "4", "5", "6", "7", "8", "9", "refused"], "`missing`"),
    ],
)
def test_few_numbers_do_not_become_categories_either(cells, message, frame, load):
    table = frame.assign(visits=cells * (60 // len(cells)))
    with pytest.raises(InputError, match=message):
        load(table)
    assert load(table, categorical="visits").categories.shape[1] == 2


@pytest.mark.parametrize(("rows", "setting"), [("€,times,name,flag", 2), ("c,c,d,d\n,,,class", 3)])
def test_rows_of_units_or_types_are_explained(rows, setting, frame, load):
    with pytest.raises(InputError, match=f"Row 2.*`header_rows: {setting}`"):
        load(with_row(frame, 2, rows))


def test_a_word_as_common_as_the_numbers_is_a_category(frame, load):
    assert load(frame.assign(visits=["1", "2", "more"] * 20)).categories.shape[1] == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"a,b\n", "no rows"),
        (b"1\n2\n3\n", "only one column"),
        (b"<!DOCTYPE html><p>Sign in, please", "web page"),
        (b'[{"a": 1, "b": 2}]', "JSON"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "old \\(xls\\)"),
        (b"\x93NUMPY\x01\x00", "savez"),
        (b"\0\0\x08\x03" + bytes(99), "IDX"),
        (gzip.compress(b"RDX3\nX\n" + bytes(99), mtime=0), "RData"),
        (gzip.compress(tarfile.TarInfo("a.csv").tobuf(), mtime=0), "tar archive"),
        (b"MATLAB 7.3 MAT-file" + bytes(99), "MATLAB 7.3"),
        (pickle.dumps([1, 2]), "pickle"),
        (b"1,4 1:0.5\n2 2:0.5\n", "Line 1 .* multi-label"),
        (bytes(range(256)) * 9, "neither text nor"),
        (b"@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n1,a\n2,c\n", "Line 6 .* not among"),
        (b"@relation r\n@attribute x real\n@attribute y {a,b}\n@data\nx,a\n", "Line 5 .* not a number"),
    ],
)
def test_what_is_no_table_is_told_apart(content, message, load):
    with pytest.raises(InputError, match=message):
        load(content)


def test_a_zip_archive_of_several_files_names_them(load):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("train.csv", "")
        archive.writestr("test.csv", "")
    with pytest.raises(InputError, match=r"2 files \('train.csv', 'test.csv'\)"):
        load(buffer.getvalue())


def test_a_wrong_encoding_is_named(frame, load):
    with pytest.raises(InputError, match="Name its `encoding`"):
        load(frame.to_csv().encode("cp1252"), encoding="utf-8")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"There is no file .*nowhere\.csv"):
        load_dataset(DatasetSpec(path=tmp_path / "nowhere.csv"))


WRITERS = {
    "csv": lambda frame, file: frame.to_csv(file),
    "gz": lambda frame, file: frame.to_csv(file, compression={"method": "gzip", "mtime": 0}),
    "bz2": lambda frame, file: frame.to_csv(file, compression="bz2"),
    "xz": lambda frame, file: frame.to_csv(file, compression="xz"),
    "zip": lambda frame, file: frame.to_csv(file, compression="zip"),
    "mat": lambda frame, file: savemat(
        file, {"X": frame[["visits"]].to_numpy(), "y": np.arange(60) % 2}, do_compression=True
    ),
    "parquet": lambda frame, file: frame.to_parquet(file),
    "xlsx": lambda frame, file: frame.to_excel(file),
    "npz": lambda frame, file: np.savez_compressed(file, X=frame[["visits"]], y=frame.left == "no"),
}


@pytest.mark.parametrize("format", WRITERS)
def test_damage_never_ends_in_a_traceback(format, frame, load):
    WRITERS[format](frame, buffer := io.BytesIO())
    rng, refused = np.random.default_rng(0), 0
    for attempt in range(20):
        content = np.frombuffer(buffer.getvalue(), np.uint8).copy()
        content[rng.integers(len(content), size=3)] = rng.integers(256, size=3)
        try:
            load(content[: None if attempt % 4 else rng.integers(len(content))].tobytes())
        except InputError:
            refused += 1
    assert refused > 0


def peak_bytes_until_refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            load_dataset(DatasetSpec(path=path))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "message", "pack"),
    [
        ("MAX_FILE_BYTES", "1,000,000 bytes, which is the limit", bytes),
        ("MAX_CELLS", "1,000,000 cells, which is the limit", bytes),
        ("ALWAYS_UNPACKED_BYTES", "bytes when unpacked", gzip.compress),
    ],
)
def test_a_file_past_a_limit_is_refused_without_being_loaded(limit, message, pack, frame, load, save, monkeypatch):
    load(frame)  # the imports are not to be counted
    monkeypatch.setattr(limits, limit, 1_000_000)
    content = b"1,2,3,a\n4,5,6,b\n" * 2_000_000
    assert peak_bytes_until_refused(save(pack(content)), message) < len(content) / 2


def test_too_many_columns_are_refused(load, monkeypatch):
    monkeypatch.setattr(limits, "MAX_COLUMNS", 50)
    with pytest.raises(InputError, match="more than 50 columns"):
        load(("1," * 50 + "a\n") * 9)


def test_a_generator_past_the_limit_is_refused():
    with pytest.raises(InputError, match="500,000,000 cells"):
        load_dataset(DatasetSpec(name="twonorm", rows=10**10))
