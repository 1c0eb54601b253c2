"""Drawing. Each sample writes its table, and the oracle asks of every voxel whether it lies in each shape."""

import tempfile
from pathlib import Path

import numpy as np

from cases import Case, pick

_FOLDER = tempfile.TemporaryDirectory()


def _any_shapes(rng, image):
    count = pick(rng, 1, 25)
    places = rng.uniform(-0.2, 1.1, (count, 6)) * np.tile(image.shape[:1:-1], 2)
    path = Path(_FOLDER.name, f"{rng.integers(1 << 62)}.csv")
    rows = np.c_[places, rng.normal(size=count)]
    np.savetxt(path, rows, "%.17g", ",", header="x,y,z,to_x,to_y,to_z,score", comments="")
    radius = {"radius": [pick(rng, 0.5, 1, 2.5, 6) for _ in range(3)]}
    shape, more = pick(rng, ("point", {}), ("box", {}), ("line", {}), ("line", radius), ("ball", radius))
    return {"table": str(path), "column": "score", "shape": shape, "over": pick(rng, "yes", "no")} | more


def _covered(grid, shape, start, end, radius):
    first, last = np.floor(start + 0.5), np.floor(end + 0.5)
    if shape == "box":
        return ((grid >= np.minimum(first, last)) & (grid <= np.maximum(first, last))).all(-1)
    if radius is None:
        major = np.abs(last - first).argmax()
        first, last = (first, last) if first[major] <= last[major] else (last, first)
        steps, along = last[major] - first[major], grid[..., [major]] - first[major]
        nearest = first + np.floor((last - first) * along / max(steps, 1) + 0.5)
        return ((grid == nearest) & (along >= 0) & (along <= steps)).all(-1)
    offsets, way = (grid - start) / radius, (end - start) / radius
    share = np.clip(offsets @ way / (way @ way or 1), 0, 1)
    return (((offsets - share[..., None] * way) ** 2).sum(-1) <= 1) | _covered(grid, shape, start, end, None)


def draw(frame, table, column, shape, over, radius=None):
    grid = np.moveaxis(np.indices(frame.shape)[::-1], 0, -1)
    result = frame.astype("f4") if over == "yes" else np.zeros(frame.shape, "f4")
    for row in sorted(np.loadtxt(table, delimiter=",", skiprows=1, ndmin=2), key=lambda row: row[6]):
        start, end = row[:6].reshape(2, 3) * [1, 1, len(frame) > 1]
        result[_covered(grid, shape, start, end if shape in ("line", "box") else start, radius)] = row[6]
    return result


CASES = [Case("draw", _any_shapes, draw, sees_image=True)]
