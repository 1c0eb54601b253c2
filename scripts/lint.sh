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

# Kernels are compiled three times; checking the portable form is enough.
mkdir -p "$build/lint"
"$python" - "$build" <<'PYTHON'
import json, sys
commands = json.load(open(f"{sys.argv[1]}/compile_commands.json"))
json.dump([c for c in commands if "VXM_ISA=avx" not in c["command"]], open(f"{sys.argv[1]}/lint/compile_commands.json", "w"))
PYTHON
git ls-files -z --cached --others --exclude-standard '*.c' |
    xargs -0 -n 4 -P "$(nproc)" clang-tidy -p "$build/lint" --quiet 2> >(grep -v 'warnings\? generated' >&2)
