"""Convolution by FFT, and what convolve and correlate do with awkward kernels."""

import numpy as np
import pytest
from scipy import ndimage, signal

from binding import VoxmillError
from cases import ALL_TYPES, PADDING, any_border, any_image, assert_close, pick

RNG = np.random.default_rng(7)
IMAGE = RNG.normal(50, 20, (14, 30, 41)).astype(np.float32)
KERNEL = RNG.normal(size=(6, 7, 9)).astype(np.float32)


def apply(context, image, kernel, operation="convolve", **parameters):
    return context.apply(operation, context.wrap(image), context.wrap(kernel), **parameters).read().reshape(image.shape)


def expected(image, kernel, operation="convolve", border="nearest"):
    before = [side // 2 if operation == "correlate" else (side - 1) // 2 for side in kernel.shape]
    padded = np.pad(
        image.astype(float), [(b, side - 1 - b) for b, side in zip(before, kernel.shape, strict=True)], PADDING[border]
    )
    return getattr(signal, operation)(padded, kernel.astype(float), "valid", "fft")


@pytest.mark.parametrize("operation", ["convolve", "correlate"])
@pytest.mark.parametrize("border", PADDING)
def test_a_large_even_kernel_is_centred_as_in_scipy(cpu, operation, border):
    theirs = getattr(ndimage, operation)(IMAGE.astype(float), KERNEL, mode=border.replace("zero", "constant"))
    assert_close(apply(cpu, IMAGE, KERNEL, operation, border=border), theirs, 1e-6)


@pytest.mark.parametrize("seed", range(42))
def test_any_shapes_types_and_tiles_match_the_formula(cpu, seed):
    rng = np.random.default_rng(seed)
    image = any_image(rng, np.dtype(ALL_TYPES[seed % 7]), False)[0, 0]
    kernel = rng.normal(1, size=pick(rng, (6, 6, 6), (1, 12, 33), (1, 1, 200), (40, 4, 1), (9, 50, 20))).astype(
        np.float32
    )
    operation, border = pick(rng, "convolve", "correlate"), any_border(rng)
    for tile in (None, ",".join(str(rng.integers(side // 4, side) + 1) for side in image.shape[::-1])):
        cpu.configure(tile=tile, threads=rng.integers(1, 4))
        cpu.library.probe_set_variants(cpu.handle, seed % 3 == 0, 0)
        # A step before it hides no voxel that it fails to ask for.
        result = cpu.apply(operation, cpu.wrap(image).apply("maximum radius=0"), cpu.wrap(kernel), border=border).read()
        assert_close(
            result.reshape(image.shape), expected(image, kernel, operation, border), 2e-6, (operation, border, tile)
        )


@pytest.mark.parametrize("shape", [(3, 4, 5), (6, 7, 9), (20, 40, 50)])
def test_correlate_is_the_adjoint_of_convolve(cpu, shape):
    kernel, other = RNG.normal(size=shape).astype(np.float32), RNG.normal(size=IMAGE.shape).astype(np.float32)
    forth, back = apply(cpu, IMAGE, kernel, border="zero"), apply(cpu, other, kernel, "correlate", border="zero")
    norms = np.linalg.norm(forth) * np.linalg.norm(other)
    assert abs(np.vdot(forth.astype(float), other) - np.vdot(IMAGE.astype(float), back)) < 1e-7 * norms


@pytest.mark.parametrize("side", [3, 9])
def test_an_impulse_gives_the_kernel_unshifted(cpu, side):
    impulse, kernel = np.zeros((4, 8, 8), np.float32), np.arange(side**3, dtype=np.float32).reshape((side,) * 3)
    impulse[2, 4, 3] = 1
    wide = np.pad(kernel, 9)[tuple(slice(9 + side // 2 - at, None) for at in (2, 4, 3))][:4, :8, :8]
    np.testing.assert_allclose(apply(cpu, impulse, kernel), wide, atol=0 if side == 3 else 1e-6 * kernel.max())


def test_an_even_kernel_on_a_constant_gives_its_sum(cpu):
    np.testing.assert_array_equal(apply(cpu, np.ones((3, 4, 5), np.uint8), np.ones((1, 1, 2), np.uint8)), 2)


@pytest.mark.parametrize("border", PADDING)
@pytest.mark.parametrize("settings", [{}, {"tile": "17,11,5"}])
def test_nan_stays_within_the_kernels_reach(cpu, border, settings):
    image = IMAGE.copy()
    image[0, 0, 1], image[7, 20, 30], image[13, 5, 40] = np.nan, np.inf, -3e38
    usable = np.abs(image) < 1e30
    reached = expected(~usable, np.ones_like(KERNEL), border=border) > 0.5
    cpu.configure(**settings)
    result = apply(cpu, image, KERNEL, border=border)
    np.testing.assert_array_equal(np.isnan(result), reached)
    assert_close(result[~reached], expected(np.where(usable, image, 0), KERNEL, border=border)[~reached], 1e-6)


@pytest.mark.parametrize("border", PADDING)
def test_a_kernel_larger_than_the_budget_is_split(cpu, border):
    image, kernel = IMAGE.copy(), RNG.normal(1, size=(30, 64, 70)).astype(np.float32)
    cpu.configure(device_memory=kernel.nbytes // 2)
    assert_close(apply(cpu, image, kernel, border=border), expected(image, kernel, border=border), 2e-6)
    assert "its kernel in" in cpu.report()["plan"][0]["steps"]


def test_a_kernel_longer_than_any_fft_is_split(cpu):
    line, kernel = RNG.random((1, 1, 9000), np.float32), RNG.random((1, 1, 5000), np.float32)
    assert_close(apply(cpu, line, kernel), expected(line, kernel), 2e-6)


def test_opencl_agrees_with_the_cpu_whole_and_split(cpu, opencl):
    image, kernel = IMAGE.copy(), RNG.normal(1, size=(19, 19, 24)).astype(np.float32)
    image[0, 0, 0] = np.nan
    theirs = apply(cpu, image, kernel, border="mirror")
    for budget in (None, 80_000):
        opencl.configure(device_memory=budget)
        result = apply(opencl, image, kernel, border="mirror")
        np.testing.assert_array_equal(np.isnan(result), np.isnan(theirs))
        assert_close(np.nan_to_num(result), np.nan_to_num(theirs), 2e-6)
    assert "its kernel in" in opencl.report()["plan"][0]["steps"]
    assert opencl.report()["recoveries"] == 0


@pytest.mark.large
@pytest.mark.parametrize("side", [896, 1792])
def test_a_shape_that_vkfft_gets_wrong_is_caught(cpu, opencl, side):
    """With groups of 256, VkFFT 1.2.26 miscomputes 896x896."""
    image, kernel = RNG.random((1, side - 20, side - 20), np.float32), RNG.random((1, 21, 21), np.float32)
    opencl.configure(tile=side)
    assert_close(apply(opencl, image, kernel), expected(image, kernel), 2e-6)


@pytest.mark.parametrize(("channels", "kernels"), [(8, 8), (1, 3), (2, 1)])
def test_channels_take_their_own_kernels(cpu, channels, kernels):
    images, weights = RNG.random((2, channels, 5, 9, 11), np.float32), RNG.random((1, kernels, 4, 6, 7), np.float32)
    result = cpu.apply("convolve", cpu.wrap(images), cpu.wrap(weights)).read()
    for time, channel in np.ndindex(2, max(channels, kernels)):
        assert_close(
            result[time, channel], expected(images[time, channel % channels], weights[0, channel % kernels]), 1e-6
        )


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (np.array([[[1, np.nan]]], np.float32), "holds nan at x 1, y 0, z 0"),
        (np.ones((1, 3, 2, 2, 2), np.float32), "3 channels in the kernel, but the array has 2"),
        (np.ones((3, 1, 1, 2, 2), np.float32), "must have one time point"),
    ],
)
def test_a_bad_kernel_is_refused(cpu, kernel, cause):
    with pytest.raises(VoxmillError, match=cause):
        cpu.apply("convolve", cpu.wrap(np.stack([IMAGE, IMAGE])), cpu.wrap(kernel))


def test_a_region_leaves_the_kernel_alone_and_the_kernel_is_no_output(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", IMAGE)
    np.save(tmp_path / "kernel.npy", kernel := RNG.random(IMAGE.shape))
    voxmill("convolve", "in.npy", "kernel.npy", "out.npy", "--region", "2:30,:,1:9")
    assert_close(np.load(tmp_path / "out.npy"), expected(IMAGE[1:9, :, 2:30], kernel), 1e-6)
    assert "both an input and" in voxmill("convolve", "in.npy", "kernel.npy", "kernel.npy", "--force", status=2).stderr


def test_the_workspace_of_an_earlier_job_makes_way_for_a_kernel(cpu):
    cpu.configure(threads=32)
    cpu.wrap(IMAGE).apply("gaussian sigma=2").read()
    assert cpu.report()["peak_host_bytes"] > 2 << 20
    cpu.configure(threads=1, memory="1M")
    assert_close(apply(cpu, IMAGE, KERNEL), expected(IMAGE, KERNEL), 1e-6)
