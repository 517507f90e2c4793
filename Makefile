PYTHON ?= python3
BIN := .venv/bin
# maturin and the scripts' `#!/usr/bin/env python3` find the environment through these.
export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
# As pip does. Where Python may not cache bytecode, each command would otherwise start three times as slowly.
export UV_COMPILE_BYTECODE := 1

.PHONY: build demo test lint test-wheel fuzz bench fixtures normalize-fixture

build: .venv/installed
	$(BIN)/maturin develop --release --uv --quiet
	$(BIN)/python -m compileall -q pyspatial

demo: build
	$(BIN)/pyspatial demo --out demo-out

test: build .venv/group-test
	cargo test --release --quiet --package pyspatial-core
	$(BIN)/pytest -q

lint: build .venv/group-test .venv/group-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	cargo fmt --check
	cargo clippy --release --quiet --all-targets -- --deny warnings

test-wheel: build
	scripts/test_wheel.sh

# Needs cargo-fuzz. TARGET is depth or text.
fuzz:
	RUSTC_BOOTSTRAP=1 cargo fuzz run --fuzz-dir rust/fuzz --sanitizer none $(TARGET) -- -max_total_time=300

bench: build .venv/group-bench
	$(BIN)/python -m benchmarks $(ARGS)

fixtures: build .venv/group-test
	for script in fixtures/make_*.py fixtures/pack_demo.py; do $(BIN)/python $$script || exit; done

normalize-fixture: build
	./scripts/prepare_stereo_imu_sequence.py --manifest manifests/stereo_imu_fixture_normalization.json

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'maturin>=1.9.4,<2' uv
	touch $@

.venv/group-%: .venv/installed
	$(BIN)/uv pip install --quiet --group $*
	touch $@
