"""Kernels in Oclgrind, a simulator that checks every access, barrier and call. It runs one work item at a time and has
32 KiB of local memory, so a kernel that leans on a subgroup or on a larger card fails here.

A race is allowed only between accesses that say so: atomics, vxm_peek and vxm_poke."""

import os
import re
from contextlib import closing

import numpy as np
import pytest

import blurred
from binding import Context
from cases import Sample, assert_close, assert_same_bits, samples
from conftest import BUILD, PROBE
from families import all_cases
from moving import Protocol, examine, head, save_all
from studies import load, save_study, smooth_noise

pytestmark = pytest.mark.oclgrind
TINY = (1, 1, 3, 7, 33)
RNG = np.random.default_rng(0)
IMAGE = RNG.integers(0, 900, TINY[2:], np.uint16)
SIMULATOR = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
SETTINGS = {"DATA_RACES": 1, "CHECK_API": 1, "MAX_ERRORS": 10**9, "NUM_THREADS": 1, "MAX_WGSIZE": 64}
# The simulator cannot run what the optimiser makes of an absolute value, nor name the line of a merged load.
UNOPTIMISED = "-O0 -Dalways_inline="
# VkFFT works in place. Between a group's loads and its stores, it fences only the local memory that they pass through.
FULL_FENCES = "-Dbarrier(fence)=barrier(3)"


def complaints(said):
    found = set()
    for report in re.split(r"\n\n(?=\S)", "\n\n" + re.sub(r"\d+ warnings? generated.\n", "", said)):
        lines = re.findall(r"of input.cl:\n\s*(.*)", report)
        declared = len(lines) == 2 and all(re.search(r"vxm_peek|vxm_poke|atomic_", line) for line in lines)
        if report.strip() and not ("data race" in report and declared):
            found.add(re.sub(r"0x\w+|(Global|Local|Group)\(.*?\)", "", report))
    return found


@pytest.fixture
def grind(cpu, capfd, monkeypatch, tmp_path_factory):
    """Runs a job on the CPU and in both forms of the kernels, and compares what it returns. The loader reads its
    variables once, so these tests need a process to themselves. Cached kernels would lack their source, so only the
    result of the self-test is kept."""
    cache = tmp_path_factory.getbasetemp() / "simulator-cache"
    monkeypatch.setenv("OCL_ICD_VENDORS", SIMULATOR)
    monkeypatch.setenv("OPENCL_LAYERS", str(BUILD / "tests" / "libserial.so"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    for name, value in SETTINGS.items():
        monkeypatch.setenv(f"OCLGRIND_{name}", os.environ.get(f"OCLGRIND_{name}", str(value)))

    def simulate(job, plain, options):
        monkeypatch.setenv("OCLGRIND_BUILD_OPTIONS", options)
        for kernel in cache.glob("voxmill/*.kernel"):
            kernel.unlink()
        with closing(Context(PROBE, device="Oclgrind")) as simulator:
            simulator.library.probe_set_variants(simulator.handle, plain, 0)
            result = job(simulator)
        assert not [notice for notice in simulator.notices if re.search("plain variant|failed|on the CPU", notice)]
        return result, complaints(capfd.readouterr().err)

    def run(job, options="", rounding=0):
        expected = job(cpu)
        for plain in (0, 1):
            result, found = simulate(job, plain, options)
            if any("At line 0" in complaint for complaint in found):
                result, found = simulate(job, plain, UNOPTIMISED)
            assert not found, "\n".join(sorted(found)[:6])
            what = f"plain {plain}"
            assert_close(result, expected, rounding, what) if rounding else assert_same_bits(result, expected, what)

    return run


def tiny_sample(case, dtype):
    """The corner of the first sample that fills the most of TINY."""
    largest = max(samples(case, 12, (dtype,)), key=lambda sample: np.prod(np.minimum(sample.images[0].shape, TINY)))
    images = [image[tuple(map(slice, TINY))] for image in largest.images]
    return Sample(
        case, largest.rng, images, case.draw(largest.rng, images[0]) if case.sees_image else largest.parameters
    )


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_an_operation(grind, case, dtype):
    sample = tiny_sample(case, dtype)
    grind(lambda context: sample.apply(context).read(), UNOPTIMISED * ("tfce" in case.name))


@pytest.mark.parametrize("around", ["radius=1,1,0", "radius=1", "radius=2,2,1", "radius=1 shape=sphere"])
def test_medians_that_have_a_kernel_of_their_own(grind, around):
    grind(lambda context: context.wrap(IMAGE).apply(f"median {around}").read())


@pytest.mark.parametrize("chain", ["threshold | label", "voronoi-otsu spot-sigma=1", "supervoxels cell-size=3"])
def test_seams(grind, chain):
    def job(context):
        context.configure(tile="17,7,2")
        try:
            return context.wrap(IMAGE).apply(chain).read(np.uint8)
        finally:
            context.configure(tile=None)

    grind(job)


@pytest.mark.parametrize("method", ["rl-fast", "rl-tv", "rl-wb", "wiener", "gold", "van-cittert"])
def test_deconvolution(grind, tmp_path, method):
    np.save(tmp_path / "psf.npy", blurred.lopsided_psf((3, 3, 4), (1, 1, 2)))
    chain = f"deconvolve psf={tmp_path}/psf.npy method={method}" + " iterations=2" * (method != "wiener")
    grind(lambda context: context.wrap(IMAGE[:, :4, :5]).apply(chain).read(), FULL_FENCES, 1e-4)


@pytest.mark.parametrize(
    "options",
    [{"voxel": "yes", "uncorrected": "yes"}, {"tfce": "yes", "extent": 1, "mass": 1}, {"variance_smoothing": 2}],
    ids=str,
)
def test_a_permutation_test(grind, tmp_path, options):
    save_study(tmp_path, smooth_noise(1, 8, (7, 6, 3)), np.repeat(np.eye(2), 4, axis=0), [[1, -1]])
    files = {"design": tmp_path / "design.txt", "contrasts": tmp_path / "contrasts.txt"}

    def job(context):
        settings = {"voxel": "yes", "shuffles": 5, "force": "yes", "summary": "no"} | files | options
        context.permute([context.open(tmp_path / "data.nii")], tmp_path / "out", **settings)
        return np.array([load(path) for path in sorted(tmp_path.glob("out_*.nii.gz"))])

    grind(job, UNOPTIMISED * ("tfce" in options))


def test_prediction(grind, cpu, tmp_path):
    model = tmp_path / "model.vxmodel"
    cpu.wrap(IMAGE).apply("train (input | calc expr='where(a > 450, 2, 1)') cell-size=3 scales=1").write(model)
    grind(lambda context: context.wrap(IMAGE).apply(f"predict model={model} | confidence").read())


def test_reconstruction(grind, tmp_path):
    """Slices and patches move by the kernel of the next test, in more launches than the simulator has time for."""
    stacks, _ = save_all(tmp_path, examine(head(7), Protocol(size=(18, 12, 4), unrest=0.3), 2))
    brief = {"resolution": 2.5, "iterations": 1, "steps": 1, "last-steps": 1, "motion": "none"}
    grind(lambda context: context.reconstruct([context.open(path) for path in stacks], **brief).read())


def test_registration(grind):
    moving = head(7, 2).voxels
    fixed = np.roll(moving, 1, axis=0)[:, 2:-2]
    grind(lambda context: context.apply("register", context.wrap(moving), context.wrap(fixed), search="no").read())


def test_the_check_passes_only_races_that_are_declared():
    def race(*lines):
        entities = (f"\tAt line 1 (column 1) of input.cl:\n\t  {line}\n\t\n" for line in lines)
        return "\nRead-write data race at global memory address 0x10\n\tKernel: k\n\t\n" + "".join(entities)

    declared = race("a = vxm_peek(word);", "vxm_atomic_max(word, b);")
    assert not complaints(declared * 2)
    assert len(complaints(declared + race("a = *word;", "vxm_poke(word, b);") + "\nInvalid read of size 4\n")) == 2
