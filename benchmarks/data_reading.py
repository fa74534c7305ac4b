"""Reading large CSV files, against `pandas.read_csv`.

svmbench's time covers everything up to the finished dataset; pandas only has to return its frame.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec

COLUMNS = 20
REPEATS = 3


def tables(rows: int) -> dict[str, pd.DataFrame]:
    rng = np.random.default_rng(0)
    decimals = pd.DataFrame(rng.normal(size=(rows, COLUMNS - 1))).add_prefix("x")
    mixed = decimals.round(3).mask(rng.random(decimals.shape) < 0.01)
    for name in mixed.columns[:5]:
        mixed[name] = rng.choice(["north", "south", "east, far", "west", "côte"], rows)
    words, digits = rng.choice(["no", "yes"], rows), rng.integers(2, size=rows)
    return {
        "17 digits": decimals.assign(label=words),
        "4 decimals": decimals.round(4).assign(label=words),
        "small integers": (decimals.abs() * 30).astype(int).assign(label=digits),
        "words and gaps": mixed.assign(label=words),
    }


def seconds(read: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    read()
    return clock() - start


def compare(path: Path, clock: Callable[[], float]) -> tuple[float, float]:
    """The best times of svmbench and of pandas, which take turns."""
    spec = DatasetSpec(name="large", path=str(path), label="label")
    readers = (lambda: load_dataset(spec), lambda: pd.read_csv(path))
    ours, theirs = np.min([[seconds(read, clock) for read in readers] for _ in range(REPEATS)], axis=0)
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, for a busy machine")
    parser.add_argument("--folder", type=Path, help="keep the files here, and use them again if they are there")
    arguments = parser.parse_args()
    print(f"{'cells':16}{'MB':>6}{'svmbench':>10}{'pandas':>10}{'ratio':>7}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        for kind, table in tables(arguments.rows).items():
            path = Path(arguments.folder or scratch, f"{kind}, {arguments.rows} rows.csv")
            if not path.exists():
                table.to_csv(path, index=False)
            ours, theirs = compare(path, time.process_time if arguments.cpu else time.perf_counter)
            print(
                f"{kind:16}{path.stat().st_size / 1e6:6.0f}{ours:8.2f} s{theirs:8.2f} s{ours / theirs:7.2f}", flush=True
            )


if __name__ == "__main__":
    main()
