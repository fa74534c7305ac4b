"""Hashes of the code that a job's results depend on, so that an edit or an upgrade reruns just those jobs."""

import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import svmbench
from svmbench.experiment.provenance import versions_of
from svmbench.experiment.records.manifest import SolverRecord
from svmbench.files import digest, file_hash
from svmbench.solvers.discovery import source_files
from svmbench.solvers.plugin_files import imported_names
from svmbench.solvers.registry import Solver

PACKAGE = Path(svmbench.__file__).parent


@cache
def package_hash(*parts: str) -> str:
    """A hash of modules and folders of svmbench, given by their paths within it."""
    found = (path for part in parts for path in (PACKAGE / part, *(PACKAGE / part).rglob("*")))
    return files_hash(path for path in found if path.is_file() and "__pycache__" not in path.parts)


def files_hash(files: Iterable[Path]) -> str:
    """The same wherever the files are."""
    return digest(sorted(map(file_hash, files)))


def users_files(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if not file.is_relative_to(PACKAGE)]


def describe_solver(solver: Solver, params: Mapping[str, Any]) -> SolverRecord:
    files = source_files(solver)
    return SolverRecord(
        name=solver.name,
        params=dict(solver.resolve_params(params)),
        description=solver.description,
        citation=solver.citation,
        ranked=solver.ranked,
        source_hash=files_hash(files),
        versions=library_versions(files, [*solver.requires, solver.function.__module__]),
    )


def library_versions(files: Iterable[Path], required: Iterable[str] = ()) -> dict[str, str]:
    """The installed libraries that are required, or that a plugin's files import without saying so."""
    modules = {name.partition(".")[0] for name in required}
    modules.update(*(imported_names(file) for file in users_files(files) if file.suffix == ".py"))
    modules -= {"svmbench", *sys.stdlib_module_names}
    return versions_of({name for module in modules for name in _distributions().get(module, [module])})


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
