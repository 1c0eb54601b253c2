"""`auto` leaves a short job to the CPU, and then starts no driver."""

import json

import numpy as np

from conftest import layer


def test_a_short_job_runs_on_the_cpu_and_loads_no_driver(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", np.random.default_rng(0).random((20, 60, 60), np.float32))
    env = layer(log=tmp_path / "card.log") | {"VOXMILL_DEVICE": "auto"}
    line = "run", "in.npy", "out.npy", "gaussian sigma=2 | threshold | label"
    assert "cpu, as it would be done before a GPU is" in voxmill(*line, "--dry-run", env=env).stdout
    assert " on cpu in " in voxmill(*line, "--report", "report.json", env=env).stderr
    assert json.loads((tmp_path / "report.json").read_text())["too_short_for_gpu"]
    assert (tmp_path / "card.log").read_text() == ""


def test_a_long_job_and_a_preferred_gpu_take_the_gpu(voxmill, tmp_path):
    np.lib.format.open_memmap(tmp_path / "large.npy", "w+", np.uint16, (2000, 2000, 2000))
    np.save(tmp_path / "small.npy", np.ones((4, 4, 4), np.uint16))
    for name, device in (("large.npy", "auto"), ("small.npy", "prefer-gpu")):
        line = "run", name, "out.csv", "median radius=2 | threshold | label | measure", "--device", device, "--dry-run"
        assert not voxmill(*line, env=layer()).stdout.startswith("device:        cpu")


def test_many_short_jobs_start_the_gpu_and_the_shortest_still_take_the_cpu(python):
    script = """
        vx.configure(threads=1)
        image, devices = np.ones((40, 200, 200), np.float32), []
        while len(devices) < 2000 and set(devices) <= {"cpu"}:
            vx.mean(image, radius=(1, 2, 2), shape="sphere")
            devices.append(vx.report()["device"])
        vx.flip(image[0, :8, :8], axis="x")
        print(len(devices), vx.report()["device"])
    """
    count, last = python(script, env=layer("units=100") | {"VOXMILL_DEVICE": "auto"}).stdout.split()
    assert 10 < int(count) < 2000
    assert last == "cpu"
