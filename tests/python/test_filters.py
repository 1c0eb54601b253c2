"""What normalize and the derivative, background and structure filters do at the edges of their definitions."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import feature, filters

from binding import VoxmillError
from cases import assert_same_bits
from families import structure, voxel

RNG = np.random.default_rng(11)
STACK = RNG.normal(500, 60, (6, 30, 40)).astype(np.uint16)


def run(context, image, chain, **options):
    return context.wrap(image, **options).apply(chain).read()


def noticed(context, words):
    return any(words in notice for notice in context.notices)


@pytest.mark.parametrize(
    "values",
    [
        np.float32([*RNG.normal(0, 1e-30, 997), 3e38, -3e38, 1e30]),
        np.float32(1000 + RNG.integers(50, size=1000) * 2.0**-14),
        np.float32([*-RNG.random(500), *(1e9 + 1e9 * RNG.random(500))]),
        np.uint32(2**32 - 1 - RNG.integers(300, size=1000)),
        np.int32([-(2**31), 2**31 - 1, *RNG.integers(-5, 5, size=998)]),
    ],
    ids=["outliers", "offset", "gap", "top", "extremes"],
)
@pytest.mark.parametrize("limits", [(1, 99.8), (20, 50), (0, 100)])
def test_percentiles_are_exact_however_the_values_lie(cpu, values, limits):
    with np.errstate(over="ignore"):
        expected = voxel.normalize(values.reshape(1, 1, 1, 1, -1), "frame", percentiles=limits).astype(np.float32)
    result = run(cpu, values, "normalize percentiles={},{}".format(*limits))
    np.testing.assert_allclose(result.ravel(), expected.ravel(), rtol=3e-7, atol=1e-9)


@pytest.mark.parametrize("values", [np.uint32(4e9 + RNG.integers(9, size=5000)), np.float32(RNG.normal(1e5, 1, 5000))])
def test_z_scores_lose_nothing_to_a_large_mean(cpu, values):
    exact = values.astype(float)
    result = run(cpu, values, "normalize method=z-score").ravel()
    np.testing.assert_allclose(result, (exact - exact.mean()) / exact.std(), atol=1e-6)


@pytest.mark.parametrize("method", ["percentiles", "z-score"])
def test_normalize_passes_over_nan_and_says_what_it_met(cpu, method):
    frames = np.float32([STACK, np.full_like(STACK, 7), STACK * np.nan])[:, None]
    frames[0, 0, 0, 0, :3] = np.nan, np.inf, -np.inf
    result = run(cpu, frames, f"normalize method={method}")
    np.testing.assert_allclose(result[:2], voxel.normalize(frames[:2], "frame", method), atol=1e-6)
    assert not result[1].any() and np.isnan(result[2]).all()
    assert noticed(cpu, f"{STACK.size + 3} voxels are NaN") and noticed(cpu, "2 of 3 frames have no contrast")


def test_the_whole_range_becomes_exactly_zero_to_one(cpu):
    result = run(cpu, STACK, "normalize percentiles=0,100")
    assert (result.min(), result.max()) == (0, 1)
    assert cpu.notices == [f"percentiles: {STACK.min()} and {STACK.max()}"]


def test_laplace_of_integers_is_exact_and_has_scipys_sign(cpu):
    assert_same_bits(run(cpu, STACK, "laplace"), ndimage.laplace(np.float32(STACK), mode="nearest"), "laplace")


@pytest.mark.parametrize(
    ("chain", "function"),
    [
        ("laplacian-of-gaussian", ndimage.gaussian_laplace),
        ("gradient-magnitude", ndimage.gaussian_gradient_magnitude),
        (
            "structure-tensor",
            lambda *given, mode: feature.structure_tensor_eigenvalues(feature.structure_tensor(*given, mode))[0],
        ),
    ],
)
def test_filters_of_several_derivatives_equal_their_namesakes(cpu, chain, function):
    expected = function(np.float64(STACK), (1, 2, 3), mode="nearest")
    np.testing.assert_allclose(run(cpu, STACK, f"{chain} sigma=3,2,1"), expected, rtol=1e-5, atol=1e-4)


def test_dividing_an_empty_background_gives_zero(cpu):
    image = np.zeros((1, 9, 60), np.uint8)
    image[..., :20] = 50
    result = run(cpu, image, "divide-background sigma=2")
    np.testing.assert_allclose(result[..., :10], 1, rtol=1e-6)
    assert not result[..., 20:].any()


@pytest.mark.parametrize("chain", ["gradient-magnitude", "laplacian-of-gaussian", "hessian eigenvalue=smallest"])
def test_an_axis_of_sigma_zero_is_left_out(cpu, chain):
    planes = np.concatenate([run(cpu, plane, f"{chain} sigma=2") for plane in STACK])
    assert_same_bits(run(cpu, STACK, f"{chain} sigma=2,2,0"), planes, chain)


@pytest.mark.parametrize("scale", [1, 2.0**-100, 2.0**100])
def test_eigenvalues_are_accurate_where_they_nearly_coincide(cpu, scale):
    """Each channel is a quadratic form, whose central differences give its matrix."""
    rng = np.random.default_rng(5)
    gaps = np.repeat([0, 1e-7, 1e-5, 1e-4, 1e-3, 1e-2], 40)
    values = np.stack([np.ones_like(gaps), 1 + gaps, rng.choice([-2, 0, 1, 1.0001, 3], len(gaps))], axis=1)
    turns = Rotation.random(len(gaps), rng=rng).as_matrix()
    grid = np.mgrid[-2:3, -2:3, -2:3]
    forms = np.float32(
        scale / 2 * np.einsum("nik,nk,njk,izyx,jzyx->nzyx", turns, values, turns, grid, grid, optimize=True)
    )
    expected = np.array([structure.hessian_eigenvalues(np.float64(form), 0, "nearest")[:, 2, 2, 2] for form in forms])
    for index in range(3):
        result = run(cpu, forms, f"hessian sigma=0 eigenvalue={index + 1}")[0, :, 2, 2, 2]
        assert np.abs(result - expected[:, index]).max() < 1e-6 * scale


def tube(shape, spacing, across):
    grid = np.indices(shape) - np.reshape(shape, (3, 1, 1, 1)) // 2
    return np.float32(1000 * np.exp(-sum((grid[axis] * spacing[axis]) ** 2 for axis in across) / 18))


def test_frangi_has_scikit_images_defaults_but_for_polarity_and_border(cpu):
    straight = tube((21, 25, 30), (1, 1, 1), (0, 1))
    assert not run(cpu, straight, "frangi sigmas=2 ridges=dark")[10, 12].any()
    image = straight + np.float32(np.random.default_rng(0).normal(0, 20, straight.shape))
    result = run(cpu, image, "frangi")
    expected = filters.frangi(np.float64(image), black_ridges=False, mode="nearest")
    assert np.mean(np.abs(result - expected) > 2e-5) < 1e-3  # the others lie on the definition's jumps
    assert result[10, 12].min() > 0.5


def test_sigmas_with_a_unit_make_frangi_blind_to_direction(cpu):
    centres = [
        run(cpu, tube((21, 41, 41), (2, 1, 1), across), "frangi sigmas=1.5,2um gamma=30", voxel_size="0.5,0.5,1um")[
            10, 20, 20
        ]
        for across in ((0, 1), (1, 2))
    ]
    assert centres[0] > 0.3
    assert centres[0] == pytest.approx(centres[1], rel=1e-3)


def test_frangi_finds_nothing_in_a_constant_frame(cpu):
    assert not run(cpu, np.full((9, 9, 9), 1234, np.uint16), "frangi sigmas=1,2").any()
    assert noticed(cpu, "1 of 1 frames have no contrast")


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ("dog sigma1=2 sigma2=2", "blur alike"),
        ("subtract-background sigma=0.1", "blurs along no axis"),
        ("laplacian-of-gaussian sigma=2,2,0.3", "0.3 voxels along z, too narrow"),
        ("hessian sigma=0.5", "too narrow"),
    ],
)
def test_a_likely_mistake_gets_a_warning(cpu, chain, words):
    run(cpu, STACK, chain)
    assert len(cpu.notices) == 1 and noticed(cpu, words)


@pytest.mark.parametrize(
    ("chain", "words"),
    [
        ("sobel axis=z", "one plane"),
        ("laplacian-of-gaussian sigma=0,0,2", "use laplace"),
        ("gradient-magnitude sigma=0.1", "use sigma 0"),
        ("hessian eigenvalue=middle", "only largest"),
        ("structure-tensor eigenvalue=3", "only largest"),
        ("hessian sigma=2,0,2", "two axes"),
        ("frangi sigmas=1,0", "above 0"),
        ("frangi sigmas=1,,2", "not a number"),
        ("frangi sigmas=5000", "from 0 to 4096"),
        ("frangi sigmas=1um", "voxel size"),
        ("frangi sigmas=" + ",".join("1" * 17), "1 to 16"),
        ("frangi gamma=0", "gamma is '0'"),
        ("normalize percentiles=1,101", "from 0 to 100"),
        ("normalize method=z-score clip=yes", "do not go with z-score"),
    ],
)
def test_a_mistake_is_refused(cpu, chain, words):
    with pytest.raises(VoxmillError, match=words) as refusal:
        run(cpu, STACK[0], chain)
    assert refusal.value.status == 2
