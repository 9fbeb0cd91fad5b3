PYTHON ?= python3
BIN := .venv/bin
# Each worker loads its own models and browser, so more of them cost memory. WORKERS=0 runs the tests in one process.
WORKERS ?= 2
PYTEST := $(BIN)/python -m pytest -n $(WORKERS) --dist loadgroup

EXTRAS := dev,langchain,pydantic-ai,openai-agents,gemini,dask,bench
# PyPI's torch for Linux brings about 3 GB of CUDA libraries, which are of no use without an NVIDIA GPU.
CPU_TORCH := $(if $(filter Linux,$(shell uname)),$(if $(shell command -v nvidia-smi),,yes))
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: run quick test install install-dev lint types constraints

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
ifneq ($(CPU_TORCH),)
	$(BIN)/python -m pip install -c constraints.txt --index-url $(TORCH_INDEX) --no-deps --retries 0 --timeout 15 torch \
		|| echo "The CPU build of torch could not be fetched, so PyPI's larger build is installed."
endif
	$(BIN)/python -m pip install -c constraints.txt -e .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/python -m pip install -c constraints.txt -e ".[$(EXTRAS)]"
	touch $@

lint: install-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache

types: install-dev
	$(BIN)/mypy --strict -p ctxlab

# Pins the newest versions that pyproject.toml allows. GPU libraries depend on the machine, so torch chooses those.
constraints:
	$(PYTHON) -m venv --clear build/constraints
	build/constraints/bin/python -m pip install -e ".[$(EXTRAS)]" $(ARGS)
	{ echo "# The versions that the tests run against. Made by \`make constraints\`."; \
	  build/constraints/bin/python -m pip list --format=freeze --exclude-editable --exclude pip \
	  | sed -E 's/\+.*//; /^(nvidia|cuda|triton)/d'; } > constraints.txt
