"""Linear filters."""

import numpy as np
from scipy import ndimage

from cases import Case, any_border, any_image, in_array_order, pick


def mode_of(border):
    return "constant" if border == "zero" else border


def as_image(frame):
    """A frame of one plane is an image of two dimensions."""
    return (frame if len(frame) > 1 else frame[0]).astype(float)


def gaussian(frame, border, sigma=None, fwhm=None, order=(0, 0, 0)):
    sigma = np.divide(fwhm, np.sqrt(8 * np.log(2))) if sigma is None else sigma
    return ndimage.gaussian_filter(frame.astype(float), in_array_order(frame, sigma), order[::-1], mode=mode_of(border))


def dog(frame, border, sigma1, sigma2):
    return gaussian(frame, border, sigma1) - gaussian(frame, border, sigma2)


def subtract_background(frame, border, sigma):
    return frame - gaussian(frame, border, sigma)


def divide_background(frame, border, sigma):
    background = gaussian(frame, border, sigma)
    return np.divide(frame, background, out=np.zeros_like(background), where=background != 0)


def laplace(frame, border):
    return ndimage.laplace(as_image(frame), mode=mode_of(border)).reshape(frame.shape)


def sobel(frame, border, axis="all"):
    if axis == "all":
        return ndimage.generic_gradient_magnitude(as_image(frame), ndimage.sobel, mode=mode_of(border)).reshape(
            frame.shape
        )
    return ndimage.sobel(as_image(frame), -1 - "xyz".index(axis), mode=mode_of(border)).reshape(frame.shape)


def central_difference(image, axis, border):
    return ndimage.correlate1d(image, [-0.5, 0, 0.5], axis, mode=mode_of(border))


def along_blurred_axes(frame, border, sigma, order):
    """What scipy's gaussian_gradient_magnitude and gaussian_laplace join, without the axes of sigma 0."""
    orders = order * np.eye(3, dtype=int)[np.flatnonzero(in_array_order(frame, sigma)), ::-1]
    return np.array([gaussian(frame, border, sigma, order=along) for along in orders])


def gradient_magnitude(frame, border, sigma=None):
    if sigma:
        return np.linalg.norm(along_blurred_axes(frame, border, sigma, 1), axis=0)
    image = as_image(frame)
    return np.sqrt(sum(central_difference(image, axis, border) ** 2 for axis in range(image.ndim))).reshape(frame.shape)


def laplacian_of_gaussian(frame, border, sigma):
    return along_blurred_axes(frame, border, sigma, 2).sum(axis=0)


def positive_image(rng, dtype, awkward):
    """A background near 0 would magnify its own rounding."""
    image = any_image(rng, dtype, awkward)
    return image if awkward else np.abs(np.maximum(image, -np.iinfo(dtype).max) if dtype.kind == "i" else image)


def close_ratios(result, expected, sample):
    assert result.dtype == np.float32
    np.testing.assert_allclose(result, expected, rtol=2e-6, err_msg=str(sample))


def _blur(rng):
    return {"sigma": [pick(rng, 0, 0.1, 0.4, 1, 2, 2.1, 4, 4.2, 9, 17) for _ in range(3)], "border": any_border(rng)}


def _derivative(rng):
    return {
        "fwhm": [pick(rng, 2.5, 4, 11) for _ in range(3)],
        "order": [*rng.integers(4, size=2), 0],
        "border": any_border(rng),
    }


def _band(rng):
    return {
        "sigma1": [pick(rng, 0, 1, 2) for _ in range(3)],
        "sigma2": pick(rng, [3, 3, 1], [5, 2, 0]),
        "border": any_border(rng),
    }


def _background(rng):
    return {"sigma": pick(rng, [2, 2, 2], [6, 5, 0], [0, 1, 3]), "border": any_border(rng)}


def _neighbours(rng):
    return {"border": any_border(rng)}


def _one_axis(rng, image):
    return {"axis": pick(rng, *("xyz" if image.shape[2] > 1 else "xy")), "border": any_border(rng)}


def _smoothed(rng):
    sigma = [pick(rng, 1, 2, 4.2), pick(rng, 0, 1, 2), pick(rng, 0, 0.8, 2)]
    return {"sigma": sigma, "border": any_border(rng)}


CASES = [
    Case("gaussian", _blur, gaussian, 1e-6),
    Case("gaussian", _derivative, gaussian, 1e-6),
    Case("dog", _band, dog, 1e-6),
    Case("subtract-background", _background, subtract_background, 1e-6),
    Case("divide-background", _background, divide_background, images=positive_image, check=close_ratios),
    Case("laplace", _neighbours, laplace, 2e-6),
    Case("sobel", _neighbours, sobel, 1e-5),  # the weights' magnitudes add up to 32
    Case("sobel", _one_axis, sobel, 1e-5, sees_image=True),
    Case("gradient-magnitude", _neighbours, gradient_magnitude, 1e-6),
    Case("gradient-magnitude", _smoothed, gradient_magnitude, 1e-6),
    Case("laplacian-of-gaussian", _smoothed, laplacian_of_gaussian, 1e-6),
]
