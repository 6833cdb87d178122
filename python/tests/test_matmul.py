"""`matmul` against NumPy."""

import math
import re
import sys
import threading

import numpy as np
import pytest
from arrays import broadcastable, scrambled
from numpy.testing import assert_allclose, assert_array_equal

import cute_layouts as cute

ONES = np.ones((2, 2), np.float32)


def random_shapes(rng):
    """Those of two factors, of which either may be a vector."""
    batch = tuple(rng.choice([1, 2, 3], rng.integers(4)))
    m, n, k = rng.choice([0, 1, 2, 5, 17], 3, p=[0.04, 0.2, 0.2, 0.36, 0.2])
    a = (k,) if rng.random() < 0.15 else (*broadcastable(rng, batch), m, k)
    b = (k,) if rng.random() < 0.15 else (*broadcastable(rng, batch), k, n)
    return a, b


@pytest.mark.parametrize("is_contiguous", [False, True])
def test_shapes_strides_and_addends_follow_numpy(is_contiguous):
    rng = np.random.default_rng(0)

    def array(shape):
        values = scrambled(rng, shape)
        return values.copy() if is_contiguous else values

    for _ in range(400):
        a, b = map(array, random_shapes(rng))
        assert_array_equal(cute.matmul(a, b), a @ b, strict=True)
        shape = (a @ b).shape
        bias, residual, out = array(broadcastable(rng, shape)), array(broadcastable(rng, shape)), array(shape)
        expected = np.maximum(2 * (a @ b) - out + bias, 0) + residual
        assert cute.matmul(a, b, out, alpha=2, beta=-1, bias=bias, activation="relu", residual=residual) is out
        assert_array_equal(out, expected)


@pytest.mark.parametrize("is_contiguous", [False, True])
def test_scales_and_gates_broadcast(is_contiguous):
    rng = np.random.default_rng(1)

    def array(shape, dtype=np.float32):
        values = scrambled(rng, shape, dtype)
        return values.copy() if is_contiguous else values

    for _ in range(150):
        batch = tuple(rng.integers(1, 4, rng.integers(3)))
        m, n, k = rng.integers(1, 6, 3)
        a, b = array((*batch, m, k), np.int8), array((*broadcastable(rng, batch), k, 2 * n), np.uint8)
        a_scale, b_scale = array(broadcastable(rng, (*batch, m, 1))), array(broadcastable(rng, (*batch, 1, 2 * n)))
        product, bias = a.astype(np.float32) @ b, array((2 * n,))
        assert_array_equal(cute.matmul(a, b, a_scale=a_scale), product * a_scale, strict=True)
        gate, value = np.split(product * a_scale * b_scale + bias, 2, axis=-1)
        result = cute.matmul(a, b, a_scale=a_scale, b_scale=b_scale, bias=bias, gated=True, activation="relu")
        assert_array_equal(result, np.maximum(gate, 0) * value)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers(dtype):
    rng = np.random.default_rng(2)

    def array(shape):
        values = scrambled(rng, shape, dtype)
        values.imag = scrambled(rng, shape)
        return values

    for _ in range(60):
        a, b = map(array, random_shapes(rng))
        bias = array(broadcastable(rng, (a @ b).shape))
        assert_array_equal(cute.matmul(a, b, alpha=2, bias=bias), 2 * (a @ b) + bias, strict=True)
    # These are aligned only as their parts are.
    x = np.arange(9, dtype=np.finfo(dtype).dtype)[1:].view(dtype).reshape(2, 2)
    assert_array_equal(cute.matmul(x, cute.Packed(x)), x @ x)
    for options in [{"gated": True}, {"b_scale": ONES[0]}]:
        with pytest.raises(TypeError, match="no scales and no gate"):
            cute.matmul(x, x, **options)
    with pytest.raises(ValueError, match="complex"):
        cute.matmul(x, x, activation="relu")
    with pytest.raises(TypeError, match="cannot multiply"):
        cute.matmul(x, x.real)


def test_two_vectors_give_a_scalar():
    result = cute.matmul(np.arange(3.0), np.arange(3.0))
    assert (type(result), result) == (np.float64, 5)


def test_a_broadcast_matrix_is_read_in_place():
    a, b = np.broadcast_to(np.arange(3.0), (4, 2, 3)), np.broadcast_to(2.0, (3, 5))
    assert_array_equal(cute.matmul(a, b), a @ b)


@pytest.mark.parametrize(
    ("a_type", "b_type", "out_dtype", "expected"),
    [
        ("float64", "float64", None, "float64"),
        ("float16", "float16", None, "float16"),
        ("float16", "float32", None, "float32"),
        ("float32", "float16", np.float16, "float16"),
        ("float16", "float16", np.dtype("float32"), "float32"),
        ("uint8", "int8", None, "int32"),
        ("int8", "int8", "float16", "float16"),
    ],
)
def test_the_type_of_the_result(a_type, b_type, out_dtype, expected):
    a, b = np.full((3, 2), 100, a_type), np.full((2, 4), 3, b_type)
    result = cute.matmul(a, b, bias=np.ones(4, expected), out_dtype=out_dtype)
    assert_array_equal(result, np.full((3, 4), 601, expected), strict=True)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("gelu", lambda x: x / 2 * (1 + math.erf(x / math.sqrt(2)))),
        ("gelu_tanh", lambda x: x / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))),
        ("silu", lambda x: x / (1 + math.exp(-x))),
    ],
)
def test_activations(name, function):
    x = np.linspace(-3, 3, 13)
    assert_allclose(cute.matmul(x[:, None], np.ones(1), activation=name), list(map(function, x)), atol=1e-12)


def test_without_beta_the_old_out_is_not_read():
    assert_array_equal(cute.matmul(ONES, ONES, np.full_like(ONES, np.nan)), 2 * ONES)


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"a": [[1.0]]}, TypeError, "`a` must be an array with a method `__dlpack__`, not a list"),
        ({"b": ONES.astype(np.int64)}, TypeError, "`b` holds int64, which no kernel takes"),
        ({"b": ONES.astype(np.float64)}, TypeError, "the CPU cannot multiply float32 by float64 into float32"),
        ({"b": ONES.astype(">f4")}, BufferError, "`b` cannot be shared"),
        ({"b": np.ma.masked_array(ONES)}, BufferError, "its mask would be ignored"),
        ({"a": ONES[0, 0, ...]}, ValueError, "not scalars"),
        ({"a": ONES[:, :1]}, ValueError, "`a` has the shape (2, 1) and `b` (2, 2): `a` has 1 columns, but `b` has 2"),
        ({"a": np.stack([ONES] * 2), "b": np.stack([ONES] * 3)}, ValueError, "their batches do not broadcast"),
        ({"a": ONES[0]}, ValueError, "`out` has the shape (2, 2), but the result has (2,)"),
        ({"out_dtype": "float16"}, TypeError, "`out` holds float32, but the result is float16"),
        ({"out_dtype": int}, TypeError, "no kernel gives the type int"),
        ({"bias": np.ones(3, np.float32)}, ValueError, "`bias` has the shape (3,), which does not broadcast to (2, 2)"),
        ({"residual": np.ones(2)}, TypeError, "`residual` holds float64, but for a result of float32 it must hold"),
        ({"a_scale": ONES[0]}, ValueError, "does not broadcast to (2, 1), which is a scale for each row of `a`"),
        ({"b_scale": np.ones(2)}, TypeError, "`b_scale` holds float64, but must hold float32"),
        ({"activation": "tanh"}, ValueError, '"tanh" is not an activation'),
        ({"gated": True, "b": ONES[:, :1]}, ValueError, "an even number of columns"),
        ({"gated": True, "b": np.ones((2, 4), np.float32), "beta": 1}, ValueError, "beta must be 0"),
        ({"beta": 1, "out": None}, ValueError, "it needs an `out`"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(changes, kind, message):
    out = np.full_like(ONES, 7)
    with pytest.raises(kind, match=re.escape(message)):
        cute.matmul(**{"a": ONES, "b": ONES, "out": out} | changes)
    assert_array_equal(out, 7)


def test_integers_refuse_what_would_be_rounded():
    a, out = ONES.astype(np.int8), np.full((2, 2), 7, np.int32)
    with pytest.raises(ValueError, match="alpha is 0.5"):
        cute.matmul(a, a, out, alpha=0.5)
    with pytest.raises(TypeError, match="cannot have scales"):
        cute.matmul(a, a, out, a_scale=ONES[:, :1])
    with pytest.raises(TypeError, match="must hold int32"):
        cute.matmul(a, a, out, bias=a)
    assert_array_equal(out, 7)


@pytest.mark.parametrize("function", ["matmul", "attention"])
def test_other_threads_run_during_a_call(function):
    x = np.ones((64, 64), np.float32)
    call = {"matmul": lambda: cute.matmul(x, x, out), "attention": lambda: cute.attention(x, x, x, out=out)}[function]
    out = np.empty_like(x)
    call()
    gate, has_run = threading.Lock(), []
    gate.acquire()
    thread = threading.Thread(target=lambda: has_run.append(gate.acquire()))
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL from this thread, so the other one runs only if a call gives it up.
    sys.setswitchinterval(1000)
    try:
        thread.start()
        gate.release()
        ran_meanwhile = any(call() is out and has_run for _ in range(20_000))
    finally:
        sys.setswitchinterval(interval)
    thread.join()
    assert ran_meanwhile
