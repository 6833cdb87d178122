from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, final, overload, type_check_only

__all__ = ["Buffer", "Packed", "Quantised", "__version__", "attention", "matmul"]
__version__: str

@type_check_only
class _Array(Protocol):
    def __dlpack__(self, *args: Any, **kwargs: Any) -> Any: ...

_Kind = TypeVar("_Kind", bound=_Array)
_Activation: TypeAlias = Literal["relu", "gelu", "gelu_tanh", "silu"]
_Scheme: TypeAlias = Literal["int8", "int4", "q8_0", "q4_0"]

@final
class Packed:
    def __new__(cls, b: _Array) -> Packed: ...
    @property
    def shape(self) -> tuple[int, int]: ...

@final
class Quantised:
    def __new__(
        cls, b: _Array, scheme: _Scheme = "int8", *, group_size: int | None = None, a_bits: Literal[8, 16] = 8
    ) -> Quantised: ...
    @staticmethod
    def from_integers(
        integers: _Array,
        scales: _Array,
        scheme: _Scheme = "int8",
        *,
        group_size: int | None = None,
        a_bits: Literal[8, 16] = 8,
    ) -> Quantised: ...
    @staticmethod
    def from_gguf(
        data: _Array, shape: Sequence[int], scheme: Literal["q8_0", "q4_0"], *, a_bits: Literal[8, 16] = 8
    ) -> Quantised: ...
    def dequantise(self, out: _Kind) -> _Kind: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def nbytes(self) -> int: ...

@overload
def matmul(
    a: _Kind,
    b: _Array | Packed | Quantised,
    out: None = None,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: _Array | None = None,
    activation: _Activation | None = None,
    residual: _Array | None = None,
    a_scale: _Array | None = None,
    b_scale: _Array | None = None,
    gated: bool = False,
    out_dtype: object = None,
    allow_tf32: bool = False,
) -> _Kind: ...
@overload
def matmul(
    a: _Array,
    b: _Array | Packed | Quantised,
    out: _Kind,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    bias: _Array | None = None,
    activation: _Activation | None = None,
    residual: _Array | None = None,
    a_scale: _Array | None = None,
    b_scale: _Array | None = None,
    gated: bool = False,
    out_dtype: object = None,
    allow_tf32: bool = False,
) -> _Kind: ...
@overload
def attention(
    query: _Kind,
    key: _Array,
    value: _Array,
    attn_mask: _Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    out: None = None,
) -> _Kind: ...
@overload
def attention(
    query: _Array,
    key: _Array,
    value: _Array,
    attn_mask: _Array | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    out: _Kind,
) -> _Kind: ...

@final
class Buffer:
    def __new__(cls, shape: Sequence[int], dtype: object, device: tuple[int, int]) -> Buffer: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...
