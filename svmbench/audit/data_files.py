"""Checks that the data at hand is the data that the run read."""

from collections.abc import Iterator
from pathlib import Path

from svmbench.audit.findings import Finding, Row, place_of_all
from svmbench.audit.replay import Replay
from svmbench.data.generators import GENERATORS
from svmbench.files import file_hash


def check_files(replay: Replay, dataset: str, rows: list[Row]) -> Iterator[Finding]:
    for name, recorded in replay.results.manifest.datasets[dataset].files.items():
        if (found := file_hash(Path(replay.locate(name)))) != recorded:
            text = f"the data file {name} was changed: its SHA-256 is {found}, and was {recorded}"
            yield Finding("wrong", place_of_all(rows), text)


def check_content(replay: Replay, dataset: str, rows: list[Row]) -> Iterator[Finding]:
    record, data = replay.results.manifest.datasets[dataset], replay.data(dataset)
    if data.dataset.content_hash != record.hash:
        if replay.spec(dataset).source in GENERATORS:
            text = "is generated with other last digits here, as another processor or NumPy may do"
            yield Finding("note", dataset, text)
        else:
            yield Finding("wrong", place_of_all(rows), "the data reads differently from how it did in the run")
    if data.splits_hash != record.splits_hash:
        yield Finding("wrong", place_of_all(rows), "the train/test splits differ from those of the run")
