"""Weka's ARFF, dense or sparse, and KEEL's form of it.

As in Weka, commas and blanks both separate values, `%` starts a comment anywhere outside quotes, a declaration may
run over several lines, and a sparse row leaves out zeros and each nominal attribute's first value.
"""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
import pyarrow as pa
from scipy import sparse

from svmbench.data.dataset import Levels, Samples, Schema
from svmbench.data.limits import chunk_rows, require_table_size
from svmbench.data.readers.files import TextFile
from svmbench.data.readers.matrices import labelled_samples
from svmbench.data.spec import COLUMN_SETTINGS, DatasetSpec
from svmbench.data.summary import DroppedColumn
from svmbench.data.tables import find_roles
from svmbench.data.tables.cells import Notation, read_levels
from svmbench.data.tables.raw import RawTable
from svmbench.errors import InputError
from svmbench.text import counted, quoted

TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+""")
NOT_PLAIN = re.compile(r"""[\s'"{}%]""")
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3]?[0-7]{1,2}|.)")
ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
NUMERIC = re.compile(r"(numeric|real|integer)(\[.*)?", re.IGNORECASE)  # KEEL adds a range
MISSING_VALUES = {"?", "", "<null>"}

Value = str | None
Row = dict[int, Value] | list[Value]


@dataclass
class _Attribute:
    name: str
    values: dict[str, int] | None = None  # each one's place in the declaration; None if it is numeric
    is_open: bool = False  # a string or a date, whose values are not declared

    def number(self, value: Value) -> float:
        """The value itself, or its place among the attribute's values."""
        if value is None:
            return np.nan
        if self.values is None:
            try:
                return float(value)
            except ValueError:
                raise ValueError(f"{quoted(self.name)} is numeric, but {quoted(value)} is not a number") from None
        if not self.is_open and value not in self.values:
            raise ValueError(f"{quoted(value)} is not among the values that {quoted(self.name)} declares")
        return self.values.setdefault(value, len(self.values))

    def column(self, numbers: np.ndarray) -> pa.ChunkedArray:
        if self.values is None:
            return pa.chunked_array([numbers])
        places = pa.array(np.nan_to_num(numbers).astype(int), mask=np.isnan(numbers))
        return pa.chunked_array([pa.array(list(self.values), pa.large_string()).take(places)])


@dataclass
class Arff:
    """The declarations, and some or all of the rows."""

    attributes: list[_Attribute] = field(default_factory=list)
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    values: np.ndarray | sparse.csr_matrix = field(default_factory=lambda: np.empty((0, 0)))  # as `number` gives them
    line_numbers: tuple[int, ...] = ()
    is_weighted: bool = False

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @property
    def text_columns(self) -> list[str]:
        return [attribute.name for attribute in self.attributes if attribute.values is not None]

    @property
    def notes(self) -> tuple[str, ...]:
        return ("The file gives its rows different weights, which are not used.",) if self.is_weighted else ()

    def table(self) -> RawTable:
        require_table_size(*self.values.shape)
        values = self.values if isinstance(self.values, np.ndarray) else self.values.toarray()
        return RawTable(
            tuple(self.names),
            tuple(attribute.column(values[:, position]) for position, attribute in enumerate(self.attributes)),
            np.array(self.line_numbers, dtype=int),
            declared_text=frozenset(at for at, attribute in enumerate(self.attributes) if attribute.values is not None),
            declared_labels=self.outputs,
            declared_features=self.inputs,
            notes=self.notes,
        )


def read_arff(text: TextFile) -> Arff:
    return next(arff_chunks(text, whole=True))


def arff_chunks(text: TextFile, whole: bool = False) -> Iterator[Arff]:
    with text.open() as file:
        stripped = ((number, line.strip()) for number, line in enumerate(file, start=1))
        lines = ((number, line) for number, line in stripped if line and line[0] != "%")
        header = _read_header(lines)
        size = None if whole else chunk_rows(len(header.attributes))
        yield _read_rows(header, islice(lines, size), text if whole else None)
        while (chunk := _read_rows(header, islice(lines, size), None)).line_numbers:
            yield chunk


def sparse_arff_samples(parts: Sequence[Arff], spec: DatasetSpec) -> Samples | None:
    """None unless the files are sparse, and their features numbers or binary with no gaps, so that they can stay so."""
    first, names = parts[0], parts[0].names
    column_settings = spec.model_dump(include=COLUMN_SETTINGS - {"label", "drop"}, exclude_defaults=True)
    if column_settings or first.inputs or not all(sparse.issparse(part.values) for part in parts):
        return None
    roles = find_roles(names, spec, len(names) - 1, first.outputs)
    features = [position for position in range(len(names)) if position not in roles.drop and position != roles.label]
    used, label = [first.attributes[position] for position in features], first.attributes[roles.label]
    if parts[-1].attributes != first.attributes or any(each.is_open or len(each.values or ()) > 2 for each in used):
        return None
    values = sparse.vstack([part.values for part in parts], format="csr")
    X, y = values[:, features], values[:, [roles.label]].toarray().ravel()
    if not np.isfinite(X.data).all() or (spec.is_regression and label.values is not None):
        return None
    labels: Levels | np.ndarray = y
    if label.values is not None:
        labels = read_levels(label.column(y), Notation.of(None, as_declared=True))[0]
    schema = Schema(label.name, numbers=tuple(each.name for each in used), columns=tuple(names))
    samples = labelled_samples(X, labels, schema, first.values.shape[0], spec).noting(*roles.notes, *first.notes)
    dropped = tuple(DroppedColumn(names[position], "named under `drop`") for position in sorted(roles.drop))
    return replace(samples, dropped=dropped)


def _read_header(lines: Iterator[tuple[int, str]]) -> Arff:
    declarations: list[tuple[int, str, list[str]]] = []
    for number, line in lines:
        tokens = _tokens(line)
        if line.lower().startswith("@data"):
            break
        if line.startswith("@") or not declarations:
            declarations.append((number, line, tokens))
        else:
            declarations[-1][2].extend(tokens)
    else:
        raise InputError("It has no @data line, which must stand between the attributes and the rows.")
    header, names = Arff(), set()
    for number, line, tokens in declarations:
        try:
            keyword = "".join(tokens[:1]).lower()
            if keyword == "@attribute":
                header.attributes.append(attribute := _attribute(tokens[1:]))
                if attribute.name in names:
                    raise ValueError("the name is used twice")
                names.add(attribute.name)
            elif keyword in ("@input", "@inputs", "@output", "@outputs"):
                setattr(header, keyword.strip("@s") + "s", named := tuple(map(_unquoted, tokens[1:])))
                if not names.issuperset(named):
                    raise ValueError("it names an attribute that is not declared")
            elif keyword != "@relation":
                raise ValueError("@relation, each @attribute, @data and then the rows must follow in order")
        except ValueError as error:
            raise _invalid(number, line, error) from None
    if not names:
        raise InputError("It declares no @attribute.")
    return header


def _attribute(tokens: list[str]) -> _Attribute:
    name, kind = (*tokens, "", "")[:2]
    if kind == "{":
        if "}" not in tokens:
            raise ValueError("the list of values is never closed")
        values = dict.fromkeys(map(_unquoted, tokens[2 : tokens.index("}")]))
        return _Attribute(_unquoted(name), {value: place for place, value in enumerate(values)})
    if NUMERIC.fullmatch(kind):
        return _Attribute(_unquoted(name))
    if kind.lower() in ("string", "date"):
        return _Attribute(_unquoted(name), {"": 0}, is_open=True)
    if kind.lower() == "relational":
        raise ValueError("it is relational, and svmbench reads no multi-instance data")
    raise ValueError("the type must be numeric, string, date or a list of values, and a name with spaces needs quotes")


def _read_rows(header: Arff, lines: Iterator[tuple[int, str]], limited: TextFile | None) -> Arff:
    """The first row decides whether the values are stored as a sparse matrix."""
    attributes, width = header.attributes, len(header.attributes)
    data, indices, ends, line_numbers = array("d"), array("q"), [0], array("q")
    weights, is_sparse = set(), False
    for number, line in lines:
        if not line_numbers and not (is_sparse := line.startswith("{")) and limited:
            limited.require_table_size(width, header_lines=number)
        try:
            row, weight = _row(line, width)
            cells = row.items() if isinstance(row, dict) else enumerate(row)
            if isinstance(row, dict) and not is_sparse:
                data.extend(attributes[at].number(row[at]) if at in row else 0 for at in range(width))
            else:
                data.extend([attributes[position].number(value) for position, value in cells])
        except ValueError as error:
            raise _invalid(number, line, error) from None
        if is_sparse:
            indices.extend(row if isinstance(row, dict) else range(width))
            ends.append(len(data))
        line_numbers.append(number)
        weights.add(weight)
    shape, numbers = (len(line_numbers), width), np.array(data)
    values = sparse.csr_matrix((numbers, np.array(indices), ends), shape) if is_sparse else numbers.reshape(shape)
    return replace(header, values=values, line_numbers=tuple(line_numbers), is_weighted=len(weights) > 1)


def _row(line: str, width: int) -> tuple[Row, float]:
    """The row's values and its weight."""
    tokens, weight = _tokens(line) if NOT_PLAIN.search(line) else line.split(","), 1.0
    if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
        tokens, weight = tokens[:-3], _Attribute("weight").number(tokens[-2])
    values = [None if token in MISSING_VALUES else _unquoted(token) if token[0] in "'\"" else token for token in tokens]
    if tokens[:1] != ["{"]:
        if len(values) == width + 1 and tokens[-1] == "":
            values.pop()
        if len(values) != width:
            raise ValueError(f"it has {counted(len(values), 'value')} for {counted(width, 'attribute')}")
        return values, weight
    indices = [int(token) for token in tokens[1:-1:2] if token.isdecimal()]
    if tokens[-1] != "}" or 2 * len(set(indices)) + 2 != len(tokens) or max(indices, default=0) >= width:
        raise ValueError(f"a sparse row must read `{{index value, …}}`, with different indices from 0 to {width - 1}")
    return dict(zip(indices, values[2:-1:2], strict=True)), weight


def _tokens(line: str) -> list[str]:
    tokens = TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if not token.startswith(("'", '"')):
        return token
    if len(token) == 1 or token[-1] != token[0]:
        raise ValueError("a quote is never closed")
    return ESCAPE.sub(_unescaped, token[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) == 5:
        return chr(int(code[1:], 16)).encode(errors="replace").decode()
    return chr(int(code, 8)) if code[0] in "01234567" else ESCAPED.get(code, code)


def _invalid(number: int, line: str, fault: ValueError) -> InputError:
    return InputError(f"Line {number} ({quoted(line)}) is not valid ARFF: {fault}.")
