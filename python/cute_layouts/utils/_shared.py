"""What the helpers of Hopper and of Blackwell share."""

import enum

from cute_layouts._elements import Numeric, width_of
from cute_layouts._errors import LayoutError
from cute_layouts._pointer import BYTE
from cute_layouts._tensor import Tensor
from cute_layouts._tuples import wrap
from cute_layouts.nvgpu import OperandMajorMode


class LayoutEnum(enum.Enum):
    """Which of a matrix's two modes is contiguous. A is (M,K), B is (N,K) and C is (M,N).

    >>> order = utils.LayoutEnum.from_tensor(runtime.make_fake_tensor(Float16, (128, 64), (64, 1)))
    >>> order.name, order.mma_major_mode().name
    ('ROW_MAJOR', 'K')
    """

    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"

    @staticmethod
    def from_tensor(tensor: Tensor) -> "LayoutEnum":
        mode = wrap(tensor.leading_dim)[0]
        if mode not in (0, 1):
            raise LayoutError(f"neither of the first two modes of {tensor.layout} is contiguous\nhelp: reorder them")
        return LayoutEnum.ROW_MAJOR if mode == 1 else LayoutEnum.COL_MAJOR

    def mma_major_mode(self) -> OperandMajorMode:
        return OperandMajorMode.K if self is LayoutEnum.ROW_MAJOR else OperandMajorMode.MN

    def is_k_major_a(self) -> bool:
        return self is LayoutEnum.ROW_MAJOR

    def is_m_major_a(self) -> bool:
        return self is LayoutEnum.COL_MAJOR

    sm90_mma_major_mode = mma_major_mode
    is_k_major_b = is_n_major_c = is_k_major_a
    is_n_major_b = is_m_major_c = is_m_major_a


def widest_kind(major: OperandMajorMode, dtype: type[Numeric], extent: int) -> str:
    """The name of the atom of shared memory with the longest lines that divide the contiguous `extent`."""
    swizzles = [f"SW{line}" for line in (128, 64, 32) if extent * width_of(dtype) % (line * BYTE) == 0]
    return f"{major.name}_{swizzles[0] if swizzles else 'INTER'}"


def order_of(major: OperandMajorMode) -> tuple[int, int, int]:
    """The order in which atoms fill (rows, columns, stages): across the contiguous mode first."""
    return (0, 1, 2) if major is OperandMajorMode.K else (1, 0, 2)


def common_type(a_dtype: type[Numeric], b_dtype: type[Numeric]) -> type[Numeric]:
    """The type of both inputs, for an instruction that has only one."""
    if a_dtype is not b_dtype:
        raise LayoutError(f"this operation cannot multiply {a_dtype} by {b_dtype}\nhelp: give A and B one type")
    return a_dtype
