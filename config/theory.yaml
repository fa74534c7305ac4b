# A lesson in eight steps, on small 2-D data: snakemake --cores 8 --configfile config/theory.yaml
# docs/theory.md says which problem each step looks for.
name: theory
datasets:
  - {name: separable, rows: 80, C: 1, kernels: [linear]} # the hard margin, and the three losses
  - {name: twonorm, rows: 200, features: 2, C: 1, kernels: [linear]} # slacks, duality and complementarity
  - name: circles # the explicit feature map, and the kernel that gives the same model
    rows: 120
    C: 1
    kernels: [linear, {kind: monomials, degree: 2}, {kind: poly, degree: 2, gamma: 1, coef0: 0.5}]
  - name: moons
    rows: 200
    C: 10
    kernels:
      - {kind: rbf, label: rbf-wide, gamma: 0.03}
      - {kind: rbf, label: rbf-medium, gamma: 1}
      - {kind: rbf, label: rbf-narrow, gamma: 50}
  - {name: mixture, rows: 400, C: [0.01, 0.1, 1, 10, 100, 1000, 10000], kernels: [{kind: rbf, gamma: 1}]} # choosing C
test_fraction: 0.4
splits: 1
loss: [hinge, logistic, squared] # only the hinge gives a sparse alpha
solvers:
  - {name: interior-point, label: interior-point-dual, formulation: dual}
  - {name: interior-point, label: interior-point-primal, formulation: primal}
  - smo
  - newton
gaps: [1e-6]
studies:
  C: [0.01, 0.3, 100, .inf] # .inf is the hard margin, which is infeasible where the classes overlap
report: {lesson: true}
