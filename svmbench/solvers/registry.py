"""The registry. Built-in solvers and plugins enter it the same way, through `register`."""

import inspect
import math
import pkgutil
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from svmbench.core.losses import LOSSES
from svmbench.core.problem import Problem, Solution
from svmbench.errors import InputError, unknown

_BUILT_IN = "svmbench.solvers.builtin"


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

    @property
    def is_traced(self) -> bool:
        """For a solver whose iterate costs something to put together."""
        return self.trace is not _untraced


SolverFunction = Callable[[Problem, Options], Solution]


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
    name: str
    function: SolverFunction
    kernels: tuple[str, ...] | None
    losses: tuple[str, ...]
    requires: tuple[str, ...]
    citation: str | None
    hard_margin: bool
    params: Mapping[str, Any]
    choices: Mapping[str, tuple[Any, ...]]
    ranked: bool
    code: tuple[str, ...]
    files: tuple[str, ...]
    path: Callable[..., Any] | None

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
) -> Callable[[SolverFunction], SolverFunction]:
    """Add `function(problem, options) -> Solution` as a solver. Its docstring is its description.

    kernels, losses, hard_margin   what it takes (every kernel if None)
    requires   the libraries that it imports; their versions are recorded
    citation   BibTeX
    params     its parameters with their defaults; `choices` lists the valid values of any of them
    ranked     False for a solver that only picks among others
    code       its own further modules, which are imported before anything is timed
    files      programs and other files that it uses, beside it or on PATH; a change to one reruns it
    path       a faster way through a cross-validation grid; see `svmbench.solvers.shared.path`
    """
    if not isinstance(name, str):
        raise InputError(f'Use @svmbench.register("name"), with a name in the brackets; got {name!r}.')
    if not re.fullmatch(r"\w[\w.+-]*", name):
        raise InputError(f"A solver's name takes only letters, digits and . + - _, which {name!r} does not.")
    losses = _names(losses)
    for loss in losses:
        if loss not in LOSSES:
            raise unknown("loss", loss, LOSSES)

    def add(function: SolverFunction) -> SolverFunction:
        if not _module(function).startswith(_BUILT_IN):
            _load_built_ins()
        if name in _solvers:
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


def _module(function: SolverFunction) -> str:
    return function.module if isinstance(function, Deferred) else function.__module__


def _source_file(function: SolverFunction) -> Path:
    if isinstance(function, Deferred):
        return Path(__file__).parents[2].joinpath(*function.module.split(".")).with_suffix(".py")
    return Path(inspect.getfile(inspect.unwrap(function)))
