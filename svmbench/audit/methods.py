"""`svmbench cite`: a methods paragraph and its BibTeX.

Each sentence comes from what the run recorded, and is left out if it doesn't hold.
"""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from svmbench.config.loading import parse_config
from svmbench.config.schema import Config
from svmbench.data.summary import DatasetSummary
from svmbench.experiment.records import Results
from svmbench.experiment.records.manifest import Manifest, SolverRecord
from svmbench.experiment.records.rows import KERNEL_PARAMETERS
from svmbench.text import counted

SVMBENCH = """@misc{{svmbench,
  author = {{{{The svmbench developers}}}},
  title = {{svmbench: Compare support vector machine solvers by their time to a certified gap}},
  note = {{Version {version}}},
  year = {{2027}}
}}"""
SNAKEMAKE = r"""@article{molder2021sustainable,
  author = {M{\"o}lder, F. and Jablonski, K. P. and Letcher, B. and Hall, M. B. and Tomkins-Tinch, C. H.
    and Sochat, V. and Forster, J. and Lee, S. and Twardziok, S. O. and Kanitz, A. and Wilm, A.
    and Holtgrewe, M. and Rahmann, S. and Nahnsen, S. and K{\"o}ster, J.},
  title = {Sustainable data analysis with {Snakemake}},
  journal = {F1000Research},
  volume = {10}, pages = {33}, year = {2021}
}"""
_ENTRY_START = r"@\w+\s*\{\s*([^,\s]+)\s*,"


def bibliography(manifest: Manifest) -> str:
    """Each entry once. A citation that isn't BibTeX becomes a comment."""
    citations = [
        SVMBENCH.format(version=manifest.versions["svmbench"]),
        SNAKEMAKE,
        *(solver.citation for solver in manifest.solvers.values()),
        *(dataset.summary.get("citation") for dataset in manifest.datasets.values()),
    ]
    entries: dict[str, str] = {}
    for citation in filter(None, citations):
        for part in filter(None, map(str.strip, re.split(r"(?m)^\s*(?=@\w+\s*\{)", citation))):
            if key := re.match(_ENTRY_START, part):
                entries.setdefault(key[1], part)
            else:  # BibTeX starts an entry at any @, even in a comment
                entries[part] = "% " + " ".join(part.replace("@", " at ").split())
    return "\n\n".join(entries.values())


def marks(citation: str | None) -> str:
    """How the methods paragraph refers to a citation's entries."""
    keys = re.findall(_ENTRY_START, citation or "")
    return f" [{', '.join(keys)}]" if keys else ""


def methods_paragraph(results: Results) -> str:
    manifest, runs = results.manifest, results.runs
    config = parse_config(manifest.config)
    sentences = [
        *_subjects(manifest, config),
        *_splits(manifest, config, runs),
        *_selection(results, config),
        *_certificates(config, runs),
        *_timing(manifest, config, runs),
        _outcomes(runs),
        *_notes(manifest),
    ]
    return " ".join(sentences)


def _subjects(manifest: Manifest, config: Config) -> Iterator[str]:
    solvers = _listed(_solver(label, record) for label, record in manifest.solvers.items())
    yield (
        f"We measured {solvers} with svmbench {manifest.versions['svmbench']} [svmbench] and Snakemake"
        f"{marks(SNAKEMAKE)} (experiment {manifest.experiment_id}, seed {config.seed})."
    )
    summaries = _summaries(manifest)
    yield f"The data were {_listed(_dataset(name, summary) for name, summary in summaries.items())}."
    kinds = dict.fromkeys(kernel.kind for kernel in config.kernels)
    yield (
        f"The models had the {_listed(kinds)} kernel{'s' * (len(kinds) > 1)}, "
        f"the {_listed(config.loss)} loss{'es' * (len(config.loss) > 1)} and an unpenalised intercept."
    )
    if any(len(summary.class_counts) > 2 for summary in summaries.values()):
        yield "More than two classes were handled one against one."
    if config.class_weight:
        yield "Classes were weighted in inverse proportion to their size."


def _solver(label: str, record: SolverRecord) -> str:
    details = [record.name] if record.name != label else []
    details += [f"{name}={value}" for name, value in record.params.items() if value != "auto"]
    return label + (f" ({', '.join(details)})" if details else "") + marks(record.citation)


def _dataset(name: str, summary: DatasetSummary) -> str:
    size = f"{counted(summary.rows, 'row')}, {counted(summary.features, 'feature')}"
    credit = f"; {summary.credit}" if summary.credit and not summary.citation else ""
    return f"{name} ({size}, {len(summary.class_counts)} classes{credit}){marks(summary.citation)}"


def _splits(manifest: Manifest, config: Config, runs: pd.DataFrame) -> Iterator[str]:
    summaries, counts = _summaries(manifest), runs.groupby("dataset")["split"].nunique()
    grouped = {spec.name for spec in config.datasets if spec.groups}

    def split(name: str) -> str:
        if summaries[name].test_rows:
            return "the given test file"
        whole = ", keeping groups whole" if name in grouped else ""
        count = counted(counts[name], "stratified random split")
        return f"{count} with about {100 * config.test_fraction:.3g}% of the rows held out{whole}"

    def preprocessing(name: str) -> str:
        treatments = {column.treatment.partition(" (")[0] for column in summaries[name].columns}
        # "median if missing, standardised" says all that "standardised" does.
        return " or ".join(sorted(a for a in treatments if not any(b.endswith(f", {a}") for b in treatments)))

    yield f"Accuracy was measured on {_by_dataset({name: split(name) for name in summaries})}."
    treatments = _by_dataset({name: preprocessing(name) for name in summaries})
    yield f"Any preprocessing was fitted on the training rows alone (columns: {treatments})."


def _selection(results: Results, config: Config) -> Iterator[str]:
    settings = config.selection.shared
    cv = results.cv[results.cv["solver"] == settings.solver]
    penalties = ", ".join(f"{C:g}" for C in sorted(config.C))
    if len(config.C) == 1:
        yield f"The slack penalty was fixed at C = {penalties}."
    varied = [f"C (from {penalties})"] if len(config.C) > 1 else []
    for kernel, candidates in cv.groupby("kernel", sort=False):
        values = candidates.groupby(["dataset", "split"])[list(KERNEL_PARAMETERS)].nunique().max()
        varied += [f"the {kernel} kernel's {name}" for name in KERNEL_PARAMETERS if values[name] > 1]
    if len(cv):
        score = settings.score.replace("_", " ").replace("roc auc", "area under the ROC curve")
        rule = "the simplest within one standard error of the best" if settings.rule == "one-se" else "the best"
        yield (
            f"We chose {_listed(varied)} by stratified {settings.folds}-fold cross-validation within each "
            f"split's training rows, taking {rule} mean {score}."
        )
    yield "All solvers were given the same problems."


def _certificates(config: Config, runs: pd.DataFrame) -> Iterator[str]:
    targets = _listed((f"{gap:g}" for gap in sorted(config.gaps, reverse=True)), "or")
    yield (
        "A run counted as solved only if an independent certificate, computed from the solution that the "
        f"solver returned, showed a relative duality gap of at most its target ({targets})."
    )
    primal_only = runs.loc[runs["primal"].notna() & runs["dual"].isna(), "solver"].unique()
    if len(primal_only):
        yield (
            f"Where {_listed(primal_only, 'or')} returned no dual variables, the target applied to the "
            "relative distance from the dual bound of a reference solution."
        )


def _timing(manifest: Manifest, config: Config, runs: pd.DataFrame) -> Iterator[str]:
    timing = config.timing
    repeats = (
        f"; for fits shorter than {timing.repeat_below:g} s it is the median of up to {timing.repeats}"
        if (runs["repeats"] > 1).any()
        else ""
    )
    yield (
        "Its time is the wall time of the fastest fit from cold that met the target in a search over the "
        f"solver's tolerance, without imports, compilation and the certificate{repeats}."
    )
    machines = [f"{each.cpu} ({each.system}, BLAS: {each.blas})" for each in manifest.machines.values()]
    yield (
        f"Each fit had {counted(timing.threads, 'thread')}, at most {_span(runs['time_limit'])} s and "
        f"{_span(runs['memory_limit_mb'])} MB, and ran {'alone ' * timing.exclusive}"
        f"on {_listed(machines, 'or')}."
    )
    if len(machines) > 1:
        yield "Times from different machines are not directly comparable."
    used = {"python", "numpy", "scipy"}.union(*(solver.versions for solver in manifest.solvers.values()))
    versions = (f"{name} {version}" for name, version in manifest.versions.items() if name in used)
    yield f"The installed versions were {_listed(versions)}."


def _outcomes(runs: pd.DataFrame) -> str:
    counts = _listed(f"{count:,} `{status}`" for status, count in runs["status"].value_counts().items())
    return f"The {counted(len(runs), 'run')} ended as follows: {counts}."


def _notes(manifest: Manifest) -> Iterator[str]:
    for name, record in manifest.datasets.items():
        about_data = [note for note in record.summary["notes"] if not note.startswith("Read as ")]
        if notes := [*about_data, *record.notes]:
            yield f"On {name}: {' '.join(notes)}"


def _summaries(manifest: Manifest) -> dict[str, DatasetSummary]:
    return {name: DatasetSummary.from_json(record.summary) for name, record in manifest.datasets.items()}


def _by_dataset(phrases: dict[str, str]) -> str:
    """Each phrase once, with its datasets unless it holds for all."""
    distinct = list(dict.fromkeys(phrases.values()))
    if len(distinct) == 1:
        return distinct[0]
    return "; ".join(
        f"{phrase} for {_listed(name for name in phrases if phrases[name] == phrase)}" for phrase in distinct
    )


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:g}" for value in (values.min(), values.max())))


def _listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
