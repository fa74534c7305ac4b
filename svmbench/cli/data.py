"""`svmbench inspect`."""

import json
from typing import Annotated

import typer

commands = typer.Typer()

# The options that describe a dataset, shared with `svmbench run`.
Label = Annotated[str | None, typer.Option(help="The column to predict: a name, or a position.")]
Task = Annotated[str | None, typer.Option(help="classification, or regression if the label is a number to predict.")]
Test = Annotated[str | None, typer.Option(help="A file with the test rows.")]
Drop = Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")]
Keep = Annotated[list[str] | None, typer.Option(help="A column that is no identifier; may be repeated.")]
Positive = Annotated[list[str] | None, typer.Option(help="A class to set against the rest; may be repeated.")]
Groups = Annotated[str | None, typer.Option(help="A column whose equal rows stay together in splits.")]
MaxRows = Annotated[int | None, typer.Option(help="Use a stratified sample of this many rows.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any dataset setting, such as header=false."),
]


@commands.command()
def inspect(
    file: Annotated[str, typer.Argument(help="A file, a URL, or a name such as iris or libsvm:a9a.")],
    label: Label = None,
    task: Task = None,
    test: Test = None,
    drop: Drop = None,
    keep: Keep = None,
    positive: Positive = None,
    groups: Groups = None,
    max_rows: MaxRows = None,
    setting: Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with the content's hash.")] = False,
) -> None:
    """Show how a dataset will be read: its rows, labels and columns, and anything left out."""
    from svmbench.config.loading import spec_from_options
    from svmbench.config.sections import Sampling
    from svmbench.data.labels import require_learnable
    from svmbench.data.loading import read_dataset
    from svmbench.data.splits import make_splits
    from svmbench.data.summary import describe

    spec = spec_from_options(
        file,
        setting,
        label=label,
        test_path=test,
        task=task,
        drop=drop,
        keep=keep,
        positive=positive,
        groups=groups,
        max_rows=max_rows,
    )
    dataset = read_dataset(spec)
    if as_json:
        print(json.dumps(dataset.summary.to_json() | {"content_hash": dataset.content_hash}, indent=2))
    else:
        print(describe(dataset.name, dataset.summary), flush=True)
    require_learnable(dataset)
    make_splits(dataset, 1, Sampling().test_fraction, seed=0)  # what cannot be split cannot be run
