"""What each of the report's tables holds. A caption stands by itself, so that a paper can print it."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from svmbench.data.summary import DatasetSummary
from svmbench.experiment.records import PROBLEM
from svmbench.experiment.records.rows import PARAMETERS
from svmbench.report import findings
from svmbench.report.export import Best, Row, Table
from svmbench.report.formatting import (
    CAUSE_WORDS,
    MISSED,
    MISSING,
    NOT_UNIQUE,
    duration,
    exponent,
    file_name,
    gap_reached,
    interval,
    listed,
    mean_and_deviation,
    number,
    percent,
    scientific,
    share,
    shortened,
    status_words,
    target_name,
    timed,
)
from svmbench.report.ranking import HOW_RANKED, Ranking, Rankings, Standing, rank_solvers, ranking_numbers
from svmbench.report.statistics import HOW_FITTED, growth_exponents
from svmbench.report.study import SCORES, Study, measure_words, with_measures

# A row of `Study.spread` or `Study.models`, from `itertuples`.
Spread = Any
# Its row's labels, its solver, and its text. A column that is no solver's has its title in a tuple instead.
Cell = tuple[Row, str | tuple[str], str]

LONGEST_MESSAGE = 240
# From about here, even the fastest solver spends most of a fit in its algorithm.
LARGE_ROWS = 1000


@dataclass(frozen=True)
class Tables:
    """By name, without those that have no rows."""

    overall: dict[str, Table]
    by_target: dict[float, dict[str, Table]]  # under the names of their kinds; their own names end in the target

    @classmethod
    def of(cls, study: Study, rankings: Rankings) -> "Tables":
        slices = {
            "ranking-by-kernel": ("Kernel", study.runs["kernel"]),
            "ranking-by-size": ("Training rows", (study.runs["n_train"] >= LARGE_ROWS).map(_size_words)),
        }
        ranked = {name: (title, _ranked_apart(study, groups)) for name, (title, groups) in slices.items()}

        def covering(targets: Sequence[float]) -> Iterator[Table]:
            def kept(some: list[Ranking]) -> list[Ranking]:
                return [ranking for ranking in some if ranking.target in targets]

            yield ranking_table("ranking", kept(rankings.by_gap))
            yield ranking_table("ranking-suboptimality", kept(rankings.by_suboptimality))
            yield pairwise_table(kept(rankings.main))
            yield failure_table(study, targets)
            for name, (title, parts) in ranked.items():
                yield sliced_table(study, name, title, {part: kept(some) for part, some in parts.items()})
            yield from (sweep_table(study, entry, kept(some)) for entry, some in rankings.by_sweep.items())
            yield from (summary_table(study, task, targets) for task in study.losses_of)

        whole, choices = list(map(_target_in_caption, covering(study.targets))), findings.choices(study)
        at = {target: list(measure_tables(study, target)) for target in study.targets}
        overall = [
            *whole,
            *at[study.targets[-1]],
            *(model_table(study, task, choices) for task in study.losses_of),
            *(kernel_table(study, task) for task in study.losses_of),
            *(table(study) for table in (unsupported_table, selection_time_table, growth_table)),
            *(table(study) for table in (dataset_table, parameter_table)),
        ]
        named = {table.name: table for table in overall if table.rows}
        if len(study.targets) == 1:
            return cls(named, {study.targets[0]: named})
        by_target = {
            target: {
                table.name: replace(table, name=f"{table.name}-{target_name(target)}")
                for table in [*map(_target_in_caption, covering([target])), *at[target]]
                if table.rows
            }
            for target in study.targets
        }
        # The measures at the tightest target already have their files.
        by_target[study.targets[-1]] |= {table.name: table for table in at[study.targets[-1]] if table.rows}
        return cls(named, by_target)

    @property
    def files(self) -> list[Table]:
        groups = [self.overall, *self.by_target.values()]
        return list({table.name: table for group in groups for table in group.values()}.values())


def _target_in_caption(table: Table) -> Table:
    """In place of a column that would only repeat it."""
    if table.header[0] != "Target" or len({row[0] for row in table.rows}) != 1:
        return table
    return replace(table.without([0]), description=f"{table.description} The target is {table.rows[0][0]}.")


def _size_words(is_large: bool) -> str:
    return f"{LARGE_ROWS:,} or more" if is_large else f"under {LARGE_ROWS:,}"


def _of_task(name: str, task: str) -> str:
    return name if task == "classification" else f"{name}-{task}"


def ranking_table(name: str, rankings: list[Ranking]) -> Table:
    standings = [(ranking, standing) for ranking in rankings for standing in ranking.standings]
    measure = "a certified primal-dual gap" if name == "ranking" else "come within a given share of the optimum"
    return Table(
        name=name,
        description=f"Time to {measure}. {_how_ranked(rankings)}",
        header=("Target", "Solver", *_STANDING_HEADER),
        rows=[
            (ranking.title, Best(s.solver) if s.rank == 1 else s.solver, *_standing_cells(s, ranking))
            for ranking, s in standings
        ],
        numbers=ranking_numbers(rankings, with_scores=True),
        labels=2,
    ).without_empty_columns()


_STANDING_HEADER = ("Rank", "Solved", "Relative time", "95% interval", "Time", "First's time")


def _standing_cells(standing: Standing, ranking: Ranking) -> Row:
    # It is worth a column only where it is not the time in the first's own row.
    differs = ranking.leader and standing.shared < ranking.leader.shared
    return (
        str(standing.rank or MISSING),
        standing.solved_text,
        standing.relative_text,
        interval(standing.low, standing.high),
        timed(duration(standing.seconds), standing.bound, standing.disturbed),
        timed(duration(standing.leader_seconds), standing.leader_bound, standing.leader_disturbed)
        if differs
        else MISSING,
    )


def _how_ranked(rankings: list[Ranking]) -> str:
    pairs = [(ranking, standing) for ranking in rankings for standing in ranking.standings]
    unranked = {
        "for not supporting every problem": dict.fromkeys(s.solver for r, s in pairs if s.taken < r.problems),
        "for picking among other solvers": dict.fromkeys(
            s.solver for r, s in pairs if not s.eligible and s.taken == r.problems
        ),
    }
    notes = [
        HOW_RANKED,
        *(
            "Where they share fewer problems than the first solved, its time on those is given too."
            for r, s in pairs
            if r.leader and 0 < s.shared < r.leader.shared
        ),
        *("Intervals are from a bootstrap over datasets." for _, s in pairs if s.has_interval),
        *(f"No rank is given to {listed(solvers)}, {why}." for why, solvers in unranked.items() if solvers),
        *map(findings.left_out, rankings),
    ]
    return " ".join(dict.fromkeys(notes))


def _ranked_apart(study: Study, groups: pd.Series) -> dict[str, list[Ranking]]:
    parts = study.runs.groupby(groups, sort=False) if groups.nunique() > 1 else []
    return {str(part): rank_solvers(study, "gap", runs) for part, runs in parts}


def sliced_table(study: Study, name: str, title: str, parts: dict[str, list[Ranking]]) -> Table:
    """Parts of the problems, each ranked by itself. A solver that takes only some kernels gets its rank here."""
    ranked = [(part, ranking) for part, rankings in parts.items() for ranking in rankings if ranking.standings]
    cells = [{s.solver: _relative_cell(s) for s in ranking.standings} for _, ranking in ranked]
    solvers = [solver for solver in study.solvers if any(solver in line for line in cells)]
    frames = [ranking_numbers([ranking]).assign(**{name.removeprefix("ranking-by-"): part}) for part, ranking in ranked]
    apart = " A solver in square brackets has no rank." if any(ranking.set_apart for _, ranking in ranked) else ""
    return Table(
        name=name,
        description="Time relative to the first solver (in bold), with the problems solved, when each row's problems "
        f"are ranked by themselves. {HOW_RANKED}{apart}",
        header=("Target", title, *solvers),
        rows=[
            (ranking.title, part, *(line.get(solver, MISSING) for solver in solvers))
            for (part, ranking), line in sorted(
                zip(ranked, cells, strict=True), key=lambda x: (x[0][1].qualifier, -x[0][1].target)
            )
        ],
        numbers=pd.concat(frames) if frames else pd.DataFrame(),
        labels=2,
    )


def _relative_cell(standing: Standing) -> str:
    cell = f"{standing.relative_text} ({standing.solved_text})"
    return Best(cell) if standing.rank == 1 else cell if standing.eligible else f"[{cell}]"


def sweep_table(study: Study, entry: str, rankings: list[Ranking]) -> Table:
    swept = {variant: study.manifest.solvers[variant].swept for variant in study.sweeps[entry]}
    names = list(dict.fromkeys(name for values in swept.values() for name in values))
    numbers = ranking_numbers(rankings)
    return Table(
        name=f"sweep-{file_name(entry)}",
        description=f"The variants of {entry}, by {listed(names)}, ranked among themselves. {_how_ranked(rankings)}",
        header=("Target", *names, *_STANDING_HEADER),
        rows=[
            (
                ranking.title,
                *(_as_in_yaml(values.get(name, MISSING)) for name in names),
                *_standing_cells(standing, ranking),
            )
            for ranking in rankings
            for variant, values in swept.items()
            for standing in ranking.standings
            if standing.solver == variant
        ],
        numbers=numbers.join(
            pd.DataFrame(swept[variant] for variant in numbers.get("solver", ())).add_prefix("swept_")
        ),
        labels=1 + len(names),
    ).without_empty_columns()


def _as_in_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def pairwise_table(rankings: list[Ranking]) -> Table:
    records: list[tuple] = [
        (ranking.title, *(ranking.contenders[i].solver for i in pair), test.friedman_p, p, test.differ(*pair))
        for ranking in rankings
        if (test := ranking.test)
        for pair, p in test.adjusted_p.items()
    ]
    return Table(
        name="pairwise-tests",
        description="Friedman's test over all ranked solvers, then Wilcoxon's signed-rank test on each pair with "
        "Holm's correction, at the 5% level. Datasets are the units. On each, solving fewer problems is a loss "
        "greater than any difference in time.",
        header=("Target", "Solver", "Against", "Friedman p", "Adjusted p", "Differ"),
        rows=[(*row[:3], number(row[3]), number(row[4]), "yes" if row[5] else "no") for row in records],
        numbers=pd.DataFrame(records, columns=["target", "solver", "against", "friedman_p", "adjusted_p", "differ"]),
        labels=3,
    ).without_empty_columns()


def message_kinds(runs: pd.DataFrame) -> pd.Series:
    """Where no cause was recorded, the message stands for it, less its numbers."""
    return runs["message"].str.replace(r"\d[\d.,]*(e[-+]?\d+)?", "…", regex=True).mask(runs["cause"] != "", "")


def failure_causes(study: Study, runs: pd.DataFrame) -> list[Any]:
    groups = runs.assign(kind=message_kinds(runs)).groupby(["solver", "status", "cause", "kind"], sort=False)
    causes = groups.agg(
        runs=("message", "size"),
        datasets=("dataset", lambda names: listed(names.unique())),
        message=("message", "first"),
        messages=("message", "nunique"),
        least_gap=("gap", "min"),
        largest_gap=("gap", "max"),
    )
    return sorted(causes.reset_index().itertuples(), key=lambda c: (study.solvers.index(c.solver), c.status, -c.runs))


def _cause_table(name: str, description: str, study: Study, runs: pd.DataFrame) -> Table:
    causes, targets = failure_causes(study, runs), runs["target_gap"].unique()
    filters = [
        {"solver": c.solver, "status": status_words(c.status), "cause": CAUSE_WORDS.get(c.cause, ""), "kind": c.kind}
        | {"target_gap": scientific(targets[0]) if len(targets) == 1 else ""}
        for c in causes
    ]
    rows: list[Row] = [
        (
            *(c.solver, status_words(c.status), CAUSE_WORDS.get(c.cause, MISSING), f"{c.runs:,}"),
            " to ".join(dict.fromkeys(map(gap_reached, (c.least_gap, c.largest_gap)))),
            ("For example: " if c.messages > 1 else "") + shortened(" ".join(c.message.split()), LONGEST_MESSAGE),
            c.datasets,
        )
        for c in causes
    ]
    header = ("Solver", "Status", "Cause", "Runs", "Gap reached", "Message", "Datasets")
    numbers = runs[["solver", "status", "cause", *PROBLEM, "target_gap", "gap", "message"]]
    return Table(name, description, header, rows, numbers, labels=2, prose=2, filters=filters).without_empty_columns()


def failure_table(study: Study, targets: Sequence[float]) -> Table:
    description = f"Runs that failed or missed their target gap of {listed(map(scientific, targets), 'or')}."
    return _cause_table("failures", description, study, study.failures[study.failures["target_gap"].isin(targets)])


def unsupported_table(study: Study) -> Table:
    description = "Runs that a solver declined. They are no failures, but a solver is ranked only where it takes all."
    return _cause_table("unsupported", description, study, study.runs[study.runs["status"] == "unsupported"])


@dataclass(frozen=True)
class Column:
    """A measure of a model, which has the same heading and digits in every table."""

    measure: str
    title: str
    scale: float = 1
    decimals: int | None = None

    def cell(self, row: Spread, with_deviation: bool = True) -> str:
        mean, deviation = (self.scale * getattr(row, f"{self.measure}_{how}") for how in ("mean", "std"))
        if math.isnan(mean):
            return MISSING
        text = mean_and_deviation(mean, deviation if with_deviation else math.nan, self.decimals)
        if self.measure.startswith("baseline") or self.measure == "n_margin":  # no solver affects these
            return text
        return text + MISSED * row.missed_target + NOT_UNIQUE * ("support" in self.measure and row.alpha_not_unique)


_ACCURACY, _BALANCED = Column("accuracy", "Accuracy %", 100, 1), Column("balanced_accuracy", "Balanced %", 100, 1)
_RMSE, _MAE, _R2 = Column("rmse", "RMSE"), Column("mae", "MAE"), Column("r2", "R²", decimals=3)
_BASELINES = {
    _ACCURACY: Column("baseline_accuracy", "Baseline %", 100, 1),
    _RMSE: Column("baseline_rmse", "Baseline RMSE"),
    _MAE: Column("baseline_mae", "Baseline MAE"),
}
_SUPPORT = Column("support_fraction", "Support vectors %", 100, 1)
_MARGIN = Column("n_margin", "Margin rows", decimals=0)
_SCORES = {"classification": (_ACCURACY, _BALANCED), "regression": (_RMSE, _MAE, _R2)}
_SCORE_NOTES = {
    "classification": "Scores are on the test rows. Balanced accuracy is the mean recall of the classes.",
    "regression": "Scores are on the test rows, and errors in the unit of the target.",
}
_BASELINE_NOTES = {
    "classification": "The baseline always guesses the largest class.",
    "regression": "The baseline always predicts the training mean.",
}


def _score_columns(task: str) -> list[Column]:
    return [*_SCORES[task], *(_BASELINES[column] for column in _SCORES[task] if column in _BASELINES)]


def _score_note(task: str, rows: pd.DataFrame) -> str:
    """The explanations of those columns that these rows fill."""
    notes = {
        _SCORE_NOTES[task]: ["accuracy_mean", "rmse_mean"],
        _BASELINE_NOTES[task]: ["baseline_accuracy_mean", "baseline_rmse_mean"],
    }
    return " ".join(note for note, columns in notes.items() if rows[columns].notna().any(axis=None))


def _margin_note(rows: pd.DataFrame) -> str:
    places = {"classification": "on or inside the margin", "regression": "on or outside the tube"}
    where = listed((places[task] for task in rows.dropna(subset="n_margin_mean")["task"].unique()), "or")
    return f"Margin rows are the training rows {where} of the optimal model, whichever solver finds it." * bool(where)


def _spread_note(study: Study) -> str:
    return (
        "Values are the mean ± standard deviation over the splits."
        if study.several_splits
        else "Values are from one split."
    )


def _time_note(rows: pd.DataFrame, cells: Sequence[str]) -> str:
    best = " The fastest ranked solver's time is in bold." if any(isinstance(cell, Best) for cell in cells) else ""
    missed = (rows["solved"] < rows["splits"]).any()
    return best + (" Where a split was not solved, the outcome stands in place of the time." if missed else "")


def model_table(study: Study, task: str, choices: list[findings.Choice]) -> Table:
    """The kernel that suits each dataset."""
    own, columns = [choice for choice in choices if choice.model.task == task], _score_columns(task)
    numbers = study.models.loc[[choice.model.Index for choice in own]]
    how = "The kernel with the best cross-validated score on each dataset"
    if by_test := [choice.model.dataset for choice in own if choice.by_test_score]:
        where = "" if len(by_test) == len(own) else f"for {listed(by_test)} "
        how = f"The best kernel for each dataset, {where}picked by its test score, which flatters it a little"
    elif len(study.models) == study.models["dataset"].nunique():
        how = "The model of each dataset"
    tested = " Kernels are compared by a paired t-test that allows for overlapping training sets, at the 5% level."
    return Table(
        name=_of_task("models", task),
        description=f"{how}. {_score_note(task, numbers)}" + tested * any(c.difference for c in own),
        header=("Dataset", "Kernel", *(column.title for column in columns), "Do the kernels differ?"),
        rows=[
            (c.model.dataset, c.model.setting, *(column.cell(c.model, False) for column in columns), c.difference)
            for c in own
        ],
        numbers=with_measures(numbers, *SCORES).assign(kernels_differ=[choice.difference for choice in own]),
        labels=2,
        prose=1,
    ).without_empty_columns()


def kernel_table(study: Study, task: str) -> Table:
    models, columns = study.models[study.models["task"] == task], [*_score_columns(task), _SUPPORT, _MARGIN]
    return Table(
        name=_of_task("kernels", task),
        description="Each kernel's model, from whichever solver reached the lowest objective. "
        f"{_spread_note(study)} {_score_note(task, models)} {_margin_note(models)}",
        header=("Dataset", "Kernel", *(column.title for column in columns)),
        rows=[(row.dataset, row.setting, *(column.cell(row) for column in columns)) for row in models.itertuples()],
        numbers=with_measures(models, *(column.measure for column in columns)),
        labels=2,
    ).without_empty_columns()


def summary_table(study: Study, task: str, targets: Sequence[float]) -> Table:
    """Every dataset, kernel and solver: its model at the tightest of the targets, and its time to each."""
    spread = study.spread[(study.spread["task"] == task) & study.spread["target_gap"].isin(targets)]
    times, tightest = _time_cells(study, spread), spread[spread["target_gap"] == targets[-1]]
    columns = [*_score_columns(task), _SUPPORT]
    rows = [
        (
            *(key := (row.dataset, row.setting, row.solver)),
            *(times.get((*key, target), MISSING) for target in targets),
            _gap(row),
            *(column.cell(row) for column in columns),
        )
        for row in tightest.itertuples()
    ]
    titles = [*(f"Time to {scientific(target)}" for target in targets), "Gap reached", *(c.title for c in columns)]
    return Table(
        name=_of_task("summary", task),
        description=f"Each solver's time, and its model at target gap {scientific(targets[-1])}. {_spread_note(study)}"
        f"{_time_note(spread, list(times.values()))} {_score_note(task, tightest)} {_gap_note(study)}",
        header=("Dataset", "Kernel", "Solver", *titles),
        rows=rows,
        numbers=spread,
        labels=3,
    ).without_empty_columns()


def measure_tables(study: Study, target: float) -> Iterator[Table]:
    """One measure a table, with a column per solver."""
    spread = study.spread[study.spread["target_gap"] == target]
    rows, at = list(spread.itertuples()), f"at target gap {scientific(target)}."
    times = _time_cells(study, spread)
    models = {(model.dataset, model.setting): model for model in study.models.itertuples()}

    def table(name: str, description: str, cell: Callable[[Spread], str], *measures: str, **shared: Any) -> Table:
        cells: list[Cell] = [((row.dataset, row.setting), row.solver, cell(row)) for row in rows]
        for title, of_model in shared.values():
            cells += [(key, (title,), of_model(model)) for key, model in models.items()]
        return _by_solver(study, name, description, ("Dataset", "Kernel"), cells, with_measures(spread, *measures))

    yield table(
        "runtime",
        f"Time to a certified gap of {scientific(target)}. {_spread_note(study)}"
        + _time_note(spread, list(times.values()))
        + _without_dual_note(study),
        lambda row: times[row.dataset, row.setting, row.solver, target],
        "seconds",
    )
    # One digit more than the target can tell apart.
    digits = min(12, max(4, 2 - math.floor(math.log10(target))))
    yield table(
        "objective",
        f"Primal objective {at} The lower bound is the highest dual objective that any solver or the reference reached."
        + " Values are means over the splits." * study.several_splits
        + " In regression the target is standardised." * ("regression" in study.losses_of),
        lambda row: _objective(row.primal_mean, digits, row.missed_target),
        *("primal", "dual"),
        bound=("Lower bound", lambda model: _objective(model.dual_mean, digits, False)),
    )
    yield table(
        "sparsity",
        f"Support vectors in percent of the training rows, {at} {_spread_note(study)} " + _margin_note(spread),
        _SUPPORT.cell,
        *("support_fraction", "n_support", "n_margin"),
        margin=(_MARGIN.title, _MARGIN.cell),
    )
    yield table("gap", f"The primal-dual gap reached {at} {_gap_note(study)}", _gap, "gap")
    for task, name in [("classification", "accuracy"), ("regression", "errors")]:
        own = spread[spread["task"] == task].dropna(subset=["accuracy_mean", "rmse_mean"], how="all")
        cells: list[Cell] = []
        for row in own.itertuples():
            for column in _SCORES[task]:
                key = (row.dataset, row.setting, column.title)
                cells.append((key, row.solver, column.cell(row)))
                if column in _BASELINES:
                    cells.append((key, ("Baseline",), _BASELINES[column].cell(row)))
        description = f"Each solver's model {at} {_score_note(task, own)} {_spread_note(study)}"
        yield _by_solver(study, name, description, ("Dataset", "Kernel", "Score"), cells, with_measures(own, *SCORES))
    yield counter_table(study, target)


def _by_solver(
    study: Study, name: str, description: str, labels: Row, cells: list[Cell], numbers: pd.DataFrame
) -> Table:
    lines: dict[Row, dict[Any, str]] = {}
    for key, column, text in cells:
        lines.setdefault(key, {})[column] = text
    present = {column for _, column, _ in cells}
    shared = dict.fromkeys(column for _, column, text in cells if isinstance(column, tuple) and text != MISSING)
    solvers = [solver for solver in study.solvers if solver in present]
    rows = [(*key, *(line.get(column, MISSING) for column in (*shared, *solvers))) for key, line in lines.items()]
    return Table(name, description, (*labels, *(title for (title,) in shared), *solvers), rows, numbers, len(labels))


def counter_table(study: Study, target: float) -> Table:
    key = [*PROBLEM, "solver", "target_gap"]
    counters = study.counters[study.counters["target_gap"] == target].merge(study.runs[[*key, "status"]], on=key)
    groups = study.in_order(counters.assign(missed=counters["status"] != "solved")).groupby(
        ["dataset", "kernel", "loss", "setting", "counter", "solver", "target_gap"], sort=False
    )
    numbers = groups.agg(
        splits=("value", "size"), mean=("value", "mean"), std=("value", "std"), missed_target=("missed", "any")
    ).reset_index()
    cells: list[Cell] = [
        (
            (row.dataset, row.setting, row.counter),
            row.solver,
            mean_and_deviation(row.mean, row.std, 0 if row.mean >= 100 or row.mean.is_integer() else None)
            + MISSED * row.missed_target,
        )
        for row in numbers.itertuples()
    ]
    description = (
        f"What each solver counted on its way to target gap {scientific(target)}. {_spread_note(study)} "
        "Each solver defines its own counters, so one solver's iteration need not cost the same as another's."
    )
    return _by_solver(study, "counters", description, ("Dataset", "Kernel", "Counter"), cells, numbers)


def _objective(value: float, digits: int, missed: bool) -> str:
    return MISSING if math.isnan(value) else f"{value:#.{digits}g}".removesuffix(".") + MISSED * missed


def _gap(row: Spread) -> str:
    return MISSING if math.isnan(row.gap_max) else gap_reached(row.gap_max) + MISSED * row.missed_target


def _gap_note(study: Study) -> str:
    return "The gap is the worst over the splits." * study.several_splits + _without_dual_note(study)


def _without_dual_note(study: Study) -> str:
    solvers = listed(study.solvers_without_dual)
    return f" For {solvers}, the distance from a reference's optimum stands in for the gap." if solvers else ""


def _time_cells(study: Study, spread: pd.DataFrame) -> dict[tuple[str, str, str, float], str]:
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
        return status_words(row.outcome) if not row.solved else f"solved {row.solved} of {row.splits}"
    return timed(_time_with_deviation(row.seconds_mean, row.seconds_std), row.bound, row.disturbed)


def _time_with_deviation(mean: float, deviation: float) -> str:
    scale, unit = (1000, "ms") if mean < 0.9995 else (1, "s")
    return MISSING if math.isnan(mean) else f"{mean_and_deviation(mean * scale, deviation * scale)} {unit}"


def selection_time_table(study: Study) -> Table:
    """Empty unless every solver cross-validated for itself."""
    runs = study.runs.drop_duplicates([*PROBLEM, "solver"]).dropna(subset="selection_seconds")
    groups = study.in_order(runs).groupby(["dataset", "kernel", "loss", "setting", "solver"], sort=False)
    numbers = groups["selection_seconds"].agg(splits="size", seconds_mean="mean", seconds_std="std").reset_index()
    return Table(
        name="selection-time",
        description=f"Each solver's own cross-validation, on the splits where it finished. {_spread_note(study)}",
        header=("Dataset", "Kernel", "Solver", "Splits", "Cross-validation time"),
        rows=[
            (r.dataset, r.setting, r.solver, str(r.splits), _time_with_deviation(r.seconds_mean, r.seconds_std))
            for r in numbers.itertuples()
        ],
        numbers=numbers,
        labels=3,
    )


def growth_table(study: Study) -> Table:
    numbers = growth_exponents(study.shown(study.results.scaling))
    return Table(
        name="growth",
        description=f"How time and memory grow with the number of training rows n. {HOW_FITTED}",
        header=("Dataset", "Kernel", "Solver", "Largest n solved", "Time slope", "Memory slope"),
        rows=[
            (r.dataset, r.kernel, r.solver, f"{r.largest_solved:,}", *map(exponent, r[-2:]))
            for r in numbers.itertuples(index=False)
        ],
        numbers=numbers,
        labels=3,
    )


def dataset_table(study: Study) -> Table:
    sizes = study.runs.groupby("dataset", sort=False)[["n_train", "n_test", "n_features"]].first()
    counts = [study.summaries[name].class_counts.values() for name in sizes.index]
    numbers = sizes.assign(
        splits=study.runs.groupby("dataset")["split"].nunique(),
        classes=[len(rows) or math.nan for rows in counts],
        largest_class=[max(rows) / sum(rows) if rows else math.nan for rows in counts],
    ).reset_index()
    regression = " Those without classes are for regression." * (len(study.losses_of) > 1)
    return Table(
        name="datasets",
        description=f"The datasets. Sizes are those of the first split, after preprocessing.{regression}",
        header=("Dataset", "Training rows", "Test rows", "Features", "Splits", "Classes", "Largest class"),
        rows=[
            (name, *(f"{count:,}" for count in whole), number(classes), share(largest))
            for name, *whole, classes, largest in numbers.itertuples(index=False)
        ],
        numbers=numbers,
        labels=1,
    ).without_empty_columns()


def column_table(summary: DatasetSummary) -> Table:
    """Only for the page."""
    rows: list[Row] = [(c.name, f"{c.missing:,}", c.type, c.treatment) for c in summary.columns]
    rows += [(column.name, MISSING, "left out", column.reason) for column in summary.dropped]
    return Table("columns", "", ("Column", "Missing", "Type", "Treatment"), rows, pd.DataFrame(), labels=1, prose=2)


def parameter_table(study: Study) -> Table:
    problems = study.in_order(study.problems)
    scored = problems["score"].notna().any()
    return Table(
        name="parameters",
        description="The parameters that every solver was given"
        + (", with the cross-validated score that chose them." if scored else ".")
        + " C is the slack penalty.",
        header=(
            "Dataset",
            "Kernel",
            "Split",
            *PARAMETERS,
            "Class weights",
            "Cross-validated score",
            "On the grid's edge",
        ),
        rows=[
            (
                *(row.dataset, row.setting, str(row.split)),
                *(number(getattr(row, name)) for name in PARAMETERS),
                "balanced" if row.balanced else MISSING,
                _cv_score(row.measure, row.score),
                row.on_edge.replace(" ", ", ") or MISSING,
            )
            for row in problems.itertuples()
        ],
        numbers=problems,
        labels=3,
    ).without_empty_columns()


def _cv_score(measure: str, score: float) -> str:
    if math.isnan(score):
        return MISSING
    value = percent(score) if measure.endswith("accuracy") else number(abs(score) if "neg_" in measure else score)
    return f"{value} {measure_words(measure)}"
