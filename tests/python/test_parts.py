"""Jobs that take several runs: resumed after a kill, and shared among parts."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time
import zlib

import numpy as np
import pytest
import tifffile
import zarr

from conftest import BUILD, WINDOWS, command_environment, layer, needs_linux, pocl_devices
from studies import save_image, save_study, smooth_noise

SLOW = "median radius=3 shape=sphere | gaussian sigma=1"
SMALL = "--chunk", "32,32,8"


def contents(path):
    files = [path] if path.is_file() else sorted(one for one in path.rglob("*") if one.is_file())
    return {str(one.relative_to(path)): one.read_bytes() for one in files}


def leftovers(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix in (".parts", ".partial"))


@pytest.fixture
def stack(voxmill):
    voxmill("phantom", "in.tif", "--size", "96,80,40", "--voxel-size", "0.2,0.2,1um")


@pytest.fixture
def movie(tmp_path):
    frames = np.random.default_rng(1).integers(0, 900, (3, 10, 2, 40, 50), np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", frames, imagej=True, metadata={"axes": "TZCYX"})


@pytest.fixture
def held(tmp_path, pause):
    """Starts the command, and holds it once a note in its journal has enough bytes. On Windows it runs on."""

    @contextlib.contextmanager
    def start(arguments, note, enough, **variables):
        line = [BUILD / "voxmill", *map(str, arguments), "--threads", "1"]
        environment = pause.added_to(command_environment(**({"VOXMILL_DEVICE": "cpu"} | variables)))
        pause.after(note, enough)
        with subprocess.Popen(line, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                if WINDOWS:
                    while not any(path.stat().st_size >= enough for path in tmp_path.glob(f"*/voxmill-notes/{note}")):
                        assert process.poll() is None, process.stderr.read()
                        time.sleep(0.002)
                else:
                    pause.wait(lambda: process.poll() is None)
                yield process
            finally:
                pause.release()
            process.said = process.stderr.read()

    return start


@pytest.fixture
def cut_short(held):
    def run(arguments, note, enough, stop="kill"):
        if stop == "terminate":  # on Windows that is a kill too
            needs_linux()
        with held(arguments, note, enough) as process:
            getattr(process, stop)()
        assert process.returncode == {"terminate": 143, "kill": 1 if WINDOWS else -9}[stop], process.said
        return process.said

    return run


def resumed(said):
    done, of = map(int, re.search(r"resuming \S+ with (\d+) of (\d+)", said).groups())
    return done, of


@pytest.mark.parametrize(("first", "stop"), [((), "kill"), (("--resume",), "terminate")])
def test_a_killed_job_goes_on_from_its_chunks(voxmill, tmp_path, cut_short, stack, first, stop):
    voxmill("run", "in.tif", "whole.zarr", SLOW, *SMALL, "--pyramid", 2)
    job = "run", "in.tif", "out.zarr", SLOW, *SMALL, "--pyramid", 2
    said = cut_short([*job, "--tile", "64,32,8", *first], "0.log", 5 * 16, stop)
    assert not (tmp_path / "out.zarr").exists()
    assert ("what is done stays" in said) == bool(first)
    earlier = {path.stat().st_ino for path in tmp_path.glob("out.zarr.*/voxmill-new/0/0/*/0")}
    done, of = resumed(voxmill(*job, "--resume", "--tile", "96,64,16", "--report", "report.json").stderr)
    assert 5 <= done < of == 45
    assert earlier & {path.stat().st_ino for path in tmp_path.glob("out.zarr/0/0/*/0")}
    assert contents(tmp_path / "out.zarr") == contents(tmp_path / "whole.zarr")
    assert not leftovers(tmp_path)


def test_a_signal_without_resume_leaves_nothing_and_a_plain_run_starts_over(voxmill, tmp_path, cut_short, stack):
    job = "run", "in.tif", "out.zarr", SLOW, *SMALL, "--tile", "32,32,8"
    cut_short(job, "0.log", 16, "terminate")
    assert not leftovers(tmp_path)
    cut_short(job, "0.log", 16)
    assert "discarding" in voxmill(*job).stderr
    assert not leftovers(tmp_path)


@pytest.mark.parametrize("name", ["out.zarr", "out.tif", "out.csv"])
def test_resume_with_nothing_to_resume_is_a_plain_run(voxmill, tmp_path, stack, name):
    chain = "threshold | label" + " | measure" * name.endswith("csv")
    voxmill("run", "in.tif", f"whole-{name}", chain)
    voxmill("run", "in.tif", name, chain, "--resume")
    assert contents(tmp_path / name) == contents(tmp_path / f"whole-{name}")
    voxmill("run", "in.tif", f"no-{name}", chain, "--resume", "--memory", "10K", status=4)
    assert not leftovers(tmp_path)


def test_a_changed_job_is_refused_with_what_changed_and_nothing_is_lost(voxmill, tmp_path, stack):
    voxmill("convert", "in.tif", "in.zarr", *SMALL)
    voxmill("threshold", "in.tif", "mask.tif")

    def job(sigma=2, *more, chain="| calc expr=a*b b=mask.tif", status=0):
        line = "run", "in.zarr", "out.zarr", f"gaussian sigma={sigma} {chain}", *SMALL, *more
        return voxmill(*line, *["--part", "0/2"] * ("--resume" not in more), status=status).stderr

    job()
    before = contents(tmp_path / "out.zarr.parts")
    assert "sigma of step 2 was 2, and is now 3" in job(3, status=2)
    assert "type was absent, and is now uint8" in job(2, "--type", "uint8", status=2)
    assert "region of step 1 was absent" in job(2, "--region", ":,:,0:40", status=2)
    assert "the job has changed" in job(chain="", status=2)
    assert "the number of parts was 2, and is now 1" in job(2, "--resume", status=2)
    for changed in ("mask.tif", "in.zarr/0/2/1/1"):
        facts = (tmp_path / changed).stat()
        os.utime(tmp_path / changed, ns=(facts.st_atime_ns, facts.st_mtime_ns + 1000))
        assert f"was {changed.split('/')[0]} (version" in job(status=2)
        os.utime(tmp_path / changed, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert contents(tmp_path / "out.zarr.parts") == before
    assert resumed(job(2, "--memory", "20M", "--threads", 1)) == (23, 23)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("out.zarr", (*SMALL, "--pyramid", "3", "--compression", "zstd")),
        ("out.ome.tif", ("--type", "uint16")),
        ("out.nii", ()),
        ("out.mrc", ()),
        ("out.npy", ("--type", "float64")),
    ],
)
def test_parts_of_a_chain_make_the_same_file(voxmill, tmp_path, stack, name, options):
    job = "gaussian sigma=2 | flip axis=x", *options
    voxmill("run", "in.tif", name, *job)
    (tmp_path / "whole").mkdir()
    shutil.move(tmp_path / name, tmp_path / "whole")
    line = [BUILD / "voxmill", "run", "in.tif", name, *job]
    environment = command_environment(VOXMILL_DEVICE="cpu")
    runs = [subprocess.Popen([*line, "--part", f"{i}/4"], cwd=tmp_path, env=environment) for i in range(4)]
    assert [run.wait() for run in runs] == [0] * 4
    voxmill("finish", name)
    assert contents(tmp_path / name) == contents(tmp_path / "whole" / name)
    assert not leftovers(tmp_path)


def test_the_finish_packs_the_file_as_the_parts_were_told(voxmill, tmp_path, stack):
    voxmill("convert", "in.tif", "out.tif", "--compression", "deflate", "--chunk", "32,32,1", "--part", "0/1")
    voxmill("finish", "out.tif")
    voxmill("compare", "in.tif", "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert (file.pages[0].compression, file.pages[0].tilewidth) == (tifffile.COMPRESSION.ADOBE_DEFLATE, 32)


def test_a_part_computes_only_its_share(voxmill, tmp_path, movie):
    def read(chain, *part):
        voxmill("run", "in.tif", f"{len(chain)}.zarr", chain, "--chunk", "50,40,2", "--report", "r.json", *part)
        return json.loads((tmp_path / "r.json").read_text())["read_bytes"]

    for chain in ("median radius=1,1,0", "threshold | label"):
        assert 6 * read(chain, "--part", "3/6") == read(chain)


def test_an_output_with_parts_missing_is_no_output(voxmill, tmp_path, stack):
    job = "gaussian", "in.tif", "out.zarr", "--sigma", 1, *SMALL
    assert "nothing to finish" in voxmill("finish", "out.zarr", status=3).stderr
    for part in (0, 4, 6):
        voxmill(*job, "--part", f"{part}/7")
    assert "lacks 4 of its 7 parts: 1-3,5." in voxmill("finish", "out.zarr", status=3).stderr
    assert not (tmp_path / "out.zarr").exists()
    for inner in ("", "/voxmill-new", "/voxmill-new/0"):
        voxmill("info", f"out.zarr.parts{inner}", status=3)
        with pytest.raises(FileNotFoundError):
            zarr.open(tmp_path / f"out.zarr.parts{inner}", mode="r")


@pytest.mark.parametrize("chain", ["gaussian sigma=1", "threshold | distance"])
def test_chunks_that_were_lost_or_cut_short_are_noticed_and_made_again(voxmill, tmp_path, movie, chain):
    job = chain, "--chunk", "16,16,4"
    voxmill("run", "in.tif", "whole.zarr", *job)
    for part in range(2):
        voxmill("run", "in.tif", "out.zarr", *job, "--part", f"{part}/2")
    chunks = tmp_path / "out.zarr.parts" / "voxmill-new" / "0"
    (chunks / "0/1/1/1/1").unlink()
    os.truncate(chunks / "2/0/2/0/3", 0)
    with (tmp_path / "out.zarr.parts" / "voxmill-notes" / "1.log").open("ab") as log:
        log.write(bytes(16) + b"torn")
    assert "2 of the 216 chunks" in voxmill("finish", "out.zarr", status=3).stderr
    for part in range(2):
        said = voxmill("run", "in.tif", "out.zarr", *job, "--part", f"{part}/2").stderr
        assert np.diff(resumed(said)) == 1
        assert "warning" not in said
    voxmill("finish", "out.zarr")
    assert contents(tmp_path / "out.zarr") == contents(tmp_path / "whole.zarr")


@pytest.mark.parametrize("parts", [2, 3, 5, 9])
def test_time_points_and_channels_of_a_script_with_tables(voxmill, tmp_path, movie, parts):
    (tmp_path / "cells.vxm").write_text(
        "cells = raw | normalize | threshold | label\n"
        "table = cells | measure image=raw\n"
        "sizes = cells | paint table=table column=voxels\n"
    )

    def job(prefix, *more):
        files = f"cells={prefix}.h5:/cells", f"table={prefix}.csv", f"sizes={prefix}.zarr"
        return voxmill("run", "--script", "cells.vxm", "raw=in.tif", *files, *more).stderr

    job("whole")
    for part in range(parts):
        said = job("out", "--part", f"{part}/{parts}")
        assert ("only 6 of the 9 parts have work" in said) == ("warning" in said) == (parts == 9)
    voxmill("finish", "out.h5:/cells", "out.csv", "out.zarr")
    voxmill("compare", "out.h5:/cells", "whole.h5:/cells")
    for name in ("csv", "zarr"):
        assert contents(tmp_path / f"out.{name}") == contents(tmp_path / f"whole.{name}")


@pytest.mark.parametrize(
    ("chain", "options", "cause"),
    [
        ("gaussian sigma=1 | threshold", ("--time", 0, "--channel", 0), "threshold needs whole frames, and there is"),
        ("threshold value=9 | distance", ("--time", 0, "--channel", 0), "distance needs whole frames"),
        ("normalize scope=series", ("--channel", 0), "normalize needs all time points"),
        ("median radius=1 | select channel=0 | label", ("--time", 0), "label needs whole frames"),
    ],
)
def test_a_job_that_cannot_be_shared_names_the_step(voxmill, tmp_path, movie, chain, options, cause):
    assert cause in voxmill("run", "in.tif", "out.zarr", chain, *options, "--part", "0/2", status=2).stderr
    assert not leftovers(tmp_path)


@pytest.mark.parametrize("part", ["2/2", "1", "-1/2", "a/b", "0/0", "1/2/3", "0/100001", "0.5/2"])
def test_a_part_that_is_none_is_refused(voxmill, stack, part):
    assert "part" in voxmill("convert", "in.tif", "out.zarr", f"--part={part}", status=2).stderr


def test_an_existing_output_needs_force_and_survives_until_the_finish(voxmill, tmp_path, stack):
    (tmp_path / "out.npy").write_bytes(b"earlier")
    voxmill("convert", "in.tif", "out.npy", "--part", "0/1", status=2)
    voxmill("convert", "in.tif", "out.npy", "--part", "0/1", "--force", "--dry-run")
    assert not leftovers(tmp_path)
    voxmill("convert", "in.tif", "out.npy", "--part", "0/1", "--force")
    assert (tmp_path / "out.npy").read_bytes() == b"earlier"
    voxmill("finish", "out.npy")
    voxmill("compare", "in.tif", "out.npy")
    voxmill("convert", "in.tif", "late.npy", "--part", "0/1")
    (tmp_path / "late.npy").write_bytes(b"earlier")
    assert "--force" in voxmill("finish", "late.npy", status=2).stderr
    voxmill("finish", "late.npy", "--force")


@pytest.mark.linux
def test_a_running_part_keeps_out_its_twin_and_the_finish(voxmill, held, stack):
    job = "run", "in.tif", "out.zarr", SLOW, *SMALL, "--tile", "32,32,8"
    with held([*job, "--part", "0/2"], "0.log", 16):
        assert "another run is writing part 0" in voxmill(*job, "--part", "0/2", status=2).stderr
        assert "another run is writing" in voxmill("finish", "out.zarr", status=2).stderr
        voxmill(*job, "--part", "1/2")
    voxmill("finish", "out.zarr")


def test_a_damaged_or_newer_journal_is_refused(voxmill, tmp_path, stack):
    voxmill("convert", "in.tif", "out.zarr", "--part", "0/1")
    path = tmp_path / "out.zarr.parts" / "voxmill-notes" / "job"
    whole = path.read_bytes()
    for damaged in (b"", whole[:15], whole[:17], whole[:-9], whole.replace(b"in.tif", b"im.tif")):
        path.write_bytes(damaged)
        assert "is damaged" in voxmill("finish", "out.zarr", status=3).stderr
    path.write_bytes(whole.replace(b"ledger\x001", b"ledger\x002"))
    assert "from a newer voxmill" in voxmill("finish", "out.zarr", status=3).stderr


def write_journal(folder, entries):
    text = b"".join(word.encode() + b"\0" for pair in entries.items() for word in pair)
    (folder / "voxmill-notes").mkdir(parents=True)
    (folder / "voxmill-notes" / "job").write_bytes(text + b"%08x" % zlib.crc32(text))


def test_a_journal_of_version_1_is_resumed(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(8, dtype="u1").reshape(2, 2, 2))
    os.utime(tmp_path / "in.npy", (10**9, 10**9))
    entries = {
        "voxmill ledger": "1",
        "the number of parts": "1",
        "the input at step 1": "in.npy (version 86a1727063a7bb5d)",
        "step 2": "flip of step 1",
        "axis of step 2": "x",
        "the result": "an image",
        "compression": "none",
        "chunk": "2,2,1",
        "the result's grid": "2 2 2 1 1" + " 0" * 33,
        "the grid of chunks": "2,2,1",
    }
    folder = tmp_path / "out.zarr.partial"
    write_journal(folder, entries)
    (folder / "voxmill-new/0/1/0").mkdir(parents=True)
    (folder / "voxmill-new/0/1/0/0").write_bytes(bytes([9] * 4))
    (folder / "voxmill-notes" / "0.log").write_bytes(np.array([2, ~4], "<i8").tobytes())
    voxmill("flip", "in.npy", "out.zarr", "--axis", "x", "--chunk", "2,2,1", "--compression", "none", "--resume")
    assert zarr.open(tmp_path / "out.zarr", mode="r")["0"][:].ravel().tolist() == [1, 0, 3, 2, 9, 9, 9, 9]


def as_of_the_first_release(folder, changes=()):
    """It had no entries with a dot. A change to None drops an entry."""
    notes = folder / "voxmill-notes"
    words = (notes / "job").read_bytes()[:-9].decode().split("\0")
    entries = dict(zip(words[::2], words[1::2], strict=True))
    entries |= {name: change and change(entries[name]) for name, change in dict(changes).items()}
    text = "".join(f"{name}\0{value}\0" for name, value in entries.items() if name[0] != "." and value).encode()
    (notes / "job").write_bytes(text + b"%08x" % zlib.crc32(text))


def as_float32(grid):
    return " ".join([*grid.split()[:5], "6", *grid.split()[6:]])


@pytest.mark.parametrize(
    ("words", "changes"),
    [
        (["distance"], {"units of step 2": lambda _: "voxels"}),
        (["expand-labels radius=2"], {"units of step 2": None}),
        (["rotate angle=20"], {"the result's grid": as_float32}),
        (["flip axis=x", "--pyramid", 2], {}),
    ],
    ids=["a new default", "a new parameter", "another type", "a pyramid of labels"],
)
def test_a_job_of_the_first_release_ends_as_a_new_one_does(voxmill, tmp_path, words, changes):
    labels = np.kron(np.random.default_rng(0).integers(0, 9, (2, 2, 4, 4)) * 7, np.ones((1, 7, 7, 7))).astype("u2")
    tifffile.imwrite(tmp_path / "in.tif", labels, imagej=True, metadata={"axes": "TZYX"})
    line = (*words, "--chunk", "16,16,4")
    voxmill("run", "in.tif", "new.zarr", *line)
    voxmill("run", "in.tif", "out.zarr", *line, "--part", "0/2")
    as_of_the_first_release(tmp_path / "out.zarr.parts", changes)
    voxmill("run", "in.tif", "out.zarr", *line, "--part", "1/2")
    assert "lacks 1 of its 2 parts: 0" in voxmill("finish", "out.zarr", status=3).stderr
    voxmill("run", "in.tif", "out.zarr", *line, "--part", "0/2")
    voxmill("finish", "out.zarr")
    new, out = (zarr.open(tmp_path / name, mode="r") for name in ("new.zarr", "out.zarr"))
    assert json.dumps(dict(out.attrs)).replace("out", "new") == json.dumps(dict(new.attrs))
    assert all(np.array_equal(out[level][:], new[level][:]) for level in new)


def test_parts_that_the_first_release_did_are_redone_where_their_result_was_corrected(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", np.arange(8, dtype="u1").reshape(2, 2, 2))
    line = ("calc", "in.npy", "out.zarr", "--expr", "a*(a>3)", "--chunk", "2,2,1", "--compression", "none", "--part")
    for part in ("0/2", "1/2"):
        voxmill(*line, part)
    folder = tmp_path / "out.zarr.parts"
    as_of_the_first_release(folder)
    for plane in (0, 1):  # as another rule would have left them
        (folder / f"voxmill-new/0/{plane}/0").mkdir(parents=True, exist_ok=True)
        (folder / f"voxmill-new/0/{plane}/0/0").write_bytes(np.full(4, 9, "f4").tobytes())
    assert "doing that work again" in voxmill(*line, "0/2").stderr
    assert "lacks 1 of its 2 parts: 1" in voxmill("finish", "out.zarr", status=3).stderr
    voxmill(*line, "1/2")
    voxmill("finish", "out.zarr")
    assert zarr.open(tmp_path / "out.zarr", mode="r")["0"][:].ravel().tolist() == [0, 0, 0, 0, 4, 5, 6, 7]


@pytest.mark.linux
def test_parts_on_one_machine_take_different_gpus(voxmill, held, stack):
    cards = layer() | pocl_devices("pthread pthread")
    job = "gaussian", "in.tif", "out.zarr", "--sigma", "1", *SMALL, "--part"
    with held([*job, "0/4"], "0.log", 16, **cards) as first:
        second = voxmill(*job, "2/4", env=cards)
    assert first.returncode == 0
    assert len({re.search(r"taking device (\d), of \d GPUs", said)[1] for said in (first.said, second.stderr)}) == 2


# ---- Permutation tests ----

DESIGN = np.column_stack([np.repeat(np.eye(2), 7, axis=0), np.linspace(-1, 1, 14) ** 3])


def study_files(folder, root):
    return {path.name.removeprefix(root): path.read_bytes() for path in folder.glob(f"{root}_*")}


@pytest.fixture
def study(tmp_path):
    def make(shape):
        data = smooth_noise(3, 14, shape)
        data[:7, :3] += 1.5
        save_image(tmp_path / "mask.nii", np.abs(smooth_noise(4, 1, shape)[0]) < 1.5)
        files = save_study(tmp_path, data, DESIGN, [[1, -1, 0], [0, 0, 1]], f_tests=[[1, 1]])
        return "permute", *files, "-m", "mask.nii", "--extension", ".nii", "-N"

    return make


@pytest.mark.parametrize(
    "flags", ["-x", "-x --uncorrp --fdr", "-T -c 2 -C 2 -F 4", "-x -T --uncorrp -v 3 -R", "-x -T --across-contrasts -P"]
)
@pytest.mark.parametrize(("shuffles", "parts"), [(200, 3), (3, 4)])
def test_parts_of_a_study_make_the_same_files(voxmill, tmp_path, study, flags, shuffles, parts):
    job = *study((8, 7, 6)), *flags.split(), "-n", shuffles
    voxmill(*job, "-o", "whole")
    for part in range(parts):
        voxmill("finish", "out", status=3)
        voxmill(*job, "-o", "out", "--part", f"{part}/{parts}", "--threads", part + 1)
    assert not study_files(tmp_path, "out")
    (tmp_path / "elsewhere").mkdir()
    line, environment = [BUILD / "voxmill", "finish", "../out"], command_environment(VOXMILL_DEVICE="cpu")
    subprocess.run(line, cwd=tmp_path / "elsewhere", env=environment, check=True)
    assert study_files(tmp_path, "out") == study_files(tmp_path, "whole") != {}
    assert not leftovers(tmp_path)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("flags", "first"), [("-T --uncorrp -c 2 -n 1500", ()), ("-x --uncorrp -n 3400 -v 0", ("--resume",))]
)
def test_a_killed_study_goes_on_from_its_shuffles(voxmill, tmp_path, study, cut_short, flags, first):
    job = *study((40, 40, 30) if first else (16, 16, 12)), *flags.split()
    voxmill(*job, "-o", "whole")
    cut_short([*job, "-o", "out", *first], "0.tally", 1)
    assert "seed was absent" in voxmill(*job, "-o", "out", "--resume", "--seed", 2, status=2).stderr
    done, of = resumed(voxmill(*job, "-o", "out", "--resume", "--memory", "60M").stderr)
    assert 0 < done < of
    assert study_files(tmp_path, "out") == study_files(tmp_path, "whole") != {}
    assert not leftovers(tmp_path)


def test_a_study_with_a_damaged_tally_or_a_changed_design_is_not_finished(voxmill, tmp_path, study):
    job = *study((8, 7, 6)), "-x", "--uncorrp", "-n", 100
    voxmill(*job, "-o", "whole")
    for part in range(2):
        voxmill(*job, "-o", "out", "--part", f"{part}/2")
    tally = tmp_path / "out.parts" / "voxmill-notes" / "1.tally"
    tally.write_bytes(tally.read_bytes()[:50] + b"x" + tally.read_bytes()[51:])
    assert "Run --part 1/2 again" in voxmill("finish", "out", status=3).stderr
    assert "is damaged" in voxmill(*job, "-o", "out", "--part", "1/2").stderr
    shutil.move(tmp_path / "design.txt", tmp_path / "kept.txt")
    np.savetxt(tmp_path / "design.txt", DESIGN[::-1])
    assert "design was design.txt" in voxmill("finish", "out", status=2).stderr
    (tmp_path / "kept.txt").replace(tmp_path / "design.txt")
    voxmill("finish", "out")
    assert study_files(tmp_path, "out") == study_files(tmp_path, "whole")


def test_a_study_s_journal_of_version_1_is_resumed(voxmill, tmp_path):
    np.save(tmp_path / "in.npy", np.array([1, 2, 4], "f4").reshape(3, 1, 1, 1, 1))
    os.utime(tmp_path / "in.npy", (10**9, 10**9))
    entries = {"voxmill ledger": "1", "the number of parts": "1", "the result": "a study"}
    entries |= {"one-sample": "yes", "voxel": "yes", "save-null": "yes", "shuffles": "5"}
    entries |= {
        "the input at image 1's step 1": "in.npy (version 1a814c040c1f6d51)",
        "the set of shuffles": "4e3dc28c4bdabe70",
    }
    write_journal(tmp_path / "out.parts", entries)
    tally = np.int64(3).tobytes() + np.array([70, 80], "<f4").tobytes()
    (tmp_path / "out.parts/voxmill-notes/0.tally").write_bytes(tally + np.uint32(zlib.crc32(tally)).tobytes())
    assert resumed(voxmill("permute", "-i", "in.npy", "-o", "out", "-1xN", "-n", 5, "--resume").stderr) == (2, 4)
    maxima = np.loadtxt(next(tmp_path.glob("out_*.txt")))
    assert maxima[1:3].tolist() == [70, 80]
    assert np.abs(maxima[3:]).max() < 3
