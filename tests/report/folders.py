"""Results folders made by hand or from a seed, so that the right answer is known."""

import itertools

import numpy as np

from svmbench.data.summary import ColumnSummary, DatasetSummary, DroppedColumn
from svmbench.experiment.records import to_frame, write_csv
from svmbench.experiment.records.arrays import Boundary, write_boundaries
from svmbench.experiment.records.manifest import DatasetRecord, Machine, Manifest, SolverRecord
from svmbench.experiment.records.rows import TABLES, AttemptRow, CounterRow, CvRow, PathRow, RunRow, ScalingRow

EXPERIMENT_ID = "5eed1234"
TIME_LIMIT = 10.0
HOSTILE = [
    "<script>alert(1)</script>",
    "$x_1$ 100% {a}&b #\\relax",
    "=1+1",
    "a.b",
    "a.c",
    "_hidden é 数 |*x*|",
]


def run(dataset="d", solver="s", seconds=1.0, **changes):
    """A solved row. Any other status drops the model, as a crash would."""
    row = {"kernel": "linear", "loss": "hinge", "split": 0, "target_gap": 1e-4, "status": "solved", "C": 1.0}
    row |= {"n_train": 100, "n_test": 50, "n_features": 4, "machine": "m1", "seconds": seconds}
    row |= {"time_limit": TIME_LIMIT, "memory_limit_mb": 4000, "threads": 1}
    if changes.get("status", "solved") == "solved":
        row |= {"accuracy": 0.9, "n_support": 30, "support_fraction": 0.3, "margin": 0.5, "peak_mb": 2.0}
        row |= {"balanced_accuracy": 0.85, "baseline_accuracy": 0.6, "n_margin": 28}
        row |= {"primal": 10.0001, "dual": 10.0, "gap": 1e-5, "suboptimality": 5e-6, "repeats": 3}
        row |= dict.fromkeys(["seconds_low", "seconds_high", "seconds_suboptimal"], seconds)
    return RunRow(dataset=dataset, solver=solver, **row | changes)


def regression_run(dataset="d", solver="s", seconds=1.0, **changes):
    row = {"task": "regression", "loss": "epsilon-insensitive", "epsilon": 0.1}
    if changes.get("status", "solved") == "solved":
        row |= dict.fromkeys(["accuracy", "balanced_accuracy", "baseline_accuracy"])
        row |= {"rmse": 52_300.0, "mae": 41_000.0, "r2": 0.789, "baseline_rmse": 114_000.0, "baseline_mae": 90_500.0}
    return run(dataset, solver, seconds, **row | changes)


def timed(times, **changes):
    """Rows from {solver: [its time on each dataset]}; a word in place of a time is a status."""
    return [
        run(f"d{index}", solver, None, status=time, message=f"it was {time}", **changes)
        if isinstance(time, str)
        else run(f"d{index}", solver, time, **changes)
        for solver, own in times.items()
        for index, time in enumerate(own)
    ]


def write_results(
    folder, runs, *, unranked=(), notes=(), data_hash="abc", config=None, boundaries=(), solvers=None, **tables
):
    """`tables` may give the rows of any other table, and `solvers` further fields of some solvers' records."""
    for name, rows in {"runs": runs, **tables}.items():
        write_csv(to_frame(rows, TABLES[name]), folder / f"{name}.csv")
    write_boundaries(folder / "boundaries.npz", boundaries)
    selection = {"solver": "auto", "score": "accuracy", "folds": 5, "rule": "best"}
    manifest = Manifest(
        name=folder.name,
        experiment_id=EXPERIMENT_ID,
        config={"datasets": ["iris"], "selection": selection, "studies": {"gap": 1e-4}, **(config or {})},
        datasets={
            row.dataset: DatasetRecord(summary=_summary(row.dataset, row.task), hash=data_hash, notes=notes)
            for row in runs
        },
        solvers={
            name: SolverRecord(name=name, ranked=name not in unranked, **(solvers or {}).get(name, {}))
            for name in dict.fromkeys(row.solver for row in runs)
        },
        versions={"python": "3.11.7", "svmbench": "0.2.0"},
        machines={
            row.machine: Machine(cpu=f"CPU {row.machine}", cores=2, memory_mb=8000, system="Linux", blas="OpenBLAS")
            for row in runs
        },
    )
    (folder / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    return folder


def _summary(name, task):
    return DatasetSummary(
        rows=150,
        test_rows=0,
        features=4,
        label=f"{name} class",
        class_counts={"yes": 60, "no": 90} if task == "classification" else {},
        columns=[ColumnSummary("age", "number", "median if missing, standardised", 7)],
        dropped=[DroppedColumn("customer", "an identifier")],
        notes=["Read as CSV with semicolons."],
        credit=None,
        citation=None,
    ).to_json()


def experiment(folder, datasets, solvers, kernels=("linear", "rbf"), splits=2, losses=("hinge",), message="boom"):
    """Every table. Each solver takes twice as long as the one before, and the last often fails."""
    random = np.random.default_rng(0)
    runs, cv, attempts = [], [], []
    for dataset, kernel, loss, split in itertools.product(datasets, kernels, losses, range(splits)):
        problem = {"dataset": dataset, "kernel": kernel, "loss": loss, "split": split}
        size = 2.0 ** (datasets.index(dataset) % 5) / 1000
        model = {"accuracy": random.uniform(0.8, 1), "support_fraction": random.uniform(0.1, 0.6)}
        cv += _candidates(problem)
        for (place, solver), (step, target) in itertools.product(enumerate(solvers), enumerate([1e-2, 1e-6])):
            seconds, gap = size * 2**place * (1 + step) * random.lognormal(0, 0.2), target / 3
            if place == len(solvers) - 1 > 0 and step and not split:
                runs.append(run(solver=solver, target_gap=target, status="error", message=message, **problem))
                continue
            runs.append(run(solver=solver, seconds=seconds, target_gap=target, gap=gap, **problem, **model))
            fit = {"status": "finished", "seconds": seconds, "gap": gap, "suboptimality": gap}
            attempts.append(AttemptRow(**problem, solver=solver, attempt=step, tol=target, **fit))
    boundaries = [_boundary(datasets[0], kernel, loss) for kernel in kernels for loss in losses]
    studies = _studies(datasets[0], kernels[0], solvers)
    return write_results(folder, runs, cv=cv, attempts=attempts, boundaries=boundaries, **studies)


def varied(folder, solvers=("own", "peer", "slow"), datasets=8):
    """Every kind of row, on enough datasets for the test of ranks, and with few figures to draw.

    Solver k takes k + 1 times as long as the first. At the tight target, the last times out on the first two datasets
    and raises on the third. A sweep's two variants take only the linear kernel, and the last dataset is a regression.
    """
    variants = {f"apg step={step}": {"sweep_of": "apg", "swept": {"step": step}} for step in (0.5, 1)}
    runs, counters = [], []
    for index, kernel, split, target in itertools.product(
        range(datasets + 1), ["linear", "rbf"], range(3), [1e-2, 1e-6]
    ):
        problem = {"dataset": f"data_set-{index}", "kernel": kernel, "split": split, "target_gap": target}
        for place, solver in enumerate([*solvers, *variants]):
            row = {"solver": solver, "seconds": 0.003 * 3 ** (index % 8) * (place + 1) * (1 + split / 10), **problem}
            row |= {"n_train": 400 * (index + 1), "gap": target / 3, "seconds_is_bound": index == 7 and place == 2}
            row |= {"disturbed": index == 6 and place == 2, "alpha_not_unique": index == 5}
            if solver in variants and kernel == "rbf":
                row |= {"status": "unsupported", "message": "It takes only the linear kernel.", "gap": None}
            elif solver == solvers[-1] and target < 1e-2 and index < 2:
                row |= {"status": "timeout", "cause": "time", "message": f"Out of time at gap {split + 2}e-3."}
                row |= {"gap": (split + 2) * 1e-3, "primal": 10.1, "accuracy": 0.7, "support_fraction": 0.5}
            elif solver == solvers[-1] and target < 1e-2 and index == 2:
                row |= {"status": "error", "message": "No luck." if split else "IndexError: 7 is out", "gap": None}
            runs.append((regression_run if index == datasets else run)(**row))
            if runs[-1].gap:
                key = problem | {"solver": solver, "loss": runs[-1].loss}
                counters.append(CounterRow(**key, counter="iterations", value=1000 * (place + 1) + 10 * split))
    return write_results(folder, runs, counters=counters, solvers=variants | {solvers[0]: {"origin": "svmbench"}})


def _candidates(problem):
    """The best is C = 1 with gamma = 0.1, which is the edge of gamma's grid."""
    gammas = [0.001, 0.01, 0.1] if problem["kernel"] == "rbf" else [None]
    return [
        CvRow(
            **problem,
            solver="auto",
            C=C,
            gamma=gamma,
            degree=None,
            coef0=None,
            status="solved",
            score=0.8 - 0.05 * abs(np.log10(C)) + (gamma or 0),
            score_std=0.02,
            chosen=(chosen := C == 1 and gamma == gammas[-1]),
            on_edge="gamma" if chosen and gamma else "",
        )
        for C in [0.01, 0.1, 1, 10]
        for gamma in gammas
    ]


def _studies(dataset, kernel, solvers):
    """Solver k's time grows as n^(1 + k/2), and its memory as n²."""
    common = {"dataset": dataset, "kernel": kernel, "status": "solved", "gap": 1e-5, "machine": "m1"}
    return {
        "scaling": [
            ScalingRow(**common, solver=solver, n_train=n, seconds=(n / 1000) ** (1 + k / 2), peak_mb=n**2 / 1e4)
            for k, solver in enumerate(solvers)
            for n in [200, 400, 800, 1600]
        ],
        "path": [
            PathRow(
                **common,
                solver=solver,
                C=C,
                seconds=i + k + 1,
                margin=2 / i,
                support_fraction=1 / i,
                accuracy=0.9,
            )
            for k, solver in enumerate(solvers)
            for i, C in enumerate([0.1, 1, 10, np.inf], start=1)
        ],
    }


def _boundary(dataset, kernel, loss):
    X = np.random.default_rng(1).normal(size=(40, 2))
    grid, support = np.linspace(-3, 3, 20), (abs(X[:, 0]) < 0.5) | (loss != "hinge")
    alpha = support / (1 + abs(X[:, 0]))
    return Boundary(dataset, kernel, loss, X, (X[:, 0] > 0) * 1, support, alpha, grid, grid, np.tile(2 * grid, (20, 1)))
