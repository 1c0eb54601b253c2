"""SuRVoS's descriptors of supervoxels, megavoxels, the oriented box and kappa."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score

from binding import VoxmillError

CUBES = np.arange(1, 4 * 5 * 6 + 1, dtype="u4").reshape(4, 5, 6).repeat(4, 0).repeat(4, 1).repeat(4, 2)
KINDS = np.digitize(np.indices(CUBES.shape)[2], (8, 16))
NOISE = np.random.default_rng(1).normal(0, 1, (3, *CUBES.shape))
IMAGE = (np.array([KINDS == 1, KINDS, 50 * (KINDS == 2)]) + [[[[0.05]]], [[[0.1]]], [[[3]]]] * NOISE).astype("f4")


def apply(context, operation, labels=3 * CUBES, image=IMAGE, **parameters):
    return context.apply(operation, context.wrap(labels), context.wrap(image[None]), **parameters).read()


def numbers(table):
    return np.array(table.tolist())[:, 1:]


def described(method, voxels):
    means, covariance = voxels.mean(1), np.cov(voxels, bias=True)
    factor = np.sqrt(3) * np.linalg.cholesky(covariance + 1e-5 * np.eye(3))
    matrix = covariance if method == "covariance" else factor + np.tril(factor, -1).T
    return means if method == "mean" else (matrix + means[:, None]).ravel()


@pytest.mark.parametrize("method", ["mean", "covariance", "sigma-set"])
def test_moments_follow_their_formulas(cpu, method):
    low, high = np.percentile(IMAGE, (0.1, 99.9), (1, 2, 3), keepdims=True)
    expected = [described(method, ((IMAGE - low) / (high - low))[:, label == CUBES]) for label in range(1, 121)]
    table = apply(cpu, "textures", method=method)
    assert np.array_equal(table["label"], 3 * np.arange(1, 121))
    np.testing.assert_allclose(numbers(table), expected, atol=2e-5)


@pytest.mark.parametrize("method", ["quantised", "textons"])
def test_clusters_of_voxels_tell_three_textures_apart(cpu, method):
    shares = numbers(apply(cpu, "textures", method=method, clusters=6))
    np.testing.assert_allclose(shares.sum(1), 1)
    by_kind = np.array([shares[KINDS[::4, ::4, ::4].ravel() == kind].sum(0) for kind in range(3)])
    assert (by_kind.max(0) > 0.95 * by_kind.sum(0)).all()


@pytest.mark.parametrize("steps", [1, 2])
def test_neighbours_add_the_mean_of_those_within_some_contacts(cpu, steps):
    table = numbers(apply(cpu, "textures", method="mean", neighbours=steps))
    places = np.argwhere(np.ones((4, 5, 6)))
    apart = np.abs(places[:, None] - places).sum(2)
    near = (apart > 0) & (apart <= steps)
    np.testing.assert_allclose(table[:, 3:], near @ table[:, :3] / near.sum(1, keepdims=True))


@pytest.mark.parametrize("contrast", ["no", "yes"])
def test_megavoxels_are_the_connected_clusters(cpu, contrast):
    assert np.array_equal(apply(cpu, "megavoxels", clusters=3, contrast=contrast), KINDS + 1)


def test_smoothness_merges_what_noise_divides(cpu):
    halves = np.indices(CUBES.shape)[2] >= 12
    image = (halves + 3.2 * NOISE[:1]).astype("f4")
    rough, smooth, all_one = (apply(cpu, "megavoxels", image=image, clusters=2, smoothness=s) for s in (0, 0.5, 1000))
    assert rough.max() > 3 and smooth.max() == 2 and all_one.max() == 1
    assert adjusted_rand_score(smooth.ravel(), halves.ravel()) > 0.85


@pytest.mark.parametrize(
    ("operation", "parameters"),
    [("textures", {"method": "sigma-set", "neighbours": 2}), ("textures", {"method": "textons"}), ("megavoxels", {})],
)
def test_tiles_and_devices_give_the_same_bits(cpu, opencl, operation, parameters):
    whole = apply(cpu, operation, **parameters)
    for context in (cpu, opencl):
        context.configure(tile="11,7,6")
        assert apply(context, operation, **parameters).tobytes() == whole.tobytes()


def test_what_is_past_a_limit_is_refused(cpu):
    with pytest.raises(VoxmillError, match="163 columns, but the limit is 128"):
        apply(cpu, "textures", image=IMAGE.repeat(3, 0), neighbours=1)
    with pytest.raises(VoxmillError, match="one time point"):
        cpu.apply("megavoxels", cpu.wrap(CUBES), cpu.wrap(IMAGE[:, None]))


@pytest.mark.parametrize("shape", [(20, 30, 40), (50, 60)])
def test_the_oriented_box_is_the_extent_along_the_principal_axes(cpu, shape):
    labels = measure.label(ndimage.gaussian_filter(np.random.default_rng(2).normal(size=shape), 2) > 0.05).astype("u4")
    table = cpu.apply("measure", cpu.wrap(labels), oriented_box="yes", feret="yes").read()
    names = ["oriented_major", *["oriented_middle"] * (len(shape) - 2), "oriented_minor"]
    large = table[table["voxels"] > 30]
    assert len(large) > 1
    for row in large:
        places = np.argwhere(labels == row["label"])
        sides = np.ptp(places @ np.linalg.eigh(np.cov(places.T))[1][:, ::-1], axis=0) + 1
        np.testing.assert_allclose([row[name] for name in (*names, "oriented_volume")], [*sides, sides.prod()], 1e-6)


def test_kappa_is_cohens(cpu):
    a, b = KINDS.astype("u1"), np.digitize(IMAGE[1] + NOISE[0] / 2, (0.5, 1.5)).astype("u1")
    table = cpu.apply("overlap", cpu.wrap(a), cpu.wrap(b), kappa="yes").read()
    expected = [cohen_kappa_score((a == i).ravel(), (b == j).ravel()) for i, j in table[["label_a", "label_b"]]]
    np.testing.assert_allclose(table["kappa"], expected)


def test_the_rectifier_leaks_and_takes_noise(vx):
    image = np.random.default_rng(3).random((60, 70)).astype("f4")
    detail = image - ndimage.gaussian_filter(image, 2, mode="mirror")
    leaky = vx.feature(image, "rectifier", range=(0, 1), leak=0.25)
    np.testing.assert_allclose(leaky, np.where(detail < 0, detail / 4, detail), atol=1e-5)
    noisy = vx.feature(image, "rectifier", range=(0, 1), leak=1, noise=0.5)
    assert np.std(noisy - detail) == pytest.approx(0.5, abs=0.03)
