PYTHON ?= python3
TORCH ?= torch==2.13.0
LOWEST_TORCH ?= torch
BIN := .venv/bin

.PHONY: demo test lint docs commands test-plain test-lowest test-timm

demo: .venv/plain
	$(BIN)/fewtag demo

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/mkdocs build --strict

commands: .venv/installed
	$(BIN)/python .ci/command_pages.py

test-plain:
	$(PYTHON) .ci/plain_install.py

# Each dependency at its lower bound. LOWEST_TORCH=torch==VERSION exempts PyTorch, which is large.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	grep -oE '"[a-z0-9-]+(\[data\])?>=[0-9.]+' pyproject.toml | sed -E 's/"|\[data\]//g; s/>=/==/' \
		| grep -vE '^(hatchling$(if $(findstring =,$(LOWEST_TORCH)),|torch))=' > .venv-lowest/bounds.txt
	.venv-lowest/bin/pip install --quiet -c .venv-lowest/bounds.txt "$(LOWEST_TORCH)" --editable ".[dev]"
	.venv-lowest/bin/pytest $(TESTS)

# timm needs torchvision, which must match PyTorch, so it gets an environment of its own.
test-timm:
	$(PYTHON) -m venv .venv-timm
	.venv-timm/bin/pip install --quiet torch==2.14.1 torchvision==0.29.1 --editable ".[dev,timm]"
	.venv-timm/bin/pytest -k timm

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[dev]"
	touch $@
