"""The report's folder. It may hold the user's own files too, which are never replaced or removed."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from svmbench.errors import InputError
from svmbench.files import write_text

PAGE = "index.html"
LISTING = "report-files.txt"


def beside(results: Path) -> Path:
    """`reports/<name>` next to `results/<name>`, or else in the current folder."""
    full = results if results.parent.name == "results" else results.resolve()
    project = full.parent.parent if full.parent.name == "results" else Path()
    return project / "reports" / full.name


@contextmanager
def staging() -> Iterator[Path]:
    """Where a report is put together, so that a build that fails leaves the earlier one whole."""
    with TemporaryDirectory(prefix="svmbench-report-") as name:
        for part in ("figures", "tables"):
            Path(name, part).mkdir()
        yield Path(name)


def publish(stage: Path, output: Path, page: str) -> Path:
    """Replaces the earlier report. The page comes last, so a folder that has one is complete."""
    files = [path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()]
    earlier, names = _earlier_files(output), {*files, PAGE}
    for name in sorted(names - earlier):
        if (output / name).exists():
            raise InputError(
                f"{output / name} was not written by an earlier report, so it is not replaced. "
                "Move it, or choose another folder."
            )
    # Listed beforehand, so that an interrupted build leaves nothing that looks like the user's.
    _list_files(output, earlier | names)
    for name in [PAGE, *earlier - names]:
        (output / name).unlink(missing_ok=True)
    for name in files:
        (output / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(stage / name, output / name)
    _list_files(output, names)
    write_text(output / PAGE, page)
    return output / PAGE


def _earlier_files(output: Path) -> set[str]:
    if not (output / LISTING).exists():
        return set()
    listed = (output / LISTING).read_text(encoding="utf-8").splitlines()
    # The folder may come from someone else, and its list must not reach outside it.
    return {name for name in listed if output.resolve() in (output / name).resolve().parents}


def _list_files(output: Path, names: Iterable[str]) -> None:
    write_text(output / LISTING, "".join(f"{name}\n" for name in sorted(names)))
