"""TIFF's codecs and predictors: the values where the data is whole, and status 3 where it is not."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from format_tools import assert_reads, assert_refused, five, volume

imagecodecs = pytest.importorskip("imagecodecs")


def smooth(shape, dtype="u1"):
    return (ndimage.gaussian_filter(np.random.default_rng(0).random(shape), 2) * 2000 % 256).astype(dtype)


def zero(path, start, end):
    content = bytearray(path.read_bytes())
    content[start:end] = bytes(end - start)
    path.write_bytes(content)


@pytest.mark.parametrize("compression", ["zlib", "lzw", "lzma", "packbits", "jpeg"])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_a_zeroed_block_is_refused(cpu, tmp_path, compression, share):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, smooth((256, 256)), compression=compression, rowsperstrip=256)
    with tifffile.TiffFile(path) as file:
        (start,), (count,) = file.pages[0].dataoffsets, file.pages[0].databytecounts
    zero(path, start + int(count * share), start + int(count * share) + 4096)
    assert_refused(cpu, path, "damaged")


def test_zstd_is_refused_wherever_its_own_decoder_notices(cpu, tmp_path):
    path, noticed = tmp_path / "a.tif", 0
    for share in np.linspace(0.1, 0.9, 9):
        tifffile.imwrite(path, smooth((256, 256)) >> 3, compression="zstd", rowsperstrip=256)
        with tifffile.TiffFile(path) as file:
            (start,), (count,) = file.pages[0].dataoffsets, file.pages[0].databytecounts
        zero(path, start + int(count * share), start + int(count * share) + 2048)
        try:
            imagecodecs.zstd_decode(path.read_bytes()[start : start + count])
        except imagecodecs.ZstdError:
            assert_refused(cpu, path, "damaged")
            noticed += 1
    assert noticed


def test_a_zeroed_block_in_a_png_is_refused(cpu, tmp_path):
    imagecodecs.imwrite(tmp_path / "a.png", volume((40, 50), "u1"))
    zero(tmp_path / "a.png", 1900, 1910)
    assert_refused(cpu, tmp_path / "a.png", "damaged")
    assert_refused(cpu, tmp_path / "a.png", "damaged", region=":,0:39,:")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", ["zlib", "lzw", "zstd", "lzma", "packbits"])
@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
def test_predictors_are_undone(cpu, tmp_path, order, compression, dtype):
    data, layout = volume((21, 19, 3), dtype), {"tile": (16, 16)} if dtype == "u4" else {"rowsperstrip": 8}
    tifffile.imwrite(
        tmp_path / "a.tif", data, photometric="rgb", byteorder=order, compression=compression, predictor=True, **layout
    )
    assert_reads(cpu, tmp_path / "a.tif", five(data, "yxc"))


@pytest.mark.parametrize("bits", [4, 12])
def test_a_predictor_on_packed_bits(cpu, tmp_path, bits):
    data = volume((5, 9), "u1" if bits < 8 else "u2") >> 4
    steps = np.diff(data, axis=1, prepend=data.dtype.type(0)) % (1 << bits)
    tifffile.imwrite(tmp_path / "a.tif", steps, bitspersample=bits, extratags=[(316, "H", 1, 2)])
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        place = file.pages[0].tags[316].offset
    content = bytearray((tmp_path / "a.tif").read_bytes())
    content[place : place + 2] = (317).to_bytes(2, "little")
    (tmp_path / "a.tif").write_bytes(content)
    assert_reads(cpu, tmp_path / "a.tif", data)


@pytest.mark.parametrize(
    "data", [np.zeros((600, 700), "u1"), volume((150, 200), "u1"), smooth((300, 300))], ids=range(3)
)
def test_lzw_with_long_strings_and_full_tables(cpu, tmp_path, data):
    tifffile.imwrite(tmp_path / "a.tif", data, compression="lzw", rowsperstrip=len(data) - 1)
    assert_reads(cpu, tmp_path / "a.tif", data)
