"""The commands of docs/install.md, read from the page and run as they are typed, in a fresh copy of the source."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile

from conftest import BUILD, ROOT, command_environment
from platforms import TOOLS

PAGE = (ROOT / "docs" / "install.md").read_text()
PROSE = re.sub(r"```.*?```", "", PAGE, flags=re.DOTALL)
COMMANDS = [code for code in re.findall("`(.*?)`", PROSE) if re.match(r"make\b|pip |scripts/.* ", code)]
PIP_COMMANDS = [command for command in COMMANDS if "pip install" in command]
BLOCKS = {text.split()[0]: text for text in re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)}  # by the first word
USE = """
import numpy as np, voxmill
image = np.random.default_rng(0).random((8, 9, 10), "f4")
voxmill.Volume(image).gaussian(1).write("a.h5")
assert np.array_equal(voxmill.Volume("a.h5").read(), voxmill.gaussian(image, 1))
assert voxmill.permute(list(image), "study", one_sample=True, voxel=True, shuffles=50)["outputs"]
loaded = {line.split(None, 5)[-1].strip() for line in open("/proc/self/maps") if ".so" in line}
print(voxmill.__file__, *loaded, sep="\\n")
"""


def typed(start):
    (command,) = {command for command in COMMANDS if command.startswith(start)}
    return command


def test_the_page_has_no_command_that_these_tests_leave_out():
    """Containers need an engine, which tests cannot count on. The other platforms have goals that test them."""
    goals = {command.split()[1] for command in COMMANDS if command not in ("make", *PIP_COMMANDS)}
    assert goals == {"demo", "wheel", "install", "bundle", "windows", "arm"}
    assert set(BLOCKS) == {"conda", "docker", "raw"}
    assert PIP_COMMANDS


class Checkout:
    """Its builds share a compiler cache, which needs each build folder to lie directly in its source folder.
    Those of all test processes take turns, or two would compile the same files before either had cached them."""

    def __init__(self, folder, lock):
        self.bash = ["flock", "--close", lock, "bash", "-ec"]
        self.source = folder / "my source"
        (folder / "tmp").mkdir()
        listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines():
            if (ROOT / name).exists():
                (self.source / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.source / name)
        self.environment = command_environment(
            VOXMILL_DEVICE="cpu",
            TMPDIR=str(folder / "tmp"),
            CMAKE_ARGS=os.environ.get("CMAKE_FLAGS", ""),
            CC=os.environ.get("CC", "cc"),  # or pip takes the name that Python was built with
            CMAKE_C_COMPILER_LAUNCHER="ccache",
            CCACHE_BASEDIR=str(folder),
            SKBUILD_BUILD_DIR="build-by-pip",
        )
        for inherited in ("LD_PRELOAD", "PYTHONPATH", "MAKEFLAGS", "MAKELEVEL", "MFLAGS", "BUILD"):
            self.environment.pop(inherited, None)
        self.shell("git init -q && git add -A && git -c user.name=test -c user.email=test@example.org commit -qm all")

    def shell(self, line, folder=None, **variables):
        environment = self.environment | variables
        done = subprocess.run(
            [*self.bash, line], cwd=folder or self.source, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    def libraries_of_command(self, command, folder):
        """Uses it, and returns the paths of the libraries that it loaded."""
        line = f"{command} phantom c.h5 --size 10,9,8; {command} convert c.h5 c.tif; {command} info c.tif"
        said = self.shell(f"export LD_DEBUG=libs; {line}", folder)
        assert "10x9x8" in said.replace(" ", "")
        return re.findall(r"calling init: (.+)", said)

    def libraries_of_package(self, activate, folder):
        (folder / "use.py").write_text(USE)
        package, *loaded = self.shell(f"{activate}; python -W ignore use.py", folder).splitlines()
        assert Path(package).is_relative_to(folder)
        assert all(Path(package).with_name(name).exists() for name in ("py.typed", "operations.pyi"))
        assert (Path(package).parent / "napari/napari.yaml").exists()
        return loaded + self.libraries_of_command(f"{activate}; voxmill", folder)


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return Checkout(tmp_path_factory.mktemp("checkout"), tmp_path_factory.getbasetemp().parent / "builds.lock")


@pytest.fixture
def activate(tmp_path):
    """The command that activates a new virtual environment."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    return f". {shlex.quote(str(tmp_path))}/venv/bin/activate"


def are_brought(libraries, folder):
    ours = {path for path in libraries if re.search("tiff|hdf5|fftw", Path(path).name)}
    assert len(ours) >= 3
    return all(Path(path).resolve().is_relative_to(folder) for path in ours)


def check_under_old_glibc(checkout, command, folder):
    """The loader of the compiler's sysroot sees only its own C library, and refuses newer symbols. All that the folder
    holds is loaded, and then the command is used."""
    if not shutil.which("micromamba") or platform.machine() != "x86_64":
        return
    system = TOOLS / "manylinux/conda/x86_64-conda-linux-gnu/sysroot/lib64"
    assert "release version 2.28" in checkout.shell(f"'{system}/ld-linux-x86-64.so.2' '{system}/libc.so.6'")
    libraries = f"{system}:{TOOLS}/manylinux/runtime/lib"
    loader = f"'{system}/ld-linux-x86-64.so.2' --inhibit-cache --library-path '{libraries}'"
    (folder / "old").mkdir()
    loaded = checkout.libraries_of_command(f"{loader} '{command}'", folder / "old")
    assert str(system / "libc.so.6") in loaded
    assert all(Path(path).resolve().is_relative_to(TOOLS if "manylinux/" in path else folder) for path in loaded)
    assert not re.search("curl|krb5|ldap", " ".join(Path(path).name for path in loaded))
    library = next(folder.rglob("libvoxmill.so*"))
    assert "not found" not in checkout.shell(f"LD_TRACE_LOADED_OBJECTS=1 LD_BIND_NOW=1 LD_WARN=1 {loader} '{library}'")


@pytest.mark.install
def test_make_builds_and_the_demo_runs(checkout):
    checkout.shell("make")
    assert (checkout.source / "build/voxmill").exists()
    assert re.search(r"Found [1-9]\d* nuclei", checkout.shell(typed("make demo")))
    assert (checkout.source / "build/demo/preview.png").exists()


@pytest.mark.install
def test_make_install_gives_what_a_c_program_needs(checkout, tmp_path):
    checkout.shell(typed("make install").replace("DIR", shlex.quote(str(tmp_path / "prefix"))))
    checkout.libraries_of_command("prefix/bin/voxmill", tmp_path)
    flags = re.search("`(pkg-config .*?)`", (ROOT / "docs" / "library.md").read_text())[1]
    found = str(next(tmp_path.glob("prefix/**/pkgconfig")))
    checkout.shell(f"cc examples/blur.c -o '{tmp_path}/blur' $({flags})", PKG_CONFIG_PATH=found)
    checkout.shell("./blur c.tif blurred.tif", tmp_path, LD_LIBRARY_PATH=str(Path(found).parent))
    assert all((tmp_path / "prefix/share" / part).exists() for part in ("man/man1/voxmill.1", "bash-completion"))


@pytest.mark.install
def test_a_bundle_runs_elsewhere_on_its_own_libraries(checkout, tmp_path):
    checkout.shell(typed("make bundle"))
    shutil.move(checkout.source / "build/bundle", tmp_path / "moved")
    assert are_brought(checkout.libraries_of_command("moved/bin/voxmill", tmp_path), tmp_path)
    check_under_old_glibc(checkout, tmp_path / "moved/bin/voxmill", tmp_path)


@pytest.mark.install
def test_a_wheel_brings_its_libraries(checkout, activate, tmp_path):
    advice = re.search("Install it with: (.*)", checkout.shell(typed("make wheel")))[1]
    assert re.fullmatch(r"pip install build/wheel/\S*manylinux\S*\.whl", advice)
    checkout.shell(f"{activate}; {advice}")
    assert are_brought(checkout.libraries_of_package(activate, tmp_path), tmp_path)
    check_under_old_glibc(checkout, next(tmp_path.glob("venv/lib/*/site-packages/voxmill/voxmill")), tmp_path)


@pytest.mark.install
@pytest.mark.parametrize("command", PIP_COMMANDS)
def test_pip_installs_the_package_and_the_command(checkout, activate, tmp_path, command):
    checkout.shell(f"{activate}; {command.replace('URL', checkout.source.as_uri())}")
    assert not are_brought(checkout.libraries_of_package(activate, tmp_path), tmp_path)
    if "dask" in command:
        checkout.shell(f"{activate}; python -c 'import distributed'")


@pytest.mark.install
@pytest.mark.skipif(not shutil.which("conda"), reason="needs conda")
def test_conda_builds_without_root(checkout, tmp_path):
    start = f'export CONDA_ENVS_PATH="{tmp_path}/envs"; eval "$(conda shell.bash hook)"'
    checkout.shell(f"{start}\n{BLOCKS['conda']}", SKBUILD_BUILD_DIR="build-by-conda", CMAKE_ARGS="")
    assert are_brought(checkout.libraries_of_package(f"{start}; conda activate voxmill", tmp_path), tmp_path)


@pytest.mark.install
def test_the_macro_for_fiji_opens_the_labels(voxmill, tmp_path):
    voxmill("phantom", "in.tif", "--kind", "nuclei", "--size", "96,96,32")
    voxmill("run", "in.tif", "expected.tif", "voronoi-otsu spot-sigma=4")
    macro = BLOCKS["raw"].replace("/usr/local/bin/voxmill", str(BUILD / "voxmill"))
    (tmp_path / "macro.ijm").write_text(f'open("{tmp_path}/in.tif");\n{macro}saveAs("Tiff", "{tmp_path}/shown.tif");')
    options = [f"-Djava.io.tmpdir={tmp_path}", f"-Duser.home={tmp_path}"]
    jar = os.environ.get("IMAGEJ_JAR", "/usr/share/java/ij.jar")
    line = ["xvfb-run", "--auto-servernum", "java", *options, "-cp", jar, "ij.ImageJ", "-batch", tmp_path / "macro.ijm"]
    subprocess.run(line, check=True, timeout=300, env=command_environment(VOXMILL_DEVICE="cpu"))
    expected = tifffile.imread(tmp_path / "expected.tif")
    assert expected.max() > 1
    assert np.array_equal(tifffile.imread(tmp_path / "shown.tif"), expected)
