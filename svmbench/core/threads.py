"""One thread budget for BLAS and for our own kernel blocks."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")

_SHARED_FROM = 200_000  # kernel values; less work than this isn't worth waking a thread
_team: ContextVar[tuple[int, ThreadPoolExecutor | None]] = ContextVar("team", default=(1, None))
_lock = Lock()
_requests: list[int] = []  # for BLAS threads, by the blocks that are open; the last one holds
_original: Any = None


@cache
def _blas() -> ThreadpoolController:
    # Finding the libraries costs as much as a small fit, so it is done once.
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def blas_threads(count: int) -> Iterator[None]:
    """BLAS has one setting for the whole process, so blocks that overlap in several threads restore it together."""
    global _original
    with _lock:
        limit = _blas().limit(limits=count) if _requests[-1:] != [count] else None
        _original = _original if _requests else limit
        _requests.append(count)
    try:
        yield
    finally:
        with _lock:
            current = _requests[-1]
            del _requests[-1 - _requests[::-1].index(count)]
            if not _requests:
                _original.restore_original_limits()
            elif _requests[-1] != current:
                _blas().limit(limits=_requests[-1])


@contextmanager
def own_threads(count: int) -> Iterator[None]:
    """Within the block `share` runs on `count` threads, each with a single-threaded BLAS."""
    size, pool = _team.get()
    is_new = count > 1 and count != size
    with blas_threads(1), ThreadPoolExecutor(count - 1) if is_new else nullcontext(pool) as pool:
        token = _team.set((count, pool))
        try:
            yield
        finally:
            _team.reset(token)


def team_size() -> int:
    return _team.get()[0]


def split(rows: int, work_per_row: int) -> list[slice]:
    """The rows, divided among the threads."""
    count = team_size() if rows * work_per_row >= _SHARED_FROM else 1
    return [slice(rows * part // count, rows * (part + 1) // count) for part in range(count)]


def share(work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`work` on each item, the first on the calling thread and the others on its team."""
    pool = _team.get()[1]
    if pool is None or len(items) < 2:
        return [work(item) for item in items]
    token = _team.set((1, None))  # the team is busy, so the first item doesn't share its own work
    try:
        with blas_threads(1):
            others = [pool.submit(work, item) for item in items[1:]]
            return [work(items[0]), *(future.result() for future in others)]
    finally:
        _team.reset(token)
