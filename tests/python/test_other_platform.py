"""A build for Windows under Wine, or for Arm under qemu, writes the same bits as this one."""

import json
import subprocess

import numpy as np
import pytest
import tifffile

from blurred import lopsided_psf, scene
from cases import assert_close, samples
from conftest import BUILD, command_environment
from families import all_cases
from moving import Protocol, centred, examine, head, motion, moved, save, save_all
from platforms import command_of
from studies import save_study, smooth_noise
from test_glm import save_run
from test_series import save_classes, save_moving
from tomograms import strokes_on, tomogram

pytestmark = pytest.mark.other_platform
SCHEMA = json.loads(subprocess.check_output([BUILD / "voxmill", "operations", "--json"], env=command_environment()))
OUTPUTS = {one["name"]: one["outputs"][0]["type"] for one in SCHEMA["operations"]}


@pytest.fixture
def twice(tmp_path, pytestconfig):
    """Runs a command here and there, each in a folder of its own within the test's, and returns those."""

    def run(*arguments, device="cpu"):
        other = pytestconfig.getoption("other")
        for name, command in (("here", [BUILD / "voxmill"]), ("there", command_of(other))):
            (tmp_path / name).mkdir(exist_ok=True)
            line = [*command, *map(str, arguments), "--device", device if name == "there" else "cpu"]
            done = subprocess.run(line, cwd=tmp_path / name, env=command_environment(), capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert "plain variant" not in done.stderr
        return tmp_path / "here", tmp_path / "there"

    return run


@pytest.fixture(params=["cpu", "opencl"])
def device(request, pytestconfig):
    if request.param == "opencl" and (pytestconfig.getoption("few") or pytestconfig.getoption("other") == "arm"):
        pytest.skip("OpenCL is compared in the whole run for Windows")
    return request.param


def assert_same_files(here, there):
    names = sorted(path.relative_to(here) for path in here.rglob("*") if path.is_file())
    assert names and names == sorted(path.relative_to(there) for path in there.rglob("*") if path.is_file())
    assert [str(name) for name in names if (here / name).read_bytes() != (there / name).read_bytes()] == []


def as_step(sample, index, folder):
    files = [f"../in{index}_{number}.npy" for number in range(len(sample.images))]
    for name, image in zip(files, sample.images, strict=True):
        np.save(folder / name[3:], image)
    first = len(files) - len(sample.case.named)
    values = {name: ",".join(map(str, np.atleast_1d(value))) for name, value in sample.parameters.items()}
    values |= dict(zip(sample.case.named, files[first:], strict=True))
    words = [f"{name.replace('_', '-')}='{value}'" for name, value in values.items()]
    return f"out{index} = {sample.case.operation} {' '.join(files[:first] + words)}\n"


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_a_case_of_the_families(twice, tmp_path, pytestconfig, device, case):
    brief = pytestconfig.getoption("few") or device == "opencl"
    steps = [
        as_step(one, i, tmp_path)
        for i, one in enumerate(samples(case, 4, ("f4", "u2")) if brief else samples(case, 21))
    ]
    (tmp_path / "steps.vxm").write_text("".join(steps))
    ending = "csv" if OUTPUTS[case.operation] == "table" else "npy"
    outputs = [f"out{index}=out{index}.{ending}" for index in range(len(steps))]
    assert_same_files(*twice("run", "--script", "../steps.vxm", *outputs, device=device))


def save_heads(folder):
    subject = head(14, 1)
    grid = centred((32, 34, 30), (1, 1, 1), motion((0, 0, 0)))
    points = moved(grid, np.moveaxis(np.indices((32, 34, 30)), 0, -1))
    save(folder / "moving.nii", subject.voxels, subject.world)
    save(folder / "fixed.nii", subject.at(moved(motion((5, -3, 8), (1, -1, 2)), points)), grid)


def save_stacks(folder):
    save_all(folder, examine(head(12), Protocol(size=(28, 26, 12), unrest=0.7)))


def save_strokes(folder):
    image, truth = tomogram()
    np.save(folder / "image.npy", image)
    np.save(folder / "strokes.npy", strokes_on(truth))


def save_groups(folder):
    design = np.c_[np.repeat(np.eye(2), 7, 0), np.linspace(-1, 1, 14) ** 3]
    data = smooth_noise(3, 14, (14, 12, 10))
    data[:7, 3:9, 3:8, 2:7] += 0.4
    save_study(folder, data, design, [[1, -1, 0], [0, 0, 1]], f_tests=[[1, 1]])


def save_movie(folder):
    image = tomogram()[0]
    np.save(folder / "movie.npy", [[np.roll(image, step, (1, 2))] for step in (0, 2, 5)])


OPTICS = "--na 1.2 --ni 1.33 --wavelength 520 --voxel-size 100,100,250nm --size 21,21,15"
STACKS = "-i ../stack_1.nii ../stack_2.nii ../stack_3.nii -m ../mask_1.nii"
STACKS += " --resolution 1.5 --iterations 1 --last-steps 3"
STUDY = "-i ../data.nii -d ../design.txt -t ../contrasts.txt -f ../f_tests.txt -o study -n 60 --extension .nii"
JOBS = [
    (None, "phantom a.npy --size 70,60,30; phantom b.npy --size 70,60,30 --kind noise"),
    *((None, f"psf a.npy {OPTICS} --model {model}") for model in ("born-wolf", "gaussian")),
    (None, f"psf a.npy {OPTICS} --model gibson-lanni --ns 1.4 --depth 9"),
    (save_strokes, "crop ../image.npy a.npy --region 3:40,2:9,1:; select a.npy b.npy --channel 0"),
    (save_strokes, "preview ../image.npy a.png --labels ../strokes.npy"),
    (
        save_strokes,
        "train ../image.npy ../strokes.npy a.vxmodel; predict ../image.npy a.vxmodel a.npy --confidence b.npy; "
        "train ../image.npy ../strokes.npy b.vxmodel --method slic; predict ../image.npy b.vxmodel c.npy",
    ),
    (
        save_strokes,
        "features ../image.npy a.npy --scales 1.5 --features frangi,local-normalisation; "
        "feature ../image.npy b.npy --name hessian-determinant",
    ),
    (
        save_strokes,
        "supervoxels ../image.npy a.npy; painted a.npy ../strokes.npy a.csv; measure a.npy b.csv --image ../image.npy; "
        "join b.csv a.csv c.csv; fit c.csv a.vxmodel; classify b.csv a.vxmodel d.csv; mesh ../strokes.npy a.obj",
    ),
    (
        save_strokes,
        "supervoxels ../image.npy a.npy; features ../image.npy b.npy --scales 2; megavoxels a.npy b.npy c.npy; "
        "textures a.npy b.npy a.csv --method textons --neighbours 1; measure c.npy b.csv --oriented-box",
    ),
    (save_heads, "register ../moving.nii ../fixed.nii a.nii --metric mutual-information --search no --transform a.txt"),
    (
        save_heads,
        "register ../moving.nii ../fixed.nii a.nii --model nonlinear --search no --iterations 2 --transform b.nii; "
        "invert-field b.nii c.nii --like ../moving.nii; jacobian b.nii d.nii; overlay a.nii ../fixed.nii a.png; "
        "warp ../moving.nii e.nii --transform b.nii --interpolation cubic",
    ),
    (save_heads, "extract-brain ../moving.nii a.nii --template ../fixed.nii"),
    (
        save_moving,
        "motion-correct ../bold.nii a.nii --parameters a.csv; slice-timing ../bold.nii b.nii --order ascending; "
        "ica a.nii c.nii --components 3 --iterations 5",
    ),
    (save_run, "glm ../1.nii --events ../1.tsv --test faces,houses --smooth 4 -n 5 -T --extension .nii -o a"),
    (save_classes, "searchlight ../bold.nii a.nii --labels ../volumes.csv --classifier lda --radius 3"),
    (
        lambda folder: np.savetxt(folder / "m.txt", np.eye(4) + np.eye(4, k=1) / 3),
        "convert-matrix ../m.txt a.tfm --to itk --invert",
    ),
    (save_movie, "drift-correct ../movie.npy a.npy --shifts a.csv"),
    (
        None,
        "phantom a.npy --size 70,60,30 --kind nuclei-labels; measure a.npy a.csv; neighbours a.npy b.csv --nearest 3; "
        "over-neighbours a.csv b.csv c.csv --reduce std(distance); group b.csv d.csv --by label --reduce mean(x); "
        "join c.csv d.csv e.csv; query e.csv f.csv --compute u=sin(voxels)*log(voxels)**1.3 --sort u",
    ),
    (save_heads, "register ../moving.nii ../fixed.nii a.nii --model affine --transform a.txt"),
    (save_stacks, f"reconstruct {STACKS} -o a.nii --poses a.csv --coverage b.nii"),
    (save_stacks, f"reconstruct {STACKS} -o a.nii --poses a.csv --method pvr --superpixels"),
    (save_groups, f"permute {STUDY} -x -T -c 2 -C 2 -F 3 --uncorrp --fdr=by -R -N -P --glm_output"),
    (save_groups, f"permute {STUDY} --tfce-exact -T --tfce_E 0.7 -v 3 --f-only"),
]


def names_in(commands):
    return [command.split()[0] for command in commands.split(";")]


@pytest.mark.parametrize(("prepare", "commands"), JOBS, ids=[names_in(commands)[0] for _, commands in JOBS])
def test_a_job(twice, tmp_path, device, prepare, commands):
    if prepare:
        prepare(tmp_path)
    for command in commands.split(";"):
        folders = twice(*command.split(), device=device)
    assert_same_files(*folders)


@pytest.mark.parametrize(
    "step", ["convolve", "correlate", *(f"deconvolve method={name}" for name in ("rl-fast", "rl-wb", "wiener", "gold"))]
)
def test_work_with_ffts_agrees_to_rounding(twice, tmp_path, device, step):
    psf = lopsided_psf()
    np.save(tmp_path / "psf.npy", psf)
    np.save(tmp_path / "in.npy", scene((20, 30, 40), psf)[1])
    chain = f"{step} psf=../psf.npy" if "=" in step else f"{step} ../psf.npy"
    here, there = twice("run", "../in.npy", "out.npy", chain, device=device)
    assert_close(np.load(there / "out.npy"), np.load(here / "out.npy"), 1e-5)


def test_every_operation_is_compared():
    jobs = {name for _, commands in JOBS for name in names_in(commands)}
    assert {case.operation for case in all_cases()} | jobs | {"deconvolve"} >= set(OUTPUTS)


FILES = ["a.tif", "b.tif deflate", "a.ome.tif", "a.nii", "a.nii.gz", "a.mrc", "a.h5", "b.h5 deflate"]
FILES += ["a.zarr", "b.zarr zstd", "c.zarr deflate"]


@pytest.mark.parametrize("file", FILES)
def test_each_reads_what_the_other_wrote(twice, voxmill, tmp_path, file):
    name, *compression = file.split()
    voxmill("phantom", "in.tif", "--size", "70,60,30", "--voxel-size", "0.3,0.3,1.1um")
    here, there = twice("convert", "../in.tif", name, *(f"--compression={one}" for one in compression))
    for folder in (here, there):
        twice("convert", f"../{folder.name}/{name}", f"from_{folder.name}.tif")
    for path in (there / "from_here.tif", here / "from_there.tif", there / "from_there.tif"):
        assert path.read_bytes() == (here / "from_here.tif").read_bytes()
    assert np.array_equal(tifffile.imread(here / "from_here.tif"), tifffile.imread(tmp_path / "in.tif"))
