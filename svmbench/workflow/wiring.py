"""What the rules in rules.smk ask about an experiment."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from svmbench.config.loading import YAML_SUFFIXES, parse_config, read_yaml
from svmbench.errors import InputError
from svmbench.experiment.fingerprints import package_hash
from svmbench.experiment.records.manifest import Record
from svmbench.files import digest, write_text
from svmbench.workflow.finishing import FinishingJob
from svmbench.workflow.plan import Plan, Step

# Beside Snakemake's own records, where a dry run may write too and every node of a cluster can read.
ORDERS = Path(".snakemake/svmbench")


class Experiment:
    def __init__(self, given: Mapping[str, Any], config_files: Sequence[Path | str] | None) -> None:
        file = Path(config_files[-1]) if config_files else None
        try:
            if file and file.suffix.lower() in YAML_SUFFIXES and file.is_file():
                read_yaml(file)  # Snakemake's own reading lets a repeated key through
            self.config = parse_config(given, file.stem if file else None)
        except InputError as error:
            _refuse(error)
        self.results = f"results/{self.config.name}"
        self.page = f"reports/{self.config.name}/index.html"
        self._plan: Plan | InputError | OSError
        try:
            self._plan = Plan(self.config)
        except (InputError, OSError) as error:
            self._plan = error  # kept until a job needs the plan: `report` works without data or plugins
        self._orders = self._write_orders()

    def command(self, wildcards: Any, threads: int) -> list[str]:
        """Snakemake reruns a job when a parameter changes, unless its function takes `threads`, as this one does."""
        return [sys.executable, "-P", "-m", "svmbench.workflow.job", str(self._orders)]

    def stamp(self, job: str) -> str:
        """An empty file that is named after all that a job depends on, for outputs whose names are fixed."""
        depends_on = {
            "aggregate": self._plan.fingerprint if isinstance(self._plan, Plan) else None,
            "draw": (self.config.report.model_dump(), package_hash("report")),
            "summarise": self.config.fail_on_failure,
            "archive": (self.config.archive.data, package_hash("audit")),
        }
        return f"{self.results}/work/{job}/{digest(depends_on[job])}"

    @property
    def node_sharing(self) -> dict[str, str]:
        return {"slurm_extra": "--exclusive"} if self.config.timing.exclusive else {}

    def title(self, wildcards: Any) -> str:
        return self._step(wildcards).title

    def minutes(self, wildcards: Any) -> int:
        return self._step(wildcards).minutes

    def memory_mb(self, wildcards: Any) -> int:
        return self._step(wildcards).memory_mb

    def inputs(self, wildcards: Any) -> dict[str, Any]:
        step = self._step(wildcards)
        return {"data": f"{self.results}/{step.data}", "cases": [f"{self.results}/{at}" for at in step.cases]}

    def everything(self, _: Any) -> list[str]:
        job = self._planned().aggregate
        return [f"{self.results}/{path}" for path in job.inputs]

    def _step(self, wildcards: Any) -> Step:
        # On a cluster, each job is planned again on its node.
        if (step := self._planned().steps.get(wildcards.key)) is None:
            _refuse(
                "The config, a plugin, a data file or a library has changed since this run began, "
                "or is different on this node. Start the run again."
            )
        return step

    def _planned(self) -> Plan:
        if not isinstance(self._plan, Plan):
            _refuse(self._plan)
        return self._plan

    def _write_orders(self) -> Path:
        """Tell each job what to do, in a file that a later run with another config leaves alone."""
        finishing = FinishingJob.model_validate(self.config, from_attributes=True)
        jobs: dict[str, tuple[str, Record]] = {name: (name, finishing) for name in ("draw", "summarise", "archive")}
        if isinstance(self._plan, Plan):
            jobs |= {key: (step.rule, step.job) for key, step in self._plan.steps.items()}
            jobs["aggregate"] = ("aggregate", self._plan.aggregate)
        text = json.dumps({key: (kind, job.model_dump(mode="json")) for key, (kind, job) in jobs.items()})
        path = ORDERS / f"{digest(text)}.json"
        if not path.exists():
            write_text(path, text)
        return path


def _refuse(error: Exception | str) -> NoReturn:
    """Snakemake would bury any other exception in a traceback."""
    print(f"svmbench: {error}\n", file=sys.stderr)
    sys.exit(2)
