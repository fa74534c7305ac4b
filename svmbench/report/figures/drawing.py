"""Which figures a report has, and drawing them in several processes and in every format."""

import gc
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.style
from joblib import cpu_count
from matplotlib.lines import Line2D

from svmbench.report import lesson
from svmbench.report.export import write_numbers
from svmbench.report.figures import costs, measures, models, standings
from svmbench.report.figures.canvas import Canvas, Chart
from svmbench.report.figures.layout import Layout, lay_out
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
    items = [Item("lesson", step) for step in lesson.STEPS if study.settings.lesson]
    items.append(Item("ranking", partial(standings.relative_times, rankings=rankings.main), shows_time=True))
    for draw, ranked in [
        (standings.profiles, rankings.by_gap),
        (standings.profiles, by_suboptimality),
        (standings.critical_differences, rankings.main),
    ]:
        items.append(Item("certainty", partial(draw, rankings=ranked), shows_time=True))
    of_models = [measures.ACCURACY, measures.ERROR, measures.SPARSITY]
    items += [Item("models", partial(measures.by_kernel, measure=measure)) for measure in of_models]
    items.append(Item("models", measures.accuracy_against_sparsity))
    for measure, target in product([measures.TIME, *of_models], study.targets):
        section = "models" if measure in of_models else "time"
        by_solver = partial(measures.by_solver, measure=measure, target=target)
        items.append(Item(section, by_solver, shows_time=measure is measures.TIME))
    memory = partial(measures.by_solver, measure=measures.MEMORY, target=study.targets[-1])
    items += [Item("time", measures.gaps_reached), Item("time", memory), Item("studies", models.losses)]
    for entry, ranked in rankings.by_sweep.items():
        items.append(Item("sweeps", partial(standings.ablations, entry=entry, rankings=ranked), shows_time=True))
    in_full = _traced_in_full(study)
    for name in study.datasets:
        items += [Item("studies", partial(draw, dataset=name), shows_time=True) for draw in (costs.scaling, costs.path)]
        counters = ["", *filter(None, study.trace.loc[study.trace["dataset"] == name, "counter"].unique())]
        curves = list(product([costs.convergence, costs.objectives], counters))
        for curve, counter in curves if name in in_full else curves[:1]:
            items.append(Item("datasets", partial(curve, dataset=name, counter=counter), name, shows_time=not counter))
        of_dataset = (models.along_C, models.cross_validation, models.boundaries)
        items += [Item("datasets", partial(draw, dataset=name), name) for draw in of_dataset]
    return items


def _traced_in_full(study: Study) -> list[str]:
    """The datasets that get the objectives and the counters too, which would otherwise double the time to build.

    That is all of them for a paper or a solver under study, and else the one with the most training rows.
    """
    records = [study.manifest.solvers[solver] for solver in study.trace["solver"].unique()]
    if study.settings.paper or any(record.origin == "plugin" or record.sweep_of for record in records):
        return study.datasets
    return study.runs.nlargest(1, "n_train")["dataset"].tolist()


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
    name: str
    title: str
    caption: str
    text: Sequence[str]
    target: float | None
    is_detail: bool
    svg: bytes
    layout: Layout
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
        study = self.canvas.study
        if item.shows_time and len(study.machines) > 1:
            warning = {f"Times from {len(study.machines)} different machines": Line2D([], [], linestyle="")}
            chart = replace(chart, legend={**chart.legend, **warning})
        layout = lay_out(self.canvas, chart)
        formats = study.settings.formats
        paths = {ending: f"figures/{chart.name}.{ending}" for ending in [*formats, "csv", "svg"]}
        for ending in dict.fromkeys(["svg", *formats]):
            chart.figure.savefig(self.stage / paths[ending], metadata=_METADATA[ending])
        write_numbers(study, chart.numbers, self.stage / paths["csv"])
        svg = (self.stage / paths["svg"]).read_bytes()
        if "svg" not in formats:  # it was drawn only for the page
            (self.stage / paths.pop("svg")).unlink()
        about = (chart.name, chart.title, chart.caption, chart.text, chart.target, chart.is_detail)
        return Picture(item.section, item.dataset, *about, svg, layout, [*paths.values()])


@contextmanager
def drawing(study: Study, rankings: Rankings, stage: Path, workers: int | None) -> Iterator[Iterator[Picture]]:
    """Starts on the figures, so that the caller can do other work before it collects them."""
    artist = _Artist(Canvas(study), contents(study, rankings), stage)
    indices = range(len(artist.items))
    workers = min(workers or MOST_WORKERS, MOST_WORKERS, cpu_count())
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
