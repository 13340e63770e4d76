PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)
NATIVE := setup.py pyproject.toml $(wildcard csrc/*.[ch] csrc/host/*.[ch] pemfc_embedded/_native/*.p[xy][dxi])

.PHONY: demo test lint clean

demo: $(VENV)/.demo
	$(BIN)/pemfc demo demo-output

test: $(VENV)/.test
	$(BIN)/pytest -n auto

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	git ls-files '*.c' '*.h' | xargs $(BIN)/clang-format --dry-run --Werror

clean:
	rm -rf $(VENV) build demo-output *.egg-info pemfc_embedded/_native/*.so

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.test: $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[test,lint]'
	touch $@ $(VENV)/.demo
