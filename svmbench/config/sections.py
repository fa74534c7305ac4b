"""The sections of a config. docs/configuration.md describes each key."""

import json
import math
import re
from itertools import product
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from svmbench.data.spec import DatasetSpec
from svmbench.errors import InputError

Item = TypeVar("Item")

REFERENCE_SOLVER = "auto"
USUAL_SPLITS = 3
MOST_VARIANTS = 200

AsList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
OneOrMore = Annotated[tuple[Item, ...], Field(min_length=1), AsList]
# A value given twice counts once.
Several = Annotated[OneOrMore[Item], AfterValidator(lambda values: tuple(dict.fromkeys(values)))]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Penalty = Annotated[float, Field(gt=0)]
Width = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Gap = Annotated[float, Field(ge=1e-12, lt=1)]
Count = Annotated[int, Field(ge=1)]
Label = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]


def _as_number(value: Any) -> Any:
    """YAML takes 1e-4 and inf for text, and JSON has to write infinity as text."""
    is_number = isinstance(value, str) and re.fullmatch(r"[-+]?([\d.]+[eE][-+]?\d+|inf|Infinity)", value)
    return float(value) if is_number else value


Parameter = Annotated[JsonValue, BeforeValidator(_as_number)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings")


class KernelSpec(Section):
    """A kind of kernel and the grid of its parameters. One left out takes its default grid."""

    kind: str
    label: Label
    gamma: Several[Positive | Literal["scale"]] | None = None
    degree: Several[Count] | None = None
    coef0: Several[Annotated[float, Field(allow_inf_nan=False)]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_label(cls, value: Any) -> Any:
        value = {"kind": value} if isinstance(value, str) else value
        return {"label": value.get("kind", "kernel"), **value} if isinstance(value, dict) else value

    @property
    def given(self) -> dict[str, tuple[Any, ...]]:
        """The parameters that the config names, with their values."""
        return self.model_dump(exclude={"kind", "label"}, exclude_none=True)

    def combinations(self, defaults: dict[str, Any]) -> list[dict[str, Any]]:
        return _combinations(defaults | self.given)


class DatasetEntry(DatasetSpec):
    """A dataset, with any grid or number of splits of its own in place of the experiment's."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    C: Several[Penalty] | None = None
    kernels: OneOrMore[KernelSpec] | None = None
    epsilon: Several[Width] | None = None
    splits: Count | None = None

    @property
    def spec(self) -> DatasetSpec:
        """Just what decides how it is read."""
        return DatasetSpec.model_construct(**{name: getattr(self, name) for name in DatasetSpec.model_fields})


class SolverSpec(Section):
    """A solver, written as its name or as `{name: ..., label: ..., parameter: value}`."""

    name: str
    label: Label
    params: dict[str, Parameter]
    sweep: dict[str, OneOrMore[Parameter]] = Field(default={}, exclude=True)
    sweep_of: str = ""  # in a variant, the label of the entry that it comes from
    swept: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _gather_params(cls, value: Any) -> Any:
        value = {"name": value} if isinstance(value, str) else value
        if not isinstance(value, dict) or not isinstance(value.get("params", {}), dict):
            return value
        own = {key: item for key, item in value.items() if key in cls.model_fields}
        params = value.get("params", {}) | {key: item for key, item in value.items() if key not in own}
        return {"label": value.get("name", "solver"), **own, "params": params}

    def variants(self) -> list[Self]:
        """One labelled solver for each combination in `sweep`."""
        if not self.sweep:
            return [self]
        for name in self.sweep.keys() & self.params.keys():
            raise InputError(f"{self.label} has `{name}` both as a fixed parameter and in its `sweep`.")
        if (count := math.prod(map(len, self.sweep.values()))) > MOST_VARIANTS:
            raise InputError(f"The `sweep` of {self.label} has {count:,} variants; the limit is {MOST_VARIANTS}.")
        variants = {}
        for values in _combinations(self.sweep):
            label = f"{self.label} ({', '.join(f'{name}={as_written(value)}' for name, value in values.items())})"
            changes = {"params": self.params | values, "sweep": {}, "sweep_of": self.label, "swept": tuple(values)}
            variants[label] = self.model_copy(update={"label": label, **changes})
        return list(variants.values())


def as_written(value: Any) -> str:
    """A parameter's value as a config would give it."""
    return value if isinstance(value, str) else json.dumps(value)


def _combinations(grid: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


class Sampling(Section):
    """All that turns a dataset into weighted training rows and test rows."""

    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    splits: Count | None = None
    test_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.25
    class_weight: Literal["balanced"] | None = None

    def split_count(self, rows: int) -> int:
        # At the usual fraction this tests 2,500 rows in all, which gives an accuracy to a point or better.
        return self.splits or min(USUAL_SPLITS, math.ceil(10_000 / rows))


class SelectionSettings(Section):
    folds: Annotated[int, Field(ge=2)] = 5
    solver: str = REFERENCE_SOLVER
    score: Literal["auto", "accuracy", "balanced_accuracy", "roc_auc", "neg_mean_absolute_error", "r2"] = "auto"
    rule: Literal["best", "one-se"] = "best"
    max_rows: Annotated[int, Field(ge=10)] | None = 3000
    seconds: Positive = 60

    @property
    def shared(self) -> Self:
        """The selection whose choice every solver faces."""
        return self.model_copy(update={"solver": REFERENCE_SOLVER}) if self.solver == "each" else self


class Limits(Section):
    """For one fit. Left out, they follow the data's size and the machine."""

    seconds: Positive | None = None
    memory_mb: Count | None = None

    def seconds_for(self, rows: float) -> float:
        return self.seconds or float(math.ceil(min(rows / 1000, 20)))

    def memory_for(self, data_mb: float, usable_mb: float = math.inf) -> int:
        return self.memory_mb or int(min(max(4000, 10 * data_mb), usable_mb))


class Timing(Section):
    threads: Count = 1
    exclusive: bool = False
    repeats: Count = 3
    repeat_below: Positive = 0.1


class Studies(Section):
    """Time and memory against the number of rows (`sizes`), and the path along `C`."""

    sizes: Several[Annotated[int, Field(ge=10)]] | None = None
    C: Several[Penalty] | None = None
    gap: Gap = 1e-4


class Archive(Section):
    data: bool = False


FigureFormat = Literal["svg", "pdf", "png"]


class PaperStyle(Section):
    """Figures drawn at the size that they will have in print."""

    column_width: float = Field(default=5.5, ge=2.5, le=20, description="Width of every figure, in inches.")
    font_size: float = Field(default=8, ge=5, le=20, description="Size of the labels, in points.")
    font: Literal["serif", "sans-serif"] = Field(default="serif", description="Embedded in every file.")


class ReportSettings(Section):
    """What the report shows and which files it writes."""

    formats: tuple[FigureFormat, ...] = Field(
        default=get_args(FigureFormat), description="The files written for each figure, beside its CSV."
    )
    paper: PaperStyle | None = Field(default=None, description="Left out, figures are sized for the screen.")
    lesson: bool = Field(default=False, description="The page teaches the theory instead of opening with a ranking.")
    solvers: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="Labels of the solvers to show. Left out, all are shown."
    )


SEARCH_LIMITS = 3  # the search's budget, in time limits of one attempt
