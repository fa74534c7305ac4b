"""An experiment's results, narrowed to the solvers shown and put in the order in which they are shown."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from svmbench.config.loading import read_yaml, validated
from svmbench.config.sections import PaperStyle, ReportSettings
from svmbench.data.summary import DatasetSummary
from svmbench.errors import InputError, unknown
from svmbench.experiment.records import PROBLEM, Results
from svmbench.experiment.records.manifest import Machine, Manifest
from svmbench.experiment.records.rows import FAILURES, PARAMETERS, Status

SCORES = ["accuracy", "balanced_accuracy", "baseline_accuracy", "rmse", "mae", "r2", "baseline_rmse", "baseline_mae"]
MODEL_MEASURES = [*SCORES, "n_support", "support_fraction", "n_margin", "primal", "dual", "gap"]
MEASURES = [*MODEL_MEASURES, "seconds", "peak_mb"]
SETTING = ["task", "dataset", "kernel", "loss", "setting"]

# Solvers agree if their test scores, and their shares of support vectors, differ by no more than this.
# A score may also differ by one test row, which a loose gap can move across the boundary.
AGREEMENT = {"score": 0.005, "sparsity": 0.02}


@dataclass(frozen=True)
class Study:
    """Frames gain a `setting` column: the kernel, and the loss too if a task has several."""

    results: Results
    settings: ReportSettings

    @classmethod
    def open(cls, folder: Path | str, settings: ReportSettings | None = None) -> "Study":
        """Without `settings`, those that the experiment ran with apply."""
        results = Results.open(folder)
        _require_consistent(results)
        settings = settings or recorded_settings(results.manifest)
        measured = set(results.runs["solver"])
        for label in settings.solvers or ():
            if label not in measured:
                raise unknown("solver to show", label, measured)
        return cls(results, settings)

    @property
    def manifest(self) -> Manifest:
        return self.results.manifest

    @property
    def id(self) -> str:
        return self.manifest.experiment_id

    @cached_property
    def summaries(self) -> dict[str, DatasetSummary]:
        return {name: DatasetSummary.from_json(self.manifest.datasets[name].summary) for name in self.datasets}

    @cached_property
    def measured_solvers(self) -> list[str]:
        return self.results.runs["solver"].unique().tolist()

    @cached_property
    def solvers(self) -> list[str]:
        return list(dict.fromkeys(self.settings.solvers or self.measured_solvers))

    @cached_property
    def datasets(self) -> list[str]:
        return self.runs["dataset"].unique().tolist()

    @cached_property
    def kernels(self) -> list[str]:
        return self.runs["kernel"].unique().tolist()

    @cached_property
    def losses(self) -> list[str]:
        return self.results.runs["loss"].unique().tolist()

    @cached_property
    def task_of(self) -> dict[str, str]:
        return self.results.runs.groupby("dataset", sort=False)["task"].first().to_dict()

    @cached_property
    def losses_of(self) -> dict[str, list[str]]:
        """For each task that the experiment has."""
        groups = self.results.runs.groupby("task")["loss"]
        return {task: losses.unique().tolist() for task, losses in groups}

    @cached_property
    def sweeps(self) -> dict[str, list[str]]:
        """The variants shown of each entry that has a sweep."""
        variants: dict[str, list[str]] = {}
        for solver in self.solvers:
            if entry := self.manifest.solvers[solver].sweep_of:
                variants.setdefault(entry, []).append(solver)
        return variants

    @cached_property
    def several_splits(self) -> bool:
        return bool(self.runs["split"].nunique() > 1)

    @cached_property
    def targets(self) -> list[float]:
        """Loosest first."""
        return sorted(self.runs["target_gap"].unique().tolist(), reverse=True)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.with_setting(self.shown(self.results.runs))

    @cached_property
    def attempts(self) -> pd.DataFrame:
        return self.with_setting(self.shown(self.results.attempts))

    @cached_property
    def trace(self) -> pd.DataFrame:
        return self.with_setting(self.shown(self.results.trace))

    @cached_property
    def counters(self) -> pd.DataFrame:
        return self.with_setting(self.shown(self.results.counters))

    @cached_property
    def cv(self) -> pd.DataFrame:
        """The cross-validation that chose the problems, without those that were only timed."""
        cv = self.results.cv
        chooser = self.manifest.config["selection"]["solver"]
        return self.with_setting(cv[cv["solver"] == "auto"] if chooser == "each" else cv)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row per problem, with the parameters chosen, their score and those on the grid's edge."""
        parameters = self.runs.groupby([*PROBLEM, "setting"], sort=False)[[*PARAMETERS, "balanced"]].first()
        chosen = self.cv.loc[self.cv["chosen"], [*PROBLEM, "measure", "score", "on_edge"]]
        return parameters.reset_index().merge(chosen, on=PROBLEM, how="left").fillna({"on_edge": "", "measure": ""})

    @cached_property
    def failures(self) -> pd.DataFrame:
        return self.runs[self.runs["status"].isin(FAILURES)]

    @cached_property
    def solvers_without_dual(self) -> list[str]:
        """Those that returned models but never an α. One that returned nothing simply failed."""
        counts = self.runs.groupby("solver", sort=False)[["primal", "gap"]].count()
        return counts.index[(counts["primal"] > 0) & (counts["gap"] == 0)].tolist()

    @cached_property
    def machines(self) -> dict[str, Machine]:
        """Those on which the times shown were taken."""
        timed = [self.runs, self.shown(self.results.scaling), self.shown(self.results.path)]
        used = {machine for frame in timed for machine in frame["machine"].unique()}
        return {key: machine for key, machine in self.manifest.machines.items() if key in used}

    @cached_property
    def spread(self) -> pd.DataFrame:
        """Each measure over the splits, with a row for each dataset, setting, solver and target that it took."""
        taken = self.runs[self.runs["status"] != "unsupported"]
        return self.in_order(_over_splits(taken, [*SETTING, "solver", "target_gap"]))

    @cached_property
    def best_runs(self) -> pd.DataFrame:
        """For each problem the run with the lowest objective, and in it the highest lower bound of any run."""
        runs = self.runs.dropna(subset="primal")
        keys = [runs[key] for key in PROBLEM]
        runs = runs.assign(
            dual=np.fmax(runs["dual"], runs["reference_dual"]).groupby(keys).transform("max"),
            # No run that met a target has a lower objective than this one.
            status=runs["status"].mask((runs["status"] == "solved").groupby(keys).transform("any"), "solved"),
        )
        return runs.loc[runs.groupby(PROBLEM, sort=False)["primal"].idxmin()]

    @cached_property
    def models(self) -> pd.DataFrame:
        """Like `spread`, but of `best_runs`: a row for each dataset and setting, whichever solver found the model."""
        return self.in_order(_over_splits(self.best_runs, SETTING))

    def differences(self, target: float) -> pd.DataFrame:
        """How far apart the solvers that met the target are, on each problem that has two or more of them."""
        solved = self.runs[(self.runs["target_gap"] == target) & (self.runs["status"] == "solved")]
        groups = solved.assign(score=solved["accuracy"].fillna(solved["r2"]), sparsity=solved["support_fraction"])
        groups = groups.groupby(["task", *PROBLEM])
        widths = groups[list(AGREEMENT)].max() - groups[list(AGREEMENT)].min()
        return widths.join(groups[["n_test", "alpha_not_unique"]].max())[groups.size() > 1].reset_index()

    def solvers_agree(self, target: float, measure: str) -> bool:
        """`measure` is "score" or "sparsity"."""
        widths = self.differences(target)
        one_row = (widths["task"] == "classification") / widths["n_test"].clip(lower=1) * (measure == "score")
        return not (widths[measure] > np.maximum(AGREEMENT[measure], one_row) * (1 + 1e-9)).any()

    @cached_property
    def panel_order(self) -> list[str]:
        return self.runs["setting"].unique().tolist()

    def in_order(self, frame: pd.DataFrame) -> pd.DataFrame:
        """By dataset, setting and solver as the config lists them, and otherwise as they were."""
        orders = {"solver": self.solvers, "setting": self.panel_order, "dataset": self.datasets}
        places = [pd.Index(order).get_indexer(frame[name]) for name, order in orders.items() if name in frame]
        return frame.iloc[np.lexsort(places)]

    def is_ranked(self, solver: str) -> bool:
        return self.manifest.solvers[solver].ranked

    def shown(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["solver"].isin(self.solvers)]

    def setting(self, kernel: str, loss: str) -> str:
        return f"{kernel}, {loss}" if any(len(losses) > 1 for losses in self.losses_of.values()) else kernel

    def with_setting(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = list(map(self.setting, frame["kernel"].tolist(), frame["loss"].tolist()))
        return frame.assign(setting=pd.Series(names, frame.index, dtype="str"))


def measure_words(measure: str) -> str:
    """A score of cross-validation. An error is named as such, though its negative is what was maximised."""
    words = measure.removeprefix("neg_").replace("_", " ")
    return {"roc auc": "ROC AUC", "r2": "R²", "root mean squared error": "RMSE"}.get(words, words)


def with_measures(spread: pd.DataFrame, *measures: str) -> pd.DataFrame:
    others = tuple(f"{name}_" for name in MEASURES if name not in measures)
    return spread[[column for column in spread if not column.startswith(others)]]


def _over_splits(runs: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Each measure as `<measure>_mean`, `_std`, `_min` and `_max`, with the marks that any split has.

    Times are those of the solved splits. A model's measures are given only if every split has a model, as a
    mean over fewer splits could not be compared with another solver's.
    """
    solved = runs["status"] == "solved"
    runs = runs.assign(
        solved=solved,
        missed_target=runs["status"].isin(FAILURES),
        outcome=runs["status"].mask(solved),
        gap=runs["gap"].fillna(runs["suboptimality"]),
        seconds=runs["seconds"].where(solved),
        bound=runs["seconds_is_bound"] & solved,
        disturbed=runs["disturbed"] & solved,
    )
    groups = runs.groupby(key, sort=False)
    facts = groups.agg(splits=("split", "size"), solved=("solved", "sum"), outcome=("outcome", "first"))
    marks = groups[["missed_target", "bound", "disturbed", "alpha_not_unique"]].any()
    complete = groups[MEASURES].count().eq(facts["splits"], axis="index").assign(seconds=True, peak_mb=True)
    parts = [groups[MEASURES].agg(how).where(complete).add_suffix(f"_{how}") for how in ("mean", "std", "min", "max")]
    return pd.concat([facts, marks, *parts], axis="columns").reset_index()


def _require_consistent(results: Results) -> None:
    """Refuses a runs.csv that was emptied, mistyped, or pasted together from several experiments."""
    runs, manifest, path = results.runs, results.manifest, results.folder / "runs.csv"
    if runs.empty:
        raise InputError(f"{path} has no rows.")
    key = [*PROBLEM, "solver", "target_gap"]
    if (repeated := runs.duplicated(key)).any():
        raise InputError(f"{path} has two rows for {', '.join(map(str, runs.loc[repeated, key].iloc[0]))}.")
    if strangers := sorted(set(runs["status"].unique()) - set(get_args(Status))):
        raise InputError(f"{path} has the unknown status {strangers[0]!r}.")
    if ((runs["status"] == "solved") & ~(runs["seconds"] > 0)).any():
        raise InputError(f"{path} has a solved row with no time.")
    described: dict[str, dict] = {
        "dataset": manifest.datasets,
        "solver": manifest.solvers,
        "machine": manifest.machines,
    }
    for column, known in described.items():
        if strangers := sorted(set(runs[column].unique()) - set(known)):
            raise InputError(f"{path} names the {column} {strangers[0]!r}, which manifest.json doesn't.")


def recorded_settings(manifest: Manifest) -> ReportSettings:
    return _checked(manifest.config.get("report") or {})


def chosen_settings(
    results: Path, config: Path | None, formats: list[str] | None, solvers: list[str] | None, paper: bool
) -> ReportSettings:
    recorded = recorded_settings(Manifest.read(results))
    settings = _checked(_report_section(config)) if config else recorded
    given = {"formats": formats, "solvers": solvers, "paper": paper and (settings.paper or PaperStyle())}
    return _checked(settings.model_dump() | {key: value for key, value in given.items() if value})


def _report_section(config: Path) -> object:
    """Only this section is checked, as the rest may name data and plugins that aren't on this machine."""
    content = read_yaml(config)
    if not isinstance(content, dict) or "report" not in content:
        raise InputError(f"{config} has no `report:` section.")
    return content["report"] or {}


def _checked(values: object) -> ReportSettings:
    return validated(ReportSettings, values, "In `report:`")
