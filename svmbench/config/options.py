"""A DatasetSpec from the options of a command."""

from svmbench.config.loading import spec_from_options as spec_from_options
