"""TFCE against its definition: a labelling at every height, in float64."""

import numpy as np
from scipy import ndimage

from cases import Case, any_image, pick

REACH = {6: 1, 18: 2, 26: 3, 4: 1, 8: 2}


def one_sided(values, heights, weights, connectivity, extent_power, strict):
    structure = ndimage.generate_binary_structure(3, REACH[connectivity])
    structure[::2] &= connectivity not in (4, 8)
    scores = np.zeros(values.shape)
    for height, weight in zip(heights, weights, strict=True):
        labels, _ = ndimage.label(values > height if strict else values >= height, structure)
        inside = labels > 0
        scores[inside] += weight * np.bincount(labels.ravel())[labels[inside]] ** float(extent_power)
    return scores


def brute_force(frame, connectivity=6, exact="no", two_sided="no", step=None, height_power=2, extent_power=0.5):
    values = frame.astype(np.float32).astype(float)
    sizes = np.abs(values) if two_sided == "yes" else values
    top = sizes[np.isfinite(sizes)].max(initial=0)
    if top == 0:
        return np.zeros(values.shape)
    if exact == "yes":
        heights = np.unique(sizes[sizes > 0])
        weights = np.diff(heights ** (height_power + 1), prepend=0) / (height_power + 1)
    else:
        step = step or top / 100
        heights = step * np.arange(1, top / step + 2)
        heights, weights = heights.astype(np.float32), step * heights**height_power
    rest = (heights, weights, connectivity, extent_power, exact == "no")
    return one_sided(values, *rest) - (one_sided(-values, *rest) if two_sided == "yes" else 0)


def assert_close(result, expected, what):
    assert (result.dtype, result.shape) == (np.float32, expected.shape), what
    np.testing.assert_allclose(result, expected, rtol=2e-6, atol=1e-37, err_msg=str(what))


def _maps(most_voxels):
    """Rough or smooth, and often with plateaus."""

    def images(rng, dtype, awkward):
        sides = [pick(rng, 1, 2, 5, 12, 23, 40, 70) for _ in range(3)]
        while np.prod(sides) > most_voxels:
            sides[np.argmax(sides)] //= 2
        shape = (*pick(rng, (1, 1), (1, 1), (1, 2)), *sides)
        if rng.random() < 0.3 and (awkward or dtype.kind == "f" or dtype.itemsize < 4):
            image = any_image(rng, dtype, awkward, shape)
            return image if awkward or dtype.kind != "f" else image / np.abs(image).max()
        field = ndimage.gaussian_filter(rng.normal(size=shape), (0, 0, *[pick(rng, 0.7, 2)] * 3))
        field *= pick(rng, 3, 100) / np.abs(field).max()
        return (np.abs(field) if dtype.kind == "u" else field).astype(dtype)

    return images


def _any_exact(rng):
    powers = pick(rng, (2, 0.5), (2, 0.5), (2, 1), (0, 0), (1.5, 2 / 3), (3, 2))
    return {
        "exact": "yes",
        "connectivity": pick(rng, 6, 6, 18, 26, 4, 8),
        "two_sided": pick(rng, "no", "yes"),
        "height_power": powers[0],
        "extent_power": powers[1],
    }


def _any_stepped(rng, image):
    top = np.abs(image[np.isfinite(image)].astype(float)).max(initial=1)
    step = pick(rng, {}, {}, {"step": 2 ** np.round(np.log2(top / 30))}, {"step": top / pick(rng, 3.3, 333.3)})
    return _any_exact(rng) | {"exact": "no"} | step


CASES = [
    Case(
        "tfce",
        _any_stepped,
        brute_force,
        images=_maps(15_000),
        sees_image=True,
        check=assert_close,
        needs_buffers=False,
    ),
    Case("tfce", _any_exact, brute_force, images=_maps(600), check=assert_close, needs_buffers=False),
]
