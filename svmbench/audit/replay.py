"""Rebuilding the problems of a results folder from its manifest and the data, in order to check it."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from svmbench.config.loading import parse_config
from svmbench.config.schema import Config
from svmbench.data.loading import load_dataset
from svmbench.data.spec import DatasetSpec, is_url
from svmbench.errors import InputError
from svmbench.experiment.design import Design
from svmbench.experiment.jobs import Choice
from svmbench.experiment.ownership import ORIGINALS
from svmbench.experiment.problems import Instance
from svmbench.experiment.provenance import LOCATIONS
from svmbench.experiment.records import Results
from svmbench.experiment.records.rows import PARAMETERS
from svmbench.experiment.splitting import SplitData


class Replay:
    """Files are looked for in `folders`, in the project folder, and where the run itself found them.

    It runs no solver and loads no plugin; a custom kernel must have been registered before `instance`.
    """

    def __init__(self, results: Results, folders: Sequence[Path] = ()) -> None:
        self.results = results
        self._folders = [*folders, results.folder.absolute().parents[1], Path.cwd()]
        self._data: dict[str, SplitData] = {}

    @cached_property
    def config(self) -> Config:
        return parse_config(self.results.manifest.config)

    def locate(self, public: str) -> str:
        """Where a file, folder or URL that the manifest names is now."""
        original = self._originals.get(public)
        if is_url(public):
            return original or public
        places = [folder / name for folder in self._folders for name in (public, Path(public).name)]
        # A file of the same name elsewhere must not hide the one that the run read.
        places.insert(2 * (len(self._folders) - 2), Path(original or self._folders[-2] / public))
        if found := next((place for place in places if place.exists()), None):
            return str(found)
        raise InputError(f"{public} is needed, but it is not in {self._folders[0]}.")

    def data(self, dataset: str) -> SplitData:
        """The dataset, read afresh from its source. Only the last one asked for is kept in memory."""
        if dataset not in self._data:
            spec = self.spec(dataset)
            self._data = {dataset: SplitData(load_dataset(spec, self.config.seed), self.design(dataset).sampling)}
        return self._data[dataset]

    def design(self, dataset: str) -> Design:
        if dataset not in self._designs:
            raise InputError(f"The manifest's config has no dataset called {dataset!r}.")
        return self._designs[dataset]

    def spec(self, dataset: str) -> DatasetSpec:
        spec = self.design(dataset).dataset.spec
        return spec.model_copy(update={key: self.locate(at) for key in LOCATIONS if (at := getattr(spec, key))})

    def instance(self, row: Mapping[str, Any]) -> Instance:
        """The task and the test rows behind a row of runs.csv that has a C."""
        parameters = {name: row[name] for name in PARAMETERS if not math.isnan(row[name])}
        kind = self.design(row["dataset"]).grid(row["kernel"]).kernel.kind
        choice = Choice(split=int(row["split"]), loss=row["loss"], kind=kind, balanced=row["balanced"], **parameters)
        return Instance.of(self.data(row["dataset"]), choice)

    @cached_property
    def _designs(self) -> dict[str, Design]:
        return Design.each(self.config)

    @cached_property
    def _originals(self) -> dict[str, str]:
        path = self.results.folder / ORIGINALS
        return json.loads(path.read_bytes()) if path.exists() else {}
