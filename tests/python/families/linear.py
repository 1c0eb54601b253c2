"""Linear filters."""

import numpy as np
from scipy import ndimage

from cases import Case, any_border, in_array_order, pick


def gaussian(frame, border, sigma=None, fwhm=None, order=(0, 0, 0)):
    sigma = np.divide(fwhm, np.sqrt(8 * np.log(2))) if sigma is None else sigma
    mode = "constant" if border == "zero" else border
    return ndimage.gaussian_filter(frame.astype(float), in_array_order(frame, sigma), order[::-1], mode=mode)


def _blur(rng):
    return {"sigma": [pick(rng, 0, 0.1, 0.4, 1, 2, 2.1, 4, 4.2, 9, 17) for _ in range(3)], "border": any_border(rng)}


def _derivative(rng):
    return {
        "fwhm": [pick(rng, 2.5, 4, 11) for _ in range(3)],
        "order": [*rng.integers(4, size=2), 0],
        "border": any_border(rng),
    }


CASES = [
    Case("gaussian", _blur, gaussian, 1e-6),
    Case("gaussian", _derivative, gaussian, 1e-6),
]
