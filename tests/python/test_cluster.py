"""Jobs on a Dask cluster of processes on this machine."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from distributed import Client, LocalCluster

from conftest import BUILD, command_environment
from studies import save_study, smooth_noise
from test_parts import DESIGN, contents, leftovers, study_files


@pytest.fixture(scope="module")
def client(_pause):
    variables = {"PYTHONPATH": str(BUILD / "python"), "VOXMILL_DEVICE": "cpu"}
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        mock.patch.dict(os.environ, _pause.added_to(dict(os.environ))),  # a library is preloaded as a worker starts
        LocalCluster(n_workers=2, threads_per_worker=1, env=variables, **options) as cluster,
        Client(cluster) as made,
    ):
        yield made


@pytest.fixture
def killing_a_worker(client, pause):
    """Runs a job, and kills the first worker that has written such a note."""

    def run(note, job):
        client.wait_for_workers(2)
        pause.after(note)
        with ThreadPoolExecutor() as pool:
            running = pool.submit(job)
            os.kill(pause.wait(lambda: not running.done()), signal.SIGKILL)
            return running.result()

    return run


@pytest.mark.linux
def test_a_chain_survives_the_loss_of_a_worker(vx, client, killing_a_worker, tmp_path):
    vx.phantom(size=(48, 96, 96), lazy=True).write(tmp_path / "in.tif")
    volume = vx.Volume(tmp_path / "in.tif").median(3, shape="sphere").gaussian(1)
    volume.write(tmp_path / "whole.zarr", chunk=(8, 32, 32))
    client.run(vx.configure, tile=(8, 32, 32))

    def job():
        volume.write(tmp_path / "out.zarr", chunk=(8, 32, 32), client=client, parts=3)

    killing_a_worker("*.log", job)
    assert contents(tmp_path / "out.zarr") == contents(tmp_path / "whole.zarr")
    assert not leftovers(tmp_path)


@pytest.mark.linux
def test_a_study_survives_the_loss_of_a_worker(vx, client, killing_a_worker, tmp_path):
    save_study(tmp_path, smooth_noise(3, 14, (16, 16, 12)), DESIGN, [[1, -1, 0], [0, 0, 1]])
    options = {"design": tmp_path / "design.txt", "contrasts": tmp_path / "contrasts.txt", "extension": ".nii"}
    options |= {"tfce": True, "uncorrected": True, "save_null": True, "shuffles": 3400}
    whole = vx.permute(tmp_path / "data.nii", tmp_path / "whole", **options)

    def job():
        return vx.permute(tmp_path / "data.nii", tmp_path / "out", **options, client=client)

    assert killing_a_worker("*.tally", job)["tests"] == whole["tests"]
    assert study_files(tmp_path, "out") == study_files(tmp_path, "whole") != {}


def test_tables_of_a_time_lapse_and_the_workers_warnings_and_errors(vx, client, tmp_path):
    movie = np.random.default_rng(1).random((4, 2, 6, 20, 20))
    with pytest.warns(vx.VoxmillWarning, match="float64"):
        labels = vx.Volume(movie, axes="tczyx").threshold().label()
    vx.write({tmp_path / "whole.csv": labels.measure(), tmp_path / "whole.tif": labels})
    with pytest.warns(vx.VoxmillWarning, match="float64") as caught:
        vx.write({tmp_path / "out.csv": labels.measure(), tmp_path / "out.tif": labels}, client=client, parts=5)
    assert [warning.category for warning in caught].count(vx.VoxmillWarning) == 1
    for name in ("csv", "tif"):
        assert contents(tmp_path / f"out.{name}") == contents(tmp_path / f"whole.{name}")
    with pytest.raises(vx.UsageError, match="force=True"):
        labels.write(tmp_path / "out.tif", client=client, parts=2)


@pytest.mark.linux
def test_one_frame_survives_the_loss_of_a_worker(vx, client, killing_a_worker, tmp_path):
    vx.phantom(size=(48, 96, 96), lazy=True).write(tmp_path / "in.tif")
    table = vx.Volume(tmp_path / "in.tif").run("median radius=3 shape=sphere | threshold | label | measure image=input")
    table.write(tmp_path / "whole.csv")
    killing_a_worker("*.pass1.done", lambda: table.write(tmp_path / "out.csv", client=client, parts=3))
    assert contents(tmp_path / "out.csv") == contents(tmp_path / "whole.csv")
    table.write(tmp_path / "other.csv", dry_run=True, parts=8)
    assert vx.report()["sharing"]["parts"] == 8


@pytest.mark.linux
@pytest.mark.unsanitized
def test_the_command_runs_on_a_scheduler_and_goes_on_after_its_own_death(voxmill, client, pause, tmp_path):
    voxmill("phantom", "in.tif", "--size", "96,80,40")
    line = "run", "in.tif", "größe.zarr", "calc expr=a+b b=in.tif | voronoi-otsu", "--memory", "64M"
    voxmill(*line[:2], "whole.zarr", *line[3:])
    line += "--scheduler", client.scheduler.address, "--workers", "3"
    python = {"VOXMILL_PYTHON": sys.executable, "PYTHONPATH": str(BUILD / "python")}
    pause.after("*.pass2.done")
    with subprocess.Popen([BUILD / "voxmill", *line], cwd=tmp_path, env=command_environment(**python)) as first:
        pause.wait(lambda: first.poll() is None)
        first.kill()
    pause.release()
    said = voxmill(*line, env=python).stderr
    assert "größe.zarr" in said and said.count("otsu threshold") == 1
    assert contents(tmp_path / "größe.zarr") == contents(tmp_path / "whole.zarr")
    assert "--force" in voxmill(*line, env=python, status=2).stderr
    assert "VOXMILL_PYTHON" in voxmill(*line, env={"VOXMILL_PYTHON": "none"}, status=2).stderr


def test_workers_refuse_a_file_that_was_replaced_after_the_volume_was_made(vx, client, tmp_path):
    (tmp_path / "shift.txt").write_text("1 0 0 1\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")
    volume = vx.phantom(size=(8, 16, 16), lazy=True).affine(transform=tmp_path / "shift.txt")
    (tmp_path / "shift.txt").write_text("1 0 0 2\n0 1 0 0\n0 0 1 0\n0 0 0 1\n")
    with pytest.raises(vx.InputError, match=r"shift\.txt has changed"):
        volume.write(tmp_path / "out.zarr", client=client)
    assert not list(tmp_path.glob("out.*"))
