"""The language of calc: its spellings, types, exactness, limits and messages."""

import itertools
import operator
import re

import numpy as np
import pytest
import tifffile
from scipy import stats

from binding import VoxmillError
from cases import ALL_TYPES, assert_same_bits, pick
from families import voxel

ROW = np.array([-3, -1, 0, 1, 2, 5], np.float32)
SPECIAL = np.array(
    [0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, 2.5, 1e-40, 3e38, -3e38, np.inf, -np.inf, np.nan], np.float32
)
EDGES = [0, 1, -1, 255, 2**24, 2**24 + 1, -(2**24) - 1, 2**31 - 1, 2**31, -(2**31), 1 - 2**31, 2**32 - 2, 2**32 - 1]


def apply(context, expr, *volumes):
    named = {name: f"@{index}" for index, name in enumerate("bcdef"[: len(volumes) - 1], 1)}
    return context.apply("calc", *volumes, expr=expr, **named)


def calc(context, expr, *arrays):
    return apply(context, expr, *map(context.wrap, arrays)).read().reshape(np.broadcast(*arrays).shape)


def edge_values(code):
    if code == "f4":
        return np.array([*EDGES, 0.5, 2**32, np.inf, -np.inf, np.nan], code)
    return np.array([value for value in EDGES if np.iinfo(code).min <= value <= np.iinfo(code).max], code)


def floats_of_any_size(rng, count=100_000):
    return rng.integers(0x7F800000, size=count, dtype=np.uint32).view(np.float32)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("(a > 0) & (a < 5) | (a == -3)", "a > 0 and a < 5 or a == -3"),
        ("a > 0 && a < 5 || !a", "0 < a < 5 or not a"),
        ("a > 0 & a < 5", "a > 0 and a < 5"),
        ("~(a > 1)", "a <= 1"),
        ("np.where(A > 0, Math.sqrt(a), NaN)", "where(a > 0, a ** .5, nan)"),
        ("\t+a*1e3 + PI\n", "a * 1000 + 3.141592653589793"),
        ("-2 ** -a ** 2 * 0 - 2 ** 3 ** 2", "a * 0 - 512"),
        ("clip(a, -1, 2)", "min(max(a, -1), 2)"),
        ("maximum(a, 0) * minimum(a, 2) + power(a, 2) + True", "max(a, 0) * min(a, 2) + a * a + 1"),
    ],
)
def test_other_tools_spellings(cpu, typed, meant):
    np.testing.assert_array_equal(calc(cpu, typed, ROW), voxel.calc(ROW, expr=meant), strict=True)


@pytest.mark.parametrize(
    ("expr", "code", "result"),
    [
        ("a > 3", "f4", "u1"),
        ("a and a", "u4", "u1"),
        ("a", "u2", "f4"),
        ("a + 1", "u4", "f4"),
        ("max(a, 3)", "u2", "f4"),
        ("max(a, 3)", "u4", "u4"),
        ("where(a > 3, a, 0)", "i1", "i1"),
        ("where(a > 3, a, 300)", "u1", "u2"),
        ("where(a > 3, a, -1)", "u2", "i4"),
        ("where(a > 3, a, -1)", "u4", "f4"),
        ("where(a > 3, a, 0.5)", "u1", "f4"),
        ("where(a > 3, 255, 0)", "f4", "u1"),
        ("7", "u1", "f4"),
    ],
)
def test_the_type_of_the_result(cpu, expr, code, result):
    assert calc(cpu, expr, np.arange(9, dtype=code)).dtype == result


def test_any_two_types_compare_exactly(cpu):
    signs = {
        "<": operator.lt,
        "<=": operator.le,
        "==": operator.eq,
        "!=": operator.ne,
        ">": operator.gt,
        ">=": operator.ge,
    }
    for first, (sign, function) in itertools.product(ALL_TYPES, signs.items()):
        for second in ALL_TYPES:
            a, b = np.meshgrid(edge_values(first), edge_values(second))
            np.testing.assert_array_equal(calc(cpu, f"a {sign} b", a, b), function(a.astype(float), b.astype(float)))
        a = edge_values(first)
        exact = a if first == "f4" else a.astype(float)
        for constant in (*EDGES, 2**24 + 0.5, 0.99999999999, -(2**31) - 1, 2**32, -1e12, np.nan):
            np.testing.assert_array_equal(calc(cpu, f"a {sign} {constant}", a), function(exact, float(constant)))
            np.testing.assert_array_equal(calc(cpu, f"{constant} {sign} a", a), function(float(constant), exact))


def test_extremes_of_any_two_integer_types_are_exact(cpu):
    for first, second in itertools.product(ALL_TYPES[:-1], repeat=2):
        a, b = np.meshgrid(edge_values(first), edge_values(second))
        for name, function in (("min", np.minimum), ("max", np.maximum)):
            np.testing.assert_array_equal(calc(cpu, f"{name}(a, b)", a, b).astype(float), function(a.astype(float), b))


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_labels_past_two_to_the_24_stay_exact(request, device):
    context = request.getfixturevalue(device)
    labels = np.array([0, 2**24, 2**24 + 1, 2**24 + 1, 2**32 - 1], np.uint32)
    mask = np.array([1, 1, 1, 0, 1], np.uint8)
    assert_same_bits(calc(context, "where(b > 0, a, 0)", labels, mask), labels * mask, "masked")
    assert calc(context, "a == 2**24 + 1", labels).tolist() == [0, 0, 1, 1, 0]


def test_labels_stay_labels_through_choices_and_whole_arithmetic(cpu):
    labels = cpu.apply("phantom", size="32,32,8", kind="nuclei-labels")
    for expr in ("where(b > 0, a, 0)", "a * (b > 2)", "where(a, a + 100, 0)"):
        cpu.notices.clear()
        apply(cpu, expr, labels, labels).apply("gaussian sigma=1")
        assert "holds labels" in cpu.notices[-1]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
@pytest.mark.parametrize(
    "expr",
    [
        "a % 2",
        "a % -7",
        "a // 3",
        "a // -65536",
        "abs(a)",
        "a * (b > 0)",
        "(a + b) // 2 % 65536",
        "(a - b) % 1000",
        "(a * 3 + b) % 1000000007",
        "(a + 2**40) // 2**30",
        "a + 1 > b",
        "a - b == 1",
        "16777216.5 < a + 0",
        "-a < b",
        "a % 256 + a // 256 % 256",
    ],
)
def test_arithmetic_on_integers_of_32_bits_is_python_s(request, device, expr):
    context = request.getfixturevalue(device)
    for code in ("u4", "i4"):
        a, b = np.meshgrid(edge_values(code), edge_values(code))
        expected = eval(expr, {"a": a.astype(object), "b": b.astype(object)})
        assert (calc(context, expr, a, b).astype(object) == expected).all(), code


def test_products_of_small_integers_are_exact_under_a_remainder_or_a_comparison(cpu):
    a, b = np.meshgrid(*[np.array([0, 4097, 65533, 65535], np.uint16)] * 2)
    exact = a.astype(np.int64) * b
    np.testing.assert_array_equal(calc(cpu, "a * b % 10", a, b), exact % 10)
    np.testing.assert_array_equal(calc(cpu, "a * b == 65533 * 65535 + 1", a, b), 0)
    assert_same_bits(calc(cpu, "a * b + 1", a, b), a.astype("f4") * b + 1, "intensities stay float32")


def test_dividing_wide_integers_by_zero_gives_what_floats_give(cpu):
    a, b = np.int32([2**24 + 1, -5, 0, 2**24 + 1]), np.int32([0, 0, 0, 2])
    np.testing.assert_array_equal(calc(cpu, "a % b", a, b), [np.nan, np.nan, np.nan, 1])
    np.testing.assert_array_equal(calc(cpu, "a // b", a, b), [np.inf, -np.inf, np.nan, 2**23])


def test_a_whole_result_that_float32_rounds_is_said_and_can_be_bounded(cpu):
    assert calc(cpu, "a + 2", np.int32([5])).tolist() == [7]
    assert calc(cpu, "clip(a + 2, 0, 2e9)", np.int32([2**24 + 1])).tolist() == [2**24 + 3]
    assert not cpu.notices
    calc(cpu, "a + 2", np.int32([2**24 + 1]))
    assert "rounded to float32" in cpu.notices[0]


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_arithmetic_on_labels_is_exact_or_fails(request, device):
    context = request.getfixturevalue(device)
    values = np.array([0, 7, 2**24 + 1, 2**30 + 1], np.uint32)
    labels = context.wrap(values).apply("filter-labels min-size=1")
    for expr in ("a + 2", "a - 1", "a * 3", "-a"):
        assert apply(context, expr, labels).read().ravel().tolist() == eval(expr, {"a": values.astype(int)}).tolist()
    for expr, words in (("a * 4", "do not fit uint32"), ("a * 0.5", "merges them"), ("where(a, a, nan)", "merges")):
        with pytest.raises(VoxmillError, match=words):
            apply(context, expr, labels).read()
    small = context.wrap(np.uint32([0, 7, 8])).apply("filter-labels min-size=1")
    assert apply(context, "a / 2", small).read().ravel().tolist() == [0, 3.5, 4]
    assert not context.notices


def test_exp_and_logarithms_are_within_one_unit_in_the_last_place_and_pow_within_four(cpu):
    rng = np.random.default_rng(1)
    x = np.concatenate([floats_of_any_size(rng), rng.uniform(0.5, 2, 100_000).astype(np.float32)])
    logarithm = rng.uniform(-103, 88, len(x)).astype(np.float32)
    y = (logarithm / np.log(x.astype(float))).astype(np.float32)
    for name, inputs in (("exp", [logarithm]), ("log", [x]), ("log2", [x]), ("log10", [x]), ("power", [x, y])):
        exact = getattr(np, name)(*(values.astype(float) for values in inputs))
        result = calc(cpu, f"{name}({', '.join('ab'[: len(inputs)])})", *inputs)
        assert (np.abs(result - exact) / np.spacing(np.abs(exact).astype(np.float32))).max() < (
            4 if name == "power" else 1
        ), name


def test_powers_and_logarithms_that_are_whole_come_out_whole(cpu):
    a, b = np.meshgrid(np.arange(-40, 41, dtype=np.int8), np.arange(25, dtype=np.uint8))
    exact = a.astype(float) ** b
    small = np.abs(exact) <= 2**24
    np.testing.assert_array_equal(calc(cpu, "a ** b", a, b)[small], exact[small])
    assert calc(cpu, "log10(a)", 10 ** np.arange(10, dtype=np.uint32)).tolist() == list(range(10))
    assert calc(cpu, "log2(a)", 2 ** np.arange(32, dtype=np.uint32)).tolist() == list(range(32))


@pytest.mark.parametrize("expr", ["a ** b", "a % b", "a // b", "exp(a)", "log(a)", "min(a, b)", "max(a, b)", "a / b"])
def test_special_values_are_as_in_numpy(cpu, opencl, expr):
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    result = calc(cpu, expr, a, b)
    np.testing.assert_allclose(result, voxel.calc(a, b, expr=expr), rtol=3e-7, atol=1e-44)
    assert_same_bits(calc(opencl, expr, a, b), result, expr)


def test_the_remainder_is_exact_for_any_quotient(cpu):
    rng = np.random.default_rng(2)
    a, b = (floats_of_any_size(rng) * rng.choice(np.float32([-1, 1]), 100_000) for _ in range(2))
    assert_same_bits(calc(cpu, "a % b", a, b), a % b, "remainders")


def test_one_channel_or_time_point_serves_many_in_either_place(cpu):
    channels = np.arange(24, dtype=np.uint8).reshape(1, 3, 2, 2, 2)
    times = np.arange(16, dtype=np.uint16).reshape(2, 1, 2, 2, 2)
    np.testing.assert_array_equal(calc(cpu, "a - b", channels, times), channels - times.astype(float))
    with pytest.raises(VoxmillError, match=r"b \(from the array\) is 6x1x1"):
        apply(cpu, "a + b", cpu.wrap(channels), cpu.wrap(ROW))


def test_six_inputs_and_gaps_among_them(cpu):
    rows = [ROW * 10**power for power in range(6)]
    np.testing.assert_array_equal(calc(cpu, "a + b + c + d + e - f", *rows), sum(rows[:5]) - rows[5])
    result = cpu.apply("calc", *map(cpu.wrap, rows[:3]), expr="f - a", f="@1", d="@2").read()
    np.testing.assert_array_equal(result.ravel(), 9 * ROW)
    assert cpu.notices == ["expr does not use the input d (the array)"]


def test_the_command_and_a_chain_take_files(voxmill, tmp_path):
    image = np.arange(30, dtype=np.uint16).reshape(5, 6)
    tifffile.imwrite(tmp_path / "in.tif", image)
    tifffile.imwrite(tmp_path / "mask.tif", (image % 2).astype(np.uint8))
    voxmill("calc", "in.tif", "one.tif", "--expr", "-a * b", "--b", "mask.tif")
    voxmill("run", "in.tif", "two.tif", "calc expr='where(b || a == 4, a, 0)' b=mask.tif | calc expr=a/2")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "one.tif"), -1.0 * image * (image % 2))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "two.tif"), image * (image % 2 | (image == 4)) / 2)


@pytest.mark.parametrize(
    ("expr", "message"),
    [
        (" ", "its end: expected a number"),
        ("a +", "its end: expected a number"),
        ("2 * sqr(a)", "character 5 ('sqr(a)'): 'sqr' is not known. Did you mean sqrt? The inputs are a to f"),
        ("were(a, 1, 2)", "Did you mean where?"),
        ("a + b", "character 5 ('b'): there is no input b. Give it, as in --b FILE"),
        ("a ^ 2", "character 3 ('^ 2'): ^ is a power to some"),
        ("a = 2", "write == to compare"),
        ("a > 1 ? 2 : 3", "write where("),
        ("a & 4", "does not work on bits"),
        ("2a", "character 2 ('a'): expected an operator"),
        ("(a + 1", "its end: expected an operator or )"),
        ("a + 1)", "character 6 (')'): this ) closes nothing"),
        ("sqrt a", "sqrt is a function"),
        ("max(a)", "max takes two or more values, but has 1"),
        ("where(a, 1, 2, 3)", "where takes three values, but has 4"),
        ("a \N{MULTIPLICATION SIGN} 2", "character 3 ('\N{MULTIPLICATION SIGN} 2')"),
        ("a; %s%n", "character 2 ('; %s%n')"),
        ("(" * 33 + "a" + ")" * 33, "limit of 32"),
        ("-" * 2000 + "a", "limit of 32"),
        ("a**" * 600 + "a", "limit of 32"),
        ("a+" * 1024 + "a", "2049 characters, but the limit is 2048"),
        ("(0<" * 30 + "a" + "<1)" * 30, "limit of 4096 operations"),
    ],
    ids=lambda text: text[:16],
)
def test_a_mistake_is_pointed_at(cpu, expr, message):
    with pytest.raises(VoxmillError, match=re.escape(message)) as refusal:
        calc(cpu, expr, ROW)
    assert refusal.value.status == 2


def test_expressions_at_the_limits_are_right(cpu):
    bushy = "a"
    for level in range(9):
        bushy = f"({bushy}{'+-'[level % 2]}{bushy.replace('a', 'b', 1)})"
    for expr in ("a+" * 1023 + "b", "b-(" * 32 + "a" + ")" * 32, bushy, "<".join("ab" * 300)):
        expected = 1023 * ROW + ROW[::-1] if expr.startswith("a+") else voxel.calc(ROW, ROW[::-1], expr=expr)
        np.testing.assert_array_equal(calc(cpu, expr, ROW, ROW[::-1]), expected)


def any_expression(rng, depth):
    """Brackets are left out at random, so Python's grammar judges precedence."""
    if depth == 0 or rng.random() < 0.15:
        return pick(rng, "a", "b", "c", "a", "b", "c", "3", "2.5", "1e2", "16777217", "pi")
    x, y, z = (pick(rng, "{}", "({})").format(any_expression(rng, depth - 1)) for _ in range(3))
    operators = ("+", "-", "*", "/", "%", "<", "<=", ">", ">=", "==", "!=", "and", "or")
    others = (
        f"-{x}",
        f"(not {x})",
        f"abs({x})",
        f"floor({x})",
        f"where({x}, {y}, {z})",
        f"max({x}, {y}, {z})",
        f"min({x}, {y})",
    )
    return f"{x} {pick(rng, *operators)} {y}" if rng.random() < 0.6 else pick(rng, *others)


def any_inputs(rng):
    return [rng.choice(edge_values(code), 40) for code in ("i4", "i1", "f4")]


def test_random_expressions_mean_what_they_do_in_python(cpu):
    rng = np.random.default_rng(3)
    for _ in range(600):
        expr, inputs = any_expression(rng, 4), any_inputs(rng)
        np.testing.assert_array_equal(np.float64(calc(cpu, expr, *inputs)), voxel.calc(*inputs, expr=expr), expr)


def test_mutated_text_is_refused_with_its_place_or_gives_one_answer_in_both_forms(cpu):
    rng = np.random.default_rng(4)
    pieces = [*"()*,.-+!~&|^=<>%/ \\'\"e0x9fµ\x01", "**", "not", "np.", "clip(", "1e999", "nan", "log(", "//", ""]
    accepted = 0
    for _ in range(1500):
        expr, inputs = any_expression(rng, 2), any_inputs(rng)
        for _ in range(rng.integers(1, 3)):
            at = rng.integers(len(expr) + 1)
            expr = expr[:at] + pick(rng, *pieces) + expr[at + rng.integers(3) :]
        try:
            volume = apply(cpu, expr or " ", *map(cpu.wrap, inputs))
        except VoxmillError as refusal:
            place = re.match(r"expr, at (?:its end|character (\d+) \('(.))", str(refusal))
            assert refusal.status == 2 and place, expr
            assert not place[1] or expr[int(place[1]) - 1] == place[2], expr
            continue
        results = []
        for plain in (0, 1):
            cpu.library.probe_set_variants(cpu.handle, plain, cpu.library.probe_widest_isa())
            results.append(volume.read())
        assert_same_bits(*results, expr)
        accepted += 1
    assert 100 < accepted < 1400


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_coordinates_and_thin_inputs_serve_a_whole_series(request, device):
    context = request.getfixturevalue(device)
    rng = np.random.default_rng(2)
    shapes = (2, 3, 5, 7, 33), (1, 1, 1, 7, 33), (1, 3, 5, 1, 1), (2, 1, 1, 1, 1), (1, 1, 1, 1, 33)
    a, b, c, d, e = (rng.integers(0, 99, shape, "u1") for shape in shapes)
    t, channel, z, y, x = np.indices(a.shape)
    for tile in (None, "9,4,2"):
        context.configure(tile=tile)
        np.testing.assert_array_equal(
            calc(context, "a * b - c * d + e", a, b, c, d, e), a * b.astype(int) - c * d.astype(int) + e
        )
        np.testing.assert_array_equal(calc(context, "b - a", b, a), a.astype(int) - b)
        found = calc(context, "x + width * (y + height * (z + depth * (channel + 3 * t)))", a)
        np.testing.assert_array_equal(found, x + 33 * (y + 7 * (z + 5 * (channel + 3 * t))))


@pytest.mark.parametrize(
    ("name", "widest"), [("sin", 1e4), ("cos", 1e4), ("tan", 1.5), ("asin", 1), ("acos", 1), ("atan", 99), ("trunc", 9)]
)
def test_trigonometry_is_right_to_a_few_roundings_with_the_same_bits_everywhere(cpu, opencl, name, widest):
    a = (np.random.default_rng(3).uniform(-1, 1, 20_000) ** 3 * widest).astype("f4")
    found = calc(cpu, f"{name}(a)", a)
    np.testing.assert_allclose(found, getattr(np, name)(a.astype(float)), rtol=5e-7)
    assert_same_bits(calc(opencl, f"{name}(a)", a), found, name)


def test_atan2_knows_its_quadrants(cpu):
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    np.testing.assert_allclose(calc(cpu, "atan2(a, b)", a, b), np.arctan2(a, b), rtol=5e-7, atol=1e-37)


@pytest.mark.parametrize("name", ["uint8", "int8", "uint16", "int16", "uint32", "int32"])
def test_a_cast_rounds_and_clips(cpu, name):
    limits = np.iinfo(name)
    for a in (SPECIAL, *map(edge_values, ALL_TYPES)):
        expected = np.clip(np.nan_to_num(np.rint(a.astype(float))), limits.min, limits.max).astype(name)
        assert_same_bits(calc(cpu, f"{name}(a)", a), expected, a.dtype)


@pytest.mark.parametrize(("expr", "law"), [("random()", "uniform"), ("normal()", "norm")])
def test_noise_follows_its_law_and_its_seed_alone(cpu, opencl, expr, law):
    def noise(context, seed, expr=expr):
        return context.apply("calc", context.wrap(np.zeros((2, 2, 10, 60, 70), "u1")), expr=expr, seed=seed).read()

    first = noise(cpu, 1)
    assert stats.kstest(first.ravel(), law).pvalue > 0.01
    for other in (noise(cpu, 2), *(np.roll(first, 1, axis) for axis in range(5))):
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.012
    assert noise(cpu, 1, f"{expr} - {expr}").var() == pytest.approx(2 * first.var(), rel=0.02)
    opencl.configure(tile="33,17,4")
    assert_same_bits(noise(opencl, 1), first, expr)
