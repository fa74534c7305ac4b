# The solver tables of docs/performance.md:  svmbench run benchmarks/solvers.yaml
# The datasets are downloaded, or found in the folder that SVMBENCH_DATA names. It needs the extra `peers`.
name: solvers
datasets:
  # Small enough for the QP solvers, which need the whole kernel matrix.
  - {name: magic-1500, source: "uci:magic04", max_rows: 1500, C: 10, kernels: [{kind: rbf, gamma: 0.1}]}
  # Too large for them within `memory_mb`, so they stop at once.
  - {name: a9a-10000, source: "libsvm:binary/a9a", max_rows: 10000, C: 1, kernels: [{kind: rbf, gamma: 0.05}]}
  - {name: cpusmall, source: "libsvm:cpusmall", C: 10, kernels: [{kind: rbf, gamma: 0.1}]}
  # Ten classes.
  - {name: mnist-1500, source: "public:mnist-5k", max_rows: 1500, scale: maxabs, C: 10, kernels: [{kind: rbf, gamma: 0.02}]}
  # Linear, on dense and on sparse rows.
  - {name: magic-5000, source: "uci:magic04", max_rows: 5000, C: 1, kernels: [linear]}
  - {name: a9a, source: "libsvm:binary/a9a", C: 1, kernels: [linear]}
epsilon: 0.1
test_fraction: 0
splits: 1
solvers: [auto, smo, augmented-lagrangian, coordinate-descent, interior-point, osqp, subgradient,
          libsvm, intelex, thundersvm, piqp, clarabel, highs, scs, liblinear, rehline, sgd]
gaps: [1e-2, 1e-4]
limits: {seconds: 3, memory_mb: 1000}
report: {formats: [svg]}
