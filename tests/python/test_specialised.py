"""The kernels that a GPU compiles for one large pass: fused formulas, and variants for one window. Each is compiled
anew, so there are few cases, and small images run them only because the probe says so."""

import numpy as np
import pytest

from cases import any_image, assert_same_bits

SHAPE = (1, 2, 70, 45, 70)  # past one march, one square and one group
RNG = np.random.default_rng(7)
KERNEL = (RNG.random((3, 4, 5)) * (RNG.random((3, 4, 5)) < 0.8)).astype(np.float32)

CHAINS = [
    ("f4", "calc expr='2 * a + 1' | calc expr='sqrt(abs(a)) - exp(-a)' | threshold value=3"),
    ("u2", "calc expr='where(a > 90, a, 7)' | normalize | calc expr='a * a'"),
    ("i2", "top-hat radius=9,2,1"),
    ("f4", "bottom-hat radius=2,0,10 | threshold"),
    ("u2", "dog sigma1=1 sigma2=5 | calc expr='a < 0'"),
    ("f4", "gaussian sigma=9,0,0 | threshold value=0"),
    ("f4", "laplace border=zero | calc expr=-a"),
    ("u1", "sobel border=mirror"),
    ("f4", "maximum radius=3,2,4 shape=sphere border=reflect"),
    ("i2", "minimum radius=4,5,0 shape=sphere border=zero"),
    ("f4", "mean radius=2,3,1 shape=sphere"),
    ("i4", "variance radius=2,1,2 border=zero"),
    ("f4", "median radius=3,4,0 border=reflect"),
    ("u2", "median radius=2,3,2 shape=sphere border=zero"),
    ("i1", "flip axis=x"),
    ("f4", "transpose order=yxz"),
    ("u2", "transpose order=zxy | calc expr='a + 1'"),
    ("f4", "pad before=3,0,2 after=1 border=reflect"),
    ("u2", "rotate angle=30"),
    ("f4", "resample scale=0.5"),
    ("u1", "local-maxima radius=2,1,0"),
    ("f4", "project method=argmax"),
    ("u1", "threshold | label | filter-labels min-size=3"),
    ("u2", "voronoi-otsu spot-sigma=1"),
    ("f4", "tv-denoise weight=5 iterations=4"),
]


@pytest.fixture
def large(opencl):
    opencl.library.probe_always_specialise(opencl.handle)
    yield opencl
    assert not [notice for notice in opencl.notices if "plain variant" in notice or "failed" in notice]


def image_of(dtype, shape=SHAPE):
    return any_image(np.random.default_rng(1), np.dtype(dtype), True, shape)


def assert_equal_in_tiles(context, volume, expected, what):
    for tile in (None, "41,19,33"):
        context.configure(tile=tile)
        assert_same_bits(volume.read(), expected, f"{what} in tiles of {tile}")


@pytest.mark.parametrize(("dtype", "chain"), CHAINS)
def test_a_chain_gives_the_bits_of_the_cpu(cpu, large, dtype, chain):
    image = image_of(dtype)
    assert_equal_in_tiles(large, large.wrap(image).apply(chain), cpu.wrap(image).apply(chain).read(), chain)


def test_one_plane_has_no_neighbours_along_z(cpu, large):
    image, chain = image_of("f4", (1, 1, 1, 50, 90)), "sobel border=zero"
    assert_equal_in_tiles(large, large.wrap(image).apply(chain), cpu.wrap(image).apply(chain).read(), chain)


@pytest.mark.parametrize("border", ["zero", "mirror"])
def test_a_small_kernel_passes_over_its_zeros(cpu, large, border):
    image = image_of("f4")
    ours, theirs = (c.apply("convolve", c.wrap(image), c.wrap(KERNEL), border=border) for c in (large, cpu))
    assert_equal_in_tiles(large, ours, theirs.read(), border)


def test_a_watershed_floods_alike(cpu, large):
    image = image_of("u2", (1, 1, 20, 45, 70))
    seeds = np.zeros(image.shape, np.uint8)
    seeds.flat[::997] = np.arange(1, 65)
    ours, theirs = (c.apply("watershed", c.wrap(image), c.wrap(seeds)) for c in (large, cpu))
    assert_equal_in_tiles(large, ours, theirs.read(), "watershed")


def test_inputs_that_serve_every_channel_and_are_used_twice_fuse_rightly(cpu, large):
    image, other = image_of("u2"), image_of("f4", (1, 1, *SHAPE[2:]))

    def build(context):
        a, b = context.wrap(image).apply("calc expr='a / 3'"), context.wrap(other).apply("calc expr='a + 1'")
        return context.apply("calc", a.apply("maximum radius=1"), a, b, expr="(a - b) * c + b", b="@1", c="@2")

    assert_equal_in_tiles(large, build(large), build(cpu).read(), "three inputs")


def test_fused_steps_store_nothing_between_them(large):
    kept = large.wrap(image_of("f4")).keep()
    peaks = []
    for chain in ("threshold value=3", "calc expr='2 * a' | calc expr='a + 1' | threshold value=3"):
        kept.apply(chain).keep()
        peaks.append(large.report()["peak_device_bytes"])
    assert peaks[0] == peaks[1]


def test_a_changed_constant_compiles_nothing(large, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    image = image_of("u1")

    def programs_after(expression, expected):
        np.testing.assert_array_equal(large.wrap(image).apply(f"calc expr='{expression}'").read(), expected)
        return len(list(tmp_path.rglob("*.kernel")))

    first = programs_after("abs(a - 0.5) / 4", np.abs(image - 0.5) / 4)
    assert first == 1
    assert programs_after("abs( a-80.25 )/2", np.abs(image - 80.25) / 2) == first
    assert programs_after("abs(a + 0.5) / 4", (image + 0.5) / 4) == first + 1


def test_a_forest_votes_alike(cpu, large):
    image = image_of("u2", SHAPE[2:])
    strokes = (1 + (image > np.median(image))).astype("u1") * (RNG.random(image.shape) < 0.01)

    def classes(context):
        model = context.apply("train", context.wrap(image), context.wrap(strokes), scales=1)
        return context.apply("predict", context.wrap(image), model, model="@1").read()

    assert_same_bits(classes(large), classes(cpu), "votes")
