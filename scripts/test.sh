#!/usr/bin/env bash
# test.sh BUILD PYTHON [PYTEST ARGUMENTS]: runs the tests against a build.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$(realpath "$1")
python=$2

# A sanitized library needs its runtime loaded first. Python's own leaks are not ours; the command's are still checked.
runtime=$(ldd "$build/voxmill" | awk '/libasan/ { print $3 }')
if [[ $runtime ]]; then
    export LD_PRELOAD="$runtime libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0
fi
no_sync=$build/tests/libno_sync.so
if [[ $no_sync != *[\ :]* ]]; then # LD_PRELOAD cannot name other paths
    export LD_PRELOAD="${LD_PRELOAD:-} $no_sync"
fi
unset PYTHONDONTWRITEBYTECODE # pip compiles no module, so the first import does
export OPENBLAS_NUM_THREADS=1 # the workers have a core each
VOXMILL_TEST_BUILD=$build exec "$python" -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal "${@:3}"
