"""The code that a job runs, found by following its imports, so that an edit or an upgrade reruns just that job."""

import ast
import os
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from svmbench.experiment.provenance import versions_of
from svmbench.experiment.records.manifest import SolverRecord
from svmbench.files import digest, file_hash
from svmbench.solvers.discovery import source_files
from svmbench.solvers.registry import Solver

PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Code:
    files: dict[str, str]  # svmbench's and the user's, with their hashes
    versions: dict[str, str]  # of the libraries that they import

    @classmethod
    def of(cls, modules: Iterable[str] = (), files: Iterable[Path] = ()) -> "Code":
        """These modules and files, and every module of svmbench that they lead to."""
        found: set[Path] = set()
        imported = set(modules)
        unread = {*files, *(file for module in imported for file in _own_files(module))}
        while unread:
            found |= unread
            names = {name for file in unread if file.suffix == ".py" for name in _imports(file)} - imported
            imported |= names
            unread = {file for name in names for file in _own_files(name)} - found
        versions = {"python": platform.python_version()} | _library_versions(imported)
        return cls({str(file): file_hash(file) for file in sorted(found)}, versions)

    @property
    def source_hash(self) -> str:
        """The same wherever the files are."""
        return digest(sorted(self.files.values()))

    @property
    def fingerprint(self) -> str:
        return digest(self.source_hash, self.versions)

    @property
    def users_files(self) -> dict[str, str]:
        return {file: content for file, content in self.files.items() if not Path(file).is_relative_to(PACKAGE)}


def solver_code(solver: Solver) -> Code:
    return Code.of([*solver.requires, *solver.code, solver.module], source_files(solver))


def describe_solver(solver: Solver, params: Mapping[str, Any]) -> SolverRecord:
    """Its `versions` are those that a paper would name: what the solver requires, and what a plugin imports."""
    code = solver_code(solver)
    imported = (name for file in code.users_files if file.endswith(".py") for name in _imports(Path(file)))
    return SolverRecord(
        name=solver.name,
        params=dict(solver.resolve_params(params)),
        description=solver.description,
        citation=solver.citation,
        ranked=solver.ranked,
        origin=solver.origin,
        source_hash=code.source_hash,
        programs=_programs(solver, code),
        versions=_library_versions([*solver.requires, solver.module, *imported]),
    )


def _programs(solver: Solver, code: Code) -> dict[str, str]:
    """A program whose plugin gives no version is named by its content."""
    hashes = {Path(file).name: content for file, content in code.users_files.items() if os.access(file, os.X_OK)}
    programs = {name: hashes[name] for file in solver.files if (name := Path(file).name) in hashes}
    if version := solver.program_version():
        return {next(iter(programs), solver.name): version}
    return {name: f"with SHA-256 {content[:12]}" for name, content in programs.items()}


@cache
def _own_files(module: str) -> tuple[Path, ...]:
    """What is read when a module of svmbench is used: its file, its packages' and their templates."""
    top, *parts = module.split(".")
    if top != PACKAGE.name:
        return ()
    places = [PACKAGE.joinpath(*parts[:depth]) for depth in range(len(parts) + 1)]
    files = (file for at in places for file in (at / "__init__.py", at.with_suffix(".py"), *at.glob("templates/*")))
    return tuple(file for file in files if file.is_file())


def _imports(file: Path) -> frozenset[str]:
    return _imports_in(file.read_bytes())


@cache
def _imports_in(source: bytes) -> frozenset[str]:
    try:
        return frozenset(_imported_by(ast.parse(source).body))
    except (SyntaxError, ValueError):  # the job will report it if it ever imports this file
        return frozenset()


def _imported_by(statements: Iterable[ast.AST]) -> Iterator[str]:
    """Those inside functions count, and those that only a type checker sees don't."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif not (isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING"):
            for block in ("body", "orelse", "handlers", "finalbody", "cases"):
                yield from _imported_by(getattr(node, block, ()))


def _library_versions(modules: Iterable[str]) -> dict[str, str]:
    tops = {module.partition(".")[0] for module in modules} - {PACKAGE.name, *sys.stdlib_module_names}
    return {name: version for top in sorted(tops) for name, version in _providers(top).items()}


@cache
def _providers(module: str) -> dict[str, str]:
    # Most libraries are named after their module, and listing what every one provides takes half a second.
    return versions_of([module]) or versions_of(_distributions().get(module, ()))


@cache
def _distributions() -> Mapping[str, list[str]]:
    return metadata.packages_distributions()
