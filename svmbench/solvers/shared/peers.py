"""Fitting another library's estimator, which has no time limit, only a cap on its iterations."""

import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from svmbench.core.arrays import Array, dense
from svmbench.solvers.registry import Options

NO_CAP = 2 * 10**9  # about the most that a C integer holds
_GROWTH = 8  # of the cap from one fit to the next, so that the abandoned fits add only a seventh
_UNCHANGED = 1e-9  # relative; coefficients that move less in 8 times the iterations have stopped improving


def fit_in_time(
    model: Any,
    data: Sequence[Any],
    weights: Array,
    options: Options,
    iteration_seconds: float,
    first_cap: int = 10**7,
    last_cap: int = NO_CAP,
) -> str:
    """Fit for up to `last_cap` iterations, and return `Solution.cap`.

    A call that can be killed is one plain fit. Any other must end by itself, and can't be interrupted or continued.
    It starts with the iterations that fit in the time limit at a guess of `iteration_seconds`, but at most
    `first_cap`. If it uses them all, it starts again with more, for as long as it has time and gains from them.
    """
    # Without weights an estimator can take its quickest path.
    given = {} if (weights == 1).all() else {"sample_weight": weights.copy()}
    if options.is_killable:
        model.max_iter = last_cap
        model.fit(*data, **given)
        return ""
    end, before = time.perf_counter() + options.time_limit, None
    cap = min(options.time_limit / iteration_seconds + 1, first_cap)
    while True:
        began, model.max_iter = time.perf_counter(), int(min(cap, last_cap))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=".*(converge|terminated early)")
            model.fit(*data, **given)
        if np.max(model.n_iter_) < model.max_iter or model.max_iter == last_cap < NO_CAP:
            return ""
        now, after = time.perf_counter(), _coefficients(model)
        if now >= end or _is_unchanged(before, after):
            return ""
        cap, before = min(model.max_iter * min((end - now) / (now - began), _GROWTH), last_cap), after
        if cap < model.max_iter + 1:
            return f"{model.max_iter:,} iterations, as more would not have ended in time"


def _coefficients(model: Any) -> Array:
    return dense(model.dual_coef_) if hasattr(model, "dual_coef_") else model.coef_


def _is_unchanged(before: Array | None, after: Array) -> bool:
    if before is None or before.shape != after.shape:
        return False
    return bool(np.abs(after - before).max() <= _UNCHANGED * np.abs(after).max())
