PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-all lint bench

demo: $(VENV)/core.installed
	@rm -rf build/demo
	@$(BIN)/lakegate demo build/demo

test: $(VENV)/dev.installed
	$(BIN)/pytest -n auto -m "not slow"

test-all: $(VENV)/all.installed
	EVERY_FAULT_AT_EVERY_STEP=1 $(BIN)/pytest -n auto --dist loadfile

lint: $(VENV)/all.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/all.installed
	$(BIN)/python benchmarks/speed

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

EXTRAS_core :=
EXTRAS_dev := [dev,ui]
EXTRAS_all := [dev,all,ci]

$(VENV)/%.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	@$(BIN)/python -m compileall -q src
	@touch $@
