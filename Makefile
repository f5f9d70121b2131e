PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
TORCH := torch==2.13.0
LOWEST := .venv-lowest
QUICK_TESTS := tests/io tests/data tests/cli tests/estimator tests/model_selection tests/nn tests/report

.PHONY: demo test test-lowest lint

demo: $(VENV)/.installed
	$(BIN)/driftwise demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

# Older torch comes only as a CUDA build of several GB. To take its floor too: make test-lowest TORCH=
test-lowest: $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet $(or $(TORCH),$$(grep ^torch== $<)) $$(grep -v ^torch== $<) \
		--editable . hypothesis polars pytest
	$(LOWEST)/bin/pytest $(QUICK_TESTS)

$(LOWEST)/floors.txt: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies/,/^]/s/ *"\(.*\)>=\(.*\)",/\1==\2/p' $< > $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(TORCH) --editable ".[dev]"
	touch $@ $(VENV)/.installed
