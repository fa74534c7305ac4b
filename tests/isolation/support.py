import re
import time
from pathlib import Path

import numpy as np
import psutil
from scipy import sparse

from svmbench import Kernel
from svmbench.core.task import Task

PLUGINS = Path(__file__).resolve().parent / "plugins"


def make_task(rows=60, kernel="linear", is_sparse=False, classes=2):
    labels = np.arange(rows) % classes
    X = np.random.default_rng(0).normal(size=(rows, 3)) + labels[:, None]
    return Task(sparse.csr_array(X) if is_sparse else X, labels, 1.0, Kernel(kernel))


def announced(log):
    """The process IDs that a misbehaving solver printed."""
    text = log.read_text() if log.exists() else ""
    return [int(pid) for line in re.findall(r"^pids (.*)\n", text, re.M) for pid in line.split()]


def running(pids):
    def is_running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [pid for pid in pids if is_running(pid)]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
