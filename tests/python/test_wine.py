"""The bundle for Windows as its users meet it: lines typed into cmd, and a console."""

import os
import re
import select
import shutil
import subprocess
import time
import uuid
import zipfile

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

import imagej
import instruments
from conftest import BUILD, ROOT, command_environment
from dicom_series import save_series
from platforms import TOOLS, WINDOWS_BUNDLE, WINE
from serving import Server

pytestmark = pytest.mark.wine
DATA = np.random.default_rng(0).integers(1, 999, (6, 20, 30)).astype("u2")
PREFIX = TOOLS / "windows" / "wine"
ENDINGS = [".tif", ".nii.gz", ".mrc", ".h5", ".zarr"]


def names(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".bat")


def environment(bundle=WINDOWS_BUNDLE):
    return command_environment(VOXMILL_DEVICE="cpu", WINEPATH=f"Z:{bundle}/bin;Z:{bundle}/links".replace("/", "\\"))


@pytest.fixture
def cmd(tmp_path):
    """Runs a line in the test's folder, which has in.npy, and returns what it printed."""
    np.save(tmp_path / "in.npy", DATA)

    def run(line, status=0, **options):
        variables = environment(**options) | {"LINE": line}  # Wine would put backslashes before a word's quotes
        (tmp_path / "line.bat").write_text("@%LINE%\r\n@exit %ERRORLEVEL%\r\n")
        command = [WINE, "cmd", "/c", "line.bat"]
        done = subprocess.run(command, cwd=tmp_path, env=variables, stdin=subprocess.DEVNULL, capture_output=True)
        said = (done.stdout + done.stderr).decode()
        assert done.returncode == status, said
        return said

    return run


@pytest.fixture(params=["C:\\{}", "c:/{}", "\\\\server\\{}", "\\\\?\\C:\\{}"], ids=["drive", "slash", "unc", "prefix"])
def place(request, tmp_path):
    """The test's folder, as Windows may spell it."""
    name = uuid.uuid4().hex
    link = PREFIX / ("dosdevices/unc/server" if "server" in request.param else "drive_c") / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(tmp_path)
    yield request.param.format(name)
    link.unlink()


def test_every_format_by_a_whole_path(cmd, tmp_path, place):
    (tmp_path / "my data").mkdir()
    source = f"{place}\\in.npy"
    for target in (f"{place}\\my data\\a{ending}" for ending in [*ENDINGS, ".hdf5:/entry/raw", ".npy"]):
        cmd(f'voxmill convert "{source}" "{target}"')
        source = target
    assert np.array_equal(np.load(tmp_path / "my data/a.npy"), DATA)
    with h5py.File(tmp_path / "my data/a.hdf5") as file:
        assert np.array_equal(file["entry/raw"], DATA)


@pytest.mark.parametrize("folder", ["Größe 细胞 \N{MICROSCOPE}", "/".join(["long" * 20] * 4)], ids=["letters", "long"])
def test_every_format_in_an_awkward_folder(cmd, tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    source = "in.npy"
    for target in (f"{folder}/é{ending}".replace("/", "\\") for ending in [*ENDINGS, ".npy"]):
        assert target in cmd(f'voxmill convert "{source}" "{target}"')
        source = target
    assert np.array_equal(np.load(tmp_path / folder / "é.npy"), DATA)


def test_each_expands_wildcards_whatever_the_case(cmd, tmp_path, place):
    (tmp_path / "raw").mkdir()
    for number, name in enumerate(("a.tif", "B.TIF", "c.txt")):
        tifffile.imwrite(tmp_path / "raw" / name, DATA + number)
    cmd(f'voxmill run --each {place}\\raw\\*.tif -o {place}\\new\\out\\{{name}}.npy "flip axis=x | flip axis=y"')
    assert names(tmp_path / "new/out") == ["B.npy", "a.npy"]
    assert np.array_equal(np.load(tmp_path / "new/out/B.npy"), DATA[:, ::-1, ::-1] + 1)
    assert "matches no file" in cmd('voxmill run --each raw\\*.nii -o {name}.npy "flip axis=x"', status=3)


def test_wildcards_are_subjects_in_a_list_and_slices_in_an_image(cmd, voxmill, tmp_path):
    files = [f"s{number}.tif" for number in range(len(DATA))]
    for name, plane in zip(files, DATA, strict=True):
        tifffile.imwrite(tmp_path / name, plane)
    cmd("voxmill convert s*.tif stack.npy")
    assert np.array_equal(np.load(tmp_path / "stack.npy"), DATA)
    cmd("voxmill permute -i s?.tif -1 -n 20 -o ours")
    voxmill("permute", "-i", *files, "-1", "-n", 20, "-o", "linux")
    voxmill("compare", "ours_tstat1.nii.gz", "linux_tstat1.nii.gz")


def test_a_pattern_gives_the_inputs_that_are_missing(cmd, tmp_path):
    np.save(tmp_path / "in2.npy", DATA + 1)
    cmd("voxmill stack in*.npy both.npy --axis z")
    assert np.array_equal(np.load(tmp_path / "both.npy"), np.concatenate([DATA, DATA + 1]))


def test_a_study_replaces_one_whose_root_differs_in_case(cmd, tmp_path):
    cmd("voxmill permute -i in.npy --axes t,y,x -1 -T -n 20 -o study")
    cmd("voxmill permute -i in.npy --axes t,y,x -1 -x -n 20 -o STUDY --force")
    assert not [name for name in names(tmp_path) if "tfce" in name]


def test_parts_may_spell_their_files_in_another_case(cmd, tmp_path):
    cmd("voxmill flip in.npy a.npy --axis x --part 0/2")
    cmd("voxmill flip IN.NPY a.npy --axis x --part 1/2")
    cmd("voxmill finish a.npy")
    assert np.array_equal(np.load(tmp_path / "a.npy"), DATA[..., ::-1])
    assert names(tmp_path) == ["a.npy", "in.npy"]


def test_quotes(cmd, tmp_path):
    assert "Use double quotes" in cmd("voxmill run --script s.vxm raw='in.npy' x=a.npy", status=2)
    cmd("""voxmill run in.npy a.npy "flip axis=x | calc expr='a > 500'" """)
    assert np.array_equal(np.load(tmp_path / "a.npy"), DATA[..., ::-1] > 500)
    assert "Use double quotes" in cmd("voxmill run in.npy b.npy 'flip axis=x'", status=2)
    (tmp_path / "my slices").mkdir()
    for z, plane in enumerate(DATA):
        tifffile.imwrite(tmp_path / f"my slices/{z}.tif", plane)
    cmd('voxmill convert "my slices\\" c.npy')
    assert np.array_equal(np.load(tmp_path / "c.npy"), DATA)


def test_a_chain_and_a_script_take_backslashes(cmd, tmp_path, place):
    cmd(f'voxmill run in.npy a.npy "calc b={place}\\in.npy expr=a+b"')
    (tmp_path / "s.vxm").write_bytes(f"sum = raw | calc b={place}\\in.npy expr=a+b\r\n".encode("utf-8-sig"))
    cmd(f"voxmill run --script s.vxm raw={place}\\in.npy sum={place}\\b.npy")
    assert all(np.array_equal(np.load(tmp_path / name), 2 * DATA) for name in ("a.npy", "b.npy"))


@pytest.mark.parametrize("name", ["a*.tif", "a.tif:b.tif", "a?.zarr", "nul.tif", "con.tif"])
def test_a_name_that_windows_forbids_is_refused(cmd, tmp_path, name):
    cmd(f'voxmill convert in.npy "{name}"', status=2)
    assert names(tmp_path) == ["in.npy"]


def test_names_that_differ_in_case_are_one_file(cmd, tmp_path):
    cmd("voxmill flip in.npy IN.NPY --axis x --force", status=2)
    (tmp_path / "s.vxm").write_text("x = raw | flip axis=x\ny = raw | flip axis=y\n")
    cmd("voxmill run --script s.vxm raw=in.npy x=a.npy y=A.npy", status=2)
    assert names(tmp_path) == ["in.npy", "s.vxm"]
    assert np.array_equal(np.load(tmp_path / "in.npy"), DATA)


def test_an_output_that_is_open_elsewhere_stays_as_do_the_others(cmd, tmp_path):
    """cmd holds the file that it gives as standard input."""
    (tmp_path / "s.vxm").write_text("x = raw | flip axis=x\ny = raw | flip axis=y\n")
    for held in ("x.npy", "y.npy"):
        for name in ("x.npy", "y.npy"):
            (tmp_path / name).write_text("earlier")
        said = cmd(f"voxmill run --script s.vxm raw=in.npy x=x.npy y=y.npy --force <{held}", status=2)
        assert f"{held}: another program has it open" in said
        assert names(tmp_path) == ["in.npy", "s.vxm", "x.npy", "y.npy"]
        assert (tmp_path / "x.npy").read_text() == (tmp_path / "y.npy").read_text() == "earlier"


def test_a_result_joins_the_hdf5_file_of_its_input(cmd, tmp_path):
    cmd("voxmill convert in.npy a.h5:/raw")
    cmd("voxmill flip a.h5:/raw a.h5:/flipped --axis x")
    with h5py.File(tmp_path / "a.h5") as file:
        assert np.array_equal(file["raw"], DATA) and np.array_equal(file["flipped"], DATA[..., ::-1])
    assert names(tmp_path) == ["a.h5", "in.npy"]


def test_the_zip_runs_elsewhere_and_has_the_old_tools(cmd, voxmill, tmp_path):
    (archive,) = (ROOT / "build/windows").glob("*.zip")
    shutil.unpack_archive(archive, tmp_path / "Program Files")
    (bundle,) = (tmp_path / "Program Files").iterdir()
    voxmill("convert", "in.npy", "in.nii", "--voxel-size", "2mm")
    cmd("smoothing in.nii -fwhm 5 -output ours.nii", bundle=bundle)
    voxmill("Smoothing", "in.nii", "-fwhm", 5, "-output", "linux.nii")
    voxmill("compare", "ours.nii", "linux.nii")
    assert "absent" in cmd("randomise -i absent.nii -1 -o out", status=3, bundle=bundle)


@pytest.mark.parametrize("pattern", ["*.zip", "*win_amd64.whl"])
def test_only_libraries_of_windows_itself_are_needed(tmp_path, pattern):
    (archive,) = (ROOT / "build/windows").glob(pattern)
    with zipfile.ZipFile(archive) as opened:
        programs = [opened.extract(name, tmp_path) for name in opened.namelist() if name.endswith((".dll", ".exe"))]
    listing = subprocess.check_output(["objdump", "--private-headers", *programs], text=True)
    needed = {name.lower() for name in re.findall(r"DLL Name: (?!api-ms-win-)(.*)\.dll", listing)}
    brought = {os.path.basename(path).lower().removesuffix(".dll") for path in programs}
    assert "voxmill_hdf5" in brought
    for_https = {"bcrypt", "crypt32", "secur32", "wldap32"}
    assert needed - brought <= {"kernel32", "advapi32", "shell32", "shlwapi", "user32", "ws2_32"} | for_https


@pytest.fixture
def console(tmp_path):
    """Starts minutes of work in a console, and returns the job and the keyboard once its bar is shown."""
    np.lib.format.open_memmap(tmp_path / "big.npy", "w+", np.uint8, (40, 1500, 1500)).flush()
    started = []

    def start(output, *options):
        ours, theirs = os.openpty()
        line = ["setsid", "--ctty", WINE, WINDOWS_BUNDLE / "bin/voxmill.exe", "gaussian", "big.npy", output, *options]
        line += ["--sigma", "4000,0,0", "--threads", "2", "--force"]
        job = subprocess.Popen(line, cwd=tmp_path, env=environment(), stdin=theirs, stdout=theirs, stderr=theirs)
        started.append((job, ours))
        os.close(theirs)
        shown, deadline = b"", time.monotonic() + 120
        while not re.search(rb"%.*left", shown):
            assert select.select([ours], [], [], max(deadline - time.monotonic(), 0))[0], shown
            shown += os.read(ours, 1000)
        return job, ours

    yield start
    for job, keyboard in started:
        job.kill()
        job.wait()
        os.close(keyboard)


def test_a_console_shows_progress_and_ctrl_c_cleans_up(console, cmd, tmp_path):
    (tmp_path / "out.npy").write_text("earlier")
    job, keyboard = console("out.npy", "--tile", "1500,20,1")
    assert "another run" in cmd("voxmill convert in.npy out.npy --force", status=2)
    os.write(keyboard, b"\x03")
    assert job.wait(60) == 130
    assert (tmp_path / "out.npy").read_text() == "earlier"
    assert names(tmp_path) == ["big.npy", "in.npy", "out.npy"]


def test_the_next_run_cleans_up_after_a_killed_one(console, cmd, tmp_path):
    job, _ = console("out.zarr", "--chunk", "1500,20,1", "--tile", "1500,20,1")
    job.kill()
    job.wait()
    assert "discarding" in cmd("voxmill convert in.npy out.zarr")
    assert np.array_equal(zarr.open(tmp_path / "out.zarr/0")[:], DATA)
    assert names(tmp_path) == ["big.npy", "in.npy", "out.zarr"]


def test_the_plugin_runs_a_macro_in_imagej(request, tmp_path):
    if request.config.getoption("few"):
        pytest.skip("needs Java for Windows")
    subprocess.run([ROOT / "scripts" / "platforms" / "windows.sh", "java"], check=True)
    home, tools = tmp_path / "größe 1", TOOLS / "windows" / "java"
    home.mkdir()
    tifffile.imwrite(home / "in.tif", DATA, imagej=True, metadata={"axes": "ZYX"})
    imagej.install_plugin(BUILD, WINDOWS_BUNDLE / "bin" / "voxmill.dll", home, "win32-x86-64")
    (tmp_path / "macro.ijm").write_text("""run("CLIJ2 Macro Extensions", "cl_device=");
        open(getArgument() + "/in.tif"); Ext.CLIJ2_push("in.tif");
        Ext.CLIJ2_median3DBox("in.tif", smooth, 1, 1, 1);
        Ext.CLIJ2_saveAsTIF(smooth, getArgument() + "/saved.tif");
        Ext.CLIJ2_pull(smooth); saveAs("Tiff", getArgument() + "/pulled.tif");
    """)
    java = tools / "conda/Library/lib/jvm/bin/java.exe", "-cp", f"{imagej.JARS}/ij.jar;{tools}/jna.jar"
    line = "xvfb-run", "--auto-servernum", WINE, *java, "-XX:-PrintWarnings"
    said = imagej.run_macro(line, home, tmp_path / "macro.ijm", home, environment())
    assert all(one.startswith("X connection") for one in said.splitlines()), said  # Wine's desktop outlasts the screen
    for name in ("saved.tif", "pulled.tif"):
        np.testing.assert_array_equal(tifffile.imread(home / name), ndimage.median_filter(DATA, 3, mode="nearest"))


def test_instruments_files_need_nothing_beside_the_bundle(cmd, voxmill, tmp_path):
    save_series(tmp_path / "my study", 3, DATA.astype("i2"))
    (tmp_path / "a.lif").write_bytes(instruments.lif({"a": (DATA, "zyx")}))
    (tmp_path / "a.nd2").write_bytes(instruments.nd2(DATA[..., None], compression=0))
    (tmp_path / "a.jpg").write_bytes(instruments.codec("jpeg8")(DATA[0].astype("u1")))
    for number, name in enumerate(("my study:3", "a.lif", "a.nd2", "a.jpg")):
        cmd(f'voxmill convert "{name}" {number}.nrrd')
        voxmill("compare", name, f"{number}.nrrd")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-99])
    assert "damaged" in cmd("voxmill convert a.jpg b.tif", status=3)


def test_a_store_at_an_address(cmd, voxmill, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    cmd("voxmill convert in.npy a.zarr --shard 16 --chunk 8")
    server = Server(tmp_path)
    server.start()
    cmd(f"voxmill convert {server.address}/a.zarr out.npy")
    server.stop()
    voxmill("compare", "in.npy", "out.npy")
