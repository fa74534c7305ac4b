# The two studies, in a few minutes: snakemake --cores 8 --configfile config/scaling.yaml
name: scaling
datasets:
  - {name: ringnorm, rows: 43000}
kernels: [linear, {kind: rbf, gamma: scale}]
C: 1
solvers: [interior-point, osqp, smo, libsvm]
splits: 1
gaps: [1e-4]
limits: {seconds: 10}
studies:
  # Time and memory against the training rows. With the linear kernel the interior-point method starts behind
  # both kinds of SMO and overtakes them. With rbf, it and OSQP run out of time and then of memory.
  sizes: [125, 500, 2000, 8000, 32000]
  C: [0.001, 0.01, 0.1, 1, 10] # time, margin and sparsity along C
  gap: 1e-4
