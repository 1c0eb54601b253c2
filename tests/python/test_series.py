"""Motion, slice timing, independent components and searchlights, against known truths and scikit-learn."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import FastICA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from conftest import layer
from moving import Volume, centred, motion, moved
from scanning import save_series, textured

HEAD = textured(24, 0.8)
GRID = Volume(np.empty((40, 36, 17)), centred((40, 36, 17), (1.5, 1.5, 2), motion((10, 0, 5))))
WORLD = np.diag([3.0, 3, 3, 1])


def load(path):
    return Volume.load(path).voxels


def save_moving(folder, count=7, gain=1.0):
    """The slab cuts the head. Returns the six numbers of each pose, of which the middle one is zeros."""
    rng = np.random.default_rng(1)
    poses = rng.uniform(-1, 1, (count, 6)) * [1, 1, 1, 2, 2, 2] * (np.arange(count) != count // 2)[:, None]
    spot = 1 + (gain - 1) * np.exp(-((HEAD.points() - (12, 5, 0)) ** 2).sum(-1) / 40)
    frames = [
        Volume(HEAD.voxels * spot ** (t % 2), HEAD.world).at(
            moved(np.linalg.inv(motion(six[3:], six[:3])), GRID.points())
        )
        for t, six in enumerate(poses)
    ]
    voxels = np.stack(frames, -1) * rng.uniform(0.9, 1.1, count)
    save_series(folder / "bold.nii", (voxels + rng.normal(0, 10, voxels.shape)).astype("i2"), GRID.world)
    return poses


@pytest.mark.parametrize("gain", [1, 1.1])
def test_known_motion_is_found_and_activation_is_none(voxmill, tmp_path, gain):
    poses = save_moving(tmp_path, gain=gain)
    voxmill("motion-correct", "bold.nii", "still.nii", "--parameters", "motion.csv", "--matrices", "matrices.csv")
    table = pd.read_csv(tmp_path / "motion.csv").to_numpy()
    np.testing.assert_allclose(table[:, :3], poses[:, :3], atol=0.04)
    np.testing.assert_allclose(np.degrees(table[:, 3:6]), poses[:, 3:], atol=0.15)
    np.testing.assert_allclose(table[1:, 6], np.abs(np.diff(table[:, :6], axis=0)) @ [1, 1, 1, 50, 50, 50], atol=1e-4)
    still = load(tmp_path / "still.nii")[:, :, 2:-2].reshape(-1, len(poses))
    assert np.corrcoef(still.T).min() > 0.997
    voxmill(
        "warp", "bold.nii", "again.nii", "--motion", "matrices.csv", "--interpolation", "cubic", "--border", "nearest"
    )
    np.testing.assert_allclose(load(tmp_path / "again.nii"), load(tmp_path / "still.nii"), atol=0.01)


def test_a_blank_volume_is_told_of_and_disturbs_no_other(voxmill, tmp_path):
    poses = save_moving(tmp_path)
    voxels = load(tmp_path / "bold.nii").copy()
    voxels[..., 1] = 0
    voxels[:3, :3, :, 2] = np.nan
    save_series(tmp_path / "blank.nii.gz", voxels, GRID.world)
    assert (
        "from time point 1"
        in voxmill("motion-correct", "blank.nii.gz", "still.nii", "--parameters", "motion.csv").stderr
    )
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "motion.csv").iloc[:, :3], poses[[0, 0, 2, 3, 4, 5, 6], :3], atol=0.04
    )


@pytest.mark.parametrize(
    ("places", "source"),
    [
        ((0, 3, 1, 4, 2), "interleaved"),
        ((0, 3, 1, 4, 2, 5), "interleaved"),
        ((3, 0, 4, 1, 5, 2), "interleaved-from-second"),
        ((5, 2, 4, 1, 3, 0), "interleaved-descending"),
        ((2, 1, 0), "descending"),
        ((0, 3, 1, 4, 2), "header"),
        ((0, 4, 2, 0, 4, 2), "sidecar"),
    ],
)
def test_sinusoids_come_to_the_middle_of_the_acquisition(voxmill, tmp_path, places, source):
    times, rates = np.array(places) * 2 / len(places), np.linspace(0.01, 0.125, 9)[:, None, None, None]

    def sampled(offsets):
        return np.sin(2 * np.pi * rates * (2 * np.arange(40) + offsets[:, None]) + np.arange(2)[:, None, None]).astype(
            "f4"
        )

    image = nibabel.load(save_series(tmp_path / "plain.nii", sampled(times), WORLD))
    if source == "header":
        image.header.set_dim_info(slice=2)
        image.header.set_slice_times(list(times))
    if source == "sidecar":
        (tmp_path / "bold.json").write_text(
            json.dumps({"SliceTiming": list(times[::-1]), "SliceEncodingDirection": "k-"})
        )
    image.to_filename(tmp_path / "bold.nii")
    voxmill("slice-timing", "bold.nii", "timed.nii", *["--order", source] * (source not in ("header", "sidecar")))
    timed = nibabel.load(tmp_path / "timed.nii")
    assert timed.header["toffset"] == pytest.approx(times.max() / 2)
    np.testing.assert_allclose(timed.get_fdata()[..., 6:-6], sampled(0 * times + times.max() / 2)[..., 6:-6], atol=1e-3)
    assert "says when" in voxmill("slice-timing", "timed.nii", "twice.nii", status=3).stderr


def test_slice_times_in_milliseconds_are_refused(voxmill, tmp_path):
    save_series(tmp_path / "bold.nii", np.ones((2, 2, 3, 9), "f4"), WORLD)
    (tmp_path / "times.txt").write_text("0 700 1400\n")
    assert "seconds" in voxmill("slice-timing", "bold.nii", "timed.nii", "--times", "times.txt", status=3).stderr


def save_sources(folder):
    rng = np.random.default_rng(2)
    voxels = rng.gamma(0.1, size=(20 * 19 * 13, 5)) @ rng.normal(0, 30, (5, 37)) + rng.normal(
        1000, 40, (20 * 19 * 13, 37)
    )
    save_series(folder / "bold.nii", voxels.reshape(20, 19, 13, 37).astype("f4"), WORLD)
    return voxels


def test_independent_components_are_those_of_scikit_learn_from_the_same_start(voxmill, tmp_path):
    voxels = save_sources(tmp_path)
    voxmill("ica", "bold.nii", "maps.nii", "--components", 5, "--courses", "courses.csv")
    maps, courses = load(tmp_path / "maps.nii").reshape(-1, 5), pd.read_csv(tmp_path / "courses.csv").to_numpy()
    samples = (voxels - voxels.mean(1, keepdims=True)) / voxels.std(1, keepdims=True)
    theirs = FastICA(5, w_init=np.eye(5), tol=1e-7, max_iter=900).fit_transform(samples)
    assert np.abs(np.corrcoef(maps.T, theirs.T)[:5, 5:]).max(1).min() > 0.9999
    np.testing.assert_allclose(courses.T, maps.T @ samples / len(maps), atol=1e-4)
    assert ((maps**3).sum(0) > 0).all() and (np.diff((courses**2).sum(0)) < 0).all()


def test_sparse_sources_come_back(voxmill, tmp_path):
    rng = np.random.default_rng(3)
    sources = rng.random((4, 4000)) < 0.03
    voxels = 500 + 60 * sources.T @ np.linalg.qr(rng.normal(size=(150, 4)))[0].T + rng.normal(0, 0.1, (4000, 150))
    voxels += 20 * np.sin(np.arange(150)) * ~sources.any(0)[:, None]
    save_series(tmp_path / "bold.nii", voxels.reshape(20, 20, 10, 150).astype("f4"), WORLD)
    voxmill("ica", "bold.nii", "maps.nii", "--components", 4, "--seed", 5)
    assert np.corrcoef(sources, load(tmp_path / "maps.nii").reshape(-1, 4).T)[:4, 4:].max(1).min() > 0.98


def save_classes(folder, effect=1.0):
    rng = np.random.default_rng(4)
    labels = np.concatenate([rng.permutation(["a", "a", "b", "c", "rest"]).repeat(3) for _ in range(5)])
    runs = np.arange(5).repeat(15)
    voxels = 100 + rng.normal(size=(7, 6, 4, 75))
    voxels[:3] += effect * rng.normal(size=(3, 6, 4, 4))[..., np.unique(labels, return_inverse=True)[1]]
    save_series(folder / "bold.nii", voxels.astype("f4"), WORLD)
    pd.DataFrame({"run": runs, "label": labels}).to_csv(folder / "volumes.csv", index=False)
    return voxels.astype("f4"), labels, runs


@pytest.mark.parametrize("name", ["bayes", "lda"])
def test_a_searchlight_is_scikit_learn_in_each_ball(voxmill, tmp_path, name):
    voxels, labels, runs = save_classes(tmp_path, 0.5)
    options = "--classes", "a,b,c", "--radius", 4.5, "--standardise", "no", "--classifier", name
    voxmill("searchlight", "bold.nii", "accuracy.nii", "--labels", "volumes.csv", *options)
    used, places = labels != "rest", np.moveaxis(np.indices(voxels.shape[:3]), 0, -1)

    class Pooled(LinearDiscriminantAnalysis):
        """With the covariance of all samples, and equal priors."""

        def fit(self, x, y):
            super().fit(x, y)
            self.intercept_ -= np.log(self.priors_)
            return self

    model = GaussianNB(priors=[1 / 3] * 3) if name == "bayes" else Pooled("lsqr", 0.3)
    for centre in [(0, 0, 0), (1, 3, 2), (3, 2, 1), (6, 5, 1)]:
        samples = voxels[np.linalg.norm(places - centre, axis=-1) <= 1.5].T[used].astype(float)
        guesses = cross_val_predict(model, samples, labels[used], groups=runs[used], cv=LeaveOneGroupOut())
        assert load(tmp_path / "accuracy.nii")[centre] == pytest.approx(balanced_accuracy_score(labels[used], guesses))


def test_a_searchlight_is_at_chance_and_not_significant_where_there_is_nothing(voxmill, tmp_path):
    save_classes(tmp_path)
    voxmill(
        "searchlight",
        "bold.nii",
        "accuracy.nii",
        "--labels",
        "volumes.csv",
        "--radius",
        3,
        "-n",
        100,
        "--corrp",
        "p.nii",
    )
    assert load(tmp_path / "accuracy.nii")[4:].mean() == pytest.approx(0.25, abs=0.03)
    assert load(tmp_path / "p.nii")[4:].max() < 0.95 < np.median(load(tmp_path / "p.nii")[:2])
    assert (
        "'d' in no row"
        in voxmill("searchlight", "bold.nii", "x.nii", "--labels", "volumes.csv", "--classes", "a,d", status=3).stderr
    )


@pytest.mark.parametrize(
    ("prepare", "line"),
    [
        (save_moving, "motion-correct"),
        (save_moving, "slice-timing --order interleaved"),
        (save_sources, "ica --components 3 --iterations 4"),
        (save_classes, "searchlight --labels volumes.csv --radius 3"),
        (save_classes, "searchlight --labels volumes.csv --radius 3 --classifier lda"),
    ],
)
def test_tiles_and_a_small_card_give_the_same_bits(voxmill, tmp_path, prepare, line):
    prepare(tmp_path)
    name, *options = line.split()
    voxmill(name, "bold.nii", "whole.npy", *options)
    voxmill(name, "bold.nii", "tiled.npy", *options, "--tile", "500,25,6" if name == "ica" else "17,13,6")
    voxmill(name, "bold.nii", "card.npy", *options, "--device-memory", "3M", env=layer())
    for other in ("tiled.npy", "card.npy"):
        assert np.array_equal(np.load(tmp_path / "whole.npy"), np.load(tmp_path / other))


def test_ica_runs_in_the_budget_that_it_names(voxmill, tmp_path):
    save_moving(tmp_path)
    line = "ica", "bold.nii", "maps.nii", "--components", 3, "--iterations", 2, "--memory"
    voxmill(*line, voxmill(*line, "100K", status=4).stderr.split()[-1])
