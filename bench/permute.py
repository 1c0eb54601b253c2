"""Permutation tests beside their peers, through the command: report 3 on the card, and group studies on the CPU."""

from __future__ import annotations

import importlib
import os
import shutil
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any

import numpy as np

from card import card_environment, card_events
from group import BRAIN_AT_1_MM, REPORT_3_SHAPE, REPORT_3_SUBJECTS, Array, Study, brain, new_study, save
from harness import Bench, check_agreement, is_installed, run_process, show, show_speed

SHAPE_AT_2_MM, BRAIN_AT_2_MM = (91, 109, 91), 228_483
SHUFFLES = 5000
CORES = len(os.sched_getaffinity(0))


def _subject(arrays: Any, ndimage: Any, study: Study, index: int, sigma: float) -> Any:
    """Smooth noise of deviation 1 around 100, with a difference between the groups in a central cube."""
    noise = arrays.random.default_rng(index).standard_normal(study.mask.shape, dtype=np.float32)
    image = ndimage.gaussian_filter(noise, sigma, mode="wrap")
    image = 100 + image / image.std()
    image[tuple(slice(side * 9 // 20, side * 11 // 20) for side in image.shape)] += 0.5 * float(study.design[index, 1])
    return image


@cache
def _report_3(bench: Bench) -> Study:
    """22.6 GiB, smoothed to a full width of 6 mm."""
    import cupy
    from cupyx.scipy import ndimage

    study = new_study(bench, "report3", REPORT_3_SUBJECTS, 8, 3, brain(REPORT_3_SHAPE, BRAIN_AT_1_MM))
    data, buffers = study.data, np.empty((16, *REPORT_3_SHAPE), np.float32)
    with ThreadPoolExecutor(len(buffers)) as pool:  # new pages come slowly, but to many threads at once
        copies: list[Future[None]] = []
        for index, place in enumerate(data):
            if index >= len(buffers):
                copies[index - len(buffers)].result()
            image = _subject(cupy, ndimage, study, index, 2.55).get(out=buffers[index % len(buffers)])
            copies.append(pool.submit(np.copyto, place, image))
    cupy.get_default_memory_pool().free_all_blocks()
    study.run("warm", "-x", "-T", "-c", 3.1, "-n", 20, "--device", "gpu", "--region", ":16,:16,:", masked=False)
    return study


def _at_2_mm(bench: Bench, subjects: int, regressors: int) -> Study:
    from scipy import ndimage

    study = new_study(bench, f"of{subjects}x{regressors}", subjects, regressors, 1, brain(SHAPE_AT_2_MM, BRAIN_AT_2_MM))
    for index, place in enumerate(study.data):
        place[:] = _subject(np, ndimage, study, index, 1.27)
    return study


def _bases(study: Study, contrast: Array) -> Array:
    """Orthonormal columns: the nuisance's, and last the effect's."""
    basis, triangle = np.linalg.qr(study.design[:, np.argsort(contrast)])
    return np.asarray(basis * np.sign(np.diag(triangle)))


def _pytorch_maxima(study: Study, values: Array, contrast: Array, rows: Array) -> tuple[Array, float]:
    """Each shuffle's highest t by one batched float32 product, and the seconds, with the residuals on the card."""
    torch = importlib.import_module("torch")
    basis = torch.tensor(_bases(study, contrast), device="cuda")
    data = torch.tensor(values, device="cuda").double()
    data -= basis[:, :-1] @ (basis[:, :-1].T @ data)
    residuals = (data / data.norm(dim=0)).float()
    shuffled = basis.float()[torch.tensor(rows - 1, device="cuda")].transpose(1, 2).contiguous()
    subjects, rank = basis.shape

    def maxima() -> Array:
        found = []
        for batch in shuffled.split(50):
            fit = (batch.reshape(-1, subjects) @ residuals).view(len(batch), rank, -1)
            found.append((fit[:, -1] * ((subjects - rank) / (1 - fit.square().sum(1))).sqrt()).amax(1))
        return np.asarray(torch.cat(found).cpu())

    maxima()
    start = time.perf_counter()
    return maxima(), time.perf_counter() - start


def permute_on_card(bench: Bench) -> None:
    """Our time is that of the compute stage, which starts and ends with each tile on the card."""
    study, checked = _report_3(bench), 500
    report = study.run("card", "-x", "-n", SHUFFLES, "-P", "-N", "--summary=no", "--device", "gpu")
    with ThreadPoolExecutor() as pool:
        values = np.stack(list(pool.map(partial(np.take, indices=np.flatnonzero(study.mask)), study.data)))
    theirs = 0.0
    for number, contrast in enumerate(study.contrasts, 1):
        rows = study.read(f"card_perm_tstat{number}.txt")[:checked].astype(np.int64)
        maxima, seconds = _pytorch_maxima(study, values, contrast, rows)
        check_agreement(study.read(f"card_vox_corrp_tstat{number}.txt")[None, :checked], maxima[None], 1e-4)
        theirs += seconds * SHUFFLES / checked
    importlib.import_module("torch").cuda.empty_cache()
    ours = report["seconds"]["compute"]
    rate = BRAIN_AT_1_MM * SHUFFLES / ours
    show("report 3, 3 contrasts, on the card", f"{rate:.3g} voxel-shuffles/s", rate >= 1e10, "1e10")
    show_speed(f"  in the 1 mm mask (the peer's from {checked} shuffles)", ours, "PyTorch", theirs, 5)


def permute_whole(bench: Bench) -> None:
    study = _report_3(bench)
    report = study.run("whole", "-x", "-n", SHUFFLES, "--device", "gpu", masked=False)
    sample = study.data[:, -1, -8:].reshape(REPORT_3_SUBJECTS, -1).astype(np.float64)
    for number, contrast in enumerate(study.contrasts, 1):
        basis = _bases(study, contrast)
        variance = ((sample - basis @ (basis.T @ sample)) ** 2).sum(0) / (len(basis) - basis.shape[1])
        ours = study.read(f"whole_tstat{number}.nii.gz")[-1, -8:].reshape(1, -1)
        check_agreement(ours, basis[:, -1:].T @ sample / np.sqrt(variance), 1e-5)
    show("report 3, all voxels, file to files", f"{report['wall']:.1f} s", report["wall"] <= 40, "40 s")


def permute_clusters(bench: Bench) -> None:
    """The CPU takes fewer shuffles. Its time for the rest comes from the difference of two such runs."""
    study, few = _report_3(bench), 200
    flags = "-T", "-c", 3.1, "-N"
    ours = study.run("maps", *flags, "-n", SHUFFLES, "--device", "gpu")["wall"]
    study.run("gpu", *flags, "-n", few, "--device", "gpu")
    start, longer = (study.run("cpu", *flags, "-n", count, "--device", "cpu")["wall"] for count in (20, few))
    for name in (f"{kind}_corrp_tstat{number}.txt" for kind in ("tfce", "clustere") for number in (1, 2, 3)):
        ratios = study.read(f"gpu_{name}") / study.read(f"cpu_{name}")
        check_agreement(np.median(abs(ratios - 1), keepdims=True)[None], np.zeros((1, 1)), 1e-5)
    show("report 3, 1 mm mask, TFCE and extent", f"{ours:.1f} s", ours <= 60, "60 s")
    on_cpu = start + (longer - start) * (SHUFFLES - 20) / (few - 20)
    show_speed(f"  beside {CORES} cores (from {few} shuffles)", ours, "the CPU", on_cpu, 3)


def permute_small_card(bench: Bench) -> None:
    """Report 3 on a simulated card of 11 GiB with --memory 4G must give the files that it gives without limits."""
    library = bench.build / "tests" / "libcard.so"
    if not library.exists():
        print(f"({library} is not built)")
        return
    study, log = _report_3(bench), bench.folder / "card.log"
    kinds = {"voxelwise": ("-x", "--uncorrp", "-n", SHUFFLES), "clusters, 20 shuffles": ("-T", "-c", 3.1, "-n", 20)}
    for masked, (kind, flags) in ((masked, pair) for pair in kinds.items() for masked in (True, False)):
        common = *flags, "-N", "--summary=no", "--extension=.nii", "--device", "gpu"
        layer = card_environment(bench.build, f"memory={11 << 30}", log)
        study.run("free", *common, masked=masked)
        limits = "--memory", "4G", "--scratch", tempfile.gettempdir()
        report = study.run("small", *common, *limits, masked=masked, layer=layer)
        card_events(log)
        same = True
        for free in list(study.folder.glob("free_*")):
            small = free.with_name(free.name.replace("free", "small"))
            same &= free.read_bytes() == small.read_bytes()
            free.unlink()
            small.unlink()
        peaks = ", ".join(f"{where} {report[f'peak_{where}_bytes'] / 2**30:.1f} GiB" for where in ("device", "host"))
        case = f"11 GiB card, {'mask' if masked else 'all voxels'}, {kind}"
        show(case, f"{report['wall']:.1f} s, {peaks}", same, "the same files")


def permute_voxels(bench: Bench) -> None:
    """Our time is the whole command's, over its shuffles; the peer's leaves out reading and the first fit, and is the
    better of one job on all cores and a job for each."""
    if not is_installed("nilearn"):
        return
    permuted_ols = importlib.import_module("nilearn.mass_univariate").permuted_ols
    study, warm, few = _at_2_mm(bench, 100, 5), 2 * CORES, 200
    data = np.ascontiguousarray(study.data[:, study.mask], np.float64)

    def peer(count: int, jobs: int) -> tuple[Array, float]:
        start = time.perf_counter()
        options = {"n_perm": count, "n_jobs": jobs, "two_sided_test": False, "output_type": "dict"}
        found = permuted_ols(study.design[:, 1:2], data, study.design[:, 2:], **options)
        return found["t"], time.perf_counter() - start

    ours = study.run("ours", "-x", "-n", SHUFFLES, "--device", "cpu")["wall"] / SHUFFLES
    check_agreement(study.read("ours_tstat1.nii.gz")[study.mask][None], peer(warm, CORES)[0], 1e-5)
    theirs = min(peer(warm + few, jobs)[1] - peer(warm, jobs)[1] for jobs in (1, CORES)) / few
    show_speed("100 subjects, 2 mm, voxelwise, a shuffle", ours, "nilearn", theirs, 15)


def permute_tfce(bench: Bench) -> None:
    """mrclusterstats enhances z in steps of 0.1, so its t and its TFCE are checked apart. We time our finer steps."""
    if not shutil.which("mrclusterstats"):
        print("(mrclusterstats is not installed)")
        return
    study, few, many = _at_2_mm(bench, 30, 2), 60, 1000
    folder = study.folder
    paths = [save(folder / f"{index}.nii", subject) for index, subject in enumerate(study.data)]
    (folder / "files.txt").write_text("".join(f"{path.name}\n" for path in paths))
    files = [folder / name for name in ("files.txt", "design.txt", "contrasts.txt", "mask.nii", "mr_")]
    first_fit, longer = (
        run_process(["mrclusterstats", *files, "-force", "-quiet", *flags]).seconds
        for flags in (["-notest"], ["-nshuffles", few])
    )
    for name in ("tvalue", "Zstat", "tfce"):
        run_process(["mrconvert", "-quiet", folder / f"mr_{name}.mif", folder / f"mr_{name}.nii"])
    ours = study.run("ours", "-T", "-n", many, "--device", "cpu")["wall"] / many
    check_agreement(study.read("ours_tstat1.nii.gz"), study.read("mr_tvalue.nii"), 1e-4)
    bench.run("tfce", folder / "mr_Zstat.nii", folder / "enhanced.nii", "--step", 0.1)
    theirs = 0.1 * study.read("mr_tfce.nii")
    check_agreement(study.read("enhanced.nii"), theirs, 1e-4 * theirs.max())
    show_speed("30 subjects, 2 mm, TFCE, a shuffle", ours, "mrclusterstats", (longer - first_fit) / few, 15)


def _other_models(bench: Bench, device: str, shuffles: int) -> None:
    study = _at_2_mm(bench, 100, 4)
    np.savetxt(study.folder / "groups.txt", study.design[:, 1])
    save(study.folder / "grey.nii", np.random.default_rng(1).random(study.data.shape, np.float32))
    models = (
        ("variance groups", ("--variance-groups", "groups.txt"), 3),
        ("a voxelwise regressor", ("--vxf", "grey.nii", "--vxl", 4), 4),
    )
    for kind, name in (("-x", "voxelwise"), ("-T", "TFCE")):
        line = kind, "-n", shuffles, "--device", device
        plain = min(study.run("ours", *line)["wall"] for _ in range(2))
        for model, more, most in models:
            wall = min(study.run("ours", *line, *more)["wall"] for _ in range(2))
            figure = f"{wall:.2f} s, {wall / plain:.1f}x the plain test"
            show(f"{model}, 100 subjects, 2 mm, {name}", figure, wall <= most * plain, f"{most}x")
    shutil.rmtree(study.folder)


def other_models_on_cpu(bench: Bench) -> None:
    _other_models(bench, "cpu", 1000)


def other_models_on_card(bench: Bench) -> None:
    _other_models(bench, "gpu", SHUFFLES)


def _save_twins(study: Study, paired: int) -> None:
    """Pairs, and then singletons."""
    rows = np.arange(len(study.data))
    twin = rows < paired
    tree = np.column_stack([-np.ones(len(rows)), 1 + twin, 1 + np.where(twin, rows // 2, rows), 1 + rows])
    np.savetxt(study.folder / "tree.csv", tree, "%d", ",")


def families_against_palm(bench: Bench) -> None:
    """PALM runs under Octave, from the folder that the variable PALM names. Its time is the difference of two runs."""
    if not (palm := os.environ.get("PALM")) or not shutil.which("octave"):
        print("(PALM is not set, or octave is not installed)")
        return
    study, few = _at_2_mm(bench, 100, 4), 20
    _save_twins(study, 60)
    np.savetxt(study.folder / "x.csv", study.design, delimiter=",")
    np.savetxt(study.folder / "c.csv", study.contrasts, delimiter=",")
    start = f"cd('{study.folder}'); addpath('{palm}'); pkg load statistics image; palm -i data.nii -m mask.nii"
    for name, ours, theirs in ("voxelwise", "-x", ""), ("TFCE", "-T", "-T"):
        line = f"{start} -d x.csv -t c.csv -eb tree.csv -o palm -quiet -nouncorrected {theirs} -n "
        short, long = (run_process(["octave", "-q", "--eval", f"{line}{count}"]).seconds for count in (2, 2 + few))
        wall = study.run("ours", ours, "-n", SHUFFLES, "-e", "tree.csv", "--device", "cpu")["wall"]
        check_agreement(study.read("ours_tstat1.nii.gz"), study.read("palm_vox_tstat.nii"), 1e-3)
        show_speed(f"100 in families, 2 mm, {name}, a shuffle", wall / SHUFFLES, "PALM", (long - short) / few, 100)
    shutil.rmtree(study.folder)


def families_on_card(bench: Bench) -> None:
    """3000 pairs and 4000 singletons, which take 34 GiB."""
    import cupy
    from cupyx.scipy import ndimage

    study = new_study(bench, "families", 10_000, 5, 1, brain(SHAPE_AT_2_MM, BRAIN_AT_2_MM))
    data = study.data

    def fill(index: int) -> None:
        data[index] = _subject(cupy, ndimage, study, index, 1.27).get()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(fill, range(len(data))))
    _save_twins(study, 6000)
    wall = study.run("tree", "-T", "-n", SHUFFLES, "-e", "tree.csv", "--device", "gpu")["wall"]
    show("10,000 subjects in families, 2 mm, TFCE", f"{wall:.1f} s", wall < 60, "60 s")
    shutil.rmtree(study.folder)


CPU_CASES = (permute_voxels, permute_tfce, other_models_on_cpu, families_against_palm)
GPU_CASES = (
    permute_on_card,
    permute_whole,
    permute_clusters,
    permute_small_card,
    other_models_on_card,
    families_on_card,
)
