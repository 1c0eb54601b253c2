#!/usr/bin/env bash
# wheel.sh PYTHON SOURCE OUT: a wheel in OUT that brings all libraries with it. OUT/plain keeps the one that pip builds,
# which uses this machine's. SOURCE is a folder or a git URL.
set -euo pipefail
# auditwheel changes folder, and finds patchelf beside Python. Python's own link must stay, or it leaves its environment.
python=$(realpath --no-symlinks "$(command -v "$1")")
out=$3

rm -rf "$out"
"$python" -m pip wheel --quiet --no-deps --no-cache-dir --wheel-dir "$out/plain" "$2"
PATH=$(dirname "$python"):$PATH "$python" -m auditwheel repair --wheel-dir "$out" "$out"/plain/*.whl 2>"$out/auditwheel.log" ||
    { cat "$out/auditwheel.log" >&2 && exit 1; }
echo "Install it with: pip install $(echo "$out"/*.whl)"
