"""The methods of deconvolve against their formulas, in tiles, and on untidy input."""

import json
import os
import subprocess

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import restoration

import blurred
from binding import VoxmillError
from cases import assert_close, pick
from conftest import BUILD, command_environment

METHODS = ("rl", "rl-fast", "rl-tv", "rl-wb", "wiener", "gold", "van-cittert")
PSF = blurred.lopsided_psf()
TRUTH, IMAGE = blurred.scene((18, 40, 47), PSF)


def deconvolve(context, image=IMAGE, psf=PSF, sizes=({}, {}), **parameters):
    volumes = (context.wrap(array, **options) for array, options in zip((image, psf), sizes, strict=True))
    return context.apply("deconvolve", *volumes, psf="@1", **parameters).read()


def curves(context):
    return [curve["values"] for curve in context.report()["parameters"][-1].get("fit", [])]


def said(context):
    return " ".join(context.notices)


def twenty(method):
    return {"method": method} | ({} if method == "wiener" else {"iterations": 3 if method == "rl-wb" else 20})


@pytest.mark.parametrize("method", ["rl", "rl-fast", "rl-tv"])
def test_richardson_lucy_matches_its_formula(cpu, method):
    expected, fits = blurred.richardson_lucy(IMAGE, PSF, 20, method, spacing=(3, 1, 1.5))
    assert_close(deconvolve(cpu, sizes=({"voxel_size": "1.5,1,3um"}, {}), **twenty(method)), expected, 1e-4)
    np.testing.assert_allclose(curves(cpu), [fits], rtol=1e-3)


@pytest.mark.parametrize("method", ["gold", "van-cittert"])
def test_agards_scheme_matches_its_formula(cpu, method):
    expected, fits = blurred.agard(IMAGE, PSF, 12, method)
    assert_close(deconvolve(cpu, method=method, iterations=12), expected, 1e-5)
    np.testing.assert_allclose(curves(cpu), [fits], rtol=1e-4)
    started, fits_after_wiener = blurred.agard(IMAGE, PSF, 3, method, wiener_start=True)
    assert_close(deconvolve(cpu, method=method, iterations=3, wiener_start="yes"), started, 0.02)
    assert curves(cpu)[0][0] == pytest.approx(fits_after_wiener[0], rel=0.02)


@pytest.mark.parametrize("damping", [1e-2, 1e-3])
def test_the_finite_wiener_filter_is_near_the_endless_one(cpu, damping):
    """A PSF that is cut off has zeros in its spectrum, at which the endless filter rings on, to no gain."""
    whole = blurred.lopsided_psf((13, 15, 17), (5, 7, 7))
    ours, endless = (
        deconvolve(cpu, psf=whole, method="wiener", **{"lambda": damping}),
        blurred.wiener(IMAGE, whole, damping),
    )
    assert_close(ours, endless, 0.01)
    ours, endless = (deconvolve(cpu, method="wiener", **{"lambda": damping}), blurred.wiener(IMAGE, PSF, damping))
    assert np.linalg.norm(ours - TRUTH) <= np.linalg.norm(endless - TRUTH)
    flat = deconvolve(cpu, np.full(IMAGE.shape, 100, np.uint8), method="wiener", **{"lambda": damping})
    np.testing.assert_allclose(flat, 100 / (1 + damping), rtol=2e-5)


def test_the_wiener_filter_of_the_turned_psf_is_its_adjoint(cpu):
    x, y = np.pad(np.random.default_rng(1).normal(size=(2, 6, 7, 8)).astype(np.float32), [(0, 0), *[(24, 24)] * 3])
    forth, back = deconvolve(cpu, x, method="wiener"), deconvolve(cpu, y, np.flip(PSF).copy(), method="wiener")
    assert abs(np.vdot(forth, y) - np.vdot(x, back)) < 1e-6 * np.linalg.norm(forth) * np.linalg.norm(y)


def test_one_step_with_the_butterworth_projector_matches_its_formula(cpu):
    """On a scene that is flat near its edges, where an endless filter on one grid does the same."""
    psf = blurred.lopsided_psf((13, 13, 13), (6, 6, 6), (2, 1.5, 1.5))
    psf = (psf + np.flip(psf)) / 2
    y = blurred.blur(100 + np.pad(TRUTH[:12, :12, :12] - 20, 26), psf)
    h, frequencies = blurred.transfer(psf, y.shape), np.meshgrid(*map(np.fft.fftfreq, y.shape), indexing="ij")
    lines = psf[6:, 6, 6], psf[6, 6:, 6], psf[6, 6, 6:]
    widths = [2 * np.interp(-line[0] / 2, -line, np.arange(7)) for line in lines]
    profiles = psf.sum((0, 2)) / psf.sum(), psf.sum((0, 1)) / psf.sum()
    cut = np.array([abs(p @ np.exp(2j * np.pi * np.arange(13) / w)) for p, w in zip(profiles, widths[1:], strict=True)])
    q = sum((f * width) ** 2 for f, width in zip(frequencies, widths, strict=True))
    b = 1.05 * h.conj() / (abs(h) ** 2 + 0.05) / np.sqrt(1 + ((np.mean(cut / (cut**2 + 0.05)) / 0.01) ** 2 - 1) * q**10)
    expected = y * np.fft.ifftn(b * np.fft.fftn(y / blurred.blur(y, psf))).real
    result = deconvolve(cpu, y.astype(np.float32), psf, method="rl-wb", iterations=1, alpha=0.05, beta=0.01)
    assert_close(result - y, expected - y, 0.01)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_comes_nearer_to_the_truth(cpu, method):
    options = {"gold": {"iterations": 4}, "van-cittert": {"iterations": 4}, "wiener": {"lambda": 0.01}}.get(method, {})
    truth = ndimage.gaussian_filter(TRUTH, 1) if method == "gold" else TRUTH  # it ends with that blur
    assert np.linalg.norm(deconvolve(cpu, method=method, **options) - truth) < 0.85 * np.linalg.norm(IMAGE - truth)


def test_the_default_beats_scikit_image_at_its_best(cpu):
    centred = np.pad(PSF, [(2, 0), (0, 2), (1, 0)]) / PSF.sum()
    theirs = (restoration.richardson_lucy(IMAGE.astype(float), centred, n, clip=False) for n in (2, 5, 10, 20, 50))
    assert np.linalg.norm(deconvolve(cpu) - TRUTH) < min(np.linalg.norm(result - TRUTH) for result in theirs)


@pytest.mark.parametrize("method", METHODS)
def test_tiles_a_tenth_of_the_memory_and_the_disk_change_only_rounding(cpu, tmp_path, method):
    image = np.tile(IMAGE, (2, 2, 2))
    cpu.configure(tile=1000)
    whole, fits, report = deconvolve(cpu, image, **twenty(method)), curves(cpu), cpu.report()
    room = 6 if method in ("wiener", "rl-wb") else 1  # for their filters, which the host holds whole
    for settings in (
        {"tile": "40,33,13"},
        {"device_memory": report["peak_host_bytes"] // 10},
        {"memory": f"{1500 * room}K", "threads": 2},
    ):
        cpu.configure(**({"tile": None, "device_memory": None, "scratch": tmp_path} | settings))
        assert_close(deconvolve(cpu, image, **twenty(method)), whole, 1e-4, settings)
        np.testing.assert_allclose(curves(cpu), fits, rtol=1e-3)
        assert cpu.report()["tiles"] > report["tiles"] or room > 1
    assert cpu.report()["scratch_disk_bytes"] > 0 or room > 1
    assert cpu.report()["peak_host_bytes"] <= 1500 * 1024 * room


@pytest.mark.parametrize("method", ["rl-fast", "gold"])
def test_a_psf_larger_than_the_image_and_the_budget_is_split(cpu, method):
    psf = blurred.lopsided_psf((20, 64, 60), (8, 30, 33), (3, 6, 6))
    image = IMAGE[:10, :24, :20]
    expected, fits = (blurred.agard if method == "gold" else blurred.richardson_lucy)(image, psf, 4, method)
    cpu.configure(device_memory=psf.nbytes * 3)
    assert_close(deconvolve(cpu, image.copy(), psf, method=method, iterations=4), expected, 1e-4)
    assert any("its kernel in" in entry["steps"] and "times" in entry["steps"] for entry in cpu.report()["plan"])
    np.testing.assert_allclose(curves(cpu), [fits], rtol=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_all_variants_and_devices_agree(cpu, opencl, method):
    image = IMAGE.astype(np.float32)
    image[3:6, 10:14, 20:23] = np.nan
    expected, fits = deconvolve(cpu, image, **twenty(method)), curves(cpu)
    widest = cpu.library.probe_widest_isa()
    for context, plain, isa in ((opencl, 0, 0), (cpu, 1, widest), *((cpu, 0, isa) for isa in range(widest))):
        context.library.probe_set_variants(context.handle, plain, isa)
        assert_close(deconvolve(context, image, **twenty(method)), expected, 1e-4)
        np.testing.assert_allclose(curves(context), fits, rtol=1e-3)
    assert "failed" not in said(opencl)


@pytest.mark.parametrize(("method", "tolerance"), [("rl", 0.05), ("rl-fast", 0.05), ("gold", 0.15)])
def test_each_frame_stops_by_its_own_fit(cpu, method, tolerance):
    frames = np.stack([IMAGE, ndimage.gaussian_filter(IMAGE, 3), 0 * IMAGE, IMAGE // 9])
    options = {"method": method, "iterations": 60, "tolerance": tolerance}
    alone = [(deconvolve(cpu, frame, **options), *curves(cpu)) for frame in frames]
    together = deconvolve(cpu, frames.reshape(2, 2, *IMAGE.shape), **options).reshape(frames.shape)
    for result, (expected, _) in zip(together, alone, strict=True):
        assert_close(result, expected, 1e-5)
    assert [len(curve) for curve in curves(cpu)] == [len(alone[frame][1]) for frame in (0, 2, 1, 3)]
    assert len({len(curve) for curve in curves(cpu)}) > 2
    changes = np.abs(np.diff(alone[0][1])) / alone[0][1][:-1]
    assert changes[-1] < tolerance <= changes[:-1].min()


@pytest.mark.parametrize("method", METHODS)
def test_one_bright_voxel_gives_a_finite_result(cpu, method):
    image = np.zeros((9, 20, 20), np.float32)
    image[4, 9, 11] = 1e6
    result = deconvolve(cpu, image, method=method)
    assert np.isfinite(result).all()
    assert result.max() > 1e4
    assert method == "wiener" or result.min() >= 0


@pytest.mark.parametrize("scale", [1e-20, 1e15])
@pytest.mark.parametrize("method", ["rl-fast", "rl-tv", "gold"])
def test_the_scale_of_the_data_does_not_matter(cpu, method, scale):
    result = deconvolve(cpu, IMAGE * np.float32(scale), PSF * np.float32(scale), **twenty(method))
    assert_close(result / scale, deconvolve(cpu, **twenty(method)), 1e-4)


def test_nan_and_saturated_voxels_are_filled_in(cpu):
    holes = np.where(IMAGE >= 400, np.nan, IMAGE).astype(np.float32)
    expected, _ = blurred.richardson_lucy(holes, PSF, 25, "rl-fast")
    assert_close(deconvolve(cpu, holes), expected, 1e-4)
    assert f"has {(IMAGE >= 400).sum()} voxels that are NaN" in said(cpu)
    assert_close(deconvolve(cpu, IMAGE.clip(0, 400), saturation=400), expected, 1e-4)
    assert np.linalg.norm(expected - TRUTH) < np.linalg.norm(deconvolve(cpu, IMAGE.clip(0, 400)) - TRUTH)
    deconvolve(cpu, IMAGE.clip(0, 255).astype(np.uint8))
    assert "add --saturation 255" in said(cpu)


def test_the_background_is_subtracted_and_negative_data_count_as_zero(cpu):
    assert_close(deconvolve(cpu, IMAGE + 100, background=100), deconvolve(cpu), 1e-6)
    assert "negative" not in said(cpu)
    below = IMAGE.astype(np.int16) - 20
    assert_close(deconvolve(cpu, below), deconvolve(cpu, below.clip(0)), 1e-6)
    assert f"has {(below < 0).sum()} negative voxels" in said(cpu)
    assert not deconvolve(cpu, background=1e6).any()
    assert "no light above a background of 1e+06" in said(cpu)


def test_a_flat_psf_works_plane_by_plane_and_a_flat_image_takes_the_focus(cpu):
    planes = deconvolve(cpu, IMAGE[:3].copy(), PSF[2:3].copy(), method="gold", iterations=1)
    assert "each plane of the array is deconvolved by itself" in said(cpu)
    plane = deconvolve(cpu, IMAGE[1:2].copy(), method="gold", iterations=1)
    assert "only the brightest plane" in said(cpu)
    assert_close(planes[1] / planes[1].sum(), plane.reshape(planes[1].shape) / plane.sum(), 1e-5)


@pytest.mark.parametrize("step", [0.125, 0.3])
def test_a_psf_with_other_steps_is_recentred_and_resampled(cpu, step):
    def psf(z_step, peak):
        return blurred.lopsided_psf((round(4.8 / z_step), 15, 15), (peak, 7, 7), (0.5 / z_step, 1.2, 1.1))

    sizes = {"voxel_size": "100,100,200nm"}, {"voxel_size": f"0.1,0.1,{step}um"}
    result = deconvolve(cpu, psf=psf(step, round(1.9 / step)), sizes=sizes, iterations=8)
    assert f"steps of {step * 1000:g} nm along z, and the image of 200; resampling" in said(cpu)
    assert "centring it there" in said(cpu)
    assert_close(result, deconvolve(cpu, psf=psf(0.2, 9), iterations=8), 0.01)


def test_a_flat_topped_psf_shifts_nothing(cpu):
    image = np.zeros((9, 11, 13), np.float32)
    image[3:6, 4:7, 5:8] = 1
    assert deconvolve(cpu, image, np.ones((3, 3, 3), np.uint8))[4, 5, 6] > 20


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"psf": 0 * PSF}, 3, "has no value above zero"),
        ({"psf": np.where(PSF > 1, np.nan, PSF)}, 3, "holds nan"),
        ({"psf": np.stack([PSF, PSF])}, 3, "2 channels in the PSF, but the array has 1 channel"),
        ({"sizes": ({"voxel_size": "1um"}, {"voxel_size": "1mm"})}, 3, "one of them must be wrong"),
        ({"method": "wiener", "iterations": 3}, 2, "wiener takes no iterations"),
        ({"alpha": 0.1}, 2, "rl-fast takes no alpha"),
        ({"na": 1.4}, 2, "keep one of them"),
        ({"iterations": 0}, 2, "from 1 to"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cpu, options, status, cause):
    with pytest.raises(VoxmillError, match=cause) as refusal:
        deconvolve(cpu, **options)
    assert refusal.value.status == status


def test_the_optics_give_each_channel_its_psf_on_the_files_voxels(voxmill, tmp_path):
    resolution = {
        "imagej": True,
        "resolution": (1 / 0.13,) * 2,
        "metadata": {"axes": "ZCYX", "spacing": 0.3, "unit": "um"},
    }
    tifffile.imwrite(tmp_path / "in.tif", np.stack([IMAGE, IMAGE[::-1]], 1), **resolution)
    optics, more = ("--na", 1.4, "--ni", 1.5, "--wavelength", "461,670"), ("--iterations", 5)
    voxmill("deconvolve", "in.tif", "a.npy", *optics, *more, "--psf-size", "15,15,9", "--report", "r.json")
    voxmill("psf", "psf.tif", *optics, "--voxel-size", "130,130,300nm", "--size", "15,15,9")
    voxmill("deconvolve", "in.tif", "b.npy", "--psf", "psf.tif", *more)
    voxmill("deconvolve", "in.tif", "c.npy", "--psf", "psf.tif", *more, "--channel", 1)
    both, same, second = (np.load(tmp_path / f"{name}.npy") for name in "abc")
    assert_close(same, both, 1e-5)
    assert_close(second, both[1], 1e-5)
    fit = json.loads((tmp_path / "r.json").read_text())["parameters"][-1]["fit"]
    assert [(curve["channel"], curve["measure"], len(curve["values"])) for curve in fit] == [
        (c, "I-divergence", 5) for c in (0, 1)
    ]
    assert (
        "3 wavelengths, but in.tif has 2"
        in voxmill("deconvolve", "in.tif", "x.npy", *optics[:-1], "461,520,670", status=3).stderr
    )
    assert "--voxel-size" in voxmill("deconvolve", "c.npy", "x.npy", *optics[:-1], 461, status=3).stderr
    assert "has no ni" in voxmill("deconvolve", "in.tif", "x.npy", *optics[:2], *optics[4:], status=2).stderr


@pytest.mark.linux
def test_a_terminal_shows_the_iteration_and_the_fit(tmp_path):
    np.save(tmp_path / "in.npy", IMAGE)
    np.save(tmp_path / "psf.npy", PSF)
    ours, theirs = os.openpty()
    line = [BUILD / "voxmill", "deconvolve", "in.npy", "out.npy", "--psf", "psf.npy", "--iterations", "100000"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=theirs, env=command_environment(VOXMILL_DEVICE="cpu")) as process:
        os.close(theirs)
        shown = b""
        while b"of 100000, fit 0.0" not in shown:
            shown += os.read(ours, 4096)
        process.terminate()
    os.close(ours)
    assert process.returncode == 143
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize("seed", range(28))
def test_any_shape_in_a_chain_within_the_least_budget(cpu, tmp_path, seed):
    """Sides of 1, even PSFs, many frames, and outputs that are streams or have chunks."""
    rng = np.random.default_rng(seed)
    frames, sides = pick(rng, (1, 1), (1, 1), (3, 2), (1, 40)), [pick(rng, 1, 2, 9, 23) for _ in range(3)]
    image = rng.poisson(50, (*frames, *sides)).astype(np.uint16)
    cpu.wrap(rng.random([pick(rng, 1, 2, 5, 18) for _ in range(3)], np.float32) ** 4).write(tmp_path / "psf.npy")
    method = METHODS[seed % 7]
    step = f"deconvolve psf={tmp_path}/psf.npy method={method}" + {
        "wiener": " lambda=0.1",
        "rl-wb": " iterations=1 alpha=0.5",
    }.get(method, " iterations=3")
    volume = cpu.wrap(image).apply(f"maximum radius=1,0,0 | {step} | flip axis=x | convolve {tmp_path}/psf.npy")
    whole, output = volume.read(), tmp_path / pick(rng, "out.npy", "out.nii.gz", "out.zarr")
    cpu.configure(device_memory=1)
    with pytest.raises(VoxmillError, match="--device-memory") as refusal:
        volume.write(output)
    cpu.configure(device_memory=str(refusal.value).split("--device-memory ")[1])
    volume.write(output)
    cpu.configure(device_memory=None)
    assert_close(cpu.open(output).read().reshape(whole.shape), whole, 1e-4)
