#!/usr/bin/env bash
# Formats all C and OpenCL C. Arguments go to clang-format instead of -i: `--dry-run --Werror` only checks.
set -euo pipefail
cd "$(dirname "$0")/.."
git ls-files -z --cached --others --exclude-standard '*.c' '*.h' '*.cl' | xargs -0 clang-format "${@:--i}"
