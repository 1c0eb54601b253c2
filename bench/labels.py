"""Labelling, distances, and Voronoi-Otsu with its measurements, beside their peers; and ten million objects.

labels.py IN.npy OUT.npy CHAIN gpu|cpu    prints pyclesperanto's seconds for data that is on the device
"""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

import peers
from binding import Context, Volume
from harness import ENVIRONMENT, Bench, check_agreement, finished, is_installed, median_seconds, show, show_speed, timed
from twins import labels as twins

VORONOI = "voronoi-otsu spot-sigma=4 outline-sigma=1"


def _phantom(context: Context, size: str) -> tuple[NDArray[Any], dict[str, NDArray[Any]]]:
    """The image; a mask of its nuclei; and a sponge of blurred noise, half full, that is nearly all one object."""
    image = context.apply("phantom", size=size)
    noise = context.apply("phantom", size=size, kind="noise")
    nuclei = image.apply("gaussian sigma=1 | threshold").read()
    return image.read(), {"nuclei": nuclei, "sponge": noise.apply("gaussian sigma=2 | threshold method=mean").read()}


def masks_on_card(context: Context) -> dict[str, NDArray[Any]]:
    few_zeros = context.apply("phantom", size="1024,1024,512", kind="noise").apply("calc expr=a<1480").read()
    return _phantom(context, "1024,1024,512")[1] | {"few zeros": few_zeros}


def _keep(volume: Volume, chain: str) -> Volume:
    return volume.apply(chain).keep()


def _segment_and_measure(image: Volume) -> NDArray[Any]:
    return image.context.apply("measure", image.apply(VORONOI), image, image="@1").read()


def _time_pyclesperanto(source: str, out: str, task: str, kind: str) -> float:
    """It takes seconds, so it compiles its kernels on a corner, and is timed once."""
    cle = peers.pyclesperanto_on(kind)
    cle.wait_for_kernel_to_finish(True)

    def work(pushed: Any) -> Any:
        if task == "label":
            return cle.connected_component_labeling(pushed, connectivity="box")
        labels = cle.voronoi_otsu_labeling(pushed, spot_sigma=4, outline_sigma=1)
        cle.statistics_of_labelled_pixels(pushed, labels)
        return labels

    array = np.load(source)
    work(cle.push(array[:64, :64, :64].copy()))
    pushed = cle.push(array)
    seconds, labels = timed(work, pushed)
    np.save(out, cle.pull(labels))
    return seconds


def _beside_pyclesperanto(bench: Bench, case: str, seconds: float, volume: Volume, chain: str, target: float) -> None:
    if is_installed("pyclesperanto"):
        source, out = bench.folder / "peer_in.npy", bench.folder / "peer_out.npy"
        np.save(source, volume.read())
        kind = "cpu" if volume.context.report()["device"] == "cpu" else "gpu"
        line = [sys.executable, __file__, str(source), str(out), chain, kind]
        peer_seconds = float(subprocess.run(line, check=True, stdout=subprocess.PIPE, env=ENVIRONMENT).stdout)
        twins.same_count(volume.apply(chain).read(), np.load(out))
        show_speed(case, seconds, "pyclesperanto", peer_seconds, target)


def voronoi_on_card(bench: Bench) -> None:
    image = bench.context(device="gpu").apply("phantom", size="1024,1024,512").keep()
    case, seconds = "on the card, Voronoi-Otsu and measure", median_seconds(partial(_segment_and_measure, image))
    show(case, f"{seconds * 1e3:9.2f} ms")
    _beside_pyclesperanto(bench, case, seconds, image, VORONOI, 3)


def labels_on_card(bench: Bench) -> None:
    import cupy
    from cupyx.scipy import ndimage as peer

    context = bench.context(device="gpu")
    masks = masks_on_card(context)
    seconds = {}
    tasks: dict[str, tuple[Callable[..., Any], int]] = {
        "label": (lambda mask: peer.label(mask, twins.ALL_AROUND)[0], 3),
        "distance": (partial(peer.distance_transform_edt, float64_distances=False), 2),
    }
    for name, mask in masks.items():
        ours, theirs = context.wrap(mask).keep(), cupy.asarray(mask)
        for chain, (function, target) in tasks.items():
            if not cupy.allclose(cupy.asarray(ours.apply(chain).read()), function(theirs), 0, 1e-4):
                raise RuntimeError(f"{chain} differs from CuPy's")
            seconds[f"{chain} {name}"] = median_seconds(partial(_keep, ours, chain), 10)
            show_speed(
                f"on the card, 1024x1024x512, {chain}, {name}",
                seconds[f"{chain} {name}"],
                "CuPy",
                median_seconds(partial(finished, function, theirs)),
                target,
            )
    _beside_pyclesperanto(
        bench, "on the card, label, nuclei", seconds["label nuclei"], context.wrap(masks["nuclei"]), "label", 1
    )


def _read_anew(volume: Volume) -> NDArray[Any]:
    return volume.read(out=np.empty(volume.shape, volume.dtype))


def labels_on_cpu(bench: Bench) -> None:
    import SimpleITK as sitk

    context = bench.context(device="cpu")
    image, masks = _phantom(context, "512,512,128")
    for name, mask in masks.items():
        wrapped, inverted = sitk.GetImageFromArray(mask), sitk.GetImageFromArray(1 - mask)
        tasks: dict[str, tuple[Callable[[], Any], Callable[[], Any], int]] = {
            "label": (
                partial(ndimage.label, mask, twins.ALL_AROUND),
                partial(sitk.ConnectedComponent, wrapped, True),
                3,
            ),
            "distance": (
                partial(ndimage.distance_transform_edt, mask),
                partial(sitk.SignedMaurerDistanceMap, inverted, False, False),
                10,
            ),
        }
        for chain, (by_scipy, by_itk, target) in tasks.items():
            ours = partial(_read_anew, context.wrap(mask).apply(chain))
            expected = by_scipy()
            check_agreement(ours(), expected[0] if chain == "label" else expected, 1e-4 if chain == "distance" else 0)
            peers = {"scipy": median_seconds(by_scipy, 1), "SimpleITK": median_seconds(by_itk, 3)}
            faster = min(peers, key=peers.__getitem__)
            show_speed(f"on the CPU, 512x512x128, {chain}, {name}", median_seconds(ours), faster, peers[faster], target)
            if (chain, name) == ("label", "nuclei"):
                _beside_pyclesperanto(
                    bench, "  on OpenCL's CPU device", median_seconds(ours), context.wrap(mask), chain, 1
                )
            show("  both peers", ", ".join(f"{peer} {time * 1e3:.0f} ms" for peer, time in peers.items()))
    volume = context.wrap(image)
    twins.same_count(volume.apply(VORONOI).read(), twins.voronoi_otsu(image))
    peer_seconds = median_seconds(lambda: twins.regions(twins.voronoi_otsu(image), image), 1)
    case, seconds = "on the CPU, Voronoi-Otsu and measure", median_seconds(partial(_segment_and_measure, volume))
    show_speed(case, seconds, "scikit-image", peer_seconds, 10)
    _beside_pyclesperanto(bench, case, seconds, volume, VORONOI, 1)


def ten_million_objects(bench: Bench) -> None:
    """Needs 9 GB in the working folder."""
    side = 432
    path, table = bench.folder / "dots.npy", bench.folder / "dots.csv"
    dots = np.lib.format.open_memmap(path, "w+", np.uint8, (side,) * 3)
    dots[::2, ::2, ::2] = 1
    del dots
    usage = bench.run(
        "run", path, table, "label | filter-labels min-size=1 | measure", "--memory", "256M", "--device-memory", "64M"
    )
    with table.open("rb") as rows:
        np.testing.assert_equal(sum(1 for _ in rows) - 1, (side // 2) ** 3)
    figure = f"{usage.seconds:.1f} s, peak RSS {usage.peak_rss / 1e6:.0f} MB"
    show(f"{(side // 2) ** 3} objects to a table, --memory 256M", figure)


def million_neighbourhoods(bench: Bench) -> None:
    """A million cubes of 4^3 voxels, of which the inner ones touch six others."""
    side = 100
    path, table = bench.folder / "cubes.npy", bench.folder / "cubes.csv"
    np.save(path, np.kron(np.arange(1, side**3 + 1, dtype="u4").reshape((side,) * 3), np.ones((4, 4, 4), "u4")))
    for edges, total in (("", 6 * side**2 * (side - 1)), ("nearest=6", 6 * side**3)):
        chain = f"measure | over-neighbours (input | neighbours {edges}) reduce='mean(distance), median(voxels)'"
        usage = bench.run(
            "run", path, table, f"{chain} | group reduce='sum(neighbour_count)'", "--memory", "512M", "--force"
        )
        np.testing.assert_equal(np.loadtxt(table, delimiter=",", skiprows=1), [side**3, total])
        show(
            f"a million cells, neighbours {edges}, --memory 512M",
            f"{usage.seconds:.1f} s, peak RSS {usage.peak_rss / 1e6:.0f} MB",
        )


CPU_CASES = (ten_million_objects, million_neighbourhoods, labels_on_cpu)
GPU_CASES = (labels_on_card, voronoi_on_card)

if __name__ == "__main__":
    print(_time_pyclesperanto(*sys.argv[1:]))
