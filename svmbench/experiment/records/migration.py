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
    return manifest | {"solvers": solvers, "datasets": datasets}


def _columns_2(config: Json) -> dict[str, Json]:
    balanced = {"balanced": bool(config.get("class_weight"))}
    return {"runs": balanced, "cv": balanced | {"measure": config["selection"]["score"]}}


_ORIGINS_1 = {
    **dict.fromkeys(["auto", "smo", "subgradient", "newton", "coordinate-descent", "augmented-lagrangian"], "svmbench"),
    **dict.fromkeys(["interior-point", "osqp", "libsvm", "intelex", "liblinear", "rehline", "sgd"], "peer"),
}
# By the format that each leads to.
_STEPS = {2: Step(_manifest_2, _columns_2)}
