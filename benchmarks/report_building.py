"""Times `svmbench report` on an experiment, and on copies of it grown to 20,000 rows.

    python benchmarks/report_building.py results/default

Exits with status 1 if a target is missed.
"""

import math
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from svmbench.experiment.records import Results, write_csv
from svmbench.experiment.records.arrays import write_boundaries

ROWS = 20_000
# Datasets and solvers; splits make up the rows. Each dataset has figures of its own, so many is hardest.
SHAPES = [(30, 12), (50, 10), (150, 5)]
COMMAND = [sys.executable, "-c", "from svmbench.cli import main; main()", "report"]


@dataclass(frozen=True)
class Target:
    seconds: float
    page_mb: float = math.inf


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
    for name, columns in {"runs": originals, "attempts": originals, "cv": ["dataset", "split"]}.items():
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


def meets(results: Path, output: Path, target: Target) -> bool:
    started = time.perf_counter()
    subprocess.run([*COMMAND, results, "--output", output], check=True, stdout=subprocess.DEVNULL)
    seconds, page_mb = time.perf_counter() - started, (output / "index.html").stat().st_size / 1e6
    runs, figures = Results.open(results).runs, len(list(output.glob("figures/*.csv")))
    met = seconds <= target.seconds and page_mb < target.page_mb
    print(
        f"| {len(runs):,} | {runs['dataset'].nunique()} | {runs['solver'].nunique()} | {figures} "
        f"| {seconds:.1f} s | {page_mb:.1f} MB | {target.seconds:g} s: {'met' if met else 'MISSED'} |",
        flush=True,
    )
    return met


def main(results: Path) -> int:
    print("| rows | datasets | solvers | figures | time | page | target |\n|--:|--:|--:|--:|--:|--:|---|")
    with TemporaryDirectory() as name:
        scratch = Path(name)
        met = [meets(results, scratch / "report", Target(seconds=15, page_mb=5))]
        for datasets, solvers in SHAPES:
            grown = grow(Results.open(results), scratch / f"results-{datasets}", datasets, solvers)
            met.append(meets(grown, scratch / f"report-{datasets}", Target(seconds=60)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
