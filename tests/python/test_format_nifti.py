"""NIfTI and Analyze, against nibabel."""

import gzip

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from format_tools import TYPES, assert_reads, assert_refused, assert_same, describe, five, truncate, volume

nibabel = pytest.importorskip("nibabel")

OBLIQUE = np.eye(4)
OBLIQUE[:3] = np.c_[Rotation.from_euler("xyz", [20, -35, 70], degrees=True).as_matrix() * [-1, 2, 3], [5, -6, 7]]


def save(path, data, kind=nibabel.Nifti1Image, order="<"):
    image = kind(data.T, OBLIQUE, kind.header_class(endianness=order), dtype=data.dtype)
    image.to_filename(path)


@pytest.mark.parametrize("dtype", [name for name in TYPES if name != "f2"])
@pytest.mark.parametrize(
    ("name", "kind", "order"), [("a.nii", nibabel.Nifti1Image, ">"), ("a.nii.gz", nibabel.Nifti2Image, "<")]
)
def test_reads_every_type(cpu, tmp_path, name, kind, order, dtype):
    data = volume((2, 4, 5, 6), dtype)
    save(tmp_path / name, data, kind, order)
    assert_reads(cpu, tmp_path / name, five(data, "tzyx"))


@pytest.mark.parametrize(("slope", "scaled"), [(0.5, True), (0, False), (np.nan, False)])
def test_scales_unless_the_slope_is_zero_or_nan(cpu, tmp_path, slope, scaled):
    data, path = volume((3, 4, 5), "i2"), tmp_path / "a.nii"
    save(path, data)
    content = path.read_bytes()
    path.write_bytes(content[:112] + np.array([slope, -3], "<f4").tobytes() + content[120:])
    assert_reads(cpu, path, data * np.float32(0.5) - 3 if scaled else data)


def test_reads_a_gzip_file_of_several_members(cpu, tmp_path):
    data = volume((6, 20, 30))
    save(tmp_path / "a.nii", data)
    content = (tmp_path / "a.nii").read_bytes()
    (tmp_path / "a.nii.gz").write_bytes(b"".join(gzip.compress(content[at : at + 999]) for at in range(0, 8000, 999)))
    assert_reads(cpu, tmp_path / "a.nii.gz", data)


def test_a_region_keeps_its_place_and_both_forms(voxmill, tmp_path):
    image = nibabel.Nifti1Image(volume((6, 7, 8)), OBLIQUE)
    image.set_qform(OBLIQUE, 1)
    image.set_sform(OBLIQUE, 4)
    image.to_filename(tmp_path / "a.nii")
    voxmill("convert", "a.nii", "b.tif", "--region", "1:5,2:,3:")
    voxmill("convert", "b.tif", "c.nii.gz")
    result, expected = nibabel.load(tmp_path / "c.nii.gz"), image.slicer[1:5, 2:, 3:]
    assert_same(np.asarray(result.dataobj), np.asarray(expected.dataobj))
    np.testing.assert_allclose(result.get_sform(), expected.affine, atol=1e-5)
    np.testing.assert_allclose(result.get_qform(), expected.affine, atol=1e-5)
    assert (result.header["qform_code"], result.header["sform_code"]) == (1, 4)
    assert describe(voxmill, "c.nii.gz")["orientation"] == "".join(nibabel.aff2axcodes(OBLIQUE))


def test_forms_that_disagree_are_reported(cpu, tmp_path):
    image = nibabel.Nifti1Image(volume((3, 4, 5)), OBLIQUE)
    image.set_qform(np.diag([1, 2, 3, 1]), 1)
    image.set_sform(OBLIQUE, 2)
    image.to_filename(tmp_path / "a.nii")
    cpu.open(tmp_path / "a.nii")
    assert "disagree" in cpu.notices[0]


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("shape", [(2, 3, 40, 50, 60), (1, 1, 1, 2, 40000)])
def test_writes_channels_time_and_long_axes(cpu, tmp_path, name, shape):
    data = volume(shape)
    cpu.wrap(data, voxel_size="1,2,3mm").write(tmp_path / name)
    image = nibabel.load(tmp_path / name)
    assert_same(five(np.asarray(image.dataobj), "xyztc"[: image.ndim]), data)
    assert image.header.get_zooms()[:3] == (1, 2, 3)
    assert isinstance(image, nibabel.Nifti2Image) == (shape[-1] > 32767)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("keep", [60, 2000, -3])
def test_a_truncated_file_is_refused(cpu, tmp_path, name, keep):
    save(tmp_path / name, volume((9, 20, 30)))
    truncate(tmp_path / name, keep)
    assert_refused(cpu, tmp_path / name, "truncated")


def test_a_wrong_checksum_leaves_no_output(voxmill, tmp_path):
    save(tmp_path / "a.nii.gz", volume((9, 20, 30)))
    content = bytearray((tmp_path / "a.nii.gz").read_bytes())
    content[-6] ^= 1
    (tmp_path / "a.nii.gz").write_bytes(content)
    assert "checksum" in voxmill("convert", "a.nii.gz", "b.tif", status=3).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.nii.gz"]


@pytest.mark.parametrize("ending", ["", ".gz"])
@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.AnalyzeImage])
def test_reads_a_pair_by_either_name(cpu, voxmill, tmp_path, kind, ending):
    data = volume((4, 5, 6), "i2")
    data[0, 0, 0] = 0x1F8B  # stored big-endian, this is how a gzip file starts
    save(tmp_path / f"a.hdr{ending}", data, kind, ">")
    for name in ("a.hdr", "a.img"):
        assert_reads(cpu, tmp_path / f"{name}{ending}", data)
    facts = describe(voxmill, f"a.hdr{ending}")
    assert facts["voxel_size"] == pytest.approx([1, 2, 3])
    assert (facts["matrix"] is None) == (kind is nibabel.AnalyzeImage)
    (tmp_path / f"a.img{ending}").unlink()
    assert_refused(cpu, tmp_path / f"a.hdr{ending}", ".img file is missing")
