"""What ends the attempts of a solver, and what the message then claims."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from svmbench import Problem, Solution, solve
from svmbench.core.task import Task
from svmbench.solvers import driver
from svmbench.solvers.registry import get_solver

T = Problem([0, 1, 3, 4], [-1, -1, 1, 1], 10)
ROUGH, BEST = np.array([0, 0.4, 0.4, 0]), np.array([0, 0.5, 0.5, 0])


@pytest.fixture
def use(monkeypatch):
    """Puts a function in the place of every solver. It spends time by adding to `spent`."""
    spent = []
    monkeypatch.setattr(driver, "clock", lambda: sum(spent))

    def use(function, whole_task=None):
        solver = replace(get_solver("smo"), function=lambda *given: function(*given, spent), whole_task=whole_task)
        monkeypatch.setattr(driver, "find_solver", lambda name: solver)

    return use


def test_a_solver_that_returns_just_before_its_limit_ran_out_of_time(use):
    use(lambda problem, options, spent: spent.append(0.9 * options.time_limit) or Solution(ROUGH))
    result = solve(T, time_limit=10)
    assert result.status == "timeout"
    assert "ran out of time" in result.message


def test_a_cap_is_named_and_not_tried_again(use):
    use(lambda *_: Solution(ROUGH, counters={"epochs": 5}, cap="5 epochs"))
    result = solve(T)
    assert (result.status, result.counters) == ("inaccurate", {"epochs": 5})
    assert "its own limit (5 epochs)" in result.message


def test_only_a_solver_that_makes_no_progress_stopped_improving(use):
    use(lambda *_: Solution(ROUGH))
    assert "stopped improving" in solve(T).message


def test_a_slow_attempt_without_progress_does_not_end_a_solver_that_has_time(use):
    answers = iter([ROUGH, ROUGH, ROUGH, BEST])
    use(lambda problem, options, spent: spent.append(5) or Solution(next(answers), counters={"iterations": 10}))
    result = solve(T, time_limit=100)
    assert (result.status, result.seconds, result.counters) == ("solved", 20, {"iterations": 40})


def test_a_later_failure_keeps_the_model_and_is_named(use):
    calls = count()
    use(lambda *_: Solution(ROUGH * (1 / (1 - next(calls)))))
    result = solve(T)
    assert result.status == "inaccurate"
    assert result.alpha == pytest.approx(ROUGH)
    assert "ZeroDivisionError" in result.message


def test_only_the_pair_that_falls_short_is_solved_again(use):
    task, smo, sizes = Task(np.arange(15), np.repeat(range(5), range(1, 6))), get_solver("smo"), []

    def spoilt(task, options):
        return smo.whole_task(task, options).updated({9: Solution(np.zeros(9))})

    use(lambda problem, options, spent: sizes.append(problem.n) or smo.function(problem, options), spoilt)
    result = driver.solve_task(task)
    assert (result.status, sizes) == ("solved", [9])
    assert result.certificate.gap <= 1e-4
    assert result.solutions[9].alpha.any()
