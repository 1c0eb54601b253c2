"""voxmill.cle, against NumPy and scipy."""

import importlib
import inspect
import itertools
import operator
import pickle
import re

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import filters, measure, segmentation

from card import card_events
from clij_samples import images
from conftest import layer

MADE = images(7)
GREY, OTHER, MASK = MADE["source|first|original|result"], MADE["second"], MADE["objects"]
LABELS = MADE["labels"].astype("u4")
FLOATS = GREY.astype("f4")
BOX = np.ones((3, 3, 3), bool)
# For each required argument in turn, the name of an image of `images`. The first pattern that fits a function applies.
INPUTS = {
    "^(?!average).*_neighbors_map$": "map labels",
    "^[a-z_]*(?<!distance)_of_touching_neighbors$": "values touches",
    "distance.*_touching_neighbors$": "distances touches",
    "_n_(nearest_neighbors|farthest_neighbors|[a-z_]*(distances|points))$|neighbors_matrix|^n_closest": "distances",
    "^count_touching|^neighbors_of|adjacency|^symmetric|matrix_within|^multiply_matrix": "touches touches",
    "^generate_distance|^pointlist|^write_values": "list list",
    "values_from_positions": "second list",
    "intensities_from_positions": "list second",
    "^point_index_list_to_mesh": "list indices",
    "^point_index": "indices",
    "_matrix_to_mesh": "list distances",
    "according": "labels touches",
    "^(remove|exclude)_labels$": "labels flags",
    "^remove_labels_with|^replace_(values|intensities)|^map_array": "labels values",
    "^exclude_labels_with": "values labels",
    "intensity_map|^mask_label|^read_map|^statistics_of_(labelled_p|back)": "second labels",
    "^z_position_(range_)?projection": "second heights",
    "convolve|cross_corr": "second kernel",
    "^(dilation|erosion|opening|closing)$": "second footprint",
    "spots|^(masked_)?voronoi_lab": "spots mask",
    "otsu": "second",
    "label|touch|neighbor|_map$|existing|zero|^mode": "labels others",
    "": "second mask mask",
}
NUMBERS = {"label_id": 3, "num_iter": 2, "iteration": 2, "maximum_distance": 9, "sigma_x": 1, "width": 5, "angle_z": 20}
NUMBERS |= {f"target_spacing_{axis}": 2 - (axis == "y") for axis in "xyz"}
NO_FILTERS = (
    "^(create|empty|zeros|ones|full|from_|as|push|pull|nparray|im(show|read|save)|select|list_|get_|wait|set_wait"
)
NO_FILTERS += "|avail|(cl_)?info|arange|linspace|eye|evaluate|is_image|artificial|scatter|parametric_map|sum_of)"


@pytest.fixture
def cle(vx):
    return importlib.import_module("voxmill.cle")


def same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def close(found, expected, tolerance=1e-3):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=tolerance)


def renumbered(labels):
    return segmentation.relabel_sequential(labels)[0].astype("u4")


def call_with_samples(function, name, made):
    parameters = inspect.signature(function).parameters
    needed = [key for key, one in parameters.items() if one.default is one.empty and key != "label_id"]
    names = next(names for pattern, names in INPUTS.items() if re.search(pattern, name)).split()
    result = function(
        *(made[name].squeeze() for name in names[: len(needed) or 2]),
        **{key: value for key, value in NUMBERS.items() if key in parameters},
    )
    return {key: np.asarray(one) for key, one in result.items()} if isinstance(result, dict) else np.asarray(result)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("share", range(4))
def test_every_function_gives_the_same_in_tiles(vx, cle, share):
    made = MADE | {"footprint": MADE["kernel|psf"] > 0.8, "kernel": MADE["kernel|psf"]}
    names = [name for name in cle.operations() if not re.search(NO_FILTERS, name)]
    assert len(names) > 400
    for name in names[share::4]:
        vx.configure(tile=None)
        whole = call_with_samples(getattr(cle, name), name, made)
        vx.configure(tile=(4, 17, 19))
        tiled = call_with_samples(getattr(cle, name), name, made)
        if name.endswith("fft"):
            np.testing.assert_allclose(tiled, whole, atol=1e-4 * whole.max(), err_msg=name)
        else:
            np.testing.assert_equal(tiled, whole, err_msg=name)


def test_an_output_keeps_its_type_and_is_given_back(cle):
    output = cle.create(GREY.shape, np.uint8)
    assert cle.subtract_images(GREY, OTHER, output) is output
    same(output, (GREY.astype(int) - OTHER).clip(0, 255).astype("u1"))
    same(cle.multiply_image_and_scalar(GREY, output, 0.3), np.rint(FLOATS * np.float32(0.3)).astype("u1"))
    same(cle.subtract_images(GREY, OTHER), FLOATS - OTHER)
    same(cle.multiply_images(MASK, FLOATS / 3), MASK * (FLOATS / 3))


def test_a_result_does_not_follow_later_changes_of_its_inputs(cle):
    source = FLOATS.copy()
    pushed = cle.push(source)
    doubled = pushed * 2
    source[:] = 0
    pushed += 1
    same(doubled, 2 * FLOATS)
    same(pushed, FLOATS + 1)
    same(pickle.loads(pickle.dumps(doubled)), 2 * FLOATS)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "ge", "eq"])
def test_operators_are_numpy_s(cle, name):
    apply = getattr(operator, name)
    for left, right in itertools.permutations((FLOATS, OTHER[0, 0].astype("f4"), np.float32(150)), 2):
        close(apply(*(cle.push(one) if one.ndim else one for one in (left, right))), apply(left, right))


def test_totals_pass_over_nan_but_not_infinity(cle):
    assert (cle.push([1, np.nan, -3]).max(), cle.push([1, -np.inf]).min()) == (1, -np.inf)
    assert cle.full((300, 300, 30), 2**31 + 256, np.uint32).sum() == 2_700_000 * (2**31 + 256)


def test_labels_beyond_float32_are_compared_exactly(cle):
    same(cle.push(np.array([2**24 + 1, 2**24], "u4")) == 2**24 + 1, np.array([1, 0], "u1"))


KEYS = np.s_[2], np.s_[:, 5], np.s_[..., -3], np.s_[1:4, ::-2, 30:2:-5], np.s_[3, :, 4], np.s_[:, 2, 3], np.s_[1, 2, 3]
KEYS += np.s_[2:3, 4], np.s_[None, 1], ([0, 2], [1, 1], [5, 7]), GREY > 250


@pytest.mark.parametrize("key", KEYS)
def test_indexes_are_numpy_s(cle, key):
    array, expected = cle.push(GREY), GREY.copy()
    close(array[key], GREY[key], 0)
    for value in (7, OTHER[key]):
        array[key] = expected[key] = value
        same(array, expected)


@pytest.mark.parametrize("name", ["max", "min", "sum", "mean", "std", "var", "argmax", "argmin", "any"])
def test_reductions_are_numpy_s(cle, name):
    for axis, keepdims in itertools.product((None, 0, 1, -1, (0, 2))[: 4 if "arg" in name else 5], (False, True)):
        close(getattr(cle.push(GREY), name)(axis, keepdims=keepdims), getattr(GREY, name)(axis, keepdims=keepdims), 0.1)


def test_shapes_change_as_numpy_s(cle):
    for shape in itertools.permutations((1, 26, 31)):
        same(cle.push(GREY[0]).reshape(shape), GREY[0].reshape(shape))
        same(cle.push(GREY[0].reshape(shape)).squeeze().T, GREY[0].reshape(shape).squeeze().T)
    same(cle.maximum_x_projection(GREY), GREY.max(2).T)
    same(cle.circular_shift(GREY, None, 3, -2, 9), np.roll(GREY, (9, -2, 3), (0, 1, 2)))
    same(cle.unpad(cle.pad(GREY, None, 40, 31, 8, 5, True), None, 31, 26, 7, True), GREY)


def test_filters_are_scipy_s(cle):
    same(cle.top_hat_box(GREY, radius_x=3.9, radius_y=2), ndimage.white_tophat(GREY, (3, 5, 7), mode="nearest"))
    same(cle.binary_opening(MASK * 9), ndimage.grey_opening(MASK, 3, mode="nearest"))
    close(cle.gradient_y(GREY), np.gradient(FLOATS, axis=1))
    others = ndimage.maximum_filter(GREY, footprint=np.arange(27).reshape(3, 3, 3) != 13, mode="constant")
    same(cle.detect_maxima(GREY), (others < GREY).astype("u1"))
    modes = ndimage.generic_filter(
        LABELS + 1000, lambda v: np.bincount(v[v > 0].astype(int)).argmax(), 3, mode="constant"
    )
    same(cle.mode(LABELS + 1000), modes)


def test_the_hessian_is_that_of_second_differences(cle):
    padded = np.pad(FLOATS.astype(float), 1, "edge")
    hessian = np.empty((*padded.shape, 3, 3))
    for i, j in np.ndindex(3, 3):
        second = np.roll(padded, 1, i) - 2 * padded + np.roll(padded, -1, i)
        hessian[..., i, j] = second if i == j else np.gradient(np.gradient(padded, axis=i), axis=j)
    close(cle.hessian_eigenvalues(GREY), np.moveaxis(np.linalg.eigvalsh(hessian)[1:-1, 1:-1, 1:-1, ::-1], -1, 0), 0.1)


def test_a_threshold_is_the_centre_of_one_of_256_bins(cle):
    centres = np.linspace(GREY.min(), GREY.max(), 256)
    counts = np.bincount(np.floor((FLOATS - GREY.min()) * 255 / np.ptp(GREY) + 0.5).astype(int).ravel())
    same(cle.histogram(GREY), counts.astype("u4"))
    same(cle.threshold_otsu(GREY), (filters.threshold_otsu(hist=(counts, centres)) < GREY).astype("u1"))
    same(cle.threshold_yen(GREY), (filters.threshold_yen(hist=(counts, centres)) < GREY).astype("u1"))


def test_labels_that_stay_are_numbered_in_their_order(cle):
    same(cle.label(MASK), ndimage.label(MASK, BOX)[0].astype("u4"))
    sizes = np.bincount(LABELS.ravel())
    least = np.median(sizes[1:])
    same(cle.exclude_small_labels(LABELS, maximum_size=least), renumbered(LABELS * (sizes >= least)[LABELS]))
    on_sides = np.isin(LABELS, LABELS[:, :, [0, -1]])
    same(cle.exclude_labels_on_edges(LABELS, None, True, False, False), renumbered(LABELS * ~on_sides))
    same(cle.remove_small_labels([[1, 0, 1, 1]], minimum_size=3), np.array([[1, 0, 1, 1]], "u4"))


def test_statistics_are_scikit_image_s(cle):
    found = cle.statistics_of_labelled_pixels(intensity_image=GREY, label_image=LABELS)
    expected = measure.regionprops_table(LABELS, GREY, ["label", "area", "intensity_mean", "centroid", "bbox"])
    for ours, theirs in {"area": "area", "mean_intensity": "intensity_mean", "centroid_x": "centroid-2"}.items():
        close(found[ours], expected[theirs])
    close(found["bbox_max_y"], expected["bbox-4"] - 1)
    close(cle.parametric_map(LABELS, found, property="area"), np.append(0, expected["area"])[LABELS])


def test_an_image_without_labels_has_no_rows(cle):
    empty = np.zeros((5, 6), "u4")
    assert cle.centroids_of_labels(empty).shape == (3, 0)
    for statistics in (cle.labels_statistics, cle.labels_neighbors_statistics):
        assert {len(values) for values in statistics(empty).values()} == {0}


def test_transforms_have_centres_at_halves(cle):
    same(cle.rotate(GREY, angle_z=90, resize=True), np.rot90(GREY, -1, (1, 2)))
    same(cle.scale(GREY, factor_x=2, factor_z=3, resize=True), GREY.repeat(2, 2).repeat(3, 0))
    close(
        cle.translate(GREY, translate_x=1.25, interpolate=True),
        ndimage.shift(FLOATS, (0, 0, 1.25), None, 1, "grid-constant"),
    )


@pytest.mark.parametrize("order", [1, -1])
def test_the_prototype_s_keywords_mean_the_same_in_any_order(cle, order):
    def by_name(function, **named):
        return function(**dict(list(named.items())[::order]))

    same(by_name(cle.mean_intensity_map, source=GREY, label_map=LABELS), cle.mean_intensity_map(GREY, LABELS).get())
    same(by_name(cle.mask_label, source=GREY, label_map=LABELS, label_index=3), GREY * (LABELS == 3))
    same(by_name(cle.subtract_images, subtrahend=GREY, minuend=OTHER), FLOATS - OTHER)
    same(by_name(cle.statistics_of_labelled_pixels, label_image=LABELS)["label"], np.arange(1, 12))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda cle: cle.gaussian_blur(GREY, 2, 2), "needs an array for output_image"),
        (lambda cle: cle.gaussian_blur(GREY, sigma=2), "cannot take sigma"),
        (lambda cle: cle.median(GREY, connectivity="ball"), "must be 'box' or 'sphere'"),
        (lambda cle: cle.push(np.array([2**40])), "int32 cannot hold"),
        (lambda cle: cle.push(np.zeros((2, 2, 2, 2))), "up to three dimensions"),
        (lambda cle: cle.evaluate("a + x", {"a": GREY}), "x, which is not among"),
        (lambda cle: cle.scale(GREY, factor_x=0), "has no inverse"),
    ],
)
def test_a_wrong_call_names_its_cause(vx, cle, call, cause):
    with pytest.raises(vx.UsageError, match=cause):
        call(cle)


def test_a_file_goes_to_a_file_within_a_budget(vx, cle, tmp_path):
    stack = np.tile(GREY, (8, 12, 12))
    tifffile.imwrite(tmp_path / "in.tif", stack, imagej=True, resolution=(4, 4), metadata={"axes": "ZYX", "unit": "um"})
    vx.configure(memory="8M")
    cle.imsave(tmp_path / "out.tif", cle.maximum_box(cle.imread(tmp_path / "in.tif")))
    assert vx.report()["peak_host_bytes"] <= 8 << 20 < stack.nbytes
    same(tifffile.imread(tmp_path / "out.tif"), ndimage.maximum_filter(stack, 3))


def test_arrays_stay_on_the_card_between_calls(python, tmp_path):
    script = """
        import voxmill.cle as cle
        image, peaks = cle.push(np.ones((16, 128, 128), "f4")), []
        for turn in range(6):
            image = cle.maximum_box(image) + 1
            cle._table.run("_keep", image)
            kept = vx.report()
            assert image.max() == turn + 2
            for job in (kept, vx.report()):
                assert job["uploaded_bytes"] + job["downloaded_bytes"] < 10
            assert [one["steps"] for one in kept["plan"]] == ["maximum | calc"]
            peaks.append(kept["peak_device_bytes"])
        assert max(peaks) < peaks[0] + image.nbytes
    """
    python(script, env=layer(log=tmp_path / "card.log"))
    assert card_events(tmp_path / "card.log")["launches"] > 3


def test_an_image_on_the_card_is_warped_without_a_look_at_the_positions(python, tmp_path):
    script = """
        rng = np.random.default_rng(1)
        image, dx, dy = rng.normal(0, 20, (3, 4, 90, 100)).astype("f4")
        expected = vx.warp(image, dx=dx, dy=dy)
        image, dx, dy = (vx.Volume(one).keep() for one in (image, dx, dy))
        warped = image.warp(dx=dx, dy=dy).keep()
        assert vx.report()["downloaded_bytes"] < 100
        np.testing.assert_array_equal(warped.read(), expected)
    """
    python(script, env=layer(log=tmp_path / "card.log"))
    assert card_events(tmp_path / "card.log")["launches"] > 0


def test_values_are_looked_up_by_label_without_the_labels_leaving_the_card(python, tmp_path):
    script = """
        import voxmill.cle as cle
        labels, values = np.random.default_rng(2).integers(0, 50, (4, 90, 100), "u4"), np.arange(50, dtype="f4") ** 2
        looked_up = cle.replace_intensities(labels, values)
        cle._table.run("_keep", looked_up)
        assert vx.report()["downloaded_bytes"] < 100
        np.testing.assert_array_equal(cle.pull(looked_up), values[labels])
    """
    python(script, env=layer(log=tmp_path / "card.log"))
    assert card_events(tmp_path / "card.log")["launches"] > 0
