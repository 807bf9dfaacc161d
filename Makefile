PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv/lowest

.PHONY: run test lint test-live test-clients test-lowest bench docs lock

# Pass options as in: make run ARGS="--upstream http://127.0.0.1:8080/v1"
run: .venv/installed
	@echo "For the ctxmode command in another terminal: . $(CURDIR)/$(BIN)/activate"
	@$(BIN)/ctxmode serve $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-live: .venv/installed-dev
	PYTHON=$(PYTHON) tests/live/prepare
	$(BIN)/pytest -m live tests/live $(ARGS)

test-clients: .venv/installed-dev
	tests/clients/prepare
	tests/clients/offline $(BIN)/pytest -m clients tests/clients $(ARGS)

# The tests, on the lowest version of each dependency that pyproject.toml allows.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --extra cluster \
		--output-file $(LOWEST)/versions.txt pyproject.toml
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/versions.txt \
		--editable '.[dev]'
	$(LOWEST)/bin/pytest $(ARGS)

# What the Dockerfile installs. Versions that still fit are kept, unless ARGS=--upgrade.
lock: .venv/installed-dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.14 --generate-hashes \
		--no-annotate --custom-compile-command 'make lock' --extra cluster --group build \
		--output-file requirements.lock pyproject.toml $(ARGS)

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

docs: .venv/installed-dev
	$(BIN)/python scripts/reference.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "ctxmode needs Python 3.14 or later. Try: make PYTHON=python3.14")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv ..."
	@$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv, with the development tools ..."
	@$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed
