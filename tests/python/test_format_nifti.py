"""NIfTI and Analyze, against nibabel."""

import gzip
import json

import h5py
import numpy as np
import pytest
from scipy.io import savemat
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


def convert(voxmill, tmp_path, image, *steps, via=None):
    """The image as nibabel reads it after a workflow, and perhaps a stay in another format."""
    image.to_filename(tmp_path / "in.nii")
    voxmill(*(["run"] if steps else ["convert"]), "in.nii", f"out{via or '.nii.gz'}", *steps, "--force")
    if via:
        voxmill("convert", f"out{via}", "out.nii.gz", "--force")
    return nibabel.load(tmp_path / "out.nii.gz", mmap=False)


def scan(kind=nibabel.Nifti1Image, order="<", code=3, slices=6):
    image = kind(volume((4, 5, slices, 3), "f4"), OBLIQUE, kind.header_class(endianness=order))
    header = image.header
    header.set_dim_info(1, 0, 2)
    header.set_xyzt_units("mm", "msec")
    header.set_intent("f test", (3, 22), "contrast")
    header["pixdim"][4], header["toffset"], header["descrip"] = 2000, 750, "Größe".encode()
    header["slice_code"], header["slice_end"], header["slice_duration"] = code, slices - 1, 250
    header["cal_max"], header["aux_file"] = 9, b"colours.txt"
    header.extensions += [nibabel.nifti1.Nifti1Extension(6, b"hello"), nibabel.nifti1.Nifti1Extension(4, b"<AFNI/>")]
    return image


def seconds_of_slices(header):
    return np.array(header.get_slice_times(), float) / (1000 if header.get_xyzt_units()[1] == "msec" else 1)


@pytest.mark.parametrize(("kind", "order"), [(nibabel.Nifti1Image, ">"), (nibabel.Nifti2Image, "<")])
def test_converting_keeps_the_whole_header(voxmill, tmp_path, kind, order):
    image = scan(kind, order)
    header = convert(voxmill, tmp_path, image).header
    for name in set(header) & set(image.header) - {"sizeof_hdr", "magic", "vox_offset", "scl_slope", "scl_inter"}:
        if header[name].dtype.kind == "S":
            assert header[name] == image.header[name], name
        elif not name.startswith(("quatern", "qoffset", "pixdim")):
            np.testing.assert_allclose(header[name], image.header[name], rtol=1e-6, err_msg=name)
    assert header.get_zooms() == pytest.approx(image.header.get_zooms())
    assert [(item.code, item.content) for item in header.extensions] == [(6, b"hello"), (4, b"<AFNI/>")]


def test_a_filter_keeps_the_timing_but_is_no_statistic(voxmill, tmp_path):
    header = convert(voxmill, tmp_path, scan(), "gaussian sigma=1").header
    assert header.get_slice_times() == scan().header.get_slice_times()
    assert (header["intent_code"], header["cal_max"], header["toffset"]) == (0, 0, 750)
    assert header.extensions.get_codes() == [6]


@pytest.mark.parametrize("slices", [6, 7])
@pytest.mark.parametrize("code", range(1, 7))
def test_slice_times_follow_a_flip_through_another_format(voxmill, tmp_path, code, slices):
    image = scan(code=code, slices=slices)
    header = convert(voxmill, tmp_path, image, "flip axis=z", via=[".h5", ".zarr"][code % 2]).header
    np.testing.assert_allclose(seconds_of_slices(header), seconds_of_slices(image.header)[::-1], rtol=1e-6)
    assert (header.get_dim_info(), header["toffset"]) == ((1, 0, 2), 0.75)


def test_a_part_states_no_slice_order_that_is_untrue(voxmill, tmp_path):
    scan().to_filename(tmp_path / "a.nii")
    voxmill("convert", "a.nii", "b.nii", "--region", ":,:,1:5", "--time", "1:3")
    header = nibabel.load(tmp_path / "b.nii").header
    assert (header["slice_code"], header["toffset"]) == (0, 2750)
    stated = json.loads(header.extensions[-1].content.removeprefix(b"voxmill_metadata="))
    assert stated["slice_times"] == pytest.approx(seconds_of_slices(scan().header)[1:5])


@pytest.mark.parametrize(("intent", "channels"), [(1006, 3), (1005, 6), (1007, 2), (0, 2)])
def test_the_intent_of_channels_stays_under_a_filter(voxmill, tmp_path, intent, channels):
    image = nibabel.Nifti1Image(volume((4, 4, 4, 1, channels), "f4"), np.eye(4))
    image.header["intent_code"] = intent
    assert convert(voxmill, tmp_path, image, "gaussian sigma=1").header["intent_code"] == intent


@pytest.mark.parametrize("unit", ["hz", "ppm", "unknown"])
def test_a_fourth_axis_keeps_its_unit(voxmill, tmp_path, unit):
    image = nibabel.Nifti1Image(volume((3, 4, 5, 6)), np.eye(4))
    image.header.set_xyzt_units("mm", unit)
    image.header["pixdim"][4], image.header["toffset"] = 5, -20
    header = convert(voxmill, tmp_path, image).header
    assert (header.get_xyzt_units(), header["pixdim"][4], header["toffset"]) == (("mm", unit), 5, -20)


def test_text_that_is_not_utf8_harms_no_output(voxmill, tmp_path):
    image = nibabel.Nifti1Image(volume((3, 4, 5)), np.eye(4))
    image.header["descrip"] = b'"caf\xe9" \xed\xa0\x80 \xf0\x9f'
    assert convert(voxmill, tmp_path, image).header["descrip"] == image.header["descrip"]
    assert convert(voxmill, tmp_path, image, via=".zarr").header["descrip"] == b'"caf?" ??? ??'


@pytest.mark.parametrize("pixdim", [(1, 1, 1), (0, 0, 0)])
def test_the_voxel_size_follows_the_sform(voxmill, tmp_path, pixdim):
    save(tmp_path / "a.nii", volume((3, 4, 5)))
    content = (tmp_path / "a.nii").read_bytes()
    (tmp_path / "a.nii").write_bytes(content[:80] + np.array(pixdim, "<f4").tobytes() + content[92:])
    assert describe(voxmill, "a.nii")["voxel_size"] == pytest.approx([1, 2, 3])
    voxmill("convert", "a.nii", "b.nii")
    assert nibabel.load(tmp_path / "b.nii").header.get_zooms() == pytest.approx((1, 2, 3))


def test_the_sform_of_a_plane_needs_no_third_step(voxmill, tmp_path):
    image = nibabel.Nifti1Image(volume((4, 5)), None)
    image.header.set_sform(OBLIQUE * [1, 1, 0, 1], 1)
    image.to_filename(tmp_path / "a.nii")
    matrix = np.array(describe(voxmill, "a.nii")["matrix"])
    np.testing.assert_allclose(matrix[:, [0, 1, 3]], OBLIQUE[:3, [0, 1, 3]], atol=1e-5)


@pytest.mark.parametrize("forms", [["qform"], ["sform", "qform"]], ids=str)
def test_a_sheared_grid_is_stated_by_the_sform_alone(voxmill, tmp_path, forms):
    sheared = np.array([[2, 0, 0, 5], [0, 2, 1, 6], [0, 0, 2, 7]])
    text = ",".join(map(str, [1, *sheared.flat]))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=volume((3, 4, 5))).attrs.update({f"voxmill_{form}": text for form in forms})
    voxmill("convert", "a.h5", "b.nii")
    header = nibabel.load(tmp_path / "b.nii").header
    assert (header["sform_code"], header["qform_code"]) == (1, 0)
    np.testing.assert_array_equal(header.get_sform()[:3], sheared)


def save_analyze(path, origin=(0, 0, 0), order="<"):
    header = nibabel.Spm2AnalyzeHeader(endianness=order)
    header["origin"][:3] = origin
    image = nibabel.Spm2AnalyzeImage(volume((6, 7, 8), "i2"), None, header, dtype="i2")
    image.header.set_zooms((2, 3, 4))
    image.to_filename(path)


@pytest.mark.parametrize("order", "<>")
def test_analyze_is_placed_by_spms_origin(voxmill, tmp_path, order):
    save_analyze(tmp_path / "a.img", (3, 5, -2), order)
    voxmill("convert", "a.img", "b.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "b.nii").affine, nibabel.load(tmp_path / "a.img").affine)
    save_analyze(tmp_path / "c.img", np.frombuffer(b"my lab", "<i2"))
    assert describe(voxmill, "c.img")["matrix"] is None


@pytest.mark.parametrize("name", ["mat", "M"])
@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}], ids=str)
def test_analyze_is_placed_by_spms_matrix(cpu, voxmill, tmp_path, name, options):
    save_analyze(tmp_path / "a.img", (3, 5, 2))
    savemat(tmp_path / "a.mat", {"other": np.ones((3, 5), "f4"), name: OBLIQUE}, **options)
    facts = describe(voxmill, "a.hdr")
    np.testing.assert_allclose(facts["matrix"], nibabel.load(tmp_path / "a.img").affine[:3], atol=1e-6)
    assert facts["voxel_size"] == pytest.approx([1, 2, 3])
    truncate(tmp_path / "a.mat", -20)
    assert_refused(cpu, tmp_path / "a.hdr", "a.mat")
