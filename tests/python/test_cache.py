"""What a context remembers, what a kept volume forgets, and work on other threads."""

import gc
import os
import pickle
import threading
import weakref
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:1 island of the mask")
NUCLEI = "voronoi-otsu spot-sigma=3"


@pytest.fixture
def stack(vx, tmp_path):
    np.save(tmp_path / "stack.npy", vx.phantom(size=(24, 96, 96)))
    return tmp_path / "stack.npy"


def steps_run(vx):
    return [one["steps"] for one in vx.report()["plan"]]


@pytest.mark.parametrize("source", [str, np.load])
def test_a_second_plane_costs_no_second_run_even_of_a_chain_built_again(vx, stack, source):
    whole = vx.Volume(source(stack)).run(NUCLEI).read()
    labels = vx.Volume(source(stack)).run(NUCLEI)
    np.testing.assert_array_equal(labels[3], whole[3])
    assert len(steps_run(vx)) > 3
    for volume in (labels, vx.Volume(source(stack)).run(NUCLEI)):
        np.testing.assert_array_equal(volume[:, 40], whole[:, 40])
        assert steps_run(vx) == ["copy"]
    np.testing.assert_array_equal(labels.label_edges()[5], vx.label_edges(whole)[5])
    other = vx.Volume(source(stack)).run("voronoi-otsu spot-sigma=1")
    assert not np.array_equal(other[3], whole[3])


def test_a_threshold_is_found_once_for_all_planes(vx, stack):
    mask = vx.Volume(stack).gaussian(1).threshold()
    first = mask[3]
    passes = vx.report()["passes"]
    np.testing.assert_array_equal(mask[3], first)
    assert vx.report()["passes"] == 1 < passes
    assert vx.report()["read_bytes"] < os.path.getsize(stack) / 2


def test_a_changed_file_or_array_is_noticed(vx, stack):
    array, date = np.load(stack), os.stat(stack)
    before = vx.Volume(stack).run(NUCLEI)[3]
    np.testing.assert_array_equal(vx.Volume(array).run(NUCLEI)[3], before)
    array[:] = array[::-1].copy()
    np.save(stack, array)
    os.utime(stack, ns=(date.st_atime_ns, date.st_mtime_ns))  # as a copy that keeps dates does
    expected = vx.run(array.copy(), NUCLEI)[3]
    assert not np.array_equal(expected, before)
    for source in (stack, array):
        np.testing.assert_array_equal(vx.Volume(source).run(NUCLEI)[3], expected)


def test_changes_through_a_memory_map_or_behind_a_function_give_no_stale_result(vx, stack):
    mapped = np.load(stack, mmap_mode="r+")
    mapped[:] = mapped.copy()  # pages that are dirty already take further writes unnoticed
    supplied = vx.Volume.from_function(mapped.__getitem__, mapped.shape, mapped.dtype).run(NUCLEI)
    before = vx.Volume(stack).run(NUCLEI)[3]
    np.testing.assert_array_equal(supplied[3], before)
    mapped[:] = mapped[::-1].copy()
    expected = vx.run(np.array(mapped), NUCLEI)[3]
    assert not np.array_equal(expected, before)
    np.testing.assert_array_equal(supplied[3], expected)
    del supplied, mapped
    gc.collect()
    np.testing.assert_array_equal(vx.Volume(stack).run(NUCLEI)[3], expected)


def test_a_function_may_wait_for_threads_that_use_voxmill(vx):
    array = np.random.default_rng(0).random((4, 8, 8), "f4")
    with ThreadPoolExecutor(1) as pool:
        for read in (
            lambda box: pool.submit(vx.gaussian, array, 1).result(60)[box],
            lambda box: vx.gaussian(array, 1)[box],
        ):
            np.testing.assert_array_equal(
                vx.Volume.from_function(read, array.shape, "f4").read(), vx.gaussian(array, 1)
            )


def test_the_cache_keeps_within_the_budget_and_drops_the_oldest(vx, stack):
    vx.configure(memory="4M", threads=1)
    volumes = [vx.Volume(stack).threshold(value=300 + 10 * i).label() for i in range(6)]  # of 0.84 MiB each
    planes = [volume[12] for volume in volumes]
    np.testing.assert_array_equal(volumes[-1][12], planes[-1])
    assert steps_run(vx) == ["copy"]
    np.testing.assert_array_equal(volumes[0][12], planes[0])
    assert steps_run(vx) != ["copy"]


def test_a_result_too_large_to_cache_is_computed_all_the_same(vx, stack):
    expected = vx.Volume(stack).threshold().label().read()
    vx.configure(memory="1500K", threads=1)
    np.testing.assert_array_equal(vx.Volume(stack).threshold().label()[7], expected[7])


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_loop_that_keeps_each_result_has_no_limit_and_holds_no_past(vx, device):
    vx.configure(device=device)
    start = np.zeros((4, 8, 8), "f4")
    volume, alive = vx.Volume(start, voxel_size=(2, 1, 1), unit="um"), weakref.ref(start)
    del start
    for _ in range(1200):
        volume = (volume + 1).keep()
    gc.collect()
    assert alive() is None
    copy = pickle.loads(pickle.dumps(volume))
    assert (copy.read() == 1200).all() and (volume.read() == 1200).all() and copy.voxel_size == (2, 1, 1)


def test_a_kept_volume_outlives_its_file(vx, stack):
    kept = vx.Volume(stack).gaussian(1).keep()
    expected = kept.read()
    np.save(stack, np.zeros(3))
    np.testing.assert_array_equal(kept.threshold().label()[4], vx.label(vx.threshold(expected))[4])


class Gate:
    """An image whose reading waits until it is let through."""

    def __init__(self, vx):
        self.reached, self.open = threading.Event(), threading.Event()
        self.volume = vx.Volume.from_function(self.read, (64, 32, 32), "f4")

    def read(self, box):
        self.reached.set()
        assert self.open.wait(60)
        return np.ones((64, 32, 32), "f4")[box]


def test_a_viewer_reads_while_another_threads_job_runs(vx, stack):
    labels, kept = vx.Volume(stack).run(NUCLEI), vx.Volume(np.load(stack)).median(1).keep()
    expected = labels[3], kept[3], vx.Volume(stack).gaussian(2)[3]
    gate = Gate(vx)
    job = vx.start(gate.volume.gaussian(1).read)
    try:
        assert gate.reached.wait(60)
        np.testing.assert_array_equal(labels[3], expected[0])
        assert steps_run(vx) == ["copy"]
        np.testing.assert_array_equal(kept[3], expected[1])
        np.testing.assert_array_equal(vx.Volume(stack).gaussian(2)[3], expected[2])
        assert not job.done() and job.progress < 1
    finally:
        gate.open.set()
    np.testing.assert_allclose(job.result(60), 1, rtol=1e-6)
    assert job.progress == 1


def test_a_job_is_cancelled_and_leaves_nothing(vx, tmp_path):
    vx.configure(tile=(1, 32, 32))
    gate = Gate(vx)
    job = vx.start(gate.volume.gaussian((0, 1, 1)).write, tmp_path / "out.tif")
    assert gate.reached.wait(60)
    job.cancel()
    threading.Timer(0.3, gate.open.set).start()
    with pytest.raises(CancelledError):
        job.result(60)
    assert not list(tmp_path.iterdir())
    with pytest.raises(vx.InputError):
        vx.start(vx.gaussian, tmp_path / "absent.tif", 1).result(60)
