PYTHON ?= python3
# Tests mostly wait, so more processes than cores pay off. The test cluster has users for eight.
PROCESSES ?= 4
BIN := .venv/bin
# No cache, so that nothing outside the checkout changes.
INSTALL := $(BIN)/pip install --quiet --no-cache-dir --disable-pip-version-check -c requirements.lock

.PHONY: run demo test soak lint format bench cluster cluster-down migration lock

## Serve the portal on loopback.
run: .venv/run.installed
	$(BIN)/batchdeck serve

## Serve a throw-away portal with sample people, jobs and templates.
demo: .venv/run.installed
	$(BIN)/batchdeck demo $(ARGS)

## Run the tests. Those that need the test cluster or Chromium join in when these are there.
test: .venv/dev.installed
	$(BIN)/pytest --numprocesses $(PROCESSES) $(ARGS)

## Run the tests that take long, or need Caddy, Node.js 26 or bubblewrap. They restart the test cluster's daemons.
soak: .venv/soak.installed
	$(BIN)/pytest tests/soak $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/shellcheck -x .ci/run testcluster/testcluster

format: .venv/dev.installed
	$(BIN)/ruff format
	$(BIN)/ruff check --fix

## Time the portal against plain ssh, on the test cluster.
bench: .venv/dev.installed
	$(BIN)/python -m benchmarks $(ARGS)

## Start a real Slurm on loopback. Needs root, on a host that you can throw away.
cluster:
	testcluster/testcluster up

cluster-down:
	testcluster/testcluster down

## Draft a migration from the models: make migration NAME="add job notes"
migration: .venv/dev.installed
	$(BIN)/python migrations/new.py "$(NAME)"
	$(BIN)/ruff format --quiet migrations

lock: .venv/dev.installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile pyproject.toml --extra soak --universal --python-version 3.15 \
		--no-header --no-annotate --quiet -o requirements.lock

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 15) or sys.exit("Batchdeck needs Python 3.15 or later. Name one: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/run.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) -e .
	@touch $@

.venv/dev.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) -e '.[dev]'
	@touch $@ .venv/run.installed

.venv/soak.installed: pyproject.toml requirements.lock | $(BIN)/pip
	$(INSTALL) -e '.[soak]'
	@touch $@ .venv/dev.installed .venv/run.installed
