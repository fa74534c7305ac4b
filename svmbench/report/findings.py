"""Plain sentences about the results. Each is computed, and claims no more than the numbers show."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from svmbench.experiment.records.rows import FAILURES
from svmbench.report import statistics
from svmbench.report.formatting import interval, listed, number, ratio, scientific, significant
from svmbench.report.ranking import Ranking, Rankings, Standing
from svmbench.report.study import Study
from svmbench.selection.scores import compare_kernels
from svmbench.text import counted

# A call from Python costs a few tenths of a millisecond before any algorithm starts.
SHORT_SECONDS = 2e-3


def scope(study: Study) -> str:
    splits = study.runs.groupby("dataset")["split"].nunique()
    sizes = [
        counted(len(study.solvers), "solver"),
        counted(len(study.datasets), "dataset"),
        counted(len(study.kernels), "kernel"),
        *([f"{len(study.losses)} losses"] if len(study.losses) > 1 else []),
        ("up to " if splits.nunique() > 1 else "") + counted(splits.max(), "split"),
        counted(len(study.targets), "target gap"),
    ]
    return f"{', '.join(sizes)}: {counted(len(study.runs), 'run')}"


def own_solvers(study: Study) -> str:
    own = [solver for solver in study.solvers if study.manifest.solvers[solver].origin == "svmbench"]
    return f"{listed(own)} {'is' if len(own) == 1 else 'are'} svmbench's own." if own else ""


def verdicts(study: Study, rankings: Rankings) -> list[str]:
    """A paragraph for each ranking at the tightest target."""
    tightest = [ranking for ranking in rankings.brief if ranking.target == study.targets[-1]]
    return [" ".join(verdict(ranking, rankings)) for ranking in tightest]


def verdict(ranking: Ranking, rankings: Rankings) -> list[str]:
    """Who is first, then by how much and how surely, then what qualifies that."""
    opening, leader = f"At {ranking.title},", ranking.leader
    if not ranking.problems:
        return [f"{opening} there is no problem to rank solvers on. {left_out(ranking)}".strip()]
    if leader is None:
        if finishers := [f"{s.solver} {_solves(s)}" for s in ranking.standings if s.solved]:
            return [f"{opening} no solver can be ranked on all problems; {listed(finishers)}."]
        which = "the one problem" if ranking.problems == 1 else f"any of the {ranking.problems:,} problems"
        return [f"{opening} no solver solved {which}."]
    rivals = [standing for standing in ranking.contenders[1:] if standing.solved]
    if rivals:
        place = "shares first place" if rivals[0].rank == 1 else "ranks first"
        lead = [f"{opening} {leader.solver} {place} and {_solves(leader)}.", *_lead_over(ranking, leader, rivals)]
    elif len(ranking.contenders) > 1:
        lead = [f"{opening} {leader.solver} {_solves(leader)}, and no other ranked solver solves any."]
    elif ranking.set_apart:
        lead = [f"{opening} {leader.solver} {_solves(leader)}, and is the only solver that can be ranked."]
    else:
        lead = [f"{opening} {leader.solver} {_solves(leader)}; there is no other solver to rank it against."]
    qualifications = [_unranked_ahead(ranking, leader), _other_targets(ranking, rankings), _short_fits(ranking, rivals)]
    return [*lead, *filter(None, qualifications)]


def _solves(standing: Standing) -> str:
    if standing.solved < standing.taken:
        return f"solves {standing.solved:,} of {counted(standing.taken, 'problem')}"
    few = {1: "solves the one problem", 2: "solves both problems"}
    return few.get(standing.taken, f"solves all {standing.taken:,} problems")


def _compared(rival: Standing, ranking: Ranking) -> str:
    if not rival.shared:
        return _solves(rival) + ", none of which the first solves" * bool(rival.solved)
    limit = ("", "at most ", "at least ", "roughly ")[rival.bound + 2 * rival.leader_bound]
    where = "" if rival.shared == ranking.problems else f" on the {rival.shared:,} that both solve"
    return f"{_solves(rival)} and takes {limit}{ratio(rival.relative)} as long{where}"


def _lead_over(ranking: Ranking, leader: Standing, rivals: list[Standing]) -> Iterator[str]:
    second = rivals[0]
    yield f"Next is {second.solver}, which {_compared(second, ranking)}."
    if second.relative < 1 and second.solved < leader.solved:
        yield f"{leader.solver} is first because it solves more."
    if second.shared:
        yield _certainty(ranking, leader, second)
    # A solver that is placed lower for its failures may still be the one to beat for speed.
    closest = min(rivals, key=lambda rival: rival.relative if rival.shared else np.inf)
    if closest is not second and closest.solved < second.solved:
        yield f"{closest.solver} {_compared(closest, ranking)}."


def _certainty(ranking: Ranking, leader: Standing, rival: Standing) -> str:
    """How sure the difference in time is. It is never put more strongly than the test of all pairs allows."""
    if rival.bound or rival.leader_bound:
        exact = ranking.without_bounds(rival)
        if not exact.shared:
            return "Their times are only upper bounds, so they don't show which is faster."
        without = f"Without the {counted(rival.shared - exact.shared, 'problem')} where a time is only an upper bound"
        return f"{without}, {rival.solver} takes {ratio(exact.relative)} as long. {_certainty(ranking, leader, exact)}"
    faster = leader if rival.relative >= 1 else rival
    noise = " Other load disturbed some of these times." if rival.disturbed or rival.leader_disturbed else ""
    if not rival.has_interval:
        if max(rival.relative, 1 / rival.relative) < statistics.TIME_RESOLUTION:
            return f"In time, that is too close to call.{noise}"
        datasets = counted(rival.shared_datasets, "dataset")
        return f"With only {datasets}, the difference in time may not hold on others.{noise}"
    bounds = f"95% interval {interval(rival.low, rival.high)}"
    if rival.low <= 1 <= rival.high:
        return f"In time, the two are too close to call ({bounds}).{noise}"
    tested = [standing.solver for standing in ranking.contenders]
    if ranking.test and not ranking.test.differ(tested.index(leader.solver), tested.index(rival.solver)):
        return (
            f"{faster.solver} is faster on average ({bounds}), but the stricter test of all pairs of solvers "
            f"can't tell the two apart.{noise}"
        )
    return f"{faster.solver}'s lead in time holds across the datasets ({bounds}).{noise}"


def _other_targets(ranking: Ranking, rankings: Rankings) -> str:
    kind = (ranking.criterion, ranking.task, ranking.loss)
    others = (r for r in rankings.brief if (r.criterion, r.task, r.loss) == kind and r is not ranking)
    leaders = {scientific(other.target): other.leader.solver for other in others if other.leader}
    if not leaders or not ranking.leader or len(ranking.contenders) < 2:
        return ""
    if set(leaders.values()) == {ranking.leader.solver}:
        return f"{ranking.leader.solver} is also first at {listed(leaders)}."
    return f"First place goes to {listed(f'{solver} at {target}' for target, solver in leaders.items())}."


def _unranked_ahead(ranking: Ranking, leader: Standing) -> str:
    return " ".join(
        f"{s.solver} has no rank, as it {_why_set_apart(s, ranking)}; it {_compared(s, ranking)}."
        for s in ranking.set_apart
        if len(ranking.contenders) == 1 or s.solved > leader.solved or (s.relative < 1 and not s.leader_bound)
    )


def _short_fits(ranking: Ranking, rivals: list[Standing]) -> str:
    if not rivals:
        return ""
    short = int((ranking.seconds[[s.solver for s in ranking.contenders]].min(axis="columns") < SHORT_SECONDS).sum())
    if 4 * short < ranking.problems:
        return ""
    return (
        f"On {short:,} of {counted(ranking.problems, 'problem')} the fastest fit takes under "
        f"{number(1000 * SHORT_SECONDS)} ms, which is too short to tell algorithms apart from the cost of a call."
    )


def _why_set_apart(standing: Standing, ranking: Ranking) -> str:
    if standing.taken < ranking.problems:
        return f"supports only {standing.taken:,} of the {counted(ranking.problems, 'problem')}"
    return "picks among other solvers"


def left_out(ranking: Ranking) -> str:
    reasons = [f"{counted(count, 'problem')} {reason}" for reason, count in ranking.left_out.items()]
    return f"The ranking at {ranking.title} leaves out {listed(reasons)}." if reasons else ""


def certainty(ranking: Ranking) -> str:
    """How sure the first's lead in time over the second is, in the verdict's own words."""
    leader, rivals = ranking.leader, [standing for standing in ranking.contenders[1:] if standing.solved]
    if not leader or not rivals or not rivals[0].shared:
        return ""
    second = rivals[0]
    return (
        f"At {ranking.title}, {leader.solver} is first and {second.solver} next. {_certainty(ranking, leader, second)}"
    )


def untested(ranking: Ranking) -> str:
    """What stands in place of a critical-difference diagram that can't be drawn."""
    count = len(ranking.contenders)
    if ranking.test or count < 2 or not ranking.leader:
        return ""
    intervals = any(standing.has_interval for standing in ranking.standings)
    return (
        ("The intervals compare each solver with the first. " if intervals else "")
        + f"A test of all pairs of {count} solvers at once needs {statistics.datasets_needed(count)} datasets, and "
        f"the ranking at {ranking.title} has {ranking.datasets}, so no such test was made."
    )


def nearly_certified(ranking: Ranking, rankings: Rankings) -> str:
    """Solvers whose model is good before their dual point can prove it lose most by a certified gap."""
    place = (ranking.task, ranking.loss, ranking.target)
    other = next(r for r in rankings.by_suboptimality if (r.task, r.loss, r.target) == place)
    solved = {standing.solver: standing.solved for standing in ranking.standings}
    more = [f"{s.solver} to {s.solved_text}" for s in other.standings if s.solved > solved.get(s.solver, s.solved)]
    if not more:
        return ""
    return f"Counting models that are within the target of the optimum but can't prove it raises {listed(more)}."


def agreement(study: Study, target: float) -> str:
    """How far the model depends on the solver, once the problem is solved."""
    widths = study.differences(target)
    if widths.empty:
        return ""
    names = {"classification": "test accuracy", "regression": "test R²"}
    parts = [_apart(names[task], own["score"]) for task, own in widths.groupby("task")]
    parts.append(_apart("share of support vectors", widths["sparsity"]))
    sentence = f"Solvers that reach gap {scientific(target)} on the same problem {listed(filter(None, parts))}."
    if ambiguous := int(widths["alpha_not_unique"].sum()):
        sentence += (
            f" On {counted(ambiguous, 'problem')} the rows on the margin are linearly dependent, so their weights α "
            "need not be unique and exact solvers can keep different support vectors. The number of margin rows is "
            "the same for all."
        )
    return sentence


def _apart(measure: str, widths: pd.Series) -> str:
    if widths.isna().all():
        return ""
    if not widths.max():
        return f"have the same {measure}"
    return f"differ in {measure} by at most {significant(100 * widths.max(), 2)} percentage points"


@dataclass(frozen=True)
class Choice:
    """The kernel and loss that suit a dataset."""

    model: Any  # a row of `Study.models`
    by_test_score: bool  # cross-validation had no comparable scores to choose by
    difference: str  # whether the kernels really differ


def choices(study: Study) -> list[Choice]:
    """For each dataset that has a model with test scores."""
    scored = study.models.dropna(subset=["accuracy_mean", "rmse_mean"], how="all")
    return [_choice(study, dataset, models) for dataset, models in scored.groupby("dataset", sort=False)]


def _choice(study: Study, dataset: str, models: pd.DataFrame) -> Choice:
    problems, runs = (
        frame[(frame["dataset"] == dataset) & frame["setting"].isin(models["setting"])]
        for frame in (study.problems, study.best_runs)
    )
    if study.task_of[dataset] == "regression":
        runs = runs.assign(score=-runs["rmse"])
    else:
        balanced = (problems["measure"] == "balanced_accuracy").any()
        runs = runs.assign(score=runs["balanced_accuracy" if balanced else "accuracy"])
    comparable = problems["score"].notna().all() and (problems.groupby("split")["measure"].nunique() == 1).all()
    best = (problems if comparable else runs).groupby("setting", sort=False)["score"].mean().idxmax()
    model = next(models[models["setting"] == best].itertuples())
    return Choice(model, len(models) > 1 and not comparable, _kernel_difference(runs))


def _kernel_difference(runs: pd.DataFrame) -> str:
    scores = runs.pivot(index="split", columns="setting", values="score").dropna()
    if scores.shape[1] < 2 or scores.empty:
        return ""
    n_train, n_test = runs[["n_train", "n_test"]].mean()
    one_row = 0 if (runs["task"] == "regression").any() else 1 / n_test
    differences = compare_kernels(dict(scores.items()), n_test / (n_train + n_test), one_row)
    beaten = [difference.other for difference in differences if difference.is_clear]
    return (
        f"{differences[0].best} beats {listed(beaten)}"
        if beaten
        else f"can't tell from {counted(len(scores), 'split')}"
    )


def failures(study: Study) -> str:
    return " ".join(filter(None, [failed_runs(study.runs), failed_in_studies(study)]))


def failed_runs(runs: pd.DataFrame) -> str:
    solvers, taken = runs.loc[runs["status"].isin(FAILURES), "solver"], (runs["status"] != "unsupported").sum()
    return f"{len(solvers):,} of {counted(taken, 'run')} {_missed(solvers)}" if len(solvers) else "No run failed."


def failed_in_studies(study: Study) -> str:
    frames = map(study.shown, [study.results.scaling, study.results.path])
    solvers = [solver for frame in frames for solver in frame.loc[frame["status"].isin(FAILURES), "solver"]]
    return f"In the studies, {counted(len(solvers), 'fit')} {_missed(solvers)}" if solvers else ""


def _missed(solvers: Iterable[str]) -> str:
    culprits = listed(f"{count:,} by {solver}" for solver, count in Counter(solvers).most_common())
    return f"missed the target or failed: {culprits}."


def hardware_warning(study: Study) -> str:
    """Empty when all times come from one kind of machine."""
    if len(study.machines) < 2:
        return ""
    names = listed(f"{machine.cpu} ({key})" for key, machine in study.machines.items())
    return (
        f"These times come from {len(study.machines)} different machines and are ranked together: {names}. "
        "A difference between solvers may be a difference in hardware."
    )


def caveats(study: Study) -> list[str]:
    """What a reader must know before quoting the results, apart from the hardware."""
    sentences = (_old_format, _uncertain_times, _one_class, _grid_edge, _infeasible, _without_dual, _hidden)
    return [*filter(None, (sentence(study) for sentence in sentences))]


def _old_format(study: Study) -> str:
    if study.manifest.format_version > 1:
        return ""
    return (
        "These results are in format 1, which recorded no baseline scores, no causes of failure, and not whether a "
        "time was only a bound or was disturbed. Its splits also let copies of a row fall on both sides."
    )


def _uncertain_times(study: Study) -> str:
    solved = study.runs[study.runs["status"] == "solved"]
    kinds = {"seconds_is_bound": "could only be bounded from above", "disturbed": "may be too long, from other load"}
    parts = [f"{solved[column].sum():,} {words}" for column, words in kinds.items() if solved[column].any()]
    return f"Of the {counted(len(solved), 'time')} measured, {listed(parts)}." if parts else ""


def _one_class(study: Study) -> str:
    runs = study.best_runs
    two_classes = runs["dataset"].isin([name for name, s in study.summaries.items() if len(s.class_counts) == 2])
    single = (runs["baseline_accuracy"] == 1) | ((runs["baseline_accuracy"] == 0) & two_classes)
    if not single.any():
        return ""
    return (
        f"The test rows of {listed(runs.loc[single, 'dataset'].unique())} hold only one class, so the accuracy "
        "there is just that class's recall."
    )


def _grid_edge(study: Study) -> str:
    edge = study.problems[study.problems["on_edge"] != ""]
    if edge.empty or study.settings.lesson:
        return ""
    return (
        f"On {len(edge):,} of {counted(len(study.problems), 'problem')}, the cross-validated choice is on "
        f"the edge of its grid ({listed(edge['dataset'].unique())}). A wider grid may find a better model; "
        "all solvers still faced the same problem."
    )


def _infeasible(study: Study) -> str:
    datasets = study.runs.loc[study.runs["status"] == "infeasible", "dataset"].unique()
    return f"The hard margin has no solution on some problems ({listed(datasets)})." if len(datasets) else ""


def _without_dual(study: Study) -> str:
    if not (solvers := study.solvers_without_dual):
        return ""
    return (
        f"A gap can't be certified without dual variables, so {listed(solvers)} can be ranked only by "
        "suboptimality, the distance from a tightly solved reference."
    )


def _hidden(study: Study) -> str:
    hidden = [solver for solver in study.measured_solvers if solver not in study.solvers]
    return f"Measured, but left out of this report by its settings: {listed(hidden)}." if hidden else ""


def data_notes(study: Study, dataset: str) -> list[str]:
    """What was done to a dataset's rows and columns, such as copies kept together and IDs left out."""
    summary = study.summaries[dataset]
    reasons: dict[str, list[str]] = {}
    for column in summary.dropped:
        reasons.setdefault(column.reason.rstrip("."), []).append(column.name)
    return [
        *(f"Left out {listed(names)}: {reason}." for reason, names in reasons.items()),
        *(note for note in summary.notes if not note.startswith("Read as ")),
        *study.manifest.datasets[dataset].notes,
    ]


def allowance(study: Study) -> str:
    """The threads, time and memory that a fit had."""

    def span(column: str) -> str:
        return " to ".join(dict.fromkeys(map(number, study.runs[column].agg(["min", "max"]))))

    threads = counted(int(study.runs["threads"].max()), "thread")
    return f"{threads}, a time limit of {span('time_limit')} s and {span('memory_limit_mb')} MB of memory"
