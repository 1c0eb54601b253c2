"""Previews and overlays of images that steps compute: what they show, and the work that they take."""

import json
import re

import numpy as np
import pytest
from PIL import Image

PICTURES = "preview labels=(input | threshold | label)", "overlay (input | threshold | label)"


@pytest.mark.parametrize("first", [1, 2**24])
def test_an_overlay_outlines_each_label_whatever_its_number(voxmill, tmp_path, first):
    labels = np.zeros((480, 480), np.uint32)
    labels[100:200, 100:200], labels[100:200, 200:300], labels[300:400, 100:200] = first, first + 1, 4_000_000_000
    np.save(tmp_path / "labels.npy", labels)
    np.save(tmp_path / "image.npy", np.ones(labels.shape, np.uint8))
    voxmill("overlay", "image.npy", "labels.npy", "out.png")
    red = (np.asarray(Image.open(tmp_path / "out.png").convert("RGB")) == (255, 48, 32)).all(-1)[4:484, 4:484]
    assert np.flatnonzero(red[150]).tolist() == [99, 199, 299]
    assert np.flatnonzero(red[:, 150]).tolist() == [99, 199, 299, 399]


@pytest.mark.parametrize("chain", PICTURES)
@pytest.mark.parametrize("memory", ["1G", "20M"])
def test_the_steps_run_once_and_as_the_dry_run_says(voxmill, tmp_path, chain, memory):
    voxmill("phantom", "in.tif", "--size", "200,200,100")
    line = "run", "in.tif", "out.png", chain, "--memory", memory, "--report"
    voxmill(*line, "planned.json", "--dry-run")
    assert voxmill(*line, "done.json").stderr.count("otsu threshold") == 1
    for name in ("planned.json", "done.json"):
        assert ["label tiles" in one["steps"] for one in json.loads((tmp_path / name).read_text())["plan"]].count(
            True
        ) == 1
    voxmill("run", "in.tif", "roomy.png", chain)
    assert (tmp_path / "out.png").read_bytes() == (tmp_path / "roomy.png").read_bytes()


@pytest.mark.parametrize("chain", ["preview", *PICTURES])
def test_the_least_budget_of_a_dry_run_does(voxmill, chain):
    voxmill("phantom", "in.tif", "--size", "300,280,9")
    line = "run", "in.tif", "out.png", chain, "--memory"
    least = re.search(r"--memory (\w+)", voxmill(*line, "200K", "--dry-run", status=4).stderr)[1]
    voxmill(*line, least)
