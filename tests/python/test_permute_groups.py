"""Variance groups and trees of blocks, against their formulas and by their error rates."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from conftest import layer
from studies import all_flips, counts_of, load, reaching, save_study, smooth_noise

GROUPS = np.repeat([0, 1, 2], (4, 6, 9))
DESIGN = np.column_stack([np.eye(3)[GROUPS], np.random.default_rng(1).normal(size=(19, 2))])
CONTRASTS = np.array([[1, -1, 0, 0, 0], [0, 1, -1, 0, 0]])
DATA = smooth_noise(2, 19, (7, 5, 3)) * np.array([3, 1, 0.3], "f4")[GROUPS, None, None, None]
QUIET = DATA * np.array([1, 1, 0.04], "f4")[GROUPS, None, None, None]


def weighed(values, design, contrast, groups):
    """v or G of one voxel, and its z."""
    estimates, rank = np.linalg.lstsq(design, values)[0], len(contrast)
    freedom = np.bincount(groups, 1 - np.diag(design @ np.linalg.pinv(design)))
    weights = freedom / np.bincount(groups, (values - design @ estimates) ** 2)
    covariance = contrast @ np.linalg.inv(design.T * weights[groups] @ design) @ contrast.T
    q = ((1 - np.bincount(groups) * weights / weights[groups].sum()) ** 2 / freedom).sum()
    effect, second = contrast @ estimates, rank * (rank + 2) / (3 * q)
    if rank == 1:
        return (v := effect[0] / np.sqrt(covariance[0, 0])), stats.norm.isf(stats.t.sf(v, second))
    g = effect @ np.linalg.solve(covariance, effect) / rank / (1 + 2 * (rank - 1) * q / (rank * (rank + 2)))
    return g, stats.norm.isf(stats.f.sf(g, rank, second))


def test_v_and_g_follow_their_formulas_and_are_compared_as_z(voxmill, tmp_path):
    study = save_study(tmp_path, DATA, DESIGN, CONTRASTS, **{"f-tests": [[1, 1], [1, 0]], "variance-groups": GROUPS})
    voxmill("permute", *study, "-o", "out", "-n", 20, "-N")
    for name, contrast in ("tstat1", CONTRASTS[:1]), ("fstat1", CONTRASTS), ("fstat2", CONTRASTS[:1]):
        expected, z = np.apply_along_axis(weighed, 0, DATA.astype(float), DESIGN, contrast, GROUPS)
        if name == "fstat2":
            expected, z = expected**2, stats.norm.isf(2 * stats.norm.sf(np.abs(z)))
        np.testing.assert_allclose(load(tmp_path / f"out_{name}.nii.gz"), expected, rtol=1e-4, atol=1e-5)
        assert abs(np.loadtxt(tmp_path / f"out_vox_corrp_{name}.txt")[0] - z.max()) < 2e-5


@pytest.mark.parametrize("deviation", [0.01, 0.002, 0])
def test_v_stays_exact_beside_a_group_that_is_nearly_constant(voxmill, tmp_path, deviation):
    groups = np.repeat([0, 1], (12, 7))
    data = smooth_noise(3, 19, (7, 5, 3)) * np.where(groups, 1, deviation).astype("f4")[:, None, None, None] + 1
    study = save_study(tmp_path, data, np.eye(2)[groups], [[1, -1]], **{"variance-groups": groups})
    voxmill("permute", *study, "-o", "out", "-n", 20)
    quiet, noisy = data[:12].astype(float), data[12:].astype(float)
    welch = (quiet.mean(0) - noisy.mean(0)) / np.sqrt(quiet.var(0, ddof=1) / 12 + noisy.var(0, ddof=1) / 7)
    np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), welch, rtol=1e-5, atol=1e-6)


def test_g_stays_exact_beside_a_group_that_is_nearly_constant(voxmill, tmp_path):
    design, contrasts = DESIGN[:, :3], CONTRASTS[:, :3]
    study = save_study(tmp_path, QUIET, design, contrasts, **{"f-tests": [[1, 1]], "variance-groups": GROUPS})
    voxmill("permute", *study, "-o", "out", "-n", 20)
    expected = np.apply_along_axis(weighed, 0, QUIET.astype(float), design, contrasts, GROUPS)[0]
    np.testing.assert_allclose(load(tmp_path / "out_fstat1.nii.gz"), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("sizes", [(4, 4), (3, 3, 3), (2, 2, 2, 3)])
def test_exhaustive_p_values_are_those_of_brute_force(voxmill, tmp_path, sizes):
    groups, count, name = np.repeat(range(len(sizes)), sizes), sum(sizes), "tstat1" if len(sizes) == 2 else "fstat1"
    data, design = DATA[:count, :3, :1, :1].astype(float), np.eye(len(sizes))[groups]
    contrasts = -np.diff(np.eye(len(sizes)), axis=0)
    study = save_study(
        tmp_path, data, design, contrasts, **{"variance-groups": groups, "f-tests": [[1] * len(contrasts)]}
    )
    voxmill("permute", *study, "-o", "out", "-n", 0, "-x", "--uncorrp")
    flipped = [(data - data.mean(0)) * np.sign(row)[:, None, None, None] for row in all_flips(count)]
    z = np.array([np.apply_along_axis(weighed, 0, one, design, contrasts, groups)[1] for one in flipped])
    for kind, null in ("p", z), ("corrp", z.max((1, 2, 3))):
        found = counts_of(tmp_path / f"out_vox_{kind}_{name}.nii.gz", 2**count)
        np.testing.assert_array_equal(found, reaching(null, z[0]))
    if len(sizes) == 2:
        welch = stats.ttest_ind(data[:4], data[4:], equal_var=False).statistic
        np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), welch, rtol=1e-4)


@pytest.mark.opencl
@pytest.mark.parametrize(("data", "columns"), [(DATA, 5), (QUIET, 3), (QUIET, 5)], ids=["plain", "quiet", "covariates"])
def test_variance_groups_give_the_same_bits_everywhere(voxmill, tmp_path, data, columns):
    tables = {"f-tests": [[1, 1], [1, 0]], "variance-groups": GROUPS}
    study = save_study(tmp_path, data, DESIGN[:, :columns], CONTRASTS[:, :columns], **tables)
    line = "permute", *study, "-n", 40, "-x", "-T", "-c", 2, "--uncorrp", "-N", "--extension", ".nii"
    voxmill(*line, "-o", "cpu")
    voxmill(*line, "-o", "card", "--device-memory", "1M", env=layer())
    for path in tmp_path.glob("cpu_*"):
        assert path.read_bytes() == (tmp_path / path.name.replace("cpu", "card")).read_bytes(), path.name


def test_groups_are_found_only_if_their_variances_differ(voxmill, tmp_path):
    groups = np.repeat([0, 1], (8, 24))
    noise = smooth_noise(4, 32, (12, 12, 3))
    line = "-o", "out", "-n", 20, "--force"
    assert (
        "variance" not in voxmill("permute", *save_study(tmp_path, noise, np.eye(2)[groups], [[1, -1]]), *line).stderr
    )
    noise[:8] *= 3
    study = save_study(tmp_path, noise, np.eye(2)[groups], [[1, -1]])
    for options, equal in ((), False), (["--equal-variances"], True):
        assert ("a variance of its own" in voxmill("permute", *study, *line, *options).stderr) != equal
        expected = stats.ttest_ind(noise[:8], noise[8:], equal_var=equal).statistic
        np.testing.assert_allclose(load(tmp_path / "out_tstat1.nii.gz"), expected, atol=1e-4)


def false_positives(vx, make_data, studies=1000, **options):
    rng = np.random.default_rng(5)
    fits = (
        vx.permute(list(make_data(rng).astype("f4")), shuffles=100, seed=seed, summary=False, **options)
        for seed in range(studies)
    )
    return np.mean([np.asarray(fit["vox_corrp_tstat1"]).max() >= 0.95 - 1e-6 for fit in fits])


@pytest.mark.unsanitized
@pytest.mark.filterwarnings("ignore:2 groups of")
def test_eight_noisy_subjects_against_24_quiet_ones_keep_the_error_rate(vx):
    groups = np.repeat([0, 1], (8, 24))
    scales = np.where(groups, 1, 3)[:, None, None, None]
    rate = false_positives(
        vx, lambda rng: rng.normal(size=(32, 2, 6, 6)) * scales, design=np.eye(2)[groups], contrasts=[[1, -1]]
    )
    assert 0.03 < rate < 0.065


FAMILIES = np.r_[np.repeat(np.arange(10), 2), 10:18]
TREE = np.column_stack([-np.ones(28), np.where(FAMILIES < 10, 1, 2), FAMILIES + 1, np.arange(1, 29)])


@pytest.mark.unsanitized
def test_twins_with_singletons_keep_the_error_rate(vx):
    def data(rng):
        return 3 * rng.normal(size=(18, 2, 3, 3))[FAMILIES] + rng.normal(size=(28, 2, 3, 3))

    design = np.column_stack([np.random.default_rng(1).normal(size=18)[FAMILIES], np.ones(28)])
    assert 0.03 < false_positives(vx, data, design=design, contrasts=[[1, 0]], blocks=TREE) < 0.065


@pytest.mark.parametrize("labels", [(1, 2, 3, 4, 5, 6), (0, 1, 1, 0, 0, 1), (0, 0, 0, 1, 1, 1)])
def test_a_tree_gives_each_order_that_it_allows_once(voxmill, tmp_path, labels):
    tree = [[-1, 1, 1, 1], [-1, 2, 3, 1], [-1, 1, 2, 1], [-1, 1, 1, 2], [-1, 1, 2, 2], [-1, 2, 4, 1]]
    pairs, labels = {frozenset((0, 3)), frozenset((2, 4))}, np.array(labels)
    study = save_study(tmp_path, DATA[:6], np.column_stack([labels, np.ones(6)]), [[1, 0]], blocks=tree)
    voxmill("permute", *study, "-o", "out", "-n", 0, "-P")
    allowed = {
        row for row in itertools.permutations(range(6)) if {frozenset(row[i] for i in pair) for pair in pairs} == pairs
    }
    rows = [tuple(row) for row in np.loadtxt(tmp_path / "out_perm_tstat1.txt", int) - 1]
    assert set(rows) <= allowed and rows[0] == tuple(range(6))
    assert sorted(tuple(labels[list(row)]) for row in rows) == sorted({tuple(labels[list(row)]) for row in allowed})
    voxmill("permute", *study, "-o", "flips", "-n", 0, "-P", "-1", "--alpha", 0.1)
    signs = np.loadtxt(tmp_path / "flips_perm_tstat1.txt")
    assert len(np.unique(signs, axis=0)) == 16 and (signs[:, [0, 2]] == signs[:, [3, 4]]).all()


def test_unlike_blocks_are_not_exchanged(voxmill, tmp_path):
    study = save_study(tmp_path, DATA[:5], DESIGN[:5, 3:], [[1, 0]], blocks=[[1, 1], [1, 1], [1, 2], [1, 2], [1, 2]])
    assert "differ in size or shape" in voxmill("permute", *study, "-o", "out", status=3).stderr


@pytest.mark.parametrize(("model", "test"), [("group * sex", "group:sex"), ("site", "site: a - b")])
def test_groups_are_found_in_interactions_and_beside_the_tested_ones(voxmill, tmp_path, model, test):
    rows = np.arange(30)
    table = pd.DataFrame({"group": np.where(rows < 8, "p", "c"), "sex": list("fm" * 15), "site": list("abc" * 10)})
    table.to_csv(tmp_path / "table.csv", index=False)
    scales = np.where(rows % 3 == 2, 0.2, 1) if model == "site" else np.where(rows < 8, 3, 1)
    study = save_study(tmp_path, smooth_noise(1, 30, (12, 12, 2)) * scales[:, None, None, None])
    line = "permute", *study, "--table", "table.csv", "--test", test, "-o", "out", "-n", 20, "--force"
    assert "sign flips" in voxmill(*line, "--model", model).stderr
    blocks = "sex" if model == "site" else "site"
    assert "into the model" in voxmill(*line, "--model", model, "--blocks", blocks, status=3).stderr
    assert "of 1073741824 sign flips" in voxmill(*line, "--model", f"{model} + {blocks}", "--blocks", blocks).stderr
