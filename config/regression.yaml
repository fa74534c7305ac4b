# Support vector regression: snakemake --cores 8 --configfile config/regression.yaml
# Targets are standardised on the training rows, so C and epsilon suit any unit. Errors are in the target's own.
name: regression
datasets:
  - diabetes
  - sinc # one feature, so the report draws the fit, its tube and its support vectors
  - friedman
kernels: [linear, rbf]
epsilon: [0.02, 0.1, 0.5] # the half-width of the tube, cross-validated like C
solvers: [interior-point, osqp, smo, subgradient, libsvm]
splits: 2
gaps: [1e-2, 1e-4]
