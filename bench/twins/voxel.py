"""Formulas and rescaling beside NumPy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twins.twin import Twin


def _between_percentiles(image: NDArray[Any]) -> Any:
    low, high = np.percentile(image, (1, 99.8)).astype(np.float32)
    return (image - low) / (high - low)


TWINS = [
    Twin("calc", {"expr": "a * 2 + 1"}, lambda a: a * 2 + 1),
    Twin("calc", {"expr": "where(b > 0, a, 0)", "b": "@1"}, lambda a, b: np.where(b > 0, a, 0), ("labels", "mask")),
    Twin("calc", {"expr": "log(a + 1)"}, lambda a: np.log(a + 1), agreement=1e-6),
    Twin("calc", {"expr": "(a / 4095) ** 0.45"}, lambda a: (a / 4095) ** 0.45, agreement=1e-6),
    Twin("normalize", {}, _between_percentiles, agreement=1e-6),
    Twin("normalize", {"percentiles": "1,99.8"}, _between_percentiles, ("image",), 1e-6),
    Twin("normalize", {"method": "z-score"}, lambda a: (a - a.mean()) / a.std(), agreement=1e-5),
]
