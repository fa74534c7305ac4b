"""What `svmbench train` prints."""

import math

from svmbench.data.dataset import Dataset
from svmbench.models.evaluation import shown_like
from svmbench.models.training import FOLDS, GAP, MOST_SEARCHED, Training
from svmbench.selection.scores import compare_kernels
from svmbench.selection.search import Candidate, Selection, choose
from svmbench.text import aligned, counted, printable

_MEASURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "roc_auc": "ROC AUC",
    "neg_root_mean_squared_error": "RMSE",
    "neg_mean_squared_error": "MSE",
    "neg_mean_absolute_error": "MAE",
    "r2": "R²",
}


def describe_data(dataset: Dataset) -> str:
    summary = dataset.summary
    kind = "a number" if dataset.is_regression else f"{len(dataset.classes)} classes"
    size = f"{counted(dataset.train_rows, 'row')} and {counted(summary.features, 'feature')}"
    lines = [f"{dataset.name}: {size}, to predict {summary.label} ({kind})."]
    lines += [f"{column.name} is left out: {column.reason}." for column in summary.dropped]
    return "\n".join(map(printable, [*lines, *summary.notes]))


def describe_training(training: Training) -> str:
    details, selection = training.model.details, training.selection
    unseen, rows = details["unseen"], details["origin"]["rows"]
    chosen = _parameters(selection.best) + (", with balanced class weights" if selection.balanced else "")
    chosen += " (for the standardised target)" if training.model.is_regression else ""
    short = "" if details["status"] == "solved" else f", short of {GAP:g}"
    summary = [
        ("Chosen", f"{selection.best.kernel.kind} kernel, {chosen}"),
        ("Fitted on", f"{counted(rows, 'row')}, with {counted(details['n_support'], 'support vector')}"),
        ("Certified gap", f"{details['gap']:.1e}{short}"),
    ]
    sections = [aligned(summary)]
    if selection.measure == "balanced_accuracy" and details["score"] == "auto":
        sections.append(
            "Balanced accuracy decided, because the most accurate candidate did little more than guess the largest\n"
            "class. This model finds more of the other rows, at a cost in accuracy. `--score accuracy` overrules it."
        )
    heading = f"On {counted(unseen['rows'], 'row')} that neither selection nor fitting saw ({unseen['method']}):"
    sections += [heading, training.scores.describe(training.interval), *_describe_kernels(selection, rows)]
    return "\n\n".join(sections)


def _describe_kernels(selection: Selection, rows: int) -> list[str]:
    by_kind: dict[str, list[Candidate]] = {}
    for candidate in selection.candidates:
        if not math.isnan(candidate.mean):
            by_kind.setdefault(candidate.kernel.kind, []).append(candidate)
    if len(by_kind) < 2:
        return []
    best = {kind: choose(candidates, "best") for kind, candidates in by_kind.items()}
    measure, searched = selection.measure, min(rows, MOST_SEARCHED)
    resolution = FOLDS / searched if measure.endswith("accuracy") else 0.0
    differences = compare_kernels({kind: one.scores for kind, one in best.items()}, 1 / FOLDS, resolution)
    leader, by_other = differences[0].best, {one.other: one for one in differences}
    table = [("Kernel", "Best parameters", _MEASURES[measure], f"Against {leader}")]
    for kind, candidate in best.items():
        value = abs(candidate.mean) if measure.startswith("neg_") else candidate.mean
        score = f"{value:.1%}" if resolution else shown_like(best[leader].mean, value)
        found = by_other.get(kind)
        verdict = f"{'worse' if found.is_clear else 'no clear difference'} (p = {found.p:.2g})" if found else ""
        table.append((kind, _parameters(candidate), score, verdict))
    sample = f" on a sample of {searched:,} rows" if searched < rows else ""
    sections = [f"The kernels within the search{sample}, whose best scores are a little too good:", aligned(table, [2])]
    if selection.best != best[leader]:
        sections.append(
            "The chosen candidate is the simplest with the best probabilities, among those within one standard error."
        )
    return sections


def _parameters(candidate: Candidate) -> str:
    return ", ".join(f"{name} = {value:.4g}" for name, value in candidate.parameters.items() if name != "coef0")
