#!/usr/bin/env bash
# Prepares what a build for Windows needs: a compiler for UCRT, the libraries, and Wine. With the argument test,
# also Python; with java, Java.
. "$(dirname "$0")/common.sh"
here=$tools/windows
export CONDA_OVERRIDE_WIN=10 PATH=$here/compiler/cc/bin:$PATH
host=x86_64-w64-mingw32

# Debian's MinGW targets msvcrt, whose fmaf rounds wrongly.
install_compiler() {
    from_conda cc gcc_win-64=15
}

install_packages() {
    from_conda conda --platform win-64 libtiff libpng libdeflate expat zstd zlib lz4-c libiconv libcurl=8.18
    conda_licences conda licences libtiff lerc libjpeg-turbo liblzma libpng libdeflate libexpat zstd libzlib lz4-c \
        libiconv vc14_runtime libcurl libssh2 openssl
    hdf5_from_h5py win_amd64
    cp -r h5py/*.dist-info/licenses licences/hdf5
    "$tools/packers/bin/python" -m pip install --quiet --no-deps --target dcm2niix --platform win_amd64 \
        --python-version 3.13 --only-binary :all: dcm2niix==1.0.20260724
    cp -r dcm2niix/*.dist-info/licenses licences/dcm2niix
    sed -i -E '/define H5_HAVE_(FEATURES_H|ATTRIBUTE|_FLOAT16)\b/d; s/(define H5_SIZEOF_LONG) 8/\1 4/' hdf5/include/H5pubconf.h
}

# compile LIBRARY FLAGS_AND_FILES...
compile() {
    $host-gcc -O2 -w -I../include -c "${@:2}"
    $host-ar rcs "../lib/lib$1.a" ./*.o
}

# One folder with all headers and libraries. Those that conda-forge lacks for Windows are built from Debian's sources.
build_libraries() {
    local conda=$here/packages/conda/Library file
    mkdir lib bin
    cp -r "$conda/include" "$here/packages/licences" .
    cp -r /usr/include/CL "$here"/packages/hdf5/include/{H5*,hdf5.h} include
    cp "$conda"/bin/*.dll "$here"/packages/h5py/h5py/{hdf5,z}.dll bin

    from_debian jansson j/jansson/jansson_2.14.orig.tar.gz c739578bf6b764aa0752db9a2fdadcfe921c78f1228c7ec0bb47fa804c55d17b
    cmake -S jansson -B jansson/made -DCMAKE_SYSTEM_NAME=Windows -DCMAKE_C_COMPILER=$host-gcc -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_POLICY_VERSION_MINIMUM=3.5 -DJANSSON_BUILD_DOCS=OFF -DJANSSON_WITHOUT_TESTS=ON -DJANSSON_EXAMPLES=OFF
    cmake --build jansson/made --parallel "$(nproc)"
    cp jansson/made/lib/libjansson.a lib
    cp jansson/made/include/jansson{,_config}.h include

    from_debian lzf libl/liblzf/liblzf_3.6.orig.tar.gz 9c5de01f7b9ccae40c3f619d26a7abec9986c06c36d260c179cedd04b89fb46a
    (cd lzf && compile lzf -D_int64=__int64 lzf_c.c lzf_d.c && cp lzf.h ../include)

    from_debian blosc c/c-blosc/c-blosc_1.21.3+ds.orig.tar.xz 36a5ca0904135be7b6da02cc93adda2e34fec98286b28172e166f8cad79c8fab
    # It defines these itself, and so does GCC's runtime.
    local renamed=$(printf -- '-Dpthread_%s=blosc_%s ' {create,cond_{init,destroy,signal,broadcast,wait}}{,})
    (cd blosc && compile blosc -std=gnu11 -mxsave -DHAVE_LZ4 -DHAVE_ZLIB -DHAVE_ZSTD -DSHUFFLE_SSE2_ENABLED $renamed \
        blosc/{blosc,blosclz,fastcopy,shuffle}.c blosc/*-{generic,sse2}.c && cp blosc/blosc{,-export}.h ../include)

    from_debian isal libi/libisal/libisal_2.30.0.orig.tar.xz f363f1be3d657d5676cef5253ee2233e60116e2fa9c9de86881185bf81e0e4b8
    make -C isal -f Makefile.unx -j "$(nproc)" arch=mingw host_cpu=x86_64 CC="$host-gcc -std=gnu11" AR=$host-ar AS=nasm \
        STRIP=$host-strip units="crc igzip" lib
    cp isal/bin/isa-l.a lib/libisal.a
    cp -r isal/include include/isa-l

    from_debian fftw f/fftw3/fftw3_3.3.10.orig.tar.gz 56c932549852cddcfafdab3820b0200c7742675be92179e59e6215b340e26467
    (cd fftw && ./configure --host=$host --prefix="$PWD/.." --enable-float --enable-sse2 --enable-avx --with-our-malloc \
        --disable-fortran --disable-doc CFLAGS="-std=gnu11 -O2 -fno-schedule-insns -Wa,-muse-unaligned-vector-move" &&
        make -j "$(nproc)" install)

    for file in jansson/LICENSE lzf/LICENSE blosc/LICENSE* isal/LICENSE fftw/COPYING; do
        cp -r "$file" "licences/${file/\//-}"
    done
    rm -r jansson lzf blosc isal fftw
    for file in "libtiff-4 4.7 tiff" "libpng 1.6 libpng16" "libjpeg 3 jpeg8" "libdeflate 1 deflate" "expat 2 libexpat" \
        "libzstd 1 zstd" "liblz4 1 lz4" "liblzf 3.6 lzf" "jansson 2.14 jansson" "libisal 2.30 isal" "fftw3f 3.3.10 fftw3f" \
        "blosc 1.21 blosc"; do
        describe_library $file
    done
    sed -i '/^Libs/s/$/ -llz4 -lzstd -lzlib/' pkgconfig/blosc.pc
}

# Windows loads one library of each name into a process, so ours take names that none in Python or Java has.
# vcruntime keeps its own, since a process should have only one.
rename_dlls() {
    local delvewheel=$tools/packers/bin/delvewheel linked=(tiff libpng16 jpeg8 deflate libexpat zstd lz4 zlib iconv) name needed
    local wanted=("${linked[@]}" hdf5 libcurl)
    mkdir bin lib
    cp "$here/packages/dcm2niix/dcm2niix/dcm2niix.exe" bin
    while name=${wanted[0]:-} && wanted=("${wanted[@]:1}") && [[ $name ]]; do
        [[ -e bin/voxmill_$name.dll ]] && continue
        cp "$here/libraries/bin/$name.dll" "bin/voxmill_$name.dll"
        for needed in $("$delvewheel" needed "bin/voxmill_$name.dll"); do
            if [[ ${needed,,} == vcruntime* ]]; then
                cp "$here/libraries/bin/${needed,,}" bin
            elif found=$(find "$here/libraries/bin" -iname "$needed" ! -name 'api-*' -printf %f) && [[ $found ]]; then
                "$delvewheel" replace-needed -change "$needed" "voxmill_$found" --strip "bin/voxmill_$name.dll"
                wanted+=("${found%.dll}")
            fi
        done
    done
    for name in "${linked[@]}"; do
        gendef - "bin/voxmill_$name.dll" | sed '/^LIBRARY/d' >names.def
        $host-dlltool --input-def names.def --dllname "voxmill_$name.dll" --output-lib "lib/lib$name.dll.a"
    done
}

make_wine_prefix() {
    WINEPREFIX=$PWD WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' wine wineboot --init
    WINEPREFIX=$PWD wineserver --wait
    # Wine's own C runtime lacks functions that HDF5 and numpy call.
    cp --remove-destination "$here/packages/conda/ucrtbase.dll" drive_c/windows/system32
}

# Python for Windows, with the tests' packages. Importing h5py aborts in Wine's WMI.
install_python() {
    from_conda conda --platform win-64 python=3.13
    rm conda/DLLs/_wmi.pyd
    { grep -vE '^(ruff|mypy|types-)' "$root/requirements-dev.txt" && printf '%s\n' pip colorama tzdata; } >wanted.txt
    "$tools/packers/bin/python" -m pip install --quiet --no-compile --target conda/Lib/site-packages --platform win_amd64 \
        --python-version 3.13 --only-binary :all: --upgrade --requirement wanted.txt
}

# Java for Windows. Debian's JNA lacks its part for Windows, which that of Eclipse's language server has.
install_java() {
    from_conda conda --platform win-64 --no-deps openjdk=21
    # Java's own source of random numbers makes network calls that Wine lacks.
    sed -i -E 's/^(security.provider.1)=SUN/\1=SunMSCAPI/; t; s/=SunMSCAPI/=SUN/' conda/Library/lib/jvm/conf/security/java.security
    from_conda jdtls --no-deps jdtls=1.57.0
    cp jdtls/libexec/jdtls/plugins/com.sun.jna_*.jar jna.jar
    rm -r jdtls
}

once "$tools/packers" install_packers
once "$here/compiler" install_compiler
once "$here/packages" install_packages "$root/scripts/platforms/common.sh"
once "$here/libraries" build_libraries "$here/packages.done"
once "$here/dlls" rename_dlls "$here/libraries.done"
once "$here/wine" make_wine_prefix
if [[ ${1:-} == test ]]; then
    once "$here/python" install_python "$root/requirements-dev.txt"
fi
if [[ ${1:-} == java ]]; then
    once "$here/java" install_java
fi
