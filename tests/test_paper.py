"""The worked example of docs/paper.md, on one small dataset so that it is quick."""

import re
from pathlib import Path

from svmbench.config.loading import read_yaml
from svmbench.report.build import build_report
from svmbench.workflow.project import create_project
from tests.experiment.conftest import lab  # noqa: F401
from tests.plugins.registry_state import own_registry  # noqa: F401


def test_a_new_solver_gets_its_ablation_curves_and_tables_from_a_config_alone(lab, own_registry):  # noqa: F811
    create_project(Path())
    settings = read_yaml(Path("examples/paper.yaml"))
    settings["datasets"] = [settings["datasets"][1] | {"rows": 60}]
    results = lab.run(**settings | {"gaps": 1e-3})
    assert list(results.runs["status"]) == ["solved"] * 9
    assert results.runs["primal"].max() <= results.runs["dual"].min() * (1 + 2.1e-3)
    variants = [label for label, record in results.manifest.solvers.items() if record.sweep_of == "apg"]
    assert len(variants) == 4
    for label in variants:
        curve = results.trace[results.trace["solver"] == label]
        assert (
            len(curve) > 5 and curve["value"].is_monotonic_increasing and curve["gap"].iloc[-1] < curve["gap"].iloc[0]
        )
    iterations = results.counters.set_index("solver")["value"]
    assert iterations["apg (step=0.5, restart=false)"] > iterations["apg (step=1, restart=true)"]
    report = build_report(results.folder, "report", workers=1).parent
    named = re.findall(r"`((?:tables|figures)/.+?)`", (Path(__file__).parents[1] / "docs/paper.md").read_text("utf-8"))
    assert named and [name for name in named if not (report / name).is_file()] == []
