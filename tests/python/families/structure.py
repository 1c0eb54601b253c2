"""Eigenvalues of the Hessian and of the structure tensor, and vesselness."""

import itertools

import numpy as np
from scipy import ndimage
from skimage import feature, filters

from cases import Case, any_border, any_image, pick
from families.linear import as_image, central_difference, mode_of

INDEX = {"largest": 0, "middle": 1, "smallest": -1, "1": 0, "2": 1, "3": 2}


def hessian_eigenvalues(image, sigma, border):
    if np.any(sigma):
        matrix = feature.hessian_matrix(image, sigma, mode_of(border), use_gaussian_derivatives=True)
    else:
        pairs = itertools.combinations_with_replacement(range(image.ndim), 2)
        matrix = [central_difference(central_difference(image, a, border), b, border) for a, b in pairs]
    return feature.hessian_matrix_eigvals(matrix)


def hessian(frame, border, sigma, eigenvalue):
    image = as_image(frame)
    return hessian_eigenvalues(image, sigma[: image.ndim][::-1], border)[INDEX[eigenvalue]].reshape(frame.shape)


def structure_tensor(frame, border, sigma, eigenvalue):
    image = as_image(frame)
    # Unlike feature.structure_tensor, this keeps the axes of length 1.
    gradient = [ndimage.sobel(image, axis, mode=mode_of(border)) for axis in range(image.ndim)]
    products = (a * b for a, b in itertools.combinations_with_replacement(gradient, 2))
    tensor = [ndimage.gaussian_filter(product, sigma[: image.ndim][::-1], mode=mode_of(border)) for product in products]
    return feature.structure_tensor_eigenvalues(tensor)[INDEX[eigenvalue]].reshape(frame.shape)


def frangi(frame, border, sigmas, ridges, **weights):
    """NaN where the definition jumps, which is where eigenvalues of opposite signs have nearly one magnitude; and where
    one is nearly 0, since scikit-image then answers to ridges of the wrong sign."""
    image = as_image(frame)
    result = filters.frangi(image, sigmas, black_ridges=ridges == "dark", mode=mode_of(border), **weights)
    for sigma in sigmas:
        values = hessian_eigenvalues(image, sigma, border)
        result[np.abs(values).min(axis=0) < 1e-4 * np.sqrt(np.abs(values).max(axis=0)) + 1e-9] = np.nan
        for a, b in itertools.combinations(values, 2):
            result[np.abs(a + b) < 1e-6 * np.abs(image).max() / sigma**2] = np.nan
    return result.reshape(frame.shape)


def small_image(rng, dtype, awkward):
    """scikit-image takes long over each voxel."""
    shape = pick(rng, (1, 40, 70), (1, 9, 300), (7, 9, 33), (20, 8, 17), (5, 30, 16))
    return any_image(rng, dtype, awkward, (*pick(rng, (1, 1), (1, 1), (1, 1), (2, 1)), *shape))


def thin_or_small_image(rng, dtype, awkward):
    thin = (1, 2, *(pick(rng, 1, 2, 3, 20) for _ in range(3)))
    return any_image(rng, dtype, awkward, thin) if rng.random() < 0.4 else small_image(rng, dtype, awkward)


def close_to_the_squared_gradient(result, expected, sample):
    """Sobel's weights add up to 32, and the tensor is of squares."""
    largest = np.abs(sample.images[0].astype(float)).max()
    assert result.dtype == np.float32
    assert np.abs(result - expected).max() <= 3e-7 * (32 * largest) ** 2, sample


def close_where_defined(result, expected, sample):
    assert result.dtype == np.float32
    assert np.isnan(expected).mean() < 0.1, sample
    assert np.isfinite(result).all(), sample
    assert np.nanmax(np.abs(result - expected)) <= 2e-4, sample


def _eigenvalue(rng, image):
    names = ("largest", "smallest", "2") if image.shape[2] == 1 else INDEX
    sigma = pick(rng, [0, 0, 0], [1, 1, 1], [2, 2, 2], [1.5, 3, 1.2], [5, 2, 0.8])
    return {"sigma": sigma, "eigenvalue": pick(rng, *names), "border": any_border(rng)}


def _vessels(rng, image):
    gamma = pick(rng, {}, {}, {"gamma": 0.02 * float(np.abs(np.nan_to_num(image.astype(float))).clip(1, 1e12).max())})
    weights = {"alpha": pick(rng, 0.5, 0.3), "beta": pick(rng, 0.5, 2), **gamma}
    border = pick(rng, "nearest", "reflect", "zero")  # a mirror makes an eigenvalue 0 all along the border
    sigmas = pick(rng, [1.5], [2], [1.2, 2])
    return {"sigmas": sigmas, "ridges": pick(rng, "bright", "dark"), "border": border, **weights}


CASES = [
    Case("hessian", _eigenvalue, hessian, 2e-6, thin_or_small_image, sees_image=True),
    Case(
        "structure-tensor",
        _eigenvalue,
        structure_tensor,
        images=thin_or_small_image,
        sees_image=True,
        check=close_to_the_squared_gradient,
    ),
    Case("frangi", _vessels, frangi, images=small_image, sees_image=True, check=close_where_defined),
]
