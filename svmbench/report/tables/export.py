from svmbench.report.export import write_numbers  # noqa: F401
