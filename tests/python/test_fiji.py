"""The plugin in a real ImageJ."""

import subprocess

import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage

from conftest import BUILD, ROOT, command_environment, layer
from imagej import JARS, install_plugin, on_linux, run_macro

pytestmark = pytest.mark.fiji
START = 'run("CLIJ2 Macro Extensions", "cl_device=[GeForce RTX 2060]");\nExt.CLIJ2_clear();\n'
FIELD = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(9, 60, 70)), 2)
GREY = (1000 + 200 * FIELD / FIELD.std()).astype("u2")


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imagej")
    install_plugin(BUILD, BUILD / "libvoxmill.so", folder)
    return folder


@pytest.fixture
def imagej(plugins, tmp_path):
    """Runs a macro in the test's folder, which it calls `here`."""

    def run(macro, heap="512m", env=None):
        tifffile.imwrite(tmp_path / "grey.tif", GREY, imagej=True, metadata={"axes": "ZYX"})
        (tmp_path / "macro.ijm").write_text(f'here = "{tmp_path}/";\n{macro}\nprint("the end");')
        environment = command_environment(**({"VOXMILL_DEVICE": "cpu"} | (env or {})))
        return run_macro(on_linux(plugins, heap), plugins, tmp_path / "macro.ijm", tmp_path, environment)

    return run


def finishes(said):
    assert said.endswith("the end\n") and "Exception" not in said and "voxmill: " not in said, said
    return said


def saving(*names):
    return "".join(f'Ext.CLIJ2_pull({name}); saveAs("Tiff", here + "{name}.tif");\n' for name in names)


def test_a_macro_labels_and_measures(imagej, tmp_path):
    macro = """open(here + "grey.tif"); rename("größe 1"); raw = getTitle();
        Ext.CLIJ2_push(raw); close();
        Ext.CLIJ2_maximum3DBox(raw, wide, 1.9, 1, 0);
        Ext.CLIJ2_threshold(wide, mask, 1300);
        Ext.CLIJx_connectedComponentsLabelingBox(mask, labels);
        Ext.CLIJ2_getMaximumOfAllPixels(labels, count); print("count " + count);
        Ext.CLIJ2_statisticsOfLabelledPixels(raw, labels); saveAs("Results", here + "results.csv");
        Ext.CLIJ_copy(wide, "copied"); copied = "copied";
        Ext.CLIJ2_pullBinary(mask); saveAs("Tiff", here + "mask.tif");
    """
    said = finishes(imagej(START + macro + saving("copied", "labels")))
    wide = ndimage.maximum_filter(GREY, (1, 3, 3))
    labels, count = ndimage.label(wide >= 1300, np.ones((3, 3, 3)))
    for name, expected in (
        ("copied", wide),
        ("labels", labels.astype("f4")),
        ("mask", (labels > 0).astype("u1") * 255),
    ):
        np.testing.assert_array_equal(tifffile.imread(tmp_path / f"{name}.tif"), expected, strict=True)
    results = pd.read_csv(tmp_path / "results.csv")
    assert f"count {count}\n" in said and results.shape == (count, 37)
    np.testing.assert_allclose(results["MEAN_INTENSITY"], ndimage.mean(GREY, labels, results["IDENTIFIER"]), atol=1e-3)


def test_a_long_loop_changes_an_image_in_place(imagej, tmp_path):
    macro = """Ext.CLIJ2_create3D(stack, 4, 3, 1500, 16);
        for (z = 0; z < 1500; z++) {
            Ext.CLIJ2_pushArray2D(plane, newArray(z, 0, 0, 0, 0, 0, 0, 0, 0, 0, -5, 2.9), 4, 3);
            Ext.CLIJ2_copySlice(plane, stack, z);
        }
    """
    finishes(imagej(START + macro + saving("stack")))
    stack = tifffile.imread(tmp_path / "stack.tif").reshape(1500, 12)
    assert stack.dtype == "u2" and stack[:, 0].tolist() == list(range(1500)) and (stack[:, 10:] == [0, 2]).all()


@pytest.mark.parametrize("on_card", [False, True])
def test_a_stack_larger_than_the_heap_goes_from_and_to_virtual_stacks(imagej, voxmill, tmp_path, on_card):
    voxmill("phantom", "large.tif", "--size", "512,512,160")
    voxmill("run", "large.tif", "expected.tif", "maximum radius=2,2,1")
    macro = """run("TIFF Virtual Stack...", "open=[" + here + "large.tif]"); raw = getTitle();
        Ext.CLIJ2_push(raw);
        Ext.CLIJ2_maximum3DBox(raw, wide, 2, 2, 1);
        Ext.CLIJ2_pull(wide); print("virtual " + is("Virtual Stack"));
        Ext.CLIJ2_clear();
        saveAs("Tiff", here + "wide.tif");
    """
    log = tmp_path / "card.log"
    said = finishes(imagej(START + macro, "64m", layer(f"memory={64 << 20}", log) if on_card else None))
    assert "virtual 1" in said and log.exists() == on_card
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "wide.tif"), tifffile.imread(tmp_path / "expected.tif"))


def test_results_and_selections_go_both_ways(imagej):
    macro = """newImage("canvas", "8-bit black", 6, 2, 1);
        Ext.CLIJ2_pushString(labels, "1 1 0 2 2 2\\n0 1 0 0 2 5", 6, 2, 1);
        Ext.CLIJ2_pullLabelsToROIManager(labels);
        for (i = 0; i < roiManager("count"); i++) { roiManager("select", i); print("area " + getValue("Area")); }
        setResult("size", 0, 0); setResult("size", 1, 10); setResult("size", 2, 20.5);
        Ext.CLIJ2_pushResultsTableColumn(sizes, "size");
        Ext.CLIJ2_replaceIntensities(labels, sizes, map);
        Ext.CLIJ2_pullString(map, text); print(text);
        Ext.CLIJ2_sumOfAllPixels(map); print("sum " + getResult("Sum", nResults - 1));
        Ext.CLIJ2_getGPUProperties(device, memory, version); print(device);
    """
    said = finishes(imagej(START + macro))
    assert "area 3\narea 4\narea 1\n10.0 10.0 0.0 20.5 20.5 20.5\n0.0 10.0 0.0 0.0 20.5 20.5\nsum 132.5\ncpu\n" in said


def test_a_threshold_s_value_gives_the_mask_of_its_method(imagej):
    macro = """open(here + "grey.tif"); raw = getTitle(); Ext.CLIJ2_push(raw);
        for (i = 0; i < 17; i++) {
            methods = getList("threshold.methods");
            Ext.CLIJ2_getAutomaticThreshold(raw, methods[i], value);
            Ext.CLIJ2_threshold(raw, by_value, value);
            Ext.CLIJ2_automaticThreshold(raw, by_method, methods[i]);
            Ext.CLIJ2_getJaccardIndex(by_value, by_method, overlap); print("overlap " + d2s(overlap, 6));
        }
    """
    assert finishes(imagej(START + macro)).count("overlap 1.000000") == 17


def test_a_job_shows_its_progress_and_escape_cancels_it(imagej, plugins):
    subprocess.run(["javac", "-cp", JARS / "ij.jar", "-d", plugins, ROOT / "tests/java/Escape.java"], check=True)
    macro = """Ext.CLIJ2_create3D(noise, 600, 600, 600, 32); Ext.CLIJ2_setRandom(noise, 0, 1, 1);
        Ext.CLIJ2_median3DBox(noise, slow, 7, 7, 7); Ext.CLIJ2_maximumZProjection(slow, flat);
        call("Escape.watch"); Ext.CLIJ2_pull(flat);
    """
    assert imagej(START + macro) == "progress\n"


def test_tiles_go_back_into_their_window(imagej, tmp_path):
    macro = """open(here + "grey.tif"); raw = getTitle(); run("Duplicate...", "title=wide duplicate"); wide = "wide";
        for (x = 0; x < 3; x++) for (z = 0; z < 2; z++) {
            Ext.CLIJ2_clear();
            Ext.CLIJ2_pushTile(raw, x, 0, z, 30, 60, 5, 2, 0, 1);
            Ext.CLIJ2_maximum3DBox(raw, wide, 2, 0, 1);
            Ext.CLIJ2_pullTile(wide, x, 0, z, 30, 60, 5, 2, 0, 1);
        }
        Ext.CLIJ2_push(wide);
        Ext.CLIJ2_multiplyImageStackWithScalars(wide, scaled, Array.getSequence(9));
    """
    finishes(imagej(START + macro + saving("scaled")))
    expected = (ndimage.maximum_filter(GREY, (3, 1, 5)) * np.arange(9)[:, None, None]).clip(0, 65535)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "scaled.tif"), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('Ext.CLIJ2_copy("absent", out);', "CLIJ2_copy: there is no image 'absent'"),
        ('Ext.CLIJ2_automaticThreshold("grey.tif", out, "Otsu | flip axis=x");', "there is no method 'Otsu | flip"),
        ('Ext.CLIJ2_affineTransform2D("grey.tif", out, "rotat=3");', "Did you mean rotate"),
        ('Ext.CLIJ2_gaussianBlur2D("grey.tif", out, -1, 2);', "sigma"),
        ('run("voxmill gaussian", "sigma=-1");', "sigma"),
        ('run("voxmill gaussian", "sigma=2um");', "in Image > Properties"),
        ('run("voxmill threshold", "metod=triangle");', "'metod=triangle' sets none of its fields"),
        (
            'close(); run("TIFF Virtual Stack...", "open=[" + here + "grey.tif]"); Ext.CLIJ2_push("grey.tif");'
            'gone = File.delete(here + "grey.tif"); Ext.CLIJ2_getMeanOfAllPixels("grey.tif", mean);',
            "has changed or gone",
        ),
    ],
)
def test_an_error_stops_the_macro_with_its_cause(imagej, call, cause):
    said = imagej(START + 'open(here + "grey.tif"); Ext.CLIJ2_push("grey.tif");\n' + call)
    assert cause in said and "the end" not in said


def test_the_menu_s_operations_take_hyperstacks_and_keep_their_calibration(imagej, voxmill, tmp_path):
    movie = np.stack([GREY, GREY[::-1], GREY // 2, GREY + 7]).reshape(2, 2, *GREY.shape).transpose(0, 2, 1, 3, 4)
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 2.0}
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, resolution=(2, 2), metadata=metadata)
    macro = """open(here + "movie.tif");
        run("voxmill gaussian", "sigma=2um"); saveAs("Tiff", here + "smooth.tif");
        run("voxmill threshold", "method=huang"); run("voxmill label", " ");
        run("voxmill measure", "image=movie.tif feret=yes"); Table.save(here + "table.csv");
    """
    finishes(imagej(macro))
    voxmill("gaussian", "movie.tif", "expected.tif", "--sigma", "2um")
    voxmill("compare", "smooth.tif", "expected.tif")
    voxmill("run", "expected.tif", "expected.csv", "threshold method=huang | label | measure image=movie.tif feret")
    found, expected = (pd.read_csv(tmp_path / name) for name in ("table.csv", "expected.csv"))
    np.testing.assert_allclose(found[list(expected)], expected, atol=1e-3)
    assert "feret_um" in expected


def test_the_menu_s_results_serve_imagej(imagej):
    macro = """newImage("scan", "16-bit black", 20, 20, 1); run("Set...", "value=100"); setPixel(4, 4, 500);
        run("Properties...", "unit=um pixel_width=0.5 pixel_height=0.5 origin=3,4");
        run("Calibrate...", "function=[Straight Line] unit=HU text1=[0 100] text2=[-1000 -800]"); selectImage("scan");
        run("voxmill maximum", "radius=1");
        x = 0; y = 0; toScaled(x, y); print(round(getValue(10, 10)), x, y);
        run("voxmill threshold", "value=-400"); run("Dilate"); run("Analyze Particles...", "display");
        print("area", getResult("Area", 0) * nResults);
        newImage("two", "8-bit composite-mode", 9, 9, 2, 1, 1); run("Magenta");
        run("voxmill median", "radius=1"); getLut(red, green, blue); print(is("composite"), green[255], blue[255]);
    """
    assert {"-800 -1.5 -2", "area 6.25", "1 0 255"} <= set(finishes(imagej(macro)).splitlines())
