"""An experiment's results, narrowed to the solvers shown and put in the order in which they are shown."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from pydantic import ValidationError

from svmbench.config.loading import read_yaml
from svmbench.config.sections import PaperStyle, ReportSettings
from svmbench.data.summary import DatasetSummary
from svmbench.errors import InputError, unknown
from svmbench.experiment.records import PROBLEM, Results
from svmbench.experiment.records.manifest import Machine, Manifest
from svmbench.experiment.records.rows import FAILURES, Status

MEASURES = ["accuracy", "n_support", "support_fraction", "seconds", "peak_mb", "gap"]
PARAMETERS = ["C", "gamma", "degree", "coef0"]


@dataclass(frozen=True)
class Study:
    """Frames gain a `setting` column: the kernel, and the loss too if there are several."""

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

    @property
    def score(self) -> str:
        """What cross-validation maximised, in words."""
        return self.manifest.config["selection"]["score"].replace("roc_auc", "ROC AUC").replace("_", " ")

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
    def cv(self) -> pd.DataFrame:
        """The cross-validation that chose the problems, without those that were only timed."""
        cv = self.results.cv
        chooser = self.manifest.config["selection"]["solver"]
        return self.with_setting(cv[cv["solver"] == "auto"] if chooser == "each" else cv)

    @cached_property
    def problems(self) -> pd.DataFrame:
        """A row per problem, with the parameters chosen, their score and those on the grid's edge."""
        parameters = self.runs.groupby([*PROBLEM, "setting"], sort=False)[PARAMETERS].first()
        chosen = self.cv.loc[self.cv["chosen"], [*PROBLEM, "score", "on_edge"]]
        return parameters.reset_index().merge(chosen, on=PROBLEM, how="left").fillna({"on_edge": ""})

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
        """Each measure over the splits, as `<measure>_mean`, `_std`, `_min` and `_max`.

        There is a row for each dataset, setting, solver and target that the solver took.
        """
        rows = self.runs[self.runs["status"] != "unsupported"]
        solved = rows["status"] == "solved"
        rows = rows.assign(
            solved=solved,
            outcome=rows["status"].mask(solved),
            gap=rows["gap"].fillna(rows["suboptimality"]),
            # How long a crash took is no runtime.
            seconds=rows["seconds"].mask(rows["status"].isin(["error", "memory"])),
        )
        groups = rows.groupby(["dataset", "kernel", "loss", "setting", "solver", "target_gap"], sort=False)
        spread = groups.agg(
            splits=("split", "size"),
            solved=("solved", "sum"),
            outcome=("outcome", "first"),
            **{f"{name}_{how}": (name, how) for name in MEASURES for how in ("mean", "std", "min", "max")},
        ).reset_index()
        return self.in_order(spread)

    @cached_property
    def tightest(self) -> pd.DataFrame:
        return self.spread[self.spread["target_gap"] == self.targets[-1]]

    @cached_property
    def panel_order(self) -> list[str]:
        return self.runs["setting"].unique().tolist()

    def tightest_of(self, *measures: str) -> pd.DataFrame:
        """The columns of `tightest` that name a row or describe one of these measures."""
        others = tuple(f"{name}_" for name in MEASURES if name not in measures)
        return self.tightest[[column for column in self.tightest if not column.startswith(others)]]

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
        return f"{kernel}, {loss}" if len(self.losses) > 1 else kernel

    def with_setting(self, frame: pd.DataFrame) -> pd.DataFrame:
        names = list(map(self.setting, frame["kernel"].tolist(), frame["loss"].tolist()))
        return frame.assign(setting=pd.Series(names, frame.index, dtype="str"))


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
    try:
        return ReportSettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        path = ["report", *(part for part in first["loc"] if isinstance(part, str))]
        if first["type"] == "extra_forbidden":
            section = PaperStyle if len(path) > 2 else ReportSettings
            raise unknown(f"key in `{'.'.join(path[:-1])}`:", path[-1], section.model_fields) from None
        raise InputError(f"`{'.'.join(path)}` can't be {first['input']!r}: {first['msg']}.") from None
