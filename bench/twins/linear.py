"""Linear filters beside scipy.ndimage."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from twins.twin import Twin


def _blur(image: NDArray[Any], sigma: float) -> Any:
    return ndimage.gaussian_filter(image, sigma, mode="nearest")


def _central_gradient(image: NDArray[Any]) -> Any:
    return np.sqrt(sum(ndimage.correlate1d(image, [-0.5, 0, 0.5], axis, mode="nearest") ** 2 for axis in range(3)))


TWINS = [
    Twin("gaussian", {"sigma": 2}, lambda a: _blur(a, 2), agreement=1e-5),
    Twin("dog", {"sigma1": 1, "sigma2": 4}, lambda a: _blur(a, 1) - _blur(a, 4), agreement=1e-5),
    Twin("subtract-background", {"sigma": 10}, lambda a: a - _blur(a, 10), agreement=1e-5),
    Twin("divide-background", {"sigma": 10}, lambda a: a / _blur(a, 10), agreement=1e-5),
    Twin("laplace", {}, lambda a: ndimage.laplace(a, mode="nearest"), agreement=1e-5),
    Twin("sobel", {}, lambda a: ndimage.generic_gradient_magnitude(a, ndimage.sobel, mode="nearest"), agreement=1e-5),
    Twin("sobel", {"axis": "x"}, lambda a: ndimage.sobel(a, mode="nearest"), agreement=1e-5),
    Twin("gradient-magnitude", {}, _central_gradient, agreement=1e-5),
    Twin(
        "gradient-magnitude",
        {"sigma": 2},
        lambda a: ndimage.gaussian_gradient_magnitude(a, 2, mode="nearest"),
        agreement=1e-5,
    ),
    Twin(
        "laplacian-of-gaussian", {"sigma": 2}, lambda a: ndimage.gaussian_laplace(a, 2, mode="nearest"), agreement=1e-5
    ),
]
