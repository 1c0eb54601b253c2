"""Geometry beyond the harnesses: places in the world, chains, matrix files, warnings and large sizes."""

import json

import nibabel
import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from binding import VoxmillError
from cases import assert_same_bits, samples
from families import geometry

OBLIQUE = np.eye(4)
OBLIQUE[:3, :3] = Rotation.from_euler("xyz", [20, -35, 50], degrees=True).as_matrix() @ np.diag([-0.8, 1, 2.5])
OBLIQUE[:3, 3] = 12, -7, 30
SLOPE = np.array([0.7, -1.1, 0.4])


def noise(*shape, dtype="f4"):
    return np.random.default_rng(shape).uniform(0, 200, shape).astype(dtype)


def ramp(matrix, size):
    """A linear function of the world, in nibabel's order x, y, z."""
    return nibabel.affines.apply_affine(matrix, np.moveaxis(np.indices(size), 0, -1)) @ SLOPE + 500


def save(path, values, matrix, unit="mm"):
    image = nibabel.Nifti1Image(values.astype("f4"), matrix)
    image.set_qform(matrix, 1)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)


def assert_in_place(path, tolerance=2e-3):
    """The middle of the image still holds the ramp, by both of its matrices."""
    image = nibabel.load(path)
    middle = tuple(slice(side // 2 - 1, side // 2 + 2) if side > 2 else slice(None) for side in image.shape)
    assert np.abs(image.get_fdata() - ramp(image.affine, image.shape))[middle].max() < tolerance
    np.testing.assert_allclose(image.get_qform(), image.get_sform(), atol=1e-3)
    np.testing.assert_allclose(image.header.get_zooms(), nibabel.affines.voxel_sizes(image.affine), rtol=1e-5)


@pytest.mark.parametrize(
    "chain",
    [
        "crop region=3:20,5:,:19",
        "flip axis=x,z | crop region=3:20,5:,:19",
        "pad before=1,2,3 after=4,0,1",
        "transpose order=z,x,y",
        "resample scale=0.5,1.3,2",
        "resample isotropic=yes interpolation=cubic",
        "rotate angle=25 axis=x expand=yes",
        "rotate angle=-70 axis=y",
        "project method=mean axis=y",
    ],
)
def test_voxels_keep_their_place_in_the_world(voxmill, tmp_path, chain):
    save(tmp_path / "in.nii", ramp(OBLIQUE, (40, 36, 24)), OBLIQUE)
    voxmill("run", "in.nii", "out.nii", chain)
    assert_in_place(tmp_path / "out.nii")


def test_like_matches_grids_of_other_orientations_and_units(voxmill, tmp_path):
    save(tmp_path / "in.nii.gz", ramp(OBLIQUE, (40, 36, 24)), OBLIQUE)
    grid = np.diag([900.0, -1100, 1000, 1])
    grid[:3, 3] = 1000 * nibabel.affines.apply_affine(OBLIQUE, (20, 18, 12)) - grid[:3, :3] @ (4, 5, 3)
    save(tmp_path / "grid.nii", np.zeros((9, 10, 7)), grid, "micron")
    voxmill("resample", "in.nii.gz", "out.nii.gz", "--like", "grid.nii")
    result = nibabel.load(tmp_path / "out.nii.gz")
    np.testing.assert_allclose(result.affine, grid, rtol=1e-6)
    in_mm = np.diag([1e-3, 1e-3, 1e-3, 1]) @ grid
    np.testing.assert_allclose(result.get_fdata(), ramp(in_mm, result.shape), atol=2e-3)

    move = nibabel.affines.from_matvec(np.eye(3) + 0.01, (1, -2, 0.5))
    np.savetxt(tmp_path / "move.txt", np.linalg.inv(move))
    voxmill("affine", "in.nii.gz", "moved.nii", "--like", "grid.nii", "--transform", "move.txt", "--invert")
    moved = nibabel.load(tmp_path / "moved.nii").get_fdata()
    np.testing.assert_allclose(moved, ramp(move @ in_mm, result.shape), atol=2e-3)


def test_like_undoes_flips_and_transposes_exactly(voxmill, tmp_path):
    save(tmp_path / "in.nii", noise(11, 9, 7), OBLIQUE)
    voxmill("run", "in.nii", "out.nii", "flip axis=y | transpose order=z,x,y | pad width=2 | resample like=in.nii")
    voxmill("compare", "in.nii", "out.nii")


def test_like_says_what_it_assumes_of_images_with_no_place(cpu):
    image = noise(4, 6, 8)
    halves = image.repeat(2, 0).repeat(2, 1).repeat(2, 2)
    coarse, fine = cpu.wrap(image, voxel_size="1um"), cpu.wrap(halves[:5], voxel_size="500nm")
    assert_same_bits(cpu.apply("resample", coarse, fine, like="@1", interpolation="nearest").read(), halves[:5], "size")
    assert "one corner" in cpu.notices[-1]
    result = cpu.apply("resample", coarse, cpu.wrap(halves), like="@1", interpolation="nearest")
    assert_same_bits(result.read(), halves, "field")
    assert "same field" in cpu.notices[-1]


def test_rotation_turns_as_scipy_and_numpy_do(cpu):
    image = noise(6, 20, 30)
    assert_same_bits(cpu.wrap(image).apply("rotate angle=90 expand=yes").read(), np.rot90(image, 1, (1, 2)), "90")
    expected = ndimage.rotate(image, 30, (1, 2), order=3, mode="grid-constant")
    result = cpu.wrap(image).apply("rotate angle=30 expand=yes interpolation=cubic").read()
    np.testing.assert_allclose(result, expected, atol=3e-4)


@pytest.mark.parametrize("options", [(), ("--rotate",)])
def test_deskew_makes_a_scanned_ball_round(voxmill, cpu, tmp_path, options):
    z, y, x = np.indices((60, 70, 40)) - np.reshape([30, 35, 20], (3, 1, 1, 1))
    angle = np.radians(31.8)
    squares = (0.1 * x) ** 2 + (0.1 * y + 0.2 * z * np.cos(angle)) ** 2 + (0.2 * z * np.sin(angle)) ** 2
    np.save(tmp_path / "raw.npy", np.exp(-squares / (2 * 0.5**2)).astype("f4"))
    voxmill("deskew", "raw.npy", "out.nii", "--angle", 31.8, "--voxel-size", "0.1,0.1,0.2um", *options)
    ball = nibabel.load(tmp_path / "out.nii")
    points = np.indices(ball.shape).reshape(3, -1) * np.reshape(ball.header.get_zooms(), (3, 1))
    np.testing.assert_allclose(np.cov(points, aweights=ball.get_fdata().ravel()), 0.25 * np.eye(3), atol=0.012)
    expected = geometry.deskew(np.load(tmp_path / "raw.npy"), 31.8, "y", "yes" if options else "no", "linear", 2)
    np.testing.assert_allclose(ball.get_fdata().T, expected, atol=1e-6)


def test_positions_stay_accurate_on_long_axes(cpu):
    image = (np.arange(300_001) % 3).astype("u1").reshape(1, 1, -1)
    result = cpu.wrap(image).apply("resample scale=1.37,1,1").read().ravel()
    positions = (np.arange(result.size) + 0.5) * image.size / result.size - 0.5
    assert np.abs(result - np.interp(positions, np.arange(image.size), image.ravel())).max() < 3e-7


def test_nan_does_not_spread_from_whole_positions_or_far_with_a_cubic(cpu):
    image = noise(1, 60, 60)
    image[0, 30, 30] = np.nan
    assert np.isnan(cpu.wrap(image).apply("rotate angle=180").read()).sum() == 1
    spoiled = np.argwhere(np.isnan(cpu.wrap(image).apply("resample scale=2 interpolation=cubic").read()[0]))
    assert 0 < np.abs((spoiled + 0.5) / 2 - 30.5).max() <= 16


CHAINS = [
    "flip axis=x | gaussian sigma=1.5 | rotate angle=20 axis=y",
    "gaussian sigma=1 | crop region=5:40,3:,2:17 | pad width=30,2,1 border=mirror | transpose | maximum radius=1",
    "resample scale=0.6 interpolation=cubic | deskew angle=30 rotate=yes | project method=std | threshold",
    "minimum radius=1 | select channel=1 time=1:3 | project axis=x method=argmax",
    "threshold | select time=2 | flip axis=z",
]


@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_equals_its_steps_under_any_budget(voxmill, cpu, tmp_path, chain):
    image = noise(3, 2, 20, 37, 45, dtype="u2")
    stepwise = image
    for step in chain.split("|"):
        volume = cpu.wrap(stepwise).apply(step)
        stepwise = volume.read().reshape(volume.size[::-1])
    cpu.wrap(image).write(tmp_path / "in.nii.gz")
    for limits in ((), ("--tile", "13,7,4"), ("--device-memory", "400K")):
        voxmill("run", "in.nii.gz", "out.nii.gz", chain, "--force", *limits)
        assert_same_bits(cpu.open(tmp_path / "out.nii.gz").read(), stepwise, limits)


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("axis", "ct")
def test_selected_frames_are_stacked_in_another_order(request, tmp_path, device, axis):
    context = request.getfixturevalue(device)
    image = noise(4, 4, 9, 20, 30, dtype="u2")
    context.wrap(image).write(tmp_path / "in.nii.gz")
    name, along = ("channel", 1) if axis == "c" else ("time", 0)
    for source in (context.open(tmp_path / "in.nii.gz"), context.wrap(image).apply("flip axis=y | flip axis=y")):
        parts = [source.apply(f"select {name}={frames}") for frames in ("3", "0:2", "2")]
        stacked = context.apply("stack", *parts, c="@2", axis=axis)
        for budget in (None, "48K"):
            context.configure(device_memory=budget)
            assert_same_bits(stacked.read(), image.take([3, 0, 1, 2], along), budget)


def test_time_points_are_reordered_after_a_reduction_in_small_batches(cpu):
    mask = cpu.wrap(noise(6, 1, 9, 20, 30)).apply("gaussian sigma=1 | threshold")
    expected = np.roll(mask.read(), 2, 0)
    cpu.configure(device_memory="64K")
    rolled = cpu.apply("stack", mask.apply("select time=4:"), mask.apply("select time=:4"), axis="t")
    assert_same_bits(rolled.read(), expected, "rolled")


def test_stack_reads_each_input_once(cpu, tmp_path):
    np.save(tmp_path / "in.npy", noise(16, 64, 64))
    cpu.apply("stack", *(cpu.open(tmp_path / "in.npy") for _ in range(2))).read()
    assert cpu.report()["read_bytes"] < 2.01 * 16 * 64 * 64 * 4


def test_stack_repeats_a_single_frame_and_widens(cpu):
    series, still = noise(3, 1, 2, 4, 5), noise(2, 4, 5, dtype="u2")
    expected = np.concatenate([series, np.broadcast_to(still, series.shape)], 1)
    assert_same_bits(cpu.apply("stack", cpu.wrap(series), cpu.wrap(still)).read(), expected, "stack")
    with pytest.raises(VoxmillError, match="float32, uint32, and no type"):
        cpu.apply("stack", cpu.wrap(series), cpu.wrap(still.astype("u4")))
    with pytest.raises(VoxmillError, match="agree along y"):
        cpu.apply("stack", cpu.wrap(series), cpu.wrap(still[:, 1:]))
    with pytest.raises(VoxmillError, match="at 1 mm, but the array is 5x4x2 at 1 um"):
        cpu.apply("stack", cpu.wrap(still, voxel_size="1um"), cpu.wrap(still, voxel_size="1mm"))


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize("case", geometry.PARTS, ids=lambda case: case.operation)
def test_parts_of_sources_and_of_results_are_slices(request, device, case):
    context = request.getfixturevalue(device)
    for sample in samples(case, 21):
        context.configure(tile=None)
        assert_same_bits(sample.apply(context).read(), sample.expected(), sample)
        words = {name: ",".join(np.atleast_1d(value)) for name, value in sample.parameters.items()}
        part = context.apply(case.operation, context.wrap(sample.images[0]).apply("pad width=0"), **words)
        context.configure(tile=",".join(str(side // 2 + 1) for side in part.size[:3]))
        assert_same_bits(part.read(), sample.expected(), sample)


def test_parts_of_a_file_keep_any_type(voxmill, cpu, tmp_path):
    image = noise(3, 2, 4, 5, 6, dtype="f8")
    cpu.wrap(image).write(tmp_path / "in.nii")
    done = voxmill("select", "in.nii", "a.nii", "--channel", 1, "--time", "1:", "--region", "1:,:,:")
    voxmill("crop", "a.nii", "b.nii", "--region", "1:3,2:")
    assert "warning" not in done.stderr
    assert_same_bits(cpu.open(tmp_path / "b.nii").read(), image[1:, 1:, :, 2:, 2:4], "part")


def test_masks_are_not_interpolated_unasked(cpu):
    mask = cpu.wrap(noise(4, 9, 9)).apply("threshold value=100")
    assert set(mask.apply("rotate angle=10").read().flat) == {0, 1}
    assert not cpu.notices
    mask.apply("rotate angle=10 interpolation=linear")
    assert "a mask" in cpu.notices[-1]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize(
    "chain",
    [
        "rotate angle=10 interpolation=linear",
        "resample scale=0.5 interpolation=linear",
        "resample scale=2 interpolation=cubic",
    ],
)
def test_interpolating_two_values_is_warned_of(request, device, chain):
    context = request.getfixturevalue(device)
    context.configure(tile="8,8,2")
    image = np.where(noise(4, 16, 16) > 100, 1, 255).astype("u2")
    context.wrap(image).apply(chain).read()
    assert ["only two values" in notice for notice in context.notices] == [True]
    image[3, 9, 9] = 7
    context.wrap(image).apply(chain).read()
    assert len(context.notices) == 1


def test_projections_do_not_overflow_or_lose_small_values(cpu):
    pair = cpu.wrap(np.full((2, 1, 1), 40000, "u2"))
    assert pair.apply("project method=mean").read().item() == 40000
    assert pair.apply("project method=sum").read().item() == 80000
    deep = cpu.wrap(np.full((65537, 1, 1), 65535, "u2"))
    assert deep.apply("project method=sum").read().item() == 2**32 - 1
    assert deep.apply("pad after=0,0,1 border=nearest | project method=sum").read().item() == np.float32(65538 * 65535)
    cancelling = cpu.wrap(np.array([1e8, 1, -1e8, np.nan], "f4").reshape(-1, 1, 1))
    assert cancelling.apply("project method=sum").read().item() == 1
    steady = cpu.wrap(np.array([4e9, 4e9 + 2], "u4").reshape(-1, 1, 1))
    assert steady.apply("project method=std").read().item() == 1
    assert cpu.wrap(np.array([1, np.inf], "f4").reshape(-1, 1, 1)).apply("project method=mean").read().item() == np.inf


@pytest.mark.parametrize(
    "text",
    [
        "1 0 0 2\n0 1 0 -1\n0 0 1 0",
        "\ufeff1,0,0,2\r\n0,1,0,-1\r\n0,0,1,0\r\n0,0,0,1\r\n,,,\r\n",
        "# shift\n\n1.0e+00\t0\t0\t+2.\n 0 1 0 -10E-1 % y\n\n0 0 1 -0 // z\n",
        '"1";"0";"0";"2"\r"0";"1";"0";"-1"\r"0";"0";"1";"0"\r',
        "[[ 1.  0.  0.  2.]\n [ 0.  1.  0. -1.]\n [ 0.  0.  1.  0.]\n [ 0.  0.  0.  1.]]\n",
    ],
)
def test_matrices_are_read_as_people_save_them(cpu, tmp_path, text):
    image = noise(3, 5, 7)
    (tmp_path / "m.txt").write_bytes(text.encode())
    result = cpu.apply("affine", cpu.wrap(image), transform=tmp_path / "m.txt").read()
    assert_same_bits(result, ndimage.shift(image, (0, 1, -2), order=0), text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"", "has 0 rows"),
        (b"1 0 0 0\r\n\r\n0 1 0\r\n", "line 3: it has 3 numbers"),
        (b"1,0,0,2,5\n", "line 1: it has 5 numbers"),
        (b"#Insight Transform File V1.0\nTransform: Affine", "must hold one AffineTransform"),
        (b"1 0 0 nan\n", "line 1: column 4 is 'nan'"),
        (b"1 0 0 0\n0 1 0 0\n0 0 1 0\n5 6 7 1\n", "line 4: the last row is 5 6 7 1"),
        (b"1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n1 0 0 0", "line 5: it is a fifth row"),
        (b"#DIV/0!,0,0,0\n0,1,0,0\n0,0,1,0\n0,0,0,1\n", "line 1: column 1 is '#DIV/0!'"),
        (b"0,1,0,0\n0,0,1,0\n0,0,0,1\n", "one is missing"),
        ("1 0 0 0".encode("utf-16-le"), "UTF-16"),
        (b" " * 70_000, "64 KiB"),
        (b"1 2 3 0\n2 4 6 0\n0 0 1 0\n", "singular"),
        (b"1 0 0 1e300\n0 1 0 0\n0 0 1 0\n", "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_matrix_is_refused_with_its_cause(voxmill, tmp_path, text, cause):
    np.save(tmp_path / "in.npy", noise(3, 5, 7))
    (tmp_path / "m.txt").write_bytes(text)
    assert cause in voxmill("affine", "in.npy", "out.npy", "--transform", "m.txt", "--invert", status=3).stderr


def test_a_result_wholly_outside_the_input_is_warned_of(cpu, tmp_path):
    (tmp_path / "m.txt").write_text("1 0 0 500\n0 1 0 0\n0 0 1 0\n")
    assert not cpu.apply("affine", cpu.wrap(noise(3, 5, 7)), transform=tmp_path / "m.txt").read().any()
    assert "wholly outside" in cpu.notices[-1]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("select", "needs channel or time"),
        ("select channel=1", "from 0 to 0"),
        ("crop region=0:99,:", "from 1 to 7"),
        ("pad", "needs width"),
        ("pad width=500000000", "an axis must have"),
        ("flip axis=x,x", "x, y or z"),
        ("transpose order=xy", "once each"),
        ("resample scale=2 isotropic=yes", "just one of"),
        ("resample scale=0", "must be from"),
        ("resample isotropic=yes", "needs the voxel size"),
        ("rotate angle=5 axis=x", "about z only"),
        ("deskew angle=30", "needs a stack"),
    ],
)
def test_mistakes_are_refused_with_their_cause(cpu, step, cause):
    with pytest.raises(VoxmillError, match=cause):
        cpu.wrap(noise(1, 5, 7)).apply(step)


def test_one_plane_stays_one_plane(cpu):
    plane = cpu.wrap(noise(1, 5, 7))
    assert plane.apply("pad width=2 | resample scale=2").shape == (1, 18, 22)
    assert plane.apply("pad width=0,0,2").shape == (5, 5, 7)


@pytest.mark.large
def test_a_deskew_past_two_billion_voxels_is_complete(voxmill, tmp_path):
    raw = noise(1500, 16, 500, dtype="u1")
    np.save(tmp_path / "raw.npy", raw)
    voxmill("deskew", "raw.npy", "out.npy", "--angle", 60, "--voxel-size", "1,1,4um", "--interpolation", "nearest")
    result = np.load(tmp_path / "out.npy", mmap_mode="r")
    assert result.size > 2**31
    for z in range(len(raw)):
        assert np.array_equal(result[z, 2 * z : 2 * z + 16], raw[z])
    assert json.loads(voxmill("info", "out.npy", "--stats", "--json").stdout)["sum"] == raw.sum()


def test_a_median_beside_an_infinity_is_that_infinity(cpu):
    lines = np.float32([[[-np.inf, 1]], [[1, np.inf]]])
    assert cpu.wrap(lines).apply("project method=median").read().ravel().tolist() == [-np.inf, np.inf]
