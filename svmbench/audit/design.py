"""To go."""

from svmbench.audit.findings import problem_of as problem_of
from svmbench.experiment.records.rows import PARAMETERS as PARAMETERS
