PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint docs validate validate-quick benchmark benchmark-quick

example: .venv/.installed
	$(BIN)/finecal example --out example-results

test: .venv/.installed-dev
	$(BIN)/pytest -q --numprocesses logical --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/mkdocs build --strict

validate: .venv/.installed-dev
	$(BIN)/python -m validation

validate-quick: .venv/.installed-dev
	$(BIN)/python -m validation --quick

benchmark: .venv/.installed-dev
	$(BIN)/python -m benchmarks

benchmark-quick: .venv/.installed-dev
	$(BIN)/python -m benchmarks --quick

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
