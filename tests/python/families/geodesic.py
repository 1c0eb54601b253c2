"""Grey reconstruction, prominent peaks, and the splitting and merging of labels."""

import itertools

import numpy as np
from scipy import ndimage, sparse
from skimage import morphology

from cases import Case, any_image, pick
from families.labels import any_labels, any_mask, distance, relabel, structure_of, terraces, watershed
from families.tables import touching


def _marker_and_mask(rng, dtype, awkward):
    mask = terraces(rng, dtype, awkward)
    return [np.where(rng.random(mask.shape) < 0.02, any_image(rng, dtype, awkward, mask.shape), mask // 2), mask]


def _either_way(rng):
    return {"by": pick(rng, "dilation", "erosion"), "connectivity": pick(rng, 6, 18, 26)}


def grey_reconstruct(marker, mask, by="dilation", connectivity=26):
    start = (np.minimum if by == "dilation" else np.maximum)(marker, mask).astype(float)
    return morphology.reconstruction(start, mask.astype(float), by, structure_of(connectivity)).astype(mask.dtype)


def summits(heights, prominence, connectivity):
    """The labels of the regional maxima, once the heights have been reconstructed from their lowered selves."""
    levelled = np.pad(
        grey_reconstruct(heights - prominence, heights, connectivity=connectivity), 1, constant_values=-1e9
    )
    around = structure_of(connectivity)
    return ndimage.label(morphology.local_maxima(levelled, footprint=around)[1:-1, 1:-1, 1:-1], around)[0]


def _prominent(rng):
    return {"prominence": pick(rng, 0.5, 1, 3, 20), "radius": pick(rng, [1, 1, 1], [1, 1, 0])}


def prominent_maxima(frame, prominence, radius):
    """By the definition: no higher voxel, nor an earlier equal one, is reached without a dip of over the prominence."""
    around = structure_of(26 if radius[2] else 8)
    result = np.zeros(frame.shape, np.uint8)
    for level in np.unique(frame).astype(int):
        parts, _ = ndimage.label(frame >= level - prominence, around)
        for voxels in ndimage.value_indices(parts, ignore_value=0).values():
            whole = len(voxels[0]) == (frame.size if radius[2] else frame[0].size)
            if frame[voxels].max() == level and not whole:
                result[tuple(axis[frame[voxels].argmax()] for axis in voxels)] = 1
    return result


def _small_terraces(rng, dtype, awkward):
    return terraces(rng, dtype, awkward)[..., :12, :20, :70]


def _necks(rng):
    return {"prominence": pick(rng, 0, 0.5, 2)}


def ridges(distances):
    """ImageJ's estimate of their true heights, for any number of dimensions."""
    steps = [step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0) and step[0] < len(distances)]
    padded = np.pad(distances, 1, constant_values=np.nan)
    heights, is_ridge = distances + np.float32(np.linalg.norm(steps[-1]) / 2), False
    for step in steps:
        a, b = (np.roll(padded, np.multiply(step, sign), (0, 1, 2))[1:-1, 1:-1, 1:-1] for sign in (1, -1))
        highest = (distances >= a) & (distances >= b)
        heights = np.fmin(heights, np.where(highest, (a + b) / 2, np.minimum(a, b)) + np.float32(np.linalg.norm(step)))
        is_ridge |= highest
    is_ridge[:, [0, -1]] = is_ridge[:, :, [0, -1]] = False
    return np.where(is_ridge, heights, distances)


def split(frame, prominence):
    inside = frame != 0
    if inside.all():
        return inside.astype(np.uint32)
    heights = np.where(inside, ridges(distance(frame)), np.float32(-1e6))
    seeds = summits(heights, np.float32(prominence), 26) * inside
    return relabel(watershed(-heights, seeds, inside, 26), "position")


def _touching(rng):
    return {}


def merge_labels(frame):
    numbers, index = np.unique(frame, return_inverse=True)
    ends = np.searchsorted(numbers, np.reshape([row[:2] for row in touching(frame)], (-1, 2))).T
    edges = sparse.coo_array((np.ones(ends.shape[1]), ends), (len(numbers),) * 2)
    groups = sparse.csgraph.connected_components(edges, directed=False)[1]
    return numbers[np.unique(groups, return_index=True)[1][groups]][index].astype(np.uint32)


def _small_masks(rng, dtype, awkward):
    return any_mask(rng, dtype, awkward)[..., :12, :40, :300]


CASES = [
    Case("grey-reconstruct", _either_way, grey_reconstruct, images=_marker_and_mask),
    Case("local-maxima", _prominent, prominent_maxima, images=_small_terraces),
    Case("split", _necks, split, images=_small_masks),
    Case("merge-labels", _touching, merge_labels, images=any_labels),
]
