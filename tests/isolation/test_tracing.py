import numpy as np
import pytest

from svmbench import Solution
from svmbench.isolation import tracing
from svmbench.isolation.tracing import MOST_POINTS, Recorder, in_step
from tests.isolation.support import make_task


def test_few_iterates_are_kept_spaced_geometrically_and_each_as_it_was(worker_for):
    with worker_for("counts-in-place", "probes.py", params={"steps": 20_000}) as worker:
        points = worker.trace(make_task(), 1e-3, 60)
    steps = np.array([point.solutions[0].counters["steps"] for point in points])
    assert MOST_POINTS / 2 <= len(points) <= MOST_POINTS
    assert (steps[0], steps[-1]) == (1, 20_000)
    assert all(np.count_nonzero((low <= steps) & (steps < 10 * low)) >= 4 for low in (1, 10, 100, 1000))
    assert [point.solutions[0].alpha[0] for point in points] == list(steps)
    assert (np.diff([point.seconds for point in points]) > 0).all()


def test_a_solver_that_would_be_killed_is_stopped_and_keeps_its_trace(worker_for):
    with worker_for("counts-in-place", "probes.py", params={"steps": 10**12}) as worker:
        points = worker.trace(make_task(classes=3), 1e-3, 0.2)
    assert len(points) > 5 and all(len(point.solutions) == 3 for point in points)


def test_a_solver_that_does_not_trace_is_given_no_further_fit(worker_for, log):
    with worker_for("announces-its-rows", "probes.py") as worker:
        assert worker.trace(make_task(rows=60), 1e-3, 60) == []
    assert "rows 24" in log.read_text() and "rows 60" not in log.read_text()


@pytest.fixture
def clock(monkeypatch):
    """Stands still, except that copying an iterate takes 100 s."""
    now = [0.0]

    def copy_slowly(solution, problem):
        now[0] += 100
        return solution

    monkeypatch.setattr(tracing, "perf_counter", lambda: now[0])
    monkeypatch.setattr(tracing, "checked", copy_slowly)
    return now


def recorded(clock, steps, seconds):
    recorder = Recorder(None, np.inf)
    for step in range(1, steps + 1):
        clock[0] += seconds
        recorder(Solution(counters={"steps": step}))
    return recorder


def test_copying_is_off_the_clock(clock):
    assert [point.seconds for point in in_step([recorded(clock, 3, 1)])] == [1, 2, 3]


def test_pairs_of_classes_advance_in_step_and_a_finished_one_stays(clock):
    points = in_step([recorded(clock, 2, 10), recorded(clock, 4, 1)])
    assert [point.seconds for point in points] == [11, 22, 23, 24]
    assert [[each.counters["steps"] for each in point.solutions] for point in points][1:3] == [[2, 2], [2, 3]]
