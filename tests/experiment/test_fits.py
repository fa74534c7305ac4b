"""How an attempt's fits become one time, with a scripted worker in place of a machine."""

from types import SimpleNamespace

import numpy as np
import pytest

from svmbench import Solution
from svmbench.config.sections import Timing
from svmbench.core.task import Task
from svmbench.experiment.assessment import Reference
from svmbench.experiment.measure.fits import CertifiedFits
from svmbench.isolation import Fit

# The optimum is α = (0, ½, ½, 0). At 0.9 times that, w = 0.9, P = 2.405 and D = 0.495.
TASK = Task(np.array([[0.0], [1], [3], [4]]), [0, 0, 1, 1], C=10)


def fit(seconds, disturbed=False, share=1.0):
    return Fit("finished", "", [Solution(share * np.array([0, 0.5, 0.5, 0]))], seconds, seconds, 1.0, disturbed)


def attempt_of(*fits, may_cache=False):
    """The attempt, and whether each fit was asked for with shuffled rows. It must ask for all of them."""
    script, shuffles = list(fits), []

    def next_fit(task, tol, time_limit, seed, shuffled):
        shuffles.append(shuffled)
        return script.pop(0)

    worker = SimpleNamespace(fit=next_fit, may_cache=may_cache)
    attempt = CertifiedFits(worker, TASK, Reference(0.5), 10, Timing(), seed=0).attempt(1e-3, 10)
    assert not script
    return attempt, shuffles


@pytest.mark.parametrize(
    ("fits", "expected"),
    [
        ([fit(0.03), fit(0.01), fit(0.02)], (0.02, 3, False)),
        ([fit(2)], (2, 1, False)),
        ([fit(0.09, True), fit(0.01), fit(0.02), fit(0.03)], (0.02, 3, False)),
        ([fit(5, True), fit(2)], (2, 1, False)),
        ([fit(5, True), fit(4, True)], (4.5, 2, True)),
        ([fit(0.05, True)] * 5, (0.05, 5, True)),
    ],
)
def test_short_fits_are_repeated_and_disturbed_ones_are_measured_again_or_marked(fits, expected):
    attempt, _ = attempt_of(*fits)
    assert (attempt.seconds, attempt.detail.repeats, attempt.detail.disturbed) == expected


def test_an_attempt_meets_only_what_all_of_its_fits_meet():
    attempt, _ = attempt_of(fit(0.01), fit(0.01, share=0.9), fit(0.01))
    assert attempt.gap == pytest.approx((2.405 - 0.495) / 2.405)
    assert (attempt.detail.solutions[0].alpha[1], attempt.detail.worst[0].alpha[1]) == (0.5, 0.45)


def test_a_fit_that_may_have_hit_a_cache_gives_the_model_but_not_the_time():
    attempt, shuffles = attempt_of(fit(0.001), fit(2), may_cache=True)
    assert (attempt.seconds, attempt.detail.seconds_low, shuffles) == (2, 2, [False, True])
