"""Tables. An oracle gives the rows of one frame."""

import itertools

import numpy as np
from scipy import ndimage, spatial

from cases import Case, any_image, pick
from families.labels import any_labels


def _by_frames(oracle):
    def rows(*images, **parameters):
        images = np.broadcast_arrays(*images)
        frames = images[0].shape[:2]
        return [
            (*(index for index, count in zip(frame, frames, strict=True) if count > 1), *row)
            for frame in np.ndindex(frames)
            for row in oracle(*(image[frame] for image in images), **parameters)
        ]

    return rows


def _check(result, expected, sample):
    """Tables have twelve digits. Axes are roots of eigenvalues, so one that should be 0 is the root of a rounding."""
    assert len(result) == len(expected), sample
    for name, column in zip(result.dtype.names, np.reshape(expected, (-1, len(result.dtype))).T, strict=True):
        floor = 1e-4 if name.startswith("axis") else 0
        np.testing.assert_allclose(result[name], column, rtol=1e-10, atol=floor, err_msg=f"{name} of {sample}")


def table_case(operation, draw, oracle, **options):
    return Case(operation, draw, _by_frames(oracle), by_frame=False, check=_check, **options)


def _plain(rng):
    return {}


def _intensities(rng):
    return {}


def _details(rng):
    return pick(rng, {"feret": "yes"}, {"median": "yes"}, {"feret": "yes", "median": "yes"})


def _labels_and_image(rng, dtype, awkward):
    labels = any_labels(rng, np.dtype(pick(rng, "u2", "u4")))
    return [labels[:, : pick(rng, 1, 2)], any_image(rng, dtype, awkward, labels.shape)]


def _faces(labels, axis):
    """The labels on either side of each face across an axis."""
    return np.delete(labels, -1, axis), np.delete(labels, 0, axis)


def _crofton(index, dimensions):
    """Each direction's crossings of the boundaries, weighted by its share of all directions."""
    steps = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if any(step)])
    steps = steps if dimensions == 3 else steps[steps[:, 0] == 0]
    lengths = np.linalg.norm(steps, axis=1)
    shares = (
        spatial.SphericalVoronoi(steps / lengths[:, None]).calculate_areas() * 2 / np.pi
        if dimensions == 3
        else np.pi / 4
    )
    padded = np.pad(index, 1)
    exposed = [
        np.bincount(padded[np.roll(padded, step, (0, 1, 2)) != padded], minlength=index.max() + 1) for step in steps
    ]
    return (shares / lengths) @ exposed / 2


def _feret(points):
    corners = np.unique(
        (points.T[:, None] + list(itertools.product((0, 1), repeat=len(points)))).reshape(-1, len(points)), axis=0
    )
    return spatial.distance.pdist(corners[spatial.ConvexHull(corners).vertices]).max()


def measure(labels, image=None, feret="no", median="no"):
    numbers, index = np.unique(np.append(0, labels), return_inverse=True)
    index = index[1:].reshape(labels.shape)
    dimensions = 3 if len(labels) > 1 else 2
    sides = (_faces(np.pad(index, 1), axis) for axis in range(3 - dimensions, 3))
    surface = sum(np.bincount(np.append(a[a != b], b[a != b]), minlength=len(numbers)) for a, b in sides)
    boundaries = _crofton(index, dimensions)
    for i, voxels in ndimage.value_indices(index, ignore_value=0).items():
        points = np.array(voxels[::-1], float)
        spread = np.linalg.eigvalsh(np.cov(points[:dimensions], bias=True))[::-1]
        axes = np.sqrt(4 * (dimensions + 2) * np.maximum(spread, 0))
        row = [numbers[i], *[points.shape[1]] * 2, *points.mean(1), *points.min(1), *points.max(1), *axes, surface[i]]
        if image is not None:
            values = image[voxels].astype(np.longdouble)
            centre = points @ values / values.sum() if values.sum() else [np.nan] * 3
            row += [values.mean(), values.std(), values.min(), values.max(), values.sum(), *centre]
        size, boundary = points.shape[1], boundaries[i]
        row += [
            boundary,
            4 * np.pi * size / boundary**2 if dimensions == 2 else np.cbrt(36 * np.pi * size**2) / boundary,
        ]
        row += [_feret(points[:dimensions])] if feret == "yes" else []
        row += [np.median(image[voxels].astype(float))] if median == "yes" else []
        yield [float(value) for value in row]


def touching(labels):
    pairs = np.concatenate([np.stack(_faces(labels, axis), -1).reshape(-1, 2) for axis in range(3)])
    pairs = np.sort(pairs[pairs.all(1) & (pairs[:, 0] != pairs[:, 1])], 1)
    return [(*pair, count, count) for pair, count in zip(*np.unique(pairs, axis=0, return_counts=True), strict=True)]


def _any_edges(rng):
    return pick(rng, {}, {}, {"nearest": pick(rng, 1, 6)}, {"within": 2.7182}, {"within": 9.4321, "nearest": 3})


def _points_and_boxes(rng, dtype, awkward):
    """Their centroids are exact, so that equal distances are equal here too."""
    shape = any_labels(rng, dtype).shape
    labels = np.zeros(shape, dtype)
    for frame in np.ndindex(shape[:2]):
        for label in rng.permutation(120)[: pick(rng, 1, 20, 120)] + 1:
            box = labels[frame][
                tuple(slice(at, at + rng.integers(1, 6)) for at in rng.integers(np.minimum(shape[2:], 30)))
            ]
            box[:] = box if box.any() else label
    return labels


def neighbours(labels, nearest=None, within=np.inf):
    centres = {
        label: np.mean(voxels[::-1], 1)
        for label, voxels in ndimage.value_indices(labels.astype(int), ignore_value=0).items()
    }
    contacts = {pair: count for a, b, count, _ in touching(labels) for pair in ((a, b), (b, a))}
    for a, here in sorted(centres.items()):
        others = [(np.linalg.norm(there - here), b) for b, there in sorted(centres.items()) if b != a]
        if nearest or within < np.inf:
            yield from ((a, b, far, *here, *centres[b]) for far, b in sorted(others)[:nearest] if far <= within)
        else:
            yield from ((a, b, far, contacts[a, b], *here, *centres[b]) for far, b in others if (a, b) in contacts)


def _two_labellings(rng, dtype, awkward):
    first = any_labels(rng, dtype)
    return [first, any_labels(rng, np.dtype("u4"), shape=first.shape)[:, : pick(rng, 1, 2)]]


def overlap(a, b):
    a, b = a.astype(np.int64), b.astype(np.int64)
    sizes = [dict(zip(*np.unique(side, return_counts=True), strict=True)) | {0: 0} for side in (a, b)]
    pairs, counts = np.unique(np.stack([a, b], -1)[(a > 0) & (b > 0)], axis=0, return_counts=True)
    shared = dict(zip(map(tuple, pairs), counts, strict=True))
    shared |= {(i, 0): 0 for i in np.setdiff1d(a[a > 0], pairs[:, 0])}
    shared |= {(0, j): 0 for j in np.setdiff1d(b[b > 0], pairs[:, 1])}
    for (i, j), count in sorted(shared.items()):
        both = sizes[0][i] + sizes[1][j]
        yield i, j, sizes[0][i], sizes[1][j], count, 2 * count / both, count / (both - count)


def _bins(rng):
    return {"bins": pick(rng, 1, 7, 256, 5000)} | pick(rng, {}, {"range": [0, 100]})


def histogram(frame, bins, range=None):
    counts, edges = np.histogram(frame.astype(float), bins, range)
    return zip(edges[:-1], edges[1:], counts, strict=True)


CASES = [
    table_case("measure", _plain, measure, images=any_labels),
    table_case("measure", _intensities, measure, images=_labels_and_image, named=("image",)),
    table_case("measure", _details, measure, images=_labels_and_image, named=("image",)),
    table_case("neighbours", _any_edges, neighbours, images=_points_and_boxes),
    table_case("touching", _plain, touching, images=any_labels),
    table_case("overlap", _plain, overlap, images=_two_labellings),
    table_case("histogram", _bins, histogram, needs_buffers=False),
]
