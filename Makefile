PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint benchmark

demo: $(BIN)/irtjax
	$(BIN)/irtjax report examples/exam.csv --key examples/exam.key.csv --omitted - --out report.html

# BLAS threads would spin on the other workers' cores.
test: .venv/dev-tools
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-slow: .venv/dev-tools
	$(BIN)/pytest -q -m slow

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
