"""The registry. Built-in solvers and plugins enter it the same way, through `register`."""

import inspect
import math
import pkgutil
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from svmbench.core.losses import EPSILON_INSENSITIVE, LOSSES
from svmbench.core.problem import Problem, Solution
from svmbench.errors import InputError, unknown

if TYPE_CHECKING:
    from svmbench.core.task import Task

_BUILT_IN = "svmbench.solvers.builtin"
ALL_LOSSES = (*LOSSES, EPSILON_INSENSITIVE)


def _untraced(solution: Solution) -> None:
    """Stands for `Options.trace` while nobody is recording."""


@dataclass(frozen=True)
class Options:
    """What a solver is asked. `tol` is only a hint: the certificate decides what was reached."""

    tol: float = 1e-4
    time_limit: float = math.inf  # seconds
    start: Solution | None = None
    seed: int = 0
    threads: int = 1
    params: Mapping[str, Any] = field(default_factory=dict)
    trace: Callable[[Solution], None] = _untraced  # takes the current iterate, for convergence curves
    starts: Sequence[Solution] | None = None  # in place of `start` for a whole task, one for each pair
    is_killable: bool = False  # the call is ended from outside if it overruns, so it needs no cap to stop in time

    @property
    def is_traced(self) -> bool:
        """For a solver whose iterate costs something to put together."""
        return self.trace is not _untraced


SolverFunction = Callable[[Problem, Options], Solution]
TaskFunction = Callable[["Task", Options], Sequence[Solution] | None]


@dataclass(frozen=True)
class Deferred:
    """A function whose module is imported when it is first called, or by `Solver.unavailable`."""

    module: str
    name: str
    description: str = ""

    def __call__(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.name)(*arguments)


class NameClash(InputError):
    """Two solvers want one name."""


@dataclass(frozen=True)
class Solver:
    """`register` describes the fields."""

    name: str
    function: SolverFunction
    kernels: tuple[str, ...] | None = None
    losses: tuple[str, ...] = ("hinge",)
    requires: tuple[str, ...] = ()
    citation: str | None = None
    hard_margin: bool = False
    params: Mapping[str, Any] = field(default_factory=dict)
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    ranked: bool = True
    code: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    path: Callable[..., Any] | None = None
    whole_task: TaskFunction | None = None
    regression: bool = False
    version: str | Callable[[], str | None] | None = None
    peer: bool = False

    @property
    def origin(self) -> Literal["svmbench", "peer", "plugin"]:
        if not self.module.startswith(_BUILT_IN):
            return "plugin"
        return "peer" if self.peer else "svmbench"

    @property
    def module(self) -> str:
        return _module(self.function)

    @property
    def file(self) -> Path:
        """The file that defines the solver's function. Finding it imports no back end."""
        return _source_file(self.function)

    @property
    def description(self) -> str:
        """The first paragraph of the function's docstring."""
        if isinstance(self.function, Deferred):
            return self.function.description
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    def program_version(self) -> str | None:
        """The version of the outside program that it runs, if it has said how to find it and the program is there."""
        if callable(self.version):
            return None if self.missing() else self.version()
        return self.version

    def source_files(self) -> list[Path]:
        """Its own file and its `files`. What those import is found from their import statements."""
        files = {self.file, *map(self._find, self.files)}
        return sorted(file for file in files if file.is_file())

    def unsupported(self, problem: Problem) -> str | None:
        """Why the solver doesn't take this problem, if it doesn't."""
        if self.kernels is not None and problem.kernel.kind not in self.kernels:
            return f"{self.name} takes only these kernels: {', '.join(self.kernels)}."
        if problem.loss not in self.losses:
            return f"{self.name} takes only these losses: {', '.join(self.losses)}."
        if problem.is_regression and not self.regression:
            return f"{self.name} takes the {problem.loss} loss only for classes, not for real targets."
        if problem.is_hard_margin and not self.hard_margin:
            return f"{self.name} doesn't take the hard margin (C = inf)."
        return None

    def missing(self) -> str | None:
        """The file or library of another's that the solver needs and doesn't have, if there is one."""
        for name in self.files:
            if not self._find(name).is_file():
                return f"{name} is neither beside the plugin nor on PATH"
        return _import_error(self.requires)

    def unavailable(self) -> str | None:
        """Import and compile all that the solver needs, and return the error if that fails."""
        deferred = [self.module] if isinstance(self.function, Deferred) else []
        return self.missing() or _import_error([*deferred, *self.code])

    def resolve_params(self, given: Mapping[str, Any] | None) -> dict[str, Any]:
        """The given parameters over the defaults."""
        for key, value in (given or {}).items():
            if key not in self.params:
                raise unknown(f"{self.name} parameter", key, self.params)
            if _is_list_for_one(value, self.params[key]) and value not in self.choices.get(key, ()):
                raise InputError(
                    f"{self.name}'s parameter {key} takes one value, not the list {value!r}. "
                    f"To compare several in an experiment, write sweep: {{{key}: [{', '.join(map(str, value))}]}}."
                )
            if key in self.choices and value not in self.choices[key]:
                raise unknown(f"{self.name} {key}", value, map(str, self.choices[key]))
        return {**self.params, **(given or {})}

    def _find(self, name: str) -> Path:
        beside = self.file.parent / name
        return beside if beside.is_file() else Path(shutil.which(name) or beside)


_solvers: dict[str, Solver] = {}


def register(
    name: str,
    kernels: Iterable[str] | None = None,
    losses: Iterable[str] = ("hinge",),
    requires: Iterable[str] = (),
    citation: str | None = None,
    hard_margin: bool = False,
    params: Mapping[str, Any] | None = None,
    choices: Mapping[str, Iterable[Any]] | None = None,
    ranked: bool = True,
    code: Iterable[str] = (),
    files: Iterable[str] = (),
    path: Callable[..., Any] | None = None,
    whole_task: TaskFunction | None = None,
    regression: bool = False,
    version: str | Callable[[], str | None] | None = None,
    peer: bool = False,
) -> Callable[[SolverFunction], SolverFunction]:
    """Add `function(problem, options) -> Solution` as a solver. Its docstring is its description.

    kernels, losses, hard_margin   what it takes (every kernel if None)
    regression   whether it takes real targets; listing the loss "epsilon-insensitive" says so too
    requires     the libraries that it imports; their versions are recorded
    citation     BibTeX
    params       its parameters with their defaults; `choices` lists the valid values of any of them
    ranked       False for a solver that only picks among others
    code         its own further modules, which are imported before anything is timed
    files        programs and other files that it uses, beside it or on PATH; a change to one reruns it
    version      that of an outside program, or a function that finds it
    path         a faster way through a cross-validation grid; see `svmbench.solvers.shared.path`
    whole_task   `function(task, options)`, which returns a solution for each pair of three or more classes,
                 or None to be called pair by pair after all
    peer         True for a built-in solver that is another project's
    """
    if not isinstance(name, str):
        raise InputError(f'Use @svmbench.register("name"), with a name in the brackets; got {name!r}.')
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"A solver's name takes only letters, digits and . + - _, which {name!r} does not.")
    losses = _names(losses)
    for loss in losses:
        if loss not in ALL_LOSSES:
            raise unknown("loss", loss, ALL_LOSSES)

    def add(function: SolverFunction) -> SolverFunction:
        if not _module(function).startswith(_BUILT_IN):
            _load_built_ins()
        if name in _solvers and not (_is_interactive(function) and _is_interactive(_solvers[name].function)):
            first, second = _solvers[name].file, _source_file(function)
            raise NameClash(f"Two solvers are named {name!r}, in {first} and in {second}; rename one.")
        _solvers[name] = Solver(
            name=name,
            function=function,
            kernels=None if kernels is None else _names(kernels),
            losses=losses,
            requires=_names(requires),
            citation=citation,
            hard_margin=hard_margin,
            params=dict(params or {}),
            choices={key: tuple(values) for key, values in (choices or {}).items()},
            ranked=ranked,
            code=_names(code),
            files=_names(files),
            path=path,
            whole_task=whole_task,
            regression=regression or EPSILON_INSENSITIVE in losses,
            version=version,
            peer=peer,
        )
        return function

    return add


def get_solver(name: str) -> Solver:
    _load_built_ins()
    if name not in _solvers:
        raise unknown("solver", name, _solvers)
    return _solvers[name]


def all_solvers() -> list[Solver]:
    _load_built_ins()
    return [_solvers[name] for name in sorted(_solvers)]


@cache
def _load_built_ins() -> None:
    package = import_module(_BUILT_IN)
    declared = {solver.module for solver in _solvers.values()}
    for module in pkgutil.iter_modules(package.__path__, f"{_BUILT_IN}."):
        if module.name not in declared:
            import_module(module.name)


def _import_error(modules: Iterable[str]) -> str | None:
    try:
        for module in modules:
            import_module(module)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _is_list_for_one(value: Any, default: Any) -> bool:
    """A default of None doesn't tell how many values a parameter takes."""
    return isinstance(value, list | tuple) and isinstance(default, str | Number)


def _is_interactive(function: SolverFunction) -> bool:
    """Whether it comes from a notebook cell, a prompt or the running script, where it is edited and run again."""
    return _module(function) == "__main__" or not _source_file(function).is_file()


def _module(function: SolverFunction) -> str:
    return function.module if isinstance(function, Deferred) else function.__module__ or "__main__"


def _source_file(function: SolverFunction) -> Path:
    if isinstance(function, Deferred):
        return Path(__file__).parents[2].joinpath(*function.module.split(".")).with_suffix(".py")
    return Path(inspect.getfile(inspect.unwrap(function)))
