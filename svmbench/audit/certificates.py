"""Recomputes each row of runs.csv from its stored solution and the data. It runs no solver."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np

from svmbench.audit.findings import Finding, Row, number, place_of, shown
from svmbench.core.problem import InvalidSolution, Solution
from svmbench.core.task import TaskCertificate, certify_task
from svmbench.errors import InputError
from svmbench.experiment.assessment import Assessment, Reference, assess, facts_of
from svmbench.experiment.problems import Instance
from svmbench.experiment.records.arrays import SolutionReader, solution_key

# Another processor rounds differently. Bounds may move by this much of the objective, or of the gap.
OF_OBJECTIVE, OF_GAP = 1e-9, 1e-3
OF_RESIDUALS = 1e-6
SAMPLED_ROWS, OF_KERNEL_SUMS = 32, 1e-7
MODEL_COLUMNS = [column.name for column in fields(Assessment)]


@dataclass
class Recomputation:
    """For the rows of one problem. They share their reference, and often a solution."""

    instance: Instance
    store: SolutionReader
    absent: set[str]  # the columns that the folder's format doesn't have
    _references: dict[str, tuple[Reference, dict[str, Any]]] = field(default_factory=dict)
    _assessments: dict[tuple[str, str, float], Assessment | None] = field(default_factory=dict)

    def check(self, rows: list[Row]) -> Iterator[Finding]:
        for row in rows:
            try:
                faults = list(self._faults(row))
            except (InputError, InvalidSolution) as error:
                faults = [str(error)]
            if faults:
                yield Finding("wrong", place_of(row), "; ".join(faults))

    def _reference(self, key: str) -> tuple[Reference, dict[str, Any]]:
        if key not in self._references:
            task = self.instance.task
            certificate = certify_task(task, self._solutions(key)) if key else None
            reference = Reference.certified(task, certificate) if certificate else Reference()
            if certificate and not certificate.infeasible:
                _require_true_kernel_values(self.instance, certificate)
            self._references[key] = reference, facts_of(self.instance, certificate)
        return self._references[key]

    def _faults(self, row: Row) -> Iterator[str]:
        reference, facts = self._reference(row["reference_solution"])
        expected = {
            **facts,
            "n_train": len(self.instance.train_labels),
            "n_test": len(self.instance.test_labels),
            "n_features": self.instance.X_train.shape[1],
            "reference_dual": reference.dual,
            "trivial": reference.is_trivial(row["target_gap"]),
        }
        if not row["solution"]:
            yield from faults_without_solution(row)
        elif numbers := self._assess(row, reference):
            expected |= asdict(numbers)
            yield from _status_faults(row, numbers)
        else:
            expected |= dict.fromkeys(MODEL_COLUMNS)
            if row["status"] != "infeasible":
                yield f"status is {row['status']}, but the solution proves the problem infeasible"
        for column, value in expected.items():
            if column not in self.absent and not _agree(column, number(row[column]), number(value), row):
                yield f"{column} is {shown(row[column])}, but recomputes as {shown(value)}"

    def _assess(self, row: Row, reference: Reference) -> Assessment | None:
        key = row["solution"], row["reference_solution"], row["target_gap"]
        if key not in self._assessments:
            solutions = self._solutions(row["solution"])
            self._assessments[key] = assess(self.instance, solutions, row["target_gap"], reference)
        return self._assessments[key]

    def _solutions(self, key: str) -> list[Solution]:
        solutions = self.store[key]
        if solution_key(solutions) != key:
            raise InputError(f"the solution {key} in solutions.npz was changed")
        return solutions


def _require_true_kernel_values(instance: Instance, certificate: TaskCertificate) -> None:
    """The certificate shares its compiled kernel loops with svmbench's solvers, so a fault in them would go unseen.

    On a sample of rows, f as the certificate found it must be what the kernel's formula gives in plain NumPy.
    """
    task, rng = instance.task, np.random.default_rng(0)
    if not task.whole.kernel.has_formula:
        return
    problem, own = task.pairs[0].problem, certificate.pairs[0]
    if own.coef is None or not (used := np.flatnonzero(own.coef)).size:
        return
    rows = rng.permutation(own.support)[:SAMPLED_ROWS]  # far outside the margin, f is found only roughly
    values = problem.kernel.matrix(problem.X[rows], problem.X[used])
    differences = np.abs(values @ own.coef[used] + own.intercept - own.decisions[rows])
    if (
        differences > OF_KERNEL_SUMS * (1 + np.abs(values).max(initial=0) * np.abs(own.coef).sum() + abs(own.intercept))
    ).any():
        raise InputError(f"the compiled kernel loops differ from plain NumPy by {differences.max():.2g} in f")


def faults_without_solution(row: Row) -> Iterator[str]:
    if row["status"] in ("solved", "inaccurate", "infeasible"):
        yield f"status is {row['status']}, but no solution is stored"
    if claimed := [column for column in MODEL_COLUMNS if not math.isnan(row[column])]:
        yield f"no stored solution backs its {', '.join(claimed)}"


def _status_faults(row: Row, numbers: Assessment) -> Iterator[str]:
    """A model that meets its target is `solved`, unless it came too late or took too much memory."""
    measure = "suboptimality" if numbers.gap is None else "gap"
    reached, target = number(getattr(numbers, measure)), row["target_gap"]
    is_met = reached < target * (1 - OF_GAP)
    refuted = {
        "solved": not reached <= target * (1 + OF_GAP),
        "inaccurate": is_met,
        "error": is_met,
        "timeout": is_met and row["seconds"] < row["time_limit"],
        "memory": is_met and row["peak_mb"] < row["memory_limit_mb"],
        "infeasible": True,
        "unsupported": True,
    }
    if refuted.get(row["status"]):
        yield f"status is {row['status']}, but the {measure} is {reached:.3g} for a target of {target:g}"


def _agree(column: str, recorded: float, found: float, row: Row) -> bool:
    if not (math.isfinite(recorded) and math.isfinite(found)) and column != "margin":
        return str(recorded) == str(found)
    slack = max(OF_OBJECTIVE, OF_GAP * min(row["target_gap"], 1e-4))
    match column:
        case "primal" | "dual" | "reference_dual":
            return math.isclose(recorded, found, rel_tol=slack, abs_tol=1e-300)
        case "gap" | "suboptimality":
            return math.isclose(recorded, found, rel_tol=OF_GAP, abs_tol=OF_OBJECTIVE)
        case "margin":  # by ‖f‖, as the margin of f ≈ 0 is rounding alone
            norms = [2 / margin if margin else math.inf for margin in (recorded, found)]
            close = math.isclose(*norms, rel_tol=OF_RESIDUALS, abs_tol=OF_RESIDUALS * abs(row["primal"]) ** 0.5)
            return close or str(recorded) == str(found)
        case "complementarity" | "feasibility" | "r2":
            return math.isclose(recorded, found, rel_tol=OF_RESIDUALS, abs_tol=OF_RESIDUALS)
        case "rmse" | "mae" | "train_rmse":
            return math.isclose(recorded, found, rel_tol=OF_RESIDUALS)
    return math.isclose(recorded, found, rel_tol=1e-12)
