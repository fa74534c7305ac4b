"""What each of the report's tables holds."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from svmbench.experiment.records import PROBLEM
from svmbench.report import findings
from svmbench.report.export import Best, Row, Table
from svmbench.report.findings import ONE_SPLIT, SLACK_PENALTY
from svmbench.report.formatting import (
    MISSING,
    duration,
    exponent,
    interval,
    listed,
    mean_and_deviation,
    number,
    percent,
    ratio,
    scientific,
    share,
    shortened,
)
from svmbench.report.ranking import (
    HOW_RANKED,
    Ranking,
    Rankings,
    Standing,
    rank_solvers,
    ranking_numbers,
)
from svmbench.report.statistics import HOW_FITTED, growth_exponents
from svmbench.report.study import PARAMETERS, Study

LACKS_MODELS = "† Accuracy and SV cover only the problems on which the solver returned a model."


def ranking_table(name: str, rankings: list[Ranking]) -> Table:
    standings = [(ranking, standing) for ranking in rankings for standing in ranking.standings]
    notes = [
        "Solvers ranked by their time to each target.",
        HOW_RANKED,
        "The interval is a bootstrap over datasets. SV is support vectors over training rows.",
        *(f"Not ranked: {s.solver} {findings.why_set_apart(s, r)}." for r, s in standings if not s.eligible),
        *(f"At {r.title}: {findings.left_out(r)}" for r in rankings if findings.left_out(r)),
        *(LACKS_MODELS for _, standing in standings if standing.lacks_models),
    ]
    return Table(
        name=name,
        caption=" ".join(dict.fromkeys(notes)),
        header=("Target", "Solver", "Rank", "Solved", "Time", "Relative", "95% interval", "Accuracy", "SV"),
        rows=[(ranking.title, *standing_cells(standing)) for ranking, standing in standings],
        numbers=ranking_numbers(rankings),
        labels=2,
    )


def standing_cells(standing: Standing) -> Row:
    mark = "†" if standing.lacks_models else ""
    return (
        Best(standing.solver) if standing.rank == 1 else standing.solver,
        str(standing.rank or MISSING),
        share(standing.solved / standing.taken),
        duration(standing.seconds),
        ratio(standing.relative),
        interval(standing.low, standing.high),
        percent(standing.accuracy) + mark,
        percent(standing.support_fraction),
    )


def kernel_table(study: Study) -> Table:
    """Where a solver that takes only some kernels gets a rank."""
    kernels = study.kernels if len(study.kernels) > 1 else []
    rankings = [(kernel, ranking) for kernel in kernels for ranking in rank_solvers(study, "gap", kernel)]
    present = {standing.solver for _, ranking in rankings for standing in ranking.standings}
    solvers = [solver for solver in study.solvers if solver in present]
    frames = [ranking_numbers([ranking]).assign(kernel=kernel) for kernel, ranking in rankings]
    return Table(
        name="ranking-by-kernel",
        caption="Time relative to the first-ranked solver, each kernel ranked on its own. The share solved "
        f"follows where it is not 100%; a solver in square brackets is not ranked. {HOW_RANKED}",
        header=("Kernel", "Target", *solvers),
        rows=[(k, r.title, *(_relative_cell(r, s) for s in solvers)) for k, r in rankings if r.standings],
        numbers=pd.concat(frames) if frames else pd.DataFrame(),
        labels=2,
    )


def _relative_cell(ranking: Ranking, solver: str) -> str:
    standing = next((standing for standing in ranking.standings if standing.solver == solver), None)
    if standing is None:
        return MISSING
    if not standing.solved:
        return "none solved"
    solved = "" if standing.solved == standing.taken else f" ({share(standing.solved / standing.taken)})"
    cell = ratio(standing.relative) + solved
    return Best(cell) if standing.rank == 1 else cell if standing.eligible else f"[{cell}]"


def pairwise_table(rankings: list[Ranking]) -> Table:
    records: list[tuple] = [
        (ranking.title, *(ranking.contenders[i].solver for i in pair), test.friedman_p, p, test.differ(*pair))
        for ranking in rankings
        if (test := ranking.test)
        for pair, p in test.adjusted_p.items()
    ]
    return Table(
        name="pairwise-tests",
        caption="Friedman's test over all ranked solvers, then Wilcoxon's signed-rank test on each pair's "
        "log times with Holm's correction. Datasets are the units.",
        header=("Target", "Solver", "Against", "Friedman p", "Adjusted p", "Differ"),
        rows=[(*row[:3], number(row[3]), number(row[4]), "yes" if row[5] else "no") for row in records],
        numbers=pd.DataFrame(records, columns=["target", "solver", "against", "friedman_p", "adjusted_p", "differ"]),
        labels=3,
    )


def all_tables(study: Study, rankings: Rankings) -> dict[str, Table]:
    """By name, without those that have no rows."""
    tables = [
        ranking_table("ranking", rankings.by_gap),
        ranking_table("ranking-suboptimality", rankings.by_suboptimality),
        kernel_table(study),
        pairwise_table(rankings.main),
        failure_table(study),
        unsupported_table(study),
        summary_table(study),
        *measure_tables(study),
        selection_time_table(study),
        growth_table(study),
        dataset_table(study),
        parameter_table(study),
    ]
    return {table.name: table for table in tables if table.rows}


LONGEST_CAUSE = 240


def failure_table(study: Study) -> Table:
    caption = "Runs that missed their target or failed. Each counts against its solver."
    return _by_cause("failures", study.failures, study, caption)


def unsupported_table(study: Study) -> Table:
    declined = study.runs[study.runs["status"] == "unsupported"]
    caption = (
        "Runs that a solver declined. They are not failures, but a solver is ranked only where it takes every problem."
    )
    return _by_cause("unsupported", declined, study, caption)


def _by_cause(name: str, runs: pd.DataFrame, study: Study, caption: str) -> Table:
    # Messages that differ only in their numbers have one cause.
    kind = runs["message"].str.replace(r"\d[\d.,]*(e[-+]?\d+)?", "0", regex=True)
    groups = runs.assign(kind=kind).groupby(["solver", "status", "kind"], sort=False)
    causes = groups.agg(
        runs=("message", "size"),
        datasets=("dataset", lambda names: listed(names.unique())),
        message=("message", "first"),
        messages=("message", "nunique"),
    )
    records = sorted(
        causes.reset_index().itertuples(), key=lambda c: (study.solvers.index(c.solver), c.status, -c.runs)
    )
    return Table(
        name=name,
        caption=caption,
        header=("Solver", "Status", "Runs", "Cause", "Datasets"),
        rows=[(c.solver, c.status, f"{c.runs:,}", _cause(c.message, c.messages), c.datasets) for c in records],
        numbers=runs[["solver", "status", "dataset", "kernel", "loss", "split", "target_gap", "message"]],
        labels=2,
        prose=2,
    )


def _cause(message: str, variants: int) -> str:
    return ("For example: " if variants > 1 else "") + shortened(" ".join(message.split()), LONGEST_CAUSE)


# A row of `Study.spread`, from `itertuples`.
Spread = Any

TIME_NOTE = (
    "A time is shown only if every split reached the target; the fastest ranked solver's is in bold. "
    "Otherwise the cell gives the outcome, and on how many splits."
)
GAP_NOTE = "Gap is the worst over the splits; for a solver with no dual point it is the suboptimality."


def summary_table(study: Study) -> Table:
    """Every dataset, kernel and solver: accuracy, support vectors, the time to each target, and the gap."""
    times = _time_cells(study)
    rows = [
        (
            *(key := (row.dataset, row.setting, row.solver)),
            _accuracy(row),
            mean_and_deviation(row.n_support_mean, row.n_support_std, decimals=0),
            *(times.get((*key, target), MISSING) for target in study.targets),
            _gap(row),
        )
        for row in study.tightest.itertuples()
    ]
    targets = [f"Time to {scientific(target)}" for target in study.targets]
    return Table(
        name="summary",
        caption=f"Test accuracy, support vectors (SV) and gap at target {scientific(study.targets[-1])}, "
        f"and the time to each target. {_spread_note(study)} {TIME_NOTE} {GAP_NOTE}",
        header=("Dataset", "Kernel", "Solver", "Accuracy %", "SV", *targets, "Gap"),
        rows=rows,
        numbers=study.spread,
        labels=3,
    )


def measure_tables(study: Study) -> list[Table]:
    """One measure a table, with a column per solver."""
    times = _time_cells(study)
    at_target = f"at target gap {scientific(study.targets[-1])}. {_spread_note(study)}"

    def time(row: Spread) -> str:
        return times[row.dataset, row.setting, row.solver, row.target_gap]

    return [
        _by_solver(study, "runtime", "seconds", time, f"Time {at_target} {TIME_NOTE}"),
        _by_solver(study, "accuracy", "accuracy", _accuracy, f"Test accuracy in percent, {at_target}"),
        _by_solver(
            study,
            "sparsity",
            "support_fraction",
            _sparsity,
            f"Support vectors in percent of rows, {at_target}",
        ),
        _by_solver(study, "gap", "gap", _gap, f"Asked for {scientific(study.targets[-1])}. {GAP_NOTE}"),
    ]


def _by_solver(study: Study, name: str, measure: str, cell: Callable[[Spread], str], caption: str) -> Table:
    spread = study.tightest
    solvers = [solver for solver in study.solvers if (spread["solver"] == solver).any()]
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in spread.itertuples():
        cells.setdefault((row.dataset, row.setting), {})[row.solver] = cell(row)
    return Table(
        name=name,
        caption=caption,
        header=("Dataset", "Kernel", *solvers),
        rows=[(*key, *(line.get(solver, MISSING) for solver in solvers)) for key, line in cells.items()],
        numbers=study.tightest_of(measure),
        labels=2,
    )


def selection_time_table(study: Study) -> Table:
    """Empty unless every solver cross-validated for itself."""
    timed = study.runs.drop_duplicates([*PROBLEM, "solver"]).dropna(subset="selection_seconds")
    groups = study.in_order(timed).groupby(["dataset", "kernel", "loss", "setting", "solver"], sort=False)
    numbers = groups["selection_seconds"].agg(splits="size", seconds_mean="mean", seconds_std="std").reset_index()
    return Table(
        name="selection-time",
        caption=f"Each solver's own cross-validation, on the splits where it finished. {_spread_note(study)}",
        header=("Dataset", "Kernel", "Solver", "Splits", "Time"),
        rows=[
            (
                r.dataset,
                r.setting,
                r.solver,
                str(r.splits),
                _time_with_deviation(r.seconds_mean, r.seconds_std),
            )
            for r in numbers.itertuples()
        ],
        numbers=numbers,
        labels=3,
    )


def growth_table(study: Study) -> Table:
    numbers = growth_exponents(study.shown(study.results.scaling))
    return Table(
        name="growth",
        caption=f"How time and memory grow with the number of training rows n. {HOW_FITTED}",
        header=("Dataset", "Kernel", "Solver", "Largest n solved", "Time p", "Memory p"),
        rows=[
            (dataset, kernel, solver, f"{largest:,}", *map(exponent, fitted))
            for dataset, kernel, solver, largest, *fitted in numbers.itertuples(index=False)
        ],
        numbers=numbers,
        labels=3,
    )


def _spread_note(study: Study) -> str:
    return "Mean ± standard deviation over the splits." if study.several_splits else ONE_SPLIT


def _time_cells(study: Study) -> dict[tuple[str, str, str, float], str]:
    spread = study.spread
    rivals = [s for s in study.solvers if study.is_ranked(s) and s not in study.solvers_without_dual]
    finished = spread[(spread["solved"] == spread["splits"]) & spread["solver"].isin(rivals)]
    fastest = set(finished.groupby(["dataset", "setting", "target_gap"])["seconds_mean"].idxmin())
    return {
        (row.dataset, row.setting, row.solver, row.target_gap): (
            Best(_time(row)) if row.Index in fastest and len(rivals) > 1 else _time(row)
        )
        for row in spread.itertuples()
    }


def _time(row: Spread) -> str:
    if row.solved < row.splits:
        return row.outcome + (f" {row.splits - row.solved}/{row.splits}" if row.solved else "")
    return _time_with_deviation(row.seconds_mean, row.seconds_std)


def _time_with_deviation(mean: float, deviation: float) -> str:
    scale, unit = (1000, "ms") if mean < 0.9995 else (1, "s")
    return MISSING if math.isnan(mean) else f"{mean_and_deviation(mean * scale, deviation * scale)} {unit}"


def _accuracy(row: Spread) -> str:
    return mean_and_deviation(100 * row.accuracy_mean, 100 * row.accuracy_std, decimals=1)


def _sparsity(row: Spread) -> str:
    return mean_and_deviation(100 * row.support_fraction_mean, 100 * row.support_fraction_std, decimals=1)


def _gap(row: Spread) -> str:
    return scientific(row.gap_max)


def dataset_table(study: Study) -> Table:
    sizes = study.runs.groupby("dataset", sort=False)[["n_train", "n_test", "n_features"]].first()
    numbers = sizes.assign(
        classes=[len(study.summaries[name].class_counts) for name in sizes.index],
        splits=study.runs.groupby("dataset")["split"].nunique(),
    ).reset_index()
    return Table(
        name="datasets",
        caption="The datasets. Sizes are those of the first split, after preprocessing.",
        header=("Dataset", "Training rows", "Test rows", "Features", "Classes", "Splits"),
        rows=[(name, *(f"{count:,}" for count in counts)) for name, *counts in numbers.itertuples(index=False)],
        numbers=numbers,
        labels=1,
    )


def parameter_table(study: Study) -> Table:
    problems = study.in_order(study.problems)
    used = [name for name in PARAMETERS if problems[name].notna().any()]
    rows = [
        (
            *(row.dataset, row.setting, str(row.split)),
            *(number(getattr(row, name)) for name in used),
            percent(row.score),
            row.on_edge.replace(" ", ", ") or MISSING,
        )
        for row in problems.itertuples()
    ]
    return Table(
        name="parameters",
        caption=f"The parameters that every solver was given, with their cross-validated {study.score}, and "
        f"those that lie on the edge of their grid. {SLACK_PENALTY}",
        header=("Dataset", "Kernel", "Split", *used, "Score", "On the edge"),
        rows=rows,
        numbers=problems,
        labels=3,
    )
