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
