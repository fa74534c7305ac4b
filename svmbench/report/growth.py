from svmbench.report.statistics import HOW_FITTED, growth_exponents  # noqa: F401
