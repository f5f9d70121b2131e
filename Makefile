PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Compiling every module takes most of an install, so those that are used are compiled when first imported.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile
# pip's arguments for torch. The default is the version that the tests run on. For Linux without CUDA:
#   make demo TORCH="torch --index-url https://download.pytorch.org/whl/cpu"
TORCH ?= torch==2.13.0
LOWEST := .venv-lowest
NEWEST := .venv-newest
LOCK := requirements-lock.txt
QUICK_TESTS := tests/io tests/data tests/cli tests/estimator tests/validation tests/nn tests/report
EXTRAS_TESTS := tests/model/test_mlflow.py tests/features/test_photographs.py tests/parallel

.PHONY: demo test promises test-newest lock test-lowest lint docs

demo: $(VENV)/.installed
	$(BIN)/driftwise demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile

# Every generated table and every method, where `make test` takes a seeded part.
promises: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadgroup --all-promises tests/promises
	$(BIN)/pytest --numprocesses auto --all-promises -m thorough

test-newest:
	$(PYTHON) -m venv --clear $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet $(TORCH)
	$(NEWEST)/bin/python -m pip install --quiet --editable ".[dev]"
	$(NEWEST)/bin/pytest --numprocesses auto --dist loadfile

# Only versions that have passed the tests are locked. Torch is left to $(TORCH).
lock: test-newest
	echo '# The versions that `make test` and `make demo` install. `make lock` writes this file.' > $(LOCK)
	$(NEWEST)/bin/python -m pip freeze --exclude-editable --exclude torch >> $(LOCK)

# Older torch comes only as a CUDA build of several GB. To take its floor too: make test-lowest TORCH=
test-lowest: $(LOWEST)/floors.txt
	$(LOWEST)/bin/python -m pip install --quiet $(or $(TORCH),$$(grep ^torch== $<))
	$(LOWEST)/bin/python -m pip install --quiet $$(grep -v ^torch== $<) --editable . hypothesis polars pytest
	$(LOWEST)/bin/pytest $(QUICK_TESTS) $(EXTRAS_TESTS)

$(LOWEST)/floors.txt: pyproject.toml
	$(PYTHON) -m venv $(LOWEST)
	sed -n '/^dependencies/,/^dev/p' $< | grep -o '[a-z0-9-]*>=[0-9.]*' | sed 's/>=/==/' > $@

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	rm -rf build/manual && mkdir -p build/manual && cp -R README.md CONTRIBUTING.md CHANGELOG.md docs build/manual
	$(BIN)/zensical build --clean --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A torch that is already there stays. If the platform lacks $(TORCH), pip chooses one in the next step.
$(VENV)/.torch: | $(BIN)/python
	$(BIN)/python -m pip show torch >/dev/null 2>&1 || $(INSTALL) $(TORCH) \
		|| echo "Could not install $(TORCH), so pip will choose a version of torch."
	touch $@

$(VENV)/.installed: pyproject.toml $(LOCK) | $(VENV)/.torch
	$(INSTALL) --constraint $(LOCK) --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml $(LOCK) | $(VENV)/.torch
	$(INSTALL) --constraint $(LOCK) --editable ".[dev]"
	touch $@ $(VENV)/.installed
