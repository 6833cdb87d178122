"""Times tiny calls of `cute_layouts` in turns with NumPy's and PyTorch's, to show what a call costs on the host."""

import importlib.util
import random
import statistics
import time
from collections.abc import Callable

import cute_layouts as cute
import numpy as np

ROUNDS = 101
# So few that a GPU's queue never fills, which would make the host wait.
CALLS = 200


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object], wait: Callable[[], None]) -> None:
    times: dict[Callable[[], object], list[float]] = {ours: [], peer: []}
    for _ in range(ROUNDS):
        for call in random.sample(list(times), len(times)):
            call()
            wait()
            start = time.perf_counter()
            for _ in range(CALLS):
                call()
            times[call].append(1e6 * (time.perf_counter() - start) / CALLS)
    our_time, peers_time = statistics.median(times[ours]), statistics.median(times[peer])
    print(f"| {name} | {our_time:.2f} | {peers_time:.2f} | {our_time - peers_time:+.2f} |", flush=True)


def with_numpy(dtype: str) -> None:
    a, b, out = (np.arange(16).reshape(4, 4).astype(dtype) for _ in range(3))
    np.testing.assert_array_equal(cute.matmul(a, b), a @ b)
    compare(f"NumPy, {dtype} 4x4", lambda: cute.matmul(a, b), lambda: np.matmul(a, b), lambda: None)
    compare("The same with `out`", lambda: cute.matmul(a, b, out), lambda: np.matmul(a, b, out), lambda: None)


def with_pytorch(device: str, dtype: str, size: int) -> None:
    import torch

    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    a, b, out = (torch.randint(2, (size, size), device=device).to(getattr(torch, dtype)) for _ in range(3))
    torch.testing.assert_close(cute.matmul(a, b), a @ b, rtol=0, atol=0)
    compare(f"PyTorch on {device}, {dtype} {size}x{size}", lambda: cute.matmul(a, b), lambda: torch.matmul(a, b), wait)
    compare("The same with `out`", lambda: cute.matmul(a, b, out), lambda: torch.matmul(a, b, out=out), wait)
    if device == "cuda":
        q = a[None, None]
        attend = torch.nn.functional.scaled_dot_product_attention
        torch.testing.assert_close(cute.attention(q, q, q), attend(q, q, q), rtol=0.02, atol=0.02)
        compare("Attention on that matrix", lambda: cute.attention(q, q, q), lambda: attend(q, q, q), wait)


def main() -> None:
    print("| Call | Ours, us | The library's own, us | Difference |\n|---|---|---|---|")
    with_numpy("float64")
    with_numpy("float32")
    if importlib.util.find_spec("torch"):
        import torch

        with_pytorch("cpu", "float32", 4)
        if torch.cuda.is_available():
            with_pytorch("cuda", "float32", 4)
            with_pytorch("cuda", "bfloat16", 64)


if __name__ == "__main__":
    main()
