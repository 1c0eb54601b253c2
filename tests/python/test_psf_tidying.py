"""Measured PSFs as other programs store them, voxel sizes without a unit, and Gold's method on noise."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

import blurred
from binding import VoxmillError


def deconvolve(context, image, psf, **parameters):
    volumes = (context.wrap(np.ascontiguousarray(array, np.float32)) for array in (image, psf))
    return context.apply("deconvolve", *volumes, psf="@1", **parameters).read().reshape(image.shape)


def assert_rl_with(context, stored, psf, tolerance=1e-4):
    """Given `stored`, the result is that of the formula with `psf`."""
    _, image = blurred.scene((1 if len(psf) == 1 else 8, 14, 15), psf)
    expected, _ = blurred.richardson_lucy(image, psf, 3)
    result = deconvolve(context, image, stored, method="rl", iterations=3)
    assert np.linalg.norm(result - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("shift", [np.fft.ifftshift, np.fft.fftshift])
@pytest.mark.parametrize("shape", [(9, 11, 13), (8, 10, 12), (1, 11, 12), (1, 3, 4)])
def test_a_psf_wrapped_along_any_axes_is_unwrapped(cpu, shape, shift):
    psf = blurred.lopsided_psf(shape, [side // 2 for side in shape])
    for axes in itertools.chain(*(itertools.combinations(range(3), count) for count in (1, 2, 3))):
        if 3 not in shape or shift is np.fft.ifftshift:
            assert_rl_with(cpu, shift(psf, axes), psf)


def test_a_wrapped_psf_whose_peak_is_beside_the_corner_is_unwrapped(cpu):
    psf = blurred.lopsided_psf((12, 13, 14), (7, 4, 6))
    assert_rl_with(cpu, np.fft.ifftshift(psf), psf)


def test_a_wrapped_widefield_psf_is_unwrapped(cpu, voxmill, tmp_path):
    optics = "--na", 1.4, "--ni", 1.5, "--wavelength", 520, "--voxel-size", "100,100,250nm"
    voxmill("psf", "psf.npy", *optics, "--size", "15,16,11")
    psf = np.load(tmp_path / "psf.npy")
    assert_rl_with(cpu, np.fft.ifftshift(psf), psf)


@pytest.mark.parametrize("peak", [(0, 5, 6), (1, 0, 12), (8, 1, 0)])
def test_a_psf_that_was_cropped_near_its_peak_is_not_unwrapped(cpu, peak):
    psf = blurred.lopsided_psf((9, 11, 13), peak)
    assert_rl_with(cpu, psf, psf)


def test_a_kernel_is_never_unwrapped(cpu):
    kernel = np.fft.ifftshift(blurred.lopsided_psf((5, 7, 8), (2, 3, 4)))
    image = np.random.default_rng(0).random((6, 9, 11), np.float32)
    result = cpu.apply("convolve", cpu.wrap(image), cpu.wrap(kernel)).read()
    np.testing.assert_allclose(result, ndimage.convolve(image, kernel, mode="nearest"), rtol=1e-4)


def test_the_camera_s_offset_is_taken_off_a_psf(cpu):
    psf = blurred.lopsided_psf((9, 21, 21), (4, 10, 10))
    assert_rl_with(cpu, 100 + 2000 * psf, psf, 1e-3)


def test_a_broad_psf_is_not_taken_to_have_an_offset(cpu):
    psf = blurred.lopsided_psf((7, 11, 11), (3, 5, 5), (5, 7, 7))
    psf[3, 5, 5] = 1.01 * psf.max()
    assert_rl_with(cpu, psf, psf)


def test_gold_does_not_turn_noise_into_speckle(cpu):
    psf = blurred.lopsided_psf((9, 13, 13), (4, 6, 6), (2, 2, 2))
    image = np.random.default_rng(0).poisson(100, (16, 32, 32))
    for iterations in (7, 10):
        assert deconvolve(cpu, image, psf, method="gold", iterations=iterations).std() < image.std()


@pytest.mark.parametrize(
    ("aperture", "bare", "stated"),
    [(1.4, "0.13", "130nm"), (1.4, "130", "130nm"), (1.4, "0.00013", "130nm"), (0.05, "13", "13um")],
)
def test_the_optics_tell_the_unit_of_a_bare_voxel_size(voxmill, tmp_path, aperture, bare, stated):
    for name, size in (("bare.npy", bare), ("stated.npy", stated)):
        voxmill("psf", name, "--na", aperture, "--ni", 1.5, "--wavelength", 520, "--voxel-size", size, "--size", 7)
    np.testing.assert_allclose(np.load(tmp_path / "bare.npy"), np.load(tmp_path / "stated.npy"), rtol=1e-4, atol=1e-9)


def test_a_bare_voxel_size_of_1_is_no_calibration(cpu):
    image = cpu.wrap(np.ones((4, 8, 8), np.float32), voxel_size="1,1,1")
    with pytest.raises(VoxmillError, match="has no unit"):
        cpu.apply("deconvolve", image, na=1.4, ni=1.5, wavelength=520)
