"""What HDF5 files say beside their voxels, and the other files that those may lie in, against h5py."""

import json

import h5py
import numpy as np
import pytest

from format_tools import assert_reads, assert_refused, assert_same, assert_voxel_size, describe, volume

DATA = volume((6, 5, 4))


def save(path, data=DATA, attributes=(), name="data", **layout):
    with h5py.File(path, "a") as file:
        file.create_dataset(name, data=data, **layout).attrs.update(attributes)


def ilastik(steps, units):
    tags = [{"key": key, "typeFlags": 2, "resolution": step, "description": ""} for key, step in steps.items()]
    return {"axistags": json.dumps({"axes": tags}), "axis_units": json.dumps(units)}


@pytest.mark.parametrize(
    ("attributes", "size", "unit"),
    [
        (ilastik({"x": 1, "y": 2, "z": 3000}, {"x": "μm", "y": "micrometer", "z": "nm"}), [1, 2, 3], "um"),
        ({"voxel_size": [300, 200, 100], "unit": "pm"}, [1, 2, 3], "angstrom"),
        ({"resolution": [40, 4, 5], "units": ["nm"] * 3}, [5, 4, 40], "nm"),
        ({"resolution": [40, 4, 5], "units": "counts"}, [5, 4, 40], None),
        ({"resolution": [40, 4, 5], "element_size_um": [3, 2, 1]}, [1, 2, 3], "um"),
    ],
)
def test_conventions_of_calibration(voxmill, tmp_path, attributes, size, unit):
    save(tmp_path / "a.h5", attributes=attributes)
    facts = describe(voxmill, "a.h5")
    assert (facts["voxel_size"], facts["unit"] or None) == (pytest.approx(size), unit)


def test_origins_of_cremi_and_nexus(voxmill, tmp_path):
    save(tmp_path / "a.h5", attributes={"resolution": [3, 2, 1], "offset": [30, 20, 10]})
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["e/counts"] = DATA
        file["e"].attrs.update(NX_class="NXdata", signal="counts", axes=["z", "y", "x"])
        for axis, places in {"z": 30 + 3 * np.arange(6), "y": 19 + 2 * np.arange(6), "x": 10 + np.arange(4)}.items():
            file.create_dataset(f"e/{axis}", data=places).attrs["units"] = "mm"
    for name in ("a.h5", "a.nxs"):
        assert describe(voxmill, name)["matrix"] == [[1, 0, 0, 10], [0, 2, 0, 20], [0, 0, 3, 30]]


def test_dimension_scales_name_and_place_the_axes(cpu, voxmill, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"] = DATA
        for step, (axis, dimension) in enumerate(zip("xyz", file["data"].dims, strict=True), 1):
            scale = file.create_dataset(axis, data=step * (10 + np.arange(DATA.shape[step - 1])))
            scale.attrs["units"] = "microns"
            scale.make_scale()
            dimension.attach_scale(scale)
    assert_reads(cpu, tmp_path / "a.h5", DATA.T)
    assert describe(voxmill, "a.h5")["matrix"] == [[1, 0, 0, 10], [0, 2, 0, 20], [0, 0, 3, 30]]


def test_big_data_viewer_states_its_voxel_size_in_xml(voxmill, tmp_path):
    save(tmp_path / "a.h5", np.ones((1, 3)), name="s00/resolutions")
    save(tmp_path / "a.h5", name="t00000/s00/0/cells")
    setup = "<ViewSetup><size>4 5 6</size><voxelSize><unit>µm</unit><size>0.4 0.5 2.0</size></voxelSize></ViewSetup>"
    (tmp_path / "a.xml").write_text(f"<SpimData><ViewSetups>{setup * 2}</ViewSetups></SpimData>", "utf-8")
    assert_voxel_size(voxmill, "a.h5", [0.4, 0.5, 2], "um")


def test_minc_is_not_taken_for_its_stored_values(cpu, tmp_path):
    save(tmp_path / "a.mnc", name="minc-2.0/image/0/image")
    assert_refused(cpu, tmp_path / "a.mnc", "mnc2nii")
    assert_reads(cpu, tmp_path / "a.mnc:/minc-2.0/image/0/image", DATA)


def test_a_shared_job_keeps_the_attributes_as_a_single_run_does(voxmill, tmp_path):
    save(tmp_path / "a.h5", attributes=LASTING | {"resolution": [3, 2, 1], "log": "text\n" * 20000})
    voxmill("convert", "a.h5", "single.h5")
    for part in ("0/2", "1/2"):
        voxmill("convert", "a.h5", "shared.h5", "--part", part)
    voxmill("finish", "shared.h5")
    assert (tmp_path / "shared.h5").read_bytes() == (tmp_path / "single.h5").read_bytes()


def test_eman_states_its_pixel_size_on_the_group(voxmill, tmp_path):
    save(tmp_path / "a.hdf", name="MDF/images/0/image")
    with h5py.File(tmp_path / "a.hdf", "a") as file:
        file["MDF/images/0"].attrs.update({f"EMAN.apix_{axis}": np.float32([1.5]) for axis in "xyz"})
    assert_voxel_size(voxmill, "a.hdf", [1.5] * 3, "angstrom")


def test_ilastik_gets_its_attributes_back_for_the_new_order_of_axes(voxmill, tmp_path):
    steps = {"z": 2, "y": 0.5, "x": 0.25, "c": 0}
    save(tmp_path / "a.h5", volume((3, 4, 5, 2)), ilastik(steps, dict.fromkeys("zyx", "nm")))
    voxmill("convert", "a.h5", "b.h5")
    with h5py.File(tmp_path / "b.h5") as file:
        tags, units = (json.loads(file["data"].attrs[name]) for name in ("axistags", "axis_units"))
    assert [(tag["key"], tag["resolution"]) for tag in tags["axes"]] == [(axis, steps[axis]) for axis in "czyx"]
    assert units["x"] == "nm"


LASTING = {
    "sample": "Maus Größe 3",
    "stain": np.bytes_("DAPI"),
    "exposure": np.float32(0.1),
    "serial": np.uint64(2**64 - 1),
    "cooled": True,
    "missing": np.nan,
    "notes": ["a, b", "", "c"],
    "table": np.arange(6, dtype=">i2").reshape(2, 3),
}


@pytest.mark.parametrize(
    ("words", "kept"),
    [
        (["convert"], {"maxValue", "resolution", "units"}),
        (["convert", "--voxel-size", "1um"], {"units"}),
        (["convert", "--region", "1:,:,:"], {"units"}),
        (["run", "gaussian sigma=1"], {"resolution", "units"}),
        (["run", "threshold"], {"resolution"}),
    ],
    ids=lambda value: " ".join(sorted(value) if isinstance(value, set) else value),
)
def test_attributes_are_kept_while_they_are_true(voxmill, tmp_path, words, kept):
    passing = {"maxValue": 65000, "resolution": [3, 2, 1], "units": "counts"}
    save(tmp_path / "a.h5", attributes=LASTING | passing)
    with h5py.File(tmp_path / "a.h5", "a") as file:
        file.attrs["operator"] = "R. F."
    voxmill(words[0], "a.h5", "b.h5", *words[1:])
    with h5py.File(tmp_path / "a.h5") as before, h5py.File(tmp_path / "b.h5") as after:
        assert set(after["data"].attrs) & set(passing) == kept
        assert dict(after.attrs) == {"operator": "R. F."}
        for name in [*LASTING, *kept]:
            np.testing.assert_array_equal(after["data"].attrs[name], before["data"].attrs[name])
            assert type(after["data"].attrs[name]) is type(before["data"].attrs[name])


def test_imaris_channels_and_origin_reach_zarr(voxmill, tmp_path):
    facts = {"Image": {"X": 4, "Y": 5, "Z": 6, "ExtMin0": 100, "ExtMax0": 108, "ExtMax1": 5, "ExtMax2": 18}}
    for channel, (name, colour) in enumerate([("DAPI", "0.000 0.000 1.000"), ("GFP", "0 1 0")]):
        save(tmp_path / "a.ims", name=f"DataSet/ResolutionLevel 0/TimePoint 0/Channel {channel}/Data")
        facts[f"Channel {channel}"] = {"Name": name, "Color": colour}
    with h5py.File(tmp_path / "a.ims", "a") as file:
        for group, values in facts.items():
            letters = {name: np.array(list(str(value)), "S1") for name, value in values.items()}
            file.create_group(f"DataSetInfo/{group}").attrs.update(letters)
    voxmill("convert", "a.ims", "a.zarr")
    stated = json.loads((tmp_path / "a.zarr/.zattrs").read_text())
    assert [(c["label"], c["color"]) for c in stated["omero"]["channels"]] == [("DAPI", "0000FF"), ("GFP", "00FF00")]
    assert stated["multiscales"][0]["datasets"][0]["coordinateTransformations"][1]["translation"] == [0, 1.5, 0.5, 101]


@pytest.mark.parametrize("layout", [{}, {"fletcher32": True}], ids=str)
@pytest.mark.parametrize("base", ["u1", ">i2"])
def test_an_enumeration_of_classes_is_labels(cpu, voxmill, tmp_path, base, layout):
    data = (DATA % 4).astype(base)
    save(tmp_path / "a.h5", data, dtype=h5py.enum_dtype({"a": 0, "b": 1, "c": 2, "d": 3}, base), **layout)
    assert_reads(cpu, tmp_path / "a.h5", data)
    assert describe(voxmill, "a.h5")["kind"] == "labels"


@pytest.mark.parametrize("layout", [{}, {"compression": "gzip"}], ids=str)
@pytest.mark.parametrize("size", [1024, 65536])
def test_a_user_block_may_have_any_size(cpu, tmp_path, size, layout):
    h5py.File(tmp_path / "a.h5", "w", userblock_size=size).close()
    save(tmp_path / "a.h5", **layout)
    assert_reads(cpu, tmp_path / "a.h5", DATA)


def test_chunks_that_were_never_written_are_counted_and_never_stale(cpu, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", DATA.shape, "u2", chunks=(1, 5, 4), fill_time="never")[:2] = DATA[:2]
    assert_same(cpu.open(tmp_path / "a.h5").read(), np.r_[DATA[:2], DATA[2:] * 0])
    assert cpu.notices[0].startswith("4 of 6 chunks")


def test_external_storage_must_be_whole_and_is_an_input(cpu, voxmill, tmp_path):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/1.npy").write_bytes(bytes(7) + DATA.tobytes()[:100])
    (tmp_path / "raw/2.npy").write_bytes(DATA.tobytes()[100:])
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", DATA.shape, "u2", external=[("1.npy", 7, 100), ("2.npy", 0, h5py.h5f.UNLIMITED)])
    prefix = {"HDF5_EXTFILE_PREFIX": "${ORIGIN}/raw"}
    assert_refused(cpu, tmp_path / "a.h5", "1.npy, which is missing")
    voxmill("convert", "a.h5", "b.npy", env=prefix)
    assert_same(np.load(tmp_path / "b.npy"), DATA)
    assert "both an input" in voxmill("convert", "a.h5", "raw/2.npy", "--force", env=prefix, status=2).stderr
    (tmp_path / "raw/2.npy").write_bytes(DATA.tobytes()[100:-1])
    assert "truncated" in voxmill("convert", "a.h5", "c.npy", env=prefix, status=3).stderr


def save_virtual(path, source, part=slice(None)):
    layout = h5py.VirtualLayout(DATA[part].shape, "u2")
    whole = h5py.VirtualSource(source, "data", DATA.shape)
    layout[...] = whole if part == slice(None) else whole[part]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("data", layout)


@pytest.mark.parametrize("part", [slice(None), slice(3, 6)], ids=str)
def test_a_source_shorter_than_its_mapping_is_refused(cpu, tmp_path, part):
    save(tmp_path / "s.h5", DATA[:5], maxshape=(None, 5, 4))
    save_virtual(tmp_path / "a.h5", "s.h5", part)
    assert_refused(cpu, tmp_path / "a.h5", "truncated.*s.h5")
    save_virtual(tmp_path / "b.h5", "s.h5", slice(1, 5))
    assert_reads(cpu, tmp_path / "b.h5", DATA[1:5])


@pytest.mark.parametrize("prefix", ["${ORIGIN}/sources", "none:sources"])
def test_sources_are_found_through_the_prefix(voxmill, tmp_path, prefix):
    (tmp_path / "sources").mkdir()
    save(tmp_path / "sources/s.h5")
    save_virtual(tmp_path / "a.h5", "s.h5")
    voxmill("convert", "a.h5", "a.npy", env={"HDF5_VDS_PREFIX": prefix})
    assert_same(np.load(tmp_path / "a.npy"), DATA)
    unknown = {"HDF5_VDS_PREFIX": "none;sources"}
    assert "s.h5 is missing" in voxmill("convert", "a.h5", "b.npy", env=unknown, status=3).stderr


def test_every_numbered_source_is_an_input(cpu, voxmill, tmp_path):
    for number in range(3):
        save(tmp_path / f"{number}.h5", DATA[2 * number : 2 * number + 2])
    space = h5py.h5s.create_simple((0, 5, 4), (h5py.h5s.UNLIMITED, 5, 4))
    space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (2, 1, 1), (2, 5, 4))
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_virtual(space, b"%b.h5", b"data", h5py.h5s.create_simple((2, 5, 4)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        h5py.h5d.create(file.id, b"data", h5py.h5t.NATIVE_UINT16, space, dcpl=settings)
    assert_reads(cpu, tmp_path / "a.h5", DATA)
    assert "both an input" in voxmill("convert", "a.h5", "2.h5", "--force", status=2).stderr
