"""index.html: one file that holds its own styles, script, figures and data."""

import base64
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from svmbench.audit.methods import bibliography, methods_paragraph
from svmbench.report import findings, folder, formatting, statistics
from svmbench.report.export import Best
from svmbench.report.figures.canvas import Canvas
from svmbench.report.figures.drawing import Picture
from svmbench.report.formatting import (
    CAUSE_WORDS,
    MISSED,
    duration,
    gap_reached,
    number,
    percent,
    scientific,
    status_words,
    timed,
)
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.tables import Tables, column_table, message_kinds, ranking_table
from svmbench.text import as_cell, counted

# A browser won't download a file that lies beside a page on disk, so the page holds them, up to this many bytes.
EMBEDDED_BYTES = 2_500_000

_FILTERS = ("dataset", "kernel", "loss", "solver", "target_gap", "status", "cause", "kind")
_COUNT = "{:,.0f}".format
# The columns of the table of runs. One with no title is exported, but not shown.
_COLUMNS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "dataset": ("Dataset", str),
    "kernel": ("Kernel", str),
    "solver": ("Solver", str),
    "loss": ("Loss", str),
    "split": ("Split", str),
    "target_gap": ("Target", scientific),
    "status": ("Status", status_words),
    "cause": ("Cause", lambda cause: CAUSE_WORDS.get(cause, cause)),
    "seconds": ("Time", duration),
    "seconds_is_bound": ("", str),
    "disturbed": ("", str),
    "gap": ("Gap reached", gap_reached),
    "suboptimality": ("Suboptimality", scientific),
    "accuracy": ("Accuracy", percent),
    "balanced_accuracy": ("Balanced", percent),
    "baseline_accuracy": ("Baseline", percent),
    "rmse": ("RMSE", number),
    "mae": ("MAE", number),
    "r2": ("R²", "{:.3f}".format),
    "baseline_rmse": ("Baseline RMSE", number),
    "support_fraction": ("Support vectors", percent),
    "n_margin": ("Margin rows", _COUNT),
    "margin": ("Margin", number),
    "peak_mb": ("Peak MB", "{:,.1f}".format),
    "C": ("C", number),
    "gamma": ("gamma", number),
    "epsilon": ("epsilon", number),
    "machine": ("Machine", str),
    "message": ("Message", str),
    "kind": ("Message", str),  # only a filter
}
_OF_THE_MODEL = ("accuracy", "balanced_accuracy", "rmse", "mae", "r2", "support_fraction", "margin")


class Pages:
    """Prepares what needs no figure at once, as the figures are then still being drawn."""

    def __init__(self, study: Study, rankings: Rankings, tables: Tables) -> None:
        self._has_lesson, self._templates = study.settings.lesson, _environment(study)
        for name in self._templates.list_templates(["html"]):
            self._templates.get_template(name)
        self._content = {
            "rankings": rankings,
            "tables": tables,
            "columns": _run_columns(study),
            "methods": methods_paragraph(study.results),
            "bibliography": bibliography(study.manifest),
        }

    def write(self, pictures: list[Picture], stage: Path) -> None:
        """The figures and tables must be in `stage` already."""

        def render(template: str, name: str, files: Iterable[str]) -> None:
            embedded = _embedded(stage, files)
            page = self._templates.get_template(template).render(self._content, pictures=pictures, embedded=embedded)
            (stage / name).write_text(page, encoding="utf-8")

        files = {path.relative_to(stage).as_posix() for path in stage.glob("*/*")}
        of_lesson = {name for picture in pictures if picture.section == "lesson" for name in picture.files}
        render("index.html", folder.SOLVERS_PAGE if self._has_lesson else folder.PAGE, files - of_lesson)
        if self._has_lesson:
            render("lesson.html", folder.PAGE, of_lesson)


def _environment(study: Study) -> Environment:
    environment = Environment(
        loader=PackageLoader("svmbench.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["best"] = lambda cell: isinstance(cell, Best)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    environment.filters["yaml"] = partial(yaml.safe_dump, allow_unicode=True, sort_keys=False, default_flow_style=None)
    canvas = Canvas(study)
    environment.globals.update(
        study=study,
        manifest=study.manifest,
        findings=findings,
        show=formatting,
        counted=counted,
        statistics=statistics,
        ranking_table=ranking_table,
        column_table=column_table,
        colours=canvas.colours,
        outlines={solver: _outline(marker) for solver, marker in canvas.markers.items()},
    )
    return environment


def _outline(marker: str) -> str:
    """The points of an SVG polygon with the shape of a Matplotlib marker, about 10 units wide."""
    style = MarkerStyle(marker)
    corners = np.asarray(style.get_path().to_polygons(style.get_transform() + Affine2D().scale(100))[0]) / 10
    return " ".join(f"{x:.1f},{-y:.1f}" for x, y in corners)


def _embedded(stage: Path, names: Iterable[str]) -> dict[str, str]:
    """As many of the files as fit, smallest first, deflated and in Base64."""
    names = sorted(names, key=lambda name: ((stage / name).stat().st_size, name))
    packed = {}
    room = EMBEDDED_BYTES
    for name in names:
        content = zlib.compress((stage / name).read_bytes(), level=3)
        if (room := room - len(content)) < 0:
            break
        packed[name] = base64.b64encode(content).decode()
    return packed


def _run_columns(study: Study) -> list[dict[str, Any]]:
    """Every run as the page's script reads it. A column that would be empty or says nothing is left out."""
    runs = study.in_order(study.runs)
    runs = runs.assign(kind=message_kinds(runs))
    constant = {"loss": len(study.losses) == 1, "machine": len(study.machines) == 1}
    columns = []
    for key, (title, show) in _COLUMNS.items():
        numeric = pd.api.types.is_numeric_dtype(runs[key])
        values = runs[key] if numeric else runs[key].mask(runs[key] == "")
        if values.notna().any() and not constant.get(key):
            about = {"key": key, "title": title, "numeric": numeric, "filter": key in _FILTERS}
            columns.append(about | _encoded(values, show, _marks(runs, key)))
    return columns


def _marks(runs: pd.DataFrame, key: str) -> pd.Series:
    """For each run, the cell's marks around a place for its text."""
    if key == "seconds":
        return pd.Series(map(partial(timed, "{}"), runs["seconds_is_bound"], runs["disturbed"]), runs.index)
    return (runs["status"] != "solved").map({False: "{}", True: "{}" + MISSED * (key in _OF_THE_MODEL)})


def _encoded(values: pd.Series, show: Callable[[Any], str], marks: pd.Series) -> dict[str, list]:
    """The distinct cells in ascending order, as read and as exported, and each row's index; −1 if it is missing."""
    groups = values.groupby([values, marks])
    distinct = groups.size().index.tolist()
    return {
        "cells": [mark.format(show(value)) for value, mark in distinct],
        "values": [str(as_cell(value)) for value, _ in distinct],
        "rows": groups.ngroup().fillna(-1).astype(int).tolist(),
    }
