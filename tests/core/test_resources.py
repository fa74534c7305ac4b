"""Threads and memory belong to the whole process, and are left as they were found."""

from threadpoolctl import threadpool_info, threadpool_limits

from svmbench.core.threads import blas_threads


def blas_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blocks_that_overlap_as_in_several_threads_restore_blas():
    with threadpool_limits(3):
        first, second, third = blas_threads(1), blas_threads(2), blas_threads(1)
        for block in (first, second, third):
            block.__enter__()
        seen = []
        for block in (first, third, second):
            block.__exit__(None, None, None)
            seen.append(blas_counts())
    assert seen[1:] == [{2}, {3}]
