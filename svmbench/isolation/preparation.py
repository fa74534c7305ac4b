"""Tells importing and compiling from solving, by looking at the solver's stack from another thread.

Compiling may take a minute, and an endless loop must still be stopped at the time limit. Numba, JAX, PyTorch
and cffi all compile below a function with the word "compile" in its name, and so can a plugin's set-up.
"""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Looks grow rarer as a job goes on, so that they cost nothing measurable; the shortest fits see none.
FIRST_LOOK_SECONDS = 0.01
LONGEST_PAUSE_SECONDS = 0.1


@contextmanager
def report_preparation(report: Callable[[bool], None]) -> Iterator[None]:
    """Call `report` with True when the block starts to import or compile, and with False when it stops."""
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), report, done), daemon=True)
    watcher.start()
    modules = len(sys.modules)
    try:
        yield
    finally:
        done.set()
        watcher.join()
    if len(sys.modules) > modules:  # an import that fell between two looks
        report(True)
        report(False)


def _watch(thread: int, report: Callable[[bool], None], done: threading.Event) -> None:
    start, preparing = time.monotonic(), False
    while not done.wait(min(FIRST_LOOK_SECONDS + (time.monotonic() - start) / 20, LONGEST_PAUSE_SECONDS)):
        if _is_preparing(thread) != preparing:
            preparing = not preparing
            report(preparing)


def _is_preparing(thread: int) -> bool:
    return any(
        "compile" in frame.f_code.co_name.split("_") or frame.f_code.co_filename.startswith("<frozen importlib")
        for frame, _ in traceback.walk_stack(sys._current_frames()[thread])
    )
