# Each target does its own set-up; all it needs is Python 3.11+ and a C compiler.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark

demo: .venv/built
	$(BIN)/diffstat network --example wdbc --report demo-report.html
	@echo; echo "For the plots, open $(CURDIR)/demo-report.html"

test: .venv/tested
	$(BIN)/python -m pytest

lint: .venv/tested
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint pyx/*
	$(BIN)/mypy

# Also needs micromamba, and R with glmnet. DATA names a folder of real inputs.
benchmark: .venv/built | .peers/r .peers/adelie
	for name in glasso logistic network_fit; do \
	    $(BIN)/python benchmarks/$$name.py $(if $(DATA),--data $(DATA)) || exit; \
	done

.peers/r:
	micromamba create --yes --prefix $(abspath $@) --channel conda-forge r-glassofast

# Each Python peer gets an environment of its own, as their requirements clash.
.peers/%:
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet $*

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/built: pyproject.toml setup.py $(wildcard pyx/*) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/tested: pyproject.toml | .venv/built
	$(BIN)/python -m pip install --quiet --upgrade "pip>=25.1"
	$(BIN)/python -m pip install --quiet --group dev
	touch $@
