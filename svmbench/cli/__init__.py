"""The `svmbench` command. Each command imports what it needs when it runs, so `--help` is instant."""

import io
import sys
from typing import Annotated

import typer

from svmbench import __version__
from svmbench.cli import audit, data, experiment, model, report, solvers
from svmbench.errors import InputError

app = typer.Typer(
    help="Compare support vector machine solvers by their time to a certified gap.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (experiment, data, model, solvers, report, audit):
    app.add_typer(group.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"svmbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, MemoryError, OSError) as error:
        about_a_file = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
        print(f"svmbench: {about_a_file or error}", file=sys.stderr)
        sys.exit(2)
