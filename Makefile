PYTHON ?= python3
SHARED ?= ../shared
MODELS ?= .venv/models
BIN := .venv/bin
LOWEST := .venv/lowest
BIOME ?= $(BIN)/python -m tests.support.biome
# Three at a time keep two cores busy, as many tests wait for servers.
# All run at the lowest priority, or they would starve self-training, which always does.
PYTEST := OPENBLAS_NUM_THREADS=1 nice -n 19 $(BIN)/pytest --numprocesses 3 --dist worksteal

.PHONY: demo test thorough lowest quick lint compiled install format benchmark real-models study-check default-model constraints

demo: install
	$(BIN)/resight demo $(ARGS)

test: install
	$(MAKE) --jobs 2 lint compiled
	$(PYTEST) -m "not thorough" $(ARGS)

thorough: compiled
	$(PYTEST) -m thorough $(ARGS)

# The tests, with each dependency at its lower bound. Old libraries warn about their own newer dependencies.
lowest: export NUMBA_CACHE_DIR := $(abspath $(LOWEST))/kernels
lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python tests/support/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/pip install --quiet --no-compile --constraint $(LOWEST)/constraints.txt --editable '.[dev,export]'
	$(LOWEST)/bin/python -c "from resight.appearance.warm_up import warm_up; warm_up()"
	$(subst $(BIN),$(LOWEST)/bin,$(PYTEST)) -W ignore::DeprecationWarning -m "not thorough" $(ARGS)

# For daily work: all but the tests that are marked `slow`.
quick: install
	$(MAKE) --jobs 2 lint compiled
	$(PYTEST) -m "not slow" $(ARGS)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIOME) check --error-on-warnings
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Once, before the tests start hundreds of processes that might each do it.
compiled: install
	$(BIN)/python -m compileall -q client core service
	$(BIN)/python -c "from resight.appearance.warm_up import warm_up; warm_up()"

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11+ is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would use one core for this, and would compile the libraries' own tests too.
	-$(BIN)/python -m compileall -qq -j 0 -x '/tests/' .venv/lib
	touch $@

format: install
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	$(BIOME) check --write

benchmark: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python benchmarks/speed.py $(SHARED) $(ARGS)

# Downloads the real weights, and checks the detector and the embedding against their targets.
real-models: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[export]'
	mkdir -p $(MODELS)
	$(BIN)/resight export-model facebook/detr-resnet-50 --out $(MODELS)/detr.onnx
	$(BIN)/resight export-model timm/resnet18.a1_in1k --out $(MODELS)/resnet18.onnx
	$(BIN)/python benchmarks/real_models.py $(SHARED) --detector $(MODELS)/detr.onnx --embedding $(MODELS)/resnet18.onnx $(ARGS)

study-check: install
	$(BIN)/python -m tests.support.studies .venv/study

default-model: install
	$(if $(MANIFEST),,$(error Set MANIFEST to the training manifest; docs/reference/models.md describes it))
	$(BIN)/resight train $(MANIFEST) --from near --to far --any-camera --no-check --out core/resight/appearance/cascade/default-model.npz
	$(BIN)/python -m resight.learning.supervised.default_whitening $(MANIFEST) near far

# Run this with the oldest Python that is supported, in order to pin versions that all can install.
constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/pip freeze --exclude-editable > constraints.txt
