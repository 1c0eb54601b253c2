"""Drivers that compute wrongly, and devices that are not what they say, simulated by tests/layer/disguise.h."""

import json
import os
import platform
import subprocess

import numpy as np
import pytest

from card import card_events
from cases import assert_same_bits
from conftest import layer

IMAGE = np.random.default_rng(3).integers(0, 4000, (2, 20, 70), dtype=np.uint16)
CHAIN = "threshold value=2000"
POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}


def miscompiling(find, replace):
    return {"CARD_FIND": find, "CARD_REPLACE": replace}


def redefining(name, meaning):
    contraction = "#pragma OPENCL FP_CONTRACT OFF"
    return miscompiling(contraction, f"{contraction}\n#undef {name.split('(')[0]}\n#define {name} {meaning}")


ONE_BIN = miscompiling("atomic_inc(&counts[", "atomic_inc(&counts[0 * ")
FLUSHING = {"CARD_OPTIONS": "-cl-denorms-are-zero"}


class Card:
    """One simulated GPU, with a cache that starts empty. PoCL keeps its own, to save time."""

    def __init__(self, voxmill, folder):
        self.voxmill, self.folder, self.cache = voxmill, folder, folder / "cache"
        np.save(folder / "in.npy", IMAGE)

    def command(self, *arguments, driver=None, settings="", status=0):
        caches = {"XDG_CACHE_HOME": str(self.cache), "POCL_CACHE_DIR": f"{os.environ['XDG_CACHE_HOME']}/pocl/kcache"}
        environment = layer(settings, self.folder / "card.log") | POCL | caches | (driver or {})
        done = self.voxmill(*arguments, env=environment, status=status)
        self.log = card_events(self.folder / "card.log")
        assert self.log["live_objects"] == 0
        return done

    def listing(self, **options):
        return json.loads(self.command("devices", "--json", **options).stdout)

    def run(self, device, status=0, **options):
        """Returns what was said, and the device that ran."""
        (self.folder / "out.npy").unlink(missing_ok=True)
        arguments = "in.npy", "out.npy", CHAIN, "--device", device, "--report", "report.json", "--force"
        said = self.command("run", *arguments, status=status, **options).stderr
        if status:
            assert not list(self.folder.glob("out.npy*"))
            return said, None
        assert np.array_equal(np.load(self.folder / "out.npy") != 0, IMAGE > 2000)
        return said, json.loads((self.folder / "report.json").read_text())["device"]

    def results(self):
        return list(self.cache.glob("voxmill/*.self-test"))


@pytest.fixture
def card(voxmill, tmp_path):
    return Card(voxmill, tmp_path)


def test_the_best_opencl_device_of_this_machine_passes(voxmill):
    devices = json.loads(voxmill("devices", "--json").stdout)["devices"]
    best = next(device for device in devices if device["name"] != "cpu")
    assert (best["tested"], best["refusal"], best["caveat"]) == (True, None, None)


FAULTS = {
    "arguments": miscompiling("int64_t wide[3];", "int64_t skipped, wide[2];"),
    "loading": miscompiling("test_header *)call->table + 1", "test_header *)call->table"),
    "bytes": miscompiling("((GLOBAL uint8_t *)voxels)[index] =", "((GLOBAL uint32_t *)voxels)[index / 4] ="),
    "64-bit": redefining("mul_hi(a, b)", "((a) * (b) >> 32)"),
    "global memory": miscompiling("vxm_atomic_min atomic_min", "vxm_atomic_min(p, v) atomic_min((GLOBAL int *)(p), v)"),
    "barrier": redefining("barrier(fence)", ""),
    "local memory": ONE_BIN,
    "converting": redefining("rint", "round"),
    "products and sums": miscompiling("FP_CONTRACT OFF", "FP_CONTRACT ON"),
    "division": miscompiling("(float)numerator / (float)d", "refined((float)numerator, (float)d)"),
    "square roots": redefining("sqrt(x)", "((x) * rsqrt(x))"),
}
# A reciprocal and one step of Newton's, which is wrong only very near to a tie.
FAULTS["division"]["CARD_OPTIONS"] = "-Drefined(a,b)=fma(fma(-(b),(a)*(1/(b)),a),0.9999999F/(b),(a)*(1/(b)))"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_listing_names_what_a_driver_gets_wrong(card, fault):
    listing = card.listing(driver=FAULTS[fault])
    assert fault in listing["devices"][0]["refusal"]
    assert listing["devices"][listing["auto"]]["name"] == "cpu"


def test_auto_passes_over_a_wrong_driver_and_then_does_not_open_it(card):
    for cached in (False, True):
        said, device = card.run("prefer-gpu", driver=ONE_BIN)
        assert device == "cpu"
        assert said.count("passing over") == said.count("failed the self-test") == 1
        assert ("context" in card.log) != cached
    assert "cannot be used: it failed the self-test" in card.command("devices", driver=ONE_BIN).stdout


@pytest.mark.parametrize("word", ["gpu", "0"])
def test_a_wrong_driver_is_an_error_if_named(card, word):
    first, second = (card.run(word, status=5, driver=ONE_BIN)[0] for _ in range(2))
    assert first == second
    assert "failed the self-test" in first


def test_a_wrong_driver_is_passed_over_without_a_cache(card):
    assert card.run("prefer-gpu", driver=ONE_BIN | {"XDG_CACHE_HOME": os.devnull})[1] == "cpu"


def test_a_driver_is_tested_once_on_the_jobs_context_and_again_when_it_changes(card):
    def builds(**options):
        assert card.run("prefer-gpu", **options)[1] != "cpu"
        assert (card.folder / "card.log").read_text().split().count("context") == 1
        return card.log["builds"]

    cold, warm = builds(), builds()
    assert cold == warm + 1
    card.results()[0].write_bytes(bytes(9))
    assert builds() == cold
    assert card.run("prefer-gpu", driver=ONE_BIN | {"CARD_DRIVER": "next"})[1] == "cpu"
    assert builds() == warm


@pytest.mark.parametrize(
    "fault", ["fail_allocation=2", "fail_launch=1", "lose_at=2", "fail_transfer=1", "spoil_transfer=3", "fail_build=1"]
)
def test_a_passing_fault_is_no_verdict(card, fault):
    device = card.listing(settings=fault)["devices"][0]
    assert fault.split("=")[0] in card.log
    assert (device["tested"], device["refusal"], card.results()) == (False, None, [])
    assert card.run("gpu", settings=fault)[1] != "cpu"
    assert fault.split("=")[0] in card.log
    assert len(card.results()) == 1


def test_a_gpu_that_flushes_subnormal_numbers_is_used_only_when_named(card):
    said, device = card.run("gpu", driver=FLUSHING)
    assert device != "cpu"
    assert said.count("1e-38") == 1
    said, device = card.run("prefer-gpu", driver=FLUSHING)
    assert device == "cpu"
    assert "1e-38" in said


@pytest.mark.parametrize(
    ("settings", "name", "kind"),
    [
        ("", "llvmpipe (LLVM 15.0.6, 256 bits)", "OpenCL CPU"),
        ("accelerator=1", "Intel(R) FPGA Emulation Device", "OpenCL CPU"),
        ("accelerator=1", "Some FPGA", "accelerator"),
    ],
)
def test_auto_takes_no_emulator_or_accelerator_for_a_gpu(card, settings, name, kind):
    posing = {"settings": settings, "driver": {"CARD_NAME": name}}
    assert card.run("prefer-gpu", **posing)[1] == "cpu"
    assert "no GPU" in card.run("gpu", status=5, **posing)[0]
    assert card.listing(**posing)["devices"][1]["class"] == kind


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets the mode of x86")
@pytest.mark.linux
def test_the_cpu_keeps_subnormal_numbers_in_a_process_that_flushes_them(python, tmp_path):
    flush = "#include <xmmintrin.h>\nvoid flush(void) { _mm_setcsr(_mm_getcsr() | 0x8040); }"
    compiler = ["cc", "-shared", "-xc", "-", "-o", tmp_path / "flush.so"]
    subprocess.run(compiler, input=flush, text=True, check=True, env={"PATH": os.environ["PATH"]})
    image = IMAGE.astype("u4").view("f4")
    np.save(tmp_path / "in.npy", image)
    python(
        """
        import ctypes
        ctypes.CDLL("./flush.so").flush()
        np.save("out.npy", vx.calc(np.load("in.npy"), expr="a + a"))
        assert not (np.load("in.npy") * 2).view("u4").any()
        """
    )
    assert_same_bits(np.load(tmp_path / "out.npy"), image + image, "doubled")
