"""The report's folder. It may hold the user's own files too, which are never replaced or removed."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from svmbench.errors import InputError
from svmbench.files import file_hash, write_text

PAGE = "index.html"
SOLVERS_PAGE = "solvers.html"  # the ranking's page, where PAGE is the lesson
SUMMARY = "summary.md"
LISTING = "report-files.txt"
HASHES = ".report-hashes.json"

_PARTS = ("figures", "tables")
# The names that any build can write. Which of them this one will write is known only once it has drawn them.
_POSSIBLE = re.compile(
    r"index\.html|solvers\.html|summary\.md|(figures|tables)/("
    r"(ranking|summary|failures|unsupported|pairwise-tests|critical-difference|profiles-(gap|suboptimality)"
    r"|runtime|objective|accuracy|errors|sparsity|gap|memory|counters|selection-time|accuracy-sparsity"
    r"|models|kernels|datasets|parameters|growth|losses|runs)"
    r"(-suboptimality|-by-kernel|-by-solver|-by-size|-regression)?(-\d[\d_e-]*)?"
    r"|(sweep|convergence|objectives|along-c|cv|boundary|scaling|path|lesson)-.+"
    r")\.(csv|md|tex|svg|pdf|png)"
)


def beside(results: Path) -> Path:
    """`reports/<name>` next to `results/<name>`, or else in the current folder."""
    full = results if results.parent.name == "results" else results.resolve()
    project = full.parent.parent if full.parent.name == "results" else Path()
    return project / "reports" / full.name


def require_no_foreign_files(output: Path, is_written: Callable[[str], object] = _POSSIBLE.fullmatch) -> None:
    """Refuses a folder in which a build could replace a file that svmbench didn't write, or that was edited."""
    own = _own_files(output)
    names = (path.relative_to(output).as_posix() for part in ("", *_PARTS) for path in (output / part).glob("*"))
    foreign = [output / name for name in sorted(names) if is_written(name) and name not in own]
    foreign += [path for path in (output, *(output / part for part in _PARTS)) if path.is_file()]
    if (output / LISTING).exists() and not _listed(output):
        foreign.append(output / LISTING)
    if foreign:
        raise InputError(
            f"{foreign[0]} was not written by an earlier report, or has been changed since, so it is not replaced. "
            "Move or delete it, or give the report another folder or name."
        )


@contextmanager
def staging(output: Path) -> Iterator[Path]:
    """Where a report is put together. It is on the same disk, so publishing only renames finished files."""
    require_no_foreign_files(output, lambda name: name in (PAGE, SUMMARY))
    output.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=output) as name:
        for part in _PARTS:
            Path(name, part).mkdir()
        yield Path(name)


def publish(stage: Path, output: Path) -> Path:
    """Replaces the earlier report. The page comes last, so a folder that has one is complete."""
    new = {path.relative_to(stage).as_posix(): [file_hash(path)] for path in stage.rglob("*") if path.is_file()}
    require_no_foreign_files(output, new.__contains__)
    earlier = _own_files(output)
    # Recorded beforehand, so that an interrupted build leaves nothing that looks like the user's.
    _record(output, {name: earlier.get(name, []) + new.get(name, []) for name in earlier | new})
    for name in earlier.keys() - new.keys():
        (output / name).unlink()
    for name in sorted(new, key=lambda name: name == PAGE):
        (output / name).parent.mkdir(exist_ok=True)
        os.replace(stage / name, output / name)
    _record(output, new)
    return output / PAGE


def _listed(output: Path) -> list[str]:
    """Empty unless the folder has a listing that a report wrote."""
    path = output / LISTING
    names = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return names if PAGE in names else []


def _own_files(output: Path) -> dict[str, list[str]]:
    """The hash of each listed file that is as it was written. One with no recorded hash is taken to be."""
    try:
        recorded = json.loads((output / HASHES).read_bytes())
    except (OSError, ValueError):
        recorded = {}
    # The folder may come from someone else, and its list must not reach outside it.
    inside = (name for name in _listed(output) if output.resolve() in (output / name).resolve().parents)
    found = {name: file_hash(output / name) for name in inside if (output / name).is_file()}
    return {name: [now] for name, now in found.items() if now in recorded.get(name, [now])}


def _record(output: Path, hashes: dict[str, list[str]]) -> None:
    write_text(output / HASHES, json.dumps(hashes, indent=0, sort_keys=True))
    write_text(output / LISTING, "".join(f"{name}\n" for name in sorted(hashes)))
