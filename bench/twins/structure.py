"""Structure filters beside scikit-image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import feature, filters

from twins.twin import Twin


def _hessian(image: NDArray[Any]) -> Any:
    return feature.hessian_matrix_eigvals(feature.hessian_matrix(image, 2, "nearest", use_gaussian_derivatives=True))[0]


def _structure_tensor(image: NDArray[Any]) -> Any:
    return feature.structure_tensor_eigenvalues(feature.structure_tensor(image, 2, "nearest"))[0]


def _frangi(image: NDArray[Any]) -> Any:
    return filters.frangi(image, (2, 3), black_ridges=False, mode="nearest")


def _agree_but_for_jumps(ours: NDArray[Any], theirs: Any) -> None:
    """Vesselness jumps where eigenvalues of opposite signs have one magnitude, and there rounding decides."""
    differing = float(np.mean(np.abs(ours - theirs) > 1e-4))
    if differing > 1e-4:
        raise AssertionError(f"{differing:.2%} of the voxels differ from scikit-image's")


TWINS = [
    Twin("hessian", {"sigma": 2}, _hessian, agreement=1e-5),
    Twin("structure-tensor", {"sigma": 2}, _structure_tensor, agreement=1e-5),
    Twin("frangi", {"sigmas": "2,3"}, _frangi, agreement=_agree_but_for_jumps),
]
