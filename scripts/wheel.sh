#!/usr/bin/env bash
# wheel.sh OUT [manylinux]: a wheel in OUT that brings all libraries with it; with `manylinux`, for glibc 2.28 or later.
. "$(dirname "$0")/platforms/common.sh"
out=$1
building=() repairing=()

once "$tools/packers" install_packers
if [[ ${2:-} ]]; then
    "$root/scripts/platforms/manylinux.sh"
    export SKBUILD_BUILD_DIR=build/manylinux-wheel # as deep as the bundle's, so that ccache serves both
    building=(-C "cmake.define.CMAKE_TOOLCHAIN_FILE=$root/cmake/toolchains/manylinux.cmake")
    repairing=(--plat manylinux_2_28_x86_64 --only-plat)
fi
export PATH=$tools/packers/bin:$PATH # auditwheel finds patchelf there

rm -rf "$out"
python -m pip wheel --quiet --no-deps --no-cache-dir --wheel-dir "$out/plain" "${building[@]}" "$root"
python -m auditwheel repair "${repairing[@]}" --wheel-dir "$out" "$out"/plain/*.whl 2>"$out/auditwheel.log" ||
    { cat "$out/auditwheel.log" >&2 && exit 1; }
rm -r "$out/plain"
echo "Install it with: pip install $(echo "$out"/*.whl)"
