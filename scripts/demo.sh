#!/usr/bin/env bash
# demo.sh VOXMILL FOLDER: takes a generated stack through a short workflow to a picture.
set -euo pipefail
voxmill=$(realpath "$1")
mkdir -p "$2"
cd "$2"

show() {
    echo "\$ voxmill ${*@Q}" | sed -E "s/'([^ '|]+)'/\1/g"
    "$voxmill" "$@"
}

show devices
show phantom nuclei.tif --kind nuclei --size 384,256,96 --voxel-size 0.4um --force
show run nuclei.tif mask.tif 'gaussian sigma=1 | top-hat radius=16 | threshold method=otsu' --force
show preview nuclei.tif preview.png --labels mask.tif --force
echo "Open $PWD/preview.png"
