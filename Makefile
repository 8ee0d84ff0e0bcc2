PYTHON ?= python3
BIN := .venv/bin
# mypy and import-linter follow folders, so they get links laid out as the wheel is.
TREE ?= build/lint
LOWEST ?= build/lowest
DEVICE ?= cuda

.PHONY: gpu lowest dev demo test lint

dev: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: dev
	$(BIN)/tcdf demo

test: dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal

# Checks that the CPU and the card agree, then times and profiles them.
gpu: dev
	$(BIN)/python -m benchmarks.gpu --device $(DEVICE) --night

lint: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(TREE)/tcdf && mkdir -p $(TREE)/tcdf
	ln -s $(CURDIR)/tcdf/* $(CURDIR)/flows $(CURDIR)/tasks $(TREE)/tcdf/
	cd $(TREE) && $(CURDIR)/$(BIN)/mypy --config-file $(CURDIR)/pyproject.toml --package tcdf
	cd $(TREE) && $(CURDIR)/$(BIN)/lint-imports --no-logo --config $(CURDIR)/pyproject.toml --no-cache

# The tests, with each dependency at the oldest release series that pyproject.toml allows.
lowest:
	test -x $(LOWEST)/bin/python || $(PYTHON) -m venv $(LOWEST)
	sed -nE 's/.*"([a-z][a-z0-9._-]*)(\[[a-z,-]*\])?>=([0-9.]+).*/\1==\3.*/p' pyproject.toml | grep -v setuptools > $(LOWEST)/lowest.txt
	$(LOWEST)/bin/pip install --quiet --constraint $(LOWEST)/lowest.txt --editable ".[dev]"
	$(LOWEST)/bin/pytest $(TESTS)
