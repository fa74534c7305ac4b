"""Who is fastest to each target, by rules under which no solver gains from failing or from skipping.

A problem is a (dataset, kernel, loss, split). Each loss is another objective, so each has its own rankings.
"""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from svmbench.experiment.records import PROBLEM
from svmbench.report import statistics
from svmbench.report.formatting import number, scientific
from svmbench.report.statistics import SHIFT_SECONDS
from svmbench.report.study import Study

Criterion = Literal["gap", "suboptimality"]

# A failure is charged this many time limits, so that giving up is always worse than finishing late.
FAILURE_FACTOR = 2


@dataclass(frozen=True)
class Standing:
    """One solver's line in a ranking. Means weigh every dataset alike."""

    solver: str
    eligible: bool  # it takes every problem and is a solver in its own right
    taken: int
    solved: int
    seconds: float  # shifted geometric mean, failures charged; NaN if it solved nothing
    accuracy: float
    support_fraction: float
    lacks_models: bool  # its accuracy and sparsity cover only some of the problems
    rank: int | None = None
    relative: float = math.nan  # to the leader, on the problems that this solver takes
    low: float = math.nan
    high: float = math.nan

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)


@dataclass(frozen=True)
class Ranking:
    """The solvers at one target. The frames have a row per problem and a column per solver."""

    criterion: Criterion
    loss: str
    target: float
    title: str
    seconds: pd.DataFrame  # NaN where not solved
    charged: pd.DataFrame  # failures filled in; NaN only where not taken
    standings: tuple[Standing, ...]
    trivial: int
    infeasible: int

    @property
    def problems(self) -> int:
        return len(self.charged)

    @property
    def datasets(self) -> int:
        return self.charged.index.get_level_values("dataset").nunique()

    @property
    def contenders(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.eligible]

    @property
    def set_apart(self) -> list[Standing]:
        return [standing for standing in self.standings if not standing.eligible]

    @property
    def leader(self) -> Standing | None:
        return next((standing for standing in self.standings if standing.rank == 1), None)

    @cached_property
    def test(self) -> statistics.RankTest | None:
        """The test among the contenders, or None where it could show nothing."""
        names = [standing.solver for standing in self.contenders]
        if not self.leader or len(names) < 2 or self.datasets < statistics.datasets_needed(len(names)):
            return None
        return statistics.rank_test(_logs_by_dataset(self.charged[names]).to_numpy())


def rank_solvers(study: Study, criterion: Criterion, kernel: str | None = None) -> list[Ranking]:
    """A ranking for each loss and target, loosest first; of one kernel's problems if that is given."""
    runs = study.runs if kernel is None else study.runs[study.runs["kernel"] == kernel]
    if criterion == "gap":
        runs = runs[~runs["solver"].isin(study.solvers_without_dual)]
    return [
        _rank(study, rows, criterion, loss, target)
        for loss in study.losses
        for target in study.targets
        if len(rows := runs[(runs["loss"] == loss) & (runs["target_gap"] == target)])
    ]


def _rank(study: Study, rows: pd.DataFrame, criterion: Criterion, loss: str, target: float) -> Ranking:
    rows = rows[rows["status"] != "unsupported"]
    rows, infeasible = _without_problems(rows, rows["status"] == "infeasible")
    rows, trivial = _without_problems(rows, rows["trivial"] & (criterion == "suboptimality"))
    rows = _with_times(rows, criterion)
    seconds, charged = (rows.pivot(index=PROBLEM, columns="solver", values=column) for column in ("time", "charged"))
    by_solver = dict(iter(rows.groupby("solver")))
    standings = [
        _standing(solver, by_solver[solver], charged[solver], study.is_ranked(solver))
        for solver in study.solvers
        if solver in by_solver
    ]
    title = f"{criterion} {scientific(target)}" + (f" ({loss} loss)" if len(study.losses) > 1 else "")
    placed = _placed(standings, charged)
    return Ranking(criterion, loss, target, title, seconds, charged, placed, trivial, infeasible)


def _without_problems(rows: pd.DataFrame, flagged: pd.Series) -> tuple[pd.DataFrame, int]:
    """Drops, for every solver, the problems with a flagged row, and counts them."""
    problem = rows.groupby(PROBLEM).ngroup()
    dropped = problem[flagged].unique()
    return rows[~problem.isin(dropped)], len(dropped)


def _with_times(rows: pd.DataFrame, criterion: Criterion) -> pd.DataFrame:
    certified = (rows["status"] == "solved") & rows["gap"].notna()
    time = rows["seconds"].where(certified) if criterion == "gap" else rows["seconds_suboptimal"]
    # A fit may finish a little past its limit, and a failure must cost more than that too.
    longest = np.fmax(time, rows["time_limit"]).groupby([rows[key] for key in PROBLEM]).transform("max")
    return rows.assign(time=time, charged=time.fillna(FAILURE_FACTOR * longest))


def _logs_by_dataset(charged: pd.DataFrame) -> pd.DataFrame:
    logs = pd.DataFrame(statistics.shifted_logs(charged), charged.index, charged.columns)
    return logs.groupby(level="dataset").mean()


def _standing(solver: str, rows: pd.DataFrame, charged: pd.Series, ranked: bool) -> Standing:
    solved = int(rows["time"].count())
    logs = _logs_by_dataset(charged.dropna().to_frame())[solver].to_numpy()
    means = rows.groupby("dataset")[["accuracy", "support_fraction"]].mean().mean()
    return Standing(
        solver=solver,
        eligible=ranked and len(rows) == len(charged),
        taken=len(rows),
        solved=solved,
        seconds=float(statistics.shifted_geometric_mean(logs)) if solved else math.nan,
        accuracy=means["accuracy"],
        support_fraction=means["support_fraction"],
        lacks_models=0 < rows["accuracy"].count() < len(charged),
    )


def _placed(standings: list[Standing], charged: pd.DataFrame) -> tuple[Standing, ...]:
    """Sorts the standings, and gives each its rank and its time relative to the leader."""
    ordered = sorted(standings, key=lambda s: (not s.eligible, s.seconds if s.solved else math.inf))
    finishers = [standing for standing in ordered if standing.eligible and standing.solved]
    if not finishers:
        return tuple(ordered)
    ranks = {s.solver: 1 + sum(other.seconds < s.seconds for other in finishers) for s in finishers}
    return tuple(
        replace(_against(standing, finishers[0].solver, charged), rank=ranks.get(standing.solver))
        for standing in ordered
    )


def _against(standing: Standing, leader: str, charged: pd.DataFrame) -> Standing:
    if not standing.solved:
        return standing
    if standing.solver == leader:
        return replace(standing, relative=1.0)
    own, leading = _logs_by_dataset(charged[[standing.solver, leader]].dropna()).to_numpy().T
    low, high = statistics.ratio_interval(own, leading)
    return replace(standing, relative=float(statistics.time_ratio(own, leading)), low=low, high=high)


@dataclass(frozen=True)
class Rankings:
    """The two rankings of an experiment: by certified gap, and by suboptimality for all solvers."""

    by_gap: list[Ranking]
    by_suboptimality: list[Ranking]
    brief: list[Ranking]  # the second ranking only if a solver is missing from the first

    @classmethod
    def of(cls, study: Study) -> "Rankings":
        first, second = rank_solvers(study, "gap"), rank_solvers(study, "suboptimality")
        return cls(first, second, first + second if study.solvers_without_dual else first)

    @property
    def main(self) -> list[Ranking]:
        """By gap, unless no solver returns a dual point."""
        return self.by_gap or self.by_suboptimality


HOW_RANKED = (
    f"Time is the geometric mean, shifted by {number(SHIFT_SECONDS * 1000)} ms, with every dataset weighing "
    f"the same and each failure charged {FAILURE_FACTOR}× the time limit."
)


def ranking_numbers(rankings: list[Ranking]) -> pd.DataFrame:
    rows = [
        {"criterion": ranking.criterion, "loss": ranking.loss, "target": ranking.target}
        | {"problems": ranking.problems, **asdict(standing)}
        for ranking in rankings
        for standing in ranking.standings
    ]
    return pd.DataFrame(rows)
