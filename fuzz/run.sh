#!/usr/bin/env bash
# run.sh SECONDS [TARGET...]: fuzzes each target, or all, for that long. What fails is saved as build/fuzz/TARGET-*.
set -euo pipefail
cd "$(dirname "$0")/.."
build=build/fuzz
seconds=${1:?how many seconds for each target?}
shift

[[ ${PYTHON:-} ]] || scripts/setup.sh fuzz
cmake -S . -B $build -DCMAKE_C_COMPILER=clang -DVOXMILL_FUZZ=ON --log-level=WARNING >/dev/null
cmake --build $build --target fuzz --parallel "$(nproc)" >/dev/null
PYTHONPATH=tests/support "${PYTHON:-build/venv/bin/python}" fuzz/seeds.py $build/corpus
work=$(mktemp -d -p /dev/shm) # every input is written as files, which a disk would slow tenfold
trap 'rm -rf "$work"' EXIT

status=0
for target in ${*:-$(ls $build/corpus)}; do
    TMPDIR=$work ASAN_OPTIONS=allocator_may_return_null=1 $build/fuzz/fuzz --target="$target" --folder="$work/$target" \
        -max_total_time="$seconds" -max_len=8192 -timeout=20 -artifact_prefix="$build/$target-" \
        "$build/corpus/$target" >"$build/$target.log" 2>&1 || status=1
    echo "$target: $(grep -E '^(Done|SUMMARY)' "$build/$target.log")"
done
exit $status
