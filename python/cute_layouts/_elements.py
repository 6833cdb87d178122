"""The types of elements. A layout needs only their widths."""

import struct
from typing import ClassVar

from cute_layouts._errors import LayoutError


class NumericMeta(type):
    def __repr__(cls) -> str:
        return cls.__name__


class Numeric(metaclass=NumericMeta):
    """A type of elements. Calling one gives a plain number, rounded to that type.

    >>> Float16.width, Int32(4) + 1
    (16, 5)
    """

    width: ClassVar[int]
    # Its name in a printed pointer.
    _short_name: ClassVar[str]


class Integer(int, Numeric):
    """An integer type. A number that it cannot hold is refused."""

    signed: ClassVar[bool]

    def __init_subclass__(cls, width: int, signed: bool = True) -> None:
        cls.width, cls.signed, cls._short_name = width, signed, f"i{width}"

    def __init__(self, number: float = 0) -> None:
        lowest = -(1 << self.width - 1) if self.signed else 0
        if not lowest <= self < lowest + (1 << self.width):
            raise LayoutError(f"{number} does not fit in {type(self)}\nhelp: use a wider type")


class Float(float, Numeric):
    """A floating-point type."""

    # Its format in `struct`, if it has one.
    _format: ClassVar[str | None]

    def __init_subclass__(cls, width: int, name: str, format: str | None = None) -> None:
        cls.width, cls._short_name, cls._format = width, name, format

    def __new__(cls, number: float = 0.0) -> "Float":  # noqa: PYI034
        if cls._format is None:
            raise LayoutError(f"numbers of {cls} are not computed\nhelp: use Float16, Float32 or Float64")
        return super().__new__(cls, *struct.unpack(cls._format, struct.pack(cls._format, number)))


class Boolean(Integer, width=1, signed=False): ...


class Int4(Integer, width=4): ...


class Int8(Integer, width=8): ...


class Int16(Integer, width=16): ...


class Int32(Integer, width=32): ...


class Int64(Integer, width=64): ...


class Int128(Integer, width=128): ...


class Uint8(Integer, width=8, signed=False): ...


class Uint16(Integer, width=16, signed=False): ...


class Uint32(Integer, width=32, signed=False): ...


class Uint64(Integer, width=64, signed=False): ...


class Uint128(Integer, width=128, signed=False): ...


class Float64(Float, width=64, name="f64", format="d"): ...


class Float32(Float, width=32, name="f32", format="f"): ...


class TFloat32(Float, width=32, name="tf32"): ...


class Float16(Float, width=16, name="f16", format="e"): ...


class BFloat16(Float, width=16, name="bf16"): ...


class Float8E5M2(Float, width=8, name="f8E5M2"): ...


class Float8E4M3(Float, width=8, name="f8E4M3"): ...


class Float8E4M3FN(Float, width=8, name="f8E4M3FN"): ...


class Float8E8M0FNU(Float, width=8, name="f8E8M0FNU"): ...


class Float6E3M2FN(Float, width=6, name="f6E3M2FN"): ...


class Float6E2M3FN(Float, width=6, name="f6E2M3FN"): ...


class Float4E2M1FN(Float, width=4, name="f4E2M1FN"): ...


def width_of(dtype: type[Numeric]) -> int:
    """The bits of a type that the caller gave."""
    if not isinstance(dtype, NumericMeta) or not hasattr(dtype, "width"):
        raise TypeError(f"{dtype!r} is not a type of elements\nhelp: give one such as Float16")
    return dtype.width


def stored_width(dtype: type[Numeric]) -> int:
    """The bits that an element takes in memory."""
    return Int8.width if dtype is Boolean else width_of(dtype)
