#!/usr/bin/env bash
# Prepares a compiler and libraries for glibc 2.28, which the wheel and the bundle are built with.
. "$(dirname "$0")/common.sh"

# Newer builds of Lerc, which libtiff brings, need too new a libstdc++.
install_packages() {
    CONDA_OVERRIDE_GLIBC=2.28 from_conda conda gcc_linux-64=14 sysroot_linux-64=2.28 lerc=4.0.0=h27087fc_0 libtiff libpng \
        libdeflate isa-l jansson expat blosc zlib zstd lz4-c liblzf fftw opencl-headers
    conda_licences conda licences libtiff lerc libjpeg-turbo liblzma libwebp-base libpng libdeflate isa-l jansson libexpat \
        blosc snappy libzlib zstd lz4-c liblzf fftw
    hdf5_from_h5py manylinux_2_28_x86_64
    cp -r h5py/*.dist-info/licenses licences/hdf5
    cp hdf5/include/{H5*,hdf5.h} conda/include
    cp h5py/h5py.libs/* conda/lib
    ln -sr conda/lib/libhdf5-*.so.* conda/lib/libhdf5.so
    rm -r h5py hdf5
    from_conda runtime --no-deps libstdcxx-ng=7.5 libgcc-ng=7.5 expat=2.2 libzlib=1.2.11 # the system's, for the tests
}

once "$tools/packers" install_packers
once "$tools/manylinux" install_packages "$root/scripts/platforms/common.sh"
