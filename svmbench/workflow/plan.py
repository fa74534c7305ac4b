"""Every job that a config asks for.

A job's files are named by a hash of all that its results depend on: settings, the content of data files,
source code and library versions. So whatever has changed has a new name and is run, and the rest is found
finished, even after a change is undone or Snakemake's own records are lost.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmbench.config.schema import Config
from svmbench.config.sections import REFERENCE_SOLVER, SEARCH_LIMITS, KernelSpec, Limits, SolverSpec
from svmbench.core.memory import MEGABYTE
from svmbench.data.spec import DatasetSpec, is_url
from svmbench.errors import InputError
from svmbench.experiment.fingerprints import package_hash
from svmbench.experiment.jobs import (
    AggregateJob,
    DatasetParts,
    Grid,
    Job,
    MeasureJob,
    PrepareJob,
    SelectJob,
    VaryJob,
)
from svmbench.experiment.provenance import LOCATIONS, PublicNames, versions_of
from svmbench.files import digest, file_hash, slug
from svmbench.workflow.dependencies import (
    AGGREGATE_CODE,
    MEASURE_CODE,
    PREPARE_CODE,
    SELECT_CODE,
    Code,
    kernel_code,
    solver_code,
)

JOB_OVERHEAD_MB = 1000
START_UP_SECONDS = 300  # imports, compiling, and waiting for a core
READING_SECONDS = 1500  # a download included
# Settings that change no measurement. Where the data and the plugins are is covered by their content.
NOT_IN_THE_ID = {"name", "datasets", "plugins", "report", "archive", "fail_on_failure"}


@dataclass(frozen=True)
class Step:
    """One job. Its paths start from the results folder."""

    rule: str
    key: str
    title: str
    job: Job
    data: str
    cases: tuple[str, ...]
    minutes: int
    memory_mb: int

    def output(self, ending: str = "json") -> str:
        return f"work/{self.rule}/{self.key}.{ending}"


class Plan:
    """Making one checks the config against the plugins and the files, and raises InputError if it must."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.steps: dict[str, Step] = {}
        self._names = PublicNames()
        public_config = self._names.config(config)
        kernels = dict.fromkeys(kernel for dataset in config.datasets for kernel in config.kernels_for(dataset))
        self._kernels = {kernel.label: kernel_code(kernel, config.plugins) for kernel in kernels}
        self._solvers = {solver.label: solver_code(solver, config.plugins) for solver in config.solvers}
        selectors = (config.selector, SolverSpec.model_validate(REFERENCE_SOLVER))
        self._selecting_code = [solver_code(solver, config.plugins)[0] for solver in selectors]
        datasets = {dataset.name: self._plan_dataset(dataset) for dataset in config.datasets}
        self.aggregate = self._plan_aggregate(public_config, datasets)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that the results folder should show."""
        return digest(self.aggregate.model_dump_json(), package_hash(*AGGREGATE_CODE))

    def _plan_dataset(self, dataset: DatasetSpec) -> DatasetParts:
        prepared, kernels = self._plan_prepare(dataset), self.config.kernels_for(dataset)
        groups = [[self._plan_select(dataset, prepared, kernel) for kernel in kernels]]
        if self.config.studies.problems_per_kernel:
            groups.append([self._plan_vary(dataset, prepared, groups[0])])
        return DatasetParts(
            files={self._names.of(path): content for path, content in prepared.job.files.items()},
            prepared=prepared.output(),
            cases=[step.output() for group in groups for step in group],
            measured=[
                self._plan_measure(dataset, prepared, group, solver).output()
                for group in groups
                for solver in self.config.solvers
            ],
        )

    def _plan_prepare(self, dataset: DatasetSpec) -> Step:
        for path in dataset.files():
            if not path.is_file():
                raise InputError(f"Dataset {dataset.name!r}: there is no file {str(path)!r}.")
        files = {str(path): file_hash(path) for path in dataset.files()}
        job = PrepareJob(files=files, sampling=self.config.sampling, dataset=dataset)
        # A file counts by its content and by its name, which tells its format, but not by its folder.
        places = {key: at if is_url(at) else Path(at).name for key in LOCATIONS if (at := getattr(dataset, key))}
        source = dataset.model_dump(mode="json") | places, list(files.values())
        identity = source, package_hash(*PREPARE_CODE), versions_of(["numpy", "scipy"])
        return self._add("prepare", dataset, "", f"Reading {dataset.name}", job, identity, READING_SECONDS)

    def _plan_select(self, dataset: DatasetSpec, prepared: Step, kernel: KernelSpec) -> Step:
        config, code = self.config, [self._kernels[kernel.label], *self._selecting_code]
        job = SelectJob(
            **self._solving(code, Limits(memory_mb=config.limits.memory_mb)),
            selector=config.selector,
            grid=self._grid(kernel),
            losses=config.loss,
            reference_gap=_reference_gap(min(config.gaps)),
        )
        identity = [part.fingerprint for part in code], package_hash(*SELECT_CODE), versions_of(["numba"])
        # A whole grid seldom takes as long as a few fits that run into their limit.
        seconds = config.problems_per_kernel * 5 * config.selection.seconds
        title = f"Selecting parameters for {dataset.name} with {kernel.label}"
        return self._add("select", dataset, kernel.label, title, job, identity, seconds, prepared)

    def _plan_vary(self, dataset: DatasetSpec, prepared: Step, selected: list[Step]) -> Step:
        config, code = self.config, [*self._kernels.values(), *self._selecting_code]
        job = VaryJob(
            **self._solving(code, Limits(memory_mb=config.limits.memory_mb)),
            studies=config.studies,
            reference_gap=_reference_gap(config.studies.gap),
            reference_seconds=config.selection.seconds,
        )
        seconds = len(selected) * config.studies.problems_per_kernel * 2 * config.selection.seconds
        title = f"Setting the studies on {dataset.name}"
        return self._add("vary", dataset, "studies", title, job, None, seconds, prepared, selected)

    def _plan_measure(self, dataset: DatasetSpec, prepared: Step, cases: list[Step], solver: SolverSpec) -> Step:
        config, (code, record) = self.config, self._solvers[solver.label]
        kernels, is_study = config.kernels_for(dataset), cases[0].rule == "vary"
        validates = config.selection.solver == "each" and not is_study
        job = MeasureJob(
            **self._solving([code, *self._kernels.values()], config.limits),
            solver=solver.model_copy(update={"params": record.params}),
            gaps=(config.studies.gap,) if is_study else tuple(sorted(config.gaps, reverse=True)),
            timing=config.timing,
            own_grids=tuple(map(self._grid, kernels)) if validates else (),
        )
        problems = len(kernels) * (config.studies if is_study else config).problems_per_kernel
        # The search may overrun by one attempt, and the rows' certificates come on top.
        each = 2 * (SEARCH_LIMITS + 1) * config.limits.seconds_for(math.inf) + validates * config.selection.seconds
        title = f"Measuring {solver.label} on {dataset.name}" + (" for the studies" if is_study else "")
        identity = code.fingerprint, package_hash(*MEASURE_CODE)
        return self._add("measure", dataset, solver.label, title, job, identity, problems * each, prepared, cases)

    def _plan_aggregate(self, public_config: dict[str, Any], datasets: dict[str, DatasetParts]) -> AggregateJob:
        code = [*self._kernels.values(), *self._selecting_code, *(code for code, _ in self._solvers.values())]
        settings = {key: value for key, value in public_config.items() if key not in NOT_IN_THE_ID}
        own_code = package_hash(*PREPARE_CODE, *SELECT_CODE, *MEASURE_CODE)
        return AggregateJob(
            config=public_config,
            inputs_hash=digest(settings, [part.source_hash for part in code], own_code),
            datasets=datasets,
            solvers={
                label: record.model_copy(update={"params": self._names.params(record.params)})
                for label, (_, record) in self._solvers.items()
            },
            plugins={self._names.of(path): content for part in code for path, content in part.files.items()},
            solutions=[step.output("solutions.npz") for step in self.steps.values() if step.rule != "prepare"],
            boundaries=[step.output("boundaries.npz") for step in self.steps.values() if step.rule == "select"],
            originals=self._names.originals,
        )

    def _add(
        self,
        rule: str,
        dataset: DatasetSpec,
        part: str,
        title: str,
        job: Job,
        identity: Any,
        seconds: float,
        prepared: Step | None = None,
        cases: Sequence[Step] = (),
    ) -> Step:
        """`identity` is what the results depend on beyond the job's settings and its inputs."""
        settings = job.model_dump(mode="json", exclude={"files", "plugins", "dataset"})
        data, records = prepared.output("npz") if prepared else "", tuple(step.output() for step in cases)
        key = ".".join([slug(dataset.name), slug(part or rule), digest(settings, identity, data, records)])
        minutes = math.ceil((START_UP_SECONDS + seconds) / 60)
        data_mb = sum(path.stat().st_size for path in dataset.files()) / MEGABYTE
        memory_mb = self.config.limits.memory_for(data_mb) + JOB_OVERHEAD_MB
        self.steps[key] = step = Step(rule, key, title, job, data, records, minutes, memory_mb)
        return step

    def _solving(self, code: list[Code], limits: Limits) -> dict[str, Any]:
        return {
            "files": {path: content for part in code for path, content in part.files.items()},
            "plugins": tuple(dict.fromkeys(plugin for part in code for plugin in part.plugins)),
            "sampling": self.config.sampling,
            "limits": limits,
        }

    def _grid(self, kernel: KernelSpec) -> Grid:
        return Grid(kernel=kernel, C=tuple(sorted(self.config.C)), selection=self.config.selection.shared)


def _reference_gap(target: float) -> float:
    """Tight enough to add next to nothing to a suboptimality, and the same for all the usual targets."""
    return max(min(target / 100, 1e-8), 1e-12)
