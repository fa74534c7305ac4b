"""Moved to `svmbench.core.model`."""

from svmbench.core.model import class_scores as class_scores
from svmbench.core.model import winners as winners
from svmbench.core.task import pair_rows as pair_rows
