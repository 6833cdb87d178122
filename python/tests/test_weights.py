"""Packed and quantised weights."""

import numpy as np
import pytest
from arrays import scrambled
from numpy.testing import assert_allclose, assert_array_equal

import cute_layouts as cute


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.int8, np.uint8])
@pytest.mark.parametrize("a_shape", [(19,), (5, 19), (2, 3, 5, 19)])
def test_packed_weights_give_the_product_of_the_matrix(dtype, a_shape):
    rng = np.random.default_rng(0)
    a, b = scrambled(rng, a_shape, dtype), scrambled(rng, (19, 70), dtype)
    packed, expected = cute.Packed(b), a.astype(np.float64) @ b
    b[...] = 0
    assert packed.shape == (19, 70)
    assert_array_equal(cute.matmul(a, packed), expected)
    gate, value = np.split(expected, 2, axis=-1)
    out_dtype = np.promote_types(dtype, np.float32)
    assert_array_equal(cute.matmul(a, packed, gated=True, out_dtype=out_dtype), gate * value)


@pytest.mark.parametrize(
    ("scheme", "group_size", "steps"),
    [("int8", None, 255), ("int4", 32, 15), ("q8_0", None, 254), ("q4_0", None, 14.9)],
)
def test_quantised_weights_are_near_the_matrix(scheme, group_size, steps):
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 3, 64), np.float32), rng.standard_normal((10, 64), np.float32).T
    fine, coarse = (cute.Quantised(b, scheme, group_size=group_size, a_bits=bits) for bits in (16, 8))
    stored = fine.dequantise(np.empty_like(b))
    assert 0 < abs(stored - b).max() <= abs(b).max() / steps
    assert_allclose(cute.matmul(a, fine, bias=b[0]), a @ stored + b[0], atol=2e-3)
    assert 2e-3 < abs(cute.matmul(a, coarse) - a @ stored).max() < 0.3
    assert cute.matmul(a.astype(np.float16), fine).dtype == np.float16


def test_integers_and_gguf_are_taken_exactly():
    integers, scales = np.arange(-32, 32, dtype=np.int8).reshape(2, 32), np.array([0.5, 2], np.float16)
    data = np.hstack([scales[:, None].view(np.uint8), integers.view(np.uint8)])
    for weights in [cute.Quantised.from_integers(integers.T, scales), cute.Quantised.from_gguf(data, (32, 2), "q8_0")]:
        assert weights.shape == (32, 2)
        assert_array_equal(weights.dequantise(np.empty((32, 2), np.float32)), integers.T * scales)


ONES = np.ones((32, 2), np.float32)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: cute.Packed(ONES[0]), ValueError, "must be a matrix"),
        (lambda: cute.Packed(ONES > 0), TypeError, "`b` holds bool"),
        (lambda: cute.matmul(ONES, cute.Packed(ONES)), ValueError, "`a` has 2 columns, but `b` has 32 rows"),
        (lambda: cute.matmul(np.ones(32), cute.Quantised(ONES)), TypeError, "float64 by quantised weights"),
        (lambda: cute.Quantised(ONES.astype(np.float64)), TypeError, "`b` holds float64"),
        (lambda: cute.Quantised(ONES * np.inf), ValueError, "inf"),
        (lambda: cute.Quantised(ONES, "int3"), ValueError, "is not a scheme"),
        (lambda: cute.Quantised(ONES, group_size=5), ValueError, "multiple of 32"),
        (lambda: cute.Quantised(ONES, group_size=-32), ValueError, "`group_size` gives -32"),
        (lambda: cute.Quantised.from_gguf(np.zeros(0, np.uint8), (0, -1), "q8_0"), ValueError, "`shape` gives -1"),
        (lambda: cute.Quantised.from_gguf(np.zeros(0, np.uint8), (0, 2**63), "q8_0"), OverflowError, None),
        (lambda: cute.Quantised(ONES, "q4_0", group_size=64), ValueError, "has groups of 32"),
        (lambda: cute.Quantised(ONES, a_bits=4), ValueError, "must be 8 or 16"),
        (lambda: cute.Quantised(ONES).dequantise(ONES.T.copy()), ValueError, "32x2"),
        (lambda: cute.Quantised(ONES).dequantise(np.broadcast_to(ONES, (32, 2))), ValueError, "read-only"),
        (lambda: cute.Quantised.from_integers(ONES, ONES[0]), TypeError, "must hold int8"),
        (lambda: cute.Quantised.from_gguf(np.zeros(33, np.uint8), (32, 1), "q8_0"), ValueError, "33"),
        (lambda: cute.Quantised.from_gguf(np.zeros(68, np.uint8)[::2], (32, 1), "q8_0"), ValueError, "contiguous"),
    ],
)
def test_refusals(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
