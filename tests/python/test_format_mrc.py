"""MRC, against mrcfile."""

import io
import struct

import numpy as np
import pytest

from format_tools import assert_reads, assert_refused, assert_same, assert_voxel_size, describe, five, truncate, volume

mrcfile = pytest.importorskip("mrcfile")
TYPES = ["i1", "i2", "u2", "f2", "f4"]


def save(path, data, **header):
    with mrcfile.new(path, data, compression="gzip" if path.suffix == ".gz" else None) as file:
        file.voxel_size = (1.5, 2, 3)
        file.set_extended_header(np.zeros(44, "V1"))
        for name, value in header.items():
            setattr(file.header, name, value)


def patch(path, offset, content):
    before = path.read_bytes()
    path.write_bytes(before[:offset] + content + before[offset + len(content) :])


@pytest.mark.parametrize(("name", "order"), [("a.rec", "<"), ("a.map.gz", ">")])
@pytest.mark.parametrize("dtype", TYPES)
def test_reads_every_mode(cpu, voxmill, tmp_path, dtype, name, order):
    data = volume((2, 4, 5, 348), order + dtype)
    save(tmp_path / name, data)
    assert_reads(cpu, tmp_path / name, five(data, "tzyx"))
    assert_voxel_size(voxmill, name, [1.5, 2, 3], "angstrom")


def test_applies_the_order_of_axes_and_the_start(cpu, voxmill, tmp_path):
    data = volume((4, 5, 6), "f4")
    save(tmp_path / "a.map", data, mapc=3, mapr=1, maps=2, nxstart=10, nystart=20, nzstart=30)
    assert_reads(cpu, tmp_path / "a.map", five(data, "yxz"))
    assert [row[3] for row in describe(voxmill, "a.map")["matrix"]] == [30, 60, 30]


def test_the_sign_of_bytes_is_told_and_can_be_overridden(cpu, tmp_path):
    data, path = volume((3, 4, 5), "i1"), tmp_path / "a.mrc"
    save(path, data)
    assert_reads(cpu, path, data.view("u1"), stored_type="uint8")
    assert_refused(cpu, path, "--type", status=2, stored_type="uint16")
    patch(path, 152, struct.pack("<ii", 1146047817, 0))
    patch(path, 208, bytes(8))
    assert_reads(cpu, path, data.view("u1"))
    assert "unsigned" in cpu.notices[-1]


def test_reads_packed_four_bit_values(cpu, tmp_path):
    data = volume((3, 4, 8), "u1") >> 4
    save(tmp_path / "a.mrc", (data[..., ::2] | data[..., 1::2] << 4).view("i1"), nx=7, mode=101)
    assert_reads(cpu, tmp_path / "a.mrc", data[..., :7])


def test_complex_and_truncated_files_are_refused(cpu, tmp_path):
    save(tmp_path / "a.mrc", np.zeros((2, 2, 2), "c8"))
    assert_refused(cpu, tmp_path / "a.mrc", "mode 4")
    save(tmp_path / "b.mrc", volume((3, 4, 5)))
    for keep in (-1, 500):
        truncate(tmp_path / "b.mrc", keep)
        assert_refused(cpu, tmp_path / "b.mrc", "truncated")


@pytest.mark.parametrize("dtype", [*TYPES, "u1"])
def test_writes_valid_files(cpu, tmp_path, dtype):
    data = volume((2, 1, 21, 130, 71), dtype)
    cpu.wrap(data, voxel_size="0.1,0.2,0.3nm").write(tmp_path / "a.mrc")
    with mrcfile.open(tmp_path / "a.mrc") as file:
        np.testing.assert_array_equal(file.data, data[:, 0])
        assert file.voxel_size.tolist() == pytest.approx((1, 2, 3))
        statistics = [float(file.header[name]) for name in ("dmin", "dmax", "dmean", "rms")]
    exact = data.astype(float)
    assert statistics == pytest.approx([exact.min(), exact.max(), exact.mean(), exact.std()], rel=1e-6)
    assert dtype == "f2" or mrcfile.validate(tmp_path / "a.mrc", io.StringIO())  # mrcfile's own sums overflow float16


def test_a_region_keeps_its_origin_and_a_skewed_cell(voxmill, tmp_path):
    data = volume((4, 5, 6), "f4")
    save(tmp_path / "a.mrc", data, origin=(10, 20, 30))
    save(tmp_path / "b.mrc", data, cellb=(80, 95, 120), nxstart=-7)
    for name in "ab":
        voxmill("convert", f"{name}.mrc", f"{name}2.mrc", "--region", "2:,1:,1:")
    with mrcfile.open(tmp_path / "a2.mrc") as upright, mrcfile.open(tmp_path / "b2.mrc") as skewed:
        assert_same(upright.data, data[1:, 1:, 2:])
        assert upright.header.origin.tolist() == (13, 22, 33)
        assert skewed.header.cellb.tolist() == pytest.approx((80, 95, 120))
        assert skewed.nstart.tolist() == (-5, 1, 1)


IMOD = 1146047817


@pytest.mark.parametrize(("flags", "version", "sign"), [(0, 0, -1), (4, 0, 1), (0, 20140, 1)])
def test_old_imod_states_the_origin_with_the_other_sign(voxmill, tmp_path, flags, version, sign):
    save(tmp_path / "a.mrc", volume((3, 4, 5), "f4"), origin=(-20, 40, 6), nversion=version)
    patch(tmp_path / "a.mrc", 152, struct.pack("<ii", IMOD, flags))
    voxmill("convert", "a.mrc", "b.mrc")
    with mrcfile.open(tmp_path / "b.mrc") as file:
        assert file.header.origin.tolist() == (-20 * sign, 40 * sign, 6 * sign)


def test_the_oldest_layout_has_its_origin_in_place_of_the_tag(voxmill, tmp_path):
    save(tmp_path / "a.mrc", volume((3, 4, 5), "f4"), nversion=0)
    patch(tmp_path / "a.mrc", 208, struct.pack("<fff", 3, 1, 2))
    assert [row[3] for row in describe(voxmill, "a.mrc")["matrix"]] == [-1, -2, -3]


def test_imods_flag_packs_two_values_in_a_byte(cpu, voxmill, tmp_path):
    data = volume((3, 4, 8), "u1") >> 4
    save(tmp_path / "a.mrc", (data[..., ::2] | data[..., 1::2] << 4).view("i1"))
    patch(tmp_path / "a.mrc", 152, struct.pack("<ii", IMOD, 16))
    assert_reads(cpu, tmp_path / "a.mrc", data)
    assert_voxel_size(voxmill, "a.mrc", [1.5, 2, 3], "angstrom")


@pytest.mark.parametrize(("region", "kept"), [("1:,2:,:", True), (":,:,1:", False)])
def test_a_tilt_series_keeps_its_angles_while_it_keeps_its_images(voxmill, tmp_path, region, kept):
    data, angles = volume((4, 5, 6), "f4"), np.float32([-30, -10, 10, 30])
    with mrcfile.new(tmp_path / "a.mrc", data) as file:
        file.set_image_stack()
        file.set_extended_header(angles)
        file.header.exttyp = b"AGAR"
        file.add_label("Tilt axis angle = 85.3")
        labels = file.get_labels()
    patch(tmp_path / "a.mrc", 128, struct.pack("<hh", 0, 1))
    voxmill("convert", "a.mrc", "b.mrc", "--region", region)
    assert mrcfile.validate(tmp_path / "b.mrc", io.StringIO())
    with mrcfile.open(tmp_path / "b.mrc") as file:
        assert_same(file.data, data[:, 2:, 1:] if kept else data[1:])
        assert file.is_image_stack() and file.get_labels() == labels
        assert file.extended_header.tobytes() == angles.tobytes() * kept
    assert (tmp_path / "b.mrc").read_bytes()[128:132] == struct.pack("<hh", 0, kept)


def test_a_crystal_keeps_its_cell_and_its_start(voxmill, tmp_path):
    save(tmp_path / "a.map", volume((4, 5, 6), "f4"), ispg=19, mx=12, my=20, mz=16, nxstart=-3, nzstart=2)
    voxmill("convert", "a.map", "b.map")
    with mrcfile.open(tmp_path / "a.map") as before, mrcfile.open(tmp_path / "b.map") as after:
        for name in ("ispg", "mx", "my", "mz", "cella", "nxstart", "nzstart", "origin", "nsymbt"):
            assert after.header[name] == before.header[name]


def test_a_size_without_a_unit_is_not_stated_as_angstroms(voxmill, tmp_path):
    np.save(tmp_path / "a.npy", volume((3, 4, 5)))
    voxmill("convert", "a.npy", "a.mrc", "--voxel-size", "0.1,0.2,3", "--region", "2:,:,:")
    with mrcfile.open(tmp_path / "a.mrc") as file:
        assert file.voxel_size.tolist() == file.header.origin.tolist() == (0, 0, 0)
    assert describe(voxmill, "a.mrc")["voxel_size"] == [0.1, 0.2, 3]


def test_our_labels_hold_only_until_another_program_adds_one(voxmill, tmp_path):
    np.save(tmp_path / "a.npy", volume((3, 4, 5)))
    voxmill("run", "a.npy", "a.mrc", "threshold")
    assert describe(voxmill, "a.mrc")["kind"] == "mask"
    with mrcfile.open(tmp_path / "a.mrc", "r+") as file:
        file.add_label("clip: filtered")
    voxmill("convert", "a.mrc", "b.mrc")
    assert describe(voxmill, "b.mrc")["kind"] == "intensities"
