"""The `select` job: for one dataset and kernel, choose each split's parameters and solve the reference."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from svmbench.config.sections import REFERENCE_SOLVER
from svmbench.core.arrays import Array, Matrix
from svmbench.core.kernels import Kernel
from svmbench.core.memory import memory_limit
from svmbench.data.dataset import Dataset
from svmbench.data.preprocessing import preprocess
from svmbench.errors import InputError
from svmbench.experiment.design import Grid, penalties_for
from svmbench.experiment.jobs import Choice, ProblemRecord, Selected, SelectJob
from svmbench.experiment.records.arrays import write_boundaries, write_solutions
from svmbench.experiment.records.rows import CvRow, kernel_columns
from svmbench.experiment.references import ReferenceSolver
from svmbench.experiment.splitting import SplitData
from svmbench.isolation import Worker
from svmbench.selection.folds import shuffled_folds, stratified_folds
from svmbench.selection.grids import DEFAULT_DEGREES, Search, default_gammas
from svmbench.selection.search import Selection, cross_validate
from svmbench.text import with_progress


def select(job: SelectJob, record: Path, solutions: Path, boundaries: Path, log: Path, data: Path) -> None:
    split_data = job.open(data)
    memory_mb = job.memory_mb(data)
    cases, cv = [], []
    log.write_bytes(b"")
    with memory_limit(memory_mb), write_solutions(solutions) as store:
        references = ReferenceSolver(split_data, job.reference_gap, job.grid.selection.seconds, store)
        title = f"{split_data.dataset.name}: selecting for {job.grid.kernel.label}"
        for _, loss, split in with_progress(job.grid.problems(len(split_data.splits)), lambda _: title):
            case, table = _choose(job, Validation(split_data, job.grid, split, loss), references, memory_mb, log)
            cases.append(case)
            cv += table
    write_boundaries(boundaries, references.boundaries)
    Selected(cases=cases, cv=cv, notes=references.notes).write(record)


def _choose(
    job: SelectJob, validation: Validation, references: ReferenceSolver, memory_mb: int, log: Path
) -> tuple[ProblemRecord, list[CvRow]]:
    split = validation.data.splits[validation.split]
    case = ProblemRecord(
        kernel=job.grid.kernel.label,
        loss=validation.loss,
        split=validation.split,
        n_train=len(split.train),
        n_test=len(split.test),
        n_features=validation.X.shape[1],
        task="regression" if validation.data.dataset.is_regression else "classification",
    )
    if validation.candidates == 1:
        return references.settle(case, validation.only_choice()), []
    settings = job.grid.selection
    if len(validation.rows) < case.n_train:
        references.notes.append(
            f"Parameters were selected on a sample of {len(validation.rows):,} of the "
            f"{case.n_train:,} training rows (`selection.max_rows`). Solvers were measured on all of them."
        )
    try:
        search = validation.search(job.selector.name, job.selector.params, settings.seconds)
        if job.selector.name == REFERENCE_SOLVER:
            selection = search()
        else:
            seconds = settings.seconds * validation.candidates * settings.folds
            selection = _search_in_worker(job, search, seconds, memory_mb, log)
    except Exception as error:  # one kernel that can't be used must not cost the others their results
        return case.failed(error), []
    if selection.balanced and not validation.is_balanced:
        references.notes.append(
            f"With the {case.kernel} kernel, the most accurate candidate did little more than guess the largest class, "
            "so balanced accuracy decided and the classes were given equal weight (the column `balanced`)."
        )
    timed_out = any(candidate.status == "timeout" for candidate in selection.candidates)
    choice = validation.choice(selection.best.kernel, selection.best.C, selection.best.epsilon, selection.balanced)
    case = references.settle(case.model_copy(update={"cut_off": timed_out}), choice)
    return case, validation.table(selection, job.selector.label)


def _search_in_worker(
    job: SelectJob, search: partial[Selection], seconds: float, memory_mb: int, log: Path
) -> Selection:
    """Any other solver may be a plugin, and so may hang or crash."""
    with Worker(job.selector.name, job.selector.params, job.plugins, 1, memory_mb, log) as worker:
        outcome = worker.call(search, (), seconds)
    if outcome.status != "finished":
        kind = MemoryError if outcome.status == "memory" else InputError
        raise kind(f"Cross-validation with {job.selector.label} failed: {outcome.message}")
    return outcome.value


@dataclass(frozen=True)
class Validation:
    data: SplitData
    grid: Grid
    split: int
    loss: str

    @cached_property
    def rows(self) -> Array:
        """The rows that are cross-validated on: the training rows, or a sample if there are too many."""
        selection = self.grid.selection
        return self.data.training_rows(self.split, selection.max_rows, least_per_class=selection.folds)

    @cached_property
    def X(self) -> Matrix:
        """All the training rows, which set the scale of the kernel's default grid."""
        train = self.data.splits[self.split].train
        return preprocess(self.data.dataset, train, train[:1])[0]

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        spec = self.grid.kernel
        defaults: dict[str, Any] = {}
        if Kernel(spec.kind).is_radial:
            defaults["gamma"] = default_gammas(self.X)
        if "degree" in Kernel(spec.kind).parameters:
            defaults["degree"] = DEFAULT_DEGREES
        kernels = (Kernel(spec.kind, **values).resolved(self.X) for values in spec.combinations(defaults))
        return tuple(dict.fromkeys(kernels))

    @property
    def Cs(self) -> tuple[float, ...]:
        return penalties_for(self.loss, self.grid.C)

    @property
    def epsilons(self) -> tuple[float, ...]:
        return self.grid.epsilon if self.loss == "epsilon-insensitive" else ()

    @property
    def is_balanced(self) -> bool:
        return self.data.sampling.class_weight == "balanced" and not self.data.dataset.is_regression

    @property
    def candidates(self) -> int:
        return len(self.kernels) * len(self.Cs) * (len(self.epsilons) or 1)

    def folds(self) -> list[tuple[Array, Array]]:
        dataset = self.data.dataset
        groups = None if dataset.groups is None else dataset.groups[self.rows]
        count, seed = self.grid.selection.folds, self.data.sampling.seed + self.split
        if dataset.is_regression:
            return shuffled_folds(len(self.rows), count, seed, groups)
        # By name, as the folds follow the order of the classes.
        return stratified_folds(np.array(dataset.classes)[dataset.labels[self.rows]], count, seed, groups)

    def search(self, solver: str, params: Mapping[str, Any], time_limit: float) -> partial[Selection]:
        """The cross-validation as a call that can be made here or sent to a worker."""
        selection = self.grid.selection
        search = Search(
            kernels=self.kernels,
            Cs=self.Cs,
            loss=self.loss,
            score=selection.score,
            rule=selection.rule,
            balanced=self.is_balanced,
            regression=self.data.dataset.is_regression,
            epsilons=self.epsilons,
            solver=solver,
            params=dict(params),
            time_limit=time_limit,
        )
        features = partial(_fold_features, self.data.dataset, self.rows)
        return partial(cross_validate, None, self.data.dataset.labels[self.rows], self.folds(), search, features)

    def choice(self, kernel: Kernel, C: float, epsilon: float | None, balanced: bool) -> Choice:
        parameters: dict[str, Any] = kernel_columns(kernel.parameters) | {
            "C": C,
            "epsilon": epsilon,
            "balanced": balanced,
        }
        return Choice(split=self.split, loss=self.loss, kind=kernel.kind, **parameters)

    def only_choice(self) -> Choice:
        return self.choice(self.kernels[0], self.Cs[0], next(iter(self.epsilons), None), self.is_balanced)

    def table(self, selection: Selection, solver_label: str) -> list[CvRow]:
        return [
            CvRow(
                dataset=self.data.dataset.name,
                kernel=self.grid.kernel.label,
                loss=self.loss,
                split=self.split,
                solver=solver_label,
                C=candidate.C,
                **kernel_columns(candidate.kernel.parameters),
                epsilon=candidate.epsilon,
                balanced=selection.balanced,
                measure=selection.measure,
                score=candidate.mean,
                support_fraction=candidate.support_fraction,
                score_std=candidate.std,
                status=candidate.status,
                chosen=(chosen := candidate.parameters == selection.best.parameters),
                on_edge=" ".join(selection.on_edge) if chosen else "",
            )
            for candidate in selection.candidates
        ]


def _fold_features(dataset: Dataset, rows: Array, train: Array, held_out: Array) -> tuple[Matrix, Matrix]:
    return preprocess(dataset, rows[train], rows[held_out])
