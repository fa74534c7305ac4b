from svmbench.report.ranking import HOW_RANKED, ranking_numbers  # noqa: F401
