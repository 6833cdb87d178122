"""Tensor memory: the layout of accumulators in it, and the copies to and from it."""

import dataclasses
import enum
from typing import ClassVar

from cute_layouts import _native
from cute_layouts._algebra import coalesce, composition, make_layout, recast_layout, tiled_product
from cute_layouts._copy import CopyAtom, CopyOp, TiledCopy, make_cotiled_copy
from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import Layout, Tree
from cute_layouts._modes import cosize, size
from cute_layouts._pointer import BYTE, AddressSpace, Pointer
from cute_layouts._tensor import Tensor
from cute_layouts.arch import WARP_SIZE
from cute_layouts.nvgpu._common import summary

__all__ = [
    "Ld16x32bx2Op",
    "Ld16x64bOp",
    "Ld16x128bOp",
    "Ld16x256bOp",
    "Ld32x32bOp",
    "Pack",
    "Repetition",
    "St16x32bx2Op",
    "St16x64bOp",
    "St16x128bOp",
    "St16x256bOp",
    "St32x32bOp",
    "Unpack",
]

# Tensor memory has lanes of 32-bit columns. An address has the lane in its upper 16 bits.
LANES = 128
COLUMN_BITS = 32
LANE_STRIDE = 1 << 16
LANE_BITS = LANE_STRIDE * COLUMN_BITS
WARPS = LANES // WARP_SIZE
# The lanes that one repetition of each pattern of copy has, and the bits of each lane.
PATTERNS = {"32x32b": (32, 32), "16x32bx2": (16, 64), "16x64b": (16, 64), "16x128b": (16, 128), "16x256b": (16, 256)}


class Pack(enum.Enum):
    """Whether a load packs the 16-bit elements of two columns into one register.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> make_copy_atom(tcgen05.Ld32x32bOp(tcgen05.Repetition.x4, tcgen05.Pack.PACK_16b_IN_32b), Float16).layout_dst_tv
    (32,8):(8,1)
    """

    NONE = enum.auto()
    PACK_16b_IN_32b = enum.auto()


class Unpack(enum.Enum):
    """Whether a store gives each 16-bit half of a register its own column.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> store = tcgen05.St32x32bOp(tcgen05.Repetition.x4, tcgen05.Unpack.UNPACK_32b_IN_16b)
    >>> make_copy_atom(store, Float16).layout_src_tv
    (32,8):(8,1)
    """

    NONE = enum.auto()
    UNPACK_32b_IN_16b = enum.auto()


class Repetition(enum.Enum):
    """How often one instruction repeats its pattern along the columns.

    >>> make_copy_atom(nvgpu.tcgen05.Ld32x32bOp(nvgpu.tcgen05.Repetition.x16), Float32).layout_dst_tv
    (32,16):(16,1)
    """

    x1 = 1
    x2 = 2
    x4 = 4
    x8 = 8
    x16 = 16
    x32 = 32
    x64 = 64
    x128 = 128


def accumulators(blocks: int, dtype: type[Numeric], shape: Tree, may_interleave: bool) -> Tensor:
    """The accumulators of the shape ((rows, columns), repeats, ..) in one block of `blocks`.

    One block's 64 rows fill half of each warp's lanes. If it `may_interleave`, the next repeat takes the other half.
    """
    (rows, columns), *repeats = shape
    spacing = 1
    # These give an index of (lane, column).
    if rows == LANES:
        one = make_layout((rows, columns))
    elif blocks == 1:
        one = make_layout(((rows // WARPS, WARPS), columns), stride=((1, WARP_SIZE), LANES))
        spacing = 1 if may_interleave else LANES // rows
    else:
        one = make_layout((rows, (columns // 2, 2)), stride=(1, (LANES, rows)))
    # An accumulator takes a whole column, however narrow it is.
    step = COLUMN_BITS // width_of(dtype)
    addresses = make_layout((LANES, LANE_STRIDE), stride=(LANE_STRIDE * step, step))
    places = composition(make_layout(size(tuple(repeats)), stride=spacing), make_layout(tuple(repeats)))
    layout = composition(addresses, tiled_product(one, places))
    return Tensor(Pointer(dtype, AddressSpace.tmem, BYTE), layout)


def find_tmem_tensor_col_offset(tmem_tensor: Tensor) -> int:
    """How many columns a tensor spans.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> nvgpu.tcgen05.find_tmem_tensor_col_offset(mma.make_fragment_C(mma.partition_shape_C((128, 192))))
    192
    """
    in_columns = recast_layout(COLUMN_BITS, width_of(tmem_tensor.element_type), tmem_tensor.layout)
    return cosize(in_columns) % LANE_STRIDE


@dataclasses.dataclass(frozen=True)
class TensorMemoryOp(CopyOp):
    """A warp's copy between its registers and some bits of each of 16 or 32 lanes."""

    repeat: Repetition = Repetition.x1

    _is_load: ClassVar[bool]

    @property
    def _packing(self) -> str | None:
        """How it treats 16-bit elements that have a column each, if it does."""
        raise NotImplementedError

    @property
    def _name(self) -> str:
        return type(self).__name__.removesuffix("Op")

    @property
    def _lanes_and_bits(self) -> tuple[int, int]:
        """The lanes, and the bits of each."""
        lanes, bits = PATTERNS[self._name[2:]]
        return lanes, bits * self.repeat.value

    def _registers(self) -> Layout:
        """From (thread, bit of its registers) to an index of (bit, lane). The PTX manual draws these."""
        count, (_, line) = self.repeat.value, self._lanes_and_bits

        def repeated(shape: tuple[int, ...], stride: tuple[int, ...]) -> Layout:
            values = make_layout((*shape, count), stride=(*stride, line // count))
            return values if count > 1 else make_layout(shape, stride=stride) if shape[1:] else values[0]

        match self._name[2:]:
            case "32x32b":
                threads, values = make_layout(32, stride=line), make_layout(line)
            case "16x32bx2":
                threads, values = make_layout((16, 2), stride=(line, line // 2)), make_layout(line // 2)
            case "16x64b":
                threads, values = make_layout((2, 2, 8), stride=(8 * line, 32, line)), repeated((32,), (1,))
            case _:
                bits = line // count // 4
                threads, values = make_layout((4, 8), stride=(bits, line)), repeated((bits, 2), (1, 8 * line))
        return make_layout((threads, values))

    def _addresses(self) -> Layout:
        """From an index of (bit, lane) to the address of that bit."""
        lanes, line = self._lanes_and_bits
        half = COLUMN_BITS // 2
        bits = make_layout((half, line // half), stride=(1, COLUMN_BITS)) if self._packing else make_layout(line)
        return make_layout((bits, make_layout(lanes, stride=LANE_BITS)))

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        lanes, line = self._lanes_and_bits
        # Every thread names the whole block of tensor memory.
        memory = make_layout((WARP_SIZE, lanes * line), stride=(0, 1))
        sides = (memory, self._registers()) if self._is_load else (self._registers(), memory)
        in_bits = _native.apply("MakeCopyAtom", (make_layout(WARP_SIZE), *sides, memory))
        atom: _native.Value = _native.apply("RecastAtom", in_bits, element_bits)
        return atom

    def __str__(self) -> str:
        text = summary(f"tcgen05 {self._name} Copy Operation", {"number of repetitions": self.repeat.value})
        return f"{text}\n  with {self._packing}" if self._packing else text


@dataclasses.dataclass(frozen=True)
class LoadOp(TensorMemoryOp):
    pack: Pack = Pack.NONE

    _is_load = True

    @property
    def _packing(self) -> str | None:
        return None if self.pack is Pack.NONE else "2x 16-bit to 32b packing"


@dataclasses.dataclass(frozen=True)
class StoreOp(TensorMemoryOp):
    unpack: Unpack = Unpack.NONE

    _is_load = False

    @property
    def _packing(self) -> str | None:
        return None if self.unpack is Unpack.NONE else "32-bit to 2x 16b unpacking"


class Ld32x32bOp(LoadOp):
    """`tcgen05.ld.32x32b`.

    >>> make_copy_atom(nvgpu.tcgen05.Ld32x32bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_dst_tv
    (32,2):(2,1)
    """


class Ld16x32bx2Op(LoadOp):
    """`tcgen05.ld.16x32bx2`.

    >>> make_copy_atom(nvgpu.tcgen05.Ld16x32bx2Op(nvgpu.tcgen05.Repetition.x2), Float32).layout_dst_tv
    ((16,2),2):((4,2),1)
    """


class Ld16x64bOp(LoadOp):
    """`tcgen05.ld.16x64b`.

    >>> make_copy_atom(nvgpu.tcgen05.Ld16x64bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_dst_tv
    ((2,2,8),(1,2)):((32,1,4),(1,2))
    """


class Ld16x128bOp(LoadOp):
    """`tcgen05.ld.16x128b`.

    >>> make_copy_atom(nvgpu.tcgen05.Ld16x128bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_dst_tv
    ((4,8),(1,2,2)):((1,8),(1,64,4))
    """


class Ld16x256bOp(LoadOp):
    """`tcgen05.ld.16x256b`.

    >>> make_copy_atom(nvgpu.tcgen05.Ld16x256bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_dst_tv
    ((4,8),(2,2,2)):((2,16),(1,128,8))
    """


class St32x32bOp(StoreOp):
    """`tcgen05.st.32x32b`.

    >>> make_copy_atom(nvgpu.tcgen05.St32x32bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_src_tv
    (32,2):(2,1)
    """


class St16x32bx2Op(StoreOp):
    """`tcgen05.st.16x32bx2`.

    >>> make_copy_atom(nvgpu.tcgen05.St16x32bx2Op(nvgpu.tcgen05.Repetition.x2), Float32).layout_src_tv
    ((16,2),2):((4,2),1)
    """


class St16x64bOp(StoreOp):
    """`tcgen05.st.16x64b`.

    >>> make_copy_atom(nvgpu.tcgen05.St16x64bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_src_tv
    ((2,2,8),(1,2)):((32,1,4),(1,2))
    """


class St16x128bOp(StoreOp):
    """`tcgen05.st.16x128b`.

    >>> make_copy_atom(nvgpu.tcgen05.St16x128bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_src_tv
    ((4,8),(1,2,2)):((1,8),(1,64,4))
    """


class St16x256bOp(StoreOp):
    """`tcgen05.st.16x256b`.

    >>> make_copy_atom(nvgpu.tcgen05.St16x256bOp(nvgpu.tcgen05.Repetition.x2), Float32).layout_src_tv
    ((4,8),(2,2,2)):((2,16),(1,128,8))
    """


def make_tmem_copy(atom: CopyAtom, tmem_tensor: Tensor) -> TiledCopy:
    """The tiling in which each of four warps copies its own quarter of the lanes of a tensor.

    >>> K = nvgpu.OperandMajorMode.K
    >>> one_block = nvgpu.tcgen05.CtaGroup.ONE
    >>> mma = utils.sm100.make_trivial_tiled_mma(Float16, Float16, K, K, Float32, one_block, (128, 64))
    >>> accumulators = mma.make_fragment_C(mma.partition_shape_C((128, 64)))
    >>> load = make_copy_atom(nvgpu.tcgen05.Ld32x32bOp(nvgpu.tcgen05.Repetition.x32), Float32)
    >>> nvgpu.tcgen05.make_tmem_copy(load, accumulators).layout_dst_tv_tiled
    ((32,4),(32,1)):((128,1),(4,0))
    """
    bits = width_of(tmem_tensor.element_type)
    if not isinstance(atom.op, TensorMemoryOp) or width_of(atom.value_type) != bits:
        raise LayoutError(
            f"this atom does not copy the elements of {tmem_tensor}\n"
            f"help: make it of an instruction such as Ld32x32bOp, and {tmem_tensor.element_type}"
        )
    threads = make_layout((WARP_SIZE, WARPS), stride=(0, WARP_SIZE * LANE_BITS // bits))
    values = coalesce(recast_layout(bits, 1, atom.op._addresses()))
    return make_cotiled_copy(atom, make_layout((threads, values)), tmem_tensor.layout)
