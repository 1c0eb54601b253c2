"""Masks, labels and the watershed."""

import numpy as np
from scipy import ndimage
from skimage import morphology, segmentation

from binding import Context
from cases import Case, any_border, any_image, any_shape, in_array_order, pick
from conftest import PROBE
from families import rank, thresholds

REACH = {6: 1, 18: 2, 26: 3, 4: 1, 8: 2}


def smooth_noise(rng, shape):
    sigma = pick(rng, 0, 0, 0.7, 1.5, 4)
    return ndimage.gaussian_filter(rng.normal(size=shape), (0, 0, sigma, sigma, sigma), mode="wrap")


def any_mask(rng, dtype, awkward, shape=None):
    """From lone voxels to sponges with few holes. Foreground has any value."""
    noise = smooth_noise(rng, shape or any_shape(rng))
    values = any_image(rng, dtype, awkward, noise.shape)
    return np.where(noise > np.quantile(noise, pick(rng, 0.02, 0.3, 0.5, 0.7, 0.9, 0.99)), values, dtype.type(0))


def any_labels(rng, dtype, awkward=False, shape=None):
    """Labels that touch, come in several pieces, and have gaps between their numbers or reach the type's limit."""
    noise = smooth_noise(rng, shape or any_shape(rng))
    levels = np.searchsorted(np.quantile(noise, np.linspace(pick(rng, 0, 0.5, 0.9), 1, pick(rng, 3, 20, 600))), noise)
    largest = 1 << 24 if dtype.kind == "f" else np.iinfo(dtype).max
    numbers = rng.integers(1, pick(rng, 100, largest), 601, endpoint=True)
    numbers[:2] = 0, pick(rng, 1, largest)
    return numbers[levels].astype(dtype)


def structure_of(connectivity):
    structure = ndimage.generate_binary_structure(3, REACH[connectivity])
    structure[::2] &= connectivity not in (4, 8)
    return structure


def _also_by_plane(rng):
    return {"connectivity": pick(rng, 6, 18, 26, 4, 8)}


def _connected(rng):
    return {"connectivity": pick(rng, 6, 18, 26)}


def _plain(rng):
    return {}


def label(frame, connectivity):
    return ndimage.label(frame, structure_of(connectivity), np.uint32)[0]


def fill_holes(frame, connectivity):
    if len(frame) == 1 or connectivity in (4, 8):
        return np.array([ndimage.binary_fill_holes(plane, structure_of(connectivity)[1]) for plane in frame], np.uint8)
    return ndimage.binary_fill_holes(frame, structure_of(connectivity)).astype(np.uint8)


def distance(frame):
    return (np.full(frame.shape, np.inf) if frame.all() else ndimage.distance_transform_edt(frame)).astype(np.float32)


def _expansion(rng):
    return {"radius": pick(rng, [1, 1, 1], [2.5, 2.5, 2.5], [3, 3, 0], [0, 2, 4], [6, 3, 2], [40, 40, 40], [0, 0, 0])}


def expand_labels(frame, radius):
    """Label by label, from the highest, in squared distances that are whole numbers."""
    radius = np.array(radius[::-1])
    steps = np.where(radius > 0, 120 / np.maximum(radius, 1), 1000)
    result, best = np.zeros(frame.shape, np.uint32), np.full(frame.shape, 120.0**2)
    for number in np.unique(frame[frame > 0])[::-1]:
        squared = np.rint(ndimage.distance_transform_edt(frame != number, steps) ** 2)
        result[squared <= best] = number
        best = np.minimum(best, squared)
    return result


def _few_labels(rng, dtype, awkward):
    labels = any_labels(rng, dtype)
    return labels * np.isin(labels, np.unique(labels)[-5:])


def _erosion(rng):
    return {
        "radius": [pick(rng, 0, 1, 1, 2) for _ in range(3)],
        "shape": pick(rng, "box", "sphere"),
        "border": any_border(rng),
    }


def erode_labels(frame, **around):
    return np.where(rank.minimum(frame, **around) == rank.maximum(frame, **around), frame, 0).astype(np.uint32)


def label_edges(frame):
    frame = frame.astype(np.int64)
    return (frame * segmentation.find_boundaries(frame, mode="inner")).astype(np.uint32)


def _limits(rng):
    return {"min_size": pick(rng, 0, 2, 30), "max_size": pick(rng, 30, 500, 1e9), "drop_border": pick(rng, "no", "yes")}


def filter_labels(frame, min_size, max_size, drop_border):
    numbers, sizes = np.unique(frame, return_counts=True)
    kept = np.isin(frame, numbers[(sizes >= min_size) & (sizes <= max_size)])
    if drop_border == "yes":
        edge = np.ones(frame.shape, bool)
        edge[slice(1, -1) if len(frame) > 1 else 0, 1:-1, 1:-1] = False
        kept &= ~np.isin(frame, frame[edge])
    return (frame * kept).astype(np.uint32)


def _order(rng):
    return {"order": pick(rng, "value", "position")}


def relabel(frame, order):
    _, first, index = np.unique(np.append(0, frame), return_index=True, return_inverse=True)
    return (
        (np.argsort(np.argsort(first))[index] if order == "position" else index)[1:]
        .reshape(frame.shape)
        .astype(np.uint32)
    )


def terraces(rng, dtype, awkward):
    """Smooth, with plateaus."""
    noise = smooth_noise(rng, any_shape(rng))
    image = np.rint((noise - noise.min()) / max(np.ptp(noise), 1e-9) * pick(rng, 2, 6, 120)).astype(dtype)
    return (
        np.where(rng.random(image.shape) < 0.01, any_image(rng, dtype, awkward, image.shape), image)
        if awkward
        else image
    )


def _peaks(rng):
    return {
        "radius": pick(rng, [1, 1, 1], [1, 1, 1], [3, 2, 1], [1, 1, 0], [0, 2, 1], [4, 0, 5]),
        "min_height": pick(rng, -1, 2),
    }


def local_maxima(frame, radius, min_height):
    radius = np.array(in_array_order(frame, radius))
    around = np.zeros((3, 3, 3), bool)
    around[tuple(slice(None) if r else 1 for r in radius)] = True
    frame = frame.astype(np.int64)
    peaks = morphology.local_maxima(np.pad(frame, 1, constant_values=-1), footprint=around)[1:-1, 1:-1, 1:-1]
    plateaus, _ = ndimage.label(peaks, around)
    numbers, first = np.unique(plateaus, return_index=True)
    kept = (numbers > 0) & (frame.flat[first] >= min_height)
    kept &= ~np.isin(numbers, plateaus[ndimage.maximum_filter(frame, 2 * radius + 1, mode="nearest") > frame])
    kept &= np.isin(numbers, plateaus[ndimage.minimum_filter(frame, footprint=around, mode="nearest") < frame])
    result = np.zeros(frame.shape, np.uint8)
    result.flat[first[kept]] = 1
    before = np.zeros(2 * radius + 1, bool)
    before.flat[: before.size // 2] = True
    return result & (ndimage.correlate(result.astype(int), before, mode="constant") == 0)


def _strict(rng):
    return {"strict": "yes", "min_height": pick(rng, -1, 2)}


def strict_maxima(frame, strict, min_height):
    around = np.arange(27).reshape(3, 3, 3) != 13
    others = ndimage.maximum_filter(frame.astype(float), footprint=around, mode="constant", cval=-np.inf)
    return ((frame > others) & (frame >= min_height)).astype(np.uint8)


def _seeds(rng, shape):
    return (rng.random(shape) < pick(rng, 0.002, 0.05)) * rng.integers(1, 100, shape).astype(np.uint16)


def _landscape(rng, dtype, awkward):
    image = terraces(rng, dtype, awkward)
    return [image, _seeds(rng, image.shape), any_mask(rng, np.dtype("u1"), False, image.shape) | pick(rng, 0, 1)]


def _landscape_without_ties(rng, dtype, awkward):
    noise = smooth_noise(rng, any_shape(rng))
    image = np.argsort(np.argsort(noise, None)).reshape(noise.shape).astype(dtype if dtype.itemsize == 4 else "u4")
    return [image, _seeds(rng, image.shape)]


def _with_ties(rng):
    return {"connectivity": pick(rng, 6, 6, 18, 26)}


def watershed_by_scikit_image(frame, seeds, connectivity):
    return segmentation.watershed(frame.astype(float), seeds, REACH[connectivity]).astype(np.uint32)


def watershed(frame, seeds, mask, connectivity):
    """One flood that goes level by level, and across each level step by step."""
    shape = np.add(frame.shape, 2)
    heights, labels = np.pad(frame, 1).ravel(), np.pad(seeds * (mask > 0), 1).astype(np.uint32).ravel()
    offsets = np.ravel_multi_index(np.nonzero(structure_of(connectivity)), shape) - np.ravel_multi_index(
        (1, 1, 1), shape
    )
    free = np.pad(mask > 0, 1).ravel() & (labels == 0)
    waiting = np.flatnonzero(labels)
    while waiting.size:
        level = heights[waiting].min()
        front, later = waiting[heights[waiting] == level], [waiting[heights[waiting] > level]]
        while front.size:
            front = front[np.argsort(labels[front])]
            reached, first = np.unique(front[:, None] + offsets, return_index=True)
            reached, sources = reached[free[reached]], front[first[free[reached]] // offsets.size]
            labels[reached], free[reached] = labels[sources], False
            front = reached[heights[reached] <= level]
            later.append(reached[heights[reached] > level])
        waiting = np.concatenate(later)
    return labels.reshape(shape)[1:-1, 1:-1, 1:-1]


def _sigmas(rng):
    return {"spot_sigma": pick(rng, 0, 1, 2, 8), "outline_sigma": pick(rng, 0, 1, 2)}


def _blobs(rng, dtype, awkward):
    noise = smooth_noise(rng, any_shape(rng))
    return ((noise - noise.min()) / max(np.ptp(noise), 1e-9) * 120).astype(dtype)


def grow_seeds(spots, outlines):
    mask = thresholds.threshold(outlines, method="otsu") > 0
    around = np.ones((3, 3, 3), bool)
    around[1, 1, 1] = False
    seeds = mask & (spots > ndimage.maximum_filter(spots, footprint=around, mode="constant", cval=-np.inf))
    labels = np.cumsum(seeds.T).reshape(seeds.T.shape).T * seeds
    return relabel(grow_labels(labels, mask), "position")


def grow_labels(labels, mask):
    labels = (labels * (mask != 0)).astype(np.uint32)
    while True:
        before = labels
        for connectivity in (26, 6):
            nearby = ndimage.maximum_filter(labels, footprint=structure_of(connectivity), mode="constant")
            labels = np.where((mask != 0) & (labels == 0), nearby, labels)
        if (labels == before).all():
            return labels


def _seeds_and_mask(rng, dtype, awkward):
    mask = any_mask(rng, dtype, awkward)[..., :200]
    return [_seeds(rng, mask.shape), mask]


def _check_growth(result, expected, sample):
    """Strict maxima turn on the last bit of a blur, so the oracle starts from voxmill's, which has cases of its own."""
    context = Context(PROBE, device="cpu")
    image = context.wrap(sample.images[0])
    spots, outlines = (
        image.apply(f"gaussian sigma={sigma}").read().reshape(result.shape) for sigma in sample.parameters.values()
    )
    del image
    context.close()
    for frame in np.ndindex(result.shape[:2]):
        np.testing.assert_array_equal(result[frame], grow_seeds(spots[frame], outlines[frame]), str(sample))


CASES = [
    Case("label", _also_by_plane, label, images=any_mask),
    Case("fill-holes", _also_by_plane, fill_holes, images=any_mask),
    Case("distance", _plain, distance, images=any_mask),
    Case("expand-labels", _expansion, expand_labels, images=_few_labels),
    Case("grow-labels", _plain, grow_labels, images=_seeds_and_mask, named=("mask",)),
    Case("erode-labels", _erosion, erode_labels, images=any_labels),
    Case("label-edges", _plain, label_edges, images=any_labels),
    Case("filter-labels", _limits, filter_labels, images=any_labels),
    Case("relabel", _order, relabel, images=any_labels),
    Case("local-maxima", _peaks, local_maxima, images=terraces),
    Case("local-maxima", _strict, strict_maxima, images=terraces),
    Case("watershed", _with_ties, watershed, images=_landscape, named=("mask",)),
    Case("watershed", _connected, watershed_by_scikit_image, images=_landscape_without_ties),
    Case("voronoi-otsu", _sigmas, lambda frame, **sigmas: frame, images=_blobs, check=_check_growth),
]
