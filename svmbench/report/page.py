"""index.html: one file that holds its own styles, script, figures and data."""

import base64
from functools import partial

import numpy as np
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from svmbench.report import findings, formatting, statistics
from svmbench.report.browser import run_columns
from svmbench.report.figures.canvas import Canvas
from svmbench.report.figures.drawing import Picture
from svmbench.report.ranking import FAILURE_FACTOR, Rankings
from svmbench.report.study import Study
from svmbench.report.tables.standings import HOW_RANKED, LACKS_MODELS
from svmbench.report.tables.table import Best, Table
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
