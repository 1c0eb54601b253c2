"""The classifier of voxels, its features, and the further inputs and outputs of train and predict."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from cases import assert_same_bits
from tomograms import dice, strokes_on, tomogram

IMAGE, TRUTH = tomogram((14, 24, 30), classes=3, noise=0.3, width=3)
STROKES = strokes_on(TRUTH, 0.15)
NOISE = np.random.default_rng(5).integers(0, 1000, IMAGE.shape, "u2")
METHODS = pytest.mark.parametrize(
    "method", [{"scales": "1,2"}, {"scales": "1,2", "cell_size": 3}], ids=["voxels", "slic"]
)
UNIT = np.random.default_rng(1).random((9, 20, 22)).astype("f4")


def accuracy(classes):
    return np.mean(np.asarray(classes) == TRUTH)


def membranes(shape):
    rng = np.random.default_rng(3)
    _, nearest = ndimage.distance_transform_edt(rng.random(shape) > 4e-4, return_indices=True)
    cells = np.ravel_multi_index(nearest, shape)
    walls = ndimage.maximum_filter(cells, 2) != ndimage.minimum_filter(cells, 2)
    return (rng.normal(0, 0.25, shape) - ndimage.gaussian_filter(1.0 * walls, 0.7)).astype("f4"), 1 + walls.astype("u1")


@pytest.mark.unsanitized
@pytest.mark.parametrize("make", [membranes, tomogram])
def test_the_default_is_as_good_as_scikit_learn_on_scikit_images_features(vx, make):
    image, truth = make((24, 64, 64))
    strokes = strokes_on(truth, 0.02)
    rows = multiscale_basic_features(image, sigma_min=1, sigma_max=8).reshape(image.size, -1)
    peer = RandomForestClassifier(50, random_state=0).fit(rows[strokes.ravel() > 0], strokes[strokes > 0])
    theirs = dice(peer.predict(rows).reshape(image.shape), truth, 2)
    assert dice(vx.predict(image, vx.train(image, strokes)), truth, 2) >= theirs - 0.002 > 0.7


def test_the_strokes_choose_the_method(vx, caplog):
    image, truth = tomogram((3, 160, 160), width=20)
    with caplog.at_level("INFO", "voxmill"):
        narrow, broad = bytes(vx.train(image, strokes_on(truth))), bytes(vx.train(image, truth))
    assert b"method\0voxels" in narrow and b"method\0slic" in broad
    assert "this classifies voxels" in caplog.text and "this classifies supervoxels" in caplog.text


def smoothed(image, sigma):
    return ndimage.gaussian_filter(image.astype(float), sigma, truncate=3, mode="mirror")


def slope(image, axis):
    return ndimage.correlate1d(image, [-0.5, 0, 0.5], axis, mode="mirror")


def test_features_follow_their_formulas(vx):
    assert vx.Volume(UNIT).features(scales=1.5).axes == "czyx"
    whole = vx.features(np.tile(UNIT, (2, 1, 1)), scales=1, range=(0, 1))
    image = smoothed(np.tile(UNIT, (2, 1, 1)), 1)
    hessian = np.array([[slope(slope(image, a), b) for b in range(3)] for a in range(3)])
    for axis in range(3):
        hessian[axis, axis] = ndimage.correlate1d(image, [1, -2, 1], axis)
    low, middle, high = np.linalg.eigvalsh(hessian.T).T
    length = np.linalg.norm([slope(image, axis) for axis in range(3)], axis=0)
    expected = [np.tile(UNIT, (2, 1, 1)), image, length, high, low, middle, high - middle, middle - low]
    assert len(whole) == len(expected)
    np.testing.assert_allclose(whole[:, 4:-4, 4:-4, 4:-4], np.array(expected)[:, 4:-4, 4:-4, 4:-4], 1e-3, 2e-4)


def survos_feature(name, image, s):
    box = ndimage.uniform_filter(image, 2 * s + 1, mode="mirror")
    detail = image - smoothed(image, s)
    hessian = s * s * np.array([[slope(slope(smoothed(image, s), a), b) for b in range(3)] for a in range(3)])
    tensor = np.array([[smoothed(slope(image, a) * slope(image, b), s) for b in range(3)] for a in range(3)])
    length = np.linalg.norm([slope(image, axis) for axis in range(3)], axis=0)
    return {
        "local-centring": image - box,
        "local-normalisation": (image - box)
        / np.sqrt(ndimage.uniform_filter(image**2, 2 * s + 1, mode="mirror") - box**2),
        "local-gradient": ndimage.uniform_filter(length, 2 * s + 1),
        "gaussian-normalisation": detail / np.sqrt(smoothed(detail**2, s)),
        "hessian-determinant": -np.linalg.det(hessian.T).T,
        "structure-determinant": np.linalg.det(tensor.T).T,
        "gaussian": smoothed(image, s),
        "dog": s * (smoothed(image, s) - smoothed(image, 1.6 * s)),
        "log": -np.trace(hessian),
        "rectifier": np.maximum(detail, 0),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        "local-centring",
        "local-normalisation",
        "local-gradient",
        "gaussian-normalisation",
        "hessian-determinant",
        "structure-determinant",
        "gaussian",
        "dog",
        "log",
        "rectifier",
    ],
)
def test_the_features_of_survos_follow_their_formulas(vx, name):
    image = np.random.default_rng(2).random((30, 32, 34)).astype("f4")
    expected = np.maximum(*(survos_feature(name, image.astype(float), s) for s in (1, 2)))[12:-12, 12:-12, 12:-12]
    found = vx.feature(image, name, scales="1,2", range=(0, 1))[12:-12, 12:-12, 12:-12]
    assert np.abs(found - expected).max() < 0.02 * np.abs(expected).max()


def test_the_gaussian_gradient_finds_a_step_and_frangi_a_tube(vx):
    step, tube = np.zeros((2, 21, 21, 41), "f4")
    step[..., 20], step[..., 21:], tube[9:12, 9:12] = 0.5, 1, 1
    assert vx.feature(step, "gaussian-gradient", scales=1)[10, 10].argmax() == 20
    assert vx.feature(tube, "frangi")[..., 20].argmax() == 10 * 21 + 10
    assert vx.feature(tube, "frangi", objects="dark")[10, 10, 20] == 0


@METHODS
def test_probabilities_add_up_and_name_the_class(vx, method):
    model = vx.train(IMAGE, STROKES * 3, **method)
    classes = vx.Volume(IMAGE).predict(model, refine="none")
    shares = classes.probabilities().read()
    assert shares.shape == (3, *IMAGE.shape)
    np.testing.assert_allclose(shares.sum(0), 1, 1e-6)
    assert np.array_equal(np.take_along_axis(shares, classes.read()[None] // 3 - 1, 0)[0], shares.max(0))
    np.testing.assert_allclose(classes.confidence().read(), shares.max(0), 1e-6)


@METHODS
def test_any_channel_or_extra_image_can_tell_the_classes(vx, method):
    alone = accuracy(vx.predict(NOISE, vx.train(NOISE, STROKES, **method)))
    both = np.array([NOISE, TRUTH])
    by_channel = vx.predict(both, vx.train(both, STROKES, axes="czyx", **method), axes="czyx")
    model = vx.train(NOISE, STROKES, extra=[NOISE.T.copy().reshape(NOISE.shape), TRUTH], **method)
    by_extra = vx.predict(NOISE, model, extra=[NOISE.T.copy().reshape(NOISE.shape), TRUTH])
    assert by_channel.shape == IMAGE.shape
    assert min(accuracy(by_channel), accuracy(by_extra)) > alone + 0.05
    with pytest.raises(vx.Error, match="extra"):
        vx.predict(NOISE, model)


@METHODS
def test_one_model_learns_from_several_images(vx, method):
    first, second = np.where(STROKES < 3, STROKES, 0), np.where(STROKES == 3, STROKES, 0)
    model = vx.train(IMAGE, first, more_images=[2 * IMAGE[:, ::-1]], more_annotations=[second[:, ::-1]], **method)
    assert accuracy(vx.predict(IMAGE, model)) > accuracy(vx.predict(IMAGE, vx.train(IMAGE, STROKES, **method))) - 0.05


@METHODS
def test_classes_within_a_parent(vx, method):
    parent = np.where(TRUTH == 1, 4, 9).astype("u1")
    classes = vx.predict(IMAGE, vx.train(IMAGE, STROKES, mask=parent, within=9, **method), mask=parent, within=9)
    assert np.array_equal(classes == 0, TRUTH == 1) and set(np.unique(classes)) == {0, 2, 3}


def test_precomputed_features_give_the_same_forest(vx):
    settings = {"scales": "1,2", "features": "log", "ranges": (19000, 22000)}
    rows = vx.features(IMAGE, **settings)
    direct = vx.train(IMAGE, STROKES, method="voxels", **settings)
    assert bytes(vx.train(IMAGE, STROKES, precomputed=vx.Volume(rows, axes="czyx"), **settings)) == bytes(direct)


def test_refinement_erases_no_class(vx):
    image = np.zeros((12, 24, 24), "f4")
    image[4:8, 8:12, 8:12] = 1
    model = vx.train(image, 1 + image.astype("u1"), cell_size=4, scales=1)
    with pytest.warns(vx.VoxmillWarning, match="would have erased class 2"):
        assert vx.predict(image, model, refine="potts", smoothness=1000)[5, 10, 10] == 2


@pytest.mark.parametrize(
    ("axes", "shape"), [("zyx", (3, 20, 24)), ("zyx", (4, 20, 24)), ("tzyx", (2, 5, 20, 24)), ("tyx", (5, 20, 24))]
)
@pytest.mark.parametrize("channels", [1, 3])
def test_strokes_are_taken_as_napari_saves_them(vx, tmp_path, axes, shape, channels):
    """It writes uint32 with no names for the axes, and three or four planes as colours."""
    rng = np.random.default_rng(0)
    image = vx.Volume(rng.integers(0, 255, (channels, *shape), "u1"), axes="c" + axes)
    strokes = rng.integers(0, 3, shape, "u4")
    colours = {"photometric": "rgb", "planarconfig": "separate"} if shape[-3] in (3, 4) else {}
    tifffile.imwrite(tmp_path / "strokes.tif", strokes, **colours)
    expected = bytes(vx.train(image, vx.Volume(strokes, axes=axes), scales=1).read())
    assert bytes(vx.train(image, tmp_path / "strokes.tif", scales=1).read()) == expected


@pytest.mark.parametrize("planes", [1, 14])
def test_every_device_tiling_and_variant_gives_the_same_bits(cpu, opencl, tmp_path, planes):
    image = IMAGE[:planes].astype("f4")
    image[0, 3, 4] = np.nan
    results = []
    for context, plain, tile in (
        (cpu, 1, None),
        (cpu, 0, None),
        (cpu, 0, "11,7,5"),
        (opencl, 0, None),
        (opencl, 0, "17,9,8"),
    ):
        context.library.probe_set_variants(context.handle, plain, context.library.probe_widest_isa())
        context.configure(tile=tile)
        volume, path = context.wrap(image), tmp_path / "model.vxmodel"
        context.apply("train", volume, context.wrap(STROKES[:planes]), scales="1,2", features="log").write(
            path, force="yes"
        )
        classes = context.apply("predict", volume, model=path)
        results.append((np.fromfile(path, "u1"), classes.read(), context.apply("probabilities", classes).read()))
    assert results[0][1].ravel()[3 * 30 + 4] == 0
    for result in results[1:]:
        for found, expected in zip(result, results[0], strict=True):
            assert_same_bits(found, expected, "a variant")


def test_objects_are_classified_by_their_measurements(vx):
    labels = np.zeros((40, 200), "u2")
    for number in range(1, 11):
        labels[2 : 5 + number + 20 * (number % 2), 15 * number : 15 * number + 9] = number
    strokes = np.zeros(labels.shape, "u1")
    strokes[3, :100] = np.where(labels[3, :100] % 2, 7, 2)
    table = vx.Volume(labels, kind="labels").measure()
    painted = vx.painted(labels, strokes)
    assert painted["painted"].tolist() == [7, 2] * 3
    classes = table.classify(table.join(painted).fit()).read()
    assert classes["class"].tolist() == [7, 2] * 5 and classes["confidence"].min() > 0.5
