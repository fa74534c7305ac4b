"""Keeps a plugin's cache on disk from shortening a time, without touching the cache.

A cache in memory or in temporary files ends with the fit's fork. Any other has to open a file, which Python
reports. A solver that does so is timed on its rows in a new order each time, which no cache has seen.
"""

import os
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from svmbench.core.arrays import Array
from svmbench.core.problem import Solution
from svmbench.core.task import Pair, Task

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
# Code, and files named by `tempfile`, which Numba makes to see whether it may write in a folder.
_HARMLESS = re.compile(r"\.(py|so)$|\.(pyc|nb[ci])\b|/tmp\w{8}$")


class FileWatch:
    """Notes when this process opens a file in which a fit could find the work of an earlier one.

    Libraries read their settings as they are imported, so reading counts only once a fit has begun.
    """

    def __init__(self) -> None:
        self.seen = ""  # the last such file
        self._scratch = Path(tempfile.gettempdir())
        self._mailbox = os.path.join(self._scratch.parent, "")  # holds the temporary folder and the worker's letters
        self._lasting: set[str] | None = None  # the temporary files that outlast a fit
        sys.addaudithook(self._hear)

    def begin_fit(self) -> None:
        self._lasting = set(map(str, self._scratch.rglob("*")))

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(details[0], int):
            counts = self._lasting is not None or details[2] & (os.O_WRONLY | os.O_RDWR)
            if counts and self._may_be_a_cache(path := os.path.abspath(os.fsdecode(details[0]))):
                self.seen = path
        elif event == "sqlite3.connect":
            self.seen = str(details[0])

    def _may_be_a_cache(self, path: str) -> bool:
        if path.startswith(self._mailbox):
            return path in (self._lasting or ())
        return not (path.startswith(_SYSTEM_FOLDERS) or _HARMLESS.search(path) or os.path.isdir(path))


def new_order(rows: int) -> Array:
    """Unseeded on purpose: a cache may hold whatever order an earlier run has used."""
    order = np.random.default_rng().permutation(rows)
    return order[::-1] if (np.diff(order) > 0).all() else order


def arranged(task: Task, shuffled: bool) -> tuple[Task, Callable[[Sequence[Solution]], Sequence[Solution]]]:
    """The task as the solver is to get it, and the way back from its solutions to those of `task`."""
    if not shuffled:
        return task, lambda solutions: solutions
    given = task.subset(order := new_order(task.whole.n))

    def restore(solution: Solution, pair: Pair) -> Solution:
        places = np.argsort(order[pair.rows])
        alpha, coef = (None if part is None else part[places] for part in (solution.alpha, solution.coef))
        return replace(solution, alpha=alpha, coef=coef)

    return given, lambda solutions: list(map(restore, solutions, map(given.pair, range(given.n_pairs))))
