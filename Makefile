PYTHON ?= python3
BIN := .venv/bin
# vLLM pins its own torch, which our constraints would replace.
PINS = $$($(BIN)/pip show --quiet vllm >/dev/null 2>&1 || echo -c constraints.txt)

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/llmattack run

test: .venv/installed-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/commands.py > docs/commands.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet $(PINS) -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet $(PINS) -e '.[dev]'
	touch $@ .venv/installed
