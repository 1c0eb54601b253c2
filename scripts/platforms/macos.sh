#!/usr/bin/env bash
# macos.sh BUILD: compiles the source for macOS on Apple silicon, with Zig's clang, and links it as far as it can. The
# other libraries' headers are this machine's, and their symbols stay undefined; all of ours must be there.
. "$(dirname "$0")/common.sh"
cd "$root"
build=$(realpath "$1")
out=$build/macos

install_zig() {
    python3 -m venv .
    bin/python -m pip install --quiet 'ziglang>=0.14'
    ln -s lib/python*/site-packages/ziglang/zig zig
}

once "$tools/zig" install_zig
rm -rf "$out"
mkdir -p "$out/include"
for header in CL isa-l blosc{,-export}.h csv.h expat{,_config,_external}.h fftw3.h jansson{,_config}.h libdeflate.h lz4.h \
    j{config,error,morecfg,peglib}.h png{,conf,libconf}.h tiff{,io,conf,vers}.h zstd{,_errors}.h; do
    find /usr/include -maxdepth 2 -name "$header" -exec cp -rfL {} "$out/include" \;
done
cp "$(sed -n 's/^HDF5_HEADERS:PATH=//p' "$build/CMakeCache.txt")"/{H5*,hdf5}.h "$out/include"
ln -s CL "$out/include/OpenCL" # as Apple's SDK has it, for VkFFT
sed -i '/define H5_HAVE_FEATURES_H/d' "$out/include/H5pubconf.h"
mapfile -t sources < <(find src "$build/programs" -name '*.c' | grep -vE '/(win32/[a-z]*|linux|control_group)\.c$')
"$tools/zig/zig" cc -target aarch64-macos.11.0 -std=c11 -O0 -g0 -fno-sanitize=all -Wall -Wextra -Werror -ffp-contract=off \
    -D_DARWIN_C_SOURCE -DVXM_ISA=base '-DVXM_HDF5_LIBRARY="libhdf5.dylib"' -Iinclude -Isrc -isystem "$out/include" \
    -isystem "$build/vkfft" $(pkg-config --cflags liblzf) "${sources[@]}" -Wl,-undefined,dynamic_lookup -o "$out/voxmill"
if llvm-nm --undefined-only "$out/voxmill" | grep -E '^ *_(vxm|cli)_'; then
    echo "These symbols are not defined for macOS." >&2
    exit 1
fi
echo "The source compiles for macOS."
