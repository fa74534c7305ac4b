"""`svmbench cite`: a methods paragraph and its BibTeX.

Each sentence comes from what the run recorded, and is left out if it doesn't hold.
"""

import re
from collections.abc import Iterable, Iterator, Sized

import pandas as pd

from svmbench.config.loading import parse_config
from svmbench.config.schema import Config
from svmbench.config.sections import as_written
from svmbench.data.summary import DatasetSummary
from svmbench.experiment.design import Design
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
_SCORES = {
    "accuracy": "mean accuracy",
    "balanced_accuracy": "mean balanced accuracy",
    "roc_auc": "mean area under the ROC curve",
    "neg_root_mean_squared_error": "root mean squared error",
    "neg_mean_absolute_error": "mean absolute error",
    "r2": "mean R²",
}
_OUTCOMES = {
    "solved": "met the target",
    "inaccurate": "missed the target",
    "timeout": "ran out of time",
    "memory": "ran out of memory",
    "error": "failed with an error",
    "unsupported": "had a problem that the solver does not take",
    "infeasible": "showed that the hard margin has no solution",
}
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
        *_subjects(manifest, config, runs),
        *_splits(manifest, config, runs),
        *_selection(results, config),
        *_certificates(config, runs),
        *_timing(manifest, config, runs),
        _outcomes(runs),
        *_notes(manifest),
    ]
    return " ".join(sentences)


def _subjects(manifest: Manifest, config: Config, runs: pd.DataFrame) -> Iterator[str]:
    families: dict[str, list[SolverRecord]] = {}
    for label, record in manifest.solvers.items():
        families.setdefault(record.sweep_of or label, []).append(record)
    solvers = _listed(_solver(label, records) for label, records in families.items())
    yield (
        f"We measured {solvers} with svmbench {manifest.versions['svmbench']} [svmbench] and Snakemake"
        f"{marks(SNAKEMAKE)} (experiment {manifest.experiment_id}, seed {config.seed})."
    )
    summaries = _summaries(manifest)
    yield f"The data were {_listed(_dataset(name, summary) for name, summary in summaries.items())}."
    kinds = dict.fromkeys(grid.kernel.kind for design in Design.each(config).values() for grid in design.grids)
    losses = runs["loss"].unique()
    yield (
        f"The models had the {_listed(kinds)} kernel{'s' * (len(kinds) > 1)}, "
        f"the {_listed(losses)} loss{'es' * (len(losses) > 1)} and an unpenalised intercept."
    )
    if (runs["task"] == "regression").any():
        yield "Real targets were standardised on the training rows; errors are in their original unit."
    if any(len(summary.class_counts) > 2 for summary in summaries.values()):
        yield "More than two classes were handled one against one."
    if config.class_weight and runs["balanced"].any():
        yield "Classes were weighted in inverse proportion to their size."


def _solver(label: str, variants: list[SolverRecord]) -> str:
    first = variants[0]
    details = [first.name] if first.name != label else []
    for name in first.params:
        values = dict.fromkeys(as_written(variant.params[name]) for variant in variants)
        details += [f"{name}={_listed(values, 'or')}"] if list(values) != ["auto"] else []
    details += [f"{name} {version}" for name, version in first.programs.items()]
    return label + (f" ({', '.join(details)})" if details else "") + marks(first.citation)


def _dataset(name: str, summary: DatasetSummary) -> str:
    size = f"{counted(summary.rows, 'row')}, {counted(summary.features, 'feature')}"
    credit = f"; {summary.credit}" if summary.credit and not summary.citation else ""
    target = f"{len(summary.class_counts)} classes" if summary.class_counts else "a real target"
    return f"{name} ({size}, {target}{credit}){marks(summary.citation)}"


def _splits(manifest: Manifest, config: Config, runs: pd.DataFrame) -> Iterator[str]:
    summaries, counts = _summaries(manifest), runs.groupby("dataset")["split"].nunique()

    def split(name: str) -> str:
        if summaries[name].test_rows:
            return "the given test file"
        if not config.test_fraction:
            return ""
        count = counted(counts[name], "stratified random split" if summaries[name].class_counts else "random split")
        whole = ", keeping groups whole" if manifest.datasets[name].grouped else ""
        return f"{count} with about {100 * config.test_fraction:.3g}% of the rows held out{whole}"

    def preprocessing(name: str) -> str:
        treatments = {column.treatment.partition(" (")[0] for column in summaries[name].columns}
        # "median if missing, standardised" says all that "standardised" does.
        return " or ".join(sorted(a for a in treatments if not any(b.endswith(f", {a}") for b in treatments)))

    tested = {name: phrase for name in summaries if (phrase := split(name))}
    if tested:
        yield f"The models were tested on {_by_dataset(tested, summaries)}."
    if untested := [name for name in summaries if name not in tested]:
        yield f"All the rows{f' of {_listed(untested)}' * bool(tested)} were used for training, and none for testing."
    treatments = _by_dataset({name: preprocessing(name) for name in summaries}, summaries)
    yield f"Any preprocessing was fitted on the training rows alone (columns: {treatments})."


def _selection(results: Results, config: Config) -> Iterator[str]:
    settings, designs = config.selection.shared, Design.each(config)
    cv = results.cv[results.cv["solver"] == settings.solver]
    fixed: dict[str, str] = {}
    varied: dict[str, str] = {}
    for name, design in designs.items():
        runs, candidates = (frame[frame["dataset"] == name] for frame in (results.runs, cv))
        phrases = list(_parameters(design, runs, candidates))
        for found, is_varied in ((fixed, False), (varied, True)):
            if own := [phrase for phrase, varies in phrases if varies == is_varied]:
                found[name] = _listed(own)
    if fixed:
        yield f"We fixed {_by_dataset(fixed, designs)}."
    if len(cv):
        scores = _listed((_SCORES.get(measure, measure) for measure in cv["measure"].unique()), "or")
        rule = "the simplest within one standard error of the best" if settings.rule == "one-se" else "the best"
        kind = "stratified " * bool((results.runs["task"] == "classification").all())
        yield (
            f"By {kind}{settings.folds}-fold cross-validation within each split's training rows, taking {rule} "
            f"{scores}, we chose {_by_dataset(varied, designs)}."
        )
    yield "All solvers were given the same problems."


def _parameters(design: Design, runs: pd.DataFrame, cv: pd.DataFrame) -> Iterator[tuple[str, bool]]:
    """Each parameter of one dataset's problems, in words, and whether it was cross-validated."""
    for name in ("C", "epsilon"):
        if values := [f"{value:g}" for value in getattr(design.grids[0], name)]:
            yield (f"{name} (from {', '.join(values)})", True) if values[1:] else (f"{name} = {values[0]}", False)
    for grid in design.grids:
        label = grid.kernel.label
        counts = cv[cv["kernel"] == label].groupby("split")[list(KERNEL_PARAMETERS)].nunique().max()
        for name in KERNEL_PARAMETERS:
            used = runs.loc[runs["kernel"] == label, name].dropna()
            if counts[name] > 1:
                yield f"the {label} kernel's {name}", True
            elif len(used):
                is_scaled = name == "gamma" and grid.kernel.gamma in (None, ("scale",))
                value = "1/(features × variance)" if is_scaled else f"{used.iloc[0]:g}"
                yield f"the {label} kernel's {name} = {value}", False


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
        "Its time is the wall time of a fit from cold at the cheapest tolerance that a search found to meet the "
        f"target, without imports, compilation and the certificate{repeats}."
    )
    if manifest.format_version > 1:
        yield (
            "Each target had its own search, and none was given less time than a looser tolerance that had missed it. "
            "Fits that other load had disturbed were measured again or marked."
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
    counts = _listed(
        f"{count:,} {_OUTCOMES.get(status, status)}" for status, count in runs["status"].value_counts().items()
    )
    return f"Of {counted(len(runs), 'run')}, {counts}."


def _notes(manifest: Manifest) -> Iterator[str]:
    for name, record in manifest.datasets.items():
        about_data = [note for note in record.summary["notes"] if not note.startswith("Read as ")]
        if notes := [*about_data, *record.notes]:
            yield f"On {name}: {' '.join(notes)}"


def _summaries(manifest: Manifest) -> dict[str, DatasetSummary]:
    return {name: DatasetSummary.from_json(record.summary) for name, record in manifest.datasets.items()}


def _by_dataset(phrases: dict[str, str], datasets: Sized) -> str:
    """Each phrase once, with its datasets unless it holds for all."""
    distinct = list(dict.fromkeys(phrases.values()))
    if len(distinct) == 1 and len(phrases) == len(datasets):
        return distinct[0]
    return "; ".join(
        f"{phrase} for {_listed(name for name in phrases if phrases[name] == phrase)}" for phrase in distinct
    )


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{value:g}" for value in (values.min(), values.max())))


def _listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last
