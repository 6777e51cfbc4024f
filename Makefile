# Mesa needs Python 3.12 or later. To pick one yourself: make install PYTHON=/path/to/python
PYTHON ?= $(shell for p in python3 python3.12 python3.13 python3.14 python; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null && echo $$p && break; done)
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
TRAIN := .venv/train
# llama-cpp-python compiles once, and pip keeps the wheel. Its vision library is not needed, nor what
# llama.cmake leaves out. Python compiles each module when it is first imported, if it may keep the result.
LEAN := CMAKE_ARGS="-DLLAVA_BUILD=OFF '-DCMAKE_PROJECT_llama.cpp_INCLUDE=$(CURDIR)/llama.cmake' $$CMAKE_ARGS"
PIP_INSTALL := -m pip install $(if $(PYTHONDONTWRITEBYTECODE),,--no-compile) --editable

.PHONY: install run test test-training lint benchmarks example

install: .venv/installed

.venv/installed: pyproject.toml
	@test -n "$(PYTHON)" || { echo "llmabm needs Python 3.12 or later, and none is on the PATH." >&2; exit 2; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(LEAN) $(BIN)/python $(PIP_INSTALL) ".[dev]"
	touch $@

# The first run on the default model says what it will download, and how long it will take.
.venv/examined: | .venv/installed
	$(BIN)/llmabm doctor
	touch $@

run: install $(if $(findstring --llm,$(ARGS)),,.venv/examined)
	$(BIN)/llmabm run burglary $(ARGS)

# The tests start dozens of processes. Where Python may not keep bytecode, each would compile the package.
test: install
	$(BIN)/python -m compileall -q llmabm models
	$(BIN)/pytest -n auto --dist loadfile $(ARGS)

# PyTorch is several gigabytes, and has its own environment so that `make test` shows that running needs none.
$(TRAIN)/installed: .venv/installed
	test -x $(TRAIN)/$(SCRIPTS)/python || $(BIN)/python -m venv $(TRAIN)
	$(LEAN) $(TRAIN)/$(SCRIPTS)/python $(PIP_INSTALL) ".[train]" hypothesis pytest
	touch $@

test-training: $(TRAIN)/installed
	$(TRAIN)/$(SCRIPTS)/python -m pytest tests/training/with_torch.py $(ARGS)

# Every figure in the docs, in several hours. ARGS=--list shows the jobs.
benchmarks: install
	$(BIN)/python benchmarks/run_all.py $(ARGS)

# The recording that `llmabm app --example` shows. Make it again whenever the lockdown scenario's results change.
example: install
	$(BIN)/python -m llmabm.viz.example $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy llmabm models
	$(BIN)/lint-imports
