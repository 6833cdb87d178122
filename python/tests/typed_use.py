"""mypy checks this file against the installed stubs. It is not run."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray

import cute_layouts as cute


def use(x: NDArray[np.float32], out: NDArray[np.float16]) -> None:
    assert_type(cute.matmul(x, cute.Packed(x), activation="relu"), NDArray[np.float32])
    assert_type(cute.matmul(x, cute.Quantised(x, "q4_0"), out), NDArray[np.float16])
    assert_type(cute.attention(x, x, x, is_causal=True), NDArray[np.float32])
    # Strict mypy reports an `ignore` that hides nothing, so these must be errors.
    cute.matmul(x, [1.0])  # type: ignore[call-overload]
    cute.matmul(x, x, activation="tanh")  # type: ignore[call-overload]
