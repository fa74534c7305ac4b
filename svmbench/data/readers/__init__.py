"""Recognising a file's format by its content. A format's library is imported only when it is needed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmbench.data.dataset import Samples
from svmbench.data.readers.files import UTF_8, DataFile, TextFile, signature, unpacked, zip_sizes
from svmbench.data.spec import FORMAT_SETTINGS, READER_SETTINGS, DatasetSpec, Format
from svmbench.errors import InputError

HEAD_CHARACTERS = 100_000
ARFF_START = re.compile(r"^[ \t]*@(relation|attribute)\s", re.IGNORECASE | re.MULTILINE)
# A label, then nothing but pairs: a table with a time of day in its second column has other cells too.
LIBSVM_LINE = re.compile(
    r"^[ \t]*[^\s#;:]+(?:[ \t]+(?:qid|-?[0-9]+):[^\s:]+)++(?:[ \t]*(?:#|$)|[ \t]+[0-9]+:?\Z)", re.MULTILINE
)
OTHER_TEXT = {
    r"\s*<(!doctype|html|\?xml)": "a web page, not data. A download may have led to a page about the file",
    r"\s*\[?\s*\{\s*\"": "JSON. Save the table as CSV or Parquet",
    r"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the data",
}
OTHER_FILES = {
    b"\xd0\xcf\x11\xe0": "an old (xls) or password-protected workbook. Save it as xlsx or CSV",
    b"\x93NUMPY": "a single NumPy array. Save features and labels with numpy.savez(file, X=X, y=y)",
}


@dataclass(frozen=True)
class _Part:
    """One file, as its format's reader returned it."""

    format: Format
    content: Any
    notes: tuple[str, ...] = ()


def read_samples(files: Sequence[DataFile], spec: DatasetSpec) -> Samples:
    """The rows of the training file, followed by those of the test file if there is one."""
    parts = [_read_file(file, spec) for file in files]
    train, last = parts[0], parts[-1]
    applicable = FORMAT_SETTINGS[train.format] | FORMAT_SETTINGS[last.format]
    spec.refuse_settings(READER_SETTINGS - applicable, f"a file in {train.format} format")
    if type(train.content) is not type(last.content):
        raise InputError(f"The training file ({train.format}) and the test file ({last.format}) differ in format.")
    samples = _join(train.format, [part.content for part in parts], spec)
    return samples.noting(*dict.fromkeys(train.notes + last.notes))


def _join(format: Format, contents: list[Any], spec: DatasetSpec) -> Samples:
    if format == "libsvm":
        from svmbench.data.readers.matrices import libsvm_samples

        return libsvm_samples(contents, spec.precomputed)
    if format == "npz":
        from svmbench.data.readers.matrices import npz_samples

        return npz_samples([arrays for content in contents for arrays in content], spec)
    from svmbench.data.tables import table_samples
    from svmbench.data.tables.raw import RawTable

    train, *test = contents
    if isinstance(train, RawTable):
        return table_samples(train.with_test_rows(*test) if test else train, spec)
    from svmbench.data.readers.arff import sparse_arff_samples

    return sparse_arff_samples(contents, spec)


def _read_file(file: DataFile, spec: DatasetSpec) -> _Part:
    try:
        with unpacked(file.path) as path:
            format = spec.format or _binary_format(path)
            if format in ("parquet", "xlsx", "npz"):
                return _Part(format, _read_binary(format, path, spec))
            text = TextFile.at(path, spec.encoding)
            format = format or _text_format(text.head(HEAD_CHARACTERS))
            notes = () if text.encoding == UTF_8 else (f"The text is read as {text.encoding}.",)
            return _Part(format, _read_text(format, text, spec), notes)
    except UnicodeError as error:
        raise InputError(f"Cannot read {file.name} as text ({error}). Name its `encoding`.") from None
    except InputError as error:
        raise InputError(f"Cannot read {file.name}. {error}") from None


def _binary_format(path: Path) -> Format | None:
    start = signature(path)
    for other, what in OTHER_FILES.items():
        if start.startswith(other):
            raise InputError(f"It is {what}.")
    if start.startswith(b"PAR1"):
        return "parquet"
    if not start.startswith(b"PK\x03\x04"):
        return None
    members = zip_sizes(path)
    if "[Content_Types].xml" in members:
        return "xlsx"
    if any(member.endswith(".npy") for member in members):
        return "npz"
    raise InputError("It is a zip archive, but neither xlsx nor npz. Unpack it, or save it as xlsx or CSV.")


def _text_format(head: str) -> Format:
    for other, what in OTHER_TEXT.items():
        if re.match(other, head, re.IGNORECASE):
            raise InputError(f"It is {what}.")
    if "@" in head and ARFF_START.search(head):
        return "arff"
    return "libsvm" if ":" in head and LIBSVM_LINE.search(head) else "csv"


def _read_binary(format: Format, path: Path, spec: DatasetSpec) -> Any:
    if format == "parquet":
        from svmbench.data.readers.parquet import read_parquet

        return read_parquet(path)
    if format == "xlsx":
        from svmbench.data.readers.excel import read_excel

        return read_excel(path, spec)
    from svmbench.data.readers.matrices import read_npz

    return read_npz(path, spec)


def _read_text(format: Format, text: TextFile, spec: DatasetSpec) -> Any:
    if format == "libsvm":
        from svmbench.data.readers.matrices import read_libsvm

        return read_libsvm(text)
    if format == "arff":
        from svmbench.data.readers.arff import read_arff

        return read_arff(text)
    from svmbench.data.readers.delimited import read_delimited

    return read_delimited(text, spec)
