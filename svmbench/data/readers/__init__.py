"""Recognising a file's format by its content, and reading it. A format's library is imported only when needed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from svmbench.data.dataset import Samples, Schema
from svmbench.data.readers.files import UTF_8, ZIP, DataFile, TextFile, signature, unpacked, zip_sizes
from svmbench.data.spec import FORMAT_SETTINGS, READER_SETTINGS, DatasetSpec, Format
from svmbench.errors import InputError
from svmbench.text import counted, listed

if TYPE_CHECKING:
    from svmbench.data.readers.arff import Arff
    from svmbench.data.readers.matrices import Arrays
    from svmbench.data.tables.raw import RawTable

HEAD_CHARACTERS = 100_000
ARFF_START = re.compile(r"^[ \t]*@(relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
# A label, then nothing but pairs: a table with a time of day in its second column has other cells too.
LIBSVM_LINE = re.compile(
    r"^[ \t]*(?:[^\s#;:]+(?:[ \t]+(?:qid|-?[0-9]+):[^\s:]+)++|[-+.0-9]+(?:[ \t]+[0-9]+:[ \t]*[-+.0-9eE]+)++)"
    r"(?:[ \t]*(?:#|$)|[ \t]+[0-9]+:?[ \t]*\Z)",
    re.MULTILINE,
)
UNLABELLED_LIBSVM_LINE = re.compile(r"^[ \t]*[0-9]+:[-+.0-9]", re.MULTILINE)
WEB_PAGE = re.compile(r"\ufeff?\s*<(!doctype|html|head|body|!--|\?xml)", re.IGNORECASE)
OTHER_TEXT = {
    WEB_PAGE.pattern: "a web page, not data. A download may have led to a page about the file",
    r"\s*\[?\s*\{\s*\"": "JSON. Save the table as CSV or Parquet",
    r"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data",
}
SAVE_ARRAYS = "Save features and labels with numpy.savez(file, X=X, y=y)"
SAVE_TABLE = "Save the table as CSV or Parquet"
OTHER_FILES = {
    rb"\xd0\xcf\x11\xe0": "an old (xls) or password-protected workbook. Save it as xlsx or CSV",
    rb"PK.{28}mimetypeapplication/vnd.oasis": "an OpenDocument (ods) file. Save it as xlsx or CSV",
    rb"\x93NUMPY": f"a single NumPy array. {SAVE_ARRAYS}",
    rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]": f"in MNIST's IDX format. {SAVE_ARRAYS}",
    rb"MATLAB 7\.3": "a MATLAB 7.3 file. Save it again with save(file, 'X', 'y', '-v7')",
    rb"\x89HDF": f"an HDF5 file. {SAVE_ARRAYS}",
    rb"\x80[\x02-\x05][\x95c\](}]": f"a Python pickle, which could run code. {SAVE_TABLE}",
    rb"RD[ABX][23]\n|X\n\0\0\0": "an RData or RDS file. Save the table with write.csv",
    rb"ARROW1|FEA1": f"a Feather file. {SAVE_TABLE}",
    rb"SQLite format 3": f"an SQLite database. {SAVE_TABLE}",
    rb"\$FL[23]": f"an SPSS file. {SAVE_TABLE}",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01": f"a Stata file. {SAVE_TABLE}",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {SAVE_TABLE}",
    rb"%PDF-": f"a PDF document. {SAVE_TABLE}",
    rb".{257}ustar[\0 ]": "a tar archive. Unpack it, and name the file with the data",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive. Unpack it, and name the file with the data",
    rb"\x28\xb5\x2f\xfd|\x1f\x9d": "packed with zstd or compress. Unpack it, or pack it with gzip",
}
TEXT_FORMATS = ("csv", "libsvm", "arff")


def read_samples(files: Sequence[DataFile], spec: DatasetSpec) -> Samples:
    """The rows of the training file, followed by those of the test file if there is one."""
    formats: list[Format] = []
    contents: list[Any] = []
    notes = []
    for file in files:
        with _opened(file, spec) as (format, source):
            contents.append(_read(format, source, _with_spelled_columns(spec, contents) if contents else spec))
        formats.append(format)
        if isinstance(source, TextFile) and source.encoding != UTF_8:
            notes.append(f"The text is read as {source.encoding}.")
    applicable = FORMAT_SETTINGS[formats[0]] | FORMAT_SETTINGS[formats[-1]]
    spec.refuse_settings(READER_SETTINGS - applicable, f"a file in {formats[0]} format")
    samples = _join(formats, contents, spec)
    if samples.groups is not None and spec.groups is not None:
        shared = np.intersect1d(samples.groups[: samples.train_rows], samples.groups[samples.train_rows :])
        if len(shared):
            raise InputError(f"The training and test files share {counted(len(shared), 'group')} of `groups`.")
    return samples.noting(*dict.fromkeys(notes))


def read_chunks(file: DataFile, spec: DatasetSpec, schema: Schema) -> Iterator[RawTable | Arrays | Arff]:
    """New rows, a few thousand at a time where the format allows it."""
    from svmbench.data.readers import arff, delimited, excel, matrices, parquet

    with _opened(file, spec) as (format, source):
        if format == "csv" and not schema.columns and UNLABELLED_LIBSVM_LINE.search(source.head(HEAD_CHARACTERS)):
            format = "libsvm"
        if format == "csv":
            yield from delimited.delimited_chunks(source, spec, schema)
        elif format == "xlsx":
            yield from excel.excel_chunks(source, spec, schema)
        elif format == "parquet":
            yield from parquet.parquet_chunks(source)
        elif format == "arff":
            yield from arff.arff_chunks(source)
        elif format == "libsvm":
            yield from matrices.libsvm_chunks(source, schema)
        else:
            yield from matrices.read_arrays(format, source, spec, needs_labels=False)


@contextmanager
def _opened(file: DataFile, spec: DatasetSpec) -> Iterator[tuple[Format, Any]]:
    """The file's format, and its unpacked content as a path or a TextFile. An error names the file."""
    try:
        with unpacked(file.path) as path:
            format = spec.format or _binary_format(path)
            if format is None or format in TEXT_FORMATS:
                text = TextFile.at(path, spec.encoding)
                yield format or _text_format(text.head(HEAD_CHARACTERS)), text
            else:
                yield format, path
    except UnicodeError as error:
        raise InputError(f"Cannot read {file.name} as text ({error}). Name its `encoding`, such as cp1252.") from None
    except InputError as error:
        raise InputError(f"Cannot read {file.name}. {error}") from None


def _binary_format(path: Path) -> Format | None:
    start = signature(path)
    for other, what in OTHER_FILES.items():
        if re.match(other, start, re.DOTALL):
            raise InputError(f"It is {what}.")
    if start.startswith(b"PAR1"):
        return "parquet"
    if start.startswith(b"MATLAB 5.0 MAT-file"):
        return "mat"
    if not start.startswith(ZIP):
        return None
    members = list(zip_sizes(path))
    if "[Content_Types].xml" in members:
        return "xlsx"
    if any(member.endswith(".npy") for member in members):
        return "npz"
    raise InputError(
        f"It is a zip archive of {counted(len(members), 'file')} ({listed(members)}). Unpack it, and name the file "
        "with the data."
    )


def _text_format(head: str) -> Format:
    for other, what in OTHER_TEXT.items():
        if re.match(other, head, re.IGNORECASE):
            raise InputError(f"It is {what}.")
    if "@" in head and ARFF_START.search(head):
        return "arff"
    return "libsvm" if ":" in head and LIBSVM_LINE.search(head) else "csv"


def _read(format: Format, source: Any, spec: DatasetSpec) -> Any:
    if format == "csv":
        from svmbench.data.readers.delimited import read_delimited

        return read_delimited(source, spec)
    if format == "xlsx":
        from svmbench.data.readers.excel import read_excel

        return read_excel(source, spec)
    if format == "parquet":
        from svmbench.data.readers.parquet import read_parquet

        return read_parquet(source)
    if format == "arff":
        from svmbench.data.readers.arff import read_arff

        return read_arff(source)
    from svmbench.data.readers.matrices import read_arrays, read_libsvm

    return read_libsvm(source) if format == "libsvm" else read_arrays(format, source, spec)


def _with_spelled_columns(spec: DatasetSpec, contents: list[Any]) -> DatasetSpec:
    """What is text in the training file stays text in the test file, even if only digits occur there."""
    names = getattr(contents[0], "text_columns", ())
    return spec.model_copy(update={"categorical": (*spec.categorical, *names)})


def _join(formats: list[Format], contents: list[Any], spec: DatasetSpec) -> Samples:
    kinds = {"libsvm" if each == "libsvm" else "arrays" if each in ("npz", "mat") else "table" for each in formats}
    if len(kinds) > 1:
        raise InputError(f"The training file ({formats[0]}) and the test file ({formats[-1]}) differ in format.")
    if kinds != {"table"}:
        from svmbench.data.readers.matrices import array_samples, libsvm_samples

        if kinds == {"libsvm"}:
            return libsvm_samples(contents, spec)
        return array_samples([arrays for content in contents for arrays in content], spec)
    if set(formats) == {"arff"}:
        from svmbench.data.readers.arff import sparse_arff_samples

        if (samples := sparse_arff_samples(contents, spec)) is not None:
            return samples
    from svmbench.data.tables import table_samples

    train, *test = (each.table() if format == "arff" else each for format, each in zip(formats, contents, strict=True))
    return table_samples(train.with_test_rows(*test) if test else train, spec)
