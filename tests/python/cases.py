"""What a test case is. One line in a module of families/ puts an operation through its oracle, every kernel form, both
back ends and many tilings, on seeded random images."""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

ALL_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4", "f4")
PADDING = {"nearest": "edge", "reflect": "symmetric", "mirror": "reflect", "zero": "constant"}


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def any_border(rng):
    return pick(rng, "nearest", "nearest", "reflect", "mirror", "zero")


def in_array_order(frame, triple):
    """An image of one plane is filtered in two dimensions."""
    x, y, z = triple
    return (z if len(frame) > 1 else 0, y, x)


def any_shape(rng):
    """t, c, z, y, x. Sides of 1 are common, and some rows are wider than any kernel's group or piece."""
    width = pick(rng, 1, 2, 5, 16, 33, 70, 300, 1100)
    sides = [pick(rng, 1, 1, 2, 3, 7, 17, 40, 150) for _ in range(2)]
    while width * sides[0] * sides[1] > 40_000:
        sides[np.argmax(sides)] //= 2
    return (*pick(rng, (1, 1), (1, 1), (1, 1), (1, 2), (2, 2)), *sides, width)


def any_image(rng, dtype, awkward, shape=None):
    """Awkward floats hold NaN, infinities and extremes."""
    shape = shape or any_shape(rng)
    values = rng.normal(60, 15, shape) + 70 * (rng.random(shape) < 0.3)
    if dtype.kind == "f":
        image = ((values - 70) * pick(rng, 1, 1e-3, 1e6)).astype(dtype)
        if awkward:
            special = np.array([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-42, 3e38, -3e38], dtype)
            image.flat[rng.integers(image.size, size=4)] = rng.choice(special, 4)
        return image
    limits = np.iinfo(dtype)
    stretch = pick(rng, 1, (limits.max - limits.min) / 150)
    return np.clip(np.rint(values * stretch) + (limits.min if stretch > 1 else 0), limits.min, limits.max).astype(dtype)


@dataclass(frozen=True)
class Case:
    operation: str
    draw: Callable  # (rng): random parameters, with triples as x, y, z; also given the first image if `sees_image`
    oracle: Callable  # (*frames, **parameters); given whole t, c, z, y, x arrays unless `by_frame`
    tolerance: float = 0  # against the oracle, relative to the largest input; 0 is bit for bit
    images: Callable = any_image  # (rng, dtype, awkward): an image, or a list of them
    named: tuple[str, ...] = ()  # the names of the last images; the others are positional
    sees_image: bool = False
    by_frame: bool = True
    check: Callable | None = None  # (result, expected, sample), instead of the tolerance
    needs_buffers: bool = True  # on the CPU, so that a budget forces tiles

    @property
    def name(self):
        return self.draw.__name__.strip("_") + "-" + self.operation


@dataclass(frozen=True)
class Sample:
    case: Case
    rng: np.random.Generator
    images: list
    parameters: dict

    def __str__(self):
        return f"{self.case.operation} {self.parameters} on {self.images[0].dtype} {self.images[0].shape}"

    def apply(self, context, first_step=None):
        words = {name: ",".join(map(str, np.atleast_1d(value))) for name, value in self.parameters.items()}
        first = len(self.images) - len(self.case.named)
        words |= {name: f"@{index}" for index, name in enumerate(self.case.named, first)}
        volumes = [context.wrap(image) for image in self.images]
        volumes[0] = volumes[0].apply(first_step) if first_step else volumes[0]
        return context.apply(self.case.operation, *volumes, **words)

    def expected(self):
        if not self.case.by_frame:
            return self.case.oracle(*self.images, **self.parameters)
        times = zip(*np.broadcast_arrays(*self.images), strict=True)
        return np.array(
            [[self.case.oracle(*frames, **self.parameters) for frames in zip(*time, strict=True)] for time in times]
        )


def samples(case, count, types=ALL_TYPES, awkward=True):
    for index in range(count):
        rng = np.random.default_rng([zlib.crc32(case.name.encode()), index])
        images = case.images(rng, np.dtype(types[index % len(types)]), awkward)
        images = images if isinstance(images, list) else [images]
        yield Sample(case, rng, images, case.draw(rng, images[0]) if case.sees_image else case.draw(rng))


def assert_same_bits(a, b, what):
    assert (a.dtype, a.size) == (b.dtype, b.size), what
    assert a.tobytes() == b.tobytes(), f"{what}: {a.dtype} {a.shape}"


def assert_a_box_equals_the_whole(volume, rng, what):
    first = [int(rng.integers(side)) for side in volume.size]
    size = [int(rng.integers(side - start)) + 1 for side, start in zip(volume.size, first, strict=True)]
    key = tuple(slice(start, start + side) for start, side in zip(first, size, strict=True))[::-1]
    assert_same_bits(volume.read_box(first, size), volume.read().reshape(volume.size[::-1])[key], f"{what}, {key}")


def write_by_passes(make, path, parts, rng, **options):
    """The parts of each pass come in any order, and each starts from a new graph, as another process would."""
    for number in itertools.count():
        for part in rng.permutation(parts):
            volume = make()
            volume.write(path, part=f"{part}/{parts}", **{"pass": number}, **options)
        if volume.context.report().get("sharing", {}).get("is_last", True):
            return number + 1


def assert_parts_equal_the_whole(make, rng, folder, what):
    volume = make()
    context, path = volume.context, folder / ("out.csv" if volume.is_table else "out.zarr")
    chunk = ",".join(str(rng.integers(side // 2, side) + 1) for side in volume.size[:3])
    options = {"force": "yes"} | ({} if volume.is_table else {"chunk": chunk})
    parts = int(rng.integers(2, 7))
    write_by_passes(make, path, parts, rng, **options)
    context.finish(path)
    if volume.is_table:
        volume.write(folder / "whole.csv", force="yes")
        assert path.read_bytes() == (folder / "whole.csv").read_bytes(), f"{what} in {parts} parts"
    else:
        assert_same_bits(context.open(path).read(), volume.read(), f"{what} in {parts} parts of {chunk}")


def assert_close(a, b, relative, what=""):
    """By the L2 norm, for work that uses FFTs."""
    assert a.shape == b.shape, what
    assert np.linalg.norm(a.astype(float) - b) <= relative * np.linalg.norm(b.astype(float)), what
