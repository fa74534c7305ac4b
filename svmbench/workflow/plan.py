"""The jobs that carry out an experiment's design.

A job's files are named by a hash of all that its results depend on: settings, the content of data files,
source code and library versions. So whatever has changed has a new name and is run, and the rest is found
finished, even after a change is undone or Snakemake's own records are lost.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svmbench import __version__
from svmbench.config.schema import NOT_MEASURED, Config
from svmbench.config.sections import REFERENCE_SOLVER, SEARCH_LIMITS, USUAL_SPLITS, KernelSpec, Limits, SolverSpec
from svmbench.core.kernels import Kernel
from svmbench.data.spec import is_url
from svmbench.errors import InputError, unknown
from svmbench.experiment.design import Design, Grid
from svmbench.experiment.fingerprints import Code, describe_solver, solver_code
from svmbench.experiment.jobs import AggregateJob, DatasetParts, Job, MeasureJob, PrepareJob, SelectJob, VaryJob
from svmbench.experiment.ownership import config_file_name
from svmbench.experiment.provenance import LOCATIONS, PublicNames, versions_of
from svmbench.experiment.records.manifest import SolverRecord
from svmbench.files import digest, file_hash, slug
from svmbench.solvers.discovery import find_solver, kernel_files, load_plugins, sources_needed_by
from svmbench.workflow.job import HOMES

START_UP_SECONDS = 300  # imports, compiling, and waiting for a core
READING_SECONDS = 1500  # a download included
RESULT_RULES = ("prepare", "select", "vary", "measure", "aggregate")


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

    def output(self, ending: str = "json") -> str:
        return f"work/{self.rule}/{self.key}.{ending}"


class Plan:
    """Making one checks the config against the plugins and the files, and raises InputError if it must."""

    def __init__(self, config: Config, file: Path | None = None) -> None:
        self.config = config
        self.steps: dict[str, Step] = {}
        self.rule_code = {rule: Code.of([HOMES[rule]]) for rule in RESULT_RULES}
        self._names = PublicNames()
        public_config, designs = self._names.config(config), Design.each(config)
        self._broken = load_plugins(config.plugins)
        kernels = dict.fromkeys(grid.kernel for design in designs.values() for grid in design.grids)
        self._kernels = {kernel: self._kernel_code(kernel) for kernel in kernels}
        self._selectors = [config.selector, SolverSpec.model_validate(REFERENCE_SOLVER)]
        self._records = {spec.label: self._describe(spec) for spec in (*self._selectors, *config.solvers)}
        self._solvers = {spec.name: solver_code(find_solver(spec.name)) for spec in (*self._selectors, *config.solvers)}
        datasets = {name: self._plan_dataset(design) for name, design in designs.items()}
        self.aggregate = self._plan_aggregate(public_config, config_file_name(file), datasets)

    @property
    def fingerprint(self) -> str:
        """Changes with anything that the results folder should show."""
        return digest(self.aggregate.model_dump_json(), self.rule_code["aggregate"].fingerprint)

    def _kernel_code(self, spec: KernelSpec) -> Code:
        try:
            parameters = Kernel(spec.kind).parameters
        except InputError as error:
            causes = [f"The plugin {plugin.source} could not be imported: {plugin.error}" for plugin in self._broken]
            raise InputError("\n".join([str(error), *causes])) from None
        for name in spec.given.keys() - parameters.keys():
            raise unknown(f"parameter of the {spec.kind} kernel:", name, parameters)
        return Code.of(files=kernel_files(spec.kind))

    def _describe(self, spec: SolverSpec) -> SolverRecord:
        record = describe_solver(find_solver(spec.name), spec.params)
        swept = {name: spec.params[name] for name in spec.swept}
        return record.model_copy(update={"sweep_of": spec.sweep_of, "swept": swept})

    def _plan_dataset(self, design: Design) -> DatasetParts:
        prepared = self._plan_prepare(design)
        groups = [[self._plan_select(design, prepared, grid) for grid in design.grids]]
        if design.study_size:
            groups.append([self._plan_vary(design, prepared, groups[0])])
        return DatasetParts(
            files={self._names.of(path): content for path, content in prepared.job.files.items()},
            prepared=prepared.output(),
            cases=[step.output() for group in groups for step in group],
            measured=[
                self._plan_measure(design, prepared, group, solver).output()
                for group in groups
                for solver in self.config.solvers
            ],
        )

    def _plan_prepare(self, design: Design) -> Step:
        dataset = design.dataset.spec
        for path in dataset.files():
            if not path.is_file():
                raise InputError(f"Dataset {dataset.name!r}: there is no file {str(path)!r}.")
        files = {str(path): file_hash(path) for path in dataset.files()}
        job = PrepareJob.of(self.config, files=files, sampling=design.sampling, dataset=dataset)
        # A file counts by its content and by its name, which tells its format, but not by its folder.
        places = {key: at if is_url(at) else Path(at).name for key in LOCATIONS if (at := getattr(dataset, key))}
        source = dataset.model_dump(mode="json") | places, list(files.values())
        return self._add("prepare", design, "", f"Reading {dataset.name}", job, source, READING_SECONDS)

    def _plan_select(self, design: Design, prepared: Step, grid: Grid) -> Step:
        config, label = self.config, grid.kernel.label
        shared, identity = self._solving(design, self._selectors, [grid], Limits(memory_mb=config.limits.memory_mb))
        job = SelectJob.of(config, **shared, grid=grid, reference_gap=_reference_gap(min(config.gaps)))
        # A whole grid seldom takes as long as a few fits that run into their limit.
        seconds = len(grid.problems(design.sampling.splits or USUAL_SPLITS)) * 5 * config.selection.seconds
        title = f"Selecting parameters for {design.dataset.name} with {label}"
        return self._add("select", design, label, title, job, identity, seconds, prepared)

    def _plan_vary(self, design: Design, prepared: Step, selected: list[Step]) -> Step:
        config = self.config
        shared, identity = self._solving(
            design, self._selectors, design.grids, Limits(memory_mb=config.limits.memory_mb)
        )
        job = VaryJob.of(
            config,
            **shared,
            reference_gap=_reference_gap(config.studies.gap),
            reference_seconds=config.selection.seconds,
        )
        seconds = design.study_size * 2 * config.selection.seconds
        title = f"Setting the studies on {design.dataset.name}"
        return self._add("vary", design, "studies", title, job, identity, seconds, prepared, selected)

    def _plan_measure(self, design: Design, prepared: Step, cases: list[Step], solver: SolverSpec) -> Step:
        config, is_study = self.config, cases[0].rule == "vary"
        validates = config.selection.solver == "each" and not is_study
        shared, identity = self._solving(design, [solver], design.grids, config.limits)
        job = MeasureJob.of(
            config,
            **shared,
            solver=solver.model_copy(update={"params": self._records[solver.label].params}),
            gaps=(config.studies.gap,) if is_study else design.targets,
            own_grids=tuple(design.grids) if validates else (),
        )
        problems = design.study_size if is_study else len(design.problems(design.sampling.splits or USUAL_SPLITS))
        # Each search may overrun by one attempt, and the rows' certificates come on top.
        searching = 2 * (len(job.gaps) + 2) * (SEARCH_LIMITS + 1) * config.limits.seconds_for(math.inf)
        seconds = problems * (searching + validates * config.selection.seconds)
        title = f"Measuring {solver.label} on {design.dataset.name}" + (" for the studies" if is_study else "")
        return self._add("measure", design, solver.label, title, job, identity, seconds, prepared, cases)

    def _plan_aggregate(self, config: dict[str, Any], file: str, datasets: dict[str, DatasetParts]) -> AggregateJob:
        code = [*self.rule_code.values(), *self._kernels.values(), *self._solvers.values()]
        # Where the data is doesn't count, as its content does.
        settings = {key: value for key, value in config.items() if key not in (*NOT_MEASURED, "datasets")}
        designs = Design.each(self.config).values()
        grids = [part.model_dump(mode="json") for design in designs for part in (design.sampling, *design.grids)]
        # A solver's file may hold others too, whose libraries this run doesn't use.
        used: list[Code | SolverRecord] = [*self.rule_code.values(), *self._kernels.values(), *self._records.values()]
        versions = {name: version for part in used for name, version in part.versions.items()}
        versions |= {"svmbench": __version__} | versions_of(["snakemake"])
        return AggregateJob.of(
            self.config,
            config_file=file,
            config=config,
            inputs_hash=digest(settings, grids, [part.source_hash for part in code]),
            versions={name: versions[name] for name in sorted(versions, key=str.lower)},
            datasets=datasets,
            solvers={solver.label: self._published(self._records[solver.label]) for solver in self.config.solvers},
            plugins={self._names.of(path): content for part in code for path, content in part.users_files.items()},
            solutions=[step.output("solutions.npz") for step in self.steps.values() if step.rule != "prepare"],
            boundaries=[
                step.output("boundaries.npz") for step in self.steps.values() if step.rule in ("select", "vary")
            ],
            originals=self._names.originals,
        )

    def _published(self, record: SolverRecord) -> SolverRecord:
        return record.model_copy(update={key: self._names.params(getattr(record, key)) for key in ("params", "swept")})

    def _add(
        self,
        rule: str,
        design: Design,
        part: str,
        title: str,
        job: Job,
        identity: Any,
        seconds: float,
        prepared: Step | None = None,
        cases: Sequence[Step] = (),
    ) -> Step:
        """`identity` is what the results depend on beyond the job's settings, its rule's code and its inputs."""
        settings = job.model_dump(mode="json", exclude={"files", "plugins", "dataset"})
        data, records = prepared.output("npz") if prepared else "", tuple(step.output() for step in cases)
        everything = digest(settings, identity, self.rule_code[rule].fingerprint, data, records)
        key = ".".join([slug(design.dataset.name), slug(part or rule), everything])
        minutes = math.ceil((START_UP_SECONDS + seconds) / 60)
        self.steps[key] = step = Step(rule, key, title, job, data, records, minutes)
        return step

    def _solving(
        self, design: Design, solvers: list[SolverSpec], grids: list[Grid], limits: Limits
    ) -> tuple[dict[str, Any], list[str]]:
        """What every job that runs these solvers on these kernels is told, and the identity of their code."""
        code = [*(self._solvers[solver.name] for solver in solvers), *(self._kernels[grid.kernel] for grid in grids)]
        sources = (source for solver in solvers for source in sources_needed_by(solver.name))
        shared = {
            "files": {path: content for part in code for path, content in part.files.items()},
            "plugins": tuple(dict.fromkeys(source.location for source in sources if source.is_file)),
            "sampling": design.sampling,
            "limits": limits,
        }
        return shared, [part.fingerprint for part in code]


def _reference_gap(target: float) -> float:
    """Tight enough to add next to nothing to a suboptimality, and the same for all the usual targets."""
    return max(min(target / 100, 1e-8), 1e-12)
