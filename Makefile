PYTHON ?= python3
BIN := .venv/bin
# Each worker loads its own models and browser, so more of them cost memory. WORKERS=0 runs the tests in one process.
WORKERS ?= 2
PYTEST := $(BIN)/python -m pytest -n $(WORKERS) --dist loadgroup

.PHONY: run quick test install install-dev lint types

run: install
	$(BIN)/ctxlab serve $(ARGS)

quick: install-dev
	$(PYTEST) --quick $(ARGS)

test: install-dev
	$(PYTEST) $(ARGS)

install: .venv/.installed
install-dev: .venv/.installed-dev

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install -c constraints.txt -e ".[dev,langchain,pydantic-ai,openai-agents,gemini,dask,bench]"
	touch $@

lint: install-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

types: install-dev
	$(BIN)/mypy --strict -p ctxlab
