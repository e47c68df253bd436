PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

demo: .venv/base-installed
	$(BIN)/psrvet demo

test: .venv/extras-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/extras-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[train,review,cluster,dev]"
	$(BIN)/python -m compileall -q src
	touch $@
