"""The table of test cases. One line here puts an operation through its oracle, every kernel form, both back ends and
many tilings, on seeded random images."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import oracles

ALL_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "f4")


@dataclass(frozen=True)
class Case:
    operation: str
    draw: Callable  # random parameters, with triples as x, y, z
    oracle: Callable  # (frame, **parameters)
    tolerance: float = 0  # against the oracle, relative to the largest input; everything else is bit for bit

    @property
    def name(self):
        return self.draw.__name__.strip("_") + "-" + self.operation


def _pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def _border(rng):
    return _pick(rng, "nearest", "nearest", "reflect", "mirror", "zero")


def _blur(rng):
    return {"sigma": [_pick(rng, 0, 0.1, 0.4, 1, 2, 2.1, 4, 4.2, 9, 17) for _ in range(3)], "border": _border(rng)}


def _derivative(rng):
    return {
        "fwhm": [_pick(rng, 2.5, 4, 11) for _ in range(3)],
        "order": [*rng.integers(4, size=2), 0],
        "border": _border(rng),
    }


def _box(rng):
    return {"radius": [_pick(rng, 0, 1, 2, 8, 9, 16, 17, 70) for _ in range(3)], "border": _border(rng)}


def _sphere(rng):
    return {"radius": [_pick(rng, 0, 1, 2, 3, 5) for _ in range(3)], "shape": "sphere", "border": _border(rng)}


def _fixed(rng):
    return {"value": _pick(rng, -1e12, -3, 0, 0.1, 57.5, 100, 1e12)}


def _automatic(rng):
    return {"method": _pick(rng, "otsu", "otsu", "yen", "li", "triangle", "isodata", "mean")}


CASES = [
    Case("gaussian", _blur, oracles.gaussian, 1e-6),
    Case("gaussian", _derivative, oracles.gaussian, 1e-6),
    Case("minimum", _box, oracles.minimum),
    Case("minimum", _sphere, oracles.minimum),
    Case("maximum", _box, oracles.maximum),
    Case("maximum", _sphere, oracles.maximum),
    Case("top-hat", _box, oracles.top_hat),
    Case("top-hat", _sphere, oracles.top_hat),
    Case("threshold", _fixed, oracles.threshold),
    Case("threshold", _automatic, oracles.threshold),
]


def _image(rng, dtype, awkward):
    """Shaped t, c, z, y, x. Sides of 1 are common, and some rows are wider than any kernel's group or piece."""
    width = _pick(rng, 1, 2, 5, 16, 33, 70, 300, 1100)
    sides = [_pick(rng, 1, 1, 2, 3, 7, 17, 40, 150) for _ in range(2)]
    while width * sides[0] * sides[1] > 40_000:
        sides[np.argmax(sides)] //= 2
    shape = (*_pick(rng, (1, 1), (1, 1), (1, 1), (1, 2), (2, 2)), *sides, width)
    values = rng.normal(60, 15, shape) + 70 * (rng.random(shape) < 0.3)
    if dtype.kind == "f":
        image = ((values - 70) * _pick(rng, 1, 1e-3, 1e6)).astype(dtype)
        if awkward:
            special = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, 3e38, -3e38], dtype)
            image.flat[rng.integers(image.size, size=4)] = rng.choice(special, 4)
        return image
    limits = np.iinfo(dtype)
    stretch = _pick(rng, 1, (limits.max - limits.min) / 150)
    return np.clip(np.rint(values * stretch) + (limits.min if stretch > 1 else 0), limits.min, limits.max).astype(dtype)


def samples(case, count, types=ALL_TYPES, awkward=True):
    """Yields the generator, an image, parameters and their chain. Awkward floats hold NaN, infinities and extremes."""
    for index in range(count):
        rng = np.random.default_rng([zlib.crc32(case.name.encode()), index])
        image = _image(rng, np.dtype(types[index % len(types)]), awkward)
        parameters = case.draw(rng)
        words = [f"{name}={','.join(map(str, np.atleast_1d(value)))}" for name, value in parameters.items()]
        yield rng, image, parameters, " ".join([case.operation, *words])


def assert_same_bits(a, b, what):
    assert (a.dtype, a.size) == (b.dtype, b.size), what
    assert a.tobytes() == b.tobytes(), f"{what}: {a.dtype} {a.shape}"
