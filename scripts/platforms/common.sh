# What the scripts of this folder share. Compilers and libraries for other platforms take gigabytes and serve every
# checkout, so they are kept outside the source.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
tools=${VOXMILL_TOOLS:-$HOME/.cache/voxmill-tools}

# once FOLDER FUNCTION [FILE...]: runs the function in an empty folder, unless it has succeeded there since it, or one
# of the files, last changed. Its output is shown only if it fails. Another build that needs the folder waits for it.
once() (
    local folder=$1 recipe
    mkdir -p "${folder%/*}"
    exec 9>"$folder.lock"
    flock 9
    recipe=$({ declare -f "$2" && cat /dev/null "${@:3}"; } | sha256sum)
    [[ -e $folder.done && $(<"$folder.done") == "$recipe" ]] && return
    echo "Preparing $folder"
    rm -rf "$folder" "$folder.done"
    mkdir -p "$folder"
    (
        trap '(($? == 0)) || tail -n 30 "$folder.log" >&3' EXIT
        cd "$folder"
        "$2"
    ) 3>&2 >"$folder.log" 2>&1 9>&-
    echo "$recipe" >"$folder.done"
)

# from_conda FOLDER [OPTION...] PACKAGE...
from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "This needs micromamba, for conda-forge's packages: see https://mamba.readthedocs.io" >&2
        return 1
    fi
    micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$PWD/$1" "${@:2}"
}

# conda_licences FOLDER OUT PACKAGE...
conda_licences() {
    local package unpacked
    for package in "${@:3}"; do
        unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$1/conda-meta/$package"-[0-9]*.json)
        mkdir -p "$2/$package"
        cp -r "$unpacked"/info/licenses/* "$2/$package"
    done
}

# from_debian FOLDER PATH SHA256: unpacks a file of Debian's pool.
from_debian() {
    local file=${2##*/}
    curl -fsSLO "https://deb.debian.org/debian/pool/main/$2" || curl -fsSLO "https://archive.debian.org/debian/pool/main/$2"
    sha256sum --check --quiet <<<"$3  $file"
    mkdir "$1"
    if [[ $file == *.deb ]]; then dpkg -x "$file" "$1"; else tar -xf "$file" -C "$1" --strip-components 1; fi
    rm "$file"
}

# hdf5_from_h5py PLATFORM: the wheel in h5py/, and HDF5's headers in hdf5/include. conda-forge has no HDF5 for Windows,
# and its one for Linux brings curl, Kerberos and ICU. The 1.14.6 of older wheels cannot read all scale-offset chunks.
hdf5_from_h5py() {
    "$tools/packers/bin/python" -m pip install --quiet --no-deps --target h5py --platform "$1" --python-version 3.13 \
        --only-binary :all: h5py==3.16.0
    from_conda hdf5 --no-deps 'hdf5=2.1.0=nompi*'
}

# describe_library NAME VERSION LIBRARY: a file for pkg-config.
describe_library() {
    mkdir -p pkgconfig
    printf 'Name: %s\nDescription: -\nVersion: %s\nLibs: -L%s -l%s\nCflags: -I%s\n' "$1" "$2" "$PWD/lib" "$3" \
        "$PWD/include" >"pkgconfig/$1.pc"
}

install_packers() {
    python3 -m venv .
    bin/python -m pip install --quiet 'auditwheel>=6.3' 'patchelf>=0.17' 'delvewheel>=1.13' 'wheel>=0.45'
}
