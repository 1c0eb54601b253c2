"""The heavy part of a permutation test: against refitting in float64, and the same bits however it is run."""

import ctypes
import gc
import itertools
import re

import nibabel
import numpy as np
import pytest
from scipy import ndimage, special, stats

from binding import VoxmillError
from conftest import layer

SHAPE = (7, 9, 11)
MASK = np.random.default_rng(1).random(SHAPE) < 0.8
VOXELWISE = {"voxel": "yes", "uncorrected": "yes"}
EVERYTHING = VOXELWISE | {"tfce": "yes", "extent": 1.5, "mass": 1.5, "f_extent": 2, "f_mass": 2, "scores": "yes"}


class Study:
    """Subjects with a design, three contrasts, an F-test of them all, and shuffles."""

    def __init__(self, folder, subjects=19, columns=5, count=70, flips=False, shape=SHAPE):
        rng = np.random.default_rng(subjects)
        self.folder, self.runs = folder, itertools.count()
        self.design = np.column_stack([np.ones(subjects), rng.normal(size=(subjects, columns - 1))])
        self.contrasts = np.eye(columns)[1:4] - 0.5 * np.eye(columns)[-1]
        noise = ndimage.gaussian_filter(rng.normal(size=(subjects, *shape)), (0, 0.7, 0.7, 0.7))
        self.data = (noise + 0.1 * self.design[:, 1, None, None, None]).astype(np.float32)
        self.mask = MASK if shape == SHAPE else np.ones(shape, bool)
        self.rows = np.array([np.arange(subjects), *(rng.permutation(subjects) for _ in range(count - 1))]) + 1
        if flips:
            self.rows = np.where(rng.random(self.rows.shape) < 0.5, 1, -1) * self.rows[0]
            self.rows[0] = abs(self.rows[0])

    def tests(self):
        return {f"tstat{i + 1}": row[None] for i, row in enumerate(self.contrasts)} | {"fstat1": self.contrasts}

    def options(self):
        flips = (self.rows < 0).any()
        tables = {
            "design": self.design,
            "contrasts": self.contrasts,
            "f_tests": np.ones((1, len(self.contrasts))),
            "shuffle_file": np.sign(self.rows) if flips else self.rows,
        }
        for name, table in tables.items():
            np.savetxt(self.folder / f"{name}.txt", table, "%.17g")
        files = {name: self.folder / f"{name}.txt" for name in tables}
        return files | {"save_null": "yes", "summary": "no", "extension": ".nii"}

    def run(self, context, subjects=None, **options):
        """The outputs, by the ends of their names."""
        root = self.folder / f"run{next(self.runs)}"
        options = self.options() | options
        mask = context.wrap(self.mask.astype(np.uint8), voxel_size="1mm")
        context.permute(subjects or [context.wrap(self.data[:, None], voxel_size="1mm")], root, mask, **options)
        return outputs(root)

    def command(self, voxmill, inputs, *flags, **how):
        root = self.folder / f"run{next(self.runs)}"
        save(self.folder / "mask.nii", self.mask.astype(np.uint8))
        pairs = [(f"--{name.replace('_', '-')}", value) for name, value in self.options().items()]
        words = [word for pair in pairs for word in pair if word != "yes"]
        done = voxmill("permute", "-i", *inputs, "-m", "mask.nii", "-o", root, *words, *flags, **how)
        return outputs(root), done.stderr

    def refit(self, contrasts):
        """By Freedman-Lane: for each shuffle and voxel, the effect's signed root sum of squares, and the variance."""
        data = self.data[:, self.mask].astype(np.float64)
        nuisance = self.design @ (np.eye(contrasts.shape[1]) - np.linalg.pinv(contrasts) @ contrasts)
        data -= nuisance @ np.linalg.pinv(nuisance, 1e-10) @ data
        effects, variances = [], []
        for rows in self.rows:
            design = np.sign(rows)[:, None] * self.design[abs(rows) - 1]
            inverse = np.linalg.pinv(design)
            estimates = contrasts @ inverse @ data
            effects.append(
                np.linalg.solve(np.linalg.cholesky(contrasts @ inverse @ inverse.T @ contrasts.T), estimates)
            )
            variances.append(((data - design @ (inverse @ data)) ** 2).sum(0) / self.freedom)
        return np.array(effects), np.array(variances)

    def statistics(self, name):
        effects, variances = self.refit(self.tests()[name])
        return effects[:, 0] / np.sqrt(variances) if name[0] == "t" else (effects**2).mean(1) / variances

    @property
    def freedom(self):
        return len(self.design) - np.linalg.matrix_rank(self.design)

    def volume(self, values):
        volume = np.zeros(self.mask.shape)
        volume[self.mask] = values
        return volume


def save(path, array):
    image = nibabel.Nifti1Image(array.T, np.eye(4))
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)
    return path


def outputs(root):
    return {
        path.name.removeprefix(f"{root.name}_").removesuffix(".nii"): (
            np.loadtxt(path, ndmin=1) if path.suffix == ".txt" else np.asarray(nibabel.load(path).dataobj).T
        )
        for path in root.parent.glob(f"{root.name}_*")
    }


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    assert expected
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], name)


def assert_same_or_rounded(found, expected, device):
    """NVIDIA's matrix units round otherwise, which can move a voxel across a threshold or a step."""
    if "NVIDIA" not in device:
        return assert_same(found, expected)
    for name in expected:
        assert np.isclose(found[name], expected[name], 1e-5, 1e-5).mean() > 0.97, name
    return None


def assert_inference(study, found, name, kind, scores, tolerance=1e-5):
    """Counts may differ only where a score lies at the very edge of what counts as a tie. Residuals are held in
    float32, so a shuffle that leaves a share s of their sum of squares is known to 2^-23 / sqrt(s) at best."""
    maxima = scores.max(1)
    inherent = 2.0**-23 * abs(maxima) / np.sqrt(study.freedom) if kind == "vox" and name[0] == "t" else 0
    assert np.isclose(found[f"{kind}_corrp_{name}.txt"], maxima, np.maximum(tolerance, inherent), 2e-6).all()
    counts = np.rint((1 - found[f"{kind}_p_{name}"][study.mask]) * len(scores))
    margin = np.maximum(abs(scores[0]), 1)
    assert (counts >= (scores >= scores[0] - 1e-9 * margin).sum(0)).all()
    assert (counts <= (scores >= scores[0] - 4 * tolerance * margin).sum(0)).all()


def assert_voxelwise(study, found, two_sided=False):
    for name in study.tests():
        expected = study.statistics(name)
        np.testing.assert_allclose(found[name][study.mask], expected[0], 1e-6, 1e-7)
        assert_inference(study, found, name, "vox", abs(expected) if two_sided else expected)


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("subjects", "columns", "flips", "two_sided"),
    [(19, 5, False, False), (33, 8, True, True), (7, 5, False, True), (90, 70, False, False), (400, 4, True, False)],
)
def test_every_shuffle_equals_refitting(device, tmp_path, subjects, columns, flips, two_sided):
    study = Study(tmp_path, subjects, columns, 40, flips)
    found = study.run(device, **VOXELWISE, two_sided="yes" if two_sided else "no")
    assert_voxelwise(study, found, two_sided)


@pytest.mark.parametrize("effect", [0, 10, 1e3, 1e6])
def test_a_large_mean_and_a_large_effect_lose_no_precision_and_no_tie(device, tmp_path, effect):
    study = Study(tmp_path, 12, 2, 30)
    groups = np.repeat([0.0, 1.0], 6)
    study.design[:, 1], study.contrasts = groups, np.array([[0.0, 1.0]])
    study.data = study.data + (2e3 + effect * groups)[:, None, None, None]
    study.rows[1] = np.r_[6:0:-1, 7:13]  # the same groups
    study.rows[2] = np.r_[7:13, 1:7]  # and their reverse
    found = study.run(device, **VOXELWISE, two_sided="yes")
    for name in study.tests():
        expected = study.statistics(name)
        np.testing.assert_allclose(found[name][study.mask], expected[0], 1e-6, 1e-7)
        maxima = found[f"vox_corrp_{name}.txt"]
        np.testing.assert_allclose(maxima, abs(expected).max(1), 1e-5)
        assert maxima[0] == maxima[1] == maxima[2]
        assert np.rint((1 - found[f"vox_p_{name}"][study.mask]) * 30).min() == 3


def test_discrete_data_counts_its_ties_at_zero_and_its_perfect_shuffles(device, tmp_path):
    study = Study(tmp_path, 6, 2)
    study.design[:, 1], study.contrasts = np.repeat([1.0, 0.0], 3), np.array([[0.0, 1.0]])
    study.data = np.random.default_rng(2).integers(0, 3, study.data.shape).astype(np.uint8)
    study.rows = np.array(list(itertools.permutations(range(1, 7))))[::7]
    values = study.data[:, study.mask].astype(int)
    tested = (np.ptp(values[:3], axis=0) + np.ptp(values[3:], axis=0)) > 0
    sums = (study.rows <= 3) @ values  # which order the shuffles as t does
    found = study.run(device, **VOXELWISE)
    counts = np.rint((1 - found["vox_p_tstat1"][study.mask]) * len(sums))
    np.testing.assert_array_equal(counts[tested], (sums >= sums[0]).sum(0)[tested])
    assert not tested.all()
    assert not found["tstat1"][study.mask][~tested].any()
    assert 1e3 < found["vox_corrp_tstat1.txt"].max() < 1e4


def test_columns_that_no_shuffle_moves_change_nothing(cpu, tmp_path):
    study = Study(tmp_path, 24, 3, 50)
    rng = np.random.default_rng(3)
    study.design = np.column_stack([np.tile([1, -1], 12), rng.normal(size=24), np.repeat(np.eye(12), 2, axis=0)])
    study.contrasts = np.eye(14)[:2]
    study.rows[1:] = (np.arange(24) ^ np.repeat(rng.integers(0, 2, (49, 12)), 2, axis=1)) + 1
    assert_voxelwise(study, study.run(cpu, **VOXELWISE))


def test_tests_with_shuffles_of_their_own_share_a_pass(device, tmp_path):
    study = Study(tmp_path, 8, 3)
    study.design[:, 1], study.contrasts = np.repeat([1.0, -1.0], 4), np.eye(3)
    options = {name: study.options()[name] for name in ("design", "contrasts", "save_null", "summary", "extension")}
    subjects, mask = device.wrap(study.data[:, None]), device.wrap(study.mask.astype(np.uint8))
    device.permute([subjects], tmp_path / "own", mask, **options, **VOXELWISE, shuffles=300, save_shuffles="yes")
    found = outputs(tmp_path / "own")
    assert device.report()["passes"] == 1
    assert [len(found[f"perm_tstat{i}.txt"]) for i in (1, 2, 3)] == [256, 70, 300]
    for name in ("tstat1", "tstat2", "tstat3"):
        rows = found[f"perm_{name}.txt"].astype(int)
        study.rows = rows * np.arange(1, 9) if name == "tstat1" else rows
        assert_inference(study, found, name, "vox", study.statistics(name))


def exact_tfce(volume):
    scores, heights = np.zeros(volume.shape), np.unique(np.maximum(volume, 0))
    for low, high in itertools.pairwise(heights):
        labels = ndimage.label(volume >= high)[0]
        scores += (labels > 0) * np.sqrt(np.bincount(labels.ravel()))[labels] * (high**3 - low**3) / 3
    return scores


def test_maps_reach_clusters_and_tfce_in_the_order_of_their_shuffles(cpu, tmp_path):
    study = Study(tmp_path, count=9, shape=(4, 5, 6))
    found = study.run(cpu, **EVERYTHING, tfce_exact="yes")
    for name in study.tests():
        maps = study.statistics(name)
        heights = maps if name[0] == "t" else stats.norm.isf(stats.f.sf(maps, 3, study.freedom))
        scores = np.array([exact_tfce(study.volume(row))[study.mask] for row in heights])
        np.testing.assert_allclose(found[f"tfce_{name}"][study.mask], scores[0], 1e-5, 1e-6)
        assert_inference(study, found, name, "tfce", scores)
        volumes = [study.volume(row) for row in maps]
        labels = [ndimage.label(volume >= (1.5 if name[0] == "t" else 2), np.ones((3, 3, 3)))[0] for volume in volumes]
        for kind, weights in ("clustere", [None] * 9), ("clusterm", [volume.ravel() for volume in volumes]):
            largest = [np.bincount(a.ravel(), b)[1:].max(initial=0) for a, b in zip(labels, weights, strict=True)]
            np.testing.assert_allclose(found[f"{kind}_corrp_{name}.txt"], largest, 1e-5)


@pytest.mark.parametrize(("subjects", "rank"), [(6, 3), (104, 1), (104, 3)])
def test_tfce_takes_f_as_z_however_far_out_it_lies(cpu, tmp_path, subjects, rank):
    study = Study(tmp_path, subjects, 5, 2, shape=(1, 1, 400))
    study.contrasts = study.contrasts[:rank]
    study.mask[..., 1::2] = False  # so that each voxel is alone, and scores z^3 / 3
    study.data += (study.design[:, 1, None] * np.geomspace(0.01, 20, 400))[:, None, None].astype(np.float32)
    z = -special.ndtri_exp(stats.f.logsf(study.statistics("fstat1")[0], rank, study.freedom))
    scores = study.run(cpu, tfce="yes", tfce_exact="yes", scores="yes")["tfce_fstat1"][study.mask]
    np.testing.assert_allclose(np.cbrt(3 * scores), np.maximum(z, 0), 1e-6, 1e-6)
    assert z.max() > (25 if subjects > 100 else 2.5)


def test_a_shuffle_that_mirrors_the_identity_ties_with_it_in_every_kind(device, tmp_path):
    study = Study(tmp_path, count=5, flips=True)
    study.rows[3] = -study.rows[0]
    nulls = {name: null for name, null in study.run(device, **EVERYTHING, two_sided="yes").items() if ".txt" in name}
    assert len(nulls) == 16
    assert [name for name, null in nulls.items() if null[3] != null[0]] == []


@pytest.mark.parametrize("unit", [1, 1e-25, 1e25])
def test_variance_is_smoothed_in_every_shuffle_at_any_scale(cpu, tmp_path, unit):
    study = Study(tmp_path, count=12)
    study.data *= np.float32(unit)
    found = study.run(cpu, **VOXELWISE, variance_smoothing=1.0)
    effects, variances = study.refit(study.contrasts[1:2])

    def smooth(values):
        return ndimage.gaussian_filter(study.volume(values), 1.0, mode="constant")[study.mask]

    expected = effects[:, 0] / np.sqrt([smooth(row) / smooth(1) for row in variances])
    np.testing.assert_allclose(found["tstat2"][study.mask], expected[0], 1e-5)
    assert_inference(study, found, "tstat2", "vox", expected)
    assert_inference(study, found, "fstat1", "vox", study.statistics("fstat1"))


@pytest.mark.parametrize(
    "options", [VOXELWISE, EVERYTHING, EVERYTHING | {"variance_smoothing": 1, "uncorrected": "no"}]
)
def test_tiles_threads_variants_and_devices_give_the_same_bits(cpu, opencl, tmp_path, options):
    study = Study(tmp_path, count=30)
    expected = study.run(cpu, **options)
    for plain, isa in (1, 0), *((0, isa) for isa in range(cpu.library.probe_widest_isa() + 1)):
        cpu.library.probe_set_variants(cpu.handle, plain, isa)
        cpu.configure(threads=1 + isa)
        assert_same(study.run(cpu, **options), expected)
    cpu.configure(tile="97,13,1")
    assert_same(study.run(cpu, **options), expected)

    tuned = study.run(opencl, **options)
    assert_same_or_rounded(tuned, expected, opencl.report()["device"])
    opencl.configure(tile="200,31,1")
    assert_same(study.run(opencl, **options), tuned)
    opencl.configure(tile=None)
    opencl.library.probe_set_variants(opencl.handle, 1, 0)
    assert_same(study.run(opencl, **options), expected)


@pytest.mark.parametrize("options", [VOXELWISE, EVERYTHING])
@pytest.mark.parametrize(("backend", "budget"), [("cpu", "memory"), ("opencl", "device_memory")])
def test_a_tight_budget_is_kept_and_gives_the_same_bits(request, tmp_path, options, backend, budget):
    context = request.getfixturevalue(backend)
    context.configure(threads=4)
    study = Study(tmp_path, 120, count=60 if "tfce" in options else 600, shape=(12, 20, 20))
    expected = study.run(context, **options)
    generous = context.report()
    context.configure(**{budget: "700K" if budget == "memory" else "64K"}, scratch=tmp_path)
    with pytest.raises(VoxmillError, match="The least that would do") as refusal:
        study.run(context, **options)
    least, unit = re.search(rf"--{budget.replace('_', '-')} (\d+)([KM])", str(refusal.value)).groups()
    del refusal  # with the volumes that its frames hold
    gc.collect()
    context.configure(**{budget: least + unit})
    study.run(context, **options, dry_run="yes")
    allowed = int(least) << (11 if unit == "K" else 21)  # twice that, since tiles of a voxel or two take minutes
    context.configure(**{budget: allowed})
    found = study.run(context, **options)
    assert_same_or_rounded(found, expected, context.report()["device"])
    peak = "peak_host_bytes" if budget == "memory" else "peak_device_bytes"
    assert context.report()[peak] <= allowed < generous[peak]


def test_subjects_give_the_same_bits_from_any_kind_of_source(cpu, tmp_path):
    study = Study(tmp_path, count=10)
    study.data = np.rint(study.data * 300).astype(np.int16)
    expected = study.run(cpu, **VOXELWISE)

    def wrap(array):
        return cpu.wrap(array, voxel_size="1mm")

    wrap(study.data[:, None]).write(tmp_path / "all.zarr", chunk="4,4,4")
    stream = save(tmp_path / "all.nii.gz", study.data)
    types = itertools.cycle([np.int16, np.float32, np.float64, np.int64])
    sources = {
        "plain": [cpu.open(save(tmp_path / "all.nii", study.data))],
        "stream": [cpu.open(stream)],
        "chunks": [cpu.open(tmp_path / "all.zarr")],
        "parts": [cpu.open(stream, time="0:5"), cpu.open(stream, time="5:19")],
        "files": [cpu.open(save(tmp_path / f"{i}.nii.gz", frame)) for i, frame in enumerate(study.data)],
        "mixed": [wrap(frame.astype(kind)) for frame, kind in zip(study.data, types, strict=False)],
        "computed": [wrap(study.data[:, None]).apply("gaussian sigma=0")],
    }
    for subjects in sources.values():
        assert_same(study.run(cpu, subjects, **VOXELWISE), expected)


def test_a_stream_is_spilled_and_a_dry_run_foresees_it(cpu, tmp_path):
    study = Study(tmp_path, 200, count=6, shape=(20, 25, 30))
    expected = study.run(cpu, **EVERYTHING)
    cpu.configure(memory="8M", threads=4, scratch=tmp_path)
    subjects = [cpu.open(save(tmp_path / "all.nii.gz", study.data))]
    assert study.run(cpu, subjects, **EVERYTHING, dry_run="yes") == {}
    plan = cpu.report()
    assert_same(study.run(cpu, subjects, **EVERYTHING), expected)
    done = cpu.report()
    assert plan["read_bytes"] == pytest.approx(done["read_bytes"], rel=0.25)
    assert plan["scratch_disk_bytes"] == done["scratch_disk_bytes"] > 2 * study.data.nbytes
    assert max(plan["peak_host_bytes"], done["peak_host_bytes"]) <= 8 << 20


@pytest.mark.linux
def test_with_no_disk_to_keep_them_on_the_residuals_are_made_again_for_each_batch(cpu, tmp_path):
    study = Study(tmp_path, 200, count=20, shape=(20, 25, 30))
    expected = study.run(cpu, **EVERYTHING)
    cpu.configure(memory="8M", threads=4, scratch="/dev/shm")
    assert_same(study.run(cpu, **EVERYTHING), expected)
    assert any("too short to keep" in notice for notice in cpu.notices)
    assert cpu.report()["scratch_disk_bytes"] == 0
    assert cpu.report()["peak_host_bytes"] <= 8 << 20


def test_progress_rises_once_over_all_jobs_and_can_cancel_any(cpu, tmp_path):
    study, shown, limit = Study(tmp_path, count=20), [], [2.0]

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_double)
    def on_progress(_user, done):
        shown.append(done)
        return done > limit[0]

    cpu.library.vxm_on_progress(cpu.handle, on_progress, None)
    expected = study.run(cpu, **EVERYTHING)
    assert shown == sorted(shown)
    assert shown[-1] == 1
    assert np.diff([0, *shown]).max() < 0.5
    for limit[0] in 0, 0.3, 0.8:
        with pytest.raises(VoxmillError, match="cancelled"):
            study.run(cpu, **EVERYTHING)
    limit[0] = 2
    assert_same(study.run(cpu, **EVERYTHING), expected)


def test_a_stream_whose_checksum_is_wrong_is_refused_though_the_mask_ends_early(cpu, tmp_path):
    study = Study(tmp_path, count=3, shape=(30, 30, 30))
    study.mask[2:] = False
    path = save(tmp_path / "all.nii.gz", study.data)
    packed = bytearray(path.read_bytes())
    packed[-6] ^= 1
    path.write_bytes(packed)
    with pytest.raises(VoxmillError, match="checksum"):
        study.run(cpu, [cpu.open(path)], **VOXELWISE)


@pytest.mark.parametrize(
    ("flags", "faults"),
    [
        (["-x"], ["lose_at=9", "lose_at=20 dead=1", "spoil_transfer=7", "spoil_transfer=8", "fail_allocation=3"]),
        (["-T"], ["lose_at=90", "spoil_transfer=25", "fail_allocation=18"]),
    ],
)
def test_a_failing_card_counts_nothing_twice(voxmill, tmp_path, flags, faults):
    study = Study(tmp_path, count=40)
    inputs = [save(tmp_path / "all.nii.gz", study.data)]
    expected, _ = study.command(voxmill, inputs, *flags, "--uncorrp")
    for fault in faults:
        found, said = study.command(voxmill, inputs, *flags, "--uncorrp", "--tile", "128,40,1", env=layer(fault))
        assert "same result" in said, fault
        assert_same_or_rounded(found, expected, said)
