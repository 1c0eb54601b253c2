"""A real Slurm of one node, on this machine's loopback, with a key and a configuration of its own."""

import getpass
import os
import secrets
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from cases import assert_close
from conftest import BUILD
from test_parts import contents, leftovers
from test_shared_frames import NUCLEI, OPTICS, stack, values  # noqa: F401

pytestmark = pytest.mark.slurm

CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answer(*line):
    return subprocess.run(line, capture_output=True, text=True).stdout.strip()


def wait_until(condition, seconds=240):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end, answer("squeue")
        time.sleep(0.2)


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with ExitStack() as undo, pytest.MonkeyPatch.context() as patch:

        def start(*line):
            process = undo.enter_context(subprocess.Popen(line))
            undo.callback(process.terminate)

        folder = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(secrets.token_bytes(64))
        facts = {"host": socket.gethostname().split(".")[0], "user": getpass.getuser(), "folder": folder}
        (folder / "slurm.conf").write_text(CONFIGURATION.format(ports=(free_port(), free_port()), **facts))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", "/usr/sbin", prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(BUILD / "python"))
        patch.setenv("VOXMILL_DEVICE", "cpu")
        files = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        start("munged", "--foreground", "--force", *(f"--{option}={folder / name}" for option, name in files.items()))
        wait_until((folder / "munge").exists, 20)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: answer("sinfo", "--noheader", "--format=%t") == "idle", 40)
        undo.callback(answer, "scancel", "--partition=all")
        yield


def wait_for_the_queue():
    wait_until(lambda: not answer("squeue", "--noheader"))


def test_one_command_submits_all_passes_and_names_stay_text(voxmill, tmp_path):
    name = "it's $(touch pwned) `id` 100%.csv"
    voxmill("run", "in.tif", "whole.csv", NUCLEI)
    said = voxmill("run", "in.tif", name, NUCLEI, "--slurm", "--workers", 3, "--sbatch=--time=5 --comment=$HOME").stderr
    assert "passes of 3 tasks" in said
    assert set(answer("squeue", "--noheader", "--format=%k").split()) == {"$HOME"}
    wait_for_the_queue()
    assert contents(tmp_path / name) == contents(tmp_path / "whole.csv"), (tmp_path / "voxmill-slurm.log").read_text()
    assert not leftovers(tmp_path) and not (tmp_path / "pwned").exists()


def test_a_cancelled_job_goes_on_and_a_long_loop_submits_more(voxmill, tmp_path):
    line = "run", "in.tif", "out.zarr", f"deconvolve {OPTICS} method=rl iterations=36"
    voxmill(*line[:2], "whole.zarr", line[3])
    assert "submitted 32 passes" in voxmill(*line, "--slurm", "--workers", 2).stderr
    wait_until((tmp_path / "out.zarr.parts/voxmill-notes/0.pass2.done").exists)
    answer("scancel", "--partition=all")
    wait_for_the_queue()
    voxmill(*line, "--slurm", "--workers", 2)
    wait_for_the_queue()
    assert "submitted" in (tmp_path / "voxmill-slurm.log").read_text()
    assert_close(values(tmp_path / "out.zarr"), values(tmp_path / "whole.zarr"), 1e-5)


def test_what_slurm_refuses_is_an_error(voxmill):
    said = voxmill("label", "in.tif", "out.zarr", "--slurm", "--workers", 2, "--sbatch=-p none", status=2).stderr
    assert "invalid partition" in said and "sbatch did not take the job" in said


def test_dask_workers_from_the_queue(vx, tmp_path):
    from dask_jobqueue import SLURMCluster
    from distributed import Client

    table = vx.Volume(tmp_path / "in.tif").run(NUCLEI)
    table.write(tmp_path / "whole.csv")
    places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options = {"log_directory": str(tmp_path), "worker_extra_args": ["--host", "127.0.0.1", "--no-dashboard"]}
    with SLURMCluster(cores=1, memory="1GB", scheduler_options=places, **options) as cluster, Client(cluster) as client:
        cluster.scale(2)
        table.write(tmp_path / "out.csv", client=client, parts=4)
    assert contents(tmp_path / "out.csv") == contents(tmp_path / "whole.csv")
