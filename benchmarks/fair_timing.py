"""Is the timing fair, and what does it cost? Run it on an idle machine: python benchmarks/fair_timing.py PART...

file       `svmbench run` on a generated file of 11,000 rows and 68 one-hot columns, on two cores
trace      what `options.trace` costs, off and on
cores      the times under `--cores 8` against those under `--cores 1`
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

from svmbench import Options, Problem, Solution
from svmbench.experiment.records import PROBLEM, Results
from svmbench.isolation.tracing import Recorder
from svmbench.workflow.project import create_project

CORES_CONFIG = """
name: timing
datasets: [breast_cancer, wine]
kernels: [linear, rbf]
C: 1
solvers: [interior-point, osqp, smo, libsvm]
"""


def survey(rows: int) -> pd.DataFrame:
    """Thirty questions with two or three answers, and a class that a linear SVM gets about 94% right."""
    rng = np.random.default_rng(0)
    habits = rng.normal(size=(rows, 6)) @ rng.normal(size=(6, 30)) + rng.normal(size=(rows, 30))
    answers = np.column_stack([habits[:, :22] > rng.normal(size=22), np.digitize(habits[:, 22:], [-1, 1])])
    frame = pd.get_dummies(pd.DataFrame(answers).astype(str), dtype=int)
    pairs = (answers[:, :4] == answers[:, 4:8]).sum(axis=1)
    score = frame.to_numpy() @ rng.normal(size=frame.shape[1]) + 1.3 * pairs + rng.normal(scale=0.5, size=rows)
    return frame.assign(label=np.where(score > np.median(score), "yes", "no"))


def run_on_file(folder: Path, rows: int) -> None:
    survey(rows).to_csv(folder / "survey.csv", index=False)
    command = [sys.executable, "-c", "from svmbench.cli import main; main()", "run", "survey.csv", "--cores", "2"]
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    print(f"svmbench run on {rows:,} × 68: {time.perf_counter() - began:.0f} s")
    results = Results.open(folder / "results/survey")
    table = pd.crosstab(results.runs["solver"], results.runs["status"])
    print(table.join(results.attempts.groupby("solver")["seconds"].agg(attempts="size", seconds="sum")).round(1))


def trace_cost(folder: Path, rows: int) -> None:
    problem = Problem(np.arange(rows)[:, None], np.resize([-1, 1], rows))
    names = {"Solution": Solution, "alpha": np.zeros(rows), "made": Solution(np.zeros(rows))}
    for state, options in {"off": Options(), "on": Options(trace=Recorder(problem, 60))}.items():
        for call in ("options.trace(made)", "options.trace(Solution(alpha=alpha, counters={'iterations': 1}))"):
            seconds = min(timeit.repeat(call, number=100_000, repeat=5, globals=names | {"options": options}))
            print(f"tracing {state}: {10 * seconds:.2f} µs for {call}")


def effect_of_cores(folder: Path, rows: int) -> None:
    def seconds_with(cores: int) -> pd.Series:
        create_project(project := folder / str(cores))
        (project / "config/config.yaml").write_text(CORES_CONFIG)
        snakemake = [sys.executable, "-m", "snakemake", "--cores", str(cores), "results/timing/manifest.json"]
        subprocess.run(snakemake, cwd=project, check=True, capture_output=True)
        runs = Results.open(project / "results/timing").runs
        return runs[runs["status"] == "solved"].set_index([*PROBLEM, "solver", "target_gap"])["seconds"]

    ratios = (seconds_with(8) / seconds_with(1)).dropna()
    low, median, high = ratios.quantile([0.1, 0.5, 0.9])
    print(f"--cores 8 over --cores 1, {len(ratios)} rows: median {median:.2f}, 80% in {low:.2f} to {high:.2f}")


PARTS = {"file": run_on_file, "trace": trace_cost, "cores": effect_of_cores}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--rows", type=int, default=11_000, help="of the file, and of the traced iterate")
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder), arguments.rows)
            sys.stdout.flush()


if __name__ == "__main__":
    main()
