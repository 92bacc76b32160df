PYTHON ?= python3
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test test-timm lint

demo: .venv/installed
	$(BIN)/fewtag demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# timm needs torchvision, which must match PyTorch, so it gets an environment of its own.
test-timm:
	$(PYTHON) -m venv .venv-timm
	.venv-timm/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 --editable ".[dev,timm]"
	.venv-timm/bin/pytest -k timm

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@
