"""Finds plugins: Python files, folders of them, and installed `svmbench.solvers` entry points.

A plugin registers its solvers and kernels when it is imported. Importing runs its code, which may raise,
crash or never end, so each plugin is first tried in a throwaway process and only then imported here.
"""

import faulthandler
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout, suppress
from dataclasses import astuple, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from svmbench.core.kernels import kernel_kinds
from svmbench.errors import InputError
from svmbench.solvers.plugin_files import helper_files, import_file, keep_private, package_files
from svmbench.solvers.registry import ALL_LOSSES, NameClash, Solver, all_solvers, get_solver

ENTRY_POINT_GROUP = "svmbench.solvers"
DEFAULT_FOLDER = Path("plugins")
IMPORT_SECONDS = 60


@dataclass(frozen=True)
class PluginSource:
    """The absolute path of a plugin's file, or the `module:attribute` of an entry point."""

    location: str
    is_file: bool

    def files(self) -> set[Path]:
        """The file and the modules beside it that it imports, or an entry point's whole package."""
        if self.is_file:
            return {Path(self.location), *helper_files(Path(self.location))}
        return package_files(self.location.partition(":")[0].strip())

    def __str__(self) -> str:
        """Without the folders outside the project, as it may be published in a message."""
        if not self.is_file:
            return self.location
        path = Path(self.location)
        return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


@dataclass(frozen=True)
class BrokenPlugin:
    source: str
    error: str
    traceback: str
    names: tuple[str, ...]  # of the solvers that it seems to hold


def _declared_names(file: Path) -> tuple[str, ...]:
    """By a pattern, because the file may not even parse."""
    pattern = r"""^[^#\n]*\bregister\(\s*(?:name\s*=\s*)?["'](\w[\w.+-]*)["']"""
    return tuple(re.findall(pattern, file.read_text("utf-8", errors="replace"), re.MULTILINE))


@dataclass(frozen=True, kw_only=True)
class BrokenSolver(Solver):
    """It takes every problem and parameter, so that each fit fails with the real cause."""

    plugin: BrokenPlugin

    @classmethod
    def of(cls, name: str, plugin: BrokenPlugin) -> "BrokenSolver":
        def fail(*_: object) -> NoReturn:
            raise ImportError(plugin.error)

        return cls(name, fail, losses=ALL_LOSSES, hard_margin=True, regression=True, plugin=plugin)

    def source_files(self) -> list[Path]:
        return []

    def missing(self) -> str:
        return f"{self.plugin.source} could not be imported: {self.plugin.error}"

    def resolve_params(self, given: Mapping[str, Any] | None) -> dict[str, Any]:
        return dict(given or {})


@dataclass(frozen=True)
class _Registered:
    solvers: set[str]
    kernels: set[str]


_loaded: dict[PluginSource, _Registered] = {}
_broken: dict[PluginSource, BrokenPlugin] = {}


def load_plugins(paths: Iterable[str | Path] | str | Path = (DEFAULT_FOLDER,)) -> list[BrokenPlugin]:
    """Import the installed plugins and those in these files and folders. Returns those that can't be.

    Each is imported once. Two solvers of one name are an `InputError`.
    """
    paths = [paths] if isinstance(paths, str | Path) else paths
    points = metadata.entry_points(group=ENTRY_POINT_GROUP)
    files = [PluginSource(str(file), True) for path in paths for file in plugin_files(Path(path).expanduser())]
    sources = list(dict.fromkeys([*(PluginSource(point.value, False) for point in points), *files]))
    while untried := [source for source in sources if source not in _loaded and source not in _broken]:
        sound, error, details = _try_elsewhere(untried)
        with redirect_stdout(sys.stderr):  # a plugin's chatter must not end up in a command's output
            for source in untried[:sound]:
                import_source(source)
        for source in untried[sound : sound + 1]:
            named = tuple(point.name for point in points if point.value == source.location)
            names = _declared_names(Path(source.location)) if source.is_file else named
            _broken[source] = BrokenPlugin(str(source), error, details, names)
    return [_broken[source] for source in sources if source in _broken]


def find_solver(name: str, paths: Iterable[str | Path] = ()) -> Solver:
    """A registered solver, or else a plugin's. That of a broken plugin is found too, but is unavailable."""
    with suppress(InputError):
        return get_solver(name)
    load_plugins(paths)
    try:
        return get_solver(name)
    except InputError as error:
        for plugin in _broken.values():
            if name in plugin.names:
                return BrokenSolver.of(name, plugin)
        causes = [f"{plugin.source} could not be imported: {plugin.error}" for plugin in _broken.values()]
        raise InputError("\n".join([str(error), *causes])) from None


def plugin_files(path: Path) -> list[Path]:
    """The file itself, or a folder's Python files, except those whose names begin with `_` or `.`."""
    if path.is_dir():
        return sorted(file.resolve() for file in path.glob("[!_.]*.py") if file.is_file())
    if path.is_file():
        return [path.resolve()]
    if path == DEFAULT_FOLDER:
        return []
    raise InputError(f"There is no plugin file or folder {str(path)!r}.")


def import_source(source: PluginSource) -> None:
    """Import a plugin into this process, untried."""
    before = _registered()
    if source.is_file:
        import_file(Path(source.location))
    else:
        metadata.EntryPoint("plugin", source.location, ENTRY_POINT_GROUP).load()
    after = _registered()
    _loaded[source] = added = _Registered(after.solvers - before.solvers, after.kernels - before.kernels)
    if source.is_file and (added.solvers or added.kernels):
        keep_private(Path(source.location))


def source_of(solver_name: str) -> PluginSource | None:
    """The plugin that holds a solver, whether or not it could be imported. None for a built-in solver."""
    holders = [source for source, added in _loaded.items() if solver_name in added.solvers]
    if solver_name not in _registered().solvers:
        holders = [source for source, plugin in _broken.items() if solver_name in plugin.names]
    return holders[0] if holders else None


def sources_needed_by(solver_name: str) -> list[PluginSource]:
    """Its own plugin and those that add kernels. No other plugin gets to slow the solver or patch it."""
    own = source_of(solver_name)
    loaded = [source for source, added in _loaded.items() if source == own or added.kernels]
    return [*loaded, own] if own and own in _broken else loaded


def source_files(solver: Solver) -> list[Path]:
    """The files whose contents decide what a solver does."""
    source = source_of(solver.name)
    return sorted({*solver.source_files(), *(source.files() if source else ())})


def kernel_files(kind: str) -> list[Path]:
    """The same for a kernel. A built-in one has none."""
    return sorted(file for source, added in _loaded.items() if kind in added.kernels for file in source.files())


def _registered() -> _Registered:
    return _Registered({solver.name for solver in all_solvers()}, set(kernel_kinds()))


def _try_elsewhere(sources: list[PluginSource]) -> tuple[int, str, str]:
    """How many of the sources import, in order, in another process; the next one's error and traceback."""
    with tempfile.TemporaryDirectory(prefix="svmbench-") as folder:
        verdicts, alarm = Path(folder, "verdicts"), Path(folder, "alarm")
        verdicts.touch()
        alarm.touch()
        order = [str(verdicts), str(alarm), [*map(str, sys.path)], IMPORT_SECONDS, [*map(astuple, sources)]]
        code = subprocess.run(
            [sys.executable, "-P", "-c", f"from {__name__} import _try_here; _try_here()"],
            input=json.dumps(order),
            text=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ).returncode
        errors = [json.loads(line) for line in verdicts.read_text().splitlines()]
        is_late = alarm.stat().st_size > 0
    sound = errors.count(None)
    if sound < len(errors):
        message, trace = errors[-1]
        return sound, message, trace
    if is_late:
        return sound, f"importing it took more than {IMPORT_SECONDS} s", ""
    ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return sound, f"importing it ended the process ({ending})", ""


def _try_here() -> None:
    """Write one line for each source, null if it is sound, up to the first that isn't."""
    verdicts, alarm, sys.path[:], seconds, sources = json.load(sys.stdin)
    with open(verdicts, "w", buffering=1) as file, open(alarm, "w") as alarm_file:
        for source in (PluginSource(*fields) for fields in sources):
            # This ends the process on any system, whatever has become of the parent.
            faulthandler.dump_traceback_later(seconds, file=alarm_file, exit=True)
            error = _import_error(source)
            print(json.dumps(error), file=file)
            if error:
                break
    os._exit(0)  # without waiting for a plugin's threads


def _import_error(source: PluginSource) -> tuple[str, str] | None:
    try:
        import_source(source)
    except NameClash:
        return None  # the real import raises it again, for the user to see
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == source.location]
        where = f" (line {lines[-1]})" if lines else ""
        return f"{type(error).__name__}: {error}{where}", traceback.format_exc()
    return None
