"""CLIJ2's commands, through the library's own call."""

import numpy as np
import pytest
from scipy import ndimage, spatial

from binding import Volume, VoxmillError
from clij import apply, commands_of
from clij_samples import arguments_of, images

MADE = images(7)
GREY, OTHER, LABELS = MADE["source|first|original|result"], MADE["second"], MADE["labels"]
POINTS, DISTANCES = MADE["list"], MADE["distances"]


@pytest.fixture
def clij(cpu):
    """Gives a command's one result, or a list of them. Destinations after the arguments are new."""
    commands = commands_of(cpu)

    def run(name, *arguments):
        roles = [one["role"] for one in commands[name]]
        made = apply(cpu, name, roles, list(arguments))
        results = [one.read() if isinstance(one, Volume) else one for one in made]
        return results[0] if len(results) == 1 else results

    return run


def same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("depth", [1, 7])
@pytest.mark.parametrize("share", range(4))
def test_every_command_gives_the_same_in_tiles(cpu, clij, depth, share):
    made = images(depth)
    for name, parameters in [one for one in commands_of(cpu).items() if not one[0].startswith("cle.")][share::4]:
        if depth == 1 and ("Bounded" in name or name in ("reduceStack", "equalizeMeanIntensitiesOfSlices")):
            continue
        arguments = arguments_of(name, parameters, made)
        cpu.configure(tile=None)
        whole = clij(name, *arguments)
        cpu.configure(tile="19,17,4")
        tiled = clij(name, *arguments)
        if name.endswith(("FFT", "Deconvolution")):
            np.testing.assert_allclose(tiled, whole, atol=1e-4 * whole.max(), err_msg=name)
        elif name.startswith("statistics"):
            assert tiled.tobytes() == whole.tobytes(), name
        else:
            np.testing.assert_equal(tiled, whole, err_msg=name)


def test_a_new_destination_has_the_first_image_s_type_and_a_store_clamps_and_truncates(clij):
    same(clij("subtractImages", GREY, OTHER), (GREY.astype(int) - OTHER).clip(0).astype("u2"))
    same(clij("multiplyImageAndScalar", GREY, None, 299.5), (GREY * np.float32(299.5)).clip(0, 65535).astype("u2"))
    same(clij("divideImages", GREY, OTHER), GREY.astype("f4") / OTHER)


def test_a_destination_that_exists_keeps_its_size_and_type(clij):
    before = np.zeros((2, 30, 5), "f4")
    expected = np.pad(GREY.astype("f4") - OTHER, ((0, 0), (0, 4), (0, 0)), "edge")[:2, :, :5]
    same(clij("subtractImages", GREY, OTHER, before), expected)


def test_reads_beyond_an_edge_take_the_nearest_voxel_and_writes_are_dropped(clij):
    same(clij("crop3D", GREY, None, -2, 24, 1, 5, 4, 2), np.pad(GREY, 2, "edge")[3:5, 26:30, :5])
    expected = OTHER.copy()
    expected[5:, :23, 30:] = GREY[:2, 3:, :1]
    same(clij("paste3D", GREY, OTHER, 30, -3, 5), expected)


@pytest.mark.parametrize("memory", [None, "16M"])
def test_many_pastes_leave_the_earlier_images_as_they_were(cpu, memory):
    cpu.configure(memory=memory)
    rng = np.random.default_rng(0)
    roles = ["image", "destination", *["number"] * 3]
    expected = np.zeros((40, 300, 310), "u2")
    (image,) = apply(cpu, "create3D", ["destination", *["number"] * 4], [None, 310, 300, 40, 16])
    history = []
    for step in range(30):
        patch = rng.uniform(-50, 900, (9, 290, 290)).astype("f4")
        z, y, x = rng.integers(0, 39, 3).tolist()
        (image,) = apply(cpu, "paste3D", roles, [patch, image, x, y, z])
        place = expected[z : z + 9, y : y + 290, x : x + 290]
        place[:] = patch.clip(0)[tuple(map(slice, place.shape))]
        history += [(image, expected.copy())] if step % 9 == 2 else []
    for image, expected in history:
        same(image.read(), expected)


def test_filters_take_whole_radii(clij):
    same(clij("topHatBox", GREY, None, 3.9, 2, 1), ndimage.white_tophat(GREY, (3, 5, 7), mode="nearest"))
    same(clij("median3DBox", GREY, None, 1, 2, 0), ndimage.median_filter(GREY, (1, 5, 3), mode="nearest"))
    slopes = [ndimage.sobel(GREY.astype("f4"), axis, mode="nearest") for axis in range(3)]
    np.testing.assert_allclose(clij("tenengrad", GREY), np.square(slopes).sum(0), 1e-6)


def test_distances_count_erosions_by_diamond_and_box(clij):
    inside, expected = np.pad(np.ones((9, 12, 15), bool), 1), 0
    found = clij("distanceMap", inside.astype("u1"))
    for step in range(8):
        expected = expected + inside.astype("f4")
        inside = ndimage.binary_erosion(inside, ndimage.generate_binary_structure(3, 3 if step % 2 else 1))
    same(found, expected)


def test_labels_that_stay_are_numbered_from_one(clij):
    sizes = np.bincount(LABELS.astype(int).ravel())
    least = np.median(sizes[1:])
    stays = (sizes >= least) & (np.arange(len(sizes)) > 0)
    expected = (np.cumsum(stays) * stays)[LABELS.astype(int)].astype("f4")
    same(clij("excludeLabelsOutsideSizeRange", LABELS, None, least, 1e9), expected)


def test_the_surface_is_the_labels_with_none_behind_them(clij):
    labels = np.zeros((1, 21, 21), "u1")
    labels[0, 9:12, 12:15], labels[0, 9:12, 17:20], labels[0, 2:5, 9:12] = 1, 2, 3
    same(clij("labelSurface", labels, None, 0.48, 0.48, 0), np.array([0, 0, 1, 2], "u1")[labels])


def test_statistics_have_a_row_for_an_absent_label(clij):
    labels = np.where(LABELS == 4, 0, LABELS).astype("f4")
    rows = clij("statisticsOfLabelledPixels", GREY, labels)
    assert len(rows.dtype.names) == 36 and rows["IDENTIFIER"].tolist() == list(range(1, 12))
    assert rows["PIXEL_COUNT"].tolist() == np.bincount(labels.astype(int).ravel())[1:].tolist()
    assert np.isnan(clij("centroidsOfLabels", labels)).sum((0, 1)).tolist() == [0, 0, 0, 3, *[0] * 7]
    places = np.argwhere(labels == 7)
    farthest = np.linalg.norm(places - places.mean(0), axis=1).max()
    assert rows["MAX_DISTANCE_TO_CENTROID"][6] == pytest.approx(farthest, 1e-6)


def test_lists_and_matrices_of_labels(clij):
    np.testing.assert_allclose(clij("centroidsOfLabels", LABELS), POINTS, 1e-6)
    np.testing.assert_allclose(clij("generateDistanceMatrix", POINTS, POINTS), DISTANCES, 1e-5)
    same(clij("generateTouchMatrix", LABELS), MADE["touches"])
    lengths, indices = clij("nClosestDistances", DISTANCES, None, None, 3)
    same(lengths, np.sort(DISTANCES, 1)[:, :3])
    same(indices, np.argsort(DISTANCES, 1, kind="stable")[:, :3].astype("f4"))


@pytest.mark.parametrize("count", [0, 2])
def test_a_map_of_the_nearest_takes_in_those_to_which_a_label_is_near(clij, count):
    near = np.zeros((11, 11), bool)
    np.put_along_axis(near, spatial.KDTree(POINTS[0].T).query(POINTS[0].T, [*range(1, count + 2)])[1], True, 1)
    values = MADE["values"].ravel()[1:]
    expected = np.append(0, [values[row].mean() for row in near | near.T])[LABELS.astype(int)]
    np.testing.assert_allclose(clij("meanOfNNearestNeighborsMap", MADE["map"], LABELS, None, count), expected, 1e-6)


def test_a_mesh_has_no_far_ends(clij):
    points, touches = np.array([[[1, 5], [2, 2]]], "f4"), np.zeros((1, 3, 3), "f4")
    touches[0, 2, 1] = 9
    expected = np.zeros((1, 4, 7), "u1")
    expected[0, 2, 1:5] = 9
    same(clij("touchMatrixToMesh", points, touches, np.zeros_like(expected)), expected)


def test_a_histogram_s_last_bin_starts_at_the_greatest_value(clij):
    bins = (GREY - GREY.min()).astype("f4") * 9 // np.ptp(GREY)
    same(clij("histogram", GREY, None, 10, 0, 0, 1).ravel(), np.bincount(bins.astype(int).ravel()).astype("f4"))


def test_geometry(clij):
    same(clij("translate3D", GREY, None, 2, 0, -1), np.pad(GREY, ((1, 0), (0, 0), (0, 2)))[:-1, :, 2:])
    same(clij("rotateRight", GREY), np.rot90(GREY, -1, (1, 2)))
    same(clij("stackToTiles", GREY, None, 3, 2)[0], np.block([[*GREY[:3]], [*GREY[3:6]]]))


def test_a_resampled_mask_brings_no_advice_about_voxmill_s_own_operations(cpu, clij):
    assert len(np.unique(clij("rotate2D", MADE["objects"] * 255, None, 30, 1))) > 2
    assert not cpu.notices


@pytest.mark.parametrize(
    ("name", "roles", "arguments", "cause"),
    [
        ("_totals", [], [], "does not have the command"),
        ("copy", ["image"], [GREY], "takes 2 values"),
        ("copy", ["image", "destination"], [], "source is missing"),
        ("copy", ["image", "destination"], [GREY.astype("f8")], "float32 or integers of up to 32 bits"),
        ("create2D", ["destination", *["number"] * 3], [None, 0, 4, 8], "0 voxels along x"),
        ("automaticThreshold", ["image", "destination", "text"], [GREY, None, "Otsu | flip"], "there is no method"),
        ("dilateLabels", ["image", "destination", "number"], [LABELS, None, 1e9], "the limit is"),
    ],
)
def test_refusals(cpu, name, roles, arguments, cause):
    with pytest.raises(VoxmillError, match=cause):
        apply(cpu, name, roles, arguments)


def test_the_median_touch_portion_counts_the_background_as_a_neighbour(clij):
    labels = np.array([[1, 1, 1, 1], [2, 2, 2, 3], [0, 0, 0, 3]], "f4")
    # The faces of 0 are 3 with 2 and 1 with 3; of 1, 3 and 1; of 2, 3, 3 and 1; and of 3, 1 with each.
    portions = np.array([3 / 4, 3 / 4, 3 / 7, 1 / 3])
    np.testing.assert_allclose(clij("medianTouchPortionMap", labels).squeeze(), portions[labels.astype(int)], 1e-6)
