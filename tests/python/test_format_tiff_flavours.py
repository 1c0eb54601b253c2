"""What the programs that write TIFF mean by its pages, against tifffile."""

import json
import struct

import numpy as np
import pytest
import tifffile

from format_tools import assert_reads, assert_refused, assert_voxel_size, describe, five, volume

GREY = {"photometric": "minisblack"}
PLAIN = GREY | {"metadata": None}


def assert_reads_as_tifffile(cpu, path, kind, **options):
    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        assert series.kind == kind
        assert_reads(cpu, path, five(series.asarray(), series.axes.lower().replace("s", "c")), **options)


def handmade(head, planes, tags=lambda _: [], tail=b""):
    """A little-endian TIFF with a header of its own. Returns its bytes, and each page's directory and pixels."""
    content, places = bytearray(b"II*\0" + struct.pack("<I", 8 + len(head)) + head), []
    for number, plane in enumerate(planes):
        more = tags(number)
        data = len(content) + 6 + 12 * (9 + len(more))
        entries = [(256, 4, 1, plane.shape[1]), (257, 4, 1, plane.shape[0]), (258, 3, 1, 16), (259, 3, 1, 1)]
        entries += [(262, 3, 1, 1), (273, 4, 1, data), (277, 3, 1, 1), (278, 4, 1, plane.shape[0])]
        entries += [(279, 4, 1, plane.nbytes)]
        values = plane.tobytes()
        for code, text in more:
            entries.append((code, 2, len(text), data + len(values)))
            values += text + bytes(len(text) % 2)
        places.append((len(content), data))
        content += struct.pack("<H", len(entries)) + b"".join(struct.pack("<HHII", *entry) for entry in entries)
        content += struct.pack("<I", (data + len(values)) * (number + 1 < len(planes))) + values
    return content + tail, places


def micromanager_tags(_number):
    """As many entries as Micro-Manager writes, on which tifffile counts."""
    return [(305, b"none\0"), (315, b"none\0"), (316, b"none\0"), (51123, b'{"PixelSizeUm":0.25}\0')]


def padded(summary):
    text = json.dumps(summary).encode()
    return struct.pack("<II", 2355492, len(text) + len(text) % 2) + text + b" " * (len(text) % 2)


def save_mmstack(path, summary, planes):
    """`planes` maps channel, slice, frame and position to pixels."""
    summary = {"MicroManagerVersion": "2.0", "Prefix": "run"} | summary
    content, places = handmade(bytes(24) + padded(summary), list(planes.values()), micromanager_tags)
    content[8:16] = struct.pack("<II", 54773648, len(content))
    content += struct.pack("<II", 3453623, len(planes))
    path.write_bytes(content + b"".join(struct.pack("<5I", *at, p[0]) for at, p in zip(planes, places, strict=True)))


def save_ndtiff(folder, planes, files=1):
    index = b""
    for number in range(files):
        name, share = f"a_NDTiffStack{f'_{number}' * (number > 0)}.tif", planes[number::files]
        head = struct.pack("<III", 483729, 3, 2) + padded({"PixelSize_um": 0.5, "z-step_um": 2})
        content, places = handmade(head, [plane for _, plane in share], micromanager_tags)
        (folder / name).write_bytes(content)
        for (axes, plane), (_, data) in zip(share, places, strict=True):
            for text in (json.dumps(axes), name):
                index += struct.pack("<I", len(text)) + text.encode()
            index += struct.pack("<8I", data, *plane.shape[::-1], 1, 0, 0, 0, 0)
    (folder / "NDTiff.index").write_bytes(index)
    return folder / "a_NDTiffStack.tif"


def test_a_micromanager_stack_follows_its_index(cpu, voxmill, tmp_path):
    data, path = volume((2, 3, 4, 5, 6)), tmp_path / "run_MMStack.tif"
    summary = {"Frames": 2, "Channels": 3, "Slices": 4, "z-step_um": 1.5, "ChNames": ["a", "b", "c"]}
    save_mmstack(path, summary, {(c, z, t, 0): data[t, c, z] for t, c, z in np.ndindex(2, 3, 4)})
    assert_reads_as_tifffile(cpu, path, "mmstack")
    assert_voxel_size(voxmill, path, [0.25, 0.25, 1.5], "um")
    cpu.open(path).write(tmp_path / "b.tif")
    assert tifffile.TiffFile(tmp_path / "b.tif").imagej_metadata["Labels"][:3] == ["a", "b", "c"]


def test_micromanager_positions_are_images_and_may_span_files(cpu, tmp_path):
    data, summary = volume((2, 4, 5, 6)), {"Frames": 4, "Positions": 2}
    for name, position, frames in (("Pos0", 0, range(4)), ("Pos1", 1, (0, 1)), ("Pos1_1", 1, (2, 3))):
        planes = {(0, 0, t, position): data[position, t] for t in frames}
        save_mmstack(tmp_path / f"run_MMStack_{name}.tif", summary, planes)
    assert_reads(cpu, tmp_path / "run_MMStack_Pos1.tif", five(data[1], "tyx"))
    assert_reads(cpu, tmp_path / "run_MMStack_Pos1.tif:0", five(data[0], "tyx"))
    assert_refused(cpu, tmp_path, "named differently")
    save_mmstack(tmp_path / "both.tif", summary, {(0, 0, t, p): data[p, t] for t, p in np.ndindex(4, 2)})
    assert_refused(cpu, tmp_path / "both.tif", "2 images: 0 is position 0; 1 is position 1")
    assert_reads(cpu, tmp_path / "both.tif:1", five(data[1], "tyx"))


@pytest.mark.parametrize("files", [1, 2])
def test_ndtiff_follows_its_index(cpu, voxmill, tmp_path, files):
    data = volume((3, 2, 2, 5, 6))
    planes = [({"time": t, "channel": "ab"[c], "z": z - 1}, data[t, c, z]) for t, c, z in np.ndindex(3, 2, 2)]
    path = save_ndtiff(tmp_path, planes, files)
    assert_reads(cpu, path, data)
    assert_reads(cpu, tmp_path, data)
    assert_voxel_size(voxmill, path, [0.5, 0.5, 2], "um")
    if files == 1:
        assert_reads_as_tifffile(cpu, path, "ndtiff")
        (tmp_path / "NDTiff.index").unlink()
        assert_refused(cpu, path, r"\(NDTiff\) has 12 pages.*--axes")
        assert_reads(cpu, path, data, axes="t,c=2,z=2,y,x")


def test_a_channel_that_skips_time_points_can_be_left_out(cpu, tmp_path):
    data = volume((3, 2, 5, 6))
    planes = [({"time": t, "channel": c}, data[t, c]) for t, c in np.ndindex(3, 2) if (t, c) != (1, 1)]
    path = save_ndtiff(tmp_path, planes)
    assert_refused(cpu, path, "lacks the plane c=1, t=1")
    assert_refused(cpu, path, "lacks the plane c=1, t=1", channel="1")
    assert_refused(cpu, path, "lacks the plane c=1, t=1", axes="z,y,x")
    np.testing.assert_array_equal(cpu.open(path, channel="0").read().squeeze(), data[:, 0])


def save_scanimage(path, pages, settings):
    text = "".join(f"SI.{key} = {value}\n" for key, value in settings.items()).encode() + b"\0"
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        file.filehandle.write(struct.pack("<4I", 0x07030301, 3, len(text), 0) + text + bytes(len(text) % 2))
        file.write(pages, software="SI.VERSION_MAJOR = 2020", **PLAIN)


@pytest.mark.parametrize("frames", [3, "Inf"])
def test_scanimage_channels_frames_and_slices(cpu, tmp_path, frames):
    settings = {"hChannels.channelSave": "[1;3]", "hStackManager.framesPerSlice": frames}
    save_scanimage(tmp_path / "a.tif", volume((12, 5, 6), "i2"), settings)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "scanimage")


def test_scanimage_volumes_are_time_points(cpu, tmp_path):
    data = volume((4, 3, 5, 6), "i2")
    settings = {"hChannels.channelSave": 2, "hStackManager.framesPerSlice": 1, "hStackManager.actualNumSlices": 3}
    save_scanimage(tmp_path / "a.tif", data, settings)
    assert_reads(cpu, tmp_path / "a.tif", five(data, "tzyx"))
    save_scanimage(tmp_path / "a.tif", data, settings | {"hFastZ.numDiscardFlybackFrames": 1})
    assert_refused(cpu, tmp_path / "a.tif", "ScanImage.*--axes")
    old = "state.acq.numberOfChannelsSave=3\rstate.acq.numberOfFrames=4\rstate.acq.numberOfZSlices=1\r"
    tifffile.imwrite(tmp_path / "b.tif", data, description=old, **PLAIN)
    assert_reads(cpu, tmp_path / "b.tif", five(data, "tcyx"))


def test_fluoview_names_its_dimensions(cpu, voxmill, tmp_path):
    header = np.zeros(1, np.dtype(tifffile.TIFF.MM_HEADER))
    steps = [("X", 6, 0, 0.2, "um"), ("Y", 5, 0, 0.2, "um"), ("Z", 4, 0, 1.5, "um"), ("Ch", 2, 0, 1, "")]
    header["Dimensions"][0, :5] = [*steps, ("T", 3, 0, 500, "ms")]
    header["Dimensions"]["Size"][0, 5:] = 1
    tags = [(34361, "B", header.nbytes, header.tobytes(), True), (34362, "d", 8, [0] * 8)]
    tifffile.imwrite(tmp_path / "a.tif", volume((24, 5, 6)), extratags=tags, **PLAIN)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "fluoview")
    assert_voxel_size(voxmill, "a.tif", [0.2, 0.2, 1.5], "um")
    assert describe(voxmill, "a.tif")["time_step"] == 0.5


def test_olympus_sis_names_its_dimensions(cpu, tmp_path):
    settings = "[Dimension]\r\nBand=2\r\nZ=3\r\nTime=1\r\n[Z]\r\nZPos1=0\r\n[Time]\r\nTimePos1=0\r\n"
    tifffile.imwrite(tmp_path / "a.tif", volume((6, 5, 7)), extratags=[(33471, "s", 0, settings, True)], **PLAIN)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "sis")


@pytest.mark.parametrize(
    ("kind", "tags"),
    [("svs", {"description": "Aperio Image Library|MPP = 0.25"}), ("qpi", {"software": "PerkinElmer-QPI"})],
)
def test_a_slide_opens_at_full_resolution(cpu, tmp_path, kind, tags):
    data, layout = volume((2, 64, 96), "u1"), tags | PLAIN | {"tile": (16, 16)}
    thumbnail = volume((10, 15, 3), "u1")
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(data if kind == "qpi" else data[0], **layout)
        file.write(thumbnail, metadata=None)
        file.write(data[:, ::2, ::2] if kind == "qpi" else data[0, ::4, ::4], **layout)
        file.write(volume((70, 120, 3), "u1"), metadata=None, subfiletype=9)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", kind)


@pytest.mark.parametrize("form", [2, 128])
def test_a_gel_is_scaled(cpu, tmp_path, form):
    tags = [(33445, "I", 1, form), (33446, "2I", 1, (1, 64))]
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)) >> 4, extratags=tags, **PLAIN)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "mdgel")


@pytest.mark.parametrize(("axes", "shape"), [("ZYXC", (3, 5, 6, 2)), ("TYX", (3, 5, 6)), ("XYZ", (5, 6, 7))])
def test_the_axes_that_tifffile_notes_may_lie_within_a_page(cpu, tmp_path, axes, shape):
    layout = {"photometric": "rgb", "planarconfig": "separate"} if axes == "TYX" else GREY
    tifffile.imwrite(tmp_path / "a.tif", volume(shape), description="mine", metadata={"axes": axes}, **layout)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "shaped")


def test_axes_that_voxmill_lacks_need_naming(cpu, tmp_path):
    data = volume((2, 3, 5, 6))
    for name in ("a.tif", "a.ome.tif"):
        tifffile.imwrite(tmp_path / name, data, metadata={"axes": "ZAYX"}, **GREY)
        assert_refused(cpu, tmp_path / name, "--axes")
        assert_reads(cpu, tmp_path / name, five(data, "zcyx"), axes="z,c=3,y,x")


def test_several_arrays_are_listed_and_chosen_by_number(cpu, tmp_path):
    data, path = volume((3, 5, 6, 7)), tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as file:
        for number, stack in enumerate(data):
            file.write(stack, metadata={"axes": "ZTC"[number] + "YX"})
    assert_refused(cpu, path, "3 images: 0 is 5 pages of 7x6 uint16; 1 is")
    assert_reads(cpu, tmp_path / "a.tif:1", five(data[1], "tyx"))
    assert_refused(cpu, tmp_path / "a.tif:3", "no image 3")
    assert_reads(cpu, path, five(data, "tzyx"), axes="t,z=5,y,x")


def test_planes_written_in_a_loop_are_a_stack(cpu, tmp_path):
    data = volume((4, 6, 7))
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        for plane in data:
            file.write(plane)
    assert_reads(cpu, tmp_path / "a.tif", data)


def test_thumbnails_and_levels_are_no_images(cpu, tmp_path):
    data = volume((2, 31, 40))
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(volume((5, 6, 3), "u1"), subfiletype=1, metadata=None)
        for step in (1, 2, 4):
            file.write(data[:, ::step, ::step], **PLAIN)
    assert_reads(cpu, tmp_path / "a.tif", data)


def test_imagej_pages_in_another_order(cpu, tmp_path):
    description = "ImageJ=1.51\nimages=6\nchannels=2\nslices=3\norder=zct\n"
    tifffile.imwrite(tmp_path / "a.tif", volume((6, 5, 7)), description=description, **PLAIN)
    assert_reads_as_tifffile(cpu, tmp_path / "a.tif", "imagej")


@pytest.mark.parametrize("pages", [1, 5])
def test_planes_cut_from_an_imagej_stack_keep_its_count(cpu, tmp_path, pages):
    data = volume((pages, 8, 9))
    tifffile.imwrite(tmp_path / "a.tif", data, description="ImageJ=1.48v\nimages=3500\nslices=3500\n", **PLAIN)
    assert_reads(cpu, tmp_path / "a.tif", data)
    assert "3500" in cpu.notices[-1]


@pytest.mark.parametrize("flavour", ["ome", "imagej", "mmstack"])
def test_a_stopped_acquisition_gives_what_exists_when_asked(cpu, tmp_path, flavour):
    data, path = volume((7, 5, 6)), tmp_path / "a.tif"
    sizes = 'SizeX="6" SizeY="5" SizeZ="2" SizeC="1" SizeT="5"'
    descriptions = {
        "ome": f'<OME><Image><Pixels DimensionOrder="XYCZT" {sizes}><TiffData/></Pixels></Image></OME>',
        "imagej": "ImageJ=1.53\nimages=10\nslices=2\nframes=5\n",
    }
    if flavour == "mmstack":
        save_mmstack(path, {"Frames": 5, "Slices": 2}, {(0, i % 2, i // 2, 0): data[i] for i in range(7)})
    else:
        tifffile.imwrite(path, data, description=descriptions[flavour], **PLAIN)
    whole = five(data[:6].reshape(3, 2, 5, 6), "tzyx")
    assert_refused(cpu, path, "lacks the plane z=1, t=3.*--time 0:3")
    np.testing.assert_array_equal(cpu.open(path, time="0:3").read(), whole)
    assert_reads(cpu, path, whole, axes="t,z=2,y,x")
    np.testing.assert_array_equal(cpu.open(path, axes="z,y,x").read(), data)


def test_rgb_pages_are_split_without_naming_their_samples(cpu, tmp_path):
    data = volume((3, 2, 5, 6, 3), "u1")
    tifffile.imwrite(tmp_path / "a.tif", data, metadata=None, photometric="rgb")
    assert_reads(cpu, tmp_path / "a.tif", five(data, "tzyxc"), axes="t,z=2,y,x")
