"""Public files as other programs wrote them, against what the reference readers see in them."""

import json
from pathlib import Path

import numpy as np
import pytest

from format_tools import assert_refused, describe

MICROMETRES = {"angstrom": 1e-4, "nm": 1e-3, "um": 1, "micron": 1, "micrometer": 1, "mm": 1e3, "cm": 1e4}


def reference_order(entry, facts):
    """The axes of a reference reader's array, in voxmill's letters."""
    axes = facts["axes"]
    if entry["reader"] == "mrcfile":
        return "".join(" xyz"[axis] for axis in facts["mapc_mapr_maps"][::-1])
    if entry["reader"] == "nibabel":
        return "xyzt"[: len(axes)]
    return "".join(axes).lower().replace("s", "c").replace("i", "z") if axes else "tczyx"[5 - len(facts["shape"]) :]


def reference_voxel_size(entry, facts, axes):
    """Micrometres along the axes that the file calibrates."""
    sizes, units = facts["voxel_size"] or {}, facts["unit"]
    if isinstance(sizes, list):
        sizes = dict(zip(axes.upper(), sizes, strict=True))
    if entry["reader"] == "nibabel":
        units = units[0]
    if isinstance(units, list):
        units = dict(zip(axes.upper(), units, strict=True))
    unit_of = units.get if isinstance(units, dict) else lambda _axis: units
    return {
        axis: sizes[axis] * MICROMETRES[unit_of(axis)]
        for axis in "XYZ"
        if axis in sizes and unit_of(axis) in MICROMETRES
    }


def test_every_sample_reads_as_its_reference_reader_sees_it(cpu, voxmill, shared_data):
    folder = shared_data / "formats"
    for name, entry in json.loads((folder / "expected.json").read_text())["files"].items():
        for member, facts in entry["arrays"].items():
            path = folder / name / entry.get("open_with", "")
            path = path if member == "/" else Path(f"{path}:{member}")
            axes, values = reference_order(entry, facts), cpu.open(path).read()
            values = values.reshape((1,) * (5 - values.ndim) + values.shape)
            order = ["tczyx".index(axis) for axis in [*(axis for axis in "tczyx" if axis not in axes), *axes]]
            values = np.nan_to_num(values.transpose(order).astype(float))
            assert list(values.shape) == [1] * (5 - len(axes)) + facts["shape"], path
            weighted = (values.ravel() * (np.arange(values.size) % 251 + 1)).sum()
            assert weighted == pytest.approx(facts["weighted_sum"], rel=1e-7 if "scl_slope" in facts else 1e-12), path

            # A resolution of one pixel a centimetre is a program's default.
            sizes = {} if "predictor3" in name else reference_voxel_size(entry, facts, axes)
            ours = describe(voxmill, path) if sizes else {}
            for axis, size in sizes.items():
                assert ours["voxel_size"]["XYZ".index(axis)] * MICROMETRES[ours["unit"]] == pytest.approx(
                    size, rel=1e-5
                ), path
            if sizes and "affine" in facts:
                np.testing.assert_allclose(ours["matrix"], facts["affine"][:3], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "shape", "start"),
    [
        ("01_single_ifd.tif", (2, 2, 2), range(8)),
        ("03_be_pred2.tif", None, [123, 3123]),
        ("03_be_pred3.tif", None, [1, 2, 3, 4]),
        ("07_slope_zero.nii", None, [3, 5]),
        ("07_slope_nan.nii", None, [3, 5]),
        ("07_slope_inter.nii", None, [-1018, -1014]),
        ("09_mode0.mrc", None, [-128, -127]),
        ("09_mode0_imod_unsigned.mrc", None, [128, 129]),
        ("11_nested.zarr", (1, 2, 2), [1, 2, 3, 4]),
        ("11_nested_undeclared.zarr", (1, 2, 2), [1, 2, 3, 4]),
        ("12_nan.nii", None, [1, np.nan, np.inf, 4]),
    ],
)
def test_files_that_other_readers_got_wrong(cpu, shared_data, name, shape, start):
    values = cpu.open(shared_data / "formats" / "traps" / name).read()
    assert shape in (None, values.shape)
    np.testing.assert_array_equal(values.ravel()[: len(start)], start)


def test_geometry_that_other_readers_got_wrong(cpu, voxmill, shared_data):
    traps = shared_data / "formats" / "traps"
    assert describe(voxmill, traps / "02_three_slices.tif")["size"][2] == 3
    assert describe(voxmill, traps / "02_rgb.tif")["channels"] == 3
    assert describe(voxmill, traps / "04_ij_cm.tif")["voxel_size"] == [2, 2, 3]
    assert describe(voxmill, traps / "05_nm.ome.tif")["voxel_size"][0] == 108.333
    assert list(cpu.open(traps / "06_folder").read()[:, 0, 0]) == list(range(1, 11))
    assert_refused(cpu, traps / "06_folder_gap", "slice 3")
    permuted = cpu.open(traps / "10_axes321.mrc").read()
    assert (permuted.shape, permuted[2, 1, 0]) == ((3, 2, 1), 5)


def test_spm_pairs_as_a_series(cpu, shared_data):
    nibabel = pytest.importorskip("nibabel")
    expected = [nibabel.load(path).get_fdata(dtype="f4").T for path in sorted((shared_data / "group").glob("*.hdr"))]
    np.testing.assert_array_equal(cpu.open(shared_data / "group" / "con_0081{t}.img").read(), expected)
