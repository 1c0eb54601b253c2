"""The chains that stand for CLIJ2's commands, against plain statements of what those commands compute."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

RNG = np.random.default_rng(0)
SHAPE = 10, 16, 18
FIELD = ndimage.gaussian_filter(RNG.normal(size=SHAPE), 1.2)
GREY = RNG.poisson(300 + 4000 * (FIELD - FIELD.min()) ** 3 / np.ptp(FIELD) ** 3).astype(np.uint16)
BYTES = (GREY // 20).clip(0, 255).astype(np.uint8)
MASK = np.where(FIELD > -0.03, 255, 0).astype(np.uint8)
BOX, DIAMOND = np.ones((3, 3, 3), bool), ndimage.generate_binary_structure(3, 1)


def cells():
    """Touching labels with gaps among their numbers, in no order."""
    labels = np.zeros(SHAPE, np.uint16)
    labels[:8, :9, :9], labels[1:9, 1:10, 9:17], labels[2:9, 9:15, 2:9], labels[4:6, 12:14, 12:15] = 9, 4, 7, 2
    return labels


LABELS = cells()


@pytest.fixture
def counterparts(voxmill):
    return json.loads(voxmill("operations", "--json").stdout)["clij2"]


@pytest.fixture
def apply(voxmill, tmp_path):
    def run(chain, image, *options):
        np.save(tmp_path / "in.npy", image)
        voxmill("run", "in.npy", "out.npy", chain.replace("other.tif", "other.npy"), "--force", *options)
        return np.load(tmp_path / "out.npy")

    return run


@pytest.fixture
def chain_of(counterparts):
    return {name: entry["chain"] for entry in counterparts for name in entry["names"].split()}


def least(image, footprint):
    return ndimage.minimum_filter(image, footprint=footprint, mode="nearest")


def most(image, footprint):
    return ndimage.maximum_filter(image, footprint=footprint, mode="nearest")


def edges(labels):
    padded = np.pad(labels, 1, "edge")
    return np.any([np.roll(padded, step, axis) != padded for axis in range(3) for step in (1, -1)], 0)[1:-1, 1:-1, 1:-1]


def renumbered(labels, by_position):
    values, first = np.unique(labels[labels > 0], return_index=True)
    numbers = np.zeros(labels.max() + 1, int)
    numbers[values[np.argsort(first)] if by_position else values] = 1 + np.arange(len(values))
    return numbers[labels]


def dilated(labels, radius):
    for step in range(radius):
        labels = np.where(labels, labels, most(labels, DIAMOND if step % 2 else BOX))
    return labels


def eroded(labels, radius):
    labels = labels * ~edges(labels)
    for step in range(radius if radius > 1 else 0):
        labels = least(labels, BOX if step % 2 else DIAMOND)
    return renumbered(labels, by_position=True)


def kept(labels, wanted):
    return renumbered(labels * np.isin(labels, wanted), by_position=False)


def sampled(image, linear, shift, shape=None):
    """The source at linear @ (p + 0.5) + shift, where centres lie at halves and zeros outside; both are x, y, z."""
    centres = np.indices(shape or image.shape)[::-1].reshape(3, -1) + 0.5
    at = (linear @ centres + np.c_[shift] - 0.5)[::-1]
    return ndimage.map_coordinates(image.astype(float), at, order=1, mode="grid-constant").reshape(shape or image.shape)


def rotated(image, axis, degrees):
    linear, middle = Rotation.from_euler(axis, -degrees, degrees=True).as_matrix(), np.array(image.shape[::-1]) // 2
    return sampled(image, linear, middle - linear @ middle)


STATEMENTS = {
    "erodeBox": (MASK, lambda a: least(a != 0, BOX)),
    "erodeSphere": (MASK, lambda a: least(a != 0, DIAMOND)),
    "dilateBoxSliceBySlice": (MASK, lambda a: most(a != 0, BOX[:1])),
    "dilateSphere": (MASK, lambda a: most(a != 0, DIAMOND)),
    "closingBox": (MASK, lambda a: least(least(most(most(a != 0, BOX), BOX), BOX), BOX)),
    "binarySubtract": (MASK, lambda a: a * (LABELS == 0)),
    "detectLabelEdges": (LABELS, edges),
    "reduceLabelsToLabelEdges": (LABELS, lambda a: a * edges(a)),
    "dilateLabels": (LABELS, lambda a: dilated(a, 1)),
    "erodeLabels": (LABELS, lambda a: eroded(a, 1)),
    "closeIndexGapsInLabelMap": (LABELS, lambda a: renumbered(a, by_position=True)),
    "relabelSequential": (LABELS, lambda a: renumbered(a, by_position=False)),
    "excludeLabelsOnEdges": (LABELS, lambda a: kept(a, [2, 4, 7])),
    "excludeLabelsOutsideSizeRange": (LABELS, lambda a: kept(a, [4, 7, 9])),
    "standardDeviationZProjection": (GREY, lambda a: a.std(0, ddof=1)),
    "medianZProjection": (GREY, lambda a: np.sort(a, 0)[len(a) // 2]),
    "touchingNeighborCountMap": (LABELS, lambda a: np.choose(renumbered(a, False), [0, 0, 2, 2, 2])),
    "mergeTouchingLabels": (LABELS, lambda a: np.choose(renumbered(a, False), [0, 1, 2, 2, 2])),
    "maximumXProjection": (GREY, lambda a: a.max(2).T),
    "maximumYProjection": (GREY, lambda a: a.max(1)),
    "rotate": (GREY, lambda a: rotated(a, "z", 30)),
    "scale": (GREY, lambda a: sampled(a, 2 * np.eye(3), np.zeros(3), (5, 8, 9))),
}


@pytest.mark.parametrize("name", STATEMENTS)
def test_a_chain_gives_clij2_s_result(apply, chain_of, tmp_path, name):
    image, statement = STATEMENTS[name]
    np.save(tmp_path / "other.npy", LABELS)
    np.testing.assert_allclose(apply(chain_of[name], image).squeeze(), statement(image), rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("axis", "xy")
def test_the_angle_is_negated_about_every_axis(apply, chain_of, axis):
    np.testing.assert_allclose(apply(f"{chain_of['rotate']} axis={axis}", GREY), rotated(GREY, axis, 30), 1e-4, 1e-2)


def test_the_page_s_longer_chains_give_a_radius_of_2(apply):
    page = (Path(__file__).parents[2] / "docs" / "clij2.md").read_text()
    chains = dict(re.findall(r"^\| `(\w+Labels)`, radius 2 \| `(.*?)` \|", page.replace(r"\|", "|"), re.MULTILINE))
    labels = np.kron(LABELS, np.ones((2, 2, 2), np.uint16))
    np.testing.assert_array_equal(apply(chains["dilateLabels"], labels), dilated(labels, 2))
    np.testing.assert_array_equal(apply(chains["erodeLabels"], labels), eroded(labels, 2))


def test_a_matrix_of_clij2_needs_its_shift_corrected(apply, chain_of, tmp_path):
    linear, shift = np.array([[1.9, 0.3, 0], [-0.2, 0.8, 0], [0, 0.1, 1.2]]), np.array([-3, 2.5, -1])
    np.savetxt(tmp_path / "matrix.txt", np.c_[linear, shift + (linear.sum(1) - 1) / 2])
    np.testing.assert_allclose(apply(chain_of["affineTransform"], GREY), sampled(GREY, linear, shift), 1e-4, 1e-2)


def best_split(method, counts):
    """The last bin of the background."""
    share, bins = counts / counts.sum(), np.arange(256)
    below, squares = share.cumsum()[:-1], (share**2).cumsum()
    with np.errstate(all="ignore"):
        if method == "Otsu":
            merit = (share @ bins * below - (share * bins).cumsum()[:-1]) ** 2 / (below * (1 - below))
        else:
            merit = 2 * np.log(below * (1 - below)) - np.log(squares[:-1] * (squares[-1] - squares[:-1]))
    return int(share @ bins) if method == "Mean" else np.argmax(np.where(np.isfinite(merit), merit, -np.inf))


@pytest.mark.parametrize("method", ["Otsu", "Yen", "Mean"])
def test_thresholds_are_chosen_among_clij2_s_bins(apply, chain_of, method):
    chain = chain_of[f"threshold{method}"]
    for image in (GREY, GREY.max() - GREY, BYTES):
        bins = image if image is BYTES else 255 * (image.astype(int) - image.min()) // np.ptp(image)
        expected = bins > best_split(method, np.bincount(bins.ravel(), minlength=256))
        np.testing.assert_array_equal(apply(chain, image), expected)


@pytest.mark.parametrize(("direction", "axis", "turn"), [("Y", 1, ("x", -30)), ("X", 0, ("y", 30))])
def test_deskewing_has_clesperanto_s_geometry(apply, chain_of, direction, axis, turn):
    spot, step = np.array([12, 5, 3]), 2
    image = np.zeros(SHAPE, np.float32)
    image[tuple(spot[::-1])] = 1
    shear = np.diag([1, 1, step * np.sin(np.pi / 6)])
    shear[axis, 2] = step * np.cos(np.pi / 6)
    forward = Rotation.from_euler(*turn, degrees=True).as_matrix() @ shear
    corners = forward @ (np.indices((2, 2, 2)).reshape(3, -1) * np.c_[list(SHAPE[::-1])])
    result = apply(chain_of[f"deskew{direction}"], ndimage.gaussian_filter(image, 0.7), "--voxel-size", f"1,1,{step}um")
    np.testing.assert_allclose(result.shape[::-1], np.ptp(corners, axis=1), atol=2.5)
    np.testing.assert_allclose(
        ndimage.center_of_mass(result)[::-1], forward @ (spot + 0.5) - corners.min(1) - 0.5, atol=1.5
    )


def test_a_hint_holds_the_whole_note_and_chain(voxmill, counterparts):
    for entry in (entry for entry in counterparts if entry["note"]):
        said = voxmill(f"Ext.CLIJ2_{entry['names'].split()[0]}", "in.tif", "out.tif", status=2).stderr
        assert entry["note"] in said
        assert entry["chain"] in said
