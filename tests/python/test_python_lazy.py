"""Volumes in notebooks: lazy arrays in and out, reductions, types and pictures."""

import io
import pickle
import tracemalloc

import dask.array
import h5py
import numpy as np
import pytest
import xarray
import zarr
from PIL import Image

IMAGE = np.random.default_rng(0).integers(0, 4000, (12, 40, 50), "u2")


class OnADevice:
    """Gives its values by DLPack alone, and only when asked for the host's copy."""

    def __init__(self, values):
        self.values, self.shape, self.ndim = values, values.shape, values.ndim

    def __getitem__(self, box):
        return OnADevice(self.values[box])

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, dl_device=None, **options):
        assert dl_device == (1, 0)
        return self.values.__dlpack__(**options)


@pytest.fixture(params=["dask", "zarr", "h5py", "xarray on dask", "xarray on a file", "device"])
def elsewhere(request, tmp_path):
    def store(values):
        chunks = (5, 32, 128)[-values.ndim :]
        if request.param == "h5py":
            return h5py.File(tmp_path / "image.h5", "w").create_dataset("data", data=values)
        if request.param == "device":
            return OnADevice(values)
        if request.param == "xarray on a file":
            xarray.Dataset({"image": (list("zyx"), values)}).to_zarr(tmp_path / "image.zarr", consolidated=False)
            return xarray.open_zarr(tmp_path / "image.zarr", chunks=None, consolidated=False)["image"]
        array = zarr.create_array(tmp_path / "image.zarr", data=values, chunks=chunks)
        array = array if request.param == "zarr" else dask.array.from_zarr(array)
        return xarray.DataArray(array, dims=list("zyx")) if request.param == "xarray on dask" else array

    return store


def test_a_lazy_array_gives_what_its_values_give(vx, elsewhere):
    array = elsewhere(IMAGE)
    volume = vx.Volume(array)
    assert (volume.shape, volume.dtype) == (IMAGE.shape, IMAGE.dtype)
    assert np.array_equal(volume[3:9, 7:39, 20], IMAGE[3:9, 7:39, 20])
    assert np.array_equal(vx.gaussian(array, 2), vx.gaussian(IMAGE, 2))
    assert np.array_equal(vx.gaussian(array, (1, 2, 0), axes="xzy"), vx.gaussian(IMAGE, (1, 2, 0), axes="xzy"))
    assert (vx.Volume(IMAGE) == array).all()
    assert np.array_equal(pickle.loads(pickle.dumps(volume)).read(), IMAGE)


@pytest.mark.parametrize("dtype", ["?", "f8"])
def test_a_lazy_array_may_have_any_type(vx, elsewhere, dtype):
    values = (IMAGE % 3).astype(dtype)
    assert np.array_equal(vx.label(elsewhere(values)), vx.label(values))


@pytest.mark.unsanitized
def test_a_lazy_array_is_never_held_whole(vx, elsewhere):
    values = np.zeros((40, 512, 512), "f4")
    values[39, 500, 500] = 7
    array = elsewhere(values)
    tracemalloc.start()
    greatest = vx.Volume(array).maximum(1).max()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert greatest == 7
    assert peak < values.nbytes / 2


def test_only_the_chunks_of_a_slice_are_computed(vx):
    seen = []
    lazy = dask.array.from_array(IMAGE, (1, -1, -1)).map_blocks(
        lambda block, block_id: seen.append(block_id[0]) or block, meta=IMAGE[:0]
    )
    seen.clear()
    volume = vx.Volume(lazy).maximum(1)
    assert not seen
    assert np.array_equal(volume[5], vx.maximum(IMAGE, 1)[5])
    assert set(seen) == {4, 5, 6}


@pytest.mark.parametrize("name", ["sum", "min", "max", "mean", "std", "var", "any", "all"])
@pytest.mark.parametrize("dtype", ["u2", "i4", "f4", "f8", "?"])
def test_reductions_are_numpys(vx, name, dtype, monkeypatch):
    monkeypatch.setattr("voxmill._reductions.SLAB_VOXELS", 5000)
    values = (IMAGE // 1000 * 15000).astype(dtype).reshape(2, 6, 40, 50)
    volume = vx.Volume(values, axes="czyx")
    for options in ({}, {"axis": 0}, {"axis": -1}, {"axis": (1, 2)}, {"keepdims": True}):
        expected = getattr(values, name)(**options)
        for found in (getattr(volume, name)(**options), getattr(np, name)(volume, **options)):
            assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
            np.testing.assert_allclose(found, expected, 1e-6 * (expected.dtype.kind == "f"))
    assert np.array_equal(getattr(volume, name)(axis="z"), getattr(volume, name)(axis=1))


def test_nan_spreads_through_a_reduction_and_a_radius_still_filters(vx):
    values = IMAGE.astype("f4")
    values[3, 4, 5] = np.nan
    volume = vx.Volume(values)
    assert np.isnan([volume.sum(), volume.min(), volume.max(), volume.mean(), volume.std()]).all()
    assert np.array_equal(volume.mean(1).read(), vx.mean(values, 1), equal_nan=True)
    assert vx.Volume(IMAGE).var(ddof=1) == pytest.approx(IMAGE.var(ddof=1), 1e-6)


def test_astype_drops_fractions_and_clips(vx):
    volume = vx.Volume(np.array([-1.7, 0, 0.9, 2.5, 300], "f4"))
    assert volume.astype("u1").read().tolist() == [0, 0, 0, 2, 255]
    assert volume.astype(int).read().tolist() == [-1, 0, 0, 2, 300]
    assert volume.astype(bool).read().tolist() == [True, False, True, True, True]
    assert vx.Volume(np.array([2**32 - 1], "u4")).astype("i8").read().tolist() == [2**32 - 1]
    assert volume.astype(bool).astype("u1").dtype == np.uint8
    assert (vx.Volume(IMAGE).astype(float).dtype, volume.size, volume.nbytes) == (np.float32, 5, 20)


def test_to_dask_gives_the_volume_in_any_chunks(vx):
    labels = vx.Volume(IMAGE).gaussian(1).threshold().label()
    for chunks in (None, (5, 17, 50)):
        assert np.array_equal(labels.to_dask(chunks).compute(), labels.read())


@pytest.mark.parametrize("image", [IMAGE, IMAGE[0], IMAGE > 2000, IMAGE[0, 0]])
def test_a_notebook_shows_a_picture(vx, image):
    assert np.ptp(np.asarray(Image.open(io.BytesIO(vx.Volume(image)._repr_png_())))) > 100
