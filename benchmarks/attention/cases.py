"""The benchmark's tables, and the operands of each case."""

import random
from dataclasses import dataclass, replace

import torch
from ours import Operands, Pages

TOKENS = 16384
HIDDEN_SIZE = 2048
# Decoding takes turns among copies of its keys and values that have this many bytes in all, so the cache never holds them.
COLD_BYTES = 256 << 20


@dataclass(frozen=True)
class Case:
    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    head_size: int
    is_causal: bool = False
    page_size: int | None = None

    def __str__(self) -> str:
        if self.is_decoding:
            return f"batch {self.batch}, " + (f"pages of {self.page_size}" if self.page_size else "not paged")
        return f"d {self.head_size}, length {self.keys}, {'causal' if self.is_causal else 'full'}"

    @property
    def is_decoding(self) -> bool:
        return self.queries == 1

    @property
    def operations(self) -> float:
        return 4 * self.batch * self.heads * self.queries * self.keys * self.head_size / (2 if self.is_causal else 1)

    @property
    def cached_bytes(self) -> int:
        """Of the keys and the values, in bf16."""
        return 2 * self.batch * self.key_heads * self.keys * self.head_size * 2

    def operands(self, device: str) -> list[Operands]:
        """Normal random values. In memory, positions come before heads."""
        dtype = torch.bfloat16 if device == "cuda" else torch.float32

        def tensor(positions: int, heads: int) -> torch.Tensor:
            shape = (self.batch, positions, heads, self.head_size)
            return torch.randn(shape, dtype=dtype, device=device).transpose(1, 2)

        def one_copy() -> Operands:
            k, v = tensor(self.keys, self.key_heads), tensor(self.keys, self.key_heads)
            return Operands(tensor(self.queries, self.heads), k, v, self.is_causal)

        return [one_copy() for _ in range(max(1, COLD_BYTES // self.cached_bytes) if self.is_decoding else 1)]

    def as_we_take(self, operands: Operands) -> Operands:
        """The same operands, with the keys and values in shuffled pages if the case has pages."""
        if not self.page_size:
            return operands
        device = operands.q.device
        order = torch.randperm(self.batch * self.keys // self.page_size, device=device)

        def paged(x: torch.Tensor) -> torch.Tensor:
            return x.transpose(1, 2).reshape(-1, self.page_size, self.key_heads, self.head_size)[order].transpose(1, 2)

        table = order.argsort().to(torch.int32).reshape(self.batch, -1)
        lengths = torch.full((self.batch,), self.keys, dtype=torch.int32, device=device)
        return replace(operands, k=paged(operands.k), v=paged(operands.v), pages=Pages(table, lengths))


@dataclass(frozen=True)
class Table:
    device: str
    peer: str
    cases: list[Case]
    forces_sm80: bool = False


def prefill(head_sizes: list[int], lengths: list[int]) -> list[Case]:
    return [
        Case(TOKENS // length, HIDDEN_SIZE // size, HIDDEN_SIZE // size, length, length, size, is_causal)
        for size in head_sizes
        for is_causal in (False, True)
        for length in lengths
    ]


def tables(seed: int) -> dict[str, Table]:
    tuned = prefill([64, 128, 256], [1024, 4096, 16384])
    drawn_length = random.Random(seed).randrange(1100, 12000)
    decoding = [Case(batch, 32, 8, 1, 8192, 128, page_size=size) for batch in (1, 32) for size in (None, 256, 16)]
    on_cpu = [Case(1, 8, 8, length, length, size, is_causal=True) for size in (64, 128) for length in (512, 777, 4096)]
    return {
        "hopper": Table("cuda", "cuDNN", tuned),
        "unseen": Table("cuda", "cuDNN", prefill([64, 80, 96, 128, 256], [777, 5000, drawn_length])),
        "sm80": Table("cuda", "flash", tuned, forces_sm80=True),
        "decoding": Table("cuda", "cuDNN", decoding),
        "cpu": Table("cpu", "flash", on_cpu),
    }
