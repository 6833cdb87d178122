"""Reproduces the headline ratios on a GPU with PyTorch alone: products against cuBLASLt, and attention against cuDNN.

It needs only `torch` and `cute_layouts`. docs/python.md has the method.
"""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cute_layouts as cute
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

GRAPH_SECONDS = 1.5e-3
# The pause lets the GPU's clock recover from its power limit.
PAUSE_SECONDS = 0.02
# Products of up to so many rows take turns among inputs of so many bytes in all, which the L2 cache cannot hold.
FEW_ROWS = 128
COLD_BYTES = 300_000_000
# A result is wrong if its error against float64 is this many times the peer's.
ERROR_LIMIT = 2.0
CHECKED_ROWS = 256
ATTENTION_TOKENS = 16384
ATTENTION_FEATURES = 2048

# Computes a case from the copy of its inputs with this number.
Contestant = Callable[[int], torch.Tensor]


@dataclass(frozen=True)
class Race:
    ours: Contestant
    peer: Contestant
    copies: int
    operations: float
    # Gives some rows of a result of the first copy. `exact` holds the same rows in float64.
    sample: Callable[[torch.Tensor], torch.Tensor]
    exact: torch.Tensor


def spread_rows(count: int) -> torch.Tensor:
    return torch.linspace(0, count - 1, min(CHECKED_ROWS, count), device="cuda").long()


@dataclass(frozen=True)
class Product:
    dtype: torch.dtype
    m: int
    n: int
    k: int
    # B is row-major in NN. In NT it is contiguous along K, as a layer's weights are.
    order: str

    def __str__(self) -> str:
        return f"{str(self.dtype).removeprefix('torch.')} {self.m}x{self.n}x{self.k} {self.order}"

    def race(self) -> Race:
        def normal(rows: int, columns: int) -> torch.Tensor:
            return torch.randn(rows, columns, dtype=self.dtype, device="cuda")

        input_bytes = (self.m + self.n) * self.k * self.dtype.itemsize
        copies = math.ceil(COLD_BYTES / input_bytes) if self.m <= FEW_ROWS else 1
        a = [normal(self.m, self.k) for _ in range(copies)]
        b = [normal(self.k, self.n) if self.order == "NN" else normal(self.n, self.k).T for _ in range(copies)]
        our_c, peers_c = normal(self.m, self.n), normal(self.m, self.n)
        rows = spread_rows(self.m)
        return Race(
            ours=lambda copy: cute.matmul(a[copy], b[copy], out=our_c),
            peer=lambda copy: torch.matmul(a[copy], b[copy], out=peers_c),
            copies=copies,
            operations=2 * self.m * self.n * self.k,
            sample=lambda c: c[rows],
            exact=a[0][rows].double() @ b[0].double(),
        )


@dataclass(frozen=True)
class Attention:
    head_size: int
    length: int
    is_causal: bool

    def __str__(self) -> str:
        return f"d {self.head_size}, length {self.length}, {'causal' if self.is_causal else 'full'}"

    def race(self) -> Race:
        # In memory, positions come before heads.
        shape = (ATTENTION_TOKENS // self.length, self.length, ATTENTION_FEATURES // self.head_size, self.head_size)
        q, k, v, out = (torch.randn(shape, dtype=torch.bfloat16, device="cuda").transpose(1, 2) for _ in range(4))

        def peer(_: int) -> torch.Tensor:
            with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
                return scaled_dot_product_attention(q, k, v, is_causal=self.is_causal)

        rows = spread_rows(self.length)
        scores = q[-1, -1, rows].double() @ k[-1, -1].double().T / math.sqrt(self.head_size)
        if self.is_causal:
            scores.masked_fill_(torch.arange(self.length, device="cuda") > rows[:, None], -math.inf)
        return Race(
            ours=lambda _: cute.attention(q, k, v, is_causal=self.is_causal, out=out),
            peer=peer,
            copies=1,
            operations=4 * ATTENTION_TOKENS * ATTENTION_FEATURES * self.length / (2 if self.is_causal else 1),
            sample=lambda result: result[-1, -1, rows],
            exact=scores.softmax(-1) @ v[-1, -1].double(),
        )


def products() -> list[Product]:
    """The 35 shapes of the headline: squares, the layers of Llama 3 8B, and two with a short K."""
    bf16, f16 = torch.bfloat16, torch.float16
    cases = [Product(bf16, size, size, size, "NN") for size in (512, 1024, 1536, 2048, 3072, 4096, 5120, 6144, 8192)]
    cases += [Product(f16, size, size, size, "NN") for size in (1024, 3072, 4096, 8192)]
    layers = [(6144, 4096), (4096, 4096), (14336, 4096), (4096, 14336)]
    for tokens, layer_in_f16 in [(1, 3), (16, 2), (128, 1), (1024, 0), (4096, 3)]:
        cases += [Product(f16 if at == layer_in_f16 else bf16, tokens, n, k, "NT") for at, (n, k) in enumerate(layers)]
    return [*cases, Product(bf16, 4096, 4096, 512, "NN"), Product(f16, 8192, 8192, 512, "NT")]


def attentions() -> list[Attention]:
    return [
        Attention(head_size, length, is_causal)
        for head_size in (64, 128, 256)
        for is_causal in (False, True)
        for length in (1024, 4096, 16384)
    ]


def verify(name: str, race: Race) -> None:
    ours, peers = race.ours(0), race.peer(0)
    our_error, peers_error = (float((race.sample(result) - race.exact).norm()) for result in (ours, peers))
    largest_difference = float((ours - peers).abs().max() / peers.abs().max())
    if not (our_error <= ERROR_LIMIT * peers_error and largest_difference < 0.05):
        raise SystemExit(f"{name} is wrong: its error is {our_error:.2e}, and the peer's {peers_error:.2e}")


def timer(contestant: Contestant, calls: int, copies: int) -> Callable[[], float]:
    """Gives the seconds of one call, within a CUDA graph of so many."""
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        # cuBLASLt sets up its workspace for each stream.
        contestant(0)
        stream.synchronize()
        graph.capture_begin()
        for call in range(calls):
            contestant(call % copies)
        graph.capture_end()

    def timed() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3 / calls

    return timed


def print_table(peer: str, cases: Iterable[Product | Attention], rounds: int) -> None:
    print(f"\n| Case | us | Our TFLOP/s | {peer} | Ratio |\n" + "|---" * 5 + "|")
    ratios = []
    for case in cases:
        race = case.race()
        verify(str(case), race)
        rough_seconds = timer(race.peer, race.copies, race.copies)()
        calls = race.copies * max(1, round(GRAPH_SECONDS / rough_seconds / race.copies))
        our_times: list[float] = []
        peers_times: list[float] = []
        turns = [(timer(race.ours, calls, race.copies), our_times), (timer(race.peer, calls, race.copies), peers_times)]
        for _ in range(rounds):
            for timed, times in random.sample(turns, len(turns)):
                time.sleep(PAUSE_SECONDS)
                times.append(timed())
        ratios.append(statistics.median(theirs / ours for ours, theirs in zip(our_times, peers_times, strict=True)))
        our_speed, peers_speed = (race.operations / statistics.median(times) / 1e12 for _, times in turns)
        microseconds = 1e6 * statistics.median(our_times)
        print(f"| {case} | {microseconds:.1f} | {our_speed:.1f} | {peers_speed:.1f} | {ratios[-1]:.3f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["products", "attention"])
    parser.add_argument("--every", type=int, default=1, help="take only one in so many cases, for a short run")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU")

    torch.manual_seed(0)
    torch.backends.cuda.preferred_blas_library("cublaslt")
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}, cute_layouts {cute.__version__}"
    print(f"{torch.cuda.get_device_name()}, {versions}")
    if options.only != "attention":
        print_table("cuBLASLt", products()[:: options.every], options.rounds)
        print_table("cuBLASLt", [Product(torch.bfloat16, 4095, 4097, 4093, "NN")], options.rounds)
    if options.only != "products":
        print_table("cuDNN", attentions()[:: options.every], options.rounds)


if __name__ == "__main__":
    main()
