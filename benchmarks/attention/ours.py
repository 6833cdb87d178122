"""Calls our attention, through the C library in `src/`."""

import ctypes
from dataclasses import astuple, dataclass, fields

import torch

WORKSPACE_LEN = 1 << 20


@dataclass(frozen=True)
class Choices:
    """A tile and a schedule, as `src/choices.rs` reads them. -1 leaves a choice to the library."""

    rows: int = -1
    keys: int = -1
    head_size: int = -1
    warps: int = -1
    stages: int = -1
    blocks: int = -1
    producer: int = -1
    persistent: int = -1
    rotated: int = -1
    lazy_scaling: int = -1
    upwards: int = -1

    @staticmethod
    def parse(text: str) -> "Choices":
        return Choices(**{name: int(value) for name, value in (pair.split("=") for pair in text.split())})

    def __str__(self) -> str:
        pairs = zip(fields(self), astuple(self), strict=True)
        return " ".join(f"{field.name}={value}" for field, value in pairs if value >= 0) or "ours"


@dataclass(frozen=True)
class Pages:
    table: torch.Tensor
    lengths: torch.Tensor


@dataclass(frozen=True)
class Operands:
    """Each tensor has the modes (batch, head, position, feature). Paged keys and values have pages for a batch."""

    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    is_causal: bool
    pages: Pages | None = None


class Tensor(ctypes.Structure):
    _fields_ = (("address", ctypes.c_void_p), ("extents", ctypes.c_size_t * 4), ("strides", ctypes.c_size_t * 4))


class Request(ctypes.Structure):
    _fields_ = (
        *((name, Tensor) for name in ("out", "q", "k", "v")),
        ("is_causal", ctypes.c_bool),
        ("forces_sm80", ctypes.c_bool),
        ("workspace", ctypes.c_void_p),
        ("page_table", ctypes.c_void_p),
        ("pages_per_sequence", ctypes.c_size_t),
        ("key_lengths", ctypes.c_void_p),
        ("choices", ctypes.c_int32 * len(fields(Choices))),
    )


class Refused(Exception):
    """The library has printed the reason."""


class Library:
    def __init__(self, path: str, device: str) -> None:
        self.functions = ctypes.CDLL(path)
        self.functions.attention_on_cpu.restype = ctypes.c_bool
        self.functions.attention_on_gpu.restype = ctypes.c_bool
        self.workspace = torch.empty(WORKSPACE_LEN, device=device)

    def attend(self, out: torch.Tensor, operands: Operands, choices: Choices, forces_sm80: bool) -> torch.Tensor:
        tensors = (Tensor(x.data_ptr(), tuple(x.shape), x.stride()) for x in (out, operands.q, operands.k, operands.v))
        request = Request(*tensors, operands.is_causal, forces_sm80, self.workspace.data_ptr())
        request.choices = astuple(choices)
        if operands.pages:
            request.page_table = operands.pages.table.data_ptr()
            request.pages_per_sequence = operands.pages.table.shape[1]
            request.key_lengths = operands.pages.lengths.data_ptr()
        if out.is_cuda:
            stream = ctypes.c_void_p(torch.cuda.current_stream().cuda_stream)
            worked = self.functions.attention_on_gpu(ctypes.byref(request), stream)
        else:
            worked = self.functions.attention_on_cpu(ctypes.byref(request))
        if not worked:
            raise Refused(str(choices))
        return out
