"""NRRD against ITK, MGH against nibabel, and JPEG against Pillow."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image

from format_tools import TYPES, assert_reads, assert_refused, assert_voxel_size, describe, five, truncate, volume

MATRIX = np.array([[0, -2, 0, 10], [0.6, 0, 2.4, -20], [-0.8, 0, 1.8, 30], [0, 0, 0, 1]])
DATA = volume((4, 5, 6), "i2")
HEADER = "NRRD0004\n# a remark\ntype: short\ndimension: 3\nsizes: 6 5 4\nendian: little\n"


@pytest.mark.parametrize("dtype", [name for name in TYPES if name != "f2"])
@pytest.mark.parametrize("packed", [False, True])
def test_nrrd_goes_to_and_from_itk(cpu, voxmill, tmp_path, dtype, packed):
    data = volume((4, 5, 6), dtype)
    nibabel.Nifti1Image(data.T, MATRIX, dtype=dtype).to_filename(tmp_path / "a.nii")
    original = SimpleITK.ReadImage(tmp_path / "a.nii")
    SimpleITK.WriteImage(original, tmp_path / "theirs.nhdr", packed)
    assert_reads(cpu, tmp_path / "theirs.nhdr", data)
    np.testing.assert_allclose(describe(voxmill, "theirs.nhdr")["matrix"], MATRIX[:3], atol=1e-5)
    voxmill("convert", "a.nii", "ours.nrrd", "--compression", "deflate" if packed else "none")
    ours = SimpleITK.ReadImage(tmp_path / "ours.nrrd")
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(ours), data)
    for fact in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(ours, fact)() == pytest.approx(getattr(original, fact)(), abs=1e-5)


def test_nrrd_keeps_channels_time_and_kind(cpu, voxmill, tmp_path):
    data = volume((2, 3, 4, 5, 6), "u1")
    image = nibabel.Nifti1Image(data.transpose(4, 3, 2, 0, 1), MATRIX)
    image.header.set_zooms((1, 2, 3, 2.5, 1))
    image.header.set_xyzt_units("mm", "sec")
    image.to_filename(tmp_path / "a.nii")
    voxmill("convert", "a.nii", "a.nrrd", "--kind", "labels")
    assert_reads(cpu, tmp_path / "a.nrrd", data)
    facts = describe(voxmill, "a.nrrd")
    assert (facts["time_step"], facts["kind"], facts["unit"]) == (2.5, "labels", "mm")
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(data[0].transpose(1, 2, 3, 0), True), tmp_path / "b.nrrd")
    assert_reads(cpu, tmp_path / "b.nrrd", data[0])


@pytest.mark.parametrize(
    ("fields", "body"),
    [
        ("encoding: ASCII\n", " ".join(map(str, DATA.ravel())).encode()),
        ("encoding: raw\nline skip: 2\nbyte skip: 3\n", b"one\ntwo\n..." + DATA.tobytes()),
        ("encoding: raw\nbyteskip: -1\n", b"anything" + DATA.tobytes()),
        ("encoding: gz\nbyte skip: 2\nnote:=a: b\n", gzip.compress(b".." + DATA.tobytes(), mtime=0)),
    ],
    ids=["text", "skips", "from the end", "gzip"],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_nrrd_encodings(cpu, voxmill, tmp_path, fields, body, ending):
    text = HEADER + fields + 'spacings: 0.5 0.5 2\nunits: "microns" "microns" "microns"\n\n'
    (tmp_path / "a.nrrd").write_bytes(text.replace("\n", ending).encode() + body)
    assert_reads(cpu, tmp_path / "a.nrrd", DATA)
    assert_voxel_size(voxmill, "a.nrrd", [0.5, 0.5, 2], "um")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "encoding: bzip2\n\n", "encoding 'bzip2'"),
        (HEADER + "encoding: raw\ndata file: s%03d.raw 1 4 1\n", "several files"),
        (HEADER + "encoding: raw\ndata file: gone.raw\n", "gone.raw"),
        (HEADER + "encoding: raw\n\nshort", "truncated"),
        (HEADER.replace("endian: little\n", "encoding: raw\n\n"), "byte order"),
        (HEADER.replace("short", "block"), "type 'block'"),
    ],
)
def test_bad_nrrd_is_refused(cpu, tmp_path, text, words):
    (tmp_path / "a.nrrd").write_text(text)
    assert_refused(cpu, tmp_path / "a.nrrd", words)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "f4"])
@pytest.mark.parametrize("name", ["a.mgz", "a.mgh"])
def test_mgh_goes_to_and_from_nibabel(cpu, voxmill, tmp_path, dtype, name):
    data = volume((2, 4, 5, 7), dtype)
    image = nibabel.MGHImage(data.T, MATRIX)
    image.header["tr"] = 2500
    image.to_filename(tmp_path / name)
    assert_reads(cpu, tmp_path / name, five(data, "tzyx"))
    voxmill("convert", name, f"ours{name}", "--memory", "32M")
    ours = nibabel.MGHImage.from_bytes(
        (gzip.decompress if name == "a.mgz" else bytes)((tmp_path / f"ours{name}").read_bytes())
    )
    np.testing.assert_array_equal(ours.dataobj, data.T)
    np.testing.assert_allclose(ours.affine, MATRIX, atol=1e-5)
    assert ours.header["tr"] == 2500
    truncate(tmp_path / name, -200)
    assert_refused(cpu, tmp_path / name, "truncated")


def test_mgh_takes_labels_only_if_they_fit(cpu, voxmill, tmp_path):
    np.save(tmp_path / "a.npy", np.array([[7, 2**31 - 1]], "u4"))
    voxmill("convert", "a.npy", "a.mgz", "--kind", "labels")
    assert_reads(cpu, tmp_path / "a.mgz", np.array([[7, 2**31 - 1]], "i4"))
    assert "--type int32" in voxmill("convert", "a.npy", "b.mgz", status=2).stderr
    np.save(tmp_path / "a.npy", np.array([[7, 2**31]], "u4"))
    assert voxmill("convert", "a.npy", "b.mgz", "--kind", "labels", status=None).returncode
    assert not (tmp_path / "b.mgz").exists()


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_is_as_pillow_decodes_it(cpu, tmp_path, mode, progressive):
    Image.fromarray(volume((37, 50, 3), "u1")).convert(mode).save(tmp_path / "a.jpg", progressive=progressive)
    with Image.open(tmp_path / "a.jpg") as picture:
        assert_reads(cpu, tmp_path / "a.jpg", five(np.asarray(picture), "yxc"[: 2 + (mode == "RGB")]))
    truncate(tmp_path / "a.jpg", -300)
    assert_refused(cpu, tmp_path / "a.jpg", "damaged")


def test_a_folder_of_jpeg_is_a_stack_and_cmyk_is_refused(cpu, tmp_path):
    for z in range(3):
        Image.new("L", (8, 8), 16 * z).save(tmp_path / f"s{z}.JPG")
    assert_reads(cpu, tmp_path, np.arange(0, 48, 16, dtype="u1")[:, None, None] + np.zeros((8, 8), "u1"))
    Image.new("CMYK", (8, 8)).save(tmp_path / "a.jpg")
    assert_refused(cpu, tmp_path / "a.jpg", "CMYK")
