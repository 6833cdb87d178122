"""mypy checks this file against the installed stubs. It is not run."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import cute_layouts as cute


def use_layouts(layout: cute.Layout, tile: cute.ComposedLayout, tensor: cute.Tensor, mma: cute.TiledMma) -> None:
    assert_type(cute.zipped_divide(layout, (4, None)), cute.Layout)
    assert_type(cute.slice_(tile, (None, 0)), cute.ComposedLayout)
    assert_type(cute.group_modes(tensor, 0, 2), cute.Tensor)
    assert_type(cute.size(mma) + cute.size(layout, mode=[0]) + cute.Float16.width, int)
    assert_type(cute.owner(mma, operand="C", element=(1, 2)), cute.ElementOwners)
    assert_type(cute.owner(mma.get_slice(3).partition_A(tensor)), cute.ThreadValues)
    cute.local_tile(layout, (4, 8), (0, 0))  # type: ignore[arg-type]
    cute.make_layout((4.0, 2))  # type: ignore[arg-type]


@cute.jit
def twice(extent: cute.Constexpr[int]) -> int:
    return 2 * extent


assert_type(twice(cute.Int32(2)), int)


def use(x: NDArray[np.float32], out: NDArray[np.float16]) -> None:
    assert_type(cute.matmul(x, cute.Packed(x), activation="relu"), NDArray[np.float32])
    assert_type(cute.matmul(x, cute.Quantised(x, "q4_0"), out), NDArray[np.float16])
    assert_type(cute.attention(x, x, x, is_causal=True), NDArray[np.float32])
    # Strict mypy reports an `ignore` that hides nothing, so these must be errors.
    cute.matmul(x, [1.0])  # type: ignore[call-overload]
    cute.matmul(x, x, activation="tanh")  # type: ignore[call-overload]
