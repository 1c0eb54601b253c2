"""Calibration and metadata of TIFF, as the writing program meant them and as tifffile finds them again."""

import struct

import numpy as np
import pytest
import tifffile

from format_tools import assert_reads, assert_same, assert_voxel_size, describe, five, volume

PLAIN = {"photometric": "minisblack", "metadata": None}
NAMES = ['DAPI <"&"> µ', "GFP\\u\U0001f52c"]
DESCRIPTION = "a=b\nimages=7 </Description> " + "é" * 5000


def save_ome(path, dtype="u2"):
    channels = {"Name": NAMES, "EmissionWavelength": [460, 510], "Color": [0x0000FFFF, 0x00FF00FF]}
    planes = {"PositionX": [1.5] * 6, "PositionXUnit": ["mm"] * 6, "PositionY": [-20.0] * 6, "DeltaT": [7.0] * 6}
    metadata = {"axes": "CZYX", "Channel": channels, "Plane": planes, "Description": DESCRIPTION}
    tifffile.imwrite(path, volume((2, 3, 5, 6), dtype), photometric="minisblack", metadata=metadata)


@pytest.mark.parametrize(("between", "dtype"), [("b.ome.tif", "u2"), ("b.tif", "u2"), ("b.tif", "f8")])
def test_metadata_travels(cpu, tmp_path, between, dtype):
    save_ome(tmp_path / "a.ome.tif", dtype)
    cpu.open(tmp_path / "a.ome.tif").write(tmp_path / between)
    cpu.open(tmp_path / between).write(tmp_path / "c.ome.tif")
    image = tifffile.xml2dict(tifffile.TiffFile(tmp_path / "c.ome.tif").ome_metadata)["OME"]["Image"]
    channels, plane = image["Pixels"]["Channel"], image["Pixels"]["Plane"]
    assert [(c["Name"], c["EmissionWavelength"], c["Color"]) for c in channels] == [
        (NAMES[0], 460, 0x0000FFFF),
        (NAMES[1], 510, 0x00FF00FF),
    ]
    assert (plane["PositionX"], plane["PositionY"], plane["DeltaT"]) == (1500, -20, 7)
    assert image["Description"] == DESCRIPTION


def test_imagej_gets_labels_colours_and_info(cpu, tmp_path):
    save_ome(tmp_path / "a.ome.tif")
    cpu.open(tmp_path / "a.ome.tif").write(tmp_path / "b.tif")
    found = tifffile.TiffFile(tmp_path / "b.tif").imagej_metadata
    assert (found["Labels"], found["Info"], found["images"]) == (NAMES * 3, DESCRIPTION, 6)
    assert [list(table[:, -1]) for table in found["LUTs"]] == [[0, 0, 255], [0, 255, 0]]


@pytest.mark.parametrize("order", "<>")
def test_imagej_gives_labels_colours_and_info(cpu, tmp_path, order):
    tables = [np.outer(colour, np.arange(256)).astype("u1") for colour in ([1, 0, 0], [0, 1, 1])]
    metadata = {"axes": "ZCYX", "Labels": NAMES * 3, "LUTs": tables, "Info": "why"}
    tifffile.imwrite(tmp_path / "a.tif", volume((3, 2, 5, 6)), imagej=True, byteorder=order, metadata=metadata)
    cpu.open(tmp_path / "a.tif", channel="1").write(tmp_path / "b.ome.tif")
    image = tifffile.xml2dict(tifffile.TiffFile(tmp_path / "b.ome.tif").ome_metadata)["OME"]["Image"]
    channel = image["Pixels"]["Channel"]
    assert (channel["Name"], channel["Color"], image["Description"]) == (NAMES[1], 0x00FFFFFF, "why")


@pytest.mark.parametrize("dtype", ["u2", "i1"])
def test_an_unknown_z_step_stays_unknown(voxmill, tmp_path, dtype):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1}
    tifffile.imwrite(tmp_path / "a.ome.tif", volume((5, 6, 7), dtype), metadata=sizes)
    voxmill("convert", "a.ome.tif", "b.tif", "--region", "1:5,:,2:5")
    assert describe(voxmill, "b.tif")["voxel_size"] == describe(voxmill, "a.ome.tif")["voxel_size"]
    assert not describe(voxmill, "b.tif")["voxel_size"][2]


def test_imagejs_origin_is_read_and_written(voxmill, tmp_path):
    metadata = {"axes": "ZYX", "unit": "um", "spacing": 2, "xorigin": -10, "zorigin": 1}
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 8, 9)), imagej=True, resolution=(2, 2), metadata=metadata)
    assert list(np.array(describe(voxmill, "a.tif")["matrix"])[:, 3]) == [5, 0, -2]
    voxmill("crop", "a.tif", "b.tif", "--region", "3:6,4:7,1:3")
    found = tifffile.TiffFile(tmp_path / "b.tif").imagej_metadata
    assert [found[axis + "origin"] for axis in "xyz"] == [-13, -4, 0]


@pytest.mark.parametrize(
    ("keys", "resolution", "size", "unit"),
    [
        ("unit=um\nspacing=2", (20000, "CENTIMETER"), [0.5, 0.5, 2], "um"),
        ("unit=cm\nspacing=2", (20000, "CENTIMETER"), [5e-5, 5e-5, 2], "cm"),
        ("unit=pm\nspacing=200", (0.02, "NONE"), [0.5, 0.5, 2], "angstrom"),
        ("unit=nm\nzunit=micron\nspacing=2", (2, "NONE"), [0.5, 0.5, 2000], "nm"),
        ("unit=nm\nzunit=keV\nspacing=2", (2, "NONE"), [0.5, 0.5, 0], "nm"),
    ],
)
def test_imagejs_units(voxmill, tmp_path, keys, resolution, size, unit):
    tags = {"resolution": resolution[:1] * 2, "resolutionunit": resolution[1]}
    description = f"ImageJ=1.53\nimages=2\nslices=2\n{keys}\n"
    tifffile.imwrite(tmp_path / "a.tif", volume((2, 5, 6)), description=description, **tags, **PLAIN)
    facts = describe(voxmill, "a.tif")
    assert ([side or 0 for side in facts["voxel_size"]], facts["unit"]) == (pytest.approx(size), unit)


def test_ome_lengths_in_any_unit(voxmill, tmp_path):
    sizes = {f"PhysicalSize{axis}": 50 for axis in "XYZ"} | {f"PhysicalSize{axis}Unit": "pm" for axis in "XY"}
    tifffile.imwrite(tmp_path / "a.ome.tif", volume((2, 5, 6)), metadata={"axes": "ZYX"} | sizes)
    assert_voxel_size(voxmill, "a.ome.tif", [0.5, 0.5, 5e5], "angstrom")


def metaseries(state):
    values = {"state": state, "x": 0.65, "y": 0.65, "units": "um"}
    lines = [f'<prop id="spatial-calibration-{key}" type="float" value="{value}"/>' for key, value in values.items()]
    return {"description": f"<MetaData><PlaneInfo>{''.join(lines)}</PlaneInfo></MetaData>", "software": "MetaSeries"}


def nih_header():
    header = bytearray(512)
    for place, form, value in ((12, "h", 162), (160, "d", 1 / 0.65), (172, "h", 6)):
        struct.pack_into("<" + form, header, place, value)
    return bytes(header)


@pytest.mark.parametrize(
    ("tags", "size", "unit"),
    [
        (metaseries("on"), 0.65, "um"),
        (metaseries("off"), None, None),
        ({"description": "Aperio Image Library\n|AppMag = 20|MPP = 0.65|Left = 2"}, 0.65, "um"),
        ({"extratags": [(34682, "s", 0, "[Scan]\r\nPixelWidth=6.5e-009\r\nPixelHeight=6.5e-009\r\n")]}, 6.5, "nm"),
        ({"extratags": [(34118, "s", 0, "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 6.5 nm\r\n")]}, 6.5, "nm"),
        ({"extratags": [(43314, "B", 512, nih_header())]}, 0.65, "um"),
    ],
    ids=range(6),
)
def test_microscopes_own_calibration(voxmill, tmp_path, tags, size, unit):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)), **tags, **PLAIN)
    facts = describe(voxmill, "a.tif")
    assert ((facts["voxel_size"] or [None])[0], facts["unit"] or None) == (pytest.approx(size), unit)


@pytest.mark.parametrize(
    ("keys", "formula"),
    [
        ("cf=0\nc0=-1024\nc1=0.5", lambda x: x / 2 - 1024),
        ("cf=1\nc0=-9\nc1=2\nc2=0.25\nzeroclip=true", lambda x: np.maximum(x * x / 4 + 2 * x - 9, 0)),
        ("cf=21", lambda x: np.log10(255 / np.maximum(x, 0.5))),
    ],
)
def test_imagejs_intensity_calibration_is_applied(cpu, tmp_path, keys, formula):
    data = volume((2, 9, 11), "u1")
    description = f"ImageJ=1.53\nimages=2\nslices=2\n{keys}\nvunit=HU\n"
    tifffile.imwrite(tmp_path / "a.tif", data, description=description, **PLAIN)
    assert_reads(cpu, tmp_path / "a.tif", formula(data.astype(float)).astype("f4"))
    assert_reads(cpu, tmp_path / "a.tif", data, stored_type="uint8")


@pytest.mark.parametrize("dtype", ["i1", "u4", "i4", "u8", "f2", "f8"])
def test_types_that_imagej_misreads_are_not_marked_as_its_own(cpu, voxmill, tmp_path, dtype):
    data = volume((2, 3, 4, 5, 6), dtype)
    cpu.wrap(data, voxel_size="0.25,0.5,2um").write(tmp_path / "a.tif")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert not file.is_imagej
        assert_same(five(file.asarray(), file.series[0].axes.lower()), data)
    assert_reads(cpu, tmp_path / "a.tif", data)
    assert_voxel_size(voxmill, "a.tif", [0.25, 0.5, 2], "um")


def test_the_orientation_tag_moves_no_voxel_and_is_kept(cpu, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", volume((5, 6)), extratags=[(274, "H", 1, 4)])
    cpu.open(tmp_path / "a.tif").write(tmp_path / "b.tif")
    assert_same(tifffile.imread(tmp_path / "b.tif"), volume((5, 6)))
    assert tifffile.TiffFile(tmp_path / "b.tif").pages[0].tags[274].value == 4
