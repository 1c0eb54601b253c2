"""The manual is true: its generated pages are current, and its commands run."""

import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from binding import read_table
from conftest import BUILD, ROOT, command_environment, needs_linux
from moving import Protocol, examine, head, save, save_all
from scanning import save_study

DOCS = ROOT / "docs"
LOCAL_SLURM = """
from distributed import LocalCluster
def SLURMCluster(**_):
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    return LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler)
"""


def follow(page, folder):
    """Saves the page's script under the name that the text gives it, and runs its commands. Returns what they print."""
    needs_linux()
    text = (DOCS / page).read_text()
    for name, script in re.findall(r"`(\w+\.vxm)`:\n\n```vxm\n(.*?)```", text, re.DOTALL):
        (folder / name).write_text(script)
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    environment = command_environment(VOXMILL_DEVICE="cpu", PATH=f"{BUILD}:{os.environ['PATH']}")
    done = subprocess.run(["bash", "-ec", f"exec 2>&1\n{commands}"], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()
    return done.stdout.decode()


def test_the_generated_pages_are_current(tmp_path):
    pages = ("operations.md", "clij2.md")
    for page in pages:
        shutil.copy(DOCS / page, tmp_path)
    line = [sys.executable, ROOT / "scripts" / "reference.py", BUILD / "voxmill", tmp_path]
    subprocess.run(line, check=True, env=command_environment())
    for page in pages:
        assert (tmp_path / page).read_text() == (DOCS / page).read_text(), "run: make docs"


def test_the_tutorial_gives_the_output_and_the_pictures_that_it_shows(tmp_path):
    printed = follow("tutorial.md", tmp_path)
    text = (DOCS / "tutorial.md").read_text()
    for line in "".join(re.findall(r"```text\n(.*?)```", text, re.DOTALL)).splitlines():
        assert line.split(" on cpu")[0] in printed
    pictures = re.findall(r"\(images/(.*?)\)", text)
    assert pictures
    for name in pictures:
        made, shown = (Image.open(folder / name).convert("RGB") for folder in (tmp_path, DOCS / "images"))
        np.testing.assert_array_equal(made, shown, name)


def test_the_page_on_deconvolution_gives_the_pictures_that_it_shows(tmp_path):
    assert "warning" not in follow("deconvolution.md", tmp_path)
    for name in ("blurred.png", "deconvolved.png"):
        made, shown = (
            np.array(Image.open(folder / name).convert("RGB"), int) for folder in (tmp_path, DOCS / "images")
        )
        np.testing.assert_allclose(made, shown, atol=1, err_msg=name)


@pytest.mark.unsanitized
def test_the_page_on_reconstruction_gives_the_output_and_the_pictures_that_it_shows(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests" / "support" / "moving.py", tmp_path], check=True)
    printed = follow("reconstruction.md", tmp_path)
    for line in re.search(r"```text\n(.*?)```", (DOCS / "reconstruction.md").read_text(), re.DOTALL)[1].splitlines():
        assert line in printed
    for name in ("stack.png", "reconstructed.png"):
        made, shown = (np.array(Image.open(folder / name).convert("L"), int) for folder in (tmp_path, DOCS / "images"))
        assert np.abs(made - shown).mean() < 1, name


def test_the_commands_of_the_other_pages_run(voxmill, tmp_path):
    voxmill("phantom", "raw.tif", "--size", "96,96,32")
    voxmill("stack", "raw.tif", "raw.tif", "movie.tif")
    follow("clij2.md", tmp_path)
    (tmp_path / "nuclei.csv").unlink()
    follow("workflows.md", tmp_path)
    assert len(read_table(tmp_path / "signal.csv")) == len(read_table(tmp_path / "tables" / "movie.csv")) > 0


def test_the_readme_s_examples_run(voxmill, tmp_path):
    voxmill("phantom", "stack.tif", "--size", "48,48,24", "--voxel-size", "80,80,200nm")
    (tmp_path / "stacks").mkdir()
    shutil.copy(tmp_path / "stack.tif", tmp_path / "stacks" / "a.tif")
    save(tmp_path / "subjects.nii.gz", np.random.default_rng(0).normal(size=(6, 7, 8, 6)).astype("f4"), np.eye(4))
    save(tmp_path / "mask.nii.gz", np.ones((6, 7, 8), "u1"), np.eye(4))
    (tmp_path / "design.csv").write_text("a,b\n" + "1,0\n0,1\n" * 3)
    (tmp_path / "contrasts.csv").write_text("1,-1\n")
    save_all(tmp_path, examine(head(10), Protocol(size=(24, 24, 10), unrest=0.3)), ".nii.gz")
    follow(ROOT / "README.md", tmp_path)
    outputs = "blurred.tif nuclei.csv masks/a.tif sharp.tif study_tfce_corrp_tstat1.nii.gz brain.nii.gz"
    assert all((tmp_path / name).stat().st_size for name in outputs.split())


def python_of(page):
    return "".join(re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def test_the_page_on_python_runs(python, tmp_path):
    count = int(python(python_of("python.md")).stdout.split()[0])
    assert count > 10 and len(read_table(tmp_path / "nuclei.csv")) > 10


def test_the_page_on_tables_runs(python, tmp_path):
    follow("tables.md", tmp_path)
    cells, summary = read_table(tmp_path / "cells.csv"), read_table(tmp_path / "summary.csv")
    assert summary["count"].sum() == len(cells) > len(read_table(tmp_path / "odd.csv")) > 0
    assert re.match(r"\[ *\d+\.\d+ ", python(python_of("tables.md")).stdout)


def test_the_page_on_clusters_runs_with_local_workers_for_slurm_s(voxmill, vx, python, tmp_path):
    voxmill("phantom", "stack.tif", "--size", "96,96,32")
    noise = np.random.default_rng(0).normal(size=(8, 6, 7, 8)).astype("f4")
    vx.Volume(noise, axes="tzyx").write(tmp_path / "subjects.nii.gz")
    follow("cluster.md", tmp_path)
    (tmp_path / "dask_jobqueue.py").write_text(LOCAL_SLURM)
    python(python_of("cluster.md").replace("scale(4)", "scale(1)"))
    assert (tmp_path / "labels.zarr").exists() and len(read_table(tmp_path / "objects.csv"))
    voxmill("compare", "shared.zarr", "smooth.zarr")
    voxmill("compare", "shared_tfce_corrp_tstat1.nii.gz", "study_tfce_corrp_tstat1.nii.gz")


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("gaussianBlur3D", "gaussian sigma="),
        ("Ext.CLIJ2_voronoiOtsuLabeling", "voronoi-otsu spot-sigma="),
        ("connected_components_labeling_box", "label connectivity=26"),
        ("clij2.median3DSphere(a,b,1,1,1);", "median radius=1 shape=sphere"),
        ("cle.maximum_z_projection", "project axis=z method=max"),
    ],
)
def test_a_name_from_clij2_suggests_ours(voxmill, typed, ours):
    assert ours in voxmill(typed, "in.tif", "out.tif", status=2).stderr


def test_every_counterpart_is_a_chain_that_can_be_planned(voxmill, tmp_path):
    voxmill("phantom", "in.tif", "--size", "100,100,10", "--kind", "nuclei-labels", "--voxel-size", "1,1,2um")
    for name in ("raw.tif", "seeds.tif", "mask.tif", "other.tif", "kernel.tif"):
        shutil.copy(tmp_path / "in.tif", tmp_path / name)
    (tmp_path / "table.csv").write_text("label,mean,x,y,z\n")
    np.savetxt(tmp_path / "matrix.txt", np.eye(4))
    for entry in json.loads(voxmill("operations", "--json").stdout)["clij2"]:
        output = "out.csv" if entry["chain"].startswith(("measure", "touching", "overlap", "neighbours")) else "out.tif"
        voxmill("run", "in.tif", output, entry["chain"], "--dry-run")


@pytest.mark.linux
def test_the_demo_counts_the_nuclei_and_shows_them(tmp_path):
    line = [ROOT / "scripts" / "demo.sh", BUILD / "voxmill", tmp_path]
    options = {"check": True, "env": command_environment(VOXMILL_DEVICE="cpu"), "capture_output": True, "text": True}
    found, true = re.search(
        r"Found (\d+) nuclei; the phantom has (\d+)", subprocess.run(line, **options).stdout
    ).groups()
    assert int(found) == int(true) == len(read_table(tmp_path / "nuclei.csv"))
    assert np.ptp(np.array(Image.open(tmp_path / "preview.png").convert("RGB")), axis=2).max() > 100


@pytest.mark.unsanitized
def test_the_page_on_fmri_gives_the_output_and_the_pictures_that_it_shows(tmp_path):
    save_study(tmp_path)
    printed = follow("fmri.md", tmp_path)
    for line in re.search(r"```text\n(.*?)```", (DOCS / "fmri.md").read_text(), re.DOTALL)[1].splitlines():
        assert line in printed
    for name, ours in (("brain", "brain"), ("zstat", "task-viewing_zstat1")):
        paths = tmp_path / "results" / "sub-01" / f"sub-01_{ours}.png", DOCS / "images" / f"fmri_{name}.png"
        made, shown = (np.array(Image.open(path).convert("L"), int) for path in paths)
        assert np.abs(made - shown).mean() < 1, name
