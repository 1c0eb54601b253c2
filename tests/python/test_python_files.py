"""A lazy volume and its pickle agree when a file that they depend on is replaced, or one of them is an error."""

import contextlib
import os
import pickle

import numpy as np
import pandas
import pytest
import tifffile

from conftest import needs_linux
from tomograms import strokes_on, tomogram

IMAGE, TRUTH = tomogram((8, 20, 24), noise=0.5, width=2)


def save_model(vx, path, second):
    strokes = strokes_on(3 - TRUTH if second else TRUTH, 0.2)
    vx.train(IMAGE, strokes, path, cell_size=3, scales=1)


def save_image(vx, path, second):
    vx.Volume(IMAGE[::-1] if second else IMAGE).write(path)


def save_kernel(vx, path, second):
    np.save(path, np.float32([[[1, 2, 3 + second]]]))


def save_table(vx, path, second):
    path.write_text(f"label,value\n1,{5 + second}\n2,8\n")


def save_matrix(vx, path, second):
    path.write_text(f"1 0 0 {1 + second}\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")


CASES = {
    "model": ("f.vxmodel", save_model, lambda vx, path: vx.Volume(IMAGE).predict(path)),
    "model in a chain": ("f.vxmodel", save_model, lambda vx, path: vx.Volume(IMAGE).run(f"predict model={path}")),
    "input": ("f.npy", save_image, lambda vx, path: vx.Volume(path) + 1),
    "input in a chain": ("f.tif", save_image, lambda vx, path: vx.Volume(IMAGE).run(f"calc expr=a-b b={path}")),
    "kernel": ("f.npy", save_kernel, lambda vx, path: vx.Volume(IMAGE).convolve(path)),
    "table": ("f.csv", save_table, lambda vx, path: vx.Volume(TRUTH).paint(path, "value")),
    "matrix": ("f.txt", save_matrix, lambda vx, path: vx.Volume(IMAGE).affine(transform=path)),
}


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_replaced_file_gives_the_result_as_it_was_or_an_error(vx, tmp_path, case, in_place):
    name, save, make = CASES[case]
    path, other = tmp_path / name, tmp_path / f"other_{name}"
    save(vx, path, False)
    save(vx, other, True)
    for file in (path, other):  # nor does its date tell
        os.utime(file, (1e9, 1e9))
    expected, volume = make(vx, path).read(), make(vx, path)
    early = pickle.dumps(volume)
    np.testing.assert_array_equal(pickle.loads(early).read(), expected)
    if in_place:
        path.write_bytes(other.read_bytes())
    else:
        needs_linux()  # Windows refuses to replace an open file
        other.replace(path)
    assert not np.array_equal(make(vx, path).read(), expected)
    with contextlib.suppress(vx.InputError):
        np.testing.assert_array_equal(volume.read(), expected)
    for pickled in (early, pickle.dumps(volume)):
        with pytest.raises(vx.InputError, match=f"{name}.* has changed since the volume was made"):
            pickle.loads(pickled).read()


def test_a_series_that_has_grown_and_a_table_that_was_edited(vx, tmp_path):
    for index in range(3):
        tifffile.imwrite(tmp_path / f"z{index}.tif", IMAGE[index])
    pickled = pickle.dumps(vx.Volume(tmp_path / "z*.tif"))
    tifffile.imwrite(tmp_path / "z3.tif", IMAGE[3])
    with pytest.raises(vx.InputError, match="has changed"):
        pickle.loads(pickled).read()
    frame = pandas.DataFrame({"label": [1, 2], "value": [5, 8]})
    volume = vx.Volume(TRUTH).paint(frame, "value")
    frame.loc[0, "value"] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(volume)).read(), 2 + 3 * TRUTH)
