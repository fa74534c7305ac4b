# Two dual objectives from the literature: svmbench run examples/published.yaml
# LIBSVM's FAQ gives 100.8773 for heart, and the ThunderSVM paper (Wen and others, 2018) 15885.85 for w8a.
name: published
datasets:
  - {name: heart, source: "libsvm:heart_scale", scale: none, C: 1, kernels: [{kind: rbf, gamma: 0.07692307692307693}]}
  - {name: w8a, source: "libsvm:binary/w8a", scale: none, C: 16, kernels: [{kind: rbf, gamma: 0.03125}]}
test_fraction: 0
solvers: [smo]
gaps: [1e-7]
limits: {seconds: 60}
