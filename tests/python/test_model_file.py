"""The model file is stored user data: an old one keeps its meaning, and a bad one is refused."""

import contextlib
import struct
from pathlib import Path

import numpy as np
import pytest

from binding import VoxmillError
from cases import assert_same_bits
from tomograms import HEAD, read_model, sealed

FOLDER = Path(__file__).parent / "models"
MODEL = (FOLDER / "version_1.vxmodel").read_bytes()
FIRST_TREE = len(MODEL) - 4 - sum(4 + tree.nbytes for tree in read_model(MODEL)[2])


def phantom(context):
    noise = context.apply("phantom", size="40,36,20", kind="noise", seed=8)
    return context.apply("calc", context.apply("phantom", size="40,36,20", seed=7), noise, expr="a + 9 * b", b="@1")


@pytest.fixture
def predict(cpu, tmp_path):
    def run(data):
        (tmp_path / "m.vxmodel").write_bytes(data)
        return cpu.apply("predict", cpu.wrap(np.arange(60, dtype="u1").reshape(3, 4, 5)), model=tmp_path / "m.vxmodel")

    return run


def test_its_checksum_leaves_the_vector_registers_clean(cpu, predict):
    """Otherwise the work on the host that follows is many times slower on some processors."""
    if cpu.library.probe_vectors_in_use():
        pytest.skip("the processor does not show them clean beforehand")
    predict(MODEL)
    assert cpu.library.probe_vectors_in_use() == 0


def refusal(predict, data, status=3):
    with pytest.raises(VoxmillError, match=r"m\.vxmodel") as error:
        predict(data)
    assert error.value.status == status
    return str(error.value)


def with_word(offset, word):
    return sealed(MODEL[:offset] + struct.pack("<I", word) + MODEL[offset + 4 : -4])


def test_a_model_of_version_1_opens_and_predicts_as_it_did(cpu):
    """The files were made by version 0.1.0, and must never be made again."""
    expected = np.load(FOLDER / "version_1.npz")
    classes = cpu.apply("predict", phantom(cpu), model=FOLDER / "version_1.vxmodel", refine="contrast", smoothness=2)
    assert_same_bits(classes.read(), expected["classes"], "classes")
    assert_same_bits(classes.apply("confidence").read(), expected["confidence"], "confidence")
    truth = cpu.apply("phantom", size="40,36,20", seed=7, kind="nuclei-labels").read()
    assert np.mean((expected["classes"] == 2) == (truth > 0)) > 0.9


def test_a_newer_model_is_refused_by_its_version(predict):
    assert "format version 3, but voxmill" in refusal(predict, with_word(8, 3))


def test_a_cut_lengthened_or_altered_model_is_refused(predict):
    places = [*range(FIRST_TREE + 60), *range(FIRST_TREE + 60, len(MODEL), 97), len(MODEL) - 1]
    for at in places:
        refusal(predict, MODEL[:at])
        refusal(predict, MODEL[:at] + bytes([MODEL[at] ^ 1 << at % 8]) + MODEL[at + 1 :])
    assert "follows its end" in refusal(predict, MODEL + b"\0")
    assert "checksum" in refusal(predict, MODEL[:-1] + bytes([MODEL[-1] ^ 1]))


def test_a_right_checksum_does_not_excuse_impossible_contents(predict):
    root = FIRST_TREE + 4
    for offset, word in ((root, 999), (root + 8, 0), (root + 8, 2**32 - 1)):
        assert "a tree leads nowhere" in refusal(predict, with_word(offset, word))
    assert "ends too early" in refusal(predict, with_word(FIRST_TREE, 2**32 - 1))
    assert "not for its features" in refusal(predict, with_word(HEAD.size - 16, 32))
    assert "out of order" in refusal(predict, with_word(HEAD.size, 2))
    assert "cell-size is '0'" in refusal(predict, sealed(MODEL[:-4].replace(b"cell-size\x004", b"cell-size\x000")), 2)


def test_no_word_of_a_model_can_crash_it(predict):
    accepted = 0
    for offset in range(8, FIRST_TREE + 80, 4):
        for word in (0, 1, 101, 2**31, 2**32 - 1):
            with contextlib.suppress(VoxmillError):
                accepted += predict(with_word(offset, word)).read().all()
    assert accepted > 20
