"""Solvers that answer with what they observe, to show how fits are timed."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path
from queue import Queue

import joblib
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_info

import svmbench

seen = set()
compiled = set()
requests = Queue()


def answer(problem, *values):
    return svmbench.Solution(alpha=np.resize(np.array(values, dtype=float), problem.n))


@svmbench.register("memoises")
def memoises(problem, options):
    """Whether it has met this problem before: in memory, and in the temporary folder."""
    key = hash(problem.X.tobytes())
    file = Path(tempfile.gettempdir()) / f"memo{key}"
    hits = key in seen, file.exists()
    seen.add(key)
    file.touch()
    return answer(problem, *hits)


def compile_for(key, seconds):
    """Stands in for a compiler, and returns whether it had work to do."""
    if key in compiled:
        return False
    time.sleep(seconds)
    compiled.add(key)
    return True


@svmbench.register("compiles-slowly")
def compiles_slowly(problem, options):
    return answer(problem, compile_for("all", seconds=1.6))


@svmbench.register("compiles-for-each-shape")
def compiles_for_each_shape(problem, options):
    key = hash(problem.X.tobytes())
    hit = key in seen
    seen.add(key)
    return answer(problem, compile_for(problem.X.shape, seconds=0.3), hit)


@svmbench.register("compiles-every-time")
def compiles_every_time(problem, options):
    return answer(problem, compile_for(object(), seconds=0.2))


@svmbench.register("sets-up-for-each-variety")
def sets_up_for_each_variety(problem, options):
    key = problem.kernel.kind, sparse.issparse(problem.X)
    first = key not in seen
    seen.add(key)
    return answer(problem, first)


@svmbench.register("needs-its-thread")
def needs_its_thread(problem, options):
    """Like a thread pool, its helper is started once and is missing from a fork."""
    if not seen:
        threading.Thread(target=lambda: [requests.get().set() for _ in range(100)], daemon=True).start()
    key = hash(problem.X.tobytes())
    hit = key in seen
    seen.add(key)
    requests.put(done := threading.Event())
    return answer(problem, done.wait(60), hit)


@svmbench.register("counts-threads")
def counts_threads(problem, options):
    blas = max((pool["num_threads"] for pool in threadpool_info()), default=options.threads)
    return answer(problem, options.threads, blas, os.environ["OMP_NUM_THREADS"], os.environ["NUMBA_NUM_THREADS"])


@svmbench.register("uses-tol-megabytes")
def uses_tol_megabytes(problem, options):
    return answer(problem, np.ones(int(options.tol * 2**17)).sum())


@svmbench.register("computes-in-a-child")
def computes_in_a_child(problem, options):
    program = f"import time\nwhile time.process_time() < {options.tol}: pass"
    subprocess.run([sys.executable, "-S", "-c", program], check=True)
    return answer(problem, 0)


@svmbench.register("uses-all-its-time", params={"step": 1})
def uses_all_its_time(problem, options):
    time.sleep(options.time_limit)
    return answer(problem, options.time_limit, options.tol, options.seed, options.params["step"])


@svmbench.register("linear-only", kernels=("linear",))
def linear_only(problem, options):
    return answer(problem, 0)


@svmbench.register("needs-a-library", requires=("a_library_that_is_missing",))
def needs_a_library(problem, options):
    return answer(problem, 0)


@svmbench.register("keeps-a-file", params={"folder": "."})
def keeps_a_file(problem, options):
    """A cache on disk around a slow solver, whose α is the first feature."""
    file = Path(options.params["folder"], f"{joblib.hash(problem.X)}.npy")
    if not file.exists():
        time.sleep(0.02)
        np.save(file, problem.X[:, 0])
    return svmbench.Solution(alpha=np.load(file))


@svmbench.register("waits", params={"how": "sleeps"})
def waits(problem, options):
    if options.params["how"] == "sleeps":
        time.sleep(options.tol)
    else:
        subprocess.run(["sleep", str(options.tol)], check=True)
    return answer(problem, 0)


@svmbench.register("computes-on-the-first-core")
def computes_on_the_first_core(problem, options):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    end = time.process_time() + options.tol
    while time.process_time() < end:
        pass
    return answer(problem, 0)


@svmbench.register("counts-in-place", params={"steps": 1000})
def counts_in_place(problem, options):
    """Every α is the number of the step, in one array. It never looks at the clock."""
    alpha = np.zeros(problem.n)
    for step in range(1, options.params["steps"] + 1 if options.is_traced else 2):
        alpha[:] = step
        options.trace(svmbench.Solution(alpha=alpha, counters={"steps": step}))
    return svmbench.Solution(alpha=alpha, counters={"steps": step})


@svmbench.register("announces-its-rows")
def announces_its_rows(problem, options):
    print("rows", problem.n)
    return answer(problem, 0)


@svmbench.register("counts-smos-threads")
def counts_smos_threads(problem, options):
    """Among how many threads a large block of kernel values would be divided, while smo is at work."""
    from svmbench.core.threads import split
    from svmbench.solvers.registry import get_solver

    smo, counts = get_solver("smo"), []
    smo.function(problem, replace(options, params=smo.params, trace=lambda _: counts.append(len(split(10**7, 1)))))
    return answer(problem, max(counts))
