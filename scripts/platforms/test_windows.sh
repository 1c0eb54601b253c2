#!/usr/bin/env bash
# test_windows.sh [PYTEST ARGUMENTS]: runs the tests in Python for Windows, against build/windows.
. "$(dirname "$0")/common.sh"
"$root/scripts/platforms/windows.sh" test
cd "$root"
unset PYTHONDONTWRITEBYTECODE
export VOXMILL_TEST_BUILD=Z:$root/build/windows PYTHONUTF8=1 OPENBLAS_NUM_THREADS=1
# PoCL runs outside Wine, and sees no variable that is set within it.
export XDG_CACHE_HOME=$root/build/cache POCL_WORK_GROUP_SPECIALIZATION=0
# Python ends at once under Wine if its output is a file.
scripts/wine.sh python -m pytest --numprocesses "$(nproc)" --maxprocesses 8 -o cache_dir=build/windows/pytest "$@" </dev/null 2>&1 | cat
