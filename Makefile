PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: run test bench hard-problems test-slurm test-lowest check-wheels reference pin

run: .venv/installed
	snakemake --cores 8

test: .venv/installed-dev
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-logo
	pytest -n 2 --dist loadfile

# DATA is a folder of the files that docs/performance.md lists. Without it, generators stand in.
bench: .venv/installed-peers
	python -m benchmarks.speed $(if $(DATA),--data "$(DATA)") $(ONLY)

hard-problems: .venv/installed
	python -m benchmarks.hard_problems

test-slurm: .venv/installed-slurm
	scripts/test_slurm.sh

# The oldest version of each dependency that pyproject.toml allows, in an environment of its own.
test-lowest: .venv/bin/uv
	rm -rf .venv/lowest
	uv venv --quiet --python "$(BIN)/python" .venv/lowest/env
	uv pip install --quiet --python .venv/lowest/env --resolution lowest-direct .
	cd .venv/lowest && env/bin/svmbench init . && env/bin/svmbench run config/quick.yaml && \
		env/bin/svmbench verify results/quick

check-wheels: .venv/bin/uv
	scripts/check_wheels.sh

reference: .venv/installed
	rm -rf results/reference reports/reference
	snakemake --cores 8 --config name=reference 'report={formats: [svg]}'

pin: .venv/bin/uv
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml -o constraints.txt

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check uv

INSTALL = "$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --compile-bytecode -c constraints.txt -e
# Numba compiles the solvers on their first use, and keeps the result.
COMPILE = "$(BIN)/python" -m compileall -q svmbench && \
	"$(BIN)/python" -c "from svmbench.solvers.registry import all_solvers; from svmbench.core.compiled import compile_all; [s.unavailable() for s in all_solvers()]; compile_all()"

.venv/installed: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) .
	$(COMPILE)
	touch $@

.venv/installed-%: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) ".[$*]"
	$(COMPILE)
	touch $@
