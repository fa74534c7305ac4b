"""The numbers in a row, from what a solver returned. Measuring and verifying both come through here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svmbench.core.arrays import Array, dense
from svmbench.core.certificate import relative_gap
from svmbench.core.problem import Problem, Solution
from svmbench.core.task import Task, TaskCertificate, certify_task
from svmbench.experiment.problems import Instance
from svmbench.selection import scores

# The rank of a larger kernel matrix would take longer to find than the reference did.
MOST_RANKED_ROWS = 1500
TIGHT_GAP = 1e-6  # a looser reference doesn't tell which rows are on the margin


@dataclass(frozen=True)
class Reference:
    """The tightly solved problem's dual value, and the objective of the best model with f = 0."""

    dual: float | None = None
    constant_primal: float = math.inf

    @classmethod
    def of(cls, task: Task, solutions: Sequence[Solution]) -> "Reference":
        return cls.certified(task, certify_task(task, solutions))

    @classmethod
    def certified(cls, task: Task, certificate: TaskCertificate) -> "Reference":
        if certificate.infeasible:
            return cls()
        zeros = [Solution(alpha=np.zeros(len(pair.rows))) for pair in task.pairs]
        return cls(certificate.dual, certify_task(task, zeros).primal)

    def suboptimality(self, primal: float) -> float | None:
        return None if self.dual is None else relative_gap(primal, self.dual)

    def is_trivial(self, target: float) -> bool:
        suboptimality = self.suboptimality(self.constant_primal)
        return suboptimality is not None and suboptimality <= target


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The columns of runs.csv that describe the model. The scores are those of its task, and of the rows it has."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    train_accuracy: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    train_rmse: float | None = None
    n_support: int
    n_nonzero: int
    n_free: int
    n_bounded: int
    support_fraction: float
    margin: float
    primal: float
    dual: float | None
    gap: float | None
    suboptimality: float | None
    complementarity: float | None
    feasibility: float | None


def assess(instance: Instance, solutions: Sequence[Solution], target: float, reference: Reference) -> Assessment | None:
    """None if the solutions prove the problem infeasible, since there is then no model."""
    certificate = certify_task(instance.task, solutions, target)
    if certificate.infeasible:
        return None
    return Assessment(
        **_test_scores(instance, certificate),
        **_training_score(instance, certificate),
        n_support=certificate.n_support,
        n_nonzero=certificate.n_nonzero,
        n_free=certificate.n_free,
        n_bounded=certificate.n_bounded,
        support_fraction=certificate.n_support / len(instance.train_labels),
        margin=certificate.margin,
        primal=certificate.primal,
        dual=certificate.dual,
        gap=certificate.gap,
        suboptimality=reference.suboptimality(certificate.primal),
        complementarity=certificate.complementarity,
        feasibility=certificate.feasibility,
    )


def facts_of(instance: Instance, reference: TaskCertificate | None) -> dict[str, Any]:
    """The columns that belong to the problem, whichever solver is measured on it."""
    facts: dict[str, Any] = {}
    truth = instance.test_labels
    if len(truth) and instance.task.is_regression:
        guess = np.full(len(truth), instance.target_mean)
        facts = {"baseline_rmse": scores.rmse(truth, guess), "baseline_mae": scores.mae(truth, guess)}
    elif len(truth):
        facts = {"baseline_accuracy": scores.baseline_accuracy(instance.train_labels, truth)}
    is_tight = reference is not None and reference.gap is not None and reference.gap <= TIGHT_GAP
    if reference is None or not is_tight or not instance.task.whole.loss_function.is_sparse:
        return facts
    on_margin = zip(instance.task.pairs, reference.pairs, strict=True)
    is_dependent = any(_are_dependent(instance.task.whole, pair.rows[own.on_margin]) for pair, own in on_margin)
    return facts | {"n_margin": reference.n_margin, "alpha_not_unique": is_dependent}


def _are_dependent(problem: Problem, rows: Array) -> bool:
    """Whether α can move among these rows without changing f or Σαy: their images, with a 1 added, are dependent."""
    if len(rows) < 2:
        return False
    if problem.kernel.is_linear and len(rows) > problem.X.shape[1] + 1:
        return True
    if problem.kernel.is_radial:  # whose images of distinct rows are always independent
        X = problem.X[rows]
        return len(np.unique(X @ np.random.default_rng(0).normal(size=X.shape[1]))) < len(rows)
    rows = rows[:MOST_RANKED_ROWS]
    gram = problem.X[rows][:, rows] if problem.kernel.is_precomputed else problem.kernel.matrix(*[problem.X[rows]] * 2)
    return bool(np.linalg.matrix_rank(dense(gram) + (gram.max() or 1), hermitian=True) < len(rows))


def _test_scores(instance: Instance, certificate: TaskCertificate) -> dict[str, float]:
    if not len(instance.test_labels):
        return {}
    predicted = instance.in_user_unit(certificate.predictor.predict(instance.X_test))
    names = ("rmse", "mae", "r2") if instance.task.is_regression else ("accuracy", "balanced_accuracy")
    return {name: getattr(scores, name)(instance.test_labels, predicted) for name in names}


def _training_score(instance: Instance, certificate: TaskCertificate) -> dict[str, float]:
    task, truth = instance.task, instance.train_labels
    if task.n_pairs > 1:
        return {"train_accuracy": scores.accuracy(truth, certificate.predictor.predict(instance.X_train))}
    decisions = certificate.pairs[0].decisions  # which saves a pass over the kernel
    if task.is_regression:
        return {"train_rmse": scores.rmse(truth, instance.in_user_unit(decisions))}
    return {"train_accuracy": scores.accuracy(task.whole.y > 0, decisions > 0)}
