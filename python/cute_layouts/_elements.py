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
    """An integer type. A number that it cannot hold is refused.

    >>> Int32.signed, issubclass(Uint8, Integer), Uint8(255)
    (True, True, 255)
    """

    signed: ClassVar[bool]

    def __init_subclass__(cls, width: int, signed: bool = True) -> None:
        cls.width, cls.signed, cls._short_name = width, signed, f"i{width}"

    def __init__(self, number: float = 0) -> None:
        lowest = -(1 << self.width - 1) if self.signed else 0
        if not lowest <= self < lowest + (1 << self.width):
            raise LayoutError(f"{number} does not fit in {type(self)}\nhelp: use a wider type")


class Float(float, Numeric):
    """A floating-point type.

    >>> issubclass(BFloat16, Float), Float16(0.1)
    (True, 0.0999755859375)
    """

    # Its format in `struct`, if it has one.
    _format: ClassVar[str | None]

    def __init_subclass__(cls, width: int, name: str, format: str | None = None) -> None:
        cls.width, cls._short_name, cls._format = width, name, format

    def __new__(cls, number: float = 0.0) -> "Float":  # noqa: PYI034
        if cls._format is None:
            raise LayoutError(f"numbers of {cls} are not computed\nhelp: use Float16, Float32 or Float64")
        return super().__new__(cls, *struct.unpack(cls._format, struct.pack(cls._format, number)))


class Boolean(Integer, width=1, signed=False):
    """One bit, which takes a byte in a tensor.

    >>> Boolean.width, (make_ptr(Boolean, 0) + 3).toint()
    (1, 3)
    """


class Int4(Integer, width=4):
    """A signed integer of 4 bits.

    >>> size_in_bytes(Int4, make_layout(64)), Int4(-8)
    (32, -8)
    """


class Int8(Integer, width=8):
    """A signed integer of 8 bits.

    >>> Int8.width, Int8(-128)
    (8, -128)
    """


class Int16(Integer, width=16):
    """A signed integer of 16 bits.

    >>> Int16.width, Int16(-32768)
    (16, -32768)
    """


class Int32(Integer, width=32):
    """A signed integer of 32 bits.

    >>> Int32.width, make_layout(Int32(4))
    (32, 4:1)
    """


class Int64(Integer, width=64):
    """A signed integer of 64 bits.

    >>> Int64.width, Int64(1 << 40)
    (64, 1099511627776)
    """


class Int128(Integer, width=128):
    """A signed integer of 128 bits.

    >>> recast_layout(Int128.width, Float16.width, make_layout(64))
    8:1
    """


class Uint8(Integer, width=8, signed=False):
    """An unsigned integer of 8 bits.

    >>> Uint8.width, Uint8(255)
    (8, 255)
    """


class Uint16(Integer, width=16, signed=False):
    """An unsigned integer of 16 bits.

    >>> Uint16.width, Uint16(65535)
    (16, 65535)
    """


class Uint32(Integer, width=32, signed=False):
    """An unsigned integer of 32 bits.

    >>> Uint32.width, Uint32(1 << 31)
    (32, 2147483648)
    """


class Uint64(Integer, width=64, signed=False):
    """An unsigned integer of 64 bits.

    >>> Uint64.width, Uint64(1 << 63)
    (64, 9223372036854775808)
    """


class Uint128(Integer, width=128, signed=False):
    """An unsigned integer of 128 bits.

    >>> recast_layout(Uint128.width, Float32.width, make_layout(64))
    16:1
    """


class Float64(Float, width=64, name="f64", format="d"):
    """IEEE's double precision.

    >>> Float64.width, Float64(0.1)
    (64, 0.1)
    """


class Float32(Float, width=32, name="f32", format="f"):
    """IEEE's single precision.

    >>> Float32.width, Float32(0.1)
    (32, 0.10000000149011612)
    """


class TFloat32(Float, width=32, name="tf32"):
    """8 bits of exponent and 10 of mantissa, in 32 bits.

    >>> TFloat32.width, make_ptr(TFloat32, 0)
    (32, ptr<tf32, generic>)
    """


class Float16(Float, width=16, name="f16", format="e"):
    """IEEE's half precision.

    >>> Float16.width, Float16(2049)
    (16, 2048.0)
    """


class BFloat16(Float, width=16, name="bf16"):
    """8 bits of exponent and 7 of mantissa.

    >>> BFloat16.width, make_ptr(BFloat16, 0)
    (16, ptr<bf16, generic>)
    """


class Float8E5M2(Float, width=8, name="f8E5M2"):
    """5 bits of exponent and 2 of mantissa.

    >>> Float8E5M2.width, make_ptr(Float8E5M2, 0)
    (8, ptr<f8E5M2, generic>)
    """


class Float8E4M3(Float, width=8, name="f8E4M3"):
    """4 bits of exponent and 3 of mantissa, with infinities.

    >>> Float8E4M3.width, make_ptr(Float8E4M3, 0)
    (8, ptr<f8E4M3, generic>)
    """


class Float8E4M3FN(Float, width=8, name="f8E4M3FN"):
    """4 bits of exponent and 3 of mantissa, without infinities.

    >>> Float8E4M3FN.width, make_ptr(Float8E4M3FN, 0)
    (8, ptr<f8E4M3FN, generic>)
    """


class Float8E8M0FNU(Float, width=8, name="f8E8M0FNU"):
    """A power of two without a sign, which serves as a scale factor.

    >>> Float8E8M0FNU.width, make_ptr(Float8E8M0FNU, 0)
    (8, ptr<f8E8M0FNU, generic>)
    """


class Float6E3M2FN(Float, width=6, name="f6E3M2FN"):
    """3 bits of exponent and 2 of mantissa.

    >>> size_in_bytes(Float6E3M2FN, make_layout(64))
    48
    """


class Float6E2M3FN(Float, width=6, name="f6E2M3FN"):
    """2 bits of exponent and 3 of mantissa.

    >>> size_in_bytes(Float6E2M3FN, make_layout(64))
    48
    """


class Float4E2M1FN(Float, width=4, name="f4E2M1FN"):
    """2 bits of exponent and 1 of mantissa.

    >>> size_in_bytes(Float4E2M1FN, make_layout(64))
    32
    """


def width_of(dtype: type[Numeric]) -> int:
    """The bits of a type that the caller gave."""
    if not isinstance(dtype, NumericMeta) or not hasattr(dtype, "width"):
        raise TypeError(f"{dtype!r} is not a type of elements\nhelp: give one such as Float16")
    return dtype.width


def stored_width(dtype: type[Numeric]) -> int:
    """The bits that an element takes in memory."""
    return Int8.width if dtype is Boolean else width_of(dtype)
