"""Statistics and p-values of permute, against float64 arithmetic, brute force, nilearn and MRtrix."""

import json
import subprocess

import numpy as np
import pytest
from scipy import ndimage, stats

import studies
from binding import read_table
from studies import KINDS, counts_of, load, reaching, save_study, score, smooth_noise, statistic

SHAPE = (6, 5, 4)
EVERY_KIND = "-x", "-T", "-c", 1.5, "-C", 1.5


def with_blob(data, weights, size=1.5):
    data[:, 1:4, 1:4, 1:3] += size * np.asarray(weights, "f4")[:, None, None, None]
    return data


def covariate_design(subjects, seed=1):
    """An intercept, two groups' offsets, age and income."""
    random = np.random.default_rng(seed)
    group = np.arange(subjects) % 3
    columns = (
        np.ones(subjects),
        group == 1,
        group == 2,
        random.normal(40, 9, subjects),
        random.normal(5e4, 1e4, subjects),
    )
    return np.column_stack(columns)


CONTRASTS = np.array([[0.0, 1, 0, 0, 0], [0, 0, 1, 0, 0], [0, 1, -1, 0, 0], [0, 0, 0, -1, 0]])


@pytest.mark.parametrize(("mean", "dtype"), [(0, "f4"), (1e4, "f4"), (1e4, "f8")])
def test_t_and_f_agree_with_numpy_and_nilearn(voxmill, tmp_path, mean, dtype):
    from nilearn.glm import OLSModel

    design = covariate_design(40)
    data = with_blob(smooth_noise(0, 40, SHAPE), design[:, 1]).astype(dtype) + mean
    study = save_study(tmp_path, data, design, CONTRASTS, dtype, f_tests=[[1, 1, 0, 0], [1, 1, 1, 1]])
    voxmill("permute", *study, "-o", "out", "--glm_output")
    fit = OLSModel(design).fit(data.reshape(40, -1).astype("f8"))
    close = {"rtol": 1e-5, "atol": 1e-5}
    for number, contrast in enumerate(CONTRASTS):
        ours, theirs = load(tmp_path / f"out_tstat{number + 1}.nii.gz"), fit.Tcontrast(contrast)
        np.testing.assert_allclose(ours, statistic(data, design, contrast), **close)
        np.testing.assert_allclose(ours.ravel(), theirs.t, **close)
        np.testing.assert_allclose(load(tmp_path / "out_glm_cope.nii.gz")[..., number].ravel(), theirs.effect, **close)
        variances = load(tmp_path / "out_glm_varcope.nii.gz")[..., number]
        np.testing.assert_allclose(variances.ravel(), theirs.sd**2, rtol=1e-5)
    for name, rows in (("fstat1", [0, 1]), ("fstat2", [0, 1, 3])):  # the third contrast follows from the first two
        ours = load(tmp_path / f"out_{name}.nii.gz")
        np.testing.assert_allclose(ours, statistic(data, design, CONTRASTS[rows]), **close)
        np.testing.assert_allclose(ours.ravel(), fit.Fcontrast(CONTRASTS[rows]).F, **close)
    np.testing.assert_allclose(load(tmp_path / "out_glm_pe.nii.gz").reshape(-1, 5).T, fit.theta, **close)
    np.testing.assert_allclose(load(tmp_path / "out_glm_sigmasqr.nii.gz").ravel(), fit.dispersion, rtol=1e-5)


def check_inference(folder, name, maps, scorer=score, threshold=1.5, for_tfce=None, kinds=KINDS, **tfce):
    """Checks every output of a test against its maps under all shuffles, the unshuffled first."""
    count = len(maps)
    for kind in kinds:
        chosen = for_tfce(np.array(maps)) if for_tfce and kind == "tfce" else maps
        highest = scorer(chosen[0], "vox").max()
        settings = {"step": highest / 100} | tfce if kind == "tfce" else {"threshold": threshold}
        scores = np.array([scorer(one, kind, **settings) for one in chosen])
        maxima = scores.reshape(count, -1).max(1)
        expected = reaching(maxima, scores[0])
        assert expected.min() < expected.max()
        np.testing.assert_array_equal(counts_of(folder / f"out_{kind}_corrp_{name}.nii.gz", count), expected, kind)
        null = np.loadtxt(folder / f"out_{kind}_corrp_{name}.txt")
        np.testing.assert_allclose(np.sort(null), np.sort(maxima), rtol=2e-5, atol=1e-5)
        if kind != "vox":
            np.testing.assert_allclose(load(folder / f"out_{kind}_{name}.nii.gz"), scores[0], rtol=2e-5)
        if kind in ("vox", "tfce"):
            found = counts_of(folder / f"out_{kind}_p_{name}.nii.gz", count)
            np.testing.assert_array_equal(found, reaching(scores, scores[0]), kind)


def run_all(voxmill, study, *more):
    return voxmill("permute", *study, "-o", "out", "--uncorrp", "-R", "-N", *more)


PAIRS = [0, 0, 1, 1, 2, 2, 3, 3]
SIDES = np.array([1.0, -1] * 4)
AGES = np.array([31.0, 45, 22, 60, 38, 27])
UNSORTED = np.array([1.0, 0, 1, 0, 0, 1, 0])
HALVES = np.repeat([1.0, 0], 4)
EXHAUSTIVE = {
    "one sample": (np.ones((6, 1)), [1], {}, (), studies.all_flips(6)),
    "mean beside a covariate": (np.column_stack([np.ones(6), AGES - 35]), [1, 0], {}, (), studies.all_flips(6)),
    "two groups": (np.column_stack([UNSORTED, 1 - UNSORTED]), [1, -1], {}, (), studies.all_orders(UNSORTED)),
    "slope": (np.column_stack([np.ones(5), [1, 2, 2, 4, 7]]), [0, 1], {}, (), studies.all_orders([1, 2, 2, 4, 7])),
    "pairs": (
        np.column_stack([SIDES, np.eye(4)[PAIRS]]),
        [1, 0, 0, 0, 0],
        {"blocks": np.add(PAIRS, 1)},
        (),
        studies.all_orders(SIDES, lambda order: [PAIRS[i] for i in order] == PAIRS),
    ),
    "whole blocks": (
        np.column_stack([HALVES, 1 - HALVES]),
        [1, -1],
        {"blocks": [3, 1, 3, 1, 2, 4, 4, 2]},
        ("--permuteBlocks",),
        studies.all_orders(
            HALVES, lambda order: all(HALVES[order[a]] == HALVES[order[b]] for a, b in [(0, 2), (1, 3), (4, 7)])
        ),
    ),
    "whole blocks flipped": (
        np.ones((8, 1)),
        [1],
        {"blocks": np.add(PAIRS, 1)},
        ("--permuteBlocks",),
        [np.sign(flips)[PAIRS] * np.arange(1, 9) for flips in studies.all_flips(4)],
    ),
}


@pytest.mark.parametrize("case", EXHAUSTIVE)
def test_exhaustive_p_values_are_those_of_brute_force(voxmill, tmp_path, case):
    design, contrast, tables, flags, shuffles = EXHAUSTIVE[case]
    effect = design @ contrast
    data = with_blob(smooth_noise(2, len(design), SHAPE), effect / np.abs(effect).max())
    said = run_all(voxmill, save_study(tmp_path, data, design, [contrast], **tables), *EVERY_KIND, *flags).stderr
    assert f"tstat1: all {len(shuffles)} " in said
    check_inference(tmp_path, "tstat1", [statistic(data, design, contrast, one) for one in shuffles])


def test_exhaustive_f_tests_are_those_of_brute_force(voxmill, tmp_path):
    groups = [0, 1, 2, 0, 1, 2]
    design, contrasts = np.eye(3)[groups], [[1, -1, 0], [0, 1, -1]]
    data = with_blob(smooth_noise(3, 6, SHAPE), groups)
    study = save_study(tmp_path, data, design, contrasts, f_tests=[[1, 1]])
    run_all(voxmill, study, "--fonly", "-x", "-T", "-F", 4, "-S", 4)
    maps = [statistic(data, design, contrasts, one) for one in studies.all_orders(groups)]
    check_inference(tmp_path, "fstat1", maps, threshold=4, for_tfce=lambda f: studies.f_as_z(f, 2, 3))
    assert not list(tmp_path.glob("*tstat*"))


def one_sample(tmp_path, seed=4, subjects=5):
    data = with_blob(smooth_noise(seed, subjects, SHAPE), np.ones(subjects))
    data[:, 4:] -= 1.2
    return data, [*save_study(tmp_path, data), "-1"]


def test_two_sided_tests_take_clusters_of_either_sign(voxmill, tmp_path):
    data, study = one_sample(tmp_path)
    run_all(voxmill, study, *EVERY_KIND, "--two-sided")
    maps = [statistic(data, np.ones((5, 1)), [1], one) for one in studies.all_flips(5)]
    check_inference(tmp_path, "tstat1", maps, studies.two_sided)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (["--tfce-exact"], {"step": None}),
        (["--T2"], {"extent": 1, "neighbours": 26}),
        (
            ["-T", "--tfce_H=1.5", "--tfce_E=1", "--tfce_C=18", "--tfce_D=0.25"],
            {"height": 1.5, "extent": 1, "neighbours": 18, "step": 0.25},
        ),
    ],
)
def test_the_forms_of_tfce(voxmill, tmp_path, flags, settings):
    data, study = one_sample(tmp_path)
    run_all(voxmill, study, *flags)
    maps = [statistic(data, np.ones((5, 1)), [1], one) for one in studies.all_flips(5)]
    check_inference(tmp_path, "tstat1", maps, kinds=["tfce"], **settings)


def test_the_variance_is_smoothed_within_the_mask_in_every_shuffle(voxmill, tmp_path):
    data, study = one_sample(tmp_path)
    mask = np.ones(SHAPE)
    mask[0, :3] = 0
    studies.save_image(tmp_path / "mask.nii", mask)
    run_all(voxmill, study, "-T", "-C", 1.5, "-v", 2.5, "-m", "mask.nii")

    def smooth(variance):
        blurred = [ndimage.gaussian_filter(one, 1.25, mode="constant") for one in (variance * mask, mask)]
        return blurred[0] / blurred[1]

    maps = [statistic(data, np.ones((5, 1)), [1], one, smooth) * mask for one in studies.all_flips(5)]
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), maps[0], rtol=1e-5, atol=1e-5)
    check_inference(tmp_path, "tstat1", maps, kinds=["clusterm", "tfce"])


def test_drawn_shuffles_follow_freedman_and_lane(voxmill, tmp_path):
    design = covariate_design(15)
    data = with_blob(smooth_noise(5, 15, SHAPE), design[:, 1] - design[:, 3] / 9)
    run_all(voxmill, save_study(tmp_path, data, design, CONTRASTS[[0, 3]]), *EVERY_KIND, "-n", 25, "-P")
    for name, contrast in (("tstat1", CONTRASTS[0]), ("tstat2", CONTRASTS[3])):
        shuffles = studies.read_shuffles(tmp_path / f"out_perm_{name}.txt")
        assert shuffles.shape == (25, 15)
        check_inference(tmp_path, name, [statistic(data, design, contrast, one) for one in shuffles])


def test_demeaning_is_fitting_an_intercept(voxmill, tmp_path):
    data = smooth_noise(6, 6, SHAPE) + 7
    said = voxmill("permute", *save_study(tmp_path, data, AGES, [1]), "-o", "out", "-D").stderr
    assert "-D removes the mean" in said
    expected = statistic(data, np.column_stack([AGES, np.ones(6)]), [1, 0])
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, rtol=1e-5, atol=1e-5)


def test_correction_across_contrasts_takes_the_maximum_on_a_common_scale(voxmill, tmp_path):
    groups = [0, 0, 1, 1, 2, 2]
    design, contrasts = np.eye(3)[groups], np.array([[1, -1, 0], [-1, 0, 1], [1, 1, -2]])
    data = with_blob(smooth_noise(7, 6, SHAPE), groups)
    study = save_study(tmp_path, data, design, contrasts, f_tests=[[1, 1, 0]])
    voxmill("permute", *study, "-o", "out", "-x", "-c", 2, "--across-contrasts", "--fdr")
    shuffles = studies.all_orders(groups)
    t = np.array([[statistic(data, design, contrast, one) for one in shuffles] for contrast in contrasts])
    f = np.array([statistic(data, design, contrasts[:2], one) for one in shuffles])
    surprise = -np.concatenate([stats.t.logsf(t, 3), stats.f.logsf(f[None], 2, 3)])
    extents = np.array([[score(one, "clustere", 2) for one in maps] for maps in t])
    names = "tstat1", "tstat2", "tstat3", "fstat1"
    for kind, scores in (("vox", surprise), ("clustere", extents)):
        for name, own in zip(names, scores, strict=False):
            found = counts_of(tmp_path / f"out_{kind}_corrp_{name}.nii.gz", 90)
            np.testing.assert_array_equal(found, reaching(scores.max((0, 2, 3, 4)), own[0]), name)
    pooled = np.array([reaching(own, own[0]) for own in surprise]) / 90
    rates = [1 - load(tmp_path / f"out_vox_fdrp_{name}.nii.gz") for name in names]
    np.testing.assert_allclose(rates, stats.false_discovery_control(pooled, axis=None).reshape(pooled.shape), atol=1e-6)


@pytest.mark.parametrize(("flag", "method"), [("--fdr", "bh"), ("--fdr=by", "by")])
def test_false_discovery_rates_are_scipys_over_the_tested_voxels(voxmill, tmp_path, flag, method):
    data = with_blob(smooth_noise(8, 12, SHAPE), np.ones(12), 2)
    data[:, 5] = 0
    voxmill("permute", *save_study(tmp_path, data), "-1", "-o", "out", "-x", "-T", "-n", 1000, "--uncorrp", flag)
    for kind in ("vox", "tfce"):
        p = counts_of(tmp_path / f"out_{kind}_p_tstat1.nii.gz", 1000)[:5].ravel() / 1000
        rates = 1 - load(tmp_path / f"out_{kind}_fdrp_tstat1.nii.gz")
        np.testing.assert_allclose(rates[:5].ravel(), stats.false_discovery_control(p, method=method), atol=1e-6)
        assert rates.min() < 0.05
        assert (rates[5] == 1).all()


def test_the_cluster_table_lists_the_significant_clusters(voxmill, tmp_path):
    data = smooth_noise(9, 14, (12, 10, 8))
    data[:, :4, :4, :3] += 2
    data[:, 4:7, :4, :3] -= 2  # touches the first
    data[:, 9:, 7:, 5:] += 2.5
    study = *save_study(tmp_path, data), "-1", "-o", "out", "-n", 200, "--two-sided", "--alpha", 0.1
    voxmill("permute", *study, "-x", "-T", "-c", 3, "-C", 3, "--report", "report.json")
    t = load(tmp_path / "out_tstat1.nii.gz").astype("f8")
    told = json.loads((tmp_path / "report.json").read_text())["parameters"][0]["tests"][0]["inference"]
    for kind in KINDS:
        counts = counts_of(tmp_path / f"out_{kind}_corrp_tstat1.nii.gz", 200)
        expected = []
        for sign in (1, -1):
            structure = ndimage.generate_binary_structure(3, 1 if kind == "tfce" else 3)
            labels, number = ndimage.label((counts <= 20) & (sign * t > 0), structure)
            for inside in (labels == label + 1 for label in range(number)):
                peak = np.unravel_index(np.argmax(np.abs(t) * inside), t.shape)
                sizes = inside.sum(), 8 * inside.sum(), counts[inside].min() / 200, t[inside].sum(), t[peak]
                expected.append([*sizes, *peak, *(studies.AFFINE @ [*peak, 1])[:3]])
        expected.sort(key=lambda row: (-row[0], *row[7:4:-1]))
        table = read_table(tmp_path / f"out_{kind}_corrp_tstat1.csv")
        assert len(table) == told[kind]["clusters"] >= 3
        np.testing.assert_allclose(
            table.tolist(), [[i + 1, *row] for i, row in enumerate(expected)], rtol=5e-5
        )  # it has 5 digits


@pytest.mark.linux
def test_tfce_inference_agrees_with_mrtrix(voxmill, tmp_path):
    """MRtrix enhances z and leaves the step out. An F-test is enhanced as z here too, so the two must agree on that."""
    groups = np.arange(15) % 3
    design, contrasts = np.eye(3)[groups], [[1, -1, 0], [0, 1, -1]]
    data = with_blob(smooth_noise(10, 15, (10, 9, 8)), groups, 1)
    study = save_study(tmp_path, data, design, contrasts, f_tests=[[1, 1]])
    run_all(voxmill, study, "--fonly", "-T", "--tfce_D=0.1", "-n", 200, "-P")
    np.savetxt(tmp_path / "orders.txt", np.argsort(np.loadtxt(tmp_path / "out_perm_fstat1.txt"), axis=1).T + 1, "%d")
    np.savetxt(tmp_path / "f.txt", [[1, 1]], "%d")
    for number, volume in enumerate([*data, np.ones(data.shape[1:])]):
        studies.save_image(tmp_path / f"{number}.nii", volume)
    (tmp_path / "files.txt").write_text("".join(f"{number}.nii\n" for number in range(15)))
    line = (
        "mrclusterstats files.txt design.txt contrasts.txt 15.nii their_ -ftests f.txt -fonly -permutations orders.txt"
    )
    subprocess.run([*line.split(), "-quiet", "-nthreads", "0"], cwd=tmp_path, check=True)

    def theirs(name):
        (path,) = tmp_path.glob(f"their_{name}*.mif")
        subprocess.run(["mrconvert", "-quiet", path, "-strides", "-1,2,3", f"{name}.nii"], cwd=tmp_path, check=True)
        return load(tmp_path / f"{name}.nii")

    np.testing.assert_allclose(load(tmp_path / "out_fstat1.nii.gz"), theirs("Fvalue"), rtol=1e-5, atol=1e-5)
    (null,) = tmp_path.glob("their_null_dist*.txt")
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out_tfce_corrp_fstat1.txt"), 0.1 * np.loadtxt(null), rtol=1e-4)
    np.testing.assert_allclose(load(tmp_path / "out_tfce_fstat1.nii.gz"), 0.1 * theirs("tfce"), rtol=1e-4)
    ours = load(tmp_path / "out_tfce_corrp_fstat1.nii.gz")
    others = load(tmp_path / "out_tfce_fstat1.nii.gz") < np.float32(
        np.loadtxt(tmp_path / "out_tfce_corrp_fstat1.txt")[0]
    )
    np.testing.assert_allclose(ours[others], theirs("fwe_1mpvalue")[others], atol=1e-6)  # it counts a tie as beaten
    assert (ours > 0.95).any()


@pytest.mark.parametrize(("enumerated", "subjects", "shuffles"), [(False, 20, 40), (True, 10, 120)])
@pytest.mark.unsanitized
def test_the_family_wise_error_rate_is_the_level(cpu, tmp_path, enumerated, subjects, shuffles):
    """The covariate has a strong effect, and goes with the tested regressor. The small study is sorted by both."""
    random = np.random.default_rng(11)
    covariate = random.normal(size=subjects)
    tested = 0.6 * covariate + 0.8 * random.normal(size=subjects)
    if enumerated:
        covariate, tested = np.sort(covariate), np.arange(subjects) < 3
    design = np.column_stack([tested, covariate, np.ones(subjects)])
    np.savetxt(tmp_path / "design.txt", design)
    np.savetxt(tmp_path / "contrasts.txt", [[1, 0, 0]])
    options = {"design": tmp_path / "design.txt", "contrasts": tmp_path / "contrasts.txt", "extension": ".nii"}
    options |= {"voxel": "yes", "tfce": "yes", "extent": 1.5, "mass": 1.5, "summary": "no", "force": "yes"}
    errors = dict.fromkeys(KINDS, 0)
    cpu.configure(threads=1)
    for seed in range(1000):
        data = smooth_noise(seed, subjects, (7, 7, 6)) + (5 + 3 * covariate[:, None, None, None]).astype("f4")
        cpu.permute([cpu.wrap(data)], tmp_path / "null", shuffles=shuffles, seed=seed, **options)
        (test,) = cpu.report()["parameters"][0]["tests"]
        assert test["exhaustive"] == enumerated
        for kind, result in test["inference"].items():
            errors[kind] += result["least_p"] <= 0.05
    least, most = stats.binom.interval(0.999, 1000, 0.05)
    assert all(least <= count <= most for count in errors.values()), errors
