"""Checks our attention against f64, and times it in turns with a back end of PyTorch's. docs/performance.md has the method."""

import argparse
import os
import random
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import torch
from cases import Case, Table, tables
from ours import Choices, Library, Operands, Refused
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

BACK_ENDS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
GRAPH_SECONDS = 1.5e-3
CPU_SECONDS = 0.05
# The pause lets a GPU's clock recover, and lets the idle threads of the CPU's last contestant stop spinning.
PAUSE_SECONDS = 0.02
CHECKED_ROWS = 1024
# A result is wrong if its error is this many times the peer's.
ERROR_LIMIT = 2.0

# Runs attention on the copy of the operands with this number.
Attend = Callable[[int], torch.Tensor]
# Gives the seconds of one call.
Timer = Callable[[], float]


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    error: float


def checker(operands: Operands) -> Callable[[torch.Tensor], float]:
    """Gives the relative L2 error on rows spread over the first and the last head."""
    q, k, v = operands.q, operands.k, operands.v
    rows = torch.linspace(0, q.shape[2] - 1, min(CHECKED_ROWS, q.shape[2]), device=q.device).long()
    ends = (0, -1)
    expected = []
    for end in ends:
        scores = q[end, end, rows].double() @ k[end, end].double().T / q.shape[3] ** 0.5
        if operands.is_causal:
            scores.masked_fill_(torch.arange(k.shape[2], device=q.device) > rows[:, None], -torch.inf)
        expected.append(scores.softmax(-1) @ v[end, end].double())
    exact = torch.stack(expected)
    return lambda out: float((torch.stack([out[end, end, rows] for end in ends]) - exact).norm() / exact.norm())


def cpu_timer(attend: Attend) -> Timer:
    def timed() -> float:
        attend(0)
        start, calls = time.perf_counter(), 0
        while time.perf_counter() - start < CPU_SECONDS:
            attend(0)
            calls += 1
        return (time.perf_counter() - start) / calls

    return timed


def gpu_timer(attend: Attend, calls: int, copies: int) -> Timer:
    graph = torch.cuda.CUDAGraph()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        graph.capture_begin()
        for call in range(calls):
            attend(call % copies)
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


def race(library: Library, table: Table, case: Case, all_choices: list[Choices], rounds: int) -> list[Result]:
    """The peer's result comes first."""
    copies = case.operands(table.device)
    our_copies = [case.as_we_take(copy) for copy in copies]
    out = torch.empty_like(copies[0].q)

    def peer(copy: int) -> torch.Tensor:
        x = copies[copy]
        with sdpa_kernel(BACK_ENDS[table.peer]):
            is_grouped = case.heads != case.key_heads
            return scaled_dot_product_attention(x.q, x.k, x.v, is_causal=x.is_causal, enable_gqa=is_grouped)

    def ours(choices: Choices) -> Attend:
        return lambda copy: library.attend(out, our_copies[copy], choices, table.forces_sm80)

    def compiles(choices: Choices) -> bool:
        try:
            ours(choices)(0)
        except Refused:
            if len(all_choices) == 1:
                raise
            return False
        return True

    with ThreadPoolExecutor(None if table.device == "cuda" else 1) as pool:
        accepted = [
            choices for choices, works in zip(all_choices, pool.map(compiles, all_choices), strict=True) if works
        ]
    contestants = {table.peer: peer} | {str(choices): ours(choices) for choices in accepted}

    error_of, peers_out = checker(copies[0]), peer(0)
    errors = {}
    for name, attend in contestants.items():
        result = (out.fill_(torch.nan), attend(0))[1]
        errors[name] = error_of(result)
        is_like_peer = torch.allclose(result, peers_out, rtol=0.05, atol=0.02)
        if not (errors[name] <= ERROR_LIMIT * errors[table.peer] and is_like_peer):
            raise SystemExit(f"{case}: {name} is wrong, with an error of {errors[name]:.2e}")

    if table.device == "cuda":
        rough_seconds = max(case.operations / 600e12, case.cached_bytes / 2e12)
        calls = len(copies) * max(1, round(GRAPH_SECONDS / rough_seconds / len(copies)))
        timers = {name: gpu_timer(attend, calls, len(copies)) for name, attend in contestants.items()}
    else:
        timers = {name: cpu_timer(attend) for name, attend in contestants.items()}
    times: dict[str, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name in random.sample(list(timers), len(timers)):
            time.sleep(PAUSE_SECONDS)
            times[name].append(timers[name]())
    return [Result(name, statistics.median(times[name]), errors[name]) for name in timers]


def speed(table: Table, case: Case, seconds: float) -> str:
    if case.is_decoding:
        return f"{1e6 * seconds:.1f} us"
    rate = case.operations / seconds
    return f"{rate / 1e12:.0f} TFLOP/s" if table.device == "cuda" else f"{rate / 1e9:.0f} GFLOP/s"


def print_table(library: Library, table: Table, options: argparse.Namespace, swept: list[Choices]) -> None:
    print(f"\n| Case | Kernel | Speed | {table.peer} | Ratio | Error | {table.peer}'s error |\n" + "|---" * 7 + "|")
    ratios = []
    for case in table.cases:
        if options.only not in str(case):
            continue
        others = [choices for choices in swept if choices.head_size in (-1, case.head_size)]
        peer, *results = race(library, table, case, [Choices(), *others], options.rounds)
        ratios.append(peer.seconds / results[0].seconds)
        for result in sorted(results, key=lambda result: result.seconds):
            cells = [case, result.name, speed(table, case, result.seconds), speed(table, case, peer.seconds)]
            cells += [f"{peer.seconds / result.seconds:.3f}", f"{result.error:.2e}", f"{peer.error:.2e}"]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    if ratios:
        print(f"\nGeometric mean {statistics.geometric_mean(ratios):.3f}, least {min(ratios):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libattention.so")
    parser.add_argument("tables", nargs="+", choices=list(tables(0)))
    parser.add_argument("--only", default="", help="only the cases whose names have this text")
    parser.add_argument("--seed", type=int, default=2027, help="of the operands, and of the third unseen length")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, default=1, help="on the CPU")
    parser.add_argument(
        "--sweep", type=Path, help="a file of other choices to time, such as `rows=128 keys=64 head_size=64 stages=2`"
    )
    options = parser.parse_args()

    os.environ["RAYON_NUM_THREADS"] = str(options.threads)
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    swept = [Choices.parse(line) for line in options.sweep.read_text().splitlines() if line] if options.sweep else []
    for name in options.tables:
        table = tables(options.seed)[name]
        hardware = torch.cuda.get_device_name() if table.device == "cuda" else f"{options.threads} threads"
        print(f"\n## {name}: {hardware}, PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}")
        print_table(Library(options.library, table.device), table, options, swept)


if __name__ == "__main__":
    main()
