PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
PYTEST = OMP_NUM_THREADS=1 pytest -n 2 --dist loadfile

.PHONY: install demo test test-slow test-gpu lint benchmark

install: $(VENV)/installed

# conda.yaml holds the pins, so that `make` and `mlflow run` use the same versions.
$(VENV)/installed: pyproject.toml conda.yaml
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV)
	sed -n 's/^ *- \(.*==.*\)/\1/p' conda.yaml > $(VENV)/pins.txt
	$(VENV)/bin/pip install --quiet --constraint $(VENV)/pins.txt --editable '.[dev]'
	touch $@

demo: install
	mlflow run . --env-manager local

test: install
	$(PYTEST) -m 'not slow and not gpu'

test-slow: install
	$(PYTEST) -m slow

test-gpu: install
	pytest -m gpu

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

benchmark: install
	python -m benchmarks.gpu
