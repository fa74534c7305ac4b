"""manifest.json: what was run, on what, and where. It names no user, host or absolute path."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from svmbench.errors import InputError
from svmbench.experiment.records.migration import migrated

FORMAT_VERSION = 2


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class DatasetRecord(Record):
    summary: dict[str, Any]
    hash: str
    splits_hash: str = ""
    grouped: bool = False  # some rows were kept together in every split and fold
    files: dict[str, str] = {}
    notes: tuple[str, ...] = ()


class SolverRecord(Record):
    name: str
    params: dict[str, Any] = {}
    description: str = ""
    citation: str | None = None
    ranked: bool = True
    origin: Literal["svmbench", "peer", "plugin"] = "plugin"
    sweep_of: str = ""  # the label of the entry whose `sweep` this is a variant of
    swept: dict[str, Any] = {}  # the parameters that the sweep set
    source_hash: str = ""
    programs: dict[str, str] = {}  # outside programs that it runs, each with its version or its hash
    versions: dict[str, str] = {}


class GitState(Record):
    commit: str
    dirty: bool


class Machine(Record):
    cpu: str
    cores: int
    memory_mb: int
    system: str
    blas: str


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    name: str
    experiment_id: str
    measured: str = ""
    config_file: str = ""
    config: dict[str, Any]
    datasets: dict[str, DatasetRecord]
    solvers: dict[str, SolverRecord]
    plugins: dict[str, str] = {}
    versions: dict[str, str]
    left_out: tuple[str, ...] = ()  # keys of the solutions for which solutions.npz had no room
    git: GitState | None = None
    earlier_git: tuple[GitState, ...] = ()
    machines: dict[str, Machine]

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "manifest.json"
        if not path.is_file():
            raise InputError(f"{folder} is not a finished results folder: it has no manifest.json.")
        try:
            content = json.loads(path.read_bytes())
            # Checked first, because a newer format may have changed any other field.
            if (version := content["format_version"]) <= FORMAT_VERSION:
                cls.model_validate(content)  # so that damage is named before a migration trips over it
                return cls.model_validate(migrated(content))
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise InputError(f"{path} is damaged at {where}: {first['msg']}.") from None
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is not a svmbench manifest ({error!r}).") from None
        raise InputError(
            f"{folder} has results format {version}, but this svmbench reads formats up to "
            f"{FORMAT_VERSION}. Upgrade svmbench to open it."
        )
