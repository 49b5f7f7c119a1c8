PYTHON ?= python3
VENV ?= .venv
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)

.PHONY: demo test test-all lint bench

demo: $(VENV)/core.installed
	@rm -rf build/demo
	@$(BIN)/lakegate demo build/demo

test: $(VENV)/dev.installed
	$(BIN)/pytest -n auto -m "not slow"

test-all: $(VENV)/all.installed
	THOROUGH=1 $(BIN)/pytest -n auto --dist loadfile

lint: $(VENV)/all.installed $(VENV)/mypy/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(VENV)/mypy/$(SCRIPTS)/mypy --python-executable $(BIN)/python
	$(BIN)/lint-imports

bench: $(VENV)/all.installed
	$(BIN)/python benchmarks/speed

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

# mypy has an environment of its own, because it and dbt need different versions of pathspec.
$(VENV)/mypy/installed: | $(VENV)/pyvenv.cfg
	$(PYTHON) -m venv $(VENV)/mypy
	$(VENV)/mypy/$(SCRIPTS)/python -m pip install --quiet "mypy>=2"
	@touch $@

EXTRAS_core :=
EXTRAS_dev := [dev,ui]
EXTRAS_all := [dev,all,ci]

$(VENV)/%.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	@$(BIN)/python -m compileall -q src
	@touch $@
