"""Which figures a report has, and drawing them in several processes and in every format."""

import gc
import os
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import matplotlib.style

from svmbench.report.export import write_numbers
from svmbench.report.figures import costs, measures, models, standings
from svmbench.report.figures.canvas import Canvas, Chart
from svmbench.report.ranking import Rankings
from svmbench.report.study import Study
from svmbench.text import with_progress


@dataclass(frozen=True)
class Item:
    """`draw` gives no chart where there is nothing to show, and several where one would be too full."""

    section: str
    draw: Callable[[Canvas], Iterator[Chart]]
    dataset: str = ""
    shows_time: bool = False


def contents(study: Study, rankings: Rankings) -> list[Item]:
    by_suboptimality = rankings.by_suboptimality if study.solvers_without_dual else []
    of_rankings = [
        partial(standings.relative_times, rankings=rankings.main),
        partial(standings.profiles, rankings=rankings.by_gap),
        partial(standings.profiles, rankings=by_suboptimality),
        partial(standings.critical_differences, rankings=rankings.main),
    ]
    items = [Item("certainty", draw, shows_time=True) for draw in of_rankings]
    for measure in measures.MEASURES:
        draw = partial(measures.by_dataset, measure=measure)
        items.append(Item("measures", draw, shows_time=measure.column == "seconds"))
    items += [Item("measures", measures.accuracy_against_sparsity), Item("studies", models.losses)]
    for name in study.datasets:
        items += [
            Item("studies", partial(costs.scaling, dataset=name), shows_time=True),
            Item("studies", partial(costs.path, dataset=name), shows_time=True),
            Item("datasets", partial(costs.convergence, dataset=name), name, shows_time=True),
            Item("datasets", partial(models.cross_validation, dataset=name), name),
            Item("datasets", partial(models.boundaries, dataset=name), name),
        ]
    return items


# Each process holds its own copy of the plotting libraries, and more would gain little.
MOST_WORKERS = 8
# Without dates, the same results give the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}


@dataclass(frozen=True)
class Picture:
    """A finished figure. `section` and `dataset` say where on the page it goes."""

    section: str
    dataset: str
    title: str
    caption: str
    svg: bytes
    width: float  # in ems of its own font
    height: float
    files: list[str]  # from the report's folder


@dataclass(frozen=True)
class _Artist:
    canvas: Canvas
    items: list[Item]
    stage: Path

    def draw(self, index: int) -> list[Picture]:
        item = self.items[index]
        # "default" first, so that the user's matplotlibrc changes nothing.
        with matplotlib.style.context(["default", self.canvas.style()]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            return [self._finish(item, chart) for chart in item.draw(self.canvas)]

    def _finish(self, item: Item, chart: Chart) -> Picture:
        figure, study = chart.figure, self.canvas.study
        if item.shows_time and len(study.machines) > 1:
            figure.supxlabel(f"Times from {len(study.machines)} different machines", size="small")
        self.canvas.settle(figure)
        formats = study.settings.formats
        paths = {ending: f"figures/{chart.name}.{ending}" for ending in [*formats, "csv", "svg"]}
        for ending in dict.fromkeys(["svg", *formats]):
            figure.savefig(self.stage / paths[ending], metadata=_METADATA[ending])
        write_numbers(study, chart.numbers, self.stage / paths["csv"])
        svg = (self.stage / paths["svg"]).read_bytes()
        if "svg" not in formats:  # it was drawn only for the page
            (self.stage / paths.pop("svg")).unlink()
        width, height = figure.get_size_inches() * 72 / self.canvas.font_size
        return Picture(item.section, item.dataset, chart.title, chart.caption, svg, width, height, [*paths.values()])


@contextmanager
def drawing(study: Study, rankings: Rankings, stage: Path, workers: int | None) -> Iterator[Iterator[Picture]]:
    """Starts on the figures, so that the caller can do other work before it collects them."""
    artist = _Artist(Canvas(study), contents(study, rankings), stage)
    indices = range(len(artist.items))
    workers = min(workers or MOST_WORKERS, MOST_WORKERS, os.cpu_count() or 1)
    if workers == 1:
        yield _collected(map(artist.draw, indices), indices)
        return
    # A worker gets the results once, as it starts, and after that only indices.
    pool = ProcessPoolExecutor(workers, initializer=_adopt, initargs=(artist,))
    try:
        yield _collected(pool.map(_draw_in_worker, indices), indices)
    finally:
        pool.shutdown(cancel_futures=True)


def _collected(drawn: Iterator[list[Picture]], indices: range) -> Iterator[Picture]:
    for _ in with_progress(indices, lambda _: "drawing the report"):
        yield from next(drawn)


_workers_artist: _Artist


def _adopt(artist: _Artist) -> None:
    global _workers_artist
    _workers_artist = artist
    gc.freeze()  # or every collection of a finished figure walks through all the libraries too


def _draw_in_worker(index: int) -> list[Picture]:
    return _workers_artist.draw(index)
