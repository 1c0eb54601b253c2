"""What users install works outside the checkout: the folder that CMake installs."""

import shutil
import subprocess

import numpy as np
import pytest

from conftest import BUILD, ROOT, SANITIZED, command_environment


def shell(line, folder, **variables):
    environment = command_environment(VOXMILL_DEVICE="cpu", **variables)
    environment.pop("PYTHONPATH", None)
    done = subprocess.run(["bash", "-ec", line], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    shell(f"cmake --install '{BUILD}' --prefix first && mv first moved", folder)
    return folder / "moved"


@pytest.mark.skipif(SANITIZED, reason="a sanitized library needs a sanitized program")
@pytest.mark.parametrize(
    "build",
    [
        "cc examples/blur.c -o blur $(pkg-config --cflags --libs voxmill) "
        "-Wl,-rpath,$(pkg-config --variable=libdir voxmill)",
        "cmake -S examples -B . -DCMAKE_PREFIX_PATH=$PREFIX && cmake --build .",
    ],
    ids=["pkg-config", "cmake"],
)
def test_the_example_builds_against_what_cmake_installs(prefix, tmp_path, build):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    np.save(tmp_path / "in.npy", np.arange(600, dtype="u2").reshape(6, 10, 10))
    shell(build, tmp_path, PREFIX=prefix, PKG_CONFIG_PATH=next(prefix.glob("**/pkgconfig")))
    shell("./blur in.npy ours.npy", tmp_path)
    shell(f"'{prefix}/bin/voxmill' gaussian in.npy theirs.npy --sigma 2,2,1 --type uint16", tmp_path)
    assert (tmp_path / "ours.npy").read_bytes() == (tmp_path / "theirs.npy").read_bytes()


def test_the_manual_page_is_well_formed(prefix):
    page = shell("groff -man -ww -Tascii -P-cbou share/man/man1/voxmill.1", prefix)
    assert "warning" not in page.split("VOXMILL(1)")[-1]
    assert all(words in page for words in ("voronoi-otsu", "--resume", "--tfce_H", "VOXMILL_DEVICE"))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("voxmill ga", "gaussian"),
        ("voxmill dil", "dilate"),
        ("voxmill help fin", "finish"),
        ("voxmill gaussian in.tif --s", "--sigma --shard --stored-type --scratch --scheduler --slurm --sbatch"),
        ("voxmill permute --sh", "--shuffle-file --shuffles"),
        ("voxmill run --device c", "cpu"),
        ("voxmill gaussian in", ""),
    ],
)
def test_bash_completes(prefix, typed, offered):
    line = f"""source share/bash-completion/completions/voxmill
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _voxmill bin/voxmill
        echo "${{COMPREPLY[@]}}" """
    assert sorted(shell(line, prefix).split()) == sorted(offered.split())
