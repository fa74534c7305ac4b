# The default experiment: snakemake --cores 8
# docs/configuration.md describes every key. The slack penalty, which some texts call gamma, is C.
name: default
seed: 0
datasets:
  - breast_cancer
  - wine
  - {name: iris, kernels: [rbf]} # a dataset may have its own kernels or C
  - digits # ten classes, and 1,350 training rows
  - {name: mixture, rows: 1400} # generated, with two features, so that its boundaries can be drawn
kernels: [linear, poly, rbf] # C, the degree and rbf's gamma are cross-validated on their default grids
solvers: [interior-point, osqp, smo, subgradient, libsvm]
splits: 2
gaps: [1e-2, 1e-4, 1e-6]
