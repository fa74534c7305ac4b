"""From a dataset's entry in the config to the matrices that the solvers see.

spec → (catalogue | sources → readers → tables) → loading → dataset → splits → preprocessing
"""
