PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
TORCH := torch==2.13.0

.PHONY: demo test lint

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.dev
	$(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# On Linux the default torch brings gigabytes of CUDA. So take the CPU build from pip's own sources,
# or else through uv, which knows where PyTorch keeps it, and only failing that the default.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	$(PIP) --no-deps $(TORCH)+cpu 2>/dev/null \
		|| { $(PIP) uv && $(BIN)/uv pip install --python $(VENV) --no-deps --torch-backend cpu $(TORCH); } \
		|| $(PIP) --no-deps $(TORCH)
	touch $@

$(VENV)/.demo: $(VENV)/.torch pyproject.toml
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.torch pyproject.toml
	$(PIP) --editable ".[dev]"
	touch $@
