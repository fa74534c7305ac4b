"""Times `svmbench report` on an experiment, and on copies of it grown to 20,000 rows.

    python benchmarks/report_building.py results/default [--quick]

With `--quick`, only the experiment itself is timed.
"""

import math
import resource
import subprocess
import sys
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from svmbench.experiment.records import Results, write_csv
from svmbench.experiment.records.arrays import write_boundaries

ROWS = 20_000
# Datasets and solvers; splits make up the rows. Each dataset has figures of its own, so many is hardest.
SHAPES = [(30, 12), (50, 10)]
COMMAND = [sys.executable, "-c", "from svmbench.cli import main; main()", "report"]


def grow(source: Results, folder: Path, datasets: int, solvers: int) -> Path:
    """Copies datasets, solvers and splits under new names, with other times and accuracies."""
    runs, manifest, random = source.runs, source.manifest, np.random.default_rng(0)
    per_split = runs.groupby(["dataset", "solver", "split"]).size().min()
    splits = islice(cycle(runs["split"].unique()), math.ceil(ROWS / (datasets * solvers * per_split)))
    originals: dict[str, dict] = {
        "dataset": _renamed(list(manifest.datasets), datasets),
        "solver": _renamed(list(runs["solver"].unique()), solvers),
        "split": dict(enumerate(splits)),
    }
    tables = dict.fromkeys(["runs", "attempts", "trace", "counters"], tuple(originals)) | {"cv": ("dataset", "split")}
    for name, columns in tables.items():
        frame = getattr(source, name)
        for column in columns:
            copies = originals[column].items()
            frame = pd.concat(frame[frame[column] == old].assign(**{column: new}) for new, old in copies)
        for column in frame.columns.intersection(["seconds", "seconds_suboptimal", "accuracy"]):
            frame[column] *= random.uniform(0.98 if column == "accuracy" else 0.7, 1, len(frame))
        write_csv(frame, folder / f"{name}.csv")
    copies = originals["dataset"].items()
    boundaries = [replace(b, dataset=new) for new, old in copies for b in source.boundaries if b.dataset == old]
    write_boundaries(folder / "boundaries.npz", boundaries)
    records = {
        "datasets": {new: manifest.datasets[old] for new, old in copies},
        "solvers": {new: manifest.solvers[old] for new, old in originals["solver"].items()},
    }
    (folder / "manifest.json").write_text(manifest.model_copy(update=records).model_dump_json(), encoding="utf-8")
    return folder


def _renamed(names: list[str], count: int) -> dict[str, str]:
    return {f"{name}-{i // len(names) + 1}": name for i, name in enumerate(islice(cycle(names), count))}


def time_report(results: Path, output: Path) -> None:
    def cpu_seconds() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, used = time.perf_counter(), cpu_seconds()
    subprocess.run([*COMMAND, results, "--output", output], check=True, stdout=subprocess.DEVNULL)
    seconds, page_mb = time.perf_counter() - started, (output / "index.html").stat().st_size / 1e6
    runs, figures = Results.open(results).runs, len(list(output.glob("figures/*.csv")))
    print(
        f"| {len(runs):,} | {runs['dataset'].nunique()} | {runs['solver'].nunique()} | {figures} "
        f"| {seconds:.1f} s | {cpu_seconds() - used:.1f} s | {page_mb:.1f} MB |",
        flush=True,
    )


def main(results: Path, quick: bool) -> None:
    print("| rows | datasets | solvers | figures | time | CPU time | page |\n|--:|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        time_report(results, scratch / "report")
        for datasets, solvers in [] if quick else SHAPES:
            grown = grow(Results.open(results), scratch / f"results-{datasets}", datasets, solvers)
            time_report(grown, scratch / f"report-{datasets}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--quick" in sys.argv[2:])
