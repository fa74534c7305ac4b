"""The code that each job's results depend on: parts of svmbench, solvers, users' kernels and libraries."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from svmbench.config.sections import KernelSpec, SolverSpec
from svmbench.core.kernels import Kernel
from svmbench.errors import InputError, unknown
from svmbench.experiment.fingerprints import describe_solver, files_hash, library_versions, users_files
from svmbench.experiment.records.manifest import SolverRecord
from svmbench.files import file_hash
from svmbench.solvers.discovery import (
    find_solver,
    kernel_files,
    load_plugins,
    source_files,
    sources_needed_by,
)


def _in_experiment(names: str) -> tuple[str, ...]:
    return tuple(f"experiment/{name}.py" for name in names.split())


# The parts of svmbench that decide each kind of job's results, beyond those of the jobs before it.
PREPARE_CODE = ("data", *_in_experiment("prepare splitting jobs"))
SELECT_CODE = (
    "core",
    "selection",
    "solvers/driver.py",
    *_in_experiment("problems select references vary assessment records/arrays records/rows"),
)
MEASURE_CODE = ("isolation", "experiment/measure")
AGGREGATE_CODE = ("experiment/aggregate.py", "experiment/records")


@dataclass(frozen=True)
class Code:
    """A solver or a kernel."""

    plugins: tuple[str, ...]  # to load for it
    files: dict[str, str]  # the user's files behind it, with their hashes
    source_hash: str
    versions: dict[str, str]

    @property
    def fingerprint(self) -> tuple[str, dict[str, str]]:
        return self.source_hash, self.versions


def solver_code(spec: SolverSpec, plugins: Iterable[str]) -> tuple[Code, SolverRecord]:
    solver = find_solver(spec.name, plugins)
    record = describe_solver(solver, spec.params)
    needed = tuple(source.location for source in sources_needed_by(solver.name) if source.is_file)
    return Code(needed, _hashed(source_files(solver)), record.source_hash, record.versions), record


def kernel_code(spec: KernelSpec, plugins: Iterable[str]) -> Code:
    """The plugins to load for a kernel come with every solver's."""
    broken = load_plugins(plugins)
    try:
        parameters = Kernel(spec.kind).parameters
    except InputError as error:
        causes = [f"The plugin {plugin.source} could not be imported: {plugin.error}" for plugin in broken]
        raise InputError("\n".join([str(error), *causes])) from None
    for name in spec.given.keys() - parameters.keys():
        raise unknown(f"parameter of the {spec.kind} kernel:", name, parameters)
    files = kernel_files(spec.kind)
    return Code((), _hashed(files), files_hash(files), library_versions(files))


def _hashed(files: Iterable[Path]) -> dict[str, str]:
    return {str(file): file_hash(file) for file in users_files(files)}
