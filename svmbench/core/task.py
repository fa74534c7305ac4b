"""A whole task: regression, or any number of classes with a two-class problem for each pair of them."""

import copy
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from svmbench.core.arrays import Array, as_numbers, as_rows, as_weights, dense
from svmbench.core.certificate import Bounds, Certificate, certify, certify_stack
from svmbench.core.evaluation import Evaluator
from svmbench.core.kernels import Kernel
from svmbench.core.losses import EPSILON_INSENSITIVE
from svmbench.core.model import Expansion, KernelModel, LinearModel, Predictor
from svmbench.core.pairs import Pairing, is_worth_stacking, stacks_of
from svmbench.core.problem import LINEAR, InvalidSolution, Problem, Solution, checked, checked_vector
from svmbench.errors import MAX_CLASSES, InputError

_LARGEST_W = 2**22  # cells; beyond this and the size of the rows, a linear model keeps its support vectors instead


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
    """Rows and classes without weight take no part in it. Regression has no classes, and counts as one pair."""

    def __init__(
        self,
        X: Any,
        labels: ArrayLike,
        C: float = 1.0,
        kernel: Kernel = LINEAR,
        weights: ArrayLike | None = None,
        loss: str = "hinge",
        epsilon: float | None = None,
        regression: bool = False,
    ) -> None:
        X, labels = as_rows(X), np.asarray(labels)
        if labels.shape != (X.shape[0],):
            raise InputError(f"The labels have shape {labels.shape}, but X has {X.shape[0]} rows.")
        weights = as_weights(weights, len(labels))
        self.is_regression = regression or loss == EPSILON_INSENSITIVE
        self.kernel = kernel.resolved(X, weights)
        y = self._set_classes(labels, weights)
        self.whole = Problem(X, y, C, self.kernel, weights, loss, epsilon=epsilon, regression=self.is_regression)

    @property
    def codes(self) -> Array:
        """The place of each row's class; −1 for a row without weight."""
        return self.pairing.codes

    @property
    def members(self) -> list[Array]:
        return self.pairing.members

    @property
    def n_pairs(self) -> int:
        return len(self.pairing)

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        return tuple(map(self.pair, range(self.n_pairs)))

    def with_C(self, C: float) -> "Task":
        other = copy.copy(self)
        vars(other).pop("pairs", None)
        other.whole = self.whole.with_C(C)
        return other

    def pair(self, place: int) -> Pair:
        rows, y = self.pairing.rows(place)
        return Pair(self.whole, rows, self.whole.y[rows] if self.is_regression else y)

    def subset(self, rows: Array) -> "Task":
        """The same task on these rows, in this order. Classes that have none of them are dropped."""
        other = copy.copy(self)
        vars(other).pop("pairs", None)
        labels = self.whole.y[rows] if self.is_regression else self.classes[self.codes[rows]]
        other.whole = self.whole.relabelled(rows, other._set_classes(labels, self.whole.weights[rows]))
        return other

    def _set_classes(self, labels: Array, weights: Array) -> Array:
        """Returns the `y` of the whole problem."""
        if self.is_regression:
            self.classes, self.pairing = np.empty(0), Pairing(np.where(weights > 0, 0, -1))
            return labels
        self.classes, members = class_members(labels, weights)
        self.pairing = Pairing.of(members, len(labels))
        return np.where(labels == self.classes[0], -1.0, 1.0)


@dataclass(frozen=True)
class StackedSolutions(Sequence[Solution]):
    """The α of every pair in one array, which spares thousands of small ones.

    As in LIBSVM, `alpha` is (classes − 1) × rows, with a line for each of a row's other classes, in their order.
    """

    codes: Array  # as in `Task`
    alpha: Array
    counters: Mapping[str, Array] = field(default_factory=dict)  # a value for each pair
    cap: str = ""
    apart: Mapping[int, Solution] = field(default_factory=dict)  # by their place, those that are more than an α

    @classmethod
    def of(cls, task: Task, solutions: Sequence[Solution]) -> "StackedSolutions":
        """The same solutions, without their counters."""
        if isinstance(solutions, StackedSolutions):
            return solutions
        alpha, apart = task.pairing.new_table(), {}
        for place, solution in enumerate(solutions):
            if not _is_dual(solution):
                apart[place] = solution = checked(solution, task.pair(place).problem)
            if solution.alpha is not None:
                cells = task.pairing.cells(place)
                alpha.ravel()[cells] = checked_vector(solution.alpha, "alpha", len(cells), "row")
        return cls(task.codes, alpha, apart=apart)

    def checked(self, task: Task) -> "StackedSolutions":
        shape = task.pairing.shape
        if np.shape(self.alpha) != shape:
            raise InvalidSolution(f"alpha has shape {np.shape(self.alpha)}; it must be (classes − 1) × rows, {shape}.")
        alpha = checked_vector(np.ravel(self.alpha), "alpha", math.prod(shape), "cell")
        counters = {
            str(name): np.broadcast_to(as_numbers(values, name), task.n_pairs) for name, values in self.counters.items()
        }
        apart = {place: checked(solution, task.pair(place).problem) for place, solution in self.apart.items()}
        return StackedSolutions(task.codes, np.reshape(np.asarray(alpha), shape), counters, str(self.cap), apart)

    def updated(self, solutions: Mapping[int, Solution]) -> "StackedSolutions":
        """With other solutions at some places. Their counters are added."""
        alpha, apart = self.alpha.copy(), {place: old for place, old in self.apart.items() if place not in solutions}
        counters = {name: np.array(values, float) for name, values in self.counters.items()}
        for place, solution in solutions.items():
            alpha.ravel()[self._pairing.cells(place)] = 0.0 if solution.alpha is None else solution.alpha
            for name, count in solution.counters.items():
                counters.setdefault(name, np.zeros(len(self)))[place] += count
            if not _is_dual(solution):
                apart[place] = solution
        return replace(self, alpha=alpha, counters=counters, apart=apart)

    def __len__(self) -> int:
        return len(self._pairing)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[each] for each in range(len(self))[place]]
        counters = {name: float(values[place]) for name, values in self.counters.items()}
        solution = self.apart.get(range(len(self))[place]) or Solution(self.alpha.ravel()[self._pairing.cells(place)])
        return replace(solution, counters=counters, cap=self.cap)

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self.codes)


def total_counters(solutions: Iterable[Solution]) -> dict[str, float]:
    if isinstance(solutions, StackedSolutions):
        return {name: float(np.sum(values)) for name, values in solutions.counters.items()}
    totals: dict[str, float] = {}
    for solution in solutions:
        for name, value in solution.counters.items():
            totals[name] = totals.get(name, 0.0) + value
    return totals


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
    support: Array  # row numbers
    bounded: Array  # rows at their bound in at least one pair
    n_nonzero: int
    n_margin: int  # rows on or inside the margin of at least one pair; in regression, on or outside the tube
    complementarity: float | None
    feasibility: float | None
    infeasible: bool
    intercepts: Array  # for each pair, as are the next two
    margins: Array
    duals: Array  # NaN without α
    expansion: Expansion | None  # from α where the model is a solver's w; None if there is no α either
    predictor: Predictor
    pairs: Sequence[Certificate]

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        return len(self.bounded)

    @property
    def n_free(self) -> int:
        return self.n_support - self.n_bounded


def certify_task(task: Task, solutions: Sequence[Solution], target: float | None = None) -> TaskCertificate:
    return bound_pairs(task, solutions, target).certificate(solutions, target)


def bound_pairs(task: Task, solutions: Sequence[Solution], target: float | None) -> "JoinedBounds":
    """Every pair gets the bounds of `certify`; where it pays, many of them at a time."""
    if isinstance(solutions, StackedSolutions):
        solutions = solutions.checked(task)
    if len(solutions) != task.n_pairs:
        raise InvalidSolution(f"There are {len(solutions)} solutions for {task.n_pairs} pairs of classes.")
    joined, pairs = JoinedBounds(task), _PairCertificates(task, solutions, target)
    is_stacked = is_worth_stacking(task.whole, task.pairing) and any(map(_is_dual, solutions))
    alone = joined.add_stacked(StackedSolutions.of(task, solutions), target) if is_stacked else range(task.n_pairs)
    for place in alone:
        joined.add(place, pairs[place])
    return joined


def _is_dual(solution: Any) -> bool:
    return isinstance(solution, Solution) and solution.alpha is not None and solution.w is solution.coef is None


@dataclass(frozen=True)
class _PairCertificates(Sequence[Certificate]):
    """Worked out when they are asked for, as all of them together may be far larger than the rows."""

    task: Task
    solutions: Sequence[Solution]
    target: float | None

    def __len__(self) -> int:
        return self.task.n_pairs

    def __getitem__(self, place: Any) -> Any:
        return certify(self.task.pair(place).problem, self.solutions[place], self.target)


class JoinedBounds:
    """Collects what a `TaskCertificate` needs of each pair, and lets go of the rest."""

    _NUMBERS = ("primal", "dual", "gap", "margin", "intercept", "complementarity", "feasibility")
    _MARKS = ("is_support", "is_bounded", "is_nonzero", "reaches_margin")

    def __init__(self, task: Task) -> None:
        self._task, X = task, task.whole.X
        size = math.prod(task.pairing.shape) + 1  # the last cell takes a stack's padding
        self._numbers = {name: np.full(task.n_pairs, np.nan) for name in self._NUMBERS}
        self._marks = {name: np.zeros(size, bool) for name in self._MARKS}
        self._coef, self._has_coef, self.infeasible = np.zeros(size), True, False
        self._keeps_w = bool(task.whole.monomial_degree) or X.shape[1] * task.n_pairs <= max(_LARGEST_W, X.size)
        self._ws: dict[int, Array] = {}
        self._only: Certificate | None = None

    @property
    def gaps(self) -> Array:
        """NaN for a pair that has no α, or no bounds yet."""
        return self._numbers["gap"]

    def add(self, place: int, certificate: Certificate) -> None:
        task, coef = self._task, certificate.coef
        self._ws.pop(place, None)
        if certificate.w is not None and (self._keeps_w or coef is None):
            self._ws[place] = certificate.w
        if coef is None and certificate.alpha is not None:
            coef = certificate.alpha * (1.0 if task.is_regression else task.pairing.rows(place)[1])
        self._record(place, task.pairing.cells(place), certificate, coef)
        self.infeasible |= certificate.infeasible
        self._only = certificate if task.n_pairs == 1 else None

    def add_stacked(self, solutions: StackedSolutions, target: float | None) -> Iterator[int]:
        """Yields the pairs that must be certified alone."""
        whole, alpha = self._task.whole, np.append(solutions.alpha, 0.0)
        evaluator = Evaluator(whole)
        centre = evaluator.space.centre if whole.kernel.is_linear else None
        yield from solutions.apart
        places = np.delete(np.arange(len(solutions)), list(solutions.apart))
        for stack in stacks_of(whole, self._task.pairing, places, evaluator):
            for which, bounds in certify_stack(stack, alpha[stack.cells], target):
                if bounds is None:
                    yield from stack.places[which].tolist()
                    continue
                if centre is not None:
                    bounds = replace(bounds, intercept=bounds.intercept - stack.offsets(which, bounds))
                self._record(stack.places[which], stack.cells[which], bounds, bounds.coef)

    def certificate(self, solutions: Sequence[Solution], target: float | None) -> TaskCertificate:
        task, numbers = self._task, self._numbers
        rows = {name: np.flatnonzero(self._table(marks).any(axis=0)) for name, marks in self._marks.items()}
        expansion = task.pairing.expansion(self._table(self._coef))

        def known(value: float) -> float | None:
            return None if math.isnan(value) else float(value)

        return TaskCertificate(
            primal=float(numbers["primal"].sum()),
            dual=known(numbers["dual"].sum()),
            gap=known(numbers["gap"].max()),
            margin=float(numbers["margin"].min()),
            support=rows["is_support"],
            bounded=rows["is_bounded"],
            n_nonzero=len(rows["is_nonzero"]),
            n_margin=len(rows["reaches_margin"]),
            complementarity=known(numbers["complementarity"].max()),
            feasibility=known(numbers["feasibility"].max()),
            infeasible=self.infeasible,
            intercepts=numbers["intercept"],
            margins=numbers["margin"],
            duals=numbers["dual"],
            expansion=expansion if self._has_coef else None,
            predictor=Predictor(None if task.is_regression else task.classes, self._model(expansion)),
            pairs=(self._only,) if self._only else _PairCertificates(task, solutions, target),
        )

    def _record(self, places: int | Array, cells: Array, bounds: Bounds, coef: Array | None) -> None:
        for name, values in self._numbers.items():
            values[places] = getattr(bounds, name)  # None becomes NaN
        for name, marks in self._marks.items():
            marks[cells] = getattr(bounds, name)
        self._coef[cells] = 0.0 if coef is None else coef
        self._has_coef &= coef is not None

    def _table(self, cells: Array) -> Array:
        return cells[:-1].reshape(self._task.pairing.shape)

    def _model(self, expansion: Expansion) -> LinearModel | KernelModel:
        whole, intercepts = self._task.whole, self._numbers["intercept"]
        if self._only and (len(self._only.slacks) == whole.n or not whole.kernel.is_precomputed):
            return self._only.model
        if self._only:  # its model counts the columns among the pair's rows alone
            return KernelModel.of(whole, expansion.rows, expansion.coef[0], self._only.intercept)
        if not (whole.kernel.is_linear and (self._keeps_w or self._ws)):
            return KernelModel.of(whole, expansion.rows, expansion.coef, intercepts, expansion.class_sizes)
        w = np.zeros((whole.X.shape[1], len(intercepts)))
        if len(self._ws) < len(intercepts):
            w[:] = dense(expansion.by_pair() @ Evaluator(whole).rows[expansion.rows].values).T
        for place, own in self._ws.items():
            w[:, place] = own
        return LinearModel(w, intercepts, whole.n_features, whole.monomial_degree)
