"""Arguments for each of CLIJ2's commands, chosen by the names of its parameters."""

import re

import numpy as np
from scipy import ndimage, spatial

NUMBERS = {
    "x|x1|min_z|first|index|slice|offset|reference|dimension|about_centre|linear|ignore_background|seed": 1,
    "y|y1|radius_y|factor|sigma_y|spot_sigma|exponent|step_x|side_z|radius|iterations|columns|rows": 2,
    "z|z1|radius_z|sigma_z|outline_sigma|side|side_x|step_z|least|minimum": 1,
    "scale_y|normalise|find_range|both_ways": 1,
    "x2|width|last|steps|radius_x|sigma_x|sigma|count|label|thickness|depth": 3,
    "y2|height|z2|tolerance": 4,
    "value|scalar|replacement|maximum|factor1": 7.5,
    "factor2|gamma|side_y|step_y|share_x|share_y|share_z|scale_x|noise_variance": 0.5,
    "constant|threshold|above|source_min": 150,
    "below|source_max": 300,
    "most": 12,
    "angle|angle_x|angle_y|angle_z|angle_step": 25,
    "angles": 100,
    "centre_x|centre_y": 14,
    "centre_z|scale_z|shift_x|shift_y|shift_z|radians_x|radians_y|radians_z|inclination|azimuth": 1.5,
    "bits": 16,
    "relabel_islands|regularisation|non_circulant": 0,
}
OTHER_NUMBERS = {
    "floodFillDiamond": {"value": 0, "replacement": 3},
    "labelSurface": dict.fromkeys("xyz", 0.5),
    "excludeLabelsOutsideSizeRange": {"least": 40, "most": 130},
    "labelToMask": {"constant": 3},
}
TEXTS = {"method": "Huang", "transform": "-center rotate=20 scaleX=1.5 shearXY=0.2 translateY=2 center"}
ON_MASKS = (
    "^(binary|erode[BS]|dilate[BS]|opening|closing|connected|voronoi[LO][ac]|distanceMap|skelet|countNon|.*atershed$)"
)
ON_MASKS += "|[Bb]oundingBox|Jaccard?Index$|^jaccard|orensen|FillHoles|setNonZero"
ON_SPOTS = "^(labelSpots|spotsTo|maskedVoronoi)"
ON_LABELS = "Label(s|ing|Edges|Map|Voronoi|ToMask)|labelTo|labelVor|onlyzero|nonzero|replaceIntensity|floodFill"


def images(depth):
    rng = np.random.default_rng(depth)
    shape = (depth, 26, 31)
    field = ndimage.gaussian_filter(rng.normal(size=(3, *shape)), (0, 1.5, 1.5, 1.5))
    grey = (200 + 80 * field / field.std() + rng.normal(0, 5, field.shape)).clip(1).astype("u2")
    seeds = rng.uniform(0, shape, (11, 3)).astype(int)
    far, nearest = spatial.KDTree(seeds).query(np.moveaxis(np.indices(shape), 0, -1))
    labels = ((nearest + 1) * (far < 6)).astype("f4")
    points = np.array(ndimage.center_of_mass(labels, labels, range(1, 12)))[:, ::-1][:, : 2 + (depth > 1)]
    touches = np.zeros((1, 12, 12), "f4")
    for axis in range(3):
        a, b = np.delete(labels, 0, axis).astype(int), np.delete(labels, -1, axis).astype(int)
        touches[0, np.maximum(a, b)[a != b], np.minimum(a, b)[a != b]] = 1
    values = np.append(0, rng.permutation(11) * 1.5 + 1).astype("f4")
    return {
        "source|first|original|result": grey[0],
        "second": grey[1],
        "mask": (grey[2] > 160).astype("u1"),
        "objects": (grey[0] > 215).astype("u1"),
        "spots": (far == 0).astype("u1"),
        "other_spots": (grey[1] > 300).astype("u1"),
        "colours": rng.integers(0, 256, (3, 1, 256), "u1"),
        "indices": rng.integers(1, 12, (1, 2, 11)).astype("f4"),
        "labels": labels,
        "seeds": labels * (far == 0),
        "others": np.roll(labels, 3, 2)[:, ::-1].copy(),
        "map": values[labels.astype(int)],
        "heights": rng.integers(0, depth, (1, *shape[1:]), "u2"),
        "x|y|z": (2 * field[0] / field.std()).astype("f4"),
        "kernel|psf": rng.random((min(depth, 3), 3, 5), "f4"),
        "values": values[None, None],
        "flags": (values[None, None] > 9).astype("f4"),
        "list": points.T[None].astype("f4"),
        "touches": touches,
        "distances": np.pad(spatial.distance_matrix(points, points), (1, 0))[None].astype("f4"),
    }


def _named(choices, name):
    return next(value for names, value in choices.items() if name in names.split("|"))


def _image_name(command, name):
    if command == "generateDistanceMatrix":
        return "list"
    if command == "multiplyMatrix":
        return {"first": "distances", "second": "touches"}[name]
    if command.endswith("StackWithPlane") and name != "first" and name != "source":
        return "heights"
    if name == "heights" and "atershed" in command:
        return "source"
    for pattern, kind in ((ON_SPOTS, "spots"), (ON_MASKS, "objects"), (ON_LABELS, "labels")):
        if (
            name in ("source", "first")
            and re.search(pattern, command)
            and not re.search("^statistics|Otsu|Morpholog", command)
        ):
            return kind
    return "mask" if name == "second" and re.search(ON_MASKS, command) else name


def arguments_of(command, parameters, made):
    """`made` is from `images`."""
    choose = {
        "image": lambda name: _named(made, _image_name(command, name)),
        "changed": lambda name: _named(made, name),
        "number": lambda name: OTHER_NUMBERS.get(command, {}).get(name, _named(NUMBERS, name)),
        "text": TEXTS.get,
    }
    return [choose.get(one["role"], lambda _: None)(one["name"]) for one in parameters]
