"""Which solver is best at each target: the one that solves the most problems, and then the fastest.

A problem is a (dataset, kernel, loss, split). Each task and loss is another objective, with its own rankings.
Only measured times are used, and two solvers' times are compared only on the problems that both solved.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from svmbench.experiment.records import PROBLEM
from svmbench.report import statistics
from svmbench.report.formatting import AT_LEAST, AT_MOST, DISTURBED, MISSING, ROUGHLY, number, ratio, scientific
from svmbench.report.study import SCORES, Study

Criterion = Literal["gap", "suboptimality"]

HOW_RANKED = (
    "Solvers are ordered by the number of problems solved, then by time. Each is compared with the first on the "
    f"problems that both solved, by the geometric mean time (shifted by {number(statistics.SHIFT_SECONDS * 1000)} ms, "
    "with all datasets weighing the same)."
)
# Above the logarithm of any ratio of two times, so that a failure outweighs them all in a test of ranks.
_BEYOND_ANY_TIME = 1000.0


@dataclass(frozen=True)
class Standing:
    """One solver's line in a ranking.

    Its times are on the `shared` problems, which both it and the leader solved; with no leader, on all it solved.
    """

    solver: str
    eligible: bool  # it takes every problem and is a solver in its own right
    taken: int
    solved: int
    rank: int | None = None
    shared: int = 0
    shared_datasets: int = 0
    seconds: float = math.nan
    leader_seconds: float = math.nan
    relative: float = math.nan
    low: float = math.nan
    high: float = math.nan
    bound: bool = False  # one of its times is only an upper bound
    leader_bound: bool = False
    disturbed: bool = False  # other load lengthened one of its times
    leader_disturbed: bool = False

    @property
    def has_interval(self) -> bool:
        return not math.isnan(self.low)

    @property
    def solved_text(self) -> str:
        return f"{self.solved:,} of {self.taken:,}"

    @property
    def relative_text(self) -> str:
        if math.isnan(self.relative):
            return MISSING
        if math.isnan(self.leader_seconds):
            return ratio(self.relative)
        sign = ("", AT_MOST, AT_LEAST, ROUGHLY)[self.bound + 2 * self.leader_bound]
        return f"{sign} {ratio(self.relative)}".lstrip() + DISTURBED * (self.disturbed or self.leader_disturbed)


@dataclass(frozen=True)
class Times:
    """Arrays with a row per problem and a column per solver."""

    solvers: list[str]
    datasets: np.ndarray  # a number for each problem's dataset
    seconds: np.ndarray  # NaN where not solved
    bound: np.ndarray
    disturbed: np.ndarray

    def solved_by(self, *solvers: str) -> np.ndarray:
        return ~np.isnan(self.seconds[:, [self.solvers.index(solver) for solver in solvers]]).any(axis=1)

    def logs(self, solver: str, problems: np.ndarray) -> np.ndarray:
        """The mean shifted logarithm of a solver's times on these problems, for each dataset that has any."""
        logs = statistics.shifted_logs(self.seconds[problems, self.solvers.index(solver)])
        _, datasets = np.unique(self.datasets[problems], return_inverse=True)
        return np.bincount(datasets, logs) / np.bincount(datasets)

    def marks(self, solver: str, problems: np.ndarray) -> tuple[bool, bool]:
        """Whether any of these times is a bound, and whether any was disturbed."""
        column = self.solvers.index(solver)
        return bool(self.bound[problems, column].any()), bool(self.disturbed[problems, column].any())

    def slower(self, solver: str, other: str) -> bool:
        shared = self.solved_by(solver, other)
        return bool(self.logs(solver, shared).sum() > self.logs(other, shared).sum())

    def behind(self, solver: str, other: str) -> np.ndarray:
        """For each dataset, how much worse `solver` does than `other`; negative where it does better.

        Solving fewer problems is a loss, whatever the times. Otherwise it is the log ratio of the times that
        both have. A bound can't show that a solver is the slower one, so it is then a tie.
        """
        columns = [self.solvers.index(solver), self.solvers.index(other)]
        logs, bound = statistics.shifted_logs(self.seconds[:, columns]), self.bound[:, columns]
        shared, gaps = ~np.isnan(logs).any(axis=1), logs[:, 0] - logs[:, 1]
        gaps = np.where(shared & ~np.where(gaps > 0, bound[:, 0], bound[:, 1]), gaps, 0)
        by_time = np.bincount(self.datasets, gaps) / np.bincount(self.datasets, shared).clip(min=1)
        fewer = np.bincount(self.datasets, np.isnan(logs) @ [1, -1]) / np.bincount(self.datasets)
        return np.where(fewer == 0, by_time, np.sign(fewer) * _BEYOND_ANY_TIME + fewer)


@dataclass(frozen=True)
class Ranking:
    """The solvers at one target."""

    criterion: Criterion
    task: str
    loss: str
    target: float
    qualifier: str  # the task and the loss, where the experiment has others
    runs: pd.DataFrame  # those ranked, with `time` where the criterion was met
    times: Times
    standings: tuple[Standing, ...]
    left_out: dict[str, int]  # the problems that say nothing about solvers, counted by why

    @property
    def title(self) -> str:
        return f"{self.criterion} {scientific(self.target)}" + (f" ({self.qualifier})" if self.qualifier else "")

    @property
    def problems(self) -> int:
        return len(self.times.datasets)

    @property
    def datasets(self) -> int:
        return len(set(self.times.datasets))

    @property
    def seconds(self) -> pd.DataFrame:
        """A row per problem and a column per solver, with NaN where it was not solved."""
        return pd.DataFrame(self.times.seconds, columns=self.times.solvers)

    @property
    def contenders(self) -> list[Standing]:
        return [standing for standing in self.standings if standing.eligible]

    @property
    def set_apart(self) -> list[Standing]:
        return [standing for standing in self.standings if not standing.eligible]

    @property
    def leader(self) -> Standing | None:
        return next((standing for standing in self.standings if standing.rank == 1), None)

    def without_bounds(self, standing: Standing) -> Standing:
        """A solver against the leader, on the problems where neither's time is only a bound."""
        exact = replace(self.times, seconds=np.where(self.times.bound, np.nan, self.times.seconds))
        bare = Standing(standing.solver, standing.eligible, standing.taken, standing.solved, standing.rank)
        return _against(bare, self.leader.solver if self.leader else None, exact)

    @cached_property
    def test(self) -> statistics.RankTest | None:
        """The test among the contenders, or None where it could show nothing."""
        names = [standing.solver for standing in self.contenders]
        if not self.leader or len(names) < 2 or self.datasets < statistics.datasets_needed(len(names)):
            return None
        behind = np.zeros((self.datasets, len(names), len(names)))
        for first, second in combinations(range(len(names)), 2):
            behind[:, first, second] = self.times.behind(names[first], names[second])
        return statistics.rank_test(behind - behind.transpose(0, 2, 1))

    @cached_property
    def common_scores(self) -> dict[str, dict]:
        """Each solver's scores and sparsity, on the problems that were solved by every solver that solved any."""
        solved = self.runs.dropna(subset="time")
        common = solved[solved.groupby(PROBLEM)["solver"].transform("size") == solved["solver"].nunique()]
        means = common.groupby(["solver", "dataset"])[[*SCORES, "support_fraction"]].mean().groupby("solver").mean()
        # Errors in the units of different datasets have no mean.
        means = means[[name for name in means if not name.endswith(("rmse", "mae"))]]
        return means.assign(common_problems=common.groupby("solver").size()).to_dict("index")


def rank_solvers(study: Study, criterion: Criterion, runs: pd.DataFrame | None = None) -> list[Ranking]:
    """A ranking for each task, loss and target, loosest first; of some of the study's runs if they are given."""
    runs = study.runs if runs is None else runs
    if criterion == "gap":
        runs = runs[~runs["solver"].isin(study.solvers_without_dual)]
        time = runs["seconds"].where((runs["status"] == "solved") & runs["gap"].notna())
    else:
        time = runs["seconds_suboptimal"]
    kept = [*PROBLEM, "task", "solver", "target_gap", "status", "C", "trivial", "seconds_is_bound", "disturbed"]
    groups = dict(
        iter(runs[[*kept, *SCORES, "support_fraction"]].assign(time=time).groupby(["task", "loss", "target_gap"]))
    )
    return [
        _rank(study, groups[task, loss, target], criterion, task, loss, target)
        for task, losses in study.losses_of.items()
        for loss in losses
        for target in study.targets
        if (task, loss, target) in groups
    ]


def _rank(study: Study, rows: pd.DataFrame, criterion: Criterion, task: str, loss: str, target: float) -> Ranking:
    problem, status = rows.groupby(PROBLEM).ngroup().to_numpy(), rows["status"].to_numpy()
    reasons = {
        "with no hard-margin solution": status == "infeasible",
        "where the constant model f = 0 already meets the target": rows["trivial"].to_numpy(),
        "for which no parameters could be chosen": ~np.isin(problem, problem[rows["C"].notna()]),
    }
    kept, left_out = status != "unsupported", {}
    for reason, flagged in reasons.items():
        if len(dropped := np.unique(problem[flagged & kept])):
            kept, left_out[reason] = kept & ~np.isin(problem, dropped), len(dropped)
    rows = rows[kept]
    taken = rows["solver"].value_counts()
    times = _times(rows, problem[kept], [solver for solver in study.solvers if solver in taken])
    standings = [
        Standing(
            solver,
            eligible=study.is_ranked(solver) and bool(taken[solver] == len(times.datasets)),
            taken=int(taken[solver]),
            solved=int(times.solved_by(solver).sum()),
        )
        for solver in times.solvers
    ]
    qualifiers = [task] * (len(study.losses_of) > 1) + [f"{loss} loss"] * (len(study.losses_of[task]) > 1)
    placed = _placed(standings, times)
    return Ranking(criterion, task, loss, target, ", ".join(qualifiers), rows, times, placed, left_out)


def _times(rows: pd.DataFrame, problem: np.ndarray, solvers: list[str]) -> Times:
    _, firsts, places = np.unique(problem, return_index=True, return_inverse=True)
    columns = pd.Index(solvers).get_indexer(rows["solver"])

    def arranged(name: str, absent: object) -> np.ndarray:
        cells = np.full((len(firsts), len(solvers)), absent)
        cells[places, columns] = rows[name]
        return cells

    datasets = pd.factorize(rows["dataset"])[0][firsts]
    flags = (arranged(name, False) for name in ("seconds_is_bound", "disturbed"))
    return Times(solvers, datasets, arranged("time", math.nan), *flags)


def _placed(standings: list[Standing], times: Times) -> tuple[Standing, ...]:
    """Sorts the standings, and gives each its rank and its time relative to the leader.

    Solvers that solved equally many problems may have solved different ones, so no one mean can order them.
    They are ordered by how many of each other they beat on the problems that the two share.
    """
    finishers = [standing for standing in standings if standing.eligible and standing.solved]
    merits = {
        s.solver: (s.solved, sum(times.slower(o.solver, s.solver) for o in finishers if o.solved == s.solved))
        for s in finishers
    }
    ranks = {solver: 1 + sum(other > merit for other in merits.values()) for solver, merit in merits.items()}
    leader = min(ranks, key=lambda solver: (ranks[solver], solver), default=None)
    compared = [replace(_against(standing, leader, times), rank=ranks.get(standing.solver)) for standing in standings]
    return tuple(sorted(compared, key=lambda s: (not s.eligible, s.rank or math.inf, -s.solved, s.solver)))


def _against(standing: Standing, leader: str | None, times: Times) -> Standing:
    shared = times.solved_by(standing.solver, leader or standing.solver)
    if not shared.any():
        return standing
    own = times.logs(standing.solver, shared)
    bound, disturbed = times.marks(standing.solver, shared)
    seconds = float(statistics.shifted_geometric_mean(own))
    standing = replace(standing, shared=int(shared.sum()), shared_datasets=len(own))
    standing = replace(standing, seconds=seconds, bound=bound, disturbed=disturbed)
    if leader is None or leader == standing.solver:
        return replace(standing, relative=1.0 if leader else math.nan)
    leading = times.logs(leader, shared)
    leader_seconds = float(statistics.shifted_geometric_mean(leading))
    leader_bound, leader_disturbed = times.marks(leader, shared)
    low, high = statistics.ratio_interval(own, leading)
    return replace(
        standing,
        leader_seconds=leader_seconds,
        relative=seconds / leader_seconds,
        low=low,
        high=high,
        leader_bound=leader_bound,
        leader_disturbed=leader_disturbed,
    )


def ranking_numbers(rankings: Iterable[Ranking], with_scores: bool = False) -> pd.DataFrame:
    return pd.DataFrame(
        {"criterion": ranking.criterion, "task": ranking.task, "loss": ranking.loss, "target": ranking.target}
        | {"problems": ranking.problems, **asdict(standing)}
        | (ranking.common_scores.get(standing.solver, {}) if with_scores else {})
        for ranking in rankings
        for standing in ranking.standings
    )


@dataclass(frozen=True)
class Rankings:
    """The rankings of an experiment: by certified gap, by suboptimality, and within each sweep."""

    by_gap: list[Ranking]
    by_suboptimality: list[Ranking]
    brief: list[Ranking]  # the second kind only if a solver is missing from the first
    by_sweep: dict[str, list[Ranking]]

    @classmethod
    def of(cls, study: Study) -> "Rankings":
        first, second = rank_solvers(study, "gap"), rank_solvers(study, "suboptimality")
        return cls(first, second, first + second if study.solvers_without_dual else first, dict(_sweeps(study)))

    @property
    def main(self) -> list[Ranking]:
        """By gap, unless no solver returns a dual point."""
        return self.by_gap or self.by_suboptimality


def _sweeps(study: Study) -> Iterator[tuple[str, list[Ranking]]]:
    for entry, variants in study.sweeps.items():
        criterion: Criterion = "suboptimality" if set(variants) & set(study.solvers_without_dual) else "gap"
        yield entry, rank_solvers(study, criterion, study.runs[study.runs["solver"].isin(variants)])
