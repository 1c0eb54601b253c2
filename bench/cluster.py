"""One frame over several workers: how the time falls, and the work grows. Each must give a single run's file."""

from __future__ import annotations

import filecmp
import importlib
import itertools
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import Bench, is_installed, show, show_speed, timed
from small_cards import NUCLEI, nuclei_stack

PLAIN = "gaussian sigma=2 | threshold | label | measure image=input"
CHAINS = {"voronoi-otsu": NUCLEI, "label": PLAIN}


def _require_equal(bench: Bench) -> None:
    if not filecmp.cmp(bench.folder / "whole.csv", bench.folder / "out.csv", shallow=False):
        raise RuntimeError("the parts give another table")


def _with_dask_image(client: Any, stack: Path, level: float) -> int:
    """It is given the threshold, and only counts each object's voxels, block by block: its own measurements go label by
    label, and take many minutes. It keeps its mask and labels in memory, which is many times faster."""
    array, filters, measure = map(
        importlib.import_module, ("dask.array", "dask_image.ndfilters", "dask_image.ndmeasure")
    )
    shape = np.load(stack, mmap_mode="r").shape

    def read(block_info: Any) -> Any:
        return np.load(stack, mmap_mode="r")[tuple(slice(*span) for span in block_info[None]["array-location"])].astype(
            "f4"
        )

    image = array.map_blocks(read, chunks=array.core.normalize_chunks(256, shape), dtype="f4")
    mask = (filters.gaussian_filter(image, 2, mode="nearest") > level).persist()
    labels = measure.label(mask, np.ones((3, 3, 3)))[0].persist()
    counts = client.gather(client.map(lambda block: np.bincount(block.ravel()), client.futures_of(labels)))
    return max(map(len, counts)) - 1


def nuclei_on_workers(bench: Bench) -> None:
    distributed = importlib.import_module("distributed")
    sys.path.insert(0, str(bench.build / "python"))
    vx = importlib.import_module("voxmill")
    vx.configure(device="cpu", progress=False)
    stack = nuclei_stack(bench, "1024,1024,256")
    variables = {"PYTHONPATH": ":".join(sys.path), "VOXMILL_DEVICE": "cpu"}
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None, "env": variables}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        client.run(vx.configure, progress=False)  # they have then imported it
        for (name, chain), memory in itertools.product(CHAINS.items(), ("512M", "8G")):
            client.run(vx.configure, memory=memory)
            table, seconds = vx.Volume(stack).run(chain), {}
            for parts, path in ((1, bench.folder / "whole.csv"), (2, bench.folder / "out.csv")):
                job = {"client": client, "parts": parts, "force": True}
                seconds[parts] = timed(partial(table.write, path, **job))[0]
            _require_equal(bench)
            show_speed(f"537 MB by {name} to a table, two workers of {memory}", seconds[2], "one", seconds[1], 1.6)
        if is_installed("dask_image"):
            smooth = vx.Volume(stack).gaussian(2)
            level = float(smooth.run("calc expr=a*(1-b) b=(input | threshold)").max())
            theirs, count = timed(_with_dask_image, client, stack, level)
            if count != len((bench.folder / "out.csv").read_text().splitlines()) - 1:
                raise RuntimeError(f"dask-image finds {count} objects")
            show_speed("  beside dask-image on the same two", seconds[2], "dask-image", theirs, 10)


def _by_passes(
    bench: Bench, stack: Path, chain: str, parts: int, **settings: object
) -> tuple[float, float, float, int]:
    """One part after another, in one context. Returns their summed seconds; the serial ones, which are the longest
    merge of each pass and the finish; the seconds of the slowest part of each pass; and the bytes through the folder.
    """
    context, out = bench.context(**settings), bench.folder / "out.csv"
    work = serial = slowest = 0.0
    traffic = 0
    for number in itertools.count():
        seconds, facts = [], []
        for part in range(parts):
            start = time.perf_counter()
            context.open(stack).apply(chain).write(out, force="yes", part=f"{part}/{parts}", **{"pass": number})
            seconds.append(time.perf_counter() - start)
            facts.append(context.report()["sharing"])
        work += sum(seconds)
        slowest += max(seconds)
        serial += max(seconds) if facts[0]["is_last"] else max(one["merge_seconds"] for one in facts)
        traffic += sum(one["read_bytes"] + one["written_bytes"] for one in facts)
        if facts[0]["is_last"]:
            break
    finishing = timed(context.finish, out)[0]
    return work + finishing, serial + finishing, slowest + finishing, traffic


def work_of_parts(bench: Bench) -> None:
    stack = nuclei_stack(bench, "1024,1024,512")
    for name, chain in CHAINS.items():
        line = "run", stack, bench.folder / "whole.csv", chain, "--device", "cpu", "--threads", 1, "--force"
        in_ram, alone = (bench.run(*line, "--memory", memory).seconds for memory in ("16G", "1G"))
        show(f"1.1 GB by {name} to a table, one thread in 1G", f"{alone:.2f} s; all in RAM {in_ram:.2f} s")
        for parts in (2, 8, 32):
            work, serial, slowest, traffic = _by_passes(
                bench, stack, chain, parts, device="cpu", threads=1, memory="1G"
            )
            _require_equal(bench)
            figure = f"{work:.2f} s, {work / alone:.2f}x ({work / in_ram:.2f}x)"
            figure += f"; serial {100 * serial / work:.2f}%; slowest parts {slowest:.2f} s"
            figure += f"; {traffic / stack.stat().st_size:.2f} stacks through the folder"
            show(f"  summed over {parts} parts", figure, work <= 1.3 * alone and serial < 0.02 * work, "1.3x, 2%")


def parts_on_card(bench: Bench) -> None:
    stack = nuclei_stack(bench, "2048,2048,512")
    for name, chain in CHAINS.items():
        bench.run("run", stack, bench.folder / "whole.csv", chain, "--device", "gpu", "--force")
        work, serial, _, traffic = min(_by_passes(bench, stack, chain, 8, device="gpu") for _ in range(2))
        _require_equal(bench)
        figure = f"{work:.2f} s; serial {serial:.2f} s; {traffic / stack.stat().st_size:.2f} stacks through the folder"
        show(f"4.3 GB by {name} to a table, summed over 8 parts", figure)


CPU_CASES = (nuclei_on_workers, work_of_parts)
GPU_CASES = (parts_on_card,)
