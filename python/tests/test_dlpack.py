"""Borrowing arrays: what DLPack allows, what it does not, and outputs that cannot be written."""

import ctypes.util
import re
import sys
import weakref

import numpy as np
import pytest
from arrays import Described, Unversioned
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import cute_layouts as cute

MEMORY = np.arange(8, dtype=np.float32)
IDENTITY = np.eye(2, dtype=np.float32)
READ_ONLY = 1
IS_COPIED = 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, [[0, 1], [2, 3]]),
        ({"byte_offset": 12}, [[3, 4], [5, 6]]),
        ({"byte_offset": 28, "strides": (-1, -3)}, [[7, 4], [6, 3]]),
        ({"strides": (0, 5), "flags": READ_ONLY | IS_COPIED}, [[0, 5], [0, 5]]),
        ({"minor": 99, "device_type": 3}, [[0, 1], [2, 3]]),
    ],
)
def test_a_tensor_is_read_as_its_fields_say(fields, expected):
    b = Described(MEMORY, (2, 2), **fields)
    assert_array_equal(cute.matmul(IDENTITY, b), expected)
    assert b.stream is None


def test_an_empty_tensor_needs_no_memory():
    assert_array_equal(cute.matmul(np.ones((2, 0), np.float32), Described(MEMORY, (0, 3), data=None)), np.zeros((2, 3)))


@pytest.mark.parametrize(
    ("fields", "kind", "message"),
    [
        ({"major": 2}, BufferError, "`b` has DLPack 2.0"),
        ({"device_type": 10}, BufferError, "`b` is on DLPack's device (10, 0)"),
        ({"device_type": 2, "device_id": 1}, ValueError, "`a` is on the CPU and `b` on cuda:1"),
        ({"lanes": 4}, TypeError, "vectors of 4 lanes"),
        ({"code": 12, "bits": 8}, TypeError, "DLPack's type 12 of 8 bits"),
        ({"data": None, "byte_offset": 4}, ValueError, "has elements, but no memory"),
        ({"byte_offset": 2}, ValueError, "is not aligned for float32"),
        ({"ndim": -1}, ValueError, "has no shape"),
        ({"shape": (2, -2)}, ValueError, "a negative extent"),
        ({"shape": (1,) * 65}, ValueError, "the limit is 64"),
        ({"shape": (2**40, 2**40)}, ValueError, "cannot fit in memory"),
        ({"strides": (2**62, 1)}, ValueError, "cannot fit in memory"),
        ({"strides": (-(2**60), 1)}, ValueError, "cannot fit in memory"),
    ],
)
def test_a_tensor_that_cannot_be_read_is_refused(fields, kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        cute.matmul(IDENTITY, Described(MEMORY, **{"shape": (2, 2)} | fields))


@pytest.mark.skipif(ctypes.util.find_library("cuda") is not None, reason="there is a driver")
def test_without_a_driver_a_gpus_tensor_gets_advice():
    x = Described(MEMORY, (2, 2), device_type=2)
    with pytest.raises(RuntimeError, match="the NVIDIA driver .* was not found"):
        cute.matmul(x, x)
    assert x.stream == 1


def test_an_old_library_gets_its_own_kind_of_result():
    result = cute.matmul(Unversioned(2 * IDENTITY), Unversioned(MEMORY.reshape(2, 4)))
    assert type(result) is Unversioned
    assert_array_equal(result.array, 2 * MEMORY.reshape(2, 4))


def test_a_library_that_cannot_adopt_a_result_needs_out():
    a, memory = Described(MEMORY, (2, 2)), np.zeros(5, np.float32)
    with pytest.raises(TypeError, match="give `out`"):
        cute.matmul(a, IDENTITY)
    out = Described(memory, (2, 2), byte_offset=4)
    assert cute.matmul(a, IDENTITY, out) is out
    assert_array_equal(memory, [0, 0, 1, 2, 3])


def test_a_call_keeps_no_array():
    a, out = IDENTITY.copy(), IDENTITY.copy()
    before = sys.getrefcount(a), sys.getrefcount(out)
    cute.matmul(a, a, out, bias=a)
    with pytest.raises(ValueError, match="overlaps"):
        cute.matmul(a, out, out)
    assert (sys.getrefcount(a), sys.getrefcount(out)) == before
    result = weakref.ref(cute.matmul(a, a))
    assert result() is None


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda x: as_strided(x, writeable=False), "`out` is read-only"),
        (lambda x: Described(x, (2, 2), flags=IS_COPIED), "exported as a copy"),
        (Unversioned, "`out` may be read-only"),
        (lambda x: as_strided(x, strides=(0, 4)), "overlap or interleave"),
        (lambda x: as_strided(x, strides=(4, 4)), "overlap or interleave"),
    ],
)
def test_an_out_that_cannot_be_written_is_refused(wrap, message):
    memory = np.full((2, 2), 7, np.float32)
    for call in [
        lambda out: cute.matmul(IDENTITY, IDENTITY, out),
        lambda out: cute.attention(*[IDENTITY] * 3, out=out),
    ]:
        with pytest.raises(ValueError, match=message):
            call(wrap(memory))
    assert_array_equal(memory, 7)


@pytest.mark.parametrize("name", ["a", "b", "bias", "residual", "a_scale", "b_scale"])
def test_out_may_overlap_no_input(name):
    out = np.full((2, 2), 7, np.float32)
    with pytest.raises(ValueError, match=f"`out` overlaps `{name}`"):
        cute.matmul(**{"a": IDENTITY, "b": IDENTITY, "out": out, name: out[::-1]})
    assert_array_equal(out, 7)


def test_an_overlap_is_found_exactly_where_numpy_finds_one():
    rng = np.random.default_rng(0)
    memory = np.zeros((12, 12), np.float32)

    def block(matrix):
        steps = rng.choice([1, 2, 3, -1, -2], 2)
        row, column = rng.integers(4), rng.integers(4)
        part = matrix[row:, column:][:: steps[0], :: steps[1]][:3, :3]
        return part.T if rng.integers(2) else part

    refusals = 0
    for _ in range(1000):
        a, out = block(memory.view([np.float32, np.float16][rng.integers(2)])), block(memory)
        if np.shares_memory(a, out):
            refusals += 1
            with pytest.raises(ValueError, match="`out` overlaps `a`"):
                cute.matmul(a, np.eye(3, dtype=np.float32), out)
        else:
            a[...] = rng.integers(9, size=(3, 3))
            assert_array_equal(cute.matmul(a, np.eye(3, dtype=np.float32), out), a)
    assert 200 < refusals < 800


def test_blocks_of_a_large_matrix_are_told_apart():
    matrix = np.zeros((300_000, 4), np.float32)
    matrix[:, :2] = 1
    cute.matmul(matrix[:, :2], IDENTITY, matrix[:, 2:])
    assert matrix.all()


def test_an_overlap_that_takes_too_long_to_rule_out_is_refused():
    column = np.full((2_000_000, 1), 7, np.float32)
    with pytest.raises(ValueError, match="`out` may overlap `a`"):
        cute.matmul(column[:1_000_000:2], 2 * IDENTITY[:1, :1], column[1::4])
    assert_array_equal(column, 7)
