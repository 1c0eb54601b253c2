"""Reconstruction of a moving phantom, judged against the true volume and the true poses."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from PIL import Image

from binding import read_table
from moving import Protocol, Volume, examine, head, motion, pose_errors, save, save_all, scan, similarity

HEAD = head()
RESTLESS = Protocol(unrest=2)
QUICK = "--resolution", 1.2, "--iterations", 3, "--last-steps", 8


@dataclass
class Result:
    volume: Volume
    poses: np.ndarray
    said: str
    report: dict

    def judged(self, stacks, subject=HEAD):
        errors, to_result = pose_errors(stacks, self.poses)
        return errors, similarity(subject, self.volume, to_result)


@pytest.fixture
def reconstruct(voxmill, tmp_path):
    def run(stacks, *options, masks=True, **settings):
        images, own = save_all(tmp_path, stacks)
        outputs = "-o", "out.nii", "--poses", "poses.csv", "--report", "report.json", "--force"
        done = voxmill("reconstruct", *outputs, "-i", *images, *(["-m", *own] if masks else []), *options, **settings)
        if done.returncode:
            return done.stderr
        report = json.loads((tmp_path / "report.json").read_text())
        return Result(Volume.load(tmp_path / "out.nii"), read_table(tmp_path / "poses.csv"), done.stderr, report)

    return run


@pytest.fixture(scope="module")
def restless():
    return examine(HEAD, RESTLESS)


def test_poses_and_volume_are_recovered(reconstruct, restless, tmp_path):
    unmoved = reconstruct(restless, *QUICK, "--motion", "none").judged(restless)
    result = reconstruct(restless, "--resolution", 0.9, "--picture", "out.png", "--coverage", "coverage.nii")
    errors, similarity = result.judged(restless)
    assert np.median(unmoved[0]) > 2
    assert np.median(errors) < 0.15
    assert np.quantile(errors, 0.97) < 0.6
    assert similarity > 0.95 > 0.7 > unmoved[1]
    assert "warning" not in result.said
    assert [stack["packages"] for stack in result.report["parameters"][0]["stacks"]] == [2, 2, 2]
    assert np.median(Volume.load(tmp_path / "coverage.nii").voxels[result.volume.voxels > 0]) == pytest.approx(3, 0.1)
    assert np.ptp(np.array(Image.open(tmp_path / "out.png"))) > 200
    inside = HEAD.voxels > 0
    ours = result.volume.at(
        HEAD.points()[inside] @ (best := pose_errors(restless, result.poses)[1])[:3, :3].T + best[:3, 3]
    )
    assert ours.mean() == pytest.approx(HEAD.voxels[inside].mean(), 0.03)


@pytest.mark.unsanitized
def test_it_is_sharper_than_the_mean_of_the_stacks(reconstruct):
    stacks = examine(HEAD, Protocol())
    points = HEAD.points()
    mean = Volume(np.mean([stack.at(points) for stack in stacks], 0), HEAD.world)
    assert 1 - reconstruct(stacks, "--resolution", 0.9).judged(stacks)[1] < 0.5 * (
        1 - similarity(HEAD, mean, np.eye(4))
    )


@pytest.mark.parametrize("rotation", [(50, 0, 20), (0, 170, 30)])
@pytest.mark.unsanitized
def test_a_stack_is_found_far_from_its_header(reconstruct, rotation):
    protocol = Protocol(size=(64, 64, 28))
    far = np.repeat(motion(rotation, (4, -5, 3))[None], 28, 0)
    stacks = [*examine(HEAD, protocol, 2), scan(HEAD, protocol, 2, poses=far)]
    assert np.quantile(reconstruct(stacks, *QUICK, "--template", 1).judged(stacks)[0], 0.9) < 0.4


@pytest.mark.parametrize("masked", [True, False])
def test_one_mask_or_none_serves_all_stacks(reconstruct, tmp_path, masked):
    stacks = examine(HEAD, Protocol(unrest=1.2), seed=1)
    mask = save(tmp_path / "one.nii", stacks[1].mask, stacks[1].world)
    result = reconstruct(stacks, *QUICK, *(["-m", mask] if masked else []), masks=False)
    errors, similarity = result.judged(stacks)
    assert np.median(errors) < 0.2
    assert similarity > 0.9
    assert result.report["parameters"][0]["template"] == 2 or not masked


def test_the_template_is_the_stack_that_moved_least(reconstruct, restless):
    stacks = [restless[0], restless[1], scan(HEAD, Protocol(), 2)]
    result = reconstruct(stacks, *QUICK)
    assert result.report["parameters"][0]["template"] == 3
    np.testing.assert_allclose(pose_errors(stacks, result.poses)[1], np.eye(4), atol=0.15)


@pytest.mark.parametrize(
    "patches", [("--method", "pvr", "--patch-size", "20,20"), ("--superpixels", "--patch-size", 10)]
)
@pytest.mark.unsanitized
def test_patches_follow_a_subject_that_bends(reconstruct, patches):
    stacks = examine(HEAD, Protocol(unrest=0.3, bending=2.5), 6)
    rigid, bent = reconstruct(stacks, *QUICK), reconstruct(stacks, *QUICK, *patches)
    assert bent.report["parameters"][0]["residual"] < 0.8 * rigid.report["parameters"][0]["residual"]
    assert bent.judged(stacks)[1] > rigid.judged(stacks)[1] + 0.02


def test_spoilt_slices_are_rejected_and_good_ones_kept(reconstruct, restless):
    voxels = restless[1].voxels.copy()
    voxels[:28, :, 10] *= 0.2
    voxels[..., 13] = np.random.default_rng(0).uniform(0, 900, voxels.shape[:2])
    stacks = [restless[0], replace(restless[1], voxels=voxels), restless[2]]
    result = reconstruct(stacks, *QUICK)
    table = result.poses[result.poses["pixels"] > 600]
    spoilt = (table["stack"] == 2) & np.isin(table["slice"], (10, 13))
    assert spoilt.sum() == 2
    assert table["weight"][spoilt].max() < 0.2
    assert table["weight"][~spoilt].min() > 0.5
    assert result.judged(stacks)[1] > 0.92


@pytest.mark.unsanitized
def test_the_scale_of_the_intensities_does_not_matter(reconstruct, restless):
    plain = reconstruct(restless, *QUICK).volume.voxels
    exact = reconstruct([replace(stack, voxels=stack.voxels * 2.0**-40) for stack in restless], *QUICK)
    np.testing.assert_allclose(exact.volume.voxels * 2.0**40, plain, rtol=1e-6)
    scales = 1e-3, 7.7, 3e4
    mixed = reconstruct([replace(s, voxels=s.voxels * k) for s, k in zip(restless, scales, strict=True)], *QUICK)
    assert np.corrcoef(mixed.volume.voxels.ravel(), plain.ravel())[0, 1] > 0.9995


def noise_like(stack, seed):
    return replace(stack, voxels=np.random.default_rng(seed).uniform(1, 900, stack.voxels.shape).astype("f4"))


@pytest.mark.unsanitized
def test_a_lost_stack_is_a_loud_warning(reconstruct, restless):
    result = reconstruct([*restless, noise_like(restless[0], 0)], *QUICK)
    assert "A WHOLE STACK IS LOST" in result.said
    assert "stack_4.nii" in result.said.split("LOST")[1].splitlines()[0]
    assert result.judged(restless)[1] > 0.9
    empty = reconstruct([*restless, replace(restless[0], mask=restless[0].mask * 0)], *QUICK)
    assert "shows nothing in the region" in empty.said


@pytest.mark.unsanitized
def test_losing_most_slices_of_a_stack_is_a_warning(reconstruct, restless):
    voxels = np.where(np.arange(24) % 3 > 0, noise_like(restless[0], 0).voxels, restless[0].voxels)
    said = reconstruct([*restless, replace(restless[0], voxels=voxels)], *QUICK).said
    assert "most slices of" in said or "STACK IS LOST" in said


@pytest.mark.unsanitized
def test_losing_most_of_all_slices_is_a_loud_warning(reconstruct, restless):
    result = reconstruct(
        [*restless[:2], *(noise_like(restless[0], seed) for seed in range(3))], *QUICK, "--template", 1
    )
    assert "MOST SLICES ARE REJECTED" in result.said or "DO NOT TRUST" in result.said


@pytest.mark.unsanitized
def test_a_collapse_writes_nothing(reconstruct, restless, tmp_path):
    said = reconstruct([noise_like(stack, i) for i, stack in enumerate(restless)], *QUICK, status=3)
    assert "collapsed" in said
    assert not [path for path in tmp_path.iterdir() if not path.name.startswith(("stack", "mask"))]


@pytest.mark.unsanitized
def test_shading_of_one_stack_is_removed(reconstruct):
    stacks = examine(HEAD, Protocol(noise=5))
    stacks[0] = replace(stacks[0], voxels=(stacks[0].voxels * np.exp(0.01 * stacks[0].points()[..., 0])).astype("f4"))
    on, off = (reconstruct(stacks, *QUICK, "--bias", sigma) for sigma in (12, 0))
    with_it, without = (1 - result.report["parameters"][0]["stacks"][0]["correlation"] for result in (on, off))
    assert with_it < 0.3 * without
    assert not np.array_equal(on.volume.voxels, off.volume.voxels)


def test_one_interleaved_stack_is_put_together(reconstruct):
    shifted = np.array([motion(shift=(2 * (z % 2), 0, 0)) for z in range(24)])
    stacks = [scan(HEAD, Protocol(tilt=0), 0, poses=shifted)]
    result = reconstruct(stacks, *QUICK, "--packages", 2, masks=False)
    shifts = result.poses["m03"][6:18]
    assert shifts[1::2].mean() - shifts[::2].mean() == pytest.approx(2, abs=0.2)
    assert np.median(result.judged(stacks)[0]) < 0.4
    assert (result.volume.voxels > 300).sum() * 1.2**3 == pytest.approx((HEAD.voxels > 300).sum() * 0.7**3, 0.05)
    assert "one orientation" in result.said


def test_a_reference_gives_its_pose_and_grid(reconstruct, restless, tmp_path):
    atlas = Volume(HEAD.voxels, motion((100, -40, 20), (30, 0, -12)) @ HEAD.world)
    result = reconstruct(restless, *QUICK, "--reference", save(tmp_path / "atlas.nii", atlas.voxels, atlas.world))
    np.testing.assert_allclose(result.volume.world, atlas.world, atol=1e-4)
    assert similarity(atlas, result.volume, np.eye(4)) > 0.93
    np.testing.assert_allclose(
        pose_errors(restless, result.poses)[1], atlas.world @ np.linalg.inv(HEAD.world), atol=0.2
    )


def test_excluded_slices_and_nan_are_left_out(reconstruct, restless):
    voxels = restless[0].voxels.copy()
    voxels[..., 11] = 1e4
    voxels[20:30, 25, 5:20] = np.nan
    voxels[30, 30, 12] = np.inf
    result = reconstruct([replace(restless[0], voxels=voxels), *restless[1:]], *QUICK, "--exclude", "11,36")
    assert not result.poses["weight"][[11, 36]].any()
    assert result.volume.voxels.max() < 1500
    assert result.judged(restless)[1] > 0.92


@pytest.mark.unsanitized
def test_the_library_hands_out_what_the_command_writes(reconstruct, restless, cpu, tmp_path):
    written = reconstruct(restless, *QUICK).volume.voxels
    stacks, masks = ([cpu.open(tmp_path / f"{kind}_{i}.nii") for i in (1, 2, 3)] for kind in ("stack", "mask"))
    volume = cpu.reconstruct(stacks, masks, resolution=1.2, iterations=3, last_steps=8)
    del stacks, masks
    np.testing.assert_array_equal(volume.read().T, written)
    np.testing.assert_array_equal(volume.apply("calc expr='a * 2'").read().T, written * 2)


@pytest.mark.parametrize("method", [(), ("--method", "pvr", "--overlap", 3)])
@pytest.mark.unsanitized
def test_the_real_stacks_come_to_agree(voxmill, shared_data, tmp_path, method):
    stacks, masks = (sorted((shared_data / "fetal").glob(f"{kind}_?.nii.gz")) for kind in ("stack", "mask"))
    options = method or ("-m", *masks)
    voxmill(
        "reconstruct", "-o", "out.nii", "-i", *stacks, *options, "--thickness", 3, *QUICK, "--report", "report.json"
    )
    for stack in json.loads((tmp_path / "report.json").read_text())["parameters"][0]["stacks"]:
        assert stack["correlation_with_others"] > 0.8
        assert stack["rejected_slices"] <= stack["used_slices"] / 4
