"""What the tests share: the command, contexts on each back end, and the simulated card."""

import functools
import os
import random
import re
import subprocess
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import pytest

from binding import Context
from card import card_environment
from pausing import Pause

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VOXMILL_TEST_BUILD", ROOT / "build"))
WHOLE = "c_programs|format|text_files|design_tables|model_file|mishaps|kinds|operations"
SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
ASAN_OPTIONS = "verify_asan_link_order=0"  # libno_sync.so comes before the runtime
WINDOWS = sys.platform == "win32"
PROBE = BUILD / "tests" / ("libprobe.dll" if WINDOWS else "libprobe.so")
sys.path.insert(0, str(BUILD / "python"))  # the package, with its generated parts

# Compiled kernels stay with the build, and the user's settings stay out of the tests.
os.environ["XDG_CACHE_HOME"] = str(ROOT / "build" / "cache")
os.environ.pop("VOXMILL_DEVICE", None)
os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"  # or PoCL compiles each kernel again for each shape of group

if WINDOWS:  # where a file that is mapped cannot be replaced
    nibabel = pytest.importorskip("nibabel")
    nibabel.load = functools.partial(nibabel.load, mmap=False)

LINUX_MODULES = "c_programs fiji napari install install_page oclgrind other_platform system_limits wine"
collect_ignore = [f"test_{name}.py" for name in LINUX_MODULES.split() if WINDOWS]


def pytest_addoption(parser):
    parser.addoption("--other", choices=("windows", "arm"), help="the build that is compared with this one")
    parser.addoption("--few", action="store_true", help="compare it on fewer samples, and on the CPU only")
    parser.addoption("--thin", action="store_true", help="run a quarter of the cases of each test of arithmetic")


def pytest_itemcollected(item):
    if "opencl" in item.fixturenames:
        item.add_marker("opencl")


def pytest_collection_modifyitems(config, items):
    """The cases of one test mostly differ in values, which sanitizers do not see. The choice is always the same. Tests
    that parse input or inject faults on the host stay whole, as do those of each operation on the CPU."""
    cases = defaultdict(list)
    for item in items if config.getoption("thin") else ():
        if "opencl" in item.fixturenames or not re.search(WHOLE, item.path.stem):
            cases[item.path.stem + item.originalname].append(item)
    dropped = {item for name, all_ in cases.items() for item in random.Random(name).sample(all_, 3 * len(all_) // 4)}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


def pytest_runtest_setup(item):
    if SANITIZED and item.get_closest_marker("unsanitized"):
        pytest.skip("shorter tests show the sanitizers the same code")
    if item.get_closest_marker("linux"):
        needs_linux()


def needs_linux():
    if WINDOWS:
        pytest.skip("needs Linux")


def limited(name, value):
    """Options that start a process under a limit, such as RLIMIT_NOFILE."""
    resource = pytest.importorskip("resource")

    return {"preexec_fn": lambda: resource.setrlimit(getattr(resource, name), (value, value))}


def command_environment(**variables):
    """A sanitized command brings its own runtime, and checks for leaks unless a driver's would drown them."""
    ours = {
        "LD_PRELOAD": " ".join(name for name in os.environ.get("LD_PRELOAD", "").split() if "no_sync" in name),
        "ASAN_OPTIONS": ASAN_OPTIONS,
        "LSAN_OPTIONS": f"suppressions={ROOT}/tests/leaks.txt:print_suppressions=0",
    }
    return os.environ | ours | variables


def layer(settings="", log=None):
    """A simulated GPU, for the command. Naming the driver's own leaks would take a second a run."""
    needs_linux()
    ours = {"VOXMILL_DEVICE": "prefer-gpu", "ASAN_OPTIONS": f"{ASAN_OPTIONS}:symbolize=0"}
    return card_environment(BUILD, f"gpu=1 {settings}", log) | ours


def pocl_devices(kinds):
    """Several devices, and no real GPU beside them."""
    return {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd", "POCL_DEVICES": kinds}


@pytest.fixture
def voxmill(tmp_path):
    """Runs the command in the test's folder, on the CPU unless told otherwise, and checks its exit status."""

    def run(*arguments, status=0, env=None, **options):
        done = subprocess.run(
            [BUILD / "voxmill", *map(str, arguments)],
            cwd=tmp_path,
            env=command_environment(**({"VOXMILL_DEVICE": "cpu"} | (env or {}))),
            capture_output=True,
            text=True,
            errors="replace",
            **options,
        )
        assert status is None or done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def _pause(tmp_path_factory):
    return Pause(BUILD, tmp_path_factory.mktemp("pause"))


@pytest.fixture
def pause(_pause):
    yield _pause
    _pause.release()


@pytest.fixture
def vx():
    """The Python package, on the CPU and with its settings as new."""
    import voxmill as package

    package.configure(device="cpu", progress=False, **dict.fromkeys(("memory", "device_memory", "tile", "threads")))
    return package


@pytest.fixture
def python(tmp_path):
    """Runs a script that has the package as vx, in a process of its own."""

    def run(script, *arguments, status=0, env=None):
        (tmp_path / "script.py").write_text("import numpy as np, voxmill as vx\n" + textwrap.dedent(script))
        variables = os.environ | {"PYTHONPATH": str(BUILD / "python"), "VOXMILL_DEVICE": "cpu"} | (env or {})
        variables["ASAN_OPTIONS"] = f"{ASAN_OPTIONS}:detect_leaks=0"  # Python's own leaks are not ours
        command = [sys.executable, "script.py", *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def cpu():
    context = Context(PROBE, device="cpu")
    yield context
    context.close()


@pytest.fixture(scope="session")
def _opencl():
    context = Context(PROBE, device="opencl")
    yield context
    context.close()


@pytest.fixture
def opencl(_opencl):
    """The best OpenCL device. One context serves all tests, so that its kernels are built once."""
    _opencl.configure(tile=None, memory=None, device_memory=None, scratch=None, threads=None)
    _opencl.library.probe_set_variants(_opencl.handle, 0, 0)
    _opencl.notices.clear()
    return _opencl


@pytest.fixture
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample data is not beside the project")
    return folder
