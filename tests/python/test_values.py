"""Values at the edges: sheared and unequal voxels, extreme floats, dim images, ties, and lengths too short to act."""

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from skimage import filters, segmentation

from binding import VoxmillError, read_table
from cases import assert_same_bits

SHEARED = np.array([[-2, 0.5, 0.3, 10], [0.2, 1.5, 0.9, -20], [0, 0.1, 3, 5], [0, 0, 0, 1]], np.float32).astype(float)
DIM = np.repeat(np.arange(1, 9), [7676, 29459, 6717, 2541, 759, 91, 5, 3]).reshape(1, 1, -1)


def save_nifti(path, array, matrix):
    image = nibabel.Nifti1Image(array.T, matrix)
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def two_boxes():
    labels = np.zeros((6, 7, 9), np.uint8)
    labels[1:5, 2:5, 1:6], labels[1:5, 2:5, 6:8] = 1, 2
    return labels


def test_measurements_of_a_sheared_grid_follow_its_matrix(voxmill, tmp_path):
    save_nifti(tmp_path / "in.nii", two_boxes(), SHEARED)
    voxmill("measure", "in.nii", "sizes.csv", "--image", "in.nii")
    voxmill("touching", "in.nii", "contacts.csv")
    row = read_table(tmp_path / "sizes.csv")[0]
    points = nibabel.affines.apply_affine(SHEARED, np.argwhere(two_boxes().T == 1))
    x, y, z = (SHEARED[:3, :3] * [5, 3, 4]).T
    faces = np.linalg.norm([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=1)
    axes = np.sqrt(20 * np.linalg.eigvalsh(np.cov(points.T, bias=True)))
    found = [
        row[name] for name in ("volume_mm3", "surface_area_mm2", "axis_minor_mm", "axis_middle_mm", "axis_major_mm")
    ]
    np.testing.assert_allclose(found, [abs(x @ np.cross(y, z)), 2 * faces.sum(), *axes], rtol=1e-6)
    assert row.dtype.names[-5:-2] == ("centroid_world_x_mm", "centroid_world_y_mm", "centroid_world_z_mm")
    np.testing.assert_allclose(row.tolist()[-5:-2], points.mean(0), rtol=1e-9)
    np.testing.assert_allclose(read_table(tmp_path / "contacts.csv")["contact_area_mm2"], faces[0], rtol=1e-6)


def test_a_sheared_plane_has_an_area_and_a_perimeter(voxmill, tmp_path):
    save_nifti(tmp_path / "in.nii", two_boxes()[1:2], SHEARED)
    voxmill("measure", "in.nii", "sizes.csv")
    row = read_table(tmp_path / "sizes.csv")[0]
    x, y = (SHEARED[:3, :2] * [5, 3]).T
    expected = np.linalg.norm(np.cross(x, y)), 2 * np.linalg.norm([x, y], axis=1).sum()
    np.testing.assert_allclose([row["volume_mm2"], row["surface_area_mm"]], expected, rtol=1e-6)


def test_labels_without_a_grid_take_the_image_s(voxmill, tmp_path):
    np.save(tmp_path / "labels.npy", two_boxes())
    save_nifti(tmp_path / "in.nii", two_boxes(), SHEARED)
    for name in ("labels.npy", "in.nii"):
        voxmill("measure", name, f"{name}.csv", "--image", "in.nii")
    assert (tmp_path / "labels.npy.csv").read_text() == (tmp_path / "in.nii.csv").read_text()


def test_a_label_exactly_at_a_physical_limit_is_kept(cpu):
    labels = cpu.wrap(two_boxes(), voxel_size="0.1,0.1,0.1um")
    for limit in ("min-size=0.06", "min-size=0.05 max-size=0.06"):
        np.testing.assert_array_equal(labels.apply(f"filter-labels {limit} units=physical").read(), two_boxes() == 1)


def test_each_object_of_a_mask_is_filtered_alone(cpu):
    image = np.zeros((1, 9, 9), np.uint8)
    image[0, 1:4, 1:4], image[0, 7, 7] = 9, 5
    np.testing.assert_array_equal(
        cpu.wrap(image).apply("threshold value=0 | filter-labels min-size=2").read(), image == 9
    )


def test_true_distances_are_refused_on_a_sheared_grid(voxmill, tmp_path):
    save_nifti(tmp_path / "in.nii", two_boxes(), SHEARED)
    for step in ("distance", "expand-labels radius=2"):
        assert "sheared" in voxmill("run", "in.nii", "out.npy", step, status=2).stderr
        voxmill("run", "in.nii", "out.npy", f"{step} units=voxels", "--force")


def test_labels_expand_by_true_distances(cpu):
    labels = np.zeros((9, 20, 20), np.uint8)
    labels[4, 9, 9] = 3
    volume = cpu.wrap(labels, voxel_size="0.5,0.5,1.5um")
    true, counted = (segmentation.expand_labels(labels, 7, spacing) for spacing in ((3, 1, 1), 1))
    for words, expected in (("7", true), ("3.5um", true), ("7 units=voxels", counted), ("7,7,7", counted)):
        np.testing.assert_array_equal(volume.apply(f"expand-labels radius={words}").read(), expected, words)


@pytest.mark.parametrize("shape", [(300_000, 1, 1), (1, 300_000, 1), (70_000, 2, 3)])
def test_distances_along_one_long_line_need_little_memory(voxmill, tmp_path, shape):
    mask = (np.random.default_rng(1).random(shape) > 0.001).astype(np.uint8)
    np.save(tmp_path / "in.npy", mask)
    voxmill("distance", "in.npy", "out.npy", "--memory", "4M", "--threads", 2, "--voxel-size", "1,2,2.5um")
    expected = ndimage.distance_transform_edt(mask, (2.5, 2, 1))
    np.testing.assert_allclose(np.load(tmp_path / "out.npy").reshape(shape), expected, rtol=3e-7)


@pytest.mark.parametrize(
    "step",
    [
        "median radius=0.3um",
        "maximum radius=0.3,0.4,0.9um",
        "pad width=100nm",
        "local-maxima radius=0.2um",
        "gaussian sigma=2nm",
        "gaussian fwhm=0.25um",
        "expand-labels radius=0.9um",
    ],
)
def test_a_length_that_rounds_to_nothing_is_refused(cpu, step):
    with pytest.raises(VoxmillError, match="rounds to nothing") as refusal:
        cpu.wrap(two_boxes(), voxel_size="1,1,2um").apply(step)
    assert refusal.value.status == 2


def test_a_length_may_round_to_nothing_along_some_axes_or_be_zero(cpu):
    volume = cpu.wrap(two_boxes(), voxel_size="1,1,2um")
    np.testing.assert_array_equal(volume.apply("maximum radius=0um").read(), two_boxes())
    np.testing.assert_array_equal(
        volume.apply("maximum radius=0.6um").read(), ndimage.maximum_filter(two_boxes(), (1, 3, 3))
    )
    with pytest.raises(VoxmillError, match="rounds to nothing"):
        cpu.wrap(two_boxes()[:1], voxel_size="1,1,0.1um").apply("maximum radius=0.3um")


@pytest.mark.parametrize("method", ["otsu", "yen", "li", "triangle", "isodata", "mean"])
def test_a_dim_image_has_one_mask_however_it_is_stored(cpu, method):
    expected = getattr(filters, f"threshold_{method}")(DIM) < DIM
    stored = DIM.astype("u1"), DIM.astype("u2"), (DIM - 5).astype("i2"), (DIM * 100_000).astype("i4")
    floats = DIM.astype("f4"), (DIM / 255).astype("f4")
    # The triangle depends on the bins, and only the integers of small span have one for each value.
    for image in stored[:3] if method == "triangle" else stored + floats:
        np.testing.assert_array_equal(cpu.wrap(image).apply(f"threshold method={method}").read(), expected, image.dtype)


def test_a_hot_voxel_does_not_spoil_otsu_s_threshold_of_a_dim_image(cpu):
    rng = np.random.default_rng(6)
    image = rng.normal(np.where(rng.random((10, 400, 400)) < 0.3, 330, 200), 12).astype(np.uint16)
    image[0, 0, 0] = 65535
    expected = image > filters.threshold_otsu(image)
    assert (cpu.wrap(image).apply("threshold").read() != expected).mean() < 1e-4
    assert not any("outliers" in notice for notice in cpu.notices)


def test_voronoi_otsu_masks_a_dim_image_as_threshold_does(cpu):
    image = np.random.default_rng(2).permutation(DIM.ravel())[:46_000].reshape(1, 200, 230).astype(np.uint8)
    labels = cpu.wrap(image).apply("voronoi-otsu spot-sigma=1 outline-sigma=0").read()
    assert image[labels > 0].min() == filters.threshold_otsu(image) + 1


@pytest.mark.parametrize("power", [-100, -83, 66, 100])
@pytest.mark.parametrize(
    "step",
    [
        "sobel",
        "gradient-magnitude",
        "gradient-magnitude sigma=1",
        "project method=std",
        "project method=std axis=x",
        "hessian",
        "calc expr=hypot(a,2*a)",
    ],
)
def test_very_small_and_very_large_values_only_scale_the_result(cpu, step, power):
    image = np.random.default_rng(3).normal(size=(6, 7, 40)).astype(np.float32)
    expected = np.ldexp(cpu.wrap(image).apply(step).read(), power)
    result = cpu.wrap(np.ldexp(image, power)).apply(step).read()
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-7 * np.abs(expected).max())


@pytest.mark.parametrize("power", [-83, 66])
@pytest.mark.parametrize("step", ["frangi sigmas=1", "normalize", "normalize method=z-score", "threshold"])
def test_very_small_and_very_large_values_change_no_relative_result(cpu, step, power):
    image = np.random.default_rng(4).normal(size=(6, 7, 40)).astype(np.float32)
    assert_same_bits(cpu.wrap(np.ldexp(image, power)).apply(step).read(), cpu.wrap(image).apply(step).read(), step)


def test_deviations_of_extreme_lines_are_numpy_s_on_every_device(cpu, opencl):
    image = np.random.default_rng(5).normal(size=(5000, 1, 6)) * [1e-40, 1e-25, 1, 1e20, 5e37, 0]
    image = image.astype(np.float32)
    result = cpu.wrap(image).apply("project method=std").read()
    np.testing.assert_allclose(result.ravel(), image.astype(float).std(0).ravel(), rtol=2e-7, atol=2e-45)
    assert_same_bits(opencl.wrap(image).apply("project method=std").read(), result, "on OpenCL")


def test_an_oval_has_one_seed_at_any_angle_and_in_any_tiles(cpu):
    y, x = np.indices((41, 41)) - 20.0
    turns = [(np.cos(angle), np.sin(angle)) for angle in np.radians(range(0, 90, 5))]
    ovals = [((c * x + s * y - c / 2) / 14) ** 2 + ((c * y - s * x + s / 2) / 8) ** 2 < 1 for c, s in turns]
    depths = cpu.wrap(np.array([ndimage.distance_transform_edt(oval) for oval in ovals], np.float32))
    for tile in (None, "7,5,4"):
        cpu.configure(tile=tile)
        assert depths.apply("local-maxima radius=10,10,0 min-height=1").read().sum((1, 2)).tolist() == [1] * 18


def test_equal_peaks_further_apart_than_the_radius_each_have_a_seed(cpu):
    image = np.zeros((9, 9, 9), np.uint8)
    image[1, 5, 5] = image[5, 1, 1] = 7
    assert [cpu.wrap(image).apply(f"local-maxima radius={radius}").read().sum() for radius in (3, 4)] == [2, 1]


@pytest.mark.parametrize("depth", [2, 4, 20])
def test_derivatives_are_right_where_a_sigma_with_a_unit_is_narrow(cpu, depth):
    z = np.arange(21, dtype=np.float32)[:, None, None] + np.zeros((30, 30), np.float32)
    parabola = cpu.wrap(50 + z**2, voxel_size=f"0.1,0.1,{depth / 2}um")
    for step, expected in (("laplacian-of-gaussian", 2), ("hessian", 2), ("gradient-magnitude", 20)):
        np.testing.assert_allclose(parabola.apply(f"{step} sigma=0.5um").read()[10, 15, 15], expected, rtol=0.01)
    assert not cpu.notices


def test_labels_that_an_extreme_voxel_drowns_are_counted(cpu):
    image = np.ones(two_boxes().shape, np.float32)
    for extreme, warned in ((1e6, False), (-3e38, True)):
        image[0, 0, 0] = extreme
        cpu.apply("measure", cpu.wrap(two_boxes()), cpu.wrap(image), image="@1").read()
        assert any("values of 2 labels" in notice for notice in cpu.notices) == warned
