"""An experiment's config, checked as far as it can be without reading data or loading plugins."""

import math
import re
from collections import Counter
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from svmbench.config.sections import (
    Archive,
    AsList,
    DatasetEntry,
    Gap,
    KernelSpec,
    Label,
    Limits,
    OneOrMore,
    Penalty,
    Positive,
    ReportSettings,
    Sampling,
    Section,
    SelectionSettings,
    Several,
    SolverSpec,
    Studies,
    Timing,
    Width,
)
from svmbench.core.losses import LOSSES, REGRESSION_LOSSES
from svmbench.core.problem import penalty
from svmbench.errors import InputError, unknown
from svmbench.selection.grids import DEFAULT_CS, DEFAULT_EPSILONS, DEFAULT_REGRESSION_CS

# Settings that change no measurement. Plugins count by their content, wherever they are.
NOT_MEASURED = {"name", "plugins", "report", "archive", "solutions_mb", "fail_on_failure"}


class _Nus(Section):
    nu: Several[float]


class Config(Sampling):
    name: Label = "experiment"
    datasets: OneOrMore[DatasetEntry]
    kernels: OneOrMore[KernelSpec] = Field(default=["linear", "poly", "rbf"], validate_default=True)
    C: Several[Penalty] = tuple(DEFAULT_CS)
    epsilon: Several[Width] = DEFAULT_EPSILONS
    loss: Several[str] = ("hinge",)
    solvers: OneOrMore[SolverSpec] = Field(
        default=["interior-point", "osqp", "smo", "subgradient", "libsvm"], validate_default=True
    )
    selection: SelectionSettings = SelectionSettings()
    gaps: Several[Gap] = (1e-2, 1e-4, 1e-6)
    limits: Limits = Limits()
    timing: Timing = Timing()
    studies: Studies = Studies()
    plugins: Annotated[tuple[str, ...], AsList] = ("plugins",)
    report: ReportSettings = ReportSettings()
    archive: Archive = Archive()
    solutions_mb: Positive | None = None
    fail_on_failure: bool = False

    @property
    def selector(self) -> SolverSpec:
        """The solver that chooses the parameters: one of `solvers` by its label, or any by its name."""
        wanted = self.selection.shared.solver
        labelled = (solver for solver in self.solvers if solver.label == self.selection.solver)
        return next(labelled, SolverSpec.model_validate(wanted))

    def kernels_for(self, dataset: DatasetEntry) -> tuple[KernelSpec, ...]:
        """A dataset that is a kernel matrix has that kernel and no other."""
        listed = dataset.kernels or self.kernels
        fitting = tuple(kernel for kernel in listed if (kernel.kind == "precomputed") == dataset.precomputed)
        return fitting or ((KernelSpec.model_validate("precomputed"),) if dataset.precomputed else ())

    def losses_for(self, dataset: DatasetEntry) -> tuple[str, ...]:
        """Those listed that suit its task, or else the task's usual loss."""
        known, usual = (REGRESSION_LOSSES, "epsilon-insensitive") if dataset.task == "regression" else (LOSSES, "hinge")
        return tuple(loss for loss in self.loss if loss in known) or (usual,)

    @model_validator(mode="before")
    @classmethod
    def _translate_penalty(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "gamma" in given:
            raise InputError(
                "The slack penalty, which some texts call gamma, is `C` here. "
                "A kernel's gamma goes with the kernel: `kernels: [{kind: rbf, gamma: 0.1}]`."
            )
        if "nu" not in given:
            return given
        rest = dict(given)
        nus = _Nus(nu=rest.pop("nu")).nu
        return rest | {"C": [penalty(rest.get("C"), nu) for nu in nus]}

    @field_validator("name")
    @classmethod
    def _name_is_a_folder(cls, name: str) -> str:
        if not re.fullmatch(r"\w([\w .+-]{0,98}\w)?", name):
            raise InputError(
                f"{name!r} can't name a folder: use up to 100 letters, digits, spaces and `_.+-`, "
                "with a letter or digit at each end."
            )
        return name

    @field_validator("loss")
    @classmethod
    def _losses_exist(cls, losses: tuple[str, ...]) -> tuple[str, ...]:
        for loss in set(losses) - {*LOSSES, *REGRESSION_LOSSES}:
            raise unknown("loss", loss, {*LOSSES, *REGRESSION_LOSSES})
        return losses

    @field_validator("solvers")
    @classmethod
    def _expand_sweeps(cls, solvers: tuple[SolverSpec, ...]) -> tuple[SolverSpec, ...]:
        return tuple(variant for solver in solvers for variant in solver.variants())

    @model_validator(mode="after")
    def _fill_regression_grids(self) -> Self:
        """Regression has its own default values of C, which are written into its datasets."""
        if "C" not in self.model_fields_set:
            own = {"C": DEFAULT_REGRESSION_CS}
            filled = (d.model_copy(update=own) if d.task == "regression" and not d.C else d for d in self.datasets)
            object.__setattr__(self, "datasets", tuple(filled))
        return self

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        _require_distinct("datasets", "name", [dataset.name for dataset in self.datasets])
        for kernels in filter(None, [self.kernels, *(dataset.kernels for dataset in self.datasets)]):
            _require_distinct("kernels", "label", [kernel.label for kernel in kernels])
        _require_distinct("solvers", "label", labels := [solver.label for solver in self.solvers])
        for label in set(self.report.solvers or ()) - set(labels):
            raise unknown("solver in `report.solvers`:", label, labels)
        for dataset in self.datasets:
            if (dataset.C or self.C) == (math.inf,) and self.losses_for(dataset) != ("hinge",):
                raise InputError("C = inf is the hard margin, which only the hinge loss has. Add a finite C.")
        for loss in set(self.loss).difference(["hinge"], *map(self.losses_for, self.datasets)):
            task = "classification" if loss in LOSSES else "regression"
            raise InputError(f"The {loss} loss is for {task}, but no dataset has `task: {task}`.")
        used = [self.kernels_for(dataset) for dataset in self.datasets]
        is_listed = any(kernel.kind == "precomputed" for kernel in self.kernels)
        if not all(used) or (is_listed and not any(dataset.precomputed for dataset in self.datasets)):
            raise InputError(
                "The `precomputed` kernel is for a dataset that is a kernel matrix. "
                "Say so with `precomputed: true` on the dataset."
            )
        return self


def _require_distinct(what: str, key: str, names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} {what} are called {name!r}. Give each its own `{key}`.")
