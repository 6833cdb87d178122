"""`tcgen05.cp`, which copies scale factors from shared memory to all four quarters of tensor memory."""

import dataclasses

from cute_layouts import _native
from cute_layouts._algebra import coalesce, make_layout, recast_layout
from cute_layouts._copy import CopyAtom, CopyOp, TiledCopy, make_cotiled_copy
from cute_layouts._elements import width_of
from cute_layouts._errors import LayoutError
from cute_layouts._layout import Layout
from cute_layouts._mma import DESCRIPTOR_UNIT
from cute_layouts._modes import rank, size
from cute_layouts._tensor import Descriptor, Tensor
from cute_layouts.arch import WARP_SIZE
from cute_layouts.nvgpu._common import summary
from cute_layouts.nvgpu.tcgen05._memory import LANE_BITS, WARPS
from cute_layouts.nvgpu.tcgen05._mma import CtaGroup

# (lane, bit, copy).
BITS = (WARP_SIZE, 128, WARPS)


@dataclasses.dataclass(frozen=True)
class Cp4x32x128bOp(CopyOp):
    """Copies 32 rows of 128 bits to each quarter of the lanes.

    >>> make_copy_atom(nvgpu.tcgen05.Cp4x32x128bOp(nvgpu.tcgen05.CtaGroup.ONE), Float8E8M0FNU).layout_src_tv
    (1,(4,128,4)):(0,(1,4,0))
    """

    cta_group: CtaGroup = CtaGroup.ONE

    def _atom(self, element_bits: int, bits_per_copy: int | None) -> _native.Value:
        blocks = self.cta_group.value
        written = make_layout((blocks, size(BITS) // element_bits), stride=(0, 1))
        atom: _native.Value = _native.apply("MakeCopyAtom", (make_layout(blocks), written, written, written))
        return atom

    def _repeating_source(self, element_bits: int) -> Layout:
        in_bits = make_layout((self.cta_group.value, BITS), stride=(0, (1, WARP_SIZE, 0)))
        return recast_layout(element_bits, 1, in_bits)

    def __str__(self) -> str:
        return summary("tcgen05 Cp4x32x128b Copy Operation", {"CTA group": self.cta_group})


def make_s2t_copy(atom: CopyAtom, tmem_tensor: Tensor) -> TiledCopy:
    """The tiling that fills a tensor of scale factors, whose modes of stride 0 have been filtered out.

    >>> from cute_layouts.nvgpu import tcgen05
    >>> mma = make_tiled_mma(tcgen05.MmaMXF4Op((128, 128, 64), tcgen05.CtaGroup.ONE, tcgen05.OperandSource.SMEM))
    >>> scales = utils.blockscaled_layout
    >>> stage = slice_(scales.make_smem_layout_sfa(mma, (128, 128, 256), 32, 1), (None, None, None, 0))
    >>> layout = scales.make_tmem_layout_sfa(mma, (128, 128, 256), 32, stage)
    >>> factors = filter_zeros(make_tensor(make_ptr(Float8E8M0FNU, 0, AddressSpace.tmem), layout))
    >>> atom = make_copy_atom(tcgen05.Cp4x32x128bOp(tcgen05.CtaGroup.ONE), Float8E8M0FNU)
    >>> tcgen05.make_s2t_copy(atom, factors).layout_dst_tv_tiled
    (1,((64,2,16),1)):(0,((1,1024,64),0))
    """
    bits = width_of(tmem_tensor.element_type)
    if not isinstance(atom.op, Cp4x32x128bOp) or width_of(atom.value_type) != bits:
        raise LayoutError(
            f"this atom does not fill {tmem_tensor}\nhelp: make it of Cp4x32x128bOp and {tmem_tensor.element_type}"
        )
    addresses = make_layout(BITS, stride=(LANE_BITS, 1, WARP_SIZE * LANE_BITS))
    blocks = make_layout(atom.op.cta_group.value, stride=0)
    return make_cotiled_copy(
        atom, make_layout((blocks, coalesce(recast_layout(bits, 1, addresses)))), tmem_tensor.layout
    )


def get_s2t_smem_desc_tensor(atom: CopyAtom, smem_tensor: Tensor) -> Tensor:
    """The descriptors of the source's partition.

    >>> atom = make_copy_atom(nvgpu.tcgen05.Cp4x32x128bOp(nvgpu.tcgen05.CtaGroup.ONE), Float8E8M0FNU)
    >>> chunks = utils.SmemAllocator().allocate_tensor(Float8E8M0FNU, make_layout((512, 4)))
    >>> nvgpu.tcgen05.get_s2t_smem_desc_tensor(atom, chunks)
    tensor<smem_desc o (32,4):(1,32)>
    """
    bits = width_of(smem_tensor.element_type)

    def in_units(layout: Layout) -> Layout:
        # Each leaf is recast alone, since those within a descriptor's unit may overlap.
        if isinstance(layout.shape, tuple):
            return make_layout(tuple(in_units(layout[mode]) for mode in range(rank(layout))))
        return recast_layout(DESCRIPTOR_UNIT, bits, layout)

    return Tensor(Descriptor(), in_units(smem_tensor.layout))
