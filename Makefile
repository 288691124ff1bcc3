PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-full test-install lint benchmark docs install minio

run: install
	$(BIN)/sketchdist run jobs/train_gen.yaml $(ARGS)

test: install minio
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not full" $(ARGS)

test-full: install minio
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

# From a wheel, or with FROM=git from this repository's URL, into a new environment outside the checkout.
test-install: install
	tests/installed.sh $(FROM)

benchmark: install
	$(BIN)/python benchmarks/everything.py $(ARGS)

docs: install
	$(BIN)/python docs/make_settings.py > docs/settings.md

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	DS_BUILD_OPS=0 $(BIN)/python -m pip install -e '.[dev]'
	touch $@

# MinIO, for the S3 tests, comes from conda-forge. Without it they are skipped, and say so.
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)
minio: install
	@command -v minio >/dev/null || test -x .venv/minio/bin/minio \
		|| { test -n "$(CONDA)" && "$(CONDA)" create -q -y -p "$(CURDIR)/.venv/minio" --override-channels -c conda-forge minio-server; } \
		|| echo "MinIO was not installed: that needs micromamba, mamba or conda. The S3 tests will be skipped."
