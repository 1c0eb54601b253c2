"""The first-level model, against a direct solution in doubles, nilearn's design, and the error rates of null series."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from nilearn.glm.first_level import make_first_level_design_matrix
from scipy import linalg, ndimage, stats

from conftest import layer
from scanning import TR, blocks, noise, response, save_events, save_series

WORLD = np.diag([3.0, 3, 4, 1])


def load(folder, name, root="fit"):
    return nibabel.load(folder / f"{root}_{name}.nii.gz").get_fdata()


def save_run(folder, run=1, shape=(11, 5, 3), count=80, effect=2.0, correlation=0.4):
    rng, events = np.random.default_rng(run), blocks(count * TR, run)
    voxels = 100 * run + noise(rng, (*shape, count), correlation) + 0.02 * np.arange(count)
    voxels[:4] += effect * response(events, "faces", TR * np.arange(count))
    save_series(folder / f"{run}.nii", voxels.astype("f4"), WORLD)
    save_events(folder / f"{run}.tsv", events)
    np.savetxt(folder / f"{run}.par", rng.normal(size=(count, 3)).cumsum(0))
    return voxels.astype("f4")


def test_t_f_and_z_are_those_of_a_direct_solution(voxmill, tmp_path):
    lengths = 80, 70
    series = np.concatenate([save_run(tmp_path, run + 1, count=count) for run, count in enumerate(lengths)], -1)
    tests = "--test", "faces - houses/2", "--test", "faces, houses, faces + houses", "--derivatives", "--residuals"
    voxmill("glm", "1.nii", "2.nii", "--events", "1.tsv", "2.tsv", "--confounds", "1.par", "2.par", *tests, "-o", "fit")
    design = pd.read_csv(tmp_path / "fit_design.csv")
    assert list(design)[:4] == ["faces", "houses", "faces_derivative", "houses_derivative"]
    freedom, rows = len(design) - design.shape[1], np.eye(design.shape[1])[:2]
    for voxel in [(0, 0, 0), (3, 4, 1), (10, 2, 2)]:
        lags = np.r_[1, -load(tmp_path, "ar")[voxel]]
        whiten = linalg.block_diag(*(np.tril(linalg.toeplitz(np.pad(lags, (0, n - len(lags))))) for n in lengths))
        x, y = whiten @ design.to_numpy(), whiten @ series[voxel]
        estimates, (squares,), *_ = np.linalg.lstsq(x, y)
        covariance, weights = rows @ np.linalg.inv(x.T @ x) @ rows.T * squares / freedom, np.array([1, -0.5])
        t = weights @ estimates[:2] / np.sqrt(weights @ covariance @ weights)
        f = estimates[:2] @ np.linalg.solve(covariance, estimates[:2]) / 2
        expected = {
            "tstat1": t,
            "zstat1": stats.norm.isf(stats.t.sf(t, freedom)),
            "cope1": weights @ estimates[:2],
            "fstat1": f,
            "zfstat1": max(stats.norm.isf(stats.f.sf(f, 2, freedom)), 0),
            "varcope1": weights @ covariance @ weights,
            "pe": estimates[:4],
            "sigmasqr": squares / freedom,
            "residuals": series[voxel] - design.to_numpy() @ np.linalg.lstsq(design, series[voxel])[0],
        }
        for name, value in expected.items():
            np.testing.assert_allclose(load(tmp_path, name)[voxel], value, rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.filterwarnings("ignore:The following conditions contain events with null duration")
def test_the_design_is_that_of_nilearn(voxmill, tmp_path):
    save_run(tmp_path, count=150)
    events = pd.DataFrame(
        {
            "onset": [10, 14.3, 80, 33.3, 120.7, 200],
            "duration": [9, 20, 4, 0, 0, 0],
            "trial_type": list("aaabbb"),
            "modulation": [1, 2, -1, 1, 1, 3],
        }
    )
    events.to_csv(tmp_path / "events.csv", index=False)
    voxmill("glm", "1.nii", "--events", "events.csv", "--slice-time", 0.8, "-o", "fit")
    theirs = make_first_level_design_matrix(0.8 + TR * np.arange(150), events, "spm", high_pass=1 / 128)
    ours = pd.read_csv(tmp_path / "fit_design.csv").drop(columns="constant term")
    assert ours.shape[1] + 1 == theirs.shape[1]
    assert np.diag(np.corrcoef(ours.T, theirs.iloc[:, :-1].T), ours.shape[1]).min() > 0.999


@pytest.mark.parametrize(("count", "smoothing"), [(64, 0), (200, 0), (100, 6)])
@pytest.mark.unsanitized
def test_autocorrelated_noise_gives_five_percent(voxmill, tmp_path, count, smoothing):
    save_run(tmp_path, shape=(44, 40, 24), count=count, effect=0)
    for root, options in (("fit", ()), ("plain", ("--ar", 0))):
        voxmill("glm", "1.nii", "--events", "1.tsv", "--smooth", smoothing, "-o", root, *options)
    assert (
        0.04
        < np.mean(np.abs(load(tmp_path, "zstat1")) > 1.96)
        < 0.06
        < 0.1
        < np.mean(np.abs(load(tmp_path, "zstat1", "plain")) > 1.96)
    )


def test_smoothing_stays_within_the_mask(voxmill, tmp_path):
    series, mask = save_run(tmp_path), np.indices((11, 5, 3))[0] > 2
    nibabel.save(nibabel.Nifti1Image(mask.astype("u1"), WORLD), tmp_path / "mask.nii")

    def blur(values):
        return ndimage.gaussian_filter(
            values * mask[..., None], [*(5 / 2.35482 / np.diag(WORLD)[:3]), 0], mode="constant"
        )

    save_series(
        tmp_path / "smooth.nii", (blur(series) / np.maximum(blur(np.ones(series.shape)), 1e-9)).astype("f4"), WORLD
    )
    voxmill("glm", "1.nii", "--events", "1.tsv", "-m", "mask.nii", "--ar", 0, "--smooth", 5, "-o", "fit")
    voxmill("glm", "smooth.nii", "--events", "1.tsv", "-m", "mask.nii", "--ar", 0, "-o", "before")
    np.testing.assert_allclose(load(tmp_path, "cope1"), load(tmp_path, "cope1", "before"), atol=1e-4)
    assert np.array_equal(load(tmp_path, "mask"), mask)


def test_permutation_finds_the_effect_with_the_same_bits_everywhere(voxmill, tmp_path):
    save_run(tmp_path)
    line = (
        "glm",
        "1.nii",
        "--events",
        "1.tsv",
        "--test",
        "faces",
        "--smooth",
        3,
        "-n",
        25,
        "-x",
        "-T",
        "-c",
        2.5,
        "--residuals",
    )
    voxmill(*line, "-o", "fit")
    voxmill(*line, "-o", "tiled", "--tile", "6,3,2")
    voxmill(*line, "-o", "card", "--device-memory", "1M", env=layer())
    for name in ("vox_corrp_tstat1", "clustere_corrp_tstat1", "tfce_corrp_tstat1"):
        assert load(tmp_path, name)[6:].max() < 0.95 < np.median(load(tmp_path, name)[:3])
    for name in ("vox_corrp_tstat1", "tfce_corrp_tstat1", "tstat1", "ar", "residuals"):
        assert all(np.array_equal(load(tmp_path, name), load(tmp_path, name, root)) for root in ("tiled", "card")), name


def null_rates(vx, folder, studies, **options):
    """The share of null series with any significant voxel or cluster."""
    events, found = save_events(folder / "events.tsv", blocks(80 * TR)), []
    for seed in range(studies):
        series = vx.Volume(nibabel.Nifti1Image(100 + noise(np.random.default_rng(seed), (8, 8, 6, 80)), WORLD))
        fit = vx.glm(series, events=events, tr=TR, test="faces", shuffles=40, seed=seed, voxel=True, mass=2, **options)
        found.append([fit[f"{kind}_corrp_tstat1"].read().max() > 0.949 for kind in ("vox", "clusterm")])
    return np.mean(found, 0)


@pytest.mark.unsanitized
def test_permutation_keeps_the_family_wise_error_rate(vx, tmp_path):
    assert all(0.02 <= rate <= 0.08 for rate in null_rates(vx, tmp_path, 200, smooth=6))


def test_voxels_that_are_constant_or_have_nan_get_zeros(voxmill, tmp_path):
    series = save_run(tmp_path)
    series[0, 0, 0], series[1, 1, 1, 5], series[2, 2, 2] = 100, np.nan, np.nan
    save_series(tmp_path / "1.nii", series, WORLD)
    voxmill("glm", "1.nii", "--events", "1.tsv", "-o", "fit")
    for name in ("mask", "tstat1", "zstat1"):
        assert np.argwhere(~(np.abs(load(tmp_path, name)) > 0)).tolist() == [[0, 0, 0], [1, 1, 1], [2, 2, 2]]


def test_events_as_spreadsheets_save_them_give_the_same_maps(voxmill, tmp_path):
    save_run(tmp_path)
    events = pd.read_csv(tmp_path / "1.tsv", sep="\t").assign(response_time="n/a")[::-1]
    events["trial_type"] = events["trial_type"].map({"faces": "face-1, happy", "houses": "häuser"})
    events.to_csv(tmp_path / "odd.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n", index=False)
    voxmill("glm", "1.nii", "--events", "1.tsv", "--test", "faces-houses", "-o", "fit")
    voxmill("glm", "1.nii", "--events", "odd.csv", "--test", "face-1, happy - häuser", "-o", "odd")
    assert np.array_equal(load(tmp_path, "tstat1"), load(tmp_path, "tstat1", "odd"))
    assert list(pd.read_csv(tmp_path / "odd_design.csv"))[:2] == ["face-1, happy", "häuser"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--test", "face - houses"), "Did you mean faces"),
        (("--test", "faces - faces"), "cannot estimate"),
        (("--events", "1.tsv"), "one for each run"),
        (("--confounds", "1.tsv", "--confound-columns", "onset"), "each of 80 volumes"),
        (("--confounds", "1.tsv", "--confound-columns", "csf"), "no column 'csf'"),
        (("--runs", "3"), "makes 78 volumes"),
        (("--ar", 12), "allow at most"),
        (("--high-pass", 1), "leave nothing"),
    ],
)
def test_mistakes_are_named(voxmill, tmp_path, options, words):
    save_run(tmp_path)
    assert words in voxmill("glm", "1.nii", "--events", "1.tsv", "-o", "fit", *options, status=None).stderr
    assert not list(tmp_path.glob("fit*"))


def test_the_maps_of_an_earlier_model_do_not_stay_beside_the_new(voxmill, tmp_path):
    save_run(tmp_path)
    voxmill("glm", "1.nii", "--events", "1.tsv", "-o", "fit")
    voxmill("glm", "1.nii", "--events", "1.tsv", "-o", "fit", "--test", "faces", "--force")
    assert not list(tmp_path.glob("fit_*2.*"))


def test_dropped_volumes_need_their_time(voxmill, tmp_path):
    save_run(tmp_path)
    line = "glm", "1.nii", "--events", "1.tsv", "--time", "4:"
    assert f"--slice-time {4 * TR:g}" in voxmill(*line, "-o", "fit", status=3).stderr
    voxmill(*line, "-o", "fit", "--slice-time", 4 * TR)
    voxmill(*line[:4], "-o", "whole")
    design, whole = (pd.read_csv(tmp_path / f"{root}_design.csv")["faces"] for root in ("fit", "whole"))
    np.testing.assert_allclose(design, whole[4:], atol=1e-6)


def test_python_gives_the_maps_of_the_commands(voxmill, vx, tmp_path):
    save_run(tmp_path)
    (tmp_path / "times.txt").write_text("0\n0.8\n1.6\n")
    voxmill("slice-timing", "1.nii", "timed.nii", "--times", "times.txt")
    voxmill("glm", "timed.nii", "--events", "1.tsv", "--confounds", "1.par", "-o", "fit")
    events = pd.read_csv(tmp_path / "1.tsv", sep="\t")
    events = pd.concat([events, pd.DataFrame({"onset": [3.0], "duration": [2.0]})])
    timed = vx.slice_timing(nibabel.load(tmp_path / "1.nii"), times=np.array([0, 0.8, 1.6]))
    for series in timed, nibabel.load(tmp_path / "timed.nii"):
        fit = vx.glm(series, events=events, confounds=np.loadtxt(tmp_path / "1.par"))
        np.testing.assert_allclose(np.squeeze(fit["tstat1"]), load(tmp_path, "tstat1"), atol=1e-4)
