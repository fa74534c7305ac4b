"""Plain sentences about the results. Each is computed, and claims no more than the numbers show."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from svmbench.experiment.records.rows import FAILURES
from svmbench.report import statistics
from svmbench.report.formatting import interval, listed, number, ratio, scientific, significant
from svmbench.report.ranking import Ranking, Rankings, Standing
from svmbench.report.study import Study
from svmbench.text import counted

SLACK_PENALTY = "C is the slack penalty, which some texts call γ; gamma here is always the kernel's parameter."
ONE_SPLIT = "All values are from one split, so no spread is shown."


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


def headlines(study: Study, rankings: Rankings) -> list[str]:
    return [*verdicts(rankings), *filter(None, [_agreement(study), failures(study)])]


def verdicts(rankings: Rankings) -> list[str]:
    """For each ranking and loss, the verdict at its tightest target and what the other targets add."""
    sentences = []
    for _, group in groupby(rankings.brief, key=lambda ranking: (ranking.criterion, ranking.loss)):
        *looser, tightest = group
        parts = [_verdict(tightest), _other_targets(looser, tightest), _faster_unranked(tightest)]
        sentences.append(" ".join(filter(None, parts)))
    return sentences


def _verdict(ranking: Ranking) -> str:
    opening, leader = f"At {ranking.title},", ranking.leader
    if not ranking.problems:
        return f"{opening} there is no problem to rank solvers on."
    if leader is None:
        finishers = [f"{s.solver} {_solves(s)}" for s in ranking.standings if s.solved]
        if finishers:
            return f"{opening} no solver can be ranked; {listed(finishers)}."
        return f"{opening} no solver solved any of the {counted(ranking.problems, 'problem')}."
    rivals = [standing for standing in ranking.contenders[1:] if standing.solved]
    if rivals:
        lead = f"{opening} {leader.solver} ranks first and {_solves(leader)}."
        return f"{lead} {_lead_over(ranking, leader, rivals[0])}"
    if len(ranking.contenders) > 1:
        return f"{opening} {leader.solver} {_solves(leader)}, and no other ranked solver solves any."
    return f"{opening} {leader.solver} {_solves(leader)}; there is no other solver to rank it against."


def _solves(standing: Standing) -> str:
    if standing.solved < standing.taken:
        return f"solves {standing.solved:,} of {counted(standing.taken, 'problem')}"
    few = {1: "solves the one problem", 2: "solves both problems"}
    return few.get(standing.taken, f"solves all {standing.taken:,} problems")


def _lead_over(ranking: Ranking, leader: Standing, rival: Standing) -> str:
    charged = ranking.charged
    behind = int((charged[rival.solver] > charged[leader.solver]).sum())
    counting = "" if rival.solved == leader.solved == ranking.problems else " with failures charged"
    sentence = (
        f"Next is {rival.solver}, which takes {ratio(rival.relative)} as long{counting} "
        f"and is behind on {'every problem' if behind == ranking.problems else counted(behind, 'problem')}."
    )
    if not rival.has_interval and rival.relative < statistics.TIME_RESOLUTION:
        return f"{sentence} That is too close to call."
    if not rival.has_interval:
        return f"{sentence} With {counted(ranking.datasets, 'dataset')}, the order may not hold on others."
    claim = "The lead is clear" if rival.low > 1 else "The two are too close to call"
    bounds = f"95% interval {interval(rival.low, rival.high)}× over {ranking.datasets} datasets"
    return f"{sentence} {claim} ({bounds})."


def _other_targets(looser: list[Ranking], tightest: Ranking) -> str:
    leaders = {scientific(ranking.target): ranking.leader.solver for ranking in looser if ranking.leader}
    if not leaders or len(tightest.contenders) < 2:
        return ""
    if tightest.leader and set(leaders.values()) == {tightest.leader.solver}:
        return f"{tightest.leader.solver} is also first at {listed(leaders)}."
    return f"First place goes to {listed(f'{solver} at {target}' for target, solver in leaders.items())}."


def _faster_unranked(ranking: Ranking) -> str:
    faster = [
        f"{standing.solver} ({ratio(standing.relative)}; {why_set_apart(standing, ranking)})"
        for standing in ranking.set_apart
        if standing.relative < 1
    ]
    return f"Not ranked, but faster than the first: {listed(faster)}." if faster else ""


def _agreement(study: Study) -> str:
    """How far accuracy depends on the solver, once the problem is solved."""
    runs, target = study.runs, study.targets[-1]
    solved = runs[(runs["target_gap"] == target) & (runs["status"] == "solved")]
    groups = solved.groupby(["dataset", "setting", "split"])["accuracy"].agg(["min", "max", "count"])
    shared = groups[groups["count"] > 1]
    if shared.empty:
        return ""
    opening, widths = f"Solvers that reach {scientific(target)}", shared["max"] - shared["min"]
    if not widths.any():
        return f"{opening} have the same test accuracy on every problem."
    return (
        f"{opening} differ in test accuracy on {(widths > 0).sum():,} of {counted(len(widths), 'problem')}, "
        f"by at most {significant(100 * widths.max(), 2)} percentage points."
    )


def failures(study: Study) -> str:
    return " ".join(filter(None, [_failed_runs(study), _failed_in_studies(study)]))


def _failed_runs(study: Study) -> str:
    if study.failures.empty:
        return "No run failed."
    taken = (study.runs["status"] != "unsupported").sum()
    return f"{len(study.failures):,} of {counted(taken, 'run')} {_missed(study.failures['solver'])}"


def _failed_in_studies(study: Study) -> str:
    frames = map(study.shown, [study.results.scaling, study.results.path])
    solvers = [solver for frame in frames for solver in frame.loc[frame["status"].isin(FAILURES), "solver"]]
    return f"In the studies, {counted(len(solvers), 'fit')} {_missed(solvers)}" if solvers else ""


def _missed(solvers: Iterable[str]) -> str:
    culprits = listed(f"{solver} ({count:,})" for solver, count in Counter(solvers).most_common())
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
    return [*filter(None, [_grid_edge(study), _infeasible(study), _without_dual(study), _hidden(study)])]


def _grid_edge(study: Study) -> str:
    edge = study.problems[study.problems["on_edge"] != ""]
    if edge.empty:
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
    return f"Ranked by suboptimality only, for want of a dual point to certify a gap: {listed(solvers)}."


def _hidden(study: Study) -> str:
    hidden = [solver for solver in study.measured_solvers if solver not in study.solvers]
    return f"Measured, but left out of this report by its settings: {listed(hidden)}." if hidden else ""


def why_set_apart(standing: Standing, ranking: Ranking) -> str:
    if standing.eligible:
        return ""
    if standing.taken < ranking.problems:
        return f"takes {standing.taken:,} of {counted(ranking.problems, 'problem')}"
    return "picks among solvers"


def left_out(ranking: Ranking) -> str:
    reasons = [
        f"{counted(count, 'problem')} {reason}"
        for count, reason in [
            (ranking.trivial, "where f = 0 meets the target"),
            (ranking.infeasible, "with no hard-margin solution"),
        ]
        if count
    ]
    return f"Left out: {listed(reasons)}." if reasons else ""


def untested(rankings: list[Ranking]) -> list[str]:
    """What stands in place of the critical-difference diagrams that can't be drawn."""
    reasons: dict[str, list[str]] = {}
    for ranking in rankings:
        if not ranking.test:
            reasons.setdefault(_why_untested(ranking), []).append(ranking.title)
    return [
        "There is no critical-difference diagram"
        f"{'' if len(titles) == len(rankings) else ' at ' + listed(titles)}: {reason}."
        for reason, titles in reasons.items()
    ]


def _why_untested(ranking: Ranking) -> str:
    count = len(ranking.contenders)
    if count < 2:
        return "it needs two ranked solvers"
    if not ranking.leader:
        return "no ranked solver solved any problem"
    return (
        f"with {count} ranked solvers, Wilcoxon's test with Holm's correction needs at least "
        f"{statistics.datasets_needed(count)} datasets to tell any two apart at the {statistics.LEVEL:.0%} "
        f"level, and this ranking has {ranking.datasets}"
    )


def allowance(study: Study) -> str:
    """The threads, time and memory that a fit had."""

    def span(column: str) -> str:
        return " to ".join(dict.fromkeys(map(number, study.runs[column].agg(["min", "max"]))))

    threads = counted(int(study.runs["threads"].max()), "thread")
    return f"{threads}, a time limit of {span('time_limit')} s and {span('memory_limit_mb')} MB of memory"
