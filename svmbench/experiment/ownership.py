"""Whether a run may write to a results folder: only if what stands there is this experiment's own."""

import json
import os
from pathlib import Path
from typing import Any

from svmbench.config.loading import parse_config
from svmbench.config.schema import NOT_MEASURED, Config
from svmbench.errors import InputError
from svmbench.experiment.provenance import PublicNames
from svmbench.experiment.records.checksums import FILES, MANIFEST, written_files
from svmbench.experiment.records.manifest import Manifest
from svmbench.files import digest

WORK = Path("work")
ORIGINALS = WORK / "originals.json"
PREVIOUS = WORK / "previous"
UNFINISHED = WORK / "unfinished"  # there while the files are being replaced


def config_file_name(file: Path | None) -> str:
    """How a manifest names its config file: by a hash in place of any folder outside the project."""
    if file is None:
        return "Snakefile"
    path = Path(os.path.abspath(file))
    inside = path.is_relative_to(Path.cwd())
    return path.relative_to(Path.cwd()).as_posix() if inside else f"external/{digest(str(path))}/{path.name}"


def require_own_results(folder: Path, config: Config, file: Path | None) -> None:
    if (folder / UNFINISHED).exists():
        return
    written = written_files(folder)
    for name in FILES:
        if name not in written and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} was not written by svmbench, and this run would replace it. "
                "Move it, or give the experiment another `name`."
            )
    if (folder / MANIFEST).exists() and not _is_own(Manifest.read(folder), folder, config, config_file_name(file)):
        origin = Manifest.read(folder).config_file
        raise InputError(
            f"{folder} holds the results of another experiment{f', run from {origin}' if origin else ''}, and this "
            "run would replace them. Give this experiment another `name`, or move that folder and its report away."
        )


def is_same_experiment(folder: Path, config: Config) -> bool:
    """By the config as it was stored: a migration adds settings that the user never wrote."""
    Manifest.read(folder)
    stored = json.loads((folder / MANIFEST).read_bytes())["config"]
    return _measured(parse_config(stored)) == _measured(parse_config(PublicNames().config(config)))


def _is_own(manifest: Manifest, folder: Path, config: Config, file: str) -> bool:
    """Published results come without work/, and many projects have a config/config.yaml."""
    ran_here = (folder / ORIGINALS).exists()
    shares_data = any(dataset.name in manifest.datasets for dataset in config.datasets)
    if manifest.config_file == file:
        return ran_here or shares_data
    # The config file was renamed, or the results are too old to name theirs.
    is_orphan = not manifest.config_file.startswith("external/") and not Path(manifest.config_file).is_file()
    return (ran_here and shares_data and is_orphan) or is_same_experiment(folder, config)


def _measured(config: Config) -> dict[str, Any]:
    settings = config.model_dump(exclude=NOT_MEASURED)
    if config.selection.score == "auto":  # which a run of format 1 recorded as what its default was
        settings["selection"]["score"] = "accuracy"
    return settings
