"""`svmbench solvers`, `new-solver` and `check`."""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from svmbench.errors import InputError

if TYPE_CHECKING:
    from svmbench.solvers.registry import Solver

commands = typer.Typer()

CONFIG = Path("config/config.yaml")
LOG_LINES = 25

Plugins = Annotated[
    list[Path] | None,
    typer.Option(help=f"A plugin file or folder, beside plugins/ and those in {CONFIG}; may be repeated."),
]


@commands.command()
def solvers(plugins: Plugins = None) -> None:
    """List every solver: what it takes, where it is from, and why it is unavailable if it is."""
    from svmbench.solvers.discovery import load_plugins, source_of
    from svmbench.solvers.registry import all_solvers

    broken = load_plugins(_plugin_paths(plugins))
    for solver in sorted(all_solvers(), key=lambda solver: source_of(solver.name) is not None):
        print(_paragraph(solver.name, source_of(solver.name) or "built in", _facts(solver)), flush=True)
    for plugin in broken:
        print(_paragraph(", ".join(plugin.names) or "?", plugin.source, [f"UNAVAILABLE: {plugin.error}"]))


@commands.command()
def new_solver(
    name: Annotated[str, typer.Argument(help="What configs and reports will call it.")],
    folder: Annotated[Path, typer.Option(help="Where to write it.")] = Path("plugins"),
) -> None:
    """Write a small working solver to start from."""
    from svmbench.solvers.discovery import load_plugins
    from svmbench.solvers.scaffold import write_plugin

    load_plugins(_plugin_paths([folder] if folder.is_dir() else None))
    path = write_plugin(name, folder)
    where = "" if folder == Path("plugins") else f" --plugins {folder}"
    print(f"Wrote {path}. Edit it, run `svmbench check {name}{where}`, and add it to `solvers` in {CONFIG}.")


@commands.command()
def check(
    name: Annotated[str, typer.Argument(help="The solver.")],
    plugins: Plugins = None,
    setting: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter; may be repeated.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.01, help="The time limit of each small fit.")] = 2.0,
) -> None:
    """Run the conformance suite on a solver, and explain each failure. Exits with 1 if there is one."""
    from svmbench.experiment.conformance import check_solver

    verdicts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        log, shown = Path(folder, "log"), 0
        params = dict(map(_parameter, setting or ()))
        for result in check_solver(name, params, _plugin_paths(plugins), seconds, log):
            verdicts[result.verdict] += 1
            print(f"{result.verdict.replace('fail', 'FAIL')}  {result.name}", flush=True)
            logged = log.read_text("utf-8", errors="replace").splitlines() if log.exists() else []
            recent = logged[shown:][-LOG_LINES:] if result.verdict == "fail" else []
            for line in (*result.explanation, *(f"| {line[:200]}" for line in recent)):
                print(f"      {line}")
            shown = len(logged)
    if verdicts["fail"]:
        print(f"{name} fails {verdicts['fail']} of {verdicts.total()} checks.")
        raise typer.Exit(1)
    print(f"{name} conforms{', with the notes above' if verdicts['note'] else ''}.")


def _facts(solver: "Solver") -> list[str]:
    kernels = "any" if solver.kernels is None else ", ".join(solver.kernels)
    hard_margin = "yes" if solver.hard_margin else "no"
    parameters = ", ".join(_described(solver, name) for name in solver.params)
    reason = solver.missing()
    return [
        solver.description,
        f"kernels: {kernels}; losses: {', '.join(solver.losses)}; hard margin: {hard_margin}",
        f"parameters: {parameters}" if parameters else "",
        f"UNAVAILABLE: {reason}" if reason else "",
    ]


def _described(solver: "Solver", name: str) -> str:
    default = solver.params[name]
    others = [str(choice) for choice in solver.choices.get(name, ()) if choice != default]
    return f"{name}={default}" + (f" (or {', '.join(others)})" if others else "")


def _paragraph(name: str, origin: object, lines: list[str]) -> str:
    return "\n    ".join([f"{name}  ({origin})", *filter(None, lines)])


def _parameter(assignment: str) -> tuple[str, Any]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in --set step=0.1, not {assignment!r}.")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value


def _plugin_paths(given: list[Path] | None) -> list[Path]:
    paths = [Path("plugins"), *(given or ())]
    if CONFIG.is_file():
        from svmbench.config.loading import read_config

        try:
            paths += map(Path, read_config(CONFIG).plugins)
        except InputError as error:
            print(f"svmbench: leaving out the plugins of {CONFIG}, which is not valid. {error}", file=sys.stderr)
    return paths
