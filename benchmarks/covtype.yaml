# The workflow on half a million rows:  svmbench run benchmarks/covtype.yaml
name: covtype
datasets:
  - {source: "libsvm:covtype.binary", scale: none, C: 32, kernels: [{kind: rbf, gamma: 32}, linear]}
test_fraction: 0.2
solvers: [smo, augmented-lagrangian, coordinate-descent, liblinear]
gaps: [1e-3]
limits: {seconds: 30}
report: {formats: [svg]}
