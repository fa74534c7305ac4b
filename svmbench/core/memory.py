"""How much memory a fit may use, so that what can't fit is refused before it is allocated."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

import psutil

MEGABYTE = 2**20
# Asking the system costs as much as a small fit, so requests below this size only face the set limit.
_ALWAYS_THERE = 64 * MEGABYTE
_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_GROUP_FILES = {  # by the controllers named in `_MEMBERSHIP`: none in version 2, "memory" in version 1
    "": ("memory.max", "memory.current", "{}_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"),
}

_limit: ContextVar[float] = ContextVar("memory_limit", default=float("inf"))


@contextmanager
def memory_limit(megabytes: float) -> Iterator[None]:
    """Within the block, solvers size their caches and refuse problems by this budget."""
    token = _limit.set(megabytes * MEGABYTE)
    try:
        yield
    finally:
        _limit.reset(token)


def available_bytes() -> float:
    return min(_limit.get(), psutil.virtual_memory().available, *(room for _, room in _control_groups()))


def total_bytes() -> float:
    """The machine's memory, or the limit of the container or cluster job that this process runs in."""
    return min([psutil.virtual_memory().total, *(limit for limit, _ in _control_groups())])


def _control_groups() -> Iterator[tuple[int, int]]:
    """The limit and the room left in each of Linux's control groups that holds this process and limits its memory."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in _GROUP_FILES:
            continue
        limit_file, used_file, cache_line = _GROUP_FILES[controllers]
        # A container may see its own group at the root, and none of the names below it.
        for group in (Path(name), *Path(name).parents):
            folder = _GROUPS / controllers / group.relative_to("/")
            with suppress(OSError, ValueError):  # no such group here, or its limit is "max"
                limit, used = (int((folder / file).read_text()) for file in (limit_file, used_file))
                statistics = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                # Files that were read count as used, but give way when memory is needed.
                cached = sum(int(statistics.get(cache_line.format(kind), 0)) for kind in ("active", "inactive"))
                yield limit, max(limit - used + cached, 0)


def fits(size: float) -> bool:
    return size <= min(_ALWAYS_THERE, _limit.get()) or size <= available_bytes()


def require_memory(size: float, what: str, advice: str = "") -> None:
    if not fits(size):
        needed, available = size / MEGABYTE, available_bytes() / MEGABYTE
        raise MemoryError(f"{what} needs {needed:,.0f} MB, and {available:,.0f} MB is available. {advice}".strip())
