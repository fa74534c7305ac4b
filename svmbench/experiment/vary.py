"""The `vary` job: the problems of the two optional studies, each one step away from what split 0 selected."""

from collections.abc import Iterator
from pathlib import Path

from svmbench.config.sections import Studies
from svmbench.core.memory import memory_limit
from svmbench.experiment.design import penalties_for
from svmbench.experiment.jobs import Choice, ProblemRecord, Selected, TableName, VaryJob
from svmbench.experiment.records.arrays import write_boundaries, write_solutions
from svmbench.experiment.references import ReferenceSolver
from svmbench.text import with_progress


def vary(job: VaryJob, record: Path, solutions: Path, boundaries: Path, data: Path, *selected: Path) -> None:
    split_data = job.open(data)
    starts = [Selected.read(path).cases[0] for path in selected]
    variations = [variation for start in starts for variation in _variations(start, job.studies)]
    title = f"{split_data.dataset.name}: references for the studies"
    with memory_limit(job.memory_mb(data)), write_solutions(solutions) as store:
        references = ReferenceSolver(split_data, job.reference_gap, job.reference_seconds, store)
        cases = [references.settle(*variation) for variation in with_progress(variations, lambda _: title)]
    if beyond := [size for size in job.studies.sizes or () if size > starts[0].n_train]:
        references.notes.append(
            f"The scaling study stops at the {starts[0].n_train:,} training rows there are, short of {max(beyond):,}."
        )
    write_boundaries(boundaries, references.boundaries)
    Selected(cases=cases, cv=[], notes=references.notes).write(record)


def _variations(start: ProblemRecord, studies: Studies) -> Iterator[tuple[ProblemRecord, Choice]]:
    if start.choice is None:
        return

    def blank(table: TableName) -> ProblemRecord:
        return ProblemRecord(
            table=table,
            **start.model_dump(include={"kernel", "loss", "split", "n_train", "n_test", "n_features", "task"}),
        )

    for rows in sorted({min(size, start.n_train) for size in studies.sizes or ()}):
        yield blank("scaling"), start.choice.model_copy(update={"rows": rows})
    for C in penalties_for(start.loss, studies.C or ()):
        yield blank("path"), start.choice.model_copy(update={"C": C})
