from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.stats import gmean

from svmbench.report import findings
from svmbench.report.ranking import Rankings, rank_solvers, ranking_numbers
from svmbench.report.study import Study
from svmbench.report.tables import Tables
from tests.report.folders import TIME_LIMIT, regression_run, run, timed, write_results


@pytest.fixture
def rank(tmp_path):
    return lambda runs, **options: Rankings.of(Study.open(write_results(tmp_path, runs, **options)))


def places(ranking):
    return {standing.solver: standing.rank for standing in ranking.standings}


def verdict(rankings, place=0):
    return " ".join(findings.verdict(rankings.brief[place], rankings))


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


def test_a_fast_solver_that_raises_on_half_the_problems_ranks_below_one_that_solves_all(rank):
    rankings = rank(timed({"crashing": [1e-4, "error"], "steady": [5, 9]}))
    assert places(rankings.by_gap[0]) == {"steady": 1, "crashing": 2}
    assert "solves 1 of 2 problems and takes 0.000020× as long on the 1 that both solve" in verdict(rankings)
    assert "steady is first because it solves more" in verdict(rankings)


def test_times_are_compared_only_where_both_solved(rank):
    rankings = rank(timed({"smo": [0.002, 0.002, 8], "libsvm": [0.0038, 0.0038, "inaccurate"], "qp": [1, 1, 9]}))
    libsvm = rankings.by_gap[0].standings[2]
    assert (libsvm.seconds, libsvm.leader_seconds, libsvm.relative) == pytest.approx((0.0038, 0.002, 1.9))
    assert (libsvm.solved_text, libsvm.shared) == ("2 of 3", 2)
    assert "libsvm solves 2 of 3 problems and takes 1.9× as long on the 2 that both solve." in verdict(rankings)


def test_solving_only_the_easy_problems_wins_no_tie(rank):
    [ranking] = rank(timed({"easy": [1e-3, 2, "timeout"], "hard": ["timeout", 1, 9]})).by_gap
    assert places(ranking) == {"hard": 1, "easy": 2}


def test_solvers_with_no_problem_in_common_share_their_rank(rank):
    rankings = rank(timed({"a": [1, "error"], "b": ["error", 5]}))
    assert places(rankings.by_gap[0]) == {"a": 1, "b": 1}
    assert "shares first place" in verdict(rankings)
    assert rankings.by_gap[0].standings[1].relative_text == "–"


def test_accuracy_is_compared_on_the_same_problems(rank):
    runs = [run("hard", solver, accuracy=0.939) for solver in ("smo", "qp")]
    runs += [run("easy", "smo", accuracy=0.973), run("easy", "qp", status="timeout", accuracy=0.5)]
    numbers = ranking_numbers(rank(runs).by_gap, with_scores=True)
    assert numbers[["accuracy", "common_problems"]].to_numpy().tolist() == [[0.939, 1]] * 2


def test_the_tests_count_a_failure_as_a_loss_however_fast_the_solver_is_elsewhere(rank):
    runs = timed({"a": [5] * 7, "b": [1e-3] * 7}) + timed({"a": [5] * 7, "b": ["error"] * 7}, split=1)
    test = rank(runs).by_gap[0].test
    assert test.mean_ranks.tolist() == [1, 2]
    assert test.adjusted_p[0, 1] == pytest.approx(2 / 2**7)


def test_a_bound_does_not_show_that_a_solver_is_slower(rank):
    rankings = rank(timed({"a": [1] * 7}) + timed({"b": [3] * 7}, seconds_is_bound=True, disturbed=True))
    assert rankings.by_gap[0].standings[1].relative_text == "≤ 3.0×*"
    assert not rankings.by_gap[0].test.differ(0, 1)
    assert "takes at most 3.0× as long" in verdict(rankings)
    assert "don't show which is faster" in verdict(rankings)


def test_one_bound_does_not_void_the_other_times(rank):
    text = verdict(rank([*timed({"a": [1] * 7, "b": [3] * 6}), run("d6", "b", 9, seconds_is_bound=True)]))
    assert "Without the 1 problem where a time is only an upper bound, b takes 3.0× as long." in text
    assert "holds across the datasets (95% interval 3.0–3.0×)" in text


def test_a_lead_that_the_test_of_all_pairs_does_not_find_is_not_claimed(rank):
    rankings = rank(timed({"a": [1] * 7, "b": [9] * 6 + [0.9], "c": [9.5, 8.5] * 3 + [9.5]}))
    assert rankings.by_gap[0].standings[1].low > 1
    assert not rankings.by_gap[0].test.differ(0, 1)
    assert "can't tell the two apart" in verdict(rankings)
    assert "holds across" not in verdict(rankings)


@pytest.mark.parametrize(("seconds", "said"), [(5e-4, True), (0.05, False)])
def test_fits_that_are_too_short_are_said_to_be(rank, seconds, said):
    assert ("too short to tell algorithms apart" in verdict(rank(timed({"a": [seconds], "b": [1]})))) == said


def test_classification_and_regression_are_ranked_apart_under_the_same_loss(rank):
    runs = timed({"a": [1], "b": [2]}, loss="squared")
    runs += [regression_run("houses", solver, time, loss="squared") for solver, time in [("a", 9), ("b", 1)]]
    assert {ranking.title: ranking.leader.solver for ranking in rank(runs).by_gap} == {
        "gap 1e-4 (classification)": "a",
        "gap 1e-4 (regression)": "b",
    }


def simulated(seed):
    """Five solvers on six datasets of very different sizes. Each fails at its own rate, and one declines some."""
    random = np.random.default_rng(seed)
    sizes, rates = random.lognormal(-4, 2, 6), random.choice([0, 0, 0.2, 0.2, 0.6], 5)
    outcomes = ["inaccurate", "timeout", "memory", "error"]

    def outcome(solver, size):
        if solver == 4 and random.random() < 0.3:
            return "unsupported"
        return str(random.choice(outcomes)) if random.random() < rates[solver] else size * random.lognormal()

    return {f"s{solver}": [outcome(solver, size) for size in sizes] for solver in range(5)}


@pytest.fixture
def rank_one(tmp_path):
    return lambda runs: rank_solvers(Study.open(write_results(tmp_path, runs)), "gap")[0]


@pytest.mark.parametrize("seed", range(12))
def test_the_rules_hold_for_simulated_solvers(rank_one, seed):
    times = simulated(seed)
    ranking = rank_one(timed(times))
    solved = {name: {i for i, time in enumerate(own) if not isinstance(time, str)} for name, own in times.items()}

    def mean(name, other):
        return mean_time(*(times[name][i] for i in solved[name] & solved[other]))

    ranks, leader = {s.solver: s.rank for s in ranking.standings if s.rank}, ranking.leader.solver
    assert set(ranks) == {name for name, own in times.items() if solved[name] and "unsupported" not in own}
    for first, second in permutations(ranks, 2):
        if len(solved[first]) > len(solved[second]):
            assert ranks[first] < ranks[second]
        if len(solved[first]) == len(solved[second]) == 6:
            assert (ranks[first] < ranks[second]) == (mean(first, second) < mean(second, first))
    for standing in ranking.standings:
        if solved[standing.solver] & solved[leader]:
            assert standing.seconds == pytest.approx(mean(standing.solver, leader))
            assert standing.relative == pytest.approx(standing.seconds / mean(leader, standing.solver))

    # Neither the order of the rows, nor the limits, nor how long a failure took, changes anything.
    others = [replace(row, time_limit=1e4, seconds=row.seconds or 1e-6) for row in timed(times)]
    numbers, again = (ranking_numbers([r]).drop(columns=["low", "high"]) for r in (ranking, rank_one(others[::-1])))
    assert numbers.round(9).equals(again.round(9))

    # No solver gains from giving up on its worst problem.
    quitter = list(ranks)[seed % len(ranks)]
    worst = max(solved[quitter], key=lambda i: times[quitter][i])
    times[quitter][worst] = "error"
    assert (places(rank_one(timed(times)))[quitter] or 9) >= ranks[quitter]


def test_no_solver_wins_by_skipping_and_none_is_charged_for_it(rank):
    rankings = rank(timed({"picky": [0.5, "unsupported"], "all": [1, 8]}))
    [ranking] = rankings.by_gap
    assert places(ranking) == {"all": 1, "picky": None}
    picky = ranking.standings[1]
    assert (picky.solved, picky.taken, picky.relative) == (1, 1, pytest.approx(0.5))
    assert "picky has no rank, as it supports only 1 of the 2 problems; it solves" in verdict(rankings)


def test_a_solver_of_one_kernel_is_ranked_on_that_kernel(tmp_path):
    runs = timed({"picky": [1], "all": [2]}) + timed({"picky": ["unsupported"], "all": [2]}, kernel="rbf")
    study = Study.open(write_results(tmp_path, runs))
    assert Tables.of(study, Rankings.of(study)).overall["ranking-by-kernel"].rows == [
        ("linear", "1.0× (1 of 1)", "2.0× (1 of 1)"),
        ("rbf", "–", "1.0× (1 of 1)"),
    ]


def test_a_solver_that_picks_among_others_has_no_rank(rank):
    [ranking] = rank(timed({"auto": [1], "smo": [2]}), unranked=["auto"]).by_gap
    assert places(ranking) == {"smo": 1, "auto": None}


def test_a_solver_with_no_dual_is_ranked_only_by_suboptimality(rank):
    rankings = rank(timed({"primal": [1]}, gap=None, dual=None) + timed({"dual": [5]}, seconds_suboptimal=3))
    assert places(rankings.by_gap[0]) == {"dual": 1}
    assert places(rankings.by_suboptimality[0]) == {"primal": 1, "dual": 2}
    assert rankings.by_suboptimality[0].standings[1].relative == pytest.approx(3)
    assert verdict(rankings, 1).startswith("At suboptimality 1e-4, primal ranks first")


def test_trivial_problems_are_no_evidence_about_solvers(rank):
    runs = [replace(row, trivial=row.dataset == "d0") for row in timed({"a": [0.001, 2], "b": [9, 1]})]
    rankings = rank(runs)
    assert places(rankings.by_gap[0]) == {"b": 1, "a": 2}
    assert places(rankings.by_suboptimality[0]) == {"b": 1, "a": 2}
    assert "leaves out 1 problem where the constant model" in findings.left_out(rankings.by_gap[0])


def test_a_problem_that_was_never_posed_counts_against_no_solver(rank):
    [ranking] = rank(timed({"a": [1]}) + timed({"a": ["error"]}, kernel="rbf", C=None)).by_gap
    assert ranking.leader.solved_text == "1 of 1"
    assert "1 problem for which no parameters could be chosen" in findings.left_out(ranking)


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
    assert "needs 6 datasets" in findings.untested(ranking)


def test_each_loss_has_its_own_ranking(rank):
    runs = timed({"smo": [1], "newton": ["unsupported"]})
    runs += timed({"smo": ["unsupported"], "newton": [1]}, loss="logistic")
    assert [places(ranking) for ranking in rank(runs).by_gap] == [{"smo": 1}, {"newton": 1}]


@pytest.mark.parametrize(
    ("rival", "claim"),
    [([2, 3, 2, 3, 2], "holds across the datasets"), ([2, 0.5, 2, 0.5, 1.5], "too close to call")],
)
def test_a_lead_is_claimed_only_if_the_interval_shows_it(rank, rival, claim):
    text = verdict(rank(timed({"a": [1] * 5, "b": rival})))
    assert text.startswith("At gap 1e-4, a ranks first and solves all 5 problems.")
    assert claim in text


@pytest.mark.parametrize(("rival", "claim"), [(1.2, "too close to call"), (3, "may not hold on others")])
def test_one_dataset_supports_no_firm_claim(rank, rival, claim):
    assert claim in verdict(rank(timed({"a": [1], "b": [rival]})))


def test_nobody_is_first_when_every_run_failed(rank):
    rankings = rank(timed({"a": ["error"] * 6, "b": ["timeout"] * 6}))
    assert places(rankings.by_gap[0]) == {"a": None, "b": None}
    assert verdict(rankings) == "At gap 1e-4, no solver solved any of the 6 problems."
    assert rankings.by_gap[0].test is None
