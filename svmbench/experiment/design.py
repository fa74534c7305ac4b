"""The problems, jobs and rows that a config asks for. The workflow runs this list, and `verify` checks against it.

dataset → grid (one for each kernel: a `select` job) → problem (loss, split) → row (solver, target gap)
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from svmbench.config.schema import Config
from svmbench.config.sections import DatasetEntry, KernelSpec, Sampling, SelectionSettings
from svmbench.errors import InputError
from svmbench.experiment.records.manifest import Record
from svmbench.selection.scores import CLASSIFICATION_SCORES, REGRESSION_SCORES


class ProblemKey(NamedTuple):
    kernel: str
    loss: str
    split: int


class Grid(Record):
    """One kernel on one dataset: its problems, and the candidates that each is chosen from."""

    kernel: KernelSpec
    losses: tuple[str, ...]
    C: tuple[float, ...]
    epsilon: tuple[float, ...] = ()
    selection: SelectionSettings

    def problems(self, splits: int) -> list[ProblemKey]:
        return [ProblemKey(self.kernel.label, loss, split) for split in range(splits) for loss in self.losses]


@dataclass(frozen=True)
class Design:
    """One dataset's part of an experiment."""

    config: Config
    dataset: DatasetEntry

    @classmethod
    def each(cls, config: Config) -> dict[str, "Design"]:
        return {dataset.name: cls(config, dataset) for dataset in config.datasets}

    @property
    def sampling(self) -> Sampling:
        shared = self.config.model_dump(include=set(Sampling.model_fields))
        return Sampling.model_validate(shared | {"splits": self.dataset.splits or self.config.splits})

    @property
    def grids(self) -> list[Grid]:
        config, dataset = self.config, self.dataset
        Cs, losses = tuple(sorted(dataset.C or config.C)), config.losses_for(dataset)
        epsilons = tuple(sorted(dataset.epsilon or config.epsilon)) if "epsilon-insensitive" in losses else ()
        selection = config.selection.shared
        if selection.score not in (REGRESSION_SCORES if dataset.task == "regression" else CLASSIFICATION_SCORES):
            selection = selection.model_copy(update={"score": "auto"})  # it is meant for the other kind of dataset
        return [
            Grid(kernel=kernel, losses=losses, C=Cs, epsilon=epsilons, selection=selection)
            for kernel in config.kernels_for(dataset)
        ]

    def grid(self, kernel_label: str) -> Grid:
        for grid in self.grids:
            if grid.kernel.label == kernel_label:
                return grid
        raise InputError(f"The config gives {self.dataset.name} no kernel with the label {kernel_label!r}.")

    def problems(self, splits: int) -> list[ProblemKey]:
        return [problem for grid in self.grids for problem in grid.problems(splits)]

    def rows(self, splits: int) -> list[tuple[object, ...]]:
        """The key of each row of runs.csv: dataset, kernel, loss, split, solver and target gap."""
        combinations = product(self.config.solvers, self.problems(splits), self.targets)
        return [(self.dataset.name, *problem, solver.label, target) for solver, problem, target in combinations]

    @property
    def targets(self) -> tuple[float, ...]:
        return tuple(sorted(self.config.gaps, reverse=True))

    @property
    def study_size(self) -> int:
        """The problems of the two studies, at most."""
        studies = self.config.studies
        return len(self.grids) * (len(studies.sizes or ()) + len(studies.C or ()))


def penalties_for(loss: str, Cs: Iterable[float]) -> tuple[float, ...]:
    """Those that the loss has, in order: only the hinge has a hard margin."""
    return tuple(sorted(C for C in Cs if loss == "hinge" or math.isfinite(C)))
