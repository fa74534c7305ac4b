"""index.html: one file that holds its own styles, script, figures and data."""

import base64
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from svmbench.report import findings, formatting, statistics
from svmbench.report.export import Best, Table
from svmbench.report.figures.canvas import Canvas
from svmbench.report.figures.drawing import Picture
from svmbench.report.formatting import duration, number, percent, scientific
from svmbench.report.ranking import FAILURE_FACTOR, HOW_RANKED, Rankings
from svmbench.report.study import Study
from svmbench.report.tables import LACKS_MODELS
from svmbench.text import counted


def render_page(study: Study, rankings: Rankings, tables: dict[str, Table], pictures: list[Picture]) -> str:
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
        colours=canvas.colours,
        outlines={solver: _outline(marker) for solver, marker in canvas.markers.items()},
    )
    return environment.get_template("index.html").render(
        rankings=rankings,
        tables=tables,
        pictures=pictures,
        columns=run_columns(study),
        statistics=statistics,
        failure_factor=FAILURE_FACTOR,
        how_ranked=HOW_RANKED,
        lacks_models=LACKS_MODELS,
    )


def _outline(marker: str) -> str:
    """The points of an SVG polygon with the shape of a Matplotlib marker, about 10 units wide."""
    style = MarkerStyle(marker)
    corners = np.asarray(style.get_path().to_polygons(style.get_transform() + Affine2D().scale(100))[0]) / 10
    return " ".join(f"{x:.1f},{-y:.1f}" for x, y in corners)


FILTERS = ("dataset", "kernel", "loss", "solver", "target_gap", "status")

_COLUMNS: list[tuple[str, str, Callable[[Any], str]]] = [
    ("dataset", "Dataset", str),
    ("kernel", "Kernel", str),
    ("loss", "Loss", str),
    ("split", "Split", str),
    ("solver", "Solver", str),
    ("target_gap", "Target gap", scientific),
    ("status", "Status", str),
    ("seconds", "Time", duration),
    ("gap", "Gap", scientific),
    ("suboptimality", "Subopt.", scientific),
    ("accuracy", "Accuracy", percent),
    ("n_support", "SV", "{:,.0f}".format),
    ("margin", "Margin", number),
    ("peak_mb", "Peak MB", "{:,.1f}".format),
    ("C", "C", number),
    ("gamma", "gamma", number),
    ("machine", "Machine", str),
    ("message", "Message", str),
]


def run_columns(study: Study) -> list[dict[str, Any]]:
    """A column's cells are in ascending order, so the script sorts by index. A missing value is −1."""
    constant = {"loss": len(study.losses) == 1, "machine": len(study.machines) == 1}
    runs = study.in_order(study.runs)
    return [
        {"key": key, "title": title, "filter": key in FILTERS} | _encode(runs[key], show)
        for key, title, show in _COLUMNS
        if not constant.get(key)
    ]


def _encode(values: pd.Series, show: Callable[[Any], str]) -> dict[str, Any]:
    numeric = pd.api.types.is_numeric_dtype(values)
    distinct = values.dropna().unique().tolist() if numeric else [text for text in values.unique() if text]
    distinct.sort(key=None if numeric else str.casefold)
    # Numbers that read the same share a cell, which keeps the page small.
    codes, cells = pd.factorize(np.array([show(value) for value in distinct], dtype=object))
    rows = np.append(codes, -1)[pd.Index(distinct).get_indexer(values)]
    return {"numeric": numeric, "cells": cells.tolist(), "rows": rows.tolist()}
