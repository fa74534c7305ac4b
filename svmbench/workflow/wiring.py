"""What the rules in rules.smk ask about an experiment."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from svmbench.audit.archive import require_own_archive
from svmbench.config.loading import YAML_SUFFIXES, parse_config, read_yaml
from svmbench.core.memory import MEGABYTE
from svmbench.errors import InputError
from svmbench.experiment.fingerprints import Code
from svmbench.experiment.jobs import JOB_OVERHEAD_MB
from svmbench.experiment.ownership import require_own_results
from svmbench.experiment.records.checksums import FILES, MANIFEST
from svmbench.experiment.records.manifest import Record
from svmbench.files import digest, write_text
from svmbench.isolation.slots import require_fork
from svmbench.report.folder import require_no_foreign_files
from svmbench.workflow.finishing import FinishingJob
from svmbench.workflow.launching import STATE
from svmbench.workflow.plan import Plan, Step


class Experiment:
    def __init__(self, given: Mapping[str, Any], config_files: Sequence[Path | str] | None) -> None:
        self._file = file = Path(config_files[-1]) if config_files else None
        try:
            require_fork()
            if file and file.suffix.lower() in YAML_SUFFIXES and file.is_file():
                read_yaml(file)  # Snakemake's own reading lets a repeated key through
            self.config = parse_config(given, file.stem if file else None)
        except InputError as error:
            _refuse(error)
        self.results = f"results/{self.config.name}"
        self.page = f"reports/{self.config.name}/index.html"
        self.archive = f"archives/{self.config.name}.zip"
        self.other_files = [f"{self.results}/{name}" for name in FILES if name not in (MANIFEST, "runs.csv")]
        self._root = Path()
        self._plan: Plan | InputError | OSError
        try:
            self._plan = Plan(self.config, file)
        except (InputError, OSError) as error:
            self._plan = error  # kept until a job needs the plan: `report` works without data or plugins
        self._orders = self._write_orders()

    def locate(self, manifest: str) -> None:
        """Learn where Snakemake puts the outputs, which a module's `prefix` moves."""
        self._root = Path(manifest).parents[2]

    def command(self, wildcards: Any, threads: int) -> list[str]:
        """Snakemake reruns a job when a parameter changes, unless its function takes `threads`, as this one does."""
        return [sys.executable, "-P", "-m", "svmbench.workflow.job", str(self._orders)]

    def stamp(self, job: str) -> str:
        """An empty file that is named after all that a job depends on, for outputs whose names are fixed."""
        depends_on = {
            "aggregate": self._plan.fingerprint if isinstance(self._plan, Plan) else None,
            "draw": (self.config.report.model_dump(), self._finishing_code),
            "summarise": self.config.fail_on_failure,
            "archive": (self.config.archive.data, self._finishing_code),
        }
        return f"{self.results}/work/{job}/{digest(depends_on[job])}"

    @property
    def node_sharing(self) -> dict[str, str]:
        return {"slurm_extra": "--exclusive"} if self.config.timing.exclusive else {}

    def title(self, wildcards: Any) -> str:
        return self._step(wildcards).title

    def priority(self, wildcards: Any) -> float:
        """The longest jobs should start first. A solver that isn't ours often has to be killed, and tried again."""
        label = self._step(wildcards).job.solver.label  # type: ignore[attr-defined]
        return 0 if self._planned().aggregate.solvers[label].origin == "svmbench" else 0.5

    def minutes(self, wildcards: Any) -> int:
        return self._step(wildcards).minutes

    def memory_mb(self, wildcards: Any, input: Any) -> int:
        """From the prepared data, as the job's own limit is. Snakemake asks again once that file is there."""
        job = self._step(wildcards).job
        files = [input.data] if input else job.files
        return (
            self.config.limits.memory_for(sum(Path(file).stat().st_size for file in files) / MEGABYTE) + JOB_OVERHEAD_MB
        )

    def inputs(self, wildcards: Any) -> dict[str, Any]:
        step = self._step(wildcards)
        return {"data": f"{self.results}/{step.data}", "cases": [f"{self.results}/{at}" for at in step.cases]}

    def everything(self, _: Any) -> list[str]:
        """Snakemake asks for this before it starts any job, which is the time to see that nothing would be lost."""
        job = self._planned().aggregate
        _checked(require_own_results, self._root / self.results, self.config, self._file)
        _checked(require_no_foreign_files, (self._root / self.page).parent)
        return [f"{self.results}/{path}" for path in job.inputs]

    def before_archiving(self, _: Any) -> list[str]:
        _checked(require_own_archive, self._root / self.archive, self.config.name)
        return []

    @cached_property
    def _finishing_code(self) -> str:
        return Code.of([FinishingJob.__module__]).fingerprint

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
        finishing = FinishingJob.of(self.config)
        jobs: dict[str, tuple[str, Record]] = {name: (name, finishing) for name in ("draw", "summarise", "archive")}
        code = {}
        if isinstance(self._plan, Plan):
            jobs |= {key: (step.rule, step.job) for key, step in self._plan.steps.items()}
            jobs["aggregate"] = ("aggregate", self._plan.aggregate)
            code = {rule: own.files for rule, own in self._plan.rule_code.items()}
        orders = {key: (rule, job.model_dump(mode="json")) for key, (rule, job) in jobs.items()}
        text = json.dumps({"jobs": orders, "code": code})
        path = STATE / f"{digest(text)}.json"
        if not path.exists():
            write_text(path, text)
        return path


def _checked(require: Callable[..., None], *arguments: Any) -> None:
    try:
        require(*arguments)
    except InputError as error:
        _refuse(error)


def _refuse(error: Exception | str) -> NoReturn:
    """Snakemake would bury any other exception in a traceback."""
    print(f"svmbench: {error}\n", file=sys.stderr)
    sys.exit(2)
