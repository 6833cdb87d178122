"""Hopper's `wgmma`, and its layouts of shared memory."""

import dataclasses
import enum
from typing import ClassVar

from cute_layouts import _native
from cute_layouts._elements import Numeric
from cute_layouts._layout import ComposedLayout
from cute_layouts._mma import MmaOp, Operand
from cute_layouts._pointer import AddressSpace
from cute_layouts.nvgpu._common import OperandMajorMode, checked_atom, shared_atom, summary

__all__ = [
    "Field",
    "MmaF8Op",
    "MmaF16BF16Op",
    "MmaI8Op",
    "OperandMajorMode",
    "OperandSource",
    "SmemLayoutAtomKind",
    "make_smem_layout_atom",
]


class Field(enum.Enum):
    """A run-time field of an instruction. Setting one changes no layout.

    >>> from cute_layouts.nvgpu import warpgroup
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = warpgroup.MmaF16BF16Op(Float16, Float32, (64, 8, 16), warpgroup.OperandSource.SMEM, K, K)
    >>> make_tiled_mma(op).set(warpgroup.Field.ACCUMULATE, True)
    """

    ACCUMULATE = enum.auto()


class OperandSource(enum.Enum):
    """Where the instruction reads A from: registers or shared memory.

    >>> from cute_layouts.nvgpu import warpgroup
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = warpgroup.MmaF16BF16Op(Float16, Float32, (64, 8, 16), warpgroup.OperandSource.RMEM, K, K)
    >>> make_mma_atom(op).tv_layout_A
    ((4,8,4),(2,2,2)):((128,1,16),(64,8,512))
    """

    RMEM = enum.auto()
    SMEM = enum.auto()


class SmemLayoutAtomKind(enum.Enum):
    """A layout of shared memory: its contiguous mode, and the bytes of a swizzled line. `INTER` has no swizzle.

    >>> nvgpu.warpgroup.make_smem_layout_atom(nvgpu.warpgroup.SmemLayoutAtomKind.MN_SW64, Float16)
    S<2,4,3> o 0 o (32,8):(1,32)
    """

    MN_INTER = enum.auto()
    MN_SW32 = enum.auto()
    MN_SW64 = enum.auto()
    MN_SW128 = enum.auto()
    K_INTER = enum.auto()
    K_SW32 = enum.auto()
    K_SW64 = enum.auto()
    K_SW128 = enum.auto()


def make_smem_layout_atom(kind: SmemLayoutAtomKind, element_type: type[Numeric]) -> ComposedLayout:
    """The smallest tile of shared memory of this kind. Its swizzle belongs on the pointer, where it acts on bytes.

    >>> nvgpu.warpgroup.make_smem_layout_atom(nvgpu.warpgroup.SmemLayoutAtomKind.K_SW128, Float16)
    S<3,4,3> o 0 o (8,64):(64,1)
    """
    return shared_atom(kind, element_type)


@dataclasses.dataclass(frozen=True)
class WarpgroupMmaOp(MmaOp):
    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    instruction_shape: tuple[int, int, int]
    a_src: OperandSource
    a_major_mode: OperandMajorMode
    b_major_mode: OperandMajorMode

    _kind: ClassVar[str]
    _input_bits: ClassVar[int]

    @property
    def shape_mnk(self) -> tuple[int, int, int]:
        return self.instruction_shape

    def _atom(self) -> _native.Value:
        instruction = "wgmma.ss" if OperandSource(self.a_src) == OperandSource.SMEM else "wgmma.rs"
        return checked_atom(self, instruction, self.shape_mnk, (self._input_bits,))

    def _operands(self) -> dict[str, Operand]:
        a = Operand(self.a_dtype, AddressSpace[self.a_src.name.lower()])
        return {"A": a, "B": Operand(self.b_dtype, AddressSpace.smem), "C": Operand(self.acc_dtype)}

    def __str__(self) -> str:
        rows = {
            "A data type": self.a_dtype,
            "B data type": self.b_dtype,
            "Accumulator data type": self.acc_dtype,
            "A source location": self.a_src,
            "A major mode": self.a_major_mode,
            "B major mode": self.b_major_mode,
            "Instruction shape MNK": self.shape_mnk,
        }
        return summary(f"warpgroup {self._kind} MMA Operation", rows)


class MmaF16BF16Op(WarpgroupMmaOp):
    """`wgmma` of 16-bit floats, with a shape (64,N,16).

    >>> from cute_layouts.nvgpu import warpgroup
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = warpgroup.MmaF16BF16Op(Float16, Float32, (64, 128, 16), warpgroup.OperandSource.SMEM, K, K)
    >>> make_mma_atom(op).tv_layout_C
    ((4,8,4),(2,2,16)):((128,1,16),(64,8,512))
    """

    _kind = "F16/BF16"
    _input_bits = 16

    def __init__(
        self,
        ab_dtype: type[Numeric],
        acc_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(ab_dtype, ab_dtype, acc_dtype, instruction_shape, a_src, a_major_mode, b_major_mode)


class MmaF8Op(WarpgroupMmaOp):
    """`wgmma` of 8-bit floats, with a shape (64,N,32).

    >>> from cute_layouts.nvgpu import warpgroup
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = warpgroup.MmaF8Op(Float8E4M3FN, Float8E5M2, Float32, (64, 128, 32), warpgroup.OperandSource.SMEM, K, K)
    >>> make_mma_atom(op).tv_layout_B
    (128,(128,32)):(0,(1,128))
    """

    _kind = "F8"
    _input_bits = 8


class MmaI8Op(WarpgroupMmaOp):
    """`wgmma` of bytes, with a shape (64,N,32).

    >>> from cute_layouts.nvgpu import warpgroup
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = warpgroup.MmaI8Op(Int8, Int8, Int32, (64, 64, 32), warpgroup.OperandSource.RMEM, K, K)
    >>> make_mma_atom(op).tv_layout_A
    ((4,8,4),(4,2,2)):((256,1,16),(64,8,1024))
    """

    _kind = "I8"
    _input_bits = 8
