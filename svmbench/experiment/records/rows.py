"""One class for each table in a results folder; its fields are the columns. See docs/results.md.

A column that a later format added is declared with `since`, and a table with `SINCE`. An older folder opens with
the column's default, and with the table empty.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["solved", "inaccurate", "timeout", "memory", "error", "unsupported", "infeasible"]
# What is known to have kept a solver from its target. Empty if it got there, or if nothing is known.
Cause = Literal["", "time", "search", "memory", "cap", "no progress"]

# `infeasible` is a right answer and `unsupported` an honest one.
FAILURES = ("inaccurate", "timeout", "memory", "error")
KERNEL_PARAMETERS = ("gamma", "degree", "coef0")
PARAMETERS = ("C", *KERNEL_PARAMETERS, "epsilon")


def since(version: int, default: Any = None) -> Any:
    return field(default=default, metadata={"since": version})


def kernel_columns(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A kernel's parameters as the tables have them, with None for those that it lacks."""
    return {name: parameters.get(name) for name in KERNEL_PARAMETERS}


@dataclass(frozen=True, kw_only=True)
class _SolverOnProblem:
    dataset: str
    kernel: str
    loss: str
    split: int
    solver: str


@dataclass(frozen=True, kw_only=True)
class RunRow(_SolverOnProblem):
    target_gap: float
    status: Status
    cause: Cause = since(2, "")
    message: str = ""
    task: str = since(2, "classification")
    C: float | None = None
    gamma: float | None = None
    degree: int | None = None
    coef0: float | None = None
    epsilon: float | None = since(2)
    balanced: bool = since(2, False)
    n_train: int
    n_test: int
    n_features: int
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    baseline_accuracy: float | None = since(2)
    train_accuracy: float | None = None
    rmse: float | None = since(2)
    mae: float | None = since(2)
    r2: float | None = since(2)
    baseline_rmse: float | None = since(2)
    baseline_mae: float | None = since(2)
    train_rmse: float | None = since(2)
    n_support: int | None = None
    n_nonzero: int | None = None
    n_free: int | None = None
    n_bounded: int | None = None
    support_fraction: float | None = None
    n_margin: int | None = since(2)
    alpha_not_unique: bool = since(2, False)
    margin: float | None = None
    primal: float | None = None
    dual: float | None = None
    gap: float | None = None
    suboptimality: float | None = None
    complementarity: float | None = None
    feasibility: float | None = None
    reference_dual: float | None = None
    trivial: bool = False
    seconds: float | None = None
    seconds_is_bound: bool = since(2, False)
    disturbed: bool = since(2, False)
    seconds_low: float | None = None
    seconds_high: float | None = None
    repeats: int = 0
    cpu_seconds: float | None = None
    peak_mb: float | None = None
    seconds_suboptimal: float | None = None
    selection_seconds: float | None = None
    tol: float | None = None
    model_tol: float | None = None
    cut_off: bool = False
    time_limit: float
    memory_limit_mb: int
    threads: int
    machine: str
    solution: str = ""
    reference_solution: str = ""


@dataclass(frozen=True, kw_only=True)
class CvRow(_SolverOnProblem):
    C: float
    gamma: float | None
    degree: int | None
    coef0: float | None
    epsilon: float | None = since(2)
    balanced: bool = since(2, False)
    measure: str = since(2, "accuracy")
    score: float | None
    score_std: float | None
    support_fraction: float | None = since(2)
    status: str
    chosen: bool
    on_edge: str


@dataclass(frozen=True, kw_only=True)
class AttemptRow(_SolverOnProblem):
    attempt: int
    tol: float
    status: str
    seconds: float | None
    gap: float | None
    suboptimality: float | None


@dataclass(frozen=True, kw_only=True)
class TraceRow(_SolverOnProblem):
    """A point of a traced fit, once for each of its counters, or once with none."""

    SINCE = 2
    target_gap: float
    point: int
    seconds: float
    primal: float | None
    dual: float | None
    gap: float | None
    suboptimality: float | None
    counter: str = ""
    value: float | None = None


@dataclass(frozen=True, kw_only=True)
class CounterRow(_SolverOnProblem):
    SINCE = 2
    target_gap: float
    counter: str
    value: float


@dataclass(frozen=True, kw_only=True)
class _StudyRow:
    dataset: str
    kernel: str
    solver: str
    status: Status
    seconds: float | None
    seconds_is_bound: bool = since(2, False)
    disturbed: bool = since(2, False)
    gap: float | None
    machine: str


@dataclass(frozen=True, kw_only=True)
class ScalingRow(_StudyRow):
    n_train: int
    peak_mb: float | None


@dataclass(frozen=True, kw_only=True)
class PathRow(_StudyRow):
    C: float
    margin: float | None
    support_fraction: float | None
    accuracy: float | None
    balanced_accuracy: float | None = since(2)
    baseline_accuracy: float | None = since(2)
    rmse: float | None = since(2)
    baseline_rmse: float | None = since(2)


# Each is written to <name>.csv.
TABLES: dict[str, type] = {
    "runs": RunRow,
    "cv": CvRow,
    "attempts": AttemptRow,
    "trace": TraceRow,
    "counters": CounterRow,
    "scaling": ScalingRow,
    "path": PathRow,
}
