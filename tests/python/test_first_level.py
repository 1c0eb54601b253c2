"""The command bids and BROCCOLI's tools for one subject, on a synthetic study."""

import re
import shutil

import nibabel
import numpy as np
import pytest
from scipy import ndimage

from moving import Volume, centred, head, motion, moved, save
from scanning import SPOTS, TR, anatomy, blocks, save_series, save_study, template
from test_glm import WORLD, save_run
from test_series import load, save_classes, save_moving, save_sources

RUN = "study/sub-01/func/sub-01_task-viewing_run-1_bold.nii.gz"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    save_study(folder := tmp_path_factory.mktemp("study"), count=48)
    return folder


def peak(path):
    volume = Volume.load(path)
    return volume.points().reshape(-1, 3)[ndimage.gaussian_filter(volume.voxels, 1).argmax()]


def save_model(folder, events):
    for name in SPOTS:
        rows = [f"{onset} {duration} 1\r\n" for onset, duration, own in events if own == name]
        (folder / f"{name} events.txt").write_text(f"NumEvents {len(rows)}\r\n\r\n" + "".join(rows))
    (folder / "regressors.txt").write_text("NumRegressors 2\n\nfaces events.txt\nhouses events.txt\n")
    (folder / "contrasts.txt").write_text("NumRegressors 2\nNumContrasts 2\n1 -1\n0 1\n")


def test_a_dry_run_of_bids_lists_and_checks_but_writes_nothing(voxmill, study, tmp_path):
    line = "bids", study / "study", "out", "--template", study / "template.nii.gz", "--dry-run"
    assert len(re.findall(r"run-\d_bold.*with slice times", voxmill(*line).stdout)) == 2
    assert "no column 'stimulus'" in voxmill(*line, "--by", "stimulus", status=2).stderr
    for mistaken in line, line[:-1]:
        assert "cats" in voxmill(*mistaken, "--test", "faces - cats", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.unsanitized
def test_bids_puts_each_effect_in_its_place_and_goes_on_after_a_failure(voxmill, study, tmp_path):
    shutil.copytree(study / "study", tmp_path / "study")
    (tmp_path / "study" / "sub-00").mkdir()
    line = "bids", "study", "out", "--template", study / "template.nii.gz"
    assert "sub-00: study/sub-00 has no func" in voxmill(*line, status=3).stderr
    for name, spot in SPOTS.items():
        path = tmp_path / "out" / "sub-01" / f"sub-01_task-viewing_space-template_zstat-{name}.nii.gz"
        assert np.linalg.norm(peak(path) - spot) < 3
    pictures = re.findall('src="(.*?)"', (tmp_path / "out" / "sub-01.html").read_text())
    assert len(pictures) == 5 and all((tmp_path / "out" / name).exists() for name in pictures)
    assert "skipped" in voxmill(*line, "--subject", "01").stderr


@pytest.mark.unsanitized
def test_first_level_analysis_writes_the_names_of_the_original(voxmill, study, tmp_path):
    t1, brain = anatomy(template())
    save(tmp_path / "t1.nii", t1.voxels * brain, t1.world)
    shutil.copy(study / RUN, tmp_path / "bold.nii.gz")
    save_model(tmp_path, blocks(48 * TR, 1))
    files = "bold.nii.gz", "t1.nii", study / "template.nii.gz", "regressors.txt", "contrasts.txt"
    voxmill(
        "FirstLevelAnalysis", *files, "-slicepattern", 2, "-regressmotion", "-permute", "-permutations", 5, "-saveall"
    )
    assert np.linalg.norm(peak(tmp_path / "bold_tscores_contrast0001_MNI.nii.gz") - SPOTS["faces"]) < 4
    names = """beta_regressor0002_T1 cope_contrast0002_EPI pvalues_contrast0001_MNI ar1_estimates_MNI aligned_t1
        tscores_no_whitening_contrast0001_MNI aligned_mni_nonlinear slice_timing_corrected motion_corrected smoothed
        mask mask_mni residuals residuals_mni motionparameters affinematrix_epi_mni total_designmatrix"""
    assert {f"bold_{name}" for name in names.split()} <= {path.name.split(".")[0] for path in tmp_path.iterdir()}
    assert "-bayesian is not implemented" in voxmill("FirstLevelAnalysis", *files, "-bayesian", status=2).stderr


@pytest.mark.unsanitized
def test_transform_volume_repeats_what_register_two_volumes_did(voxmill, tmp_path):
    subject, grid = head(15, 1.2), Volume(np.empty((27, 26, 22)), centred((27, 26, 22), (-1.5, 1.5, 1.6)))
    save(tmp_path / "in.nii", subject.voxels, subject.world)
    save(tmp_path / "ref.nii", subject.at(moved(motion((5, -3, 8), (1, -1, 2)), grid.points())), grid.world)
    voxmill(
        "RegisterTwoVolumes", "in.nii", "ref.nii", "-savematrix", "-savefield", "-zcut", 3, "-maskoriginal", "ref.nii"
    )
    ways = {
        "linear": ["-matrix", "in_affinematrix.txt"],
        "nonlinear": ["-field", *(f"in_displacement_{axis}.nii" for axis in "xyz")],
    }
    for name, flags in ways.items():
        voxmill("TransformVolume", "in.nii", "ref.nii", *flags, "-zcut", 3)
        np.testing.assert_allclose(
            load(tmp_path / "in_warped.nii"), load(tmp_path / f"in_aligned_{name}.nii"), atol=0.05
        )


def test_matrices_are_in_voxels_about_the_centre(voxmill, tmp_path):
    voxels = np.random.default_rng(1).random((9, 9, 5), "f4")
    save(tmp_path / "in.nii", voxels, WORLD)
    np.savetxt(tmp_path / "a.txt", motion((0, 0, 90)))
    np.savetxt(tmp_path / "b.txt", motion(shift=(0, 0, 1)))
    voxmill("CombineAffineTransforms", "a.txt", "b.txt")
    voxmill(
        "TransformVolume", "in.nii", "in.nii", "-matrix", "total_matrix.txt", "-interpolation", 0, "-output", "out.nii"
    )
    assert np.array_equal(load(tmp_path / "out.nii")[..., :-1], np.rot90(voxels, -1)[..., 1:])
    voxmill("MakeROI", "in.nii", "-coordinate", 6, 9, 4, "-radius", 3)
    assert np.argwhere(load(tmp_path / "in_roi.nii")).tolist() == [
        [1, 3, 1],
        [2, 2, 1],
        [2, 3, 1],
        [2, 4, 1],
        [3, 3, 1],
    ]
    voxmill("TransformVolume", "in_roi.nii", "in_roi.nii", "-centering")
    assert ndimage.center_of_mass(load(tmp_path / "in_roi_centered.nii")) == (4, 4, 2)


def test_the_tools_for_a_series_are_the_operations(voxmill, tmp_path):
    save_moving(tmp_path)
    (tmp_path / "ms.txt").write_text("".join(f"{100 * i}\n" for i in range(17)))
    for tool, suffix, line in [
        ("MotionCorrection bold.nii -iterations 5", "mc", "motion-correct --reference 0"),
        ("SliceTimingCorrection bold.nii -slicepattern 3", "stc", "slice-timing --order interleaved-descending"),
        ("SliceTimingCorrection bold.nii -slicecustom ms.txt", "stc", "slice-timing --order ascending --tr 2"),
    ]:
        voxmill(*tool.split())
        voxmill(*line.split(), "bold.nii", "ours.nii", "--force")
        assert (
            np.corrcoef(load(tmp_path / f"bold_{suffix}.nii").ravel(), load(tmp_path / "ours.nii").ravel())[0, 1]
            > 0.9995
        )
    save(
        tmp_path / "mask.nii",
        mask := 7 * (load(tmp_path / "bold.nii")[..., 0] > 500).astype("u1"),
        Volume.load(tmp_path / "bold.nii").world,
    )
    voxmill("ExtractTimeseries", "bold.nii", "mask.nii")
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "bold_timeseries.1D"), load(tmp_path / "bold.nii")[mask > 0].mean(0, "f8"), rtol=1e-6
    )


def test_motion_parameters_have_the_order_and_the_signs_of_the_original(voxmill, tmp_path):
    subject = head(15, 1)
    frames = [
        subject.at(moved(np.linalg.inv(pose), subject.points()))
        for pose in (np.eye(4), motion((1, 2, 3), (0.4, 0.8, 1.2)))
    ]
    save_series(tmp_path / "bold.nii", np.stack(frames, -1), subject.world)
    voxmill("MotionCorrection", "bold.nii", "-output", "out.nii")
    np.testing.assert_allclose(
        np.loadtxt(tmp_path / "out_motionparameters.1D")[1], [-2, 1, -3, -1.2, -0.4, -0.8], atol=0.12
    )


def test_ica_and_searchlight_take_the_flags_of_the_original(voxmill, tmp_path):
    save_sources(tmp_path)
    voxmill("ICA", "bold.nii", "-var", 20, "-zscore")
    voxmill("ica", "bold.nii", "ours.nii", "--components", 1, "--variances", "variances.csv")
    percents = np.loadtxt(tmp_path / "variances.csv", delimiter=",", skiprows=1)[:, 1]
    assert nibabel.load(tmp_path / "bold_ica.nii").shape[3] == 1 + (percents < 20).sum()
    labels = save_classes(tmp_path)[1]
    np.savetxt(tmp_path / "classes.txt", np.select([labels == "a", labels == "b"], [0, 5], 9999), "%d")
    voxmill("Searchlight", "bold.nii", "-classes", "classes.txt")
    accuracy = load(tmp_path / "bold_classifier_performance.nii")
    assert accuracy[5:].mean() < 0.6 and accuracy[:2].mean() > 0.9


def test_glm_fits_both_levels(voxmill, tmp_path):
    series = save_run(tmp_path)
    save_model(tmp_path, blocks(80 * TR, 1))
    saved = "-saveoriginaldesignmatrix", "-savearparameters", "-saveresidualvariance"
    voxmill(
        "GLM",
        "1.nii",
        "-firstlevel",
        "-designfiles",
        "regressors.txt",
        "-contrasts",
        "contrasts.txt",
        "-regressmotion",
        "1.par",
        *saved,
    )
    voxmill(
        "glm",
        "1.nii",
        "--events",
        "1.tsv",
        "--confounds",
        "1.par",
        "--polynomial",
        3,
        "--test",
        "faces - houses",
        "-o",
        "fit",
    )
    np.testing.assert_allclose(
        load(tmp_path / "1_tscores_contrast0001.nii"), load(tmp_path / "fit_tstat1.nii.gz"), atol=1e-4
    )
    design = np.loadtxt(tmp_path / "1_original_designmatrix.txt")
    np.savetxt(tmp_path / "design.txt", design, header="NumRegressors 2", comments="")
    model = "-contrasts", "contrasts.txt", "-design", "design.txt"
    voxmill(
        "GLM",
        "-runs",
        2,
        "1.nii",
        "1.nii",
        "-firstlevel",
        *model,
        "design.txt",
        "-teststatistics",
        1,
        "-regressglobalmean",
        "-output",
        "two",
    )
    assert load(tmp_path / "two_fscores.nii").min() > 0
    voxmill("GLM", "1.nii", "-secondlevel", *model, "-output", "group.nii")
    np.testing.assert_allclose(
        load(tmp_path / "group_beta_regressor0002.nii"), series @ np.linalg.pinv(design)[1], rtol=1e-4
    )
