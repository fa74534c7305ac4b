"""Any number of classes, one against one: a two-class problem for each pair, and a vote."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmbench.core.arrays import Array, as_rows, as_weights
from svmbench.core.certificate import Certificate, certify
from svmbench.core.kernels import Kernel
from svmbench.core.model import Classifier, ClassVectors, LinearModel, SharedKernelModel
from svmbench.core.problem import LINEAR, InvalidSolution, Problem, Solution
from svmbench.core.space import Space
from svmbench.errors import MAX_CLASSES, InputError


@dataclass(frozen=True)
class Pair:
    whole: Problem
    rows: Array
    y: Array  # the later of the two classes is +1

    @property
    def problem(self) -> Problem:
        """Made when it is asked for, since all the pairs together hold each row once for every other class."""
        return self.whole if len(self.rows) == self.whole.n else self.whole.relabelled(self.rows, self.y)


class Task:
    """A classification problem. Rows and classes without weight take no part in it."""

    def __init__(
        self,
        X: Any,
        labels: ArrayLike,
        C: float = 1.0,
        kernel: Kernel = LINEAR,
        weights: ArrayLike | None = None,
        loss: str = "hinge",
    ) -> None:
        X, labels = as_rows(X), np.asarray(labels)
        if labels.shape != (X.shape[0],):
            raise InputError(f"The labels have shape {labels.shape}, but X has {X.shape[0]} rows.")
        weights = as_weights(weights, len(labels))
        self.classes, self.members = class_members(labels, weights)
        self.kernel = kernel.resolved(X, weights)
        self.whole = Problem(X, np.where(labels == self.classes[0], -1.0, 1.0), C, self.kernel, weights, loss)
        self.pairs = tuple(Pair(self.whole, *pair_rows(*two)) for two in combinations(self.members, 2))


def class_members(labels: Array, weights: Array) -> tuple[Array, list[Array]]:
    """The classes that have weight, in order, and the weighted rows of each."""
    counted = weights > 0
    classes = np.unique(labels[counted])
    if len(classes) < 2:
        raise InputError(f"The rows with a positive weight hold only one class ({classes[0]}); two are needed.")
    if len(classes) > MAX_CLASSES:
        raise InputError(f"There are {len(classes):,} classes; one-vs-one takes at most {MAX_CLASSES}.")
    return classes, [np.flatnonzero(counted & (labels == label)) for label in classes]


def balanced_weights(labels: ArrayLike, weights: Array | None = None) -> Array:
    """Row weights that give each class the same total, and keep the total of them all."""
    codes = np.unique(labels, return_inverse=True)[1]
    weights = np.ones(len(codes)) if weights is None else weights
    totals = np.bincount(codes, weights)
    return weights * totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)[codes]


@dataclass(frozen=True)
class TaskCertificate:
    """P and D add up over the pairs, but the gap is the worst pair's, as a sum would hide a bad one."""

    primal: float
    dual: float | None
    gap: float | None
    margin: float
    support: Array
    n_nonzero: int
    n_bounded: int  # rows at their bound in at least one pair
    complementarity: float | None
    feasibility: float | None
    infeasible: bool
    pairs: tuple[Certificate, ...]
    classifier: Classifier

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_free(self) -> int:
        return self.n_support - self.n_bounded


def certify_task(task: Task, solutions: Sequence[Solution], target: float | None = None) -> TaskCertificate:
    if len(solutions) != len(task.pairs):
        raise InvalidSolution(f"There are {len(solutions)} solutions for {len(task.pairs)} pairs of classes.")
    return join_certificates(task, [certify(p.problem, s, target) for p, s in zip(task.pairs, solutions, strict=True)])


def join_certificates(task: Task, certificates: Sequence[Certificate]) -> TaskCertificate:
    def union(rows_of: Callable[[Certificate], Array]) -> Array:
        found = np.zeros(task.whole.n, bool)
        for pair, certificate in zip(task.pairs, certificates, strict=True):
            found[pair.rows[rows_of(certificate)]] = True
        return np.flatnonzero(found)

    def combined(combine: Callable[[list[float]], float], field: str) -> float | None:
        values = [getattr(certificate, field) for certificate in certificates]
        return None if None in values else combine(values)

    return TaskCertificate(
        primal=sum(certificate.primal for certificate in certificates),
        dual=combined(sum, "dual"),
        gap=combined(max, "gap"),
        margin=min(certificate.margin for certificate in certificates),
        support=union(lambda certificate: certificate.support),
        n_nonzero=len(union(_nonzero)),
        n_bounded=len(union(lambda certificate: certificate.bounded)),
        complementarity=combined(max, "complementarity"),
        feasibility=combined(max, "feasibility"),
        infeasible=any(certificate.infeasible for certificate in certificates),
        pairs=tuple(certificates),
        classifier=join_models(task.whole, task.classes, task.members, certificates),
    )


def _nonzero(certificate: Certificate) -> Array:
    kept = certificate.coef if certificate.alpha is None else certificate.alpha
    return certificate.support if kept is None else np.flatnonzero(kept)


def join_models(
    whole: Problem, classes: Array, members: Sequence[Array], certificates: Sequence[Certificate]
) -> Classifier:
    """One classifier from the pairs' models. `members` holds each class's rows in `whole`."""
    if len(certificates) == 1 and len(certificates[0].slacks) == whole.n:
        return Classifier(classes, certificates[0].model)
    intercepts = np.array([certificate.intercept for certificate in certificates])
    if whole.kernel.kind == "linear":
        w = np.column_stack([np.asarray(certificate.w) for certificate in certificates])
        return Classifier(classes, LinearModel(w, intercepts, whole.n_features, whole.monomial_degree))

    columns: list[dict[int, Array]] = [{} for _ in classes]
    for place, (negative, positive) in enumerate(combinations(range(len(classes)), 2)):
        coef, y = np.asarray(certificates[place].coef), pair_rows(members[negative], members[positive])[1]
        columns[negative][place], columns[positive][place] = coef[y < 0], coef[y > 0]
    space, rows = Space.of(whole.X, whole.kernel)
    groups = []
    for own_rows, own_columns in zip(members, columns, strict=True):
        coef = np.column_stack(list(own_columns.values()))
        used = coef.any(axis=1)
        groups.append(ClassVectors(space.kept(rows[own_rows[used]]), coef[used], np.array(list(own_columns))))
    return Classifier(classes, SharedKernelModel(space, tuple(groups), intercepts, whole.n_features))


def pair_rows(negative: Array, positive: Array) -> tuple[Array, Array]:
    """The rows of two classes in their first order, and their signs."""
    rows = np.concatenate([negative, positive])
    order = np.argsort(rows, kind="stable")
    return rows[order], np.where(order < len(negative), -1.0, 1.0)
