"""Brings a folder of an older format up to date as it is opened. The files themselves are never rewritten.

A new column needs only its `since` in rows.py. A step is for what a default can't say, above all a setting whose
default has changed: the old config is given the value that does what was done then.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from svmbench.experiment.records.rows import TABLES

Json = dict[str, Any]


@dataclass(frozen=True)
class Step:
    manifest: Callable[[Json], Json]
    columns: Callable[[Json], dict[str, Json]]  # from the config: for each table, values in place of defaults


def migrated(manifest: Json) -> Json:
    """Its `format_version` stays, as that is still the format of the tables beside it."""
    for step in _steps_after(manifest["format_version"]):
        manifest = step.manifest(manifest)
    return manifest


def added_columns(table: str, version: int, config: Json) -> Json:
    """The columns that a table of this format lacks, with the value that each takes."""
    added = {field.name: field.default for field in fields(TABLES[table]) if field.metadata.get("since", 1) > version}
    for step in _steps_after(version):
        added |= step.columns(config).get(table, {})
    return added


def _steps_after(version: int) -> list[Step]:
    return [step for reached, step in _STEPS.items() if reached > version]


def _manifest_2(manifest: Json) -> Json:
    solvers = {
        label: record | {"origin": _ORIGINS_1.get(record["name"], "plugin")}
        for label, record in manifest["solvers"].items()
    }
    grouped = {entry["name"] for entry in manifest["config"].get("datasets", ()) if entry.get("groups")}
    datasets = {name: record | {"grouped": name in grouped} for name, record in manifest["datasets"].items()}
    config = manifest["config"]
    entries = [
        _dataset_2(entry, datasets[entry["name"]]["summary"], config.get("splits"))
        for entry in config.get("datasets", ())
        if entry["name"] in datasets
    ]
    return manifest | {"solvers": solvers, "datasets": datasets, "config": config | {"datasets": entries}}


def _dataset_2(entry: Json, summary: Json, splits: int | None) -> Json:
    """What format 1 guessed about a dataset becomes its settings, since today's guesses differ."""
    settings: Json = {"group_copies": False, "detect_ids": False}
    settings["splits"] = splits or (3 if summary["rows"] <= 20_000 else 1)
    notes = "\n".join(summary["notes"])
    categories = [column for column in summary["columns"] if column["type"] == "category"]
    if summary["dropped"]:
        settings["drop"] = [column["name"] for column in summary["dropped"]]
    if categories:
        settings["categorical"] = [*entry.get("categorical", ()), *(column["name"] for column in categories)]
    if "No label was named" in notes:
        settings["label"] = summary["label"]
    if "There is no header" in notes and not entry.get("test_path"):
        settings["header"] = False
    if "missing" not in entry and ("with no label:" in notes or any(column["missing"] for column in categories)):
        settings["missing"] = ["?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"]
    return entry | settings


def _columns_2(config: Json) -> dict[str, Json]:
    balanced = {"balanced": bool(config.get("class_weight"))}
    return {"runs": balanced, "cv": balanced | {"measure": config["selection"]["score"]}}


_ORIGINS_1 = {
    **dict.fromkeys(["auto", "smo", "subgradient", "newton", "coordinate-descent", "augmented-lagrangian"], "svmbench"),
    **dict.fromkeys(["interior-point", "osqp", "libsvm", "intelex", "liblinear", "rehline", "sgd"], "peer"),
}
# By the format that each leads to.
_STEPS = {2: Step(_manifest_2, _columns_2)}
