"""Weka's ARFF, dense or sparse, through liac-arff."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import arff
import numpy as np
import pyarrow as pa
from scipy import sparse

from svmbench.data.dataset import Levels, Samples
from svmbench.data.limits import require_table_size
from svmbench.data.readers.files import TextFile
from svmbench.data.spec import DatasetSpec
from svmbench.data.summary import DroppedColumn
from svmbench.data.tables import find_roles
from svmbench.data.tables.raw import RawTable
from svmbench.errors import InputError
from svmbench.text import quoted

DECLARATION = re.compile(r"""(@attribute)\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
FAULTS = {
    arff.BadDataFormat: "it does not have one value for each attribute",
    arff.BadNominalValue: "a value is not among those that its attribute declares",
    arff.BadNumericalValue: "a numeric attribute has a value that is not a number",
    arff.BadAttributeType: "the type must be numeric, string, date or a list of values",
    arff.BadAttributeName: "the name is used twice",
}

Attribute = tuple[str, str | list[str]]


@dataclass(frozen=True)
class SparseArff:
    attributes: list[Attribute]
    values: sparse.csr_matrix  # a nominal value is its position in the declaration


def read_arff(text: TextFile) -> RawTable | SparseArff:
    lines = _Lines(text)
    try:
        return _read_sparse(lines) if lines.are_sparse() else _read_dense(lines)
    except (InputError, UnicodeError):
        raise
    except (arff.ArffException, ValueError) as error:
        fault = FAULTS.get(type(error), "@relation, each @attribute, @data and then the rows must follow in order")
        raise InputError(f"Line {lines.number} ({quoted(lines.current)}) is not valid ARFF: {fault}.") from None


def sparse_arff_samples(parts: Sequence[SparseArff], spec: DatasetSpec) -> Samples:
    spec.refuse_settings({"groups", "keep", "categorical", "missing", "decimal"}, "sparse ARFF")
    attributes = parts[0].attributes
    if parts[-1].attributes != attributes:
        raise InputError("The test file declares other attributes than the training file.")
    names = [name for name, _ in attributes]
    roles = find_roles(names, spec, last=len(names) - 1)
    features = [position for position in range(len(names)) if position not in roles.drop and position != roles.label]
    for name, kind in (attributes[position] for position in features):
        if isinstance(kind, list) and len(kind) > 2:
            raise InputError(f"In sparse ARFF, features must be numeric or binary; {quoted(name)} is not.")
    values = sparse.vstack([part.values for part in parts], format="csr")
    y = values[:, roles.label].toarray().ravel()
    declared = attributes[roles.label][1]
    return Samples(
        numbers=values[:, features],
        labels=Levels.of(np.array(declared)[y.astype(int)] if isinstance(declared, list) else y),
        label_name=names[roles.label],
        test_rows=len(y) - parts[0].values.shape[0],
        dropped=tuple(DroppedColumn(names[position], "named under `drop`") for position in sorted(roles.drop)),
        notes=roles.notes,
    )


class _Lines:
    """The file's lines as liac-arff needs them, keeping track of where it is."""

    def __init__(self, text: TextFile) -> None:
        self.text = text
        self.number, self.current = 0, ""

    def are_sparse(self) -> bool:
        return next((line for line in self if line and line[0] not in "%@"), "").startswith("{")

    def __iter__(self) -> Iterator[str]:
        with self.text.open() as file:
            for number, line in enumerate(file, start=1):
                self.number, self.current = number, line.strip()
                yield _plain_declaration(self.current) if self.current.startswith("@") else self.current


def _plain_declaration(line: str) -> str:
    """liac-arff knows neither tabs, dates nor ranges, and cuts the fraction off an `integer`, unlike Weka."""
    declaration = DECLARATION.fullmatch(line)
    if declaration is None:
        return "@relation data" if line.lower().startswith("@relation") else line
    keyword, name, kind = declaration.groups()
    kind = re.sub(r"^(integer|real|numeric)\b.*", "numeric", kind, flags=re.IGNORECASE)
    kind = re.sub(r"^date\b.*", "string", kind, flags=re.IGNORECASE)
    return f"{keyword} {name} {kind}"


def _read_dense(lines: _Lines) -> RawTable:
    content = arff.load(lines, return_type=arff.DENSE_GEN)
    attributes: list[Attribute] = content["attributes"]
    require_table_size(lines.text.lines - lines.number, len(attributes))
    rows, row_numbers = [], []
    for row in content["data"]:
        rows.append(row)
        row_numbers.append(lines.number)
    columns = tuple(
        pa.chunked_array([[row[position] for row in rows]], pa.float64() if kind == "NUMERIC" else pa.large_string())
        for position, (_, kind) in enumerate(attributes)
    )
    nominal = frozenset(position for position, (_, kind) in enumerate(attributes) if isinstance(kind, list))
    return RawTable(tuple(name for name, _ in attributes), columns, np.array(row_numbers, dtype=int), nominal)


def _read_sparse(lines: _Lines) -> SparseArff:
    content = arff.load(lines, encode_nominal=True, return_type=arff.LOD_GEN)
    data: list[Any] = []
    indices: list[int] = []
    indptr = [0]
    for row in content["data"]:
        if not all(isinstance(value, int | float) and np.isfinite(value) for value in row.values()):
            raise InputError(f"Line {lines.number}: sparse ARFF can hold no missing, infinite or string value.")
        data.extend(row.values())
        indices.extend(row)
        indptr.append(len(data))
    shape = (len(indptr) - 1, len(content["attributes"]))
    return SparseArff(content["attributes"], sparse.csr_matrix((data, indices, indptr), shape, dtype=float))
