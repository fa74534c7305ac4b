"""The schema of a config, and loading it."""
