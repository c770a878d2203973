PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile
UV := $(BIN)/uv pip install --quiet --python $(VENV)
# Bytecode is written on first use, which is quicker than compiling all that pip installs.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python -m pytest
TORCH := torch==2.13.0

# The core's tests that lean on pandas.
CORE_TESTS := $(addprefix tests/,tables saving/test_released_files.py \
	estimators/test_tables.py test_label_slips.py test_messy_tables.py \
	test_model_selection.py onnx_export/test_classes.py onnx_export/test_quantiles.py)
# Those that lean on scikit-learn or torch.
test-oldest: CORE_TESTS += $(addprefix tests/,pretrain/test_loop.py model learn/test_ensemble.py \
	estimators/test_scikit_learn.py test_simulated_gpu.py)
# And a few for each extra. matplotlib 3.8 calls pyparsing by its old names.
test-oldest: CORE_TESTS += $(addprefix tests/,inspection/test_displays.py \
	onnx_export/test_front_end_graph.py::test_every_kind_of_column_with_missing_values_and_unseen_levels) \
	-W ignore::pyparsing.PyparsingDeprecationWarning
# Among them, these estimators share the others' code, and these slow tests judge only our own rules.
LEFT_OUT := AMCL or DAE or VIME or mixup or Regressor or improves or parallel or text_is_told \
	or bad_parameter or no_pool_merges or do_not_flatter or chosen_rows or student_follows \
	or pool_teaches or reads_no_more or ordinary_batches or incomplete_rows or true_columns \
	or fair_samples or without_room or one_cell_in_a_hundred or they_give
test-oldest: LEFT_OUT += or no_file_holds
test-pandas3: LEFT_OUT += or language_model_by_name
# But every net is trained, every older file is saved again, and pandas reads odd dates and times.
KEPT := apples_gpu or (they_give and True) or (one_cell_in_a_hundred and (dates or timedeltas))

.PHONY: demo docs test test-oldest test-pandas3 lint

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.dev
	$(PYTEST) --numprocesses auto --maxprocesses 4 --dist worksteal

# Afresh, since Sphinx repeats no warning for a page that has not changed.
docs: $(VENV)/.dev
	rm -rf site docs/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site

# Other versions lie in folders that go first on the path, where the newer ones' plugins would not load.
# Hypothesis would parse all their source for constants, unless the folder is named site-packages.
test-oldest test-pandas3: test-%: $(VENV)/%/site-packages $(VENV)/.dev
	PYTHONPATH=$(abspath $<) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTEST) -p no:cacheprovider \
		$(CORE_TESTS) -k "$(KEPT) or not ($(LEFT_OUT))"

$(VENV)/oldest/site-packages: $(VENV)/.uv pyproject.toml
	rm -rf $(@D)
	$(UV) --target $@ $$($(BIN)/python .ci/oldest.py core onnx plot text)

# The oldest ONNX packages must suit the newest torch too.
$(VENV)/pandas3/site-packages: $(VENV)/.uv pyproject.toml
	rm -rf $(@D)
	$(UV) --no-deps --target $@ "pandas>=3,<4" $$($(BIN)/python .ci/oldest.py onnx)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(VENV)/.uv: $(VENV)/.torch
	$(PIP) uv
	touch $@

# On Linux the default torch brings gigabytes of CUDA. So without a GPU take the CPU build from pip's
# own sources, or else through uv, which knows where PyTorch keeps it, and only failing that the default.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
ifeq ($(shell uname)$(shell nvidia-smi --list-gpus 2>/dev/null | grep ^GPU),Linux)
	$(PIP) --no-deps $(TORCH)+cpu 2>/dev/null \
		|| { $(PIP) uv && $(UV) --no-deps --torch-backend cpu $(TORCH); } \
		|| $(PIP) --no-deps $(TORCH)
endif
	touch $@

$(VENV)/.demo: $(VENV)/.torch pyproject.toml
	$(PIP) --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.uv pyproject.toml
	$(UV) --editable ".[dev]"
	touch $@
