"""The functions that take several of the table's commands, or that NumPy computes on the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._errors import UsageError
from ._array import Array, create, push
from ._operators import evaluate
from ._table import run

__all__ = [
    "array_equal",
    "block_enumerate",
    "closing",
    "cumulative_max",
    "cumulative_min",
    "cumulative_product",
    "cumulative_sum",
    "deconvolve_fft",
    "dilation",
    "erosion",
    "euclidean_distance_from_label_centroid_map",
    "gather",
    "hessian_eigenvalues",
    "hessian_gaussian_eigenvalues",
    "morphological_chan_vese",
    "opening",
    "product_of_all_pixels",
    "product_x_projection",
    "product_y_projection",
    "product_z_projection",
    "scatter",
    "sum_reduction_x",
]
CHECKER_SIDE = 5


def array_equal(input_image0: Any, input_image1: Any) -> bool:
    first, second = push(input_image0), push(input_image1)
    alike = (first.width, first.height, first.depth) == (second.width, second.height, second.depth)
    return alike and not run("maximum_of_all_pixels", run("not_equal", first, second))


def gather(
    input_image: Any,
    output_image: Any = None,
    start_x: int | None = None,
    stop_x: int | None = None,
    step_x: int | None = None,
    start_y: int | None = None,
    stop_y: int | None = None,
    step_y: int | None = None,
    start_z: int | None = None,
    stop_z: int | None = None,
    step_z: int | None = None,
) -> Any:
    image = push(input_image)
    key = slice(start_z, stop_z, step_z), slice(start_y, stop_y, step_y), slice(start_x, stop_x, step_x)
    return run("copy", image[key[-image.ndim :]], output_image)


def scatter(
    input_image: Any,
    output_image: Array,
    start_x: int | None = None,
    stop_x: int | None = None,
    step_x: int | None = None,
    start_y: int | None = None,
    stop_y: int | None = None,
    step_y: int | None = None,
    start_z: int | None = None,
    stop_z: int | None = None,
    step_z: int | None = None,
) -> Array:
    key = slice(start_z, stop_z, step_z), slice(start_y, stop_y, step_y), slice(start_x, stop_x, step_x)
    output_image[key[-output_image.ndim :]] = input_image
    return output_image


def euclidean_distance_from_label_centroid_map(
    labels: Any, centroids_pointlist: None = None, output_image: Any = None
) -> Any:
    if centroids_pointlist is not None:
        raise UsageError("the centroids are always measured, so leave centroids_pointlist out")
    return run("_distance_from_centroids", labels, output_image)


def eigenvalues(command: str, image: Array, outputs: tuple[Any, ...], *more: float) -> list[Array]:
    return [run(command, image, outputs[rank], rank, *more) for rank in ((0, 1, 2) if image.depth > 1 else (0, 2))]


def hessian_eigenvalues(
    input_image: Any, small_eigenvalue: Any = None, middle_eigenvalue: Any = None, large_eigenvalue: Any = None
) -> list[Array]:
    """From the largest to the smallest. A plane has two."""
    return eigenvalues("_hessian", push(input_image), (large_eigenvalue, middle_eigenvalue, small_eigenvalue))


def hessian_gaussian_eigenvalues(
    input_image: Any,
    small_eigenvalue: Any = None,
    middle_eigenvalue: Any = None,
    large_eigenvalue: Any = None,
    sigma: float = 1,
) -> list[Array]:
    """From the largest to the smallest. A plane has two."""
    outputs = large_eigenvalue, middle_eigenvalue, small_eigenvalue
    return eigenvalues("_gaussian_hessian", push(input_image), outputs, sigma)


def deconvolve_fft(
    input_image: Any,
    psf: Any,
    normalization: Any = None,
    output_image: Any = None,
    iteration: int = 100,
    regularization: float = 0,
) -> Any:
    """Richardson-Lucy. voxmill weighs the edges by itself, which is what `normalization` is for, so that is ignored."""
    return run("_deconvolve", input_image, psf, output_image, iteration, regularization)


def over_footprint(command: str, input_image: Any, footprint: Any, output_image: Any) -> Any:
    """The centre always counts."""
    image, marks = push(input_image), push(footprint)
    if image.ndim != marks.ndim:
        raise UsageError(f"the image has {image.ndim} dimensions, but the footprint has {marks.ndim}")
    result, sides = image, (marks.depth, marks.height, marks.width)
    for z, y, x in np.argwhere(marks.get().reshape(sides)) - np.array(sides) // 2:
        result = run(command, result, run("crop", image, None, x, y, z, 0, 0, 0))
    return run("copy", result, output_image)


def dilation(input_image: Any, footprint: Any, output_image: Any = None) -> Any:
    return over_footprint("maximum_images", input_image, footprint, output_image)


def erosion(input_image: Any, footprint: Any, output_image: Any = None) -> Any:
    return over_footprint("minimum_images", input_image, footprint, output_image)


def opening(input_image: Any, footprint: Any, output_image: Any = None) -> Any:
    return dilation(erosion(input_image, footprint), footprint, output_image)


def closing(input_image: Any, footprint: Any, output_image: Any = None) -> Any:
    return erosion(dilation(input_image, footprint), footprint, output_image)


def morphological_chan_vese(
    input_image: Any,
    output_image: Any = None,
    num_iter: int = 100,
    smoothing: int = 1,
    lambda1: float = 1,
    lambda2: float = 1,
) -> Any:
    """Marquez-Neila et al. (2014). It starts from `output_image`, or else from a chequerboard."""
    image = push(input_image)
    inside = run("_chequerboard", image, None, CHECKER_SIDE) if output_image is None else push(output_image) > 0
    total = image.sum()
    for _ in range(num_iter):
        count, within = inside.sum(), run("mask", image, inside).sum()
        means = {"p": within / max(count, 1), "q": (total - within) / max(image.size - count, 1)}
        cost = evaluate("u * (a - p) ** 2 - v * (a - q) ** 2", {"a": image, "u": lambda1, "v": lambda2} | means)
        inside = run("_move_contour", inside, cost)
        for step in range(smoothing):
            for name in ("binary_infsup", "binary_supinf") if step % 2 else ("binary_supinf", "binary_infsup"):
                inside = run(name, inside)
    return run("copy", inside, output_image)


def cumulative(function: np.ufunc, dtype: Any = None) -> Callable[..., Any]:
    def accumulate(input_image: Any, output_image: Any = None, axis: int = 0) -> Any:
        """On the host. The axes are 0 for x, 1 for y and 2 for z."""
        image = push(input_image)
        values = function.accumulate(image.get().reshape(image.depth, image.height, image.width), 2 - axis, dtype)
        return run("copy", values.reshape(image.shape), output_image)

    return accumulate


cumulative_sum, cumulative_product = cumulative(np.add), cumulative(np.multiply, float)
cumulative_min, cumulative_max = cumulative(np.minimum), cumulative(np.maximum)


def product_along(axis: int) -> Callable[..., Any]:
    def project(input_image: Any, output_image: Any = None) -> Any:
        """On the host."""
        image = push(input_image)
        products = image.get().reshape(image.depth, image.height, image.width).prod(2 - axis, float)
        return run("copy", np.squeeze(products) if axis else products.T, output_image)

    return project


product_x_projection, product_y_projection, product_z_projection = map(product_along, range(3))


def product_of_all_pixels(input_image: Any) -> float:
    return float(push(input_image).prod(dtype=float))


def sum_reduction_x(input_image: Any, output_image: Any = None, blocksize: int = 256) -> Any:
    """The sum of each block of a row, on the host."""
    values = push(input_image).get()
    return run("copy", np.add.reduceat(values, np.arange(0, values.shape[-1], blocksize), -1), output_image)


def block_enumerate(input_image0: Any, input_image1: Any, output_image: Any = None, blocksize: int = 256) -> Any:
    """The running sum of each row, where it is not 0. It needs no sums of blocks, and ignores them."""
    flags = push(input_image0)
    return run("mask", cumulative_sum(flags), flags, create(flags.shape) if output_image is None else output_image)
