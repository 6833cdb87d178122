"""PyTorch's tensors on the CPU and on a GPU. A test is skipped if its library or its device is missing."""

import threading

import numpy as np
import pytest

import cute_layouts as cute

torch = pytest.importorskip("torch")
F = torch.nn.functional
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
# Long enough that a kernel on the wrong stream would run first.
SLEEP_CYCLES = 100_000_000


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=needs_gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def small(*shape, dtype=torch.bfloat16, device="cuda"):
    """Integers whose products in these tests are exact in every type."""
    return torch.randint(-2, 3, shape, device=device).to(dtype)


def assert_same(result, expected):
    torch.testing.assert_close(result.double(), expected.double(), rtol=0, atol=0)


class Foreign:
    """A tensor as an unknown library would offer it."""

    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __array_namespace__(self):
        return torch


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64], ids=str)
def test_a_product_is_a_tensor_of_the_same_type(device, dtype):
    a, b = small(70, 48, dtype=dtype, device=device), small(48, 40, dtype=dtype, device=device)
    result = cute.matmul(a, b)
    assert (type(result), result.dtype, result.device) == (torch.Tensor, dtype, a.device)
    assert_same(result, a.double() @ b.double())


@pytest.mark.parametrize(
    ("a_shape", "b_shape"),
    [
        ((16,), (16,)),
        ((16,), (3, 16, 8)),
        ((3, 8, 16), (16,)),
        ((2, 3, 8, 16), (16, 24)),
        ((2, 1, 8, 16), (3, 16, 24)),
        ((8, 0), (0, 8)),
        ((0, 8), (8, 8)),
    ],
    ids=str,
)
def test_vectors_and_batches(device, a_shape, b_shape):
    a, b = small(*a_shape, device=device), small(*b_shape, device=device)
    assert_same(cute.matmul(a, b), a.double() @ b.double())


def test_any_strides_and_nothing_outside_out_is_written(device):
    a, b = small(41, 67, device=device)[1:, 1::2], small(1, 33, device=device).expand(21, 33).T
    whole = torch.full((42, 45), 7, dtype=torch.bfloat16, device=device)
    expected = whole.clone()
    expected[1:41, 3::2] = a.float() @ b.float()
    cute.matmul(a, b, out=whole[1:41, 3::2])
    assert_same(whole, expected)


def test_the_epilogue(device):
    a, b, bias = small(2, 24, 16, device=device), small(40, 16, device=device).T, small(40, device=device)
    residual, out = small(24, 40, dtype=torch.float16, device=device), small(2, 24, 40, device=device).float()
    expected = (2 * a.double() @ b.double() - out + bias).relu() + residual
    assert cute.matmul(a, b, out, alpha=2, beta=-1, bias=bias, activation="relu", residual=residual) is out
    assert_same(out, expected)


def test_a_gate(device):
    a, b = small(24, 16, device=device), small(64, 16, device=device).T
    gate, value = (a.double() @ b.double()).chunk(2, -1)
    result = cute.matmul(a, b, gated=True, activation="silu", out_dtype=torch.float32)
    torch.testing.assert_close(result.double(), F.silu(gate) * value, rtol=1e-4, atol=1e-4)


def test_bytes_and_their_scales(device):
    a, b = small(24, 32, dtype=torch.int8, device=device), small(40, 32, dtype=torch.int8, device=device).T
    a_scale, b_scale = small(24, 1, device=device).float(), small(40, device=device).float()
    assert cute.matmul(a, b).dtype == torch.int32
    assert_same(cute.matmul(a, b), a.double() @ b.double())
    assert_same(cute.matmul(a, b, a_scale=a_scale, b_scale=b_scale), a.double() @ b.double() * a_scale * b_scale)


@pytest.mark.parametrize(
    ("queries", "keys", "key_heads", "options"),
    [
        (70, 70, 4, {}),
        (50, 90, 4, {"is_causal": True, "scale": 0.2}),
        (1, 3000, 2, {"enable_gqa": True}),
        (40, 60, 4, {"attn_mask": torch.bool}),
        (40, 60, 4, {"attn_mask": torch.bfloat16}),
    ],
    ids=str,
)
def test_attention_is_pytorchs(device, queries, keys, key_heads, options):
    q = torch.randn(2, queries, 4, 64, dtype=torch.bfloat16, device=device).transpose(1, 2)
    k, v = torch.randn(2, 2, key_heads, keys, 64, dtype=torch.bfloat16, device=device)
    exact_options = dict(options)
    if "attn_mask" in options:
        mask = small(2, 1, queries, keys, dtype=options["attn_mask"], device=device)
        options, exact_options = {"attn_mask": mask}, {"attn_mask": mask if mask.dtype == torch.bool else mask.double()}
    result = cute.attention(q, k, v, **options)
    assert result.dtype == torch.bfloat16
    expected = F.scaled_dot_product_attention(q.double(), k.double(), v.double(), **exact_options)
    torch.testing.assert_close(result.double(), expected, rtol=0.01, atol=0.01)


def test_an_unknown_library_gets_its_own_kind_of_result(device):
    a, b = small(70, 48, device=device), small(48, 40, device=device)
    assert_same(cute.matmul(Foreign(a), Foreign(b)), a.double() @ b.double())
    assert_same(cute.matmul(a, Foreign(b)), a.double() @ b.double())


def test_a_gradient_is_never_dropped_in_silence(device):
    a, weights = small(70, 48, device=device), torch.nn.Parameter(small(48, 40, device=device))
    with pytest.raises(BufferError, match="`b` cannot be shared: it requires a gradient"):
        cute.matmul(a, weights)
    with torch.inference_mode():
        assert_same(cute.matmul(a, weights, out=a.new_empty(70, 40)), a.double() @ weights.double())


def test_a_tangent_is_never_dropped_in_silence():
    ones = torch.ones(2, 2)
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(ones.clone(), ones)
        with pytest.raises(BufferError, match="`a` cannot be shared: it has a tangent"):
            cute.matmul(dual, ones)
        assert_same(cute.matmul(dual.detach(), ones), 2 * ones)


def test_autograd_learns_that_out_was_written():
    x, saved = torch.ones(2, 2, requires_grad=True), torch.ones(2, 2)
    loss = (x * saved).sum()
    cute.matmul(torch.ones(2, 2), torch.ones(2, 2), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_whose_memory_is_not_their_values_are_refused():
    ones = torch.ones(2, 2)
    with pytest.raises(BufferError, match="resolve_conj"):
        cute.matmul(torch.complex(ones, ones), torch.complex(ones, ones).mH)
    with pytest.raises(BufferError, match="resolve_neg"):
        cute.matmul(torch.complex(ones, ones).conj().imag, ones)
    for odd in [ones.to_sparse(), ones.to("meta")]:
        with pytest.raises(BufferError, match="`b`"):
            cute.matmul(ones, odd)


def test_a_view_without_memory_is_refused():
    ones, freed = torch.ones(2, 2), torch.ones(400, 2)
    view = freed[100:102]
    freed.untyped_storage().resize_(0)
    for call in [
        lambda: cute.matmul(view, ones),
        lambda: cute.matmul(ones, ones, out=view),
        lambda: torch.func.functionalize(lambda x: cute.matmul(ones, x[2:]))(torch.ones(4, 2)),
    ]:
        with pytest.raises(BufferError, match="it has no memory"):
            call()
    assert cute.matmul(torch.ones(4, 2)[4:], ones).shape == (0, 2)


def test_a_new_result_may_not_be_an_input():
    class Reused(torch.Tensor):
        def new_empty(self, shape, dtype):
            return self

    a = torch.eye(2).as_subclass(Reused)
    with pytest.raises(ValueError, match="`out` overlaps `a`"):
        cute.matmul(a, torch.ones(2, 2))
    assert a.tolist() == [[1, 0], [0, 1]]


def test_a_subclass_cannot_pass_off_a_negated_view_as_a_new_result():
    class Negating(torch.Tensor):
        def new_empty(self, *shape, **options):
            return torch.empty(2, 2)._neg_view()

    with pytest.raises(BufferError, match="negatives"):
        cute.matmul(torch.eye(2).as_subclass(Negating), torch.ones(2, 2))


def test_the_first_array_decides_the_kind_of_the_result():
    assert type(cute.matmul(torch.ones(2, 2), np.ones((2, 2), np.float32))) is torch.Tensor
    assert type(cute.matmul(np.ones((2, 2), np.float32), torch.ones(2, 2))) is np.ndarray


def test_packed_weights_of_bfloat16():
    a, b = small(5, 48, dtype=torch.float32, device="cpu"), small(48, 40, device="cpu")
    assert_same(cute.matmul(a, cute.Packed(b)), a @ b.float())
    assert cute.matmul(a.bfloat16(), cute.Quantised(b)).dtype == torch.bfloat16


@needs_gpu
def test_float8_with_scales():
    a, b = small(32, 64, dtype=torch.float8_e4m3fn), small(48, 64, dtype=torch.float8_e4m3fn).T
    result = cute.matmul(a, b, a_scale=torch.tensor(0.5, device="cuda"))
    assert result.dtype == torch.bfloat16
    assert_same(result, a.double() @ b.double() / 2)


@needs_gpu
def test_tf32_is_used_only_on_request():
    a, b = torch.full((70, 48), 1 + 2**-16, device="cuda"), torch.ones(48, 40, device="cuda")
    assert_same(cute.matmul(a, b), a.double() @ b.double())
    assert_same(cute.matmul(a, b, allow_tf32=True), torch.full((70, 40), 48, device="cuda"))


@needs_gpu
@pytest.mark.parametrize("wrap", [lambda tensor: tensor, Foreign], ids=["pytorch", "unknown"])
def test_a_call_follows_the_current_stream(wrap):
    source, b = small(70, 48), small(48, 40)
    a = torch.zeros_like(source)
    cute.matmul(a, b)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(SLEEP_CYCLES)
        a.copy_(source)
        result = cute.matmul(wrap(a), wrap(b)).clone()
        assert wrap is Foreign or not stream.query(), "the call waited for the GPU"
    torch.cuda.synchronize()
    assert_same(result, source.double() @ b.double())


@needs_gpu
def test_a_graph_captures_calls_that_need_a_workspace():
    a, b = small(40, 33), small(33, 21)
    q, k = (
        torch.randn(2, heads, length, 64, dtype=torch.bfloat16, device="cuda") for heads, length in [(4, 1), (2, 3000)]
    )

    def step():
        return cute.matmul(a, b), cute.attention(q, k, k, enable_gqa=True)

    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = step()
    a.neg_()
    q.neg_()
    graph.replay()
    for replayed, direct in zip(captured, step(), strict=True):
        assert_same(replayed, direct)
    assert_same(captured[0], a.double() @ b.double())


@needs_gpu
def test_a_new_thread_can_call():
    a, b, out = small(70, 48), small(48, 40), small(70, 40)
    thread = threading.Thread(target=cute.matmul, args=(a, b, out))
    thread.start()
    thread.join()
    assert_same(out, a.double() @ b.double())


@needs_gpu
def test_pinned_memory_is_the_cpus():
    a = small(4, 4, device="cpu")
    assert_same(cute.matmul(a.pin_memory(), a), a.double() @ a.double())


@needs_gpu
def test_refusals_on_a_gpu_change_nothing():
    a, out = small(8, 8), small(8, 8)
    before = out.clone()
    with pytest.raises(ValueError, match="`a` is on cuda:0 and `b` on the CPU"):
        cute.matmul(a, a.cpu(), out)
    with pytest.raises(ValueError, match="`out` overlaps `b`"):
        cute.matmul(a, out.T, out)
    with pytest.raises(TypeError, match="cuda:0 cannot multiply bfloat16 by float32"):
        cute.matmul(a, a.float(), out)
    with pytest.raises(ValueError, match="only for the CPU"):
        cute.matmul(a, cute.Packed(a.cpu()), out)
    with pytest.raises(ValueError, match="only for the CPU"):
        cute.Packed(a)
    with pytest.raises(ValueError, match="beta must be 0"):
        cute.matmul(a, small(8, 16), out, gated=True, beta=1)
    assert_same(out, before)
