"""One entry of the config's `datasets` list. Validating it reads no data."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from svmbench.data.catalogue import BUILT_IN, PUBLIC_SETS, is_for_regression
from svmbench.data.generators import GENERATORS
from svmbench.errors import InputError, unknown
from svmbench.text import counted

Scale = Literal["auto", "standard", "minmax", "maxabs", "none"]
Format = Literal["csv", "libsvm", "arff", "parquet", "xlsx", "npz", "mat"]
Task = Literal["classification", "regression"]

PACKED_SUFFIX = re.compile(r"\.(gz|bz2|xz|zip)$", re.IGNORECASE)
LIBSVM_FILE = re.compile(r"(binary|multiclass|regression)(/\w[\w.-]*)+")

# Settings by the kind of source that they make sense for; the others are refused rather than ignored.
GENERATOR_SETTINGS = {"rows", "features"}
COLUMN_SETTINGS = {"label", "groups", "drop", "keep", "categorical", "missing", "decimal"}
LAYOUT_SETTINGS = {"header", "header_rows", "skip_rows"}
FORMAT_SETTINGS: dict[Format, set[str]] = {
    "csv": COLUMN_SETTINGS | LAYOUT_SETTINGS | {"encoding", "delimiter", "quote"},
    "xlsx": COLUMN_SETTINGS | LAYOUT_SETTINGS | {"sheet"},
    "arff": COLUMN_SETTINGS | {"encoding"},
    "parquet": COLUMN_SETTINGS,
    "libsvm": {"encoding"},
    "npz": {"label", "groups"},
    "mat": {"label", "groups"},
}
READER_SETTINGS = set().union(*FORMAT_SETTINGS.values())
FILE_SETTINGS = READER_SETTINGS | {"test_path", "sha256", "test_sha256", "format", "precomputed"}


def _as_tuple(value: Any) -> Any:
    return value if value is None or isinstance(value, list | tuple) else (value,)


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_tuple)]
# YAML reads an unquoted `yes` as a boolean, so a class may arrive as one.
Classes = Annotated[tuple[bool | str, ...], BeforeValidator(_as_tuple)]
Location = Annotated[str, BeforeValidator(_path_as_text), Field(min_length=1)]
Sha256 = Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]


class DatasetSpec(BaseModel):
    """Where a dataset comes from and how it is read. A bare string is a source, a path or a URL."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, use_attribute_docstrings=True)

    name: str = Field(min_length=1)
    """What the results call it; by default, the name of its source or file."""
    source: str | None = None
    """A bundled set, a generator, `libsvm:<name>`, `uci:<name>`, `public:<name>` or `openml:<id>`."""
    path: Location | None = None
    """A file or a URL."""
    test_path: Location | None = None
    """A file or URL with the test rows, used in place of random splits."""
    sha256: Sha256 | None = None
    """The hash that the file must have."""
    test_sha256: Sha256 | None = None
    """The hash that the test file must have."""
    credit: str | None = None
    """Who made the data, for the report."""
    task: Task = "classification"
    """Whether the label holds classes or a number to predict. A named dataset knows its own."""

    rows: int | None = Field(default=None, ge=4)
    """Rows to generate."""
    features: int | None = Field(default=None, ge=1)
    """Features to generate."""

    format: Format | None = None
    """Detected if left out; `csv` covers every delimited text table."""
    encoding: str | None = None
    """A Python codec name; UTF-8, UTF-16 and Windows-1252 are detected."""
    delimiter: str | None = Field(default=None, pattern=r"^[\t -~]$")
    """One character; a space stands for any run of spaces and tabs."""
    quote: str | None = Field(default=None, pattern=r"^[!-~]?$")
    """The character around quoted cells; empty for none."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    header: bool | None = None
    """Whether the table starts with column names."""
    header_rows: int | None = Field(default=None, ge=1)
    """Rows that the header takes up: the names, then any rows of units or types."""
    skip_rows: int | None = Field(default=None, ge=0)
    """Rows above the table."""
    sheet: str | None = None
    """The worksheet; by default, the fullest."""
    missing: Names | None = None
    """What marks a missing cell, in place of the usual marks."""

    label: str | None = None
    """The column to predict: a name, a position from 1, `first` or `last`."""
    groups: str | None = None
    """A column; rows that agree in it stay on one side of every split."""
    drop: Names = ()
    """Columns to leave out."""
    keep: Names = ()
    """Columns to use although they look like identifiers."""
    categorical: Names = ()
    """Columns to read as categories although they hold numbers."""
    detect_ids: bool = True
    """Whether to look for identifiers, leave them out, and keep the rows of a repeating one together."""
    group_copies: bool | None = None
    """Whether copies of a row stay on one side of every split; by default, unless repeats are to be expected."""

    positive: Classes = ()
    """Classes to set against all the others."""
    drop_classes: Classes = ()
    """Classes whose rows are left out."""
    max_rows: int | None = Field(default=None, ge=4)
    """Use a stratified sample of this many rows; a test file stays whole."""
    scale: Scale = "auto"
    """How numeric features are scaled; `auto` is `standard` for dense data and `maxabs` for sparse."""
    precomputed: bool = False
    """Whether the file holds a kernel matrix, with a column for each training row, in place of features."""

    @property
    def is_regression(self) -> bool:
        return self.task == "regression"

    def files(self) -> list[Path]:
        """The local files that it reads."""
        given = (self.path, self.test_path)
        return [local_path(location) for location in given if location and not is_url(location)]

    def refuse_settings(self, settings: set[str], what: str) -> None:
        for setting in sorted(settings):
            if getattr(self, setting) != DatasetSpec.model_fields[setting].default:
                raise InputError(f"`{setting}` does not apply to {what}.")

    @model_validator(mode="before")
    @classmethod
    def _fill_in_origin_and_name(cls, given: Any) -> Any:
        if isinstance(given, str | os.PathLike):
            given = {"name": os.fspath(given)}
        if not isinstance(given, dict):
            return given
        entry = {("path" if key == "url" else key): value for key, value in given.items()}
        for key in entry.keys() - cls.model_fields.keys():
            raise unknown("dataset setting", key, cls.model_fields)
        origin = entry.get("source") or entry.get("path") or entry.pop("name", None)
        if origin is None:
            raise InputError("A dataset needs a `name` that svmbench knows, a `source` or a `path`.")
        if entry.get("source") and entry.get("path"):
            raise InputError("Give a dataset either a `source` or a `path`, not both.")
        origin = str(origin)
        is_file = not _is_public(origin) and (bool(entry.get("path")) or _looks_like_file(origin))
        entry["source"], entry["path"] = (None, origin) if is_file else (origin, None)
        if not is_file and is_for_regression(origin):
            entry.setdefault("task", "regression")
        return entry | {"name": entry.get("name") or _default_name(origin)}

    @field_validator("source")
    @classmethod
    def _source_exists(cls, source: str | None) -> str | None:
        if source is None or source in BUILT_IN:
            return source
        collection, _, name = source.partition(":")
        if collection == "openml":
            if not re.fullmatch("[0-9]+", name):
                raise InputError(f"{source!r} needs the dataset's number on OpenML, as in openml:31.")
        elif collection not in PUBLIC_SETS:
            raise unknown("dataset", source, [*BUILT_IN, *(f"{each}:<name>" for each in PUBLIC_SETS), "openml:<id>"])
        elif name not in PUBLIC_SETS[collection] and not (collection == "libsvm" and LIBSVM_FILE.fullmatch(name)):
            files = ["binary/<file>", "multiclass/<file>", "regression/<file>"] if collection == "libsvm" else []
            raise unknown(f"{collection} dataset", name, [*PUBLIC_SETS[collection], *files])
        return source

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")  # refuses codecs such as base64 too
        except LookupError:
            raise InputError(f"Unknown encoding {encoding!r}. Give a name such as utf-8 or cp1251.") from None
        return encoding

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        generator = GENERATORS.get(self.source or "")
        if self.source in BUILT_IN:
            self.refuse_settings(FILE_SETTINGS, f"the built-in dataset {self.source!r}")
            if self.is_regression != is_for_regression(self.source):
                raise InputError(f"The built-in dataset {self.source!r} is not one for {self.task}.")
        if self.is_regression:
            self.refuse_settings({"positive", "drop_classes"}, "a regression, which has no classes")
        if self.header is False:
            self.refuse_settings({"header_rows"}, "a table without a header")
        if generator is None:
            self.refuse_settings(GENERATOR_SETTINGS, "data that is not generated (`max_rows` takes a sample)")
        elif generator.fixed_features:
            self.refuse_settings({"features"}, f"{self.source!r}, which has {counted(generator.features, 'feature')}")
        elif (self.features or generator.features) < generator.least_features:
            raise InputError(f"{self.source!r} needs at least {generator.least_features} `features`.")
        if self.precomputed and self.scale != "none":
            self.refuse_settings({"scale"}, "a precomputed kernel matrix")
        return self


def is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """The URL without its user, password, query and fragment."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="").geturl()


def local_path(location: str) -> Path:
    return Path(os.path.expanduser(location))


def file_name(location: str) -> str:
    """The last part of a path or URL, which gives away no folder, password or token."""
    if is_url(location):
        return PurePosixPath(unquote(urlsplit(location).path)).name or "download"
    return Path(location).name


def _is_public(origin: str) -> bool:
    return origin.startswith((*(f"{collection}:" for collection in PUBLIC_SETS), "openml:"))


def _looks_like_file(origin: str) -> bool:
    return origin not in BUILT_IN and ("/" in origin or "." in origin or os.path.isfile(origin))


def _default_name(origin: str) -> str:
    if _is_public(origin):
        return PACKED_SUFFIX.sub("", file_name(origin.replace("openml:", "openml-").rpartition(":")[2]))
    return Path(PACKED_SUFFIX.sub("", file_name(origin))).stem
