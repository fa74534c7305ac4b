"""What each job is told, and what it hands on to the next, as JSON. Planning imports this, so it loads no solver."""

import math
import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from svmbench.config.schema import Config
from svmbench.config.sections import (
    Limits,
    Sampling,
    SolverSpec,
    Studies,
    Timing,
)
from svmbench.core.kernels import Kernel
from svmbench.core.memory import MEGABYTE, total_bytes
from svmbench.data.dataset import Dataset
from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError
from svmbench.experiment.design import Grid
from svmbench.experiment.provenance import Surroundings
from svmbench.experiment.records.manifest import Record, SolverRecord
from svmbench.experiment.records.rows import (
    KERNEL_PARAMETERS,
    PARAMETERS,
    AttemptRow,
    CounterRow,
    CvRow,
    RunRow,
    TraceRow,
)
from svmbench.experiment.splitting import SplitData
from svmbench.files import require_unchanged, write_text
from svmbench.solvers.discovery import load_plugins

JOB_OVERHEAD_MB = 1000  # the libraries and the data, beside the fit


class Orders(Record):
    @classmethod
    def of(cls, config: Config, /, **given: Any) -> Self:
        """A field that is named after a key of the config is filled from it, unless it is given."""
        return cls(**{name: getattr(config, name) for name in cls.model_fields if hasattr(config, name)} | given)


class Job(Orders):
    """`files` maps the user's files that the job reads to the hashes that they had when it was planned."""

    files: dict[str, str]
    sampling: Sampling

    def require_unchanged_files(self) -> None:
        require_unchanged(self.files)


class PrepareJob(Job):
    dataset: DatasetSpec


class SolvingJob(Job):
    plugins: tuple[str, ...]
    limits: Limits

    def open(self, data: Path) -> SplitData:
        """The prepared dataset, once the plugins' kernels have been registered."""
        self.require_unchanged_files()
        load_plugins(self.plugins)
        return SplitData(Dataset.open(data), self.sampling)

    def memory_mb(self, data: Path) -> int:
        total_mb = total_bytes() / MEGABYTE
        # Slurm gives each job the memory that it asked for. Anywhere else, two jobs share what there is.
        usable_mb = total_mb - JOB_OVERHEAD_MB if "SLURM_JOB_ID" in os.environ else total_mb / 2
        return self.limits.memory_for(data.stat().st_size / MEGABYTE, max(usable_mb, total_mb / 2))


class SelectJob(SolvingJob):
    selector: SolverSpec
    grid: Grid
    reference_gap: float


class VaryJob(SolvingJob):
    studies: Studies
    reference_gap: float
    reference_seconds: float


class MeasureJob(SolvingJob):
    solver: SolverSpec
    gaps: tuple[float, ...]
    timing: Timing
    own_grids: tuple[Grid, ...] = ()  # with `selection.solver: each`


class DatasetParts(Record):
    files: dict[str, str]
    prepared: str
    cases: list[str]
    measured: list[str]


class AggregateJob(Orders):
    """Its paths start from the results folder. All but `originals` is fit to publish."""

    config_file: str
    config: dict[str, Any]
    inputs_hash: str
    versions: dict[str, str]
    datasets: dict[str, DatasetParts]
    solvers: dict[str, SolverRecord]
    plugins: dict[str, str]
    solutions: list[str]
    solutions_mb: float | None
    boundaries: list[str]
    originals: dict[str, str]

    @property
    def inputs(self) -> list[str]:
        records = [path for parts in self.datasets.values() for path in (parts.prepared, *parts.cases, *parts.measured)]
        return [*records, *self.solutions, *self.boundaries]


TableName = Literal["runs", "scaling", "path"]


class Choice(Record):
    """The parameters of one problem. `rows`, if given, is the size of a sample of the training rows."""

    split: int
    loss: str
    C: float
    kind: str
    gamma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    epsilon: float | None = None
    balanced: bool = False  # every class has the same total weight
    rows: int | None = None

    @property
    def kernel(self) -> Kernel:
        return Kernel(self.kind, **self.model_dump(include=set(KERNEL_PARAMETERS), exclude_none=True))


class ProblemRecord(Record):
    """A problem that is ready to be measured, or the reason why it could not be set."""

    table: TableName = "runs"
    kernel: str
    loss: str
    split: int
    n_train: int
    n_test: int
    n_features: int
    choice: Choice | None = None
    task: str = "classification"
    facts: dict[str, Any] = Field(default_factory=dict)  # see `assessment.facts_of`
    failure: tuple[Literal["memory", "error"], str] | None = None
    reference_dual: float | None = None
    constant_primal: float = math.inf
    reference_solution: str = ""
    cut_off: bool = False

    def __str__(self) -> str:
        place = f"split {self.split}" if self.table == "runs" else f"{self.table} study"
        return f"{self.kernel}, {self.loss} loss, {place}"

    def columns(self) -> dict[str, Any]:
        """Those of runs.csv that are the same for every solver and target."""
        own = self.model_dump(include=set(RunRow.__dataclass_fields__) - {"cut_off"})
        return own | self.facts | (self.choice.model_dump(include={*PARAMETERS, "balanced"}) if self.choice else {})

    def failed(self, error: Exception) -> Self:
        status = "memory" if isinstance(error, MemoryError) else "error"
        cause = error if isinstance(error, InputError | MemoryError) else f"{type(error).__name__}: {error}"
        message = f"No solver could be given this problem. {cause}"
        return self.model_copy(update={"failure": (status, message)})


class Output(Record):
    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json())

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())


class Prepared(Output):
    summary: dict[str, Any]
    hash: str
    splits_hash: str
    grouped: bool


class Selected(Output):
    cases: list[ProblemRecord]
    cv: list[CvRow]
    notes: list[str]


class Measurements(Output):
    rows: list[tuple[TableName, RunRow]]
    attempts: list[AttemptRow]
    trace: list[TraceRow] = Field(default_factory=list)
    counters: list[CounterRow] = Field(default_factory=list)
    cv: list[CvRow]
    surroundings: Surroundings
