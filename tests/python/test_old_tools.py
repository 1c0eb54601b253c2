"""The command lines of FSL's randomise and of BROCCOLI: their flags, defaults and files, without their faults."""

import itertools
import json
import math
import subprocess

import nibabel
import numpy as np
import pytest
from scipy import ndimage

import studies
from conftest import BUILD, ROOT, command_environment, layer
from studies import GROUPS, T_OF_A, A, counts_of, in_a_row, load, save_image, save_study, save_subjects, smooth_noise
from test_card import MIB


def names(folder, pattern):
    return sorted(path.name for path in folder.glob(pattern))


# ---- randomise ----


def test_randomise_writes_fsls_names_and_overwrites(voxmill, tmp_path):
    save_subjects(tmp_path / "all.nii.gz", smooth_noise(0, 6, (4, 4, 4)))
    save_image(tmp_path / "mask.nii", np.ones((4, 4, 4)))
    tables = {"d.mat": GROUPS, "d.con": [[1, -1]], "d.fts": [[1]], "d.grp": np.ones((6, 1))}
    for name, table in tables.items():
        header = f"/NumWaves {len(table[0])}\n/NumPoints {len(table)}\n/Matrix"
        np.savetxt(tmp_path / name, table, header=header, comments="")
    (tmp_path / "out_tstat1.nii").write_text("earlier")
    line = "-i all -o out -m mask -d d.mat -t d.con -f d.fts -e d.grp -n 500 -xT -c 2 -C 2 -F 4 -S 4 -R -N -P -U 1 -V"
    more = "--uncorrp", "--glm_output", "--seed=3", "--quiet"
    assert voxmill("randomise", *line.split(), *more, env={"FSLOUTPUTTYPE": "NIFTI"}).stderr == ""
    expected = [f"out_glm_{name}.nii" for name in ("pe", "cope", "varcope", "sigmasqr")]
    for test in ("tstat1", "fstat1"):
        middles = "", "vox_p_", "tfce_p_", "tfce_", "clustere_", "clusterm_"
        expected += [f"out_{middle}{test}.nii" for middle in middles] + [f"out_perm_{test}.txt"]
        expected += [f"out_{kind}_corrp_{test}.{ending}" for kind in studies.KINDS for ending in ("nii", "txt")]
    assert names(tmp_path, "out*") == sorted(expected)
    assert load(tmp_path / "out_tstat1.nii").shape == (4, 4, 4)


def test_randomise_without_inference_warns_and_writes_the_statistic(voxmill, tmp_path):
    line = "randomise", *save_study(tmp_path, in_a_row(A)), "-1", "-o", "out"
    assert "FSLOUTPUTTYPE is 'ANALYZE'" in voxmill(*line, env={"FSLOUTPUTTYPE": "ANALYZE"}, status=2).stderr
    assert "no inference was asked for" in voxmill(*line).stderr
    assert names(tmp_path, "out*") == ["out_tstat1.nii.gz"]


@pytest.mark.parametrize(
    "flag",
    [
        "--twopass",
        "--norcmask",
        "--film",
        "-Q",
        "-U 3",
        "--permout",
        "--multi",
        "--detectNull",
        "--skipTo=2",
        "--debug",
    ],
)
def test_a_flag_of_randomise_that_is_not_implemented_is_refused_by_name(voxmill, flag):
    said = voxmill("randomise", "-i", "in", "-o", "out", "-1", *flag.split(), status=2).stderr
    assert f"{flag.split('=')[0]} is not implemented" in said


@pytest.mark.parametrize(("tool", "count"), [("randomise", 16), ("RandomiseGroupLevel", 0)])
def test_a_value_at_the_cluster_threshold_counts_for_fsl_only(voxmill, tmp_path, tool, count):
    save_subjects(tmp_path / "in.nii", in_a_row([1, 2, 3, 5]))
    voxmill("randomise", "-i", "in.nii", "-o", "first", "-1")
    t = repr(load(tmp_path / "first_tstat1.nii.gz").item())
    line = f"-i in.nii -o out -1 -c {t}" if count else f"in.nii -groupmean -cdt {t}"
    voxmill(tool, *line.split())
    output = "out_clustere_corrp_tstat1.nii.gz" if count else "in_perm_pvalues.nii"
    assert load(tmp_path / output).item() == (15 / 16 if count else 0)


# ---- RandomiseGroupLevel ----


@pytest.fixture
def group_level(voxmill, tmp_path):
    def run(data, design, contrasts, *flags, image="in.nii", **options):
        if data is not None:
            save_subjects(tmp_path / image, data)
        for name, table, rows in (("design", design, "NumSubjects"), ("contrasts", contrasts, "NumContrasts")):
            header = f"NumRegressors {len(table[0])}\n{rows} {len(table)}\n"
            np.savetxt(tmp_path / f"{name}.txt", table, header=header, comments="")
        line = image, "-design", "design.txt", "-contrasts", "contrasts.txt", *flags
        return voxmill("RandomiseGroupLevel", *line, **options)

    return run


VOXELS = "-inferencemode", 0
BOTH_WAYS = [[1, -1], [-1, 1]]


@pytest.mark.parametrize(
    ("flags", "kind", "threshold"),
    [
        ((), "clustere", 2.5),
        (VOXELS, "vox", None),
        (("-inferencemode", 2, "-cdt", 1), "clusterm", 1),
        (("-inferencemode", 3), "tfce", None),
    ],
)
def test_group_level_has_a_volume_for_each_contrast(group_level, tmp_path, flags, kind, threshold):
    data = smooth_noise(1, 6, (6, 5, 4))
    more = "-writepermutationvalues", "maxima.txt", "-writepermutations", "orders.txt", "-significance", 0.25
    done = group_level(data, GROUPS, BOTH_WAYS, *flags, *more, image="in.nii.gz")
    assert "there is no -mask" in done.stderr
    assert names(tmp_path, "in_*") == ["in_perm_pvalues.nii.gz", "in_perm_tvalues.nii.gz"]
    assert (tmp_path / "orders.txt").read_text().startswith("1.000000 2.000000 ")
    for number, contrast in enumerate(BOTH_WAYS):
        maps = [
            studies.statistic(data, GROUPS, contrast, one) for one in studies.read_shuffles(tmp_path / "orders.txt")
        ]
        scores = [studies.score(one, kind, threshold, maps[0].max() / 100) for one in maps]
        maxima = np.max(scores, (1, 2, 3))
        np.testing.assert_allclose(
            load(tmp_path / "in_perm_tvalues.nii.gz")[..., number], maps[0], rtol=1e-5, atol=1e-5
        )
        found = counts_of(tmp_path / "in_perm_pvalues.nii.gz", 20)[..., number]
        np.testing.assert_array_equal(found, studies.reaching(maxima, scores[0]))
        np.testing.assert_allclose(np.loadtxt(tmp_path / f"maxima{number + 1}.txt"), maxima, rtol=2e-5)
        assert float(done.stdout.splitlines()[number].split()[-1]) == pytest.approx(np.sort(maxima)[14], rel=2e-5)


def test_group_level_makes_one_f_test_of_all_rows(group_level, tmp_path):
    data, design, contrasts = smooth_noise(2, 9, (3, 3, 3)), np.eye(3)[np.arange(9) % 3], [[1, -1, 0], [0, 1, -1]]
    done = group_level(data, design, contrasts, "-teststatistics", 1, "-permutations", 50, "-output", "f.nii", "-quiet")
    assert done.stdout == ""
    assert names(tmp_path, "*_perm*") == ["f_perm_fvalues.nii", "f_perm_pvalues.nii"]
    expected = studies.statistic(data, design, contrasts)
    np.testing.assert_allclose(load(tmp_path / "f_perm_fvalues.nii"), expected, rtol=1e-5, atol=1e-5)


def test_fault_1_a_card_that_fails_gives_an_error_and_no_files(group_level, tmp_path):
    card = layer(f"memory={32 * MIB} held={32 * MIB}")
    done = group_level(in_a_row(A), GROUPS, [[1, -1]], *VOXELS, "-platform", 0, "-device", 0, env=card, status=4)
    assert "memory" in done.stderr
    assert (done.stdout, names(tmp_path, "in_*")) == ("", [])


def test_fault_2_groups_need_not_be_sorted(group_level, tmp_path):
    order = [0, 3, 1, 4, 2, 5]
    group_level(in_a_row(A[order]), GROUPS[order], [[1, -1]], *VOXELS, "-writepermutations", "orders.txt")
    assert len({tuple(GROUPS[order][row - 1, 0]) for row in studies.read_shuffles(tmp_path / "orders.txt")}) == 20
    assert counts_of(tmp_path / "in_perm_pvalues.nii", 20).item() == 1


def test_fault_3_masks_of_255_and_scaled_data_are_read_right(group_level, tmp_path):
    image = nibabel.Nifti1Image(np.int16([-A, -A]).reshape(2, 1, 1, 6), studies.AFFINE)
    image.header.set_slope_inter(-0.5, 3)
    image.to_filename(tmp_path / "in.nii")
    save_image(tmp_path / "mask.nii", [[[255]], [[0]]], dtype="u1")
    group_level(None, GROUPS, [[1, -1]], "-mask", "mask.nii")
    np.testing.assert_allclose(load(tmp_path / "in_perm_tvalues.nii").ravel(), [T_OF_A, 0], atol=2e-6)


def test_fault_4_a_mean_in_a_design_file_flips_signs(group_level, voxmill, tmp_path):
    group_level(in_a_row([1, 2, 3, 4]), np.ones((4, 1)), [[1]], *VOXELS)
    voxmill("RandomiseGroupLevel", "in.nii", "-groupmean", *VOXELS, "-output", "mean")
    assert load(tmp_path / "in_perm_pvalues.nii").item() == load(tmp_path / "mean_perm_pvalues.nii").item() == 15 / 16


def test_fault_5_a_file_of_permutations_serves_every_contrast(group_level, tmp_path):
    orders = [[1, 2, 3, 4, 5, 6], [4, 2, 3, 1, 5, 6], [6, 5, 1, 3, 2, 4], [2, 6, 4, 1, 3, 5]]
    np.savetxt(tmp_path / "given.txt", orders, "%f")
    group_level(
        in_a_row(A), GROUPS, BOTH_WAYS, *VOXELS, "-permutationfile", "given.txt", "-writepermutationvalues", "max"
    )
    expected = [studies.statistic(in_a_row(A), GROUPS, [-1, 1], np.array(order)).item() for order in orders]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "max2"), expected, atol=1e-5)


@pytest.mark.parametrize("subjects", [4, 5, 6])
def test_fault_6_an_exhaustive_run_is_exhaustive(group_level, tmp_path, subjects):
    design = np.column_stack([np.arange(subjects), np.ones(subjects)])
    group_level(in_a_row(A[:subjects]), design, [[1, 0]], *VOXELS, "-writepermutations", "orders.txt")
    orders = sorted(map(tuple, studies.read_shuffles(tmp_path / "orders.txt")))
    assert orders == [*itertools.permutations(range(1, subjects + 1))]
    assert len(orders) == math.factorial(subjects)


def test_fault_7_a_large_mass_does_not_wrap_and_the_peak_does_not_beat_itself(group_level, tmp_path):
    data = np.tile(in_a_row(A + 20 * GROUPS[:, 0]), (1, 26, 26, 26))
    group_level(data, GROUPS, [[1, -1]], "-inferencemode", 2, "-writepermutationvalues", "mass.txt")
    mass = 26**3 * studies.statistic(data[:, :1, :1, :1], GROUPS, [1, -1]).item()
    assert np.loadtxt(tmp_path / "mass1.txt")[0] == pytest.approx(mass, rel=1e-5)
    assert mass > 429497
    assert (counts_of(tmp_path / "in_perm_pvalues.nii", 20) == 1).all()


def test_fault_8_rank_is_checked_and_folders_may_have_dots(group_level, tmp_path):
    """Its 32-bit indices are met by test_the_last_voxel_of_over_two_to_the_32_values."""
    design = np.column_stack([np.ones(6), GROUPS])
    assert "cannot be estimated" in group_level(in_a_row(A), design, [[0, 1, 0]], status=3).stderr
    (tmp_path / "v1.2").mkdir()
    group_level(in_a_row(A), design, [[0, 1, -1]], "-output", "./v1.2/out.nii")
    assert load(tmp_path / "v1.2" / "out_perm_tvalues.nii").item() == pytest.approx(T_OF_A, abs=2e-6)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("RandomiseGroupLevel -groupmean in.nii", 2, "the image comes first"),
        ("RandomiseGroupLevel in.nii", 2, "either -design and -contrasts, or -groupmean"),
        ("RandomiseGroupLevel in.nii -groupmean -teststatistics 1", 2, "which is a t-test"),
        ("RandomiseGroupLevel in.nii -groupmean -permutation 9", 2, "Did you mean -permutations?"),
        ("RandomiseGroupLevel in.nii -groupmean -inferencemode 4", 2, "from 0 to 3"),
        ("RandomiseGroupLevel in.nii -groupmean -cdt", 2, "-cdt takes one value"),
        ("RandomiseGroupLevel in.nii -groupmean -device 99", 5, "no OpenCL device 99 on platform 0"),
        ("Smoothing in.nii -fwhm 0", 2, "above 0"),
        ("Smoothing in.nii -mask in.nii -automask", 2, "Keep one"),
        ("Smoothing in.nii -output in.nii", 2, "both an input and the output"),
        ("GetOpenCLInfo -all", 2, "takes no arguments"),
    ],
)
def test_mistakes_in_broccolis_command_lines_are_refused(voxmill, tmp_path, line, status, message):
    save_subjects(tmp_path / "in.nii", in_a_row(A))
    assert message in voxmill(*line.split(), status=status).stderr
    assert names(tmp_path, "*") == ["in.nii"]


# ---- Smoothing ----

UNEVEN = np.diag([1.0, 2, 3, 1])


def smoothed(volumes, mask, fwhm):
    def blur(volume):
        return ndimage.gaussian_filter(volume.astype("f8"), fwhm / 2.354 / np.diag(UNEVEN)[:3], mode="constant")

    return np.stack([blur(np.where(mask, one, 0)) / np.maximum(blur(mask), 1e-30) * mask for one in volumes], -1)


@pytest.mark.parametrize("masking", ["none", "mask", "automask"])
def test_smoothing_is_a_normalised_convolution_of_the_full_width(voxmill, tmp_path, masking):
    data = np.round(100 + 20 * smooth_noise(3, 3, (30, 12, 9)))
    data[:, :12] /= 10
    mask, flags, fwhm, output = np.ones(data.shape[1:], bool), [], 6, "in_sm.nii.gz"
    if masking == "mask":
        mask[:, :4], data[:, 3, 2, 1] = False, np.nan
        flags, fwhm, output = ["-mask", "mask.nii", "-fwhm", 8, "-output", "soft.nii"], 8, "soft.nii"
        save_image(tmp_path / "mask.nii", 255 * mask, UNEVEN, "u1")
    elif masking == "automask":
        first = smoothed(data[:1], mask, 4)[..., 0]
        mask, flags = first > 0.9 * first.mean(), ["-automask"]
    save_subjects(tmp_path / "in.nii.gz", data, affine=UNEVEN)
    (tmp_path / output).write_text("earlier")
    voxmill("Smoothing", "in.nii.gz", *flags)
    np.testing.assert_allclose(load(tmp_path / output), smoothed(data, mask, fwhm), rtol=1e-5)
    if masking == "automask":
        np.testing.assert_array_equal(load(tmp_path / "in_mask.nii.gz"), mask)


# ---- GetOpenCLInfo, and the links ----


def test_opencl_info_lists_each_device_with_its_limits(voxmill):
    card = layer(f"memory={64 * MIB}")
    lines = voxmill("GetOpenCLInfo", env=card).stdout.splitlines()
    facts = dict(line.split(": ", 1) for line in lines if ": " in line)
    assert len(facts) == 21
    assert "unknown" not in facts.values()
    assert (facts["Global memory size in MB"], facts["Size of largest memory object in MB"]) == ("64", "16")
    assert facts["Device name"] in [
        device["name"] for device in json.loads(voxmill("devices", "--json").stdout)["devices"]
    ]
    hidden = {"OCL_ICD_VENDORS": "/nonexistent"}
    advice = json.loads(voxmill("devices", "--json", env=hidden).stdout)["advice"]  # if a GPU's driver is installed
    assert (advice or "no OpenCL platform") in voxmill("GetOpenCLInfo", env=hidden).stderr


@pytest.mark.linux
def test_the_folder_of_links_gives_the_bare_names(tmp_path):
    options = {"cwd": tmp_path, "check": True, "capture_output": True, "env": command_environment(VOXMILL_DEVICE="cpu")}
    subprocess.run([ROOT / "scripts" / "links.sh", BUILD / "voxmill", "links"], **options)
    assert {"GetOpenCLInfo", "RandomiseGroupLevel", "Smoothing", "randomise"} <= set(names(tmp_path / "links", "*"))
    study = " ".join(save_study(tmp_path, in_a_row(A), GROUPS, [[1, -1]]))
    subprocess.run(["bash", "-ec", f"PATH=links; randomise {study} -o out -x; Smoothing data.nii"], **options)
    assert counts_of(tmp_path / "out_vox_corrp_tstat1.nii.gz", 20).item() == 1
    assert (tmp_path / "data_sm.nii").exists()
