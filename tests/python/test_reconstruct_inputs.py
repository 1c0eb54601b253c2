"""Small inputs of the kinds that broke other tools, and mistakes."""

import itertools
import json

import nibabel
import numpy as np
import pytest
from scipy import ndimage, signal

from binding import read_table
from moving import Volume, centred, motion, moved, save

LYING = motion(), motion((90, 0, 0)), motion((0, 90, 0))
STILL = "--motion", "none", "--bias", 0, "--match-intensity", "no"


@pytest.fixture
def run(voxmill, tmp_path):
    def reconstruct(*options):
        run.said = voxmill("reconstruct", "-o", "out.nii", "--force", "--report", "report.json", *options).stderr
        run.step = json.loads((tmp_path / "report.json").read_text())["parameters"][0]
        return Volume.load(tmp_path / "out.nii")

    run = reconstruct
    return reconstruct


@pytest.fixture
def flat(tmp_path):
    def make(name, size, spacing, axes=None, value=100):
        return save(tmp_path / name, np.full(size, value, "f4"), centred(size[:3], spacing, axes))

    return make


def blob(world, size, middle=(3, -2, 1), sigma=2.5):
    points = Volume(np.empty(size), world).points()
    return (10 + 500 * np.exp(-0.5 * (((points - middle) / sigma) ** 2).sum(-1))).astype("f4")


@pytest.fixture
def blobs(tmp_path):
    worlds = [centred((24, 24, 10), (1, 1, 2.4), axes) for axes in LYING]
    return [save(tmp_path / f"blob_{i}.nii", blob(world, (24, 24, 10)), world) for i, world in enumerate(worlds)]


def middle_of(volume):
    return moved(volume.world, np.array(ndimage.center_of_mass(np.maximum(volume.voxels - 60, 0))))


@pytest.mark.parametrize("method", ["svr", "pvr"])
@pytest.mark.unsanitized
def test_constant_stacks_in_any_order_give_that_constant(run, flat, method):
    stacks = [flat(f"{i}.nii", (17, 19, 5), (1, 1, 3), axes) for i, axes in enumerate(LYING)]
    for order in itertools.permutations(stacks):
        voxels = run("-i", *order, "--method", method, "--iterations", 2).voxels
        assert run.step["uncovered_voxels"] == 0
        assert (voxels > 0).sum() * 0.75**3 == pytest.approx(15 * 15 * (17 + 19 + 17 - 2 * 15), 0.1)
        np.testing.assert_allclose(voxels[voxels != 0], 100, rtol=2e-3)


@pytest.mark.parametrize(
    ("size", "spacing", "grid"), [((8, 8, 4), (1, 1, 3), (8, 8, 12)), ((16,) * 3, (0.8,) * 3, (16,) * 3)]
)
def test_pixels_that_lie_on_voxels_cover_all(run, flat, size, spacing, grid):
    volume = run("-i", flat("a.nii", size, spacing), "--resolution", spacing[0])
    np.testing.assert_allclose(volume.voxels, np.full(grid, 100), rtol=2e-3)
    np.testing.assert_allclose(volume.world, centred(grid, [spacing[0]] * 3), atol=1e-5)
    assert "no slice covers" not in run.said


def test_real_gaps_are_reported(run, flat, tmp_path):
    volume = run("-i", flat("a.nii", (8, 8, 4), (1, 1, 8)), "--thickness", 1, "--coverage", "coverage.nii")
    assert "no slice covers" in run.said
    assert run.step["uncovered_voxels"] > run.step["region_voxels"] / 3
    np.testing.assert_array_equal(volume.voxels > 0, Volume.load(tmp_path / "coverage.nii").voxels > 0)


@pytest.mark.parametrize(("pixel", "thickness"), [(0.5, 2), (1, 2.5), (2, 4)])
def test_the_psf_is_1_2_pixels_by_the_thickness(run, tmp_path, pixel, thickness):
    """A lone pixel's coverage is its PSF. Sharing among voxels widens it by up to 3%."""
    voxels = np.full((15, 15, 9), np.nan, "f4")
    voxels[7, 7, 4] = 1
    stack = save(tmp_path / "a.nii", voxels, centred(voxels.shape, (pixel, pixel, 1.25)))
    mask = save(tmp_path / "mask.nii", np.ones((3, 3, 3), "u1"), centred((3, 3, 3), (9, 9, 9)))
    run("-i", stack, "-m", mask, "--thickness", thickness, "--resolution", pixel / 4, "--dilate", 2 * thickness,
        "--coverage", "psf.nii", "--iterations", 1, "--steps", 1, "--last-steps", 1, *STILL)  # fmt: skip
    psf = Volume.load(tmp_path / "psf.nii")
    for axis, width in enumerate((1.2 * pixel, 1.2 * pixel, thickness)):
        profile = psf.voxels.max(tuple({0, 1, 2} - {axis}))
        (samples,), *_ = signal.peak_widths(profile, [profile.argmax()], 0.5)
        assert samples * pixel / 4 == pytest.approx(width, 0.07)


def test_positions_come_from_the_spacing_and_blur_from_the_thickness(run, tmp_path):
    world = centred((24, 24, 20), (1, 1, 1.25))
    stack = save(tmp_path / "a.nii", blob(world, (24, 24, 20), sigma=2), world)
    thin = run("-i", stack, *STILL)
    assert "1.25 mm thick, which is their spacing" in run.said
    (tmp_path / "a.json").write_bytes(b'\xef\xbb\xbf{\r\n"SliceThickness": 2.5\r\n}')
    thick = run("-i", stack, *STILL)
    assert "2.5 mm thick, as its sidecar says" in run.said
    for same in ("2.5", "2.5mm", "2x"):
        np.testing.assert_array_equal(run("-i", stack, "--thickness", same, *STILL).voxels, thick.voxels)
    np.testing.assert_allclose(middle_of(thick), (3, -2, 1), atol=0.05)
    assert thick.voxels.max() > 1.05 * thin.voxels.max()


def test_a_mask_counts_by_its_place_in_the_world(run, blobs, tmp_path):
    coarse = Volume(np.empty((12, 12, 12)), centred((12, 12, 12), (2, 2, 2)))
    ball = (np.linalg.norm(coarse.points() - (3, -2, 1), axis=-1) < 7).astype("u1")
    fine, world = np.kron(ball, np.ones((2, 2, 2), "u1")), centred((24, 24, 24), (1, 1, 1))
    masks = (fine, world), (ball, coarse.world), (fine[::-1] * 255, np.diag([-1, 1, 1, 1]) @ world)
    first, *others = (run("-i", *blobs, "-m", save(tmp_path / "mask.nii", *mask)) for mask in masks)
    for other in others:
        np.testing.assert_array_equal(other.voxels, first.voxels)
        np.testing.assert_array_equal(other.world, first.world)


def test_the_result_is_cut_at_the_dilated_mask(run, flat, tmp_path):
    grid = Volume(np.empty((40, 40, 40)), centred((40, 40, 40), (0.5,) * 3))
    mask = save(tmp_path / "mask.nii", (np.linalg.norm(grid.points(), axis=-1) < 5).astype("u1"), grid.world)
    for dilation in (0, 3):
        volume = run(
            "-i", flat("a.nii", (30, 30, 15), (1, 1, 2)), "-m", mask, "--dilate", dilation, "--resolution", 0.5
        )
        assert np.cbrt((volume.voxels > 0).sum() * 0.5**3 * 3 / 4 / np.pi) == pytest.approx(5 + dilation, abs=0.3)


def test_a_marker_keeps_its_place_however_the_stack_is_stored(run, tmp_path):
    size = 28, 28, 12
    for axes in (motion(), motion((20, 20, 10)) @ np.diag([-1, 1, 1, 1])):
        world = centred(size, (1, 1, 2), axes)
        volume = run("-i", save(tmp_path / "a.nii", blob(world, size), world), "--resolution", 1)
        np.testing.assert_allclose(middle_of(volume), (3, -2, 1), atol=0.1)


@pytest.mark.parametrize(("sform", "qform", "x"), [(1, 1, 3), (1, 0, 3), (0, 1, 13)])
def test_the_sform_wins_and_a_conflict_is_a_warning(run, tmp_path, sform, qform, x):
    world = centred((24, 24, 10), (1, 1, 2))
    image = nibabel.Nifti1Image(blob(world, (24, 24, 10)), None)
    image.set_sform(world, sform)
    image.set_qform(motion(shift=(10, 0, 0)) @ world, qform)
    image.to_filename(tmp_path / "a.nii")
    np.testing.assert_allclose(middle_of(run("-i", "a.nii")), (x, -2, 1), atol=0.1)
    assert ("disagree" in run.said) == bool(sform and qform)


def test_each_volume_of_a_4d_file_is_a_stack(run, flat):
    run("-i", flat("a.nii", (8, 8, 4, 2), (1, 1, 2)), flat("b.nii", (8, 8, 4), (1, 1, 2)), "--thickness", 2, 4)
    assert [stack["thickness"] for stack in run.step["stacks"]] == [2, 2, 4]


@pytest.mark.parametrize("order", [(2, 0, 1), (1, 2, 0)])
def test_slices_across_another_axis_are_detected(run, blobs, tmp_path, order):
    expected, stack = run("-i", blobs[0]), Volume.load(blobs[0])
    turned = run("-i", save(tmp_path / "a.nii", stack.voxels.transpose(order), stack.world[:, [*order, 3]]))
    assert f"across its {'xy'[order.index(2)]} axis" in run.said
    np.testing.assert_array_equal(turned.voxels, expected.voxels)


def test_stacks_in_other_units_are_taken_in_millimetres(run, blobs, tmp_path):
    stack = Volume.load(blobs[1])
    image = nibabel.Nifti1Image(stack.voxels, np.diag([1e3, 1e3, 1e3, 1]) @ stack.world)
    image.header.set_xyzt_units("micron")
    image.to_filename(tmp_path / "micron.nii")
    np.testing.assert_allclose(middle_of(run("-i", "micron.nii", blobs[0], *STILL)), (3, -2, 1), atol=0.1)


def test_packages_take_every_other_slice(run, flat, tmp_path):
    run("-i", flat("a.nii", (8, 8, 5), (1, 1, 2)), "--packages", 2, "--poses", "poses.csv")
    assert read_table(tmp_path / "poses.csv")["package"].tolist() == [0, 1, 0, 1, 0]


def test_the_least_budget_that_is_named_will_do(voxmill, run, blobs, tmp_path):
    options = "-i", *blobs, "--resolution", 0.375, "--iterations", 1, "--last-steps", 2
    expected = run(*options)
    assert expected.voxels.shape == (64, 64, 64)
    said = voxmill("reconstruct", "-o", "small.nii", *options, "--memory", "8M", status=4).stderr
    assert not list(tmp_path.glob("small*"))
    least = said.split("--memory ")[1].split(";")[0]
    np.testing.assert_array_equal(run(*options, "--memory", least).voxels, expected.voxels)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["peak_host_bytes"] <= report["host_budget_bytes"]


def test_a_dry_run_plans_and_writes_nothing(voxmill, blobs, tmp_path):
    done = voxmill("reconstruct", "-o", "out.nii", "--poses", "out.csv", "-i", *blobs, "--dry-run")
    assert "out.nii" in done.stdout
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--packages 2,2", 2, "packages has 2 values, but there are 3 inputs"),
        ("--packages 11", 2, "10 slices, which cannot be 11 packages"),
        ("--thickness 2,5", 2, "decimals take a point"),
        ("--thickness 0", 2, "must be numbers from"),
        ("--thickness 3,,3", 2, "must be numbers from"),
        ("--template 4", 2, "the last is 3"),
        ("--exclude 30", 2, "from 0 to 29"),
        ("--resolution 0.001", 2, "coarser --resolution"),
        ("--resolutoin 1", 2, "Did you mean resolution"),
        ("--method svr --superpixels", 2, "for --method pvr"),
        ("--patch-size 8 --patch-stride 9", 2, "would skip pixels"),
        ("--patch-size 8,8,8", 2, "one or two whole numbers"),
        ("-m blob_0.nii blob_1.nii", 2, "2 masks for 3 stacks"),
        ("-m far.nii", 3, "no pixel of any stack is inside"),
        ("-i far.nii", 3, "no place in common"),
        ("-i plain.npy", 3, "neither its place in the world nor its voxel size"),
        ("-i broken.nii", 3, "broken.json, line 1"),
        ("--poses poses.txt", 2, "must end in .csv"),
        ("--picture missing/out.png", None, "missing"),
        ("--coverage out.nii", 2, "would both be written"),
        ("--coverage blob_1.nii --force", 2, "input"),
        ("--coverage far.nii", 2, "exists"),
        ("--reference nowhere.nii", 3, "nowhere.nii"),
        ("stray", 2, None),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(voxmill, blobs, flat, tmp_path, options, status, message):
    flat("far.nii", (4, 4, 4), (1, 1, 1), motion(shift=(99, 0, 0)))
    flat("broken.nii", (4, 4, 4), (1, 1, 1))
    (tmp_path / "broken.json").write_text("{'SliceThickness': 2}")
    np.save(tmp_path / "plain.npy", np.ones((4, 4, 4), "f4"))
    before = sorted(tmp_path.iterdir())
    done = voxmill("reconstruct", "-i", *blobs, "-o", "out.nii", *options.split(), status=status)
    assert done.returncode
    assert (message or "belongs to no flag") in done.stderr
    assert sorted(tmp_path.iterdir()) == before


def test_stacks_of_zeros_are_refused(voxmill, flat):
    stack = flat("a.nii", (8, 8, 4), (1, 1, 2), value=0)
    assert "nothing to reconstruct" in voxmill("reconstruct", "-o", "out.nii", "-i", stack, status=3).stderr


@pytest.mark.parametrize("seed", range(6))
def test_any_tiny_geometry_gives_a_finite_volume_or_a_reason(voxmill, tmp_path, seed):
    rng = np.random.default_rng(seed)
    for _ in range(4):
        stacks = []
        for index in range(rng.integers(1, 4)):
            size, spacing = rng.choice([1, 2, 3, 9, 20], 3), rng.uniform(0.5, 3, 3)
            world = centred(size, spacing, motion(rng.normal(0, 60, 3)))
            stacks.append(save(tmp_path / f"{index}.nii", blob(world, size, (0, 0, 0)) - rng.choice([0, 99]), world))
        method = [[], ["--method", "pvr"], ["--superpixels"], ["-m", *stacks]][rng.integers(4)]
        options = "--resolution", rng.choice([0.6, 1.5, 5]), "--iterations", 1, "--last-steps", 3, "--force"
        done = voxmill("reconstruct", "-o", "out.nii", "-i", *stacks, *method, *options, status=None)
        assert done.returncode in (0, 3), done.stderr
        assert done.returncode or np.abs(Volume.load(tmp_path / "out.nii").voxels).max() < 2000
