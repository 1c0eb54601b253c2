"""Computed PSFs against the diffraction integral and its known zeros."""

import numpy as np
import pytest
from scipy import special

from binding import VoxmillError
from cases import assert_close

OPTICS = {"na": 1.3, "ni": 1.5, "wavelength": 500}


def psf(cpu, **parameters):
    return cpu.apply("psf", **(OPTICS | parameters)).read()


def integral(path, edge, shape, steps, focus=0.0):
    """By the midpoint rule, over the pupil and over each pixel."""
    p = edge * (1 - np.linspace(1, 0, 3001) ** 2)
    p, weight = (p[1:] + p[:-1]) / 2, np.diff(p)
    z, y, x = ((np.arange(side) - side // 2) * step for side, step in zip(shape, steps, strict=True))
    waves = np.exp(2j * np.pi / 500 * path(focus + z[:, None], p)) * p * weight
    inside = (np.arange(24) + 0.5) / 24 - 0.5
    radii = np.hypot(
        *np.meshgrid(np.add.outer(y, inside * steps[1]), np.add.outer(x, inside * steps[2]), indexing="ij")
    )
    table = np.linspace(0, radii.max(), 1500)
    profiles = abs(waves @ special.j0(2 * np.pi / 500 * 1.3 * np.outer(p, table))) ** 2
    result = np.array([np.interp(radii, table, line).reshape(len(y), 24, len(x), 24).mean((1, 3)) for line in profiles])
    return result / result.sum()


def slant(index, p):
    return np.sqrt(index**2 - (1.3 * p) ** 2)


def test_born_wolf_matches_the_integral(cpu):
    expected = integral(lambda z, p: 1.3**2 * z * p**2 / 3, 1, (10, 15, 18), (400, 130, 90))
    assert_close(psf(cpu, size="18,15,10", voxel_size="90,130,400nm"), expected, 5e-4)


def test_gibson_lanni_matches_the_integral_about_its_best_focus(cpu):
    def path(z, p):
        return (
            4e3 * slant(1.28, p)
            + (z + 1e5) * slant(1.5, p)
            - 1e5 * slant(1.505, p)
            + 168e3 * slant(1.52, p)
            - 170e3 * slant(1.515, p)
        )

    layers = {"ns": 1.28, "depth": 4, "ni0": 1.505, "ti0": 100, "ng": 1.52, "tg": 168}
    result = psf(cpu, model="gibson-lanni", size="15,15,21", voxel_size="0.1,0.1,0.25um", **layers)
    focus = 1e3 * float(cpu.notices[-1].split("focus, ")[1].split()[0])
    assert_close(result, integral(path, 1.28 / 1.3, result.shape, (250, 100, 100), focus), 0.01)
    assert np.unravel_index(result.argmax(), result.shape) == (10, 7, 7)


def test_the_first_zeros_lie_where_the_formulas_say(cpu):
    lateral = psf(cpu, size="601,1,1", voxel_size="1nm").ravel()[300:]
    axial = psf(cpu, size="1,1,1001", voxel_size="1,1,2nm").ravel()[500:]
    assert lateral.argmin() == pytest.approx(0.61 * 500 / 1.3, abs=1)
    assert 2 * axial.argmin() == pytest.approx(2 * 1.5 * 500 / 1.3**2, abs=2)


def test_the_gaussian_curves_as_born_wolf_does(cpu):
    near_the_peak = {"size": 5, "voxel_size": "8,8,20nm"}
    gaussian, exact = psf(cpu, model="gaussian", **near_the_peak), psf(cpu, **near_the_peak)
    assert_close(1 - gaussian / gaussian.max(), 1 - exact / exact.max(), 0.01)


@pytest.mark.parametrize("model", ["born-wolf", "gibson-lanni", "gaussian"])
def test_each_wavelength_is_a_channel_of_sum_one(cpu, model):
    channels = psf(cpu, model=model, wavelength="0.4,0.5,0.6,0.7um", voxel_size="0.2,0.2,1um")[0]
    np.testing.assert_allclose(channels.sum((1, 2, 3), dtype=float), 1, rtol=1e-6)
    assert (np.diff(channels.max((1, 2, 3))) < 0).all()
    assert channels[:, :, 0].max() < 1e-3 * channels.max()
    np.testing.assert_allclose(channels, np.flip(channels, 1), atol=1e-7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"na": 1.6}, "cannot exceed ni"),
        ({"wavelength": 0.5}, "from 100 to 5000 nm"),
        ({"wavelength": "500,"}, "wavelength"),
        ({"depth": 3}, "only for the model gibson-lanni"),
        ({"voxel_size": "1mm"}, "from 1 nm to 50 um"),
        ({"voxel_size": "0,1,1um"}, "above zero"),
        ({"voxel_size": "40um", "size": "400,400,3"}, "past the limit"),
        ({"size": 4096}, "is held whole"),
    ],
)
def test_impossible_optics_are_refused(cpu, options, cause):
    with pytest.raises(VoxmillError, match=cause):
        psf(cpu, **({"voxel_size": "100nm"} | options))


def defocused(radius, z, wavelength, aperture=1.2, index=1.333):
    """The scalar PSF with the exact path of defocus, by the midpoint rule. Lengths are in nm."""
    p, k = (np.arange(400) + 0.5) / 400, 2 * np.pi / wavelength
    waves = p * np.exp(1j * k * np.multiply.outer(z, np.sqrt(index**2 - (aperture * p) ** 2)))
    return np.abs(waves @ special.j0(k * aperture * np.multiply.outer(p, radius))) ** 2


@pytest.mark.parametrize(
    ("model", "excitation", "pinhole"), [("confocal", 488, 1), ("confocal", 488, 3), ("two-photon", 900, None)]
)
def test_a_scanning_psf_is_the_excitation_times_what_is_detected(cpu, model, excitation, pinhole):
    optics = {"na": 1.2, "ni": 1.333, "wavelength": 520, "excitation": excitation} | (
        {"pinhole": pinhole} if pinhole else {}
    )
    ours = psf(cpu, model=model, voxel_size="10,10,200nm", size="61,1,7", **optics)[:, 0, 30:]
    radii, z = 10.0 * np.arange(31), 200.0 * np.arange(-3, 4)
    expected = detected = defocused(radii, z, excitation)
    if pinhole:
        across = pinhole * 0.61 * 520 / 1.2 * (np.arange(40)[:, None] + 0.5) / 40
        disc = (across * np.exp(2j * np.pi * (np.arange(24) + 0.5) / 24)).ravel()
        detected = np.stack([defocused(np.abs(disc - radius), z, 520) @ np.abs(disc) for radius in radii], 1)
    expected = expected * detected
    np.testing.assert_allclose(ours / ours.max(), expected / expected.max(), atol=4e-3)
