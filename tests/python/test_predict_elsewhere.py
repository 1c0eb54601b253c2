"""A model on its training voxels when they come in another way: uncalibrated, as a region, or among other channels."""

import struct

import numpy as np
import pytest
import tifffile

from cases import assert_same_bits
from tomograms import HEAD, sealed, strokes_on, tomogram

IMAGE, TRUTH = tomogram((12, 32, 40), noise=0.4, width=3)
STROKES = strokes_on(TRUTH, 0.1)
OTHER = tomogram(IMAGE.shape, seed=5)[0]
SMALL = {"cell_size": 4, "scales": (1, 2)}
GRID = {"voxel_size": (2, 0.5, 0.5), "unit": "um"}


@pytest.fixture
def model(tmp_path):
    return tmp_path / "m.vxmodel"


@pytest.mark.parametrize("settings", [SMALL, {"cell_size": "2um", "sigma": "0.5um", "scales": "0.5,1um"}])
def test_the_model_s_voxel_size_applies_where_the_image_states_none(vx, model, settings):
    vx.train(IMAGE, STROKES, model, **GRID, **settings)
    expected = vx.Volume(IMAGE, **GRID).predict(model)
    for image in (vx.Volume(IMAGE), vx.Volume(IMAGE).maximum(0)):
        classes = image.predict(model)
        assert_same_bits(classes.read(), expected.read(), "classes")
        assert_same_bits(classes.confidence().read(), expected.confidence().read(), "confidence")
        assert (classes.voxel_size, classes.unit, classes.confidence().voxel_size) == ((0, 0, 0), None, (0, 0, 0))


def test_an_unknown_step_and_a_size_of_one_with_no_unit_are_completed(vx, model, tmp_path):
    vx.train(IMAGE, STROKES, model, **GRID, **SMALL)
    expected = vx.predict(IMAGE, model, **GRID)
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeY": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(tmp_path / "flat.ome.tif", IMAGE, metadata={"axes": "ZYX"} | sizes)
    assert vx.Volume(tmp_path / "flat.ome.tif").voxel_size[0] == 0
    assert_same_bits(vx.predict(tmp_path / "flat.ome.tif", model), expected, "no z")
    with pytest.warns(vx.VoxmillWarning, match="no unit"):
        assert_same_bits(vx.predict(IMAGE, model, voxel_size=1), expected, "ones")


def test_a_model_that_knows_no_voxel_size_takes_voxels_as_cubes(vx, model):
    vx.train(IMAGE, STROKES, model, **SMALL)
    classes = vx.Volume(IMAGE, **GRID).predict(model)
    assert_same_bits(classes.read(), vx.predict(IMAGE, model), "classes")
    assert classes.voxel_size == GRID["voxel_size"]


def test_settings_in_voxels_keep_their_lengths(vx, model, tmp_path):
    finer = {"voxel_size": (2000, 250, 250), "unit": "nm"}
    vx.train(IMAGE, STROKES, model, **GRID, **SMALL)
    lengths = {"cell_size": ("8um", "2um", "2um"), "sigma": ("2um", "0.5um", "0.5um"), "scales": "0.5,1um"}
    vx.train(IMAGE, STROKES, tmp_path / "units.vxmodel", **GRID, **lengths)
    image = IMAGE.repeat(2, 1).repeat(2, 2)
    found = vx.predict(image, model, **finer)
    assert_same_bits(found, vx.predict(image, tmp_path / "units.vxmodel", **finer), "classes")
    assert np.mean(found[:, ::2, ::2] == vx.predict(IMAGE, model, **GRID)) > 0.9
    for side in (1e-3, 1e3):
        with pytest.raises(vx.InputError, match=r"too far.*voxel_size"):
            vx.predict(IMAGE, model, voxel_size=side, unit="um")


def half_empty():
    """Its left half has only class 1, whose shading fills the range of a region there."""
    truth = TRUTH.copy()
    truth[:, :, :20] = 1
    shading = 100 * np.sin(np.arange(32) / 3)[:, None]
    return np.rint(np.random.default_rng(1).normal(1000.0 * truth + shading, 10)).astype("u2"), truth


def test_a_region_is_scaled_as_its_whole_frame(vx, voxmill, model, tmp_path):
    image, truth = half_empty()
    region = np.s_[:, :, :16]
    vx.train(image, strokes_on(truth, 0.1), model, **SMALL)
    with pytest.warns(vx.VoxmillWarning, match="rescaled"):
        assert (vx.predict(image[region], model) == 2).mean() > 0.02
    expected = vx.Volume(image, region=region).predict(model).read()
    assert (expected == 1).all()
    sure = vx.Volume(image, region=region).predict(model).confidence().read()
    for volume in (vx.Volume(image), vx.Volume(np.asfortranarray(image)), vx.Volume(image.astype("f4")).maximum(0)):
        assert_same_bits(volume.crop(np.s_[:, :, :18]).crop(region).predict(model).confidence().read(), sure, "crop")

    movie = np.array([[OTHER, 3 * image], [OTHER, image]], "f8")
    tifffile.imwrite(tmp_path / "movie.ome.tif", movie, metadata={"axes": "TCZYX"})
    np.save(tmp_path / "mask.npy", np.ones_like(truth))
    line = "predict", "movie.ome.tif", model, "out.npy", "--region", ":16,:,:", "--channel", 1, "--force"
    for more in ((), ("--time", 1), ("--mask", "mask.npy", "--tile", "8,8,8")):
        assert "rescaled" not in voxmill(*line, *more).stderr or "--time" not in more
        assert (np.load(tmp_path / "out.npy") == 1).all()


def test_a_region_s_descriptors_have_the_levels_of_the_whole(vx):
    image, _ = half_empty()
    region = vx.Volume(image, region=np.s_[2:, :, :16])
    levels = np.percentile(image, [0.1, 99.9])
    found = region.descriptors(sigma=0, **SMALL).read()
    np.testing.assert_array_equal(found, vx.descriptors(image[2:, :, :16], sigma=0, range=levels, **SMALL))
    np.testing.assert_array_equal(np.bincount(region.supervoxels(cell_size=4).read().ravel())[1:], found["voxels"])


def test_the_region_that_a_model_was_trained_on_keeps_its_own_scale(vx, model):
    image, region = IMAGE.copy(), np.s_[:, :, :32]
    image[:, :, 36:] = 60_000
    vx.train(image[region], STROKES[region], model, **SMALL)
    assert_same_bits(vx.Volume(image, region=region).predict(model).read(), vx.predict(image[region], model), "own")
    vx.train(vx.Volume(image, region=region), STROKES[region], model, **SMALL, force=True)
    assert HEAD.unpack_from(model.read_bytes())[6] == 60_000
    assert np.mean(vx.Volume(image, region=region).predict(model).read() == TRUTH[region]) > 0.85


def save_channels(path, channels):
    metadata = {"axes": "CZYX", "Channel": {"Name": list(channels)}}
    tifffile.imwrite(path, np.array(list(channels.values())), metadata=metadata)


def test_the_channel_that_was_picked_is_taken_again(vx, voxmill, model, tmp_path):
    both = vx.Volume(np.array([OTHER, IMAGE]), axes="czyx")
    both.write(tmp_path / "both.tif")
    np.save(tmp_path / "strokes.npy", STROKES)
    vx.train(IMAGE, STROKES, model, **SMALL)
    expected = vx.predict(IMAGE, model)
    assert both.predict(model).shape == both.shape
    voxmill("train", "both.tif", "strokes.npy", model, "--channel", 1, "--cell-size", 4, "--scales", "1,2", "--force")
    assert "taking channel 1 of both.tif" in voxmill("predict", "both.tif", model, "out.npy").stderr
    assert_same_bits(np.load(tmp_path / "out.npy"), expected, "command")
    assert_same_bits(vx.predict(IMAGE, model), expected, "one channel")
    assert_same_bits(both.select(channel=0).predict(model).read(), vx.predict(OTHER, model), "another, by choice")

    vx.train(both.maximum(0).select(channel=1).minimum(0), STROKES, model, **SMALL, force=True)
    assert_same_bits(both.maximum(0).predict(model, mask=both > 0).read(), expected, "a chain")
    with pytest.raises(vx.InputError, match=r"channel 1 of 2, but the array has 3.*with channel"):
        vx.predict(np.array([OTHER, IMAGE, OTHER]), model, axes="czyx")


def test_a_channel_is_found_by_its_name(vx, model, tmp_path):
    save_channels(tmp_path / "a.ome.tif", {"actin": OTHER, "DAPI": IMAGE})
    save_channels(tmp_path / "b.ome.tif", {"DAPI": IMAGE, "actin": OTHER, "tubulin": OTHER})
    vx.train(vx.Volume(tmp_path / "a.ome.tif", channel=1), STROKES, model, **SMALL)
    assert_same_bits(vx.predict(tmp_path / "b.ome.tif", model), vx.predict(IMAGE, model), "by name")


def test_a_model_with_a_channel_is_version_1_with_a_part_more(vx, model):
    vx.train(IMAGE, STROKES, model, **SMALL)
    plain = model.read_bytes()
    vx.train(vx.Volume(np.array([OTHER, IMAGE, OTHER]), axes="czyx", channel=1), STROKES, model, **SMALL, force=True)

    def with_channels(*words):
        head = plain[:8] + struct.pack("<I", 2) + plain[12 : HEAD.size]
        inputs = struct.pack("<4I2d", 1, 0, 0, 0, *HEAD.unpack_from(plain)[5:7])
        return sealed(head + struct.pack("<3I116s", *words) + inputs + plain[HEAD.size : -4])

    assert (plain[8], model.read_bytes()) == (1, with_channels(1, 1, 3, b""))
    for words in ((3, 1, 3, b""), (2**32 - 1, 2, 3, b""), (0, 0, 3, b""), (0, 3, 3, b""), (0, 1, 3, b"x" * 116)):
        model.write_bytes(with_channels(*words))
        with pytest.raises(vx.InputError, match="channels are impossible"):
            vx.predict(IMAGE, model)
