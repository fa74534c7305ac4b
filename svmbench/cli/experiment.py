"""`svmbench init` and `svmbench run`."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from svmbench.cli.data import Drop, Groups, Keep, Label, MaxRows, Positive, Settings, Task, Test
from svmbench.errors import InputError

commands = typer.Typer()

Names = list[str] | None


@commands.command()
def init(folder: Annotated[Path, typer.Argument(help="Made if it doesn't exist.")] = Path()) -> None:
    """Set up a project: a Snakefile, configs to edit, and a folder for plugins."""
    from svmbench.workflow.project import create_project

    create_project(folder)
    print(f"Edit {folder / 'config' / 'config.yaml'}, or run it as it is:")
    print(f"  cd {shlex.quote(str(folder))} && snakemake --cores 8")


@commands.command()
def run(
    file: Annotated[str, typer.Argument(help="A data file, a URL, a name such as iris, or a .yaml config.")],
    label: Label = None,
    task: Task = None,
    test: Test = None,
    drop: Drop = None,
    keep: Keep = None,
    positive: Positive = None,
    groups: Groups = None,
    max_rows: MaxRows = None,
    setting: Settings = None,
    solver: Annotated[Names, typer.Option(help="A solver to use in place of the usual five; may be repeated.")] = None,
    kernel: Annotated[Names, typer.Option(help="A kernel to use in place of the usual three; may be repeated.")] = None,
    name: Annotated[str | None, typer.Option(help="The experiment's name; by default, the file's.")] = None,
    cores: Annotated[int | None, typer.Option(min=1, help="By default, all of them.")] = None,
    fail_on_failure: Annotated[bool, typer.Option("--fail-on-failure", help="Exit with 1 if a run fails.")] = False,
) -> None:
    """Compare solvers on one dataset and leave the config that did it, or run a config."""
    from svmbench.config.loading import YAML_SUFFIXES, read_config
    from svmbench.isolation.slots import require_fork
    from svmbench.workflow.launching import run_workflow

    require_fork()
    reading = {
        "label": label,
        "test_path": test,
        "task": task,
        "drop": drop,
        "keep": keep,
        "positive": positive,
        "groups": groups,
        "max_rows": max_rows,
    }
    choices = {key: value for key, value in {"kernels": kernel, "solvers": solver}.items() if value}
    if Path(file).suffix.lower() not in YAML_SUFFIXES:
        config_file = _describe_experiment(file, setting, reading, choices, name)
    elif setting or choices or name or any(value is not None for value in reading.values()):
        raise InputError(f"{file} is a config, so it takes only --cores and --fail-on-failure. Edit it instead.")
    else:
        config_file = Path(file)
    config = read_config(config_file)  # Snakemake's own message about a file that isn't YAML names no line
    raise typer.Exit(run_workflow(config_file, config.name, cores, fail_on_failure))


def _describe_experiment(
    file: str, assignments: Names, reading: dict[str, Any], choices: dict[str, Any], name: str | None
) -> Path:
    """Show how the data is read and write its config. Bad data or options leave no file behind."""
    from svmbench.config.loading import spec_from_options
    from svmbench.data.loading import load_dataset
    from svmbench.data.summary import describe
    from svmbench.workflow.project import add_experiment

    spec = spec_from_options(file, assignments, **reading)
    dataset = load_dataset(spec)
    path = add_experiment({"datasets": [spec.model_dump(mode="json", exclude_defaults=True)], **choices}, name)
    print(f"{describe(dataset.name, dataset.summary)}\n\nConfig: {path}\n", flush=True)
    return path
