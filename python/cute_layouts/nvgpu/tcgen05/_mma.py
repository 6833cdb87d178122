"""Blackwell's `tcgen05.mma`, whose threads are one or two blocks, and its layouts of shared memory."""

import dataclasses
import enum
from typing import ClassVar

from cute_layouts import _native
from cute_layouts._algebra import coalesce, make_layout, tile_to_shape, tiled_divide
from cute_layouts._elements import Float4E2M1FN, Float8E8M0FNU, Float32, Int32, Numeric, TFloat32
from cute_layouts._errors import LayoutError
from cute_layouts._layout import ComposedLayout, IntTuple, Layout, Shape, Swizzle, Tree, pretty_str, run
from cute_layouts._mma import MmaOp, Operand
from cute_layouts._modes import product_each, rank
from cute_layouts._operation import Same
from cute_layouts._pointer import AddressSpace
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import wrap
from cute_layouts.nvgpu._common import OperandMajorMode, checked_atom, shared_atom, summary
from cute_layouts.nvgpu.tcgen05._memory import accumulators

__all__ = [
    "CtaGroup",
    "Field",
    "MmaF8F6F4Op",
    "MmaF16BF16Op",
    "MmaI8Op",
    "MmaMXF4NVF4Op",
    "MmaMXF4Op",
    "MmaMXF8F6F4Op",
    "MmaTF32Op",
    "OperandMajorMode",
    "OperandSource",
    "SmemLayoutAtomKind",
]


class CtaGroup(enum.Enum):
    """The blocks that issue one instruction together. Its value is their number.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = tcgen05.MmaTF32Op((256, 64, 8), tcgen05.CtaGroup.TWO, tcgen05.OperandSource.SMEM, K, K)
    >>> make_mma_atom(op).thr_id
    2:1
    """

    ONE = 1
    TWO = 2


class Field(enum.Enum):
    """A run-time field of an instruction. Setting one changes no layout.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> op = tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM)
    >>> make_tiled_mma(op).set(tcgen05.Field.ACCUMULATE, True)
    """

    NEGATE_A = enum.auto()
    NEGATE_B = enum.auto()
    ACCUMULATE = enum.auto()
    SFA = enum.auto()
    SFB = enum.auto()


class OperandSource(enum.Enum):
    """Where the instruction reads A from: tensor memory or shared memory.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = tcgen05.MmaTF32Op((128, 64, 8), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.TMEM, K, K)
    >>> make_tiled_mma(op).partition_shape_A((128, 32))
    ((128, 8), 1, 4)
    """

    TMEM = enum.auto()
    SMEM = enum.auto()


class SmemLayoutAtomKind(enum.Enum):
    """A layout of shared memory: its contiguous mode, and the bytes of a swizzled line. `INTER` has no swizzle.

    >>> nvgpu.tcgen05.make_smem_layout_atom(nvgpu.tcgen05.SmemLayoutAtomKind.MN_SW128_32B, TFloat32)
    S<2,5,2> o 0 o (32,8):(1,32)
    """

    MN_INTER = enum.auto()
    MN_SW32 = enum.auto()
    MN_SW64 = enum.auto()
    MN_SW128 = enum.auto()
    MN_SW128_32B = enum.auto()
    K_INTER = enum.auto()
    K_SW32 = enum.auto()
    K_SW64 = enum.auto()
    K_SW128 = enum.auto()


def make_smem_layout_atom(kind: SmemLayoutAtomKind, element_type: type[Numeric]) -> ComposedLayout:
    """The smallest tile of shared memory of this kind. Its swizzle belongs on the pointer, where it acts on bytes.

    >>> nvgpu.tcgen05.make_smem_layout_atom(nvgpu.tcgen05.SmemLayoutAtomKind.K_SW64, Float16)
    S<2,4,3> o 0 o (8,32):(32,1)
    """
    if kind is SmemLayoutAtomKind.MN_SW128_32B:
        # This one moves units of 32 bytes, over four lines.
        return ComposedLayout(Swizzle(2, 5, 2), 0, shared_atom(SmemLayoutAtomKind.MN_SW128, element_type).outer)
    return shared_atom(kind, element_type)


def tile_to_mma_shape(atom: Same, mma_tile_shape: Shape, order: IntTuple | None = None) -> Same:
    """Repeats `atom` to fill a shape that `partition_shape_A` or `_B` gave, with any further modes.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> atom = tcgen05.make_smem_layout_atom(tcgen05.SmemLayoutAtomKind.K_SW128, Float16)
    >>> tcgen05.tile_to_mma_shape(atom, ((128, 16), 1, 4), order=(0, 1))
    S<3,4,3> o 0 o ((128,16),1,4):((64,1),0,16)
    """
    modes = wrap(mma_tile_shape)
    if len(modes) < 3 or rank(modes[0]) != 2:
        raise LayoutError(f"{pretty_str(modes)} is not ((M,K),repeats,repeats,..)\nhelp: give partition_shape_A(..)")
    (rows, depth), row_repeats, depth_repeats, *others = modes
    shape = ((rows, row_repeats), (depth, depth_repeats), *others)
    whole = tile_to_shape(atom, shape, tuple(range(len(shape))) if order is None else order)
    whole = coalesce(whole, target_profile=(1,) * len(shape))
    return tiled_divide(whole, product_each((rows, depth)))


@dataclasses.dataclass(frozen=True)
class Tcgen05MmaOp(MmaOp):
    a_dtype: type[Numeric]
    b_dtype: type[Numeric]
    acc_dtype: type[Numeric]
    instruction_shape: tuple[int, int, int]
    cta_group: CtaGroup
    a_src: OperandSource
    a_major_mode: OperandMajorMode
    b_major_mode: OperandMajorMode

    _kind: ClassVar[str]
    _input_widths: ClassVar[tuple[int, ...]]

    @property
    def shape_mnk(self) -> tuple[int, int, int]:
        return self.instruction_shape

    def _atom(self) -> _native.Value:
        atom = checked_atom(self, f"tcgen05.{CtaGroup(self.cta_group).value}", self.shape_mnk, self._input_widths)
        layouts = [run(f"MmaAtomLayout({letter})", atom) for letter in "ABC"]
        _, n, k = self.shape_mnk

        def restated(layout: Layout, columns: int) -> Layout:
            # The DSL gives the mode of blocks the stride of a block's rows, even if there is one block.
            blocks, (rows, _) = layout.shape
            return make_layout((blocks, (rows, columns)), stride=(rows, layout.stride[1]))

        layouts = list(map(restated, layouts, [k, k, n]))
        value: _native.Value = _native.apply("MakeMmaAtom", (self.shape_mnk, run("ThrId", atom), *layouts))
        return value

    def _operands(self) -> dict[str, Operand]:
        return {
            "A": Operand(self.a_dtype, AddressSpace[self.a_src.name.lower()]),
            "B": Operand(self.b_dtype, AddressSpace.smem),
            "C": Operand(self.acc_dtype, AddressSpace.tmem),
        }

    def _tensor_memory(self, letter: str, shape: Tree) -> Tensor:
        if letter != "C":
            raise LayoutError("an A in tensor memory is not laid out\nhelp: use partition_shape_A for its shape")
        return accumulators(
            self.cta_group.value, self.acc_dtype, shape, may_interleave=self.a_src is OperandSource.SMEM
        )

    @property
    def _scale_rows(self) -> dict[str, object]:
        return {}

    def __str__(self) -> str:
        rows = {
            "A data type": self.a_dtype,
            "B data type": self.b_dtype,
            "Accumulator data type": self.acc_dtype,
            **self._scale_rows,
            "CTA group": self.cta_group,
            "A source location": self.a_src,
            "A major mode": self.a_major_mode,
            "B major mode": self.b_major_mode,
            "Instruction shape MNK": self.shape_mnk,
        }
        return summary(f"tcgen05 {self._kind} MMA Operation", rows)


class MmaF16BF16Op(Tcgen05MmaOp):
    """`tcgen05.mma` of 16-bit floats, with a shape (M,N,16).

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> sources = (tcgen05.CtaGroup.TWO, tcgen05.OperandSource.SMEM, K, K)
    >>> make_mma_atom(tcgen05.MmaF16BF16Op(Float16, Float32, (256, 64, 16), *sources)).tv_layout_C
    (2,(128,64)):(128,(1,256))
    """

    _kind = "F16/BF16"
    _input_widths = (16,)

    def __init__(
        self,
        ab_dtype: type[Numeric],
        acc_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        cta_group: CtaGroup,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(ab_dtype, ab_dtype, acc_dtype, instruction_shape, cta_group, a_src, a_major_mode, b_major_mode)


class MmaTF32Op(Tcgen05MmaOp):
    """`tcgen05.mma` of tf32, with a shape (M,N,8).

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = tcgen05.MmaTF32Op((128, 64, 8), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM, K, K)
    >>> make_mma_atom(op).tv_layout_A
    (1,(128,8)):(128,(1,128))
    """

    _kind = "TF32"
    _input_widths = (32,)

    def __init__(
        self,
        instruction_shape: tuple[int, int, int],
        cta_group: CtaGroup,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(TFloat32, TFloat32, Float32, instruction_shape, cta_group, a_src, a_major_mode, b_major_mode)


class MmaI8Op(Tcgen05MmaOp):
    """`tcgen05.mma` of bytes, with a shape (M,N,32).

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> op = tcgen05.MmaI8Op(Int8, (128, 64, 32), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM, K, K)
    >>> make_mma_atom(op).tv_layout_B
    (1,(64,32)):(64,(1,64))
    """

    _kind = "I8"
    _input_widths = (8,)

    def __init__(
        self,
        ab_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        cta_group: CtaGroup,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(ab_dtype, ab_dtype, Int32, instruction_shape, cta_group, a_src, a_major_mode, b_major_mode)


class MmaF8F6F4Op(Tcgen05MmaOp):
    """`tcgen05.mma` of floats of up to 8 bits, with a shape (M,N,32).

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> sources = (tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM, K, K)
    >>> make_mma_atom(tcgen05.MmaF8F6F4Op(Float8E4M3FN, Float8E5M2, Float32, (128, 64, 32), *sources)).tv_layout_A
    (1,(128,32)):(128,(1,128))
    """

    _kind = "F8F6F4"
    _input_widths = (4, 6, 8)


@dataclasses.dataclass(frozen=True)
class BlockScaledMmaOp(Tcgen05MmaOp):
    """An MMA in which each `sf_vec_size` elements along K share a scale factor. Its layouts are a dense one's."""

    sf_dtype: type[Numeric] = Float8E8M0FNU
    sf_vec_size: int = 32

    @property
    def _scale_rows(self) -> dict[str, object]:
        # The DSL pads these names by one more than the others.
        return {"Scale factor data type": self.sf_dtype, "Scale factor vector size ": self.sf_vec_size}


class MmaMXF8F6F4Op(BlockScaledMmaOp):
    """Block-scaled `tcgen05.mma` of floats of up to 8 bits, with a shape (M,N,32).

    >>> from cute_layouts.nvgpu import tcgen05
    >>> K = nvgpu.OperandMajorMode.K
    >>> sources = (tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM, K, K)
    >>> op = tcgen05.MmaMXF8F6F4Op(Float8E4M3FN, Float8E4M3FN, (128, 128, 32), *sources)
    >>> op.sf_vec_size, make_mma_atom(op).tv_layout_A
    (32, (1,(128,32)):(128,(1,128)))
    """

    _kind = "MXF8F6F4 BlockScaled"
    _input_widths = (4, 6, 8)

    def __init__(
        self,
        a_dtype: type[Numeric],
        b_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        cta_group: CtaGroup,
        a_src: OperandSource,
        a_major_mode: OperandMajorMode,
        b_major_mode: OperandMajorMode,
    ) -> None:
        super().__init__(a_dtype, b_dtype, Float32, instruction_shape, cta_group, a_src, a_major_mode, b_major_mode)


FOUR_BIT_TYPES = (Float4E2M1FN, Float4E2M1FN, Float32)
K_MAJOR = (OperandMajorMode.K, OperandMajorMode.K)


class MmaMXF4Op(BlockScaledMmaOp):
    """Block-scaled `tcgen05.mma` of 4-bit floats, with a shape (M,N,64) and a scale factor for each 32.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> op = tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM)
    >>> op.sf_vec_size, make_mma_atom(op).tv_layout_A
    (32, (1,(128,64)):(128,(1,128)))
    """

    _kind = "MXF4 BlockScaled"
    _input_widths = (4,)

    def __init__(self, instruction_shape: tuple[int, int, int], cta_group: CtaGroup, a_src: OperandSource) -> None:
        super().__init__(*FOUR_BIT_TYPES, instruction_shape, cta_group, a_src, *K_MAJOR)


class MmaMXF4NVF4Op(BlockScaledMmaOp):
    """The same with a scale factor for each 16.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> op = tcgen05.MmaMXF4NVF4Op(Float8E4M3FN, (128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM)
    >>> op.sf_vec_size, make_mma_atom(op).tv_layout_A
    (16, (1,(128,64)):(128,(1,128)))
    """

    _kind = "MXF4NVF4 BlockScaled"
    _input_widths = (4,)

    def __init__(
        self,
        sf_dtype: type[Numeric],
        instruction_shape: tuple[int, int, int],
        cta_group: CtaGroup,
        a_src: OperandSource,
    ) -> None:
        super().__init__(*FOUR_BIT_TYPES, instruction_shape, cta_group, a_src, *K_MAJOR, sf_dtype, 16)
