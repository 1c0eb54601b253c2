"""Reading N5, and writing Zarr 3 with shards."""

import json

import numpy as np
import pytest
import zarr

import instruments
from format_tools import assert_reads, assert_refused, assert_voxel_size, describe, truncate, volume


def save_n5(folder, data, block=(3, 4, 5), attributes=None, **options):
    files = instruments.n5(data, block, **options)
    files["attributes.json"] = json.dumps(json.loads(files["attributes.json"]) | (attributes or {})).encode()
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)


@pytest.mark.parametrize("compression", ["raw", "gzip", "zstd", "blosc"])
@pytest.mark.parametrize(("dtype", "cut"), [("u1", True), ("u2", False), ("f4", True), ("u8", True)])
def test_n5_blocks(cpu, tmp_path, compression, dtype, cut):
    data = volume((7, 9, 11), dtype)
    save_n5(tmp_path / "a.n5" / "group" / "data", data, compression=compression, cut=cut)
    assert_reads(cpu, tmp_path / "a.n5", data)


def test_an_n5_pyramid_opens_at_its_first_level_and_each_has_its_voxel_size(voxmill, tmp_path):
    save_n5(tmp_path / "a.n5" / "c0" / "s0", volume((4, 8, 8)))
    save_n5(tmp_path / "a.n5" / "c0" / "s1", volume((4, 4, 4)), attributes={"downsamplingFactors": [2, 2, 1]})
    stated = {"pixelResolution": {"dimensions": [4, 5, 40], "unit": "nm"}}
    (tmp_path / "a.n5" / "c0" / "attributes.json").write_text(json.dumps(stated))
    assert_voxel_size(voxmill, "a.n5", [4, 5, 40], "nm")
    assert_voxel_size(voxmill, "a.n5:/c0/s1", [8, 10, 40], "nm")


def test_bad_n5_is_refused(cpu, tmp_path):
    save_n5(tmp_path / "a.n5", volume((7, 9, 11)), attributes={"compression": {"type": "xz"}})
    assert_refused(cpu, tmp_path / "a.n5", "compression 'xz'")
    save_n5(tmp_path / "b.n5", volume((7, 9, 11)))
    truncate(tmp_path / "b.n5" / "1" / "1" / "1", -5)
    assert_refused(cpu, tmp_path / "b.n5", "damaged")


def files_of(store):
    return {path.relative_to(store).as_posix(): path.read_bytes() for path in store.rglob("*") if path.is_file()}


@pytest.fixture
def stack(tmp_path):
    data = volume((2, 21, 45, 50))
    data[:, :16, :32, :32] = data[:, :8, :16, 32:48] = 0  # a whole shard, and a chunk
    np.save(tmp_path / "a.npy", data)
    return data


PACKING = ("--axes", "czyx", "--voxel-size", "1,1,2um", "--chunk", "16,16,8", "--pyramid", 3)


@pytest.mark.parametrize("compression", ["blosc", "zstd", "deflate", "none"])
def test_zarr_reads_shards_and_each_level_is_as_without_them(cpu, voxmill, tmp_path, stack, compression):
    voxmill("convert", "a.npy", "a.zarr", *PACKING, "--shard", "32,32,16", "--compression", compression)
    voxmill("convert", "a.npy", "plain.zarr", *PACKING)
    ours, plain = (zarr.open_group(tmp_path / name, mode="r") for name in ("a.zarr", "plain.zarr"))
    assert (ours["0"].shards, ours["0"].chunks) == ((1, 16, 32, 32), (1, 8, 16, 16))
    for level in "012":
        np.testing.assert_array_equal(ours[level], plain[level])
        assert ours[level].metadata.dimension_names == tuple("czyx")
    image = {key: value for key, value in plain.attrs["multiscales"][0].items() if key != "version"}
    assert ours.attrs["ome"] == {"version": "0.5", "multiscales": [image]}
    assert sum(name.startswith("0/c/") for name in files_of(tmp_path / "a.zarr")) == 2 * 7
    assert_reads(cpu, tmp_path / "a.zarr", stack)


@pytest.mark.usefixtures("stack")
def test_parts_and_a_resumed_job_give_the_same_shards(voxmill, tmp_path):
    job = (*PACKING, "--shard", "32,32,16", "--sigma", 1)
    voxmill("gaussian", "a.npy", "whole.zarr", *job, "--threads", 1)
    for part in range(3):
        voxmill("gaussian", "a.npy", "parts.zarr", *job, "--part", f"{part}/3")
    truncate(next((tmp_path / "parts.zarr.parts").glob("*/0/c/1/1/1/1")), 10)
    assert "damaged" in voxmill("finish", "parts.zarr", status=3).stderr
    for part in range(3):
        voxmill("gaussian", "a.npy", "parts.zarr", *job, "--part", f"{part}/3")
    voxmill("finish", "parts.zarr")
    voxmill("gaussian", "a.npy", "resumed.zarr", *job, "--resume", "--tile", 32)
    assert files_of(tmp_path / "parts.zarr") == files_of(tmp_path / "whole.zarr") == files_of(tmp_path / "resumed.zarr")


def test_chunks_are_fitted_to_a_shard_and_labels_stay_labels(vx, voxmill, tmp_path):
    data = volume((70, 20, 300), "u1")
    vx.Volume(data, kind="labels").write(tmp_path / "a.zarr", shard=(50, 64, 200))
    array = zarr.open_array(tmp_path / "a.zarr" / "0")
    assert (array.shards, array.chunks) == ((50, 20, 200), (25, 20, 100))
    np.testing.assert_array_equal(array, data)
    assert describe(voxmill, "a.zarr")["kind"] == "labels"
    assert "no whole number" in voxmill("convert", "a.zarr", "b.zarr", "--shard", 50, "--chunk", 16, status=2).stderr
    assert "cannot hold shards" in voxmill("convert", "a.zarr", "b.tif", "--shard", "auto", status=2).stderr
