"""A trained model with its preprocessing, and the file that holds it. docs/models.md describes both."""

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.model import Predictor
from svmbench.core.threads import own_threads
from svmbench.data.new_rows import read_new_rows
from svmbench.data.preprocessing import Preprocessor
from svmbench.errors import InputError
from svmbench.files import atomic
from svmbench.selection.probabilities import Calibration

FORMAT_VERSION = 1
_HEADER = "svmbench_model"  # the member that holds the JSON, and marks the archive as a model


@dataclass(frozen=True, eq=False)
class Model:
    """`rows` are a DataFrame or a file, whose columns are matched by name, or an array with those of training."""

    preprocessor: Preprocessor
    kernel: Kernel
    predictor: Predictor  # its classes are places in `class_names`
    calibration: Calibration | None  # None for regression
    details: dict[str, Any]  # the choice, the certificate, the scores on unseen rows, and the origin

    @property
    def is_regression(self) -> bool:
        return self.calibration is None

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(self.preprocessor.schema.classes)

    @property
    def classes(self) -> Array:
        """In the order of `predict_proba`'s columns: integers if each is written as one, and otherwise text."""
        are_integers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in self.class_names)
        return np.array(self.class_names).astype(int if are_integers else object)

    def predict(self, rows: Any) -> Array:
        """A class, or a number in the unit of the target, for each row."""
        with own_threads(1):
            predicted = np.concatenate([self.predictor.predict(X) for X in self._features(rows)] or [np.empty(0, int)])
        return predicted * 1.0 if self.is_regression else self.classes[predicted]

    def predict_proba(self, rows: Any) -> Array:
        """A column for each of `classes`. The largest in a row is that of the predicted class."""
        if self.is_regression:
            raise InputError("A regression model has no probabilities.")
        with own_threads(1):
            return np.vstack([np.empty((0, len(self.class_names))), *map(self.probabilities, self._features(rows))])

    def probabilities(self, X: Matrix) -> Array:
        """For rows that are already preprocessed. A class that only the test file had gets 0."""
        assert self.calibration is not None
        probabilities = np.zeros((X.shape[0], len(self.class_names)))
        probabilities[:, self.predictor.classes] = self.calibration.probabilities(self.predictor, X)
        return probabilities

    def save(self, path: Path | str) -> None:
        path = Path(path).resolve()
        require_replaceable(path)
        preprocessing, preprocessing_arrays = self.preprocessor.to_parts()
        arrays = {f"preprocessor.{name}": array for name, array in preprocessing_arrays.items()}
        arrays |= {f"predictor.{name}": array for name, array in self.predictor.arrays().items()}
        contents = {
            "details": self.details,
            "kernel": {"kind": self.kernel.kind, **self.kernel.parameters},
            "calibration": self.calibration and asdict(self.calibration),
            "preprocessor": preprocessing,
        }
        header = {"format": FORMAT_VERSION, "sha256": _checksum(contents, arrays), "contents": contents}
        arrays[_HEADER] = np.array(json.dumps(header).encode())
        with atomic(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **arrays)

    def __repr__(self) -> str:
        return f"Model(label={self.preprocessor.schema.label!r}, choice={self.details['choice']})"

    def _features(self, rows: Any) -> Iterator[Matrix]:
        return (chunk.X for chunk in read_new_rows(rows, self.preprocessor) if chunk.X.shape[0])


def load_model(path: Path | str) -> Model:
    """Open a file that `svmbench train` wrote. It holds only JSON and arrays, so this runs none of its contents."""
    path = Path(path)
    if not _is_model(path):
        raise InputError(f"{path} is not an svmbench model, or it is damaged. `svmbench train` writes one.")
    try:
        with np.load(path, allow_pickle=False) as archive:
            header = json.loads(archive[_HEADER].item())
            is_newer = header["format"] > FORMAT_VERSION
            model = None if is_newer else _restored(header, {name: archive[name] for name in archive.files})
    except (ValueError, LookupError, TypeError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Copy it again, or train the model again.") from None
    if model is None:
        raise InputError(
            f"{path} has model format {header['format']}, and this svmbench reads up to {FORMAT_VERSION}. "
            "Upgrade svmbench."
        )
    return model


def require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and (path.stat().st_size == 0 or _is_model(path))):
        raise InputError(f"{path} exists and is not an svmbench model, so it is left as it is. Give another --output.")


def _is_model(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return f"{_HEADER}.npy" in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError):
        return False


def _restored(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    contents = header["contents"]
    del arrays[_HEADER]
    if _checksum(contents, arrays) != header["sha256"]:
        raise ValueError("its contents don't match their checksum")

    def arrays_of(part: str) -> dict[str, Array]:
        return {name.partition(".")[2]: array for name, array in arrays.items() if name.startswith(f"{part}.")}

    kernel, calibration = Kernel(**contents["kernel"]), contents["calibration"]
    return Model(
        Preprocessor.from_parts(contents["preprocessor"], arrays_of("preprocessor")),
        kernel,
        Predictor.from_arrays(kernel, arrays_of("predictor")),
        calibration and Calibration(**calibration | {"slopes": tuple(calibration["slopes"])}),
        contents["details"],
    )


def _checksum(contents: dict[str, Any], arrays: dict[str, Array]) -> str:
    """The archive's own checksums don't notice a member that was changed or taken out by a zip tool."""
    checksum = hashlib.sha256(json.dumps(contents).encode())
    for name, array in sorted(arrays.items()):
        array = np.asarray(array)
        checksum.update(f"{name}{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return checksum.hexdigest()
