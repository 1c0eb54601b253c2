"""Skeletons, and their branches."""

import itertools

import numpy as np
from scipy import ndimage
from skimage import measure

from cases import Case, any_shape, pick
from families.labels import any_mask
from families.tables import table_case

CUBE = np.ones((3, 3, 3), int)


def _topology(mask):
    """Objects, cavities, and the Euler number, from which the loops follow."""
    padded = np.pad(mask, 1)
    return ndimage.label(padded, CUBE)[1], ndimage.label(~padded)[1], measure.euler_number(padded, 3)


def _is_a_skeleton(result, masks, sample):
    """The order of deletions is free. A skeleton has the mask's topology, and no voxel to spare."""
    assert result.dtype == np.uint8 and not result[~masks].any(), sample
    for frame in np.ndindex(masks.shape[:2]):
        lines = result[frame] > 0
        whole = _topology(lines)
        assert whole == _topology(masks[frame]), sample
        spots = np.argwhere(lines & (ndimage.correlate(lines.astype(int), CUBE, mode="constant") > 2))
        for spot in sample.rng.permutation(spots)[:40]:
            around = np.pad(lines, 1)[tuple(slice(at, at + 3) for at in spot)]
            without = around.copy()
            without[1, 1, 1] = False
            assert _topology(without) != _topology(around), (sample, spot)


def _masks(rng, dtype, awkward):
    return any_mask(rng, dtype, awkward, tuple(np.minimum(any_shape(rng), (2, 2, 40, 150, 300))))


def _plain(rng):
    return {}


def _lines(rng, dtype, awkward):
    shape = any_shape(rng)
    return (rng.random(shape) < (pick(rng, 0.03, 0.1) if shape[2] > 1 else pick(rng, 0.1, 0.3)))[..., :100].astype(
        dtype
    )


def branches(frame):
    mask = np.pad(frame != 0, 1)
    crowded = ndimage.correlate(mask.astype(int), CUBE, mode="constant") > 3
    lines, junctions, skeletons = (ndimage.label(one, CUBE)[0] for one in (mask & ~crowded, mask & crowded, mask))
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
    for label, voxels in ndimage.value_indices(lines, ignore_value=0).items():
        length, ends = 0, []
        for voxel in np.transpose(voxels):
            near = [tuple(one) for one in (voxel + steps)[mask[tuple((voxel + steps).T)]]]
            length += sum(np.linalg.norm(one - voxel) * (1 if junctions[one] else 0.5) for one in near)
            ends += [one for one in near if junctions[one]] + [tuple(voxel)] * (2 - len(near))
        ends.sort()
        at = [junctions[end] for end in ends]
        row = [label, skeletons[voxels][0], len(voxels[0]), length]
        if ends:
            yield [*row, np.linalg.norm(np.subtract(*ends)), at.count(0), *at, *(np.fliplr(ends) - 1).flat]
        else:
            yield [*row, 0, 0, 0, 0, *[np.nan] * 6]


CASES = [
    Case("skeletonize", _plain, lambda frame: frame != 0, images=_masks, check=_is_a_skeleton),
    table_case("branches", _plain, branches, images=_lines),
]
