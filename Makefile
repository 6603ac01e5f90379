# Every target does its own set-up. PYTHON names the interpreter, and ARGS passes options on.
PYTHON ?= python3
VENV ?= .venv
PINS ?= pins.txt
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint $(PINS)

.PHONY: demo test lint bench pins floors

demo: $(VENV)/.has-somwatch
	@sh scripts/install-programs.sh redis
	$(BIN)/somwatch demo $(ARGS)

# The tests start dozens of processes, which must neither each compile the source nor spin in idle BLAS threads.
test: export PYTHONDONTWRITEBYTECODE :=
test: export OPENBLAS_THREAD_TIMEOUT := 4
test: $(VENV)/.has-dev
	@sh scripts/install-programs.sh git redis mosquitto chromium-headless prometheus promtool alertmanager
	@$(BIN)/python -m tests.compile
	$(BIN)/python -m pytest -p tests.scheduling --numprocesses 4 --no-loadscope-reorder $(ARGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-dev $(VENV)/.has-bench
	@sh scripts/install-programs.sh redis chromium-headless
	$(BIN)/python -m benchmarks $(ARGS)

# The tests again, with each dependency at the lowest version that pyproject.toml allows.
floors: $(VENV)/floors.txt
	$(MAKE) test VENV=$(VENV)/floors PINS=$<

$(VENV)/floors.txt: pyproject.toml | $(BIN)/pip
	@sed -nE 's/.*"([a-z-]+)(\[[a-z]+\])?>=([0-9.]+)".*/\1==\3/p' $< > $@

# Needs uv. Existing pins stay unless ARGS=--upgrade.
pins:
	uv pip compile pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file pins.txt $(ARGS)

$(VENV)/.has-somwatch: pyproject.toml $(PINS) | $(BIN)/pip
	@echo "Installing somwatch and its pinned dependencies into $(VENV)"
	@$(INSTALL) pip --editable .
	@touch $@

$(VENV)/.has-dev $(VENV)/.has-bench: $(VENV)/.has-%: $(VENV)/.has-somwatch
	@echo "Installing the $* group of pyproject.toml into $(VENV)"
	@$(INSTALL) --group $*
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("somwatch needs Python 3.11 or newer. Name one, as in: make demo PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/install-programs.sh venv
	$(PYTHON) -m venv $(VENV)
