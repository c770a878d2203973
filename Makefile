PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile
UV := $(BIN)/uv pip install --quiet --python $(VENV)
# Bytecode is written on first use, which is quicker than compiling all that pip installs.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/python -m pytest
TORCH := torch==2.13.0

# Other versions get only the tests that lean on them. These lean on pandas.
CORE_TESTS := $(addprefix tests/,tables/test_cells.py tables/test_front_end.py \
	tables/test_missing_cells.py tables/test_odd_cells.py tables/test_target.py tables/parquet \
	tables/text/test_ngrams.py saving/test_released_files.py test_label_slips.py \
	test_messy_tables.py)
test-pandas3: CORE_TESTS += $(addprefix tests/,tables/test_copies.py tables/test_round_trips.py \
	tables/test_unusual_rows.py estimators/test_tables.py \
	onnx_export/test_to_onnx.py::test_a_transformer_of_an_array_with_an_encoder_of_ones_own)
# These lean on scikit-learn or torch.
test-oldest: CORE_TESTS += $(addprefix tests/,pretrain/test_loop.py model/test_distribution.py \
	learn/test_ensemble.py estimators/test_scikit_learn.py test_model_selection.py \
	test_simulated_gpu.py::test_a_fit_on_apples_gpu_opens_without_one)
# And a few for each extra. matplotlib 3.8 calls pyparsing by its old names.
test-oldest: CORE_TESTS += $(addprefix tests/,inspection/test_displays.py onnx_export/test_quantiles.py \
	onnx_export/test_classes.py \
	onnx_export/test_front_end_graph.py::test_every_kind_of_column_with_missing_values_and_unseen_levels \
	tables/text/test_encoders.py::test_a_language_model_by_name_and_from_a_folder) \
	-W ignore::pyparsing.PyparsingDeprecationWarning
# Among them, these estimators share the others' code, and these slow tests judge only our own rules.
LEFT_OUT := AMCL or DAE or VIME or mixup or Regressor or improves or parallel or bad_parameter \
	or ordinary_batches or one_cell_in_a_hundred or they_give or (messy and MCL) or drawn_rows
# But every net is trained, older files are saved again, and pandas reads odd dates and times.
KEPT := apples_gpu or (they_give and True and (every_kind or format3 or format4)) \
	or (one_cell_in_a_hundred and (iso and dates or timedeltas))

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
