"""Properties that hold for every format, on seeded shapes, types, chunks, tiles and budgets."""

import h5py
import numpy as np
import pytest

from conftest import WINDOWS
from format_tools import TYPES, assert_reads, assert_same, describe, volume

OLD_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "f4", "f8"]
FORMATS = {
    ".tif": (TYPES, ["none", "deflate"]),
    ".ome.tif": (OLD_TYPES, ["none", "deflate"]),
    ".nii": ([*OLD_TYPES, "u8", "i8"], []),
    ".nii.gz": (OLD_TYPES, []),
    ".npy": (TYPES, []),
    ".mrc": (["i1", "i2", "u2", "f2", "f4"], []),
    ".h5": (TYPES, ["none", "deflate"]),
    ".zarr": (TYPES, ["none", "deflate", "zstd", "blosc"]),
}


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("ending", FORMATS)
def test_values_come_back_bit_for_bit(cpu, tmp_path, ending, seed):
    random = np.random.default_rng([seed, *ending.encode()])
    types, compressions = FORMATS[ending]
    shape = random.integers(1, [4, 2 if ending == ".mrc" else 4, 12, 40, 70])
    dtype = np.dtype(random.choice(types))
    data = np.frombuffer(random.bytes(shape.prod() * dtype.itemsize), dtype).reshape(shape)
    options = {"compression": random.choice(compressions)} if compressions else {}
    if compressions and seed % 2:
        options["chunk"] = ",".join(
            map(str, random.integers(1, 3, 3) * 16 if "tif" in ending else random.integers(5, 30, 3))
        )
    cpu.configure(tile=",".join(map(str, random.integers(4, 40, 3))), threads=random.integers(1, 5), memory="16M")
    cpu.wrap(data).write(tmp_path / f"a{ending}", **options)
    axes = {"axes": "t" * int(shape[0] > 1) + "c" * int(shape[1] > 1) + "zyx"} if ending == ".npy" else {}
    assert cpu.open(tmp_path / f"a{ending}", **axes).read().tobytes() == data.tobytes()
    assert_reads(cpu, tmp_path / f"a{ending}", data, **axes)


@pytest.mark.parametrize("form", ["sform", "qform"])
@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".nii.gz", ".h5", ".zarr"])
def test_geometry_and_kind_travel_under_any_name_and_locale(voxmill, tmp_path, ending, form):
    image = pytest.importorskip("nibabel").Nifti1Image(volume((5, 6, 7, 2), "u1"), None)
    getattr(image, f"set_{form}")([[0, -2, 0, 10], [1, 0, 0, -20], [0, 0, -3, 30], [0, 0, 0, 1]], 2)
    image.header.set_zooms((1, 2, 3, 0.5))
    image.header.set_xyzt_units("mm", "sec")
    image.header.set_intent("label")
    image.to_filename(tmp_path / "a.nii")
    name = ("größe & {2} 图" if WINDOWS else 'größe <1> & "{2}" 图') + ending
    voxmill("convert", "a.nii", name, env={"LC_ALL": "C"})
    before, after = describe(voxmill, "a.nii"), describe(voxmill, name)
    for key in ("size", "time_points", "kind", "unit", "time_step", "orientation", "matrix"):
        assert after[key] == before[key]
    assert after["voxel_size"] == pytest.approx([1, 2, 3], rel=1e-7)


@pytest.mark.parametrize("ending", [".h5", ".zarr"])
def test_a_filter_over_chunks_in_a_small_budget_has_no_seams(cpu, tmp_path, ending):
    data = volume((40, 200, 300))
    expected = cpu.wrap(data).apply("gaussian sigma=1").read()
    cpu.configure(memory="8M", threads=4)
    cpu.wrap(data).write(tmp_path / f"a{ending}", compression="deflate", chunk="50,40,16")
    cpu.open(tmp_path / f"a{ending}").apply("gaussian sigma=1").write(tmp_path / f"b{ending}", chunk="64,32,8")
    assert cpu.report()["peak_host_bytes"] <= 8 << 20
    assert_same(cpu.open(tmp_path / f"b{ending}").read(), expected)


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("a.mrc", ["--type", "int32"], "cannot hold"),
        ("a.ome.tif", ["--type", "uint64"], "cannot hold"),
        ("a.nii", ["--type", "float16"], "cannot hold"),
        ("a.tif", ["--pyramid", "2"], "pyramid"),
        ("a.mrc", ["--chunk", "8"], "no choice"),
        ("a.h5", ["--compression", "zstd"], "none or deflate"),
        ("a.png", [], "End its name"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(voxmill, tmp_path, name, options, words):
    assert words in voxmill("phantom", name, "--size", 8, *options, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("unit", ["nanometer", "millimeter", None])
@pytest.mark.parametrize("ending", [".nii", ".mrc", ".h5", ".zarr"])
def test_what_is_unknown_stays_unknown(voxmill, tmp_path, ending, unit):
    attributes = {"voxel_size": [0.5, 0.25]} | ({"unit": unit} if unit else {})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=volume((4, 5, 6))).attrs.update(attributes)
    voxmill("convert", "a.h5", f"b{ending}", "--region", "2:,1:,3:")
    facts = describe(voxmill, f"b{ending}")
    metres = {"angstrom": 1e-10, "nm": 1e-9, "nanometer": 1e-9, "um": 1e-6, "mm": 1e-3, "millimeter": 1e-3}
    factor = metres[unit] / metres[facts["unit"]] if unit else 1
    assert bool(facts["unit"]) == bool(unit)
    assert [size or 0 for size in facts["voxel_size"]] == pytest.approx([0.25 * factor, 0.5 * factor, 0])
    assert [row[3] for row in facts["matrix"]] == pytest.approx([0.5 * factor, 0.5 * factor, 3])


@pytest.mark.parametrize("ending", [".nii", ".mrc", ".h5", ".zarr"])
def test_an_image_gains_no_placement_and_an_origin_no_orientation(voxmill, tmp_path, ending):
    np.save(tmp_path / "a.npy", volume((4, 5, 6)))
    voxmill("convert", "a.npy", f"whole{ending}", "--voxel-size", "1,2,3um")
    assert describe(voxmill, f"whole{ending}")["matrix"] is None
    voxmill("convert", f"whole{ending}", f"part{ending}", "--region", "2:,:,:")
    voxmill("run", f"part{ending}", "flipped.h5", "flip axis=x")
    np.testing.assert_allclose(describe(voxmill, "flipped.h5")["matrix"], describe(voxmill, f"part{ending}")["matrix"])


def test_an_oblique_scan_comes_back_from_mrc(voxmill, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    matrix = np.r_[np.random.default_rng(0).standard_normal((3, 4)), [[0, 0, 0, 1]]]
    image = nibabel.Nifti1Image(volume((5, 6, 7, 2), "i2"), matrix)
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = 2.5
    image.to_filename(tmp_path / "a.nii")
    voxmill("convert", "a.nii", "b.mrc")
    voxmill("convert", "b.mrc", "c.nii")
    result = nibabel.load(tmp_path / "c.nii")
    np.testing.assert_allclose(result.affine, matrix, rtol=1e-6)
    assert result.header.get_zooms() == pytest.approx(image.header.get_zooms())
