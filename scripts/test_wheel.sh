#!/usr/bin/env bash
# The wheel with no extras and the oldest libraries that it declares. Run it as `make test-wheel`.
set -euo pipefail
checkout=$PWD
cd "$(mktemp -d)"
trap 'rm -rf "$PWD"' EXIT

(cd "$checkout" && maturin build --release --quiet --out "$OLDPWD")
uv venv --quiet env
uv pip install --quiet --python env --resolution lowest-direct -r "$checkout/pyproject.toml"
uv pip install --quiet --python env ./*.whl
env/bin/pyspatial demo

uv pip freeze --quiet --python env | grep -E '^(numpy|polars)==' > oldest.txt
uv pip install --quiet --python env --constraints oldest.txt --group "$checkout/pyproject.toml:test"
env/bin/pytest -q -p no:cacheprovider "$checkout"/tests/{core,tables,datasets,scoring}
