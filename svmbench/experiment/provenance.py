"""What may be published about a run: its surroundings and its config, with nothing that names a person or a host."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import threadpool_info

from svmbench.config.schema import Config
from svmbench.core.memory import MEGABYTE
from svmbench.data.spec import is_url, local_path, without_secrets
from svmbench.experiment.records.manifest import GitState, Machine, Record
from svmbench.files import digest


class Surroundings(Record):
    time: str
    machine: Machine
    git: GitState | None

    @classmethod
    def here(cls) -> "Surroundings":
        time = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(time=time, machine=this_machine(), git=_git_state())


def this_machine() -> Machine:
    import scipy.linalg  # noqa: F401  (so that the same BLAS libraries are found in every job)

    libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return Machine(
        cpu=_cpu_model(),
        cores=os.cpu_count() or 1,
        # To the gigabyte, as like nodes of a cluster differ by a few megabytes.
        memory_mb=round(psutil.virtual_memory().total / MEGABYTE / 1024) * 1024,
        system=f"{platform.system()} {platform.machine()}",
        blas=", ".join(sorted({f"{blas['internal_api']} {blas['version']}" for blas in libraries})) or "system",
    )


def machine_id(machine: Machine) -> str:
    return "m" + digest(machine.model_dump())[:6]


def versions_of(distributions: Iterable[str]) -> dict[str, str]:
    """The versions of those that are installed."""
    versions = {}
    for name in sorted(distributions):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def without_folders(message: str) -> str:
    """The message with each absolute path cut down to its last part."""
    for folder in (Path.cwd(), Path.home()):  # these first, because they may hold spaces
        message = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w.-])", "/~", message)
    return re.sub(r"""(?<![\w.)/])/(?:[^\s/'"]+/)+|/(?=~)""", "", message)


def _cpu_model() -> str:
    if platform.system() == "Darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string") or platform.machine()
    with suppress(OSError):
        if found := re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return found[1].strip()
    return platform.machine()


def _git_state() -> GitState | None:
    commit = _output("git", "rev-parse", "--verify", "HEAD")
    if not commit:
        return None
    outputs = [f":!{folder}" for folder in ("results", "reports", "archives", ".snakemake")]
    changes = _output("git", "--no-optional-locks", "status", "--porcelain", "--", ":/", *outputs)
    return GitState(commit=commit, dirty=bool(changes))


def _output(*command: str) -> str:
    """What the command prints, or nothing if it fails or isn't installed."""
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace").strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


LOCATIONS = ("path", "test_path")


@dataclass
class PublicNames:
    """Gives each location a name that is safe to publish. `originals` leads back from those it changed."""

    originals: dict[str, str] = field(default_factory=dict)

    def of(self, location: str) -> str:
        public = without_secrets(location) if is_url(location) else self._of_path(local_path(location))
        if public != location:
            self.originals[public] = location if is_url(location) else os.path.abspath(local_path(location))
        return public

    def config(self, config: Config) -> dict[str, Any]:
        content = config.model_dump(mode="json", exclude={"datasets"})
        content["datasets"] = [spec.model_dump(mode="json", exclude_defaults=True) for spec in config.datasets]
        for dataset in content["datasets"]:
            dataset.update({key: self.of(dataset[key]) for key in LOCATIONS if key in dataset})
        for solver in content["solvers"]:
            solver["params"] = self.params(solver["params"])
        content["plugins"] = [self.of(path) for path in config.plugins]
        return content

    def params(self, params: dict[str, Any]) -> dict[str, Any]:
        """A solver's parameter may be the path of a program, or an address."""
        return {
            name: self.of(value) if isinstance(value, str) and (os.path.isabs(value) or is_url(value)) else value
            for name, value in params.items()
        }

    def _of_path(self, path: Path) -> str:
        path = Path(os.path.abspath(path))
        if path.is_relative_to(Path.cwd()):
            return path.relative_to(Path.cwd()).as_posix()
        external = {Path(original): name for name, original in self.originals.items() if name.startswith("external/")}
        for original, name in external.items():
            if path.is_relative_to(original):  # itself, or a file in a folder of plugins
                return (name / path.relative_to(original)).as_posix()
        # Numbered, because files in different folders are often called the same.
        return f"external/{len(external) + 1}/{path.name}"
