PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test install install-dev lint types

run: install
	$(BIN)/ctxlab serve $(ARGS)

test: install-dev
	$(BIN)/python -m pytest $(ARGS)

install: .venv/.installed
install-dev: .venv/.installed-dev

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev,langchain,gemini,dask,bench]"
	touch $@

lint: install-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

types: install-dev
	$(BIN)/mypy --strict -p ctxlab
