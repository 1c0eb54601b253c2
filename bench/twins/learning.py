"""Total variation beside scikit-image, and features and descriptors beside those of scipy's filters."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from skimage.feature import hessian_matrix, hessian_matrix_eigvals, multiscale_basic_features
from skimage.measure import label
from skimage.metrics import contingency_table
from skimage.restoration import denoise_tv_chambolle
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from twins.twin import Twin

WEIGHT, CELL, SIGMA, TOP = 150, 8, 2, 8192


def tv_denoise(image: NDArray[Any]) -> Any:
    return image, denoise_tv_chambolle(image, WEIGHT, eps=0, max_num_iter=50)


def no_more_energy(ours: NDArray[Any], peer: Any) -> None:
    """The two methods take different ways to one minimum."""
    image, theirs = peer

    def energy(estimate: NDArray[Any]) -> float:
        squares = sum(np.diff(estimate, axis=a, append=estimate.take([-1], a)) ** 2 for a in range(3))
        return float(np.sum((estimate - image) ** 2 / 2 + WEIGHT * np.sqrt(squares), dtype=float))

    if energy(ours) > energy(theirs):
        raise RuntimeError(f"the energy is {energy(ours)}, above the twin's {energy(theirs)}")


def descriptors(image: NDArray[Any]) -> Any:
    """It leaves out the supervoxels, Frangi and the structure tensor."""
    low, high = np.percentile(image, (0.1, 99.9)).astype(np.float32)
    image = np.clip((image - low) / (high - low), -1, 2)
    smooth = ndimage.gaussian_filter(image, SIGMA)
    mean, square = (ndimage.uniform_filter(values, 4 * SIGMA + 1) for values in (image, image**2))
    features = {"gaussian_1": smooth, "mean_1": mean, "deviation_1": np.sqrt(square - mean**2)}
    features["tv"] = denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=10)
    features["gradient_1"] = np.linalg.norm(np.gradient(smooth), axis=0)
    hessian = hessian_matrix(smooth, 0, use_gaussian_derivatives=False)
    features |= dict(zip(("largest", "middle", "smallest"), hessian_matrix_eigvals(hessian), strict=True))
    cells = [side for length in image.shape for side in (length // CELL, CELL)]
    return {name: values.reshape(cells).mean((1, 3, 5)).ravel() for name, values in features.items()}


def same_means(ours: NDArray[Any], theirs: Any) -> None:
    for name in ("gaussian_1", "mean_1", "deviation_1"):
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-5)


def features(image: NDArray[Any]) -> Any:
    """The Gaussian, its gradient and its Hessian's eigenvalues, but not their gaps."""
    return multiscale_basic_features(image / TOP, sigma_min=SIGMA, sigma_max=SIGMA)


def same_gaussian(ours: NDArray[Any], theirs: Any) -> None:
    """The two differ in their borders, and in where they cut the Gaussian."""
    inner = np.s_[8:-8, 8:-8, 8:-8]
    np.testing.assert_allclose(ours.reshape(-1, *theirs.shape[:3])[1][inner], theirs[..., 0][inner], atol=5e-3)


def local_centring(image: NDArray[Any]) -> Any:
    return (image - ndimage.uniform_filter(image, 2 * SIGMA + 1, mode="mirror")) / TOP


def commonest_class(labels: NDArray[Any], strokes: NDArray[Any]) -> Any:
    return np.asarray(sparse.csr_array(contingency_table(labels, strokes))[1:, 1:].argmax(1)) + 1


def same_classes(ours: NDArray[Any], theirs: Any) -> None:
    np.testing.assert_equal(ours["painted"], theirs[ours["label"].astype(int) - 1])


def variances(labels: NDArray[Any], image: NDArray[Any]) -> Any:
    low, high = np.percentile(image, (0.1, 99.9))
    image, index = np.clip((image - low) / (high - low), -1, 2), np.unique(labels[labels > 0])
    return ndimage.variance(image, labels, index) + ndimage.mean(image, labels, index)


def merged_regions(labels: NDArray[Any], image: NDArray[Any]) -> Any:
    """k-means alone, with no min-cut."""
    means = ndimage.mean(image, labels, np.arange(1, labels.max() + 1))
    clusters = KMeans(2, n_init=1, random_state=0).fit_predict(np.nan_to_num(means)[:, None])
    return label(np.r_[0, clusters + 1][labels], connectivity=1)


def same_regions(ours: NDArray[Any], theirs: Any) -> None:
    np.testing.assert_array_less(0.5, adjusted_rand_score(ours.ravel()[::97], theirs.ravel()[::97]))


TWINS = (
    Twin("painted", {}, commonest_class, ("labels", "shifted"), same_classes),
    Twin(
        "textures",
        {},
        variances,
        ("cells", "floats"),
        lambda ours, theirs: np.testing.assert_allclose(ours["covariance_c0_c0"], theirs, atol=1e-5),
    ),
    Twin("megavoxels", {"clusters": 2, "smoothness": 0}, merged_regions, ("cells", "floats"), same_regions),
    Twin("features", {"scales": SIGMA, "range": f"0,{TOP}"}, features, agreement=same_gaussian),
    Twin("feature", {"name": "local-centring", "scales": SIGMA, "range": f"0,{TOP}"}, local_centring, agreement=1e-4),
    Twin("tv-denoise", {"weight": WEIGHT}, tv_denoise, agreement=no_more_energy),
    Twin("descriptors", {"scales": SIGMA, "cell_size": CELL, "compactness": 1000}, descriptors, agreement=same_means),
)
