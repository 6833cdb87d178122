"""`attention` against its definition."""

import re

import numpy as np
import pytest
from arrays import broadcastable, scrambled
from numpy.testing import assert_allclose, assert_array_equal

import cute_layouts as cute


def reference(query, key, value, attn_mask=None, is_causal=False, scale=None):
    scores = query.astype(np.float64) @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    scores = np.broadcast_to(scores, np.broadcast_shapes(scores.shape[:-2], value.shape[:-2]) + scores.shape[-2:])
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores)
    return weights @ value / np.maximum(weights.sum(-1, keepdims=True), 1e-300)


def test_shapes_strides_and_masks_follow_pytorch():
    rng = np.random.default_rng(0)
    for _ in range(120):
        batch = tuple(rng.integers(1, 4, rng.integers(4)))
        queries, keys = rng.choice([0, 1, 3, 20], 2, p=[0.05, 0.25, 0.4, 0.3])
        features, value_features = rng.integers(1, 9, 2)
        matrices = [(queries, features), (keys, features), (keys, value_features)]
        q, k, v = (scrambled(rng, (*broadcastable(rng, batch), *matrix)) for matrix in matrices)
        options = {"is_causal": bool(rng.integers(2)), "scale": [None, 0.1][rng.integers(2)]}
        shape = reference(q, k, v).shape
        if mask_type := [None, bool, np.float32, np.float16][rng.integers(4)]:
            options["attn_mask"] = scrambled(rng, broadcastable(rng, (*shape[:-1], keys)), mask_type)
        out = scrambled(rng, shape)
        assert cute.attention(q, k, v, out=out, **options) is out
        assert_allclose(out, reference(q, k, v, **options), atol=1e-4)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float16, 1e-2)])
@pytest.mark.parametrize("queries", [1, 40])
def test_neighbouring_heads_share_their_keys(dtype, tolerance, queries):
    rng = np.random.default_rng(1)
    q, (k, v) = scrambled(rng, (2, 6, queries, 8), dtype), scrambled(rng, (2, 2, 2, 50, 8), dtype)
    result = cute.attention(query=q, key=k, value=v, enable_gqa=True)
    assert (type(result), result.dtype) == (np.ndarray, dtype)
    assert_allclose(result, reference(q, k.repeat(3, 1), v.repeat(3, 1)), atol=tolerance)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({"query": ones(8)}, ValueError, "each needs positions and features"),
        ({"key": ones(2, 4, 3, 7)}, ValueError, "a query and a key need as many features"),
        ({"value": ones(2, 4, 5, 8)}, ValueError, "each key needs a value"),
        ({"value": ones(2, 2, 3, 8)}, ValueError, "`key` and `value` need as many heads"),
        ({"key": ones(2, 2, 3, 8), "value": ones(2, 2, 3, 8)}, ValueError, "give `enable_gqa=True`"),
        ({"key": ones(3, 3, 8), "value": ones(3, 3, 8), "enable_gqa": True}, ValueError, "cannot share 3 of keys"),
        ({"key": ones(3, 4, 3, 8)}, ValueError, "their batches do not broadcast"),
        ({"query": ones(2, 4, 3, 300), "key": ones(3, 300)}, ValueError, "head sizes from 1 to 256, not 300"),
        ({"key": np.ones((3, 8))}, TypeError, "hold float32, float64 and float32"),
        ({"attn_mask": ones(3, 4)}, ValueError, "does not broadcast to (2, 4, 3, 3), that of the scores"),
        ({"attn_mask": np.ones(3, np.uint8)}, TypeError, "`attn_mask` holds uint8"),
        ({"attn_mask": True}, TypeError, "`attn_mask` must be an array"),
        ({"dropout_p": 0.1}, ValueError, "there is no dropout"),
        ({"scale": np.nan}, ValueError, "must be finite"),
        ({"value": ones(3, 4)}, ValueError, "`out` has the shape (2, 4, 3, 8), but the result has (2, 4, 3, 4)"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(changes, kind, message):
    x, out = ones(2, 4, 3, 8), 7 * ones(2, 4, 3, 8)
    with pytest.raises(kind, match=re.escape(message)):
        cute.attention(**{"query": x, "key": x, "value": x, "out": out} | changes)
    assert_array_equal(out, 7)
