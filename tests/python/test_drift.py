"""drift-correct finds known shifts, and undoes them."""

import numpy as np
import pytest
from scipy import ndimage

from binding import read_table


def movie(depth, shifts, noise=0.05):
    """Two channels of a scene that is larger than the view. The shifts are x, y, z."""
    rng = np.random.default_rng(depth)
    scene = ndimage.gaussian_filter(rng.random((depth + 16 * (depth > 1), 150, 170)) < 0.01, 1.5, output="f4")
    view = (slice(8, -8) if depth > 1 else slice(None), slice(30, -30), slice(30, -30))
    frames = np.array([ndimage.shift(scene / scene.std(), shift[::-1], mode="nearest")[view] for shift in shifts])
    return np.stack([rng.normal(size=frames.shape), frames + noise * rng.normal(size=frames.shape)], 1).astype("f4")


def walk(depth, count=7):
    steps = np.random.default_rng(5).normal(0, [3, 3, 0.8 * (depth > 1)], (count, 3))
    return np.cumsum(steps, 0) - steps[0]


@pytest.fixture
def correct(voxmill, tmp_path):
    def run(series, *options):
        np.save(tmp_path / "in.npy", series)
        line = "drift-correct", "in.npy", "out.npy", "--shifts", "shifts.csv", "--by-channel", 1, "--force"
        said = voxmill(*line, *options).stderr
        table = read_table(tmp_path / "shifts.csv")
        return np.load(tmp_path / "out.npy").reshape(series.shape), np.c_[table["x"], table["y"], table["z"]], said

    return run


@pytest.mark.parametrize("reference", ["previous", "first"])
@pytest.mark.parametrize("depth", [1, 24])
def test_shifts_are_found_to_a_fraction_of_a_voxel_and_move_all_channels(correct, depth, reference):
    series = movie(depth, walk(depth))
    steady, shifts, said = correct(series, "--reference", reference)
    np.testing.assert_allclose(shifts, walk(depth), atol=0.25)
    assert "warning" not in said
    for time, channel in np.ndindex(series.shape[:2]):
        expected = ndimage.shift(series[time, channel], -shifts[time, ::-1], order=1, mode="grid-constant")
        np.testing.assert_allclose(steady[time, channel], expected, atol=1e-5)


@pytest.mark.parametrize("options", [["--tile", "33,20,5"], ["--memory", "8M", "--threads", 1], ["--device", "opencl"]])
def test_any_tiling_and_device_give_the_same_bits(correct, options):
    series = movie(12, walk(12))
    for found, expected in zip(correct(series, *options)[:2], correct(series), strict=False):
        np.testing.assert_array_equal(found, expected)


def test_a_dark_frame_is_passed_over_and_said(correct):
    series = movie(1, walk(1))
    series[3] = 0
    _, shifts, said = correct(series)
    np.testing.assert_allclose(np.delete(shifts, 3, 0), np.delete(walk(1), 3, 0), atol=0.25)
    assert "from 3 on" in said


def test_unrelated_frames_get_a_warning(correct):
    assert "hardly match" in correct(movie(1, walk(1))[:, ::-1])[2]


def test_one_time_point_is_refused(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", np.ones((4, 8, 8), "u1"))
    assert "--axes t,y,x" in voxmill("drift-correct", "in.npy", "out.npy", status=3).stderr
