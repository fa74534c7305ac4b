"""svmbench's estimators beside their peers, at equal certified gap. benchmarks/solvers.yaml compares the solvers."""
