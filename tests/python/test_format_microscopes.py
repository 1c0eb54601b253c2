"""CZI, ND2, LIF, LSM, DeltaVision, DM3 and DM4, from generated files and from public ones."""

import json
import re

import numpy as np
import pytest
import tifffile

import instruments
from conftest import needs_linux
from format_tools import assert_reads, assert_refused, assert_same, assert_voxel_size, describe, five, volume

OPTICS = """<Scaling><Items><Distance Id="X"><Value>1e-7</Value></Distance><Distance Id="Y"><Value>1e-7</Value>
</Distance><Distance Id="Z"><Value>3e-7</Value></Distance></Items></Scaling><Information><Image><ObjectiveSettings>
<RefractiveIndex>1.518</RefractiveIndex></ObjectiveSettings><Dimensions><Channels><Channel Name="GFP &amp; co">
<AcquisitionMode>{}</AcquisitionMode><EmissionWavelength>520</EmissionWavelength><PinholeSizeAiry>0.8</PinholeSizeAiry>
<ExcitationWavelength>488</ExcitationWavelength></Channel><Channel Name="T PMT"/></Channels><S><Scenes>
<Scene Index="1" Name="Well B2"/></Scenes></S></Dimensions></Image><Instrument><Objectives><Objective>
<LensNA>1.4</LensNA></Objective></Objectives></Instrument></Information>"""
CORNERS = [(0, 0), (9, 1), (1, 6)]  # x and y of tiles of 10x7


def saved(path, contents):
    path.write_bytes(contents)
    return path


def member(path, name):
    return path.with_name(f"{path.name}:{name}")


def laid(tiles):
    canvas = np.zeros((*tiles.shape[1:-2], 13, 19), tiles.dtype)
    for (x, y), tile in zip(CORNERS, tiles, strict=True):
        canvas[..., y : y + 7, x : x + 10] = tile
    return canvas


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("compression", [0, 2, 5, 6])
def test_czi_planes(cpu, tmp_path, dtype, compression):
    data = volume((2, 3, 4, 21, 30), dtype)
    assert_reads(cpu, saved(tmp_path / "a.czi", instruments.czi_of(data, compression=compression)), data)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize(("compression", "samples"), [(0, 3), (6, 3), (4, 3), (4, 1)])
def test_czi_colour_and_jpeg_xr(cpu, tmp_path, dtype, compression, samples):
    if compression == 4:
        needs_linux()
    data = volume((2, 21, 30, samples), dtype)
    blocks = [({"Z": z}, plane.squeeze()) for z, plane in enumerate(data)]
    assert_reads(cpu, saved(tmp_path / "a.czi", instruments.czi(blocks, compression=compression)), five(data, "zyxc"))


def test_each_colour_of_a_czi_s_channels_has_its_name(voxmill, tmp_path):
    blocks = [({"C": c}, plane) for c, plane in enumerate(volume((2, 5, 6, 3), "u1"))]
    saved(tmp_path / "a.czi", instruments.czi(blocks, OPTICS))
    names = [channel["name"] for channel in describe(voxmill, "a.czi")["channel_details"]]
    assert names == [f"{name} {colour}" for name in ("GFP & co", "T PMT") for colour in ("red", "green", "blue")]


@pytest.mark.parametrize("compression", [0, 5])
def test_czi_tiles_are_laid_by_their_index_and_a_pyramid_is_passed_over(cpu, tmp_path, compression):
    tiles = volume((3, 7, 10))
    blocks = [({"X": x - 500, "Y": y + 40, "M": m}, tiles[m]) for m, (x, y) in enumerate(CORNERS)]
    blocks = [*blocks[::-1], ({"X": -500, "Y": 40, "zoom": 2}, volume((9, 12)))]
    path = saved(tmp_path / "a.czi", instruments.czi(blocks, compression=compression))
    assert_reads(cpu, path, laid(tiles))
    assert_same(cpu.open(f"{path}:0/1").read(), tiles[1])


def test_czi_scenes_are_listed_and_chosen(cpu, tmp_path):
    first, second = volume((5, 6)), volume((7, 8))
    path = saved(tmp_path / "a.czi", instruments.czi([({"S": 0}, first), ({"S": 1, "X": 900}, second)], OPTICS))
    assert_refused(cpu, path, r"2 scenes: 0 \(6x5x1\); 1 'Well B2' \(8x7x1\)")
    assert_reads(cpu, member(path, 0), first)
    assert_reads(cpu, member(path, "well b2"), second)
    assert_refused(cpu, member(path, 2), "has no scene '2'")


def test_a_long_list_of_scenes_is_whole(voxmill, tmp_path):
    saved(tmp_path / "a.czi", instruments.czi([({"S": s}, volume((2, 2))) for s in range(200)]))
    assert "scene 199 (2x2x1)" in voxmill("info", "a.czi", status=3).stderr


def test_a_missing_plane_is_an_error_only_when_it_is_read(cpu, tmp_path):
    data = volume((2, 2, 5, 6))
    blocks = [({"T": t, "Z": z}, data[t, z]) for t, z in [(0, 0), (0, 1), (1, 0)]]
    path = saved(tmp_path / "a.czi", instruments.czi(blocks))
    assert_refused(cpu, path, "lacks the plane z=1 t=1")
    assert_same(cpu.open(path, time="0").read(), data[0])


def test_optics_travel_to_a_copy_and_deconvolve_needs_no_options(voxmill, tmp_path):
    data = volume((1, 2, 6, 24, 24), "u1")
    saved(tmp_path / "a.czi", instruments.czi_of(data, OPTICS.format("LaserScanningConfocalMicroscopy")))
    stated = {"name": "GFP & co", "emission_nm": 520, "excitation_nm": 488, "modality": "confocal", "na": 1.4}
    for name in ("a.czi", "a.tif", "a.ome.tif", "a.zarr", "a.nrrd", "a.nii"):
        if name != "a.czi":
            voxmill("convert", "a.czi", name)
        assert describe(voxmill, name)["channel_details"][0] == stated | {"ni": 1.518, "pinhole_airy": 0.8}
    assert "confocal PSF" in voxmill("deconvolve", "a.czi", "own.tif", "--iterations", 3).stderr
    tifffile.imwrite(tmp_path / "plain.tif", data[0, 0], photometric="minisblack")
    options = "--model confocal --na 1.4 --ni 1.518 --wavelength 520 --excitation 488 --pinhole 0.8 --iterations 3"
    voxmill("deconvolve", "plain.tif", "told.tif", *options.split(), "--voxel-size", "0.1,0.1,0.3um")
    result = tifffile.imread(tmp_path / "own.tif")
    np.testing.assert_allclose(result[:, 0], tifffile.imread(tmp_path / "told.tif"), atol=1e-2)
    np.testing.assert_array_equal(result[:, 1], data[0, 1])


POINT_AT_520 = {"eType": 4, "dWavelength": 520.0, "dTValue": 1.0}


def confocal_nd2(own, **picture):
    planes = {"uiCount": 1, "sPlaneNew": {"a0": {"uiModalityMask": 0x201, "dPinholeDiameter": own}}}
    planes["sPlaneNew"]["a0"]["pFluorescentProbe"] = {"m_EmissionSpectrum": {"pPoint": {"Point0": POINT_AT_520}}}
    return instruments.nd2(volume((3, 9, 9, 1)), [instruments.nd2_z_loop(3)], picture | {"sPicturePlanes": planes})


DIAMETER = "pinhole of 38.3 um.* --pinhole .* 72.4 divided"  # 38.3 * 1.2 / (1.22 * 0.52)
PINHOLES = {
    "own.nd2": (confocal_nd2(38.3, dPinholeRadius=5.0), DIAMETER),
    "shared.nd2": (confocal_nd2(-1.0, dPinholeRadius=19.15), DIAMETER),
    "none.nd2": (confocal_nd2(-1.0), "does not state the pinhole.* --pinhole"),
    "a.lsm": (instruments.lsm(volume((1, 1, 1, 3, 2, 9, 9)), pinholes=[38.3, 50]), DIAMETER),
    "none.lsm": (instruments.lsm(volume((1, 1, 1, 3, 1, 9, 9))), "does not state the pinhole.* --pinhole"),
}


@pytest.mark.parametrize("name", PINHOLES)
def test_a_pinhole_that_is_not_in_airy_units_is_asked_for(voxmill, tmp_path, name):
    contents, words = PINHOLES[name]
    saved(tmp_path / name, contents)
    voxmill("convert", name, "copy.tif")
    optics = ("--na", 1.2, "--ni", 1.33, "--wavelength", 520, "--iterations", 1)
    for path in (name, "copy.tif"):
        assert re.search(words, voxmill("deconvolve", path, "b.tif", *optics, status=3).stderr)
    assert "pinhole 1.5 Airy units" in voxmill("deconvolve", name, "b.tif", *optics, "--pinhole", 1.5).stderr


@pytest.mark.parametrize("objective", [{"dObjectiveMag": 60.0}, {"wsObjectiveName": "Plan Apo 1.2 60x WI"}])
def test_the_pinhole_of_a_nikon_point_scanner_is_converted_by_the_objective(voxmill, tmp_path, objective):
    saved(tmp_path / "a.nd2", confocal_nd2(38.3, dObjectiveNA=1.2, dRefractIndex1=1.33, **objective))
    assert "pinhole 1.21 Airy units" in voxmill("deconvolve", "a.nd2", "b.tif", "--iterations", 1).stderr


@pytest.mark.parametrize(("mode", "words"), [("LatticeLightsheet", "light-sheet"), ("NearField", "specialised")])
def test_a_microscope_without_a_model_is_refused(voxmill, tmp_path, mode, words):
    saved(tmp_path / "a.czi", instruments.czi_of(volume((1, 1, 3, 9, 9)), OPTICS.format(mode)))
    assert words in voxmill("deconvolve", "a.czi", "b.tif", status=2).stderr
    voxmill("deconvolve", "a.czi", "b.tif", "--model", "gaussian")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(("dtype", "compression"), [("u1", 2), ("u2", 0), ("f4", 2)])
def test_nd2_loops(cpu, voxmill, tmp_path, version, dtype, compression):
    data = volume((2, 4, 6, 7, 5), dtype)
    loops = [instruments.nd2_time_loop(2, 1500.0), instruments.nd2_z_loop(4)]
    contents = instruments.nd2(data.reshape(8, 6, 7, 5), loops, compression=compression, version=version)
    path = saved(tmp_path / "a.nd2", contents)
    assert_reads(cpu, path, five(data, "tzyxc"))
    assert_voxel_size(voxmill, path, [0.5, 0.5, 2], "um")
    assert describe(voxmill, path)["time_step"] == 1.5


def test_two_nd2_channels_that_are_larger_than_the_caches(cpu, tmp_path):
    """The odd width starts the rows at every alignment."""
    data = volume((2, 1050, 2051, 2))
    path = saved(tmp_path / "a.nd2", instruments.nd2(data, [instruments.nd2_z_loop(2)]))
    assert_reads(cpu, path, five(data, "zyxc"))
    assert_same(cpu.open(path, channel="1").read(), five(data[..., 1:], "zyxc"))


@pytest.mark.parametrize("tile", [(2, 6, 7), (1, 4, 7), (2, 3, 4)])
@pytest.mark.parametrize("compression", [0, 2])
def test_interleaved_channels_are_read_together_in_any_tile(vx, tmp_path, tile, compression):
    data = volume((2, 5, 6, 7, 3))
    loops = [instruments.nd2_time_loop(2), instruments.nd2_z_loop(5)]
    path = saved(tmp_path / "a.nd2", instruments.nd2(data.reshape(10, 6, 7, 3), loops, compression=compression))
    vx.configure(tile=tile)
    assert_same(vx.Volume(path).read(), five(data, "tzyxc"))
    assert vx.report()["tiles"] == 2 * np.prod(np.ceil(np.divide((5, 6, 7), tile)))
    assert_same(vx.Volume(path)[:, 1:, 1:4], five(data, "tzyxc")[:, 1:, 1:4])


def test_nd2_colour_is_stored_blue_first(cpu, tmp_path):
    data = volume((1, 6, 7, 3), "u1")
    path = saved(tmp_path / "a.nd2", instruments.nd2(data, picture={"sPicturePlanes": {"uiCount": 1}}))
    assert_reads(cpu, path, five(data[..., ::-1], "zyxc"))


def nd2_positions(tiles, spread):
    """The camera is upside down, and the stage's y runs backwards. The second of its four points was switched off."""
    points = [{"dPosX": -0.5 * x * spread, "dPosY": 0.5 * y * spread, "dPosName": f"at {x}"} for x, y in CORNERS]
    loop = {"eType": 2, "uLoopPars": {"uiCount": 4, "Points": [points[0], points[2], *points[1:]]}}
    device = {"pDeviceSetting": {"m_iXOrientation0": np.int32(1), "m_iYOrientation0": np.int32(-1)}}
    picture = {
        "dStgLgCT11": -1.0,
        "dStgLgCT22": -1.0,
        "sPicturePlanes": {"uiCount": tiles[0, 0, 0, 0].size, "sSampleSetting": {"a0": device}},
    }
    loops = [loop | {"pItemValid": b"\1\0\1\1"}, instruments.nd2_z_loop(2)]
    return instruments.nd2(tiles.reshape(6, 7, 10, -1), loops, picture)


def test_nd2_positions_are_a_mosaic_only_if_they_adjoin(cpu, tmp_path):
    tiles = volume((3, 2, 7, 10))
    assert_reads(cpu, saved(tmp_path / "a.nd2", nd2_positions(tiles, 1)), laid(tiles))
    two = np.stack([tiles, tiles // 2], -1)
    assert_reads(cpu, saved(tmp_path / "two.nd2", nd2_positions(two, 1)), np.stack([laid(tiles), laid(tiles // 2)]))
    path = saved(tmp_path / "b.nd2", nd2_positions(tiles, 5))
    assert_refused(cpu, path, "3 positions: 0 'at 0'")
    assert_reads(cpu, member(path, "at 9"), tiles[1])


def test_an_nd2_that_was_stopped_gives_the_time_points_that_it_has(cpu, tmp_path):
    data = volume((6, 4, 5, 1))
    loops = [instruments.nd2_time_loop(3), instruments.nd2_z_loop(2)]
    path = saved(tmp_path / "a.nd2", instruments.nd2(data, loops, stored=5))
    assert_refused(cpu, path, "lacks the plane z=1 t=2")
    assert_same(cpu.open(path, time="0:2").read(), data[:4].reshape(2, 1, 2, 4, 5))


@pytest.mark.parametrize(("axes", "version"), [("tzcyx", 2), ("tczyx", 1), ("yczx", 2), ("ctx", 2), ("x", 2)])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
def test_lif_dimensions_in_any_order(cpu, tmp_path, axes, version, dtype):
    data = volume((2, 3, 4, 5, 6)[-len(axes) :], dtype)
    assert_reads(
        cpu, saved(tmp_path / "a.lif", instruments.lif({"a": (data, axes)}, version=version)), five(data, axes)
    )


def test_lif_images_go_by_their_folders_and_colour_is_red_first(cpu, voxmill, tmp_path):
    grey, colour = volume((3, 5, 6)), volume((5, 6, 3), "u1")
    path = saved(tmp_path / "a.lif", instruments.lif({"Day 1/µ": (grey, "zyx"), "b": (colour, "yxs")}))
    assert_refused(cpu, path, r"0 'Day 1/µ' \(6x5x3\); 1 'b'")
    assert_same(cpu.open(f"{path}:Day 1/µ").read(), grey)
    assert_reads(cpu, member(path, "b"), five(colour[..., ::-1], "yxc"))
    assert_voxel_size(voxmill, member(path, 0), [0.5, 0.5, 0.5], "um")


def test_lif_tiles_follow_a_swapped_and_flipped_stage(cpu, tmp_path):
    tiles = volume((3, 2, 7, 10))
    places = "".join(f'<Tile PosX="{-5e-7 * y}" PosY="{5e-7 * x}"/>' for x, y in CORNERS)
    scan = f'<Attachment Name="TileScanInfo" FlipX="0" FlipY="1" SwapXY="1">{places}</Attachment>'
    assert_reads(cpu, saved(tmp_path / "a.lif", instruments.lif({"a": (tiles, "mzyx")}, scan)), laid(tiles))
    path = saved(tmp_path / "b.lif", instruments.lif({"a": (tiles, "mzyx")}))
    assert_refused(cpu, path, "3 stage positions.*:0/0")
    assert_same(cpu.open(f"{path}:a/2").read(), tiles[2])


def test_lif_channels_follow_a_sequential_scan(voxmill, tmp_path):
    bands = '<MultiBand Channel="1" LeftWorld="500" RightWorld="540"/>'
    bands += '<MultiBand Channel="2" LeftWorld="580" RightWorld="620"/>'
    steps = "".join(
        f'<ATLConfocalSettingDefinition><DetectorList><Detector Name="HyD {c}" Channel="{c}" IsActive="1"/>'
        f'</DetectorList><AotfList><Aotf><LaserLineSetting LaserLine="{line}" IntensityDev="2"/></Aotf></AotfList>'
        "</ATLConfocalSettingDefinition>"
        for c, line in ((2, 561), (1, 488))
    )
    hardware = (
        '<Attachment Name="HardwareSetting"><ATLConfocalSettingDefinition NumericalAperture="1.2" Immersion="WATER">'
        f"<Spectro>{bands}</Spectro></ATLConfocalSettingDefinition><LDM_Block_Sequential><LDM_Block_Sequential_List>"
        f"{steps}</LDM_Block_Sequential_List></LDM_Block_Sequential></Attachment>"
    )
    saved(tmp_path / "a.lif", instruments.lif({"a": (volume((2, 5, 6)), "cyx")}, hardware))
    channels = describe(voxmill, "a.lif")["channel_details"]
    facts = [(one["name"], one["excitation_nm"], one["emission_nm"], one["ni"]) for one in channels]
    assert facts == [("HyD 2", 561, 600, 1.333), ("HyD 1", 488, 520, 1.333)]


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize(("dtype", "lzw"), [("u1", False), ("u1", True), ("u2", True)])
def test_lsm_as_tifffile_reads_it(cpu, voxmill, tmp_path, channels, dtype, lzw):
    data = volume((1, 1, 2, 3, channels, 7, 10), dtype)
    path = saved(tmp_path / "a.lsm", instruments.lsm(data, lzw=lzw))
    np.testing.assert_array_equal(tifffile.imread(path).ravel(), data.ravel())
    assert_reads(cpu, path, five(data[0, 0], "tzcyx"))
    assert_voxel_size(voxmill, path, [0.5, 0.5, 2], "um")


def test_lsm_tiles_of_a_position(cpu, tmp_path):
    data = volume((3, 2, 1, 2, 1, 7, 10))
    path = saved(tmp_path / "a.lsm", instruments.lsm(data, tiles=[(5e-7 * x, 5e-7 * y) for x, y in CORNERS]))
    assert_refused(cpu, path, "2 positions")
    assert_reads(cpu, member(path, 1), laid(data[:, 1, 0, :, 0]))


@pytest.mark.linux
def test_lsm_offsets_wrap_past_4_gib(cpu, tmp_path):
    data = volume((1, 2, 2, 2, 1, 7, 10))
    with (tmp_path / "a.lsm").open("wb") as sparse:
        for place, piece in instruments.lsm_pieces(data, gap=3 << 29).items():
            sparse.seek(place)
            sparse.write(piece)
    for position in range(2):
        assert_reads(cpu, member(tmp_path / "a.lsm", position), five(data[0, position], "tzcyx"))


@pytest.mark.parametrize("order", ["ctz", "tzc", "tcz"])
@pytest.mark.parametrize(("dtype", "endian"), [("u2", "<"), ("f4", ">"), ("u1", "<")])
def test_deltavision(cpu, voxmill, tmp_path, order, dtype, endian):
    data = volume((4, 2, 3, 5, 6), dtype)
    path = saved(tmp_path / "a.dv", instruments.deltavision(data, order, endian))
    assert_reads(cpu, path, data)
    facts = describe(voxmill, path)
    assert facts["time_step"] == 3
    assert [(one["emission_nm"], one["na"]) for one in facts["channel_details"]] == [(525, 1.42), (605, 1.42)]


@pytest.mark.parametrize("version", [3, 4])
def test_gatan_images(cpu, voxmill, tmp_path, version):
    first, second = volume((3, 5, 6), "i2"), volume((4, 7), "f4")
    path = saved(tmp_path / "a.dm4", instruments.gatan([first, second], ("µm", "nm", "eV"), version))
    assert_refused(cpu, path, r"2 images: 0 'image 1' \(6x5x3\)")
    assert_reads(cpu, member(path, 0), first)
    assert_reads(cpu, member(path, "image 2"), second)
    assert describe(voxmill, member(path, 0))["voxel_size"] == [2, pytest.approx(0.002), None]
    path = saved(tmp_path / "b.dm4", instruments.gatan([first], ("1/nm", "1/nm", "s"), version))
    assert_reads(cpu, path, five(first, "tyx"))
    assert describe(voxmill, path)["voxel_size"] is None
    path = saved(tmp_path / "c.dm4", instruments.gatan([first], ("µm", "µm", "nm"), version, "Spectrum image"))
    assert describe(voxmill, path)["voxel_size"] == [2, 2, None]


PLANE = np.zeros((4, 4), "u2")
COMPLEX = np.zeros((1, 1, 1, 4, 4), "c8")
VARIANTS = {
    "Zeiss CZI file with JPEG compression": instruments.czi([({}, PLANE)], compression=1),
    "Zeiss CZI file with complex": instruments.czi_of(COMPLEX),
    "channels of different types": instruments.czi([({"C": 0}, PLANE), ({"C": 1}, PLANE.astype("u1"))]),
    "ND2 file with lossy compression": instruments.nd2(PLANE[None, ..., None], compression=1),
    "a custom loop": instruments.nd2(PLANE[None, ..., None], [{"eType": 7, "uLoopPars": {"uiCount": 2}}]),
    "more frames than its loops": instruments.nd2(PLANE[..., None, None], [instruments.nd2_z_loop(3)]),
    "LIF file with the dimension 6": instruments.lif({"a": (PLANE[..., None].repeat(2, 2), "ryx")}),
    "DeltaVision file with complex": instruments.deltavision(COMPLEX),
    "DigitalMicrograph file with complex": instruments.gatan([COMPLEX[0, 0, 0]]),
    "Nikon's first ND2": b"\0\0\0\x0cjP  \r\n\x87\n" + bytes(99),
}


@pytest.mark.parametrize("words", VARIANTS)
def test_variants_are_refused_by_name(cpu, tmp_path, words):
    assert_refused(cpu, saved(tmp_path / "a.bin", VARIANTS[words]), words)


DATA = volume((1, 2, 3, 7, 10))
WHOLE = {
    "czi": instruments.czi_of(DATA, OPTICS, 5),
    "nd2": instruments.nd2(DATA[0].transpose(1, 2, 3, 0), [instruments.nd2_z_loop(3)]),
    "lif": instruments.lif({"a": (DATA[0], "czyx")}),
    "lsm": instruments.lsm(DATA.transpose(0, 2, 1, 3, 4)[None, None]),
    "dv": instruments.deltavision(DATA),
    "dm4": instruments.gatan([DATA[0, 0]]),
}


@pytest.mark.parametrize("extension", WHOLE)
def test_a_file_that_is_cut_anywhere_is_refused(cpu, tmp_path, extension):
    for keep in np.linspace(20, len(WHOLE[extension]) - 40, 25, dtype=int):
        assert_refused(cpu, saved(tmp_path / f"a.{extension}", WHOLE[extension][:keep]), ".")


def public_samples(folder):
    for listing in sorted(folder.glob("*/expected.json")):
        for name, facts in json.loads(listing.read_text()).items():
            if listing.parent.name == "dicom":
                continue
            parts = {"": facts} if "sum" in facts else {f":{key.removeprefix('scene ')}": facts[key] for key in facts}
            yield from ((f"{listing.parent / name}{ending}", one) for ending, one in parts.items())


def test_public_samples_read_as_their_reference_readers_see_them(cpu, voxmill, shared_data):
    samples = list(public_samples(shared_data / "vendor"))
    assert len(samples) > 20
    for path, facts in samples:
        values, ours = five(cpu.open(path).read()), describe(voxmill, path)
        size = np.multiply(facts["size_xyzct"], [1, 1, 1, np.prod(list(facts.get("other_axes", {}).values())), 1])
        assert (list(values.shape[::-1]), values.dtype.name) == (list(size), facts["type"]), path
        assert values.sum(dtype="f8") == pytest.approx(facts["sum"], rel=1e-7), path
        if facts["unit"] in ("um", "mm") and facts["voxel_size"][0]:
            sides = [pytest.approx(side, 1e-5) if side and side > 1e-9 else None for side in facts["voxel_size"]]
            assert ours["voxel_size"] == sides, path
            if "affine" in facts:
                np.testing.assert_allclose(ours["matrix"], facts["affine"][:3], atol=1e-3)


def test_a_reader_of_bioio_is_a_lazy_source(vx):
    base, lazy = pytest.importorskip("bioio_base.reader"), pytest.importorskip("dask.array")
    xarray = pytest.importorskip("xarray")
    data, touched = volume((1, 2, 4, 5, 6)), []

    def note(block, block_id=None):
        touched.append(block_id)
        return block

    class Reader(base.Reader):
        scenes, physical_pixel_sizes = ("Image:0",), base.PhysicalPixelSizes(2.0, 0.5, 0.5)
        _is_supported_image = _read_immediate = None

        def __init__(self):
            pass

        def _read_delayed(self):
            planes = lazy.from_array(data, (1, 1, 1, 5, 6)).map_blocks(note, meta=data)
            return xarray.DataArray(planes, dims=list("TCZYX"))

    image = vx.Volume(Reader())
    assert (image.axes, image.voxel_size, image.unit, touched) == ("czyx", (2, 0.5, 0.5), "um", [])
    np.testing.assert_array_equal(np.asarray(image[1, 2]), data[0, 1, 2])
    assert set(touched) == {(0, 1, 2, 0, 0)}


@pytest.mark.parametrize("depth", [1, 4])
def test_a_size_that_bioio_does_not_know_stays_unknown(vx, voxmill, tmp_path, depth):
    base, xarray = pytest.importorskip("bioio_base.reader"), pytest.importorskip("xarray")

    class Reader(base.Reader):
        scenes, physical_pixel_sizes = ("Image:0",), base.PhysicalPixelSizes(None, 0.25, 0.5)
        _is_supported_image = _read_immediate = None

        def __init__(self):
            pass

        def _read_delayed(self):
            return xarray.DataArray(volume((1, 1, depth, 5, 6)), dims=list("TCZYX"))

    vx.Volume(Reader()).write(tmp_path / "a.tif")
    facts = describe(voxmill, "a.tif")
    assert (facts["voxel_size"], facts["unit"]) == ([0.5, 0.25, None], "um")
