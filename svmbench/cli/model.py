"""`svmbench train` and `svmbench predict`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from svmbench.cli.data import Drop, Groups, Keep, Label, MaxRows, Positive, Settings, Task, Test

commands = typer.Typer()

Cores = Annotated[int | None, typer.Option(min=1, help="How many cores to use; by default all.")]


@commands.command()
def train(
    file: Annotated[str, typer.Argument(help="A file, a URL, or a name such as iris or libsvm:a9a.")],
    output: Annotated[Path | None, typer.Option(help="The model file; by default NAME.model, here.")] = None,
    label: Label = None,
    task: Task = None,
    test: Test = None,
    drop: Drop = None,
    keep: Keep = None,
    positive: Positive = None,
    groups: Groups = None,
    max_rows: MaxRows = None,
    setting: Settings = None,
    kernel: Annotated[list[str] | None, typer.Option(help="Try only linear, poly or rbf; may be repeated.")] = None,
    score: Annotated[str, typer.Option(help="What selection maximises, such as accuracy or roc_auc.")] = "auto",
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the folds and samples.")] = 0,
    cores: Cores = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the model's details as JSON.")] = False,
) -> None:
    """Choose the best SVM for a dataset, say how good it is on unseen rows, and save it."""
    from joblib import cpu_count

    from svmbench.config.loading import spec_from_options
    from svmbench.data.loading import load_dataset
    from svmbench.files import slug
    from svmbench.models import require_replaceable, training
    from svmbench.models.summary import describe_data, describe_training

    columns = {"label": label, "drop": drop, "keep": keep, "groups": groups}
    spec = spec_from_options(file, setting, task=task, test_path=test, positive=positive, max_rows=max_rows, **columns)
    output = output or Path(f"{slug(spec.name)}.model")
    require_replaceable(output)
    dataset = load_dataset(spec, seed)
    if not as_json:
        print(describe_data(dataset), end="\n\n", flush=True)
    trained = training.train(dataset, kernel or training.KINDS, score, seed, cores or cpu_count())
    trained.model.save(output)
    print(
        json.dumps(trained.model.details, indent=2) if as_json else f"{describe_training(trained)}\n\nSaved {output}."
    )


@commands.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file that `svmbench train` wrote.")],
    file: Annotated[str, typer.Argument(help="The new rows. If they have the label, the predictions are scored.")],
    output: Annotated[Path | None, typer.Option(help="The CSV file to write; by default standard output.")] = None,
    setting: Settings = None,
    cores: Cores = None,
) -> None:
    """Predict each row of a file, with a probability for each class."""
    from joblib import cpu_count

    from svmbench.config.loading import spec_from_options
    from svmbench.data.spec import local_path
    from svmbench.models import load_model
    from svmbench.models.predicting import write_predictions
    from svmbench.text import counted

    loaded, spec = load_model(model), spec_from_options(file, setting)
    count, scores = write_predictions(loaded, spec, output, [model, local_path(file)], cores or cpu_count())
    sections = [f"Wrote {counted(count, 'prediction')} to {output}."] if output else []
    if scores.rows:
        sections += [f"On the {counted(scores.rows, 'row')} with a label:", scores.describe()]
    if sections:
        print("\n\n".join(sections), file=sys.stdout if output else sys.stderr)
