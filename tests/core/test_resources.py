"""Threads and memory belong to the whole process, and are left as they were found."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from svmbench.core import memory
from svmbench.core.memory import MEGABYTE
from svmbench.core.threads import blas_threads


def blas_threads_in_use():
    """The most, since a peer may have loaded a BLAS that was built without threads."""
    return max(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def test_blocks_that_overlap_as_in_several_threads_restore_blas():
    with threadpool_limits(3):
        first, second, third = blas_threads(1), blas_threads(2), blas_threads(1)
        for block in (first, second, third):
            block.__enter__()
        seen = []
        for block in (first, third, second):
            block.__exit__(None, None, None)
            seen.append(blas_threads_in_use())
    assert seen[1:] == [2, 3]


VERSION_2 = "memory.max", "memory.current", "anon 1\ninactive_file {}\n"
VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "rss 1\ntotal_inactive_file {}\n"


@pytest.mark.parametrize(
    ("membership", "limited", "files"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7", VERSION_2),
        ("0::/", ".", VERSION_2),
        ("5:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1\n0::/", "memory", VERSION_1),
    ],
)
def test_the_limit_of_a_container_or_a_cluster_job_counts(membership, limited, files, tmp_path, monkeypatch):
    for folder, limit in ((tmp_path / "slurm/job_7/step_0", "max"), (tmp_path / limited, 300 * MEGABYTE)):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / files[0]).write_text(f"{limit}\n")
        (folder / files[1]).write_text(f"{250 * MEGABYTE}\n")
        (folder / "memory.stat").write_text(files[2].format(50 * MEGABYTE))
    (tmp_path / "cgroup").write_text(membership + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.total_bytes() == 300 * MEGABYTE
    with pytest.raises(MemoryError, match="needs 120 MB, and 100 MB is available"):
        memory.require_memory(120 * MEGABYTE, "A matrix")
