"""A solver in another language, wrapped by calling its program: LIBSVM's `svm-train`.

Install it (`apt-get install libsvm-tools`, `brew install libsvm`), and copy this file to `plugins/`.
Its time includes writing the data, starting the program and reading the model back.
"""

import ctypes.util
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import svmbench
from svmbench.solvers.builtin.libsvm import LIBSVM_CITATION

KERNEL_NUMBERS = {"linear": 0, "poly": 1, "rbf": 2}
KERNEL_FLAGS = {"gamma": "-g", "degree": "-d", "coef0": "-r"}


def version() -> str | None:
    """The program doesn't tell its version, but the library that it comes with does."""
    library = ctypes.util.find_library("svm")
    return library and f"LIBSVM {ctypes.c_int.in_dll(ctypes.CDLL(library), 'libsvm_version').value / 100:.2f}"


@svmbench.register(
    "svm-train",
    kernels=KERNEL_NUMBERS,
    files=["svm-train"],
    params={"cache_mb": 1000},
    version=version,
    citation=LIBSVM_CITATION,
)
def solve(problem: svmbench.Problem, options: svmbench.Options) -> svmbench.Solution:
    """LIBSVM's own command-line program."""
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data"), Path(folder, "model")
        write_data(problem, data)
        subprocess.run(["svm-train", "-q", *arguments(problem, options), data, model], check=True)
        return svmbench.Solution(alpha=read_alpha(problem, model))


def arguments(problem: svmbench.Problem, options: svmbench.Options) -> list[str]:
    flags = {"-t": KERNEL_NUMBERS[problem.kernel.kind], "-c": problem.C, "-e": options.tol}
    flags |= {KERNEL_FLAGS[name]: value for name, value in problem.kernel.parameters.items()}
    flags["-m"] = options.params["cache_mb"]
    for sign in (-1, 1):
        weights = np.unique(problem.weights[problem.y == sign])
        if len(weights) > 1:
            raise ValueError("svm-train takes a weight for each class, but not for each row.")
        flags[f"-w{sign}"] = weights[0]
    return [str(part) for flag in flags.items() for part in flag]


def write_data(problem: svmbench.Problem, path: Path) -> None:
    """A model doesn't number its support vectors, so each row ends in a zero whose index tells the row."""
    X = sparse.csr_array(problem.X)
    cells = [f"{index + 1}:{value}" for index, value in zip(X.indices.tolist(), X.data.tolist(), strict=True)]
    with path.open("w") as file:
        for row, (start, end) in enumerate(zip(X.indptr[:-1], X.indptr[1:], strict=True)):
            print(int(problem.y[row]), " ".join(cells[start:end]), f"{X.shape[1] + 1 + row}:0", file=file)


def read_alpha(problem: svmbench.Problem, path: Path) -> np.ndarray:
    """Each line after `SV` holds ±α and then the row."""
    alpha = np.zeros(problem.n)
    for line in path.read_text().partition("\nSV\n")[2].splitlines():
        signed_alpha, *_, marker = line.split()
        alpha[int(marker.removesuffix(":0")) - problem.X.shape[1] - 1] = abs(float(signed_alpha))
    return alpha
