#!/usr/bin/env bash
# Unpacks Debian's libraries for aarch64, to build against and to run under qemu.
. "$(dirname "$0")/common.sh"

unpack_libraries() {
    local package apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt" -o Dir::State::status="$PWD/apt/status"
        -o Debug::NoLocking=1)
    mkdir -p apt/{lists,archives}/partial
    touch apt/status
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends libc6-dev libtiff-dev libpng-dev libjpeg62-turbo-dev libdeflate-dev \
        libisal-dev libjansson-dev libexpat1-dev libblosc-dev libzstd-dev liblz4-dev liblzf-dev libhdf5-dev libfftw3-dev \
        libcsv-dev opencl-c-headers
    for package in apt/archives/*.deb; do
        dpkg -x "$package" .
    done
    rm -r apt
    find usr/lib -lname '/*' | while read -r link; do
        ln -sfnr "$PWD$(readlink "$link")" "$link"
    done
    [[ -e lib ]] || ln -s usr/lib lib
}

once "$tools/arm" unpack_libraries
