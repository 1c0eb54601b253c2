#!/usr/bin/env bash
# lint.sh BUILD PYTHON: formatters and linters on all code, and the type checker on Python that is not a test.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$1
python=$2

scripts/format.sh --dry-run --Werror
"$python" -m ruff format --check
"$python" -m ruff check
"$python" -m mypy
checkstyle -c fiji/checkstyle.xml fiji/voxmill tests/java
"$python" scripts/layers.py "$build"
"$python" scripts/tidy.py "$build"
