from dataclasses import replace

import pytest
from scipy.stats import gmean

from svmbench.report import findings
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.report.tables import kernel_table
from tests.report.folders import TIME_LIMIT, run, timed, write_results


@pytest.fixture
def rank(tmp_path):
    return lambda runs, **options: Rankings.of(Study.open(write_results(tmp_path, runs, **options)))


def places(ranking):
    return {standing.solver: standing.rank for standing in ranking.standings}


def mean_time(*seconds):
    return gmean([time + 0.001 for time in seconds]) - 0.001


def test_time_is_relative_to_the_best_shifted_geometric_mean(rank):
    [ranking] = rank(timed({"slow": [0.004, 9], "fast": [0.002, 1]})).by_gap
    assert places(ranking) == {"fast": 1, "slow": 2}
    assert ranking.standings[1].relative == pytest.approx(mean_time(0.004, 9) / mean_time(0.002, 1))


@pytest.mark.parametrize("status", ["inaccurate", "timeout", "memory", "error"])
def test_failing_at_once_is_worse_than_finishing_late(rank, status):
    runs = [run(solver="late", seconds=3 * TIME_LIMIT), run(solver="quitter", seconds=1e-6, status=status)]
    runs += [run("easy", solver) for solver in ("late", "quitter")]
    [ranking] = rank(runs).by_gap
    assert places(ranking) == {"late": 1, "quitter": 2}
    assert (ranking.standings[1].solved, ranking.standings[1].taken) == (1, 2)


def test_a_failure_is_charged_twice_the_limit(rank):
    [ranking] = rank(timed({"a": [1, "timeout"]})).by_gap
    assert ranking.leader.seconds == pytest.approx(mean_time(1, 2 * TIME_LIMIT))


def test_no_solver_wins_by_skipping_and_none_is_charged_for_it(rank):
    rankings = rank(timed({"picky": [0.5, "unsupported"], "all": [1, 8]}))
    [ranking] = rankings.by_gap
    assert places(ranking) == {"all": 1, "picky": None}
    picky = ranking.standings[1]
    assert (picky.solved, picky.taken, picky.relative) == (1, 1, pytest.approx(0.5))
    assert "faster than the first: picky (0.50×; takes 1 of 2 problems)" in findings.verdicts(rankings)[0]


def test_a_solver_of_one_kernel_is_ranked_on_that_kernel(tmp_path):
    runs = timed({"picky": [1], "all": [2]}) + timed({"picky": ["unsupported"], "all": [2]}, kernel="rbf")
    table = kernel_table(Study.open(write_results(tmp_path, runs)))
    assert table.rows == [("linear", "gap 1e-4", "1.0×", "2.0×"), ("rbf", "gap 1e-4", "–", "1.0×")]


def test_a_solver_that_picks_among_others_has_no_rank(rank):
    [ranking] = rank(timed({"auto": [1], "smo": [2]}), unranked=["auto"]).by_gap
    assert places(ranking) == {"smo": 1, "auto": None}


def test_a_solver_with_no_dual_is_ranked_only_by_suboptimality(rank):
    rankings = rank(timed({"primal": [1]}, gap=None, dual=None) + timed({"dual": [5]}, seconds_suboptimal=3))
    assert places(rankings.by_gap[0]) == {"dual": 1}
    assert places(rankings.by_suboptimality[0]) == {"primal": 1, "dual": 2}
    assert rankings.by_suboptimality[0].standings[1].relative == pytest.approx(3)
    assert findings.verdicts(rankings)[1].startswith("At suboptimality 1e-4, primal ranks first")


def test_trivial_problems_are_left_out_of_the_suboptimality_ranking_alone(rank):
    runs = [replace(row, trivial=row.dataset == "d0") for row in timed({"a": [0.001, 2], "b": [9, 1]})]
    rankings = rank(runs)
    assert places(rankings.by_gap[0]) == {"a": 1, "b": 2}
    assert places(rankings.by_suboptimality[0]) == {"b": 1, "a": 2}
    assert findings.left_out(rankings.by_suboptimality[0]) == "Left out: 1 problem where f = 0 meets the target."


def test_finding_a_problem_infeasible_is_no_failure(rank):
    [ranking] = rank(timed({"a": [1, "infeasible"], "b": [2, "infeasible"]})).by_gap
    assert [(s.solved, s.taken) for s in ranking.standings] == [(1, 1), (1, 1)]


def test_datasets_are_the_units_however_many_splits_they_have(rank):
    runs = [run("one", "a", 9), run("one", "b", 1)]
    runs += [run("many", name, time, split=i) for i in range(20) for name, time in [("a", 1), ("b", 2)]]
    [ranking] = rank(runs).by_gap
    assert places(ranking) == {"b": 1, "a": 2}
    assert not ranking.standings[1].has_interval
    assert ranking.test is None
    assert "needs at least 6 datasets" in findings.untested([ranking])[0]


def test_each_loss_has_its_own_ranking(rank):
    runs = timed({"smo": [1], "newton": ["unsupported"]})
    runs += timed({"smo": ["unsupported"], "newton": [1]}, loss="logistic")
    assert [places(ranking) for ranking in rank(runs).by_gap] == [{"smo": 1}, {"newton": 1}]


@pytest.mark.parametrize(
    ("rival", "claim"),
    [([2, 3, 2, 3, 2], "The lead is clear"), ([2, 0.5, 2, 0.5, 1.5], "too close to call")],
)
def test_a_lead_is_claimed_only_if_the_interval_shows_it(rank, rival, claim):
    [verdict] = findings.verdicts(rank(timed({"a": [1] * 5, "b": rival})))
    assert verdict.startswith("At gap 1e-4, a ranks first and solves all 5 problems.")
    assert claim in verdict


@pytest.mark.parametrize(("rival", "claim"), [(1.2, "too close to call"), (3, "may not hold on others")])
def test_one_dataset_supports_no_firm_claim(rank, rival, claim):
    assert claim in findings.verdicts(rank(timed({"a": [1], "b": [rival]})))[0]


def test_nobody_is_first_when_every_run_failed(rank):
    rankings = rank(timed({"a": ["error"] * 6, "b": ["timeout"] * 6}))
    assert places(rankings.by_gap[0]) == {"a": None, "b": None}
    assert findings.verdicts(rankings) == ["At gap 1e-4, no solver solved any of the 6 problems."]
    assert rankings.by_gap[0].test is None
