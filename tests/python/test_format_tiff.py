"""Plain and ImageJ TIFF, against tifffile."""

import numpy as np
import pytest
import tifffile

from format_tools import (
    TYPES,
    assert_reads,
    assert_refused,
    assert_same,
    assert_voxel_size,
    describe,
    five,
    truncate,
    volume,
)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", TYPES)
def test_reads_every_type_in_either_byte_order(cpu, tmp_path, dtype, order):
    data = volume((5, 9, 14), dtype)
    tifffile.imwrite(tmp_path / "a.tif", data, byteorder=order, metadata=None)
    assert_reads(cpu, tmp_path / "a.tif", data)


@pytest.mark.parametrize(
    "layout",
    [
        {"bigtiff": True, "byteorder": ">"},
        {"rowsperstrip": 7},
        {"tile": (16, 32)},
        {"compression": "zlib", "predictor": True, "rowsperstrip": 8, "byteorder": ">"},
        {"compression": "lzw", "tile": (32, 16)},
        {"compression": "zstd"},
        {"compression": "packbits"},
        {"bitspersample": 12},
    ],
    ids=str,
)
def test_reads_strips_tiles_and_compression(cpu, tmp_path, layout):
    data = volume((3, 37, 45)) >> 4
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="minisblack", metadata=None, **layout)
    assert_reads(cpu, tmp_path / "a.tif", data)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(("axes", "planar"), [("zyxc", "contig"), ("zcyx", "separate")])
def test_rgb_samples_are_channels(cpu, tmp_path, axes, planar, compression):
    data = volume([{"z": 2, "c": 3, "y": 20, "x": 17}[axis] for axis in axes], "u1")
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", planarconfig=planar, compression=compression)
    assert_reads(cpu, tmp_path / "a.tif", five(data, axes))


@pytest.mark.parametrize("one_directory", [False, True])
def test_reads_a_calibrated_hyperstack(cpu, voxmill, tmp_path, one_directory):
    data, path = volume((2, 4, 3, 9, 11)), tmp_path / "a.tif"
    metadata = {"axes": "TZCYX", "spacing": 1.5, "unit": "\\u00B5m", "finterval": 2.5}
    tifffile.imwrite(
        path, data, imagej=True, byteorder=">", truncate=one_directory, resolution=(4, 2), metadata=metadata
    )
    assert_reads(cpu, path, five(data, "tzcyx"))
    assert_voxel_size(voxmill, path, [0.25, 0.5, 1.5], "um")
    assert describe(voxmill, path)["time_step"] == 2.5


def test_axes_split_pages(cpu, tmp_path):
    data = volume((2, 5, 3, 6, 7))
    tifffile.imwrite(tmp_path / "a.tif", data.reshape(-1, 6, 7), metadata=None)
    assert_reads(cpu, tmp_path / "a.tif", five(data, "tzcyx"), axes="t=2,z,c=3,y,x")
    assert_refused(cpu, tmp_path / "a.tif", "do not fit", status=2, axes="t=4,z,y,x")


def test_a_print_resolution_is_no_voxel_size(voxmill, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)), resolution=(72, 72), resolutionunit="inch")
    assert describe(voxmill, "a.tif")["voxel_size"] is None


@pytest.mark.parametrize("layout", [{}, {"compression": "zlib"}, {"imagej": True, "truncate": True}], ids=str)
@pytest.mark.parametrize("share", [0.001, 0.3, 0.9])
def test_a_truncated_file_is_refused(cpu, tmp_path, layout, share):
    tifffile.imwrite(tmp_path / "a.tif", volume((6, 40, 50)), **layout)
    truncate(tmp_path / "a.tif", int((tmp_path / "a.tif").stat().st_size * share))
    assert_refused(cpu, tmp_path / "a.tif", "truncated")


def test_pages_of_mixed_sizes_are_refused(cpu, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)))
    tifffile.imwrite(tmp_path / "a.tif", volume((6, 6)), append=True)
    assert_refused(cpu, tmp_path / "a.tif", "not one stack")


@pytest.mark.parametrize("options", [{}, {"compression": "deflate"}, {"chunk": "16,32,1"}], ids=str)
@pytest.mark.parametrize("name", ["a.tif", "a.btf"])
def test_writes_a_calibrated_hyperstack(cpu, tmp_path, name, options):
    data = volume((2, 3, 4, 37, 21))
    cpu.configure(tile="16,16,3")
    cpu.wrap(data, voxel_size="0.25,0.5,2um").write(tmp_path / name, **options)
    with tifffile.TiffFile(tmp_path / name) as file:
        assert file.series[0].axes == "TZCYX"
        assert file.is_bigtiff == (name == "a.btf")
        assert_same(five(file.asarray(), "tzcyx"), data)
        assert file.pages[0].resolution == pytest.approx((4, 2))
        assert (file.imagej_metadata["spacing"], file.imagej_metadata["unit"]) == (2, "micron")


@pytest.mark.parametrize("dtype", TYPES)
def test_writes_every_type(cpu, tmp_path, dtype):
    data = volume((3, 5, 7), dtype)
    cpu.wrap(data).write(tmp_path / "a.tif")
    assert_same(tifffile.imread(tmp_path / "a.tif"), data)


@pytest.mark.large
def test_a_stack_past_4_gib_is_laid_out_as_imagej_does(voxmill, cpu, tmp_path):
    voxmill("phantom", "a.tif", "--size", "2048,2048,520", "--type", "uint16")
    stack = tifffile.memmap(tmp_path / "a.tif")
    assert stack.shape == (520, 2048, 2048)
    np.testing.assert_array_equal(cpu.open(tmp_path / "a.tif", region=":,:,519").read()[0], stack[519])


@pytest.mark.parametrize("one_directory", [False, True])
def test_takes_the_axes_that_tifffile_notes(cpu, tmp_path, one_directory):
    data = volume((2, 5, 6, 7))
    tifffile.imwrite(tmp_path / "a.tif", data, metadata={"axes": "ZCYX"}, truncate=one_directory)
    assert_reads(cpu, tmp_path / "a.tif", five(data, "zcyx"))
    tifffile.imwrite(tmp_path / "b.tif", data)
    assert_reads(cpu, tmp_path / "b.tif", five(data, "czyx"))
    assert "--axes" in cpu.notices[-1]


@pytest.mark.parametrize(
    ("tag", "name"), [((34412, "B", 8, bytes(8)), "Zeiss LSM"), ((33629, "2I", 3, [1] * 6), "STK")]
)
def test_vendor_formats_that_look_like_tiff_are_named(cpu, tmp_path, tag, name):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)), extratags=[tag])
    assert_refused(cpu, tmp_path / "a.tif", f"{name}.*bioformats2raw")


def test_a_single_metamorph_plane_is_an_ordinary_tiff(cpu, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)), extratags=[(33629, "2I", 1, [1, 1])])
    assert_reads(cpu, tmp_path / "a.tif", volume((5, 6)))


def test_the_first_zeiss_microscopes_wrote_ordinary_tiff(cpu, tmp_path):
    tifffile.imwrite(
        tmp_path / "a.tif", volume((5, 6)), software="ZIF 1.81", extratags=[(34412, "B", 8, b"LI\3" + bytes(5))]
    )
    assert_reads(cpu, tmp_path / "a.tif", volume((5, 6)))
