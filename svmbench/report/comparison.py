"""What changed between two runs beyond noise, and how the terminal shows it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from svmbench.config.sections import ReportSettings
from svmbench.errors import InputError
from svmbench.experiment.ownership import PREVIOUS
from svmbench.experiment.records import PROBLEM, to_frame, write_csv
from svmbench.experiment.records.manifest import Manifest
from svmbench.experiment.records.rows import FAILURES, PARAMETERS
from svmbench.report import statistics
from svmbench.report.export import Table, paragraph, text_table
from svmbench.report.formatting import duration, interval, listed, number, ratio, scientific, shortened
from svmbench.report.study import Study
from svmbench.text import counted, printable

Kind = Literal["wrong", "missing", "slower", "faster", "fixed", "new"]

RUN = [*PROBLEM, "solver", "target_gap"]
GROUP = [name for name in RUN if name != "split"]
_COMPARED = [
    *("status", "cause", "message", "cut_off", "disturbed", "time_limit", "seconds", "seconds_low", "seconds_high"),
    *("primal", "dual", "balanced", "n_train", "n_features", *PARAMETERS),
]
ANSWERS = ("solved", "infeasible")
# Another BLAS changes the last digits of the preprocessed data, and so of gamma and the objectives.
ROUNDING = 1e-7


@dataclass(frozen=True)
class Change:
    """In one solver's runs at one target. Without a dataset, it is in the solver's time over all of them."""

    kind: Kind
    solver: str
    detail: str
    dataset: str = ""
    kernel: str = ""
    loss: str = ""
    target_gap: float | None = None
    runs: int = 0


@dataclass(frozen=True)
class Trend:
    """A solver's time after over its time before, on the runs that it solved both times."""

    solver: str
    runs: int
    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Comparison:
    before: Study
    after: Study
    threshold: float
    changes: list[Change]
    trends: list[Trend]
    uncertain: int  # runs solved both times whose times are not compared, as one is a bound or was disturbed

    @classmethod
    def of(cls, before: Path, after: Path | None, threshold: float) -> "Comparison":
        """With one folder, its previous run is compared with its latest."""
        if not 1 <= threshold < math.inf:
            raise InputError(f"The threshold is a ratio of times, so it must be 1 or more, not {threshold:g}.")
        if after is None:
            Manifest.read(before)
            before, after = before / PREVIOUS, before
            if not before.is_dir():
                raise InputError(f"{after} has no previous run to compare with. Run it again, or name two folders.")
        # A solver that a report hides is still compared.
        old, new = (Study.open(folder, ReportSettings()) for folder in (before, after))
        pairs = _taken(old).merge(_taken(new), "outer", on=RUN, suffixes=("_old", "_new"))
        verdicts = [_judge(pair, threshold) for pair in pairs.to_dict("records")]
        pairs = pairs.assign(kind=[kind for kind, _ in verdicts], detail=[detail for _, detail in verdicts])
        timed = pairs[(pairs["kind"] == "") & (pairs["status_old"] == "solved") & (pairs["status_new"] == "solved")]
        uncertain = timed["uncertain_old"].astype(bool) | timed["uncertain_new"].astype(bool)
        timed = timed[~uncertain]
        trends = [_trend(solver, own) for solver, own in timed.groupby("solver")]
        changes = [*_drifts(trends, threshold), *_outcome_changes(pairs), *_time_changes(timed, threshold)]
        return cls(old, new, threshold, changes, trends, int(uncertain.sum()))

    def write(self, path: Path) -> None:
        ids = {"experiment_id_before": self.before.id, "experiment_id_after": self.after.id}
        write_csv(to_frame(self.changes, Change).assign(**ids), path)


def _taken(study: Study) -> pd.DataFrame:
    """The runs that weren't declined, each with a mark of the rows and weights that it was given."""
    weights = study.manifest.config.get("class_weight")
    marks = {name: f"{d.hash} {d.splits_hash} {weights}" for name, d in study.manifest.datasets.items()}
    runs = study.runs[study.runs["status"] != "unsupported"]
    return runs[[*RUN, *_COMPARED]].assign(
        data=runs["dataset"].map(marks) + runs["task"], uncertain=runs["seconds_is_bound"] | runs["disturbed"]
    )


def _judge(pair: dict, threshold: float) -> tuple[Kind | Literal[""], str]:
    """What became of one run, apart from the time of a run that was solved both times."""
    old, new = pair["status_old"], pair["status_new"]
    if pd.isna(new):
        return "missing", "absent, or now unsupported"
    if pd.isna(old):
        return "new", "absent or unsupported before"
    if difference := _other_problem(pair):
        return "missing", f"another problem: {difference}"
    if old in ANSWERS and new in FAILURES:
        if _ran_out_of_time(pair, "new"):
            # A fit that was already near the limit may cross it by chance.
            had_time = threshold * np.fmax(pair["seconds_old"], pair["seconds_high_old"]) < pair["time_limit_new"]
            # The same goes for one that other load slowed down.
            return ("slower", "now runs out of time") if had_time and not pair["disturbed_new"] else ("", "")
        return "wrong", f"was {old}, now {new}: {pair['message_new']}"
    if new == "error" != old:
        return "wrong", f"was {old}, now error: {pair['message_new']}"
    if _contradicts(pair):
        return (
            "wrong",
            f"the certificates contradict each other ({_bounds(pair, 'old')}, then {_bounds(pair, 'new')})",
        )
    if old in FAILURES and new in ANSWERS:
        by_chance = _ran_out_of_time(pair, "old") and threshold * pair["seconds_new"] >= pair["time_limit_old"]
        return ("", "") if by_chance else ("fixed", f"was {old}, now {new}")
    return "", ""


def _ran_out_of_time(pair: dict, side: str) -> bool:
    status, cut_off = pair[f"status_{side}"], pair[f"cut_off_{side}"] or pair[f"cause_{side}"] in ("time", "search")
    return status == "timeout" or (status == "inaccurate" and cut_off)


def _other_problem(pair: dict) -> str:
    reweighted = pair["balanced_old"] != pair["balanced_new"] and not math.isnan(pair["C_old"] + pair["C_new"])
    if pair["data_old"] != pair["data_new"] or reweighted:
        return "the data, task, splits or class weights differ"
    for name in [*PARAMETERS, "n_train", "n_features"]:
        old, new = pair[f"{name}_old"], pair[f"{name}_new"]
        # A parameter is also absent where selection failed, which the run's status tells.
        if not (math.isnan(old) or math.isnan(new) or math.isclose(old, new, rel_tol=ROUNDING)):
            return f"{name} was {number(old)}, now {number(new)}"
    return ""


def _contradicts(pair: dict) -> bool:
    """Both runs bound the same optimum, so neither's lower bound can be above the other's upper bound."""
    if {pair["status_old"], pair["status_new"]} == set(ANSWERS):
        return True
    return any(pair[f"dual_{a}"] > pair[f"primal_{b}"] * (1 + ROUNDING) for a, b in [("old", "new"), ("new", "old")])


def _bounds(pair: dict, side: str) -> str:
    if pair[f"status_{side}"] == "infeasible":
        return "infeasible"
    return f"optimum in [{pair[f'dual_{side}']:.8g}, {pair[f'primal_{side}']:.8g}]"


def _outcome_changes(pairs: pd.DataFrame) -> Iterator[Change]:
    groups = pairs[pairs["kind"] != ""].groupby([*GROUP, "kind"])["detail"].agg(detail="first", runs="size")
    return (Change(**fields) for fields in groups.reset_index().to_dict("records"))


def _time_changes(timed: pd.DataFrame, threshold: float) -> Iterator[Change]:
    """Changes that every split shows, and that pass the threshold even between the closest repeats."""

    def logs(column: str) -> np.ndarray:
        return statistics.shifted_logs(timed[column])

    groups = (
        timed[GROUP]
        .assign(
            slower=logs("seconds_low_new") - logs("seconds_high_old"),
            faster=logs("seconds_low_old") - logs("seconds_high_new"),
            old=logs("seconds_old"),
            new=logs("seconds_new"),
        )
        .groupby(GROUP)
    )
    means, least, sizes = groups.mean(), groups.min(), groups.size()
    kind: Kind
    for kind in ("slower", "faster"):
        for key, row in means[(means[kind] > math.log(threshold)) & (least[kind] > 0)].iterrows():
            old, new = (float(statistics.shifted_geometric_mean(row[[side]].to_numpy())) for side in ("old", "new"))
            detail = f"{duration(old)}, now {duration(new)} ({ratio(new / old)})"
            yield Change(kind, detail=detail, runs=int(sizes[key]), **dict(zip(GROUP, key, strict=True)))


def _trend(solver: str, timed: pd.DataFrame) -> Trend:
    logs = pd.DataFrame(statistics.shifted_logs(timed[["seconds_new", "seconds_old"]]), timed["dataset"])
    new, old = logs.groupby(level="dataset").mean().to_numpy().T
    return Trend(solver, len(timed), float(statistics.time_ratio(new, old)), *statistics.ratio_interval(new, old))


def _drifts(trends: list[Trend], threshold: float) -> Iterator[Change]:
    """Noise averages out over datasets, so a smaller change counts if the whole interval shows it."""
    bound = math.sqrt(threshold)
    for trend in trends:
        if trend.low > bound or trend.high < 1 / bound:
            detail = f"{ratio(trend.ratio)} over all datasets (95% interval {interval(trend.low, trend.high)})"
            yield Change("slower" if trend.ratio > 1 else "faster", trend.solver, detail, runs=trend.runs)


LINES_PER_KIND = 25


def describe(comparison: Comparison) -> str:
    by_kind = {kind: [change for change in comparison.changes if change.kind == kind] for kind in get_args(Kind)}
    counts = [f"{len(changes):,} {kind}" for kind, changes in by_kind.items() if changes]
    sections = [
        f"Before: {_name(comparison.before)}\nAfter:  {_name(comparison.after)}",
        *map(paragraph, _warnings(comparison.before, comparison.after)),
        _trends(comparison),
        paragraph(
            f"The times of {counted(comparison.uncertain, 'run')} are not compared, because in one folder or both "
            "they are only upper bounds, or were disturbed by other load."
        )
        * bool(comparison.uncertain),
        *(_section(kind, changes) for kind, changes in by_kind.items() if changes),
        f"Changes: {listed(counts)}." if counts else f"No change beyond noise ({comparison.threshold:g}×).",
    ]
    return "\n\n".join(filter(None, sections))


def _name(study: Study) -> str:
    return printable(f"{study.results.folder} (experiment {study.id}, {counted(len(study.runs), 'run')})")


def _warnings(before: Study, after: Study) -> list[str]:
    differences = []
    if before.machines.keys() != after.machines.keys() or len(after.machines) > 1:
        old, new = (listed(f"{m.cpu} ({key})" for key, m in study.machines.items()) for study in (before, after))
        differences.append(f"The times come from different machines: {old}, then {new}.")
    if (threads := [int(study.runs["threads"].max()) for study in (before, after)])[0] != threads[1]:
        differences.append(f"Fits had {counted(threads[0], 'thread')}, then {threads[1]}.")
    return [f"{difference} A change in time may not be the solver's." for difference in differences]


def _trends(comparison: Comparison) -> str:
    rows = [(t.solver, f"{t.runs:,}", ratio(t.ratio), interval(t.low, t.high)) for t in comparison.trends]
    header = ("Solver", "Solved in both", "Time after / before", "95% interval")
    return text_table(Table("trends", "", header, list(rows), pd.DataFrame(), labels=1)) if rows else ""


def _section(kind: str, changes: list[Change]) -> str:
    # A solver or dataset that came or went is one line, not hundreds.
    together = groupby(
        sorted(changes, key=lambda c: (bool(c.dataset), c.solver, c.detail)), lambda c: (c.solver, c.detail)
    )
    lines = [
        printable(f"  {solver}{_where(list(group))}: {shortened(detail, 160)}") for (solver, detail), group in together
    ]
    if len(lines) > LINES_PER_KIND:
        lines[LINES_PER_KIND:] = [f"  and {len(lines) - LINES_PER_KIND:,} more; --csv writes them all"]
    return "\n".join([kind.capitalize(), *lines])


def _where(changes: list[Change]) -> str:
    first = changes[0]
    if first.target_gap is None:
        return ""
    runs = counted(sum(change.runs for change in changes), "run")
    if len(changes) > 1:
        return f" on {listed(dict.fromkeys(change.dataset for change in changes))} ({runs})"
    return f" on {first.dataset}, {first.kernel}, {first.loss}, gap {scientific(first.target_gap)} ({runs})"
