#!/usr/bin/env bash
# Installs what the goals (build, bundle, wheel, container, windows, arm, macos, fiji, napari, test, install, oclgrind, slurm,
# lint or fuzz) need, on Debian and Ubuntu; elsewhere it lists what is missing. With --check it installs nothing, and only fails if
# a build would.
set -euo pipefail
cd "$(dirname "$0")/.."
goal=${*:-build}
missing=()

# need PACKAGE COMMAND...: the Debian package is missing if the command fails.
need() { "${@:2}" >/dev/null 2>&1 || missing+=("$1"); }
has_header() { echo "#include <$1>" | "${CC:-cc}" -E -DCL_TARGET_OPENCL_VERSION=120 -; }

need build-essential has_header stdio.h
need cmake command -v cmake
need pkg-config command -v pkg-config
need libtiff-dev pkg-config libtiff-4
need libpng-dev pkg-config libpng
need libjpeg-dev pkg-config libjpeg
need libdeflate-dev pkg-config libdeflate
need libisal-dev pkg-config libisal
need libjansson-dev pkg-config jansson
need libexpat1-dev pkg-config expat
need libblosc-dev pkg-config blosc
need libzstd-dev pkg-config libzstd
need liblz4-dev pkg-config liblz4
need liblzf-dev pkg-config liblzf
need libhdf5-dev pkg-config hdf5
need libfftw3-dev pkg-config fftw3f
[[ $goal == --check ]] || need libvkfft-dev test -e /usr/include/vkFFT.h # else the build downloads it
[[ $goal == --check ]] || need libcsv-dev has_header csv.h               # likewise
if [[ $goal != --check ]]; then # only DICOM, addresses and some CZI files need these, at run time
    need dcm2niix command -v dcm2niix
    need libcurl4 grep -q libcurl.so.4 /etc/ld.so.cache
    need libjxr0 grep -q libjxrglue.so.0 /etc/ld.so.cache
fi
need opencl-c-headers has_header CL/cl.h
if [[ $goal =~ bundle|test ]]; then
    need patchelf command -v patchelf
fi
if [[ $goal =~ container ]]; then
    need ocl-icd-libopencl1 grep -q libOpenCL.so.1 /etc/ld.so.cache
    need python3-venv python3 -c 'import ensurepip'
fi
if [[ $goal =~ test|lint|fuzz ]]; then
    need libcmocka-dev pkg-config cmocka
    need pocl-opencl-icd test -e /etc/OpenCL/vendors/pocl.icd
    need ocl-icd-libopencl1 grep -q libOpenCL.so.1 /etc/ld.so.cache
    need python3-venv python3 -c 'import ensurepip'
    if command -v apt-get >/dev/null; then # these only save time, so other systems may do without
        need ccache command -v ccache
        need ninja-build command -v ninja
    fi
fi
if [[ $goal =~ test ]]; then
    need mrtrix3 command -v mrclusterstats
    need groff-base command -v groff
    need git command -v git
fi
if [[ $goal =~ bundle|wheel|windows ]]; then
    need python3-venv python3 -c 'import ensurepip'
fi
if [[ $goal =~ windows ]]; then
    need wine command -v wine
    need wine64 compgen -G '/usr/lib/wine/wine64'
    need nasm command -v nasm
    need curl command -v curl
    need xz-utils command -v xz
fi
if [[ $goal =~ macos ]]; then
    need llvm command -v llvm-nm
    need python3-venv python3 -c 'import ensurepip'
fi
if [[ $goal =~ arm ]]; then
    need gcc-aarch64-linux-gnu command -v aarch64-linux-gnu-gcc
    need libc6-dev-arm64-cross test -e /usr/aarch64-linux-gnu/include/stdio.h
    need qemu-user command -v qemu-aarch64
fi
if [[ $goal =~ fiji ]]; then
    need default-jdk-headless command -v javac
    need libjna-java test -e /usr/share/java/jna.jar
    need libopenjson-java test -e /usr/share/java/openjson.jar
fi
if [[ $goal =~ install ]]; then
    need ccache command -v ccache
fi
if [[ $goal =~ install|fiji ]]; then
    need libij-java test -e /usr/share/java/ij.jar
    need default-jre compgen -G '/usr/lib/jvm/*/lib/libawt_xawt.so'
fi
if [[ $goal =~ install|fiji|napari ]]; then
    need xvfb command -v xvfb-run
    need xauth command -v xauth
fi
if [[ $goal =~ napari ]] && command -v dpkg >/dev/null; then
    for package in libgl1 libegl1 libglx-mesa0 libgl1-mesa-dri libxkbcommon-x11-0 libdbus-1-3 libfontconfig1 \
        libxcb-{cursor0,icccm4,keysyms1,shape0,randr0,xinerama0}; do
        need "$package" dpkg --status "$package"
    done
    need libglib2.0-0 grep -q libglib-2.0.so.0 /etc/ld.so.cache
fi
if [[ $goal =~ slurm ]]; then
    need slurm-wlm test -e /usr/sbin/slurmctld
    need munge test -e /usr/sbin/munged
fi
if [[ $goal =~ oclgrind ]]; then
    need oclgrind command -v oclgrind
fi
if [[ $goal =~ fuzz ]]; then
    need clang command -v clang
    need libclang-rt-dev compgen -G "$(clang -print-runtime-dir 2>/dev/null)/libclang_rt.fuzzer*"
fi
if [[ $goal =~ lint ]]; then
    need git command -v git
    need clang-format command -v clang-format
    need clang-tidy command -v clang-tidy
    need checkstyle command -v checkstyle
fi

if ((${#missing[@]})); then
    if [[ $goal == --check ]] || ! command -v apt-get >/dev/null; then
        echo "Missing, by their Debian names: ${missing[*]}" >&2
        echo "Install them, or their equivalents. On Debian and Ubuntu, 'make demo' does it." >&2
        exit 1
    fi
    echo "Installing: ${missing[*]}"
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

if [[ $goal =~ test|lint|fuzz ]] && ! cmp -s requirements-dev.txt build/venv/installed.txt; then
    echo "Installing the Python packages of requirements-dev.txt into build/venv"
    python3 -m venv build/venv
    build/venv/bin/python -m pip install --quiet --no-compile --requirement requirements-dev.txt
    cp requirements-dev.txt build/venv/installed.txt
fi
if [[ $goal =~ napari ]] && ! build/venv/bin/python -m pip show --quiet napari; then
    echo "Installing napari into build/venv"
    build/venv/bin/python -m pip install --quiet --no-compile 'napari[pyqt6]>=0.10'
fi
if [[ $goal =~ slurm ]]; then
    build/venv/bin/python -m pip install --quiet --no-compile dask-jobqueue
fi
