#!/usr/bin/env bash
# pack_windows.sh BUILD: makes BUILD/bundle, a zip of it and a wheel, from a build for Windows.
. "$(dirname "$0")/common.sh"
export PATH=$tools/packers/bin:$PATH
cd "$1"
version=$(sed -n 's/^#define VXM_VERSION "\(.*\)"/\1/p' "$root/include/voxmill.h")
name=voxmill-$version-windows

rm -rf bundle staging ./*.zip ./*.whl
mkdir -p bundle/{bin,lib,include,links} staging
cp voxmill.exe voxmill.dll "$tools"/windows/dlls/bin/* bundle/bin
cp voxmill.lib bundle/lib
cp "$root/include/voxmill.h" bundle/include
cp -r "$tools/windows/libraries/licences" bundle
cp -r "$root"/{README.md,CHANGELOG.md,docs} bundle
cp "$root/LICENSE" bundle/licences/voxmill
for tool in $("$root/scripts/wine.sh" voxmill.exe --old-tools | tr -d '\r'); do
    cp old_tool.exe "bundle/links/$tool.exe"
done
cp -r bundle "staging/$name"
(cd staging && python -m zipfile --create "../$name.zip" "$name")

# The build's backend writes only the wheel's metadata.
python -m pip wheel --quiet --no-deps --wheel-dir staging -C wheel.cmake=false -C wheel.platlib=true "$root"
python -m wheel tags --remove --platform-tag win_amd64 staging/*.whl >/dev/null
python -m wheel unpack --dest staging staging/*.whl >/dev/null
wheel=staging/voxmill-$version
cp -r python/voxmill "$root/python/voxmill_command.py" "$wheel"
cp -r voxmill.exe bundle/licences "$wheel/voxmill"
rm -rf "$wheel/voxmill/__pycache__"
python -m wheel pack "$wheel" >/dev/null
rm -r staging
echo "For Windows, in $1: bundle, $name.zip and $(echo ./*.whl | cut -c3-)"
