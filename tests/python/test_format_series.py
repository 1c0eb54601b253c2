"""Folders of slices, patterns of file names, PNG, and files with no header."""

import struct
import zlib

import numpy as np
import pytest
import tifffile

from conftest import limited
from format_tools import assert_reads, assert_refused, assert_same, five, truncate, volume

imagecodecs = pytest.importorskip("imagecodecs")


def save_slices(folder, data, names):
    for plane, name in zip(data, names, strict=True):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (imagecodecs.imwrite if name.endswith("png") else tifffile.imwrite)(folder / name, plane)


@pytest.mark.parametrize("extension", ["tif", "png"])
def test_slices_are_sorted_by_number_and_other_files_ignored(cpu, tmp_path, extension):
    data = volume((12, 9, 11))
    save_slices(tmp_path, data, [f"Probe 7 ü_z{z}.{extension}" for z in range(5, 17)])
    for name in (f"._Probe 7 ü_z5.{extension}", "scan.log", "Thumbs.db"):
        (tmp_path / name).write_text("not an image")
    assert_reads(cpu, tmp_path, data)
    assert_reads(cpu, tmp_path / f"*.{extension}", data)
    assert_reads(cpu, tmp_path, five(data.reshape(4, 3, 9, 11), "zcyx"), axes="z,c=3,y,x")


@pytest.mark.parametrize("pattern", ["t{t}_ch{c}_z{z}.tif", "t{t}/{z}/w{c}.tif"])
def test_a_pattern_names_the_axes(cpu, tmp_path, pattern):
    data = volume((2, 3, 4, 5, 6))
    names = [pattern.format(t=t, c=c, z=z) for t in (9, 10) for c in (488, 561, 640) for z in range(4)]
    save_slices(tmp_path, data.reshape(-1, 5, 6), names)
    assert_reads(cpu, tmp_path / pattern, data)
    (tmp_path / names[5]).unlink()
    assert_refused(cpu, tmp_path / pattern, "t=9 c=561 z=1")


@pytest.mark.parametrize("ending", [".tif", ".nii.gz", ".mrc", ".npy", ".h5:/a/b", ".zarr"])
def test_a_pattern_joins_volumes_of_any_format(cpu, tmp_path, ending):
    data = volume((3, 1, 4, 5, 6))
    for t, frame in enumerate(data):
        cpu.wrap(frame[0]).write(tmp_path / f"v{t}{ending}")
    assert_reads(cpu, tmp_path / f"v{{t}}{ending}", data)
    assert_reads(cpu, tmp_path / f"v*{ending}", data)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["1.tif", "2.tif", "4.tif"], "lacks slice 3"),
        (["1.tif", "3.tif"], "lacks slice 2"),
        (["t1_z1.tif", "t1_z2.tif", "t2_z1.tif"], "two numbers"),
        (["z1.tif", "z2.tif", "overview.tif"], "named differently"),
        (["z1.tif", "z01.tif"], "two files"),
        ([], "no TIFF, PNG, JPEG or DICOM"),
    ],
)
def test_an_ambiguous_folder_is_refused(cpu, tmp_path, names, words):
    save_slices(tmp_path, volume((len(names), 5, 6)), names)
    assert_refused(cpu, tmp_path, words)


def test_slices_of_mixed_shapes_are_refused_at_once(voxmill, tmp_path):
    save_slices(tmp_path, [volume((5, 6)), volume((5, 6)), volume((5, 7))], ["1.tif", "2.tif", "3.tif"])
    assert "3.tif is 7x5 uint16" in voxmill("info", ".", status=3).stderr


def test_more_slices_than_may_be_open(voxmill, tmp_path):
    data = volume((100, 2, 2))
    save_slices(tmp_path, data, [f"in/{z}.tif" for z in range(100)])
    voxmill("convert", "in", "a.npy", "--threads", 4, **limited("RLIMIT_NOFILE", 32))
    assert_same(np.load(tmp_path / "a.npy"), data)


@pytest.mark.parametrize(("channels", "dtype"), [(2, "u1"), (3, "u2"), (4, "u1")])
def test_png_samples_are_channels(cpu, tmp_path, channels, dtype):
    data = volume((20, 30, channels), dtype)
    imagecodecs.imwrite(tmp_path / "a.png", data)
    assert_reads(cpu, tmp_path / "a.png", five(data, "yxc"))
    truncate(tmp_path / "a.png", 500)
    assert_refused(cpu, tmp_path / "a.png", "truncated")


def test_an_interlaced_png_with_a_palette_keeps_its_indices(cpu, tmp_path):
    def chunk(name, content):
        return struct.pack(">I", len(content)) + name + content + struct.pack(">I", zlib.crc32(name + content))

    data = volume((16, 16), "u1") >> 4
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = b"".join(b"\0" + bytes(row[::2] << 4 | row[1::2]) for y, dy, x, dx in passes for row in data[y::dy, x::dx])
    parts = {
        b"IHDR": struct.pack(">IIBBBBB", 16, 16, 4, 3, 0, 0, 1),
        b"PLTE": bytes(48),
        b"IDAT": zlib.compress(rows),
        b"IEND": b"",
    }
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts.items()))
    assert_reads(cpu, tmp_path / "a.png", data)


def test_a_file_with_no_header_is_read_as_described(cpu, tmp_path):
    data, path = volume((6, 4, 5), ">f4"), tmp_path / "a.raw"
    path.write_bytes(b"\x1f\x8bhead" + data.tobytes())
    layout = "5,4,6,float32,big-endian,offset=6"
    assert_reads(cpu, path, data, raw=layout)
    assert_reads(cpu, path, five(data.reshape(3, 2, 4, 5), "tcyx"), raw=layout, axes="t,c=2,y,x")
    assert_refused(cpu, path, "486 bytes.* 480", raw="5,4,6,float32")
    assert_refused(cpu, path, "X,Y,Z,TYPE", status=2, raw="5,4,6")


def test_a_folder_of_slices_with_no_header(cpu, tmp_path):
    data = volume((3, 4, 5))
    for z, plane in enumerate(data):
        plane.tofile(tmp_path / f"{z}.bin")
    assert_reads(cpu, tmp_path, data, raw="5,4,1,uint16")


@pytest.mark.parametrize(
    ("name", "start", "words"),
    [
        ("a.tif", b"OLYMPUSRAWFORMAT", "Olympus OIR.*bioformats2raw"),
        ("a.zvi", b"\x70", "Zeiss ZVI.*bioformats2raw"),
        ("a", bytes(128) + b"DICM", "DICOM"),
        ("a.raw", b"?", "--raw"),
    ],
)
def test_other_formats_are_named(cpu, tmp_path, name, start, words):
    (tmp_path / name).write_bytes(start + bytes(2000))
    assert_refused(cpu, tmp_path / name, words)


def test_a_folder_of_dicom_slices_is_named(cpu, tmp_path):
    (tmp_path / "IM0001").write_bytes(bytes(128) + b"DICM" + bytes(200))
    assert_refused(cpu, tmp_path, "DICOM.*dcm2niix")


def test_time_points_stored_mirrored_or_transposed_are_brought_to_the_first(cpu, tmp_path):
    nibabel = pytest.importorskip("nibabel")
    data, matrix = volume((3, 4, 5, 6)), np.diag([1, 2, 3, 1.0])
    turns = [[(0, 1), (1, 1), (2, 1)], [(0, -1), (1, 1), (2, 1)], [(2, 1), (0, -1), (1, -1)]]
    for t, turn in enumerate(turns):
        nibabel.Nifti1Image(data[t].T, matrix).as_reoriented(np.array(turn)).to_filename(tmp_path / f"v{t}.nii")
    assert_reads(cpu, tmp_path / "v{t}.nii", five(data, "tzyx"))
    matrix[0, 3] = 0.5
    nibabel.Nifti1Image(data[0].T, matrix).to_filename(tmp_path / "v3.nii")
    assert_refused(cpu, tmp_path / "v{t}.nii", "not on one grid.*v3.nii.*resample")
    cpu.configure(pair_by="index")
    assert_reads(cpu, tmp_path / "v{t}.nii", five(data[[0, 1, 2, 0]], "tzyx"))


def test_slices_that_disagree_in_pixel_size_are_refused_unless_it_is_stated(cpu, tmp_path):
    data = volume((2, 5, 6))
    for z, plane in enumerate(data):
        tifffile.imwrite(tmp_path / f"{z}.tif", plane, imagej=True, resolution=(z + 2, z + 2), metadata={"unit": "um"})
    assert_refused(cpu, tmp_path, "not on one grid")
    assert_reads(cpu, tmp_path, data, voxel_size="1um")


def test_each_channels_file_names_it(cpu, tmp_path):
    for c, name in enumerate(["DAPI", "GFP"]):
        tifffile.imwrite(tmp_path / f"w{c}.ome.tif", volume((5, 6)), metadata={"Channel": {"Name": name}})
    cpu.open(tmp_path / "w{c}.ome.tif").write(tmp_path / "both.tif")
    assert tifffile.TiffFile(tmp_path / "both.tif").imagej_metadata["Labels"] == ["DAPI", "GFP"]
