# Needs only make and Python 3.12 or later. Choose another Python with `make demo PYTHON=python3.13`.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 2
BIN := $(VENV)/bin
ONE_THREAD := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: help demo test lint lab notebooks docs install install-dev

help:
	@echo "make demo       calibrate a simulated exam and write its report to demo/"
	@echo "make test       run the tests"
	@echo "make lint       check style, types and the layers of imports"
	@echo "make lab        open the course in JupyterLab"
	@echo "make notebooks  run the lessons and their solutions, and store their output"
	@echo "make docs       build the manual as a site in build/site/"

demo: install
	$(BIN)/irtempo fit data/exam.csv --out demo --seed 1 --time-allowed 1800 --title "A simulated exam"

test: install-dev
	$(ONE_THREAD) $(BIN)/pytest -n $(WORKERS) --dist loadgroup $(PYTEST_ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lab: $(VENV)/.installed-lab
	$(BIN)/jupyter-lab notebooks $(LAB_ARGS)

notebooks: install-dev
	$(ONE_THREAD) $(BIN)/python notebooks/run.py --store --workers $(WORKERS) $(LESSONS)

SITE ?= build/site
docs: install-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs $(WORKERS) --conf-dir docs . $(SITE)
	@echo "Open $(SITE)/index.html"

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing irtempo into $(VENV); the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing irtempo and its test tools into $(VENV); the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $(VENV)/.installed $@

$(VENV)/.installed-lab: pyproject.toml | $(BIN)/pip
	@echo "Installing irtempo and JupyterLab into $(VENV); the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[lab]'
	@touch $(VENV)/.installed $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || { \
		echo "irtempo needs Python 3.12 or later, and '$(PYTHON)' is $$($(PYTHON) --version 2>/dev/null || echo missing)."; \
		echo "Install a newer one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12"; \
		exit 1; } >&2
	$(PYTHON) -m venv $(VENV)
