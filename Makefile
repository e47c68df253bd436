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
	touch $@

.venv/extras-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[train,review,cluster,dev]"
	touch $@
