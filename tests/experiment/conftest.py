"""Jobs run in the test's own process, which is far quicker than through Snakemake."""

from pathlib import Path

import pytest

from svmbench.config.loading import parse_config
from svmbench.experiment.aggregate import aggregate
from svmbench.experiment.jobs import Selected
from svmbench.experiment.measure import measure
from svmbench.experiment.prepare import prepare
from svmbench.experiment.records import Results
from svmbench.experiment.select import select
from svmbench.experiment.vary import vary
from svmbench.workflow.plan import Plan

DEFAULTS = {"kernels": "linear", "solvers": "smo", "splits": 1, "gaps": 1e-6, "limits": {"seconds": 60}}


class Lab:
    def __init__(self, folder: Path):
        self.folder = folder

    def select(self, **settings):
        """Each dataset's and kernel's cases, with nothing measured."""
        plan = self._work(settings, until="select")
        return [Selected.read(self.folder / step.output()) for step in plan.steps.values() if step.rule == "select"]

    def run(self, file=None, **settings):
        aggregate(self._work(settings, "measure", file).aggregate, self.folder / "manifest.json")
        return Results.open(self.folder)

    def _work(self, settings, until, file=None):
        plan = Plan(parse_config(DEFAULTS | settings), file)
        (self.folder / "work").mkdir(parents=True, exist_ok=True)
        for step in plan.steps.values():
            if not (self.folder / step.output()).exists() and (until == "measure" or step.rule != "measure"):
                self._do(step)
        return plan

    def _do(self, step):
        record, solutions, boundaries, log, prepared = (
            self.folder / step.output(ending) for ending in ("json", "solutions.npz", "boundaries.npz", "log", "npz")
        )
        record.parent.mkdir(exist_ok=True)
        inputs = [self.folder / path for path in (step.data, *step.cases)]
        function, paths = {
            "prepare": (prepare, [prepared]),
            "select": (select, [solutions, boundaries, log, *inputs]),
            "vary": (vary, [solutions, boundaries, *inputs]),
            "measure": (measure, [solutions, log, *inputs]),
        }[step.rule]
        function(step.job, record, *paths)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Lab(tmp_path / "results" / "experiment")
