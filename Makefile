PYTHON ?= python3
BIN := .venv/bin
# BLAS threads would spin on the other workers' cores.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: demo test test-slow lint benchmark

demo: $(BIN)/irtjax
	$(BIN)/irtjax report examples/exam.csv --key examples/exam.key.csv --omitted - --out report.html

test: .venv/dev-tools
	$(PYTEST)

test-slow: .venv/dev-tools
	$(PYTEST) -m slow

lint: .venv/dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(BIN)/irtjax
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/irtjax: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/dev-tools: $(BIN)/irtjax
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@
