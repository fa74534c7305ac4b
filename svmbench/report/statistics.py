"""The report's statistics. Datasets are the units, never splits."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import scipy  # its parts load on first use, which spares the end-of-run summary a second
from numpy.typing import ArrayLike

# Fits take from a fraction of a millisecond to minutes. Below a millisecond, call overhead and noise
# decide the order; the customary shift of 10 s would call all the small fits equal.
SHIFT_SECONDS = 1e-3
# The tolerance search finds a time only to within this factor.
TIME_RESOLUTION = 1.5
LEVEL = 0.05
# With fewer, even the datasets' whole range covers the truth too seldom to be called a 95% interval.
DATASETS_FOR_INTERVAL = 5
RESAMPLES = 10_000


def shifted_logs(seconds: ArrayLike) -> np.ndarray:
    return np.log(np.asarray(seconds, dtype=float) + SHIFT_SECONDS)


def shifted_geometric_mean(logs: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean, in seconds, of times given as `shifted_logs`."""
    return np.exp(np.mean(logs, axis=axis)) - SHIFT_SECONDS


def time_ratio(logs: np.ndarray, baseline_logs: np.ndarray, axis: int = -1) -> np.ndarray:
    return shifted_geometric_mean(logs, axis) / shifted_geometric_mean(baseline_logs, axis)


def ratio_interval(logs: np.ndarray, baseline_logs: np.ndarray) -> tuple[float, float]:
    """A 95% paired bootstrap interval for `time_ratio`, from one value per dataset; NaN with too few.

    The plain percentile interval is too narrow on small samples, so its level is raised until its
    width matches Student's interval on normal data.
    """
    count = len(logs)
    if count < DATASETS_FOR_INTERVAL:
        return math.nan, math.nan
    tail = scipy.special.ndtr(math.sqrt(count / (count - 1)) * scipy.special.stdtrit(count - 1, LEVEL / 2))
    drawn = np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    low, high = np.quantile(time_ratio(logs[drawn], baseline_logs[drawn]), [tail, 1 - tail])
    return float(low), float(high)


def performance_ratios(seconds: np.ndarray) -> np.ndarray:
    """Dolan and Moré's ratios to the fastest time in each row. A failure, given as NaN, becomes inf."""
    fastest = np.fmin.reduce(seconds, axis=1, keepdims=True)
    return np.where(np.isnan(seconds), np.inf, seconds / fastest)


def power_law_exponent(sizes: ArrayLike, costs: ArrayLike) -> float:
    """The p of the least-squares fit of log cost = p·log size + constant."""
    return float(np.polyfit(np.log(sizes), np.log(costs), 1)[0])


def holm(p_values: ArrayLike) -> np.ndarray:
    """Holm's step-down adjustment, in the order given."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)
    adjusted = np.empty_like(values)
    adjusted[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.minimum(adjusted, 1)


def datasets_needed(solvers: int) -> int:
    """The fewest datasets on which any pair of solvers could be told apart.

    Wilcoxon's smallest two-sided p on n datasets is 2/2ⁿ, and Holm multiplies it by the number of pairs.
    """
    return math.ceil(math.log2(2 * math.comb(solvers, 2) / LEVEL))


@dataclass(frozen=True)
class RankTest:
    """Friedman's test, then Wilcoxon's on every pair. Solvers are numbered as they were given."""

    mean_ranks: np.ndarray
    friedman_p: float  # NaN for two solvers, where Wilcoxon's test stands alone
    adjusted_p: dict[tuple[int, int], float]

    def differ(self, first: int, second: int) -> bool:
        pair = (min(first, second), max(first, second))
        return not self.friedman_p > LEVEL and self.adjusted_p[pair] <= LEVEL

    def cliques(self) -> list[list[int]]:
        """The longest runs of neighbours in rank among which no two differ."""
        order = np.argsort(self.mean_ranks, kind="stable").tolist()
        found: list[list[int]] = []
        for start, solver in enumerate(order):
            run = [solver]
            for other in order[start + 1 :]:
                if any(self.differ(member, other) for member in run):
                    break
                run.append(other)
            if len(run) > 1 and not (found and run[-1] == found[-1][-1]):
                found.append(run)
        return found


def rank_test(behind: np.ndarray) -> RankTest:
    """`behind[d, i, j]` is positive where solver i does worse than solver j on dataset d, and larger the worse."""
    pairs = list(combinations(range(behind.shape[1]), 2))
    p_values = [_wilcoxon_p(behind[:, first, second]) for first, second in pairs]
    losses = np.sign(behind).sum(axis=2)
    return RankTest(
        mean_ranks=scipy.stats.rankdata(losses, axis=1).mean(axis=0),
        friedman_p=_friedman_p(losses),
        adjusted_p=dict(zip(pairs, holm(p_values).tolist(), strict=True)),
    )


def _friedman_p(scores: np.ndarray) -> float:
    if scores.shape[1] < 3:
        return math.nan
    all_tied = (scores == scores[:, :1]).all()
    return 1.0 if all_tied else float(scipy.stats.friedmanchisquare(*scores.T).pvalue)


def _wilcoxon_p(differences: np.ndarray) -> float:
    """Two-sided and exact. Failures give equal differences, on which SciPy's test is slow or approximate."""
    untied = differences[differences != 0]
    doubled_ranks = (2 * scipy.stats.rankdata(np.abs(untied))).astype(int)
    chances = np.ones(1)  # of each sum of the positive ranks, if every sign is a coin toss
    for rank in doubled_ranks:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    smaller = min(doubled_ranks[untied > 0].sum(), doubled_ranks[untied < 0].sum())
    return min(1.0, 2 * float(chances[: smaller + 1].sum()))


# Fixed costs flatten the curve at small sizes, so only the largest are fitted.
FEWEST_SIZES, MOST_SIZES = 3, 4
# A smaller peak is mostly the allocator's rounding.
FITTED_MEGABYTES = 1.0

HOW_FITTED = (
    f"The slope p is the exponent of the least-squares fit of cost = a·n^p to the {MOST_SIZES} largest sizes solved. "
    f"It needs {FEWEST_SIZES} sizes, and for memory they must use {FITTED_MEGABYTES:g} MB or more."
)


def growth_exponents(scaling: pd.DataFrame) -> pd.DataFrame:
    """A row for each dataset, kernel and solver that solved any size."""
    solved = scaling[scaling["status"] == "solved"]
    key = ["dataset", "kernel", "solver"]
    rows = [
        (
            *names,
            own["n_train"].max(),
            _exponent(own, "seconds", 0),
            _exponent(own, "peak_mb", FITTED_MEGABYTES),
        )
        for names, own in solved.groupby(key, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*key, "largest_solved", "seconds_exponent", "peak_mb_exponent"])


def _exponent(rows: pd.DataFrame, cost: str, least: float) -> float:
    fitted = rows[rows[cost] >= least].nlargest(MOST_SIZES, "n_train")
    enough = fitted["n_train"].nunique() >= FEWEST_SIZES
    return power_law_exponent(fitted["n_train"], fitted[cost]) if enough else math.nan
