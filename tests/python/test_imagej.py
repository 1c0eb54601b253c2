"""The operations that promise ImageJ's results, beside ImageJ itself."""

import os
import subprocess

import numpy as np
import pytest
import tifffile
from scipy import ndimage

pytestmark = pytest.mark.install

METHODS = {
    "imagej-default": "Default",
    "huang": "Huang",
    "intermodes": "Intermodes",
    "imagej-isodata": "IsoData",
    "ij-isodata": "IJ_IsoData",
    "imagej-li": "Li",
    "max-entropy": "MaxEntropy",
    "imagej-mean": "Mean",
    "min-error": "MinError",
    "minimum": "Minimum",
    "moments": "Moments",
    "imagej-otsu": "Otsu",
    "percentile": "Percentile",
    "renyi-entropy": "RenyiEntropy",
    "shanbhag": "Shanbhag",
    "imagej-triangle": "Triangle",
    "imagej-yen": "Yen",
}


@pytest.fixture
def imagej(tmp_path):
    """Runs each macro on the image, and gives what it made of that."""

    def run(image, macros):
        tifffile.imwrite(tmp_path / "in.tif", image, imagej=True)
        lines = [
            f'open("{tmp_path}/in.tif");\n{macro}\nsaveAs("Tiff", "{tmp_path}/{index}.tif");\nrun("Close All");\n'
            for index, macro in enumerate(macros)
        ]
        (tmp_path / "macro.ijm").write_text(
            'setOption("BlackBackground", true);\nsetBatchMode(true);\n' + "".join(lines)
        )
        java = "java", f"-Duser.home={tmp_path}", "-cp", os.environ.get("IMAGEJ_JAR", "/usr/share/java/ij.jar")
        line = ["xvfb-run", "--auto-servernum", *java, "ij.ImageJ", "-batch", tmp_path / "macro.ijm"]
        subprocess.run(line, check=True, timeout=300)
        return [tifffile.imread(tmp_path / f"{index}.tif") for index in range(len(macros))]

    return run


def blobs(seed, shape=(150, 211)):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(2, 6))
    objects = ndimage.gaussian_filter(1.0 * (field > np.quantile(field, rng.uniform(0.2, 0.98))), rng.uniform(0, 2))
    slope = np.linspace(0, rng.uniform(0, 50), shape[1])
    return rng.normal(rng.uniform(-5, 80) + slope + rng.uniform(-60, 200) * objects, rng.uniform(1, 15))


def as_bytes(values):
    return values.clip(0, 255).astype("u1")


def test_each_method_chooses_imagej_s_threshold(imagej, cpu):
    planes = np.array([as_bytes(blobs(seed)) // (1 + 7 * (seed % 5 == 0)) for seed in range(120)])
    planes = planes[[len(np.unique(plane)) > 2 for plane in planes]]
    macro = (
        'for (i = 1; i <= nSlices; i++) {{ setSlice(i); setAutoThreshold("{}"); getThreshold(low, high); '
        "resetThreshold(); changeValues(0, high, 0); changeValues(1, 255, 1); }}"
    )
    results = imagej(planes, [macro.format(name) for name in METHODS.values()])
    for method, expected in zip(METHODS, results, strict=True):
        found = cpu.wrap(planes[:, None, None]).apply(f"threshold method={method}").read().reshape(planes.shape)
        assert np.flatnonzero((found != expected).any((1, 2))).tolist() == [], method


@pytest.mark.parametrize("code", ["u1", "u2", "f4"])
def test_the_rolling_ball_is_subtract_background(imagej, cpu, code):
    image = {"u1": as_bytes(blobs(3)), "u2": (30 * blobs(3)).clip(0).astype("u2"), "f4": blobs(3).astype("f4")}[code]
    balls = [(radius, light) for radius in (2, 10, 25.5, 50, 120) for light in ("", "light")]
    results = imagej(image, [f'run("Subtract Background...", "rolling={radius} {light}");' for radius, light in balls])
    for (radius, light), expected in zip(balls, results, strict=True):
        found = cpu.wrap(image).apply(f"rolling-ball radius={radius} {light and 'light-background'}").read()[0]
        difference = np.abs(found.astype(float) - expected)
        if code == "f4":
            assert difference.max() < 1e-4, (radius, light)
        else:  # the two round their means differently
            assert difference.max() <= 1 and difference.mean() < 1e-3, (radius, light)


def test_a_disc_is_that_of_its_rank_filters(imagej, cpu):
    image = as_bytes(blobs(4))
    filters = [(name, radius) for name in ("Median", "Maximum") for radius in (0.5, 1, 1.5, 1.8, 2, 2.5, 2.9, 4.4, 7)]
    results = imagej(image, [f'run("{name}...", "radius={radius}");' for name, radius in filters])
    for (name, radius), expected in zip(filters, results, strict=True):
        found = cpu.wrap(image).apply(f"{name.lower()} radius={radius} shape=disc").read()[0]
        np.testing.assert_array_equal(found, expected, f"{name} {radius}")


def test_prominent_peaks_are_those_of_find_maxima(imagej, cpu):
    image = ndimage.gaussian_filter(blobs(6), 1).astype("f4")
    results = imagej(image, [f'run("Find Maxima...", "prominence={rise} output=[Single Points]");' for rise in (2, 10)])
    for rise, expected in zip((2, 10), results, strict=True):
        np.testing.assert_array_equal(cpu.wrap(image).apply(f"local-maxima prominence={rise}").read()[0], expected > 0)


def test_touching_discs_split_as_by_its_watershed(imagej, cpu):
    rng = np.random.default_rng(7)
    centres = np.indices((6, 8)).reshape(2, -1).T * 24 + 25 + rng.uniform(-4, 4, (48, 2))
    offsets = np.moveaxis(np.indices((170, 220)), 0, -1)[:, :, None] - centres
    mask = (np.linalg.norm(offsets, axis=-1) < rng.uniform(8, 12, 48)).any(-1).astype("u1") * 255
    theirs, count = ndimage.label(imagej(mask, ['run("Watershed");'])[0], np.ones((3, 3)))
    ours = cpu.wrap(mask).apply("split").read()[0]
    assert ours.max() == count == 48 > ndimage.label(mask)[1]
    agreeing = sum(np.bincount(ours[theirs == label]).max() for label in range(1, count + 1))
    assert agreeing > 0.99 * np.count_nonzero(theirs)


def test_rough_objects_split_into_as_many_as_by_its_watershed(imagej, cpu):
    masks = np.array([blobs(seed) > np.quantile(blobs(seed), 0.7) for seed in range(12)])
    masks = ndimage.median_filter(masks, (1, 5, 5)).astype("u1") * 255
    theirs = [ndimage.label(plane, np.ones((3, 3)))[1] for plane in imagej(masks, ['run("Watershed", "stack");'])[0]]
    ours = [len(np.unique(plane)) - 1 for plane in cpu.wrap(masks).apply("split by-plane").read()]
    assert ours == theirs
