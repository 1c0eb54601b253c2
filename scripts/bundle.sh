#!/usr/bin/env bash
# bundle.sh BUILD OUT [manylinux]: a folder with the command, the library and the libraries that they use, which runs from
# any place. The C library and the compiler's runtime stay the machine's own, since the GPU's driver shares them.
. "$(dirname "$0")/platforms/common.sh"
build=$1
out=$2

rm -rf "$out"
mkdir -p "$out"/{bin,lib,include,licences}
cp "$build/voxmill" "$out/bin/"
cp -P "$build"/libvoxmill.so* "$out/lib/"
cp "$root/include/voxmill.h" "$out/include/"
cp "$root/LICENSE" "$out/licences/voxmill"

# The build lists the libraries that voxmill loads only when it needs them.
mapfile -t loaded <"$build/loaded_libraries.txt"
{ printf '%s\n' "${loaded[@]}" && ldd "$build/voxmill" "${loaded[@]}" | awk '$2 == "=>" { print $3 }'; } |
    awk -F/ '!seen[$NF]++' |
    grep -Ev '/lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so' |
    xargs cp -t "$out/lib"

if [[ ${3:-} ]]; then
    glibc="glibc 2.28"
    cp -r "$tools"/manylinux/licences/* "$out/licences"
else # where dpkg knows the libraries, their licences go with them
    glibc=$(getconf GNU_LIBC_VERSION)
    find "$out/lib" -type f -printf '*/%f\n' | { xargs dpkg-query --search 2>/dev/null || true; } | sed 's/:.*//' | sort -u |
        while read -r package; do
            cp "/usr/share/doc/$package/copyright" "$out/licences/$package" || true
        done
fi

patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$out/bin/voxmill"
find "$out/lib" -type f -exec patchelf --force-rpath --set-rpath '$ORIGIN' {} \;
"$root/scripts/links.sh" "$out/bin/voxmill" "$out/links" >/dev/null
echo "Copy $out anywhere and run bin/voxmill. It needs $glibc or later."
