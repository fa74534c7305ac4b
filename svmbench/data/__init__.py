"""From a dataset's entry in the config to the matrices that the solvers see.

spec → (catalogue | sources → readers → tables) → loading → dataset → splits → preprocessing

`new_rows` reads rows to predict in the way that the training rows were read.
"""
