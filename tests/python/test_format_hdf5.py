"""HDF5 and NeXus, against h5py."""

import json
import os

import h5py
import numpy as np
import pytest

from conftest import limited, needs_linux
from format_tools import TYPES, assert_reads, assert_refused, assert_same, assert_voxel_size, five, truncate, volume


def save(path, data, name="a/b", attributes=(), **layout):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=data, **layout).attrs.update(attributes)


@pytest.mark.parametrize(
    "layout", [{}, {"chunks": (2, 3, 4), "compression": "gzip", "shuffle": True}, {"fletcher32": True}], ids=str
)
@pytest.mark.parametrize("dtype", [order + name for name in TYPES for order in "<>"])
def test_reads_every_type(cpu, tmp_path, dtype, layout):
    data = volume((5, 7, 9), dtype)
    save(tmp_path / "a.h5", data, **layout)
    assert_reads(cpu, tmp_path / "a.h5", data)


@pytest.mark.parametrize("checked", [False, True])
@pytest.mark.parametrize("codec", ["lzf", "szip", "Blosc", "Zstd"])
def test_reads_common_filters_without_plugins(cpu, tmp_path, codec, checked):
    if codec == "szip":
        needs_linux()
    data = volume((2, 3, 6, 40, 50)) >> 13
    data[1] = volume(data.shape[1:])  # chunks that do not shrink are stored without the filter
    layout = {"compression": codec} if codec.islower() else getattr(pytest.importorskip("hdf5plugin"), codec)()
    save(tmp_path / "a.h5", data, chunks=(1, 2, 4, 32, 32), fletcher32=checked, **layout)
    assert_reads(cpu, tmp_path / "a.h5", data)


@pytest.mark.parametrize(("codec", "number"), [("Bitshuffle", 32008), ("LZ4", 32004)])
def test_other_filters_come_from_plugins(voxmill, tmp_path, codec, number):
    plugins, data = pytest.importorskip("hdf5plugin"), volume((4, 32, 32)) >> 12
    save(tmp_path / "a.h5", data, chunks=(1, 32, 32), **getattr(plugins, codec)())
    assert str(number) in voxmill("info", "a.h5", status=3, env={"HDF5_PLUGIN_PATH": str(tmp_path / "none")}).stderr
    with_its_dll = os.pathsep.join([os.environ["PATH"], h5py.__path__[0]])
    voxmill("convert", "a.h5", "a.npy", env={"HDF5_PLUGIN_PATH": plugins.PLUGIN_PATH, "PATH": with_its_dll})
    assert_same(np.load(tmp_path / "a.npy"), data)


@pytest.mark.parametrize("chunks", [None, (2, 2, 2)])
def test_what_was_never_written_is_the_fill_value(cpu, tmp_path, chunks):
    with h5py.File(tmp_path / "a.h5", "w", userblock_size=512, libver="latest") as file:
        file.create_dataset("empty", (3, 4, 5), "i2", chunks=chunks, fillvalue=-7)
        file.create_dataset("part", (3, 4, 5), "i2", chunks=chunks, fillvalue=-7)[0, :2] = 5
        expected = {name: file[name][:] for name in file}
    for name, data in expected.items():
        assert_reads(cpu, tmp_path / f"a.h5:/{name}", data)


def test_several_datasets_are_listed(cpu, tmp_path):
    save(tmp_path / "a.h5", volume((3, 4, 5)), "räw")
    save(tmp_path / "a.h5", np.arange(5), "angles")
    assert_reads(cpu, tmp_path / "a.h5", volume((3, 4, 5)))
    save(tmp_path / "a.h5", np.eye(3, dtype=bool), "g/mask")
    assert_refused(cpu, tmp_path / "a.h5", r"/g/mask \(3x3\), /räw \(5x4x3\)")
    assert_refused(cpu, tmp_path / "a.h5:/none", "nothing at /none")
    assert_reads(cpu, tmp_path / "a.h5:g", np.eye(3, dtype="u1"))


def test_axes_and_voxel_size_from_attributes(cpu, voxmill, tmp_path):
    data = volume((4, 5, 6, 2))
    tags = json.dumps({"axes": [{"key": axis} for axis in "zyxc"]})
    save(tmp_path / "a.h5", data, attributes={"axistags": tags, "element_size_um": np.float32([2, 0.5, 0.25])})
    assert_reads(cpu, tmp_path / "a.h5", five(data, "zyxc"))
    assert_voxel_size(voxmill, "a.h5", [0.25, 0.5, 2], "um")


def test_nexus_signal_and_axes(cpu, voxmill, tmp_path):
    data = volume((4, 5, 6))
    save(tmp_path / "frames.h5", data, "frames")
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["entry/instrument/flat"] = volume((5, 6))
        file["entry/data/counts"] = h5py.ExternalLink("frames.h5", "frames")
        file["entry/data"].attrs.update(NX_class="NXdata", signal="counts", axes=["z", "y", "x"])
        for step, (axis, size) in enumerate(zip("zyx", data.shape, strict=True), 1):
            file.create_dataset(f"entry/data/{axis}", data=np.arange(size) * step).attrs["units"] = np.bytes_("mm")
    assert_reads(cpu, tmp_path / "a.nxs", data)
    assert_voxel_size(voxmill, "a.nxs", [3, 2, 1], "mm")
    (tmp_path / "frames.h5").unlink()
    assert_refused(cpu, tmp_path / "a.nxs", "cannot be followed")


@pytest.mark.parametrize("layout", [{}, {"chunks": (2, 5, 6), "compression": "lzf"}], ids=str)
def test_a_virtual_dataset_needs_all_its_sources(cpu, voxmill, tmp_path, layout):
    data, whole = volume((9, 5, 6)) >> 15, h5py.VirtualLayout((9, 5, 6), "u2")
    for part in range(3):
        save(tmp_path / f"{part}.h5", data[3 * part : 3 * part + 3], **layout)
        whole[3 * part : 3 * part + 3] = h5py.VirtualSource(f"{part}.h5", "a/b", (3, 5, 6))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("data", whole)
    assert_reads(cpu, tmp_path / "all.h5", data)
    assert "both an input" in voxmill("convert", "all.h5", "1.h5", "--force", status=2).stderr
    (tmp_path / "2.h5").unlink()
    assert_refused(cpu, tmp_path / "all.h5", "2.h5 is missing")
    save(tmp_path / "2.h5", data, "other")
    assert_refused(cpu, tmp_path / "all.h5", "source a/b")


@pytest.mark.parametrize("layout", [{}, {"chunks": (4, 4, 4), "compression": "gzip"}], ids=str)
def test_imaris_padding_is_cut(cpu, voxmill, tmp_path, layout):
    data = volume((2, 3, 5, 6, 7))
    for t, c in np.ndindex(2, 3):
        padded = np.pad(data[t, c], [(0, 3), (0, 2), (0, 1)])
        save(tmp_path / "a.ims", padded, f"DataSet/ResolutionLevel 0/TimePoint {t}/Channel {c}/Data", **layout)
    facts = {"X": 7, "Y": 6, "Z": 5, "Unit": "um", "ExtMin0": -7, "ExtMax0": 7, "ExtMax1": 18, "ExtMax2": 2.5}
    with h5py.File(tmp_path / "a.ims", "a") as file:
        file.create_group("DataSetInfo/Image").attrs.update(
            {name: np.array(list(str(value)), "S1") for name, value in facts.items()}
        )
    assert_reads(cpu, tmp_path / "a.ims", data)
    assert_voxel_size(voxmill, "a.ims", [2, 3, 0.5], "um")


def test_big_data_viewer_values_are_unsigned(cpu, tmp_path):
    data = volume((2, 4, 5, 6))
    save(tmp_path / "a.h5", np.ones((1, 3)), "s00/resolutions")
    for setup in range(2):
        save(tmp_path / "a.h5", data[setup].view("i2"), f"t00000/s0{setup}/0/cells", chunks=(2, 4, 4), scaleoffset=0)
    assert_reads(cpu, tmp_path / "a.h5", data)


def test_bad_files_get_one_line_each(voxmill, tmp_path):
    save(tmp_path / "cut.h5", volume((9, 20, 30)))
    truncate(tmp_path / "cut.h5", 5000)
    save(tmp_path / "deep.h5", volume((2, 2)), "g/" * 70 + "a")
    with h5py.File(tmp_path / "chunk.h5", "w") as file:
        file.create_dataset("a", (4, 4), "u1", chunks=(4, 4), compression="gzip").id.write_direct_chunk((0, 0), b"junk")
    for name, words in (("cut.h5", "truncated"), ("deep.h5", "nested"), ("chunk.h5", "damaged")):
        (line,) = voxmill("convert", name, "a.npy", status=3).stderr.splitlines()
        assert name in line and words in line


@pytest.mark.parametrize("options", [{}, {"compression": "deflate", "chunk": "16,8,3"}], ids=str)
@pytest.mark.parametrize("dtype", TYPES)
def test_writes_what_h5py_reads(cpu, tmp_path, dtype, options):
    data = volume((2, 1, 7, 20, 30), dtype)
    cpu.wrap(data, voxel_size="100,200,500nm").write(tmp_path / "a.h5", **options)
    with h5py.File(tmp_path / "a.h5") as file:
        assert_same(file["data"][:], data[:, 0])
        assert [dimension.label for dimension in file["data"].dims] == list("tzyx")
        assert list(file["data"].attrs["element_size_um"]) == [0.5, 0.2, 0.1]


def test_a_dataset_is_added_beside_the_others(voxmill, tmp_path):
    data = volume((3, 4, 5))
    save(tmp_path / "a.h5", data, "g/raw", {"note": "kept"})
    voxmill("convert", "a.h5:/g/raw", "a.h5:/new/größe", "--region", ":,:,0:2")
    before = (tmp_path / "a.h5").read_bytes()
    assert "--force" in voxmill("convert", "a.h5:/g/raw", "a.h5:/new/größe", status=2).stderr
    for name, words in (("g", "is a group"), ("g/raw", "both an input"), ("g/raw/x", "not a group")):
        assert words in voxmill("convert", "a.h5:g/raw", f"a.h5:/{name}", "--force", status=2).stderr
    assert (tmp_path / "a.h5").read_bytes() == before
    voxmill("convert", "a.h5:/g/raw", "a.h5:/new/größe", "--force", "--compression", "deflate")
    with h5py.File(tmp_path / "a.h5") as file:
        assert_same(file["new/größe"][:], data)
        assert_same(file["g/raw"][:], data)
        assert file["g/raw"].attrs["note"] == "kept"


@pytest.mark.parametrize("room", [100, 3000, 50_000])
@pytest.mark.parametrize("compression", ["none", "deflate"])
def test_a_full_disk_leaves_the_file_as_it_was(voxmill, tmp_path, compression, room):
    np.save(tmp_path / "in.npy", volume((20, 64, 64)))
    save(tmp_path / "a.h5", volume((3, 4, 5)), "old")
    before = (tmp_path / "a.h5").read_bytes()
    voxmill("convert", "in.npy", "a.h5:/new", "--compression", compression, status=4, **limited("RLIMIT_FSIZE", room))
    assert (tmp_path / "a.h5").read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.h5", "in.npy"]
