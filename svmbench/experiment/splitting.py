"""A dataset with its train/test splits, and samples of their training rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from svmbench.config.sections import Sampling
from svmbench.data.dataset import Dataset
from svmbench.data.splits import Split, make_splits, sample_rows
from svmbench.files import array_digest


@dataclass(frozen=True)
class SplitData:
    dataset: Dataset
    sampling: Sampling

    @cached_property
    def splits(self) -> list[Split]:
        count = self.sampling.split_count(len(self.dataset.labels))
        return make_splits(self.dataset, count, self.sampling.test_fraction, self.sampling.seed)

    @property
    def splits_hash(self) -> str:
        return array_digest(rows for split in self.splits for rows in (split.train, split.test))

    def training_rows(self, split: int, most: int | None = None, least_per_class: int = 1) -> np.ndarray:
        """A split's training rows, or a stratified sample of them. A smaller sample lies within a larger."""
        rows = self.splits[split].train
        return sample_rows(self.dataset, rows, most, [self.sampling.seed, split, len(rows)], least_per_class)
