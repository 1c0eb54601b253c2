"""The default budget and threads keep within what the system allows: control groups, and ulimit."""

import json
import os
import resource

import numpy as np
import pytest

from conftest import BUILD, SANITIZED

MIB = 1 << 20
UNLIMITED = 2**63 - 4096  # as version 1 states it
JOB = "slurm/uid_1000/job_42"
STEP = f"{JOB}/step_batch/task_0"


def native_cpu(voxmill, tmp_path, env=None, **options):
    no_drivers = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    devices = json.loads(voxmill("devices", "--json", env=no_drivers | (env or {}), **options).stdout)["devices"]
    return next(device for device in devices if device["name"] == "cpu")


@pytest.fixture
def in_groups(voxmill, tmp_path):
    """Describes the CPU, given /proc/self/cgroup and the files of each folder under /sys/fs/cgroup."""

    def run(membership, folders):
        root = tmp_path / "root"
        (root / "proc/self").mkdir(parents=True)
        (root / "proc/self/cgroup").write_text("\n".join(membership) + "\n")
        for folder, files in folders.items():
            (root / "sys/fs/cgroup" / folder).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (root / "sys/fs/cgroup" / folder / name).write_text(f"{text}\n")
        mock = {"LD_PRELOAD": str(BUILD / "tests/libcontrol_groups.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        return native_cpu(voxmill, tmp_path, mock | {"MOCK_ROOT": str(root)})

    return run


def statistics(**mebibytes):
    return "\n".join(f"{name} {value * MIB}" for name, value in mebibytes.items())


def version_1(limit, usage, **counters):
    files = {"memory.limit_in_bytes": limit * MIB if limit else UNLIMITED, "memory.usage_in_bytes": usage * MIB}
    return files | {"memory.stat": statistics(**counters)}


def version_2(limit, usage, high=None, **counters):
    files = {"memory.max": limit * MIB if limit else "max", "memory.high": high * MIB if high else "max"}
    return files | {"memory.current": usage * MIB, "memory.stat": statistics(**counters)}


CACHE_BELOW = {"inactive_file": 0, "active_file": 0, "total_inactive_file": 300, "total_active_file": 112}
MEMORY = {
    "slurm, version 1, full of cached files": (
        [f"4:memory:/{STEP}", "0::/"],
        {f"memory/{JOB}": version_1(512, 512, **CACHE_BELOW), f"memory/{STEP}": version_1(None, 512, **CACHE_BELOW)},
        412,
    ),
    "version 1, where another step holds memory": (
        [f"4:memory:/{STEP}"],
        {f"memory/{JOB}": version_1(512, 400), f"memory/{STEP}": version_1(256, 16)},
        112,
    ),
    "a container that sees only its own group": (["4:memory:/docker/1f"], {"memory": version_1(256, 56)}, 200),
    "a container under a limit that it cannot see": (
        ["4:memory:/kubepods/pod/1f"],
        {"memory": version_1(None, 56, hierarchical_memory_limit=256)},
        200,
    ),
    "controllers that share a mount": (["4:cpu,memory:/a"], {"cpu,memory/a": version_1(256, 56)}, 200),
    "slurm, version 2, full of cached files": (
        [f"0::/{STEP}"],
        {JOB: version_2(512, 512, inactive_file=300, active_file=100, slab_reclaimable=12), STEP: version_2(None, 512)},
        412,
    ),
    "version 2, throttled": (["0::/a/b"], {"a": version_2(512, 56), "a/b": version_2(None, 56, high=256)}, 200),
    "version 2, in a namespace": (["0::/"], {"": version_2(256, 56)}, 200),
    "a long path": ([f"0::{'/pod' * 200}"], {"/".join(["pod"] * 200): version_2(256, 56)}, 200),
}


@pytest.mark.parametrize(("membership", "folders", "free"), MEMORY.values(), ids=MEMORY)
def test_the_budget_is_three_quarters_of_what_the_tightest_group_has_free(in_groups, membership, folders, free):
    assert in_groups(membership, folders)["budget_bytes"] == pytest.approx(0.75 * free * MIB, abs=MIB / 8)


def quota(microseconds):
    return {"cpu.cfs_quota_us": microseconds, "cpu.cfs_period_us": 50000}


PROCESSORS = {
    "version 1": (
        [f"3:cpu,cpuacct:/{STEP}"],
        {f"cpu,cpuacct/{JOB}": quota(50000), f"cpu,cpuacct/{STEP}": quota(-1)},
        1,
    ),
    "version 1, by its link": (["3:cpuacct,cpu:/a"], {"cpu/a": quota(20000)}, 1),
    "version 1, rounded up": (["3:cpu:/a"], {"cpu/a": quota(75000)}, 2),
    "version 1, of another group": (["5:cpuset:/a", "3:cpu:/"], {"cpu/a": quota(50000), "cpu": quota(-1)}, np.inf),
    "version 2": (["0::/a/b"], {"a": {"cpu.max": "50000 50000"}, "a/b": {"cpu.max": "max 100000"}}, 1),
}


@pytest.mark.parametrize(("membership", "folders", "allowed"), PROCESSORS.values(), ids=PROCESSORS)
def test_threads_keep_to_the_cpu_quota(in_groups, membership, folders, allowed):
    assert in_groups(membership, folders)["compute_units"] == min(allowed, len(os.sched_getaffinity(0)))


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer reserves terabytes of addresses")
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA], ids=["ulimit -v", "ulimit -d"])
def test_the_budget_keeps_within_ulimit(voxmill, tmp_path, limit):
    def budget(mebibytes):
        limited = {"preexec_fn": lambda: resource.setrlimit(limit, (mebibytes * MIB,) * 2)}
        return native_cpu(voxmill, tmp_path, **limited)["budget_bytes"]

    assert 0 < budget(400) < 300 * MIB
    assert budget(600) - budget(400) == pytest.approx(150 * MIB, abs=MIB)
