"""Time and memory on large problems."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.speed.datasets import Case
from benchmarks.speed.timing import GAP
from svmbench import Kernel
from svmbench.core.multiclass import Task, certify_task
from svmbench.data.generators import twonorm
from svmbench.isolation import Worker

MEMORY_MB = 2000


def scale(folder: Path | None) -> None:
    print(f"\n### `auto` on large problems, within {MEMORY_MB:,} MB\n\n| | gap | ms | peak MB |\n|---|--:|--:|--:|")
    skin = Case("skin", 10, Kernel("rbf"))
    _show(str(skin), skin.task(folder), GAP)
    for rows in (100_000, 300_000, 1_000_000):
        y = np.arange(rows) % 2 * 2.0 - 1
        _show(f"twonorm, {rows:,} × 20, linear, C=1", Task(twonorm(y, 20, np.random.default_rng(0)), y), 1e-6)


def _show(name: str, task: Task, gap: float) -> None:
    with TemporaryDirectory() as logs, Worker("auto", {}, (), 1, MEMORY_MB, Path(logs, "log")) as worker:
        fit = worker.fit(task, gap, 600)
    reached = f"{certify_task(task, fit.solutions, gap).gap:.1e}" if fit.solutions else fit.message
    print(f"| {name} | {reached} | {fit.seconds * 1000:,.0f} | {fit.peak_mb:,.0f} |", flush=True)
