"""Predictions for a file of any length, written as CSV one chunk after another."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from svmbench.core.threads import own_threads
from svmbench.data.new_rows import NewRows, read_new_rows
from svmbench.errors import InputError
from svmbench.files import atomic
from svmbench.models import Model
from svmbench.models.evaluation import ClassScores, ErrorScores, Scores
from svmbench.text import as_cell

PREDICTION = "prediction"
_HARMLESS = re.compile(r"[-+][0-9]*\.?[0-9]*")  # classes such as -1 and +, which no spreadsheet runs
_CELLS_AT_ONCE = 2**18  # each is a Python object until it is written


def write_predictions(
    model: Model, source: Any, output: Path | None, inputs: Sequence[Path], cores: int
) -> tuple[int, Scores]:
    """Without an `output`, to standard output. Returns the number of rows, and the scores of those with a label."""
    scores = ErrorScores() if model.is_regression else ClassScores(model.class_names)
    chunks, count = read_new_rows(source, model.preprocessor), 0
    chunk = next(chunks)
    header = _header(model, chunk)
    names = np.array(list(_cells(model.class_names)), object)
    chunks = chain([chunk], chunks)
    with _predictions_file(output, header, inputs) if output else nullcontext(sys.stdout) as file, own_threads(cores):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        for chunk in chunks:
            step = _CELLS_AT_ONCE // (len(names) + 4)
            for first in range(0, chunk.X.shape[0], step):
                part = slice(first, first + step)
                if model.is_regression:
                    predicted = model.predictor.predict(chunk.X[part])
                    columns = [predicted.tolist()]
                else:
                    probabilities = model.probabilities(chunk.X[part])
                    predicted = probabilities.argmax(axis=1)
                    columns = [names[predicted], *probabilities.T.tolist()]
                identifiers = (_cells(cells[part]) for cells in chunk.identifiers.values())
                writer.writerows(zip(*identifiers, *columns, strict=True))
                if chunk.labels is not None:
                    truth = chunk.labels[part]
                    is_known = ~np.isnan(truth) if model.is_regression else truth != -1
                    scores.add(truth[is_known], predicted[is_known], model.details["guess"])
            count += chunk.X.shape[0]
    return count, scores


@contextmanager
def _predictions_file(path: Path, header: Sequence[str], inputs: Sequence[Path]) -> Iterator[TextIO]:
    """It is written whole or not at all, and replaces only predictions with the very same columns."""
    if path.exists():
        if any(other.exists() and path.samefile(other) for other in inputs):
            raise InputError(f"{path} is one of this command's inputs, so it is left as it is. Give another --output.")
        if not (path.is_file() and _is_replaceable(path, header)):
            raise InputError(
                f"{path} exists and has other columns than these predictions, so it is left as it is. "
                "Give another --output, or delete it."
            )
    with atomic(path.resolve()) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        yield file


def _is_replaceable(path: Path, header: Sequence[str]) -> bool:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(header)
    expected = line.getvalue().encode()
    with path.open("rb") as file:
        return file.read(len(expected)) in (b"", expected)


def _header(model: Model, chunk: NewRows) -> list[str]:
    own = [PREDICTION, *(f"probability_{name}" for name in model.class_names)]
    return [*(str(as_cell(f"input_{name}" if name in own else name)) for name in chunk.identifiers), *own]


def _cells(texts: Iterable[str]) -> Iterator[object]:
    return (text if _HARMLESS.fullmatch(text) else as_cell(text) for text in texts)
