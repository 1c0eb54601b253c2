"""format_peers.py IN OUT [COMPRESSION]: a conversion as a script with the reference Python libraries does it.

Each library is imported only if it is used, and compresses with the codec, level and chunks that voxmill takes.
"""

from __future__ import annotations

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

CHUNK = (32, 128, 128)


def load(path: Path) -> Any:
    if path.name.endswith((".nii", ".nii.gz")):
        return import_module("numpy").asanyarray(import_module("nibabel").load(path).dataobj).T
    if path.suffix == ".mrc":
        return import_module("mrcfile").mmap(path).data
    if path.suffix == ".h5":
        return import_module("h5py").File(path)["data"][:]
    if path.suffix == ".zarr":
        return import_module("zarr").open_group(path, mode="r")["0"][:]
    if path.suffix == ".npy":
        return import_module("numpy").load(path, mmap_mode="r")
    return import_module("tifffile").imread(sorted(path.iterdir()) if path.is_dir() else path)


def save(path: Path, data: Any, deflate: bool) -> None:
    if path.name.endswith((".nii", ".nii.gz")):
        import_module("nibabel").Nifti1Image(data.T, None).to_filename(path)
    elif path.suffix == ".mrc":
        import_module("mrcfile").write(path, data)
    elif path.suffix == ".h5":
        packing = {"chunks": CHUNK, "shuffle": True, "compression": 1} if deflate else {}
        with import_module("h5py").File(path, "w") as file:
            file.create_dataset("data", data=data, **packing)
    elif path.suffix == ".zarr":
        group = import_module("zarr").create_group(path, zarr_format=2)
        group.create_array("0", data=data, chunks=CHUNK, compressors=import_module("numcodecs").Blosc())
    elif path.suffix == ".npy":
        import_module("numpy").save(path, data)
    else:
        packing = {"compression": "zlib", "compressionargs": {"level": 1}, "maxworkers": 64} if deflate else {}
        import_module("tifffile").imwrite(path, data, metadata={"axes": "ZYX"}, **packing)


if __name__ == "__main__":
    save(Path(sys.argv[2]), load(Path(sys.argv[1])), sys.argv[3:] == ["deflate"])
