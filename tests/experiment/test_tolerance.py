"""The search against simulated solvers: tidy ones, whose cheapest time to each gap is known, and erratic ones."""

import math
import random
from itertools import pairwise

import pytest

from svmbench.experiment.measure.tolerance import OVERRUN, TIME_RATIO, Attempt, ToleranceSearch

TARGETS = [1e-2, 1e-4, 1e-6]


def attempt(tol, seconds, gap, status="finished", has_dual=True, cap=""):
    return Attempt(tol, status, status, seconds, seconds, gap if has_dual else None, gap and gap / 10, None, cap)


def simulated(seconds_to, scale=1.0, floor=0.0, killed=False, has_dual=True):
    """A solver that stops at the gap `scale`·tol. Out of time it returns what it has, unless it is killed."""

    def fit(tol, limit):
        gap = min(max(scale * tol, floor), 1)
        if seconds_to(gap) <= limit:
            return attempt(tol, seconds_to(gap), gap, has_dual=has_dual)
        reached = (10 ** (e / 10) for e in range(-160, 1) if seconds_to(10 ** (e / 10)) <= limit)
        return attempt(tol, limit, None if killed else next(reached), "timeout", has_dual)

    return fit


def erratic(seed):
    """Any scale, rate, floor and noise, with crashes, caps and late returns. A tolerance always gives the same."""
    draw = random.Random(seed)
    scale, floor, least = 10 ** draw.uniform(-5, 5), 10 ** draw.uniform(-16, -1), 10 ** draw.uniform(-4, 0)
    rate, response = draw.choice([0, 0.05, 0.3, 1]), draw.choice([0, 0.2, 1, 1, 2])
    time_noise, gap_noise = draw.choice([0, 0.05, 1]), draw.choice([0, 0.3, 3])
    killed, has_dual, crashes = draw.random() < 0.5, draw.random() < 0.8, draw.choice([0, 0, 0.2])

    def fit(tol, limit):
        noise = random.Random(f"{seed} {tol}")
        gap = min(max(scale * tol**response, floor), 1)
        seconds = least * gap**-rate * noise.lognormvariate(0, time_noise)
        gap *= noise.lognormvariate(0, gap_noise)
        if noise.random() < crashes:
            return attempt(tol, least, None, noise.choice(["error", "memory"]))
        if seconds < limit:
            return attempt(tol, seconds, gap, has_dual=has_dual, cap=noise.choice(["", "", "9 steps"]))
        return attempt(
            tol, limit * noise.uniform(1, 1.2), None if killed else gap * seconds / limit, "timeout", has_dual
        )

    return fit


def some_targets(seed):
    draw = random.Random(seed)
    return [10 ** draw.uniform(-10, -0.1) for _ in range(6)] + TARGETS


def linear(gap):
    return 1e-3 * (1 - math.log10(gap))


def sublinear(gap):
    return 1e-4 / math.sqrt(gap)


def test_a_verdict_does_not_depend_on_the_other_targets():
    for seed in range(400):
        for verdict in ToleranceSearch(erratic(seed), 1).run(some_targets(seed)):
            assert [verdict] == ToleranceSearch(erratic(seed), 1).run([verdict.target]), seed


def test_a_looser_target_is_never_slower_and_never_the_one_that_is_missed():
    compared = 0
    for seed in range(1500):
        for looser, tighter in pairwise(ToleranceSearch(erratic(seed), 1).run(some_targets(seed))):
            if tighter.status == "solved":
                assert looser.status == "solved", seed
                assert looser.timed.seconds <= tighter.timed.seconds, seed
                assert looser.seconds_suboptimal <= tighter.seconds_suboptimal, seed
                compared += looser.timed is not tighter.timed
    assert compared > 500


def test_a_time_is_one_that_was_measured_and_the_target_was_met_within_it():
    for seed in range(400):
        search = ToleranceSearch(erratic(seed), 1)
        for verdict in search.run(some_targets(seed)):
            if verdict.status == "solved":
                assert verdict.timed in search.attempts
                assert verdict.fastest.seconds <= verdict.timed.seconds <= OVERRUN
                assert (verdict.fastest.gap or verdict.fastest.suboptimality) <= verdict.target
                assert verdict.is_bound or verdict.timed.seconds <= TIME_RATIO * verdict.fastest.seconds


def test_a_time_that_is_not_marked_as_a_bound_is_near_the_best_for_any_monotone_solver():
    marks = []
    for seed in range(400):
        draw = random.Random(seed)
        rate, least = draw.uniform(0, 2), 10 ** draw.uniform(-8, -1)

        def seconds_to(gap, rate=rate, least=least):
            return least * gap**-rate

        solver = simulated(seconds_to, 10 ** draw.uniform(-4, 4), killed=draw.random() < 0.5)
        for verdict in ToleranceSearch(solver, 1).run(some_targets(seed)):
            if verdict.status == "solved":
                assert verdict.is_bound or verdict.timed.seconds <= 1.01 * TIME_RATIO * seconds_to(verdict.target)
                marks.append(verdict.is_bound)
    assert 0 < sum(marks) < 0.2 * len(marks)


@pytest.mark.parametrize("seconds_to", [linear, sublinear])
@pytest.mark.parametrize("scale", [1e-6, 0.03, 1, 70, 1e6])
def test_the_time_is_near_the_best_whatever_tol_means_to_the_solver(seconds_to, scale):
    for verdict in ToleranceSearch(simulated(seconds_to, scale), 100).run(TARGETS):
        assert verdict.status == "solved"
        assert max(verdict.fastest.gap, verdict.model.gap) <= verdict.target
        assert verdict.timed.seconds <= TIME_RATIO * seconds_to(verdict.target)
        assert verdict.seconds_suboptimal <= TIME_RATIO * seconds_to(10 * verdict.target)
        assert not (verdict.cut_off or verdict.is_bound)


def test_a_costly_tight_target_leaves_the_time_to_a_loose_one_alone():
    def gains_little(tol, _):
        return attempt(tol, min(0.007 / tol, 0.8), 0.009 * (tol / 0.4) ** 0.05 if tol <= 0.4 else 0.5)

    for targets in ([1e-2], [1e-2, 1e-8]):
        loose = ToleranceSearch(gains_little, 1).run(targets)[0]
        assert 0.007 / 0.4 <= loose.timed.seconds <= TIME_RATIO * 0.007 / 0.4


def test_a_solver_that_is_far_quicker_at_a_tight_tolerance_gets_a_bound():
    def fit(tol, _):
        return attempt(tol, 0.5 if tol >= 1e-4 else 0.01, tol)

    *looser, tight = ToleranceSearch(fit, 100).run(TARGETS)
    assert [verdict.is_bound for verdict in looser] == [False, False]
    assert (tight.is_bound, tight.timed.seconds, tight.fastest.seconds) == (True, 0.5, 0.01)


def test_the_model_does_not_depend_on_the_clock():
    for seed in range(100):
        solver = erratic(seed)

        def on_another_machine(tol, limit, solver=solver):
            made = solver(tol, limit)
            return Attempt(**vars(made) | {"seconds": made.seconds * random.Random(tol).uniform(0.1, 10)})

        here, there = (ToleranceSearch(fit, 1e40).run(TARGETS) for fit in (solver, on_another_machine))
        assert [(each.status, each.model.tol) for each in here] == [(each.status, each.model.tol) for each in there]


@pytest.mark.parametrize("killed", [False, True])
def test_a_solver_that_is_far_too_strict_still_meets_the_targets_that_it_has_time_for(killed):
    search = ToleranceSearch(simulated(sublinear, scale=1e-6, killed=killed), 0.05)
    loose, _, tight = search.run(TARGETS)
    assert (loose.status, tight.status, tight.cut_off) == ("solved", "timeout", True)
    assert loose.timed.seconds <= TIME_RATIO * sublinear(1e-2)


def test_a_solver_that_needs_most_of_its_time_for_every_fit_meets_every_target():
    verdicts = ToleranceSearch(simulated(lambda gap: 0.95), 1).run([1e-2, 1e-12])
    assert [(verdict.status, verdict.is_bound) for verdict in verdicts] == [("solved", False)] * 2


def test_a_solver_that_stops_improving_is_inaccurate_and_is_not_asked_for_ever():
    search = ToleranceSearch(simulated(linear, floor=3e-5), 100)
    verdicts = search.run(TARGETS)
    assert [verdict.status for verdict in verdicts] == ["solved", "solved", "inaccurate"]
    assert (verdicts[-1].cause, verdicts[-1].cut_off) == ("no progress", False)
    assert "gap 3.0e-05" in verdicts[-1].message
    assert sum(attempt.gap == 3e-5 for attempt in search.attempts) <= 3


@pytest.mark.parametrize(
    ("share", "cap", "expected"),
    [(0.9, "", ("timeout", "time", True)), (0.1, "1,000 epochs", ("inaccurate", "cap", False))],
)
def test_what_stopped_a_solver_is_named_and_not_tried_again_and_again(share, cap, expected):
    search = ToleranceSearch(lambda tol, limit: attempt(tol, share * limit, 0.5, cap=cap), 1)
    for verdict in search.run(TARGETS):
        assert (verdict.status, verdict.cause, verdict.cut_off) == expected
        assert (cap or "just before its limit") in verdict.message
    assert len(search.attempts) == 2


def test_a_solver_that_works_its_way_up_to_just_before_its_limit_is_not_asked_again():
    search = ToleranceSearch(lambda tol, _: attempt(tol, min(1e-3 / tol, 0.9), max(tol, 1e-3)), 1)
    assert [verdict.cause for verdict in search.run(TARGETS)] == ["", "time", "time"]
    assert min(attempt.tol for attempt in search.attempts) == 1e-4


def test_a_solver_that_ran_out_of_time_keeps_its_best_and_is_not_asked_for_more():
    search = ToleranceSearch(simulated(sublinear), 0.005)
    verdicts = search.run(TARGETS)
    assert [(verdict.status, verdict.cause) for verdict in verdicts] == [("solved", ""), *[("timeout", "time")] * 2]
    assert verdicts[-1].model.gap == pytest.approx(4e-4, rel=0.3)
    assert [attempt.status for attempt in search.attempts].count("timeout") == 1


def test_a_timeout_that_leaves_a_pair_of_classes_unsolved_does_not_end_the_search():
    def fit(tol, limit):
        return attempt(tol, 5e-4 / tol, tol) if 5e-4 / tol < limit else attempt(tol, limit, 1.0, "timeout")

    assert ToleranceSearch(fit, 1).run([1e-3])[0].status == "solved"


def test_a_solver_that_keeps_gaining_a_little_is_stopped_by_the_budget_and_told_so():
    search = ToleranceSearch(lambda tol, _: attempt(tol, 0.75, 0.5 * tol**0.05), 1)
    [verdict] = search.run([1e-4])
    assert (verdict.status, verdict.cause, verdict.cut_off) == ("timeout", "search", True)
    assert len(search.attempts) == 8


def test_a_solver_that_hangs_gets_one_short_second_chance():
    search = ToleranceSearch(simulated(lambda gap: math.inf, killed=True), 2)
    assert {verdict.status for verdict in search.run(TARGETS)} == {"timeout"}
    assert [attempt.seconds for attempt in search.attempts] == [2, 0.5]


@pytest.mark.parametrize("status", ["error", "memory", "unsupported", "infeasible"])
def test_an_answer_that_no_tolerance_would_change_is_asked_for_once(status):
    search = ToleranceSearch(lambda tol, _: Attempt(tol, status, "why", 0, 0, None, None, None), 1)
    cause = "memory" if status == "memory" else ""
    assert {(each.status, each.cause, each.message) for each in search.run(TARGETS)} == {(status, cause, "why")}
    assert len(search.attempts) == 1


def test_without_a_dual_the_target_applies_to_suboptimality():
    for verdict in ToleranceSearch(simulated(sublinear, has_dual=False), 100).run(TARGETS):
        assert verdict.status == "solved"
        assert verdict.timed.seconds <= TIME_RATIO * sublinear(10 * verdict.target)


def test_a_solver_that_ran_out_of_time_is_not_blamed_for_refusing_an_absurd_tolerance():
    def fit(tol, limit):
        return attempt(tol, 0.01, None, "error") if tol > 1 else attempt(tol, limit, None, "timeout")

    assert {(verdict.status, verdict.cause) for verdict in ToleranceSearch(fit, 1).run(TARGETS)} == {
        ("timeout", "time")
    }
