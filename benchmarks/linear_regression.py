"""`SVMRegressor` with the linear kernel beside `LinearSVR`: python -m benchmarks.linear_regression

`LinearSVR` penalises the intercept and proves nothing, so it only has to come within the gap of our lower bound.
"""

import math
import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVR
from threadpoolctl import threadpool_limits

from benchmarks.speed.tables import Ratio, Row, show
from benchmarks.speed.timing import GAP, least_seconds, timed
from svmbench import Problem, Solution, SVMRegressor, certify, solve
from svmbench.core.arrays import dense
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec

CASES = [("libsvm:cpusmall", None), ("libsvm:cadata", None), ("friedman", 100_000), ("friedman", 1_000_000)]
C, EPSILON = 1, 0.1
PEER_SECONDS = 3  # after a fit this long, no tighter tolerance is tried


def measure(source: str, rows: int | None) -> Row:
    dataset = load_dataset(DatasetSpec.model_validate({"source": source, "rows": rows}))
    X, z = scale(dense(dataset.numbers)), scale(dataset.labels)
    problem = Problem(X, z, C, loss="epsilon-insensitive", epsilon=EPSILON)
    bound = solve(problem, gap=GAP / 20).dual
    times = {"ours": least_seconds(partial(SVMRegressor(kernel="linear", C=C, epsilon=EPSILON, gap=GAP).fit, X, z))}
    times["LinearSVR"] = math.nan
    for tol in np.geomspace(0.3, 3e-5, 9):
        seconds, peer = timed(
            partial(LinearSVR(C=C, epsilon=EPSILON, tol=tol, max_iter=10**5, random_state=0).fit, X, z)
        )
        if 1 - bound / certify(problem, Solution(w=peer.coef_)).primal <= GAP:
            times["LinearSVR"] = seconds
        if seconds > PEER_SECONDS or not math.isnan(times["LinearSVR"]):
            break
    return f"{source.removeprefix('libsvm:')}, {len(z):,} × {X.shape[1]}", times


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        title = f"Linear regression; `never` means not in a fit of {PEER_SECONDS} s"
        show(title, (measure(*case) for case in CASES), Ratio("ours", "LinearSVR"))
