"""The search against simulated solvers, whose cheapest time to each gap is known."""

import math

import pytest

from svmbench.config.sections import SEARCH_LIMITS
from svmbench.experiment.measure.tolerance import TIME_RATIO, Attempt, ToleranceSearch

TARGETS = [1e-2, 1e-4, 1e-6]


def simulated(seconds_to, scale=1.0, floor=0.0, killed=False, has_dual=True):
    """A solver that stops at the gap `scale`·tol. Out of time it returns what it has, unless it is killed."""

    def fit(tol, limit):
        gap, status = min(max(scale * tol, floor), 1), "finished"
        if (seconds := seconds_to(gap)) > limit:
            status, seconds = "timeout", limit
            gap = (
                None if killed else next(10 ** (e / 10) for e in range(-160, 1) if seconds_to(10 ** (e / 10)) <= limit)
            )
        return Attempt(tol, status, status, seconds, seconds, gap if has_dual else None, gap and gap / 10, None)

    return fit


def linear(gap):
    return 1e-3 * (1 - math.log10(gap))


def sublinear(gap):
    return 1e-4 / math.sqrt(gap)


@pytest.mark.parametrize("seconds_to", [linear, sublinear])
@pytest.mark.parametrize("scale", [1e-6, 0.03, 1, 70, 1e6])
def test_the_time_is_near_the_best_whatever_tol_means_to_the_solver(seconds_to, scale):
    for verdict in ToleranceSearch(simulated(seconds_to, scale), 100).run(TARGETS):
        assert verdict.status == "solved"
        assert max(verdict.timed.gap, verdict.model.gap) <= verdict.target
        assert verdict.timed.seconds <= TIME_RATIO * seconds_to(verdict.target)
        assert verdict.timed_suboptimal.seconds <= TIME_RATIO * seconds_to(10 * verdict.target)
        assert not verdict.cut_off


def test_the_model_does_not_depend_on_the_clock():
    tols = [
        [v.model.tol for v in ToleranceSearch(simulated(cost, 7), 100).run(TARGETS)] for cost in (linear, sublinear)
    ]
    assert tols[0] == tols[1]


@pytest.mark.parametrize("killed", [False, True])
def test_a_solver_that_is_far_too_strict_still_meets_the_targets_that_it_has_time_for(killed):
    search = ToleranceSearch(simulated(sublinear, scale=1e-6, killed=killed), 0.05)
    loose, _, tight = search.run(TARGETS)
    assert (loose.status, tight.status, tight.cut_off) == ("solved", "timeout", True)
    assert loose.timed.seconds <= TIME_RATIO * sublinear(1e-2)


def test_a_solver_that_stops_improving_is_inaccurate_and_is_not_asked_for_ever():
    search = ToleranceSearch(simulated(linear, floor=3e-5), 100)
    verdicts = search.run(TARGETS)
    assert [verdict.status for verdict in verdicts] == ["solved", "solved", "inaccurate"]
    assert verdicts[-1].message == "Stopped improving at gap 3.0e-05."
    assert sum(attempt.gap == 3e-5 for attempt in search.attempts) <= 3


def test_a_solver_that_ran_out_of_time_keeps_its_best_and_is_not_asked_for_more():
    search = ToleranceSearch(simulated(sublinear), 0.005)
    verdicts = search.run(TARGETS)
    assert [verdict.status for verdict in verdicts] == ["solved", "timeout", "timeout"]
    assert verdicts[-1].model.gap == pytest.approx(4e-4, rel=0.3)
    assert [attempt.status for attempt in search.attempts].count("timeout") == 1


def test_the_search_keeps_to_its_budget():
    search = ToleranceSearch(simulated(lambda gap: 0.9, scale=1e6), 1)
    assert search.run(TARGETS)[-1].status == "timeout"
    assert sum(attempt.cost for attempt in search.attempts[:-1]) < SEARCH_LIMITS


def test_a_solver_that_hangs_gets_one_short_second_chance():
    search = ToleranceSearch(simulated(lambda gap: math.inf, killed=True), 2)
    assert {verdict.status for verdict in search.run(TARGETS)} == {"timeout"}
    assert [attempt.seconds for attempt in search.attempts] == [2, 0.5]


@pytest.mark.parametrize("status", ["error", "memory", "unsupported", "infeasible"])
def test_an_answer_that_no_tolerance_would_change_is_asked_for_once(status):
    search = ToleranceSearch(lambda tol, _: Attempt(tol, status, "why", 0, 0, None, None, None), 1)
    assert {(verdict.status, verdict.message) for verdict in search.run(TARGETS)} == {(status, "why")}
    assert len(search.attempts) == 1


def test_without_a_dual_the_target_applies_to_suboptimality():
    for verdict in ToleranceSearch(simulated(sublinear, has_dual=False), 100).run(TARGETS):
        assert verdict.status == "solved"
        assert verdict.timed.seconds <= TIME_RATIO * sublinear(10 * verdict.target)
