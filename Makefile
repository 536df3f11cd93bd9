PYTHON ?= python3
BIN := .venv/bin

.PHONY: install install-gpu install-media demo test lint bench faults

install: .venv/installed

install-gpu: .venv/installed-cuda

install-media: .venv/installed-media

demo: install
	$(BIN)/floorjax demo --out=out/demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/installed-dev .venv/installed-media
	$(BIN)/python -m benchmarks --out=$(or $(OUT),out/bench.json) $(FLAGS)

faults: .venv/installed-dev
	FLOORJAX_KILLS=12 $(BIN)/pytest --capture=no -k killed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[$*]'
	touch $@ .venv/installed
