#!/usr/bin/env bash
# demo.sh VOXMILL FOLDER: takes a generated stack to a table of its nuclei, and a picture of them.
set -euo pipefail
voxmill=$(realpath "$1")
mkdir -p "$2"
cd "$2"

show() {
    echo "\$ voxmill ${*@Q}" | sed -E "s/'([^ '|]+)'/\1/g"
    "$voxmill" "$@"
}

rows() {
    tail -n +2 "$1" | wc -l
}

cat >nuclei.vxm <<'SCRIPT'
nuclei = raw | top-hat radius=16 | voronoi-otsu spot-sigma=4 outline-sigma=1
table = nuclei | measure image=raw
SCRIPT

show devices
show phantom raw.tif --kind nuclei --size 384,256,96 --voxel-size 0.4um --force
echo '$ cat nuclei.vxm'
cat nuclei.vxm
show run --script nuclei.vxm raw=raw.tif nuclei=nuclei.tif table=nuclei.csv --force
show preview raw.tif preview.png --labels nuclei.tif --force

"$voxmill" phantom truth.tif --kind nuclei-labels --size 384,256,96 --voxel-size 0.4um --force --quiet
"$voxmill" measure truth.tif truth.csv --force --quiet
echo
echo "Found $(rows nuclei.csv) nuclei; the phantom has $(rows truth.csv)."
echo "The table is $PWD/nuclei.csv"
echo "The overlay is $PWD/preview.png"
