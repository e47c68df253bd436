PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
BASE_TESTS := tests/folds tests/formats tests/observing tests/survey tests/tables tests/drawing \
	tests/cli/test_info.py tests/test_no_trace.py --ignore tests/survey/test_dask.py

.PHONY: demo docs test test-lowest

demo: .venv/base-installed
	$(BIN)/psrvet demo

docs: .venv/extras-installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --nitpicky --fresh-env docs site

# The tests run on kernels with bounds checks; one of them compares the other builds with that.
test: docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/build_kernels.py
	$(BIN)/python tools/build_kernels.py --checked
	PSRVET_KERNELS=checked $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# The base install, from a wheel built without the system's compiler, with each dependency at its
# declared lower bound. It lives inside .venv, so it waits until that is made.
test-lowest: | $(BIN)/python
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tools/lowest_versions.py > $(LOWEST)/pins.txt
	PATH=$(abspath $(LOWEST)/bin) CC= $(LOWEST)/bin/pip install --quiet -c $(LOWEST)/pins.txt .
	$(LOWEST)/bin/python -W error::UserWarning -c "import psrvet.folds.kernels"
	$(LOWEST)/bin/psrvet demo -o $(LOWEST)/demo
	$(LOWEST)/bin/pip install --quiet -c $(LOWEST)/pins.txt \
		astropy fastapi httpx hypothesis onnx pandas psutil pytest pytest-xdist scipy uvicorn
	$(LOWEST)/bin/pytest -n 2 --dist loadfile $(BASE_TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/extras-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[train,plots,review,cluster,dev]"
	$(BIN)/python -m compileall -q src
	touch $@
