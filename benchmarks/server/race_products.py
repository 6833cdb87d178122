"""Checks our CPU products, and times them in turns with PyTorch's. docs/performance.md has the method."""

import argparse
import ctypes
import math
import os
import random
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

TYPES = {"bf16": torch.bfloat16, "i8": torch.int8, "f32": torch.float32, "f64": torch.float64}
PEERS = {"bf16": "oneDNN", "i8": "oneDNN", "f32": "MKL", "f64": "MKL"}
TIMED_SECONDS = 0.015
# The pause lets the idle threads of the last contestant stop spinning.
PAUSE_SECONDS = 0.01
CHECKED_ROWS = 16

Multiply = Callable[[], object]


@dataclass(frozen=True)
class Shape:
    m: int
    n: int
    k: int
    # In NT, B is consecutive along K, as the weights of a layer are. In TN, A is consecutive along M.
    orders: str

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k} {self.orders}"

    @staticmethod
    def parse(text: str) -> "Shape":
        m, n, k, orders = text.split("x")
        return Shape(int(m), int(n), int(k), orders)


def draw_shapes(seed: int, dtype: str) -> list[Shape]:
    """Half of the sizes are multiples of 64, as a model's are."""
    rng = random.Random(seed)

    def size(least: int, most: int) -> int:
        drawn = round(math.exp(rng.uniform(math.log(least), math.log(most))))
        return drawn if rng.random() < 0.5 or drawn < 64 else round(drawn / 64) * 64

    def general(least: int, most: int, orders: str) -> Shape:
        return Shape(size(least, most), size(least, most), size(least, most), orders)

    shapes = [general(256, 512, orders) for orders in ("NN", "NT")]
    shapes += [general(256, 3072, orders) for orders in ("NN", "NT", "NN", "NT", "TN")]
    shapes += [general(1536, 3072, "NN")]
    shapes += [Shape(size(48, 320), size(48, 320), size(16384, 131072), orders) for orders in ("NN", "NT")]
    if PEERS[dtype] == "oneDNN":
        shapes += [Shape(size(17, 128), size(2048, 8192), size(1024, 4096), orders) for orders in ("NN", "NT")]
    return shapes


class Tensor(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("extents", ctypes.c_size_t * 2), ("strides", ctypes.c_size_t * 2))


class Request(ctypes.Structure):
    _fields_ = (("element_bytes", ctypes.c_size_t), ("a", Tensor), ("b", Tensor), ("c", Tensor))


def random_matrix(rows: int, columns: int, order: str, dtype: torch.dtype) -> torch.Tensor:
    if order == "T":
        return random_matrix(columns, rows, "N", dtype).T
    if dtype == torch.int8:
        return torch.randint(-128, 128, (rows, columns), dtype=dtype)
    return torch.empty(rows, columns, dtype=dtype).uniform_(-1, 1)


def verify(name: str, multiply: Multiply, a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    """Compares some rows with their product in f64. Integers must be exact."""
    c.fill_(1)
    multiply()
    rows = torch.linspace(0, len(a) - 1, CHECKED_ROWS).long()
    exact = a[rows].double() @ b.double()
    roundings = 1 if c.dtype == torch.bfloat16 else math.sqrt(len(b))
    limit = roundings * torch.finfo(c.dtype).eps if c.is_floating_point() else 0.0
    error = float((c[rows] - exact).norm() / exact.norm())
    if not error <= limit:
        raise SystemExit(f"{name} is wrong on {tuple(a.shape)} by {tuple(b.shape)}, with an error of {error:.2e}")


def seconds_of(multiply: Multiply) -> float:
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    multiply()
    # A long call is not repeated, since it does not gain by warm caches or threads.
    if (first := time.perf_counter() - start) > TIMED_SECONDS:
        return first
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < TIMED_SECONDS:
        multiply()
        calls += 1
    return (time.perf_counter() - start) / calls


def race(library: ctypes.CDLL, dtype: str, shape: Shape, rounds: int) -> float:
    """Prints the row of the table, and returns its ratio."""
    a = random_matrix(shape.m, shape.k, shape.orders[0], TYPES[dtype])
    b = random_matrix(shape.k, shape.n, shape.orders[1], TYPES[dtype])
    c = torch.empty(shape.m, shape.n, dtype=torch.int32 if dtype == "i8" else TYPES[dtype])
    request = ctypes.pointer(
        Request(a.element_size(), *(Tensor(x.data_ptr(), tuple(x.shape), x.stride()) for x in (a, b, c)))
    )
    product = torch._int_mm if dtype == "i8" else torch.mm
    contestants: dict[str, Multiply] = {"ours": lambda: library.multiply(request), "peer": lambda: product(a, b, out=c)}
    for name, multiply in contestants.items():
        verify(name, multiply, a, b, c)

    times: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name in random.sample(list(contestants), len(contestants)):
            times[name].append(seconds_of(contestants[name]))
    ratio = statistics.median(peer / ours for ours, peer in zip(times["ours"], times["peer"], strict=True))
    ours, peer = (2e-9 * shape.m * shape.n * shape.k / statistics.median(times[name]) for name in ("ours", "peer"))
    print(f"| {shape} | {ours:.0f} | {peer:.0f} | {ratio:.2f} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libproducts.so")
    parser.add_argument("types", nargs="+", choices=list(TYPES))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=2027, help="of the shapes and the operands")
    parser.add_argument(
        "--shapes", nargs="+", type=Shape.parse, help="in place of the drawn ones, such as 64x32x999xNT"
    )
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()

    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    library = ctypes.CDLL(options.library)
    library.multiply.restype = ctypes.c_bool
    cpu = dict(re.findall(r"^(model|model name)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    print(f"{cpu['model name']}, model {cpu['model']}; PyTorch {torch.__version__}")
    for dtype in options.types:
        print(f"\n| {dtype}, {options.threads} threads | GFLOP/s | {PEERS[dtype]} | Ratio |\n|---|---|---|---|")
        shapes = options.shapes or draw_shapes(options.seed, dtype)
        ratios = [race(library, dtype, shape, options.rounds) for shape in shapes]
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()
