"""Zarr 2 and 3 and OME-Zarr, against zarr-python."""

import json
import shutil

import numpy as np
import pytest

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

zarr = pytest.importorskip("zarr")
numcodecs = pytest.importorskip("numcodecs")
codecs = zarr.codecs


def save(path, data, chunks=(4, 5, 6), **layout):
    array = zarr.create_array(path, shape=data.shape, dtype=data.dtype, chunks=chunks, **layout)
    array[...] = data
    return array


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(("version", "order"), [(2, ">"), (3, "<")])
@pytest.mark.parametrize("dtype", TYPES)
def test_reads_every_type(cpu, tmp_path, dtype, version, order):
    data = volume((5, 7, 9), order + dtype)
    save(tmp_path / "a.zarr", data, zarr_format=version)
    assert_reads(cpu, tmp_path / "a.zarr", data)


LAYOUTS = {
    "zlib": {"zarr_format": 2, "compressors": numcodecs.Zlib(), "order": "F"},
    "gzip": {"zarr_format": 2, "compressors": numcodecs.GZip(), "filters": numcodecs.Shuffle(2)},
    "nested": {
        "zarr_format": 2,
        "compressors": numcodecs.Blosc(),
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
    "lz4": {"zarr_format": 2, "compressors": numcodecs.LZ4(), "filters": [numcodecs.Shuffle(), numcodecs.CRC32()]},
    "delta": {"zarr_format": 2, "filters": [numcodecs.Delta("u2"), numcodecs.Adler32()], "order": "F"},
    "plain": {"compressors": None, "serializer": codecs.BytesCodec(endian="big")},
    "dots": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "old keys": {"chunk_key_encoding": {"name": "v2"}, "compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "transposed": {"filters": codecs.TransposeCodec(order=(1, 2, 0)), "compressors": codecs.BloscCodec()},
    "shards": {"shards": (8, 10, 6)},
    "index first": {"shards": {"shape": (4, 10, 12), "index_location": "start"}},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_reads_every_layout_with_absent_chunks(cpu, tmp_path, layout):
    data = volume((9, 13, 14))
    data[:8, :10] = data[8:, :5] = 7
    save(tmp_path / "a.zarr", data, fill_value=7, **LAYOUTS[layout])
    assert_reads(cpu, tmp_path / "a.zarr", data)
    assert "are absent" in cpu.notices[0]


@pytest.mark.parametrize("dtype", ["i1", ">i2", "<u4", "<i8", ">f4", "<f8"])
def test_reads_differences_packed_with_lz4(cpu, tmp_path, dtype):
    data = np.tile(volume((3, 40, 7), dtype), (1, 1, 50))
    data[1], data[2, :20] = data[1, 0, 0], volume((20, 350), dtype)
    layout = {"zarr_format": 2, "filters": numcodecs.Delta(dtype), "compressors": numcodecs.LZ4()}
    stored = save(tmp_path / "a.zarr", data, chunks=data.shape, **layout)
    assert_reads(cpu, tmp_path / "a.zarr", stored[...])
    truncate(tmp_path / "a.zarr/0.0.0", -1)
    assert_refused(cpu, tmp_path / "a.zarr", "damaged")


@pytest.mark.filterwarnings("ignore:Numcodecs")
def test_reads_numcodecs_in_version_3(cpu, tmp_path):
    wrapped, data = pytest.importorskip("zarr.codecs.numcodecs"), volume((5, 7, 9))
    save(tmp_path / "a.zarr", data, filters=wrapped.Delta(dtype="uint16"), compressors=wrapped.LZ4())
    assert_reads(cpu, tmp_path / "a.zarr", data)


def test_an_unknown_field_is_passed_over_only_if_it_says_so(cpu, tmp_path):
    save(tmp_path / "a.zarr", volume((5, 7, 9)))
    edit(tmp_path / "a.zarr/zarr.json", future={"must_understand": False})
    assert_reads(cpu, tmp_path / "a.zarr", volume((5, 7, 9)))
    edit(tmp_path / "a.zarr/zarr.json", future={"name": "offset"})
    assert_refused(cpu, tmp_path / "a.zarr", "'future'")


@pytest.mark.parametrize("compression", ["deflate", "zstd"])
def test_one_wrong_bit_shows_even_where_a_chunk_does_not_shrink(cpu, tmp_path, compression):
    cpu.wrap(volume((8, 32, 32))).write(tmp_path / "a.zarr", compression=compression)
    content = bytearray((tmp_path / "a.zarr/0/0/0/0").read_bytes())
    content[5000] ^= 1
    (tmp_path / "a.zarr/0/0/0/0").write_bytes(content)
    assert_refused(cpu, tmp_path / "a.zarr", "damaged")


@pytest.mark.parametrize(
    ("dtype", "stated", "value"),
    [
        ("f4", "NaN", np.nan),
        ("f2", "-Infinity", -np.inf),
        ("f4", "0x3f800000", 1),
        ("f8", 3, 3),
        ("u8", 2**64 - 1, 2**64 - 1),
        ("i8", 1 - 2**63, 1 - 2**63),
    ],
)
def test_fill_values(cpu, tmp_path, dtype, stated, value):
    zarr.create_array(tmp_path / "a.zarr", shape=(2, 3), dtype=dtype)
    edit(tmp_path / "a.zarr" / "zarr.json", fill_value=stated, attributes={"mean": np.nan, "text": 'NaN " NaN'})
    assert_reads(cpu, tmp_path / "a.zarr", np.full((2, 3), value, dtype))
    assert "no chunks" in cpu.notices[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"compressor": {"id": "bz2"}}, "codec 'bz2'"),
        ({"filters": [{"id": "delta", "dtype": "<u2", "astype": "|u1"}]}, "codec 'delta'"),
        ({"zarr_format": 4}, "later version"),
        ({"dimension_separator": "/"}, "separator"),
        ({"chunks": [4, 5, 7]}, "does not decode"),
        ({"chunks": [4, 5]}, "chunks"),
        ({"chunks": [2**20] * 3}, "limit"),
        ({"shape": [2**40] * 3}, "limit"),
        ({"dtype": "<c8"}, "real numbers"),
    ],
    ids=str,
)
def test_metadata_that_does_not_fit_is_refused(cpu, tmp_path, changes, words):
    save(tmp_path / "a.zarr", volume((5, 7, 9)), zarr_format=2)
    edit(tmp_path / "a.zarr" / ".zarray", **changes)
    assert_refused(cpu, tmp_path / "a.zarr", words)


@pytest.mark.parametrize("tile", [None, "20,9,3"])
def test_a_chunk_is_fetched_once_for_all_its_tiles_and_channels(cpu, tmp_path, tile):
    data = volume((3, 16, 40, 60))
    data[:, :8, :20, :30] = 0
    save(tmp_path / "a.zarr", data, chunks=(3, 8, 20, 30))
    cpu.configure(tile=tile)
    assert_same(cpu.open(tmp_path / "a.zarr", axes="czyx").read(), data)
    assert cpu.notices[0].startswith("1 of 8 chunks read")


@pytest.mark.linux
def test_damage_is_never_read_as_blank(cpu, tmp_path):
    path = tmp_path / "a.zarr"
    save(path, volume((5, 7, 9)), shards=(8, 10, 12))
    truncate(path / "c/0/0/0", -9)
    assert_refused(cpu, path, "checksum")
    (path / "c/0/0/0").unlink()
    (path / "c/0/0/0").symlink_to("gone")
    assert_refused(cpu, path, "cannot open")
    (path / "zarr.json").write_text("[" * 5000)
    assert_refused(cpu, path, "depth")


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr_inside_a_group(cpu, voxmill, tmp_path, version):
    data, root = volume((2, 6, 8, 10)), zarr.create_group(tmp_path / "a.zarr", zarr_format=version)
    axes = [{"name": "t", "unit": "minute"}] + [{"name": axis, "unit": "micrometer"} for axis in "zyx"]
    levels = [
        {"path": f"s{n}", "coordinateTransformations": [{"type": "scale", "scale": [1, 2, 1 + n, 1 + n]}]}
        for n in range(2)
    ]
    overall = [{"type": "scale", "scale": [2, 1, 0.5, 0.25]}, {"type": "translation", "translation": [0, 1, 2, 3]}]
    ome = {"multiscales": [{"axes": axes, "datasets": levels, "coordinateTransformations": overall}]}
    image = root.create_group("0", attributes=ome if version == 2 else {"ome": ome})
    image.create_array("s0", data=data)
    image.create_array("s1", data=data[..., ::2, ::2])
    assert_reads(cpu, tmp_path / "a.zarr", five(data, "tzyx"))
    assert_reads(cpu, tmp_path / "a.zarr/0/s1", five(data[..., ::2, ::2], "tzyx"))
    assert_voxel_size(voxmill, "a.zarr:/0/s1", [0.5, 1, 2], "um")
    facts = describe(voxmill, "a.zarr/")
    assert (facts["time_step"], facts["matrix"]) == (120, [[0.25, 0, 0, 3], [0, 0.5, 0, 2], [0, 0, 2, 1]])
    root.create_array("other", data=data)
    assert_refused(cpu, tmp_path / "a.zarr", "several images.*/other")


@pytest.mark.parametrize("compression", ["none", "deflate", "zstd", "blosc"])
def test_writes_what_zarr_reads(cpu, tmp_path, compression):
    data = volume((1, 2, 7, 20, 30), "i4")
    data[0, 1, :3] = 0
    cpu.wrap(data, voxel_size="0.1,0.2,0.5um").write(tmp_path / "a.zarr", compression=compression, chunk="16,8,3")
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    (image,) = group.attrs["multiscales"]
    assert_same(group["0"][:], data)
    assert [(axis["name"], axis.get("unit")) for axis in image["axes"]] == [
        ("c", None),
        *((a, "micrometer") for a in "zyx"),
    ]
    assert image["datasets"][0]["coordinateTransformations"][0]["scale"] == [1, 0.5, 0.2, 0.1]


def halved(data, factors):
    padded = np.pad(
        data.astype(float),
        [(0, -side % factor) for side, factor in zip(data.shape, factors, strict=True)],
        constant_values=np.nan,
    )
    blocks = padded.reshape(
        [n for side, factor in zip(padded.shape, factors, strict=True) for n in (side // factor, factor)]
    )
    return np.rint(np.nanmean(blocks, axis=(1, 3, 5))).astype(data.dtype)


@pytest.mark.parametrize("chunk", ["16,8,4", "7,5,1"])
def test_a_pyramid_averages_and_tends_to_cubic_voxels(cpu, tmp_path, chunk):
    data = volume((9, 21, 35))
    data[:4, :16] = 0
    cpu.wrap(data, voxel_size="1,1,2um").write(tmp_path / "a.zarr", pyramid=3, chunk=chunk)
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    assert_same(group["1"][:], halved(data, (1, 2, 2)))
    assert_same(group["2"][:], halved(group["1"][:], (2, 2, 2)))
    scale, shift = group.attrs["multiscales"][0]["datasets"][2]["coordinateTransformations"]
    assert (scale["scale"], shift["translation"]) == ([4, 4, 4], [1, 1.5, 1.5])


def test_a_pyramid_of_a_mask_invents_no_values(cpu, tmp_path):
    mask = cpu.wrap(volume((5, 9, 601))).apply("threshold value=30000")
    mask.write(tmp_path / "a.zarr", pyramid="auto", chunk="45,3,3")
    group = zarr.open_group(tmp_path / "a.zarr", mode="r")
    assert sorted(group.array_keys()) == ["0", "1", "2"]
    assert_same(group["2"][:], mask.read()[::4, ::4, ::4])


@pytest.mark.linux
def test_force_replaces_only_a_store_that_is_no_input(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", volume((3, 4, 5)))
    for name in ("notes.zarr", "b.zarr.partial"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "thesis.txt").write_text("precious")
        voxmill("convert", "in.npy", name.removesuffix(".partial"), "--force", status=2)
        assert (tmp_path / name / "thesis.txt").exists()
    voxmill("convert", "in.npy", "a.zarr", "--pyramid", 2)
    voxmill("convert", "in.npy", "a.zarr", status=2)
    shutil.copy(tmp_path / "in.npy", tmp_path / "a.zarr")
    (tmp_path / "a.zarr/1/link").symlink_to(tmp_path / "notes.zarr")
    for inside in ("a.zarr", "a.zarr/1", "a.zarr/in.npy"):
        assert "both an input" in voxmill("convert", inside, "a.zarr/", "--force", status=2).stderr
    (tmp_path / "a.zarr/in.npy").unlink()
    voxmill("convert", "in.npy", "a.zarr/", "--force")
    assert sorted(path.name for path in (tmp_path / "a.zarr").iterdir()) == [".zattrs", ".zgroup", "0"]
    assert (tmp_path / "notes.zarr" / "thesis.txt").exists()


def test_a_failed_or_killed_run_leaves_the_earlier_store(cpu, voxmill, tmp_path):
    data = volume((9, 5, 6))
    cpu.wrap(data).write(tmp_path / "a.zarr")
    save(tmp_path / "bad.zarr", data + 1)
    truncate(tmp_path / "bad.zarr/c/2/0/0", 5)
    (tmp_path / "a.zarr.partial/voxmill-new/0").mkdir(parents=True)
    (tmp_path / "a.zarr").rename(tmp_path / "a.zarr.partial/voxmill-old")  # as a kill between the two renames leaves it
    assert "killed" in voxmill("convert", "bad.zarr", "a.zarr", "--force", "--chunk", 2, "--tile", 2, status=3).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.zarr", "bad.zarr"]
    assert_reads(cpu, tmp_path / "a.zarr", data)
