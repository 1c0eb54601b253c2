"""Seeded random graphs of operations, with branches, give one answer under every budget, tiling and back end."""

import numpy as np
import pytest
from scipy import ndimage

from binding import VoxmillError
from cases import assert_a_box_equals_the_whole, assert_parts_equal_the_whole, assert_same_bits, pick

# Each step takes volumes of some kinds, and gives one.
STEPS = [
    ("gaussian sigma=1.5", ["image"], "image"),
    ("median radius=1", ["image"], "image"),
    ("top-hat radius=9,2,1", ["image"], "image"),
    ("flip axis=x", ["image"], "image"),
    ("flip axis=z", ["labels"], "labels"),
    ("rotate angle=20", ["image"], "image"),
    ("normalize scope=series", ["image"], "image"),
    ("calc expr=a-b b=@1", ["image", "image"], "image"),
    ("calc expr=where(b,a,0) b=@1", ["labels", "mask"], "labels"),
    ("threshold", ["image"], "mask"),
    ("local-maxima", ["image"], "mask"),
    ("fill-holes", ["mask"], "mask"),
    ("distance", ["mask"], "image"),
    ("label", ["mask"], "labels"),
    ("voronoi-otsu spot-sigma=1", ["image"], "labels"),
    ("watershed mask=@2", ["image", "labels", "mask"], "labels"),
    ("expand-labels radius=2", ["labels"], "labels"),
    ("expand-labels radius=50", ["labels"], "labels"),
    ("filter-labels min-size=4", ["labels"], "labels"),
    ("relabel", ["labels"], "labels"),
    ("split", ["mask"], "labels"),
    ("skeletonize", ["mask"], "mask"),
    ("local-maxima prominence=0.01", ["image"], "mask"),
    ("grey-reconstruct", ["image", "image"], "image"),
    ("rolling-ball radius=12", ["image"], "image"),
    ("warp dx=@1 interpolation=linear", ["image", "image"], "image"),
    ("calc expr=a+t*random()", ["image"], "image"),
    ("merge-labels", ["labels"], "labels"),
    ("paint column=n table=(input | measure feret | query compute=n=feret*2 sort=n head=9)", ["labels"], "image"),
    ("filter-labels table=(input | neighbours nearest=2 | group by=label | query where=label%3)", ["labels"], "labels"),
    ("draw shape=line table=(input | neighbours)", ["labels"], "mask"),
]


def workflow(context, seed):
    """Its inputs have one time point or several, so that batches meet volumes that serve them all."""
    rng = np.random.default_rng(seed)
    shape = (pick(rng, 1, 3), pick(rng, 1, 2), pick(rng, 1, 9, 20), 41, 53)
    series = ndimage.gaussian_filter(rng.random(shape, np.float32), (0, 0, 1, 1, 1))
    made = {"image": [context.wrap(series[:1, :1] ** 2), context.wrap(series)]}
    made["mask"] = [made["image"][1].apply("threshold")]
    made["labels"] = [made["mask"][0].apply("label connectivity=6")]
    for _ in range(7):
        text, kinds, kind = pick(rng, *STEPS)
        name, *words = text.split()
        inputs = [pick(rng, made[wanted][-1], *made[wanted]) for wanted in kinds]
        if len(inputs) == 1:
            made[kind].append(inputs[0].apply(text))
        else:
            made[kind].append(context.apply(name, *inputs, **dict(word.split("=") for word in words)))
    inside = context.apply("calc", made["image"][-1], made["mask"][-1], expr="a + b", b="@1")
    if seed % 2:
        return rng, context.apply("measure", made["labels"][-1], inside, image="@1")
    return rng, context.apply("calc", made["labels"][-1], inside, expr="a + b", b="@1")


@pytest.mark.parametrize("seed", range(24))
def test_any_budget_and_tiling(cpu, tmp_path, seed):
    rng, result = workflow(cpu, seed)
    whole = result.read()
    cpu.configure(tile=",".join(map(str, rng.integers(5, 40, 3))))
    assert_same_bits(result.read(), whole, "in tiles")
    cpu.configure(tile=None, threads=2, scratch=tmp_path, memory="300K")
    try:
        tight = result.read()
    except VoxmillError as refusal:
        cpu.configure(memory=str(refusal).split("--memory ")[1].split(";")[0])
        tight = result.read()
    assert_same_bits(tight, whole, "within a budget")
    report = cpu.report()
    assert report["peak_host_bytes"] <= report["host_budget_bytes"]


@pytest.mark.parametrize("seed", range(16))
def test_packing_changes_nothing(cpu, seed):
    rng, result = workflow(cpu, seed)
    whole = result.read()
    cpu.library.probe_always_pack(cpu.handle)
    cpu.configure(tile=f"32,32,{8 * rng.integers(1, 4)}")
    assert_same_bits(result.read(), whole, "packed")


@pytest.mark.parametrize("seed", range(24))
def test_any_box_and_any_parts(cpu, tmp_path, seed):
    rng, result = workflow(cpu, seed)
    assert_parts_equal_the_whole(lambda: workflow(cpu, seed)[1], rng, tmp_path, seed)
    if not result.is_table:
        assert_a_box_equals_the_whole(result, rng, seed)


MAPS = [
    "gaussian sigma=3",
    "median radius=1",
    "top-hat radius=9,2,5",
    "dog sigma1=1 sigma2=4 border=mirror",
    "flip axis=z",
    "rotate angle=20 axis=x",
    "tv-denoise weight=0.1 iterations=3",
    "hessian sigma=2",
    "calc expr=a-b b=(input | mean radius=20)",
    "calc expr=a*b b=(input | flip axis=y)",
    "pad width=3 border=reflect | crop region=3:56,2:43,6:",
]


@pytest.mark.parametrize("seed", range(24))
def test_boxes_and_parts_of_maps_that_are_cut_at_scratch_volumes(cpu, tmp_path, seed):
    rng = np.random.default_rng(seed)
    image = rng.random((pick(rng, 1, 2), pick(rng, 1, 2), 60, 41, 53), np.float32)
    steps = [pick(rng, *MAPS) for _ in range(4)]
    result = cpu.wrap(image).apply(" | ".join(sorted(steps, key=lambda step: "crop" in step)))
    cpu.configure(tile="30,20,8")
    assert_parts_equal_the_whole(lambda: result, rng, tmp_path, steps)
    for _ in range(3):
        assert_a_box_equals_the_whole(result, rng, steps)


@pytest.mark.parametrize("seed", range(8))
def test_opencl_with_little_device_memory(cpu, opencl, seed):
    opencl.configure(device_memory="700K")
    assert_same_bits(workflow(opencl, seed)[1].read(), workflow(cpu, seed)[1].read(), "on OpenCL")
    assert opencl.report()["peak_device_bytes"] <= 700 << 10
