"""Blurred scenes, and the methods of deconvolution stated plainly in float64."""

import numpy as np
from scipy import ndimage, signal


def lopsided_psf(shape=(7, 9, 10), peak=(2, 5, 4), widths=(1.5, 1.2, 1.1)):
    """Its peak is off the centre, and it has a tail on one side."""
    z, y, x = (np.arange(side) - at for side, at in zip(shape, peak, strict=True))
    z, y, x = z[:, None, None] / widths[0], y[:, None] / widths[1], x / widths[2]
    return (np.exp(-(z**2 + y**2 + x**2) / 2) + 0.1 * np.exp(-((z - 1) ** 2 + y**2 + (x - 2) ** 2) / 8)).astype(
        np.float32
    )


def scene(shape, psf, seed=0):
    """The truth, and its image with Poisson noise. Light comes from beyond the edges too."""
    rng = np.random.default_rng(seed)
    wide = np.add(shape, psf.shape) - 1
    truth = 20 + ndimage.gaussian_filter(40000.0 * (rng.random(wide) < 0.004), 0.8)
    image = rng.poisson(signal.fftconvolve(truth, psf / psf.sum(), "valid"))
    return truth[inner(shape, psf)], image.astype(np.uint16)


def inner(shape, psf):
    peak = np.unravel_index(psf.argmax(), psf.shape)
    return tuple(slice(k - 1 - at, k - 1 - at + n) for k, at, n in zip(psf.shape, peak, shape, strict=True))


def variation_divisor(x, weight, spacing):
    closeness = min(spacing) / np.array(spacing)
    slopes = [np.diff(x, axis=a, append=x.take([-1], a)) * closeness[a] / x for a in range(3)]
    length = np.sqrt(sum(slope**2 for slope in slopes) + (4 * weight * (closeness**2).sum()) ** 2)
    return np.maximum(
        1 - weight * sum(np.diff(slopes[a] / length, axis=a, prepend=0) * closeness[a] for a in range(3)), 0.1
    )


def richardson_lucy(image, psf, iterations, method="rl", spacing=(1, 1, 1)):
    """The result, and the relative I-divergence before each iteration."""
    measured, h = np.isfinite(image), psf.astype(float) / psf.sum(dtype=float)
    y = np.where(measured, image, 0).clip(0).astype(float)
    share = signal.fftconvolve(measured.astype(float), np.flip(h))
    gain = (share > 0.01) / share.clip(0.01)
    x = before = np.full(share.shape, y[measured].mean())
    tiny, fits = 1e-9 * x.max(), []
    for k in range(iterations):
        p = (x + max(0, (k - 1) / (k + 2)) * (method == "rl-fast") * (x - before)).clip(tiny)
        model = signal.fftconvolve(p, h, "valid").clip(tiny)
        fits.append((y * np.log((y / model).clip(1e-300)) - y + model)[measured].sum() / y.sum())
        before, x = x, (p * gain * signal.fftconvolve(y / model, np.flip(h))).clip(tiny)
        x /= variation_divisor(p, 0.002, spacing) if method == "rl-tv" else 1
    return x[inner(image.shape, psf)], fits


def blur(x, psf):
    """With mirrored edges."""
    margins = [(part.start, k - 1 - part.start) for part, k in zip(inner(x.shape, psf), psf.shape, strict=True)]
    return signal.fftconvolve(np.pad(x, margins, "symmetric"), psf / psf.sum(dtype=float), "valid")


def transfer(psf, shape):
    laid = np.zeros(shape)
    laid[tuple(map(slice, psf.shape))] = psf / psf.sum(dtype=float)
    return np.fft.fftn(np.roll(laid, np.negative(np.unravel_index(psf.argmax(), psf.shape)), (0, 1, 2)))


def wiener(image, psf, damping):
    """On one grid, with no taper."""
    mirrored = np.pad(image.astype(float), [(0, 3 * side) for side in image.shape], "symmetric")
    h = transfer(psf, mirrored.shape)
    return np.fft.ifftn(np.fft.fftn(mirrored) * h.conj() / (abs(h) ** 2 + damping)).real[tuple(map(slice, image.shape))]


def agard(image, psf, iterations, method, wiener_start=False):
    y = image.astype(float)
    x, fits = ndimage.gaussian_filter(y, 1), []
    x = (x + wiener(y - blur(x, psf), psf, 0.001)).clip(0) if wiener_start else x
    for k in range(iterations):
        x = ndimage.gaussian_filter(x, 1) if k and k % 5 == 0 else x
        model = blur(x, psf)
        fits.append(np.abs(y - model).sum() / y.sum())
        x = (x * y / model if method == "gold" else x + y - model).clip(0)
        x *= y.sum() / x.sum()
    return ndimage.gaussian_filter(x, 1) if method == "gold" else x, fits
