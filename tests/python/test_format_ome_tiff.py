"""OME-TIFF, in one file or several, against tifffile."""

import numpy as np
import pytest
import tifffile

from format_tools import assert_reads, assert_refused, assert_same, assert_voxel_size, describe, five, volume


def ome_xml(planes, size='SizeZ="3" SizeC="2" SizeT="1"', root=""):
    pixels = f'<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint16" SizeX="7" SizeY="5" {size}>{planes}</Pixels>'
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><OME {root}><Image ID="Image:0" Name="a &amp; b">{pixels}</Image></OME>'
    )


def save(path, pages, xml, **layout):
    tifffile.imwrite(path, pages, description=xml.encode(), metadata=None, photometric="minisblack", **layout)


@pytest.mark.parametrize("axes", ["TCZYX", "ZTCYX", "CZTYX", "TZYXS"])
def test_follows_the_dimension_order_and_units(cpu, voxmill, tmp_path, axes):
    data, path = (
        volume([{"T": 2, "C": 4, "S": 3, "Z": 5, "Y": 6, "X": 7}[axis] for axis in axes]),
        tmp_path / "a.ome.tif",
    )
    sizes = {"PhysicalSizeX": 108, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.2, "PhysicalSizeZ": 0.5}
    metadata = {"axes": axes, "TimeIncrement": 250, "TimeIncrementUnit": "ms"} | sizes
    tifffile.imwrite(path, data, metadata=metadata, photometric="rgb" if "S" in axes else "minisblack")
    assert_reads(cpu, path, five(data, axes.lower().replace("s", "c")))
    assert_voxel_size(voxmill, path, [108, 200, 500], "nm")
    assert describe(voxmill, path)["time_step"] == 0.25


def test_the_first_of_several_images_is_taken_with_a_warning(cpu, tmp_path):
    images = [volume((2, 6, 7)), volume((5, 8, 9), "f4")]
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for image in images:
            file.write(image, metadata={"axes": "ZYX"}, subifds=1)
            file.write(image[:, ::2, ::2], subfiletype=1)
    assert_reads(cpu, tmp_path / "a.ome.tif", images[0])
    assert "2 images" in cpu.notices[0]
    assert_reads(cpu, tmp_path / "a.ome.tif:1", images[1])
    assert_refused(cpu, tmp_path / "a.ome.tif:2", "no image 2")


@pytest.mark.parametrize("master", ["µ 0.ome.tif", "set.companion.ome"])
def test_planes_in_other_files(cpu, voxmill, tmp_path, master):
    data = volume((2, 3, 5, 7))
    entry = '<TiffData FirstZ="{z}" FirstC="{c}" IFD="{page}"><UUID FileName="µ {c}.ome.tif">urn:{c}</UUID></TiffData>'
    xml = ome_xml("".join(entry.format(z=z, c=c, page=2 - z) for z in range(3) for c in range(2)))
    pointer = f'<OME><BinaryOnly MetadataFile="{master}"/></OME>'
    (tmp_path / "set.companion.ome").write_text(xml, encoding="utf-8")
    save(tmp_path / "µ 0.ome.tif", data[0, ::-1], xml if master.endswith("tif") else pointer, compression="zlib")
    save(tmp_path / "µ 1.ome.tif", data[1, ::-1], pointer, byteorder=">")
    for name in (master, "µ 1.ome.tif", "."):
        assert_reads(cpu, tmp_path / name, data)
    assert_reads(cpu, tmp_path / "µ {t}.ome.tif", five(data[:, ::-1], "tzyx"))
    assert "both an input" in voxmill("convert", master, "µ 1.ome.tif", "--force", status=2).stderr
    (tmp_path / "µ 1.ome.tif").unlink()
    assert_refused(cpu, tmp_path / master, "µ 1.ome.tif is missing")


def test_a_renamed_file_still_finds_its_own_planes(cpu, tmp_path):
    data = volume((2, 3, 5, 7))
    save(
        tmp_path / "new.tif", data, ome_xml('<TiffData PlaneCount="6"><UUID FileName="old.ome.tif">x</UUID></TiffData>')
    )
    assert_reads(cpu, tmp_path / "new.tif", data)


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (ome_xml('<TiffData PlaneCount="5"/>'), "lacks the plane z=2, c=1"),
        (ome_xml("<TiffData/>", 'SizeZ="4" SizeC="2" SizeT="1"'), "lacks the plane z=2, c=1"),
        (ome_xml("<TiffData/>", 'SizeZ="99999" SizeC="99999" SizeT="1"'), "limit"),
        (ome_xml("<TiffData/>", 'SizeZ="-1"'), "SizeZ"),
        (ome_xml("<a>" * 300 + "</a>" * 300), "nested"),
        (ome_xml("<TiffData>"), "not valid"),
        ('<!DOCTYPE OME [<!ENTITY a "b">]><OME/>', "entities"),
    ],
    ids=range(7),
)
def test_xml_that_does_not_fit_the_file_is_refused(cpu, tmp_path, xml, words):
    save(tmp_path / "a.ome.tif", volume((6, 5, 7)), xml)
    assert_refused(cpu, tmp_path / "a.ome.tif", words)


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "f4", "f8"])
def test_writes_what_tifffile_reads(cpu, tmp_path, dtype):
    data = volume((2, 3, 4, 20, 30), dtype)
    cpu.wrap(data, voxel_size="0.1,0.2,0.5um").write(tmp_path / "a.ome.tif", compression="deflate")
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as file:
        assert file.series[0].kind == "ome"
        assert_same(five(file.asarray(), file.series[0].axes.lower()), data)
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    np.testing.assert_array_equal([pixels[f"PhysicalSize{axis}"] for axis in "XYZ"], [0.1, 0.2, 0.5])
    assert (pixels["PhysicalSizeZUnit"], len(pixels["Channel"])) == ("µm", 3)


@pytest.mark.parametrize("known_by", ["identifier", "name", "companion"])
def test_a_file_for_each_position_gives_its_own_image(cpu, tmp_path, known_by):
    data = volume((3, 2, 5, 7))
    pixels = '<Pixels DimensionOrder="XYZCT" SizeX="7" SizeY="5" SizeZ="2" SizeC="1" SizeT="1">{}</Pixels>'
    planes = '<TiffData PlaneCount="2"><UUID FileName="{0}.ome.tif">urn:{0}</UUID></TiffData>'
    images = "".join(f"<Image>{pixels.format(planes.format(p))}</Image>" for p in range(3))
    (tmp_path / "all.companion.ome").write_text(f"<OME>{images}</OME>")
    for p in range(3):
        content = '<BinaryOnly MetadataFile="all.companion.ome"/>' if known_by == "companion" else images
        root = "OME" if known_by == "name" else f'OME UUID="urn:{p}"'
        save(tmp_path / f"{p}.ome.tif", data[p], f"<{root}>{content}</OME>")
    assert_reads(cpu, tmp_path / "1.ome.tif", data[1])
    assert_reads(cpu, tmp_path / "1.ome.tif:2", data[2])
    (tmp_path / "2.ome.tif").rename(tmp_path / "new.ome.tif")
    if known_by == "name":
        assert_refused(cpu, tmp_path / "new.ome.tif", "3 images: 0 is 7x5x2")
    else:
        assert_reads(cpu, tmp_path / "new.ome.tif", data[2])


@pytest.mark.parametrize("axes", ["CZYXS", "CZSYX"])
def test_the_samples_of_several_rgb_channels_follow_each_other(cpu, tmp_path, axes):
    data = volume((2, 3, 4, 5, 6), "u1")
    stored = data.transpose(["CSZYX".index(axis) for axis in axes])
    planar = "contig" if axes.endswith("S") else "separate"
    tifffile.imwrite(tmp_path / "a.ome.tif", stored, photometric="rgb", planarconfig=planar, metadata={"axes": axes})
    assert_reads(cpu, tmp_path / "a.ome.tif", data.reshape(6, 4, 5, 6))
