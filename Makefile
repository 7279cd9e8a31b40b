# Each target sets up what it needs in a virtual environment, and touches nothing outside it
# but node_modules.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: example test test-oldest test-newest test-warehouses lint docs benchmark

example: $(VENV)/.core
	$(BIN)/pellucid fit examples/synthetic_loans.csv --target defaulted \
		--set 'special_values.months_since_arrears=[-7]'

# Without Node, the tests that need it skip.
test: $(VENV)/.test $(if $(shell command -v npm),node_modules/.package-lock.json)
	$(BIN)/python $(PYTEST) $(ARGS)

# The floors go in as constraints, so that no test tool can lift one unnoticed.
test-oldest: $(VENV)/.uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(VENV)/oldest
	$(BIN)/uv pip compile --quiet --python $(VENV)/oldest --resolution lowest-direct --no-deps \
		--extra dask --extra formats --extra onnx pyproject.toml > $(VENV)/oldest/floors.txt
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest --constraint $(VENV)/oldest/floors.txt --editable '.[test]'
	NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES= NUMBA_CACHE_DIR=$(abspath $(VENV))/oldest/kernels \
		$(VENV)/oldest/bin/python $(PYTEST) $(ARGS)

test-newest: $(VENV)/.uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON) $(VENV)/newest
	$(BIN)/uv pip install --quiet --python $(VENV)/newest --upgrade --editable '.[test]'
	NUMBA_BOUNDSCHECK=1 $(VENV)/newest/bin/python $(PYTEST) $(ARGS)

# MariaDB's server and Java must be installed. ENGINES='mysql' needs MySQL's own server.
ENGINES ?= mariadb spark
test-warehouses: $(VENV)/.test $(VENV)/.warehouses
	PELLUCID_TEST_WAREHOUSES='$(ENGINES)' $(BIN)/python -m pytest tests/export $(ARGS)

lint: $(VENV)/.lint node_modules/.package-lock.json
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: $(VENV)/.docs
	rm -rf build/pages && mkdir -p build/pages
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env --conf-dir docs build/pages build/reference
	@echo "The API reference is at build/reference/index.html"

benchmark: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

benchmark-%: $(VENV)/.bench
	$(BIN)/python -m benchmarks.$* $(ARGS)

node_modules/.package-lock.json: package-lock.json
	npm ci --silent --ignore-scripts --no-audit

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	@touch $@

$(VENV)/.core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs $(VENV)/.bench $(VENV)/.warehouses: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
