"""A project folder: setting one up, and adding an experiment to it."""

import re
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from svmbench.config.loading import parse_config, read_config
from svmbench.config.schema import Config
from svmbench.errors import InputError
from svmbench.experiment.ownership import is_same_experiment
from svmbench.files import write_text
from svmbench.workflow.launching import TEMPLATE
from svmbench.workflow.plan import Plan

IGNORED_BY_GIT = ".snakemake/\n__pycache__/\n/results/*/work/\n"


def create_project(folder: Path) -> None:
    """Nothing is written if a file would be replaced by a different one."""
    # Installing compiles the example plugins.
    shipped = (path for path in TEMPLATE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    files = {folder / path.relative_to(TEMPLATE): path.read_text("utf-8") for path in shipped}
    if taken := sorted(path for path, text in files.items() if path.exists() and path.read_bytes() != text.encode()):
        raise InputError(f"{taken[0]} already exists. Choose another folder, or move that file away.")
    for path, text in files.items():
        write_text(path, text)
    (folder / "plugins").mkdir(exist_ok=True)
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", IGNORED_BY_GIT)


def add_experiment(settings: dict[str, Any], name: str | None) -> Path:
    """Write config/<name>.yaml. The default name is the dataset's, numbered if it is taken."""
    stem = re.sub(r"[^\w.+-]+", "_", settings["datasets"][0]["name"])[:80].strip("_.+-") or "data"
    numbered = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    for candidate in [name] if name else numbered:
        content = {"name": candidate} | settings
        config, path = parse_config(content), Path("config", f"{candidate}.yaml")
        if _is_free(config, path):
            Plan(config, path)  # refuses an unknown solver or kernel before anything is written
            if not path.exists():
                write_text(path, _as_yaml(content, config))
            return path
    raise InputError(f"A different experiment is already called {name!r}. Choose another --name.")


def _is_free(config: Config, path: Path) -> bool:
    """Whether all that stands under this name comes from this very config."""
    results, report = Path("results", config.name), Path("reports", config.name)
    if not path.exists():
        return not results.exists() and not report.exists()
    try:
        if read_config(path) != config:
            return False
        return not (results / "manifest.json").exists() or is_same_experiment(results, config)
    except InputError:
        return False


def _as_yaml(content: dict[str, Any], config: Config) -> str:
    """With the defaults that people most often edit written out."""
    usual = {
        "kernels": [kernel.kind for kernel in config.kernels],
        "C": list(config.datasets[0].C or config.C),
        "solvers": [solver.name for solver in config.solvers],
        "gaps": list(config.gaps),
    }
    heading = "# Written by `svmbench run`. Edit it, then give its path to `svmbench run`.\n"
    return heading + yaml.safe_dump(content | usual, sort_keys=False, allow_unicode=True, default_flow_style=None)
