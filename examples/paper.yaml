# A paper on a new solver, from its ablation to its tables: svmbench run examples/paper.yaml
name: paper
plugins: [examples/apg.py]
datasets: # each with the parameters that the paper fixes
  - {name: breast_cancer, C: 10, kernels: [{kind: rbf, gamma: 0.03}]}
  - {name: moons, C: 1, kernels: [{kind: rbf, gamma: 1}]}
  - {name: mixture, C: 1, kernels: [{kind: rbf, gamma: 1}]}
test_fraction: 0 # an optimisation paper trains on every row
solvers:
  - {name: apg, sweep: {step: [0.5, 1], restart: [true, false]}}
  - smo
  - libsvm
  - interior-point
  - osqp
  - subgradient
gaps: [1e-2, 1e-5]
report:
  paper: {column_width: 3.25}
